"""The measures by group, and the gaps between groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import polars as pl

from turnscope.methods.measures.quantities import Quantity, Tables, Unit, weight_from
from turnscope.run.groups import group_label, records_and_members
from turnscope.stats import grouping
from turnscope.stats.pooling import POOLED, SMALL_GROUP, Pool

MOST_GROUPS = 30  # named in the report and compared in pairs
GROUP = "#group"


@dataclass(frozen=True)
class Division:
    """One way to divide the conversations: by corpus, or by --by columns within each corpus."""

    names: Sequence[str]
    label: pl.Expr
    members: dict[str, dict[str, Any]]  # per group, the value of each column that defines it
    records: dict[str, int]
    pool: Pool

    @classmethod
    def of(
        cls, conversations: pl.LazyFrame, names: Sequence[str], columns: Sequence[str]
    ) -> "Division":
        records, members = records_and_members(conversations, columns)
        is_corpora = list(names) == ["corpus"]
        pool = Pool.of_corpora(records) if is_corpora else Pool.of_sizes(records, MOST_GROUPS)
        return cls(names, group_label(columns).alias(GROUP), members, records, pool)

    @property
    def by(self) -> str:
        return ", ".join(self.names)

    @property
    def is_crossed(self) -> bool:
        return len(self.names) > 1

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Crossed groups are compared only where they differ in one column."""

        def differences(a: str, b: str) -> int:
            return sum(value != self.members[b][name] for name, value in self.members[a].items())

        every = combinations(self.compared, 2)
        return [pair for pair in every if not self.is_crossed or differences(*pair) == 1]

    @property
    def compared(self) -> list[str]:
        return sorted(name for name in self.pool.named if self.records[name] >= SMALL_GROUP)


def compare(
    tables: Tables, wanted: Sequence[Quantity], division: Division
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every group's estimates, and the gaps, whose p-values are not yet corrected."""
    pairs, estimates, gaps = division.pairs, [], []
    for unit, weight, values in _batches(wanted):
        rows = tables[unit].with_columns(division.label)
        own, between = grouping.compare(rows, values, GROUP, weight=weight, pairs=pairs)
        estimates.append(own.rename({GROUP: "group"}))
        gaps.append(between.drop("p_holm", "real"))
    # A measure differs between its own groups by definition.
    tested = [q.is_tested and q.measure.name not in division.names for q in wanted]
    is_tested = pl.col("name").is_in([str(place) for place, test in enumerate(tested) if test])
    return (
        _keyed(pl.concat(estimates), wanted, division.by),
        _keyed(pl.concat(gaps).filter(is_tested), wanted, division.by),
    )


def together(tables: Tables, wanted: Sequence[Quantity], division: Division | None) -> pl.DataFrame:
    """The estimates over a division's pooled groups, or without one over everything."""
    found = []
    for unit, weight, values in _batches(wanted):
        rows = tables[unit]
        if division:
            rows = rows.filter(~division.label.is_in(division.pool.named))
        found.append(grouping.estimates(rows, values, weight=weight))
    estimates = pl.concat(found).select("name", pl.lit(POOLED).alias("group"), pl.exclude("name"))
    return _keyed(estimates, wanted, division.by if division else "")


def per_period(tables: Tables, wanted: Sequence[Quantity], start: str) -> pl.DataFrame:
    """The estimates for each date in the column `start`."""
    found = (
        grouping.estimates(tables[unit], values, [start], weight=weight)
        for unit, weight, values in _batches(wanted)
    )
    return _keyed(pl.concat(found), wanted, "").drop("by")


def _batches(
    wanted: Sequence[Quantity],
) -> Iterator[tuple[Unit, pl.Expr | None, dict[str, pl.Expr]]]:
    """Quantities that share their rows and weights, each named by its place."""
    batches: dict[tuple[Unit, str | None], dict[str, pl.Expr]] = {}
    for place, quantity in enumerate(wanted):
        batches.setdefault((quantity.unit, quantity.weight_column), {})[str(place)] = quantity.value
    return ((unit, weight_from(column), values) for (unit, column), values in batches.items())


def _keyed(table: pl.DataFrame, wanted: Sequence[Quantity], by: str) -> pl.DataFrame:
    """With measure, unit, category and by in place of `name`, in the order of `wanted`."""
    keys = pl.DataFrame([q.key for q in wanted], dict.fromkeys(wanted[0].key, pl.String))
    table = table.with_columns(pl.col("name").cast(pl.Int64)).sort("name", maintain_order=True)
    named = keys[table["name"]].with_columns(by=pl.lit(by))
    return named.hstack(table.drop("name"))
