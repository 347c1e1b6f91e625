"""The shape that every method has: measure each shard, then conclude from the narrow rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.options import Settings
from turnscope.run.workspace import Workspace


@dataclass(frozen=True)
class Analysis:
    """What a method found. A subclass adds the further facts that its report reads."""

    name: str
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # tables/NAME.csv
    summary: Mapping[str, Any] = field(default_factory=dict)  # summary.json, under its name
    provenance: Mapping[str, Any] = field(default_factory=dict)  # digests, for the manifest
    checks: Mapping[str, bool] = field(default_factory=dict)  # a failed one fails the run
    skipped: Mapping[str, str] = field(default_factory=dict)  # parts left out, and why
    incomplete: str | None = None  # why the run, though written, should exit with status 1


A = TypeVar("A", bound=Analysis)


class Method(ABC, Generic[A]):
    """Instances go to workers, so they are picklable and hold no open resource."""

    name: ClassVar[str]
    result: ClassVar[type[Any]]  # the subclass of LogsResult that names its frames

    is_dry_run: bool = False  # it only estimates a judge's cost: nothing else runs, or is written

    @classmethod
    @abstractmethod
    def plan(cls, logs: Logs, settings: Settings, options: Any) -> Self:
        """Load and check what its options name, before the pass. May raise NotApplicableError."""

    @classmethod
    def plan_in_audit(cls, logs: Logs, settings: Settings, options: Any) -> Self:
        """The same from the options that it declares for an audit, whose report it shares."""
        return cls.plan(logs, settings, options)

    def options(self) -> Mapping[str, Any]:
        """All that shapes its results, as JSON: for the manifest, and to tell runs apart."""
        return {}

    def is_repeatable(self) -> bool:
        """Whether `options` and a batch settle what it measures, so a later run may reuse it."""
        return True

    def copies(self) -> Which | None:
        """The copies that it leaves out, with `work.copies`. "none" keeps them for every method."""
        return None

    def source_columns(self) -> Sequence[str]:
        """Columns wanted in Batch.source where the input has them; "*" is all."""
        return ()

    def measured_columns(self) -> Sequence[str]:
        """Columns of the records or of their messages that it reads as values."""
        return ()

    def prepare(self, work: Workspace) -> Self:
        """Whatever needs the whole logs before the pass. Nothing is staged yet."""
        return self

    def groups(self) -> Sequence[str]:
        """The --by names that it supplies to every method of the run, through `with_groups`."""
        return ()

    def with_groups(self, batch: Batch) -> Batch:
        return batch

    @abstractmethod
    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        """Narrow frames to stage, by name. Pure: it runs on any worker, in any order."""

    @abstractmethod
    def conclude(self, work: Workspace) -> A:
        """Write the row tables and analyse them. May raise NotApplicableError."""

    @abstractmethod
    def report(self, analysis: A) -> Chapter:
        """Findings, warnings and sections. It reads the analysis, and estimates nothing."""
