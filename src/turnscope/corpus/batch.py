"""The canonical form: what every layout becomes, and all that a measure sees."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from turnscope.corpus.notes import Notes
from turnscope.corpus.records.threads import Threading
from turnscope.text import language
from turnscope.text.once import batch_property

ROLE = pl.Enum(["user", "assistant"])
WINNERS = ("model_a", "model_b", "tie", "both_bad")
BATTLE_COLUMNS = ("model_a", "model_b", "winner", "winner_given", "swapped")  # of its record
ASIDES = pl.Schema({"row": pl.UInt32, "side": pl.String, "role": pl.String, "text": pl.String})
_EVIDENCE = 1000  # characters of the user's text that settle a language


@dataclass(frozen=True)
class Batch:
    """The records of one shard. They share a layout, so all are battles or none is.

    records: `row` (0, 1, ...), corpus, file, record, ordinal, id, id_given, readable, model,
        language, time, user, then the `extra` columns. Battles add model_a, model_b, winner (one
        of WINNERS, or null), winner_given (as the source spells it) and swapped (whether the
        chosen response was put on side b; null where the source has sides of its own).
    messages: row, side ("a", "b", or "" outside battles), role, text, time, blank. In order,
        with the text as it was written. System and tool messages are gone; blank ones remain.
    faults: row, side, detail. The conversations that could not be read whole, and why.
    source: row by row, the further source columns that a method asked for, where they exist.
    asides: row, side, role (as the source spells it), text. A battle's system and tool messages,
        which no measure reads, but which training data must not lose in silence.
    """

    records: pl.DataFrame
    messages: pl.DataFrame
    faults: pl.DataFrame
    source: pl.DataFrame = field(default_factory=pl.DataFrame)
    extra: tuple[str, ...] = ()  # source columns that may be stored: harmless, --by and --keep
    notes: Notes = field(default_factory=Notes)
    asides: pl.DataFrame = field(default_factory=ASIDES.to_frame)

    @batch_property
    def memo(self) -> dict[object, Any]:
        """Work that the methods of one run share, such as a scan of the text."""
        return {}

    @property
    def is_battles(self) -> bool:
        return "model_a" in self.records.columns

    @batch_property
    def turns(self) -> pl.DataFrame:
        """The messages that count, with `position` from 1 in their conversation."""
        turns = self.messages.filter(~pl.col("blank")).drop("blank")
        index, key = pl.int_range(pl.len()), pl.col("row", "side")
        opens = pl.any_horizontal(key.ne_missing(key.shift()))
        position = index - pl.when(opens).then(index).forward_fill() + 1
        return turns.with_columns(position=position.cast(pl.UInt32))

    @batch_property
    def conversations(self) -> pl.DataFrame:
        """The records with `side` and `fault`. A battle gives two rows, ID::a and ID::b."""
        rows = self.records.with_columns(side=pl.lit(""))
        if self.is_battles:
            sides = (
                self.records.with_columns(
                    side=pl.lit(side), id=pl.col("id") + f"::{side}", model=f"model_{side}"
                )
                for side in "ab"
            )
            rows = pl.concat(sides).sort("row", "side")
        faults = self.faults.rename({"detail": "fault"})
        return rows.join(faults, on=["row", "side"], how="left", maintain_order="left")

    @batch_property
    def owners(self) -> pl.Series:
        """Each turn's row in `conversations`: one number is far cheaper than row and side."""
        rows = self.turns["row"]
        owners = 2 * rows + (self.turns["side"] == "b").cast(pl.UInt32) if self.is_battles else rows
        return owners.cast(pl.UInt32).alias("owner")

    @batch_property
    def turn_table(self) -> pl.DataFrame:
        """The turns as users of the library get them, with what is known of their conversation."""
        known = self.conversations.select(
            "row", "side", "corpus", "id", "model", *self.extra, pl.col("time").alias("#start")
        )
        turns = self.turns.select("row", "side", "position", "role", "text", "time")
        previous = pl.when(pl.col("position") > 1).then(pl.col("text").shift())
        return turns.join(known, on=["row", "side"], maintain_order="left").select(
            *("corpus", "id", "position", pl.col("role").cast(pl.String), "text"),
            previous.alias("previous_text"),
            pl.coalesce("time", "#start"),
            "model",
            *(name for name in self.extra if name not in ("position", "previous_text")),
        )

    @batch_property
    def languages(self) -> pl.Series:
        """Per record: the source's label, or else the language of the user's text."""
        labels = self.records["language"]
        if not labels.has_nulls():
            return labels
        asked = (
            self.turns.filter(
                pl.col("role") == "user",
                pl.col("side") != "b",
                pl.lit(labels.is_null()).gather("row"),
            )
            .group_by("row", maintain_order=True)
            .agg(pl.col("text").str.head(_EVIDENCE).str.join("\n\n"))
        )
        detected = language.detect(asked["text"].str.head(2 * _EVIDENCE))
        return labels.clone().scatter(asked["row"], detected).fill_null("unknown")

    def source_of(self, rows: pl.Series) -> pl.DataFrame:
        """Those rows of `source`, which has no rows at all where it has no columns."""
        return self.source[rows] if self.source.width else self.source

    def turn_counts(self) -> pl.DataFrame:
        """The conversations' places, ids and faults, with `user_turns` and `assistant_turns`."""
        is_user = pl.col("role") == "user"
        turns = self.turns.group_by("row", "side").agg(
            user_turns=is_user.sum(), assistant_turns=(~is_user).sum()
        )
        rows = self.conversations.select("row", "side", "file", "record", "id", "fault")
        counted = rows.join(turns, on=["row", "side"], how="left", maintain_order="left")
        return counted.with_columns(pl.col("user_turns", "assistant_turns").fill_null(0))

    def within(self, most: int) -> Self:
        """With each record rejected that has a conversation of more than `most` messages."""
        if len(self.messages) <= most:
            return self
        lengths = self.messages.group_by("row", "side").len()
        long = lengths.filter(pl.col("len") > most).select(pl.col("row").unique().sort())
        if long.is_empty():
            return self
        is_long = pl.col("row").is_in(long["row"].implode())
        sides = pl.DataFrame({"side": ["a", "b"] if self.is_battles else [""]})
        faults = long.join(sides, how="cross").with_columns(detail=pl.lit(too_long(most)))
        return replace(
            self,
            records=self.records.with_columns(pl.col("readable") & ~is_long),
            messages=self.messages.filter(~is_long),
            faults=pl.concat([self.faults.filter(~is_long), faults]),
        )

    def keep(self, mask: pl.Series) -> Batch:
        """The records where `mask` holds, numbered afresh."""
        renumbered = pl.lit(mask.cum_sum().cast(pl.Int64) - 1).gather("row").cast(pl.UInt32)

        def chosen(frame: pl.DataFrame) -> pl.DataFrame:
            return frame.filter(pl.lit(mask).gather("row")).with_columns(row=renumbered)

        return replace(
            self,
            records=chosen(self.records),
            messages=chosen(self.messages),
            faults=chosen(self.faults),
            asides=chosen(self.asides),
            source=self.source_of(mask.arg_true()),
        )


@dataclass(frozen=True, kw_only=True)
class Parts(Batch):
    """A batch on its way to `regroup`: each record is only a part of a conversation."""

    threading: Threading
    max_messages: int


def too_long(most: int) -> str:
    return f"the conversation has more than {most:,} messages; raise --max-messages to read it"
