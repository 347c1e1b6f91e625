"""Parse a block of JSON objects, one to a line: by Arrow if it can, otherwise one by one."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from turnscope.corpus.containers.base import Rows, Wanted
from turnscope.corpus.containers.json_scan import keys_in
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.content import RARE_KEYS, WRAPPER_KEYS, IrregularError

_SCALARS = {
    frozenset(): pa.large_string(),
    frozenset({str}): pa.large_string(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}
_DEEPEST = 4  # messages, a message, its parts, a part
_SAMPLE = 50  # records that a block's own schema is guessed from


def guess_schema(head: Sequence[dict[str, Any]], wanted: Wanted) -> pa.Schema | None:
    """A guess only: a block's further keys are added, and Arrow refuses one of other types."""
    seen = set[str]().union(*head)
    try:
        return pa.schema(
            (name, _guess_type(_values(head, name, seen), keys, 0)) for name, keys in wanted.items()
        )
    except IrregularError:
        return None


def _values(objects: Sequence[dict[str, Any]], name: str, seen: set[str]) -> list[Any]:
    return [value.get(name) for value in objects] if name in seen else []


def _guess_type(values: Iterable[Any], keys: frozenset[str] | None, depth: int) -> pa.DataType:
    present = [value for value in values if value is not None]
    types = frozenset(map(type, present))
    if types in _SCALARS:
        return _SCALARS[types]
    if keys is None or depth >= _DEEPEST:  # any key may matter, and Arrow drops unlisted ones
        raise IrregularError
    if types == {list}:
        return pa.list_(_guess_type((item for v in present for item in v), keys, depth + 1))
    if types == {dict}:
        seen = {key for key in set[str]().union(*present) if key.lower() in keys}
        if any(
            isinstance(value.get(key), dict) for key in seen & WRAPPER_KEYS for value in present
        ):
            raise IrregularError
        names = (keys - RARE_KEYS - WRAPPER_KEYS) | seen
        return pa.struct(
            (name, _guess_type(_values(present, name, seen), keys, depth + 1))
            for name in sorted(names)
        )
    raise IrregularError


def parse_block(block: bytes, count: int, schema: pa.Schema | None, wanted: Wanted) -> Rows:
    """`block` has `count` lines that are not blank. With a schema, each starts with a brace."""
    if (table := _by_arrow(block, count, schema, wanted)) is not None:
        return Rows.from_arrow(table)
    notes = Notes()
    lines = [line for line in block.split(b"\n") if line.strip()]
    objects = [parse_line(line, notes) for line in lines]
    rows = replace(Rows.from_objects(objects, wanted), notes=notes)
    # Later steps are far quicker on Arrow columns, and often all that stood in their way was a
    # torn line, or a column that the file's first records left empty.
    records = [value for value in objects if isinstance(value, dict)]
    own = guess_schema(_schema_sample(records, wanted), wanted)
    if (
        own is None
        or len(records) + len(rows.errors) < count
        or (own == schema and not rows.errors)
    ):
        return rows
    mended = b"\n".join(b"{}" if at in rows.errors else line for at, line in enumerate(lines))
    table = _by_arrow(mended, count, own, wanted)
    return rows if table is None else replace(rows, columns=Rows.from_arrow(table).columns)


def parse_lists(cells: pa.Array, keys: frozenset[str]) -> pa.Array | None:
    """Text cells that each hold a JSON list of objects, as one column. None if any does not."""
    texts = cells.cast(pa.large_string()).fill_null("[]")
    lists = pc.and_(pc.starts_with(texts, "["), pc.ends_with(texts, "]"))
    if not pc.all(lists).as_py():
        return None
    try:
        sample = texts.take(np.arange(0, len(texts), len(texts) // _SAMPLE + 1))
        head = [{"m": orjson.loads(text)} for text in sample.to_pylist()]
    except orjson.JSONDecodeError:
        return None
    start, end, between = pa.array(['{"m":', "}\n", ""], pa.large_string())
    lines = pc.binary_join_element_wise(start, texts, end, between)
    block = lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
    wanted = {"m": keys}
    table = _by_arrow(block, len(cells), guess_schema(head, wanted), wanted)
    return None if table is None else Rows.from_arrow(table).columns["m"]


def _by_arrow(
    block: bytes | pa.Buffer, count: int, schema: pa.Schema | None, wanted: Wanted
) -> pa.Table | None:
    """Arrow drops a nested key that it is not given, and is slowed by one that is absent. So it is
    given those that the block has. The others come back as nulls, so that blocks can be joined.
    """
    if schema is None:
        return None
    keys = frozenset[str]().union(*(wanted[f.name] or () for f in schema if f.type.num_fields))
    if (found := keys_in(block, keys)) is None:
        return None
    present = pa.schema(f.with_type(_with_keys(f.type, found, only=True)) for f in schema)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(present, unexpected_field_behavior="ignore"),
        )
        if _passes_bad_bytes():
            table.validate(full=True)
    except pa.ArrowException:
        return None
    whole = pa.schema(f.with_type(_with_keys(f.type, found, only=False)) for f in schema)
    return table.cast(whole) if table.num_rows == count else None


@cache
def _passes_bad_bytes() -> bool:
    """Older Arrows do not check the UTF-8 of a column whose type they are given."""
    options = pyarrow.json.ParseOptions(pa.schema({"a": pa.large_string()}))
    try:
        pyarrow.json.read_json(pa.BufferReader(b'{"a":"\xff"}'), parse_options=options)
    except pa.ArrowInvalid:
        return False
    return True


def _with_keys(kind: pa.DataType, names: set[str], *, only: bool) -> pa.DataType:
    """With these keys in each of its objects. One that it lacked is guessed to hold text."""
    if pa.types.is_list(kind):
        return pa.list_(_with_keys(kind.value_type, names, only=only))
    if not pa.types.is_struct(kind):
        return kind
    own = {f.name: _with_keys(f.type, names, only=only) for f in kind}
    listed = names if only else names.union(own)
    return pa.struct((name, own.get(name, pa.large_string())) for name in sorted(listed))


def _schema_sample(records: Sequence[dict[str, Any]], wanted: Wanted) -> list[dict[str, Any]]:
    """Records from all over, and the first that fills each column."""
    firsts = [next((r for r in records if r.get(name) is not None), {}) for name in wanted]
    return [*records[:: len(records) // _SAMPLE + 1], *firsts]


def parse_line(line: bytes, notes: Notes) -> Any:
    """The value, or the error as a value."""
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    text = line.decode("utf-8-sig", errors="replace")
    try:
        value = json.loads(text, strict=False)  # also takes NaN and lone surrogates
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        return ValueError(f"not valid JSON: {cause} at character {error.pos + 1}")
    except (RecursionError, ValueError):
        return ValueError("the JSON is nested too deeply or holds a number that is too long")
    notes["unicode", ""] += text.count("\ufffd") > line.count("\ufffd".encode())
    return value
