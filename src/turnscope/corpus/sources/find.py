"""What the user named, as corpora of files or in-memory tables."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from turnscope.corpus.sources.archives import INSIDE, Member, expand
from turnscope.corpus.sources.file_names import (
    ARCHIVE_SUFFIXES,
    KINDS,
    TABLE_SUFFIXES,
    in_split,
    is_hidden,
    likely_logs,
)
from turnscope.corpus.sources.files import File, Place, plain_stem, plain_suffix
from turnscope.corpus.sources.hub import HubPath, find_on_hub, hub_name, is_hub
from turnscope.corpus.sources.limits import Limits
from turnscope.corpus.sources.remote import RemotePath, find_remote, is_remote
from turnscope.corpus.sources.temporary import STDIN, Piped
from turnscope.errors import InputError

Options = Mapping[str, Any]
_STDIN_NAME = "stdin"


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame, Arrow table, Hugging Face dataset or list of dicts."""

    data: Any
    name: str = "<memory>"


Source = File | Frame


def find_corpora(
    arguments: Sequence[Any], options: Options | None = None
) -> dict[str, list[Source]]:
    """Each argument is a corpus. Equal given names join; equal derived names are told apart."""
    entries = list(_entries(arguments))
    if not entries:
        raise InputError("No input was given. Name a file, a folder or a glob.")
    if sum(isinstance(item, str) and item == STDIN for _, item in entries) > 1:
        raise InputError(f"{STDIN} is given twice, and standard input can be read only once.")
    given = {name for name, _ in entries if name}
    corpora: dict[str, list[Source]] = {}
    for name, item in entries:
        text = os.fspath(item) if isinstance(item, str | os.PathLike) else None
        if not name:
            name = stem = "data" if text is None else _derived_name(text)
            copy = 1
            while name in corpora or name in given:
                copy += 1
                name = f"{stem}-{copy}"
        sources = [Frame(item)] if text is None else _files(text, options or {})
        corpora.setdefault(name, []).extend(sources)
    files = [s for sources in corpora.values() for s in sources if isinstance(s, File)]
    if (options or {}).get("split") and not any(file.found for file in files):
        raise InputError("--split chooses among the files of a folder or a hub data set.")
    return {name: _in_order(sources) for name, sources in corpora.items()}


def find_again(entry: Mapping[str, Any], elsewhere: Sequence[Source], options: Options) -> File:
    """The bytes that an entry of a manifest describes, wherever they now are."""
    limits = Limits.of(options)
    stored = _stored_place(entry, limits)
    _, marked, tail = entry["file"].rpartition("#")
    part = tail if marked and not str(stored).endswith(f"#{tail}") else None
    others = [source.path for source in elsewhere if isinstance(source, File)]
    for path in (*others, *filter(None, [stored]), Path(entry["file"]).absolute()):
        file = File(entry["file"], path, limits, part=part)
        if path.is_file() and file.size == entry["size"] and file.sha256() == entry["sha256"]:
            return file
    if stored is None:
        raise InputError(
            f"{entry['corpus']} was not read from a file, so its text cannot be read again. "
            "Run it again with --keep-text."
        )
    state = "has changed since the run" if stored.is_file() else "is no longer there"
    raise InputError(f"{entry['path']}: {state}. Name a copy of the original with --source PATH.")


def _stored_place(entry: Mapping[str, Any], limits: Limits) -> Place | None:
    text: str = entry["path"] or STDIN
    outer, *inner = [text] if Path(text).exists() else text.split(INSIDE)
    if outer == STDIN:
        return None
    place: Place
    if is_hub(outer):
        place = HubPath.of(outer, *((0, None) if inner else (entry["size"], entry["sha256"])))
    else:
        place = RemotePath.of(outer) if is_remote(outer) else Path(outer)
    for name in inner:
        place = Member(File(str(place), place, limits), name)
    return place


def _entries(arguments: Sequence[Any], name: str = "") -> Iterator[tuple[str, Any]]:
    for argument in arguments:
        if isinstance(argument, Mapping):
            for key, value in argument.items():
                yield from _entries([value], str(key))
        elif isinstance(argument, list | tuple) and not _is_records(argument):
            yield from _entries(argument, name)
        elif isinstance(argument, str) and not name and not os.path.exists(argument):  # noqa: PTH110
            named = re.fullmatch(r"([^=/\\]+)=(.+)", argument, re.DOTALL)
            yield (named[1], named[2]) if named else ("", argument)
        else:
            yield name, argument


def _is_records(items: Sequence[Any]) -> bool:
    return not items or any(isinstance(item, Mapping) for item in items)


def _derived_name(text: str) -> str:
    text, part = _cut_part(text)
    if part:
        return part
    if text == STDIN:
        return _STDIN_NAME
    if is_hub(text):
        return hub_name(text)
    if is_remote(text):
        return RemotePath.of(text).fixed().name.partition(".")[0] or "data"
    path = Path(text).expanduser().absolute()
    while not path.exists() and glob.has_magic(str(path)):
        path = path.parent
    return (path.resolve().name or "data") if path.is_dir() else plain_stem(path)


def _cut_part(text: str) -> tuple[str, str | None]:
    """book.xlsx#March names a sheet, and logs.json#train a key."""
    path, marked, part = text.rpartition("#")
    is_whole = path == STDIN or plain_suffix(PurePath(path)) in (*TABLE_SUFFIXES, *ARCHIVE_SUFFIXES)
    if marked and part and is_whole and not os.path.exists(text):  # noqa: PTH110
        return path, part
    return text, None


def _files(text: str, options: Options) -> list[File]:
    limits, (text, part) = Limits.of(options), _cut_part(text)
    if is_hub(text):
        paths, named = find_on_hub(text, options)
        root = f"hf://datasets/{paths[0].repo}"
        outer = [File(f"{root}/{path.inner}", path, limits, not named) for path in paths]
    elif is_remote(text):
        outer = _remote_files(text, limits)
    elif text == STDIN:
        outer = [File(_STDIN_NAME, Piped.stdin(), limits)]
    else:
        outer = _local_files(text, limits)
    files = [inner for file in outer for inner in expand(file)]
    if not files:
        raise InputError(f"{text}: holds no {KINDS} file.")
    if part:
        files = [file.with_part(part) for file in files]
    split = options.get("split")
    is_folder = files[0].found and not is_hub(text)
    return _of_split(text, files, split) if split and is_folder else files


def _of_split(text: str, files: list[File], split: str) -> list[File]:
    paths = [PurePath(file.name).as_posix() for file in files]
    root = posixpath.commonpath(map(posixpath.dirname, paths))  # which says nothing of splits
    names = {path.removeprefix(root): file for path, file in zip(paths, files, strict=True)}
    if not (chosen := in_split(names, split)):
        raise InputError(f'{text}: no file is named for the split "{split}". Leave out --split.')
    return [names[name] for name in chosen]


def _remote_files(url: str, limits: Limits) -> list[File]:
    try:
        named, inside = find_remote(url)
    except OSError as error:
        raise InputError(f"{url}: cannot be listed: {error.strerror}.") from None
    by_key = {path.key: path for path in inside}
    logs = likely_logs(by_key, lambda key: File(key, by_key[key]).start())
    if not (paths := [*named, *map(by_key.__getitem__, logs)]):
        raise InputError(f"{url}: no such object, and no data file under it.")
    return [File(str(path), path, limits, found=str(path) != url) for path in paths]


def _local_files(text: str, limits: Limits) -> list[File]:
    path = Path(text).expanduser()
    if path.is_fifo() or path.is_char_device():  # such as the shell's <(...)
        with path.open("rb") as pipe:
            return [File(text, Piped.of(pipe), limits)]
    if path.exists():
        matches = [path]
    else:
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not matches:
        if "://" in text:
            raise InputError(f"{text}: only hf:// and s3:// addresses are read. Download it first.")
        cause = "no file matches" if glob.has_magic(text) else "no such file or folder"
        raise InputError(f"{text}: {cause}.")
    paths = []
    for match in matches:
        if match.is_dir():
            paths += _logs_in(match)
        elif match.is_file():
            paths.append(match)
    return [File(_printable(each), each.absolute(), limits, each != path) for each in paths]


def _logs_in(folder: Path) -> list[Path]:
    names = likely_logs(_walk(folder), lambda name: File(name, folder / name).start())
    return [folder / name for name in names]


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The names of the files under it, with / between folders."""
    if (real := folder.resolve()) in above:  # a link back up
        return
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not is_hidden(entry.name)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}.") from None
    for entry in entries:
        own = Path(entry) if entry.is_symlink() else entry  # a link may run in a circle
        if own.is_dir():
            inner = _walk(folder / entry.name, (*above, real, *real.parents))
            yield from (f"{entry.name}/{name}" for name in inner)
        elif own.is_file():
            yield entry.name


def _in_order(sources: list[Source]) -> list[Source]:
    """Files sorted and each taken once, then frames as given."""
    real_folder = cache(os.path.realpath)

    def real(path: Place) -> object:
        if not isinstance(path, Path):
            return path.resolve()
        folder, name = os.path.split(os.path.realpath(path) if path.is_symlink() else path)
        return real_folder(folder), os.path.normcase(name)

    files = {(real(s.path), s.part): s for s in sources if isinstance(s, File)}
    frames = [source for source in sources if isinstance(source, Frame)]
    return [*sorted(files.values(), key=lambda file: file.name), *frames]
