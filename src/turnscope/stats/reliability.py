"""Chance-corrected agreement between raters, with jackknife intervals.

Every coefficient is 1 - observed / expected disagreement, and both terms are sums over items. So
the value without any one item has a closed form, and an interval costs no more than the estimate.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.intervals import Z95, wilson
from turnscope.stats.uncertainty import student

Level = Literal["nominal", "ordinal", "interval", "ratio"]

NO_PAIRS = "no item has two ratings"
ONE_LABEL = "every rating is the same, so agreement by chance is already perfect"


class Coefficient(NamedTuple):
    """A value with its 95% interval, over `items` items. NaN comes with a reason."""

    value: float
    low: float
    high: float
    items: int
    reason: str | None = None


@dataclass(frozen=True)
class Tally:
    """The non-zero cells of an item-by-label table of counts, in order of item and label.

    It holds only items with two ratings or more, numbered from 0. Items that share a `cluster`
    are treated as dependent.
    """

    item: Ints
    label: Ints
    count: Floats
    size: Floats  # ratings of each item
    cluster: Ints | None = None

    @classmethod
    def of(cls, item: Ints, label: Ints, cluster: Ints | None = None) -> Tally:
        """Count ratings coded from 0. `cluster` is indexed by item."""
        width = int(label.max(initial=0)) + 1
        cells, count = np.unique(item * width + label, return_counts=True)
        size = np.bincount(item).astype(np.float64)
        item, label = np.divmod(cells, width)
        clusters = None if cluster is None else cluster[: len(size)]
        return cls(item, label, count.astype(np.float64), size, clusters).where(size > 1)

    def where(self, keep: Bools) -> Tally:
        if keep.all():
            return self
        cells = keep[self.item]
        item = (np.cumsum(keep) - 1)[self.item[cells]]
        cluster = None if self.cluster is None else self.cluster[keep]
        return Tally(item, self.label[cells], self.count[cells], self.size[keep], cluster)

    def __len__(self) -> int:
        return len(self.size)

    def per_item(self, of_cell: Floats) -> Floats:
        """For each item, the sum over its ratings of a value given per cell."""
        return np.bincount(self.item, self.count * of_cell, len(self)).astype(np.float64)

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.label, self.count).astype(np.float64)

    @cached_property
    def unlike(self) -> Floats:
        """Ordered pairs of an item's ratings that differ."""
        return self.size**2 - self.per_item(self.count)

    def pairs(self) -> tuple[Ints, Ints]:
        """Every two cells of one item, as positions, the lower label first."""
        cell = np.arange(len(self.item))
        later = np.cumsum(np.bincount(self.item))[self.item] - cell - 1
        first = np.repeat(cell, later)
        step = np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
        return first, first + step + 1


def raw_agreement(tally: Tally) -> Coefficient:
    """The chance that two ratings of an item are the same."""
    if not len(tally):
        return undefined(tally)
    agreeing = 1 - tally.unlike / (tally.size * (tally.size - 1))
    value = agreeing.mean()
    with np.errstate(invalid="ignore"):
        shifts = (value - agreeing) / (len(tally) - 1)
    return jackknife(value, shifts, tally.cluster, floor=0, evidence=len(tally))


def randolph_kappa(tally: Tally, labels: int) -> Coefficient:
    """Agreement beyond that of raters who pick among `labels` labels at random."""
    if not len(tally) or labels < 2:
        return undefined(tally)
    raw = raw_agreement(tally)
    value, low, high = ((x * labels - 1) / (labels - 1) for x in raw[:3])
    return raw._replace(value=value, low=low, high=high)


def fleiss_kappa(tally: Tally) -> Coefficient:
    """Fleiss' kappa. Each item counts once, however many ratings it has."""
    if np.count_nonzero(tally.totals) < 2:
        return undefined(tally)
    n, size = len(tally), tally.size
    totals = np.bincount(tally.label, tally.count / size[tally.item]).astype(np.float64)
    observed = tally.unlike / (size * (size - 1))
    expected = float(n**2 - totals @ totals)
    lost = 2 * tally.per_item((n - totals)[tally.label]) / size - tally.unlike / size**2
    value, shifts = _corrected(observed, expected, lost, n, n - 1)
    return jackknife(value, shifts, tally.cluster, floor=-1, evidence=2 * expected / n)


def label_kappa(tally: Tally, label: int) -> Coefficient:
    """Fleiss' kappa of one label against all the others."""
    n, size, cells = len(tally), tally.size, tally.label == label
    chosen = np.zeros(n)
    chosen[tally.item[cells]] = tally.count[cells]
    if not chosen.any() or (chosen == size).all():
        return undefined(tally)
    if (chosen / size).mean() > 0.5:  # the rarer side sets the floor and the evidence
        chosen = size - chosen
    share = chosen / size
    total = share.sum()
    expected = total * (n - total)
    lost = expected - (total - share) * (n - 1 - total + share)
    value, shifts = _corrected(share * (size - chosen) / (size - 1), expected, lost, n, n - 1)
    floor = -total / (n - total)
    return jackknife(value, shifts, tally.cluster, floor, int(np.count_nonzero(chosen)))


def alpha(tally: Tally, level: Level = "nominal", values: Floats | None = None) -> Coefficient:
    """Krippendorff's alpha. Labels are coded in rising order; `values` gives their numbers."""
    totals, size = tally.totals, tally.size
    if np.count_nonzero(totals) < 2:
        return undefined(tally)
    n = size.sum()
    scale = np.arange(len(totals), dtype=np.float64) if values is None else values[: len(totals)]
    # `within`: the distances among an item's ratings. `to_all`: from a label to every rating.
    if level == "nominal":
        within, to_all = tally.unlike, n - totals
    elif level == "ratio":
        first, second = tally.pairs()
        distance = _ratio_distance(scale[tally.label[first]], scale[tally.label[second]])
        pairs = 2 * tally.count[first] * tally.count[second]
        within = np.bincount(tally.item[first], pairs * distance, len(tally)).astype(np.float64)
        to_all = np.array([_ratio_distance(value, scale) @ totals for value in scale])
    else:
        if level == "ordinal":  # the ordinal distance is the interval distance of mid-ranks
            scale = np.cumsum(totals) - totals / 2
        scale = scale - scale @ totals / n
        scale = scale / np.sqrt(scale**2 @ totals / n)
        rated = scale[tally.label]
        deviation = rated - (tally.per_item(rated) / size)[tally.item]
        within, to_all = 2 * size * tally.per_item(deviation**2), n * (scale**2 + 1)
    lost = 2 * tally.per_item(to_all[tally.label]) - within
    value, shifts = _corrected(within / (size - 1), to_all @ totals, lost, n - 1, n - 1 - size)
    if level == "ordinal":
        shifts += _rank_shifts(tally, scale, deviation, value)
    evidence = 2 * len(tally) * (1 - totals @ totals / n**2)
    return jackknife(value, shifts, tally.cluster, floor=-1, evidence=evidence)


def cohen_kappa(first: Ints, second: Ints, power: int = 0) -> Coefficient:
    """Cohen's kappa of two raters: plain (`power` 0), or with linear (1) or quadratic weights."""
    n = len(first)
    labels, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    if len(labels) < 2:
        return Coefficient(np.nan, np.nan, np.nan, n, ONE_LABEL if n else NO_PAIRS)
    a, b = codes[:n], codes[n:]
    steps = np.abs(labels[:, None] - labels).astype(np.float64)
    distance = steps**power if power else np.sign(steps)
    of_a, of_b = np.bincount(a, minlength=len(labels)), np.bincount(b, minlength=len(labels))
    observed = distance[a, b]
    lost = (distance @ of_b)[a] + (distance @ of_a)[b] - observed
    value, shifts = _corrected(observed, float(of_a @ distance @ of_b), lost, n, n - 1)
    return jackknife(value, shifts, None, floor=-1, evidence=2 * (n - of_a @ of_b / n))


def undefined(tally: Tally) -> Coefficient:
    return Coefficient(np.nan, np.nan, np.nan, len(tally), ONE_LABEL if len(tally) else NO_PAIRS)


def jackknife(
    value: float, shifts: Floats, cluster: Ints | None, floor: float, evidence: float
) -> Coefficient:
    """The interval of a statistic in [floor, 1], from how it shifts without each item.

    It is Wilson's, at the sample size that gives the jackknife's variance, so it stays in range
    and leans away from the ends. Where that variance says nothing, as with perfect agreement,
    `evidence` is the sample size.
    """
    items = len(shifts)
    if cluster is not None:
        shifts = np.bincount(cluster, shifts)[np.bincount(cluster) > 0].astype(np.float64)
    units = len(shifts)
    if units < 2:
        return Coefficient(float(value), np.nan, np.nan, items, "too few items for an interval")
    floor = min(floor, value)
    share = (value - floor) / (1 - floor)
    variance = (units - 1) * shifts.var() / (1 - floor) ** 2
    n = evidence * units / items
    if variance > 1e-20 and 1e-12 < share < 1 - 1e-12:
        # A variance that rests on a few items is itself unsure (Satterthwaite).
        squares = (shifts - shifts.mean()) ** 2
        freedom = 2 * squares.sum() ** 2 / (squares @ squares)
        n = share * (1 - share) / variance * (Z95 / float(student(min(freedom, units - 1)))) ** 2
    low, high = (floor + (1 - floor) * float(end) for end in wilson(share * n, n))
    return Coefficient(float(value), min(low, float(value)), max(high, float(value)), items)


def _corrected(
    observed: Floats, expected: float, lost: Floats, factor: float, factor_without: Floats | int
) -> tuple[float, Floats]:
    """1 - factor * sum(observed) / expected, and how it moves when each item is left out."""
    total, left = observed.sum(), expected - lost
    value = 1 - factor * total / expected
    # An item that holds all the variation leaves the statistic undefined.
    without = 1 - factor_without * (total - observed) / np.where(
        left > 1e-12 * expected, left, np.nan
    )
    return float(value), without - value


def _rank_shifts(tally: Tally, scale: Floats, deviation: Floats, value: float) -> Floats:
    """Leaving an item out also moves the mid-ranks: the effect of that on ordinal alpha."""
    totals, n = tally.totals, tally.size.sum()
    weight = (tally.size / (tally.size - 1))[tally.item] * tally.count
    observed = np.bincount(tally.label, weight * deviation)
    spread = np.sqrt((np.cumsum(totals) - totals / 2 - n / 2) ** 2 @ totals / n)
    slope = 2 * ((1 - value) * totals * scale - (n - 1) / n * observed) / (n * spread)
    per_rating = np.cumsum(slope[::-1])[::-1] - slope / 2
    return -tally.per_item(per_rating[tally.label])


def _ratio_distance(a: Floats | float, b: Floats) -> Floats:
    return ((a - b) / np.where(a + b > 0, a + b, 1)) ** 2
