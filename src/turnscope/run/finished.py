"""Shards that are measured already: by this run, before it was stopped, or by the last one."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from turnscope.corpus.shards import Shard
from turnscope.run.resume import Snapshot
from turnscope.run.shelf import Shelf


@dataclass(frozen=True)
class Tally:
    """What one shard held. Its file is written last, and marks the shard as finished."""

    corpus: str
    position: int
    conversations: int
    notes: Sequence[tuple[str, str, int]]
    first: int  # the ordinal of its first record
    is_movable: bool  # False if ids or sides were made from the ordinals
    sizes: Mapping[str, int]  # of its staged frames in bytes, by name


@dataclass(frozen=True)
class FinishedShards:
    """This run's are in `scratch`, and the last run's on the shelf."""

    scratch: Path
    shelf: Shelf
    snapshot: Snapshot

    def key(self, shard: Shard) -> Any:
        if not self.shelf:
            return None
        origin = shard.origin()
        files = self.snapshot.key(shard.corpus, origin.files)
        return files and [files, origin.digest]

    def find(self, number: int, shard: Shard, key: Any) -> Tally | None:
        if (stored := self.shelf.get(key)) and (moved := _moved(*_unpack(stored), shard)):
            _stage(self.scratch, number, *moved)
            return moved[0]
        return _finished(self.scratch, number)

    def add(self, number: int, key: Any, tally: Tally, frames: Mapping[str, bytes]) -> None:
        _stage(self.scratch, number, tally, frames)
        if key:
            self.shelf.put(key, b"".join([_written(tally), b"\n", *frames.values()]))


def as_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def sizes_of(frames: Mapping[str, bytes]) -> dict[str, int]:
    return {name: len(data) for name, data in frames.items()}


def frame_path(scratch: Path, number: int, name: str) -> Path:
    return scratch / f"{number:08d}.{name}.arrow"


def _tally_path(scratch: Path, number: int) -> Path:
    return scratch / f"{number:08d}.json"


def _written(tally: Tally) -> bytes:
    return json.dumps(vars(tally)).encode()


def _unpack(stored: bytes) -> tuple[Tally, dict[str, bytes]]:
    stream = io.BytesIO(stored)
    tally = Tally(**json.loads(stream.readline()))
    return tally, {name: stream.read(size) for name, size in tally.sizes.items()}


def _moved(
    tally: Tally, frames: dict[str, bytes], shard: Shard
) -> tuple[Tally, dict[str, bytes]] | None:
    """A shard of the last run in its place in this one, where files before it may differ."""
    if shift := shard.first - tally.first:
        if not tally.is_movable:
            return None
        ordinal = cs.by_name("ordinal", require_all=False) + shift
        frames = {n: as_bytes(pl.read_ipc(f).with_columns(ordinal)) for n, f in frames.items()}
    moved = replace(tally, first=shard.first, position=shard.position, sizes=sizes_of(frames))
    return moved, frames


def _stage(scratch: Path, number: int, tally: Tally, frames: Mapping[str, bytes]) -> None:
    for name, data in frames.items():
        frame_path(scratch, number, name).write_bytes(data)
    _tally_path(scratch, number).write_bytes(_written(tally))


def _finished(scratch: Path, number: int) -> Tally | None:
    """None too if a crash left any of the shard's files short."""
    try:
        tally = Tally(**json.loads(_tally_path(scratch, number).read_bytes()))
        found = {name: frame_path(scratch, number, name).stat().st_size for name in tally.sizes}
    except (FileNotFoundError, ValueError):
        return None
    return tally if found == tally.sizes else None
