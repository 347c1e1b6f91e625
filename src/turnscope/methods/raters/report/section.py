"""An agreement study as a section of the report."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from turnscope.methods.raters.analyse import Study
from turnscope.methods.raters.report.regressions import regression_blocks
from turnscope.methods.raters.votes import LEAST_RATINGS
from turnscope.report import charts
from turnscope.report.charts import Axis, Point
from turnscope.report.components import Block, Section, Table
from turnscope.report.page import Chapter
from turnscope.report.wording import count, estimate, percent_estimate

MOST_ROWS = 15
COEFFICIENT, SHARE = Axis(reference=0), Axis(percent=True, low=0)
RELIABLE, TENTATIVE = 0.8, 0.667
NAMES = {
    "fleiss_kappa": "Fleiss' kappa",
    "fleiss_kappa_equal_counts": "Fleiss' kappa, equal counts only",
    "alpha_nominal": "Krippendorff's alpha, nominal",
    "alpha_ordinal": "Krippendorff's alpha, ordinal",
    "alpha_interval": "Krippendorff's alpha, interval",
    "alpha_ratio": "Krippendorff's alpha, ratio",
    "alpha_harm": "Alpha, harm against none",
    "cohen_kappa": "Cohen's kappa",
    "cohen_kappa_linear": "Cohen's kappa, linear",
    "cohen_kappa_quadratic": "Cohen's kappa, quadratic",
    "randolph_kappa": "Randolph's kappa",
    "raw_agreement": "Raw agreement",
}
LIMITS = (
    "Agreement is not accuracy: raters can share a mistake, and disagreement can be a real "
    "difference of view.",
    "Kappa and alpha fall when one label dominates, so read them beside the labels' shares.",
    "Intervals allow for the choice of items, not of raters.",
)


def chapter(study: Study, reading: str, warnings: list[str]) -> Chapter:
    """`reading` says how the table was read."""
    ratings = study.ratings
    who = f" by {len(ratings.raters):,} raters" if len(ratings.raters) else ""
    intro = f"{len(ratings.item):,} ratings of {len(ratings.items):,} items{who}."
    leading, regressions = [_overall(study), _votes(study)], regression_blocks(study)
    blocks = [*leading, *_labels(study), *regressions, *_raters(study)]
    limits = [*LIMITS, "The regressions show associations, not causes."] if regressions else LIMITS
    findings = [block.finding for block in [*leading, *regressions]]
    findings[0] = f"{intro} {findings[0]}"
    section = Section("Rater agreement", f"{intro} Read with {reading}.", blocks, limits)
    return Chapter("agreement", findings, warnings, [section])


def coefficient_rows(table: pl.DataFrame) -> list[list[str]]:
    return [
        [NAMES[row["statistic"]], _stated(row), f"{row['items']:,}"] for row in table.to_dicts()
    ]


def _stated(row: dict[str, Any]) -> str:
    return estimate(row["value"], row["low"], row["high"], 3)


def _overall(study: Study) -> Block:
    table, level = study.tables["agreement"], study.ratings.scale.level
    found = table.rows_by_key("statistic", named=True, unique=True)
    alpha, kappa, raw = found[f"alpha_{level}"], found["fleiss_kappa"], found["raw_agreement"]
    finding = f"Two ratings of an item matched {raw['value']:.0%} of the time. "
    if alpha["value"] is None:
        finding += f"Kappa and alpha are undefined: {alpha['reason']}."
    else:
        finding += (
            "On a scale where guessing gives 0 and perfect agreement 1, Fleiss' kappa is "
            f"{_stated(kappa)} and {level} alpha {_stated(alpha)}"
            f"{_verdict(alpha['low'], alpha['high'])}."
        )
    points = [
        Point(NAMES[name], row["value"], row["low"], row["high"])
        for name, row in found.items()
        if row["value"] is not None and name != "raw_agreement"
    ]
    return Block(
        "How far do the raters agree?",
        finding,
        [
            charts.dots(
                "agreement", "Agreement beyond chance, with 95% intervals.", points, COEFFICIENT
            )
        ],
        [
            Table(
                ["Statistic", "Value (95% interval)", "Items"],
                coefficient_rows(table),
                "",
                "agreement",
            )
        ],
        "1 is perfect agreement and 0 is what guessing would give. Krippendorff asks for an alpha "
        f"of {RELIABLE} before relying on one rater's labels, and {TENTATIVE} for tentative "
        "conclusions. Randolph's kappa takes guessing to be uniform over the labels.",
    )


def _verdict(low: float | None, high: float | None) -> str:
    """By Krippendorff's thresholds, where the whole interval lies on one side of them."""
    if low is not None and low >= RELIABLE:
        return ": high enough to rely on one rater's labels"
    if high is not None and high < TENTATIVE:
        return ": too low to rely on one rater's labels"
    return ""


def _votes(study: Study) -> Block:
    types = study.tables["agreement_types"]
    unanimous, majority, split = types["items"]
    finding = (
        f"The raters were unanimous on {count(unanimous, 'item')}, had a majority on {majority:,}, "
        f"and were split on {split:,}. A split item has no label."
    )
    rows = [
        [kind.capitalize(), f"{n:,}", percent_estimate(*rest)]
        for kind, n, *rest in types.iter_rows()
    ]
    if "harm" in study.items.columns:
        harm = study.items["harm"]
        finding += f" Most raters saw some harm in {harm.sum():,} of {len(harm):,} items"
        finding += f", and {harm.null_count():,} were tied." if harm.null_count() else "."
    return Block(
        "What do the votes add up to?",
        finding,
        tables=[Table(["Type", "Items", "Share (95% interval)"], rows, "", "agreement_types")],
        reading="A majority is more than half of an item's ratings; see tables/majority.csv.",
    )


def _labels(study: Study) -> list[Block]:
    labels, confused = study.tables["label_agreement"].head(MOST_ROWS), study.tables["confusions"]
    if confused.is_empty():
        return []
    a, b, share = confused.select("a", "b", "share").row(0)
    kappas = labels.select("label", "kappa", "low", "high")
    pairs = [
        Point(f"{r['a']} / {r['b']}", r["share"], r["low"], r["high"])
        for r in confused.head(8).to_dicts()
    ]
    rows = [
        [
            r["label"],
            f"{r['ratings']:,}",
            f"{r['share']:.1%}",
            estimate(r["kappa"], r["low"], r["high"]),
        ]
        for r in labels.iter_rows(named=True)
    ]
    return [
        Block(
            "Which labels are hard?",
            f"The labels “{a}” and “{b}” were confused in {share:.0%} of all disagreement, and no "
            "other pair more often.",
            [
                charts.dots(
                    "label_kappa", "Kappa of each label against the rest.", kappas, COEFFICIENT
                ),
                charts.dots("confusions", "Each pair's share of all disagreement.", pairs, SHARE),
            ],
            [
                Table(
                    ["Label", "Ratings", "Share", "Kappa (95% interval)"],
                    rows,
                    "",
                    "label_agreement",
                )
            ],
            "A label with a low kappa, or a pair that is often confused, is where a codebook "
            "needs a sharper rule.",
        )
    ]


def _raters(study: Study) -> list[Block]:
    blocks = []
    if "rater_groups" in study.tables:
        rows = [
            [
                f"{r['attribute']}: {r['group']}",
                f"{r['raters']:,}",
                percent_estimate(r["share"], r["low"], r["high"]),
                estimate(r["alpha"], r["alpha_low"], r["alpha_high"]),
            ]
            for r in study.tables["rater_groups"].head(60).iter_rows(named=True)
        ]
        table = Table(["Group", "Raters", "Lone labels", "Alpha within"], rows, "", "rater_groups")
        blocks.append(Block("Groups of raters", tables=[table], folded=True))
    if study.fit and len(reliability := study.tables["raters"]["reliability"].drop_nulls()):
        same = (study.items["dawid_skene_label"] == study.items["majority_label"]).drop_nulls()
        low, middle, high = (reliability.quantile(q, "linear") for q in (0, 0.5, 1))
        finding = (
            f"By Dawid–Skene, the median rater gave the inferred label {middle:.0%} of the time "
            f"({len(reliability):,} raters, from {low:.0%} to {high:.0%}). That label matches the "
            f"majority on {same.sum():,} of {len(same):,} items."
        )
        caption = f"Raters with {LEAST_RATINGS} ratings or more, by reliability."
        heights, edges = np.histogram(reliability.clip(0, 1), bins=25, range=(0, 1))
        x = Axis("Ratings that match the inferred label", percent=True)
        blocks.append(
            Block(
                "How reliable is each rater?",
                finding,
                [
                    charts.histogram(
                        "reliability", caption, edges, heights, x, Axis("Raters", whole=True)
                    )
                ],
                reading="The model assumes one true label per item, so a consistent minority view "
                "reads as error. tables/raters.csv has every rater.",
            )
        )
    return blocks
