"""A finished run, opened again: its rows, the text behind them, and additions to its report."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs, open_corpora
from turnscope.corpus.request import Request
from turnscope.corpus.shards import shards
from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.find import find_again, find_corpora
from turnscope.corpus.sources.remote import is_remote
from turnscope.errors import InputError
from turnscope.report import first_release
from turnscope.report.page import Chapter, Report
from turnscope.report.stored import FORMAT_VERSION, from_json
from turnscope.run import store
from turnscope.run.folder import MANIFEST, files_under, read_manifest, staging
from turnscope.run.method import Analysis
from turnscope.run.result import Result
from turnscope.run.text_rows import TEXT_ROWS, stored_batches

Paths = Sequence[str | os.PathLike[str]]
RunOrResult = str | os.PathLike[str] | Result


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: dict[str, Any]
    moved: Paths = ()  # where else to look for the inputs
    held: Logs | None = None  # the logs themselves, where a result was made from frames

    @classmethod
    def of(cls, run: RunOrResult, moved: Paths = ()) -> "StoredRun":
        if isinstance(run, Result):
            return cls(run._checked_home(), run.manifest, moved, run._held)
        return cls.open(run, moved)

    @classmethod
    def open(cls, folder: str | os.PathLike[str], moved: Paths = ()) -> "StoredRun":
        if is_remote(folder):
            raise InputError(f"{folder}: copy the run folder to a local disk, and name the copy.")
        path = Path(folder).expanduser()
        if not path.exists() and Path.cwd().parts[-len(path.parts) :] == path.parts:
            path = Path()  # the report's own command, run from inside its folder
        manifest = read_manifest(path)
        if manifest is None:
            state = "an unfinished run" if (path / ".partial").exists() else "no turnscope run"
            raise InputError(f"{path}: holds {state}. Name the folder that -o wrote.")
        return cls(path, manifest, [moved] if isinstance(moved, str | os.PathLike) else moved)

    def has(self, name: str) -> bool:
        return name in store.row_tables(self.folder)

    def rows(self, name: str) -> pl.LazyFrame:
        return store.scan_rows(self.folder, name)

    def batches(
        self, only: pl.DataFrame | None = None, source: Sequence[str] = ()
    ) -> Iterator[Batch]:
        """The run's records again: all, or those (corpus, file, record) in `only`.

        `source` names the columns wanted in Batch.source.
        """
        if self.has(TEXT_ROWS):
            return stored_batches(self.rows(TEXT_ROWS), only)
        options = self.manifest["options"]
        request = Request(source=source, seed=options["seed"])
        corpora = None if only is None else set(only["corpus"])
        return (shard.load() for shard in shards(self.held or self._logs(corpora), request, only))

    def _logs(self, corpora: set[str] | None) -> Logs:
        options = self.manifest["options"]["read"]
        moved = {"moved": list(self.moved)}
        elsewhere = find_corpora([moved], options | {"split": None})["moved"] if self.moved else []
        sources: dict[str, list[File]] = {}
        for entry in self.manifest["inputs"]:
            if corpora is None or entry["corpus"] in corpora:
                file = find_again(entry, elsewhere, options)
                sources.setdefault(entry["corpus"], []).append(file)
        return open_corpora(sources, options)

    def report(self) -> Report:
        """As it was stored. Failing that, as 0.1.0 drew it, or else the findings alone."""
        for name, read in ((store.CHAPTERS, _stored_report), (store.PAGE, first_release.from_page)):
            path = self.folder / name
            if name in self.manifest["files"] and path.is_file() and not path.is_symlink():
                try:
                    return read(path.read_text("utf-8"))
                except (ValueError, LookupError, TypeError, AssertionError):
                    raise InputError(
                        f"{path}: is damaged, or from a newer turnscope. Run the analysis again."
                    ) from None
        summary = json.loads((self.folder / "summary.json").read_text("utf-8"))
        command = self.manifest["command"]
        chapters = [Chapter(command, summary["findings"], summary["warnings"]), Chapter("coverage")]
        created = self.manifest["created"][:10]
        return Report(command.capitalize(), created, chapters, has_records="coverage" in summary)

    def add(self, analysis: Analysis, chapter: Chapter) -> None:
        """Add an analysis to the tables, summary and report, in place of any of its name."""
        with staging(self.folder) as stage:
            current = StoredRun.open(self.folder)
            manifest = current.manifest
            summary = json.loads((self.folder / "summary.json").read_text(encoding="utf-8"))
            store.write_json(
                stage.new / "summary.json", summary | {analysis.name: analysis.summary}
            )
            store.write_tables(stage.new, analysis.tables)
            svgs = store.write_exhibits(stage.new, [chapter])
            store.write_report(stage.new, current.report().with_chapter(chapter, svgs), self.folder)
            manifest["files"] = sorted({*manifest["files"], *files_under(stage.new)})
            manifest["provenance"][analysis.name] = analysis.provenance
            store.write_json(stage.new / MANIFEST, manifest)
            stage.commit(replace_all=False)


def _stored_report(text: str) -> Report:
    stored = json.loads(text)
    if stored["format_version"] > FORMAT_VERSION:
        raise ValueError("a later format")
    return from_json(stored)
