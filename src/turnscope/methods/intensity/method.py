"""Intensity as a method of a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.errors import NotApplicableError
from turnscope.methods.intensity.analyse import IntensityAnalysis, analyse
from turnscope.methods.intensity.finalise import STAGED
from turnscope.methods.intensity.index import Index
from turnscope.methods.intensity.markers import Markers, Matcher
from turnscope.methods.intensity.measure import measure
from turnscope.methods.intensity.options import DECLARATION, IntensityOptions
from turnscope.methods.intensity.report.chapter import chapter
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.method import Method
from turnscope.run.options import Settings
from turnscope.run.pipeline import library_function
from turnscope.run.result import LogsResult, rows, table
from turnscope.run.workspace import Workspace


class IntensityResult(LogsResult):
    """Each conversation's scores, and the tables that describe and compare the corpora."""

    conversations = rows("conversations")
    intensity = table("intensity")
    effects = table("effects")
    distribution = table("distribution")
    language_control = table("language_control")
    thresholds = table("thresholds")
    sensitivity = table("sensitivity")
    correlations = table("correlations")
    overlap = table("overlap")
    controls = table("controls")
    markers = table("markers")
    trends = table("trends")
    trend_slopes = table("trend_slopes")


@dataclass(frozen=True)
class Intensity(Method[IntensityAnalysis]):
    index: Index
    matcher: Matcher
    given: IntensityOptions
    corpora: tuple[str, ...]  # those that have text
    compares: bool  # whether there are groups whose prompts could overlap
    name = "intensity"
    result = IntensityResult

    @classmethod
    def plan(cls, logs: Logs, settings: Settings, options: IntensityOptions) -> Self:
        index = Index.of(options.weights, options.threshold)
        matcher = Matcher(Markers.load(options.markers), options.match)
        corpora = tuple(dict.fromkeys(i.corpus for i in logs.inputs if i.columns.layout.shape.text))
        if not corpora:
            raise NotApplicableError("The input has votes but no conversation text.")
        compares = len(corpora) > 1 or bool(settings.groups)
        return cls(index, matcher, options, corpora, compares)

    def options(self) -> Mapping[str, Any]:
        settled = {"weights": self.index.weights, "markers": self.matcher.markers.describe()}
        return self.given.recorded() | settled

    def copies(self) -> Which | None:
        """--duplicates drops every copy and more, or else keeps them all."""
        return "none" if self.given.duplicates == "keep" else None

    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        if batch.records["corpus"][0] not in self.corpora:
            return {}
        exact = self.given.duplicates == "content"
        return {STAGED: measure(batch, self.matcher, prompts=self.compares, exact_content=exact)}

    def conclude(self, work: Workspace) -> IntensityAnalysis:
        return analyse(work, self.index, self.matcher.markers, self.corpora, self.given)

    def report(self, analysis: IntensityAnalysis) -> Chapter:
        return chapter(analysis)


METHOD = Intensity
intensity: Callable[..., IntensityResult] = library_function(DECLARATION.command, Intensity)
