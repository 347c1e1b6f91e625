"""CSV, with whichever delimiter its first rows agree on."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from turnscope.corpus.containers.base import Chunk, Wanted
from turnscope.corpus.containers.csv_blocks import quick_chunks
from turnscope.corpus.containers.grid import Grid, Row
from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.transcode import Text

_DELIMITERS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)  # Excel's own
_SPEECH = re.compile(r":(\s|$)")  # "User: well, hello" is no header
_SAMPLE_ROWS, _STEP = 100, 1 << 20


class Dialect(NamedTuple):
    delimiter: str = ","
    spaced: bool = False  # a space follows each delimiter
    escape: str | None = None  # before a quote in a cell, where it is not doubled
    declared: bool = False  # on the first line, which is no row
    agreement: float = 0  # the share of the first rows that it cuts to one width, under names

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Iterator[list[str]]:
        csv.field_size_limit(2**31 - 1)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.spaced,
            escapechar=self.escape,
            strict=strict,
        )


def sniff(start: str, suffix: str) -> Dialect:
    if declared := _DECLARATION.match(start):
        return Dialect(declared[1], declared=True, agreement=1)
    best, dialect = (0.0, 0), Dialect("\t" if suffix == ".tsv" else ",")
    for delimiter in (sign for sign in _DELIMITERS if sign in start):
        for spaced in (False, True) if f"{delimiter} " in start else (False,):
            reader = Dialect(delimiter, spaced).reader(io.StringIO(start, newline=""), strict=False)
            rows = list(islice(filter(any, reader), _SAMPLE_ROWS))
            widths = Counter(len(row) for row in rows if len(row) > 1)
            if not widths:
                continue
            width, count = widths.most_common(1)[0]
            header = next(row for row in rows if len(row) == width)
            # Names seldom hold another delimiter, as they do when the cut is the wrong one.
            clean = not any(other in cell for cell in header for other in _DELIMITERS + '"')
            padded = all(cell.startswith(" ") for cell in header[1:])
            score = (count / len(rows) + clean / 2 - padded / 100, width)
            if score > best:
                agreement = 0 if any(map(_SPEECH.search, header)) else count / len(rows)
                best, dialect = score, Dialect(delimiter, spaced, agreement=agreement)
    escaped = dialect._replace(escape="\\")  # as Spark and MySQL write
    is_escaped = '\\"' in start and _faults(start, escaped) < _faults(start, dialect)
    return escaped if is_escaped else dialect


def _faults(start: str, dialect: Dialect) -> int:
    """How many of the first rows have a quote out of place. The last may only be cut short."""
    lines, faults = io.StringIO(start, newline=""), 0
    reader = dialect.reader(lines)
    while lines.tell() < len(start):
        try:
            next(reader, None)
        except csv.Error:
            faults += lines.tell() < len(start)
    return faults


@dataclass(frozen=True)
class Csv:
    file: File
    dialect: Dialect
    encoding: str | None = None
    kind = "CSV"

    def head(self) -> list[dict[str, Any]]:
        with self._open() as (_, grid):
            return grid.head()

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        with self._open() as (text, grid):
            chunks = grid.chunks(wanted, lambda: text.stream.position)
            careful = (chunk.noting(text.take_notes(self.file.name)) for chunk in chunks)
            if self.dialect.spaced or self.dialect.escape or not grid.has_header or grid.is_short:
                yield from careful
            else:
                how = self.file, self.encoding, self.dialect.delimiter
                yield from quick_chunks(*how, grid.names, wanted, careful)

    @contextmanager
    def _open(self) -> Iterator[tuple[Text, Grid]]:
        with self.file.open() as stream:
            text = Text(stream, self.encoding)
            yield text, Grid(self.file.name, self._rows(text))

    def _rows(self, text: Text) -> Iterator[Row]:
        lines = _Lines(text, self.file.limits.record)
        reader = self.dialect.reader(lines)
        if self.dialect.declared:
            with suppress(StopIteration, _TooLargeError):
                next(lines)
        while True:
            first = lines.number + 1
            lines.begin_record()
            try:
                yield next(reader)
            except StopIteration:
                break
            except _TooLargeError:
                yield ValueError(self.file.limits.too_large)
            except csv.Error:
                if lines.ended and text.stream.damage:
                    break
                if self.dialect.delimiter == "\t" and lines.number == first and not lines.ended:
                    yield lines.last.rstrip("\r\n").split("\t")  # plain TSV has no quoting
                elif lines.ended:
                    yield ValueError(
                        f"the file is cut off, or a quote in line {first} is not closed"
                    )
                else:
                    yield ValueError(f"a quote is out of place in {lines.since(first)}")
        if text.stream.damage:
            yield ValueError(text.stream.damage)


class _TooLargeError(Exception):
    """The record was skipped."""


class _Lines:
    """Feeds the parser, and keeps from it a record that is too large."""

    def __init__(self, text: Text, largest: int) -> None:
        self._text, self._largest = text, largest
        self._file = io.TextIOWrapper(
            io.BufferedReader(text, 1 << 16), "utf-8", "surrogateescape", newline=""
        )
        self.number, self.ended = 0, False
        self.last = ""
        self._size = self._quotes = 0

    def begin_record(self) -> None:
        self._size = self._quotes = 0

    def since(self, first: int) -> str:
        return f"line {first}" if first == self.number else f"lines {first}–{self.number}"

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        pieces = []
        while piece := self._piece():
            pieces.append(piece)
            self._size += len(piece) if piece.isascii() else len(piece.encode(errors="replace"))
            if self._size > self._largest:
                while piece and (self._quotes % 2 or piece[-1] not in "\r\n"):
                    piece = self._piece()
                raise _TooLargeError
            if piece[-1] in "\r\n":
                break
        else:
            if not pieces or self._text.stream.damage:  # the last line is then not whole
                self.ended = True
                raise StopIteration
        self.last = "".join(pieces)
        return self.last

    def _piece(self) -> str:
        piece = self._file.readline(_STEP)
        self._quotes += piece.count('"')
        self.number += len(piece) < _STEP and bool(piece)
        return piece
