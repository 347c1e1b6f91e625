"""What the weights remove, and what they cost."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from turnscope.methods.preference.covariates import Covariates
from turnscope.methods.preference.part import Row
from turnscope.methods.preference.repair import MAX_WEIGHT, Repair
from turnscope.methods.preference.report.passage import Passage, Scope
from turnscope.methods.preference.report.wording import chance, effect, feature_name, side_with_more
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.wording import count, estimate, listing, number, percent
from turnscope.stats.pooling import SMALL_GROUP


def present(repair: Repair, scope: Scope) -> Passage:
    pairs, finding = repair.stages, _finding(repair)
    figure = charts.dots(
        "preference_repair",
        "The win chance of the side with more of a feature, all else equal.",
        {
            title: [(feature_name(name), *_chances(rows[n])) for name, rows in pairs.items()]
            for n, title in enumerate(("Before", "After weighting"))
        },
        Axis("Win chance", percent=True, reference=0.5),
    )
    header = ["Feature", "Before", "After", "Log-odds per SD, before", "After"]
    cells = [
        [feature_name(name), *map(chance, stages), *map(effect, stages)]
        for name, stages in pairs.items()
    ]
    block = Block(
        "Repair",
        finding,
        [figure],
        [Table(header, cells, "All else equal", "repair"), _as_voted(repair)],
        "A vote that style alone would have predicted weighs less, and one that went against style "
        f"more; together they are worth {repair.effective_battles:,.0f} unweighted votes, the "
        "effective sample. Longer answers may still win more often afterwards, where stronger "
        "models write them. --export FILE writes the source records with their weights.",
    )
    return Passage([finding], [block], list(_warnings(repair)))


def _as_voted(repair: Repair) -> Table:
    cells = [
        [feature_name(feature), f"{votes:,}", percent(before), percent(after)]
        for feature, votes, before, after in repair.win_rates.rows()
        if votes >= SMALL_GROUP
    ]
    caption = "What a trainer sees: the share of votes won by the side with more"
    return Table(["Feature", "Votes", "Unweighted", "Weighted"], cells, caption, "repair_check")


def present_covariates(found: Covariates, scope: Scope) -> Passage:
    following = found.table.filter("follows").sort(pl.col("correlation").abs(), descending=True)
    said = [_follows(own, found.unadjusted) for own in following.partition_by("covariate")]
    cells = [
        [
            row["covariate"],
            feature_name(row["feature"]),
            estimate(row["correlation"], row["low"], row["high"]),
        ]
        for row in found.table.to_dicts()
    ]
    block = Block(
        "Covariates against style",
        " ".join(said) or "No covariate clearly follows style.",
        tables=[
            Table(
                ["Covariate", "Feature", "Correlation"], cells, source="covariates", text_columns=2
            )
        ],
        reading="A covariate should measure quality alone. If it rewards length itself, a long "
        "answer that scores no better than a short one is the worse of the two, and holding the "
        "score fixed makes length look like a handicap. A reward model's score belongs in "
        "--scorer.",
    )
    return Passage(said, [block])


def _follows(own: pl.DataFrame, unadjusted: pl.DataFrame | None) -> str:
    name, feature, correlation = own["covariate", "feature", "correlation"].row(0)
    said = (
        f"The covariate {name} itself follows {feature_name(feature)} (correlation "
        f"{number(correlation, 2)}), so holding it fixed may hide or reverse that effect."
    )
    if unadjusted is not None:
        for row in unadjusted.filter(feature=feature).drop_nulls("coefficient").to_dicts():
            said += f" Without it, {side_with_more(feature)} has a win chance of {chance(row)}."
    return said


def _chances(row: Row) -> tuple[float, float, float]:
    return row["win_chance"], row["chance_low"], row["chance_high"]


def _finding(repair: Repair) -> str:
    reweighting = f"Reweighting {count(repair.battles, 'decided vote')}"
    keeps = f"keeps {percent(repair.effective_battles / repair.battles, 0)} of the effective sample"
    if not (name := repair.clearest):
        return f"No style effect is clear enough to call for repair. {reweighting} {keeps}."
    old, new = (percent(row["win_chance"], 0) for row in repair.stages[name])
    change = f"takes the win chance of {side_with_more(name)}, all else equal, from {old} to {new}"
    return f"{reweighting} {change}, and {keeps}."


def _warnings(repair: Repair) -> Iterator[str]:
    voted = {row["feature"]: row for row in repair.win_rates.to_dicts()}
    if aside := repair.set_aside:
        rates = voted[aside.feature]
        yield (
            f"The repair did not hold --covariate {listing(aside.covariates)} fixed, since it "
            f"follows {feature_name(aside.feature)}. With it, the weights would have put a bias "
            f"in, taking the share of votes won by {side_with_more(aside.feature)} from "
            f"{percent(rates['before'], 0)} to {percent(aside.win_rate, 0)}; without it, to "
            f"{percent(rates['after'], 0)}."
        )
    for row in repair.skewed[:1]:
        yield (
            f"The repair weights take the share of votes won by {side_with_more(row['feature'])} "
            f"from {percent(row['before'], 0)} to {percent(row['after'], 0)}, and not to even. "
            "They remove only the voters' taste for style, and leave what comes from which models "
            "write that way, or from a covariate. For an even split, use --export-as trl --balance."
        )
    if not repair.controlled and not aside:
        yield (
            "With no models or covariates to hold fixed, the repair weights may remove quality "
            "along with style. --covariate takes a measure of quality, but only one that does not "
            "itself reward style will do."
        )
    if repair.capped:
        yield (
            f"The weights of {count(repair.capped, 'vote')} were capped at {MAX_WEIGHT:g}, so some "
            "of the style effect remains."
        )
