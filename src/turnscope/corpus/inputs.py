"""Open one source: choose its container, and recognise its layout from its head."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from turnscope.corpus.containers.base import Container
from turnscope.corpus.containers.beyond_head import first_with
from turnscope.corpus.containers.choose import NotDataError, open_with_head
from turnscope.corpus.layouts.layout import Head
from turnscope.corpus.layouts.mapping import ColumnMap, column_names, find_column, recognise
from turnscope.corpus.layouts.transcripts import TRANSCRIPT
from turnscope.corpus.sources.files import File, PartNeededError
from turnscope.corpus.sources.find import Options, Source
from turnscope.corpus.trial import Doubt, doubt
from turnscope.errors import InputError

# From the first separator on, which is quick to find. Not gpt-4-0613, nor claude-3-5-20241022.
_LOOKS_EITHER_WAY = re.compile(r"[-/](?<=\d[-/])(?<!\d{3}[-/])\d\d?[-/]\d\d(?!\d{3})")
_LONGEST_TIME = 120  # characters, with a weekday and the name of a zone
_GLANCES = 8  # records to look at: most logs have no such date, and should not pay for it


@dataclass(frozen=True)
class Input:
    corpus: str
    source: Source
    container: Container
    names: Sequence[str]  # of its columns
    columns: ColumnMap
    has_dates: bool = False  # something in its first records looks like 01/02/2024
    doubt: Doubt | None = None  # only the first of the files that are alike has it


def open_input(corpus: str, source: Source, options: Options, seen: set[object]) -> Input | None:
    """None for a source without records. Of several tables in a file, one may be the log.

    `seen` collects the kinds of file that have been read on trial, so that each is only once.
    """
    try:
        return _open_table(corpus, source, options, seen)
    except PartNeededError as error:
        assert isinstance(source, File)
        logs = []
        for part in () if source.part else error.parts:
            with suppress(NotDataError):
                logs.append(_open_table(corpus, source.with_part(part), options, seen))
        if len(logs := [item for item in logs if item]) != 1:
            raise
        return logs[0]


def _open_table(corpus: str, source: Source, options: Options, seen: set[object]) -> Input | None:
    container, head = open_with_head(source, options)
    if not head:
        return None
    given, names = options.get("map") or {}, column_names(head)
    absent = (name for name in given.values() if name and not find_column(name, names))
    head = [*head, *(dict(found) for name in absent if (found := first_with(container, name)))]
    try:
        columns = recognise(source.name, head, options.get("format"), given)
    except InputError as error:
        raise NotDataError(str(error)) from error
    columns = replace(columns, untyped=container.kind in ("CSV", "Excel"))
    own = column_names(columns.layout.rows(head))
    has_dates = _glimpses_dates(head, in_prose=columns.layout is TRANSCRIPT)
    item = Input(corpus, source, container, own, columns, has_dates)
    if (kind := (columns.layout.name, frozenset(names))) in seen:
        return item
    seen.add(kind)
    return replace(item, doubt=doubt(head, columns, options))


def _glimpses_dates(head: Head, *, in_prose: bool) -> bool:
    """In a short text, or in one that holds nested values. Only transcripts have times in prose."""
    pending: list[Any] = list(head[:: len(head) // _GLANCES + 1])
    texts = []
    for value in pending:
        if isinstance(value, str):
            if in_prose or len(value) <= _LONGEST_TIME or value.lstrip().startswith(("[", "{")):
                texts.append(value)
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
        elif not (value is None or isinstance(value, int | float)):
            texts.append(repr(value))
    return bool(_LOOKS_EITHER_WAY.search("\n".join(texts)))
