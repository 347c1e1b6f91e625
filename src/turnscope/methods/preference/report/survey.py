"""The tables, figures and sentences that failure modes, compliance and languages share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import polars as pl

from turnscope.methods.preference.part import Row
from turnscope.methods.preference.rates import pool_last
from turnscope.methods.preference.replies import Survey, by_condition
from turnscope.methods.preference.report.passage import in_group
from turnscope.methods.preference.report.wording import rate, share
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Table
from turnscope.report.selection import Selection, all_of, linked
from turnscope.report.wording import MISSING, count, handful, percent
from turnscope.stats.pooling import POOLED, SMALL_GROUP

_LABELS = {
    "near_empty": "nearly empty",
    "truncated": "cut off",
    "json": "JSON",
    "other_language": "in another language",
    "code_switching": "mixing languages",
}
_SEEN = pl.col("n") >= SMALL_GROUP


def selection(survey: Survey, row: Row, *conditions: str, label: str = "") -> Selection:
    """The replies for which a row's condition holds."""
    key, name = survey.by_model.columns[0], row[survey.by_model.columns[0]]
    column = f"reply_checks.meets_{name}" if key == "request" else f"reply_checks.{name}"
    # A response that is stored apart counts once, but is listed with every vote on it.
    return Selection(
        all_of(*conditions, column), None if survey.stored else row["count"], label=label
    )


def cost(survey: Survey, doing: Mapping[str, str]) -> str:
    """For each corpus, a sentence on the condition that moves the vote most surely, if any does."""
    said = ""
    margin = pl.max_horizontal(pl.col("low") - 0.5, 0.5 - pl.col("high"))
    for corpus, table in survey.in_votes.items():
        clear = table.filter("real", pl.first().is_in(list(doing)), margin > 0)
        for name, row in by_condition(clear.top_k(1, by=margin)).items():
            won, votes = (
                share(row["win_rate"], row["low"], row["high"]),
                count(row["n"], "decided vote"),
            )
            where = f" in {corpus}" if len(survey.in_votes) > 1 else ""
            said += f" When only one side {doing[name]}, it wins {won} of {votes}{where}."
    return said


def rates_figure(survey: Survey, name: str, caption: str) -> Figure:
    drawn = _points(survey.by_model.filter(pl.col("model").is_null()), "rate")
    axis = Axis("Share of replies", percent=True, low=0)
    return charts.dots(f"preference_{name}", caption, drawn, axis)


def votes_figure(survey: Survey, name: str, doing: str) -> Figure:
    several = len(survey.in_votes) > 1
    return charts.dots(
        f"preference_{name}",
        f"When only one side {doing}, how often it wins.",
        {c if several else "": _points(table, "win_rate") for c, table in survey.in_votes.items()},
        Axis("Share of decided votes won", percent=True, reference=0.5),
    )


def overall_table(survey: Survey, noun: str, measure: str) -> Table:
    wins = {c: by_condition(table) for c, table in survey.in_votes.items() if table["n"].sum()}
    header = [noun, "Replies", measure]
    for corpus in wins:
        where = f", {corpus}" if len(survey.in_votes) > 1 else ""
        header += [f"Votes with one such side{where}", "That side wins"]
    cells = []
    for name, row in survey.overall.items():
        if row["n"]:
            line = [
                _LABELS.get(name, name),
                f"{row['n']:,}",
                linked(_rate(row), selection(survey, row)),
            ]
            for own in wins.values():
                line += [f"{own[name]['n']:,}", _rate(own[name], "wins", "win_rate")]
            cells.append(line)
    return Table(
        header, cells, source=survey.names[0], further_sources=survey.names[1:2] if wins else ()
    )


def breakdowns(survey: Survey, title: str) -> Iterator[Block]:
    """A table by model, and one for each further grouping."""
    parts = {"model": _pooled_models(survey)}
    if survey.by_group is not None:
        parts |= {part["by"][0]: part for part in survey.by_group.partition_by("by")}
    for by, part in parts.items():
        if part["group"].n_unique() > 1 and len(part.filter(_SEEN)):
            table = _breakdown(survey, part, by)
            yield Block(f"{title} by {by}", tables=[table], folded=by != "corpus")


def _pooled_models(survey: Survey) -> pl.DataFrame:
    """The table has every model. The report adds up the counts of those that it may not name."""
    rates = survey.by_model.drop_nulls("model").with_columns(group=survey.models.label("model"))
    pooled = (
        rates.filter(group=POOLED).group_by(rates.columns[0], "group").agg(pl.sum("n", "count"))
    )
    return pl.concat([rates.filter(pl.col("group") != POOLED), pooled], how="diagonal")


def _breakdown(survey: Survey, rates: pl.DataFrame, by: str) -> Table:
    names = [name for name in survey.overall if name in rates.to_series()]
    cells = []
    for part in sorted(rates.partition_by("group"), key=lambda part: pool_last(part["group"][0])):
        group, found = part["group"][0], by_condition(part)
        members = in_group("reply_checks", by, group)
        line = [group]
        for row in map(found.get, names):
            cell = _cell(row) if row else MISSING
            line.append(linked(cell, selection(survey, row, members)) if row and members else cell)
        cells.append(line)
    header = [by.capitalize(), *(_heading(_LABELS.get(name, name)) for name in names)]
    return Table(header, cells, source=survey.names[0] + ("" if by == "model" else "_by"))


def _heading(label: str) -> str:
    return label[0].upper() + label[1:]


def _cell(row: Row) -> str:
    if row["n"] < SMALL_GROUP:
        return handful(row["count"], row["n"])
    shown = percent(row["count"] / row["n"], 0) if row["rate"] is None else _rate(row)
    return f"{shown} of {row['n']:,}"


def _rate(row: Row, hits: str = "count", value: str = "rate") -> str:
    return rate(row[hits], row["n"], row[value], row["low"], row["high"])


def _points(table: pl.DataFrame, value: str) -> pl.DataFrame:
    return table.filter(_SEEN).select(pl.first().replace(_LABELS), value, "low", "high")
