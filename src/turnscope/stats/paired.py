"""Bradley–Terry with covariates: P(a beats b) = σ(θ[a] − θ[b] + x·β), by Newton's method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.clustered import MANY, Clusters
from turnscope.stats.uncertainty import student, student_p

MAX_ITERATIONS = 30  # a finite optimum takes under ten
TOLERANCE = 1e-7
COLLINEAR = 1e-6  # the share of a covariate's variation that must be its own
FEW_CLUSTERS = 4


@dataclass(frozen=True)
class Pairs:
    """Comparisons of players 0..players-1. `y` is 1 where a won, 0 where b won, ½ for a tie.

    With a equal to b throughout, the fit is a logistic regression without an intercept.
    All is quickest where `x` is stored by column.
    """

    a: Ints
    b: Ints
    players: int
    x: Floats
    y: Floats
    weight: Floats

    def __getitem__(self, rows: Bools) -> Pairs:
        if rows.all():
            return self
        chosen = np.flatnonzero(rows)
        x = self.x.T.take(chosen, axis=1).T
        return Pairs(
            self.a[chosen], self.b[chosen], self.players, x, self.y[chosen], self.weight[chosen]
        )

    def with_columns(self, columns: list[int]) -> Pairs:
        everything = columns == list(range(self.x.shape[1]))
        return self if everything else replace(self, x=self.x[:, columns])

    @cached_property
    def beats(self) -> sparse.csr_array:
        """How often row beat column, with a tie as half."""
        return sparse.csr_array(self._tally(self.y) + self._tally(1 - self.y).T)

    @cached_property
    def groups(self) -> Ints:
        """Players that a chain of comparisons links. Two groups share no scale."""
        return self._components("weak")

    @cached_property
    def tiers(self) -> Ints:
        """Players with chains of wins both ways. The gap between two tiers has no finite fit."""
        return self._components("strong")

    def _components(self, connection: Literal["weak", "strong"]) -> Ints:
        _, numbers = sparse.csgraph.connected_components(self.beats, connection=connection)
        return numbers.astype(np.int64)

    def by_player(self, values: Floats) -> Floats:
        """Each player's sum as a, less its sum as b."""
        cells = self._tally(values)
        return np.asarray(cells.sum(axis=1) - cells.sum(axis=0))

    def margin(self, parameters: Floats) -> Floats:
        strengths, coefficients = np.split(parameters, [self.players])
        return strengths.take(self.a) - strengths.take(self.b) + self.x @ coefficients

    def information(self, weight: Floats) -> Floats:
        """ZᵀWZ, made invertible by a term that holds each group's mean strength at zero."""
        met = self._tally(weight)
        met = met + met.T
        strengths = np.diag(met.sum(axis=1)) - met + (self.groups[:, None] == self.groups)
        weighted = self.x * weight[:, None]
        cross = np.reshape([self.by_player(column) for column in weighted.T], (-1, self.players)).T
        return np.block([[strengths, cross], [cross.T, self.x.T @ weighted]])

    @cached_property
    def _cells(self) -> Ints:
        return self.a * self.players + self.b

    def _tally(self, values: Floats) -> Floats:
        """Summed by a in the rows and b in the columns."""
        cells = np.bincount(self._cells, values, self.players**2)
        return cells.reshape(self.players, self.players).astype(np.float64)


@dataclass(frozen=True)
class Fit:
    pairs: Pairs
    parameters: Floats  # θ, then β
    bread: Floats  # the inverse of the information
    unsettled: Floats  # how far each parameter moved in the last step

    @property
    def converged(self) -> bool:
        return bool(np.all(self.unsettled < TOLERANCE))

    @property
    def strengths(self) -> Floats:
        return self.parameters[: self.pairs.players]

    @property
    def coefficients(self) -> Floats:
        return self.parameters[self.pairs.players :]

    @cached_property
    def scores(self) -> sparse.csr_array:
        """Each comparison's term of the gradient."""
        pairs = self.pairs
        residual = pairs.weight * (pairs.y - expit(pairs.margin(self.parameters)))
        (n, k), meets = pairs.x.shape, 1.0 * (pairs.a != pairs.b)
        values = np.column_stack([meets, -meets, pairs.x]) * residual[:, None]
        columns = np.column_stack([pairs.a, pairs.b, np.tile(pairs.players + np.arange(k), (n, 1))])
        starts = np.arange(n + 1) * (k + 2)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), (n, pairs.players + k))

    def uncertainty(self, clusters: Clusters, of: range) -> Uncertainty:
        """Clustered standard errors, with the small-sample factor of Stata and statsmodels.

        A sandwich built on a handful of votes or clusters can be near zero. A parameter that
        rests on so few gets at least the error that the model itself implies.
        """
        pairs, n = self.pairs, len(self.pairs.y)
        free = len(self.parameters) - len(np.unique(pairs.groups))
        variance = clusters.variance(self.scores, self.bread[:, of]) * (n - 1) / max(n - free, 1)
        freedom = np.full(len(of), clusters.freedom)
        for place, j in enumerate(of):
            k = j - pairs.players
            rows = np.flatnonzero((pairs.a == j) | (pairs.b == j) if k < 0 else pairs.x[:, k])
            few_votes = np.count_nonzero(pairs.y[rows] != 0.5) < MANY
            if not few_votes and (own := clusters[rows].freedom) < MANY - 1:
                freedom[place] = own
            if few_votes or freedom[place] < FEW_CLUSTERS:
                variance[place] = np.fmax(variance[place], self.bread[j, j])
        return Uncertainty(np.sqrt(variance), freedom)


class Uncertainty(NamedTuple):
    errors: Floats
    freedom: Floats  # of Student's t

    @property
    def half_widths(self) -> Floats:
        """Of 95% intervals."""
        return student(self.freedom) * self.errors

    def p_values(self, estimates: Floats) -> Floats:
        return student_p(self.freedom, estimates / self.errors)


def fit(pairs: Pairs, *, ridge: float = 0.0, start: Floats | None = None) -> Fit:
    """Maximise the likelihood, less `ridge`/2 times the squared norm of the parameters."""

    def loss(parameters: Floats) -> float:
        margin = pairs.margin(parameters)
        misfit = pairs.weight @ (np.logaddexp(0, margin) - pairs.y * margin)
        return float(misfit + ridge / 2 * parameters @ parameters)

    size = pairs.players + pairs.x.shape[1]
    parameters = np.zeros(size) if start is None else start
    margin = pairs.margin(parameters)
    for _ in range(MAX_ITERATIONS):
        p = expit(margin)
        residual = pairs.weight * (pairs.y - p)
        gradient = np.concatenate([pairs.by_player(residual), residual @ pairs.x])
        gradient -= ridge * parameters
        # The last term keeps a fit that is running off to infinity solvable, so that it shows.
        information = pairs.information(pairs.weight * p * (1 - p)) + (ridge + 1e-10) * np.eye(size)
        step = np.linalg.solve(information, gradient)
        move = pairs.margin(step)
        # Only a long step can overshoot.
        while abs(move).max(initial=0) > 1 and loss(parameters + step) > loss(parameters):
            step, move = step / 2, move / 2
        parameters, margin = parameters + step, margin + move
        if np.abs(step).max() < TOLERANCE:
            break
    centre = np.eye(size)
    same = pairs.groups[:, None] == pairs.groups
    centre[: pairs.players, : pairs.players] -= same / same.sum(axis=1)
    return Fit(pairs, centre @ parameters, centre @ np.linalg.solve(information, centre), abs(step))


def shift_errors(before: Fit, after: Fit, clusters: Clusters) -> Floats:
    """Clustered errors of the change in each strength between two fits of the same comparisons."""
    players = before.pairs.players
    scores = sparse.csr_array(sparse.hstack([after.scores, before.scores], format="csr"))
    bread = np.vstack([after.bread[:, :players], -before.bread[:, :players]])
    return np.sqrt(clusters.variance(scores, bread))


def redundant(pairs: Pairs) -> dict[int, list[int]]:
    """Covariates that the players and earlier covariates determine, each with the latter."""
    m = pairs.players
    gram = pairs.information(pairs.weight)
    within = gram[m:, m:] - gram[m:, :m] @ np.linalg.solve(gram[:m, :m], gram[:m, m:])
    independent: list[int] = []
    found = {}
    for j in range(pairs.x.shape[1]):
        slopes = np.linalg.solve(within[np.ix_(independent, independent)], within[independent, j])
        if within[j, j] - within[j, independent] @ slopes > COLLINEAR * gram[m + j, m + j]:
            independent.append(j)
        else:
            found[j] = [
                k for k, slope in zip(independent, slopes, strict=True) if abs(slope) > 1e-3
            ]
    return found
