"""Multinomial logistic regression, with further reply weights for each topic of context.

"I agree" is harmless after one kind of turn and harmful after another, which a sum of reply and
context terms cannot say. The products of topic and reply are never built, which would take several
times the memory and time; that, and targets that are shares of votes, is why this is not
scikit-learn's estimator. The tests hold the two equal.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from turnscope.learning.encoder import Vectors
from turnscope.methods.harms.local.features import Features
from turnscope.stats.arrays import Floats


@dataclass(frozen=True)
class Head:
    """Weights, with the classes along the last axis."""

    reply: Vectors  # (width, 1 + topics, classes): for every context, then for each topic
    context: Vectors
    words: Vectors
    topics: Vectors
    bias: Vectors

    def logits(self, x: Features) -> NDArray[Any]:
        by_topic = np.tensordot(x.reply, self.reply, axes=1)
        logits: NDArray[Any] = (
            np.einsum("ntc,nt->nc", by_topic, _gates(x))
            + x.context @ self.context
            + x.words @ self.words
            + x.topics @ self.topics
            + self.bias
        )
        return logits

    @classmethod
    def fit(
        cls, x: Features, targets: Floats, weights: Floats, c: float, tolerance: float = 1e-5
    ) -> Self:
        """`targets` has a row of class shares for each reply; `c` is the inverse L2 penalty."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax
        from threadpoolctl import threadpool_limits

        classes, gates = targets.shape[1], _gates(x)
        leading = [(x.reply.shape[1], gates.shape[1]), *[b.shape[1:] for b in _plain(x)], ()]
        shapes = [(*shape, classes) for shape in leading]
        ends = np.cumsum([prod(shape) for shape in shapes])

        def unpack(theta: Floats) -> list[Vectors]:
            parts = np.split(theta.astype(np.float32), ends[:-1])
            return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

        def loss(theta: Floats) -> tuple[float, Floats]:
            log_p = log_softmax(cls(*unpack(theta)).logits(x).astype(np.float64), axis=1)
            error = (weights[:, None] * (np.exp(log_p) - targets)).astype(x.reply.dtype)
            by_topic = (gates[:, :, None] * error[:, None]).reshape(len(error), -1)
            slopes = [x.reply.T @ by_topic, *(block.T @ error for block in _plain(x)), error.sum(0)]
            shrink = theta / c
            shrink[-classes:] = 0
            value = theta @ shrink / 2 - weights @ (targets * log_p).sum(axis=1)
            return value, np.concatenate([slope.ravel() for slope in slopes]) + shrink

        options: Any = {"maxiter": 300, "ftol": tolerance}
        with threadpool_limits(1):  # or the fit would vary, slightly, with the number of cores
            best = minimize(loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options)
        return cls(*unpack(best.x))


def _plain(x: Features) -> list[Any]:
    return [x.context, x.words, x.topics]


def _gates(x: Features) -> NDArray[Any]:
    return np.hstack([np.ones((len(x.topics), 1), x.topics.dtype), x.topics])
