"""Read a column as text or as time, the same whichever container it came from."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import repeat
from operator import is_not
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from turnscope.corpus.notes import Notes
from turnscope.corpus.values.times import TIME, read_times

# One column: an Arrow array where its values share a type, otherwise Python values.
Cells: TypeAlias = "pa.Array | list[Any]"
# For checks made on every value: a union is built anew each time, and dict is quicker than Mapping.
OBJECT, SEQUENCE = (dict, Mapping), (list, tuple, np.ndarray)
_SCIENTIFIC = r"^\d[.,]\d+[eE]\+\d\d$"
_SURROGATE = re.compile("[\ud800-\udfff]")


def as_list(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    has_maps = "map<" in str(cells.type)  # as Spark stores a dict
    return list(cells.to_pylist(maps_as_pydicts="lossy" if has_maps else None))


def is_text(cells: Cells) -> bool:
    return not isinstance(cells, list) and (
        pa.types.is_string(cells.type)
        or pa.types.is_large_string(cells.type)
        or pa.types.is_string_view(cells.type)
        or pa.types.is_null(cells.type)
    )


def has_values(cells: Cells) -> bool:
    if isinstance(cells, list):
        return any(map(is_not, cells, repeat(None)))
    return bool(cells.null_count < len(cells))


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def strings(values: Sequence[str | None], notes: Notes) -> pl.Series:
    return pl.Series(arrow_strings(values, notes))


def arrow_strings(values: Sequence[str | None], notes: Notes) -> pa.Array:
    """Python strings as a column. Lone surrogates, which UTF-8 cannot hold, become U+FFFD."""
    try:
        return pa.array(values, pa.large_string())
    except (UnicodeEncodeError, pa.ArrowException):
        paired = [value and _pair_surrogates(value) for value in values]
        notes["unicode", ""] += sum(bool(v and _SURROGATE.search(v)) for v in paired)
        return pa.array([v and _SURROGATE.sub("\ufffd", v) for v in paired], pa.large_string())


def _pair_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def as_text(cells: Cells, notes: Notes) -> pl.Series:
    """Any values as text, with nested ones as JSON and whole numbers without a fraction."""
    kind = getattr(cells, "type", pa.null())
    if is_text(cells) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return pl.Series(cells).cast(pl.String)
    values = as_list(cells)
    return strings(values if are_texts(values) else list(map(_spell, values)), notes)


def are_texts(values: list[Any]) -> bool:
    return set(map(type, values)) <= {str, type(None)}


def as_label(cells: Cells, notes: Notes) -> pl.Series:
    """Text without the space around it; blank is missing."""
    text = as_text(cells, notes).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def count_rounded(cells: Cells) -> int:
    if is_text(cells):
        return int(pl.Series(cells).cast(pl.String).str.contains(_SCIENTIFIC).sum())
    if isinstance(cells, list) or pa.types.is_floating(cells.type):
        return sum(isinstance(v, float) and abs(v) > 2**53 for v in as_list(cells))
    return 0


def _spell(value: Any) -> str | None:
    if is_missing(value):
        return None
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:  # such as a UUID's 16 bytes
            return value.hex()
    if isinstance(value, bool | list | tuple | Mapping):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def as_time(cells: Cells, notes: Notes, dates: str | None = None) -> pl.Series:
    """`dates` is --dates."""
    if not isinstance(cells, list):
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return pl.Series(cells.cast(pa.timestamp("us", "UTC"), safe=False))
        if pa.types.is_floating(cells.type):
            return read_times(pl.Series(cells), notes, dates)
    labels = as_text(cells, notes)
    return read_times(labels, notes, dates) if labels.count() else labels.cast(TIME)


def describe(value: Any) -> str:
    """A value's type in JSON's words. Never the value: it may be private."""
    names = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list"}
    return "null" if value is None else names.get(type(value), "an object")
