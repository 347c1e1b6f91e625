"""Intervals for the scores: the paper's bootstrap where it holds, and else the shared rule's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from turnscope.methods.intensity.index import COUNTS, SCORES, Index
from turnscope.stats import uncertainty
from turnscope.stats.arrays import Floats, Ints
from turnscope.stats.bootstrap import ClusterKinds, percentile_interval, resample_totals
from turnscope.stats.grouping import CLUSTER
from turnscope.stats.uncertainty import FEWEST_FOR_MEAN, Fit, Totals, student_p

DRAWS = 1000
FEWEST_FOR_BOOTSTRAP = 50  # clusters of even size; with fewer, percentiles are too narrow
# The paper's language controls.
SUBSETS = {"english": ("en",), "english_spanish": ("en", "es")}
_FIXED_POINT = 2**32  # sums of whole numbers do not depend on the order of the rows
# Per mean, the places of its total and of its count among a cluster's quantities.
_PLACES = {name: (1 + place, 0) for place, name in enumerate(SCORES)} | {
    name: (1 + len(SCORES) + 2 * place, 2 + len(SCORES) + 2 * place)
    for place, name in enumerate(SUBSETS)
}


@dataclass(frozen=True)
class Resampling:
    seed: int
    cap: int | None


@dataclass(frozen=True)
class Resampled:
    """How uncertain the groups' means are, alone and against one another."""

    intervals: pl.DataFrame  # group, clusters, then NAME_low and NAME_high per score and subset
    clusters: ClusterKinds
    draws: dict[int, Floats]  # per group with two clusters or more, its mean CBII in each draw
    cbii: Fit
    covariance: sparse.csr_array

    def gaps(self, pairs: Sequence[tuple[str, str]]) -> tuple[Floats, Floats, Floats]:
        """Per pair, the ends of the interval of its difference in CBII, and its p-value."""
        a, b = (self._numbers([pair[side] for pair in pairs]) for side in (0, 1))
        low, high, p = uncertainty.gap(self.cbii, a, b, self.covariance)
        is_large = self.cbii.even_clusters >= FEWEST_FOR_BOOTSTRAP
        is_drawn = is_large[a] & is_large[b]
        for first in np.unique(a[is_drawn]):
            own = np.flatnonzero(is_drawn & (a == first))
            gaps = self.draws[first] - np.array([self.draws[second] for second in b[own]])
            low[own], high[own] = percentile_interval(gaps.T)
        return low.clip(-1, 1), high.clip(-1, 1), p

    def weighted_sum(self, names: Sequence[str], weights: Floats) -> tuple[float, float, float]:
        """The same three figures for a weighted sum of groups' means, such as a slope."""
        groups = self._numbers(names)
        within = np.isin(self.clusters.group, groups)
        copies = self.clusters.copies
        sizes = np.bincount(
            self.clusters.kind, np.where(within, self.clusters.totals[:, 0], 0), len(copies)
        )
        if copies[sizes > 0].sum() < FEWEST_FOR_MEAN:
            return np.nan, np.nan, np.nan
        even_clusters = (copies @ sizes) ** 2 / (copies @ sizes**2)
        means, freedom = self.cbii.value[groups], max(even_clusters - 1, 1)
        error = np.sqrt(max(weights @ (self.covariance[groups][:, groups] @ weights), 0))
        value = float(means @ weights)
        # Without any spread, the slope is clear unless it is only an error of rounding.
        p = float(student_p(freedom, value / max(error, 1e-9)))
        if even_clusters < FEWEST_FOR_BOOTSTRAP:
            half = float(uncertainty.student(freedom) * error)
            return value - half, value + half, p
        drawn = np.column_stack([self.draws[group] for group in groups])
        low, high = percentile_interval(np.where(np.isnan(drawn), means, drawn) @ weights)
        return float(low), float(high), p

    def _numbers(self, names: Sequence[str]) -> Ints:
        return np.array([self._number[name] for name in names], np.int64)

    @cached_property
    def _number(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.intervals["group"])}


def resample(
    valid: pl.LazyFrame, groups: Sequence[str], index: Index, how: Resampling, *, every: bool = True
) -> Resampled:
    """`valid` has the columns `group` and CLUSTER.

    Only slopes need the draws of `every` group. Intervals and gaps need those of the large ones.
    """
    clusters = _clusters(valid, groups, index)
    fits = {name: _fit(clusters, len(groups), *places) for name, places in _PLACES.items()}
    bounds = np.stack([found.interval() for found, _ in fits.values()], axis=-1).clip(0, 1)
    is_large = np.column_stack([f.even_clusters >= FEWEST_FOR_BOOTSTRAP for f, _ in fits.values()])
    sums, counts = np.array(list(_PLACES.values())).T
    draws = {}
    wanted = None if every else np.asarray(is_large.any(axis=1))
    for group, totals in resample_totals(clusters, DRAWS, how.seed, how.cap, wanted):
        with np.errstate(invalid="ignore"):  # a draw without the group, or without the language
            means = totals[:, sums] / totals[:, counts] / _FIXED_POINT
        draws[group] = means[:, SCORES.index("cbii")].copy()
        if is_large[group].any():
            bounds[:, group, is_large[group]] = percentile_interval(means[:, is_large[group]])
    columns = {
        f"{name}_{end}": pl.Series(bounds[side, :, place]).round(9).fill_nan(None)
        for place, name in enumerate(_PLACES)
        for side, end in enumerate(("low", "high"))
    }
    cbii, pulls = fits["cbii"]
    return Resampled(
        pl.DataFrame({"group": groups, "clusters": cbii.clusters.astype(np.int64), **columns}),
        clusters,
        draws,
        cbii,
        uncertainty.covariance(pulls, clusters.kind, clusters.group, len(groups)),
    )


def _fit(clusters: ClusterKinds, groups: int, total: int, count: int) -> tuple[Fit, Floats]:
    n, copies = clusters.totals[:, count], clusters.copies[clusters.kind].astype(np.float64)
    totals = Totals(clusters.group, n, n, n, clusters.totals[:, total] / _FIXED_POINT, copies)
    found, pulls = uncertainty.fit(totals, groups, is_share=False)
    # Scores are lumpy, so a small group may have missed one anywhere from 0 to 1.
    size = np.where(found.even_clusters < FEWEST_FOR_BOOTSTRAP, found.even_clusters, np.inf)
    below = np.fmax(found.tail_below, found.value / size)
    above = np.fmax(found.tail_above, (1 - found.value) / size)
    return replace(found, tail_below=below, tail_above=above), pulls


def _clusters(valid: pl.LazyFrame, groups: Sequence[str], index: Index) -> ClusterKinds:
    """The totals per kind of cluster: `n`, each score, then each subset's CBII and its `n`."""
    spoken = pl.when(pl.col("language").is_in(SUBSETS["english_spanish"])).then("language")
    member = pl.struct(*COUNTS, language=spoken.fill_null(""), group=pl.col("group"))
    # Clusters with the same members are of one kind, which the sum of their hashes tells.
    narrow = valid.select(cluster=CLUSTER, member=member.hash()).collect(engine="streaming")
    kinds = (
        narrow.group_by("cluster")
        .agg(kind=pl.sum("member"))
        .group_by("kind")
        .agg(pl.first("cluster"), copies=pl.len().cast(pl.Int64))
    )
    members = (
        valid.select(member.alias("of")).unique().select(pl.col("of").hash().alias("member"), "of")
    )
    scores = {name: (s * _FIXED_POINT).round().cast(pl.Int64) for name, s in index.scores().items()}
    quantities = {"n": pl.len().cast(pl.Int64), **{name: s.sum() for name, s in scores.items()}}
    for name, languages in SUBSETS.items():
        within = pl.col("language").is_in(languages)
        quantities |= {
            name: pl.when(within).then(scores["cbii"]).sum(),
            f"{name}_n": within.sum().cast(pl.Int64),
        }
    fields = ("group", *quantities)
    entries = (
        narrow.join(kinds, on="cluster")
        .join(members.collect(engine="streaming"), on="member")
        .unnest("of")
        .with_columns(pl.col("group").cast(pl.Enum(groups)).to_physical().cast(pl.Int64))
        .group_by("kind", "copies", "group")
        .agg(**quantities)
        .sort(fields)
        # Ordered by content, so that the draws depend neither on the sharding nor on the salt.
        .group_by("kind", "copies")
        .agg(fields)
        .sort(*fields, "copies")
        .with_row_index("number")
    )
    flat = entries.explode(fields)
    return ClusterKinds(
        flat["number"].cast(pl.Int64).to_numpy(),
        flat["group"].to_numpy(),
        flat.select(*quantities).cast(pl.Float64).to_numpy(),
        entries["copies"].to_numpy(),
    )
