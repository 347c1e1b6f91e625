"""The kinds of measure that need only the logs: words, a pattern and a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.canonical import MEASURED
from turnscope.corpus.values.spelling import MISSING, label_key, tidy, yes_or_no
from turnscope.methods.measures.definition import Measure, per_conversation, subjects
from turnscope.methods.measures.values import over_turns
from turnscope.text import words

_WORDS_AT_ONCE = 100  # in one pattern; many more overflow the regex engine's cache


@dataclass(frozen=True)
class Pattern(Measure):
    """Holds where the text matches. A conversation holds if any of its turns does."""

    kind = "pattern"
    pattern: str

    def definition(self) -> Mapping[str, Any]:
        return {"pattern": self.pattern}

    def values(self, batch: Batch) -> pl.Series:
        return _matches(batch, self, [self.pattern])


@dataclass(frozen=True)
class Words(Measure):
    """Holds where the text has one of the phrases as whole words, in any case."""

    kind = "words"
    words: Sequence[str]

    def definition(self) -> Mapping[str, Any]:
        return {"words": self.words}

    def values(self, batch: Batch) -> pl.Series:
        phrases = spellings(self.words)
        starts = range(0, len(phrases), _WORDS_AT_ONCE)
        patterns = [words.any_of(phrases[at : at + _WORDS_AT_ONCE], whole=True) for at in starts]
        return _matches(batch, self, patterns)


def found_words(phrases: Sequence[str]) -> pl.Expr:
    """Over turns: the phrases that a text holds, as they are written there."""
    folded = spellings(phrases)
    candidates = pl.col("text").str.extract_all(words.words_around(folded, whole=True))
    return candidates.list.filter(words.fold_column(pl.element()).is_in(folded))


def spellings(phrases: Sequence[str]) -> list[str]:
    """Folded, and with both apostrophes, since phones type the curly one."""
    straight = [words.fold(phrase).replace("’", "'") for phrase in phrases]
    return list(dict.fromkeys([*straight, *(phrase.replace("'", "’") for phrase in straight)]))


def _matches(batch: Batch, measure: Measure, patterns: Sequence[str]) -> pl.Series:
    holds = pl.any_horizontal(pl.col("text").str.contains(pattern) for pattern in patterns)
    if measure.on != "conversation":
        return subjects(batch, measure.on).select(holds).to_series()
    turns = batch.turns.select("row", "side", holds=holds)
    return per_conversation(batch, turns, pl.col("holds").any()).to_series()


@dataclass(frozen=True)
class Column(Measure):
    """A column of the records or of their messages. An empty cell is a missing value.

    Without `equals` its values stay text until all are known, as no shard can tell their type.
    """

    kind = "column"
    column: str
    equals: Sequence[str]

    def definition(self) -> Mapping[str, Any]:
        return {"column": self.column, "equals": self.equals}

    def columns(self) -> Sequence[str]:
        return [self.column]

    def values(self, batch: Batch) -> pl.Series:
        name, own = MEASURED + self.column, subjects(batch, self.on)
        if name in own.columns and own[name].count():
            return self._read(own[name])
        if self.on == "conversation" and name in batch.turns.columns:
            turns = batch.turns.select("row", "side", value=self._read(batch.turns[name]))
            if not self.equals:  # the last word, as a rating or a status is revised
                last = pl.col("value").drop_nulls().last()
                return per_conversation(batch, turns, last).to_series()
            return per_conversation(batch, turns, over_turns("value", pl.Boolean())).to_series()
        if name in batch.records.columns:  # each turn has its record's value
            return self._read(batch.records[name]).gather(own["row"])
        return self._read(pl.repeat(None, len(own), dtype=pl.String, eager=True))

    def _read(self, cells: pl.Series) -> pl.Series:
        cells = tidy(cells)
        cells = cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)
        if not self.equals:
            return cells
        wanted = {_key(value) for value in tidy(pl.Series(self.equals))}
        distinct = cells.drop_nulls().unique()
        holds = pl.Series([_key(value) in wanted for value in distinct], dtype=pl.Boolean)
        return cells.replace_strict(distinct, holds, default=None, return_dtype=pl.Boolean)


def _key(value: str) -> str | bool:
    """true, True, yes and 1 are one value, however the file was saved."""
    truth = yes_or_no(value)
    return label_key(value) if truth is None else truth
