"""All the tables for one way of grouping the conversations: by corpus, or by --by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.methods.intensity import contrast, describe, trends
from turnscope.methods.intensity.describe import count_alike
from turnscope.methods.intensity.index import Index
from turnscope.methods.intensity.markers import Markers
from turnscope.methods.intensity.resampling import SUBSETS, Resampling, resample
from turnscope.run.groups import group_label, records_and_members
from turnscope.stats import grouping
from turnscope.stats.pooling import POOLED, SMALL_GROUP, Pool

RECORD = ("corpus", "ordinal")  # tells records apart as file and record do, at less cost
DRAWN, LISTED = 8, 25  # groups in a figure, and in a table of the report
PAIRED = 200  # groups compared pair by pair, which is 19,900 pairs


@dataclass(frozen=True)
class Robustness:
    """Whether the real gaps among the groups drawn keep their direction."""

    gaps: int
    turned: dict[str, int]  # per control that could be made, the gaps that it turns
    weightings: float  # the share of all weightings that turn none


@dataclass(frozen=True)
class Comparison:
    by: str
    period: str | None
    tables: dict[str, pl.DataFrame]
    members: dict[str, dict[str, Any]]  # per group, the value of each column that defines it
    large: list[str]  # the groups that are not small, largest first
    drawn: list[str]  # highest CBII first
    pool: Pool
    pooled: pl.DataFrame  # the pool as one row of the intensity table, if there is one
    languages: pl.DataFrame  # group, language, n
    highest: str | None  # a group that is clearly above all others
    lowest: str | None
    robustness: Robustness | None

    @property
    def is_corpora(self) -> bool:
        return self.by == "corpus"

    def rows(self, table: str, groups: Sequence[str] | None = None) -> pl.DataFrame:
        """A table's rows for some groups, by default those drawn, in their order."""
        return _rows(self.tables[table], self.drawn if groups is None else groups)


@dataclass(frozen=True)
class Comparer:
    valid: pl.LazyFrame  # with each row's cluster
    corpora: Sequence[str]
    index: Index
    markers: Markers
    resampling: Resampling
    families: int  # how many tables of tests the findings draw on

    def compare(self, by: Sequence[str], period: str | None = None) -> Comparison:
        """With no `by`, the corpora are the groups."""
        columns = ["corpus", *by] if len(self.corpora) > 1 or not by else list(by)
        valid = self.valid.with_columns(group=group_label(columns))
        cells = count_alike(valid, self.index)
        names = cells["group"].unique().sort().to_list()
        # Leaving a group out changes the next ones' draws, so it is done only where it pays.
        every = bool(period) or len(names) <= PAIRED
        resampled = resample(valid, names, self.index, self.resampling, every=every)
        groups = describe.summary(cells, resampled.intervals, self.markers)
        groups = groups.sort(pl.col("corpus").cast(pl.Enum(self.corpora)), "group")
        largest = groups.sort("n", descending=True, maintain_order=True)["group"].to_list()

        if by:
            records, members = records_and_members(valid, columns, RECORD)
            pool = Pool.of_sizes(records, LISTED)
        else:
            records = dict(groups.select("group", "n").rows())
            members, pool = {name: {"corpus": name} for name in names}, Pool.of_corpora(largest)
        large = [name for name in largest if records[name] >= SMALL_GROUP]
        drawn = _rows(groups, [name for name in largest if name in pool.named][:DRAWN])
        drawn = drawn.sort("cbii", descending=True, maintain_order=True)
        paired = groups.filter(pl.col("group").is_in(largest[:PAIRED]))
        tables = {
            "intensity": groups,
            "distribution": describe.distribution(cells),
            "language_control": describe.language_control(cells, resampled.intervals),
            "thresholds": describe.thresholds(cells, self.index),
            "sensitivity": describe.sensitivity(cells),
            "correlations": describe.correlations(cells),
            "overlap": contrast.overlap(valid, paired["group"].to_list()),
        }
        effects = contrast.effects(paired, tables["distribution"], resampled)
        is_tested = pl.col("a").is_in(large) & pl.col("b").is_in(large)
        effects = self._corrected(effects.with_columns(pl.when(is_tested).then("p")))
        tested = effects.filter(is_tested).rename({"mean_diff": "difference"})
        pairs = _rows(effects.filter(is_tested), drawn["group"].to_list())
        questions = describe.questions(valid, self.index)
        variants = _variants(tables, questions)
        tables |= {"effects": effects, "controls": _controls(tables, pairs, variants, questions)}
        if period:
            others = [name for name in columns if name != period] or ["corpus"]
            points = trends.trends(valid, groups, period, others)
            slopes = trends.slopes(points.filter(pl.col("group").is_in(large)), period, resampled)
            tables |= {"trend_slopes": self._corrected(slopes), "trends": points}
        return Comparison(
            by=", ".join(by) or "corpus",
            period=period,
            tables=tables,
            members=members,
            large=large,
            drawn=drawn["group"].to_list(),
            pool=pool,
            pooled=self._pooled(valid, pool) if pool.pooled else groups.clear(),
            languages=cells.group_by("group", "language").agg(pl.sum("n")),
            highest=grouping.leader(tested),
            lowest=grouping.leader(tested, lowest=True),
            robustness=self._robustness(pairs.filter("real"), groups, variants),
        )

    def _corrected(self, tests: pl.DataFrame) -> pl.DataFrame:
        rounded = tests.with_columns(pl.col("p").round_sig_figs(4))
        return grouping.corrected(rounded, self.families)

    def _pooled(self, valid: pl.LazyFrame, pool: Pool) -> pl.DataFrame:
        rows = valid.with_columns(pool.label("group")).filter(group=POOLED)
        intervals = resample(rows, [POOLED], self.index, self.resampling).intervals
        return describe.summary(count_alike(rows, self.index), intervals, self.markers)

    def _robustness(
        self, real: pl.DataFrame, groups: pl.DataFrame, variants: dict[str, pl.DataFrame]
    ) -> Robustness | None:
        if real.is_empty():
            return None
        turned = {
            variant: changed
            for variant, pairs, changed in contrast.orderings(real, variants).rows()
            if pairs and variant != f"threshold {self.index.threshold}"
        }
        return Robustness(len(real), turned, contrast.weightings_share(real, groups))


def _rows(table: pl.DataFrame, groups: Sequence[str]) -> pl.DataFrame:
    keys = ["group"] if "group" in table.columns else ["a", "b"]
    table = table.filter(pl.col(key).is_in(groups) for key in keys)
    return table.sort([pl.col(key).cast(pl.Enum(groups)) for key in keys], maintain_order=True)


def _variants(tables: dict[str, pl.DataFrame], questions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each group's mean CBII under each of the paper's controls."""
    groups = tables["intensity"]
    languages = tables["language_control"].filter(pl.col("n") >= SMALL_GROUP)
    variants = {
        "equal weights": groups.select("group", cbii="cbii_equal"),
        **{f"threshold {t}": tables["thresholds"].filter(threshold=t) for t in describe.THRESHOLDS},
        **{name.replace("_", " and "): languages.filter(subset=name) for name in SUBSETS},
    }
    if len(questions):
        variants["question level"] = groups.select("group", "cbii").update(questions, on="group")
    return variants


def _controls(
    tables: dict[str, pl.DataFrame],
    pairs: pl.DataFrame,
    variants: dict[str, pl.DataFrame],
    questions: pl.DataFrame,
) -> pl.DataFrame:
    """The paper's controls as one long table. Those of the order cover the groups drawn."""
    groups, rows = tables["intensity"], list[tuple[object, ...]]()
    if len(pairs):
        for variant, compared, changed in contrast.orderings(pairs, variants).rows():
            rows += [
                ("order", "pairs_compared", variant, compared),
                ("order", "pairs_changed", variant, changed),
            ]
        unchanged = contrast.weightings_share(pairs, groups)
        rows.append(("order", "share_unchanged", "all weightings", unchanged))
    for group, n, cbii in questions.rows():
        rows += [("question_level", "battles", group, n), ("question_level", "cbii", group, cbii)]
    rows += [("single_turn", "share", *row) for row in groups.select("group", "single_turn").rows()]
    pairs_named = tables["overlap"].select(pl.concat_str("a", "b", separator=" and "), "jaccard")
    rows += [("prompt_overlap", "jaccard", *row) for row in pairs_named.rows()]
    return pl.DataFrame(
        rows, {"control": str, "metric": str, "subject": str, "value": float}, orient="row"
    )
