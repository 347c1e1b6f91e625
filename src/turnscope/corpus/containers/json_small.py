"""Small JSON files, of which a folder may hold many thousands.

Scanning one and calling Arrow's parser on it costs many times its parsing. So it is parsed whole,
and its records become columns together with those of its neighbours. A file with anything odd
about it is left to the general reader.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from zlib_ng import zlib_ng

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Rows, Wanted
from turnscope.corpus.containers.json import Json
from turnscope.corpus.containers.json_blocks import guess_schema
from turnscope.corpus.containers.json_outline import is_one_record
from turnscope.corpus.containers.json_scan import openers, too_deep
from turnscope.corpus.sources.files import File


@dataclass(frozen=True)
class SmallJson(Json):
    """It keeps no record, or memory would follow the folder's size."""

    numbers: Sequence[int] = ()
    checksum: int = 0  # of the text that was found plain

    def head(self) -> list[dict[str, Any]]:
        text = self._unchanged()
        return _records(text, self.depth) if text else super().head()

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        if 0 < len(text := self._unchanged()) <= base.CHUNK_BYTES:
            load = TextsLoad([(text, self.depth)], wanted)
            yield Chunk(np.array(self.numbers, np.int64), len(text), len(text), load)
        else:
            yield from super().chunks(wanted)

    def _unchanged(self) -> bytes:
        """Its text, or none if that has changed since it was opened."""
        text = self.file.whole()
        return text if zlib_ng.crc32(text) == self.checksum else b""


def open_small(file: File) -> tuple[SmallJson, list[dict[str, Any]]] | None:
    """The container and its records. None for any other file."""
    text = b"" if file.part else file.whole()
    if not text.startswith((b"{", b"[")) or len(text) > file.limits.record:
        return None
    depth = 1 if text.startswith(b"[") else None if _has_lines(file, text) else 0
    lines = _lines(text) if depth is None else {}
    if len(lines) > base.HEAD_RECORDS:
        return None
    try:
        records = _records(text, depth)
    except orjson.JSONDecodeError:
        return None
    if len(records) > base.HEAD_RECORDS or set(map(type, records)) != {dict}:
        return None
    if _is_deep(text, file.limits.depth) or (depth == 0 and not is_one_record(records[0])):
        return None
    numbers = tuple(lines or range(1, len(records) + 1))
    return SmallJson(file, None, depth, None, numbers, zlib_ng.crc32(text)), records


@dataclass(frozen=True)
class TextsLoad:
    """The load of one small file, or of several together."""

    texts: list[tuple[bytes, int | None]]  # each with the depth of its records
    wanted: Wanted

    def __call__(self) -> Rows:
        records = [record for text in self.texts for record in _records(*text)]
        if schema := guess_schema(records, self.wanted):
            with suppress(pa.ArrowException, OverflowError):  # a whole number that is too large
                return Rows.from_arrow(pa.Table.from_pylist(records, schema))
        return Rows.from_objects(records, self.wanted)


def _records(text: bytes, depth: int | None) -> list[Any]:
    if depth is None:
        return list(map(orjson.loads, _lines(text).values()))
    value = orjson.loads(text)
    return value if depth else [value]


def _has_lines(file: File, text: bytes) -> bool:
    """Whether it opens with an object that has a line to itself, and that is no document."""
    end = text.find(b"\n")
    if not text.endswith((b"}", b"}\r"), 0, max(end, 0)):
        return False
    return end + 1 < len(text.rstrip()) or file.suffix in (".jsonl", ".ndjson")


def _lines(text: bytes) -> dict[int, bytes]:
    return {n: line for n, line in enumerate(io.BytesIO(text), 1) if not line.isspace()}


def _is_deep(text: bytes, limit: int) -> bool:
    return openers(text) > limit and bool(too_deep(text, np.array([0, len(text)]), limit))
