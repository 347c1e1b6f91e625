"""How tables and figures are laid down in a run folder."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from turnscope.report.latex import tabular
from turnscope.report.page import Chapter, Report, render_page
from turnscope.report.stored import to_json

PLACE = ("corpus", "file", "record")  # the columns that lead from a row back to its input
TURN_PLACE = (*PLACE, "id", "position")  # ids repeat, and a record may hold several conversations
CHAPTERS, PAGE = "chapters.json", "report.html"  # the report as data, and as people read it
_PART_BYTES = 32 << 20


def write_rows(folder: Path, name: str, frames: Iterable[pl.DataFrame]) -> None:
    """Write rows/NAME from frames of one schema, holding one part at a time."""
    target = folder / "rows" / name
    target.mkdir(parents=True)
    held: list[pl.DataFrame] = []
    size = parts = 0
    for frame in frames:
        if size >= _PART_BYTES:
            pl.concat(held).write_parquet(target / f"part-{parts:05d}.parquet")
            held, size, parts = [], 0, parts + 1
        held.append(frame)
        size += int(frame.estimated_size())
    if held:
        pl.concat(held).write_parquet(target / f"part-{parts:05d}.parquet")


def scan_rows(folder: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(sorted((folder / "rows" / name).glob("part-*.parquet")), glob=False)


def row_tables(folder: Path) -> list[str]:
    return sorted({part.parent.name for part in folder.glob("rows/*/part-*.parquet")})


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = cs.string() | cs.categorical() | cs.enum()
    frame = frame.with_columns(text.cast(pl.String), cs.float().fill_nan(None))
    is_formula = cs.string().str.contains(r"^(?:\s*[=+\-@]|[\t\r])")
    is_number = cs.string().str.contains(r"^[+-]\d+(?:\.\d+)?$")
    guarded = cs.string().str.replace("^", "'")
    frame = frame.with_columns(
        pl.when(is_formula & ~is_number).then(guarded).otherwise(cs.string())
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.rename(lambda name: f"'{name}" if name.startswith(tuple("=+-@")) else name).write_csv(
        path
    )


def write_tables(folder: Path, tables: Mapping[str, pl.DataFrame]) -> None:
    for name, table in tables.items():
        write_csv(table, folder / "tables" / f"{name}.csv")


def write_exhibits(folder: Path, chapters: Sequence[Chapter]) -> dict[str, str]:
    """Write the report's figures and tables as files for a paper, and return the SVGs by name."""
    files: dict[str, bytes] = {}
    svgs = {}
    uses: Counter[str] = Counter()
    for chapter in chapters:
        for figure in chapter.figures:
            drawn = figure.render("svg", "pdf")
            files |= {f"figures/{figure.name}.{format}": data for format, data in drawn.items()}
            svgs[figure.name] = drawn["svg"].decode()
        for table in chapter.shown_tables:
            if table.source and table.rows:
                uses[table.source] += 1
                suffix = f"-{uses[table.source]}" if uses[table.source] > 1 else ""
                files[f"latex/{table.source}{suffix}.tex"] = tabular(table).encode(errors="replace")
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return svgs


def write_report(folder: Path, report: Report, page_for: Path | None) -> None:
    """With its page, if `page_for` says where that will lie."""
    write_json(folder / CHAPTERS, to_json(report))
    if page_for is not None:
        page = render_page(report, short_name(page_for))
        (folder / PAGE).write_text(page, encoding="utf-8", errors="replace")


def short_name(run: Path) -> str:
    """From the working folder, or else its own name: the folders above are the user's business."""
    place, here = run.resolve(), Path.cwd().resolve()
    return place.relative_to(here).as_posix() if place.is_relative_to(here) else place.name


def plain(value: Any) -> Any:
    """As JSON holds it: NaN becomes null, and whatever has no JSON type its text."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float) else str(value)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(plain(value), indent=2, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
