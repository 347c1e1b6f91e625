"""Open the sources of one corpus: which of them are logs, and which are read together."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from turnscope.corpus.containers.base import Unreadable
from turnscope.corpus.containers.choose import NotDataError
from turnscope.corpus.containers.transcript import Transcript, with_own_ids
from turnscope.corpus.date_order import agreed, with_orders
from turnscope.corpus.inputs import Input, open_input
from turnscope.corpus.layouts.mapping import ColumnMap, UnknownLayoutError
from turnscope.corpus.notes import first_few
from turnscope.corpus.sources.file_names import TEXT_SUFFIXES
from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.find import Options, Source
from turnscope.corpus.sources.hub import HubError, HubPath
from turnscope.corpus.trial import with_advice
from turnscope.errors import InputError

_FILES_NAMED = 5
_Attempt = tuple[Source, Input | InputError | None]


def open_corpus(
    corpus: str, sources: Sequence[Source], options: Options, warnings: list[str]
) -> list[Input]:
    attempts = list(_attempts(corpus, _without_copies(corpus, sources, warnings), options))
    inputs = with_orders(_usable_inputs(attempts, options, warnings), options)
    inputs = _grouped_for_reading(_with_transcript_ids(inputs))
    warnings += _mixed_layouts(inputs)
    return inputs


def _attempts(corpus: str, sources: Sequence[Source], options: Options) -> Iterator[_Attempt]:
    """Files on the hub are fetched as they are opened, so that stops once --limit is met."""
    on_hub = all(isinstance(s, File) and isinstance(s.path, HubPath) for s in sources)
    wanted = options.get("limit") if on_hub else None
    seen: set[object] = set()
    for source in sources:
        try:
            item = open_input(corpus, source, options, seen)
        except HubError:
            raise
        except InputError as error:
            yield source, error
            continue
        yield source, item
        if wanted and item and not item.columns.layout.shape.regroup:
            for chunk in item.container.chunks(item.columns.wanted()):
                if (wanted := wanted - len(chunk.numbers)) <= 0:
                    return


def _usable_inputs(attempts: list[_Attempt], options: Options, warnings: list[str]) -> list[Input]:
    """Leave out files that are no logs. A damaged file among whole ones is one rejected record."""
    opened = [item for _, item in attempts if isinstance(item, Input)]
    if not opened:
        # The largest file is the likeliest to be the log that was meant.
        by_size = sorted(attempts, key=lambda attempt: -getattr(attempt[0], "size", 0))
        empty = InputError(f"{attempts[0][0].name}: is empty; it holds no records.")
        errors = (item for _, item in by_size if isinstance(item, InputError))
        raise _advised(next(errors, empty), options)
    tables = [item for item in opened if not isinstance(item.container, Transcript)]
    inputs: list[Input] = []
    left_out = []
    for source, item in attempts:
        found = isinstance(source, File) and source.found
        if item is None:
            warnings.append(f"{source.name} holds no records.")
        elif (
            isinstance(item, Input) and found and tables and item.container.kind == Transcript.kind
        ):
            left_out.append(source.name)
        elif isinstance(item, Input):
            inputs.append(item)
        elif not isinstance(item, NotDataError) and (like := _sibling(source, tables or opened)):
            cause = str(item).removeprefix(f"{source.name}: ").removesuffix(".")
            inputs.append(
                replace(like, source=source, container=Unreadable(cause), has_dates=False)
            )
        elif found:
            left_out.append(source.name)
        else:
            raise _advised(item, options)
    companions = {name for item in opened for name in item.columns.layout.companions}
    if left_out := [name for name in left_out if PurePath(name).name not in companions]:
        names = first_few([PurePath(name).name for name in left_out], _FILES_NAMED)
        warnings.append(
            f"{opened[0].corpus}: left out files that do not read as its logs: {names}. "
            "Name one by itself to read it, or to see why not."
        )
    return inputs


def _advised(error: InputError, options: Options) -> InputError:
    """Guesses are tried only now, as a folder may hold many files that are no logs."""
    cause = error.__cause__
    return with_advice(cause, options) if isinstance(cause, UnknownLayoutError) else error


def _without_copies(corpus: str, sources: Sequence[Source], warnings: list[str]) -> list[Source]:
    """A file that was saved twice is read once.

    Equal files that are numbered parts of a whole, or a chat each, may be meant as they are.
    """
    local = [s for s in sources if isinstance(s, File) and not s.is_remote and not s.part]
    local.sort(key=lambda file: len(file.name))
    sizes = [file.size for file in local]
    counts = Counter(sizes)
    originals: dict[str, File] = {}
    copies, twins = list[File](), list[File]()
    for file, size in zip(local, sizes, strict=True):
        if counts[size] < 2 or not size or file.suffix in TEXT_SUFFIXES:
            continue
        if (original := originals.setdefault(file.sha256(), file)) is not file:
            (twins if _are_numbered(file, original) else copies).append(file)
    for files, fate in ((copies, "left out"), (twins, "read all the same")):
        if names := first_few([PurePath(file.name).name for file in files]):
            warnings.append(
                f"{corpus}: these are exact copies of other files, and were {fate}: {names}."
            )
    left_out = set(copies)
    return [source for source in sources if not left_out or source not in left_out]


def _are_numbered(a: File, b: File) -> bool:
    """Such as part-1 and part-2, or files in the folders model=a and model=b."""
    first, second = (re.sub(r"(?<![(\d])\d+|=[^/\\]*", "", file.name) for file in (a, b))
    return first == second


def _mixed_layouts(inputs: list[Input]) -> Iterator[str]:
    """Another file may happen to read as a log, as settings with a prompt and an output do."""
    files: dict[object, list[Input]] = {}
    for item in inputs:
        if isinstance(item.source, File) and item.source.found:
            files.setdefault(item.columns.layout.shape.required, []).append(item)
    if len(files) > 1:
        kinds = (
            f"{alike[0].columns.layout.title} "
            f"({first_few([PurePath(item.source.name).name for item in alike], 1)})"
            for alike in files.values()
        )
        yield f"{inputs[0].corpus}: read several layouts as one corpus: {', '.join(kinds)}."


def _with_transcript_ids(inputs: list[Input]) -> list[Input]:
    """A transcript's id is its file's name, with as many folders as make it the only one."""
    texts = {n: i.container for n, i in enumerate(inputs) if isinstance(i.container, Transcript)}
    named = dict(zip(texts, with_own_ids([*texts.values()]), strict=True))
    return [replace(i, container=named[n]) if n in named else i for n, i in enumerate(inputs)]


def _grouped_for_reading(inputs: list[Input]) -> list[Input]:
    """A conversation may span files, so those with its rows are read alike and side by side."""
    scattered = {
        frozenset(item.names): item.columns
        for item in reversed(inputs)
        if (threading := item.columns.layout.shape.regroup)
        and not threading.by_file
        and "id" in item.columns.fields
    }
    maps = agreed([_with_shared_id(i.columns, scattered.get(frozenset(i.names))) for i in inputs])
    firsts: dict[object, int] = {}
    places = [firsts.setdefault(c.layout.shape.regroup or n, n) for n, c in enumerate(maps)]
    order = sorted(range(len(inputs)), key=places.__getitem__)
    return [replace(inputs[n], columns=maps[n]) for n in order]


def _with_shared_id(own: ColumnMap, other: ColumnMap | None) -> ColumnMap:
    """An id that repeats in another file with the same columns joins rows in this one too."""
    if not other or own.layout.envelope or other.layout.envelope:
        return own
    needs, others_needs = (set(columns.layout.shape.required) for columns in (own, other))
    return (
        replace(other, dates=own.dates, untyped=own.untyped)
        if others_needs == needs | {"id"} != needs
        else own
    )


def _sibling(source: Source, inputs: list[Input]) -> Input | None:
    """An input that is a file of the same kind."""
    if not isinstance(source, File):
        return None
    alike = (i for i in inputs if isinstance(i.source, File) and i.source.suffix == source.suffix)
    return next(alike, None)
