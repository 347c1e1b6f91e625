"""Whether a column that travels as text holds numbers or booleans, so that it can be given back."""

from collections.abc import Collection

import polars as pl
import pyarrow as pa

from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import Cells, as_label, is_missing

# 007 and +1 are text: as numbers they would lose something.
_SPELLINGS = {
    "boolean": r"^(?:true|True|TRUE|false|False|FALSE)$",
    "whole": r"^(?:0|-?[1-9]\d{0,14})$",
    "long": r"^-?(?:[1-9]\d{15,17}|[1-8]\d{18})$",  # too long for a float to hold
    "fraction": r"^-?(?:0|[1-9]\d{0,15})(?:\.\d+|(?:\.\d+)?[eE]-\d+)$",
}


def kinds_of(cells: Cells, *, untyped: bool) -> set[str]:
    """Text is text, however it reads, unless its container has no other type."""
    if isinstance(cells, list):
        types = {type(value) for value in cells if not is_missing(value)}
        if not untyped and not types <= {bool, int, float}:
            return {"text"}
        has_floats = float in types
    else:
        has_floats = pa.types.is_floating(cells.type)
        is_typed = has_floats or pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)
        if not (untyped or is_typed or pa.types.is_null(cells.type)):
            return {"text"}
    labels = as_label(cells, Notes()).drop_nulls().unique()
    if has_floats and len(labels) and labels.cast(pl.Float64, strict=False).count() == len(labels):
        return {"fraction"}
    kinds = (pl.when(pl.lit(labels).str.contains(p)).then(pl.lit(k)) for k, p in _SPELLINGS.items())
    return set(pl.select(pl.coalesce(*kinds, pl.lit("text"))).to_series()) if len(labels) else set()


def as_typed(column: pl.Expr, kinds: Collection[str]) -> pl.Expr:
    """`kinds` are those of the whole input, so that no shard's type differs from another's."""
    if set(kinds) == {"boolean"}:
        return column == "true"
    if kinds and set(kinds) <= {"whole", "long"}:
        return column.cast(pl.Int64)
    return column.cast(pl.Float64) if kinds and set(kinds) <= {"whole", "fraction"} else column
