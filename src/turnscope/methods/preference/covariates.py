"""Whether a covariate follows style, as a reward score often does.

Holding such a score fixed compares a long answer with a short one that scored as well, which must
be the better of the two. Length then looks like a handicap, and a repair would reward it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from turnscope.errors import NotApplicableError
from turnscope.methods.preference import effects
from turnscope.methods.preference.contrasts import STYLE
from turnscope.methods.preference.part import ENOUGH, Part, summarised
from turnscope.methods.preference.votes import NO_STYLE, Votes
from turnscope.stats import grouping
from turnscope.stats.uncertainty import student_p

NOTABLE = 0.1  # a weaker correlation explains under 1% of the covariate
_SCHEMA = {
    "covariate": pl.String,
    "feature": pl.String,
    **dict.fromkeys(["correlation", "low", "high", "p"], pl.Float64),
    "battles": pl.Int64,
}


@dataclass(frozen=True)
class Covariates(Part):
    table: pl.DataFrame
    unadjusted: pl.DataFrame | None  # the style effects with no covariate held fixed

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"covariates": self.table}

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for row in self.table.to_dicts():
            estimate = summarised(row, "correlation", follows="follows")
            found.setdefault(row["covariate"], {})[row["feature"]] = estimate
        return found


def check_covariates(votes: Votes) -> Covariates:
    votes = votes.without_ties
    if not (style := votes.measured(STYLE)):
        raise NotApplicableError(NO_STYLE)
    unadjusted = None
    with suppress(NotApplicableError):
        unadjusted = effects.adjust(votes, style).table()
    return Covariates(correlations(votes), unadjusted)


def correlations(votes: Votes) -> pl.DataFrame:
    """Of each covariate with each style contrast; `follows` marks the clear and notable ones."""
    rows = []
    for covariate, feature in product(votes.covariates, votes.measured(STYLE)):
        known = votes.having([covariate, feature])
        x, y = (votes.contrast(name)[known] for name in (covariate, feature))
        if len(x) < ENOUGH or min(map(np.count_nonzero, (x, y))) < effects.MIN_DIFFERING:
            continue
        # Not centred: a contrast has no mean once the sides are taken in either order.
        x, y = x / np.sqrt(np.mean(x**2)), y / np.sqrt(np.mean(y**2))
        r, clusters = float(np.mean(x * y)), votes.clusters[known]
        _, low, high = clusters.interval(r, (x * y - r * (x**2 + y**2) / 2) / len(x))
        error = max((high - r) / clusters.critical, 1e-12)
        p = float(student_p(clusters.freedom, r / error))
        rows.append((covariate, feature, r, max(low, -1), min(high, 1), p, len(x)))
    table = grouping.corrected(pl.DataFrame(rows, _SCHEMA, orient="row"))
    follows = pl.col("real") & (pl.col("correlation").abs() >= NOTABLE)
    return table.with_columns(follows=follows).drop("real")
