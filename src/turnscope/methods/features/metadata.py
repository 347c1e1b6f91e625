"""What a source says about its battles in `conv_metadata` and `category_tag`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.values.literals import parse_nested
from turnscope.corpus.values.spelling import as_flags

SOURCE_COLUMNS = ("conv_metadata", "category_tag")

_Path = tuple[str, ...]
COUNT_PATHS: dict[str, _Path] = {
    **{
        f"dataset_{side}_{name}": path
        for side in "ab"
        for name, path in {
            "bold": (f"bold_count_{side}", "**"),
            "list_ordered": (f"list_count_{side}", "ordered"),
            "list_unordered": (f"list_count_{side}", "unordered"),
            **{f"header_h{n}": (f"header_count_{side}", f"h{n}") for n in range(1, 7)},
            "tokens": (f"sum_assistant_{side}_tokens",),
            "context_tokens": (f"context_{side}_tokens",),
        }.items()
    },
    **{f"{side}_underscores": (f"bold_count_{side}", "__") for side in "ab"},
    "user_tokens": ("sum_user_tokens",),
    "turns": ("turns",),
}
_CRITERIA = (
    *("complexity", "creativity", "domain_knowledge", "problem_solving"),
    *("real_world", "specificity", "technical_accuracy"),
)
TAG_PATHS: dict[str, _Path] = {
    **{f"cat_{name}": ("criteria", name) for name in _CRITERIA},
    **{f"cat_{name}": (name, name) for name in ("creative_writing", "math", "if")},
    "cat_if_score": ("if", "score"),
}
_VERSION = re.compile(r"_v([0-9]+(?:\.[0-9]+)*)$")
_PYTHON_TO_JSON = {"'": '"', "True": "true", "False": "false", "None": "null"}


class _Reading(NamedTuple):
    values: pl.DataFrame
    malformed: pl.Series
    leaves: dict[_Path, pl.Series]  # those that we know, under the source's own keys


def source_metadata(batch: Batch) -> pl.DataFrame:
    """`row`, the columns of COUNT_PATHS and TAG_PATHS, and whether either cell was `malformed`.

    What the source does not say, or says unreadably, is null.
    """
    counts, tags = _readings(batch)
    return batch.records.select(
        "row", *counts.values, *tags.values, malformed=counts.malformed | tags.malformed
    )


def source_cells(batch: Batch) -> Iterator[pl.Series]:
    """Both columns as structs, however they were saved, without any key that could hold text."""
    for column, reading in zip(SOURCE_COLUMNS, _readings(batch), strict=True):
        if reading.leaves:
            fields: dict[str, list[pl.Series]] = {}
            for path, values in reading.leaves.items():
                fields.setdefault(path[0], []).append(values.alias(path[-1]))
            cells = pl.DataFrame(
                inner[0] if (key,) in reading.leaves else pl.DataFrame(inner).to_struct(key)
                for key, inner in fields.items()
            )
            known = pl.any_horizontal(leaf.is_not_null() for leaf in reading.leaves.values())
            yield cells.select(pl.when(known).then(pl.struct(pl.all())).alias(column)).to_series()


def _readings(batch: Batch) -> tuple[_Reading, _Reading]:
    if "metadata" not in batch.memo:
        counts = _read(batch, "conv_metadata", COUNT_PATHS)
        batch.memo["metadata"] = counts, _read(batch, "category_tag", TAG_PATHS)
    readings: tuple[_Reading, _Reading] = batch.memo["metadata"]
    return readings


def _read(batch: Batch, column: str, paths: dict[str, _Path]) -> _Reading:
    nothing = pl.repeat(None, batch.records.height, dtype=pl.Int64, eager=True)
    cells = batch.source.get_column(column, default=nothing)
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars().replace(["", "nan", "NaN", "None", "null"], None)
        leaves = _text_leaves(cells)
    else:
        leaves = dict(_struct_leaves(cells, ()))

    wanted = {path: name for name, path in paths.items()}
    values = {name: nothing.cast(mirrored_type(name)) for name in paths}
    malformed, known = nothing.is_not_null(), {}
    for path in sorted(filter(None, leaves), key=_version):  # so that a later version wins
        plain, given = (_VERSION.sub("", path[0]), *path[1:]), leaves[path]
        if name := wanted.get(plain):
            known[path] = _whole_numbers(given).cast(mirrored_type(name))
            malformed |= given.is_not_null() & known[path].is_null()
            values[name] = known[path].fill_null(values[name])
        elif plain == ("creative_writing", "score"):
            known[path] = _whole_numbers(given).replace_strict({0: "no", 1: "yes"}, default=None)
    table = pl.DataFrame(values)
    empty = table.select(pl.all_horizontal(pl.all().is_null())).to_series()
    in_order = {path: known[path] for path in leaves if path in known}
    return _Reading(table, malformed | (cells.is_not_null() & empty), in_order)


def mirrored_type(name: str) -> type:
    return bool if name in TAG_PATHS and name != "cat_if_score" else int


def _version(path: _Path) -> list[int]:
    match = _VERSION.search(path[0])
    return [int(part) for part in match[1].split(".")] if match else []


def _whole_numbers(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        values = as_flags(values).cast(pl.Int8).cast(pl.String).fill_null(values)
    elif not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    number = pl.first().cast(pl.Float64, strict=False)
    whole = pl.when(number.is_between(0, 1e15) & (number == number.floor())).then(number)
    return values.to_frame().select(whole.cast(pl.Int64)).to_series()


def _struct_leaves(cells: pl.Series, path: _Path) -> Iterator[tuple[_Path, pl.Series]]:
    if isinstance(cells.dtype, pl.Struct):
        for field in cells.struct.fields:
            yield from _struct_leaves(cells.struct.field(field), (*path, field))
    else:
        yield path, cells


def _text_leaves(cells: pl.Series) -> dict[_Path, pl.Series]:
    columns: dict[_Path, list[str | None]] = {}
    # These cells hold no free text, so respelling them spares the slow parser for literals.
    pairs = zip(cells.to_list(), cells.str.replace_many(_PYTHON_TO_JSON).to_list(), strict=True)
    for row, (cell, as_json) in enumerate(pairs):
        for key, group in (_parse(cell, as_json) if cell else {}).items():
            inner = group.items() if isinstance(group, dict) else [(None, group)]
            for name, value in inner:
                path = (str(key),) if name is None else (str(key), name)
                if path not in columns:
                    columns[path] = [None] * len(cells)
                columns[path][row] = None if value is None else ascii(value).strip("'")
    return {path: pl.Series(values, dtype=pl.String) for path, values in columns.items()}


def _parse(cell: str, as_json: str) -> Mapping[Any, Any]:
    value = None
    try:
        value = orjson.loads(as_json)
    except orjson.JSONDecodeError:
        with suppress(ValueError):
            value = parse_nested(cell)
    return value if isinstance(value, dict) else {}


def is_later_evaluation(batch: Batch) -> pl.Series:
    """Whether each record's `evaluation_order` is above 1."""
    order: pl.Series | None = batch.source.get_column("evaluation_order", default=None)
    if order is None or order.dtype.is_nested():
        return pl.repeat(False, batch.records.height, eager=True)
    number = order.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return (number.fill_nan(None) > 1).fill_null(False)
