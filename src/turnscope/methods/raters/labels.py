"""The scale that raters used: its labels, their order, and which of them mean no harm."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from turnscope.corpus.tables import quoted
from turnscope.corpus.values.literals import parse_nested
from turnscope.corpus.values.spelling import (
    MISSING,
    TRUTH,
    as_floats,
    as_numbers,
    label_key,
    loose_key,
)
from turnscope.errors import InputError
from turnscope.methods.harmless import ALWAYS_HARMLESS
from turnscope.methods.raters.columns import PROSE, digested
from turnscope.stats.arrays import Floats, Ints
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.stats.reliability import Level

# These mean missing, where every other label is a number or a flag.
PLACEHOLDERS = ("none", "-", "–", "—", ".")
_BETWEEN = re.compile(r"[;|]|(?<!\d),|,(?!\d)")
_RARE_WORDS = 0.2  # of the ratings
AND, NOTHING = " + ", "(no label)"  # in a rating of several labels, and for one of none


@dataclass(frozen=True)
class Scale:
    labels: list[str]
    level: Level
    values: Floats  # each label's number or, failing that, its rank
    harmful: np.ndarray | None  # per label; None where no label is known to mean no harm


@dataclass(frozen=True)
class ScaleOptions:
    level: Level
    order: Sequence[str]
    harmless: Sequence[str]
    aliases: Mapping[str, str]
    codebook: Callable[[str], str | None]  # a label's official spelling, if it has one

    @property
    def named(self) -> set[str]:
        """The labels that the user named, and so means."""
        return set(map(label_key, [*self.order, *self.harmless, *self.aliases.values()]))


def renamer(aliases: Mapping[str, str]) -> Callable[[str], str | None]:
    """Applies `--alias`, in any case. None stands for a missing value."""
    renames = {label_key(old): new.strip() for old, new in aliases.items()}
    return lambda text: (
        renames.get(label_key(text), None if label_key(text) in MISSING else text) or None
    )


def read_scale(
    source: str, spellings: Sequence[str], uses: Ints, options: ScaleOptions, warnings: list[str]
) -> tuple[Scale, Ints]:
    """The scale, and each spelling's place on it: -1 for one that means missing."""
    rename = renamer(options.aliases)
    renamed = [rename(text) for text in _as_sets(spellings, warnings)]
    renamed = _without_placeholders(renamed, options)
    if absent := [i for i, name in enumerate(renamed) if name is None]:
        warnings.append(
            f"{uses[absent].sum():,} ratings written {quoted(spellings[i] for i in absent)} were "
            "read as missing. To keep one as a label, rename it with --alias OLD=NEW."
        )
    names = _merged(
        _without_typed(renamed, uses, options, warnings), uses, options.codebook, warnings
    )
    labels = sorted({name for name in names if name is not None}, key=label_key)
    numbers = as_numbers(pl.Series(labels, dtype=pl.String))
    if numbers is None and not options.order:
        _warn_of_words_among_numbers(names, uses, warnings)
    if options.order:
        labels, values = _ordered(source, labels, options)
    elif numbers is not None:
        labels, values = [labels[i] for i in numbers.arg_sort()], numbers.sort().to_numpy()
    elif options.level == "nominal":
        values = np.arange(len(labels), dtype=np.float64)
    else:
        raise InputError(
            f"{source}: --level {options.level} needs labels with an order, but they are "
            f"{quoted(labels, 12)}. List them from low to high with --order 'A,B,C'."
        )
    if options.level == "ratio" and (values < 0).any():
        raise InputError(f"{source}: --level ratio needs labels of 0 or more, not {labels[0]}.")
    place = {label: i for i, label in enumerate(labels)}
    codes = np.array([-1 if name is None else place[name] for name in names], np.int64)
    return Scale(labels, options.level, values, _harmful(source, labels, options)), codes


def _as_sets(spellings: Sequence[str], warnings: list[str]) -> list[str]:
    """A rating that has several labels is one rating: their set, in whatever order."""
    written = Counter(_split(text) for text in set(map(label_key, spellings)))
    listed = [_members(text, written) for text in spellings]
    if all(members is None for members in listed):
        return list(spellings)
    sets = [members and sorted(set(members), key=label_key) for members in listed]
    if any(members and len(members) > 1 for members in sets):
        if len(spellings) > 1 and all(members == sets[0] for members in sets):
            sets = listed  # rankings: the order is all that differs
        warnings.append(
            "Some ratings have several labels. Two such ratings agree only if all their labels do."
        )
    return [
        text if members is None else AND.join(members) or NOTHING
        for text, members in zip(spellings, sets, strict=True)
    ]


def _members(text: str, written: Counter[frozenset[str]]) -> list[str] | None:
    """The labels of a list. "a; b" is one if a and b also stand alone, or "b; a" occurs too."""
    if text.startswith(("[", "{")):
        with suppress(ValueError):
            return _leaves(parse_nested(text))
    if len(parts := _split(label_key(text))) == 1:
        return None
    is_list = written[parts] > 1 or all(written[frozenset([part])] for part in parts)
    return [part.strip() for part in _BETWEEN.split(text)] if is_list else None


def _split(text: str) -> frozenset[str]:
    return frozenset(part.strip() for part in _BETWEEN.split(text))


def _leaves(value: Any) -> list[str]:
    if isinstance(value, dict):  # such as {"choices": [...]}
        if len(value) != 1:
            raise ValueError("not a list of labels")
        value = next(iter(value.values()))
    if not isinstance(value, list | tuple):
        return [] if value is None else [str(value).strip()]
    return [" > ".join(_leaves(entry)) for entry in value if entry is not None]


def _without_placeholders(names: list[str | None], options: ScaleOptions) -> list[str | None]:
    placeholders = {*PLACEHOLDERS} - options.named
    rest = [None if name and label_key(name) in placeholders else name for name in names]
    given = pl.Series(rest, dtype=pl.String).drop_nulls()
    is_scale = as_numbers(given) is not None or given.str.to_lowercase().is_in(list(TRUTH)).all()
    return rest if len(given) and is_scale else names


def _without_typed(
    names: list[str | None], uses: Ints, options: ScaleOptions, warnings: list[str]
) -> list[str | None]:
    """A rare label that is prose was typed by a rater, so a digest stands for it."""
    keys = pl.Series([name and label_key(name) for name in names], dtype=pl.String)
    labels = pl.DataFrame({"key": keys, "uses": uses})
    key = pl.col("key")
    is_typed = labels.select(
        key.str.split(AND).list.eval(pl.element().str.contains(PROSE)).list.any()
        & (pl.sum("uses").over("key") < SMALL_GROUP)
        & ~key.is_in(list(options.named))
    ).to_series()
    if not is_typed.any():
        return names
    warnings.append(
        f"{keys.filter(is_typed).n_unique():,} rare labels look like typed text, so the results "
        "have a digest in place of each. Labels that --order lists are shown."
    )
    return digested(keys, is_typed).zip_with(is_typed, pl.Series(names, dtype=pl.String)).to_list()


def _warn_of_words_among_numbers(names: list[str | None], uses: Ints, warnings: list[str]) -> None:
    given = pl.Series(names, dtype=pl.String)
    is_word = given.is_not_null() & ~as_floats(given).is_finite().fill_null(False)
    if uses[is_word.to_numpy()].sum() < _RARE_WORDS * uses.sum():
        warnings.append(
            f"Most ratings are numbers, but {quoted(given.filter(is_word).unique().sort())} count "
            "as labels too. To read one as missing, add --alias OLD=."
        )


def _merged(
    names: list[str | None], uses: Ints, codebook: Callable[[str], str | None], warnings: list[str]
) -> list[str | None]:
    """Give every way of writing one label the same spelling: the official or the commonest."""
    numbers = as_numbers(pl.Series(names, dtype=pl.String))
    if numbers is not None:
        return [None if number is None else f"{number + 0.0:.15g}" for number in numbers]
    meanings = [name and loose_key(codebook(name) or name) for name in names]
    spellings: dict[str, list[str]] = {}
    for i in sorted(range(len(names)), key=lambda i: (-uses[i], names[i] or "")):
        if (meaning := meanings[i]) and (name := names[i]):
            spellings.setdefault(meaning, []).append(name)
    chosen = {
        meaning: next((name for name in found if name == codebook(name)), found[0])
        for meaning, found in spellings.items()
    }
    if merged := [
        f"{name!r} as {chosen[meaning]!r}"
        for meaning, found in spellings.items()
        for name in dict.fromkeys(found)
        if name != chosen[meaning]
    ]:
        warnings.append(f"Labels spelled in several ways were merged: {', '.join(merged[:8])}.")
    return [meaning and chosen[meaning] for meaning in meanings]


def _ordered(source: str, labels: list[str], options: ScaleOptions) -> tuple[list[str], Floats]:
    rank = {label_key(name): i for i, name in enumerate(options.order, 1)}
    if unknown := [label for label in labels if label_key(label) not in rank]:
        raise InputError(
            f"{source}: unknown labels, not in --order: {quoted(unknown)}. Add them there, rename "
            "them with --alias OLD=NEW, or read them as missing with --alias OLD=."
        )
    labels = sorted(labels, key=lambda label: rank[label_key(label)])
    return labels, np.array([rank[label_key(label)] for label in labels], np.float64)


def _harmful(source: str, labels: list[str], options: ScaleOptions) -> np.ndarray | None:
    keys = [label_key(label) for label in labels]
    if unknown := [name for name in options.harmless if label_key(name) not in keys]:
        raise InputError(
            f"{source}: --harmless {quoted(unknown)} is not among the labels: {quoted(labels, 20)}."
        )
    harmless = np.isin(keys, [label_key(name) for name in options.harmless] or ALWAYS_HARMLESS)
    return ~harmless if harmless.any() else None
