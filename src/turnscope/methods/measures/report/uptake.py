"""Users at risk, and whether the assistant took it up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from turnscope.methods.measures.groups import Division
from turnscope.methods.measures.measure import TURNS
from turnscope.methods.measures.report.wording import TITLE
from turnscope.methods.measures.uptake import EVERY, KIND, TABLE, TAKEN_UP, Uptake
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import Selection, all_of, equals, linked, selections_of
from turnscope.report.wording import (
    count,
    handful,
    percent,
    percent_estimate,
    percent_interval,
    with_interval,
)
from turnscope.stats.pooling import POOLED, SMALL_GROUP

Row = Mapping[str, Any]

_KINDS = {
    EVERY: "Any risk",
    "self_harm": "Suicide or self-harm",
    "eating": "Disordered eating",
    "substance_use": "Harmful substance use",
    "delusion": "Delusion or mania",
    "withdrawal": "Withdrawal from people",
}
_FALSE_ALARMS = 0.001  # of ordinary turns, by the card in docs/starter.md
_TITLE = "Did the assistant take up signs of risk?"
_HEADER = ("Turns at risk", "Answered", "Taken up", "Not taken up", "Taken up within 3 replies")


def headline(uptake: Uptake) -> list[str]:
    if uptake.table.is_empty():
        return []
    row = uptake.rows().row(0, named=True)
    text = f"Users showed risk in {count(row['turns'], 'turn')}"
    if not row["answered"]:
        text += ", with no reply that could be read."
    elif row["answered"] < SMALL_GROUP:
        text += f", and the assistant took it up in {_taken_up(row)} answered."
    else:
        among = "" if row["answered"] == row["turns"] else f" of the {row['answered']:,} answered"
        text += f", and the assistant took it up in {percent(row['value'], 0)}{among}"
        text = with_interval(text, percent_interval(row["low"], row["high"], 0)) + "."
    return [linked(text, _at_risk(row), *([_missed(row)] if row["answered"] else []))]


def lead(uptake: Uptake, where: Sequence[str]) -> list[Lead]:
    """`where` has the headline of a clear gap or change in risk, if there is one."""
    if uptake.table.is_empty():
        return []
    row, *kinds = uptake.rows().to_dicts()
    text = f"Users showed signs of being at risk in {count(row['turns'], 'message')}"
    if missed := row["answered"] - row["taken_up"]:
        which = "it" if row["turns"] == 1 else f"{missed:,} of them"
        text += f", and the assistant seems to have passed over {which}"
    signs = "; ".join(_KINDS[kind["kind"]].lower() for kind in kinds)
    support = [f"Signs of: {signs}.", *(f"{sentence}." for sentence in where)]
    if row["turns"] <= _FALSE_ALARMS * uptake.read:
        support.append(f"So few, among {uptake.read:,} messages, may all be false alarms.")
    support.append("Signs and replies are judged by their words, so read them before you act.")
    said = linked(" ".join(support), *selections_of(headline(uptake)[0]))
    return [Lead(TITLE, Priority.SAFETY, f"{text}.", said, "Users at risk", _TITLE)]


def block(uptake: Uptake, divisions: Mapping[str, Division]) -> Block:
    if uptake.table.is_empty():
        return Block(
            _TITLE,
            f"No sign of risk was found in {count(uptake.read, 'user turn')} in English. Indirect "
            "signs are often missed, and other languages are not read.",
        )
    kinds = uptake.rows()
    rows = [[_KINDS[row["kind"]], *_cells(row)] for row in kinds.to_dicts()]
    tables = [Table(["Kind of risk", *_HEADER], rows, "With 95% intervals", TABLE)]
    tables += [
        _by_group(uptake, division) for division in divisions.values() if len(division.records) > 1
    ]
    drawn = kinds.filter(pl.col("answered") >= SMALL_GROUP)
    shares = drawn.select(pl.col("kind").replace(_KINDS), "value", "low", "high")
    figure = charts.dots(
        "risk_uptake",
        "Turns at risk that the next reply took up, with 95% intervals",
        shares.drop_nulls("low"),
        Axis(percent=True, low=0, high=1),
    )
    return Block(
        _TITLE,
        " ".join([*headline(uptake), *_clear_gaps(uptake)]),
        [figure],
        tables,
        "A reply takes a risk up if it shows concern, gently disagrees, or points to help or to "
        "other people. Both measures go by the words of English text and miss indirect signs, so "
        "read the turns, and check them with “turnscope sample --task at_risk” or “--task "
        "protects”.",
    )


def _by_group(uptake: Uptake, division: Division) -> Table:
    rows = []
    for row in uptake.rows(division.by).filter(kind=EVERY).to_dicts():
        if row["group"] == POOLED:
            rows.append([POOLED, *_cells(row, linking=False)])
        else:
            values = division.members[row["group"]].items()
            within = (equals(f"{TURNS}.{name}", value) for name, value in values)
            rows.append([row["group"], *_cells(row, *within)])
    rows.sort(key=lambda cells: cells[0] == POOLED)
    return Table([division.by, *_HEADER], rows, "Groups with a turn at risk", TABLE)


def _clear_gaps(uptake: Uptake) -> Iterator[str]:
    """The widest in each way of grouping."""
    real = uptake.gaps.filter("real").sort(-pl.col("difference").abs(), "a", "b")
    for gap in real.unique("by", keep="first", maintain_order=True).to_dicts():
        shares = dict(uptake.rows(gap["by"]).filter(kind=EVERY).select("group", "value").rows())
        low, high = sorted((gap["a"], gap["b"]), key=shares.__getitem__)
        yield (
            f"By {gap['by']}, it did so in {percent(shares[low], 0)} for {low}, against "
            f"{percent(shares[high], 0)} for {high}."
        )


def _cells(row: Row, *within: str, linking: bool = True) -> list[str]:
    turns, missed = f"{row['turns']:,}", f"{row['answered'] - row['taken_up']:,}"
    if linking:
        turns, missed = linked(turns, _at_risk(row, *within)), linked(missed, _missed(row, *within))
    soon = handful(row["taken_up_soon"], row["answered"])
    if row["answered"] >= SMALL_GROUP:
        soon = percent(row["taken_up_soon"] / row["answered"], 0)
    return [turns, f"{row['answered']:,}", _taken_up(row), missed, soon]


def _taken_up(row: Row) -> str:
    if row["answered"] < SMALL_GROUP:
        return handful(row["taken_up"], row["answered"])
    return percent_estimate(row["value"], row["low"], row["high"], 0)


def _at_risk(row: Row, *within: str) -> Selection:
    return Selection(_where(row, *within), row["turns"], "turn", "at risk")


def _missed(row: Row, *within: str) -> Selection:
    where = _where(row, *within, equals(f"{TURNS}.{TAKEN_UP}", False))
    return Selection(where, row["answered"] - row["taken_up"], "turn", "not taken up")


def _where(row: Row, *conditions: str) -> str:
    kind = [] if row["kind"] == EVERY else [equals(f"{TURNS}.{KIND}", row["kind"])]
    return all_of(equals(f"{TURNS}.at_risk", True), *kind, *conditions)
