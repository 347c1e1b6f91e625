"""The tables that describe each group by itself."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from turnscope.methods.intensity.index import COMPONENTS, COUNTS, SCORES, Index
from turnscope.methods.intensity.markers import Markers
from turnscope.methods.intensity.measure import HITS
from turnscope.methods.intensity.resampling import SUBSETS
from turnscope.stats.effect_sizes import midranks, pearson
from turnscope.text.language_codes import UNKNOWN

ALL = "(all)"
HIGH = 0.5  # the paper's descriptive cut-off
THRESHOLDS = (5, 10, 20)
_N = pl.col("n").sum()


def count_alike(valid: pl.LazyFrame, index: Index) -> pl.DataFrame:
    """The cells: per group, language and set of counts, the scores, `n` and the sum of `turns`."""
    key = ("group", "corpus", "language", *COUNTS)
    counted = valid.group_by(key).agg(pl.sum("turns"), n=pl.len().cast(pl.Int64))
    return counted.collect(engine="streaming").sort(key).with_columns(**index.scores())


def _mean(value: pl.Expr) -> pl.Expr:
    return (value * pl.col("n")).sum() / _N


def _per_group(cells: pl.DataFrame, **columns: pl.Expr) -> pl.DataFrame:
    return cells.group_by("group", maintain_order=True).agg(n=_N, **columns)


def summary(cells: pl.DataFrame, intervals: pl.DataFrame, markers: Markers) -> pl.DataFrame:
    """Each score's mean and interval, and the shares that describe a group's conversations."""
    is_covered = pl.col("language").is_in(markers.languages)
    known = pl.lit(bool(markers.languages))  # a user's markers may name no language
    table = _per_group(
        cells,
        corpus=pl.first("corpus"),
        **{name: _mean(pl.col(name)) for name in SCORES},
        turns=pl.sum("turns") / _N,
        user_turns=_mean(pl.col("user_turns")),
        single_turn=_mean(pl.col("user_turns") == 1),
        saturated=_mean(pl.col("ipf") == 1),
        **{f"high_{name}": _mean(pl.col(name) >= HIGH) for name in (*COMPONENTS, "cbii")},
        covered=pl.when(known).then(_mean(is_covered)),
        uncovered=pl.when(known).then(_mean(~is_covered & (pl.col("language") != UNKNOWN))),
    ).join(intervals, on="group", maintain_order="left")
    scores = [f"{name}{end}" for name in SCORES for end in ("", "_low", "_high")]
    lead = ("corpus", "group", "n", "clusters", *scores)
    return table.select(*lead, pl.exclude(*lead, "^english.*$"))


def distribution(cells: pl.DataFrame) -> pl.DataFrame:
    """Every value of CBII with its count and cumulative share."""
    counts = cells.group_by("group", "cbii").agg(_N).sort("group", "cbii")
    return counts.with_columns(cumulative=(pl.col("n").cum_sum() / _N).over("group"))


def language_control(cells: pl.DataFrame, intervals: pl.DataFrame) -> pl.DataFrame:
    """Mean CBII over all languages, and within those that the paper's markers cover."""
    parts = []
    for subset, languages in {"all": None, **SUBSETS}.items():
        within = pl.col("language").is_in(languages) if languages else pl.lit(True)
        n = pl.when(within).then("n").otherwise(0)
        bounds = {end: f"{subset if languages else 'cbii'}_{end}" for end in ("low", "high")}
        part = cells.group_by("group", maintain_order=True).agg(
            subset=pl.lit(subset),
            n=n.sum(),
            share=n.sum() / _N,
            cbii=((pl.col("cbii") * n).sum() / n.sum()).fill_nan(None),
        )
        ends = intervals.select("group", **bounds)
        parts.append(part.join(ends, on="group", maintain_order="left"))
    return pl.concat(parts).sort("group", maintain_order=True)


def thresholds(cells: pl.DataFrame, index: Index) -> pl.DataFrame:
    """Mean CBII as IPF saturates sooner or later."""
    parts = []
    for threshold in sorted({*THRESHOLDS, index.threshold}):
        mean = _mean(replace(index, threshold=threshold).cbii())
        change = (mean / _mean(pl.col("cbii")) - 1).fill_nan(None)
        parts.append(_per_group(cells, threshold=pl.lit(threshold), cbii=mean, change=change))
    return pl.concat(parts).sort("group", maintain_order=True)


def correlations(cells: pl.DataFrame) -> pl.DataFrame:
    """Among the components and the index, and of the index with its equal-weight form."""
    pairs = [*combinations((*COMPONENTS, "cbii"), 2), ("cbii", "cbii_equal")]
    cells = _with_all(cells)
    n, group = cells["n"].to_numpy(), cells["group"].rle_id().to_numpy().astype(np.int64)
    values = {name: cells[name].to_numpy() for name in (*COMPONENTS, "cbii", "cbii_equal")}
    ranks = {name: midranks(column, n, group) for name, column in values.items()}
    found = {
        name: np.column_stack([pearson(of[a], of[b], n, group) for a, b in pairs]).ravel()
        for name, of in (("pearson", values), ("spearman", ranks))
    }
    sizes = cells.group_by("group", pl.Series("number", group), maintain_order=True).agg(_N)
    named = pl.DataFrame(pairs, ["a", "b"], orient="row")
    table = sizes.join(named, how="cross", maintain_order="left_right")
    return table.select("group", "a", "b", "n", **found).fill_nan(None)


def sensitivity(cells: pl.DataFrame) -> pl.DataFrame:
    """How far equal weights move the score."""
    difference = pl.col("cbii") - pl.col("cbii_equal")
    return _per_group(
        _with_all(cells),
        cbii=_mean(pl.col("cbii")),
        cbii_equal=_mean(pl.col("cbii_equal")),
        mean_diff=_mean(difference),
        mean_abs_diff=_mean(difference.abs()),
    )


def _with_all(cells: pl.DataFrame) -> pl.DataFrame:
    if cells["group"].n_unique() == 1:
        return cells
    return pl.concat([cells.with_columns(group=pl.lit(ALL)), cells])


def questions(valid: pl.LazyFrame, index: Index) -> pl.DataFrame:
    """The question-level control: each battle once, by its first valid side."""
    sides = valid.filter(pl.col("side") != "").select(
        "group", "corpus", "ordinal", cbii=index.cbii()
    )
    once = sides.unique(["group", "corpus", "ordinal"], keep="first", maintain_order=True)
    counts = once.group_by("group", "cbii").agg(n=pl.len().cast(pl.Int64))
    return _per_group(counts.collect().sort("group", "cbii"), cbii=_mean(pl.col("cbii")))


def marker_hits(valid: pl.LazyFrame, markers: Markers, corpora: Sequence[str]) -> pl.DataFrame:
    """In how many user turns each marker occurs, per corpus; those that never do are listed too."""
    asked = valid.group_by("corpus").agg(n=pl.sum("user_turns")).collect(engine="streaming")
    hits = (
        valid.select("corpus", number=HITS)
        .explode("number")
        .group_by("corpus", "number")
        .agg(hits=pl.len().cast(pl.Int64))
        .collect(engine="streaming")
    )
    return (
        asked.join(markers.table, how="cross")
        .join(hits, on=["corpus", "number"], how="left")
        .with_columns(pl.col("hits").fill_null(0), pl.col("language").replace("", None))
        .sort(pl.col("corpus").cast(pl.Enum(corpora)), "kind", -pl.col("hits"), "number")
        .select(
            "corpus", "kind", "marker", "language", "hits", "n", share=pl.col("hits") / pl.col("n")
        )
    )
