"""The blocks that test a comparison: effect sizes, spread, and the paper's controls."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from turnscope.methods.intensity.comparison import Comparison
from turnscope.methods.intensity.describe import ALL
from turnscope.methods.intensity.index import COMPONENTS
from turnscope.methods.intensity.report import findings
from turnscope.methods.intensity.report.overview import MEAN, figure_name
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.wording import MISSING, interval, listing, number, percent
from turnscope.stats.arrays import Floats
from turnscope.stats.pooling import SMALL_GROUP

_PAIRS = 10  # rows of a table
_BINS, _KERNEL = 80, 5
_SUBSETS = {"all": "All", "english": "English", "english_spanish": "English and Spanish"}
_SCORE = Axis("CBII", low=0, high=1)


def detail(comparison: Comparison) -> Iterator[Block]:
    if len(comparison.drawn) > 1:
        yield _effects(comparison)
    yield _spread(comparison)
    if comparison.large:
        yield _languages(comparison)
        yield _controls(comparison)
        yield _structure(comparison)
    yield _correlations(comparison)


def _effects(comparison: Comparison) -> Block:
    every = findings.oriented_effects(comparison, sorted({*comparison.large, *comparison.drawn}))
    pairs = every.head(_PAIRS)
    rows = [
        [
            row["a"],
            row["b"],
            number(row["mean_diff"]),
            interval(row["low"], row["high"]),
            MISSING if row["p"] is None else "yes" if row["real"] else "no",
            number(row["cohen_d"], 2),
            number(row["cliff_delta"], 2),
            percent(row["weightings"], 0),
        ]
        for row in pairs.iter_rows(named=True)
    ]
    header = [
        "Higher",
        "Lower",
        "Difference",
        "95% interval",
        "Beyond chance",
        "Cohen's d",
        "Cliff's delta",
        "Weightings that agree",
    ]
    caption = f"The {_PAIRS} widest of {len(every):,} gaps" if len(every) > _PAIRS else ""
    return Block(
        "How large are the differences?",
        findings.gap(comparison),
        [
            charts.dots(
                figure_name(comparison, "differences"),
                "Differences in mean CBII, with 95% intervals",
                pairs.select(
                    pl.concat_str("a", "b", separator=" − "), "mean_diff", "low", "high", "real"
                ),
                Axis("Difference in mean CBII", reference=0),
            )
        ],
        [Table(header, rows, caption, "effects", text_columns=2)],
        "Cohen's d is the gap in standard deviations: 0.2 is small and 0.8 large. Cliff's delta is "
        "how much more often a conversation of the first group outscores one of the second than "
        "the reverse. A filled dot is beyond chance, allowing for the number of pairs; the "
        "intervals make no such allowance.",
    )


def smoothed_density(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The paper's profile: an 80-bin normalised histogram under a five-bin moving average."""
    heights, edges = np.histogram(values, _BINS, (0, 1), weights=counts, density=True)
    return (edges[:-1] + edges[1:]) / 2, np.convolve(heights, np.ones(_KERNEL) / _KERNEL, "same")


def _spread(comparison: Comparison) -> Block:
    densities, steps = {}, {}
    for part in comparison.rows("distribution").partition_by("group"):
        curve = smoothed_density(part["cbii"].to_numpy(), part["n"].to_numpy())
        densities[part["group"][0]] = list(zip(*curve, strict=True))
        steps[part["group"][0]] = [(0, 0), *part.select("cbii", "cumulative").rows(), (1, 1)]
    return Block(
        "How are the scores spread?",
        figures=[
            charts.lines(
                figure_name(comparison, "density"),
                "Smoothed density",
                densities,
                _SCORE,
                Axis("Density", low=0),
                style="curve",
            ),
            charts.lines(
                figure_name(comparison, "cumulative"),
                "Cumulative distribution",
                steps,
                _SCORE,
                Axis("Conversations at or below", percent=True, low=0, high=1),
                style="steps",
            ),
        ],
        reading="CBII takes few distinct values, hence the peaks and steps: one user turn with no "
        "marker makes the leftmost. A cumulative curve that lies lower has higher scores.",
    )


def _languages(comparison: Comparison) -> Block:
    control, groups = (
        comparison.rows("language_control"),
        comparison.rows("intensity"),
    )
    control = control.with_columns(
        pl.when((pl.col("n") >= SMALL_GROUP) | (pl.col("subset") == "all")).then(
            pl.col("cbii", "low", "high")
        )
    )
    rows, mix = [], []
    for part, group in zip(control.partition_by("group"), groups.to_dicts(), strict=True):
        if group["n"] < SMALL_GROUP:
            continue
        _, english, both = part["share"]
        shares = map(percent, (group["covered"], group["uncovered"], english, both))
        rows.append([part["group"][0], *shares, *map(number, part["cbii"])])
        mix.append((part["group"][0], english, both - english, 1 - both))
    header = [
        comparison.by.capitalize(),
        "Covered by the markers",
        "Not covered",
        "English",
        "English and Spanish",
        "CBII, all",
        "CBII, English",
        "CBII, English and Spanish",
    ]
    means = {
        title: control.filter(subset=subset).select("group", "cbii", "low", "high")
        for subset, title in _SUBSETS.items()
    }
    parts = {
        title: [(row[0], row[place]) for row in mix]
        for place, title in enumerate(("English", "Spanish", "Other"), 1)
    }
    return Block(
        "Does language explain it?" if len(groups) > 1 else "Do the markers cover its languages?",
        figures=[
            charts.dots(
                figure_name(comparison, "languages"),
                "Mean CBII within languages",
                means,
                MEAN,
                grey=True,
            ),
            charts.bars(
                figure_name(comparison, "coverage"),
                "The language mix",
                parts,
                Axis("Share of conversations", percent=True, low=0, high=1),
            ),
        ],
        tables=[Table(header, rows, source="language_control", further_sources=["intensity"])],
        reading="Markers cannot match a language that they do not cover, which lowers its scores. "
        "Where a conversation's language is unknown, it is neither covered nor not covered. "
        f"A mean is shown only where {SMALL_GROUP} conversations or more are in the language.",
    )


def _controls(comparison: Comparison) -> Block:
    table = comparison.rows("thresholds")
    thresholds = table["threshold"].unique().sort().to_list()
    questions = comparison.tables["controls"].filter(control="question_level")
    once = {(row["subject"], row["metric"]): row["value"] for row in questions.to_dicts()}
    rows = []
    for part, change in zip(
        table.partition_by("group"), comparison.rows("sensitivity").to_dicts(), strict=True
    ):
        group = change["group"]
        battles = once.get((group, "battles"))
        question = [f"{number(once[group, 'cbii'])} ({battles:,.0f} battles)" if battles else "–"]
        rows.append(
            [
                group,
                *map(number, part["cbii"]),
                number(change["cbii_equal"]),
                number(change["mean_abs_diff"]),
                *(question if once else []),
            ]
        )
    header = [
        comparison.by.capitalize(),
        *(f"Threshold {t}" for t in thresholds),
    ]
    header += ["Equal weights", "Mean absolute change", *(["Each battle once"] if once else [])]
    further = ["sensitivity", *(["controls"] if once else [])]
    return Block(
        "Does it depend on the index's settings?",
        findings.robustness(comparison),
        [
            charts.lines(
                figure_name(comparison, "thresholds"),
                "The effect of the IPF threshold",
                charts.split(table, "group", "threshold", "change"),
                Axis("User turns at which IPF saturates", log=True, ticks=thresholds),
                Axis("Change in mean CBII", percent=True, reference=0),
            )
        ],
        [
            Table(
                header, rows, "Mean CBII under each control", "thresholds", further_sources=further
            )
        ],
        "The level always moves with the threshold and the weights; what matters is whether "
        "the order does.",
    )


def _structure(comparison: Comparison) -> Block:
    groups = comparison.rows("intensity").filter(pl.col("n") >= SMALL_GROUP)
    overlap = comparison.rows("overlap").sort("jaccard", descending=True, maintain_order=True)
    rows = [
        [
            row["a"],
            row["b"],
            f"{row['shared']:,}",
            number(row["jaccard"], 4),
            percent(row["a_in_b"]),
            percent(row["b_in_a"]),
        ]
        for row in overlap.filter(pl.col("shared") > 0).head(_PAIRS).iter_rows(named=True)
    ]
    header = ["First", "Second", "Shared", "Jaccard", "Of the first's", "Of the second's"]
    singles = listing(
        f"{percent(share, 0)} of {group}"
        for group, share in groups.select("group", "single_turn").rows()
    )
    scores = (*COMPONENTS, "cbii")
    shares = groups.select(f"high_{score}" for score in scores).rows()
    high = charts.grid(
        figure_name(comparison, "high_scores"),
        "Conversations that score 0.5 or more",
        groups["group"].to_list(),
        [score.upper() for score in scores],
        [[percent(share, 0) for share in row] for row in shares],
        shares,
    )
    against = charts.lines(
        figure_name(comparison, "single_turns"),
        "Single turns against mean CBII",
        charts.split(groups, "group", "single_turn", "cbii"),
        Axis("Conversations with one user turn", percent=True, low=0, high=1),
        MEAN,
        style="points",
    )
    return Block(
        "What kind of conversations are they?",
        f"Conversations with a single user turn make up {singles}."
        + (" No first prompt is shared." if len(overlap) and not rows else ""),
        [high, against] if len(groups) > 1 else [high],
        [Table(header, rows, "Identical first prompts", "overlap", text_columns=2)],
        "Equal means can come from different components. The cut-off of 0.5 is only descriptive."
        + (" Jaccard is the shared prompts as a share of all distinct ones." if rows else ""),
    )


def _correlations(comparison: Comparison) -> Block:
    table = comparison.tables["correlations"]
    overall = table.filter(group=ALL) if ALL in table["group"] else table
    rows = [
        [
            f"{row['a']} and {row['b']}".upper()
            .replace(" AND ", " and ")
            .replace("CBII_EQUAL", "its equal-weight form"),
            number(row["pearson"]),
            number(row["spearman"]),
        ]
        for row in overall.iter_rows(named=True)
    ]
    return Block(
        "Correlations within the index",
        tables=[
            Table(
                ["Pair", "Pearson", "Spearman"],
                rows,
                f"Over all {overall['n'][0]:,} conversations",
                "correlations",
            )
        ],
        reading=(
            "CBII is built from the three components, so these show its structure and do not "
            "validate it. A dash means that one side is constant."
        ),
        folded=True,
    )
