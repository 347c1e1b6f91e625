"""Parquet. Workers decode row groups themselves; one too large for that is streamed to them."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Ready, Rows, Wanted, numbered
from turnscope.corpus.containers.parquet_messages import message_columns
from turnscope.corpus.sources.files import SMALL, File
from turnscope.errors import InputError

_NESTED_HEAD_RECORDS = 32  # they are slow to make Python's, and the schema names every column
_PROBE_RECORDS = 256
_DENSE = 15  # text shrinks by less
_NOT_KEYS = ("key_value", "map", "list")  # the items are maps or lists


class _Groups(NamedTuple):
    """Row groups that are read together."""

    places: list[int]
    rows: int
    size: int
    is_dense: bool = False
    refusal: str | None = None


@dataclass(frozen=True)
class Parquet:
    file: File
    kind = "Parquet"

    def head(self) -> list[dict[str, Any]]:
        with self._open() as reader:
            groups = partial(self._groups, reader, range(reader.metadata.num_columns))
            is_nested = any(map(pa.types.is_nested, reader.schema_arrow.types))
            count = _NESTED_HEAD_RECORDS if is_nested else base.HEAD_RECORDS
            first = _first(reader, groups(), None, count)
            if not first and (cause := next((group.refusal for group in groups()), None)):
                raise InputError(f"{self.file.name}: no record can be read. The first: {cause}.")
        return [record for batch in first for record in Rows.from_arrow(batch).head()]

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        with self._open() as reader:
            leaves = {
                index: leaf.path
                for index, leaf in enumerate(reader.schema)
                if _is_wanted(leaf.path, wanted)
            }
            columns, total, done = list(leaves.values()), reader.metadata.num_rows, 0
            groups = list(self._groups(reader, leaves))
            # The footer counts a dictionary's values once, so the first records are weighed too.
            probe = _first(reader, groups, columns, _PROBE_RECORDS)
            is_small = self.file.size <= min(SMALL, base.CHUNK_BYTES)
            if is_small and 0 < total == sum(map(len, probe)) <= base.CHUNK_RECORDS:
                whole = pa.Table.from_batches(probe)
                load_whole = partial(Rows.from_arrow, whole)
                yield Chunk(numbered(1, total), base.bytes_in(whole), self.file.size, load_whole)
                return
            least = sum(map(base.bytes_in, probe)) // max(1, sum(map(len, probe)))
            for places, rows, size, _, refusal in _runs(groups, least):
                step = base.rows_per_chunk(rows, size)
                loads: Iterable[tuple[int, Callable[[], Rows]]]
                if refusal:
                    counts = (min(step, rows - start) for start in range(0, rows, step))
                    loads = (
                        (n, Ready(Rows(n, {}, dict.fromkeys(range(n), refusal)))) for n in counts
                    )
                elif rows <= 2 * step:
                    loads = [(rows, partial(self._load, places, columns, wanted, total))]
                else:
                    batches = reader.iter_batches(step, places, columns, use_threads=False)
                    loads = ((b.num_rows, partial(Rows.from_arrow, b)) for b in batches)
                for count, load in loads:
                    position = self.file.size * (done + count) // total
                    yield Chunk(numbered(done + 1, count), size * count // rows, position, load)
                    done += count

    def _groups(self, reader: pq.ParquetFile, leaves: Iterable[int]) -> Iterator[_Groups]:
        """Each row group that has rows, as the footer describes these columns of it."""
        for place in range(reader.num_row_groups):
            group = reader.metadata.row_group(place)
            columns = list(map(group.column, leaves))
            size = sum(column.total_uncompressed_size for column in columns)
            packed = sum(column.total_compressed_size for column in columns)
            if rows := group.num_rows:
                refusal = self.file.limits.refusal("row group", rows, size, packed)
                is_dense = size > max(_DENSE * packed, 1 << 20)
                yield _Groups([place], rows, 0 if refusal else size, is_dense, refusal)

    def _load(self, groups: list[int], columns: list[str], wanted: Wanted, total: int) -> Rows:
        with self._open() as reader:
            if reader.metadata.num_rows != total:
                raise InputError(f"{self.file.name}: changed while it was being read.")
            path = self.file.path
            quick = (
                dict(message_columns(path, reader, groups, wanted))
                if isinstance(path, Path)
                else {}
            )
            rest = [leaf for leaf in columns if not _is_wanted(leaf, dict.fromkeys(quick))]
            rows = Rows.from_arrow(reader.read_row_groups(groups, rest, use_threads=False))
            return replace(rows, columns={**rows.columns, **quick})

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        remote = self.file.is_remote
        with self.file.open_native() as raw:
            try:
                # Without these two settings a row group is held whole, however large.
                yield pq.ParquetFile(raw, pre_buffer=False, buffer_size=1 << (23 if remote else 20))
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                cause = str(error).strip().splitlines()[0]
                if remote and "AWS Error" in cause:  # the storage failed, and a rerun may resume
                    raise OSError(errno.EIO, cause, str(self.file.path)) from None
                raise InputError(
                    f"{self.file.name}: the Parquet file is cut off or damaged ({cause})"
                ) from None


def _first(
    reader: pq.ParquetFile, groups: Iterable[_Groups], columns: list[str] | None, count: int
) -> list[pa.RecordBatch]:
    """Up to `count` records, or a chunk's bytes. One huge value may stand in row after row."""
    batches, left = [], base.CHUNK_BYTES
    for group in (group for group in groups if not group.refusal):
        for batch in reader.iter_batches(
            1 if group.is_dense else count, group.places, columns, False
        ):
            batches.append(batch[:count])
            count, left = count - len(batch), left - base.bytes_in(batch)
            if count <= 0 or left <= 0:
                return batches
    return batches


def _runs(groups: Iterable[_Groups], least: int) -> Iterator[_Groups]:
    """Small row groups are joined, as each load rereads the footer. A record has `least` bytes."""
    places, rows, size = list[int](), 0, 0
    for group in groups:
        own = group.size if 2 * group.size > least * group.rows else least * group.rows
        is_full = size + own > base.CHUNK_BYTES or rows + group.rows > base.CHUNK_RECORDS
        if rows and (is_full or group.refusal):
            yield _Groups(places, rows, size)
            places, rows, size = [], 0, 0
        if group.refusal:
            yield group
        else:
            places += group.places
            rows, size = rows + group.rows, size + own
    if rows:
        yield _Groups(places, rows, size)


def _is_wanted(leaf: str, wanted: Wanted) -> bool:
    for name, keys in wanted.items():
        if leaf == name or leaf.startswith(f"{name}."):
            inner = leaf[len(name) + 1 :].split(".")  # list, element, KEY, ...
            if keys is None or inner[0] != "list" or len(inner) < 3:
                return True
            if inner[2].lower() in keys or inner[2] in _NOT_KEYS:
                return True
    return False
