"""Which columns a run wants beside those of the layouts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

from turnscope.corpus.canonical import EXTRA, MEASURED, SOURCE, TYPED
from turnscope.corpus.containers.beyond_head import first_with, records_spelling
from turnscope.corpus.inputs import Input
from turnscope.corpus.layouts.mapping import ColumnMap, find_column
from turnscope.corpus.logs import Logs
from turnscope.corpus.options import stored_name
from turnscope.corpus.records.fields import Column, member
from turnscope.errors import InputError

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_CANONICAL = ("corpus", "model", "language")


@dataclass(frozen=True)
class Request:
    by: Sequence[str] = ()
    keep: Sequence[str] = ()
    source: Sequence[str] = ()  # for Batch.source; "*" is every column
    seed: int = 42
    reserved: Collection[str] = ()  # column names that the caller's own rows use
    measured: Sequence[str] = ()  # read as values, and never stored

    def periods(self, logs: Logs) -> list[str]:
        """The --by names that come from the time, which is all but a source's own `month`."""
        return [name for name in self.by if name in PERIODS and not has_column(name, logs)]

    def check(self, logs: Logs) -> None:
        for option, names in (("--by", self.by), ("--keep", self.keep)):
            for name in names:
                _refuse_user(f"{option} {name}", name, logs)
                if name not in (*_CANONICAL, *PERIODS) and not _is_anywhere(name, logs):
                    raise InputError(
                        f'{option}: no input has a column "{name}". Use model, language, day, '
                        f"week, month or one of: {_names(logs)}."
                    )

    def level_of(self, name: str, logs: Logs) -> Literal["record", "message"]:
        """What a column that is to be measured describes."""
        _refuse_user(name, name, logs)
        if any(_message_key(name, item) and _messages_have(name, item) for item in logs.inputs):
            return "message"
        if not _is_anywhere(name, logs):
            raise InputError(f'no input has a column "{name}". Use one of: {_names(logs)}.')
        is_scattered = any(item.columns.layout.shape.regroup for item in logs.inputs)
        return "message" if is_scattered else "record"

    def columns(self, item: Input, periods: Sequence[str]) -> ColumnMap:
        """The input's own map, with the requested columns added."""
        layout, skipped = item.columns.layout, (*_CANONICAL, *periods)
        stored = [name for name in (*layout.harmless, *self.by, *self.keep) if name not in skipped]
        fields = dict(item.columns.fields)
        for name in stored:
            fields[EXTRA + stored_name(name, self.reserved)] = (
                find_column(name, item.names) or (name,),
            )
        for name in self.keep:
            if name not in (*skipped, *self.by, *layout.harmless):  # a group's name is text
                own = stored_name(name, self.reserved)
                fields[TYPED + own] = fields[EXTRA + own]
        keys = {MEASURED + n: key for n in self.measured if (key := _message_key(n, item))}
        for name in self.measured:
            if MEASURED + name in keys and find_column(name, item.names):
                continue
            fields[MEASURED + name] = (find_column(name, item.names) or (name,),)
        for name in item.names if "*" in self.source else self.source:
            if column := find_column(name, item.names):
                fields[SOURCE + name] = (column,)
        return replace(item.columns, fields=fields, message_keys=keys)


def has_column(name: str, logs: Logs) -> bool:
    return any(find_column(name, item.names) for item in logs.inputs)


def _is_anywhere(name: str, logs: Logs) -> bool:
    """Also past the first records."""
    return has_column(name, logs) or any(first_with(i.container, name) for i in logs.inputs)


def _lists(item: Input) -> list[Column]:
    return [c for field in item.columns.layout.shape.lists for c in item.columns.fields[field]]


def _message_key(name: str, item: Input) -> Column | None:
    """The name as a path inside a message, if no column has it or it leads into the messages."""
    lists, column = _lists(item), find_column(name, item.names)
    if not lists or column is None:
        return tuple(name.split(".")) if lists else None
    inside = next((column[len(own) :] for own in lists if column[: len(own)] == own), ())
    return inside if inside and not inside[0].lstrip("-").isdigit() else None


def _messages_have(name: str, item: Input) -> bool:
    key, absent = _message_key(name, item) or (), object()
    records = chain(item.container.head(), records_spelling(item.container, key[-1]))
    rows = (row for record in records for row in item.columns.layout.rows([record]))
    lists = _lists(item)
    found = (member(row, (*own, *key), absent) for row in rows for own in lists)
    return any(value is not absent and value is not None for value in found)


def _names(logs: Logs) -> str:
    return ", ".join(dict.fromkeys(name for item in logs.inputs for name in item.names))


def _refuse_user(place: str, name: str, logs: Logs) -> None:
    if name == "user" or any(_is_user(name, item) for item in logs.inputs):
        raise InputError(
            f"{place}: that column identifies people. turnscope stores users only as salted "
            "hashes and never compares them."
        )


def _is_user(name: str, item: Input) -> bool:
    """Also an object that has the user inside it, and a key inside the user."""
    column = find_column(name, item.names) or (name,)
    users = item.columns.fields.get("user", ())
    return any(u[: len(column)] == column[: len(u)] for u in users)
