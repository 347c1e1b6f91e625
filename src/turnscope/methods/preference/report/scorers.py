"""How far a judge or a reward model can stand in for the voters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from turnscope.methods.preference.contrasts import POSITION, STYLE
from turnscope.methods.preference.part import ENOUGH, Row
from turnscope.methods.preference.report.leaderboard import largest_shifts, shifts_figure
from turnscope.methods.preference.report.passage import VOTES, Passage, Scope
from turnscope.methods.preference.report.wording import (
    feature_name,
    points,
    rate,
    share,
    share_digits,
    side_with_more,
    signed,
    slug,
)
from turnscope.methods.preference.scorers.audit import Audit, Scorers
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import equals, linked
from turnscope.report.wording import MISSING, count, digits_beside_gap, listing, number, percent
from turnscope.stats.pooling import SMALL_GROUP

LISTED = 10  # disagreements; rows/disagreements has them all
_MOST_LEADS = 2
_TITLE = "Scorers against the voters"
_ACCURACIES = {
    "accuracy": "All pairs",
    "accuracy_longer_won": "Voters chose the longer",
    "accuracy_shorter_won": "Voters chose the shorter",
}
_SIDES = {"model_a": "A", "model_b": "B"}


def present(found: Scorers, scope: Scope) -> Passage:
    warnings = [text for audit in found.audits for text in _warnings(audit)]
    audits = [audit for audit in found.audits if audit.coverage["compared"]]
    if not audits:
        return Passage([], [], warnings)
    findings = [_finding(audit, scope) for audit in audits]
    blocks = [_overview(audits, found)]
    for audit, finding in zip(audits, findings, strict=True):
        blocks += _details(audit, finding, scope)
    leads = [_lead(*pair) for pair in zip(audits[:_MOST_LEADS], findings, strict=False)]
    return Passage([*findings, blocks[0].finding], blocks, warnings, leads)


def _lead(audit: Audit, finding: str) -> Lead:
    overall, length = audit.metrics["accuracy"], _excess(audit, "length")
    if overall["pairs"] < ENOUGH:
        return Lead.of(VOTES, Priority.ASKED_FOR, finding, "Scorer", _TITLE)
    headline = f"“{audit.name}” agrees with the voters on {percent(overall['value'], 0)} of pairs"
    if length and length["real"] and not any(_may_be_noise(audit, "length")):
        headline += f", and rewards length {'more' if length['value'] > 0 else 'less'} than they do"
    return Lead(VOTES, Priority.ASKED_FOR, f"{headline}.", finding, "Scorer", _TITLE)


def _share(row: Row | None) -> str:
    if row is None or row["value"] is None:
        return MISSING
    hits = round(row["value"] * row["pairs"])
    return rate(hits, row["pairs"], row["value"], row["low"], row["high"])


def _ends(row: Row) -> tuple[float, float | None, float | None]:
    return row["value"], row["low"], row["high"]


def _finding(audit: Audit, scope: Scope) -> str:
    metrics = audit.metrics
    overall, longer, shorter = (metrics[name] for name in _ACCURACIES)
    least, has_rate = _digits_beside_gain(audit), overall["pairs"] >= SMALL_GROUP
    agreed = share(*_ends(overall), least=least) if has_rate else audit.coverage["agreed"]
    said = f"{audit.name} agrees with the voters on {agreed}"
    said += f" of {count(overall['pairs'], 'pair')} that both decided"
    if min(longer["pairs"], shorter["pairs"]) >= ENOUGH:
        said += (
            f": {percent(longer['value'], 0)} where they chose the longer answer, and "
            f"{percent(shorter['value'], 0)} where they chose the shorter"
        )
    sentences = [f"{said}."]
    if overall["pairs"] >= ENOUGH:
        sentences += [*_gain(audit, least), *_style(audit), *_position(audit), *_own_model(audit)]
    own, wrong = equals("disagreements.scorer", audit.name), audit.rows["disagreement_rank"].count()
    return linked(" ".join(sentences), scope.battles(wrong, own, label="its disagreements"))


def _digits_beside_gain(audit: Audit) -> int:
    """For the two accuracies, where the gain over style is stated and is their difference."""
    overall, gain = audit.metrics["accuracy"], audit.metrics.get("gain_over_style")
    if not gain or not audit.is_real("gain_over_style") or gain["pairs"] != overall["pairs"]:
        return 0
    shares = overall["value"], audit.metrics["style_only_accuracy"]["value"]
    usual = share_digits(overall["low"], overall["high"]), 0
    return digits_beside_gap(shares, usual, gain["value"], 0)


def _gain(audit: Audit, least: int) -> Iterator[str]:
    if gain := audit.metrics.get("gain_over_style"):
        style = percent(audit.metrics["style_only_accuracy"]["value"], least)
        if gain["pairs"] != audit.metrics["accuracy"]["pairs"]:
            style += f" of the {count(gain['pairs'], 'pair')} that it was tried on"
        if not audit.is_real("gain_over_style"):
            yield f"That is not clearly better than style alone, which gets {style}."
        else:
            how = "better" if gain["value"] > 0 else "worse"
            yield f"That is {_points(gain['value'])} {how} than style alone ({style})."


def _points(gap: float) -> str:
    return points(abs(gap), None, None, sign=False)


def _excess(audit: Audit, feature: str) -> Row | None:
    """The one test of a feature: all else equal where that can be fitted, and else as voted."""
    return audit.metrics.get(f"{feature}_excess") or audit.metrics.get(f"{feature}_win_rate_gap")


def _picks(audit: Audit, won: str, gap: str) -> str:
    """Such as "in 81% of pairs, the voters in 52%"."""
    ours, more = audit.metrics[won]["value"], audit.metrics[gap]["value"]
    return f"in {percent(ours, 0)} of pairs, the voters in {percent(ours - more, 0)}"


def _style(audit: Audit) -> Iterator[str]:
    tested = {name: row for name in STYLE if (row := _excess(audit, name)) and row["p"] is not None}
    real = {name: row for name, row in tested.items() if row["real"]}
    if not any(f"{name}_excess" in audit.metrics for name in real) and "length" in real:
        real = {"length": real["length"]}  # with nothing held fixed, the others follow length
    if tested and not real:
        yield "It rewards no style feature clearly more or less than they do."
    for how, sign in (("more", 1), ("less", -1)):
        if names := [name for name, row in real.items() if row["value"] * sign > 0]:
            first = names[0]
            picks = _picks(audit, f"{first}_win_rate", f"{first}_win_rate_gap")
            said = f"It rewards {listing(map(feature_name, names))} {how} than they do"
            yield f"{said}: it picks {side_with_more(first)} {picks}."
            yield from _may_be_noise(audit, first)


def _may_be_noise(audit: Audit, feature: str) -> Iterator[str]:
    """A caveat where the scorer may only be a sharper, or a blunter, copy of the voters."""
    names = ("effect", "voters_effect", "excess")
    effect, voters, excess = (audit.metrics.get(f"{feature}_{name}") for name in names)
    if not (effect and voters and excess):
        return
    theirs = voters["value"]
    if min(taste[end] * theirs for taste in (effect, voters) for end in ("low", "high")) <= 0:
        return  # they have no clear taste, or it does not clearly share it
    is_sharper = theirs * excess["value"] > 0
    left = audit.metrics.get(f"{feature}_excess_at_equal_{'score' if is_sharper else 'vote'}")
    if left and not (left["low"] > 0 if excess["value"] > 0 else left["high"] < 0):
        noise = "less" if is_sharper else "more"
        yield f"That need not be a bias: a scorer with their taste and {noise} noise would too."


def _position(audit: Audit) -> Iterator[str]:
    metrics = audit.metrics
    if bias := metrics.get("position_bias"):
        first = share(*(None if end is None else end + 0.5 for end in _ends(bias)))
        verdict = "a position bias" if bias["real"] else "no clear position bias"
        yield (
            f"Shown both orders, it gives the same verdict on {_share(metrics['consistency'])} of "
            f"{count(metrics['consistency']['pairs'], 'pair')}, and picks the first side in "
            f"{first}: {verdict}."
        )
    elif (excess := _excess(audit, POSITION)) and excess["p"] is not None:
        # Leaning the way the voters do may be right, and being fairer than they are is no bias.
        own = metrics.get("position_effect", excess)
        side = "first" if own["value"] > 0 else "second"
        picks = f"it picks the first {_picks(audit, 'position_win_rate', 'position_win_rate_gap')}"
        if own["real"] and excess["real"] and own["value"] * excess["value"] > 0:
            yield f"It has a position bias, to the {side} side: {picks}."
        elif own["real"]:
            yield f"It leans to the {side} side, but not clearly more than they do: {picks}."
        else:
            yield "It shows no clear position bias."


def _own_model(audit: Audit) -> Iterator[str]:
    if (gap := audit.metrics.get("self_preference")) and gap["p"] is not None:
        how = "no clear difference"
        if gap["real"]:
            how = "it favours its own" if gap["value"] > 0 else "it is harder on its own"
        picks = _picks(audit, "own_model_win_rate", "self_preference")
        yield f"Where its own model wrote one side, it picks that {picks}: {how}."


def _overview(audits: Sequence[Audit], found: Scorers) -> Block:
    series = {
        audit.name: [(title, *_ends(audit.metrics[name])) for name, title in _ACCURACIES.items()]
        for audit in audits
    }
    figure = charts.dots(
        "preference_scorers",
        "Agreement with the voters, with 95% intervals.",
        series,
        Axis("Accuracy", percent=True, reference=0.5),
    )
    cells = [
        [
            audit.name,
            f"{audit.coverage['compared']:,}",
            *(_share(audit.metrics[name]) for name in _ACCURACIES),
            points(*_ends(gain)) if (gain := audit.metrics.get("gain_over_style")) else MISSING,
        ]
        for audit in audits
    ]
    header = ["Scorer", "Pairs", "Accuracy", "Longer chosen", "Shorter chosen", "Over style alone"]
    tables = [Table(header, cells, source="scorers")]
    finding = ""
    if found.gaps is not None:
        gaps = found.gaps.filter(metric="accuracy")
        finding = _ranking(found, gaps)
        cells = [
            [
                f"{row['scorer']} minus {row['other']}",
                f"{row['pairs']:,}",
                points(row["difference"], row["low"], row["high"]),
                "yes" if row["real"] else "no",
            ]
            for row in gaps.to_dicts()
        ]
        header = ["Scorers", "Pairs in common", "Gap in accuracy", "Beyond chance"]
        tables.append(Table(header, cells, source="scorer_gaps"))
    return Block(
        _TITLE,
        finding,
        [figure],
        tables,
        "Each pair of responses counts once, for the side that over half of its voters chose. A "
        "pair that the scorer ties, lacks or decides by order is left out, and is never counted "
        "as wrong. A scorer that does well only where the longer answer was chosen has learned "
        "length.",
    )


def _ranking(found: Scorers, gaps: pl.DataFrame) -> str:
    if not found.leader:
        return "No scorer is clearly the most accurate."
    own = gaps.filter((pl.col("scorer") == found.leader) | (pl.col("other") == found.leader))
    leads = (
        f"{_points(gap)} ahead of {b if a == found.leader else a}"
        for a, b, gap in own["scorer", "other", "difference"].rows()
    )
    return f"{found.leader} is the most accurate scorer: {listing(leads)}, on the same pairs."


def _details(audit: Audit, finding: str, scope: Scope) -> Iterator[Block]:
    metrics, name = audit.metrics, audit.name
    shares = {feature: metrics.get(f"{feature}_win_rate") for feature in (*STYLE, POSITION)}
    features = [feature for feature, row in shares.items() if row and row["pairs"] >= SMALL_GROUP]
    cells = []
    for feature in features:
        won, gap = metrics[f"{feature}_win_rate"], metrics[f"{feature}_win_rate_gap"]
        fitted = (metrics.get(f"{feature}_{column}") for column in ("effect", "excess"))
        cells.append(
            [
                feature_name(feature),
                f"{won['pairs']:,}",
                percent(won["value"], 0),
                percent(won["value"] - gap["value"], 0),
                *(signed(*_ends(row)) if row else MISSING for row in fitted),
            ]
        )
    figure = charts.dots(
        f"preference_scorer_{slug(name)}",
        f"How much more than the voters “{name}” rewards each feature, all else equal.",
        [(feature_name(f), *_ends(row)) for f in features if (row := metrics.get(f"{f}_excess"))],
        Axis("Log-odds per SD", reference=0),
    )
    figures = [figure]
    if audit.ratings is not None:
        figures.append(
            shifts_figure(f"scorer_moves_{slug(name)}", audit.ratings, "the voters", name)
        )
        finding = (
            f"{finding} {largest_shifts(audit.ratings, 'With its verdicts in place of theirs')}"
        )
    header = [
        "Side with more",
        "Pairs",
        "It picks",
        "Voters pick",
        "Its effect",
        "Over the voters'",
    ]
    yield Block(
        f"What “{name}” rewards",
        finding,
        figures,
        [Table(header, cells, source="scorers")],
        "Effects are in log-odds per SD, with the models and the other features held fixed. A "
        "scorer that errs less than the voters sharpens every taste that it shares with them, and "
        "spreads the ratings further apart; one that errs more does the opposite.",
    )
    wrong = audit.rows.drop_nulls("disagreement_rank").sort("disagreement_rank")
    if len(wrong):
        yield _disagreements(audit, wrong, scope)


def _disagreements(audit: Audit, wrong: pl.DataFrame, scope: Scope) -> Block:
    cells = [
        [row["id"], _SIDES[row["majority"]], _SIDES[row["verdict"]], number(row["confidence"], 2)]
        for row in wrong.head(LISTED).to_dicts()
    ]
    where = equals("disagreements.scorer", audit.name)
    return Block(
        f"Where {audit.name} most confidently disagrees",
        linked(f"It disagrees on {count(len(wrong), 'pair')}.", scope.battles(len(wrong), where)),
        tables=[Table(["Id", "Voters", "Scorer", "Confidence"], cells)],
        reading="Confidence is the gap between its two scores, or else the number of orders in "
        "which it said so; among equals, the pairs with the firmest majority come first. These are "
        "its worst errors, or the voters'. To read them: turnscope find RUN --unit battle --where "
        f'"{where}" --sort=disagreements.disagreement_rank',
        folded=True,
        example_id=wrong["id"][0],
    )


def _warnings(audit: Audit) -> Iterator[str]:
    counts, name = audit.coverage, f"--scorer {audit.name}"
    reasons = {
        "missing": "has no value for",
        "ties": "ties on",
        "order_dependent": "changes sides with the order on",
    }
    if left_out := [f"{words} {counts[key]:,}" for key, words in reasons.items() if counts[key]]:
        yield (
            f"{name} {listing(left_out)} of {count(counts['pairs'], 'pair')}. Those are left out "
            "of its accuracy, not counted as wrong."
        )
    if n := counts["not_joined"]:
        yield f"{name}: {count(n, 'record')} did not join to any voted pair, and played no part."
    if n := counts["unreadable"]:
        words = listing(f'"{word}"' for word in audit.unreadable_words)
        examples = f", such as {words}" if words else ""
        yield (
            f"{name}: {count(n, 'value')} could not be read as a score or a verdict{examples}. "
            "Name another spelling with --alias VALUE=model_a, model_b or tie."
        )
    if audit.own_model_unseen:
        yield f'{name}: its model "{audit.own_model_unseen}" wrote no side of any pair.'
    accuracy, steady = audit.metrics["accuracy"], audit.metrics.get("consistency")
    if accuracy["high"] is not None and accuracy["high"] < 0.5:
        yield f"{name} does worse than a coin. Check that its sides, or its sign, are not reversed."
    elif (
        steady
        and steady["high"] is not None
        and steady["high"] < 0.5
        and not audit.is_real("position_bias")
    ):
        yield (
            f"{name} mostly contradicts itself between the orders. A verdict on the other order "
            "must name the sides as the judge then saw them."
        )
