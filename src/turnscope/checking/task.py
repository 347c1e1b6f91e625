"""What every kind of check shares: a run's units, their groups, and the text behind them."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from turnscope.checking.draw import UNIT, Draw
from turnscope.checking.estimates import GROUP, Group, Survey
from turnscope.checking.question import Question
from turnscope.corpus.batch import Batch
from turnscope.errors import InputError
from turnscope.report.wording import listing
from turnscope.run.options import NO_VALUE, Progress, stored_name
from turnscope.run.store import PLACE
from turnscope.run.stored import StoredRun
from turnscope.run.text_rows import TEXT_ROWS
from turnscope.stats.pooling import SMALL_GROUP, Pool

TURNS_SHOWN = 20  # before a judged turn

Batches = Callable[[pl.DataFrame], Iterable[Batch]]  # the records at these places


@dataclass(frozen=True)
class Estimates:
    """What the labels showed about one task."""

    tables: dict[str, pl.DataFrame]
    summary: dict[str, Any]


@dataclass(frozen=True)
class Task(ABC):
    run: StoredRun
    progress: Progress

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def units(self) -> str:
        """What is counted, in the plural."""

    @property
    @abstractmethod
    def row_tables(self) -> tuple[str, ...]:
        """Where the run keeps its --by columns."""

    @property
    @abstractmethod
    def question(self) -> Question: ...

    @abstractmethod
    def _population(self) -> pl.DataFrame:
        """Every unit in input order: PLACE, id, position, kind, detail and scale."""

    @abstractmethod
    def analyse(self, survey: Survey, groups: Sequence[Group]) -> Estimates: ...

    @abstractmethod
    def unresolved(self) -> pl.Expr:
        """Whether an item's votes leave the question open."""

    def items(self, units: pl.DataFrame) -> pl.DataFrame:
        """What raters label, for each unit."""
        return units.with_columns(side=pl.lit(""))

    def answers(self, voted: pl.DataFrame) -> pl.DataFrame:
        """The votes on items, as one row per unit."""
        return voted

    def population(self, by: Sequence[str]) -> pl.DataFrame:
        units = self._units
        for name in by:
            values = self._group_values(name, units).cast(pl.String).fill_null(NO_VALUE)
            units = units.with_columns(values.alias(GROUP + name))
            units = units.with_columns(Pool.of(units, GROUP + name, PLACE).label(GROUP + name))
        columns = pl.col(*UNIT, "kind", "detail", "scale", *(GROUP + name for name in by))
        return self._numbered(units).select(columns)

    @cached_property
    def _units(self) -> pl.DataFrame:
        if (units := self._population()).is_empty():
            raise InputError(f"{self.run.folder}: the run has no {self.units} to sample.")
        return units

    def fits(self, draw: Draw) -> bool:
        """Whether a sample's items point into this run's records."""
        return "read" in self.run.manifest["options"] and draw.inputs == self.inputs

    def represented_by(self, draw: Draw) -> bool:
        """A sample stands only for the units that it was drawn from."""
        if not self.fits(draw) or draw.population != len(self._units):
            return False
        return draw.items.join(self._numbered(self._units), UNIT, how="anti").is_empty()

    def outdated(self) -> InputError:
        return InputError(
            f"{self.run.folder}: these ids are from another run: the folder has since been filled "
            "from other records, or with other options. Run the earlier command again to use the "
            "labels, or draw a new sample."
        )

    def default_groups(self) -> list[str]:
        """The run's own --by columns, and the corpus where there are several."""
        corpora = {entry["corpus"] for entry in self.run.manifest["inputs"]}
        own = self.run.manifest["options"].get("by", ())
        names = dict.fromkeys(["corpus", *own] if len(corpora) > 1 else own)
        return [name for name in names if name == "corpus" or self._stored(name)]

    @cached_property
    def inputs(self) -> str:
        """A digest of the records that units point into, wherever the files are."""
        manifest = self.run.manifest
        files = [entry["sha256"] for entry in manifest["inputs"]]
        digest = hashlib.sha256(json.dumps([files, self._reading()], sort_keys=True).encode())
        if None in files:  # a frame has no digest, but the run kept its text
            for batch in self.batches():
                digest.update(batch.turns["text"].str.join("\0").item().encode())
        return digest.hexdigest()[:16]

    def batches(self, only: pl.DataFrame | None = None) -> Iterator[Batch]:
        source = "text" if self.run.has(TEXT_ROWS) else "inputs"
        self.progress(f"Reading the run's {source}", 0, None)
        return self.run.batches(only)

    def texts(self, items: pl.DataFrame, batches: Batches | None = None) -> pl.DataFrame:
        """Each item with its turn's `role` and `text`, and the turns before it.

        At position 0 that turn is the last reply or, where whole conversations are judged, the
        last turn.
        """
        is_whole = not self.question.speaker
        wanted = self.located(items).with_columns(
            thread=pl.concat_str(
                "id", pl.col("side").replace("", None), separator="::", ignore_nulls=True
            )
        )
        found = []
        for batch in (batches or self.batches)(wanted.select(PLACE).unique()):
            threads = batch.conversations.select("row", "side", *PLACE, thread="id")
            chosen = threads.join(wanted.drop("side"), [*PLACE, "thread"])
            turns = batch.turns.join(
                chosen.select("row", "side", "item", at="position"),
                ["row", "side"],
                maintain_order="left",
            )
            position, at = pl.col("position").cast(pl.Int64), pl.col("at")
            last = position.filter((pl.col("role") == "assistant") | is_whole).max().over("item")
            turns = turns.with_columns(at=pl.when(at > 0).then(at).otherwise(last))
            turn = pl.struct(pl.col("role").cast(pl.String), "text")
            is_shown = (position >= at - TURNS_SHOWN) | is_whole
            found.append(
                turns.group_by("item").agg(
                    omitted=(~is_shown).sum(),
                    context=turn.filter(is_shown, position < at),
                    role=pl.col("role").cast(pl.String).filter(position == at).first(),
                    text=pl.col("text").filter(position == at).first(),
                )
            )
        shown = items.join(pl.concat(found), "item", maintain_order="left").drop_nulls("text")
        if len(shown) != len(items):
            raise InputError(f"{self.run.folder}: its inputs no longer hold every sampled turn.")
        return shown

    def located(self, items: pl.DataFrame) -> pl.DataFrame:
        """With the corpus and file of each item's input."""
        return items.join(self._inputs(), "input", maintain_order="left")

    def _reading(self) -> object:
        """The options that decide which text an id stands for."""
        return self.run.manifest["options"]["read"]

    def _inputs(self) -> pl.DataFrame:
        inputs = pl.DataFrame(self.run.manifest["inputs"], {"corpus": pl.String, "file": pl.String})
        numbered = inputs.with_columns(input=pl.int_range(pl.len()))
        return numbered.unique(["corpus", "file"], keep="first", maintain_order=True)

    def _numbered(self, units: pl.DataFrame) -> pl.DataFrame:
        """With the number of each unit's input, which stays the same if the file is renamed."""
        located = units.join(self._inputs(), ["corpus", "file"], maintain_order="left")
        return located.cast({"record": pl.Int64, "position": pl.Int64})

    def _stored(self, name: str) -> tuple[str, str] | None:
        """The row table and column that hold a --by column."""
        for table in filter(self.run.has, self.row_tables):
            columns = self.run.rows(table).collect_schema()
            for column in (f"by_{name}", f"source_{name}", stored_name(name)):
                if column in columns:
                    return table, column
        return None

    def _group_values(self, name: str, units: pl.DataFrame) -> pl.Series:
        if name == "corpus":
            return units["corpus"]
        if name == "user" or not (stored := self._stored(name)):
            known = listing(dict.fromkeys(["corpus", "model", "language", *self.default_groups()]))
            raise InputError(
                f"--by {name}: the run cannot be divided by that. It has {known}; for another "
                "column, run it again with --by."
            )
        table, column = stored
        rows = self.run.rows(table).select(*PLACE, "id", value=column).collect()
        key = [*PLACE, "id"] if units["id"].is_in(rows["id"].implode()).all() else list(PLACE)
        rows = rows.select(*key, "value").unique(key, keep="first")
        return units.select(key).join(rows, key, how="left", maintain_order="left")["value"]


def groups_of(population: pl.DataFrame, by: Sequence[str]) -> list[Group]:
    """The groups by name, and the pool if it is large enough to show."""
    groups = []
    for name in by:
        sizes = population.group_by(group=GROUP + name).agg(
            n=pl.struct("input", "record").n_unique()
        )
        if len(sizes) > 1:
            large = sizes.filter(pl.col("n") >= SMALL_GROUP)["group"]
            groups += [Group(name, value) for value in sorted(large)]
    return groups
