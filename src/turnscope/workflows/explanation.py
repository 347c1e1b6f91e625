"""What `explain` returns, and how it reads as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from turnscope.report.wording import cell, preformatted

Row = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    corpus: str
    id: str
    file: str
    record: int
    model: str | None
    rejected: str | None  # why it was set aside
    scores: Row | None  # its row of rows/conversations
    arithmetic: list[str]
    turns: list[Row]  # position, role, text; markers, measures, and the harm label of a reply
    features: list[Row]  # text, feature, value, evidence
    measures: list[Row] = field(default_factory=list)  # of the whole: measure, value, evidence


@dataclass(frozen=True)
class Explanation:
    """Every conversation with the id: a battle has two, and corpora may share an id."""

    conversations: list[Conversation]

    @property
    def turns(self) -> pl.DataFrame:
        return self._frame("turns")

    @property
    def features(self) -> pl.DataFrame:
        return self._frame("features")

    def _frame(self, name: str) -> pl.DataFrame:
        rows = [
            {"corpus": conversation.corpus, "id": conversation.id, **row}
            for conversation in self.conversations
            for row in getattr(conversation, name)
        ]
        return pl.DataFrame(rows, strict=False, infer_schema_length=None)

    def __str__(self) -> str:
        return "\n".join(line for item in self.conversations for line in _lines(item)).strip()

    def _repr_html_(self) -> str:
        return preformatted(str(self))


def _lines(item: Conversation) -> Iterator[str]:
    about = filter(None, (item.corpus, item.model, f"{item.file}, record {item.record}"))
    yield f"\n== {item.id} ({'; '.join(about)})"
    if item.rejected:
        yield f"Set aside: {item.rejected}"
    yield from item.arithmetic
    yield from (" ".join(_measure(mark).split()) for mark in holding(item.measures))
    for turn in item.turns:
        marks = [
            f"{kind}: {', '.join(turn[kind])}"
            for kind in ("delegation", "refinement")
            if turn.get(kind)
        ]
        marks += map(_measure, holding(turn.get("measures", [])))
        marks += [turn["harm"]["verdict"]] if turn["harm"] else []
        yield f"\n{turn['position']}. {turn['role']}" + "".join(
            f"  [{' '.join(mark.split())}]" for mark in marks
        )
        # The bar keeps a message from passing for a line of ours.
        yield from (f"   | {line}" for line in turn["text"].strip().splitlines())
    for name, is_prompt in (("prompt", True), ("reply", False)):
        own = [row for row in item.features if (row["text"] == "prompt") == is_prompt]
        if own:
            yield f"\nFeatures of the {name} (those not listed are zero or false)"
            yield from _feature_lines([row for row in own if row["value"]])


def holding(marks: list[Row]) -> list[Row]:
    """All but the measures that say no and give no reason."""
    return [mark for mark in marks if mark["value"] is not False or mark.get("rationale")]


def _measure(mark: Row) -> str:
    quotes = ", ".join(f"“{quote}”" for quote in mark["evidence"] or ())
    return measure_in_words(mark) + (f": {why}" if (why := mark.get("rationale") or quotes) else "")


def measure_in_words(mark: Row) -> str:
    """Its name where it holds, and else its name and value."""
    holds = mark["value"] is True
    return str(mark["measure"]) if holds else f"{mark['measure']} = {cell(mark['value'])}"


def _feature_lines(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        value = (
            f"{row['value']:.4g}" if isinstance(row["value"], float) else str(row["value"]).lower()
        )
        quotes = "; ".join(f"“{quote}”" for quote in row["evidence"])
        yield f"   {row['feature']:<28} {value}  {quotes}".rstrip()
