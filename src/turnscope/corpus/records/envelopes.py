"""Open nested records, such as a tree of messages or a batch of spans, into flat rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from turnscope.corpus.containers.base import Rows
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import as_list, describe, has_values, is_missing
from turnscope.corpus.values.literals import parsed

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Envelope:
    keys: tuple[str, ...]  # the columns that `open` reads
    holds: Callable[[Record], bool]  # whether a record is of this kind
    # One row, or any number where the shape regroups. A ValueError rejects the record.
    open: Callable[[Record, Notes], Iterable[Record]]
    # A log of events: its records are of many kinds, and those that give no row are no loss.
    of_events: bool = False

    def open_head(self, head: Sequence[Record]) -> list[Record]:
        return [row for record in head for row in self._rows(record, Notes())[0]]

    def open_rows(self, rows: Rows, names: Iterable[str]) -> tuple[Rows, list[int]]:
        """The flat rows with the columns in `names`, and the record that each came from."""
        columns = {n: as_list(cells) for n, cells in rows.columns.items() if has_values(cells)}
        notes, flat, owners, errors = rows.notes.copy(), list[Record](), [], {}
        for at in range(rows.count):
            record = {name: cells[at] for name, cells in columns.items() if cells[at] is not None}
            found, error = self._rows(record, notes)
            if error := rows.errors.get(at, error):
                errors[len(flat)], found = error, found or [record]
            flat += found
            owners += [at] * len(found)
        present = set[str]().union(*flat).intersection(names)
        cells = {name: [row.get(name) for row in flat] for name in present}
        return Rows(len(flat), cells, errors, notes), owners

    def _rows(self, record: Record, notes: Notes) -> tuple[list[Record], str]:
        """Any record that is no event gives a row, so that it is accounted for."""
        if not (self.of_events or self.holds(record)):
            return [record], "the record is not laid out like the first ones in its file"
        try:
            rows = list(self.open(record, notes))
            return rows if rows or self.of_events else [record], ""
        except ValueError as error:
            return [record], str(error)


def an_object(value: Any, name: str) -> Record:
    """The object called `name`. A missing one is empty."""
    if type(value := parsed(value)) is dict:
        return value
    if not (is_missing(value) or isinstance(value, Mapping)):
        raise ValueError(f"{name} is {describe(value)}, not an object")
    return {} if is_missing(value) else value


def objects(value: Any, name: str) -> list[Record]:
    """The list of objects called `name`. A missing one is empty."""
    value = parsed(value)
    if not (is_missing(value) or isinstance(value, list)):
        raise ValueError(f"{name} is {describe(value)}, not a list")
    if is_missing(value):
        return []
    return [x if type(x) is dict else an_object(x, f"an item of {name}") for x in value]


def objects_in(value: Any) -> list[Record]:
    """The objects of a parsed list, for telling layouts apart. It never raises."""
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def first(record: Record, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def scalar(value: Any) -> str | None:
    """An id or a name as text. A nested value is none."""
    return str(value) if isinstance(value, (str, int)) and value != "" else None
