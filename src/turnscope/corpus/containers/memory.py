"""Tables that are already in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Rows, Wanted, numbered
from turnscope.errors import InputError

_OBJECTS_PER_CHUNK = 4096
_VALUE = "value"  # the column of a Series without a name


class Memory:
    def __init__(self, data: Any, kind: str = "table in memory") -> None:
        self._ambiguous: set[str] = set()  # names that columns with different values share
        self._data, self.kind = _table_or_records(data, self._ambiguous), kind

    def head(self) -> list[dict[str, Any]]:
        first = self._data[: base.HEAD_RECORDS]
        if isinstance(first, pa.Table):
            return Rows.from_arrow(first).head()
        return [dict(r) for r in map(base.as_record, first) if isinstance(r, Mapping)]

    @property
    def objects(self) -> Sequence[Any]:
        """The records, where they are Python's and so need not share their keys."""
        return () if isinstance(self._data, pa.Table) else self._data

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        if used := sorted(self._ambiguous.intersection(wanted)):
            raise InputError(f'Two columns are named "{used[0]}", and they differ. Rename one.')
        data, step = self._data, _OBJECTS_PER_CHUNK
        if isinstance(data, pa.Table):
            data = data.select([name for name in data.column_names if name in wanted])
            step = base.rows_per_chunk(len(data), base.bytes_in(data))
        for start in range(0, len(data), step):
            part = data[start : start + step]
            if isinstance(part, pa.Table):
                load = partial(Rows.from_arrow, part)
            else:
                load = partial(Rows.from_objects, part, wanted)
            yield Chunk(numbered(start + 1, len(part)), base.CHUNK_BYTES, 0, load)


def _table_or_records(data: Any, ambiguous: set[str]) -> Any:
    if isinstance(data, pl.Series):
        data = (
            data.struct.unnest() if data.dtype == pl.Struct else data.to_frame(data.name or _VALUE)
        )
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return data.to_arrow(compat_level=pl.CompatLevel.oldest())
    if isinstance(data, pa.Table):
        return pa.table(_by_name(zip(data.column_names, data.columns, strict=True), ambiguous))
    if isinstance(data, Sequence):
        return data
    if hasattr(data, "with_format"):  # a Hugging Face dataset; slicing applies its row selection
        return data.with_format("arrow")[:] if hasattr(data, "__len__") else list(data)
    if hasattr(data, "iloc"):
        return _from_pandas(data, ambiguous)
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    if isinstance(data, Iterator):
        return list(data)
    raise InputError(
        f"Cannot read a {type(data).__name__}. Give a path, a Polars or pandas frame, "
        "an Arrow table, a Hugging Face dataset or a list of dicts."
    )


def _by_name(columns: Iterable[tuple[str, Any]], ambiguous: set[str]) -> dict[str, Any]:
    """The first column of each name."""
    found: dict[str, Any] = {}
    for name, column in columns:
        if found.setdefault(name, column) is not column and not column.equals(found[name]):
            ambiguous.add(name)
    return found


def _from_pandas(data: Any, ambiguous: set[str]) -> Any:
    """An index with a name is a column, as is the index of a Series if it holds text."""
    import pandas as pd

    index = data.index
    if isinstance(data, pd.Series):
        if index.names == [None] and index.inferred_type == "string":
            index = index.rename("id")
        is_records = data.name is None and len(data) and isinstance(data.iloc[0], Mapping)
        data = pd.DataFrame(list(data)) if is_records else data.to_frame(data.name or _VALUE)
    own = _by_name(((_column_name(name), cells) for name, cells in data.items()), ambiguous)
    levels = {
        str(name): index.get_level_values(level).to_series()
        for level, name in enumerate(index.names)
        if name is not None
    }
    frame = pd.DataFrame({name: _plain_cells(cells) for name, cells in (levels | own).items()})
    try:
        return pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, UnicodeError, OverflowError):  # a column of objects mixes types
        return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _column_name(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return ".".join(str(part) for part in parts if part != "")


def _plain_cells(cells: Any) -> Any:
    """Arrow takes no sparse column, and holds periods and intervals as bare numbers."""
    import pandas as pd

    cells = cells.reset_index(drop=True)
    if isinstance(cells.dtype, pd.SparseDtype):
        return cells.sparse.to_dense()
    values = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    if pd.api.types.infer_dtype(values) in ("period", "interval"):
        return cells.astype(object).map(str, na_action="ignore").where(cells.notna(), None)
    return cells
