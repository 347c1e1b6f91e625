"""--keep-text: every column of the source, beside its features."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain

import orjson
import polars as pl

from turnscope.run.workspace import Workspace

# The table has these already, as the source gave them.
_CARRIED = frozenset(["id", "model", "model_a", "model_b", "winner", "evaluation_order"])


def pack(source: pl.DataFrame, rows: int) -> pl.DataFrame:
    """One shard's columns as one cell, since their types may differ from the next shard's."""
    buffer = io.BytesIO()
    source.write_ipc(buffer)
    return pl.DataFrame({"source": [buffer.getvalue()], "rows": [rows]})


def attach(parts: Iterable[pl.DataFrame], work: Workspace, staged: str) -> Iterator[pl.DataFrame]:
    """A column whose type changes along the way becomes text. Users' names are left behind."""
    paths = (path for item in work.logs.inputs for path in item.columns.fields.get("user", ()))
    users = {path[0].lower() for path in paths}
    types: dict[str, pl.DataType] = {}
    for packed in work.parts(staged):
        for column in chain.from_iterable(map(pl.read_ipc, packed["source"])):
            if column.name.lower() not in users:
                seen = column.dtype if column.count() else pl.Null()
                types[column.name] = _common(types.get(column.name, pl.Null()), seen)
    for part, packed in zip(parts, work.parts(staged), strict=True):
        start = 0
        for cell, count in packed.iter_rows():
            source, rows = pl.read_ipc(cell), part.slice(start, count)
            start += count
            yield rows.with_columns(
                _as(source.get_column(name, default=None), dtype).alias(
                    f"source_{name}" if name in part.columns else name
                )
                for name, dtype in types.items()
                if not (name in _CARRIED and name in part.columns)
            )


def _common(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    frames = (pl.DataFrame(schema={"column": dtype}) for dtype in (one, other))
    if pl.Null() not in (one, other) and one.is_nested() != other.is_nested():
        return pl.String()
    try:
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return pl.String()


def _as(column: pl.Series | None, dtype: pl.DataType) -> pl.Expr:
    if column is None or not column.count():
        return pl.lit(None, dtype)
    if column.dtype.is_nested() and not dtype.is_nested():
        texts = [
            v if v is None else orjson.dumps(v, default=str).decode() for v in column.to_list()
        ]
        column = pl.Series(texts, dtype=pl.String)
    return pl.lit(column.cast(dtype))
