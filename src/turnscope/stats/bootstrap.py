"""A bootstrap of group totals that resamples whole clusters, such as users or battles.

Clusters that contribute alike are interchangeable, so a draw is a multinomial over the kinds of
cluster, and its cost follows the number of kinds rather than the number of records.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turnscope.stats.arrays import Bools, Floats, Ints

_BLOCK = 1 << 21  # weights held at once


@dataclass(frozen=True)
class ClusterKinds:
    """One entry per kind of cluster and group that it adds to. Kinds are numbered from 0."""

    kind: Ints
    group: Ints
    totals: Floats  # entries × quantities; the first quantity counts records
    copies: Ints  # per kind: how many such clusters there are


def resample_totals(
    clusters: ClusterKinds,
    draws: int,
    seed: int,
    cap: int | None = None,
    wanted: Bools | None = None,
) -> Iterator[tuple[int, Floats]]:
    """Each group that has two clusters or more, with its totals as draws × quantities.

    Groups that share no cluster are resampled apart, each at its own size. Those that do are
    resampled together, so their differences keep the correlation. `cap` shrinks the draws until
    no group is expected to have more records than that. A group not `wanted` may be left out.
    """
    generator = np.random.default_rng(seed)
    for entries in _split_by(_strata(clusters)):
        if wanted is not None and not wanted[clusters.group[entries]].any():
            continue
        kinds, kind = np.unique(clusters.kind[entries], return_inverse=True)
        copies, totals = clusters.copies[kinds], clusters.totals[entries]
        members = [m for m in _split_by(clusters.group[entries]) if copies[kind[m]].sum() > 1]
        if not members:
            continue
        size = int(copies.sum())
        if cap is not None:
            largest = max(copies[kind[m]] @ totals[m, 0] for m in members)
            size = max(2, round(size * min(1.0, cap / largest)))
        drawn = np.empty((len(members), draws, totals.shape[1]))
        step, chances = max(1, _BLOCK // len(kinds)), copies / copies.sum()
        parts = [(kind[member], totals[member]) for member in members]
        for start in range(0, draws, step):
            counts = generator.multinomial(size, chances, min(step, draws - start))
            weights = np.ascontiguousarray(counts.T, np.float64)  # a kind's draws side by side
            for place, (own, adds) in enumerate(parts):
                drawn[place, start : start + step] = weights[own].T @ adds
        yield from zip((int(clusters.group[entries[m[0]]]) for m in members), drawn, strict=True)


def percentile_interval(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis. Draws that gave no estimate are left out."""
    ordered = np.sort(np.moveaxis(draws, 0, -1))  # NaN goes last
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=-1, keepdims=True) - 1, 0)

    def at(share: float) -> Floats:
        """As `np.nanpercentile`, which takes several times as long."""
        below = (place := share * last).astype(np.intp)
        places = below, np.minimum(below + 1, last)
        low, high = (np.take_along_axis(ordered, each, -1) for each in places)
        between: Floats = np.where(low == high, low, low + (high - low) * (place - below))
        return between[..., 0]

    return at(0.025), at(0.975)


def _strata(clusters: ClusterKinds) -> Ints:
    """Per entry, the lowest group that a chain of shared clusters links it to."""
    stratum = clusters.group
    while True:
        linked = stratum
        for key in (clusters.kind, clusters.group):
            lowest = np.full(key.max() + 1, linked.max())
            np.minimum.at(lowest, key, linked)
            linked = lowest[key]
        if np.array_equal(linked, stratum):
            return stratum
        stratum = linked


def _split_by(keys: Ints) -> list[NDArray[np.intp]]:
    """The positions of each key, lowest key first."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
