"""Marker dictionaries, and finding their markers in text."""

from __future__ import annotations

import hashlib
import json
import os
import unicodedata
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.errors import InputError
from turnscope.text import words
from turnscope.text.language_codes import normalise
from turnscope.toml_file import read_toml

KINDS = ("delegation", "refinement")
BUILT_IN = ("core", "multilingual")
_KEYS = ("name", "version", "extends", "languages", *KINDS)
_STOPS = '.,;:!?()"=，。'
_MOST_AT_ONCE = 120  # markers in one pattern; many more overflow the regex engine's cache


@dataclass(frozen=True)
class Markers:
    name: str
    version: str
    entries: tuple[tuple[str, str, str], ...]  # kind, language ("" if not said), folded marker
    languages: tuple[str, ...]

    @classmethod
    def load(cls, given: str | os.PathLike[str] | Mapping[str, Any]) -> Markers:
        """A built-in set by its name, a TOML file, or a dict with the keys of such a file."""
        source, data = ("markers", given) if isinstance(given, Mapping) else (given, _read(given))
        if unknown := [key for key in data if key not in _KEYS]:
            raise InputError(f'{source}: unknown key "{unknown[0]}". Use: {", ".join(_KEYS)}.')
        parent = data.get("extends")
        if parent is not None and parent not in BUILT_IN:
            raise InputError(f'{source}: extends = "{parent}" is not {" or ".join(BUILT_IN)}.')
        inherited = cls.load(parent).entries if parent else ()
        entries = (*inherited, *(entry for kind in KINDS for entry in _entries(source, data, kind)))
        if empty := [kind for kind in KINDS if all(entry[0] != kind for entry in entries)]:
            raise InputError(
                f'{source}: has no {empty[0]} markers. Add {empty[0]} = ["..."], or '
                'extends = "core" to keep the built-in ones.'
            )
        declared = _codes(_phrases(source, "languages", data.get("languages", [])))
        languages = {language for _, language, _ in entries if language} | set(declared)
        name, version = data.get("name", Path(source).stem), data.get("version", "")
        return cls(str(name), str(version), entries, tuple(sorted(languages)))

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Markers:
        """From `describe`, so that a run is explained by the markers that scored it."""
        entries = tuple((kind, "", marker) for kind in KINDS for marker in stored[kind])
        return cls(stored["name"], stored["version"], entries, tuple(stored["languages"]))

    def describe(self) -> dict[str, Any]:
        lists = {kind: sorted(self.of(kind)) for kind in KINDS}
        digest = hashlib.sha256(json.dumps(lists).encode()).hexdigest()
        about = {"name": self.name, "version": self.version, "digest": digest}
        return {**about, "languages": self.languages, **lists}

    def of(self, kind: str) -> list[str]:
        return self.table.filter(kind=kind)["marker"].to_list()

    @cached_property
    def table(self) -> pl.DataFrame:
        """number, kind, language, marker. One that languages share stands under the first."""
        table = pl.DataFrame(self.entries, ["kind", "language", "marker"], orient="row")
        return table.unique(["kind", "marker"], keep="first", maintain_order=True).with_row_index(
            "number"
        )


class Matcher:
    def __init__(self, markers: Markers, match: str) -> None:
        whole = match == "word"
        self.markers = markers
        self._any = {kind: words.any_of(markers.of(kind), whole=whole) for kind in KINDS}
        self._each = {kind: words.words_around(markers.of(kind), whole=whole) for kind in KINDS}
        self._stop, self._passage = _passage(markers.table["marker"].to_list())

    def passages(self, texts: pl.Series) -> pl.Series:
        """Each text cut down to the clauses that may hold a marker, in one pass for all kinds.

        `holds` and `find` give the same answers on these few words as on the whole texts.
        """
        if not self._stop or len(self.markers.entries) > _MOST_AT_ONCE:
            return texts
        return texts.str.extract_all(self._passage).list.join(self._stop)

    def holds(self, kind: str, texts: pl.Series) -> pl.Series:
        """Whether each text has a marker of the kind. This alone decides the scores."""
        return texts.str.contains(self._any[kind])

    def find(self, kind: str, texts: pl.Series) -> pl.DataFrame:
        """Each marker found, in order: `index` of its text, as `written`, `number`, `marker`."""
        return (
            texts.str.extract_all(self._each[kind])
            .to_frame("written")
            .with_row_index()
            .explode("written")
            .with_columns(marker=words.fold_column(pl.col("written")))
            .join(self.markers.table.filter(kind=kind), on="marker", maintain_order="left")
        )


def _passage(markers: list[str]) -> tuple[str, str]:
    """A sign that ends a clause, and a pattern from just before a marker to the next such sign.

    No marker holds these signs, so none is cut, and none is made by joining passages with one.
    """
    spelt = unicodedata.normalize("NFD", "".join(markers))
    stops = "".join(sign for sign in _STOPS if sign not in spelt)
    return stops[:1], f"(?s:.)?(?:{words.any_of(markers, whole=False)})[^{stops}]*"


def _read(source: str | os.PathLike[str]) -> dict[str, Any]:
    built_in = files(__package__) / "data" / f"{source}.toml"
    path = built_in if source in BUILT_IN else Path(source).expanduser()
    return read_toml(path, f"--markers takes {', '.join(BUILT_IN)} or a TOML file.")


def _entries(source: object, data: Mapping[str, Any], kind: str) -> list[tuple[str, str, str]]:
    """A kind is a list of markers, or a table of such lists by language."""
    given = data.get(kind, [])
    lists = given if isinstance(given, Mapping) else {"": given}
    return [
        (kind, language, words.fold(phrase))
        for language, phrases in zip(_codes(list(lists)), lists.values(), strict=True)
        for phrase in _phrases(source, kind, phrases)
    ]


def _phrases(source: object, key: str, value: Any) -> list[str]:
    is_list = isinstance(value, Collection) and not isinstance(value, str | Mapping)
    if not is_list or not all(isinstance(v, str) and v.strip() for v in value):
        raise InputError(f"{source}: {key} must be a list of texts, none of them blank.")
    return sorted(value) if isinstance(value, Set) else list(value)


def _codes(languages: list[str]) -> list[str]:
    return normalise(pl.Series(languages, dtype=pl.String)).fill_null("").to_list()
