"""The battles that count as votes, and which of them are not independent."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from turnscope.errors import NotApplicableError
from turnscope.methods.preference.contrasts import MEASURED, STYLE, contrast
from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.clustered import Clusters

OUTCOME = pl.col("winner").replace_strict(
    {"model_a": 1.0, "model_b": 0.0, "tie": 0.5, "both_bad": 0.5},
    default=None,
    return_dtype=pl.Float64,
)
VOTE = 2 * OUTCOME - 1  # +1 for side A, −1 for side B and 0 for a tie
DECIDED = pl.col("winner").is_in(["model_a", "model_b"]).fill_null(False)
MIRROR = {"model_a": "model_b", "model_b": "model_a"}
NO_STYLE = "the votes have neither text nor style counts (such as tokens_a and tokens_b)"
MIN_CLUSTERS = 5  # fewer leave nothing to estimate their spread from


@dataclass(frozen=True)
class Votes:
    """One row per vote: winner, model_a, model_b, prompt, pair, user, swapped, a_* and b_*.

    `prompt` and `pair` are keys that votes on the same prompt or the same two responses share.
    """

    frame: pl.DataFrame
    covariates: tuple[str, ...] = ()
    _contrasts: dict[str, Floats] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def y(self) -> Floats:
        return self.frame.select(OUTCOME).to_series().to_numpy()

    @cached_property
    def decided(self) -> Bools:
        return np.asarray(self.y != 0.5)

    @cached_property
    def models(self) -> list[str]:
        both = pl.concat([self.frame["model_a"].unique(), self.frame["model_b"].unique()])
        return both.drop_nulls().unique().sort().to_list()

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """Each side's place in `models`; -1 where it has no name."""
        a, b = (
            self.frame[side].cast(pl.Enum(self.models)).to_physical().cast(pl.Int64).fill_null(-1)
            for side in ("model_a", "model_b")
        )
        return a.to_numpy(), b.to_numpy()

    @cached_property
    def named(self) -> Bools:
        return np.asarray(np.minimum(*self.sides) >= 0)

    @cached_property
    def controls_models(self) -> bool:
        """Whether effects hold model strength fixed, at the cost of the votes that name none."""
        return len(self.models) > 1 and 2 * int(self.named.sum()) >= len(self)

    @cached_property
    def unit(self) -> str | None:
        return cluster_unit(self.frame)

    @cached_property
    def clusters(self) -> Clusters:
        return clusters_of(self.frame)

    @cached_property
    def without_ties(self) -> Votes:
        if not self.decided.any():
            raise NotApplicableError("every vote is a tie")
        return self.where(self.decided)

    def contrast(self, feature: str) -> Floats:
        """The feature's contrast in every vote; NaN where it is unknown."""
        if feature not in self._contrasts:
            self._contrasts[feature] = self.frame.select(contrast(feature)).to_series().to_numpy()
        return self._contrasts[feature]

    def contrasts(self, features: Sequence[str]) -> Floats:
        """A column for each feature, stored by column."""
        return np.reshape([*map(self.contrast, features)], (len(features), len(self))).T

    def having(self, features: Sequence[str]) -> Bools:
        """Which votes have all of the features."""
        known = np.ones(len(self), bool)
        for name in features:
            known &= ~np.isnan(self.contrast(name))
        return known

    def measured(self, features: Iterable[str]) -> list[str]:
        """Those of the features that the input gives for at least one vote."""
        return [
            name
            for name in features
            if (name not in MEASURED or f"b_{MEASURED[name]}" in self.frame.columns)
            and not np.isnan(self.contrast(name)).all()
        ]

    @cached_property
    def controls(self) -> list[str]:
        """The style features and covariates that the input gives: what every effect holds fixed."""
        return self.measured([*STYLE, *self.covariates])

    def where(self, rows: Bools) -> Votes:
        return self if rows.all() else Votes(self.frame.filter(rows), self.covariates)


def of_winner(column: str) -> pl.Expr:
    """The winning side's value in a decided vote. `column` has {} in place of the side."""
    return pl.when(winner="model_a").then(column.format("a")).otherwise(column.format("b"))


def more_won(feature: str, winner: str = "winner") -> pl.Expr:
    """Whether the side with more of a feature won; null for a tie, or where the sides are equal."""
    lead, won = contrast(feature), pl.col(winner)
    return pl.when(lead != 0, won.is_in(list(MIRROR))).then((lead > 0) == (won == "model_a"))


def cluster_unit(frame: pl.DataFrame) -> str | None:
    """The coarsest key that has enough values; None if rows must count as independent."""
    keys = (key for key in ("prompt", "pair") if key in frame.columns)
    return next((key for key in keys if frame[key].n_unique() >= MIN_CLUSTERS), None)


def clusters_of(frame: pl.DataFrame) -> Clusters:
    """Rows clustered by prompt, and also by user where users are known."""
    unit = cluster_unit(frame)
    first = codes(frame[unit]) if unit else np.arange(frame.height)
    by_user = "user" in frame.columns and frame["user"].n_unique() >= MIN_CLUSTERS
    return Clusters(first, codes(frame["user"]) if by_user else None)


def codes(keys: pl.Series) -> Ints:
    """Dense integers, in which each null is a cluster of its own."""
    ranks = keys.rank("dense").cast(pl.Int64)
    return ranks.fill_null(keys.is_null().cum_sum().cast(pl.Int64) + keys.n_unique()).to_numpy()


def folds(votes: Votes, count: int, seed: int) -> Ints:
    """A fold for each vote, the same for all votes of a cluster and whatever their order."""
    ids = np.unique(votes.clusters.first, return_inverse=True)[1]
    return np.random.default_rng(seed).permutation(int(ids.max()) + 1)[ids] % count
