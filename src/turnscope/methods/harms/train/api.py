"""The library's `harms_train`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from turnscope.command import implements
from turnscope.corpus.sources.remote import is_remote
from turnscope.corpus.windows import bounded
from turnscope.errors import InputError
from turnscope.methods.harms.labelled.tables import read_labelled
from turnscope.methods.harms.options import TRAIN, TableOptions, TrainOptions
from turnscope.methods.harms.train.report import chapter
from turnscope.run.method import Analysis
from turnscope.run.options import OutputOptions
from turnscope.run.pipeline import publish
from turnscope.run.result import Result, table

if TYPE_CHECKING:
    from turnscope.methods.harms.local import LocalDetector


class TrainResult(Result):
    """A trained detector and its held-out scores. The folder it is saved in names it."""

    held_out = table("held_out")
    _detector: "LocalDetector"

    def save(self, folder: str | os.PathLike[str], *, report: bool = True) -> Path:
        if is_remote(folder):
            raise InputError(f"{folder}: a detector is saved in a local folder.")
        saved = self._detector.save(Path(folder).expanduser())
        super().save(saved, report=report)
        return saved


@implements(TRAIN)
def harms_train(
    data: Any, options: TrainOptions, source: TableOptions, settings: OutputOptions
) -> TrainResult:
    """Save it with `output=` or `.save(folder)`; that folder is then a `detector` to scan with."""
    from turnscope.learning.storage import check_destination
    from turnscope.methods.harms import local

    context, encoder = options.context, options.encoder
    reading = source.with_codebook(options)
    if settings.folder:
        check_destination(settings.folder)
    gold = read_labelled(data, reading, role="train", turns=context, output=settings.folder)
    replies = gold.replies.with_columns(context=bounded(gold.replies["context"], context))
    settings.progress(f"Training on {replies.height:,} replies", 0, None)
    name = Path(gold.name).name
    detector = local.fit(replies, gold.taxonomy, encoder=encoder, seed=settings.seed, source=name)
    if settings.folder:
        detector.save(settings.folder)
    recorded = {"context": context, **reading}
    analysis = _analyse(detector)
    result = publish(
        TrainResult,
        "harms train",
        analysis,
        chapter(detector, analysis.tables["held_out"], gold.warnings),
        settings,
        inputs={gold.title: gold.input},
        options=recorded,
    )
    result._detector = detector
    return result


def _analyse(detector: "LocalDetector") -> Analysis:
    """Training has scored it already, on the conversations that it held out."""
    scores = pl.DataFrame(
        {"part": part, "metric": metric, **value, "n": row["replies"]}
        for part, row in detector.card["held_out"].items()
        for metric, value in row.items()
        if isinstance(value, Mapping)
    )
    summary = {key: value for key, value in detector.card.items() if key != "notes"}
    return Analysis(
        "train", tables={"held_out": scores}, summary=summary, provenance=detector.describe()
    )
