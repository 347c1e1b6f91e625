"""Labels given to whatever is on screen. They teach a detector, and never enter an estimate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.checking.question import NO, YES, taxonomy_of
from turnscope.checking.store import LabelStore, fingerprint
from turnscope.errors import InputError
from turnscope.methods.measures.definition import described_in
from turnscope.search.catalogue import NUMBER
from turnscope.viewer.address import Address
from turnscope.viewer.session import Session

_POSTED = ("rater", "measure", "label", "corpus", "id", "position", "fingerprint")


@dataclass(frozen=True)
class Marking:
    """What is being labelled, by whom, and what they have said so far."""

    name: str
    rater: str
    role: str | None  # whose turns it is about, where the run knows
    given: dict[tuple[str, str, int, str], str]  # by corpus, id, position and fingerprint
    suggestions: list[str]

    @classmethod
    def of(cls, session: Session, address: Address) -> Marking:
        run, store = session.run, LabelStore(session.run.folder)
        roles = dict.fromkeys(taxonomy_of(run).harms, "assistant")
        measures = (m for m in described_in(run.manifest) if m.type == "yes/no" and m.is_on_turns)
        roles = {measure.name: measure.on for measure in measures} | roles
        given = {}
        if address.label and address.rater:
            own = store.browsing(address.label, address.rater)
            rows = own.select("corpus", "id", "position", "fingerprint", "label").rows()
            given = {row[:4]: row[4] for row in rows}
        suggestions = list(dict.fromkeys([*store.browsing()["measure"], *roles]))
        role = roles.get(address.label)
        return cls(
            address.label, address.rater, None if role == "any" else role, given, suggestions
        )

    @property
    def is_on(self) -> bool:
        return bool(self.name and self.rater)

    def covers(self, role: str) -> bool:
        return self.is_on and self.role in (None, role)


def tallies(session: Session) -> list[dict[str, Any]]:
    """For each name that has labels: measure, yes, no and raters."""
    label = pl.col("label")
    labels = LabelStore(session.run.folder).browsing().group_by("measure", maintain_order=True)
    raters = pl.col("rater").unique(maintain_order=True)
    return labels.agg(yes=(label == YES).sum(), no=(label == NO).sum(), raters=raters).to_dicts()


def save(session: Session, posted: object) -> None:
    """Only for a turn that the run still has, with the text that the rater saw."""
    if not isinstance(posted, Mapping) or not all(isinstance(posted.get(k), str) for k in _POSTED):
        raise InputError(f"A label has {', '.join(_POSTED)}, all as text.")
    if posted["label"] not in (YES, NO, ""):
        raise InputError(f"A label is {YES} or {NO}.")
    # The inputs call a conversation N where the rows may call it #N.
    id = pl.col("id").str.strip_chars_start("#") == posted["id"].lstrip("#")
    named = session.catalogue.conversations.filter(id, corpus=posted["corpus"])
    turns = session.texts().turns(named[NUMBER])
    there = turns.filter(pl.col("position").cast(pl.String) == posted["position"])["text"]
    text = next((text for text in there if fingerprint(text) == posted["fingerprint"]), None)
    if text is None:
        raise InputError("The run no longer has that turn as it is shown here. Reload the page.")
    LabelStore(session.run.folder).save_browsing(
        *(posted[key] for key in ("rater", "measure", "label")),
        corpus=posted["corpus"],
        id=posted["id"],
        position=int(posted["position"]),
        text=text,
    )
