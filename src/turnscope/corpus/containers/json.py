"""JSON Lines, where a record's number is its line, and JSON documents, where it is its place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Container, Numbers, Rows, Wanted, lost, numbered
from turnscope.corpus.containers.json_blocks import guess_schema, parse_block, parse_line
from turnscope.corpus.containers.json_outline import (
    KEYED_START,
    Span,
    keyed_records,
    outline,
    records_at,
    wrapped_records,
)
from turnscope.corpus.containers.json_scan import NEWLINE, SLICE, too_deep
from turnscope.corpus.containers.json_split import Relining, line_blocks
from turnscope.corpus.containers.memory import Memory
from turnscope.corpus.notes import Notes
from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.limits import Limits
from turnscope.corpus.sources.transcode import Text
from turnscope.errors import InputError

_HEAD_BYTES = 1 << 20
_HEAD_TRIES = 1000  # records that may fail before the file is given up
_MOST_LINES = 1 << 17  # in a block
_UNFINISHED = "the JSON is cut off, or a quote or bracket is not closed; what follows is lost"
_OBJECT_LINE = re.compile(rb"\{.*\}")
_DOCUMENT_LINE = re.compile(rb"^[\[{]\r?\n|^\[ *\{.*,\r?\n", re.MULTILINE)
_MESSAGES_LINE = re.compile(rb'\[ *\{.*"(role|from)" *:.*\]')


def open_json(file: File, start: bytes, encoding: str | None) -> Container:
    """`start` is the file's first text, without the space before it."""
    document = Json(file, encoding)
    lines = replace(document, depth=None)
    first, second, *_ = [*filter(None, map(bytes.strip, start.split(b"\n", 50))), b"", b""]
    named_lines = file.suffix in (".jsonl", ".ndjson")
    if first.startswith(b"["):
        one_chat_each = _MESSAGES_LINE.fullmatch(first) and second.startswith(b"[")
        opens_with_a_list = first.endswith(b"]") and _OBJECT_LINE.fullmatch(second)
        return lines if one_chat_each or opens_with_a_list else replace(document, depth=1)
    if not first.startswith(b"{"):
        if _DOCUMENT_LINE.search(start, 0, 1024):
            raise InputError(
                f"{file.name}: other text, such as a comment or ```, stands before the JSON. "
                "Remove it."
            )
        return lines
    # A first line may be torn, unless it plainly goes on.
    if _OBJECT_LINE.fullmatch(second) and not first.endswith((b"[", b"{", b":", b"},")):
        return lines
    with file.open() as stream:
        found = outline(Text(stream, encoding))
    if not found.alone:
        return lines if found.one_line else document
    if named_lines and found.one_line and not file.part:
        return lines
    if file.part and all(span.key != file.part for span in found.arrays):
        nested = records_at(document.first_value(), file.part) if "." in file.part else None
        if nested is not None:
            return Memory(nested, document.kind)
    span = wrapped_records(file, found, lambda span: document.within(span).first_value())
    if span:
        return document.within(span)
    if file.part:
        raise no_such_list(file)
    records = KEYED_START.match(start) and keyed_records(document.first_value())
    return Memory(records, document.kind) if records else document


def no_such_list(file: File) -> InputError:
    return InputError(f'{file.name}: is not one JSON object with a list "{file.part}".')


@dataclass(frozen=True)
class _Block:
    """Whole lines. Line n is text[bounds[n] : bounds[n + 1]], and `filled` are the records."""

    text: bytes
    bounds: NDArray[np.intp]
    filled: NDArray[np.intp]
    all_objects: bool

    @classmethod
    def of(cls, text: bytes) -> Iterator[_Block]:
        data = np.frombuffer(text, np.uint8)
        found, count = [], 0
        for start in range(0, len(data) - 1, SLICE):
            found.append(start + 1 + np.flatnonzero(data[:-1][start : start + SLICE] == NEWLINE))
            if (count := count + len(found[-1])) > _MOST_LINES:
                middle = text.rfind(b"\n", 0, len(text) // 2) + 1 or text.find(b"\n") + 1
                yield from chain(cls.of(text[:middle]), cls.of(text[middle:]))
                return
        bounds = np.concatenate(([0], *found, [len(text)]))
        firsts = data[bounds[:-1]]
        filled, all_objects = (firsts != NEWLINE) & (not text.isspace()), True
        for line in np.flatnonzero(filled & (firsts != ord("{"))).tolist():
            first = text[bounds[line] : bounds[line + 1]].lstrip()[:1]
            filled[line] = bool(first)
            all_objects &= first in (b"", b"{")
        yield cls(text, bounds, np.flatnonzero(filled), all_objects)

    def line(self, number: int) -> bytes:
        return self.text[self.bounds[number] : self.bounds[number + 1]]

    def load(self, wanted: Wanted, limits: Limits) -> Rows:
        text, deep = self.text, set(too_deep(self.text, self.bounds, limits.depth))
        if deep:
            text = b"".join(b"{}\n" if n in deep else self.line(n) for n in self.filled.tolist())
        schema = guess_schema(self._head(deep), wanted) if self.all_objects else None
        rows = parse_block(text, len(self.filled), schema, wanted)
        refused = dict.fromkeys(np.searchsorted(self.filled, [*deep]).tolist(), limits.too_deep)
        return replace(rows, errors={**rows.errors, **refused}) if deep else rows

    def _head(self, left_out: set[int]) -> list[dict[str, Any]]:
        first = self.filled[: base.HEAD_RECORDS]
        near = first[self.bounds[first] < _HEAD_BYTES].tolist()
        notes = Notes()
        values = (parse_line(self.line(n), notes) for n in near if n not in left_out)
        return [value for value in values if isinstance(value, dict)]


@dataclass(frozen=True)
class LinesLoad:
    """The load of a block, which can be cut down to some of its records before it is parsed."""

    block: _Block
    wanted: Wanted
    limits: Limits

    def __call__(self) -> Rows:
        return self.block.load(self.wanted, self.limits)

    def only(self, positions: Numbers) -> LinesLoad:
        lines = [self.block.line(n) for n in self.block.filled[positions].tolist()]
        bounds, filled = np.cumsum([0, *map(len, lines)]), np.arange(len(lines))
        return replace(self, block=_Block(b"".join(lines), bounds, filled, self.block.all_objects))


@dataclass(frozen=True)
class Json:
    file: File
    encoding: str | None = None
    depth: int | None = 0  # at which the records lie; None where each has a line
    span: Span | None = None  # the part of the file that holds them

    @property
    def kind(self) -> str:
        return "JSON Lines" if self.depth is None else "JSON"

    def within(self, span: Span) -> Json:
        return replace(self, depth=1, span=span)

    def first_value(self) -> Any:
        with self._open() as text:
            values = (v for _, block in self._blocks(text, SLICE) for v in self._parsed(block))
            return next((v for v in islice(values, 10) if not isinstance(v, Exception)), None)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        with self._open() as text:
            for numbers, block in self._blocks(text, base.CHUNK_BYTES):
                if isinstance(block, str):
                    yield lost(int(numbers[0]), text.stream.position, block)
                else:
                    load = LinesLoad(block, wanted, self.file.limits)
                    chunk = Chunk(numbers, len(block.text), text.stream.position, load)
                    yield chunk.noting(text.take_notes(self.file.name))

    def raw(self) -> Iterator[tuple[Numbers, list[bytes]]]:
        """The records' numbers and their own text, for writing them out as they came."""
        with self._open() as text:
            for numbers, block in self._blocks(text, base.CHUNK_BYTES):
                if not isinstance(block, str):
                    lines = (block.line(number).strip() for number in block.filled.tolist())
                    yield numbers, [b'{"messages":%s}' % x if x[:1] == b"[" else x for x in lines]

    def head(self) -> list[dict[str, Any]]:
        """Parsed afresh each time: the heads of a folder's files may be most of the folder."""
        records: list[Any] = []
        failures: list[Any] = []
        with self._open() as text:
            for _, block in self._blocks(text, _HEAD_BYTES):
                for value in map(base.as_record, self._parsed(block)):
                    (records if isinstance(value, dict) else failures).append(value)
                    if len(records) == base.HEAD_RECORDS:
                        break
                if records or len(failures) > _HEAD_TRIES:
                    break
        if failures and not records:
            raise InputError(f"{self.file.name}: no record can be read. The first: {failures[0]}.")
        return records

    @contextmanager
    def _open(self) -> Iterator[Text]:
        with self.file.open() as stream:
            yield Text(stream, self.encoding)

    def _parsed(self, block: _Block | str) -> Iterator[Any]:
        if isinstance(block, str):
            yield ValueError(block)
            return
        limits = self.file.limits
        deep = too_deep(block.text, block.bounds, limits.depth)
        for n in block.filled.tolist():
            yield ValueError(limits.too_deep) if n in deep else parse_line(block.line(n), Notes())

    def _blocks(self, text: Text, size: int) -> Iterator[tuple[Numbers, _Block | str]]:
        """Blocks with the numbers of their records. A cause stands for a record that is lost."""
        limits, done = self.file.limits, 0
        pieces = self._pieces(text, min(size, limits.record))
        relining = None if self.depth is None else Relining(self.depth)

        def ending() -> str | None:
            return text.stream.damage or (_UNFINISHED if relining and relining.unfinished else None)

        for lines in line_blocks(map(relining, pieces) if relining else pieces, limits.record):
            if lines is None:
                yield numbered(done := done + 1, 1), limits.too_large
            elif lines.endswith(b"\n") or not ending() or _is_whole(lines):
                for block in _Block.of(lines):
                    count = len(block.filled)
                    numbers = numbered(done + 1, count) if relining else done + block.filled + 1
                    done += count if relining else len(block.bounds) - 1
                    if count:
                        yield numbers, block
        if cause := ending():
            yield numbered(done + 1, 1), cause

    def _pieces(self, text: Text, size: int) -> Iterator[bytes]:
        start, end = (self.span.start, self.span.end) if self.span else (0, None)
        position = 0
        while position < start and (skipped := text.read(min(SLICE, start - position))):
            position += len(skipped)
        while piece := text.read(size if end is None else min(size, end - position)):
            position += len(piece)
            yield piece


def _is_whole(line: bytes) -> bool:
    return isinstance(parse_line(line, Notes()), dict)
