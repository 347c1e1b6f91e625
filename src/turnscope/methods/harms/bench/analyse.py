"""From every entry's verdicts to a benchmark's tables and summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from turnscope.judge.losses import lost_by_reason, unfinished
from turnscope.methods.harms.bench.scoring import Entry
from turnscope.methods.harms.bench.tables import BASELINE, Grid
from turnscope.methods.harms.detector import NO_LABEL
from turnscope.methods.harms.labelled.tables import Labelled
from turnscope.run.method import Analysis
from turnscope.run.options import OutputOptions
from turnscope.stats import grouping


@dataclass(frozen=True, kw_only=True)
class BenchAnalysis(Analysis):
    predictions: pl.DataFrame
    key: str  # the metric that ranks the entries: one that they all have
    ranked: pl.DataFrame  # the rows of `metrics` for that key, highest first
    leader: str | None  # the entry that is ahead of every other by more than chance
    uncategorised: Sequence[str]  # entries whose categories are not those of the gold labels
    lost: Mapping[str, Mapping[str, int]]  # by entry and reason, the replies without a label
    harmful: int
    is_weighted: bool

    @property
    def best(self) -> dict[str, Any]:
        return self.ranked.filter(pl.col("detector") != BASELINE).row(0, named=True)


def analyse(
    gold: Labelled,
    entries: Sequence[Entry],
    in_training: pl.Series,
    groups: Sequence[str],
    settings: OutputOptions,
) -> BenchAnalysis:
    seen = pl.col("seen").fill_null(False) | in_training
    entries = [replace(e, verdicts=e.verdicts.with_columns(seen=seen)) for e in entries]
    frame = gold.replies.with_columns(gold.table.frame[by].alias(f"by {by}") for by in groups)
    grid = Grid(frame, gold.taxonomy, entries, settings.seed)
    text = ["reply"] if settings.keep_text else []
    predictions = grid.predictions(["id", "conversation", *text])
    tables = grid.tables(predictions, groups)

    metrics, names = tables["metrics"], tables["errors"]["detector"].to_list()
    uncategorised = [name for name in names if "macro_f1" not in values_of(metrics, name)]
    key = "binary_macro_f1" if uncategorised else "macro_f1"
    ranked = metrics.filter(metric=key).sort(
        "value", descending=True, nulls_last=True, maintain_order=True
    )
    best = ranked.filter(pl.col("detector") != BASELINE)["detector"][0]
    rivals = tables["differences"].filter(pl.col("b") != BASELINE, metric=key)
    met_all = (
        rivals.filter((pl.col("a") == best) | (pl.col("b") == best)).height == len(entries) - 1
    )
    is_leader = met_all and grouping.leader(rivals.rename({"value": "difference"})) == best
    lost = {entry.name: why for entry in entries if (why := lost_by_reason(entry.verdicts))}
    labelled = dict(tables["errors"].select("detector", "ok").rows())
    incomplete = (unfinished(why, labelled[name], NO_LABEL) for name, why in lost.items())
    return BenchAnalysis(
        "bench",
        tables=tables,
        summary={
            "replies": frame.height,
            "unlabelled": gold.unlabelled,
            "conversations": frame["conversation"].n_unique(),
            "labels": [name for name in gold.taxonomy.names if name in frame["label"]],
            "best": {"detector": best, **values_of(metrics, best)},
            "detectors": {
                row["detector"]: values_of(metrics, row.pop("detector")) | row
                for row in tables["errors"].to_dicts()
            },
        },
        checks={
            "every_reply_has_a_status": predictions["status"].count() == len(names) * frame.height
        },
        incomplete=next(filter(None, incomplete), None),
        predictions=predictions,
        key=key,
        ranked=ranked,
        leader=best if is_leader else None,
        uncategorised=uncategorised,
        lost=lost,
        harmful=int((frame["label"] != gold.taxonomy.harmless).sum()),
        is_weighted=bool((frame["weight"] != 1).any()),
    )


def values_of(metrics: pl.DataFrame, detector: str) -> dict[str, Any]:
    return dict(metrics.filter(detector=detector).select("metric", "value").rows())
