"""A shard's source columns under the names of the fields that they fill."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from turnscope.corpus.containers.base import Rows
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import (
    OBJECT,
    Cells,
    as_label,
    as_list,
    as_time,
    count_rounded,
    has_values,
    is_missing,
)
from turnscope.corpus.values.literals import parsed

# A column's name, then the keys that lead into its objects.
Column = tuple[str, ...]
_ABSENT = object()
_NO_ORDER = r"(?i)^(?:nan|nat|none|null|#?n/?a|<na>|\\n)$"


@dataclass(frozen=True)
class Fields:
    rows: Rows
    columns: Mapping[str, tuple[Column, ...]]  # per field; in each record the first filled wins
    notes: Notes
    aliases: Mapping[str, str] = field(default_factory=dict)  # with keys in lower case
    dates: str | None = None  # --dates
    message_keys: Mapping[str, Column] = field(default_factory=dict)  # to read from each message
    _found: dict[str, dict[Column, Cells]] = field(default_factory=dict, init=False, repr=False)

    def sources(self, field: str) -> list[str]:
        """The source's names for the columns that fill the field."""
        return [".".join(column) for column in self._filled(field)]

    def has(self, field: str) -> bool:
        return bool(self._filled(field))

    def filled(self, field: str) -> list[Cells]:
        return list(self._filled(field).values())

    def _filled(self, field: str) -> dict[Column, Cells]:
        if field not in self._found:
            columns = (c for c in self.columns.get(field, ()) if c[0] in self.rows.columns)
            found = ((column, _follow(self.rows, column)) for column in columns)
            self._found[field] = {column: cells for column, cells in found if has_values(cells)}
        return self._found[field]

    def cells(self, field: str) -> Cells:
        found = self.filled(field)
        if len(found) < 2:
            return found[0] if found else pa.nulls(self.rows.count)
        return [
            next((value for value in values if not is_missing(value)), None)
            for values in zip(*map(as_list, found), strict=True)
        ]

    def label(self, field: str) -> pl.Series:
        if not (found := self.filled(field)):
            return self._nothing(field)
        labels = [as_label(cells, self.notes) for cells in found]
        if len(labels) == 1:
            return labels[0].alias(field)
        return pl.select(pl.coalesce(labels).alias(field)).to_series()

    def _nothing(self, field: str) -> pl.Series:
        return pl.Series(field, pa.nulls(self.rows.count, pa.large_string()))

    def rounded(self, field: str) -> int:
        """How many values are numbers that lost their last digits, as long ids do in Excel."""
        return sum(map(count_rounded, self.filled(field)))

    def unfilled(self, fields: Sequence[str]) -> set[int]:
        """The records with a value in none of these fields."""
        empty = np.ones(self.rows.count, bool)
        for cells in (cells for name in fields for cells in self.filled(name)):
            empty &= (
                [v is None for v in cells]
                if isinstance(cells, list)
                else np.asarray(cells.is_null())
            )
        return set(np.flatnonzero(empty).tolist())

    def time(self, field: str) -> pl.Series:
        """A time of day in one column is joined to the date in the next."""
        cells, found = self.cells(field), self.filled(field)
        if len(found) == 2:
            clock, day = (as_label(column, Notes()) for column in found)
            if clock.str.contains(r"^\d\d?:\d\d").all():
                cells = (day + " " + clock).fill_null(day).to_arrow()
        return as_time(cells, self.notes, self.dates)

    def key(self, field: str) -> pl.Series:
        """A label to link or sort by. An order that is given as times becomes numbers."""
        if not self.has(field):
            return self._nothing(field)
        # A column of numbers with gaps, as parents are, is often saved with fractions.
        labels = self.label(field).str.strip_suffix(".0")
        if field != "order":
            return labels
        is_number = labels.cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
        if is_number.sum() == labels.count():
            return labels
        labels = labels.set(labels.str.contains(_NO_ORDER).fill_null(False), None)
        words = labels.set(is_number, None)
        noticed = Notes()
        times = as_time(words.to_arrow(), noticed, self.dates)
        del noticed["time", ""]  # an order need not be a time
        self.notes.update(noticed)
        return times.dt.epoch("us").cast(pl.String).fill_null(labels)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case and separators: Conversation ID is conversation_id."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def leads_nowhere(rows: Rows, column: Column) -> bool:
    """Whether no record has the path's keys, though some have its column. Null is a value."""
    values = [value for value in as_list(rows.column(column[0])) if value is not None]
    return bool(values) and all(member(value, column[1:], _ABSENT) is _ABSENT for value in values)


def _follow(rows: Rows, column: Column) -> Cells:
    cells = rows.column(column[0])
    if not isinstance(cells, list) and pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    for at, key in enumerate(column[1:], 1):
        is_struct = not isinstance(cells, list) and pa.types.is_struct(cells.type)
        if isinstance(cells, list) or not is_struct or cells.type.get_field_index(key) < 0:
            return _members(as_list(cells), column[at:])
        cells = cells.flatten()[cells.type.get_field_index(key)]
    return cells


def _members(values: list[Any], path: Sequence[str]) -> list[Any]:
    """Most of a layout's usual paths lead nowhere, which the objects' keys tell at once."""
    if set(map(type, values)) <= {dict, type(None)}:
        keys = {fold(str(key)) for key in set[Any]().union(*filter(None, values))}
        if keys.isdisjoint(fold(".".join(path[: cut + 1])) for cut in range(len(path))):
            return [None] * len(values)
    return [member(value, path) for value in values]


def member(value: Any, path: Sequence[str], absent: Any = None) -> Any:
    """In a list, a number picks an item and a name picks from every item. Keys may hold dots."""
    if not path or value is None:
        return value
    value = parsed(value)
    if isinstance(value, list):
        if re.fullmatch(r"-?\d{1,9}", path[0]):
            is_there = -len(value) <= int(path[0]) < len(value)
            return member(value[int(path[0])], path[1:], absent) if is_there else absent
        members = [member(x, path, absent) if isinstance(x, Mapping) else absent for x in value]
        return members if any(item is not absent for item in members) else absent
    if isinstance(value, OBJECT):
        for cut in range(1, len(path) + 1):
            name = ".".join(path[:cut])
            key = (
                name
                if name in value
                else next((k for k in value if fold(str(k)) == fold(name)), None)
            )
            if key is not None:
                return member(value[key], path[cut:], absent)
    return absent
