"""When shards that an earlier run finished may be used again."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from turnscope.corpus.containers import base
from turnscope.corpus.inputs import Input
from turnscope.corpus.logs import Logs
from turnscope.corpus.private import user_salt
from turnscope.corpus.sources.archives import Member
from turnscope.corpus.sources.files import File, Place
from turnscope.corpus.sources.remote import RemotePath
from turnscope.errors import InputError
from turnscope.run.shelf import Shelf
from turnscope.run.store import plain
from turnscope.text import detectors
from turnscope.version import __version__


class Snapshot:
    """The inputs as they are when a run starts."""

    def __init__(self, logs: Logs) -> None:
        self._inputs = logs.inputs
        self._stamps = [_stamp(item) for item in logs.inputs]
        self._keys = {
            (item.corpus, item.source.name): stamp and [*stamp, _replaced(item)]
            for item, stamp in zip(logs.inputs, self._stamps, strict=True)
        }

    def key(self, corpus: str, files: Sequence[str]) -> Any:
        """Differs once one of the files does. None where nothing would tell."""
        keys = [self._keys[corpus, file] for file in files]
        return None if None in keys else [corpus, files, keys]

    def keys_with_earlier_files(self) -> Iterator[str | None]:
        """For each input, a key that also differs once a file before it in its corpus does."""
        digests: dict[str, Any] = {}
        for item in self._inputs:
            digest = digests.setdefault(item.corpus, hashlib.sha256())
            key = self.key(item.corpus, [item.source.name])
            digest.update(json.dumps(key).encode())
            yield key and digest.hexdigest()

    def shelf(self, output: Path, options: Mapping[str, Any]) -> Shelf:
        layouts = sorted({(item.corpus, item.columns.layout.name) for item in self._inputs})
        return Shelf.of(output, [user_salt().hex(), _build(), _shard_size(), options, layouts])

    def scratch(self, parent: Path, options: Mapping[str, Any]) -> Path:
        """The folder of finished shards, kept only if all that shaped them is as it was."""
        key = json.dumps(plain([_build(), _shard_size(), options, list(self._keys.items())]))
        scratch = parent / hashlib.sha256(user_salt() + key.encode()).hexdigest()[:16]
        for earlier in parent.iterdir():
            if earlier != scratch or None in self._stamps:
                shutil.rmtree(earlier)
        scratch.mkdir(exist_ok=True)
        return scratch

    def refuse_changes(self) -> None:
        for item, before in zip(self._inputs, self._stamps, strict=True):
            if _stamp(item) != before:
                raise InputError(
                    f"{item.source.name}: changed while it was being read. Use a copy of it."
                )


def _shard_size() -> tuple[int, int]:
    return base.CHUNK_BYTES, base.CHUNK_RECORDS


@cache
def _build() -> list[object]:
    """An install from git can change the code and leave the version as it is."""
    package = Path(__file__).parents[1]
    files = (path for path in sorted(package.rglob("*.*")) if "__pycache__" not in path.parts)
    stamps = [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)]
    libraries = [pl.__version__, pa.__version__, detectors.installed()]
    return [__version__, *libraries, zlib.crc32(str(stamps).encode())]


def _stamp(item: Input) -> Sequence[object] | None:
    """None for a frame, of which nothing tells whether it has changed."""
    if (path := _stored(item)) is None:
        return None
    stat = (RemotePath(path.key) if isinstance(path, RemotePath) else path).stat()  # not as listed
    return str(path), stat.st_size, stat.st_mtime_ns


def _replaced(item: Input) -> int | None:
    """A copy can keep the size and the modification time of the file it replaces, but not this."""
    return path.stat().st_ctime_ns if isinstance(path := _stored(item), Path) else None


def _stored(item: Input) -> Place | None:
    """The file itself, or the archive that it is in."""
    path = item.source.path if isinstance(item.source, File) else None
    while isinstance(path, Member):
        path = path.archive.path
    return path
