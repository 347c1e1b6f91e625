"""A run's conversations, numbered, and every column of every row table as theirs.

A table with a `position` has a row for each turn. Any other may have one row for a conversation,
one for both sides of a battle, or several. A new table or column needs no work here.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import numpy as np
import polars as pl

from turnscope.corpus.layouts import by_name
from turnscope.errors import InputError, NotApplicableError
from turnscope.methods.measures.definition import described_in
from turnscope.report.selection import quote_column
from turnscope.report.wording import listing
from turnscope.run.store import PLACE, row_tables
from turnscope.run.stored import StoredRun
from turnscope.run.text_rows import TEXT_ROWS
from turnscope.search.operands import Operand

# A conversation's number, that of its record or battle, and a turn's position in it.
NUMBER, RECORD, POSITION = "#number", "#record", "#position"
IDENTITY = (*PLACE, "id", "side")
REJECTED = "rejected"
_KEY, _ROW, _END = "#key", "#row", "#end"
_FIRST = ("conversations", "measures", "battles", "features")  # where tables share a column's name
_DESCRIPTORS = ("model", "language", "time", "user")  # of a conversation, whichever table has them


@dataclass(frozen=True)
class RowTable:
    name: str
    schema: Mapping[str, pl.DataType]  # of the columns that can be filtered on
    links: pl.DataFrame  # NUMBER, and the row that is about it; for turns also POSITION
    of_battles: bool  # its rows of battles are about both sides

    @property
    def of_turns(self) -> bool:
        return POSITION in self.links.columns

    @cached_property
    def is_single(self) -> bool:
        """Whether it has at most one row for a conversation."""
        return not self.of_turns and self.links[NUMBER].n_unique() == len(self.links)


@dataclass(frozen=True)
class Column:
    """Its value is that of the first of its tables that has one."""

    name: str
    tables: tuple[str, ...]  # none for IDENTITY
    is_single: bool

    @property
    def is_of_rejected(self) -> bool:
        return self.tables == (REJECTED,)

    @property
    def alias(self) -> str:
        return f"{'+'.join(self.tables)}{'.' if self.is_single else ':'}{self.name}"


class Catalogue:
    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self._read: dict[tuple[str, str], pl.Series] = {}
        self._aligned: dict[Column, pl.Series] = {}
        self._turn_frames: dict[tuple[str, ...], pl.DataFrame] = {}
        self.column = cache(self._find_column)
        self._slice = lru_cache(32)(self._read_slice)
        schemas = {name: run.rows(name).collect_schema() for name in _table_names(run)}
        keyed = {
            name: self._keyed(_stretches(run.rows(name), schema))
            for name, schema in schemas.items()
            if {*PLACE, "id"} <= set(schema)
        }
        if not keyed:
            raise NotApplicableError(
                f"{run.folder}: the run has no conversations: it read no logs."
            )
        self.conversations = self._number(keyed)
        self.tables = {
            name: RowTable(
                name,
                {c: t for c, t in schemas[name].items() if c not in IDENTITY and _is_plain(t)},
                self._links(name, rows, "position" in schemas[name]),
                of_battles=bool((rows["#battle"] & (rows["side"] == "")).any()),
            )
            for name, rows in keyed.items()
        }

    @cached_property
    def is_side(self) -> pl.Series:
        """True for each side of a battle."""
        return self.conversations["side"] != ""

    @cached_property
    def is_counted(self) -> pl.Series:
        """False for a conversation that the run only rejected."""
        counted = pl.repeat(False, len(self.conversations), eager=True)
        for table in self.tables.values():
            if table.name != REJECTED:
                counted = counted.scatter(table.links[NUMBER].unique().sort(), True)
        return counted

    @cached_property
    def groups(self) -> list[str]:
        """The run's --by and --keep columns, as they are stored."""
        options = self.run.manifest["options"]
        given = (*options.get("by", ()), *options.get("keep", ()))
        stored = (next(filter(self.has, (f"source_{name}", name)), None) for name in given)
        return list(dict.fromkeys(filter(None, stored)))

    @property
    def vote(self) -> str:
        """The column that says who won, in our words. The features' `winner` is the source's."""
        return "winner" if "battles" in self.tables else "outcome"

    def names(self) -> list[str]:
        """Every column by its short name, and again with its table where that means another."""
        short = dict.fromkeys([*IDENTITY, *(c for t in self.tables.values() for c in t.schema)])
        hidden = [
            f"{table.name}.{name}"
            for table in self.tables.values()
            for name in table.schema
            if table.name not in self.column(name).tables and name not in self._descriptors
        ]
        return [*short, *hidden]

    def has(self, name: str) -> bool:
        return name in IDENTITY or bool(self._holders(name)[1])

    def resolve(self, names: Iterable[str], per_turn: bool = False) -> dict[str, Column]:
        """Beside a column of turns, a name that the same table has also means the turn's value."""
        columns = {name: self.column(name) for name in names}
        in_use = {table for c in columns.values() if not c.is_single for table in c.tables}
        in_use |= {name for name, table in self.tables.items() if per_turn and table.of_turns}
        return {name: self.column(name, frozenset(in_use)) for name in columns}

    def values(self, column: Column) -> pl.Series:
        """One for each conversation; or, for a column of several rows, its first table's."""
        if not column.tables:
            own = self.conversations[column.name]
            return own.replace("", None) if column.name == "side" else own
        if not column.is_single:
            return self._stored(column.tables[0], column.name)
        if column not in self._aligned:
            parts = [self._by_conversation(table, column.name) for table in column.tables]
            if column.name == "model" and self.has("model_a") and self.has("model_b"):
                parts.append(self._model_of_side())
            self._aligned[column] = pl.select(pl.coalesce(parts)).to_series()
        return self._aligned[column]

    def operands(self, columns: Mapping[str, Column]) -> dict[str, Operand]:
        """Over a `frame` of those columns."""
        return {n: Operand(n, pl.col(c.alias), self.values(c)) for n, c in columns.items()}

    def frame(self, columns: Iterable[Column], only: pl.Series | None = None) -> pl.DataFrame:
        """NUMBER, RECORD and the columns by alias: a row for each turn, if any is of turns."""
        wanted = list(dict.fromkeys(columns))
        several = [column for column in wanted if not column.is_single]
        tables = list(dict.fromkeys(table for column in several for table in column.tables))
        if of_turns := [name for name in tables if self.tables[name].of_turns]:
            frame = self._turns(of_turns, only)
        else:
            frame = self.conversations.select(NUMBER) if only is None else only.to_frame(NUMBER)
        for name in (name for name in tables if name not in of_turns):
            frame = frame.join(self.tables[name].links.rename({_ROW: name}), NUMBER, "left")

        def values(column: Column) -> pl.Series:
            if column.is_single:
                return self.values(column).gather(frame[NUMBER])
            own = [self._stored(t, column.name).gather(frame[t]) for t in column.tables]
            return pl.select(pl.coalesce(own)).to_series()

        records = self.conversations[RECORD].gather(frame[NUMBER])
        return frame.drop(tables).with_columns(records, *(values(c).alias(c.alias) for c in wanted))

    def about(self, numbers: pl.Series) -> StoredRun:
        """The run with only the rows about these conversations, which is quick to read."""
        return _Excerpt(self.run.folder, self.run.manifest, catalogue=self, numbers=numbers)

    def rows(self, name: str, numbers: pl.Series) -> pl.DataFrame:
        """What a table has about a few neighbouring conversations, as it is stored."""
        links = self.tables[name].links
        places = (
            links[_ROW]
            .filter(links[NUMBER].is_in(numbers.cast(pl.UInt32).implode()))
            .unique()
            .sort()
        )
        first, last = (places[0], places[-1]) if len(places) else (0, -1)
        return self._slice(name, first, last - first + 1)[places - first]

    def numbers(self, conversations: pl.DataFrame) -> pl.Series:
        """Of rows with IDENTITY. Null where the run has no such conversation."""
        keys = self._keyed(conversations.select(IDENTITY)).select(_KEY, "side")
        known = self.conversations.select(_KEY, "side", NUMBER)
        known = known.filter(pl.col(_KEY).is_in(keys[_KEY].implode()))
        return keys.join(known, [_KEY, "side"], "left", maintain_order="left")[NUMBER]

    def named(self, given: str, corpus: str | None = None) -> pl.DataFrame:
        """The conversations with an id: whole, as the report prints it, or by its beginning."""
        known = self.conversations if corpus is None else self.conversations.filter(corpus=corpus)
        readings = [(known, given), (known, re.sub(r", turn \d+$", "", given.strip()))]
        for name in known["corpus"].unique():
            if (printed := readings[1][1]).startswith(f"{name} / "):
                readings.append((known.filter(corpus=name), printed.removeprefix(f"{name} / ")))
        id = pl.col("id")
        for within, text in readings:
            # A battle's id stands for both sides, and a thread's for the pieces it was cut into.
            if len(found := within.filter((id == text) | id.str.starts_with(f"{text}::"))):
                return found
        for within, text in readings:
            start, _, end = text.partition("…")
            found = within.filter(id.str.starts_with(start), id.str.ends_with(end))
            ids = found["id"].str.replace(r"::(a|b|\d+)$", "").unique(maintain_order=True)
            if text and len(ids) == 1:
                return found
            if text and len(ids):
                raise InputError(
                    f'{self.run.folder}: {len(ids):,} ids begin with "{text}": '
                    f"{listing(ids)}. Give more of it."
                )
        where = f' in the corpus "{corpus}"' if corpus else ""
        raise InputError(
            f'{self.run.folder}: no conversation has the id "{given}"{where}. '
            "`turnscope find` lists them."
        )

    @cached_property
    def _descriptors(self) -> set[str]:
        """The columns that are the same at every turn of a conversation."""
        measures = {measure.name for measure in described_in(self.run.manifest)}
        return {*_DESCRIPTORS, *self.groups} - measures

    @cached_property
    def _inputs(self) -> pl.DataFrame:
        entries = self.run.manifest["inputs"]
        rows = [(e["corpus"], e["file"], by_name(e["layout"]).shape.battle) for e in entries]
        inputs = pl.DataFrame(rows, ["corpus", "file", "#battle"], orient="row")
        return inputs.unique(["corpus", "file"], maintain_order=True).with_row_index("#input")

    def _keyed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With a key that both sides of a battle share, and `side` "" where a row has none."""
        rows = rows.cast({"corpus": pl.String, "file": pl.String, "record": pl.Int64})
        rows = rows.join(self._inputs, ["corpus", "file"], "left", maintain_order="left")
        id, is_battle = pl.col("id").cast(pl.String), pl.col("#battle")
        has_suffix = id.str.ends_with("::a") | id.str.ends_with("::b")
        if "side" in rows.columns:
            side = pl.col("side").cast(pl.String)
        else:
            side = pl.when(is_battle & (has_suffix | ~is_battle).all()).then(id.str.tail(1))
        rows = rows.with_columns(side=side.fill_null(""))
        stem = pl.when(has_suffix & (pl.col("side") != "")).then(id.str.head(-3)).otherwise(id)
        # One table writes an ordinal as #N where another writes N.
        place = pl.col("record") * len(self._inputs) + pl.col("#input")
        key = stem.str.strip_chars_start("#").hash(1) ^ place.hash(2)
        return rows.with_columns(key.alias(_KEY), id=stem)

    def _number(self, keyed: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """In input order. A battle has both its sides, whichever of them a table has."""
        columns = (_KEY, "#input", "#battle", *PLACE, "id")
        every = pl.concat(rows.select(columns) for rows in keyed.values())
        records = every.filter(pl.col(_KEY).is_first_distinct())
        records = records.sort("#input", "record", maintain_order=True).with_row_index(RECORD)
        sides = pl.DataFrame({"#battle": [False, True, True], "side": ["", "a", "b"]})
        both = records.join(sides, "#battle", maintain_order="left_right")
        suffix = pl.when("#battle").then("::" + pl.col("side")).otherwise(pl.lit(""))
        numbered = both.with_columns(id=pl.col("id") + suffix).with_row_index(NUMBER)
        return numbered.select(NUMBER, RECORD, _KEY, *IDENTITY).rechunk()

    def _links(self, name: str, stretches: pl.DataFrame, of_turns: bool) -> pl.DataFrame:
        known = self.conversations.select(_KEY, NUMBER, whose="side")
        pairs = stretches.select(_KEY, "side", _ROW, _END).join(known, _KEY, maintain_order="left")
        is_about = (pl.col("side") == "") | (pl.col("side") == pl.col("whose"))
        rows = pl.int_ranges(_ROW, _END, dtype=pl.UInt32)
        links = pairs.filter(is_about).select(NUMBER, rows.alias(_ROW)).explode(_ROW).rechunk()
        if not of_turns:
            return links
        positions = self._stored(name, "position").cast(pl.UInt32).fill_null(0)
        return links.with_columns(positions.gather(links[_ROW]).alias(POSITION))

    def _holders(self, given: str) -> tuple[str, list[RowTable]]:
        """A column's own name, and the tables that have it."""
        if given in IDENTITY:
            return given, []
        if holders := [table for table in self.tables.values() if given in table.schema]:
            return given, holders
        prefix, _, name = given.partition(".")
        if (table := self.tables.get(prefix)) and (name in table.schema or name in IDENTITY):
            return name, [table]
        return given, []

    def _find_column(self, given: str, preferred: frozenset[str] = frozenset()) -> Column:
        name, holders = self._holders(given)
        if name in IDENTITY:
            return Column(name, (), is_single=True)
        if not holders:
            raise self._unknown(given)
        singles = [table for table in holders if table.is_single]
        if name == given and name in self._descriptors:
            whole = [t for t in singles if len(t.links) == len(self.conversations)]
            others = [] if whole else [table for table in holders if not table.is_single]
            return self._column(name, [*singles, *others], True)
        if chosen := [table for table in holders if table.name in preferred]:
            return self._column(name, chosen, False)
        return self._column(name, singles or holders, bool(singles))

    def _column(self, name: str, tables: Sequence[RowTable], is_single: bool) -> Column:
        """Only columns of one type, in tables of one kind, can stand in for each other."""
        first = tables[0]
        alike = (
            table.name
            for table in tables
            if table.schema[name] == first.schema[name]
            and (is_single or table is first or (table.of_turns and first.of_turns))
            and (table is first or table.name != REJECTED)
        )
        return Column(name, tuple(alike), is_single)

    def _unknown(self, given: str) -> InputError:
        names = self.names()
        source = [f"source_{given}"] if f"source_{given}" in names else []
        near = source or difflib.get_close_matches(given.lower(), names, 3, 0.7)
        hint = f"Did you mean {' or '.join(map(quote_column, near))}? " if near else ""
        return InputError(
            f'The run has no column "{given}". {hint}Text needs quotes, and a column of the logs '
            f"is stored only with --by or --keep. The run has: {listing(names, 30)}."
        )

    def _read_slice(self, table: str, first: int, length: int) -> pl.DataFrame:
        return self.run.rows(table).slice(first, length).collect()

    def _stored(self, table: str, name: str) -> pl.Series:
        if (table, name) not in self._read:
            values = self.run.rows(table).select(pl.col(name)).collect().to_series()
            self._read[table, name] = _comparable(values).rechunk()
        return self._read[table, name]

    def _by_conversation(self, table: str, name: str) -> pl.Series:
        links = self.tables[table].links
        links = links if self.tables[table].is_single else links.filter(_is_new(NUMBER))
        rows = pl.repeat(None, len(self.conversations), dtype=links[_ROW].dtype, eager=True)
        return self._stored(table, name).gather(rows.scatter(links[NUMBER], links[_ROW]))

    def _model_of_side(self) -> pl.Series:
        a, b = (self.values(self.column(name)) for name in ("model_a", "model_b"))
        return a.zip_with(self.conversations["side"] == "a", b)

    @cached_property
    def _places(self) -> pl.DataFrame:
        """Every turn that a table has, with its row in each table of turns.

        Each conversation also has a position 0. Places are counted, which is faster than a join.
        """
        tables = [table for table in self.tables.values() if table.of_turns]
        sizes = np.ones(len(self.conversations), np.int64)
        for table in tables:
            np.maximum.at(
                sizes, table.links[NUMBER].to_numpy(), table.links[POSITION].to_numpy() + 1
            )
        starts = np.cumsum(sizes) - sizes
        numbers = np.repeat(np.arange(len(sizes)), sizes)
        positions = np.arange(len(numbers)) - starts[numbers]
        places = pl.DataFrame({NUMBER: numbers, POSITION: positions}).cast(pl.UInt32)
        for table in tables:
            at = starts[table.links[NUMBER].to_numpy()] + table.links[POSITION].to_numpy()
            rows = pl.repeat(None, len(places), dtype=pl.UInt32, eager=True)
            places = places.with_columns(rows.scatter(at, table.links[_ROW]).alias(table.name))
        return places

    def _turns(self, tables: list[str], only: pl.Series | None) -> pl.DataFrame:
        """The turns of these tables; and, with no position, the conversations that have none."""
        key = tuple(sorted(tables))
        if key not in self._turn_frames:
            is_known = pl.any_horizontal(pl.col(tables).is_not_null())
            has_turns = pl.col(NUMBER).is_in(pl.col(NUMBER).filter(is_known).unique().implode())
            rows = self._places.filter(is_known | ((pl.col(POSITION) == 0) & ~has_turns))
            self._turn_frames[key] = rows.select(NUMBER, pl.when(is_known).then(POSITION), *tables)
        frame = self._turn_frames[key]
        return frame if only is None else frame.filter(pl.col(NUMBER).is_in(only.implode()))


@dataclass(frozen=True, kw_only=True)
class _Excerpt(StoredRun):
    catalogue: Catalogue
    numbers: pl.Series
    read: dict[str, pl.DataFrame] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in self.catalogue.tables

    def rows(self, name: str) -> pl.LazyFrame:
        if name not in self.read:
            self.read[name] = self.catalogue.rows(name, self.numbers)
        return self.read[name].lazy()


def _table_names(run: StoredRun) -> list[str]:
    names = row_tables(run.folder) if "read" in run.manifest["options"] else []
    order = [*_FIRST, *(name for name in names if name != REJECTED), REJECTED]
    return [name for name in dict.fromkeys(order) if name in names and name != TEXT_ROWS]


def _stretches(rows: pl.LazyFrame, schema: Mapping[str, object]) -> pl.DataFrame:
    """IDENTITY, first row and end of each stretch of rows about one conversation."""
    names = [name for name in IDENTITY if name in schema]
    own = rows.select(names).collect().with_row_index(_ROW)
    firsts = own.filter(pl.any_horizontal(map(_is_new, names))).rechunk()
    return firsts.with_columns(pl.col(_ROW).shift(-1, fill_value=len(own)).alias(_END))


def _is_new(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _is_plain(kind: pl.DataType) -> bool:
    return not kind.is_nested() or kind == pl.List(pl.String)


def _comparable(values: pl.Series) -> pl.Series:
    kind = values.dtype
    if kind.is_float() or kind.is_decimal():
        return values.cast(pl.Float64).fill_nan(None)
    if kind == pl.List(pl.String):
        return values.list.join(", ").replace("", None)
    if kind == pl.Date or isinstance(kind, pl.Datetime):
        return values.cast(pl.Datetime("us", "UTC")).dt.replace_time_zone(None)
    return values if kind == pl.Boolean or kind.is_integer() else values.cast(pl.String)
