"""Cut logs into shards: pieces of about equal size that any worker can load by itself."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.canonical import Decoding, to_batch
from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Chunk, Wanted
from turnscope.corpus.containers.loads import Loads, load_chosen
from turnscope.corpus.inputs import Input
from turnscope.corpus.logs import Logs
from turnscope.corpus.notes import HARMLESS_VALUE, OTHER_VALUE
from turnscope.corpus.pauses import parse_pause, split_at_pauses
from turnscope.corpus.private import hash_users, user_salt
from turnscope.corpus.regroup import regroup
from turnscope.corpus.request import PERIODS, Request
from turnscope.corpus.sources.files import File
from turnscope.errors import InputError

# A number, a UUID or the like, perhaps after a short word.
_PLAIN_ID = r"^(?:[A-Za-z]{1,4}|[a-z]{1,12}[-_])?[0-9a-fA-F-]*\d[0-9a-fA-F-]*(?:#\d+)?$"


@dataclass(frozen=True)
class Shard:
    corpus: str
    position: int  # bytes of input behind it, for progress
    load: Callable[[], Batch]
    first: int  # the ordinal of its first record
    origin: Callable[[], "Origin"]


@dataclass(frozen=True)
class Origin:
    """Shards of one origin hold the same records, as long as these files are unchanged."""

    files: Sequence[str]
    digest: str


@dataclass(frozen=True)
class _Piece:
    """Records that are located but not yet decoded. `decode` takes the chosen rows of `index`."""

    index: pl.DataFrame  # file, record
    position: int
    decode: Callable[[pl.DataFrame], Batch]
    origin: Callable[[], Origin]


# Calls each load, anywhere, and gives the batches in order.
Spread = Callable[[Iterable[Callable[[], Batch]]], Iterator[Batch]]


def _here(loads: Iterable[Callable[[], Batch]]) -> Iterator[Batch]:
    return (load() for load in loads)


def shards(
    logs: Logs, request: Request, only: pl.DataFrame | None = None, spread: Spread = _here
) -> Iterator[Shard]:
    """In input order. `only` (corpus, file, record) picks records out of the run's own.

    `spread` decodes the rows that have to be regrouped before they make shards.
    """
    pause = logs.options.get("split_after")
    finish = _Finish(
        None if pause is None else parse_pause(pause),
        request.periods(logs),
        "language" in request.by,
        user_salt(),
        frozenset(item.source.name for item in logs.inputs if item.columns.untyped),
    )
    behind = 0
    for corpus in logs.corpora:
        pieces = partial(_pieces, logs.of(corpus), logs, request, spread)
        piece = None
        for piece, index in _chosen(pieces, logs, request.seed):
            if only is not None:
                wanted = only.filter(corpus=corpus).select("file", pl.col("record").cast(pl.Int64))
                index = index.join(wanted, on=["file", "record"], how="semi", maintain_order="left")
            if len(index):
                load = partial(finish, piece.decode, index, corpus)
                origin = partial(_chosen_origin, piece, index)
                yield Shard(corpus, behind + piece.position, load, index["ordinal"][0], origin)
        if piece is None:
            raise InputError(f"{corpus}: holds no message, only other events.")
        behind += total_bytes(logs.of(corpus))


def total_bytes(inputs: Iterable[Input]) -> int:
    return sum(item.source.size for item in inputs if isinstance(item.source, File))


def _chosen(
    pieces: Callable[[], Iterator[_Piece]], logs: Logs, seed: int
) -> Iterator[tuple[_Piece, pl.DataFrame]]:
    """Apply --limit, then --sample, which has to count the records first."""
    limit, size = logs.options.get("limit"), logs.options.get("sample")
    if size is None:
        yield from _numbered(pieces(), limit)
        return
    total = sum(len(index) for _, index in _numbered(pieces(), limit))
    drawn = np.random.default_rng(seed).choice(total, min(size, total), replace=False) + 1
    for piece, index in _numbered(pieces(), limit):
        yield piece, index.filter(np.isin(index["ordinal"].to_numpy(), drawn))


def _numbered(pieces: Iterable[_Piece], limit: int | None) -> Iterator[tuple[_Piece, pl.DataFrame]]:
    done = 0
    for piece in pieces:
        index = piece.index.with_row_index("place").head(
            limit - done if limit else len(piece.index)
        )
        yield piece, index.with_columns(ordinal=pl.col("place").cast(pl.Int64) + done + 1)
        done += len(index)
        if done == limit:
            return


def _pieces(
    inputs: Sequence[Input], logs: Logs, request: Request, spread: Spread
) -> Iterator[_Piece]:
    behind = 0
    for scattered, alike in groupby(inputs, lambda item: item.columns.layout.shape.regroup):
        items = list(alike)
        pieces = _stored_pieces(items, logs, request, behind)
        behind += total_bytes(items)
        if not scattered:
            yield from pieces
            continue
        limit, wholes = logs.options.get("limit"), {i.columns.layout.whole_in for i in items}
        if limit and None not in wholes:
            parts = _first_parts(pieces, limit, sliced=wholes == {"record"})
        else:
            parts = spread(partial(p.decode, index) for p, index in _numbered(pieces, None))
        for batch in regroup(parts, limit):
            places = batch.records.select("file", "record")
            yield _Piece(places, behind, partial(_pick, batch), partial(_gathered_origin, batch))


def _first_parts(pieces: Iterable[_Piece], limit: int, *, sliced: bool) -> Iterator[Batch]:
    """Of conversations that lie one after another: up to the start of one too many."""
    ids, step = set[str](), limit + 1
    for piece, index in _numbered(pieces, None):
        left = index
        while len(left):
            count = step if sliced else len(left)
            yield (batch := piece.decode(left.head(count)))
            ids.update(batch.records["id"].drop_nulls().unique())
            if len(ids) > limit:
                return
            left, step = left.slice(count), min(4 * step, 1 << 30)


def _stored_pieces(
    inputs: Sequence[Input], logs: Logs, request: Request, behind: int
) -> Iterator[_Piece]:
    """Small chunks of files that are alike share a piece, so many small files stay cheap."""
    held: list[tuple[str, Chunk]] = []
    decoding: Decoding | None = None
    size, count, position = 0, 0, behind

    def piece() -> _Piece:
        assert decoding
        names, chunks = zip(*held, strict=True)
        lengths = [len(chunk.numbers) for chunk in chunks]
        index = {
            "file": pl.Series(names).gather(np.repeat(np.arange(len(names)), lengths)),
            "record": np.concatenate([chunk.numbers for chunk in chunks]),
        }
        held.clear()
        loads = [chunk.load for chunk in chunks]
        origin = partial(_stored_origin, names, decoding)
        decode = partial(_decode, loads, lengths, decoding)
        return _Piece(pl.DataFrame(index), position, decode, origin)

    for item, own, wanted in _decodings(inputs, logs, request):
        if held and decoding and own is not decoding and _how(own) != _how(decoding):
            yield piece()
        decoding = own
        for chunk in item.container.chunks(wanted):
            size, count = (size, count) if held else (0, 0)
            size, count = size + chunk.size, count + len(chunk.numbers)
            position = behind + chunk.position
            held.append((item.source.name, chunk))
            if 2 * size >= base.CHUNK_BYTES or 2 * count >= base.CHUNK_RECORDS:
                yield piece()
        behind += (stored := total_bytes([item]))
        # A file that joins the folder later then leaves the others' shards as they are.
        if held and 8 * max(size, stored) >= base.CHUNK_BYTES:
            yield piece()
    if held:
        yield piece()


def _decodings(
    inputs: Sequence[Input], logs: Logs, request: Request
) -> Iterator[tuple[Input, Decoding, Wanted]]:
    salt, periods = user_salt(), request.periods(logs)
    for _, group in groupby(inputs, lambda item: (item.columns, item.names)):
        alike = list(group)
        columns = request.columns(alike[0], periods)
        decoding = replace(Decoding.of(columns, logs.options, request.seed), salt=salt)
        wanted = columns.wanted()
        yield from ((item, decoding, wanted) for item in alike)


def _how(decoding: Decoding) -> object:
    """Equal for layouts that differ only in how they are recognised."""
    layout = decoding.columns.layout
    return _with_layout_as((layout.shape, layout.envelope, layout.harmless), decoding)


def _stored_origin(files: Sequence[str], decoding: Decoding) -> Origin:
    name = decoding.columns.layout.name  # its functions have no lasting spelling
    return Origin(list(dict.fromkeys(files)), repr(_with_layout_as(name, decoding)))


def _with_layout_as(stand_in: Any, decoding: Decoding) -> object:
    """A key to compare decodings by."""
    return replace(decoding, columns=replace(decoding.columns, layout=stand_in))


def _gathered_origin(batch: Batch) -> Origin:
    """Any file may have added to these conversations, so only their content tells."""
    frames = (batch.records.drop("ordinal", strict=False), batch.messages, batch.faults)
    return Origin((), _digest(str(sorted(batch.notes.items())), *frames))


def _chosen_origin(piece: _Piece, index: pl.DataFrame) -> Origin:
    whole = piece.origin()
    return replace(whole, digest=_digest(whole.digest, index.drop("ordinal")))


def _digest(text: str, *frames: pl.DataFrame) -> str:
    digest = hashlib.sha256(text.encode(errors="replace"))
    for frame in frames:
        digest.update(str(frame.schema).encode() + frame.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def _decode(loads: Loads, lengths: Sequence[int], decoding: Decoding, index: pl.DataFrame) -> Batch:
    rows = load_chosen(loads, lengths, index["place"].cast(pl.Int64).to_numpy())
    return to_batch(rows, index.drop("place"), decoding)


def _pick(batch: Batch, index: pl.DataFrame) -> Batch:
    if len(index) < len(batch.records):
        batch = batch.keep(batch.records["row"].is_in(index["place"].implode()))
    return replace(batch, records=batch.records.with_columns(index["ordinal"]))


@dataclass(frozen=True)
class _Finish:
    """The steps that need whole conversations."""

    pause: timedelta | None
    periods: Sequence[str]
    needs_language: bool
    salt: bytes
    untyped: frozenset[str]  # the names of files such as CSV

    def __call__(
        self, decode: Callable[[pl.DataFrame], Batch], index: pl.DataFrame, corpus: str
    ) -> Batch:
        batch = self._without_stray_text(decode(index))
        times = batch.messages.drop_nulls("time").group_by("row").agg(start=pl.first("time"))
        records = batch.records.join(times, on="row", how="left", maintain_order="left")
        records = records.with_columns(
            corpus=pl.lit(corpus),
            id=pl.coalesce("id", pl.col("ordinal").cast(pl.String)),
            id_given=pl.col("id").is_not_null(),
            time=pl.coalesce("time", "start"),
            user=hash_users(records["user"], self.salt),
        )
        batch = replace(batch, records=records.drop("start"))
        if self.pause is not None and not batch.is_battles:
            batch = split_at_pauses(batch, self.pause)
        derived = {name: pl.col("time").dt.strftime(PERIODS[name]) for name in self.periods}
        if self.needs_language:
            derived["language"] = pl.lit(batch.languages)
        records = batch.records.with_columns(**derived)
        return replace(batch, records=records, extra=(*batch.extra, *self.periods))

    def _without_stray_text(self, batch: Batch) -> Batch:
        """A broken row of a table has someone's words where its id or its winner should be."""
        records = batch.records
        if batch.is_battles:
            given = pl.col("winner_given")
            is_private = pl.col("winner").is_null() & ~given.str.contains(HARMLESS_VALUE)
            records = records.with_columns(
                winner_given=pl.when(is_private).then(pl.lit(OTHER_VALUE)).otherwise(given)
            )
        if self.untyped:
            if batch.is_battles:
                is_whole = pl.col("winner").is_not_null() | pl.col("winner_given").is_null()
            else:
                spoken = batch.messages.filter(~pl.col("blank")).select("row", "role").unique()
                is_whole = pl.col("row").is_in(
                    spoken.filter(pl.col("row").is_duplicated())["row"].implode()
                )
            is_safe = (
                is_whole
                | pl.col("id").str.contains(_PLAIN_ID)
                | ~pl.col("file").is_in(self.untyped)
            )
            records = records.with_columns(
                id=pl.when(is_safe | (pl.col("id") == pl.col("file"))).then("id")
            )
        return replace(batch, records=records)
