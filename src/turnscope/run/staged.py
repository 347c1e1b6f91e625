"""The frames that the pass staged, read back in few and even parts, however small the shards."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from turnscope.run.finished import Tally, frame_path

_PART_BYTES = 4 << 20  # compressed, of all the names together


class Staged:
    def __init__(self, folder: Path, tallies: Sequence[Tally]) -> None:
        self._folder, self._tallies = folder, tallies
        self._schemas: dict[str, list[pl.Schema]] = {}

    def parts(self, name: str) -> Iterator[pl.DataFrame]:
        """Each is of one corpus. Frames that are staged together are parted at the same shards."""
        empty = self._empty(name)
        for shards in self._runs:
            if frames := [pl.read_ipc(s[name].read_bytes()) for s in shards if name in s]:
                yield pl.concat([empty, *frames], how="diagonal_relaxed", rechunk=True)

    def scan(self, name: str) -> pl.LazyFrame:
        empty, paths = self._empty(name), self._paths(name)
        if not paths:
            return pl.LazyFrame()
        if all(schema == empty.schema for schema in self._schemas[name]):
            return pl.scan_ipc(paths, glob=False)
        scans = (pl.scan_ipc(path, glob=False) for path in paths)
        return pl.concat([empty.lazy(), *scans], how="diagonal_relaxed")

    def _empty(self, name: str) -> pl.DataFrame:
        """With the columns of every shard, in types that hold them all."""
        if name not in self._schemas:
            found = (pl.Schema(pl.read_ipc_schema(path)) for path in self._paths(name))
            self._schemas[name] = list({str(schema): schema for schema in found}.values())
        frames = [schema.to_frame() for schema in self._schemas[name]]
        return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()

    def _paths(self, name: str) -> list[Path]:
        return [shard[name] for shards in self._runs for shard in shards if name in shard]

    @cached_property
    def _runs(self) -> list[list[dict[str, Path]]]:
        """Neighbouring shards, each as its files by name."""
        runs: list[list[dict[str, Path]]] = []
        size, corpus = 0, None
        for number, tally in enumerate(self._tallies):
            if tally.corpus != corpus or size >= _PART_BYTES:
                runs.append([])
                size, corpus = 0, tally.corpus
            runs[-1].append({name: frame_path(self._folder, number, name) for name in tally.sizes})
            size += sum(tally.sizes.values())
        return runs
