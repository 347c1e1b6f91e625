"""What a method has to hand when it concludes."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.canonical import TYPED
from turnscope.corpus.logs import Logs
from turnscope.corpus.request import Request
from turnscope.corpus.shards import Shard, shards
from turnscope.corpus.values.kinds import as_typed
from turnscope.run import store
from turnscope.run.copies import DUPLICATE, Copies
from turnscope.run.disk import write_whole
from turnscope.run.engines import Engine
from turnscope.run.finished import Tally
from turnscope.run.measure import UNREADABLE
from turnscope.run.options import Settings
from turnscope.run.staged import Staged
from turnscope.run.unchanged import Unchanged

REASONS = (UNREADABLE, "empty", "no_user", "no_assistant", "too_short", DUPLICATE)
T = TypeVar("T")


def _apply(function: Callable[[Batch], T], shard: Shard) -> T:
    return function(shard.load())


def _unless_none(function: Callable[[pl.DataFrame], T], frame: pl.DataFrame | None) -> T | None:
    return None if frame is None else function(frame)


@dataclass(frozen=True)
class Workspace:
    logs: Logs
    settings: Settings
    request: Request
    tallies: Sequence[Tally]
    scratch: Path  # the staged frames
    folder: Path  # the run folder to come
    engine: Engine
    unchanged: Unchanged
    copies: Copies = field(default_factory=Copies)  # those that any method of the run sets aside

    def parts(self, name: str) -> Iterator[pl.DataFrame]:
        """What `measure` staged, in input order, all with the same columns."""
        return self._staged.parts(name)

    def staged(self, name: str) -> pl.LazyFrame:
        """The same as one lazy frame."""
        return self._staged.scan(name)

    @cached_property
    def _staged(self) -> Staged:
        return Staged(self.scratch, self.tallies)

    def discard_staged(self) -> None:
        """So that nothing of this run waits in its folder to be resumed."""
        for path in self.scratch.iterdir():
            path.unlink()
        self.unchanged.shelf.clear()

    def write_rows(self, name: str, frames: Iterable[pl.DataFrame]) -> None:
        """A --keep column of numbers or of booleans gets that type back."""
        kinds: dict[str, set[str]] = {}
        for key, kind, _ in (note for tally in self.tallies for note in tally.notes):
            if key.startswith(TYPED):
                kinds.setdefault(key.removeprefix(TYPED), set()).add(kind)

        def typed(frame: pl.DataFrame) -> pl.DataFrame:
            texts = (name for name in kinds if frame.schema.get(name) == pl.String)
            return frame.with_columns(as_typed(pl.col(name), kinds[name]) for name in texts)

        store.write_rows(self.folder, name, map(typed, frames))

    def rows(self, name: str) -> pl.LazyFrame:
        """A row table, as it was written."""
        return store.scan_rows(self.folder, name)

    def batches(self, only: pl.DataFrame | None = None) -> Iterator[Batch]:
        """Read the logs again: all of them, or the records (corpus, file, record) in `only`."""
        return (shard.load() for shard in self._shards(only))

    def map(self, function: Callable[[Batch], T], only: pl.DataFrame | None = None) -> Iterator[T]:
        """A picklable function of each of `batches`, run by the engine's workers."""
        return self.engine.map(partial(_apply, function), self._shards(only))

    def _shards(self, only: pl.DataFrame | None) -> Iterator[Shard]:
        logs = self.logs if only is None else self.unchanged.without_scans(but=only)
        return shards(logs, self.request, only)

    def spread(
        self,
        function: Callable[[pl.DataFrame], pl.DataFrame],
        frames: Iterable[pl.DataFrame],
        identity: Any,
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each frame with a costly, picklable function of it, run by the engine's workers.

        The results outlive an interruption, and serve the next run too.
        `identity` is all else that shapes them, as JSON.
        """
        waiting: deque[tuple[pl.DataFrame, Path]] = deque()

        def unfinished() -> Iterator[pl.DataFrame | None]:
            for frame in frames:
                key = json.dumps(store.plain(identity)).encode() + frame.write_ndjson().encode()
                path = self.scratch / f"{hashlib.sha256(key).hexdigest()[:32]}.arrow"
                waiting.append((frame, path))
                if earlier := self.unchanged.shelf.get(path.name):
                    write_whole(path, earlier)
                yield None if path.exists() else frame

        for result in self.engine.map(partial(_unless_none, function), unfinished()):
            frame, path = waiting.popleft()
            if result is None:
                result = pl.read_ipc(path.read_bytes())
            else:
                write_whole(path, data := result.write_ipc(None).getvalue())
                self.unchanged.shelf.put(path.name, data)
            yield frame, result

    def coverage(self) -> pl.DataFrame:
        """Per corpus: read, valid, and the count of each reason in rows/rejected."""
        read = dict.fromkeys(self.logs.corpora, 0)
        for tally in self.tallies:
            read[tally.corpus] += tally.conversations
        counts = ((pl.col("reason") == r).sum().cast(pl.Int64).alias(r) for r in REASONS)
        rejected = self.rows("rejected").group_by("corpus").agg(counts).collect()
        return (
            pl.DataFrame({"corpus": list(read), "read": list(read.values())})
            .join(rejected, on="corpus", how="left", maintain_order="left")
            .fill_null(0)
            .select(
                "corpus",
                "read",
                (pl.col("read") - pl.sum_horizontal(REASONS)).alias("valid"),
                *REASONS,
            )
        )
