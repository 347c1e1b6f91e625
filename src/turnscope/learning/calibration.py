"""Holding rows out, turning their log odds into probabilities, and choosing a threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from turnscope.stats.arrays import Floats

FOLDS = 5
LEAST_SLOPE = 0.01  # however poor the head, calibration never turns its ranking over


def deal_folds(conversation: NDArray[np.intp], yes: NDArray[Any], seed: int) -> NDArray[np.intp]:
    """Each row's fold. Conversations stay whole, and those with a yes are spread evenly."""
    has_yes, has_no = (np.bincount(conversation, share) > 0 for share in (yes, 1 - yes))
    shuffled = np.random.default_rng(seed).permutation(len(has_yes))
    # Only no, mixed, only yes: either class then lies in one unbroken run.
    order = np.lexsort((shuffled, has_yes.astype(int) - has_no))
    return (np.argsort(order) % FOLDS)[conversation]


def calibrate(log_odds: Floats, yes: Floats, weight: Floats) -> tuple[Floats, float]:
    """Platt scaling: the slope and intercept, and the log loss that they leave."""
    from scipy.optimize import minimize

    # Platt's softened targets keep the slope finite where the classes are separable.
    yeses, noes = yes.sum(), (1 - yes).sum()
    target = yes * (yeses + 1) / (yeses + 2) + (1 - yes) / (noes + 2)
    design, share = np.column_stack([log_odds, np.ones(len(yes))]), weight / weight.sum()

    def loss(theta: Floats) -> tuple[float, Floats]:
        z = design @ theta
        return share @ (np.logaddexp(0, z) - target * z), design.T @ (share * (expit(z) - target))

    bounds = [(LEAST_SLOPE, None), (None, None)]
    best = minimize(loss, np.array([1.0, 0.0]), jac=True, bounds=bounds, tol=1e-12)
    return best.x, float(best.fun)


def best_threshold(probability: Floats, weight: Floats) -> float:
    """The threshold with the best macro F1 of yes against no, if the probabilities are right.

    The expected F1 is smooth, where the F1 on a few labels would pick a lucky notch.
    """
    thresholds = np.arange(1, 100) / 100
    flagged = probability >= thresholds[:, None]
    yeses, noes = weight * probability, weight * (1 - probability)
    hits, passes = flagged @ yeses, ~flagged @ noes
    errors = weight.sum() - hits - passes
    f1 = hits / (2 * hits + errors) + passes / (2 * passes + errors)
    return float(np.median(thresholds[np.isclose(f1, f1.max(), rtol=1e-9)]).round(2))
