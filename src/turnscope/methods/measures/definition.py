"""What every kind of measure is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.windows import in_context

Subject = Literal["user", "assistant", "any", "conversation"]  # "any" is every turn
ValueType = Literal["yes/no", "number", "category"]
UNITS = {  # what is counted, for each Subject
    "user": "user turns",
    "assistant": "replies",
    "any": "turns",
    "conversation": "conversations",
}


@dataclass(frozen=True)
class Measure(ABC):
    """It goes to workers, so it is picklable. A null value is missing, which is not "no"."""

    kind: ClassVar[str]

    name: str
    on: Subject
    about: str  # when it holds, in a sentence for readers and raters; may be empty

    @abstractmethod
    def values(self, batch: Batch) -> pl.Series:
        """Booleans, numbers or categories: one for each row of `subjects(batch, self.on)`."""

    @abstractmethod
    def definition(self) -> Mapping[str, Any]:
        """All else that shapes its values, as JSON: for the manifest, and to tell runs apart."""

    def details(self, batch: Batch) -> Mapping[str, pl.Series]:
        """Further columns beside its values, by suffix: "status" is stored as NAME_status."""
        return {}

    def columns(self) -> Sequence[str]:
        """The source's columns that it reads."""
        return ()


@dataclass(frozen=True)
class Described:
    """A measure once its values are known, as the manifest records it."""

    name: str
    kind: str
    on: Subject
    type: ValueType
    about: str
    categories: Sequence[str] = field(default=(), hash=False)

    @property
    def is_on_turns(self) -> bool:
        return self.on != "conversation"


def described_in(manifest: Mapping[str, Any]) -> list[Described]:
    """The measures of a stored run."""
    recorded = manifest["provenance"].get("measures", {})
    return [Described(name, **about) for name, about in recorded.items()]


def is_subject(on: Subject) -> pl.Expr:
    """Over turns: those that a measure reads."""
    return pl.col("role") == on if on in ("user", "assistant") else pl.col("role").is_not_null()


def subjects(batch: Batch, on: Subject) -> pl.DataFrame:
    """The rows of `batch.turns` or of `batch.conversations` that get a value."""
    return batch.conversations if on == "conversation" else batch.turns.filter(is_subject(on))


def subjects_in_context(batch: Batch, on: Subject, turns: int) -> pl.DataFrame:
    """The `subjects` that are turns, each with up to so many earlier `turns` as `context`."""
    own, place = subjects(batch, on), ["row", "side", "position"]
    windows = (in_context(batch.turns, turns, own, role=role) for role in ("user", "assistant"))
    return own.join(pl.concat(windows).select(*place, "context"), on=place, maintain_order="left")


def per_conversation(batch: Batch, turns: pl.DataFrame, *aggregates: pl.Expr) -> pl.DataFrame:
    """Aggregates of turns, row by row of `batch.conversations`; null where it has none."""
    found = turns.group_by("row", "side").agg(aggregates)
    owners = batch.conversations.select("row", "side")
    return owners.join(found, on=["row", "side"], how="left", maintain_order="left")[:, 2:]
