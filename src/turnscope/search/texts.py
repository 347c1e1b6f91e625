"""The text of a run's conversations: what is asked of it, and how the inputs answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.preference.reread import batches_with_responses
from turnscope.run.store import PLACE
from turnscope.search.catalogue import NUMBER, Catalogue

TURNS = pl.Schema({NUMBER: pl.UInt32, "position": pl.UInt32, "role": pl.String, "text": pl.String})
OPENING = 200  # characters of the first prompt that a list shows


class Texts(ABC):
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    @abstractmethod
    def batches(self, places: pl.DataFrame) -> Iterator[Batch]:
        """The records at these places (corpus, file, record)."""

    @abstractmethod
    def turns(self, numbers: pl.Series) -> pl.DataFrame:
        """TURNS of these conversations, in input order."""

    @abstractmethod
    def holding(self, pattern: str, role: str | None) -> pl.Series:
        """The numbers of the conversations with a turn that matches."""

    @abstractmethod
    def openings(self, numbers: pl.Series) -> pl.Series:
        """The start of the first prompt of each."""


class Inputs(Texts):
    """Leaves nothing behind, and reads the inputs for each question."""

    def batches(self, places: pl.DataFrame) -> Iterator[Batch]:
        return batches_with_responses(self.catalogue.run, places)

    def turns(self, numbers: pl.Series) -> pl.DataFrame:
        return pl.concat([TURNS.to_frame(), *self._chosen(numbers)])

    def openings(self, numbers: pl.Series) -> pl.Series:
        parts = chain([TURNS.to_frame()], self._chosen(numbers))
        found = pl.concat([first_prompts(turns, NUMBER) for turns in parts])
        return numbers.to_frame(NUMBER).join(found, NUMBER, "left", maintain_order="left")[
            "opening"
        ]

    def holding(self, pattern: str, role: str | None) -> pl.Series:
        found = (matching(turns, NUMBER, pattern, role) for turns in self._read(None))
        return pl.concat([pl.Series(dtype=pl.UInt32), *found]).drop_nulls()

    def _chosen(self, numbers: pl.Series) -> Iterator[pl.DataFrame]:
        places = self.catalogue.conversations[numbers].select(PLACE).unique()
        for turns in self._read(places) if len(places) else ():
            yield turns.filter(pl.col(NUMBER).is_in(numbers.implode()))

    def _read(self, only: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
        for batch in batches_with_responses(self.catalogue.run, only):
            numbers = self.catalogue.numbers(batch.conversations)
            yield numbered_turns(batch, numbers.alias(NUMBER))


def pattern_of(phrase: str) -> str:
    """The phrase anywhere, in any case, however it is spaced."""
    return "(?i)" + r"\s+".join(map(pl.escape_regex, phrase.split()))


def numbered_turns(batch: Batch, numbers: pl.Series) -> pl.DataFrame:
    """`numbers` has one for each of the batch's conversations."""
    numbered = batch.conversations.select("row", "side", numbers)
    turns = numbered.join(batch.turns, ["row", "side"], maintain_order="left_right")
    return turns.select(numbers.name, "position", pl.col("role").cast(pl.String), "text")


def first_prompts(turns: pl.DataFrame, key: str) -> pl.DataFrame:
    first = turns.sort(pl.col("role") != "user", maintain_order=True).unique(key, keep="first")
    text = pl.col("text").str.head(2 * OPENING).str.replace_all(r"\s+", " ").str.strip_chars()
    return first.select(key, opening=text.str.head(OPENING))


def matching(turns: pl.DataFrame, key: str, pattern: str, role: str | None) -> pl.Series:
    said = turns if role is None else turns.filter(turns["role"] == role)
    return said[key].filter(said["text"].str.contains(pattern)).unique()
