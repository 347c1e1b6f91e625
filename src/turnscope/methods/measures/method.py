"""Measures as a method of a run, and the library's `measure`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.corpus.request import has_column
from turnscope.errors import NotApplicableError
from turnscope.methods.measures import measure as measuring
from turnscope.methods.measures.analyse import MeasuresAnalysis, analyse
from turnscope.methods.measures.asking import Account, Asking
from turnscope.methods.measures.built_in import BUILT_IN
from turnscope.methods.measures.definition import Measure
from turnscope.methods.measures.function import Function
from turnscope.methods.measures.options import DECLARATION, MeasureOptions
from turnscope.methods.measures.reading import read_measures
from turnscope.methods.measures.report.asking import dry_run_chapter, judge_warnings
from turnscope.methods.measures.report.chapter import chapter
from turnscope.methods.measures.rows import write_rows
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.method import Analysis, Method
from turnscope.run.options import Settings, stored_name
from turnscope.run.pipeline import library_function
from turnscope.run.result import LogsResult, rows, table
from turnscope.run.workspace import Workspace


class MeasureResult(LogsResult):
    """`turns` and `measured` have each turn's and conversation's values; the rest are tables."""

    turns = rows(measuring.TURNS)
    measured = rows(measuring.CONVERSATIONS)
    measures = table("measures")
    measure_gaps = table("measure_gaps")
    changes = table("changes")
    measure_totals = table("measure_totals")
    measure_groups = table("measure_groups")
    measure_trends = table("measure_trends")
    risk_uptake = table("risk_uptake")


@dataclass(frozen=True)
class Measures(Method[Analysis]):
    measures: Sequence[Measure]
    by: Sequence[str]  # those of them that are --by groups
    asking: Asking | None = None  # until the judge has answered: its secrets stay off the workers
    account: Account | None = None
    is_dry_run: bool = False

    name = "measures"
    result = MeasureResult

    @classmethod
    def plan(cls, logs: Logs, settings: Settings, options: MeasureOptions) -> Self:
        own = read_measures(options, logs)
        if not any(item.columns.layout.shape.text for item in logs.inputs):
            raise NotApplicableError("The input has votes but no conversation text.")
        built_in = BUILT_IN if options.built_in else ()
        if not own and not built_in:
            raise NotApplicableError("--no-built-in leaves nothing to measure. Add --measures.")
        # A source's own column of a built-in measure's name is still what --by means by it.
        free = [measure for measure in built_in if not has_column(measure.name, logs)]
        by = [measure.name for measure in (*own, *free) if measure.name in settings.by]
        measures = [*own, *built_in]
        return cls(measures, by, Asking.plan(measures, options), is_dry_run=options.dry_run)

    def options(self) -> Mapping[str, Any]:
        return {m.name: {"kind": m.kind, "on": m.on, **m.definition()} for m in self.measures}

    def is_repeatable(self) -> bool:
        return not any(isinstance(measure, Function) for measure in self.measures)

    def measured_columns(self) -> Sequence[str]:
        return [column for measure in self.measures for column in measure.columns()]

    def prepare(self, work: Workspace) -> Self:
        if self.asking is None:
            return self
        if self.is_dry_run:
            return replace(self, asking=None, account=self.asking.estimate(work, self.measures))
        measures, account = self.asking.ask(work, self.measures)
        return replace(self, measures=measures, asking=None, account=account)

    def groups(self) -> Sequence[str]:
        return self.by

    def with_groups(self, batch: Batch) -> Batch:
        return measuring.with_groups(batch, [m for m in self.measures if m.name in self.by])

    def copies(self) -> Which:
        return "all"

    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        return {} if self.is_dry_run else measuring.measure(batch, self.measures, self.by)

    def conclude(self, work: Workspace) -> Analysis:
        if self.account and self.is_dry_run:
            return Analysis(self.name, summary={"dry_run": self.account.usage})
        if work.staged(measuring.TURNS).head(1).collect().is_empty():
            raise NotApplicableError("No conversation has a turn to measure.")
        described = write_rows(work, self.measures)
        groups = {name: self._group_column(name) for name in work.settings.by if name != "corpus"}
        provenance = {
            m.name: {k: v for k, v in asdict(m).items() if k != "name"} for m in described
        }
        found = replace(analyse(work, described, groups), provenance=provenance)
        if self.account is None:
            return found
        summary = {**found.summary, "usage": self.account.usage}
        return replace(found, summary=summary, incomplete=self.account.incomplete)

    def report(self, analysis: Analysis) -> Chapter:
        if not isinstance(analysis, MeasuresAnalysis):
            return dry_run_chapter(analysis.summary["dry_run"])
        words = chapter(analysis)
        unanswered = judge_warnings(self.account, self.by) if self.account else ()
        return replace(words, warnings=[*unanswered, *words.warnings])

    def _group_column(self, name: str) -> str:
        if name in self.by:
            return measuring.group_column(name)
        is_shared = any(measure.name == name for measure in self.measures)
        return f"source_{name}" if is_shared else stored_name(name)


METHOD = Measures
measure: Callable[..., MeasureResult] = library_function(
    DECLARATION.command,
    Measures,
    """`measures` is a TOML file, the same as a dict, a function, or a list of these. A function
    gets a Polars frame of turns, and returns a boolean, a number, a category or None for each.""",
)
