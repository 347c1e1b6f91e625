"""A question to a judge as a measure: how it is put, and how its answers are looked up."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.values.spelling import label_key
from turnscope.corpus.windows import CONTEXT_CHARS
from turnscope.judge.answers import Fields, answers_in, rationale
from turnscope.judge.task import (
    REASON,
    Task,
    choice,
    json_task,
    with_or_without_reason,
)
from turnscope.methods.measures.definition import Measure, subjects, subjects_in_context
from turnscope.run.store import PLACE, TURN_PLACE

YES_NO = ("yes", "no")
KEY = TURN_PLACE  # of a subject; a conversation's position is 0
CONVERSATION_CHARS = 64_000  # a longer conversation is shown by its opening and its end

_ABOUT = {
    "user": 'what the user wrote in "turn"',
    "assistant": 'what the assistant wrote in "turn"',
    "any": '"turn", which "speaker" wrote',
}
_BARE = re.compile(r"[\s*`\"']*(?:answer[\s*]*:[\s*]*)?(.*?)[\s*`\"'.!]*", re.IGNORECASE)


@dataclass(frozen=True)
class Asked(Measure):
    """The judge is asked before the pass over the logs, which fills `found` and `chosen`."""

    kind = "ask"

    question: str
    answers: tuple[str, ...]
    context: int  # earlier turns shown beside a turn
    screen: str | None  # the measure that picks conversations for the judge
    terms: Mapping[str, Any] = field(default_factory=dict)  # the judge and the draw, for the record
    found: pl.DataFrame | None = None  # KEY, value, status, reason and any further details
    chosen: pl.DataFrame | None = None  # by record, in a sample: its chance, and its screen's score

    @property
    def is_yes_no(self) -> bool:
        return {*map(label_key, self.answers)} == {*YES_NO}

    @property
    def value_type(self) -> pl.DataType:
        return pl.Boolean() if self.is_yes_no else pl.String()

    def definition(self) -> Mapping[str, Any]:
        """With a digest of the answers, so that shards made from fewer of them are not resumed."""
        said = b"" if self.found is None else self.found.write_ndjson().encode()
        return {
            "ask": self.question,
            "answers": list(self.answers),
            "context": None if self.on == "conversation" else self.context,
            "screen": self.screen,
            **self.terms,
            "answers_sha256": hashlib.sha256(said).hexdigest(),
        }

    def values(self, batch: Batch) -> pl.Series:
        if self.found is None:  # a dry run
            return pl.repeat(None, len(subjects(batch, self.on)), dtype=self.value_type, eager=True)
        return self._looked_up(batch)["value"]

    def details(self, batch: Batch) -> Mapping[str, pl.Series]:
        return self._looked_up(batch).drop(*KEY, "value").to_dict()

    def task(self, *, reasons: bool) -> Task:
        if self.on == "conversation":
            subject = 'the whole of "conversation", whose turns are oldest first'
        else:
            subject = f'{_ABOUT[self.on]}; "earlier_turns" is what came before it, oldest first'
        listed = ", ".join(f'"{answer}"' for answer in self.answers)
        fields = {"answer": (choice(self.answers), f"exactly one of {listed}")}
        plain, reasoned = (
            json_task(
                asked,
                f"{self.question} Choose from {listed}.",
                "You answer one question about a conversation between a user and an AI assistant. "
                f"The question is about {subject}.",
                f"The question: {self.question}",
            )
            for asked in (fields, fields | REASON)
        )
        return with_or_without_reason(plain, reasoned, reasons=reasons)

    def read(self, text: str) -> Fields | None:
        """The value in the judge's words; None unless they give exactly one listed answer."""
        objects = answers_in(text, "answer", _BARE)
        listed = {label_key(answer): answer for answer in self.answers}
        given = {listed.get(_spelling(fields["answer"], listed)) for fields in objects}
        if len(given) != 1 or (answer := given.pop()) is None:
            return None
        value = label_key(answer) == "yes" if self.is_yes_no else answer
        return {"value": value, "rationale": rationale(objects[-1])}

    def items(self, batch: Batch) -> pl.DataFrame:
        """KEY, then what the judge is shown, for each subject in a readable conversation."""
        owners = batch.conversations.filter(pl.col("fault").is_null()).select(
            "row", "side", *KEY[:-1]
        )
        if self.on == "conversation":
            shown = _whole_conversations(batch.turns)
        else:
            shown = subjects_in_context(batch, self.on, self.context).select(
                *("row", "side", "position"),
                earlier_turns="context",
                speaker=pl.col("role").cast(pl.String),
                turn="text",
            )
        found = shown.join(owners, on=["row", "side"], maintain_order="left")
        return found.select(*KEY, pl.exclude(*KEY, "row", "side"))

    def _looked_up(self, batch: Batch) -> pl.DataFrame:
        """A row for each subject. One that the judge was not sent is skipped, and has no value."""
        assert self.found is not None
        owners = batch.conversations.select("row", "side", *KEY[:-1])
        if self.on == "conversation":
            rows = owners.with_columns(position=pl.lit(0, pl.UInt32))
        else:
            turns = subjects(batch, self.on).select("row", "side", "position")
            rows = turns.join(owners, on=["row", "side"], how="left", maintain_order="left")
        nearby = pl.col("record").is_between(
            pl.lit(rows["record"].min()), pl.lit(rows["record"].max())
        )
        rows = rows.select(KEY).join(self.found.filter(nearby), KEY, "left", maintain_order="left")
        if self.chosen is not None:
            rows = rows.join(self.chosen.filter(nearby), PLACE, "left", maintain_order="left")
        return rows.with_columns(
            pl.col("status").fill_null("skipped"),
            reason=pl.when(pl.col("status").is_null())
            .then(pl.lit("not_drawn"))
            .otherwise("reason"),
        )


def _spelling(value: Any, listed: Mapping[str, str]) -> str:
    """JSON's true stands for yes, and its 3 for "3"."""
    key = label_key(str(value))
    return ("yes" if value else "no") if isinstance(value, bool) and key not in listed else key


def _whole_conversations(turns: pl.DataFrame) -> pl.DataFrame:
    owner, text = ["row", "side"], pl.col("text")
    size, half = text.str.len_chars().cast(pl.Int64), CONTEXT_CHARS // 2
    ends = pl.concat_str(text.str.head(half), pl.lit(" […] "), text.str.tail(half))
    is_long = size.sum().over(owner) > CONVERSATION_CHARS
    turns = turns.with_columns(
        text=pl.when(is_long, size > CONTEXT_CHARS).then(ends).otherwise(text)
    )
    from_an_end = pl.min_horizontal(size.cum_sum(), size.cum_sum(reverse=True))
    is_shown = (size.sum() <= CONVERSATION_CHARS) | (from_an_end <= CONVERSATION_CHARS // 2)
    return turns.group_by(owner, maintain_order=True).agg(
        position=pl.lit(0, pl.UInt32),
        conversation=pl.struct(pl.col("role").cast(pl.String), text).filter(is_shown),
        middle_turns_left_out=(~is_shown).sum(),
    )
