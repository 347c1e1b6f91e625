"""What the feature table says as a whole: means with intervals, and distributions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.methods.features import crosscheck, passthrough
from turnscope.methods.features.definitions import Feature, features_of
from turnscope.methods.features.explain import explain
from turnscope.methods.features.measure import CHECK, ROWS, SOURCE, TALLY, stored_column
from turnscope.methods.features.options import Turn
from turnscope.run.method import Analysis
from turnscope.run.options import NO_VALUE
from turnscope.run.workspace import Workspace
from turnscope.stats import grouping
from turnscope.stats.pooling import POOLED, Pool
from turnscope.text.phrases import Phrases

TEXTS = {"prompt": ("prompt",), "reply": ("a", "b")}
BY_GROUP = ("token_count", "has_list", "is_code_block", "has_refusal", "is_truncated")
_FAILURES = ("has_refusal", "is_truncated")
_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1.0}
_MOST_GROUPS = 30  # of one corpus in the report


@dataclass(frozen=True)
class Grouped:
    """One corpus's replies by one --by column, with the groups that may not be named pooled."""

    corpus: str
    pool: Pool
    means: pl.DataFrame  # group, n and BY_GROUP; the largest group first, and the pool last


@dataclass(frozen=True, kw_only=True)
class FeaturesAnalysis(Analysis):
    turn: Turn
    all_tables: Mapping[str, pl.DataFrame]  # also the empty ones, which are not written
    grouped: Mapping[str, Sequence[Grouped]]
    by_user: Sequence[str]  # the corpora whose intervals are over users
    examples: Sequence[tuple[str, str, str]]  # id, the feature that marks a failure, a quote


def analyse(work: Workspace, turn: Turn, phrases: Phrases) -> FeaturesAnalysis:
    parts = work.parts(ROWS)
    if work.settings.keep_text:
        parts = passthrough.attach(parts, work, SOURCE)
    copies = work.copies.shared
    work.write_rows(ROWS, map(copies.drop_from, parts))
    rows = work.rows(ROWS)
    cluster = grouping.cluster_of(rows, grouping.RECORD)
    groups = [stored_column(name) for name in work.settings.groups]
    counts = copies.drop_from(work.staged(TALLY)).drop("file", "record", "id")
    tally = counts.group_by("corpus", maintain_order=True).sum().collect()
    tables = {
        "feature_coverage": tally,
        "feature_means": _means(rows, cluster, groups),
        "feature_quantiles": _quantiles(rows),
        "feature_lengths": _lengths(rows),
        "feature_agreement": crosscheck.agreement(work.staged(CHECK), cluster),
    }
    written = rows.select(pl.len()).collect().item()
    return FeaturesAnalysis(
        "features",
        tables={name: table for name, table in tables.items() if table.height},
        summary=_summary(tables) | {"turn": turn},
        provenance={"phrases": phrases.version, "phrases_sha256": phrases.digest},
        checks={"every record has a row of features": written == tally["records"].sum()},
        turn=turn,
        all_tables=tables,
        grouped={by: list(_grouped(rows, cluster, by, tally)) for by in groups},
        by_user=grouping.corpora_by_user(rows),
        examples=list(_examples(work, rows, turn, phrases)) if work.settings.examples else [],
    )


def _means(rows: pl.LazyFrame, cluster: pl.Expr, groups: Sequence[str]) -> pl.DataFrame:
    """The mean of each feature in prompts and in replies, for each corpus and each --by group."""
    tables = []
    for by in (None, *groups):
        for text, sides in _sides(rows):
            names = [feature.name for feature in _numeric(sides)]
            found = grouping.estimates(_texts(rows, cluster, by, sides), names, ["corpus", "group"])
            found = found.sort("corpus", "group", maintain_order=True)
            tables.append(found.with_columns(by=pl.lit(by, pl.String), text=pl.lit(text)))
    table = pl.concat(tables).filter(pl.col("n") > 0).rename({"name": "feature", "value": "mean"})
    return table.select("corpus", "by", "group", "text", "feature", "n", "mean", "low", "high")


def _grouped(
    rows: pl.LazyFrame, cluster: pl.Expr, by: str, tally: pl.DataFrame
) -> Iterator[Grouped]:
    texts = _texts(rows, cluster, by, dict(_sides(rows))["reply"]).drop_nulls("token_count")
    texts = texts.with_columns(pl.col("group").fill_null(NO_VALUE))
    for corpus in tally.filter(pl.col("records") > 0)["corpus"].sort():
        own = texts.filter(corpus=corpus)
        pool = Pool.of(own, "group", grouping.RECORD, _MOST_GROUPS)
        means = own.group_by(pool.label("group")).agg(pl.len().alias("n"), pl.mean(*BY_GROUP))
        order = pl.col("group") == POOLED, -pl.col("n").cast(pl.Int64), "group"
        yield Grouped(corpus, pool, means.collect(engine="streaming").sort(order))


def _sides(rows: pl.LazyFrame) -> Iterator[tuple[str, list[str]]]:
    names = rows.collect_schema()
    for text, sides in TEXTS.items():
        yield text, [side for side in sides if f"{side}_word_count" in names]


def _numeric(sides: list[str]) -> list[Feature]:
    return [feature for feature in features_of(sides[0]) if feature.type is not str]


def _texts(rows: pl.LazyFrame, cluster: pl.Expr, by: str | None, sides: list[str]) -> pl.LazyFrame:
    """One row per text: its record, group, cluster and features."""
    parts = [(rows, side, pl.col(by) if by else pl.lit(None)) for side in sides]
    if by == "model" and "model_a" in rows.collect_schema():
        # A battle's prompt counts for both of its models.
        parts = [
            (rows, sides[0], pl.coalesce("model_a", "model")),
            (rows.drop_nulls("model_b"), sides[-1], pl.col("model_b")),
        ]
    return pl.concat(
        part.select(
            *grouping.RECORD,
            group.cast(pl.String).alias("group"),
            cluster,
            **{feature.name: f"{side}_{feature.name}" for feature in _numeric(sides)},
        )
        for part, side, group in parts
    )


def _of_all_sides(rows: pl.LazyFrame, sides: list[str], name: str) -> pl.LazyFrame:
    values = (rows.select("corpus", value=f"{side}_{name}") for side in sides)
    return pl.concat(values).drop_nulls()


def _quantiles(rows: pl.LazyFrame) -> pl.DataFrame:
    value = pl.col("value").cast(pl.Float64)
    return pl.concat(
        _of_all_sides(rows, sides, feature.name)
        .group_by("corpus", maintain_order=True)
        .agg(
            text=pl.lit(text),
            feature=pl.lit(feature.name),
            n=pl.len(),
            **{name: value.quantile(q, "linear") for name, q in _QUANTILES.items()},
        )
        .collect()
        for text, sides in _sides(rows)
        for feature in features_of(sides[0])
        if feature.type in (int, float)
    )


def _lengths(rows: pl.LazyFrame) -> pl.DataFrame:
    """How many texts have from `tokens_from` up to twice that many tokens; 0 is the empty ones."""
    floor = (2 ** (pl.col("value") + 0.5).log(2).floor()).cast(pl.Int64)
    return pl.concat(
        _of_all_sides(rows, sides, "token_count")
        .group_by("corpus", text=pl.lit(text), tokens_from=floor)
        .len("n")
        .sort("corpus", "tokens_from")
        .collect()
        for text, sides in _sides(rows)
    )


def overall(means: pl.DataFrame, text: str) -> dict[str, float]:
    """Each feature's mean over all corpora."""
    whole = means.filter(pl.col("by").is_null(), text=text).group_by("feature", maintain_order=True)
    return dict(whole.agg((pl.col("mean") * pl.col("n")).sum() / pl.col("n").sum()).rows())


def _summary(tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    agreement = tables["feature_agreement"].group_by("feature", maintain_order=True)
    return {
        **tables["feature_coverage"].drop("corpus").sum().row(0, named=True),
        **{text: overall(tables["feature_means"], text) for text in TEXTS},
        "equal_to_source": dict(
            agreement.agg((pl.col("equal") * pl.col("n")).sum() / pl.col("n").sum()).rows()
        ),
    }


def _examples(
    work: Workspace, rows: pl.LazyFrame, turn: Turn, phrases: Phrases
) -> Iterator[tuple[str, str, str]]:
    """A seeded draw of the records in which a reply refuses or is cut off."""
    failed = pl.any_horizontal(pl.col(f"^[ab]_(?:{'|'.join(_FAILURES)})$"))
    records = rows.filter(failed).select("corpus", "file", "record").collect()
    drawn = records.sample(min(work.settings.examples, records.height), seed=work.settings.seed)
    for batch in work.batches(drawn):
        for row, id in batch.records.select("row", "id").rows():
            one = batch.keep(batch.records["row"] == row)
            for found in explain(one, turn, False, phrases):
                if found.text != "prompt" and found.feature in _FAILURES and found.evidence:
                    name = f"{id}::{found.text}" if one.is_battles else id
                    yield name, found.feature, found.evidence[-1]
