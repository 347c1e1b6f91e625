"""Files that are as the last run found them: they need no scan, and their rows no second look."""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import polars as pl

from turnscope.corpus.containers.base import Chunk, Container, Rows, Wanted
from turnscope.corpus.inputs import Input
from turnscope.corpus.logs import Logs
from turnscope.corpus.sources.files import SMALL, File
from turnscope.run.finished import as_bytes
from turnscope.run.resume import Snapshot
from turnscope.run.shelf import Shelf

_STAMP = "#stamp"
_STAMPS = pl.Schema({"corpus": pl.String, "file": pl.String, _STAMP: pl.Binary})


@dataclass(frozen=True)
class Unchanged:
    """With an empty shelf, every file is new."""

    logs: Logs
    snapshot: Snapshot
    shelf: Shelf
    skips_scans: bool  # Ray's workers may be unable to scan a file that only the driver can read

    def without_scans(self, but: pl.DataFrame | None = None) -> Logs:
        """For shards that are on the shelf or not wanted, since loading a chunk needs the scan.

        `but` has the corpus and file of records that will be loaded.
        """
        if not self.shelf or not self.skips_scans or self.logs.options.get("sample"):
            return self.logs
        loaded = set() if but is None else set(but.select("corpus", "file").unique().rows())
        inputs = []
        keys = self.snapshot.keys_with_earlier_files()
        for item, key in zip(self.logs.inputs, keys, strict=True):
            is_wanted = (item.corpus, item.source.name) in loaded
            if key and is_worth_shelving(item) and _stands_alone(item) and not is_wanted:
                item = replace(item, container=_Listed(item.container, self.shelf, ("chunks", key)))
            inputs.append(item)
        return replace(self.logs, inputs=inputs)

    def recall(
        self,
        wanted: pl.DataFrame,
        place: Sequence[str],
        work_out: Callable[[pl.DataFrame], pl.DataFrame],
        identity: Any,
    ) -> pl.DataFrame:
        """`work_out(wanted)`, which is asked only about the rows that the last run did not have.

        `wanted` numbers its rows by `n`, and the answers carry that number and no text. The
        columns in `place` tell a row within the logs, and `identity` is all else that shapes it.
        """
        if not self.shelf or wanted.is_empty():
            return work_out(wanted)
        key, entry = [*place, _STAMP], ("rows", identity)
        places = wanted.join(self._stamps, on=["corpus", "file"]).select("n", *key)
        places = places.unique(key, keep="none")
        found = []
        if stored := self.shelf.get(entry):
            found.append(places.join(pl.read_ipc(io.BytesIO(stored)), on=key).drop(key))
            wanted = wanted.join(found[0], on="n", how="anti", maintain_order="left")
        if len(wanted):
            found.append(work_out(wanted))
        answers = pl.concat(found, how="diagonal_relaxed").sort("n")
        self.shelf.put(entry, as_bytes(places.join(answers, on="n").drop("n")))
        return answers

    @cached_property
    def _stamps(self) -> pl.DataFrame:
        """For each file that has one, a stamp that differs once it, or how it is read, does."""
        rows = []
        places = self.snapshot.keys_with_earlier_files()
        for item, place in zip(self.logs.inputs, places, strict=True):
            columns, own = item.columns, self.snapshot.key(item.corpus, [item.source.name])
            if own and _stands_alone(item):
                # A chosen response's side follows from its place in the corpus.
                key = place if columns.layout.shape.ranked else own
                read = key, columns.layout.name, columns.fields, columns.dates
                stamp = hashlib.sha256(ascii(read).encode()).digest()[:12]
                rows.append((item.corpus, item.source.name, stamp))
        return pl.DataFrame(rows, _STAMPS, orient="row")


def is_worth_shelving(item: Input) -> bool:
    """A small file on a disk is quicker to read than to look up."""
    return isinstance(item.source, File) and (item.source.size > SMALL or item.source.is_remote)


def _stands_alone(item: Input) -> bool:
    """Where rows are regrouped, any file may add to a conversation."""
    return not item.columns.layout.shape.regroup


@dataclass(frozen=True)
class _Listed:
    container: Container
    shelf: Shelf
    key: Any

    @property
    def kind(self) -> str:
        return self.container.kind

    def head(self) -> list[dict[str, Any]]:
        return self.container.head()

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        if stored := self.shelf.get(self.key):
            listing = pl.read_ipc(io.BytesIO(stored))
            for n, (numbers, size, position) in enumerate(zip(*listing, strict=True)):
                load = partial(_load, self.container, wanted, n)
                yield Chunk(numbers.to_numpy(), size, position, load)
            return
        rows = []
        for chunk in self.container.chunks(wanted):
            rows.append((chunk.numbers.tolist(), chunk.size, chunk.position))
            yield chunk
        schema = pl.Schema(
            {"numbers": pl.List(pl.Int64), "size": pl.Int64(), "position": pl.Int64()}
        )
        self.shelf.put(self.key, as_bytes(pl.DataFrame(rows, schema, orient="row")))


def _load(container: Container, wanted: Wanted, n: int) -> Rows:
    return next(islice(container.chunks(wanted), n, None)).load()
