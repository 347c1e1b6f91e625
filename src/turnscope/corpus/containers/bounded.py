"""Refuse oversized and broken records, for containers that decode many records at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from turnscope.corpus.containers.base import Chunk, Container, Numbers, Ready, Rows, Wanted
from turnscope.corpus.containers.json_scan import too_deep
from turnscope.corpus.sources.limits import Limits
from turnscope.corpus.values.cells import is_text
from turnscope.errors import InputError

_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
_JSON_START = r'^[\s\[]*\{\s*"'  # Python's own literals stop at 200 levels
_NOT_UTF8 = "a text in it is damaged, or is not UTF-8"


@dataclass(frozen=True)
class Bounded:
    name: str
    inner: Container
    limits: Limits
    temporary: bool  # it reads a copy that other machines cannot see, so it is decoded here

    @property
    def kind(self) -> str:
        return self.inner.kind

    def head(self) -> list[dict[str, Any]]:
        try:
            return self.inner.head()
        except UnicodeDecodeError:
            raise InputError(f"{self.name}: {_NOT_UTF8}.") from None

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(wanted):
            load = partial(_load, chunk.load, self.limits)
            yield replace(chunk, load=Ready(load()) if self.temporary else load)


def _load(load: Callable[[], Rows], limits: Limits) -> Rows:
    rows = load()
    arrays = {name: cells for name, cells in rows.columns.items() if not isinstance(cells, list)}
    refused: dict[int, str] = {}
    for cells in arrays.values():
        if not _is_utf8(cells):
            refused |= {at: _NOT_UTF8 for at in range(rows.count) if not _decodes(cells[at])}
    if sum(cells.get_total_buffer_size() for cells in arrays.values()) > limits.record:
        large = np.sum([_text_sizes(cells) for cells in arrays.values()], axis=0) > limits.record
        refused |= dict.fromkeys(np.flatnonzero(large).tolist(), limits.too_large)
    return rows.refusing(refused)


def _is_utf8(cells: pa.Array) -> bool:
    """Parquet's reader does not check, and bad text ends the process further on."""
    if pa.types.is_struct(cells.type):
        return all(map(_is_utf8, cells.flatten()))
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return _is_utf8(cells.flatten())
    if cells.type not in _AS_BYTES:
        return True
    try:
        pl.Series(cells.view(_AS_BYTES[cells.type])).cast(pl.String)  # quicker than Arrow's check
    except pl.exceptions.ComputeError:
        return False
    return True


def _decodes(cell: pa.Scalar) -> bool:
    try:
        cell.as_py()
    except UnicodeDecodeError:
        return False
    return True


def _text_sizes(cells: pa.Array) -> Numbers:
    """The bytes of text in each cell, however deep it lies."""
    kind, sizes = cells.type, np.zeros(len(cells), np.int64)
    if pa.types.is_struct(kind):
        return sum(map(_text_sizes, cells.flatten()), sizes)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        ends = np.cumsum(pc.list_value_length(cells).fill_null(0).to_numpy())
        totals = np.concatenate(([0], np.cumsum(_text_sizes(cells.flatten()))))
        sizes += np.diff(totals[ends], prepend=0)
    elif kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        sizes += pc.binary_length(cells).fill_null(0).to_numpy()
    elif pa.types.is_string_view(kind):
        sizes += pl.Series(cells).str.len_bytes().fill_null(0).to_numpy()
    return sizes


def without_deep(rows: Rows, names: Iterable[str], limits: Limits) -> Rows:
    """Refuse the records that are nested too deeply in the JSON that these columns hold as text."""
    texts = (pl.Series(cells) for cells in map(rows.column, names) if is_text(cells))
    deep = (at for column in texts if column.count() for at in _too_deep(column, limits.depth - 1))
    return rows.refusing(dict.fromkeys(deep, limits.too_deep))


def _too_deep(texts: pl.Series, limit: int) -> list[int]:
    places = texts.str.contains(_JSON_START).arg_true()
    chosen = texts.gather(places)
    bounds = np.cumsum([0, *(chosen.str.len_bytes() + 1)])
    block = chosen.str.join("\n").cast(pl.Binary).item() + b"\n"
    return [places[line] for line in too_deep(block, bounds, limit)] if len(places) else []
