"""--keep-text: the turns of every record, stored so that a run no longer needs its inputs."""

from collections.abc import Iterator

import polars as pl

from turnscope.corpus.batch import BATTLE_COLUMNS, Batch
from turnscope.corpus.canonical import MEASURED
from turnscope.run.store import PLACE

TEXT_ROWS = "text"
_MEASURED = f"^{MEASURED}.*$"
_RECORDS_PER_BATCH = 4096


def pack(batch: Batch) -> pl.DataFrame:
    """One row per record, with its messages and faults as lists."""
    rows = batch.records.select(pl.exclude(_MEASURED)).with_columns(battle=batch.is_battles)
    for name, frame in (("messages", batch.messages), ("faults", batch.faults)):
        lists = frame.group_by("row").agg(pl.struct(pl.exclude("row", _MEASURED)).alias(name))
        rows = rows.join(lists, on="row", how="left", maintain_order="left")
    return rows.drop("row")


def stored_batches(rows: pl.LazyFrame, only: pl.DataFrame | None) -> Iterator[Batch]:
    if only is not None:
        wanted = only.select(PLACE).cast({"record": pl.Int64}).lazy()
        rows = rows.join(wanted, on=PLACE, how="semi", maintain_order="left")
    for chunk in rows.collect_batches(chunk_size=_RECORDS_PER_BATCH):
        runs = chunk.with_columns(run=pl.struct("corpus", "battle").rle_id())
        yield from map(_unpack, runs.partition_by("run", include_key=False))


def _unpack(rows: pl.DataFrame) -> Batch:
    rows = rows.with_row_index("row")
    messages, faults = (
        rows.select("row", name).explode(name).drop_nulls(name).unnest(name)
        for name in ("messages", "faults")
    )
    unused = ("battle", "messages", "faults", *(() if rows["battle"][0] else BATTLE_COLUMNS))
    return Batch(rows.drop(unused, strict=False), messages, faults)
