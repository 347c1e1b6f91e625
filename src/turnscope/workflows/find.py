"""`find`: the viewer's list, for terminals, scripts and notebooks."""

import os
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from turnscope.command import implements
from turnscope.corpus.batch import Batch
from turnscope.corpus.export import replacing
from turnscope.errors import InputError
from turnscope.report.wording import cell, count, preformatted
from turnscope.run.options import local_folder
from turnscope.run.result import Result
from turnscope.run.store import PLACE, plain
from turnscope.run.stored import RunOrResult, StoredRun
from turnscope.search.catalogue import NUMBER, Catalogue
from turnscope.search.finder import Finder, Query
from turnscope.search.index import Index
from turnscope.search.texts import Inputs, Texts
from turnscope.search.words import distinctive_words
from turnscope.workflows.options import FIND, FindOptions

_PRINTED = 20  # rows, unless `top` says how many
_ROWS_PER_READ = 2000
_QUOTES = ("opening", "excerpt_position", "excerpt_role", "excerpt")


class FindResult:
    """`count` says how many match, and `unit` whether they are conversations or battles.

    Where the filter is about turns, `matching_turns` counts those. `saved` is the file written.
    """

    count: int
    unit: str
    matching_turns: int | None
    warnings: list[str]
    saved: Path | None

    def __init__(self, finder: Finder, query: Query, top: int | None) -> None:
        self._finder, self._found, self._top = finder, finder.find(query), top
        self._rows = self._found.rows if top is None else self._found.rows.head(top)
        self._described = finder.describe(self._found, self._rows)
        self.count, self.unit = len(self._found.rows), self._found.query.noun
        self.matching_turns = self._found.turns
        self.warnings, self.saved = [], None

    @cached_property
    def conversations(self) -> pl.DataFrame:
        """The list: a row for each, with its columns, its flags and the start of its text."""
        return self._listed(len(self._rows))

    @cached_property
    def turns(self) -> pl.DataFrame:
        """Every turn of the listed conversations: corpus, id, position, role and text."""
        sides = self._finder.sides(self._found, self._rows).select(NUMBER, "corpus", "id")
        turns = self._finder.texts().turns(sides[NUMBER])
        return sides.join(turns, NUMBER, maintain_order="left_right").drop(NUMBER)

    @cached_property
    def words(self) -> pl.DataFrame:
        """The words that most set the matches apart, with their shares within and outside."""
        return distinctive_words(self._finder, self._found)

    @property
    def summary(self) -> dict[str, Any]:
        """What --json prints."""
        counts = {"count": self.count, "unit": self.unit, "matching_turns": self.matching_turns}
        rows = self.conversations.to_dicts()
        return dict(plain({**counts, "conversations": rows, "warnings": self.warnings}))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the listed conversations, with their text, as JSON Lines that turnscope reads."""
        target = _destination(path, self._finder.catalogue.run)
        with replacing(target) as draft, draft.open("wb") as file:
            file.writelines(orjson.dumps(record) + b"\n" for record in self._records())
        self.saved = target
        return target

    def __len__(self) -> int:
        return len(self._rows)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def _listed(self, length: int) -> pl.DataFrame:
        """Without the text, if the inputs are gone."""
        described = self._described.head(length)
        try:
            quotes = self._finder.quote(self._found, self._rows.head(length))
        except InputError as error:
            self.warnings = [f"The text is left out. {error}"]
            return described
        return described.with_columns(quotes)

    def _lines(self) -> Iterator[str]:
        listed = self._listed(self._top or _PRINTED)
        several = len({e["corpus"] for e in self._finder.catalogue.run.manifest["inputs"]}) > 1
        for row in listed.iter_rows(named=True):
            hidden = (*PLACE, "id", "side", "flags", *_QUOTES, *row["flags"])
            facts = [f"{n} {cell(v)}" for n, v in row.items() if n not in hidden and v is not None]
            flags = [f"[{flag}]" for flag in row["flags"]]
            name = f"{row['corpus']} / {row['id']}" if several else row["id"]
            yield " ".join("  ".join([name, *flags, " · ".join(facts)]).split("\n")).rstrip()
            # The bar keeps a message from passing for a line of ours.
            if row.get("opening"):
                yield f"   | {row['opening'][:100]}"
            if row.get("excerpt"):
                turn = f"{row['excerpt_position']}. {row['excerpt_role']}"
                yield f"   {turn} | {row['excerpt'][:160]}"
        turns = self.matching_turns
        within = "" if turns is None else f", with {count(turns, 'matching turn')}"
        shown = f" This shows the first {len(listed):,}; --top N sets how many."
        yield f"{count(self.count, self.unit)}{within}.{shown if len(listed) < self.count else ''}"
        if self.saved:
            yield f"Wrote {count(len(self), self.unit)}, with their text: {self.saved}"

    def _records(self) -> Iterator[dict[str, Any]]:
        finder, key = self._finder, self._found.query.key
        for start in range(0, len(self._rows), _ROWS_PER_READ):
            rows = self._rows.slice(start, _ROWS_PER_READ)
            sides = finder.sides(self._found, rows)
            read: dict[int, dict[str, Any]] = {}
            for batch in finder.texts().batches(sides.select(PLACE).unique()):
                read |= _with_messages(batch, finder.catalogue)
            numbers = sides.group_by(key, maintain_order=True).agg(numbers=NUMBER)["numbers"]
            described = self._described.slice(start, _ROWS_PER_READ).drop("file", "record", "side")
            for row, own in zip(plain(described.to_dicts()), numbers.to_list(), strict=True):
                first = read[own[0]]
                if len(own) == 1:
                    yield row | {"messages": first["messages"]}
                else:
                    vote = {name: first[name] for name in ("model_a", "model_b", "winner")}
                    both = {f"conversation_{read[n]['side']}": read[n]["messages"] for n in own}
                    yield row | vote | both


@implements(FIND)
def find(run: RunOrResult, options: FindOptions) -> FindResult:
    """`run` is a run folder or a result. A search builds the viewer's index, and uses it again."""
    catalogue = Catalogue(StoredRun.of(run, options.source))
    query = Query(
        options.where or "",
        tuple(phrase for phrase in options.search if phrase.strip()),
        options.said_by,
        options.sort,
        options.ascending,
        options.unit,
        options.show,
    )
    is_lasting = not isinstance(run, Result) or isinstance(run.folder, Path)

    @cache
    def texts() -> Texts:
        if query.search and is_lasting:
            return Index.open(catalogue, options.progress)
        return (Index.find(catalogue) if is_lasting else None) or Inputs(catalogue)

    result = FindResult(Finder(catalogue, texts), query, options.top)
    if options.output is not None:
        result.save(options.output)
    return result


def _with_messages(batch: Batch, catalogue: Catalogue) -> dict[int, dict[str, Any]]:
    """The batch's conversations by their numbers."""
    message = pl.struct(pl.col("role").cast(pl.String), content="text")
    messages = batch.turns.group_by("row", "side").agg(messages=message)
    numbered = batch.conversations.with_columns(catalogue.numbers(batch.conversations))
    rows = numbered.join(messages, ["row", "side"], "left").to_dicts()
    return {row[NUMBER]: row | {"messages": row["messages"] or []} for row in rows}


def _destination(path: str | os.PathLike[str], run: StoredRun) -> Path:
    target = local_folder(path)
    if target.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"-o {path}: name a file that ends in .jsonl.")
    inputs = [*(entry["path"] for entry in run.manifest["inputs"] if entry["path"]), *run.moved]
    if target.resolve() in {Path(place).expanduser().resolve() for place in inputs}:
        raise InputError(f"-o {path}: is an input of the run. Name another file.")
    return target
