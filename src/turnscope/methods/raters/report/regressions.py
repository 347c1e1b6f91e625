"""The four regressions as blocks of the report: a sentence, forest plots and a table each."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from turnscope.methods.raters.analyse import Study
from turnscope.methods.raters.regressions import PER_SD
from turnscope.report import charts
from turnscope.report.charts import Axis, Point
from turnscope.report.components import Block, Table
from turnscope.report.wording import count, estimate, p_value
from turnscope.stats.uncertainty import ALPHA

MOST_DRAWN, MOST_LISTED = 10, 20
_ASKING = re.compile(r"(?i)^(?:please \w+|what is) your ")

# For each regression: its title, what it explains, and how to read it.
REGRESSIONS = {
    "lone_label": (
        "Who gives a lone label?",
        "giving a label that no other rater gave",
        "Odds ratios from one model per attribute, with errors clustered by rater.",
    ),
    "mixed_panel": (
        "Do mixed panels agree less?",
        "the type of agreement",
        "Relative-risk ratios for items whose raters differ in an attribute, against items whose "
        "raters share it.",
    ),
    "agreement_type": (
        "Which items divide the raters?",
        "the type of agreement",
        "Relative-risk ratios from one model of all the attributes, each holding the rest fixed.",
    ),
    "harm_disagreement": (
        "Where do raters dispute that there is any harm?",
        "a dispute over whether there is any harm",
        "Odds ratios from one model of all the attributes, each holding the rest fixed.",
    ),
}
OUTCOMES = {
    "lone": "odds of a lone label",
    "disputed": "odds of a dispute over harm",
    "majority": "relative risk of a divided majority",
    "split": "relative risk of a split",
}
SUBJECTS = {"lone_label": "rater attribute", "mixed_panel": "mix of raters"}


def regression_blocks(study: Study) -> list[Block]:
    table = study.tables["regressions"]
    return [
        _block(name, table.filter(pl.col("regression") == name))
        for name in REGRESSIONS
        if name not in study.skipped
    ]


def _block(name: str, rows: pl.DataFrame) -> Block:
    title, explained, reading = REGRESSIONS[name]
    fitted = rows.filter(pl.col("ratio").is_not_null())
    figures = [
        charts.dots(
            f"{name}_{outcome}",
            f"Ratios of the {OUTCOMES[str(outcome)]}, against {own['baseline'][0]}.",
            [_point(row) for row in _shown(own, MOST_DRAWN)],
            Axis(reference=1, log=True),
        )
        for (outcome,), own in fitted.group_by("outcome", maintain_order=True)
    ]
    reading += (
        " A ratio of 1 is no difference, and +1 SD is a step of one standard deviation. Lines are "
        "95% intervals; a point is filled if it holds after Holm's correction for the number of "
        "comparisons."
    )
    tables = [_ratios(fitted), _left_out(rows.drop_nulls("reason"))]
    return Block(title, _finding(name, explained, fitted), figures, tables, reading)


def _shown(rows: pl.DataFrame, most: int) -> list[dict[str, Any]]:
    """Those that hold, then each attribute's first: the lowest p of many would mislead."""
    rows = rows.with_row_index().with_columns(
        held=pl.when(pl.col("p_holm") < ALPHA).then("p"),
        turn=pl.int_range(pl.len()).over("attribute"),
    )
    return rows.sort("held", "turn", "index", nulls_last=True).head(most).sort("index").to_dicts()


def _ratios(fitted: pl.DataFrame) -> Table:
    rows = [
        [
            _term(r),
            r["outcome"],
            estimate(r["ratio"], r["low"], r["high"]),
            p_value(r["p_holm"]),
            f"{r['n']:,}",
        ]
        for r in _shown(fitted, MOST_LISTED)
    ]
    part = (
        f"{len(rows)} of {len(fitted)}, those that hold first. " if len(rows) < len(fitted) else ""
    )
    caption = f"{part}Fitted with {'; '.join(fitted['method'].unique(maintain_order=True))}."
    header = ["Term", "Outcome", "Ratio (95% interval)", "Corrected p", "n"]
    return Table(header, rows, caption, "regressions", text_columns=2)


def _left_out(rows: pl.DataFrame) -> Table:
    reasons = dict.fromkeys((_term(r) or "All", r["reason"]) for r in rows.iter_rows(named=True))
    return Table(["Not estimated", "Why"], list(reasons)[:MOST_LISTED], text_columns=2)


def _finding(name: str, explained: str, fitted: pl.DataFrame) -> str:
    subject = SUBJECTS.get(name, "item attribute")
    if fitted.is_empty():
        return f"The data cannot show whether any {subject} goes with {explained}."
    found = fitted.filter(pl.col("p_holm") < ALPHA).sort("p")
    tested = count(len(fitted), "comparison")
    if found.is_empty():
        return f"No {subject} was associated with {explained}, allowing for {tested}."
    top = found.row(0, named=True)
    return (
        f"{_term(top)} was associated with {top['ratio']:.2f} times the {OUTCOMES[top['outcome']]} "
        f"({top['low']:.2f} to {top['high']:.2f}). Of {tested}, {len(found)} held after allowing "
        "for their number."
    )


def _point(row: dict[str, Any]) -> Point:
    return Point(
        _term(row, brief=True), row["ratio"], row["low"], row["high"], row["p_holm"] < ALPHA
    )


def _term(row: dict[str, Any], *, brief: bool = False) -> str:
    attribute, term, reference = (row[key] or "" for key in ("attribute", "term", "reference"))
    attribute = attribute.replace("_", " ")
    if brief:  # a survey's question may be the name
        attribute = _ASKING.sub("", attribute)
    attribute = attribute[:1].upper() + attribute[1:]
    if term == PER_SD:
        return f"{attribute} (+1 SD)"
    return f"{attribute} ({term} vs {reference})" if term else attribute
