"""`sample`: draw items from a run for people to label."""

from __future__ import annotations

import html
import os
from pathlib import Path

import numpy as np
import polars as pl

from turnscope.checking.draw import (
    FOLDER,
    KEY_SCHEMA,
    KEY_SUFFIX,
    Draw,
    draw_units,
    item_ids,
)
from turnscope.checking.estimates import GROUP
from turnscope.checking.options import SAMPLE, SampleOptions
from turnscope.checking.sheet import page_html, sheet_csv
from turnscope.checking.tasks import task_for
from turnscope.command import implements
from turnscope.corpus.export import replacing
from turnscope.errors import InputError
from turnscope.report.page import Chapter, command_line
from turnscope.report.wording import listing
from turnscope.run.method import Analysis
from turnscope.run.options import local_folder
from turnscope.run.result import Result
from turnscope.run.stored import StoredRun


class SampleResult(Result):
    """`sheet` and `page` are for raters. `items` and `strata` show the machine's verdicts."""

    sheet: Path
    page: Path
    items: pl.DataFrame
    strata: pl.DataFrame

    def __init__(
        self,
        analysis: Analysis,
        chapter: Chapter,
        run: StoredRun,
        draw: Draw,
        files: dict[str, str],
        home: Path,
    ) -> None:
        super().__init__([analysis], [chapter], run.manifest, run.folder)
        self.items, self.strata = draw.items, analysis.tables["strata"]
        self.sheet, self.page = (home / name for name in files)
        self._files = files

    def save(self, folder: str | os.PathLike[str], *, report: bool = True) -> Path:
        """Write a blank sheet into a folder and, unless `report` is off, the page."""
        target = Path(folder).expanduser()
        _write_new(target, dict(list(self._files.items())[: 1 + report]))
        return target

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.findings)
        return lines + self.strata._repr_html_()


@implements(SAMPLE)
def sample(run: str | os.PathLike[str], task: str, options: SampleOptions) -> SampleResult:
    """The sample is stratified, and with the same seed a larger one contains a smaller one."""
    n, seed = options.n, options.seed
    output = None if options.output is None else local_folder(options.output)
    stored = StoredRun.open(run, options.source)
    check = task_for(stored, task, options.progress)
    groups = check.default_groups() if options.by is None else list(options.by)
    population = check.population(groups)
    units, columns, design = draw_units(population, [GROUP + name for name in groups], n, seed)
    items = check.items(units)
    items = items[np.random.default_rng(seed).permutation(len(items))]
    items = items.with_columns(item_ids(items, task, check.inputs))
    draw = Draw(
        task,
        seed,
        check.inputs,
        design,
        groups,
        items.select(*KEY_SCHEMA).cast(pl.Schema(KEY_SCHEMA)),
    )
    shown = check.texts(draw.items)
    files = {
        f"{draw.name}.csv": sheet_csv(shown),
        f"{draw.name}.html": page_html(draw, check.question, shown),
    }
    home = output or stored.folder / FOLDER
    _write_new(stored.folder / FOLDER, {draw.name + KEY_SUFFIX: draw.to_json()})
    warnings = [
        f"{path} is already there and has been changed, so it was left as it is."
        for path in _write_new(home, files)
    ]
    if n > len(population):
        warnings.append(f"The run has only {len(population):,} {check.units}; all were drawn.")
    if groups and GROUP + groups[0] not in columns:
        warnings.append(
            f"-n {n} is too few to stratify by {listing(groups)}, so some groups may get no labels."
        )
    strata = (
        units.group_by("stratum", "stratum_size")
        .agg(pl.first("inclusion_probability"), drawn=pl.len())
        .sort("stratum")
    )
    sheet, page = (home / name for name in files)
    folder = str(stored.folder)
    view, validate = command_line("view", folder), command_line("validate", folder, "LABELS.csv")
    findings = [
        f"Drew {len(units):,} of {len(population):,} {check.units} from {len(strata)} strata"
        + (f": {len(items):,} responses to label." if len(items) > len(units) else "."),
        f"Label them in a browser: {page}",
        f"Or in a spreadsheet: {sheet}",
        f"Or in the viewer, which saves each label in the run: {view}",
        f"Labels: {', '.join(choice.label for choice in check.question.choices)}.",
        f"Both files hold conversation text. Then run: {validate}",
    ]
    summary = {
        "task": task,
        "drawn": len(units),
        "items": len(items),
        "population": len(population),
        "sheet": sheet,
        "page": page,
    }
    analysis = Analysis("sample", tables={"strata": strata}, summary=summary)
    return SampleResult(analysis, Chapter("sample", findings, warnings), stored, draw, files, home)


def _write_new(folder: Path, files: dict[str, str]) -> list[Path]:
    """Write the files that are absent. Returns those that are there with other content."""
    changed = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            path, content = folder / name, text.encode()
            if not path.exists():
                with replacing(path) as draft:
                    draft.write_bytes(content)
            elif path.read_bytes() != content:
                changed.append(path)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to ({error.strerror}).") from None
    return changed
