"""Phrase lists, and finding them in the prose that the word pass prepares."""

import hashlib
import json
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.errors import InputError
from turnscope.text.compiled import Texts
from turnscope.text.matching import Rule, matcher

FORMAT_VERSION = 1
REQUESTS = tuple(f"requests_{f}" for f in ("list", "table", "json", "code", "brief", "detailed"))
CUES = (
    *("refusal", "conclusion", "next_steps", "interaction_prompt", "procedure", "transition"),
    *REQUESTS,
)
# A reply that declines does so at once. Later on, such words are disclaimers or fiction.
REFUSAL_SENTENCES = 5
_IN_OPENING = ("refusal", "apology")

WORD_START = r"(?-u:\b{start-half}|\b)"  # anywhere but inside a run of ASCII letters
_UNSPACED = ("zh", "ja", "ko")
# In prepared prose all punctuation is ASCII, so this is a word boundary, and a much faster one.
_EDGE = r"[ -&(-/:-@\[-`{-~]"


@dataclass(frozen=True)
class Cue:
    pattern: str
    exceptions: str
    languages: tuple[str, ...]


@dataclass(frozen=True)
class Phrases:
    version: str
    digest: str
    cues: Mapping[str, Cue]
    source: str | dict[str, Any] | None = None  # the user's file or dict, to load them again

    def find(self, prose: Texts, is_prompt: pl.Series) -> dict[str, pl.DataFrame]:
        """By cue, the sentences that hold it: `text` (an index), `place` in it and `sentence`."""
        rules = tuple(
            Rule(
                c.pattern, c.exceptions, name in REQUESTS, REFUSAL_SENTENCES * (name in _IN_OPENING)
            )
            for name, c in self.cues.items()
        )
        return dict(zip(self.cues, matcher(rules).find(prose, is_prompt), strict=True))


def find_cues(cues: Mapping[str, Cue], prose: Texts) -> dict[str, pl.DataFrame]:
    """As `Phrases.find`, for cues that hold whoever speaks."""
    return Phrases("", "", cues).find(prose, pl.repeat(True, len(prose), eager=True))


def as_prose(lines: pl.Series) -> Texts:
    """Plain texts with a sentence to a line, closed by the line break that the matcher needs."""
    return Texts.of(lines.replace("", " ") + "\n")


def load_phrases(source: str | PathLike[str] | Mapping[str, Any] | None = None) -> Phrases:
    """The phrase lists in a TOML file or a dict; without either, the bundled lists."""
    if source is None:
        return _bundled()
    if isinstance(source, Mapping):
        try:
            return _checked(_amended(source))
        except ValueError as error:
            raise InputError(f"phrases: {error}") from error
    try:
        file = Path(source).expanduser().absolute()
        return replace(_checked(_parse(file.read_bytes())), source=str(file))
    except OSError as error:
        raise InputError(f"{source}: cannot read the phrase lists: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error


@cache
def _bundled() -> Phrases:
    return _parse(_bundled_file())


def _bundled_file() -> bytes:
    return files(__package__).joinpath("data/phrases.toml").read_bytes()


def _parse(content: bytes) -> Phrases:
    return _compiled(tomllib.loads(content.decode("utf-8-sig")), content)


def _amended(given: Mapping[str, Any]) -> Phrases:
    """The bundled lists, with those of the dict in their place. A plain list is English."""
    changes: dict[str, Any] = json.loads(json.dumps(given, default=_as_json))
    document = tomllib.loads(_bundled_file().decode())
    terms = _table(document, "terms") | _table(changes, "terms")
    tables = {name: {"en": v} if isinstance(v, list) else v for name, v in changes.items()}
    document |= {"version": "", **tables, "terms": terms}
    content = _bundled_file() + json.dumps(changes, sort_keys=True).encode()
    return replace(_compiled(document, content), source=changes)


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Collection):
        return sorted(value, key=str)
    raise ValueError(f"{value!r} is neither a text nor a list of them.")


def _compiled(document: dict[str, Any], content: bytes) -> Phrases:
    if document.pop("format_version", None) != FORMAT_VERSION:
        raise ValueError(f"a phrase file must begin with format_version = {FORMAT_VERSION}.")
    version = str(document.pop("version", ""))
    if names := sorted(set(document) - {"terms"} ^ set(CUES)):
        raise ValueError(
            f"missing or unknown: {', '.join(names)}. The tables are {', '.join(CUES)}."
        )
    return Phrases(version, hashlib.sha256(content).hexdigest(), read_cues(document, CUES))


def read_cues(document: dict[str, Any], names: Iterable[str]) -> dict[str, Cue]:
    """The named tables of a phrase file, with its `terms` filled in."""
    terms: dict[str, str] = {}
    for name, term in _table(document, "terms").items():
        terms[name] = _expand(str(term), terms)
    return {name: _cue(name, _table(document, name), terms) for name in names}


def _table(document: dict[str, Any], name: str) -> dict[str, Any]:
    table = document.get(name, {})
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table of lists, as in [{name}].")
    return table


def _cue(name: str, table: dict[str, Any], terms: dict[str, str]) -> Cue:
    lists = {}
    for key, phrases in table.items():
        if not isinstance(phrases, list) or not all(isinstance(p, str) and p for p in phrases):
            raise ValueError(f"{name}.{key} must be a list of phrases.")
        if wrong := [
            p for p in phrases if (bare := re.sub(r"\\.(?:\{\w+\})?", "", p)) != bare.lower()
        ]:
            raise ValueError(f"{name}.{key} has {wrong[0]!r}, but prose is matched in lower case.")
        lists[key] = [_expand(phrase, terms) for phrase in phrases]
    struck = "|".join(lists.pop("except", []))
    spaced = [phrase for code in lists if code not in _UNSPACED for phrase in lists[code]]
    unspaced = [phrase for code in _UNSPACED for phrase in lists.get(code, [])]
    if not spaced and not unspaced:
        raise ValueError(f"[{name}] has no phrases.")
    whole_words = [f"(?:^|{_EDGE})(?:{'|'.join(spaced)})(?:{_EDGE}|$)"] if spaced else []
    return Cue(
        pattern="|".join([*whole_words, *unspaced]),
        exceptions=struck and f"{WORD_START}(?:{struck})",
        languages=tuple(lists),
    )


def _expand(pattern: str, terms: dict[str, str]) -> str:
    def term(match: re.Match[str]) -> str:
        if match[1] not in terms:
            raise ValueError(f"{match[0]} is used before [terms] defines it.")
        return f"(?:{terms[match[1]]})"

    return re.sub(r"<([a-z_]+)>", term, pattern)


def _checked(phrases: Phrases) -> Phrases:
    for name, cue in phrases.cues.items():
        try:
            for pattern in (cue.pattern, cue.exceptions):
                pl.Series([""]).str.contains(pattern)
        except pl.exceptions.PolarsError as error:
            cause = str(error).rpartition("error: ")[2].partition("\n")[0]
            raise ValueError(f"[{name}] has a phrase that is no valid pattern: {cause}.") from error
    return phrases
