"""Recognise a source's layout from its first records, and settle which column fills each field."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl

from turnscope.corpus.containers.base import Rows, Wanted
from turnscope.corpus.layouts import LAYOUTS, by_name
from turnscope.corpus.layouts.layout import Head, Layout
from turnscope.corpus.layouts.profiles import shown_name
from turnscope.corpus.notes import Notes
from turnscope.corpus.options import check_fields
from turnscope.corpus.records.fields import Column, Fields, fold, leads_nowhere
from turnscope.corpus.records.messages import MESSAGE_KEYS, is_message
from turnscope.corpus.records.winners import spelled
from turnscope.corpus.values.cells import as_list
from turnscope.corpus.values.literals import parsed
from turnscope.errors import InputError

FIELDS = tuple(dict.fromkeys(field for layout in LAYOUTS.values() for field in layout.columns))
# Records may spell these differently, so every usual name is read. For any other field a second
# column is something else: an `answer` beside a `response` is the reference, not the reply.
_ANY_SPELLING = (
    *("id", "model", "language", "time", "user", "messages", "order"),
    *("hidden", "name", "trace", "call_id", "previous_call"),
)
# For these, another usual name is read too if the first records lack it.
_FALLBACK_SPELLING = ("role", "text")
_VERDICTS = ("label", "verdict", "decision", "choice", "judgment", "preferred", "better", "result")


class UnknownLayoutError(InputError):
    """No layout fits the first records. `suggestion` holds options as they are typed."""

    def __init__(self, message: str, source: str, head: Head, suggestion: str | None = None):
        super().__init__(message)
        self.source, self.head, self.suggestion = source, head, suggestion


@dataclass(frozen=True)
class ColumnMap:
    layout: Layout
    fields: Mapping[str, tuple[Column, ...]]
    dates: str | None = None  # the order of day and month that the source shows
    untyped: bool = False  # every cell is text, as in CSV
    # Keys of the messages that are read as values, by the name of the column that each becomes.
    message_keys: Mapping[str, Column] = dataclasses.field(default_factory=dict)

    def wanted(self) -> Wanted:
        envelope = self.layout.envelope
        wanted: dict[str, frozenset[str] | None] = dict.fromkeys(envelope.keys if envelope else ())
        parts = [part for path in self.message_keys.values() for part in path]
        keys = MESSAGE_KEYS.union(parts, map(str.lower, parts))
        for field, columns in self.fields.items():
            for name, *path in columns:
                pruned = field in self.layout.shape.lists and not path and name not in wanted
                wanted[name] = keys if pruned else None
        return wanted

    def filled(self, head: Head) -> dict[str, str]:
        """The first column of each field that has any value in these records."""
        fields = self.of(head)
        return {name: found[0] for name in self.fields if (found := fields.sources(name))}

    def of(self, head: Head) -> Fields:
        return Fields(_Table(self.layout.rows(head)).rows, self.fields, Notes())

    def nested(self) -> list[str]:
        """The columns that hold lists or objects, though perhaps as text."""
        lists = [column[0] for field in self.layout.shape.lists for column in self.fields[field]]
        return list(self.layout.envelope.keys) if self.layout.envelope else lists


def column_names(head: Head) -> list[str]:
    return list(dict.fromkeys(str(name) for record in head for name in record))


def find_column(name: str, names: Sequence[str]) -> Column | None:
    """The column of that name, in any case; `meta.model` leads into a column of objects."""
    if name in names:
        return (name,)
    parts = name.split(".")
    for cut in range(len(parts), 0, -1):
        root = ".".join(parts[:cut])
        match = root if root in names else _folded(tuple(names)).get(fold(root))
        if match is not None:
            return (match, *parts[cut:])
    return None


_find_column = lru_cache(maxsize=4096)(find_column)


@lru_cache(maxsize=64)
def _folded(names: tuple[str, ...]) -> dict[str, str]:
    return {fold(name): name for name in reversed(names)}


def recognise(source: str, head: Head, format: str | None, given: Mapping[str, str]) -> ColumnMap:
    """`given` is --map: it wins over the layout, and an empty name leaves a field unread."""
    check_fields(given, FIELDS)
    found = _Match(by_name(format), _Table(head), given) if format else _first_fit(head, given)
    table = found.table if found else _Table(head)
    if absent := [name for name in given.values() if name and not table.find(name)]:
        raise InputError(f'{source}: --map names "{absent[0]}", which is not a column. {table}')
    if not found:
        message = f"{source}: the layout is not one that turnscope knows. {table}"
        raise UnknownLayoutError(message, source, head)
    if foreign := found.foreign():
        raise InputError(
            f'--map: --format {format} has no field "{foreign[0]}". '
            f"Use: {', '.join(found.layout.columns)}."
        )
    if missing := found.missing():
        raise InputError(
            f"{source}: --format {format} needs {' and '.join(missing)}. {table} "
            f"Add {' '.join(f'--map {field}=COLUMN' for field in missing)}."
        )
    if not found.opens():
        raise InputError(f"{source}: --format {format} does not fit its first records. {table}")
    columns = found.column_map()
    if (refusal := found.layout.shape.refusal) and (cause := refusal(columns.of(head))):
        raise InputError(f"{source}: {cause}.")
    return columns


def _first_fit(head: Head, given: Mapping[str, str]) -> "_Match | None":
    table = _Table(head)
    possible = _possible(tuple(table.names), frozenset(given))
    matches = (_Match(layout, table, given) for layout in possible)
    return next((match for match in matches if match.fits()), None)


@lru_cache(maxsize=256)
def _possible(names: tuple[str, ...], given: frozenset[str]) -> list[Layout]:
    """The layouts that the names of the columns allow. A folder's files mostly share those."""

    def allows(layout: Layout) -> bool:
        if layout.envelope:
            return not set(layout.envelope.keys).isdisjoint(names)
        needed = [layout.columns[field] for field in layout.shape.required if field not in given]
        choices = (*needed, *([name] for name in layout.signature))
        return all(any(find_column(name, names) for name in choice) for choice in choices)

    return list(filter(allows, LAYOUTS.values()))


@lru_cache(maxsize=256)
def _paths(layout: str, names: tuple[str, ...]) -> list[str]:
    """The layout's usual names that lead into one of these columns."""
    usual = (name for candidates in LAYOUTS[layout].columns.values() for name in candidates)
    return [name for name in usual if len(find_column(name, names) or ()) > 1]


@lru_cache(maxsize=256)
def _filling(
    layout: str, names: tuple[str, ...], given: tuple[tuple[str, str], ...], lost: frozenset[str]
) -> dict[str, tuple[Column, ...]]:
    """The columns of each field. The values count only by the paths that are `lost` in them."""
    table = _Table([dict.fromkeys(names)], lost)
    opened = dataclasses.replace(LAYOUTS[layout], envelope=None)
    return _Match(opened, table, dict(given)).fields_by_name()


def first_fit(head: Head) -> ColumnMap | None:
    found = _first_fit(head, {})
    return found.column_map() if found else None


class _Table:
    """The first records, by column."""

    def __init__(self, head: Head, lost: Iterable[str] = ()) -> None:
        self.head, self.names = head, column_names(head)
        self._names = tuple(self.names)
        self._found: dict[str, Column | None] = dict.fromkeys(lost)

    @cached_property
    def rows(self) -> Rows:
        return Rows.from_objects(self.head, dict.fromkeys(self.names))

    def find(self, name: str) -> Column | None:
        if name not in self._found:
            column = _find_column(name, self._names)
            is_lost = column and len(column) > 1 and leads_nowhere(self.rows, column)
            self._found[name] = None if is_lost else column
        return self._found[name]

    def present(self, names: Iterable[str]) -> list[Column]:
        return [column for name in names if (column := self.find(name))]

    def __str__(self) -> str:
        shown = 30
        listed = ", ".join(map(shown_name, self.names[:shown]))
        return f"Its columns: {listed}{', ...' if len(self.names) > shown else ''}."


@dataclass(frozen=True)
class _Match:
    """One layout, held against the first records."""

    layout: Layout
    stored: _Table
    given: Mapping[str, str]

    @cached_property
    def table(self) -> _Table:
        return _Table(self.layout.rows(self.stored.head)) if self.layout.envelope else self.stored

    def opens(self) -> bool:
        if not (envelope := self.layout.envelope):
            return True
        has_keys = not set(envelope.keys).isdisjoint(self.stored.names)
        return has_keys and any(map(envelope.holds, self.stored.head))

    def foreign(self) -> list[str]:
        return [f for f, name in self.given.items() if name and f not in self.layout.columns]

    def missing(self) -> list[str]:
        required = () if self.layout.envelope else self.layout.shape.required
        return [field for field in required if not self._present(field)]

    def fits(self) -> bool:
        layout = self.layout
        if layout.envelope:
            return not self.foreign() and self.opens()
        if not all(map(self.table.find, layout.signature)) or self.foreign():
            return False
        if not all(map(self._present, layout.shape.required)):
            return False
        if not (layout.fits or layout.shape.lists):
            return True
        head = Fields(self.table.rows, self.column_map().fields, Notes())
        if not all(self._holds_messages(head, field) for field in layout.shape.lists):
            return False
        return layout.fits is None or layout.fits(head)

    def column_map(self) -> ColumnMap:
        name, names = self.layout.name, tuple(self.table.names)
        paths = (*_paths(name, names), *filter(None, self.given.values()))
        lost = frozenset(path for path in paths if not self.table.find(path))
        fields = _filling(name, names, tuple(self.given.items()), lost)
        if "winner" in fields and "winner" not in self.given and not self._present("winner"):
            fields = {**fields, "winner": tuple(self._verdicts()) or fields["winner"]}
        return ColumnMap(self.layout, fields)

    def fields_by_name(self) -> dict[str, tuple[Column, ...]]:
        fields = {}
        for field, candidates in self.layout.columns.items():
            found = self._present(field)[:1]
            if field not in self.given:
                if field in _ANY_SPELLING or not found:  # a key may first appear late
                    found = [find_column(name, self.table.names) or (name,) for name in candidates]
                elif field in _FALLBACK_SPELLING:
                    found += [
                        (n,)
                        for n in candidates
                        if not find_column(n.partition(".")[0], self.table.names)
                    ]
                found = self._free(found)
            fields[field] = tuple(dict.fromkeys(found))
        return fields

    def _verdicts(self) -> list[Column]:
        """A column with a vaguer name holds the winner if all its values spell one."""
        for column in self._free(self.table.present(_VERDICTS)):
            values = Fields(self.table.rows, {"v": (column,)}, Notes()).label("v").drop_nulls()
            if len(values) and not pl.select(spelled(pl.lit(values))).to_series().has_nulls():
                return [column]
        return []

    def _present(self, field: str) -> list[Column]:
        if field in self.given:
            return self.table.present(filter(None, [self.given[field]]))
        return self._free(self.table.present(self.layout.columns[field]))

    def _free(self, columns: list[Column]) -> list[Column]:
        """Those that --map has not given, whole or in part, to a field."""
        if not self.given:
            return columns
        taken = self.table.present(filter(None, self.given.values()))
        return [c for c in columns if not any(other[: len(c)] == c for other in taken)]

    def _holds_messages(self, head: Fields, field: str) -> bool:
        """Or holds nothing yet, or lists that are cut off: each is then rejected by itself."""
        cells = (cell for cells in head.filled(field) for cell in as_list(cells))
        is_empty = True
        for value in (parsed(cell) for cell in cells if cell is not None):
            if isinstance(value, list) and any(is_message(parsed(item)) for item in value):
                return True
            if isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
                return True
            is_empty &= isinstance(value, list | str) and not value
        return is_empty and (field in self.given or head.has(field))
