"""The outline of a file that starts with an object: is that a record, or a wrapper of records?"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from turnscope.corpus.containers.json_scan import NEWLINE, SLICE, Scanner
from turnscope.corpus.sources.files import File, PartNeededError
from turnscope.corpus.sources.transcode import Text
from turnscope.corpus.values.roles import role_of

_KEY = re.compile(rb'("[^"]*")\s*:\s*$')
_KEY_BYTES, _MOST_ARRAYS = 256, 64
_USUAL_WRAPPERS = frozenset(
    ["data", "records", "rows", "items", "results", "value", "examples", "samples", "runs"]
)
_PARTS_OF_A_RECORD = frozenset(
    (
        *("chat_messages", "observations", "batches", "resourcespans", "resource_spans", "spans"),
        *("messagestree", "child_runs", "completions", "annotations"),
    )
)
_SPEAKERS = frozenset(["role", "from", "sender", "speaker", "author", "is_user"])
_RASA_EVENTS = ("action", "session_started", "slot", "user", "bot")
_OF_A_THREAD = re.compile(
    r"(conversation|conv|session|thread|chat|dialogue)_?id|messages|conversations?|prompt"
)
KEYED_START = re.compile(
    rb'\{\s*(?:"[^"]*"\s*:\s*[{\[]|[^{]*"(?:data|result)"\s*:\s*\{|(?s:.*)"results"\s*:\s*\{)'
)
_MOST_LISTS = 3  # of messages, in one record: a history and two sides
_ONE_TO_A_ROW = re.compile(r"(.*_)?id|model", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    """Where an array lies, in bytes of UTF-8."""

    key: str
    start: int
    end: int | None = None  # None: the file ends first


@dataclass(frozen=True)
class Outline:
    arrays: list[Span]  # those directly inside the first object
    size: int
    alone: bool  # nothing follows it
    one_line: bool  # it has a line to itself


def outline(text: Text) -> Outline:
    scanner, offset, before = Scanner(), 0, b""
    arrays: list[Span] = []
    one_line = True
    while piece := text.read(SLICE):
        places, chars, _, steps, depths = scanner.feed(piece)
        closed = places[(steps < 0) & (depths == 0)]
        end = int(closed[0]) + 1 if len(closed) else len(piece)
        inside = places < end
        one_line &= not (inside & (chars == NEWLINE) & (depths > 0)).any()
        opens = inside & (steps > 0) & (depths == 2) & (chars == ord("["))
        closes = inside & (steps < 0) & (depths == 1) & (chars == ord("]"))
        for mark in np.flatnonzero(opens | closes)[: 2 * _MOST_ARRAYS].tolist():
            place = int(places[mark])
            if opens[mark] and len(arrays) < _MOST_ARRAYS:
                arrays.append(Span(_key((before + piece[:place])[-_KEY_BYTES:]), offset + place))
            elif arrays and arrays[-1].end is None:
                arrays[-1] = replace(arrays[-1], end=offset + place + 1)
        offset, before = offset + end, piece[-_KEY_BYTES:]
        if len(closed):
            rest = piece[end:] + text.read(SLICE)
            one_line &= rest.lstrip(b" \t\r").startswith(b"\n")
            return Outline(arrays, offset, not rest.strip(), one_line)
    return Outline(arrays, offset, alone=True, one_line=False)


def _key(before: bytes) -> str:
    try:
        return str(json.loads(match[1])) if (match := _KEY.search(before)) else ""
    except ValueError:
        return ""


def wrapped_records(file: File, found: Outline, first_item: Callable[[Span], Any]) -> Span | None:
    """The array that holds the records, or None where the object is itself one."""
    if chosen := next((span for span in found.arrays if span.key == file.part), None):
        return chosen
    if any(span.key.lower() in _PARTS_OF_A_RECORD for span in found.arrays):
        return None
    tables = []
    for span in found.arrays:
        if isinstance(item := first_item(span), dict):
            if is_message(item) and span.key.lower() not in _USUAL_WRAPPERS:
                return None
            tables.append(span)
    usual = [span for span in tables if span.key.lower() in _USUAL_WRAPPERS]
    if not usual and 2 * sum((s.end or found.size) - s.start for s in tables) < found.size:
        return None
    tables = usual or tables
    if len(tables) > 1:
        raise PartNeededError(file, "holds several lists of records", [span.key for span in tables])
    return tables[0]


def is_one_record(value: dict[str, Any]) -> bool:
    """Whether an object is plainly no wrapper of records, however long its lists."""
    lists = {key.lower(): items for key, items in value.items() if isinstance(items, list)}
    if keyed_records(value) or len(lists) > _MOST_ARRAYS:
        return False
    tables = {k: items[0] for k, items in lists.items() if items and isinstance(items[0], dict)}
    return (
        not tables
        or not _PARTS_OF_A_RECORD.isdisjoint(lists)
        or any(is_message(item) and key not in _USUAL_WRAPPERS for key, item in tables.items())
    )


def is_message(item: dict[str, Any]) -> bool:
    keys = [key.lower() for key in item]
    if "iscreatedbyuser" in keys:  # LibreChat's have the id of their conversation too
        return True
    is_typed = "content" in keys and role_of(str(item.get("type")), {}) is not None
    is_spoken = is_typed or item.get("event") in _RASA_EVENTS or not _SPEAKERS.isdisjoint(keys)
    return is_spoken and not any(map(_OF_A_THREAD.fullmatch, keys))


def keyed_records(value: Any) -> list[dict[str, Any]] | None:
    """The records of a table that must be parsed whole, as pandas saves one. Otherwise None."""
    if not isinstance(value, dict) or not value:
        return None
    if value.keys() - {"index"} == {"columns", "data"}:
        return _from_rows(value["columns"], value["data"])
    if len(wrapped := _wrapped_twice(value)) == 1:
        return wrapped[0]
    inner = list(value.values())
    if all(isinstance(item, list) for item in inner):
        return _from_lists(value)
    if not all(
        isinstance(item, dict) and item and item.keys() == inner[0].keys() for item in inner
    ):
        return None
    if all(map(str.isdigit, inner[0])):  # each column has its cells by the number of their row
        return [{name: cells[row] for name, cells in value.items()} for row in inner[0]]
    return [{"id": key, **record} for key, record in value.items()] if len(inner) > 1 else None


def records_at(value: Any, path: str) -> list[Any] | None:
    """The list that a path such as results.results leads to."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else None


def _from_lists(lists: dict[str, list[Any]]) -> list[dict[str, Any]] | None:
    """Each conversation's messages by its id, or each column's cells by its name."""
    firsts = [items[0] for items in lists.values() if items]
    if firsts and all(isinstance(first, dict) and is_message(first) for first in firsts):
        are_ids = len(lists) > _MOST_LISTS or all(re.search(r"\d", key) for key in lists)
        return [{"id": k, "messages": v} for k, v in lists.items()] if are_ids else None
    if len(set(map(len, lists.values()))) == 1 and any(map(_ONE_TO_A_ROW.fullmatch, lists)):
        return _from_rows([*lists], list(map(list, zip(*lists.values(), strict=True))))
    return None


def _wrapped_twice(value: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """The lists of records in an answer like {"ok": true, "data": {"items": [...]}}."""
    outer = value.get("data") or value.get("result") or value.get("results")
    named = (
        {k: v for k, v in outer.items() if isinstance(v, list)} if isinstance(outer, dict) else {}
    )
    lists = [v for k, v in named.items() if k in _USUAL_WRAPPERS] or named.values()
    return [v for v in lists if v and isinstance(v[0], dict) and not is_message(v[0])]


def _from_rows(names: Any, rows: Any) -> list[dict[str, Any]] | None:
    if not (isinstance(names, list) and isinstance(rows, list)):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]
