"""The pass over the text: load each shard once, and stage what every method measures in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import call
from typing import Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.corpus.notes import Notes, storable
from turnscope.corpus.request import Request
from turnscope.corpus.shards import Shard, shards, total_bytes
from turnscope.errors import InputError
from turnscope.run.engines import Engine
from turnscope.run.finished import FinishedShards, Tally, as_bytes, sizes_of
from turnscope.run.options import Settings
from turnscope.run.text_rows import TEXT_ROWS, pack

UNREADABLE = "unreadable"
REJECTED_COLUMNS = ("corpus", "file", "record", "id", "reason", "detail")
Measuring = Callable[[Batch], Mapping[str, pl.DataFrame]]


def measure_all(
    logs: Logs,
    request: Request,
    measure: Measuring,
    settings: Settings,
    finished: FinishedShards,
    engine: Engine,
) -> list[Tally]:
    """Shards that are already finished are passed over."""
    tallies: dict[int, Tally] = {}
    keys: dict[int, Any] = {}
    total = total_bytes(logs.inputs) or None

    def count(number: int, tally: Tally) -> None:
        tallies[number] = tally
        settings.progress("Reading", tally.position, total)

    def unfinished() -> Iterator[tuple[int, Shard]]:
        for number, shard in enumerate(shards(logs, request, spread=partial(engine.map, call))):
            key = finished.key(shard)
            if tally := finished.find(number, shard, key):
                count(number, tally)
            else:
                keys[number] = key
                yield number, shard

    settings.progress("Reading", 0, total)
    function = partial(
        measure_shard, measure=measure, strict=settings.strict, keep_text=settings.keep_text
    )
    for number, tally, frames in engine.map(function, unfinished()):
        finished.add(number, keys.pop(number), tally, frames)
        count(number, tally)
    return [tallies[number] for number in sorted(tallies)]


def measure_shard(
    task: tuple[int, Shard], measure: Measuring, *, strict: bool, keep_text: bool
) -> tuple[int, Tally, dict[str, bytes]]:
    """What every engine runs. It writes nothing, so it is safe to run again."""
    number, shard = task
    batch = shard.load()
    if strict:
        _refuse_faults(batch)
    frames = {UNREADABLE: _unreadable(batch)}
    if keep_text:
        frames[TEXT_ROWS] = pack(batch)
    frames |= measure(batch)
    notes = [(kind, value, n) for (kind, value), n in storable(batch.notes).items() if n]
    records = batch.records
    is_movable = records["id_given"].all() and not (batch.is_battles and records["swapped"].count())
    size = len(batch.conversations)
    staged = {name: as_bytes(frame) for name, frame in frames.items()}
    sizes = sizes_of(staged)
    tally = Tally(shard.corpus, shard.position, size, notes, shard.first, is_movable, sizes)
    return number, tally, staged


def sum_notes(tallies: Sequence[Tally], corpus: str) -> Notes:
    notes = Notes()
    for tally in tallies:
        if tally.corpus == corpus:
            notes.update({(kind, value): n for kind, value, n in tally.notes})
    return notes


def _unreadable(batch: Batch) -> pl.DataFrame:
    torn = batch.conversations.filter(~pl.col("readable"))
    return torn.with_columns(reason=pl.lit(UNREADABLE), detail="fault").select(REJECTED_COLUMNS)


def _refuse_faults(batch: Batch) -> None:
    faulty = batch.conversations.select("file", "record", "fault").drop_nulls("fault")
    if len(faulty):
        file, record, fault = faulty.row(0)
        raise InputError(
            f"{file}, record {record}: {fault}. Without --strict it is set aside and the rest read."
        )
