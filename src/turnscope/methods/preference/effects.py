"""The one estimator behind ratings, confounds and repair, with every check that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from turnscope.errors import NotApplicableError
from turnscope.methods.preference.contrasts import POSITION
from turnscope.methods.preference.votes import Votes, clusters_of
from turnscope.report.wording import by_reason, count
from turnscope.stats import paired
from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.clustered import Clusters
from turnscope.stats.uncertainty import student_p

MAX_MODELS = 2000  # the information matrix is dense
MIN_DECIDED = 30
VOTES_PER_PARAMETER = 3
MIN_DIFFERING = 10
DIVERGING = 1e-3  # a last Newton step this long is on its way to infinity
SEPARATES = "separates the votes perfectly, so its effect has no bound"

ESTIMATES = ("coefficient", "low", "high", "se", "p")
CONTEXT = ("sd", "lead", "win_chance", "chance_low", "chance_high", "battles", "note")
SCHEMA = {
    "feature": pl.String,
    **dict.fromkeys([*ESTIMATES, *CONTEXT], pl.Float64),
    "battles": pl.Int64,
    "note": pl.String,
}


@dataclass(frozen=True)
class Adjusted:
    """A fit of the votes on the models and on those features that can be estimated."""

    fit: paired.Fit  # on the comparisons within tiers, where the optimum is finite
    clusters: Clusters  # of those comparisons
    everything: paired.Pairs  # the same, and the comparisons between tiers
    scales: dict[str, float]  # the SD of each fitted contrast, in the order of the coefficients
    notes: dict[str, str]  # why a feature has no coefficient, or what its coefficient includes
    features: Sequence[str]
    votes: Votes
    rows: Ints  # those of the votes that were fitted

    def slope(self, feature: str, scale: float) -> Floats:
        """What picks a feature's log-odds per `scale` of its contrast out of the parameters."""
        picks = np.zeros(len(self.fit.parameters))
        place = self.fit.pairs.players + list(self.scales).index(feature)
        picks[place] = scale / self.scales[feature]
        return picks

    def strengths(self, models: Sequence[str]) -> Floats:
        """The same for the models' strengths, a column each, measured from their own mean."""
        picks = np.eye(len(self.fit.parameters))[:, [*map(self.votes.models.index, models)]]
        return np.asarray(picks - picks.mean(axis=1, keepdims=True))

    def obstacle(self) -> str | None:
        """Why this fit cannot be said to hold style fixed, if it cannot."""
        blocking = [name for name, note in self.notes.items() if note == SEPARATES]
        if not blocking and self.scales:
            return None
        notes = {name: self.notes[name] for name in blocking or self.notes}
        return "; ".join(f"{names}: {note}" for names, note in by_reason(notes))

    def table(self) -> pl.DataFrame:
        """Log-odds per SD of each contrast. A feature that was left out has only its note.

        `lead` is the mean contrast where the sides differ, and `win_chance` what such a lead
        makes of an even contest.
        """
        pairs, beta = self.fit.pairs, self.fit.coefficients
        spread = self.fit.uncertainty(self.clusters, range(pairs.players, len(self.fit.parameters)))
        bounds = np.c_[beta, beta - spread.half_widths, beta + spread.half_widths]
        sd = np.array(list(self.scales.values()))
        lead = np.abs(pairs.x).sum(axis=0) / np.count_nonzero(pairs.x, axis=0)
        chances = expit(bounds * lead[:, None])
        numbers = np.c_[bounds, spread.errors, spread.p_values(beta), sd, lead * sd, chances]
        fitted = pl.DataFrame(numbers, list(SCHEMA)[1:-2], orient="row").with_columns(
            feature=pl.Series(list(self.scales), dtype=pl.String), battles=len(pairs.y)
        )
        notes = {"feature": self.features, "note": [self.notes.get(f) for f in self.features]}
        every = pl.DataFrame(notes, dict.fromkeys(notes, pl.String))
        table = every.join(fitted, on="feature", how="left", maintain_order="left")
        return table.select(pl.col(name).cast(kind) for name, kind in SCHEMA.items())


def adjust(
    votes: Votes,
    features: Sequence[str],
    *,
    among: Bools | bool = True,
    weight: Floats | None = None,
    near: Adjusted | None = None,
) -> Adjusted:
    """Fit the features together, holding model strength fixed where models are named.

    `among` picks the votes, and `near` is a similar fit to start from. Contrasts are scaled but
    not centred, so that no result depends on which response was put on which side.
    """
    x = votes.contrasts(features)
    rows = votes.having(features) & among
    if votes.controls_models:
        (a, b), players = votes.sides, len(votes.models)
        rows &= votes.named
    else:
        a = b = np.zeros(len(votes), np.int64)
        players = 1
    if players > MAX_MODELS:
        raise NotApplicableError(f"there are {players:,} model names; the limit is {MAX_MODELS:,}")
    if not rows.any():
        raise NotApplicableError("no vote has all of the features")

    sd = np.sqrt(np.mean(x**2, axis=0, where=rows[:, None]))
    weight = np.ones(len(votes)) if weight is None else weight
    x /= np.where(sd > 0, sd, 1)
    everything = paired.Pairs(a, b, players, x, votes.y, weight)[rows]
    finite = everything.tiers[everything.a] == everything.tiers[everything.b]
    pairs = everything[finite]
    if features:
        _require_enough(everything, pairs, len(features))

    fitted, notes = _estimable(pairs, features)
    while True:
        fit = paired.fit(
            pairs.with_columns(fitted), start=_start(near, [features[j] for j in fitted])
        )
        if fit.converged:
            break
        moving = fit.unsettled[players:]
        if not fitted or moving.max() < DIVERGING:
            raise NotApplicableError(
                f"the fit did not converge in {paired.MAX_ITERATIONS} iterations"
            )
        culprit = fitted.pop(int(moving.argmax()))
        notes[features[culprit]] = SEPARATES
    scales = {features[j]: float(sd[j]) for j in fitted}
    clusters = votes.clusters[rows][finite]
    used = np.flatnonzero(rows)[finite]
    return Adjusted(
        fit, clusters, everything.with_columns(fitted), scales, notes, features, votes, used
    )


def differences(
    first: Adjusted, of_first: Floats, second: Adjusted, of_second: Floats
) -> pl.DataFrame:
    """`first`, `second`, `difference`, `low`, `high` and `p`, for what each column picks out.

    Votes on one prompt are a cluster across both fits, so fits of the same pairs are paired.
    """
    keys = (
        side.votes.frame.select("prompt", "pair", "user")[side.rows] for side in (first, second)
    )
    clusters = clusters_of(pl.concat(keys, how="vertical_relaxed"))
    scores = sparse.csr_array(sparse.block_diag([first.fit.scores, second.fit.scores], "csr"))
    bread = np.vstack([first.fit.bread @ of_first, -second.fit.bread @ of_second])
    votes, free = scores.shape[0], len(bread)
    error = np.sqrt(clusters.variance(scores, bread) * votes / max(votes - free, 1))
    one, other = first.fit.parameters @ of_first, second.fit.parameters @ of_second
    gap, half = one - other, clusters.critical * error
    p = student_p(clusters.freedom, gap.round(6) / np.maximum(error, 1e-12))
    columns = ["first", "second", "difference", "low", "high", "p"]
    return pl.DataFrame(np.c_[one, other, gap, gap - half, gap + half, p], columns, orient="row")


def _require_enough(everything: paired.Pairs, finite: paired.Pairs, features: int) -> None:
    """Only the votes within tiers bear on an effect; the others are explained by the models."""

    def needed(pairs: paired.Pairs) -> int:
        strengths = pairs.players - len(np.unique(pairs.groups))
        return max(MIN_DECIDED, VOTES_PER_PARAMETER * (strengths + features))

    usable, decided = (int(np.count_nonzero(pairs.y != 0.5)) for pairs in (finite, everything))
    if usable >= needed(finite):
        return
    if decided >= needed(everything):
        raise NotApplicableError(
            f"which models met settles {decided - usable:,} of {decided:,} decided votes (some "
            "always beat others), so style cannot be told from the model"
        )
    among = f" among {everything.players:,} models" if everything.players > 1 else ""
    raise NotApplicableError(
        f"too few battles: {count(decided, 'decided vote')}{among}, and "
        f"{needed(everything):,} are needed"
    )


def _estimable(pairs: paired.Pairs, features: Sequence[str]) -> tuple[list[int], dict[str, str]]:
    """The columns that can have a coefficient, and a note for each that cannot."""
    notes, varying = {}, []
    for j, name in enumerate(features):
        differing = np.count_nonzero((pairs.x[:, j] != 0) & (pairs.y != 0.5))
        if not pairs.x[:, j].any():
            notes[name] = "constant: the two sides never differ"
        elif name != POSITION and np.ptp(pairs.x[:, j]) == 0:
            notes[name] = "constant: the same difference in every battle"
        elif differing < MIN_DIFFERING:
            notes[name] = f"too rare: the sides differ in {differing} decided votes"
        else:
            varying.append(j)
    redundant = paired.redundant(pairs.with_columns(varying))
    for j, sources in redundant.items():
        name, others = features[varying[j]], [features[varying[k]] for k in sources]
        notes[name] = f"collinear with {' and '.join(others) or 'the models'}"
        for other in others:
            notes[other] = f"{notes.get(other, 'cannot be told apart from')} {name},"
    notes = {name: note.rstrip(",") for name, note in notes.items()}
    return [j for i, j in enumerate(varying) if i not in redundant], notes


def _start(near: Adjusted | None, features: Sequence[str]) -> Floats | None:
    if near is None:
        return None
    known = dict(zip(near.scales, near.fit.coefficients, strict=True))
    return np.concatenate([near.fit.strengths, [known.get(name, 0.0) for name in features]])
