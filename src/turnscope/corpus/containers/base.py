"""What every container gives: its first records, and chunks that load independently."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import Cells, as_list, describe

CHUNK_BYTES = 24 << 20
CHUNK_RECORDS = 1 << 15
HEAD_RECORDS = 200

# The columns to load, each with the only nested keys that matter (None: all of them).
Wanted = Mapping[str, frozenset[str] | None]
Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Records as their container held them. One that did not parse is all nulls."""

    count: int
    columns: Mapping[str, Cells]
    errors: Mapping[int, str] = field(default_factory=dict)  # by position
    notes: Notes = field(default_factory=Notes)

    @classmethod
    def from_arrow(cls, table: pa.Table | pa.RecordBatch) -> Rows:
        columns = dict(zip(table.schema.names, map(_plain, table.columns), strict=True))
        return cls(table.num_rows, columns)

    @classmethod
    def from_objects(cls, objects: Sequence[Any], wanted: Wanted) -> Rows:
        """From parsed values; an exception stands for a record that did not parse."""
        values = list(map(as_record, objects))
        errors = {at: str(value) for at, value in enumerate(values) if isinstance(value, Exception)}
        records = [{} if isinstance(value, Exception) else value for value in values]
        present, count = set[str]().union(*records), len(records)
        columns = {
            name: [record.get(name) for record in records] if name in present else [None] * count
            for name in wanted
        }
        return cls(len(records), columns, errors)

    @classmethod
    def concat(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(part.count for part in parts)]).tolist()
        names = dict.fromkeys(name for part in parts for name in part.columns)
        return cls(
            starts[-1],
            {name: _join([part.column(name) for part in parts]) for name in names},
            {
                start + position: error
                for start, part in zip(starts, parts, strict=False)
                for position, error in part.errors.items()
            },
            sum((part.notes for part in parts), Notes()),
        )

    def column(self, name: str) -> Cells:
        return self.columns[name] if name in self.columns else pa.nulls(self.count)

    def take(self, positions: Numbers) -> Rows:
        if len(positions) == self.count:
            return self
        places = positions.tolist()
        columns = {
            name: [cells[at] for at in places]
            if isinstance(cells, list)
            else _plain(cells).take(positions)
            for name, cells in self.columns.items()
        }
        errors = {new: self.errors[old] for new, old in enumerate(places) if old in self.errors}
        return Rows(len(places), columns, errors, self.notes)

    def refusing(self, causes: Mapping[int, str]) -> Rows:
        """With the records at these positions made unreadable."""
        if not causes:
            return self
        places = [None if at in causes else at for at in range(self.count)]
        columns = {
            name: [None if at is None else cells[at] for at in places]
            if isinstance(cells, list)
            else _plain(cells).take(pa.array(places, pa.int64()))
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, errors={**self.errors, **causes})

    def _records(self) -> list[dict[str, Any]]:
        values = zip(*map(as_list, self.columns.values()), strict=True)
        return [dict(zip(self.columns, record, strict=True)) for record in values]

    def head(self) -> list[dict[str, Any]]:
        """The records, less any whose text is not UTF-8: those are rejected when they are read."""
        try:
            return self._records()
        except UnicodeDecodeError:
            found = []
            for at in range(self.count):
                with suppress(UnicodeDecodeError):
                    found += self.take(np.array([at]))._records()
            if not found:
                raise
            return found


@dataclass(frozen=True)
class Chunk:
    numbers: Numbers  # of its records in their file, from 1
    size: int  # roughly, in bytes once loaded
    position: int  # bytes of the file behind it, for progress
    load: Callable[[], Rows]  # picklable, so that any worker can run it

    def noting(self, notes: Notes) -> Chunk:
        """With what was noticed about the file as a whole."""
        return replace(self, load=partial(_noted, self.load, notes)) if notes else self


@dataclass(frozen=True)
class Ready:
    """The load of rows that are decoded already."""

    rows: Rows

    def __call__(self) -> Rows:
        return self.rows


class Container(Protocol):
    @property
    def kind(self) -> str:
        """Such as "Parquet"."""

    def head(self) -> list[dict[str, Any]]:
        """The first records that parse."""

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]: ...


@dataclass(frozen=True)
class Unreadable:
    """The container of a file that cannot be read at all."""

    cause: str
    kind = "unreadable"

    def head(self) -> list[dict[str, Any]]:
        return []

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        yield lost(1, 0, self.cause)


def numbered(first: int, count: int) -> Numbers:
    return np.arange(first, first + count, dtype=np.int64)


def bytes_in(table: pa.Table | pa.RecordBatch) -> int:
    try:
        return int(table.nbytes)
    except pa.ArrowTypeError:  # older Arrows cannot weigh the views in which Polars writes text
        return int(table.get_total_buffer_size())


def rows_per_chunk(rows: int, size: int) -> int:
    return max(1, min(CHUNK_RECORDS, CHUNK_BYTES * rows // max(size, 1)))


def lost(number: int, position: int, cause: str) -> Chunk:
    """One unreadable record, which may stand for whatever a damaged file no longer holds."""
    return Chunk(numbered(number, 1), 0, position, Ready(Rows(1, {}, {0: cause})))


def as_record(value: Any) -> Mapping[str, Any] | Exception:
    """A bare list of objects is a conversation's messages."""
    if isinstance(value, (dict, Mapping, Exception)):
        return value
    if isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
        return {"messages": value}
    return ValueError(f"the record is {describe(value)}, not an object")


def _join(columns: list[Cells]) -> Cells:
    if len({getattr(column, "type", None) for column in columns}) > 1:  # perhaps only by views
        columns = [cells if isinstance(cells, list) else _plain(cells) for cells in columns]
    types = {getattr(column, "type", None) for column in columns}
    if len(types) == 1 and None not in types:
        return pa.concat_arrays(columns)
    return list(chain.from_iterable(map(as_list, columns)))


def _noted(load: Callable[[], Rows], notes: Notes) -> Rows:
    rows = load()
    return replace(rows, notes=rows.notes + notes)


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, and without the string views and nanoseconds that later steps cannot take."""
    if isinstance(column, pa.ChunkedArray):  # combining copies even a single chunk
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = _plain_type(column.type)
    return column if kind == column.type else column.cast(kind, safe=False)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if "string_view" not in str(kind) and "[ns" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_plain_type(field.type)) for field in kind)
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        wrap = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return wrap(kind.value_field.with_type(_plain_type(kind.value_type)))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_time64(kind):
        return pa.time64("us")
    return pa.large_string() if pa.types.is_string_view(kind) else kind
