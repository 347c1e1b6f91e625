"""Logistic and boosted models of the vote, on contrasts of the features.

Both are odd functions of the contrasts, so swapping the sides flips the prediction exactly.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from turnscope.stats import paired
from turnscope.stats.arrays import Bools, Floats
from turnscope.stats.boosting import Tree, boost

RIDGE = 25.0  # a prior SD of 0.2 log-odds per SD; many of the features are near copies


@dataclass(frozen=True)
class Predictor:
    features: list[str]
    slopes: Floats  # logistic: log-odds per unit of contrast
    baseline: float
    trees: list[Tree]

    def margins(self, x: Floats) -> dict[str, Floats]:
        """Each model's log-odds that A wins."""
        sign = _orientation(x)
        oriented = np.asfortranarray(x * sign[:, None])
        boosted = self.baseline + sum(tree.predict(oriented) for tree in self.trees)
        return {"logistic": sign * (oriented @ self.slopes), "boosted": sign * boosted}


def train(features: list[str], x: Floats, y: Floats, held: Bools, seed: int) -> Predictor:
    """Fit both models. Boosting leaves out the `held` rows, to choose its number of trees."""
    sign = _orientation(x)
    rows = sign != 0
    won = ((y == 1) == (sign > 0)).astype(np.float64)
    baseline, trees = boost(x[rows] * sign[rows, None], won[rows], held[rows], seed)
    return Predictor(features, _logistic(x, y), baseline, trees)


def _logistic(x: Floats, y: Floats) -> Floats:
    sd = np.sqrt(np.mean(x**2, axis=0))
    sd[sd == 0] = 1
    return np.asarray(ridge_slopes(x / sd, y, RIDGE) / sd)


def ridge_slopes(x: Floats, y: Floats, ridge: float) -> Floats:
    """A logistic fit of contrasts alone: without models, and so without an intercept."""
    nobody = np.zeros(len(y), np.int64)
    pairs = paired.Pairs(nobody, nobody, 1, np.asfortranarray(x), y, np.ones(len(y)))
    return paired.fit(pairs, ridge=ridge).coefficients


def _orientation(x: Floats) -> Floats:
    """The sign of each row's first contrast that is not 0: the same pair either way round."""
    return np.asarray(np.sign(x[np.arange(len(x)), (x != 0).argmax(axis=1)]))
