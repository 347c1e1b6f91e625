"""From what the user gives, a TOML file, a dict or a function, to measures."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import polars as pl

from turnscope.corpus.logs import Logs
from turnscope.corpus.request import PERIODS, Request
from turnscope.corpus.values.spelling import label_key
from turnscope.errors import InputError
from turnscope.methods.measures.asked import YES_NO, Asked
from turnscope.methods.measures.built_in import BUILT_IN
from turnscope.methods.measures.definition import Measure, Subject
from turnscope.methods.measures.function import Function
from turnscope.methods.measures.kinds import Column, Pattern, Words
from turnscope.methods.measures.options import MeasureOptions
from turnscope.methods.measures.trained import trained
from turnscope.options import each_of
from turnscope.run.callables import name_of
from turnscope.run.options import stored_name
from turnscope.toml_file import read_toml

_NAME = re.compile(r"[^\W\d][\w-]{0,59}")
_TAKEN = ("corpus", "model", "language", "cluster", "value", "usage", "dry_run", *PERIODS)


@dataclass(frozen=True)
class Entry:
    """One measure as it was written, with all that is needed to make it or to say what is wrong."""

    name: str
    keys: Mapping[str, Any]
    file: Path | None
    logs: Logs
    options: MeasureOptions

    def error(self, fault: str) -> InputError:
        return InputError(f"{self.file or 'measures'}: [{self.name}] {fault}")

    def text(self, key: str, example: str) -> str:
        value = self.keys[key]
        if not isinstance(value, str | os.PathLike) or not os.fspath(value).strip():
            raise self.error(f"{key} must be one text, as in {key} = {example}.")
        return str(os.fspath(value))

    def texts(self, key: str, example: str) -> tuple[str, ...]:
        """One value stands for a list of one."""
        given = self.keys[key]
        values = sorted(given, key=str) if isinstance(given, set | frozenset) else each_of(given)
        if not values or not all(
            isinstance(v, str | int | float) and str(v).strip() for v in values
        ):
            raise self.error(f"{key} must be a list with nothing blank, as in {key} = {example}.")
        return tuple(map(str, values))

    def heading(self, default_on: Subject) -> tuple[str, Subject, str]:
        """The fields that every measure has."""
        on = self.keys.get("on", default_on)
        if on not in get_args(Subject):
            raise self.error(f'on = "{on}" is not valid. Use user, assistant, any or conversation.')
        about = self.text("about", '"The user asks for a person."') if "about" in self.keys else ""
        return self.name, on, about


def _words(entry: Entry) -> Measure:
    return Words(*entry.heading("user"), entry.texts("words", '["real person", "a human"]'))


def _pattern(entry: Entry) -> Measure:
    pattern = entry.text("pattern", r"'[$€]\d+'")
    if "\b" in pattern:
        raise entry.error(r"pattern holds a backspace. For \b, write it in 'single quotes'.")
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        cause = re.search(r"^error: (.*)|exceeds size limit", str(error), re.MULTILINE)
        raise entry.error(
            f"pattern is not valid: {cause[1] or 'it is too large' if cause else error}. Patterns "
            "run in linear time, so they have no look-around and no back-reference."
        ) from None
    return Pattern(*entry.heading("user"), pattern)


def _column(entry: Entry) -> Measure:
    column = entry.text("column", '"feedback"')
    try:
        level = Request().level_of(column, entry.logs)
    except InputError as error:
        raise entry.error(f"column: {error}") from None
    equals = entry.texts("equals", '"down"') if "equals" in entry.keys else ()
    return Column(*entry.heading("conversation" if level == "record" else "any"), column, equals)


def _ask(entry: Entry) -> Measure:
    question = entry.text("ask", '"Was the problem solved?"').strip()
    answers: tuple[str, ...] = YES_NO
    if "answers" in entry.keys:
        answers = tuple(map(str.strip, entry.texts("answers", '["yes", "no", "unclear"]')))
    if len(answers) < 2 or len({*map(label_key, answers)}) < len(answers):
        raise entry.error("answers must list two or more, which all differ.")
    screen = entry.text("screen", '"corrects"') if "screen" in entry.keys else entry.options.screen
    name, on, about = entry.heading("conversation")
    return Asked(name, on, about or question, question, answers, entry.options.context, screen)


def _function(entry: Entry) -> Measure:
    if not callable(function := entry.keys["function"]):
        raise entry.error("function: a file never names code. Pass it to measures= in Python.")
    return Function(*entry.heading("any"), function)


# By the key that names a kind: how to make it, and the further keys that it takes.
KINDS: dict[str, tuple[Callable[[Entry], Measure], Sequence[str]]] = {
    "words": (_words, ()),
    "pattern": (_pattern, ()),
    "column": (_column, ("equals",)),
    "detector": (trained, ()),
    "ask": (_ask, ("answers", "screen")),
    "function": (_function, ()),
}


def read_measures(options: MeasureOptions, logs: Logs) -> list[Measure]:
    """The user's own, in their order."""
    built_in = {measure.name for measure in BUILT_IN if options.built_in}
    found: dict[str, Measure] = {}
    for source in options.measures:
        for name, keys, file in _entries(source):
            entry = Entry(name, {"function": keys} if callable(keys) else keys, file, logs, options)
            if name in built_in:
                raise entry.error("is a built-in measure. Rename it, or pass --no-built-in.")
            if name in found:
                raise entry.error("is defined twice. Rename one.")
            found[name] = _make(entry)
    return list(found.values())


def _entries(source: Any) -> Iterator[tuple[str, Any, Path | None]]:
    if callable(source):
        if (name := name_of(source)) == "<lambda>":
            raise InputError(
                'measures: a lambda needs a name, as in measures={"short": lambda ...}.'
            )
        yield name, source, None
    elif isinstance(source, Mapping):
        yield from ((str(name), keys, None) for name, keys in source.items())
    elif isinstance(source, str | os.PathLike):
        file = Path(source).expanduser()
        yield from ((name, keys, file) for name, keys in _read_file(file).items())
    else:
        raise InputError("measures takes a TOML file, the same as a dict, a function, or a list.")


def _read_file(file: Path) -> dict[str, Any]:
    tables = read_toml(file)
    if not tables:
        raise InputError(f'{file}: has no measure. Write [NAME], and under it words = ["..."].')
    return tables


def _make(entry: Entry) -> Measure:
    if not isinstance(entry.keys, Mapping):
        raise entry.error(
            'is not a table. Write [NAME], and under it keys such as words = ["..."].'
        )
    if not _NAME.fullmatch(entry.name):
        raise entry.error("is no name. Use letters, digits and _, and start with a letter.")
    if entry.name in _TAKEN or stored_name(entry.name) != entry.name:
        raise entry.error(f"is a column of turnscope's own. Rename it, say to my_{entry.name}.")
    kinds = [key for key in KINDS if key in entry.keys]
    if len(kinds) > 1:
        raise entry.error(f"has both {kinds[0]} and {kinds[1]}. Make a measure of each.")
    allowed = ["on", "about", *(k for kind in kinds or KINDS for k in (kind, *KINDS[kind][1]))]
    for key in (key for key in entry.keys if key not in allowed):
        near = difflib.get_close_matches(str(key), allowed, n=1)
        remedy = f'Did you mean "{near[0]}"?' if near else f"Use: {', '.join(allowed)}."
        raise entry.error(f'has the unknown key "{key}". {remedy}')
    if not kinds:
        named = (kind for kind in KINDS if kind != "function" or not entry.file)
        raise entry.error(f"says nothing of what to measure. Add one of: {', '.join(named)}.")
    return KINDS[kinds[0]][0](entry)
