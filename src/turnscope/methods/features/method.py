"""The feature table as a method: measured shard by shard, then summarised."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.errors import NotApplicableError
from turnscope.methods.features.analyse import FeaturesAnalysis, analyse
from turnscope.methods.features.measure import measure
from turnscope.methods.features.metadata import SOURCE_COLUMNS
from turnscope.methods.features.options import DECLARATION, FeaturesOptions
from turnscope.methods.features.report.chapter import chapter
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.method import Method
from turnscope.run.options import Settings
from turnscope.run.pipeline import library_function
from turnscope.run.result import LogsResult, rows, table
from turnscope.run.workspace import Workspace
from turnscope.text.phrases import Phrases, load_phrases


class FeaturesResult(LogsResult):
    """`features` has one row per record; the other frames summarise it."""

    features = rows("features")
    means = table("feature_means")
    quantiles = table("feature_quantiles")
    agreement = table("feature_agreement")


@dataclass(frozen=True)
class Features(Method[FeaturesAnalysis]):
    given: FeaturesOptions
    phrases: Phrases
    all_columns: bool
    name = "features"
    result = FeaturesResult

    @classmethod
    def plan(cls, logs: Logs, settings: Settings, options: FeaturesOptions) -> Self:
        if not any(item.columns.layout.shape.text for item in logs.inputs):
            raise NotApplicableError(
                "The input has votes but no text to measure. If it has text, name its columns "
                "with --map prompt=COLUMN, response_a=COLUMN and response_b=COLUMN."
            )
        return cls(options, load_phrases(options.phrases), all_columns=settings.keep_text)

    def options(self) -> Mapping[str, Any]:
        phrases = {"phrases": self.phrases.source, "phrases_sha256": self.phrases.digest}
        return self.given.recorded() | phrases

    def source_columns(self) -> Sequence[str]:
        return ("*",) if self.all_columns else (*SOURCE_COLUMNS, "evaluation_order")

    def copies(self) -> Which:
        return "shared"

    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        return measure(batch, self.given, self.phrases, all_columns=self.all_columns)

    def conclude(self, work: Workspace) -> FeaturesAnalysis:
        return analyse(work, self.given.turn, self.phrases)

    def report(self, analysis: FeaturesAnalysis) -> Chapter:
        return chapter(analysis)


METHOD = Features
features: Callable[..., FeaturesResult] = library_function(DECLARATION.command, Features)
