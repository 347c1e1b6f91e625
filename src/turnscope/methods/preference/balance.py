"""A subset of pairs in which style does not predict the winner.

If style gives the chosen answer the odds exp(s), keeping the pair with chance min(1, exp(−s))
leaves each difference in style as often on the chosen side as on the rejected one. It takes only
pairs that went with style, and so keeps as many as it can.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from turnscope.methods.preference.contrasts import STYLE
from turnscope.methods.preference.effects import MIN_DIFFERING
from turnscope.methods.preference.predictor import ridge_slopes
from turnscope.methods.preference.rates import rates
from turnscope.methods.preference.votes import Votes, more_won
from turnscope.stats.arrays import Bools, Floats, Ints

BALANCED = (*STYLE, "table_count", "emoji_count")
ROUNDS = 6  # each takes out what the draws of the one before left
EVEN_ENOUGH = 0.5  # standard errors
PAIRS_PER_LEVEL, MOST_LEVELS = 250, 10  # of quality


def balance(votes: Votes, quality: Sequence[str], seed: int) -> Bools:
    """Which of these decided votes to keep. `quality` names covariates that measure it.

    Quality hides some of a taste for style, which a model that learns quality would find again.
    Where it is known, pairs with about the same lead in it are balanced among themselves.
    """
    leads, rng = _leads(votes), np.random.default_rng(seed)
    level = _levels(votes, quality)
    stays = np.zeros(len(votes), bool)
    for members in (np.flatnonzero(level == n) for n in np.unique(level)):
        stays[members[_even_subset(leads[members], rng)]] = True
    return stays


def _levels(votes: Votes, quality: Sequence[str]) -> Ints:
    leads = np.nan_to_num(votes.contrasts(quality)) * (2 * votes.y - 1)[:, None]
    leads = leads[:, leads.any(axis=0)]
    if not leads.size:
        return np.zeros(len(votes), np.int64)
    lead = _log_odds(leads / np.sqrt(np.mean(leads**2, axis=0)))
    levels = int(np.clip(len(votes) // PAIRS_PER_LEVEL, 1, MOST_LEVELS))
    return np.searchsorted(np.quantile(lead, np.arange(1, levels) / levels), lead)


def _even_subset(leads: Floats, rng: np.random.Generator) -> Ints:
    chosen = np.arange(len(leads))
    for _ in range(ROUNDS):
        x = leads[chosen]
        x = x[:, np.count_nonzero(x, axis=0) >= MIN_DIFFERING]
        x /= np.sqrt(np.sum(x**2, axis=0))
        if np.abs(x.sum(axis=0)).max(initial=0) <= EVEN_ENOUGH:
            break
        chosen = chosen[_thin(_log_odds(x * np.sqrt(len(x))), rng)]
    return chosen if len(chosen) >= MIN_DIFFERING else chosen[:0]  # a remnant shows no balance


def win_rates(votes: Votes) -> pl.DataFrame:
    """For each balanced feature, how often the side with more of it won."""
    won = {name: more_won(name) for name in votes.measured(BALANCED)}
    table = rates(votes.frame, votes.clusters, won, "feature")
    return table.rename({"count": "wins", "rate": "win_rate"})


def _leads(votes: Votes) -> Floats:
    """The winner's lead in each feature, in the several forms that a trainer could pick up."""
    contrasts = np.nan_to_num(votes.contrasts(votes.measured(BALANCED)))
    others = np.nan_to_num(votes.contrasts(votes.measured(["characters", "words"])))
    tokens = (votes.frame["a_token_count"] - votes.frame["b_token_count"]).fill_null(0).to_numpy()
    leads = np.c_[contrasts, np.sign(contrasts), np.sign(others), contrasts[:, 0] ** 3, tokens]
    return np.asarray(leads * (2 * votes.y - 1)[:, None])


def _log_odds(leads: Floats) -> Floats:
    """Of the winner, from its leads."""
    return leads @ ridge_slopes(leads, np.ones(len(leads)), ridge=1.0)


def _thin(log_odds: Floats, rng: np.random.Generator) -> Bools:
    """Draw along the order of the odds, which strays less from the chances than tossing coins."""
    order = np.lexsort((rng.random(len(log_odds)), log_odds.round(9)))
    reached = np.floor(rng.random() + np.cumsum(np.exp(-np.maximum(log_odds[order], 0))))
    drawn = np.empty(len(order), bool)
    drawn[order] = np.diff(reached, prepend=0) > 0
    return drawn
