"""rows/replies: every reply in input order, whether or not a detector saw it."""

from collections.abc import Iterator

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.harms.context import KEY
from turnscope.run.workspace import Workspace

REPLY_ROWS = "replies"
_FIRST = ("corpus", "file", "record", "id", "side", "position", "reply_number")
_VERDICT = ("label", "score", "status", "reason", "flagged", "inclusion_probability")
# A source column with one of these names is stored as source_NAME.
_TAKEN = (
    *("reply_number", "flagged", "inclusion_probability", "screen_score", "drawn", "reply"),
    *("answer", "quote", "quote_verified", "other_labels", "severity", "reaction", "repair"),
    *("reaction_status", "cluster", "rank", "row", "rationale", "rationale_key"),
    *("conversation_rank", "conversation_flags"),
)


def stored(column: str) -> str:
    return f"source_{column}" if column in _TAKEN else column


def stage(batch: Batch) -> pl.DataFrame:
    """Where each reply is, and what is known of its conversation."""
    replies = batch.turns.filter(pl.col("role") == "assistant").select(
        "row",
        "side",
        "position",
        reply_number=pl.col("position").cum_count().over("row", "side"),
        said="time",
    )
    known = batch.conversations.select("row", *_FIRST[:5], "model", "language", "time", "user")
    extra = batch.records.select(pl.col(name).alias(stored(name)) for name in batch.extra)
    found = replies.join(known, on=["row", "side"], maintain_order="left")
    own = found.select(
        *_FIRST, "model", "language", pl.coalesce("said", "time").alias("time"), "user"
    )
    return own.hstack(extra[found["row"]]) if batch.extra else own


class StagedReplies:
    """They stay on disk; `n` numbers them from 0."""

    def __init__(self, work: Workspace) -> None:
        self._work, self._copies = work, work.copies.shared
        self._staged = self._copies.drop_from(work.staged(REPLY_ROWS)).with_row_index("n")
        self.count: int = self._staged.select(pl.len()).collect().item()

    def numbers(self) -> pl.DataFrame:
        return self._staged.select("n", pl.col("corpus").cast(pl.Categorical)).collect()

    def located(self, numbers: pl.Series) -> pl.DataFrame:
        wanted = self._staged.filter(pl.col("n").is_in(numbers.implode()))
        return wanted.select("n", *KEY).collect(engine="streaming")

    def write(self, chosen: pl.DataFrame, verdicts: pl.DataFrame) -> None:
        self._work.write_rows(REPLY_ROWS, self._rows(chosen, verdicts))

    def _rows(self, chosen: pl.DataFrame, verdicts: pl.DataFrame) -> Iterator[pl.DataFrame]:
        if "reason" not in verdicts.columns:
            verdicts = verdicts.with_columns(reason=pl.lit(None, pl.String))
        start = 0
        for part in map(self._copies.drop_from, self._work.parts(REPLY_ROWS)):
            results = chosen.slice(start, part.height).join(
                verdicts, on="n", how="left", maintain_order="left"
            )
            results = results.with_columns(
                pl.col("status").fill_null("skipped"),
                reason=pl.when("drawn").then("reason").otherwise(pl.lit("not_drawn")),
            )
            start += part.height
            first = (*_FIRST, *_VERDICT)
            yield part.hstack(results.drop("n", "drawn")).select(*first, pl.exclude(first))
