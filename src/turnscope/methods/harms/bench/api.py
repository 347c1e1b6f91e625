"""The library's `harms_bench`: every detector at every context size, on one set of gold replies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from turnscope.command import implements
from turnscope.errors import InputError
from turnscope.judge.settings import CONTEXT_TURNS
from turnscope.methods.harms import detectors
from turnscope.methods.harms.bench.analyse import analyse
from turnscope.methods.harms.bench.cells import make_cells, plan, without_scored_examples
from turnscope.methods.harms.bench.predictions import read_predictions
from turnscope.methods.harms.bench.report.chapter import chapter, dry_run_chapter
from turnscope.methods.harms.bench.scoring import Entry
from turnscope.methods.harms.bench.tables import BASELINE
from turnscope.methods.harms.labelled.tables import Labelled, read_labelled
from turnscope.methods.harms.options import (
    BENCH,
    STARTER,
    BenchOptions,
    TableOptions,
)
from turnscope.methods.harms.taxonomy import load_taxonomy
from turnscope.run.method import Analysis
from turnscope.run.options import OutputOptions
from turnscope.run.pipeline import publish
from turnscope.run.result import Result, rows, table


class BenchResult(Result):
    """How each detector scored, and where it went wrong."""

    metrics = table("metrics")
    differences = table("differences")
    classes = table("classes")
    confusion = table("confusion")
    errors = table("errors")
    thresholds = table("thresholds")
    groups = table("groups")
    predictions = rows("predictions")


@implements(BENCH)
def harms_bench(
    data: Any, options: BenchOptions, source: TableOptions, settings: OutputOptions
) -> BenchResult:
    """Each detector runs at each `context` size; with neither detectors nor `predictions`, the
    starter does. Replies whose context is also in the table `trained_on` are scored apart as well.
    A detector is anything that `harms_scan` takes, your own function included.
    """
    reading = source.with_codebook(options)
    sizes, files, threshold = options.context, list(options.predictions), options.threshold
    choices = options.detector or (() if files else (STARTER,))
    turns = max(sizes) if choices else None
    gold = read_labelled(data, reading, role="test", turns=turns, output=settings.folder)
    groups = _groups(gold, options.by)
    codebook = load_taxonomy(reading.get("taxonomy"))
    codebook, notes = without_scored_examples(codebook, gold.replies["reply"])
    cells = list(make_cells(choices, sizes, codebook, options.encoder))
    # Whatever can fail on bad input comes before the first paid call.
    notes = [*gold.warnings, *notes]
    given: list[Entry] = []
    for file in files:
        entries, warnings = read_predictions(file, gold, reading, threshold)
        given, notes = [*given, *entries], notes + warnings
    _check_names([*(cell.name for cell in cells), *(entry.name for entry in given)])
    in_training = _shared_contexts(gold, options.trained_on, reading)

    analysis: Analysis
    if options.dry_run:
        analysis = Analysis("bench", summary={"dry_run": plan(cells, gold.replies)})
        words, row_tables = dry_run_chapter(analysis.summary["dry_run"], notes), {}
        settings = replace(settings, output=None)
    else:
        for cell in cells:
            cell.detector.check_ready(dry_run=False)
        entries = [cell.run(gold.replies, threshold, settings) for cell in cells] + given
        settings.progress("Scoring", 0, None)
        scored = analyse(gold, entries, in_training, groups, settings)
        usage = {cell.name: used for cell in cells if (used := cell.detector.usage)}
        analysis = scored = replace(scored, summary={**scored.summary, "usage": usage})
        words, row_tables = chapter(scored, notes), {"predictions": scored.predictions}
    analysis = replace(analysis, provenance={c.name: c.detector.describe() for c in cells})
    inputs = {
        gold.title: gold.input,
        "predictions": files or None,
        "training data": options.trained_on,
    }
    chosen = [detectors.recorded(choice) for choice in choices]
    recorded = {"detectors": chosen, "context": sizes, "by": groups, "threshold": threshold}
    return publish(
        BenchResult,
        "harms bench",
        analysis,
        words,
        settings,
        inputs=inputs,
        options={**recorded, **reading},
        rows=row_tables,
    )


def _groups(gold: Labelled, by: Sequence[str]) -> list[str]:
    """CompanionHarm says how far its raters agreed, which is always worth a look."""
    for name in (name for name in by if len(gold.table.named(name)) != 1):
        raise gold.table.error(f'has no column "{name}" for --by')
    found = (gold.table.named(name) for name in (*by, "agreement_type"))
    return list(dict.fromkeys(columns[0] for columns in found if columns))


def _check_names(names: Sequence[str]) -> None:
    for name, times in Counter([*names, BASELINE]).items():
        if times > 1:
            raise InputError(f"Two detectors would both be called {name!r}. Rename one of them.")


def _shared_contexts(gold: Labelled, trained_on: Any, reading: Any) -> pl.Series:
    def texts(labelled: Labelled) -> pl.Series:
        turns = labelled.replies["context"].list.eval(pl.element().struct["text"])
        return turns.list.join("\n").str.strip_chars().replace("", None)

    if trained_on is None:
        return pl.repeat(False, gold.replies.height, eager=True)
    options: Any = {key: value for key, value in reading.items() if key != "split"}
    training = read_labelled(trained_on, options, role="train", turns=CONTEXT_TURNS)
    return texts(gold).is_in(texts(training).implode()).fill_null(False)
