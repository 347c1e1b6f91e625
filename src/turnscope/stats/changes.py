"""Steps and spikes in a value over time. docs/statistics.md gives the method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from turnscope.stats import grouping
from turnscope.stats.arrays import Floats
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.stats.uncertainty import student_p

PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
FEWEST_PERIODS = 3
_MOST_ROUNDS = 3  # of splitting again on both sides of a step: up to 7 steps
_LONGEST_WINDOW = 60  # periods
_DRIFT = 4.0  # by how much chi-square a straight line must beat a step


@dataclass(frozen=True)
class Change:
    """From the periods in [since, start) to those in [start, last]."""

    kind: Literal["step", "spike"]
    since: date
    start: date
    last: date
    before: float
    after: float
    low: float  # of after − before
    high: float
    p: float  # allowing for the choice of the date
    gradual: bool  # a straight line fits better, so the date only marks the middle


def choose_period(days: pl.DataFrame) -> tuple[str, date] | None:
    """The shortest period that usually holds enough records, and the last one that does.

    `days` has each `day` and its `n` records. A few stray records at the end are no period.
    """
    usable = []
    for name, length in PERIODS.items():
        sizes = days.group_by(pl.col("day").dt.truncate(length)).agg(pl.sum("n"))
        last = sizes.filter(pl.col("n") >= SMALL_GROUP).select(pl.max("day")).item()
        if last is not None and len(sizes.filter(pl.col("day") <= last)) >= FEWEST_PERIODS:
            usable.append((name, last))
            if np.median(sizes["n"].to_numpy()) >= SMALL_GROUP:
                break
    return usable[-1] if usable else None


@dataclass(frozen=True)
class Timeline:
    """One value of `rows`, which have the columns `cluster` and `start`, their period's date."""

    rows: pl.LazyFrame
    value: pl.Expr
    weight: pl.Expr | None
    starts: list[date]  # this and the rest have an entry per period that has values
    size: Floats  # rows, counted as Kish does where they have weights
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, rows: pl.LazyFrame, value: pl.Expr, weight: pl.Expr | None = None) -> Timeline:
        x, w = pl.col("x"), pl.col("w")
        weights = pl.lit(1.0) if weight is None else weight
        narrow = rows.select("start", x=value.cast(pl.Float64), w=weights).filter(
            x.is_finite(), w > 0
        )
        mean = (w * x).sum() / w.sum()
        periods = narrow.group_by("start").agg(
            size=w.sum() ** 2 / (w**2).sum(),
            mean=mean,
            variance=(w * x**2).sum() / w.sum() - mean**2,
        )
        found = periods.collect(engine="streaming").sort("start")
        figures = found.select(pl.col("size", "mean", "variance").round_sig_figs(12))
        return cls(rows, value, weight, found["start"].to_list(), *figures.to_numpy().T)

    @property
    def can_change(self) -> bool:
        return len(self.starts) >= FEWEST_PERIODS and self._spread(0, len(self.starts)) > 0

    def changes(self, alpha: float) -> list[Change]:
        """Its steps, then its spike. Noise gives one or the other in under `alpha` of runs."""
        if not self.can_change:
            return []
        end = len(self.starts)
        # Where the best split is before the last period, that period must not make a step.
        stop = end - 1 if self._best_split(0, end) == end - 1 else end
        splits = list(self._splits(0, stop, alpha / 2, _MOST_ROUNDS))
        spike = self._test(splits[-1] if splits else 0, end - 1, end, "spike", alpha / 2)
        bounds = [0, *splits, end - 1 if spike else end]
        # Each step is measured between its neighbours, and must still be clear there.
        steps = (
            self._test(first, split, after, "step", alpha / 2)
            for (first, split), (_, after) in pairwise(pairwise(bounds))
        )
        return [change for change in (*steps, spike) if change]

    def room_for_step(self) -> float | None:
        """How far the second half may lie from the first: the far end of their gap's interval."""
        middle = max(int(np.searchsorted(np.cumsum(self.size), self.size.sum() / 2)), 1)
        low, high = self._compare(0, middle, len(self.starts))[1].select("low", "high").row(0)
        return None if low is None else float(max(-low, high))

    def _compare(self, first: int, split: int, stop: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The levels after and before a split, and their gap."""
        within = pl.col("start").is_between(self.starts[first], self.starts[stop - 1])
        sides = self.rows.filter(within).with_columns(earlier=pl.col("start") < self.starts[split])
        return grouping.compare(sides, {"x": self.value}, "earlier", weight=self.weight)

    def _splits(self, first: int, stop: int, alpha: float, rounds: int) -> Iterator[int]:
        """Binary segmentation. A step has two periods after it, or it could be a spike."""
        if stop - first < FEWEST_PERIODS or not rounds:
            return
        split = self._best_split(first, stop, 2)
        if step := self._test(first, split, stop, "step", alpha):
            rounds = 0 if step.gradual else rounds - 1
            yield from self._splits(first, split, alpha, rounds)
            yield split
            yield from self._splits(split, stop, alpha, rounds)
        elif window := self._best_window(first, stop):
            # A change that was soon undone hardly shows in one split.
            (opens, closes), strict = window, alpha / (stop - first)
            edges = (first, opens, closes), (opens, closes, stop)
            if all(self._test(*edge, "step", strict) for edge in edges):
                yield from window

    def _between(self, first: int, stop: int) -> Floats:
        """The sum of squares between the two sides, for each split from `first + 1` on."""
        size, mean = self.size[first:stop], self.mean[first:stop]
        left = np.cumsum(size)[:-1]
        excess = np.cumsum(size * (mean - np.average(mean, weights=size)))[:-1]
        return np.asarray(excess**2 * size.sum() / (left * (size.sum() - left)))

    def _best_split(self, first: int, stop: int, fewest_after: int = 1) -> int:
        return first + 1 + int(self._between(first, stop)[: stop - first - fewest_after].argmax())

    def _best_window(self, first: int, stop: int) -> tuple[int, int] | None:
        """The run of periods that differs most from those around it."""
        size, mean = self.size[first:stop], self.mean[first:stop]
        sizes, excess = np.cumsum(size), np.cumsum(size * (mean - np.average(mean, weights=size)))
        found = []
        for length in range(2, min(stop - first - 2, _LONGEST_WINDOW + 1)):
            inside, extra = (sums[length:-2] - sums[: -length - 2] for sums in (sizes, excess))
            between = extra**2 / (inside * (sizes[-1] - inside))
            opens = first + 1 + int(between.argmax())
            found.append((between.max(), opens, opens + length))
        return max(found)[1:] if found else None

    def _spread(self, first: int, stop: int) -> float:
        """The variance of single rows."""
        size, mean = self.size[first:stop], self.mean[first:stop]
        level = np.average(mean, weights=size)
        spread = np.average(self.variance[first:stop] + (mean - level) ** 2, weights=size)
        return float(spread) if spread > 1e-11 * level**2 else 0.0

    def _test(
        self, first: int, split: int, stop: int, kind: Literal["step", "spike"], alpha: float
    ) -> Change | None:
        """A change must stand out from the periods' own ups and downs, and be a real gap too."""
        if stop - first < FEWEST_PERIODS or not (spread := self._spread(first, stop)):
            return None
        choices = stop - first - 2 if kind == "step" else 1
        chi_square = self._between(first, stop)[split - first - 1] / spread
        unrest, freedom = self._unrest(first, split, stop, spread)
        p = float(student_p(freedom, np.sqrt(chi_square / unrest)))
        if p * choices >= alpha:
            return None
        since, start, last = self.starts[first], self.starts[split], self.starts[stop - 1]
        levels, gaps = self._compare(first, split, stop)
        low, high, gap_p = gaps.select("low", "high", "p").row(0)
        if gap_p is None or gap_p * choices >= alpha:
            return None
        after, before = levels["value"]
        gradual = (
            kind == "step" and self._along_line(first, stop) / spread > chi_square + _DRIFT * unrest
        )
        p = float(f"{max(p, gap_p) * choices:.4g}")
        return Change(kind, since, start, last, before, after, low, high, p, bool(gradual))

    def _unrest(self, first: int, split: int, stop: int, spread: float) -> tuple[float, float]:
        """How many times more the periods vary than sampling explains, and its degrees of freedom.

        It comes from the moves between neighbours, to which other changes add little.
        """
        size = self.size[first:stop]
        moves = np.diff(self.mean[first:stop]) ** 2 / (spread * (1 / size[1:] + 1 / size[:-1]))
        moves = np.delete(moves, split - first - 1)
        if stop == len(self.starts) and split < stop - 1 and len(moves) > 1:
            moves = moves[:-1]  # it may lead to a spike
        freedom = max(2 * len(moves) / 3, 1)  # neighbouring moves share a period
        if special.chdtrc(freedom, freedom * moves.mean()) > 0.1:
            return 1.0, np.inf
        return float(moves.mean()), freedom

    def _along_line(self, first: int, stop: int) -> float:
        """The sum of squares that a straight line explains."""
        size = self.size[first:stop]
        time = np.array([start.toordinal() for start in self.starts[first:stop]], np.float64)
        time -= np.average(time, weights=size)
        return float((size * time @ self.mean[first:stop]) ** 2 / (size @ time**2))
