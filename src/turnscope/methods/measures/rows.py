"""rows/turns and rows/measures, once all shards have shown what type each measure has."""

from collections import deque
from collections.abc import Iterator, Sequence

import polars as pl

from turnscope.errors import InputError
from turnscope.methods.measures.asked import Asked
from turnscope.methods.measures.definition import Described, Measure
from turnscope.methods.measures.kinds import Column
from turnscope.methods.measures.measure import CATEGORIES, CONVERSATIONS, KEY, TURNS
from turnscope.methods.measures.values import (
    TextValueError,
    details_over_turns,
    over_turns,
    refuse_text,
    type_of,
    typed_cells,
)
from turnscope.run.workspace import Workspace


def write_rows(work: Workspace, measures: Sequence[Measure]) -> list[Described]:
    staged = {name: work.staged(name).collect_schema() for name in (TURNS, CONVERSATIONS)}
    described, typed = [], {TURNS: list[pl.Expr](), CONVERSATIONS: list[pl.Expr]()}
    for measure in measures:
        table = CONVERSATIONS if measure.on == "conversation" else TURNS
        values, categories = _settled(work, measure, staged[table][measure.name])
        typed[table].append(values)
        kind = type_of(staged[table].to_frame().select(values).dtypes[0])
        if (
            kind == "number"
            and measure.name in work.settings.by
            and not isinstance(measure, Column)
        ):
            raise InputError(f"--by {measure.name}: it gives numbers. Groups are yes/no or named.")
        listed = categories if kind == "category" else ()
        described.append(
            Described(measure.name, measure.kind, measure.on, kind, measure.about, listed)
        )
    on_turns = [measure.name for measure in described if measure.is_on_turns]
    asked = [m.name for m in measures if isinstance(m, Asked) and m.name in on_turns]

    def parts(name: str) -> Iterator[pl.DataFrame]:
        return (work.copies.drop_from(part).with_columns(typed[name]) for part in work.parts(name))

    summed: deque[pl.DataFrame] = deque()  # narrow, so the turns are read only once

    def turns() -> Iterator[pl.DataFrame]:
        for part in parts(TURNS):
            summed.append(_by_conversation(part, on_turns, asked))
            yield part

    work.write_rows(TURNS, turns())
    work.write_rows(CONVERSATIONS, (_with(summed.popleft(), part) for part in parts(CONVERSATIONS)))
    return described


def _settled(work: Workspace, measure: Measure, dtype: pl.DataType) -> tuple[pl.Expr, list[str]]:
    """The measure's column in its final type, and the texts that it held."""
    values = pl.col(measure.name)
    if dtype != pl.String:
        return values.cast(pl.Float64 if dtype.is_numeric() else pl.Boolean), []
    if isinstance(measure, Asked):  # the user listed them, so they quote no conversation
        return values, list(measure.answers)
    own = work.staged(CATEGORIES).filter(measure=measure.name)
    counts = own.group_by("value").agg(pl.sum("n", "quoting")).sort("value").collect()
    if isinstance(measure, Column):
        values = typed_cells(measure.name, counts["value"])
    if pl.Schema({measure.name: dtype}).to_frame().select(values).dtypes[0] == pl.String:
        try:
            refuse_text(measure.name, counts)
        except TextValueError:
            work.discard_staged()
            raise
    return values.alias(measure.name), counts["value"].to_list()


def _by_conversation(turns: pl.DataFrame, names: list[str], asked: list[str]) -> pl.DataFrame:
    """Ids may repeat, so turns find their conversation by its place among those with turns."""
    statuses = {name: f"{name}_status" for name in asked}
    return turns.group_by((pl.col("position") == 1).cum_sum().alias("#place")).agg(
        *(over_turns(name, turns.schema[name], statuses.get(name)).alias(name) for name in names),
        *(detail for name in asked for detail in details_over_turns(name, turns.columns)),
    )


def _with(summed: pl.DataFrame, conversations: pl.DataFrame) -> pl.DataFrame:
    spoken = pl.col("turns") > 0
    placed = conversations.with_columns(pl.when(spoken).then(spoken.cum_sum()).alias("#place"))
    joined = placed.join(summed, on="#place", how="left", maintain_order="left")
    return joined.select(*KEY, pl.exclude(*KEY, "#place"))
