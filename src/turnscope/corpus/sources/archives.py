"""The files inside zip and tar archives, each read as a file of its own."""

from __future__ import annotations

import copy
import io
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from turnscope.corpus.sources.file_names import ARCHIVE_SUFFIXES, likely_logs
from turnscope.corpus.sources.files import File, Stat
from turnscope.corpus.sources.limits import too_much
from turnscope.corpus.sources.temporary import new_copy
from turnscope.errors import InputError

INSIDE = "!/"  # between an archive's path and a member's name
_DEEPEST = 3  # archives within archives
_ZSTANDARD = 93
_BAD_ZIP = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, EOFError)


@dataclass(frozen=True)
class Member:
    archive: File
    inner: str

    def __str__(self) -> str:
        return f"{self.archive.path}{INSIDE}{self.inner}"

    @property
    def name(self) -> str:
        return PurePosixPath(self.inner).name

    @property
    def packed_size(self) -> int:
        return min(self._index().getinfo(self.inner).compress_size, self.archive.packed_size)

    def with_name(self, name: str) -> Member:
        return replace(self, inner=str(PurePosixPath(self.inner).with_name(name)))

    def resolve(self) -> Member:
        return Member(File("", self.archive.path.resolve()), self.inner)

    def is_file(self) -> bool:
        try:
            return self.archive.path.is_file() and bool(self._index().getinfo(self.inner))
        except (KeyError, InputError):
            return False

    def stat(self) -> Stat:
        return Stat(self._index().getinfo(self.inner).file_size, self.archive.stamp[1])

    def open(self, mode: str = "rb") -> IO[bytes]:
        name = f"{self.archive.name}/{self.inner}"
        if self._index().getinfo(self.inner).flag_bits & 1:
            raise InputError(f"{name}: is protected by a password. Unpack the archive first.")
        try:
            return self._index().open(_readable(self._index().getinfo(self.inner)))
        except _BAD_ZIP as error:
            raise InputError(f"{name}: cannot be unpacked ({error}).") from None

    def _index(self) -> zipfile.ZipFile:
        return open_zip(self.archive)


def _readable(info: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """Python cannot unpack Zstandard in a zip, which Inspect writes. `Stream` can, so it gets the
    member as it is stored.
    """
    if info.compress_type != _ZSTANDARD:
        return info
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
    stored.CRC = None  # type: ignore[assignment]  # it is that of the unpacked bytes
    return stored


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_workbook(file: File) -> bool:
    return "xl/workbook.xml" in open_zip(file).NameToInfo


def expand(file: File) -> list[File]:
    """The likely logs inside an archive. Any other file stands for itself."""
    if file.found and file.suffix not in ARCHIVE_SUFFIXES:
        return [file]
    files, total = [], 0
    room = file.limits.room(file.size)
    for inner in _expand(file, _DEEPEST):
        files.append(inner)
        # One that is too large by itself is refused when it is opened, and costs nothing.
        if inner is not file and inner.size <= inner.limits.room(inner.packed_size):
            total += inner.size
        if total > room:
            raise InputError(f"{file.name}: {too_much(room)}.")
    return files


def _expand(file: File, depth: int) -> Iterator[File]:
    if not _is_archive(file):
        yield file
        return
    if not depth:
        raise InputError(f"{file.name}: archives lie over {_DEEPEST} deep here. Unpack them first.")
    names = {i.filename for i in open_zip(file).infolist() if not i.filename.endswith("/")}

    def member(name: str) -> File:
        return File(f"{file.name}/{name}", Member(file, name), file.limits, found=True)

    for name in likely_logs(sorted(names), lambda name: member(name).start()):
        yield from _expand(member(name), depth - 1)


def _is_archive(file: File) -> bool:
    if file.found and file.suffix not in ARCHIVE_SUFFIXES:
        return False
    start = file.start(tarfile.BLOCKSIZE)
    return _is_tar(start) or (is_zip(start) and not is_workbook(file))


def _is_tar(start: bytes) -> bool:
    return start[257:263] in (b"ustar\x00", b"ustar ") and b"\x00" in start[:257]


def open_zip(file: File) -> zipfile.ZipFile:
    """Shared and kept open: reading the index again for each of many members is quadratic."""
    return _open_zip(file, file.stamp)


@lru_cache(maxsize=8)
def _open_zip(file: File, stamp: object) -> zipfile.ZipFile:
    source: Any = (
        _tar_as_zip(file, stamp) if _is_tar(file.start(tarfile.BLOCKSIZE)) else file.unpacked().path
    )
    try:
        return zipfile.ZipFile(source if isinstance(source, Path) else source.open("rb"))
    except _BAD_ZIP:
        raise InputError(
            f"{file.name}: the zip archive or workbook is cut off or damaged. Fetch it again."
        ) from None


@cache
def _tar_as_zip(file: File, stamp: object) -> Path:
    """A tar has no index, so its likely logs are copied once into an archive that has one."""
    left = room = file.limits.room(file.packed_size)
    with (
        file.open() as stream,
        new_copy() as (path, file_copy),
        zipfile.ZipFile(file_copy, "w") as zipped,
    ):
        try:
            with tarfile.open(fileobj=stream, mode="r|") as tar:  # type: ignore[call-overload]
                for entry in filter(tarfile.TarInfo.isfile, tar):
                    name = str(PurePosixPath(entry.name.encode(errors="replace").decode()))
                    if (left := left - entry.size) < 0:
                        raise InputError(f"{file.name}: {too_much(room)}.")
                    if name in zipped.NameToInfo:
                        raise InputError(f"{file.name}: holds {name} twice. Unpack it first.")
                    # The names of the other files still tell what kind of archive this is.
                    data = tar.extractfile(entry) if likely_logs([name]) else io.BytesIO()
                    with zipped.open(name, "w", force_zip64=True) as target:
                        shutil.copyfileobj(data, target, 1 << 20)
        except tarfile.TarError:
            stream.damage = stream.damage or "the tar archive is cut off or damaged"
        if stream.damage:
            raise InputError(f"{file.name}: {stream.damage}.")
    return path
