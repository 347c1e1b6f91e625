"""Arrow files and streams, which is also what Feather and the `datasets` library write."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from turnscope.corpus.containers import base
from turnscope.corpus.containers.arrow_sizes import BatchSize, sizes_in_file, sizes_in_stream
from turnscope.corpus.containers.base import Chunk, Ready, Rows, Wanted, lost, numbered
from turnscope.corpus.sources.files import File
from turnscope.errors import InputError

FILE_MAGIC, STREAM_MAGIC = b"ARROW1", b"\xff\xff\xff\xff"
_DAMAGED = "the Arrow file is cut off or damaged"
_FAILURES = (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError, MemoryError)


class _Refused(NamedTuple):
    """A batch that would decode to too much. One rejected record stands for it."""

    records: int
    cause: str


_Batch: TypeAlias = "pa.RecordBatch | _Refused"


@dataclass(frozen=True)
class Arrow:
    file: File
    kind = "Arrow"

    def head(self) -> list[dict[str, Any]]:
        cause = None
        try:
            with self._open() as (_, batches):
                for batch in batches:
                    if isinstance(batch, _Refused):
                        cause = cause or f"no record can be read. The first: {batch.cause}"
                    elif len(batch):
                        return Rows.from_arrow(batch[: base.HEAD_RECORDS]).head()
        except InputError:
            raise
        except (*_FAILURES, ValueError):
            cause = _DAMAGED
        if cause:
            raise InputError(f"{self.file.name}: {cause}.")
        return []

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        done = 0
        with self._open() as (raw, batches):
            try:
                for batch in batches:
                    if isinstance(batch, _Refused):
                        yield lost(done + 1, raw.tell(), batch.cause)
                        done += max(1, batch.records)
                        continue
                    for part, size in _parts(batch, wanted):
                        yield Chunk(numbered(done + 1, part.count), size, raw.tell(), Ready(part))
                        done += part.count
            except _FAILURES:
                yield lost(done + 1, self.file.size, f"{_DAMAGED}; what follows is lost")

    @contextmanager
    def _open(self) -> Iterator[tuple[pa.NativeFile, Iterator[_Batch]]]:
        with self.file.open_native() as raw, self.file.open_native() as ahead:
            yield raw, self._batches(raw, ahead)

    def _batches(self, raw: pa.NativeFile, ahead: pa.NativeFile) -> Iterator[_Batch]:
        if raw.read(len(FILE_MAGIC)) == FILE_MAGIC:
            reader, refusals = pa.ipc.open_file(raw), map(self._refusal, sizes_in_file(ahead))
            for place in range(reader.num_record_batches):
                yield next(refusals, None) or _checked(reader.get_batch(place))
            return
        raw.seek(0)
        stream, refusals = iter(pa.ipc.open_stream(raw)), map(self._refusal, sizes_in_stream(ahead))
        while not (refused := next(refusals, None)):
            if (batch := next(stream, None)) is None:
                return
            yield _checked(batch)
        yield refused._replace(cause=f"{refused.cause}; what follows is lost")

    def _refusal(self, batch: BatchSize) -> _Refused | None:
        cause = self.file.limits.refusal("batch", *batch)
        return _Refused(batch.records, cause) if cause else None


def _parts(whole: pa.RecordBatch, wanted: Wanted) -> Iterator[tuple[Rows, int]]:
    """With their sizes. They are copies: a slice would carry the whole batch to its worker."""
    batch = whole.select([n for n, field in enumerate(whole.schema) if field.name in wanted])
    rows, size = Rows.from_arrow(batch), base.bytes_in(batch)
    step = base.rows_per_chunk(len(batch), size)
    for start in range(0, len(batch), step):
        part = rows.take(numbered(start, min(step, len(batch) - start)))
        yield part, size * part.count // len(batch)


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # the format trusts its offsets, and a wrong one ends the process
    return batch
