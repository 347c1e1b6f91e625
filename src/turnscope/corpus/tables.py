"""Side tables, such as labels, ratings and predictions: small, and read whole as text.

A caller declares the fields that it wants and the names that they usually go by. `SideTable` finds
their columns, follows `--map`, and words the errors.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from turnscope.corpus import notes
from turnscope.corpus.containers.base import Container
from turnscope.corpus.containers.beyond_head import every_name
from turnscope.corpus.containers.choose import open_container
from turnscope.corpus.containers.json import Json
from turnscope.corpus.notes import Notes
from turnscope.corpus.options import check_fields
from turnscope.corpus.sources.file_names import TEXT_SUFFIXES
from turnscope.corpus.sources.files import File, PartNeededError
from turnscope.corpus.sources.find import Source, find_corpora
from turnscope.corpus.values.cells import as_text
from turnscope.corpus.values.literals import parse_nested
from turnscope.corpus.values.spelling import as_flags, as_floats, is_blank, tidy
from turnscope.errors import InputError

RECORD = "#record"
KEY_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Field:
    """Something that a table may hold."""

    usual: str  # the names that its column goes by, the likeliest first, between spaces
    text: bool = False  # its cells are conversation, so JSON in them is left as it is


Fields = Mapping[str, Field]


@dataclass(frozen=True)
class SideTable:
    """A table of text, and the means to find the declared fields in it."""

    name: str  # what messages call it
    frame: pl.DataFrame
    records: pl.Series  # each row's number in its file
    fields: Fields
    mapping: Mapping[str, str]  # --map: a field's column, or "" to leave the field unread
    mappable: bool = True  # whether --map applies to this table, and so is a remedy

    @classmethod
    def read(
        cls,
        source: Any,
        fields: Fields,
        warnings: list[str],
        mapping: Mapping[str, str] | None = None,
        role: str = "the table",
    ) -> SideTable:
        """From a path, folder, glob or frame. `role` names a frame in messages.

        Give `mapping`, even an empty one, only where the command's --map applies to this table.
        """
        check_fields(mapping or (), fields)
        frame = read_table(source, warnings, fields)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else role
        mappable = mapping is not None
        table = cls(name, frame.drop(RECORD), frame[RECORD], fields, mapping or {}, mappable)
        return table.flattened()

    def flattened(self) -> SideTable:
        """With each column of objects spread over columns named `outer.inner`."""
        texts = self.text_columns()
        for column in self.frame:
            if column.name not in texts and (objects := parsed(column, "{")):
                inner = spread(objects).select(pl.all().name.prefix(f"{column.name}."))
                frame = self.frame.with_columns(inner).drop(column.name)
                return replace(self, frame=frame).flattened()
        return self

    def where(self, keep: pl.Series) -> SideTable:
        return replace(self, frame=self.frame.filter(keep), records=self.records.filter(keep))

    def find(self, field: str) -> list[str]:
        """The columns that hold a field: those mapped, else one with a usual name, else none."""
        if field in self.mapping:
            return self.named(self.mapping[field])
        return self.usual(field)[:1]

    def usual(self, field: str) -> list[str]:
        """Every column with one of a field's usual names that --map has not given to another."""
        columns: dict[str, str] = {}
        for name in self.frame.columns:
            columns.setdefault(_fold(name.rpartition(".")[2]), name)
        taken = {name for spec in self.mapping.values() for name in self.named(spec)}
        found = (columns.get(_fold(name)) for name in self.fields[field].usual.split())
        return list(dict.fromkeys(name for name in found if name and name not in taken))

    def named(self, spec: str) -> list[str]:
        """The columns meant by `name`, `a+b` or `pattern*`; none if any part is absent."""
        columns = self.frame.columns
        if not spec:
            return []
        if spec in columns:
            return [spec]
        if "*" not in spec and (alike := [c for c in columns if _fold(c) == _fold(spec)]):
            return alike[:1]
        if "+" in spec:
            parts = [self.named(part.strip()) for part in spec.split("+")]
            return [name for part in parts for name in part] if all(parts) else []
        if "*" in spec:
            return [c for c in columns if fnmatchcase(c.casefold(), spec.casefold())]
        return [c for c in columns if c.casefold().endswith("." + spec.casefold())][:1]

    def text_columns(self) -> list[str]:
        return [name for key, field in self.fields.items() if field.text for name in self.find(key)]

    def require(self, *fields: str, advice: str = "") -> None:
        """Fail unless these fields, and all that --map names, have a column."""
        for field, spec in self.mapping.items():
            if spec and not self.find(field):
                raise self.error(f'--map names "{spec}", which is no column', advice)
        if missing := [field for field in fields if not self.find(field)]:
            if self.mappable:
                remedy = "Add " + " ".join(f"--map {field}=COLUMN" for field in missing)
            else:
                remedy = f"Call one {' or '.join(self.fields[missing[0]].usual.split())}"
            raise self.error(f"has no {' or '.join(missing)} column", f"{remedy}. {advice}")

    def column(self, field: str) -> pl.Series:
        """A field's cells as they were written; all null if the table lacks it."""
        if columns := self.find(field):
            return self.joined(columns)
        return pl.repeat(None, len(self.records), dtype=pl.String, eager=True).alias(field)

    def joined(self, columns: Sequence[str]) -> pl.Series:
        """One cell a row. Several columns together make one key."""
        if len(columns) == 1:
            return self.frame[columns[0]]
        parts = [tidy(self.frame[name]).fill_null("") for name in columns]
        return pl.select(pl.concat_str(parts, separator=KEY_SEPARATOR)).to_series()

    def trimmed(self, field: str) -> pl.Series:
        """A field without the space around its cells, null where blank."""
        return self.column(field).str.strip_chars().replace("", None)

    def flags(self, field: str, also: Mapping[str, bool] | None = None) -> pl.Series:
        """A field of yes and no. `also` has further words, in lower case, that mean one of them."""
        text = self.trimmed(field)
        own = text.str.to_lowercase().replace_strict(
            dict(also or {}), default=None, return_dtype=pl.Boolean
        )
        flags = as_flags(text).fill_null(own)
        self.refuse(flags.is_null() & ~is_blank(text), f"{text.name} is not true or false")
        return flags

    def numbers(self, field: str) -> pl.Series:
        text = self.trimmed(field)
        numbers = as_floats(text).fill_nan(None)
        self.refuse(numbers.is_null() & ~is_blank(text), f"{text.name} is not a number")
        return numbers

    def refuse(self, wrong: pl.Series, cause: str) -> None:
        """Fail at the first row for which `wrong` holds."""
        if wrong.any():
            raise InputError(f"{self.name}, record {self.records.filter(wrong)[0]:,}: {cause}.")

    def error(self, problem: str, remedy: str = "") -> InputError:
        columns = quoted(self.frame.columns, 30)
        return InputError(f"{self.name}: {problem}. Its columns are {columns}. {remedy}".rstrip())


def read_table(
    source: Any, warnings: list[str] | None = None, fields: Fields | None = None
) -> pl.DataFrame:
    """Every column as text (nested values as JSON), and RECORD: each row's number in its file.

    A record that cannot be read is an error, since a table of labels with a hole in it gives
    wrong figures. What had to be guessed or replaced is added to `warnings`.
    """
    warnings = [] if warnings is None else warnings
    named = {"table": os.fspath(source) if isinstance(source, os.PathLike) else source}
    sources = find_corpora([named])["table"]
    tables = [
        s for s in sources if not (isinstance(s, File) and s.found and s.suffix in TEXT_SUFFIXES)
    ]
    noted = Notes()
    parts = [
        part
        for item in tables or sources
        for part in _load(item.name, _open(item, fields or {}, warnings), noted)
    ]
    own = {"encoding": "table_encoding"}
    warnings += notes.warnings(Notes({(own.get(k, k), v): n for (k, v), n in noted.items()}))
    if not parts:
        name = source if isinstance(source, str | os.PathLike) else "The table"
        raise InputError(f"{name}: is empty; it holds no records.")
    return pl.concat(parts, how="diagonal")


def _open(source: Source, fields: Fields, warnings: list[str]) -> Container:
    """The table in a file that may have several sheets or lists.

    It is the one, of those with more than a record, that has the most of the fields. A tie is
    for the user to settle.
    """
    if not isinstance(source, File) or source.part:
        return open_container(source)
    try:
        whole = open_container(source)
        if not (names := _lists_within(whole, fields)):
            return whole
        undecided = PartNeededError(source, "holds several lists of records", names)
    except PartNeededError as error:
        names, undecided = list(error.parts), error
    parts = {name: open_container(source.with_part(name)) for name in names}
    found = {
        name: sum(_holds(head[0], field) for field in fields.values())
        for name, part in parts.items()
        if len(head := part.head()) > 1
    }
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) != 1:
        raise undecided
    if len(found) > 1:
        warnings.append(
            f"{source.name}: of {quoted(found)}, {best[0]!r} was read. For another, put its name "
            "after the file's and a #."
        )
    return parts[best[0]]


def _lists_within(container: Container, fields: Fields) -> list[str]:
    """Where a JSON file is a single object, its lists of records. Messages are not records."""
    if not isinstance(container, Json) or container.span or len(head := container.head()) != 1:
        return []
    texts = [field for field in fields.values() if field.text]
    return [
        key
        for key, value in head[0].items()
        if isinstance(value, list)
        and len(value) > 1
        and all(isinstance(entry, dict) for entry in value)
        and any(_holds(value[0], field) for field in fields.values() if not field.text)
        and not any(_holds([key], field) for field in texts)
    ]


def _holds(names: Iterable[str], field: Field) -> bool:
    return not set(map(_fold, names)).isdisjoint(map(_fold, field.usual.split()))


def _load(name: str, container: Container, noted: Notes) -> list[pl.DataFrame]:
    parts = []
    for chunk in container.chunks(dict.fromkeys(every_name(container))):
        rows = chunk.load()
        for place, error in rows.errors.items():
            raise InputError(f"{name}, record {chunk.numbers[place]}: {error}.")
        noted += rows.notes
        columns = {key: as_text(cells, noted) for key, cells in rows.columns.items()}
        parts.append(pl.DataFrame({**columns, RECORD: chunk.numbers}))
    return parts


def column_key(name: str) -> str:
    """A column's name in lower case, with _ between its words. A minus before a digit is kept."""
    return re.sub(r"(?:[\s_]|-(?!\d))+", "_", name.strip().casefold())


def _fold(name: str) -> str:
    return column_key(name).replace("_", "")


def quoted(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, for a message."""
    return notes.first_few([repr(str(name)[:60]) for name in names], most)


def parsed(column: pl.Series, opening: str) -> list[Any] | None:
    """The cells as objects ("{") or lists ("["), if that is what they all hold."""
    if not column[:1].fill_null("").str.contains(rf"^(?:\{opening}|$)").all():
        return None
    filled = column.replace("", None)
    if not filled.count() or not filled.str.starts_with(opening).all():
        return None
    try:
        values = [text and parse_nested(text) for text in filled]
    except ValueError:
        return None
    kind = dict if opening == "{" else list
    return values if all(value is None or isinstance(value, kind) for value in values) else None


def spread(objects: list[Any]) -> pl.DataFrame:
    """Objects as rows of text."""
    keys = dict.fromkeys(key for value in objects for key in value or ())
    return pl.DataFrame(
        {str(key): as_text([(value or {}).get(key) for value in objects], Notes()) for key in keys}
    )
