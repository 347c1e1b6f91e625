"""Rows of text cells under a header, as CSV files and workbooks hold them.

Every cell stays text: "NA" is a message and 007 is an id.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import PurePath
from statistics import median_high
from typing import Any

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Rows, Wanted, numbered
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import arrow_strings
from turnscope.corpus.values.roles import role_of
from turnscope.errors import InputError

Row = list[str] | ValueError  # the error stands for a row that cannot be read
_SAMPLE_ROWS, _SAMPLE_SIZE, _MOST_TITLES = 60, 1 << 22, 20
BLOCK = "block"  # in a table without a header, the number of a row's run between empty rows
_SENTENCE = re.compile(r"(?:\S+\s+){3}\S|[.?!。？！]$")
_NAME = re.compile(r"[^\W\d][^\n{]{0,79}")


class Grid:
    """`ragged` says that rows leave out their trailing empty cells, as those of a workbook do."""

    def __init__(self, name: str, rows: Iterable[Row], *, ragged: bool = False) -> None:
        self._name, self._ragged = name, ragged
        self._block = 1
        filled = self._filled(rows)
        blocks: list[int] = []
        sample = next(_grouped(self._noting(filled, blocks), _SAMPLE_ROWS, _SAMPLE_SIZE), [])
        self.is_short = len(sample) < _SAMPLE_ROWS and sum(map(_size, sample)) < _SAMPLE_SIZE
        self.has_header = not _lacks_header(sample)
        self._titles = _header_place(sample) if self.has_header else 0
        header = sample[self._titles] if sample else []
        if isinstance(header, ValueError):
            raise InputError(f"{name}: the header cannot be read: {header}.")
        if self.has_header:
            self._header = _names(header)
            body = chain(sample[self._titles + 1 :], filled)
        else:
            width = max(len(row) for row in sample if isinstance(row, list))
            self._header = [BLOCK, *(f"column {n}" for n in range(1, width + 1))]
            self._ragged = True
            in_blocks = chain(zip(sample, blocks, strict=True), ((r, self._block) for r in filled))
            body = chain([str(n), *row] if isinstance(row, list) else row for row, n in in_blocks)
        self._named = _extent(self._header)
        self.names = [cell or f"column {n}" for n, cell in enumerate(self._header, 1)]
        self._rows = (self._fitted(row) for row in body if not self._repeats_header(row))

    def _filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Those with any text. Meanwhile `_block` counts the runs that empty rows part."""
        is_open = False
        for row in rows:
            if not isinstance(row, list) or any(map(str.strip, row)):
                is_open = True
                yield row
            elif is_open:
                self._block, is_open = self._block + 1, False

    def _noting(self, rows: Iterator[Row], blocks: list[int]) -> Iterator[Row]:
        while (row := next(rows, None)) is not None:
            blocks.append(self._block)
            yield row

    def head(self) -> list[dict[str, Any]]:
        rows = next(_grouped(self._rows, base.HEAD_RECORDS, _SAMPLE_SIZE), [])
        good = [row for row in rows if isinstance(row, list)]
        if rows and not good:
            raise InputError(f"{self._name}: no record can be read. The first: {rows[0]}.")
        used = [n for n, cell in enumerate(self._header) if cell or any(row[n] for row in good)]
        return [{self.names[n]: row[n] for n in used} for row in good]

    def chunks(self, wanted: Wanted, position: Callable[[], int]) -> Iterator[Chunk]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            if name in wanted:
                places.setdefault(name, []).append(place)
        titles = Notes({("title", PurePath(self._name).name): self._titles})
        done = 0
        for group in _grouped(self._rows, base.CHUNK_RECORDS, base.CHUNK_BYTES):
            load = partial(_to_columns, self._name, group, places)
            chunk = Chunk(numbered(done + 1, len(group)), sum(map(_size, group)), position(), load)
            yield chunk if done else chunk.noting(+titles)
            done += len(group)

    def _repeats_header(self, row: Row) -> bool:
        """As it does where files were joined end to end."""
        if not isinstance(row, list) or self._named < 2 or len(row) < self._named:
            return False
        return row[1].strip() == self._header[1] and _names(row) == self._header

    def _fitted(self, row: Row) -> Row:
        width = len(self._header)
        if isinstance(row, ValueError) or len(row) == width:
            return row
        if _extent(row) > width or (len(row) < self._named and not self._ragged):
            return ValueError(f"the header has {self._named:,} cells, and the row {len(row):,}")
        return row[:width] + [""] * (width - len(row))


def _names(header: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff").encode(errors="replace").decode() for cell in header]


def _extent(row: list[str]) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _lacks_header(sample: list[Row]) -> bool:
    """Whether the first row is plainly a record: it has a sentence, and any other word in it is a
    number or a value that its column has again, or a speaker among speakers.
    """
    first, *rest = [[cell.strip() for cell in row] for row in sample if isinstance(row, list)] or [
        []
    ]
    rest = [row for row in rest if row != first]
    if sum(map(bool, first)) < 2 or not rest or _header_place(sample):
        return False
    below = [[row[n] for row in rest if n < len(row)] for n in range(len(first))]
    columns = list(zip(first, below, strict=True))
    if any(_are_speakers([cell, *cells]) and cell in cells for cell, cells in columns):
        return True
    is_value = (
        not cell or cell.isdigit() or cell in cells or _SENTENCE.search(cell)
        for cell, cells in columns
    )
    is_spoken = (
        _SENTENCE.search(cell) and 2 * sum(map(bool, map(_SENTENCE.search, cells))) > len(cells)
        for cell, cells in columns
    )
    return all(is_value) and any(is_spoken)


def _are_speakers(cells: list[str]) -> bool:
    return len(set(cells)) > 1 and all(role_of(cell, {}) for cell in cells)


def _header_place(sample: list[Row]) -> int:
    """Title rows are narrower than the table, and are known only by a header that follows them."""
    rows = {place: row for place, row in enumerate(sample) if isinstance(row, list)}
    if len(rows) < 2:
        return 0
    extents = [_extent(row) for row in rows.values()]
    # Where the table is short, titles can outnumber its rows.
    width = max(median_high(extents), min(extents[-2:]))
    place = next(place for place, row in rows.items() if _extent(row) >= width)
    cells = [cell for cell in _names(rows[place]) if cell]
    is_header = 2 * sum(bool(_NAME.fullmatch(cell)) for cell in cells) > len(cells)
    above = [sum(map(bool, row)) for n, row in rows.items() if n < place]
    # A row that lacks only the last name or so is the header, with unnamed cells beside it.
    is_title = all(count <= 2 or 2 * count <= len(cells) for count in above)
    return place if place <= _MOST_TITLES and is_header and is_title else 0


def _size(row: Row) -> int:
    return sum(map(len, row)) + 8 * len(row) if isinstance(row, list) else 0


def _grouped(rows: Iterator[Row], count: int, size: int) -> Iterator[list[Row]]:
    group: list[Row] = []
    left = size
    for row in rows:
        group.append(row)
        left -= _size(row)
        if left <= 0 or len(group) >= count:
            yield group
            group, left = [], size
    if group:
        yield group


def _to_columns(file: str, rows: list[Row], places: dict[str, list[int]]) -> Rows:
    columns, notes = {}, Notes()
    for name, twins in places.items():
        first, *others = (
            [(row[place] or None) if isinstance(row, list) else None for row in rows]
            for place in twins
        )
        if any(other != first for other in others):
            raise InputError(
                f'{file}: two columns are named "{name}", and they differ. Rename one.'
            )
        columns[name] = arrow_strings(first, notes)
    errors = {at: str(row) for at, row in enumerate(rows) if not isinstance(row, list)}
    return Rows(len(rows), columns, errors, notes)
