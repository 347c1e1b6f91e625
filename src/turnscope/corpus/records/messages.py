"""Flatten a column of message lists into one row per message.

Regular Arrow columns are flattened whole. Anything else goes value by value, under the same
rules, which is also how a mistyped record gets its own explanation.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa

from turnscope.corpus.containers.base import Rows
from turnscope.corpus.containers.json_blocks import parse_lists
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.fields import Column, Fields
from turnscope.corpus.values.cells import (
    OBJECT,
    SEQUENCE,
    Cells,
    are_texts,
    as_label,
    as_list,
    as_text,
    as_time,
    describe,
    is_missing,
    is_text,
    strings,
)
from turnscope.corpus.values.content import (
    CONTENT_KEYS,
    TEXT_KEYS,
    WRAPPER_KEYS,
    IrregularError,
    first_filled,
    first_text,
    list_items,
    lowered,
    struct_fields,
    text_column,
    text_of,
)
from turnscope.corpus.values.literals import parse_nested, parsed
from turnscope.corpus.values.roles import FLAGS, ROLES, with_flags
from turnscope.corpus.values.times import TIME

# In each list, the first key that has a value wins.
_ROLE_KEYS = ("role", "from", "sender", "speaker", "author", "type", "event")
_TIME_KEYS = ("timestamp", "created_at", "create_time", "time", "createdat", "send_date")
_MODEL_KEYS = ("model", "model_name")
SPEECH_KEYS = frozenset((*_ROLE_KEYS, *CONTENT_KEYS))
MESSAGE_KEYS = SPEECH_KEYS | FLAGS | WRAPPER_KEYS | {*_TIME_KEYS, *_MODEL_KEYS}
_OPENS_MESSAGES = re.compile(r"""(?:\{\s*["']messages["']:\s*)?\[\s*\{\s*["'](?:role|from)["']:""")

Keys = Mapping[str, Column]
_NO_KEYS: Keys = {}
CUT_OFF = "the list of messages is cut off or malformed"
FAULTS = pl.Schema({"row": pl.UInt32, "detail": pl.String})


@dataclass(frozen=True)
class Flat:
    messages: pl.DataFrame  # row, role (as the source spells it), text, time
    faults: pl.DataFrame  # row, detail: the records with a field of the wrong type
    models: pl.Series | None = None  # of each message, where the messages name any


def flatten_field(fields: Fields, name: str) -> Flat:
    return flatten(fields.cells(name), fields.notes, fields.dates, fields.message_keys)


def flatten(cells: Cells, notes: Notes, dates: str | None, keys: Keys = _NO_KEYS) -> Flat:
    """`keys` are further columns to give, each with its path inside a message."""
    if not isinstance(cells, list):
        lists = parse_lists(cells, MESSAGE_KEYS) if is_text(cells) and not keys else None
        with suppress(IrregularError):
            noticed = Notes()  # kept only if this way leads to the end
            flat = _flatten_arrow(cells if lists is None else lists, noticed, dates, keys)
            notes.update(noticed)
            return flat
    return _flatten_values(as_list(cells), notes, dates, keys)


def single(role: pl.Series | str, cells: Cells, notes: Notes) -> Flat:
    """One message per record, from a column of its content."""
    faults: dict[int, str] = {}
    try:
        if isinstance(cells, list) and not are_texts(cells):
            raise IrregularError
        text = strings(cells, notes) if isinstance(cells, list) else text_column(cells, notes)
    except IrregularError:
        texts = []
        for row, value in enumerate(as_list(cells)):
            try:
                texts.append(text_of(value, notes))
            except ValueError as error:
                texts.append("")
                faults[row] = str(error)
        text = strings(texts, notes)
    messages = text.to_frame("text").select(
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
        role=pl.lit(role),
        text=pl.col("text").fill_null(""),
        time=pl.lit(None, TIME),
    )
    return Flat(messages, fault_frame(faults))


def is_message(value: Any) -> bool:
    """Whether an object has keys for a role and for a text."""
    value = unwrapped(value)
    keys = {str(key).lower() for key in value} if isinstance(value, Mapping) else set()
    return not keys.isdisjoint((*_ROLE_KEYS, *FLAGS)) and not keys.isdisjoint(TEXT_KEYS)


def unwrapped(message: Any) -> Any:
    """A plain object for LangChain's forms: serialised, stored, or a pair of role and text."""
    if isinstance(message, list) and len(message) == 2 and str(message[0]).lower() in ROLES:
        return {"role": message[0], "content": message[1]}
    if not isinstance(message, OBJECT) or WRAPPER_KEYS.isdisjoint(message):
        return message
    inner, path = message.get("kwargs") or message.get("data"), message.get("id")
    has_own_text = any(message.get(key) is not None for key in TEXT_KEYS)
    if has_own_text or not isinstance(inner, Mapping) or "content" not in inner:
        return message
    kind = path[-1] if isinstance(path, list) and path else message.get("type")
    return {**message, "type": kind, **lowered(inner)}


def is_cut_off(cell: Any) -> bool:
    """Text that starts as a list of messages and does not parse, as after a length limit."""
    return isinstance(cell, str) and bool(_OPENS_MESSAGES.match(cell)) and parsed(cell) is cell


def with_faults(flat: Flat, faults: Mapping[int, str]) -> Flat:
    return replace(flat, faults=pl.concat([fault_frame(faults), flat.faults]))


def fault_frame(faults: Mapping[int, str]) -> pl.DataFrame:
    return pl.DataFrame({"row": list(faults), "detail": list(faults.values())}, FAULTS)


def _flatten_arrow(cells: pa.Array, notes: Notes, dates: str | None, keys: Keys) -> Flat:
    rows, items = list_items(cells)
    if not pa.types.is_struct(items.type) or items.null_count:
        raise IrregularError
    fields = struct_fields(items)
    if any(
        pa.types.is_nested(fields[key].type) for key in {*_ROLE_KEYS, *WRAPPER_KEYS} & {*fields}
    ):
        raise IrregularError
    text = first_filled(
        [text_column(fields[k], notes) for k in TEXT_KEYS if k in fields], len(items)
    )
    role = first_filled([as_label(fields[k], notes) for k in _ROLE_KEYS if k in fields], len(items))
    role = with_flags(role, ((k, as_text(fields[k], notes)) for k in sorted(FLAGS & {*fields})))
    times = [as_time(fields[key], notes, dates) for key in _TIME_KEYS if key in fields]
    messages = pl.DataFrame({"row": rows, "role": role, "text": text.fill_null("")})
    models = [as_label(fields[k], notes) for k in _MODEL_KEYS if k in fields and is_text(fields[k])]
    return Flat(
        messages.with_columns(
            _first_time(times),
            *_further(Rows(len(items), fields), keys, notes),
        ),
        FAULTS.to_frame(),
        first_filled(models, len(items)) if models else None,
    )


def _flatten_values(cells: list[Any], notes: Notes, dates: str | None, keys: Keys) -> Flat:
    found: list[tuple[int, Any, str, Mapping[str, Any]]] = []
    faults: dict[int, str] = {}
    for row, cell in enumerate(cells):
        try:
            for place, message in enumerate(_message_list(cell), 1):
                try:
                    found.append((row, *read_message(message, notes)))
                except ValueError as error:
                    faults.setdefault(row, f"message {place}: {error}")
        except ValueError as error:
            faults[row] = str(error)
    rows, roles, texts, fields = map(list, zip(*found, strict=True)) if found else ([], [], [], [])
    seen = set[str]().union(*fields)

    def column(key: str) -> list[Any]:
        return [own.get(key) for own in fields]

    flags = ((key, as_text(column(key), notes)) for key in sorted(FLAGS & seen))
    messages = {
        "row": pl.Series(rows, dtype=pl.UInt32),
        "role": with_flags(as_label(roles, notes), flags),
        "text": strings(texts, notes),
    }
    times = [as_time(column(key), notes, dates) for key in _TIME_KEYS if key in seen]
    named = (
        [m if isinstance(m, str) else None for m in column(k)] for k in _MODEL_KEYS if k in seen
    )
    models = [as_label(names, notes) for names in named]
    roots = Rows(len(fields), {path[0].lower(): column(path[0].lower()) for path in keys.values()})
    frame = pl.DataFrame(messages).with_columns(_first_time(times), *_further(roots, keys, notes))
    return Flat(frame, fault_frame(faults), first_filled(models, len(frame)) if models else None)


def _first_time(times: Sequence[pl.Series]) -> pl.Expr:
    return pl.coalesce(*times, pl.lit(None, TIME)).alias("time")


def _further(messages: Rows, keys: Keys, notes: Notes) -> list[pl.Series]:
    paths = {name: ((path[0].lower(), *path[1:]),) for name, path in keys.items()}
    return [Fields(messages, paths, notes).label(name) for name in keys]


def _message_list(cell: Any) -> Sequence[Any]:
    if isinstance(cell, str):
        if not cell.strip():
            return []
        if not cell.lstrip().startswith("["):
            raise ValueError("the messages are plain text, not a list")
        cell = parse_nested(cell)
    if is_missing(cell):
        return []
    if not isinstance(cell, SEQUENCE):
        raise ValueError(f"the messages are {describe(cell)}, not a list")
    return list(cell)


def read_message(message: Any, notes: Notes) -> tuple[Any, str, Mapping[str, Any]]:
    """Its role, its text, and its fields by their names in lower case."""
    if not isinstance(message, dict) or not WRAPPER_KEYS.isdisjoint(message):
        message = unwrapped(parsed(message))
        if not isinstance(message, Mapping):
            raise ValueError(f"it is {describe(message)}, not an object")
    fields = lowered(message)
    if type(role := fields.get(_ROLE_KEYS[0])) is not str or not role.strip():
        role = _role(fields)
    return role, first_text(fields, notes), fields


def _role(fields: Mapping[str, Any]) -> Any:
    given = (fields[key] for key in _ROLE_KEYS if key in fields)
    role = next((role for role in given if not isinstance(role, str) or role.strip()), None)
    if isinstance(role, Mapping):  # author: {role: ...}
        role = role.get("role")
    if isinstance(role, list | Mapping):
        raise ValueError(f"the role is {describe(role)}, not text")
    return role
