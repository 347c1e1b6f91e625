"""What every command returns: its frames, its findings, and a way to save them."""

from __future__ import annotations

import atexit
import html
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.corpus.layouts import by_name
from turnscope.corpus.logs import Logs
from turnscope.corpus.sources.remote import RemotePath, is_remote
from turnscope.errors import TurnscopeError
from turnscope.report.components import Block, Section, Table
from turnscope.report.page import Chapter, Report, command_line, render_page
from turnscope.report.wording import by_reason, count, listing
from turnscope.run import store
from turnscope.run.folder import MANIFEST, Stage, files_under, read_manifest, staging
from turnscope.run.manifest import file_name, provenance_block
from turnscope.run.method import Analysis
from turnscope.run.upload import upload


class Result:
    """Frames are attributes; `tables` and `rows(name)` give them by their names on disk.

    `summary` and `manifest` are the run folder's JSON files. `skipped` has the reason for each part
    left out, `incomplete` why the command would exit with status 1, and `folder` where the result
    was last saved. In a notebook it shows as its report.
    """

    findings: list[str]
    warnings: list[str]
    skipped: dict[str, str]
    incomplete: str | None
    tables: dict[str, pl.DataFrame]
    summary: dict[str, Any]
    manifest: dict[str, Any]
    folder: Path | RemotePath | None

    def __init__(
        self,
        analyses: Sequence[Analysis],
        chapters: Sequence[Chapter],
        manifest: Mapping[str, Any],
        home: Path,
        note: str = "",
    ) -> None:
        self._chapters, self._home, self._note = chapters, home, note
        self._row_tables = store.row_tables(home)
        self.manifest = dict(manifest)
        self.tables = {name: table for a in analyses for name, table in a.tables.items()}
        self.findings = [str(text) for chapter in chapters for text in chapter.findings]
        self.warnings = [str(text) for chapter in chapters for text in chapter.warnings]
        self.skipped = {name: why for a in analyses for name, why in a.skipped.items()}
        self.incomplete = next((a.incomplete for a in analyses if a.incomplete), None)
        self.folder = None
        self._held: Logs | None = None  # frames, which `explain` could not find again
        self._removal: weakref.finalize[Any, Any] | None = None  # of a temporary home
        self.summary = store.plain(
            {analysis.name: analysis.summary for analysis in analyses if analysis.summary}
            | {"findings": self.findings, "warnings": self.warnings, "skipped": self.skipped}
        )

    def rows(self, name: str) -> pl.LazyFrame:
        """A per-record table, left on disk until it is collected."""
        frame = self._scan(name)
        if self._removal and self._removal.detach():  # the frame may outlive this result
            atexit.register(shutil.rmtree, self._home, ignore_errors=True)
        return frame

    def _scan(self, name: str) -> pl.LazyFrame:
        if name not in self._row_tables:
            raise AttributeError(self._absent(name))
        return store.scan_rows(self._checked_home(), name)

    def save(self, folder: str | os.PathLike[str], *, report: bool = True) -> Path | RemotePath:
        """Write the run folder, in place of any earlier run there. It may be an s3:// URL."""
        home = self._checked_home()
        if is_remote(folder):
            target = RemotePath.of(str(folder))
            with tempfile.TemporaryDirectory(prefix="turnscope-") as scratch:
                local = Path(scratch, "run")  # the page names its folder
                self.save(local, report=report)
                self.folder = None
                upload(local, self.manifest["files"], target)
            self.folder = target
            return target
        with staging(Path(folder).expanduser()) as stage:
            for name in self._row_tables:
                shutil.copytree(home / "rows" / name, stage.new / "rows" / name)
            self._commit(stage, report=report)
        return stage.folder

    def _commit(self, stage: Stage, *, report: bool) -> None:
        self._warn_of_lost_validation(stage.folder)
        store.write_tables(stage.new, self.tables)
        store.write_json(stage.new / "summary.json", self.summary)
        svgs = store.write_exhibits(stage.new, self._chapters) if report else {}
        store.write_report(stage.new, self._report(svgs), stage.folder if report else None)
        self.manifest["files"] = files_under(stage.new)
        store.write_json(stage.new / MANIFEST, self.manifest)
        stage.commit()
        self.folder = stage.folder
        if self._home == stage.new:
            self._home = stage.folder.absolute()

    def _warn_of_lost_validation(self, folder: Path) -> None:
        earlier = (read_manifest(folder) or {}).get("provenance", {})
        lost = [name for name in earlier if name not in self.manifest["provenance"]]
        if tasks := [n.removeprefix("validation_") for n in lost if n.startswith("validation_")]:
            files = {file_name(sheet) for name in lost for sheet in earlier[name].get("labels", ())}
            self.warnings.append(
                f"This run replaces one that people had checked ({listing(tasks)}), so the report "
                f"no longer has the corrected figures. The labels ({listing(sorted(files))}) are "
                f"untouched: apply them with `{command_line('validate', str(folder))}`."
            )
            self.summary["warnings"] = list(self.warnings)

    def _checked_home(self) -> Path:
        stored = read_manifest(self._home)
        if stored and stored["created"] != self.manifest["created"]:
            raise TurnscopeError(f"{self._home}: a later run has replaced this result's rows.")
        return self._home

    def _absent(self, name: str) -> str:
        reasons = "".join(f" Skipped {part}: {why}" for part, why in self.skipped.items())
        return f'This result has no table "{name}".{reasons}'

    def _report(self, svgs: Mapping[str, str]) -> Report:
        inputs, coverage = self.manifest["inputs"], self.summary.get("coverage")
        if coverage:
            subject = listing(dict.fromkeys(entry["corpus"] for entry in inputs), 4)
        else:  # an analysis of side tables, the first of which is its subject
            subject = listing(file_name(entry) for entry in inputs[:1])
        read = _amount_read(coverage["read"], inputs) if coverage else ""
        subtitle = " · ".join(filter(None, [self._note, read, self.manifest["created"][:10]]))
        title = ": ".join(filter(None, [self.manifest["command"].capitalize(), subject]))
        return Report(title, subtitle, self._with_data(), svgs, has_records=bool(coverage))

    def _in_brief(self) -> list[str]:
        """For a terminal: an audit has too many findings, so it gives the report's first screen."""
        leads = self._report({}).leads
        if not leads or sum(bool(chapter.findings) for chapter in self._chapters) < 2:
            return self.findings
        rest = f"All {len(self.findings)} findings are in the report and in summary.json."
        return [*(f"{lead.headline} {lead.support}".strip() for lead in leads), rest]

    def _with_data(self) -> list[Chapter]:
        """The analyses; then, under Data, what was read, skipped and checked."""
        data = next((c for c in self._chapters if c.name == "coverage"), Chapter("coverage"))
        blocks = [block for section in data.sections for block in section.blocks]
        if self.skipped:
            rows = [[names.capitalize(), why] for names, why in by_reason(self.skipped)]
            blocks.append(
                Block("What was skipped", tables=[Table(["Analysis", "Why"], rows, text_columns=2)])
            )
        section = Section("Data", "", [*blocks, provenance_block(self.manifest)])
        return [*(c for c in self._chapters if c is not data), replace(data, sections=[section])]

    def _repr_html_(self) -> str:
        figures = (figure for chapter in self._chapters for figure in chapter.figures)
        svgs = {figure.name: figure.render("svg")["svg"].decode() for figure in figures}
        page = render_page(self._report(svgs))
        frame = 'sandbox title="turnscope report" style="width:100%;height:44rem;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(page)}"></iframe>'

    def __repr__(self) -> str:
        return "\n  ".join([f"{type(self).__name__}:", *self.findings])


def _amount_read(conversations: int, inputs: Sequence[Mapping[str, Any]]) -> str:
    """Coverage counts a battle as its two conversations."""
    if all(by_name(entry["layout"]).shape.battle for entry in inputs):
        return f"{count(conversations // 2, 'battle')} read"
    return f"{count(conversations, 'conversation')} read"


def table(name: str) -> cached_property[pl.DataFrame]:
    """An attribute of a result that gives tables/NAME.csv."""

    def get(result: Result) -> pl.DataFrame:
        if name not in result.tables:
            raise AttributeError(result._absent(name))
        return result.tables[name]

    return _documented(get, f"The table {name}.")


def rows(name: str) -> cached_property[pl.DataFrame]:
    """An attribute of a result that loads rows/NAME."""
    return _documented(lambda result: result._scan(name).collect(), f"The rows of {name}.")


def _documented(get: Callable[[Result], pl.DataFrame], doc: str) -> cached_property[pl.DataFrame]:
    get.__doc__ = doc
    return cached_property(get)


class LogsResult(Result):
    """The result of a pass over logs."""

    coverage = table("coverage")
    rejected = rows("rejected")
