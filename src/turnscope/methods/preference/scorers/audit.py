"""How often each scorer agrees with the voters, and what it rewards that they do not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from turnscope.errors import NotApplicableError
from turnscope.methods.preference import effects
from turnscope.methods.preference.battles import IDENTITY
from turnscope.methods.preference.contrasts import POSITION, STYLE, covariate_column
from turnscope.methods.preference.evaluation import Evaluation
from turnscope.methods.preference.leaderboard import shifts
from turnscope.methods.preference.part import ENOUGH, Part, Row, summarised
from turnscope.methods.preference.rates import gaps, p_of_even_split
from turnscope.methods.preference.scorers.verdicts import Verdicts, Voted, as_winner
from turnscope.methods.preference.votes import Votes, clusters_of, more_won
from turnscope.stats import grouping

CALL, MAJORITY = pl.col("call"), pl.col("majority")
COMPARED = ((CALL != 0) & (MAJORITY != 0)).fill_null(False)  # both sides decided the pair
AGREES = pl.when(COMPARED).then(CALL == MAJORITY)
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples fall evenly, whatever the step between them
_METRICS = {
    "metric": pl.String,
    **dict.fromkeys(["value", "low", "high"], pl.Float64),
    "pairs": pl.Int64,
    "p": pl.Float64,
}


class Metric(NamedTuple):
    name: str
    value: float
    low: float | None
    high: float | None
    pairs: int
    p: float | None = None  # given for the tests that findings draw on


@dataclass(frozen=True)
class Audit:
    """One scorer."""

    name: str
    table: pl.DataFrame  # metric, value, low, high, pairs, p, p_holm, real
    coverage: Mapping[str, int]
    unreadable_words: Sequence[str]
    ratings: pl.DataFrame | None  # `shifts` from the voters' ratings to the scorer's
    rows: pl.DataFrame  # rows/verdicts
    own_model_unseen: str | None

    @property
    def metrics(self) -> dict[str, Row]:
        return {row["metric"]: row for row in self.table.to_dicts()}

    def is_real(self, metric: str) -> bool:
        return bool(self.table.filter(metric=metric)["real"].any())


@dataclass(frozen=True)
class Scorers(Part):
    audits: Sequence[Audit]
    gaps: pl.DataFrame | None  # in accuracy, between every two scorers on the pairs that they share
    leader: str | None

    @property
    def unusable(self) -> dict[str, str]:
        return {
            audit.name: _why_unusable(audit)
            for audit in self.audits
            if not audit.coverage["compared"]
        }

    def tables(self) -> dict[str, pl.DataFrame | None]:
        def stacked(tables: Mapping[str, pl.DataFrame | None]) -> pl.DataFrame | None:
            named = [
                t.select(pl.lit(n).alias("scorer"), pl.all())
                for n, t in tables.items()
                if t is not None
            ]
            return pl.concat(named) if named else None

        return {
            "scorers": stacked({a.name: a.table.drop("p", "real") for a in self.audits}),
            "scorer_coverage": pl.DataFrame(
                [{"scorer": a.name, **a.coverage} for a in self.audits]
            ),
            "scorer_leaderboard": stacked({a.name: a.ratings for a in self.audits}),
            "scorer_gaps": self.gaps,
        }

    def summary(self) -> dict[str, Any]:
        return {
            audit.name: {
                name: summarised(row, "value", n="pairs") for name, row in audit.metrics.items()
            }
            | dict(audit.coverage)
            for audit in self.audits
        }

    def skipped(self) -> dict[str, str]:
        return {f"scorer {name}": why for name, why in self.unusable.items()}


def audit_scorers(voted: Voted, verdicts: Sequence[Verdicts], style: Evaluation | None) -> Scorers:
    """Each pair counts once, with the side that most of its voters chose."""
    style_calls = _style_calls(voted, style)
    audits = [_audit(voted, own, style_calls) for own in verdicts]
    between = _between(verdicts)
    if between is None:
        return Scorers(audits, None, None)
    accuracy = between.filter(metric="accuracy").rename({"scorer": "a", "other": "b"})
    return Scorers(audits, between, grouping.leader(accuracy))


def _audit(voted: Voted, verdicts: Verdicts, style_calls: pl.DataFrame | None) -> Audit:
    pairs = verdicts.pairs
    compared, shown = pairs.filter(COMPARED), _as_shown(verdicts)
    metrics = [
        *_accuracy(compared),
        *_gain(compared, style_calls),
        *_leanings(shown.filter(COMPARED)),
        *_position_effect(shown),
        *_net_of_noise(compared),
        *_both_orders(verdicts),
        *_self_preference(compared),
    ]
    table = grouping.corrected(pl.DataFrame(metrics, _METRICS, orient="row").fill_nan(None))
    ratings = None
    with suppress(NotApplicableError):
        ratings = shifts(*_as_votes(compared)) if len(compared) else None
    scorer = verdicts.scorer
    return Audit(
        scorer.name,
        table,
        _coverage(verdicts),
        verdicts.unreadable_words,
        ratings,
        _rows(voted, verdicts),
        None if pairs["own"].count() else scorer.own_model,
    )


def _coverage(verdicts: Verdicts) -> dict[str, int]:
    """pairs = compared + missing + ties + order_dependent + voters_undecided."""
    flips = (CALL == 0) & ~pl.col("consistent")
    counts = verdicts.pairs.select(
        pairs=pl.len(),
        compared=COMPARED.sum(),
        agreed=AGREES.sum(),
        missing=CALL.null_count(),
        ties=((CALL == 0) & ~flips).sum(),
        order_dependent=flips.sum(),
        voters_undecided=((CALL != 0) & (MAJORITY == 0)).sum(),
    )
    own = {"unreadable": verdicts.unreadable, "not_joined": verdicts.not_joined}
    return counts.row(0, named=True) | own


def _why_unusable(audit: Audit) -> str:
    counts = audit.coverage
    if counts["missing"] < counts["pairs"]:
        return "there is no pair that both it and the voters decided"
    if counts["unreadable"]:
        return "none of its values is a score or a verdict (--alias VALUE=model_a, model_b or tie)"
    if counts["not_joined"]:
        return "none of its records has the text, the id or the prompt and models of a voted pair"
    return "it has no values"


def _as_votes(pairs: pl.DataFrame) -> tuple[Votes, Votes]:
    """The pairs as the voters decided them, and as the scorer did."""
    voters, scorer = (pairs.with_columns(winner=as_winner(call)) for call in (MAJORITY, CALL))
    return Votes(voters), Votes(scorer)


def _share(name: str, pairs: pl.DataFrame, hit: pl.Expr) -> Iterator[Metric]:
    known = pairs.with_columns(hit=hit).drop_nulls("hit")
    if len(known):
        share = clusters_of(known).share(known["hit"].to_numpy())
        yield Metric(name, *share, known["item"].n_unique())


def _gap(name: str, pairs: pl.DataFrame, ours: pl.Expr, theirs: pl.Expr) -> Iterator[Metric]:
    """How much more often the first holds than the second, on the pairs that have both."""
    known = pairs.select("prompt", "pair", ours=ours, theirs=theirs).drop_nulls(["ours", "theirs"])
    if len(known):
        stacked = known.unpivot(["ours", "theirs"], index=["prompt", "pair"], value_name="hit")
        gap = gaps(stacked, {name: pl.col("hit")}, "variable", [("ours", "theirs")]).row(
            0, named=True
        )
        n = known["pair"].n_unique()
        yield Metric(
            name, gap["difference"], gap["low"], gap["high"], n, gap["p"] if n >= ENOUGH else None
        )


def _agreement(pairs: pl.DataFrame) -> dict[str, pl.Expr]:
    hits: dict[str, pl.Expr] = {"accuracy": AGREES}
    if "b_token_count" in pairs.columns:
        lead = (pl.col("a_token_count") - pl.col("b_token_count")) * MAJORITY
        hits["accuracy_longer_won"] = pl.when(lead > 0).then(AGREES)
        hits["accuracy_shorter_won"] = pl.when(lead < 0).then(AGREES)
    return hits


def _accuracy(compared: pl.DataFrame) -> Iterator[Metric]:
    """The three accuracies always have a row, which is empty where no pair fits."""
    hits = _agreement(compared)
    for name in ("accuracy", "accuracy_longer_won", "accuracy_shorter_won"):
        found = _share(name, compared, hits[name]) if name in hits else iter(())
        yield next(found, Metric(name, np.nan, None, None, 0))


def _style_calls(voted: Voted, style: Evaluation | None) -> pl.DataFrame | None:
    """The side that the better style-only model picks, without having seen the pair's prompt."""
    if style is None:
        return None
    margins = pl.DataFrame({"row": style.rows, "margin": style.held_out[style.best]})
    votes = voted.votes.select("row", "item", "turn").join(margins, on="row", maintain_order="left")
    # Where style cannot choose, the pair's number does, which is right half of the time.
    toss = (pl.first("item") * _GOLDEN_RATIO % 1 - 0.5).sign()
    lean = (pl.col("margin") * pl.col("turn")).mean().round(9).sign()
    return votes.group_by("item").agg(style=pl.when(lean != 0).then(lean).otherwise(toss))


def _gain(compared: pl.DataFrame, style_calls: pl.DataFrame | None) -> Iterator[Metric]:
    if style_calls is not None:
        pairs = compared.join(style_calls, on="item", maintain_order="left")
        yield from _share("style_only_accuracy", pairs, pl.col("style") == MAJORITY)
        yield from _gap("gain_over_style", pairs, AGREES, pl.col("style") == MAJORITY)


def _as_shown(verdicts: Verdicts) -> pl.DataFrame:
    """A row for each verdict that is no tie, with the side that the scorer saw first as A."""
    pairs = verdicts.pairs.drop("call")
    rows = verdicts.by_order.join(pairs, on="item", maintain_order="left").filter(CALL != 0)
    sides = {"model_a": "model_b"} | {c: f"b{c[1:]}" for c in rows.columns if c.startswith("a_")}
    sides |= {b: a for a, b in sides.items()}
    is_turned = pl.col("first").eq_missing(-1.0)
    return rows.with_columns(
        *(pl.when(is_turned).then(other).otherwise(own).alias(own) for own, other in sides.items()),
        pl.col("call", "majority") * pl.col("first").fill_null(1.0),
        swapped=pl.when(pl.col("first").is_null()).then(False),
    )


def _leanings(shown: pl.DataFrame) -> Iterator[Metric]:
    """The scorer's taste for each style feature and position, and its excess over the voters'."""
    if shown.is_empty():
        return
    voters, scorer = _as_votes(shown)
    features = scorer.measured(STYLE)
    if not shown["first"].has_nulls():
        features.append(POSITION)
    adjusted = _adjusted(voters, scorer, features) if features else {}
    both = scorer.frame.with_columns(voted=voters.frame["winner"])
    for name in features:
        yield from _share(f"{name}_win_rate", both, more_won(name))
        for gap in _gap(f"{name}_win_rate_gap", both, more_won(name), more_won(name, "voted")):
            yield gap._replace(p=None) if name in adjusted else gap  # one test for each feature
        yield from adjusted.get(name, ())


def _adjusted(voters: Votes, scorer: Votes, features: list[str]) -> dict[str, list[Metric]]:
    """The same fit for both, with the models and the other features held fixed."""
    try:
        theirs, ours = (effects.adjust(votes, features) for votes in (voters, scorer))
    except NotApplicableError:
        return {}
    if theirs.obstacle() or ours.obstacle():
        return {}
    tastes = {
        metric: {row["feature"]: row for row in fit.table().to_dicts()}
        for metric, fit in (("voters_effect", theirs), ("effect", ours))
    }
    n, found = scorer.frame["item"].n_unique(), {}
    for name in (name for name in ours.scales if name in theirs.scales):
        picks = (fit.slope(name, ours.scales[name])[:, None] for fit in (ours, theirs))
        gap = effects.differences(ours, next(picks), theirs, next(picks)).row(0, named=True)
        found[name] = [
            Metric(f"{name}_excess", gap["difference"], gap["low"], gap["high"], n, gap["p"])
        ]
        for metric, rows in tastes.items() if name != POSITION else ():
            value, low, high = (rows[name][column] for column in ("coefficient", "low", "high"))
            found[name].insert(0, Metric(f"{name}_{metric}", value, low, high, n))
    return found


def _position_effect(shown: pl.DataFrame) -> Iterator[Metric]:
    """On all of the scorer's verdicts, since this needs no vote."""
    if shown.is_empty() or shown["first"].has_nulls():
        return
    votes = _as_votes(shown)[1]
    with suppress(NotApplicableError):
        fitted = effects.adjust(votes, [*votes.measured(STYLE), POSITION]).table()
        fitted = fitted.filter(feature=POSITION).drop_nulls("coefficient")
        for value, low, high, p in fitted["coefficient", "low", "high", "p"].rows():
            yield Metric("position_effect", value, low, high, shown["item"].n_unique(), p)


def _net_of_noise(compared: pl.DataFrame) -> Iterator[Metric]:
    """Each one's taste for style, with the other's call held fixed.

    A scorer that shares the voters' taste shows an excess if it errs less than they do, and a
    shortfall if it errs more. The first vanishes at equal score, and the second at equal vote.
    """
    fits = {"score": (MAJORITY, pl.coalesce("margin", "call"), -1), "vote": (CALL, MAJORITY, 1)}
    for held, (outcome, other, sign) in fits.items():
        frame = compared.with_columns(
            other.alias(covariate_column(held)), winner=as_winner(outcome)
        )
        votes = Votes(frame, (held,))
        if not len(votes) or not (style := votes.measured(STYLE)):
            return
        with suppress(NotApplicableError):
            fit = effects.adjust(votes, [*style, held])
            if held in fit.scales and not fit.obstacle():
                fitted = fit.table().drop_nulls("coefficient").filter(pl.col("feature") != held)
                for name, value, *ends in fitted["feature", "coefficient", "low", "high"].rows():
                    low, high = sorted(sign * end for end in ends)
                    metric = f"{name}_excess_at_equal_{held}"
                    yield Metric(metric, sign * value, low, high, len(fit.rows))


def _both_orders(verdicts: Verdicts) -> Iterator[Metric]:
    """These need no vote: with both orders, a fair judge picks the first side half of the time."""
    pairs = verdicts.pairs.filter(orders=2)
    yield from _share("consistency", pairs, pl.col("consistent"))
    calls = verdicts.by_order.join(pairs.drop("call"), on="item", maintain_order="left")
    calls = calls.filter(CALL != 0).drop_nulls("first").with_columns(hit=pl.col("first") == CALL)
    if len(calls):
        hits, clusters = calls["hit"].cast(pl.Float64).to_numpy(), clusters_of(calls)
        value, low, high = (share - 0.5 for share in clusters.share(hits))
        p = p_of_even_split(hits, clusters)
        yield Metric("position_bias", value, low, high, calls["item"].n_unique(), p)


def _self_preference(compared: pl.DataFrame) -> Iterator[Metric]:
    own = pl.col("own")
    yield from _share("own_model_win_rate", compared, own == CALL)
    yield from _gap("self_preference", compared, own == CALL, own == MAJORITY)


def _between(verdicts: Sequence[Verdicts]) -> pl.DataFrame | None:
    rows = []
    for n, first in enumerate(verdicts):
        for second in verdicts[n + 1 :]:
            hits = _agreement(first.pairs)
            theirs = second.pairs.select(**{f"other_{name}": hit for name, hit in hits.items()})
            both = first.pairs.hstack(theirs)
            for name, hit in hits.items():
                found = _gap(name, both, hit, pl.col(f"other_{name}"))
                rows += [(first.scorer.name, second.scorer.name, *gap) for gap in found]
    if not rows:
        return None
    table = pl.DataFrame(rows, {"scorer": pl.String, "other": pl.String, **_METRICS}, orient="row")
    by_metric = table.rename({"value": "difference"}).partition_by("metric")
    return pl.concat(map(grouping.corrected, by_metric))


def _rows(voted: Voted, verdicts: Verdicts) -> pl.DataFrame:
    """Each record with the verdict on its pair. The pair's first record has its rank."""
    pairs = verdicts.pairs.select(
        "item", "call", "margin", "majority", "confidence", "lead", agrees=AGREES
    )
    against = pairs.filter(~pl.col("agrees")).sort(
        "confidence", "lead", "item", descending=[True, True, False]
    )
    ranks = against.select("item", rank=pl.int_range(1, pl.len() + 1))
    records = voted.votes.filter(pl.col("source_row").is_first_distinct())
    rows = records.select(*IDENTITY, "item", "source_row", "turn", "winner")
    for table in (pairs, ranks):
        rows = rows.join(table, on="item", how="left", maintain_order="left")
    turn, is_first = pl.col("turn"), pl.col("item") == pl.col("source_row")
    return rows.select(
        *IDENTITY,
        pl.lit(verdicts.scorer.name).alias("scorer"),
        "winner",
        majority=as_winner(pl.when(MAJORITY != 0).then(MAJORITY * turn)),
        verdict=as_winner(CALL * turn),
        margin=pl.col("margin") * turn,
        agrees="agrees",
        confidence="confidence",
        disagreement_rank=pl.when(is_first).then("rank"),
    )
