"""Errors and intervals for observations that come in clusters, such as votes on one prompt."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.intervals import Estimate
from turnscope.stats.uncertainty import Fit, Totals, fit, student

MANY = 30  # from here on, uneven sizes hardly move Student's t
BLOCK = 8192  # clusters at a time, so that memory does not follow clusters × parameters


@dataclass(frozen=True)
class Clusters:
    """Each observation's cluster, as a small non-negative integer, in one grouping or two."""

    first: Ints
    second: Ints | None = None

    def __getitem__(self, rows: Bools | Ints) -> Clusters:
        if rows.dtype == bool and rows.all():
            return self
        second = None if self.second is None else _compact(self.second[rows])
        return Clusters(_compact(self.first[rows]), second)

    @cached_property
    def count(self) -> int:
        """The number of clusters in the coarser grouping."""
        return min(_distinct(ids) for ids in (self.first, self.second) if ids is not None)

    @cached_property
    def freedom(self) -> float:
        """Degrees of freedom: one less than the clusters, or fewer if a few hold most rows."""
        sizes = (np.bincount(ids) for ids in (self.first, self.second) if ids is not None)
        even = min(len(self.first) ** 2 / max(float(size @ size), 1) for size in sizes)
        return max(1.0, (even if even < MANY else self.count) - 1)

    @property
    def critical(self) -> float:
        """How many standard errors a 95% interval spans either way: Student's t."""
        return float(student(self.freedom))

    def variance(self, scores: Floats | sparse.csr_array, bread: Floats) -> Floats:
        """The sandwich variance of each estimate, where `scores @ bread` is each row's pull."""
        first = _sandwich(self.first, scores, bread)
        if self.second is None:
            return first
        second = _sandwich(self.second, scores, bread)
        both = _sandwich(self._crossed, scores, bread)
        return _two_way(first, second, both)

    @cached_property
    def _crossed(self) -> Ints:
        assert self.second is not None
        return np.unique(self.first << 32 | self.second, return_inverse=True)[1]

    def interval(self, value: float, influence: Floats) -> Estimate:
        """The interval of a statistic whose error is the sum of the observations' `influence`."""
        half = self.critical * float(np.sqrt(self.variance(influence[:, None], np.eye(1))[0]))
        return Estimate(value, value - half, value + half)

    def effective_size(self, values: Floats) -> float:
        """How many independent observations would pin the share as well."""
        return float(self._fit(values).effective_size()[0]) if self.count > 1 else self.count

    def share(self, hits: ArrayLike) -> Estimate:
        """A proportion with the shared interval, whose ends are NaN where none can be honest."""
        values = np.asarray(hits, np.float64)
        if len(values) == 0:
            return Estimate(np.nan, np.nan, np.nan)
        found = self._fit(values)
        return Estimate(*(float(figure[0]) for figure in (found.value, *found.interval())))

    def shares(self, kinds: Ints) -> list[Estimate]:
        """The `share` of each of the kinds 0, 1, ..."""
        return [self.share(kinds == kind) for kind in range(kinds.max() + 1)]

    def _fit(self, values: Floats) -> Fit:
        first = _fit_share(self.first, values)
        if self.second is None:
            return first
        second, both = _fit_share(self.second, values), _fit_share(self._crossed, values)
        return replace(
            first,
            variance=_two_way(first.variance, second.variance, both.variance),
            clusters=np.minimum(first.clusters, second.clusters),
            even_clusters=np.minimum(first.even_clusters, second.even_clusters),
        )


def _fit_share(ids: Ints, values: Floats) -> Fit:
    rows = np.bincount(ids).astype(np.float64)
    hits = np.bincount(ids, values).astype(np.float64)
    return fit(Totals(np.zeros(len(rows), np.int64), rows, rows, rows, hits), 1, is_share=True)[0]


def _two_way(first: Floats, second: Floats, both: Floats) -> Floats:
    """Two groupings combine by inclusion and exclusion, and never give less than either alone."""
    return np.maximum(first + second - both, np.fmax(first, second))


def _compact(ids: Ints) -> Ints:
    """Renumbered where sparse, so that work on a small subset does not follow the whole's size."""
    return np.unique(ids, return_inverse=True)[1] if ids.max(initial=0) > 8 * len(ids) else ids


def _distinct(ids: Ints) -> int:
    return int(np.count_nonzero(np.bincount(ids)))


def _sandwich(ids: Ints, scores: Floats | sparse.csr_array, bread: Floats) -> Floats:
    n, groups = len(ids), _distinct(ids)
    if groups < 2:
        return np.full(bread.shape[1], np.nan)
    if isinstance(scores, np.ndarray) and scores.shape[1] == 1:
        sums = np.bincount(ids, scores[:, 0])
        return np.asarray(sums @ sums * bread[0] ** 2 * groups / (groups - 1))
    totals: Any = scores
    if groups < n:
        totals = sparse.csc_array((np.ones(n), ids, np.arange(n + 1))).tocsr() @ scores
    variance = np.zeros(bread.shape[1])
    for start in range(0, totals.shape[0], BLOCK):
        pulls = totals[start : start + BLOCK] @ bread
        variance += np.einsum("ij,ij->j", pulls, pulls)
    return variance * groups / (groups - 1)
