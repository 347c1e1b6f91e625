"""A query, the list of conversations that it selects, and what each row of that list shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import polars as pl

from turnscope.methods.measures.definition import described_in
from turnscope.search import where
from turnscope.search.catalogue import NUMBER, POSITION, RECORD, REJECTED, Catalogue, Column
from turnscope.search.texts import Texts, pattern_of

_SHOWN = ("model", "language", "time", "user_turns", "cbii", "max_score")
_AROUND = 70  # characters of an excerpt before its hit


@dataclass(frozen=True)
class Query:
    where: str = ""
    search: tuple[str, ...] = ()  # phrases, all of which must occur
    said_by: str | None = None
    sort: str | None = None
    ascending: bool = False
    unit: str | None = None  # a row is a "conversation" or a "battle"; "turn" filters by turn
    show: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """What a row of the list stands for, once the unit is settled."""
        return RECORD if self.unit == "battle" else NUMBER

    @property
    def noun(self) -> str:
        return "battle" if self.unit == "battle" else "conversation"

    @property
    def names(self) -> list[str]:
        """The columns that it filters or sorts by."""
        return [*where.column_names(self.where), *([self.sort] if self.sort else [])]


@dataclass(frozen=True)
class Found:
    query: Query  # with its unit settled
    matches: pl.DataFrame  # NUMBER and RECORD of each match; with POSITION, if turns were tested
    rows: pl.DataFrame  # NUMBER and RECORD, once for each row of the list, in its order

    @property
    def turns(self) -> int | None:
        """How many turns match, where the filter is about turns."""
        if POSITION not in self.matches.columns:
            return None
        return self.matches.drop_nulls(POSITION).n_unique([NUMBER, POSITION])


class Finder:
    """`texts` is called only when text is needed, and may raise."""

    def __init__(self, catalogue: Catalogue, texts: Callable[[], Texts]) -> None:
        self.catalogue, self.texts = catalogue, texts
        self._holding = lru_cache(32)(
            lambda phrase, role: texts().holding(pattern_of(phrase), role)
        )
        self._matches = lru_cache(4)(self._evaluate)

    def find(self, query: Query) -> Found:
        query = replace(query, unit=query.unit or self._usual_unit(query))
        matches = self.matches(query)
        first = (pl.col(NUMBER).min(), pl.col(RECORD).first())
        rows = matches.group_by(pl.col(query.key).alias("key")).agg(*first).sort("key")
        if query.sort:
            value = pl.col("value").min() if query.ascending else pl.col("value").max()
            values = self._values(query, matches, query.sort).group_by(key=query.key).agg(value)
            rows = rows.join(values, "key", "left", maintain_order="left").sort(
                "value", descending=not query.ascending, nulls_last=True, maintain_order=True
            )
        return Found(query, matches, rows.select(NUMBER, RECORD))

    def length(self, query: Query) -> int:
        """Of the list, whose unit is settled."""
        return self.matches(query)[query.key].n_unique()

    def columns(self, query: Query, also: str | None = None) -> dict[str, Column]:
        """What the filter's names mean, beside one more."""
        names = [*where.column_names(query.where), *([also] if also else [])]
        return self.catalogue.resolve(names, per_turn=query.unit == "turn")

    def matches(self, query: Query, also: str | None = None) -> pl.DataFrame:
        """`also` is a column to give as `value`, read as a further condition on it would be."""
        columns = self.columns(query, also)
        extra = columns[also] if also else None
        if extra and extra.is_single and not extra.is_of_rejected:
            matches = self.matches(query)
            return matches.with_columns(value=self.catalogue.values(extra).gather(matches[NUMBER]))
        matches = self._matches(query.where, tuple(columns.items()), query.search, query.said_by)
        if query.unit == "battle":
            matches = matches.filter(self.catalogue.is_side.gather(matches[NUMBER]))
        kept = [name for name in (NUMBER, RECORD, POSITION) if name in matches.columns]
        return matches.select(*kept, *([pl.col(extra.alias).alias("value")] if extra else []))

    def sides(self, found: Found, rows: pl.DataFrame) -> pl.DataFrame:
        """The catalogue's conversations behind rows of the list: two for a battle."""
        keys = rows.select(found.query.key)
        return keys.join(self.catalogue.conversations, found.query.key, maintain_order="left_right")

    def describe(self, found: Found, rows: pl.DataFrame) -> pl.DataFrame:
        """These rows of the list with their place, the usual columns and those of the query."""
        query, catalogue = found.query, self.catalogue
        table = catalogue.conversations[rows[NUMBER]].select(
            "corpus", "id", "file", "record", "side"
        )
        if query.unit == "battle":
            stem = pl.col("id").str.strip_suffix("::" + pl.col("side"))
            table = table.with_columns(id=stem, side=pl.lit(""))
        table = table.with_columns(pl.col("side").replace("", None))
        sides = self.sides(found, rows).select(NUMBER, RECORD)
        matches = found.matches.join(rows, query.key, "semi")
        for name in self.shown(query):
            is_single = catalogue.column(name).is_single
            values = self._values(query, sides if is_single else matches, name)
            table = table.with_columns(_summed_up(rows, values, query.key).alias(name))
        flags = self._flags(sides[NUMBER]).group_by(query.key)
        listed = flags.agg(pl.col("flags").unique(maintain_order=True))
        joined = rows.join(listed, query.key, "left", maintain_order="left")
        return table.with_columns(joined.select(pl.col("flags").fill_null([])).to_series())

    def shown(self, query: Query) -> list[str]:
        catalogue = self.catalogue
        usual = [*_SHOWN, catalogue.vote, *catalogue.groups, *self.measures(yes_or_no=False)]
        if query.unit == "battle":
            usual = ["model_a", "model_b", *(n for n in usual if n not in ("model", "cbii"))]
        filled = (
            n for n in usual if catalogue.has(n) and catalogue.values(catalogue.column(n)).count()
        )
        names = dict.fromkeys([*filled, *query.names, *query.show])
        return [name for name in names if catalogue.column(name).tables]

    def measures(self, yes_or_no: bool) -> list[str]:
        described = described_in(self.catalogue.run.manifest)
        return [each.name for each in described if (each.type == "yes/no") == yes_or_no]

    def quote(self, found: Found, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row's `opening`, and an `excerpt` at its first search hit or matching turn."""
        query, texts = found.query, self.texts()
        quoted = pl.DataFrame({"opening": texts.openings(rows[NUMBER])})
        if not query.search and POSITION not in found.matches.columns:
            return quoted
        turns, text = texts.turns(rows[NUMBER]), pl.col("text")
        if query.search:
            hit = pattern_of(query.search[0])
            said = turns if query.said_by is None else turns.filter(role=query.said_by)
            turns = said.filter(text.str.contains(hit)).unique(NUMBER, keep="first")
            before = text.str.replace(f"(?s){hit}.*", "").str.len_chars().cast(pl.Int64)
            start = (before - _AROUND).clip(0)
            cut = text.str.slice(start, 4 * _AROUND)
            text = pl.when(start > 0).then("…" + cut).otherwise(cut)
        else:
            places = found.matches.select(NUMBER, position=pl.col(POSITION).cast(pl.UInt32))
            turns = turns.join(places, [NUMBER, "position"], "semi", maintain_order="left")
            turns, text = turns.unique(NUMBER, keep="first"), text.str.head(4 * _AROUND)
        excerpts = turns.select(
            NUMBER,
            excerpt_position="position",
            excerpt_role="role",
            excerpt=text.str.replace_all(r"\s+", " ").str.strip_chars(),
        )
        placed = rows.select(NUMBER).join(excerpts, NUMBER, "left", maintain_order="left")
        return quoted.hstack(placed.drop(NUMBER))

    def _evaluate(
        self,
        text: str,
        resolved: tuple[tuple[str, Column], ...],
        search: tuple[str, ...],
        said_by: str | None,
    ) -> pl.DataFrame:
        catalogue, columns = self.catalogue, dict(resolved)
        condition = where.condition(text, catalogue.operands(columns), NUMBER)
        frame = catalogue.frame(columns.values()).filter(condition)
        if not any(column.is_of_rejected for column in columns.values()):
            frame = frame.filter(catalogue.is_counted.gather(frame[NUMBER]))
        for phrase in search:
            frame = frame.filter(pl.col(NUMBER).is_in(self._holding(phrase, said_by).implode()))
        return frame

    def _values(self, query: Query, matches: pl.DataFrame, name: str) -> pl.DataFrame:
        """NUMBER, RECORD and `value`. Of a column of turns, only the turns that match count."""
        catalogue, column = self.catalogue, self.catalogue.column(name)
        if column.is_single:
            return matches.with_columns(value=catalogue.values(column).gather(matches[NUMBER]))
        columns = self.columns(query)
        frame = catalogue.frame([column, *columns.values()], matches[NUMBER].unique())
        if any(set(column.tables) & set(other.tables) for other in columns.values()):
            frame = frame.filter(where.condition(query.where, catalogue.operands(columns), NUMBER))
        return frame.select(NUMBER, RECORD, value=pl.col(column.alias))

    def _usual_unit(self, query: Query) -> str:
        """Battles, where the query or else the run is only about whole battles."""
        catalogue = self.catalogue
        if not catalogue.is_side.any():
            return "conversation"
        names = query.names
        named = [catalogue.column(name).tables[:1] for name in names if name != "model"]
        tables = {name for own in named for name in own}
        if not tables and catalogue.run.manifest["command"] != "preference":
            tables = set(catalogue.tables) - {REJECTED}
        is_whole = "side" not in names and all(catalogue.tables[t].of_battles for t in tables)
        if is_whole and catalogue.is_side.gather(self.matches(query)[NUMBER]).all():
            return "battle"
        return "conversation"

    def _flags(self, numbers: pl.Series) -> pl.DataFrame:
        """NUMBER, RECORD and `flags`: each harm, measure and problem that a conversation has."""
        catalogue = self.catalogue
        # The column that says whether a flag is up, and the one that names it.
        pairs = [("replies.flagged", "replies.label"), ("problems.problem", "problems.problem")]
        pairs += [(f"measures.{name}", "") for name in self.measures(yes_or_no=True)]
        found = [catalogue.frame([], numbers).clear().with_columns(flags=pl.lit("", pl.String))]
        for test, word in (pair for pair in pairs if catalogue.has(pair[0])):
            columns = [catalogue.column(name) for name in (test, word) if name]
            holds, named = pl.col(columns[0].alias), pl.col(columns[-1].alias)
            up = catalogue.frame(columns, numbers).filter(
                holds.is_not_null() if test == word else holds
            )
            found.append(
                up.select(NUMBER, RECORD, flags=named if word else pl.lit(columns[0].name))
            )
        return pl.concat(found)


def _summed_up(rows: pl.DataFrame, values: pl.DataFrame, key: str) -> pl.Series:
    """For each row: the highest of its values, or its distinct words."""
    value = pl.col("value")
    summary = value.max()
    if values.schema["value"] == pl.String:
        words = value.drop_nulls().unique(maintain_order=True).str.join(", ")
        summary = pl.when(value.count() > 0).then(words)
    summaries = values.group_by(key).agg(summary.alias("value"))
    return rows.join(summaries, key, "left", maintain_order="left")["value"]
