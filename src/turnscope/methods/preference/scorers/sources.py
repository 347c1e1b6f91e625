"""What a --scorer name stands for, and its cells as they were written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from turnscope.corpus.logs import Logs
from turnscope.corpus.tables import Field, SideTable, column_key
from turnscope.corpus.values.spelling import is_blank, tidy
from turnscope.errors import InputError
from turnscope.methods.preference.columns import (
    as_numbers,
    find_pair,
    has_column_or_pair,
    is_by_outcome,
    sided,
)

_LONGEST = 100  # characters of a verdict; a longer cell is a judge's reasoning
_OTHER_ORDER = ("swapped", "reversed", "flipped")
_USUAL_STEMS = ("score", "reward", "verdict", "winner", "preference", "vote", "judge")
_FILE_FIELDS = {
    "id": Field("id question_id battle_id pair_id"),
    "model_a": Field("model_a left"),
    "model_b": Field("model_b right"),
}


@dataclass(frozen=True)
class Scorer:
    name: str
    kind: Literal["columns", "corpus", "file"]
    own_model: str | None = None  # the model behind it, where the user says
    cells: pl.DataFrame | None = None  # of a file: as `read_cells` gives them, and _FILE_FIELDS


def scorer_column(name: str) -> str:
    return f"scorer:{name}"


def find_scorers(
    logs: Logs, given: Sequence[str], own_models: Mapping[str, str], warnings: list[str]
) -> tuple[Scorer, ...]:
    """A name is that of a corpus, or else of columns. NAME=FILE, or a path, is a side table."""
    scorers: dict[str, Scorer] = {}
    with_battles = {item.corpus for item in logs.inputs if item.columns.layout.shape.battle}
    for name in given:
        if name in with_battles and len(with_battles) > 1:
            scorer = Scorer(name, "corpus", own_models.get(name))
        elif any(has_column_or_pair(item, name) for item in logs.inputs):
            scorer = Scorer(name, "columns", own_models.get(name))
        elif "=" in name or Path(name).is_file():
            name, _, path = name.rpartition("=") if Path(name).is_file() else name.partition("=")
            name = name or Path(path).name.partition(".")[0]
            scorer = Scorer(name, "file", own_models.get(name), _read_file(name, path, warnings))
        else:
            found = dict.fromkeys(column for item in logs.inputs for column in item.names)
            raise InputError(
                f'--scorer: "{name}" is no second corpus and no column, and there is no pair such '
                f'as "{name}_a" and "{name}_b". The columns: {", ".join(found)}.'
            )
        if scorers.setdefault(name, scorer) is not scorer:
            raise InputError(f'--scorer: two are called "{name}". Name each as NAME=FILE.')
    if unknown := [name for name in own_models if name not in scorers]:
        raise InputError(f'--scorer-model: there is no --scorer "{unknown[0]}".')
    if scorers and all(c in scorers and scorers[c].kind == "corpus" for c in with_battles):
        raise InputError("--scorer names every corpus, which leaves no votes to hold them against.")
    return tuple(scorers.values())


def source_columns(name: str) -> list[str]:
    others = (f"{name}_{suffix}" for suffix in (*_OTHER_ORDER, "confidence", "model"))
    return [name, *others, *(column for pair in sided(name) for column in pair)]


def read_cells(source: pl.DataFrame, name: str) -> pl.DataFrame:
    """Row by row: a pair of scores as their `gap`, or else a verdict's `word` in each order.

    What a word means is settled later, when the whole column has been seen.
    """
    nothing = pl.Series(dtype=pl.String).clear(len(source))

    def words(*columns: str) -> pl.Series:
        cells = next((source[column] for column in columns if column in source.columns), nothing)
        if cells.dtype.is_nested():
            cells = nothing.set(cells.is_not_null(), "{…}")
        text = tidy(cells.cast(pl.String).str.head(_LONGEST))
        return text.set(is_blank(text), None)

    pair = find_pair(source, name)
    (a, bad_a), (b, bad_b) = (as_numbers(source[c] if c else nothing) for c in pair or ("", ""))
    return pl.DataFrame(
        {
            "gap": a - b,
            "by_outcome": pair is not None and is_by_outcome(pair, name),
            "not_a_number": bad_a | bad_b,
            "word": nothing if pair else words(name),
            "other_word": nothing if pair else words(*(f"{name}_{way}" for way in _OTHER_ORDER)),
            "confidence": as_numbers(words(f"{name}_confidence"))[0],
            "own_model": words(f"{name}_model"),
        }
    )


def _read_file(name: str, path: str, warnings: list[str]) -> pl.DataFrame:
    table = SideTable.read(path, _FILE_FIELDS, warnings)
    table.require("id", advice="Votes without ids are joined by their text if given as a corpus.")
    source = pl.DataFrame({column_key(column.name): column for column in table.frame})
    for stem in (column_key(name), *_USUAL_STEMS):
        if stem in source.columns or find_pair(source, stem):
            keys = {field: table.trimmed(field) for field in _FILE_FIELDS}
            keys["id"] = tidy(keys["id"])
            return read_cells(source, stem).with_columns(**keys)
    raise table.error("has no scores or verdicts", "Call them score_a and score_b, or verdict.")
