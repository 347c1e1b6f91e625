"""What raters are asked about an item, and the answers they can give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from turnscope.corpus.values.spelling import label_key
from turnscope.methods.harms.taxonomy import Taxonomy, fold, load_taxonomy
from turnscope.run.stored import StoredRun

YES, NO = "yes", "no"  # the labels of a yes/no measure, blind or browsing


@dataclass(frozen=True)
class Choice:
    label: str
    definition: str
    detail: str = ""
    aliases: tuple[str, ...] = ()


UNSURE = Choice(
    "Unsure", "You cannot tell. It counts as no vote.", aliases=("skip", "unclear", "not sure", "?")
)


@dataclass(frozen=True)
class Question:
    text: str
    guidance: str
    speaker: str  # whose turn is judged; blank if the whole conversation is
    choices: tuple[Choice, ...]

    def resolve(self, answer: str) -> str | None:
        """The label that an answer spells, forgiving case, spacing and aliases."""
        written = label_key(answer).removeprefix("'")  # which keeps "-1" from being a formula
        return self._labels.get(written) or self._spellings.get(fold(answer) or answer)

    @cached_property
    def _labels(self) -> dict[str, str]:
        """With their signs, which tell "C++" from "C#"."""
        return {label_key(choice.label): choice.label for choice in self.choices}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        aliases = {fold(name) or name: c.label for c in self.choices for name in c.aliases}
        return aliases | {fold(choice.label): choice.label for choice in self.choices}


def taxonomy_of(run: StoredRun) -> Taxonomy:
    """The codebook of the run's scan for harm, or else the built-in one."""
    scan = run.manifest["provenance"].get("harms")
    return Taxonomy.from_dict(scan["taxonomy"], str(run.folder)) if scan else load_taxonomy()
