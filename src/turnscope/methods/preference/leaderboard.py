"""Bradley–Terry ratings on the Elo scale, raw and with style held fixed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from turnscope.errors import NotApplicableError
from turnscope.methods.preference import effects
from turnscope.methods.preference.part import ENOUGH, Part, Row, summarised
from turnscope.methods.preference.votes import NO_STYLE, Votes
from turnscope.report.wording import count
from turnscope.stats import grouping, paired
from turnscope.stats.arrays import Floats
from turnscope.stats.intervals import Z95
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.stats.uncertainty import student_p

POINTS = 400 / np.log(10)
CENTRE = 1000.0
MIN_VOTES = 10
PRIOR_SD = 2.5  # logits; felt only by models whose plain rating is infinite
SEEN = pl.col("battles") >= SMALL_GROUP


@dataclass(frozen=True)
class Leaderboard(Part):
    ratings: pl.DataFrame
    tops: Mapping[str, Row | None]  # per method: the best rated model, with its `rivals`
    style: pl.DataFrame | None = None
    moves: pl.DataFrame | None = None  # `real` marks those that chance does not explain
    uncontrolled: str | None = None  # why there are no style-controlled ratings

    def of(self, method: str) -> pl.DataFrame:
        return self.ratings.filter(method=method)

    @property
    def votes(self) -> int:
        return int(self.of("raw")["battles"].sum()) // 2

    @property
    def is_thin(self) -> bool:
        """Whether the votes are too few, or too scattered, to speak of a ranking."""
        raw = self.of("raw")
        return self.votes < ENOUGH or 2 * len(raw.filter(SEEN)) < len(raw)

    def tables(self) -> dict[str, pl.DataFrame | None]:
        moves = None if self.moves is None else self.moves.drop("real")
        return {"leaderboard": self.ratings, "style": self.style, "moves": moves}

    def summary(self) -> dict[str, Any]:
        raw = self.of("raw")
        unranked = dict(raw.drop_nulls("note").select("model", "note").iter_rows())
        found = {"models": len(raw), "groups": raw["group"].n_unique(), "unranked": unranked}
        if self.is_thin:
            return found
        carried = {"model": "model", "n": "battles"}
        for method, top in self.tops.items():
            if top:
                found[f"{method}_top"] = summarised(top, "rating", **carried, rivals="rivals")
        if self.moves is not None and len(moves := self.moves.filter(SEEN)):
            largest = moves.sort(pl.col("shift").abs()).row(-1, named=True)
            found["largest_move"] = summarised(largest, "shift", **carried)
        return found

    def skipped(self) -> dict[str, str]:
        return {"style_control": self.uncontrolled} if self.uncontrolled else {}


def leaderboard(votes: Votes) -> Leaderboard:
    """Rate the models in the votes between two different named ones. A tie is half a win."""
    votes = _between_models(votes)
    raw = effects.adjust(votes, [])
    ratings = _ratings(raw, votes.models, "raw")
    tops = {"raw": _top(raw, votes.models, ratings)}
    if not votes.controls:
        return Leaderboard(ratings, tops, uncontrolled=NO_STYLE)
    try:
        styled = effects.adjust(votes, votes.controls, near=raw)
    except NotApplicableError as reason:
        return Leaderboard(ratings, tops, uncontrolled=str(reason))
    if obstacle := styled.obstacle():
        return Leaderboard(ratings, tops, styled.table(), uncontrolled=obstacle)
    controlled = _ratings(styled, votes.models, "style")
    moves = _moves(styled, votes.models, ratings, controlled)
    tops["style"] = _top(styled, votes.models, controlled)
    return Leaderboard(pl.concat([ratings, controlled]), tops, styled.table(), moves)


def shifts(before: Votes, after: Votes) -> pl.DataFrame:
    """How the raw ratings differ between two sets of votes, largest drop first.

    Only models that both rank take part, and each set's ratings have a mean of 1000 among them.
    """
    fits, ranked = [], []
    for votes in map(_between_models, (before, after)):
        fits.append(effects.adjust(votes, []))
        ratings = _ratings(fits[-1], votes.models, "raw")
        ranked.append(ratings.filter(group=1).drop_nulls("rank").select("model", "battles"))
    common = ranked[0].join(ranked[1], on="model").sort("model")
    if len(common) < 2:
        raise NotApplicableError("the two sets of votes do not rank the same models")
    old, new = (POINTS * fit.strengths(common["model"].to_list()) for fit in fits)
    gaps = common.hstack(effects.differences(fits[1], new, fits[0], old))
    battles = pl.min_horizontal("battles", "battles_right")
    return grouping.corrected(
        gaps.select(
            "model",
            rating_before=CENTRE + pl.col("second"),
            rating_after=CENTRE + pl.col("first"),
            shift="difference",
            low="low",
            high="high",
            rank_before=pl.col("second").round(6).rank("min", descending=True).cast(pl.Int64),
            rank_after=pl.col("first").round(6).rank("min", descending=True).cast(pl.Int64),
            battles=battles,
            p=pl.when(battles >= ENOUGH).then("p"),
        ).sort(pl.col("shift").round(6), "model")
    )


def _between_models(votes: Votes) -> Votes:
    if not votes.named.any():
        raise NotApplicableError(
            "the battles name no models (--map model_a=COLUMN --map model_b=COLUMN)"
        )
    votes = votes.where(votes.named & (votes.sides[0] != votes.sides[1]))
    if len(votes) < MIN_VOTES:
        raise NotApplicableError(
            f"too few battles: {count(len(votes), 'vote')} between two different models, "
            f"and {MIN_VOTES} are needed"
        )
    return votes


def _ratings(adjusted: effects.Adjusted, models: list[str], method: str) -> pl.DataFrame:
    pairs = adjusted.everything
    played = np.bincount(np.concatenate([pairs.a, pairs.b]), minlength=pairs.players)
    strength = adjusted.fit.strengths
    half = adjusted.fit.uncertainty(adjusted.clusters, range(pairs.players)).half_widths
    low, high = strength - half, strength + half
    notes: list[str | None] = [None] * pairs.players

    ranked = _main_tiers(pairs, played)
    if not ranked.all():
        centre, error = _regularised(pairs, ranked)
        reaches = np.isfinite(sparse.csgraph.shortest_path(pairs.beats, unweighted=True))
        above, below = reaches @ ranked, ranked @ reaches
        strength = np.where(ranked, strength, centre)
        low = np.where(ranked, low, np.where(above, centre - Z95 * error, -np.inf))
        high = np.where(ranked, high, np.where(below, centre + Z95 * error, np.inf))
        won, lost = reaches.sum(axis=1) > 1, reaches.sum(axis=0) > 1
        for i in np.flatnonzero(~ranked):
            notes[i] = _why_unranked(won[i], lost[i], above[i], below[i])

    frame = pl.DataFrame(
        {
            "method": method,
            "model": models,
            "rating": CENTRE + POINTS * strength,
            "low": CENTRE + POINTS * low,
            "high": CENTRE + POINTS * high,
            "battles": played,
            "group": pairs.groups,
            "note": pl.Series(notes, dtype=pl.String),
        }
    )
    return _rank(frame.filter(pl.col("battles") > 0))


def _top(adjusted: effects.Adjusted, models: list[str], ratings: pl.DataFrame) -> Row | None:
    """The best rated of the models that were seen enough. It leads if it has no `rivals`."""
    seen = ratings.filter(SEEN).drop_nulls("rank")
    if seen.is_empty() or ratings["group"].n_unique() > 1:
        return None
    top = seen.row(0, named=True)
    others = ratings.filter(pl.col("model") != top["model"])
    ranked = others.drop_nulls("rank")["model"]
    fit, places = adjusted.fit, ranked.cast(pl.Enum(models)).to_physical().to_numpy()
    columns = np.eye(len(fit.parameters))
    leads = columns[:, [models.index(top["model"])]] - columns[:, places]
    # Never less than the model's own variance: a sandwich on a few votes can be near zero.
    variance = np.fmax(
        adjusted.clusters.variance(fit.scores, fit.bread @ leads),
        np.sum(leads * (fit.bread @ leads), axis=0),
    )
    lead = fit.parameters @ leads
    p = student_p(adjusted.clusters.freedom, lead / np.sqrt(variance))
    gaps = grouping.corrected(pl.DataFrame({"b": ranked, "difference": lead, "p": p}))
    behind = gaps.filter("real", pl.col("difference") > 0)["b"].implode()
    is_behind = pl.col("model").is_in(behind) | (
        pl.col("rank").is_null() & (pl.col("high") < top["low"])
    )
    return top | {"rivals": others.filter(~is_behind)["model"].to_list()}


def _main_tiers(pairs: paired.Pairs, played: np.ndarray) -> np.ndarray:
    """Which models are in the largest tier of their group, and so have a finite rating."""
    size, battles = np.bincount(pairs.tiers), np.bincount(pairs.tiers, played)
    order = np.lexsort((-battles[pairs.tiers], -size[pairs.tiers]))
    leaders = order[np.unique(pairs.groups[order], return_index=True)[1]]
    return np.asarray(np.isin(pairs.tiers, pairs.tiers[leaders]) & (size[pairs.tiers] > 1))


def _regularised(pairs: paired.Pairs, ranked: np.ndarray) -> tuple[Floats, Floats]:
    """Strengths under a weak prior, and their errors, measured from the ranked models' mean."""
    fit = paired.fit(pairs, ridge=PRIOR_SD**-2)
    anchors = (pairs.groups[:, None] == pairs.groups) & ranked
    centre = np.eye(pairs.players) - anchors / np.maximum(anchors.sum(axis=1, keepdims=True), 1)
    covariance = fit.bread[: pairs.players, : pairs.players]
    return centre @ fit.strengths, np.sqrt(np.sum((centre @ covariance) * centre, axis=1))


def _why_unranked(won: bool, lost: bool, above: bool, below: bool) -> str:
    if not lost:
        return "undefeated"
    if not won:
        return "winless"
    if above or below:
        return f"never {'lost to' if above else 'beat'} a ranked model"
    return "no chain of wins to or from a ranked model"


def _rank(frame: pl.DataFrame) -> pl.DataFrame:
    """Ranks within each group, numbered from the largest, and the range the intervals allow."""
    groups = sorted(frame.partition_by("group"), key=lambda g: (-g.height, g["model"][0]))
    ranked = []
    for number, group in enumerate(groups, 1):
        low, high = group["low"].to_numpy(), group["high"].to_numpy()
        surely_above = low[:, None] > high
        finite = pl.when(pl.col("note").is_null()).then(pl.col("rating").round(6))
        ranked.append(
            group.with_columns(
                group=pl.lit(number, pl.Int64),
                rank=finite.rank("min", descending=True).cast(pl.Int64),
            )
            .with_columns(
                rank_best=1 + _among_ranked(group, surely_above.T),
                rank_worst=group["note"].null_count() - _among_ranked(group, surely_above),
            )
            .sort(-pl.col("rating").round(6), "model")
        )
    return pl.concat(ranked).select(pl.exclude("note"), "note")


def _among_ranked(group: pl.DataFrame, related: np.ndarray) -> pl.Expr:
    """For each ranked model, how many ranked ones it stands in the relation to."""
    counts = related[:, group["note"].is_null().to_numpy()].sum(axis=1)
    return pl.when(pl.col("note").is_null()).then(pl.Series(counts))


def _moves(
    styled: effects.Adjusted, models: list[str], raw: pl.DataFrame, controlled: pl.DataFrame
) -> pl.DataFrame:
    """The change in each rating when style is held fixed, on the same votes, biggest loss first."""
    plain = paired.fit(styled.fit.pairs.with_columns([]), start=styled.fit.strengths)
    shift = POINTS * (styled.fit.strengths - plain.strengths)
    errors = paired.shift_errors(plain, styled.fit, styled.clusters)
    half = POINTS * styled.clusters.critical * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p = student_p(styled.clusters.freedom, shift / (POINTS * errors))
    moves = (
        pl.DataFrame({"model": models, "shift": shift, "low": shift - half, "high": shift + half})
        .with_columns(p=p)
        .join(raw.select("model", raw_rank="rank"), on="model")
        .join(controlled.select("model", "battles", "group", style_rank="rank"), on="model")
        .drop_nulls()
        .sort(pl.col("shift").round(6), "model")
    )
    ranks = ("battles", "group", "raw_rank", "style_rank")
    return grouping.corrected(moves).select("model", "shift", "low", "high", *ranks, "real")
