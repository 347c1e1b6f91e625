"""Write source records back out, as they came, with further columns."""

from __future__ import annotations

import csv
import gzip
import hashlib
import io
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from turnscope.corpus.containers.beyond_head import every_name
from turnscope.corpus.containers.json import Json
from turnscope.corpus.inputs import Input
from turnscope.corpus.logs import Logs
from turnscope.corpus.private import cache_folder
from turnscope.corpus.sources.files import File, plain_suffix
from turnscope.corpus.values.cells import as_list
from turnscope.errors import InputError

Records = list[dict[str, Any]]
# Typed containers keep their types, and JSON keeps each record's own keys.
Piece: TypeAlias = "pa.Table | Records"
Pieces = Callable[[], Iterator[Piece]]
_KEY = ["corpus", "file", "record"]


def check_destination(logs: Logs, path: Path) -> None:
    """An existing file may only be an earlier export that nobody has changed since."""
    compressed = path.suffix.lower() != plain_suffix(path)
    if plain_suffix(path) not in _WRITERS or (
        compressed and (path.suffix.lower() != ".gz" or plain_suffix(path) == ".parquet")
    ):
        raise InputError(
            f"--export {path}: the name must end in .parquet, or in .jsonl, .json, .csv or .tsv "
            "with or without .gz."
        )
    if not (path.exists() or path.is_symlink()):
        return
    inputs = (item.source.path for item in logs.inputs if isinstance(item.source, File))
    if path.is_file() and any(isinstance(p, Path) and path.samefile(p) for p in inputs):
        raise InputError(f"--export {path}: that is an input. Choose another name.")
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and _receipt(path).exists():
            return
    raise InputError(
        f"--export {path}: exists, and is not an earlier export as it was written. "
        "Choose another name, or remove it."
    )


def export(logs: Logs, added: pl.DataFrame, path: Path) -> list[str]:
    """Write the records that `added` lists by corpus, file and record. Returns any warnings."""
    names = [name for name in added.columns if name not in _KEY]
    renamed: dict[str, str] = {}

    def pieces() -> Iterator[Piece]:
        for item in logs.inputs:
            own = added.filter(corpus=item.corpus, file=item.source.name)
            if len(own):
                yield from _pieces(item, own.unique("record").sort("record"), names, renamed)

    write(logs, pieces, path, names)
    return [f'The source\'s own "{old}" is exported as "{new}".' for old, new in renamed.items()]


def write(logs: Logs, pieces: Pieces, path: Path, last: list[str]) -> None:
    """Write records in the container that the name asks for, with the columns in `last` last."""
    check_destination(logs, path)
    with replacing(path) as draft:
        _WRITERS[plain_suffix(path)](pieces, draft, last)
    with suppress(OSError):  # without a receipt, the next run asks for another name
        _receipt(path).parent.mkdir(exist_ok=True)
        _receipt(path).touch()


def holds_lists(path: Path) -> bool:
    return plain_suffix(path) not in (".csv", ".tsv")


def _receipt(path: Path) -> Path:
    """An empty file in the user's cache, whose name says that we wrote these very bytes."""
    with path.open("rb") as file:
        return cache_folder() / "exports" / hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, with the same suffixes, that takes its place only once it is whole."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _pieces(
    item: Input, added: pl.DataFrame, names: list[str], renamed: dict[str, str]
) -> Iterator[Piece]:
    wanted = added["record"].to_numpy()

    def chosen(numbers: np.ndarray) -> tuple[np.ndarray, pl.DataFrame]:
        _, places, rows = np.intersect1d(numbers, wanted, assume_unique=True, return_indices=True)
        return places, added[rows].select(names)

    def making_room(record: dict[str, Any]) -> dict[str, Any]:
        for name in filter(record.__contains__, names):
            renamed[name] = name
            while renamed[name] in record:
                renamed[name] = f"source_{renamed[name]}"
        return {renamed.get(key, key): value for key, value in record.items()}

    def extended(records: Iterator[dict[str, Any]], values: pl.DataFrame) -> Records:
        return [making_room(old) | new for old, new in zip(records, values.to_dicts(), strict=True)]

    if isinstance(item.container, Json):
        for numbers, texts in item.container.raw():
            places, values = chosen(numbers)
            decoded = (texts[at].decode("utf-8-sig", errors="replace") for at in places)
            yield extended((json.loads(text, strict=False) for text in decoded), values)
        return
    for chunk in item.container.chunks(dict.fromkeys(every_name(item.container))):
        places, values = chosen(chunk.numbers)
        if len(places):
            columns = dict(chunk.load().take(places).columns)
            if any(isinstance(cells, list) for cells in columns.values()):
                rows = zip(*map(as_list, columns.values()), strict=True)
                yield extended((dict(zip(columns, row, strict=True)) for row in rows), values)
            else:
                yield pa.table(making_room(columns) | {c.name: c.to_arrow() for c in values})


def _records(pieces: Pieces) -> Iterator[dict[str, Any]]:
    for piece in pieces():
        yield from piece if isinstance(piece, list) else piece.to_pylist()


def _open_text(path: Path) -> TextIO:
    # In JSON, the escape of a lone surrogate is the very one that it came as.
    packed = path.suffix.lower() == ".gz"
    stream = gzip.GzipFile(path, "wb", compresslevel=4) if packed else path.open("wb")
    return io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="")


def _json(value: Any) -> str:
    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    try:
        return orjson.dumps(value, default=plain).decode()
    except orjson.JSONEncodeError:  # a lone surrogate, or an integer past 64 bits
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def _write_lines(pieces: Pieces, path: Path, added: list[str]) -> None:
    with _open_text(path) as file:
        file.writelines(_json(record) + "\n" for record in _records(pieces))


def _write_array(pieces: Pieces, path: Path, added: list[str]) -> None:
    with _open_text(path) as file:
        file.write("[")
        file.writelines(f"{',' if n else ''}\n{_json(r)}" for n, r in enumerate(_records(pieces)))
        file.write("\n]\n")


def _write_csv(pieces: Pieces, path: Path, added: list[str], delimiter: str) -> None:
    """This is training data, so its text stays as it was, even what a spreadsheet would run."""
    names = dict.fromkeys(name for piece in pieces() for name in _names(piece))
    with _open_text(path) as file:
        writer = csv.DictWriter(file, _added_last(list(names), added), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(
            {k: _json(v) if isinstance(v, list | dict | np.ndarray) else v for k, v in r.items()}
            for r in _records(pieces)
        )


def _write_parquet(pieces: Pieces, path: Path, added: list[str]) -> None:
    def tables() -> Iterator[pa.Table]:
        for piece in filter(len, pieces()):
            if isinstance(piece, list):  # older Arrows sort the keys
                names = list(dict.fromkeys(_names(piece)))
                piece = pa.Table.from_struct_array(pa.array(piece)).select(names)
            yield piece

    try:
        schema = pa.unify_schemas([t.schema for t in tables()], promote_options="permissive")
        fields = map(schema.field, _added_last(schema.names, added))
        schema = pa.schema(field.with_nullable(True) for field in fields)
        with pq.ParquetWriter(path, schema) as writer:
            for table in tables():
                columns = [_as_field(table, field) for field in schema]
                writer.write_table(pa.table(columns, schema=schema))
    except (pa.ArrowException, UnicodeError, OverflowError):
        raise InputError(
            "--export: the records' values have no one type for each column, which Parquet needs. "
            "Export to a .jsonl file."
        ) from None


def _as_field(table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    column = table[field.name]
    if column.type == field.type:
        return column
    if pa.types.is_nested(field.type):  # Arrow's cast breaks a list of structs with a null field
        return pa.array(column.to_pylist(), field.type)
    return column.cast(field.type)


def _names(piece: Piece) -> list[str]:
    return (
        [k for record in piece for k in record] if isinstance(piece, list) else piece.column_names
    )


def _added_last(names: list[str], added: list[str]) -> list[str]:
    return [*(name for name in names if name not in added), *added]


_WRITERS: dict[str, Callable[[Pieces, Path, list[str]], None]] = {
    ".jsonl": _write_lines,
    ".ndjson": _write_lines,
    ".json": _write_array,
    ".csv": partial(_write_csv, delimiter=","),
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
}
