"""The text in a message's content, which may be a string, a list of parts or an object."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import OBJECT, SEQUENCE, describe, is_missing, is_text
from turnscope.corpus.values.roles import FLAGS

# The first key that has a value wins.
TEXT_KEYS = ("content", "value", "text", "parts", "message", "refusal", "mes", "answer")
CONTENT_KEYS = frozenset((*TEXT_KEYS, "type", "thought"))
# Few files have these keys, so a parser is told of them only for a block that has them.
RARE_KEYS = FLAGS | {"mes", "answer", "event", "createdat", "send_date", "model", "model_name"}
WRAPPER_KEYS = frozenset(("kwargs", "data"))  # LangChain keeps a message's fields under these
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
# These hold reasoning, tool traffic or media. Text in a part of any other type is warned of.
SILENT_PARTS = "reason|think|thought|summary|tool|function|result|image|audio|video|file|document"


class IrregularError(Exception):
    """The column needs reading value by value."""


def text_column(content: pa.Array, notes: Notes) -> pl.Series:
    if is_text(content):
        return pl.Series(content).cast(pl.String)
    owners, parts = list_items(content)
    if not pa.types.is_struct(parts.type):
        raise IrregularError
    fields = struct_fields(parts)
    is_flat = all(is_text(fields[key]) for key in ("type", *TEXT_KEYS) if key in fields)
    if not is_flat or "thought" in fields:
        raise IrregularError
    text = first_filled(
        [text_column(fields[key], notes) for key in TEXT_KEYS if key in fields], len(parts)
    )
    kind = text_column(fields.get("type", pa.nulls(len(parts))), notes).fill_null("text")
    spoken = pl.DataFrame({"owner": owners, "text": text, "kind": kind}).filter(text != "")
    if not (is_plain := spoken["kind"].is_in(_TEXT_PARTS)).all():
        others = spoken["kind"].filter(~is_plain).value_counts().rows()
        also = [name for name, n in others if _is_spoken(name, notes, n)]
        spoken = spoken.filter(is_plain | pl.col("kind").is_in(also))
    if spoken["owner"].is_duplicated().any():
        spoken = spoken.group_by("owner", maintain_order=True).agg(pl.col("text").str.join("\n"))
    places = np.full(len(content), len(spoken), np.uint32)
    places[spoken["owner"].to_numpy()] = np.arange(len(spoken))
    return spoken["text"].extend_constant(None, 1).gather(places)


def list_items(cells: pa.Array) -> tuple[pl.Series, pa.Array]:
    """The items of a list column, and the row that each came from."""
    if not (pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type)):
        raise IrregularError
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return pl.Series(np.repeat(np.arange(len(cells), dtype=np.uint32), lengths)), cells.flatten()


def struct_fields(items: pa.Array) -> dict[str, pa.Array]:
    """The struct's fields that hold anything, by their names in lower case."""
    found: dict[str, pa.Array] = {}
    for field, values in zip(items.type, items.flatten(), strict=True):
        if values.null_count < len(values):
            if field.name.lower() in found:
                raise IrregularError
            found[field.name.lower()] = values
    return found


def first_filled(columns: list[pl.Series], count: int) -> pl.Series:
    """Row by row, the first text that is not empty."""
    result = columns[0] if columns else pl.Series(pa.nulls(count, pa.large_string()))
    for column in columns[1:]:
        result = result.zip_with((result != "").fill_null(False), column)
    return result


def text_of(content: Any, notes: Notes, depth: int = 0) -> str:
    if isinstance(content, str):
        return content
    if depth < 4 and isinstance(content, SEQUENCE):
        return "\n".join([text for part in content if (text := text_of(part, notes, depth + 1))])
    if depth < 4 and isinstance(content, OBJECT):
        fields = lowered(content)
        if depth or "role" in fields or not CONTENT_KEYS.isdisjoint(fields):
            kind = "thought" if fields.get("thought") is True else fields.get("type", "text")
            is_plain = type(kind) is str and kind == "text"
            if is_plain or (_has_text(fields) and _is_spoken(kind, notes)):
                return first_text(fields, notes, depth + 1)
            return ""
    if is_missing(content):
        return ""
    if isinstance(content, bytes):  # older writers of Parquet do not mark text as text
        return content.decode(errors="surrogateescape")
    raise ValueError(f"the content is {describe(content)}, not text")


def first_text(fields: Mapping[str, Any], notes: Notes, depth: int = 0) -> str:
    for key in TEXT_KEYS:
        if key in fields:
            value = fields[key]
            if text := value if type(value) is str else text_of(value, notes, depth):
                return text
    return ""


def lowered(value: Mapping[Any, Any]) -> Mapping[str, Any]:
    """With keys in lower case, and without nulls. Most objects are so already."""
    if _are_lower(*value):
        for item in value.values():
            if item is None:
                break
        else:
            return value
    return {str(key).lower(): item for key, item in value.items() if item is not None}


@lru_cache(maxsize=1024)
def _are_lower(*keys: Any) -> bool:
    return all(isinstance(key, str) and key == key.lower() for key in keys)


def _has_text(fields: Mapping[str, Any]) -> bool:
    values = [fields[key] for key in fields if key in TEXT_KEYS]
    return bool(values) and any(not isinstance(value, str) or value for value in values)


def _is_spoken(kind: Any, notes: Notes, count: int = 1) -> bool:
    """For parts that have text."""
    name = str(kind).strip().lower()
    if name not in _TEXT_PARTS and not re.search(SILENT_PARTS, name):
        notes["part", ""] += count
    return name in _TEXT_PARTS
