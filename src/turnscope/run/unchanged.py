"""Files that are as the last run found them need no scan for their chunks."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from turnscope.corpus.containers.base import Chunk, Container, Rows, Wanted
from turnscope.corpus.logs import Logs
from turnscope.corpus.sources.files import SMALL
from turnscope.run.resume import Snapshot
from turnscope.run.shelf import Shelf


def without_scans(logs: Logs, snapshot: Snapshot, shelf: Shelf) -> Logs:
    """Only where the shelf will have the shards too, since loading such a chunk needs the scan."""
    if not shelf or logs.options.get("sample"):
        return logs
    inputs = []
    for item, key in zip(logs.inputs, snapshot.keys_with_earlier_files(), strict=True):
        is_large = getattr(item.source, "size", 0) > SMALL
        if key and is_large and not item.columns.layout.shape.regroup:
            item = replace(item, container=_Listed(item.container, shelf, ("chunks", key)))
        inputs.append(item)
    return replace(logs, inputs=inputs)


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
            rows.append((pl.Series(chunk.numbers), chunk.size, chunk.position))
            yield chunk
        schema = pl.Schema(
            {"numbers": pl.List(pl.Int64), "size": pl.Int64(), "position": pl.Int64()}
        )
        listing = pl.DataFrame(rows, schema, orient="row")
        self.shelf.put(self.key, listing.write_ipc(None, compression="lz4").getvalue())


def _load(container: Container, wanted: Wanted, n: int) -> Rows:
    return next(islice(container.chunks(wanted), n, None)).load()
