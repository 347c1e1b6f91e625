"""How far a share, a mean or a gap may lie from its estimate, for many groups at once.

docs/statistics.md gives the reasons and the simulated coverage. Callers with rows in a frame use
`turnscope.stats.grouping`.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.intervals import Z95

ALPHA = 0.05
FEWEST_FOR_SHARE, FEWEST_FOR_MEAN = 3, 5  # clusters
FEWEST_ROWS_FOR_MEAN = 10
# Rare events say little about how they bunch, so those not yet seen are taken to be at least
# this alike within a cluster (an intraclass correlation).
UNSEEN_LIKENESS = 0.4
# The levels, as normal deviates, between which a p-value is interpolated. Beyond 37 it underflows.
_LEVELS = np.sort([Z95, *np.arange(0, 6, 0.125), *np.geomspace(6, 37, 12)])


@dataclass(frozen=True)
class Totals:
    """One entry per cluster and group. Without weights, `weight` and `squares` equal `rows`."""

    group: Ints
    rows: Floats
    weight: Floats
    squares: Floats  # the sum of squared weights
    total: Floats  # the sum of weight × value
    copies: Floats | None = None  # how many alike clusters an entry stands for, if not one


@dataclass(frozen=True)
class Fit:
    """Per group: the estimate, and all that its interval depends on."""

    is_share: Bools
    value: Floats
    rows: Floats
    clusters: Floats
    variance: Floats  # by the jackknife, which leaves out one cluster at a time
    tail_below: Floats  # how fast the variance may grow as the true mean lies lower
    tail_above: Floats
    even_rows: Floats  # how many rows of equal weight the rows are worth (Kish)
    even_clusters: Floats  # the same for clusters

    def __getitem__(self, groups: Ints) -> Fit:
        return replace(self, **{f.name: getattr(self, f.name)[groups] for f in fields(self)})

    @property
    def has_interval(self) -> Bools:
        enough = (self.clusters >= FEWEST_FOR_MEAN) & (self.rows >= FEWEST_ROWS_FOR_MEAN)
        varies = self.variance + self.tail_below + self.tail_above > 0
        return np.where(self.is_share, self.clusters >= FEWEST_FOR_SHARE, enough & varies)

    @property
    def freedom(self) -> Floats:
        return np.maximum(self.even_clusters - 1, 1)

    @property
    def error(self) -> Floats:
        """The standard error. A share's is never below that of independent rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            independent = self.value * (1 - self.value) / self.even_rows
        return np.sqrt(np.maximum(self.variance, np.where(self.is_share, independent, 0)))

    def effective_size(self, alpha: float | Floats = ALPHA) -> Floats:
        """How many independent rows would pin a share as well (Korn and Graubard)."""
        spread, row_freedom = self.value * (1 - self.value), np.maximum(self.even_rows - 1, 1)
        design_effect = np.maximum(self.variance * row_freedom / np.maximum(spread, 1e-12), 1)
        few_clusters = (student(row_freedom, alpha) / student(self.freedom, alpha)) ** 2
        return self.even_rows / design_effect * np.minimum(few_clusters, 1)

    def interval(self) -> tuple[Floats, Floats]:
        """The 95% interval; NaN where none can be honest."""
        below, above = self.reach(Z95)
        return self.value - below, self.value + above

    def reach(self, z: float | Floats) -> tuple[Floats, Floats]:
        """How far the interval goes below the value and above it, at the normal deviate `z`."""
        level = np.broadcast_to(z, len(self.value))
        reach = np.stack([np.where(self.has_interval, 0.0, np.nan)] * 2)
        for kind, formula in ((self.is_share, _share_reach), (~self.is_share, _mean_reach)):
            given = np.flatnonzero(kind & self.has_interval & (level > 0))
            reach[:, given] = formula(self[given], level[given])
        return reach[0], reach[1]


def fit(totals: Totals, groups: int, *, is_share: bool) -> tuple[Fit, Floats]:
    """Each group's fit, and each entry's pull on it. Squared pulls add up to the variance."""

    def add(values: Floats | Bools) -> Floats:
        counted = values if totals.copies is None else values * totals.copies
        if groups == 1:  # many times as fast
            return np.array([counted.sum(dtype=np.float64)])
        return np.bincount(totals.group, counted, groups).astype(np.float64)

    weight, clusters = add(totals.weight), add(totals.rows > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = add(totals.total) / weight
        others = weight[totals.group] - totals.weight
        pulls = (totals.total - value[totals.group] * totals.weight) / others
        pulls = np.where(others > 0, pulls * np.sqrt(1 - 1 / clusters)[totals.group], 0)
        variance = add(pulls**2)
        variance = np.where(variance > (1e-12 * value) ** 2, variance, 0)
        even_clusters = weight**2 / add(totals.weight**2)
        below = above = np.zeros(groups)
        if not is_share:
            skew = np.where(variance > 0, add(pulls**2 * pulls) / variance, 0)
            # A length or a count has a long tail even when the sample happens to miss it.
            is_size = (add(totals.total < 0) == 0) & (value > 0)
            growth = np.where(is_size, 2 * variance / value, 0)
            below, above = _tails_elsewhere(totals, value, variance > 0) / even_clusters
            below, above = np.maximum(below, -skew), np.maximum(above, skew.clip(0) + growth)
        rows = weight if totals.rows is totals.weight else add(totals.rows)
        even_rows = rows if totals.squares is totals.rows else weight**2 / add(totals.squares)
    kind = np.full(groups, is_share)
    found = Fit(kind, value, rows, clusters, variance, below, above, even_rows, even_clusters)
    return found, pulls if totals.copies is None else pulls * np.sqrt(totals.copies)


def _tails_elsewhere(totals: Totals, value: Floats, varies: Bools) -> Floats:
    """How far below and above a group's mean the clusters that it has missed may lie.

    All groups together show the tail. A group with no spread may have missed any value at all.
    """
    seen = totals.weight > 0
    means = totals.total[seen] / totals.weight[seen]
    if len(means) == 0 or np.ptp(means) <= 1e-12 * abs(means[0]):
        return np.zeros((2, len(value)))
    copies = np.ones(len(means)) if totals.copies is None else totals.copies[seen]
    deviations = means - np.average(means, weights=copies)
    skew = (copies * deviations**2) @ deviations / (copies @ deviations**2)
    ends = np.stack([value - means.min(), means.max() - value])
    return np.where(varies, [[-skew], [skew]], ends).clip(0)


def covariance(pulls: Floats, cluster: Ints, group: Ints, groups: int) -> sparse.csr_array:
    """Between the groups' estimates, as groups × groups, from the clusters that they share."""
    matrix = sparse.csc_array((pulls, (cluster, group)), (cluster.max(initial=0) + 1, groups))
    return (matrix.T @ matrix).tocsr()


def gap(found: Fit, a: Ints, b: Ints, shared: sparse.csr_array) -> tuple[Floats, Floats, Floats]:
    """For pairs of groups: the 95% interval of a − b, and the level at which it touches 0 (p).

    The two groups' own intervals are combined (Newcombe; Zou and Donner), so a gap is as
    cautious as they are. `shared` is their `covariance`.
    """
    if len(a) == 0:
        return np.zeros(0), np.zeros(0), np.zeros(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = shared[a, b] / (found.error[a] * found.error[b])
    correlation = np.clip(np.nan_to_num(correlation), -1, 1)
    # A correlation narrows the interval only as far as there are clusters to vouch for it.
    freedom = np.minimum(found.freedom[a], found.freedom[b])
    correlation = np.minimum(correlation, correlation * freedom / (freedom + 2))[:, None]

    compared, places = np.unique([a, b], return_inverse=True)
    first, second = places.reshape(2, -1)
    reaches = found[compared.repeat(len(_LEVELS))].reach(np.tile(_LEVELS, len(compared)))
    down, up = (reach.reshape(-1, len(_LEVELS)) for reach in reaches)
    below, above = (
        np.sqrt(np.maximum(one**2 + other**2 - 2 * correlation * one * other, 0))
        for one, other in ((down[first], up[second]), (up[first], down[second]))
    )
    difference, usual = found.value[a] - found.value[b], np.searchsorted(_LEVELS, Z95)
    p = _level_reached(np.abs(difference), np.where(difference[:, None] > 0, below, above))
    return difference - below[:, usual], difference + above[:, usual], p


def holm(p_values: ArrayLike) -> Floats:
    """Holm's step-down correction, in the order given. NaN marks a test that was not made."""
    p = np.asarray(p_values, np.float64)
    tests = np.count_nonzero(~np.isnan(p))
    ascending = np.argsort(p)[:tests]
    adjusted = np.full_like(p, np.nan)
    adjusted[ascending] = np.maximum.accumulate(p[ascending] * np.arange(tests, 0, -1))
    return np.minimum(adjusted, 1.0)


def student(freedom: Floats | float, alpha: Floats | float = ALPHA) -> Floats:
    """How many standard errors an interval at a level of 1 − `alpha` spans either way."""
    return np.asarray(np.minimum(np.abs(special.stdtrit(freedom, alpha / 2)), 1e30))


def student_p(freedom: Floats | float, ratio: Floats | float) -> Floats:
    """The two-sided p-value of an estimate that lies `ratio` standard errors from 0."""
    return np.asarray(2 * special.stdtr(freedom, -np.abs(ratio)))


def _level_reached(distance: Floats, reaches: Floats) -> Floats:
    """The p-value at which each row of `reaches`, one column per level, gets to `distance`."""
    reaches = np.maximum.accumulate(reaches, axis=1)
    after = np.clip((reaches < distance[:, None]).sum(axis=1), 1, len(_LEVELS) - 1)
    short, far = (reaches[np.arange(len(after)), level] for level in (after - 1, after))
    part = np.clip((distance - short) / np.maximum(far - short, 1e-300), 0, 1)
    level: Floats = _LEVELS[after - 1] * (1 - part) + _LEVELS[after] * part
    return np.asarray(2 * special.ndtr(-level))


def _share_reach(fit: Fit, z: Floats) -> tuple[Floats, Floats]:
    """Wilson's interval on the effective number of rows, with two guards for rare events."""
    share, alpha = np.clip(fit.value, 0, 1), 2 * special.ndtr(-z)
    size = fit.effective_size(alpha)
    bunched = 1 / ((1 - UNSEEN_LIKENESS) / fit.even_rows + UNSEEN_LIKENESS / fit.even_clusters)

    def upward(start: Floats) -> Floats:
        def wilson(unseen: Floats) -> Floats:
            """The variance that the data show counts on `size`, and the rest on `unseen`."""
            k = z**2 / unseen
            return _root(1 + k, k * (1 - 2 * start), z**2 * start * (1 - start) / size)

        # After a handful of misses Wilson's limit is too near; the exact one-sided one is not.
        misses = np.maximum((1 - start) * size, 1e-300)
        exact = 1 - special.betaincinv(misses, start * size + 1, alpha) - start
        widest = np.maximum(wilson(size), wilson(np.minimum(size, bunched)))
        return np.minimum(np.fmax(widest, np.where(start > 0.5, exact, 0)), 1 - start)

    return np.minimum(upward(1 - share), share), upward(share)


def _mean_reach(fit: Fit, z: Floats) -> tuple[Floats, Floats]:
    """Student's interval, stretched towards the long tail."""
    t = student(fit.freedom, 2 * special.ndtr(-z))
    below, above = (
        _root(1, t**2 * tail, t**2 * fit.variance) for tail in (fit.tail_below, fit.tail_above)
    )
    return below, above


def _root(a: Floats | float, b: Floats, c: Floats) -> Floats:
    """The larger d for which a d² = b d + c."""
    return (b + np.sqrt(b**2 + 4 * a * c)) / (2 * a)
