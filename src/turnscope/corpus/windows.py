"""Turns, each with a bounded window of the turns around it: what a detector or a judge is shown."""

from collections.abc import Iterable, Iterator

import polars as pl

TURN = pl.Struct({"role": pl.String, "text": pl.String})  # role: "user" or "assistant"
CONTEXT_CHARS = 16_000  # for all the turns together, however many were asked for
LATER_TURNS = 4


def in_slices(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows, so many at a time. A sample leaves each shard too few to keep a judge busy."""
    held: pl.DataFrame | None = None
    for frame in frames:
        held = frame if held is None else pl.concat([held, frame])
        whole = held.height - held.height % size
        yield from held.head(whole).iter_slices(size)
        held = held.slice(whole)
    if held is not None and held.height:
        yield held


def in_context(
    turns: pl.DataFrame,
    size: int,
    only: pl.DataFrame | None = None,
    *,
    later: bool = False,
    role: str = "assistant",
) -> pl.DataFrame:
    """Row, side, position, reply and context for the replies in Batch.turns, or those in `only`.

    With another `role`, `reply` is that speaker's turn.
    `later` adds the turns that follow, which are for describing a reaction and never for a label.
    """
    key, at, position = ["row", "side", "position"], pl.col("at"), pl.col("position")
    flat = turns.with_columns(
        pl.col("role").cast(pl.String),
        at=pl.int_range(pl.len()),
        left=position.max().over("row", "side") - position,
    )
    replies = flat.filter(pl.col("role") == role)
    if only is not None:
        replies = replies.join(only, on=key, how="semi", maintain_order="left")
    before = pl.min_horizontal(position - 1, min(size, CONTEXT_CHARS))
    windows = {"context": bounded(_spans(flat, replies, at - before, at), size)}
    if later:
        after = _spans(flat, replies, at + 1, at + 1 + pl.min_horizontal("left", LATER_TURNS))
        opening = pl.field("text").str.head(CONTEXT_CHARS // LATER_TURNS)
        windows["later"] = after.list.eval(pl.element().struct.with_fields(opening))
    return replies.select(*key, reply="text").with_columns(**windows)


def bounded(contexts: pl.Series, turns: int) -> pl.Series:
    """The last `turns` turns of each context, cut from the oldest end to CONTEXT_CHARS."""
    if turns == 0:
        return pl.repeat([], len(contexts), dtype=pl.List(TURN), eager=True)
    contexts = contexts.list.tail(min(turns, CONTEXT_CHARS))
    text = pl.element().struct.field("text")
    size = text.str.len_chars().cast(pl.Int64)
    if (contexts.list.eval(size).list.sum() <= CONTEXT_CHARS).all():
        return contexts
    room = (CONTEXT_CHARS - size.cum_sum(reverse=True) + size).clip(lower_bound=0)
    cut = pl.struct(role=pl.element().struct.field("role"), text=text.str.tail(room))
    return contexts.list.eval(cut.filter(room > 0))


def user_turns(contexts: pl.Series) -> pl.DataFrame:
    """`row`, `text` and `age`, 0 for a context's latest turn, which comes first.

    A filter inside `list.eval` picks the wrong turns in Polars 1.35.
    """
    said = contexts.to_frame("turn").with_row_index("row").explode("turn").unnest("turn")
    asked = said.filter(pl.col("role") == "user", pl.col("text").is_not_null()).reverse()
    return asked.select("row", "text", age=pl.int_range(pl.len()).over("row"))


def _spans(flat: pl.DataFrame, replies: pl.DataFrame, start: pl.Expr, end: pl.Expr) -> pl.Series:
    """For each reply, the turns of `flat` from `start` up to `end`."""
    spans = replies.select("at", turn=pl.int_ranges(start, end)).explode("turn").drop_nulls()
    turns = flat.select(pl.struct("role", "text")).to_series().gather(spans["turn"])
    windows = spans.with_columns(turn=turns).group_by("at").agg("turn")
    joined = replies.select("at").join(windows, on="at", how="left", maintain_order="left")
    return joined["turn"].fill_null([])
