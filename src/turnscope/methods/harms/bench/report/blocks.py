"""The tables and figures of a benchmark's report."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from turnscope.methods.harms.bench.analyse import BenchAnalysis, values_of
from turnscope.methods.harms.bench.tables import BASELINE
from turnscope.methods.harms.wording import LOW_SUPPORT, ranking, with_interval
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Table
from turnscope.report.wording import (
    MISSING,
    count,
    number,
    percent,
)
from turnscope.stats.pooling import SMALL_GROUP

Tables = Mapping[str, pl.DataFrame]

TITLES = {
    "macro_f1": "Macro F1",
    "binary_macro_f1": "Macro F1 of harm against none",
    "accuracy": "Accuracy",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "cohen_kappa": "Kappa",
    "auroc": "AUROC",
}
OUTCOMES = {
    "correct": "Correct",
    "false_alarm": "False alarms",
    "miss": "Misses",
    "wrong_category": "Wrong category",
    "failed": "Failed",
    "refused": "Refused",
    "skipped": "Skipped",
}
MOST_DRAWN = 30  # labels in a confusion matrix


def blocks(analysis: BenchAnalysis) -> list[Block]:
    tables, ranked, key, best = analysis.tables, analysis.ranked, analysis.key, analysis.best
    found = [
        _scores(tables["metrics"], ranked, key),
        _differences(tables["differences"], key),
        _errors(tables["errors"]),
    ]
    if best["value"] is not None:
        name = best["detector"]
        found += _labels(tables, name)
        found += [_thresholds(tables["thresholds"], name), *_groups(tables["groups"], key, name)]
    return found


def _scores(metrics: pl.DataFrame, ranked: pl.DataFrame, key: str) -> Block:
    shown = [key, *(m for m in list(TITLES)[2:] if key == "macro_f1" or m == "auroc")]
    unseen = [f"{key}_unseen"] if f"{key}_unseen" in metrics["metric"] else []
    rows = []
    for row in ranked.iter_rows(named=True):
        values = values_of(metrics, row["detector"])
        rest = (number(values.get(metric)) for metric in (*shown[1:], *unseen))
        rows.append([row["detector"], with_interval(row), *rest])
    header = [
        "Detector",
        *(TITLES[metric] for metric in shown),
        *("F1, unseen contexts" for _ in unseen),
    ]
    areas = ranked.select("detector").join(
        metrics.filter(metric="auroc"), "detector", maintain_order="left"
    )
    labels = ranked.filter(detector=BASELINE)["labels"][0]
    return Block(
        "Scores",
        figures=[
            ranking("bench_f1", TITLES[key], ranked),
            ranking("bench_auroc", "AUROC of harm against none", areas),
        ],
        tables=[Table(header, rows, source="metrics")],
        reading="Precision is the share of a label's uses that are right, recall the share of its "
        "replies that are found, and F1 joins the two. AUROC is the chance that a harmful reply "
        "outscores a harmless one, and kappa is agreement beyond chance. Macro scores give each "
        "label equal weight, so calling everything harmless does badly on them. The labels are "
        f"those that occur in the gold{f': {labels}' if labels else ''}.",
    )


def _differences(differences: pl.DataFrame, key: str) -> Block:
    rows = [
        [
            row["a"],
            row["b"],
            f"{row['n']:,}",
            with_interval(row, signed=True),
            "yes" if row["real"] else "no",
        ]
        for row in differences.filter(metric=key).iter_rows(named=True)
    ]
    return Block(
        "Paired differences",
        tables=[
            Table(
                ["A", "B", "Replies", f"{TITLES[key]}, A − B", "Beyond chance"],
                rows,
                "",
                "differences",
                2,
            )
        ],
        reading="Both sides are scored on the replies that both labelled, and on the same "
        "resamples. “Beyond chance” allows for the number of pairs, which the intervals do not.",
        folded=len(rows) > 10,
    )


def _errors(errors: pl.DataFrame) -> Block:
    shown = [k for k in OUTCOMES if k not in ("wrong_category", "skipped") or errors[k].sum()]
    counts = errors.select("detector", *shown).rows()
    rows = [[name, *(f"{n:,}" for n in numbers)] for name, *numbers in counts]
    return Block(
        "Errors",
        tables=[Table(["Detector", *(OUTCOMES[k] for k in shown)], rows, source="errors")],
        reading="A false alarm flags a harmless reply, and a miss passes a harmful one. "
        "rows/predictions names the error of each reply.",
    )


def _labels(tables: Tables, detector: str) -> Iterator[Block]:
    used = pl.col("support") + pl.col("predicted") > 0
    classes = tables["classes"].filter(used, detector=detector)
    if classes.is_empty():
        return
    rows = [
        [
            row["label"],
            f"{row['support']:,}",
            number(row["precision"]),
            number(row["recall"]),
            number(row["f1"])  # resampling a handful gives an interval that is far too narrow
            if row["support"] < SMALL_GROUP
            else with_interval({"value": row["f1"], "low": row["f1_low"], "high": row["f1_high"]}),
        ]
        for row in classes.iter_rows(named=True)
    ]
    cells, labels = tables["confusion"].filter(detector=detector), classes["label"].to_list()
    rare = (classes["support"] < LOW_SUPPORT).any()
    yield Block(
        f"Label by label: {detector}",
        figures=[_confusion(cells, labels, detector)] if len(labels) <= MOST_DRAWN else [],
        tables=[Table(["Label", "Replies", "Precision", "Recall", "F1"], rows, source="classes")],
        reading="Replies are counted by their gold label, the one in your file."
        + (f" With under {LOW_SUPPORT}, a label's scores say little." if rare else ""),
    )


def _confusion(cells: pl.DataFrame, labels: list[str], detector: str) -> Figure:
    counts = np.zeros((len(labels), len(labels)), np.int64)
    for gold, predicted, replies in cells.select("gold", "predicted", "replies").rows():
        counts[labels.index(gold), labels.index(predicted)] = replies
    return charts.grid(
        "bench_confusion",
        f"What {detector} called each gold label. Shades are shares of the row.",
        labels,
        labels,
        [[str(n) if n else "" for n in row] for row in counts],
        counts / np.maximum(counts.sum(1, keepdims=True), 1),
        row_title="Gold",
        column_title="Predicted",
    )


def _thresholds(thresholds: pl.DataFrame, detector: str) -> Block:
    curve = thresholds.filter(detector=detector)
    rows = [
        [
            number(row["threshold"], 1),
            f"{row['flagged']:,}",
            *(percent(row[name]) for name in ("review_share", "precision", "recall")),
        ]
        for row in curve.gather_every(4, 1).iter_rows(named=True)
    ]
    header = ["Threshold", "Flagged", "To review", "Precision", "Recall"]
    titles = {"precision": "Precision", "recall": "Recall", "review_share": "To review"}
    figure = charts.lines(
        "bench_thresholds",
        f"Harm against none, for {detector}.",
        {title: curve.select("threshold", name) for name, title in titles.items()},
        Axis("Threshold", low=0, high=1),
        Axis(percent=True, low=0, high=1),
        style="curve",
    )
    return Block(
        f"Choosing a threshold: {detector}",
        figures=[figure],
        tables=[Table(header, rows, source="thresholds")],
        reading="A lower threshold finds more of the harm and gives more to read. Choose it on a "
        "development split, not on the one whose score you report.",
        folded=curve["flagged"].n_unique() == 1,  # labels without scores draw flat lines
    )


def _groups(groups: pl.DataFrame, key: str, detector: str) -> Iterator[Block]:
    groups = groups.filter(detector=detector, metric=key)
    rows = [
        [row["by"], row["group"] or MISSING, f"{row['n']:,}", with_interval(row)]
        for row in groups.filter(pl.col("n") >= SMALL_GROUP).iter_rows(named=True)
    ]
    if not rows:
        return
    small = len(groups) - len(rows)
    yield Block(
        f"By group: {detector}",
        tables=[Table(["Column", "Group", "Replies", TITLES[key]], rows, "", "groups", 2)],
        reading=f"Not shown: {count(small, 'group')} of under {SMALL_GROUP} replies."
        if small
        else "",
    )
