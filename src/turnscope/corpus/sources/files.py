"""Open a file as a stream of bytes, wherever it is and whatever it is compressed with."""

import bz2
import gzip
import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple, Protocol

import pyarrow as pa
from zlib_ng import gzip_ng, zlib_ng  # three times as fast as the standard library's

from turnscope.corpus.sources.limits import Limits, too_much
from turnscope.corpus.sources.temporary import new_copy
from turnscope.errors import InputError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[BinaryIO], Any]] = {
    (b"\x1f\x8b",): lambda raw: gzip_ng.GzipNGFile(fileobj=raw),  # type: ignore[no-untyped-call]
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.BZ2File,
    (b"\xfd7zXZ\x00",): lzma.LZMAFile,
    (b"\x28\xb5\x2f\xfd",): lambda raw: pa.CompressedInputStream(raw, "zstd"),
    (b"\x04\x22\x4d\x18",): lambda raw: pa.CompressedInputStream(raw, "lz4"),
}
_DAMAGE: tuple[Any, ...] = (
    *(EOFError, OSError, zipfile.BadZipFile),
    *(zlib.error, zlib_ng.error, lzma.LZMAError),
)
_STEP = 1 << 16
SMALL = 1 << 18  # bytes of a file that costs more to open than to read


class Stat(NamedTuple):
    st_size: int
    st_mtime_ns: int


class Place(Protocol):
    """As much of pathlib as reading needs. `str()` of a place finds it again."""

    @property
    def name(self) -> str: ...
    def with_name(self, name: str) -> "Place": ...
    def resolve(self) -> "Place": ...
    def is_file(self) -> bool: ...
    def stat(self) -> Any: ...
    def open(self, mode: Any, /) -> Any: ...


class Stream:
    """Unpacked bytes. Damage, or more of them than `room`, ends it early and sets `damage`."""

    def __init__(self, raw: BinaryIO, room: int) -> None:
        self._raw = raw
        self._data: Any = raw
        self._room = self._left = room
        self.damage: str | None = None
        self.packed = isinstance(raw, zipfile.ZipExtFile)
        magic = self.read(6)
        raw.seek(0)
        self._left = room
        for starts, opener in _DECOMPRESSORS.items():
            if magic.startswith(starts):
                self._data, self.packed = opener(raw), True

    @property
    def position(self) -> int:
        """How many bytes of the file on disk are behind us."""
        return self._raw.tell()

    def read(self, size: int) -> bytes:
        if not self.packed:
            return self._raw.read(size)
        # Small steps, so that damage loses only the bytes after it.
        pieces: list[bytes] = []
        while size and not self.damage:
            try:
                piece = self._step(min(size, _STEP))
            except _DAMAGE as error:
                if _is_failure_of_storage(error):
                    raise
                self.damage = "the compressed file is cut off or damaged; what follows is lost"
                break
            if not piece:
                break
            if len(piece) > self._left:
                piece, self.damage = piece[: self._left], f"the file {too_much(self._room)}"
            pieces.append(piece)
            size, self._left = size - len(piece), self._left - len(piece)
        return b"".join(pieces)

    def _step(self, size: int) -> bytes:
        try:
            return bytes(getattr(self._data, "read1", self._data.read)(size))
        except _DAMAGE:
            if not isinstance(self._data, gzip_ng.GzipNGFile):
                raise
        # zlib-ng drops the good bytes just before the damage, and the standard library does not.
        self._raw.seek(0)
        self._data = gzip.GzipFile(fileobj=self._raw)
        self._data.seek(self._room - self._left)
        return self._step(size)


def _is_failure_of_storage(error: Exception) -> bool:
    return bool(getattr(error, "errno", None)) or "AWS Error" in str(error)


@dataclass(frozen=True)
class File:
    name: str  # as the user wrote it
    path: Place
    limits: Limits = field(default_factory=Limits)
    found: bool = False  # in a folder, an archive or by a glob, and so perhaps not a log at all
    part: str | None = None  # the sheet or key that follows # in its name

    @property
    def size(self) -> int:
        return int(self.path.stat().st_size)

    @property
    def packed_size(self) -> int:
        return getattr(self.path, "packed_size", None) or self.size

    @property
    def stamp(self) -> tuple[int, int]:
        return self.size, self.path.stat().st_mtime_ns

    @cached_property
    def suffix(self) -> str:
        return plain_suffix(PurePath(self.whole_name))

    @property
    def whole_name(self) -> str:
        return self.name.removesuffix(f"#{self.part}") if self.part else self.name

    @property
    def is_remote(self) -> bool:
        """Whether each read is a request."""
        return hasattr(self.path, "open_native")

    @contextmanager
    def open(self) -> Iterator[Stream]:
        with self._raw() as raw:
            yield Stream(raw, self.limits.room(self.packed_size))

    def start(self, size: int = 1 << 26) -> bytes:
        """Its first bytes, which for a small file are all."""
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        """A small file as it is stored. Empty for a large one, or one that is far away."""
        if (not isinstance(self.path, Path) and not self._is_member) or self.size > SMALL:
            return b""
        with suppress(*_DAMAGE), self._raw() as raw:
            return bytes(raw.read())
        return b""

    def open_native(self) -> pa.NativeFile:
        """For formats that are read out of order. A packed file needs `unpacked` first."""
        opener = getattr(self.path, "open_native", None)
        return opener() if opener else pa.OSFile(str(self.path))

    def unpacked(self) -> "File":
        """This file if it can be read out of order, or else a temporary copy that can."""
        with self.open() as stream:
            if not stream.packed and (self.is_remote or isinstance(self.path, Path)):
                return self
        return File(self.name, _copy(self, self.stamp), self.limits)

    def sha256(self) -> str:
        """A damaged or refused member of an archive has the digest of what can be read of it."""
        if listed := getattr(self.path, "sha256", None):
            return str(listed)
        digest = hashlib.sha256()
        failures: tuple[Any, ...] = (InputError, *_DAMAGE) if self._is_member else ()
        with suppress(*failures), self._raw() as raw:
            # Large reads: each one gives up the GIL and has to wait for it again.
            block = memoryview(bytearray(min(self.size + 1, 1 << 23)))
            while count := raw.readinto(block):
                digest.update(block[:count])
        return digest.hexdigest()

    def with_part(self, part: str) -> "File":
        return replace(self, name=f"{self.whole_name}#{part}", part=part)

    def _raw(self) -> Any:
        try:
            if self._is_member and self.size > (room := self.limits.room(self.packed_size)):
                raise InputError(f"{self.name}: {too_much(room)}.")
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"{self.name}: cannot be opened: {error.strerror}.") from None

    @property
    def _is_member(self) -> bool:
        return hasattr(self.path, "packed_size")


class PartNeededError(InputError):
    """The file holds several tables."""

    def __init__(self, file: File, cause: str, parts: Sequence[str]) -> None:
        example = PurePath(file.whole_name).name + "#" + "".join(parts[:1])
        super().__init__(
            f"{file.name}: {cause}: {', '.join(parts)}. Name one after a #, as in '{example}'."
        )
        self.parts = parts


@cache
def _copy(file: File, stamp: object) -> Path:
    with file.open() as stream, new_copy() as (path, copy):
        while piece := stream.read(1 << 20):
            copy.write(piece)
        if stream.damage:
            raise InputError(f"{file.name}: {stream.damage}.")
    return path


def plain_suffix(path: PurePath) -> str:
    """The suffix under any compression: .jsonl for logs.jsonl.gz."""
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


def plain_stem(path: PurePath) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path).stem
