"""Small JSON files, of which a folder may hold many thousands.

Scanning one and calling Arrow's parser on it costs many times its parsing. So it is parsed whole,
and its records become columns together with those of its neighbours. A file with anything odd
about it is left to the general reader.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Rows, Wanted
from turnscope.corpus.containers.json import Json
from turnscope.corpus.containers.json_blocks import guess_schema
from turnscope.corpus.containers.json_outline import is_one_record
from turnscope.corpus.containers.json_scan import openers, too_deep
from turnscope.corpus.sources.files import File


class _Whole(NamedTuple):
    records: list[dict[str, Any]]
    numbers: Sequence[int]
    depth: int | None  # as in Json


@dataclass(frozen=True)
class SmallJson(Json):
    """It keeps no record, or memory would follow the folder's size."""

    def head(self) -> list[dict[str, Any]]:
        whole = _parse(self.file, self.file.whole())
        return whole.records if whole else super().head()

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        text = self.file.whole()
        if whole := _parse(self.file, text):
            numbers = np.array(whole.numbers, np.int64)
            yield Chunk(numbers, len(text), len(text), _Parsed(whole.records, wanted))
        else:  # it has changed since it was opened
            yield from super().chunks(wanted)


def open_small(file: File) -> tuple[SmallJson, list[dict[str, Any]]] | None:
    """The container and its records. None for any other file."""
    whole = None if file.part else _parse(file, file.whole())
    return (SmallJson(file, depth=whole.depth), whole.records) if whole else None


def load_together(loads: Sequence[Callable[[], Rows]]) -> Rows:
    """The rows of all these chunks, which were asked for the same columns."""
    parts: list[Rows] = []
    for is_parsed, alike in groupby(loads, lambda load: isinstance(load, _Parsed)):
        own: list[Any] = list(alike)
        if is_parsed:
            own = [_Parsed([record for load in own for record in load.records], own[0].wanted)]
        parts += (load() for load in own)
    return Rows.concat(parts)


@dataclass(frozen=True)
class _Parsed:
    records: list[dict[str, Any]]
    wanted: Wanted

    def __call__(self) -> Rows:
        schema = guess_schema(self.records, self.wanted)
        try:
            if schema:
                return Rows.from_arrow(pa.Table.from_pylist(self.records, schema))
        except (pa.ArrowException, OverflowError):  # a whole number that is too large
            pass
        return Rows.from_objects(self.records, self.wanted)


def _parse(file: File, text: bytes) -> _Whole | None:
    if not text.startswith((b"{", b"[")) or len(text) > file.limits.record:
        return None
    try:
        whole = _lines(text) if _has_lines(file, text) else _document(text)
    except orjson.JSONDecodeError:
        return None
    if not whole or not 0 < len(whole.records) <= base.HEAD_RECORDS:
        return None
    is_plain = all(type(record) is dict for record in whole.records)
    return whole if is_plain and not _is_deep(text, file.limits.depth) else None


def _has_lines(file: File, text: bytes) -> bool:
    """Whether it opens with an object that has a line to itself, and that is no document."""
    end = text.find(b"\n")
    if not text.startswith(b"{") or not text.endswith((b"}", b"}\r"), 0, max(end, 0)):
        return False
    return end + 1 < len(text.rstrip()) or file.suffix in (".jsonl", ".ndjson")


def _lines(text: bytes) -> _Whole | None:
    lines = {n: line for n, line in enumerate(io.BytesIO(text), 1) if not line.isspace()}
    if len(lines) > base.HEAD_RECORDS:
        return None
    return _Whole(list(map(orjson.loads, lines.values())), list(lines), None)


def _document(text: bytes) -> _Whole | None:
    if isinstance(value := orjson.loads(text), list):
        return _Whole(value, range(1, len(value) + 1), 1)
    return _Whole([value], [1], 0) if is_one_record(value) else None


def _is_deep(text: bytes, limit: int) -> bool:
    return openers(text) > limit and bool(too_deep(text, np.array([0, len(text)]), limit))
