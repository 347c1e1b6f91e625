"""Shares of a whole run, from the answers given for a sample of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from turnscope.checking.draw import LEAST, UNIT, levels
from turnscope.stats.intervals import Estimate
from turnscope.stats.survey import Strata

Row = dict[str, Any]
EVERYTHING = pl.lit(True)
BY_CHANCE = 0.001
GROUP = "by:"  # starts the name of a --by column, so that it cannot clash with ours


@dataclass(frozen=True)
class Group:
    """The units with one value of a `--by` column, or all of them."""

    by: str | None = None
    name: str | None = None

    @property
    def members(self) -> pl.Expr:
        return EVERYTHING if self.by is None else pl.col(GROUP + self.by) == self.name

    @property
    def row(self) -> Row:
        return {"by": self.by, "group": self.name}


WHOLE = Group()


@dataclass(frozen=True)
class Survey:
    """`cells` counts the run's units by kind, detail and group; `units` are those drawn.

    An outcome is a Boolean expression over `units`, null where people gave no verdict. `among`
    and `called` may name only the columns of `cells`.
    """

    cells: pl.DataFrame
    units: pl.DataFrame
    by: Sequence[str]

    @classmethod
    def of(cls, population: pl.DataFrame, answers: pl.DataFrame, by: Sequence[str]) -> Survey:
        """`answers` has a row per unit drawn: UNIT, stratum, weight, and what people said."""
        columns = [*levels(by)[0], "scale"]
        cells = population.group_by(columns).agg(size=pl.len()).sort(columns)
        units = answers.join(
            population.select(*UNIT, *columns), UNIT, nulls_equal=True, maintain_order="left"
        )
        return cls(cells, units, by)

    def share(self, outcome: pl.Expr, among: pl.Expr = EVERYTHING) -> Row:
        """The share with the outcome. Its bounds give every missing verdict as no, then as yes."""
        strata, _ = self._strata(outcome, among)
        whole = strata.mass.sum() or np.nan
        if strata.answers.sum() == len(self.units.filter(among)):
            lowest = highest = strata
        else:
            lowest, highest = (self._strata(outcome.fill_null(v), among)[0] for v in (False, True))
        return _row(strata.proportion(), strata) | {
            "bound_low": lowest.mass @ lowest.share / whole,
            "bound_high": highest.mass @ np.where(highest.answers, highest.share, 1) / whole,
            "labels_to_halve": strata.answers_to_halve(),
        }

    def precision(self, outcome: pl.Expr, called: pl.Expr) -> Row:
        """Of the units that the machine `called`, the share with the outcome."""
        strata, cells = self._strata(outcome, called)
        strata = strata.weighted(cells["scale"].to_numpy())
        return _row(strata.proportion(), strata) | {"labels_to_halve": strata.answers_to_halve()}

    def recall(self, outcome: pl.Expr, called: pl.Expr, among: pl.Expr = EVERYTHING) -> Row:
        """Of the units with the outcome, the share that the machine `called`."""
        strata, cells = self._strata(outcome, among, called)
        strata = strata.weighted(cells["scale"].to_numpy())
        return _row(strata.part(cells["called"].to_numpy()), strata)

    def accuracy(
        self,
        target: str,
        outcome: pl.Expr,
        called: pl.Expr,
        groups: Sequence[Group],
        among: pl.Expr = EVERYTHING,
    ) -> list[Row]:
        return [
            group.row | {"target": target, "metric": metric} | estimate
            for group in groups
            for metric, estimate in (
                ("precision", self.precision(outcome, called & group.members)),
                ("recall", self.recall(outcome, called, among & group.members)),
            )
        ]

    def machine_rate(self, called: pl.Expr, among: pl.Expr = EVERYTHING) -> float | None:
        mass = pl.col("size") * pl.col("scale")
        cells = self.cells.filter(among)
        return cells.select((mass * called).sum() / mass.sum()).item() if len(cells) else None

    def _strata(
        self, outcome: pl.Expr, among: pl.Expr, called: pl.Expr = EVERYTHING
    ) -> tuple[Strata, pl.DataFrame]:
        """The finest strata that all have enough answers; weights make up for what is merged."""
        everyone = self.cells.filter(among).with_columns(called=called)
        units = self.units.filter(among).with_columns(
            called=called, outcome=outcome.cast(pl.Float64)
        )
        # Those that were answered stand in for the rest of the stratum that they were drawn from.
        answered = pl.col("outcome").is_not_null().mean()
        units = units.with_columns(pl.col("weight") / answered.over("stratum"))
        missing = 1 - (units.select(answered).item() or 0)
        for level in levels(self.by):
            columns = [*level, "called", "scale"]
            cells = everyone.group_by(columns, maintain_order=True).agg(pl.sum("size"))
            found = units.join(
                cells.with_row_index("cell"), columns, nulls_equal=True, maintain_order="left"
            )
            strata = Strata.of(
                cells["size"].cast(pl.Float64).to_numpy(),
                found["cell"].cast(pl.Int64).to_numpy(),
                found["weight"].to_numpy(),
                found["outcome"].to_numpy(),
            )
            # A cell that chance cannot have left blank was avoided, and may not borrow answers.
            drawn = np.bincount(found["cell"].to_numpy(), minlength=len(cells))
            avoided = (strata.answers == 0) & (missing**drawn < BY_CHANCE)
            if avoided.any() or (strata.answers >= np.minimum(strata.size, LEAST)).all():
                break
        return strata, cells


def estimate_table(rows: Sequence[Row]) -> pl.DataFrame:
    """Rows of estimates, with a reason wherever the value is missing."""
    table = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
    reason = (
        pl.when(pl.col("value").is_not_null())
        .then(None)
        .when(pl.col("population") == 0)
        .then(pl.lit("the run has no such case"))
        .when(pl.col("low").is_null())
        .then(pl.lit("the labels hold no such case, or miss a stratum"))
        .otherwise(pl.lit("a large stratum has no label"))
    )
    return table.with_columns(pl.col("by", "group").cast(pl.String), reason=reason)


def overall(table: pl.DataFrame, **where: Any) -> Row:
    """The row for the whole run."""
    return table.filter(pl.col("by").is_null(), **where).row(0, named=True)


def headline(table: pl.DataFrame, **where: Any) -> Row:
    """That row's figures, for summary.json."""
    row = overall(table, **where)
    return {name: value for name, value in row.items() if name not in ("by", "group", *where)}


def scores_of(accuracy: pl.DataFrame, target: str) -> Row:
    """The `headline` of a target's precision and of its recall."""
    return {m: headline(accuracy, target=target, metric=m) for m in ("precision", "recall")}


def _row(estimate: Estimate, strata: Strata) -> Row:
    counts = {"labelled": int(strata.answers.sum()), "population": round(strata.size.sum())}
    return estimate._asdict() | counts
