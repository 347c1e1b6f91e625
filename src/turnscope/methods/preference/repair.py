"""Weights under which style no longer moves the vote, for training a reward model.

If style adds s to the log-odds of the recorded winner, the weight ½/σ(s) multiplies the odds of
every battle by exp(−s). What model strength and the covariates explain stays as it was.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from turnscope.errors import NotApplicableError
from turnscope.methods.preference import effects
from turnscope.methods.preference.battles import Battles
from turnscope.methods.preference.contrasts import MEASURED, STYLE, contrast
from turnscope.methods.preference.covariates import correlations
from turnscope.methods.preference.part import Part, Row, summarised
from turnscope.methods.preference.votes import NO_STYLE, VOTE, Votes, folds, more_won
from turnscope.stats.arrays import Ints
from turnscope.stats.uncertainty import ALPHA

FOLDS = 5
MAX_WEIGHT = 20.0
MAX_NOISE = 0.2  # log-odds: the error of s in a typical battle
MAX_INFLATION = 4  # of that error, from holding the models and covariates fixed
SKEW = 0.03  # a change in a win rate that is worth a word


class SetAside(NamedTuple):
    """Covariates that were not held fixed, and the win rate that their weights would have made."""

    covariates: tuple[str, ...]
    feature: str
    win_rate: float


@dataclass(frozen=True)
class Repair(Part):
    weights: pl.DataFrame  # row, weight, style_probability
    effects: pl.DataFrame  # stage (before, after), then as tables/style.csv
    battles: int
    effective_battles: float
    capped: int
    controlled: bool  # whether anything stood in for quality
    win_rates: pl.DataFrame  # feature, votes, before, after: of the side with more, as voted
    set_aside: SetAside | None = None

    @property
    def skewed(self) -> list[dict[str, Any]]:
        """The win rates that a clear effect's weights take further from even, or well past it."""
        before, after = pl.col("before") - 0.5, pl.col("after") - 0.5
        is_worse = (after.abs() > before.abs() + SKEW) | (
            (before * after < 0) & (after.abs() > SKEW)
        )
        clear = [name for name, (old, _) in self.stages.items() if old["p"] < ALPHA]
        return self.win_rates.filter(is_worse, pl.col("feature").is_in(clear)).to_dicts()

    @property
    def stages(self) -> dict[str, tuple[Row, Row]]:
        """Each fitted feature's effect before and after."""
        before, after = (stage.to_dicts() for stage in self.effects.partition_by("stage"))
        pairs = zip(before, after, strict=True)
        return {old["feature"]: (old, new) for old, new in pairs if old["coefficient"] is not None}

    @property
    def clearest(self) -> str | None:
        """Length if its effect is clear; else the first style feature that is, among them all."""
        p = {name: old["p"] for name, (old, _) in self.stages.items() if name in STYLE}
        tests = {name: 1 if name == "length" else len(MEASURED) for name in p}
        return next((name for name in p if p[name] * tests[name] < ALPHA), None)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"repair": self.effects, "repair_check": self.win_rates}

    def summary(self) -> dict[str, Any]:
        stages = self.stages.items()
        return {
            "n": self.battles,
            "effective_sample": self.effective_battles,
            "effective_share": self.effective_battles / self.battles,
            "capped": self.capped,
            "covariates_set_aside": self.set_aside.covariates if self.set_aside else (),
            "before": {name: summarised(old, "coefficient") for name, (old, _) in stages},
            "after": {name: summarised(new, "coefficient") for name, (_, new) in stages},
        }


def repair(votes: Votes, battles: pl.DataFrame, seed: int) -> Repair:
    """The weights, once checked: a covariate that follows style may not put a bias in."""
    asked = _repair(votes, battles, seed)
    if not (votes.covariates and asked.skewed):
        return asked
    following = correlations(votes.without_ties).filter("follows")
    for skew in asked.skewed:
        culprits = tuple(following.filter(feature=skew["feature"])["covariate"])
        if not culprits:
            continue
        others = tuple(name for name in votes.covariates if name not in culprits)
        without = repair(Votes(votes.frame, others), battles, seed)
        then = without.win_rates.filter(feature=skew["feature"])["after"]
        if len(then) and abs(then[0] - 0.5) + SKEW < abs(skew["after"] - 0.5):
            further = without.set_aside.covariates if without.set_aside else ()
            aside = SetAside((*culprits, *further), skew["feature"], skew["after"])
            return replace(without, set_aside=aside)
    return asked


def _repair(votes: Votes, battles: pl.DataFrame, seed: int) -> Repair:
    """Weigh all the battles, each by a fit that saw no vote on its prompt.

    The fit is on decided votes, which are what a reward model learns from. A tie weighs 1.
    """
    decided = votes.without_ties
    style = decided.measured(STYLE)
    if not style:
        raise NotApplicableError(NO_STYLE)
    features = decided.controls
    before = effects.adjust(decided, features)
    if obstacle := before.obstacle():
        raise NotApplicableError(obstacle)
    if not (style := [name for name in style if name in before.scales]):
        raise NotApplicableError("no style feature varies enough to have an effect")
    if _is_entangled(before, style):
        raise NotApplicableError(
            "style follows so closely from the models or covariates that weights would be noise"
        )

    fold = folds(decided, FOLDS, seed)
    fits = (effects.adjust(decided, features, among=fold != k, near=before) for k in range(FOLDS))
    try:
        slopes = np.array([_slopes(fit, style) for fit in chain(fits, [before])])  # last: no fold
    except NotApplicableError:
        raise NotApplicableError(
            f"too few battles to cross-fit: {len(decided):,} decided votes"
        ) from None

    weights = _weigh(battles.with_columns(fold=_folds_of(battles, decided, fold)), style, slopes)
    used = decided.frame.select("row").join(weights, on="row", how="left", maintain_order="left")
    known = used["weight"].drop_nulls().to_numpy()
    after = effects.adjust(
        decided, features, weight=used["weight"].fill_null(1).to_numpy(), near=before
    )
    stages = {"before": before, "after": after}
    return Repair(
        weights,
        pl.concat(
            fit.table().select(pl.lit(k).alias("stage"), pl.all()) for k, fit in stages.items()
        ),
        battles=len(known),
        effective_battles=float(known.sum() ** 2 / (known**2).sum()),
        capped=int(np.count_nonzero(known == MAX_WEIGHT)),
        controlled=decided.controls_models or bool(set(decided.covariates) & set(before.scales)),
        win_rates=_win_rates(decided.frame.with_columns(used["weight"]), style),
    )


def _win_rates(votes: pl.DataFrame, style: list[str]) -> pl.DataFrame:
    won, weight = pl.col("won"), pl.col("weight")
    return pl.concat(
        votes.select("weight", won=more_won(name))
        .drop_nulls()
        .select(
            feature=pl.lit(name),
            votes=pl.len().cast(pl.Int64),
            before=won.mean(),
            after=(won * weight).sum() / weight.sum(),
        )
        for name in style
    )


def by_record(repaired: Repair, battles: Battles) -> pl.DataFrame:
    """The values for each record read. One that tallies votes for both sides has no one weight."""
    values = pl.col("weight", "style_probability")
    weights = repaired.weights.with_columns(battles.spread["source_row"])
    if battles.tallied:
        agreed = pl.when(values.min() == values.max()).then(values.first())
        weights = weights.group_by("source_row").agg(agreed)
    records = battles.records.select("source_row")
    return records.join(weights, on="source_row", how="left", maintain_order="left").select(values)


def _is_entangled(adjusted: effects.Adjusted, style: list[str]) -> bool:
    """Whether s is far less certain than in a fit of style alone, and too uncertain to remove."""
    columns = [list(adjusted.scales).index(name) for name in style]
    pairs, fit = adjusted.fit.pairs, adjusted.fit
    x, places = pairs.x[:, columns], pairs.players + np.array(columns)
    p = expit(pairs.margin(fit.parameters))
    moments = x.T @ x / len(x)
    noise = np.sqrt(np.trace(moments @ fit.bread[np.ix_(places, places)]))
    alone = np.sqrt(np.trace(np.linalg.solve(x.T * (p * (1 - p)) @ x, moments)))
    return bool(noise > max(MAX_NOISE, MAX_INFLATION * alone))


def _folds_of(battles: pl.DataFrame, decided: Votes, fold: Ints) -> pl.Expr:
    """A battle that was not fitted shares the fold of the votes on its prompt, if there are any."""
    lookups = []
    for key in filter(None, ("row", decided.unit)):
        known = decided.frame.select(key, fold=fold).drop_nulls().unique(key)
        lookups.append(battles.select(key).join(known, key, "left", maintain_order="left")["fold"])
    return pl.coalesce(*lookups, FOLDS)


def _slopes(adjusted: effects.Adjusted, style: list[str]) -> list[float]:
    """Log-odds per unit of contrast. A feature too rare for this fold is left alone."""
    beta = dict(zip(adjusted.scales, adjusted.fit.coefficients, strict=True))
    return [beta[name] / adjusted.scales[name] if name in beta else 0.0 for name in style]


def _weigh(battles: pl.DataFrame, style: list[str], slopes: np.ndarray) -> pl.DataFrame:
    contrasts = battles.select(map(contrast, style)).to_numpy()
    favours_a = np.sum(contrasts * slopes[battles["fold"].to_numpy()], axis=1)
    probability = expit(favours_a * battles.select(VOTE).to_series().to_numpy())
    weight = 0.5 / np.maximum(probability, 0.5 / MAX_WEIGHT)
    return battles.select("row", weight=weight, style_probability=probability).fill_nan(None)
