"""Choose the container by the first bytes, since names mislead."""

import re
from collections.abc import Mapping
from typing import Any

from turnscope.corpus.containers import arrow
from turnscope.corpus.containers.base import Container
from turnscope.corpus.containers.bounded import Bounded
from turnscope.corpus.containers.csv import Csv, sniff
from turnscope.corpus.containers.json import Json, no_such_list, open_json
from turnscope.corpus.containers.json_small import open_small
from turnscope.corpus.containers.memory import Memory
from turnscope.corpus.containers.parquet import Parquet
from turnscope.corpus.containers.partitioned import with_partitions
from turnscope.corpus.containers.transcript import Transcript, begins_with_speaker
from turnscope.corpus.containers.workbook import Workbook
from turnscope.corpus.sources.archives import is_workbook, is_zip
from turnscope.corpus.sources.file_names import KINDS, TEXT_SUFFIXES
from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.find import Frame, Source
from turnscope.corpus.sources.limits import Limits
from turnscope.corpus.sources.transcode import Text
from turnscope.errors import InputError

_START = 1 << 16
_JSON_START = re.compile(rb'\{\s*["}]|\[\s*(?:[{\[\]]|$)')
_OBJECT_LINE = re.compile(rb'^\{".*\}[ \t\r]*$', re.MULTILINE)
_ONE_COLUMN = re.compile(rb'"?\w+"?\r?\n"[\[{]')  # a name, and under it a list of messages
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BINARY_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".xlsx")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as .xlsx or CSV",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Fetch that with `git lfs pull`",
    b"SQLite format 3": "an SQLite database. Export the table as CSV",
    b"FEA1": "Feather version 1. Save it again with a current Arrow",
    b"%PDF": "a PDF file. Save its text as a .txt file",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"Rar!": "a RAR archive. Unpack it first",
    b"\x80\x04\x95": "a pickle, which is not safe to open. Save the data as Parquet",
    b"\x80\x05\x95": "a pickle, which is not safe to open. Save the data as Parquet",
    b"<!DOCTYPE": "a web page, not data. A failed download often leaves one",
    b"<!doctype": "a web page, not data. A failed download often leaves one",
    b"<html": "a web page, not data. A failed download often leaves one",
}


class NotDataError(InputError):
    """The file is whole, but of no kind that holds records."""


def open_container(source: Source, options: Mapping[str, Any] | None = None) -> Container:
    options = options or {}
    if isinstance(source, Frame):
        return Bounded(source.name, Memory(source.data), Limits.of(options), temporary=False)
    with source.open() as stream:
        magic = stream.read(32)
    if magic.startswith((b"PAR1", arrow.FILE_MAGIC, arrow.STREAM_MAGIC)):
        plain = source.unpacked()
        inner = Parquet(plain) if magic.startswith(b"PAR1") else arrow.Arrow(plain)
        bounded = Bounded(source.name, inner, source.limits, temporary=plain is not source)
        return with_partitions(bounded, source.name)
    if is_zip(magic):
        if is_workbook(source):
            return Workbook(source)
        raise NotDataError(f"{source.name}: is a zip archive. Name it by itself.")
    for start, advice in _OTHER_FORMATS.items():
        if magic.startswith(start):
            error = InputError if source.suffix in _BINARY_SUFFIXES else NotDataError
            raise error(f"{source.name}: is {advice}.")
    container = _open_text(source, options.get("encoding"))
    span = container.span if isinstance(container, Json) else None
    if source.part and span is None and not isinstance(container, Memory):
        raise no_such_list(source)
    return container


def open_with_head(
    source: Source, options: Mapping[str, Any]
) -> tuple[Container, list[dict[str, Any]]]:
    """A small file of JSON is read only once for both."""
    if isinstance(source, File) and not options.get("encoding") and (small := open_small(source)):
        return small
    container = open_container(source, options)
    return container, container.head()


def _open_text(file: File, encoding: str | None) -> Container:
    with file.open() as stream:
        text = Text(stream, encoding)
        while (start := text.read(_START)).isspace():
            pass
    stripped, suffix = start.lstrip(), file.suffix
    if _JSON_START.match(stripped):
        return open_json(file, stripped, encoding)
    if len(_CONTROL.findall(start[:1024])) > 16 and not _OBJECT_LINE.search(start):
        error = InputError if suffix in _BINARY_SUFFIXES else NotDataError
        raise error(f"{file.name}: is damaged, or not a {KINDS} file.")
    words = start.decode(errors="replace")
    dialect = sniff(words, suffix)
    lines = [line for line in words.splitlines() if line.strip()]
    is_spoken = any(map(begins_with_speaker, lines[:1]))
    is_doubtful = is_spoken or suffix in (*TEXT_SUFFIXES, *_JSON_SUFFIXES)
    is_table = len(lines) > 1 and dialect.agreement > (0.9 if is_doubtful else 0.5)
    objects = len(_OBJECT_LINE.findall(start))
    is_mostly_json = 2 * objects >= len(lines) > 0 and not is_spoken
    if is_mostly_json or (suffix in _JSON_SUFFIXES and (objects or not is_table)):
        return open_json(file, stripped, encoding)
    if is_table or suffix in (".csv", ".tsv") or _ONE_COLUMN.match(stripped):
        return Csv(file, dialect, encoding)
    if start and suffix in _BINARY_SUFFIXES:
        raise InputError(f"{file.name}: is damaged, or not a {KINDS} file.")
    return Transcript(file, encoding)
