"""Gather conversations whose rows are scattered, holding one bucket of them at a time.

The first pass spills each batch to disk and keeps only a line per conversation, or per link where
rows point to one another. Conversations then fill buckets in order of first appearance, and a
bucket is its share of every spill. A spill that feeds many buckets is first sorted by bucket.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow as pa

from turnscope.corpus.batch import Batch, Parts, too_long
from turnscope.corpus.canonical import MEASURED
from turnscope.corpus.containers import base
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.overlaps import without_overlaps
from turnscope.corpus.records.threads import Threading

_ROW_BYTES = 200  # what a message costs beside its text
_REREADS = 3  # a spill with rows for more buckets than this is sorted
_MEASURED = f"^{MEASURED}.*$"
_SOURCE = "#source:"  # before the name of a column of Batch.source


def regroup(batches: Iterable[Batch], count: int | None = None) -> Iterator[Batch]:
    """The batches are Parts, with one threading and one limit. Gives the first `count`, or all."""
    with TemporaryDirectory(prefix="turnscope-") as folder:
        spills, lines, notes, extra, done = list[Path](), [], Notes(), dict[str, None](), 0
        for batch in batches:
            assert isinstance(batch, Parts)
            threading, most = batch.threading, batch.max_messages
            if batch.records.is_empty():
                notes += batch.notes
                continue
            rows = _rows(batch, done)
            spills.append(Path(folder, f"{len(spills)}.arrow"))
            rows.write_ipc(spills[-1])
            lines.append(_lines(rows, threading))
            done += len(batch.records)
            notes += batch.notes
            extra |= dict.fromkeys(batch.extra)
        if not spills:
            return
        buckets = _buckets(pl.concat(lines), threading, most)
        if count:
            buckets = buckets.filter(pl.col("first").rank("dense") <= count)
        place = lru_cache(maxsize=1)(partial(_placed, buckets, threading, most))
        sources: dict[int, list[Callable[[], pl.DataFrame]]] = {}
        for path, own in zip(spills, _destinations(lines, buckets, threading), strict=True):
            if len(own) > _REREADS:
                reads = _partition(path, place(path))
            else:
                reads = {bucket: partial(_share, place, path, bucket) for bucket in own}
            for bucket, read in reads.items():
                sources.setdefault(bucket, []).append(read)
        lines.clear()
        for bucket in sorted(sources):
            rows = pl.concat([read() for read in sources[bucket]], how="diagonal_relaxed")
            if len(rows):
                yield _gather(rows, threading, (*extra,), notes).within(most)
                notes = Notes()


def _key(threading: Threading) -> list[str]:
    serial = ["#serial"] if threading.facts else []
    return ["#alone", "id", *(f"#{name}" for name in threading.links), *serial]


def _rows(batch: Parts, done: int) -> pl.DataFrame:
    """One row per message, or per record that has none. A faulty row stands alone."""
    threading = batch.threading
    nameless = pl.all_horizontal(pl.col(_key(threading)[1:]).is_null())
    no_id = pl.when(nameless & threading.needs_id)
    fault = pl.coalesce("fault", no_id.then(pl.lit("the row has no conversation id")))
    ordinal = pl.col("row").cast(pl.Int64) + done
    rows = batch.conversations
    if threading.facts:
        rows = rows.with_columns(pl.when(pl.col("id").is_null()).then(ordinal).alias("#serial"))
    rows = rows.with_columns(
        pl.when(nameless | fault.is_not_null()).then(ordinal).alias("#alone"),
        *(cells.alias(_SOURCE + cells.name) for cells in batch.source),
        fault=fault,
        ordinal=ordinal,
    )
    messages = batch.messages.select("row", "role", "text", "blank", _MEASURED)
    rows = rows.join(messages, on="row", how="left", maintain_order="left_right")
    once = pl.when(pl.col("row").is_first_distinct())
    return rows.with_columns(once.then(_SOURCE + n) for n in batch.source.columns).drop("row")


def _lines(rows: pl.DataFrame, threading: Threading) -> pl.DataFrame:
    size = pl.col("text").str.len_bytes().fill_null(0).cast(pl.Int64) + _ROW_BYTES
    lines = rows.group_by(_key(threading)).agg(
        first=pl.min("ordinal"), size=size.sum(), count=pl.count("role").cast(pl.Int64)
    )
    if not threading.facts:
        return lines
    facts = rows.drop_nulls("#serial").group_by("#serial").agg(threading.facts().alias("#facts"))
    return lines.join(facts, on="#serial", how="left")


def _buckets(lines: pl.DataFrame, threading: Threading, most: int) -> pl.DataFrame:
    """Per line: its conversation's id and first row, its bucket, and whether it is too long."""
    totals = pl.min("first"), pl.sum("size", "count")
    facts = [pl.first("#facts")] if threading.facts else []
    lines = lines.group_by(_key(threading)).agg(*totals, *facts).sort("first")
    found = threading.identify(lines) if threading.identify else lines.select("id")
    found = found.rename({"id": "#id"})
    lines = lines.hstack(found)
    if threading.identify:
        whole = ["#alone", *({"#id", "#part"} & {*found.columns})]
        lines = lines.with_columns(total.over(whole) for total in totals)
    is_long = (pl.col("count") > most) & (not threading.repeats)
    size = pl.when(pl.col("first").is_first_distinct() & ~is_long).then("size").otherwise(0)
    lines = lines.sort("first").with_columns(bucket=size.cum_sum() // base.CHUNK_BYTES)
    return lines.select(*_key(threading), *found.columns, "first", "bucket", is_long.alias("#long"))


def _destinations(
    lines: Sequence[pl.DataFrame], buckets: pl.DataFrame, threading: Threading
) -> list[list[int]]:
    """For each spill, the buckets that it has rows for."""
    key = _key(threading)
    keys = pl.concat(own.select(*key, spill=pl.lit(n)) for n, own in enumerate(lines))
    pairs = keys.join(buckets.select(*key, "bucket"), on=key, nulls_equal=True)
    found: list[list[int]] = [[] for _ in lines]
    for spill, bucket in pairs.select("spill", "bucket").unique().iter_rows():
        found[spill].append(bucket)
    return found


def _placed(buckets: pl.DataFrame, threading: Threading, most: int, path: Path) -> pl.DataFrame:
    """Of a conversation that is too long only the first row goes on, to be rejected."""
    with pa.OSFile(str(path)) as file:  # Polars would copy and check every text
        rows = pl.from_arrow(pa.ipc.open_file(file).read_all(), rechunk=False)
    assert isinstance(rows, pl.DataFrame)
    return (
        rows.join(buckets, on=_key(threading), nulls_equal=True, maintain_order="left")
        .filter(~pl.col("#long") | (pl.col("ordinal") == pl.col("first")))
        .with_columns(
            id="#id", fault=pl.when("#long").then(pl.lit(too_long(most))).otherwise("fault")
        )
    )


def _share(place: Callable[[Path], pl.DataFrame], path: Path, bucket: int) -> pl.DataFrame:
    """A small share is copied, or it would keep all of the spill's text in memory."""
    rows = place(path)
    own = rows.filter(bucket=bucket)
    sizes = (frame["text"].str.len_bytes().cast(pl.Int64).sum() for frame in (own, rows))
    return own if 4 * next(sizes) > next(sizes) else pl.DataFrame(_copied(own))


def _partition(path: Path, rows: pl.DataFrame) -> dict[int, Callable[[], pl.DataFrame]]:
    parts = rows.partition_by("bucket") if len(rows) else []
    if tables := list(map(_copied, parts)):
        with pa.ipc.new_file(path, tables[0].schema) as writer:
            for table in tables:
                writer.write_batch(table.combine_chunks().to_batches()[0])
    return {part["bucket"][0]: partial(_read_slice, path, n) for n, part in enumerate(parts)}


def _copied(rows: pl.DataFrame) -> pa.Table:
    return rows.to_arrow(compat_level=pl.CompatLevel.oldest())


def _read_slice(path: Path, place: int) -> pl.DataFrame:
    with pa.OSFile(str(path)) as file:
        return pl.DataFrame(pa.Table.from_batches([pa.ipc.open_file(file).get_batch(place)]))


def _gather(
    rows: pl.DataFrame, threading: Threading, extra: tuple[str, ...], notes: Notes
) -> Batch:
    place = pl.col("first")
    if threading.overlaps:
        rows = without_overlaps(rows, notes)
        place = place * (pl.max("#again") + 1) + pl.col("#again")
    rows = rows.with_columns(row=(place.rank("dense") - 1).cast(pl.UInt32))
    source = [name for name in rows.columns if name.startswith(_SOURCE)]
    opening = pl.col("file", "record", *source).get(pl.col("ordinal").arg_min())
    places = rows.group_by("row").agg(opening).sort("row")
    rows = threading.arrange(rows, notes)

    def given(name: str, role: str) -> pl.Expr:
        """From a message of that role if one has it: an assistant's row may carry a user id too."""
        own = pl.col(name).filter(pl.col("role") == role)
        return pl.coalesce(own.drop_nulls().first(), pl.col(name).drop_nulls().first())

    records = rows.group_by("row").agg(
        pl.first("id"),
        pl.col("fault").is_null().all().alias("readable"),
        given("model", "assistant"),
        pl.col("language", "time").drop_nulls().first(),
        given("user", "user"),
        *(pl.col(name).drop_nulls().first() for name in extra),
    )
    spoken = rows.filter(pl.col("role").is_not_null(), pl.col("fault").is_null())
    faults = rows.select("row", "side", detail="fault").drop_nulls()
    return Batch(
        places.drop(source).join(records, on="row", maintain_order="left"),
        spoken.select("row", "side", "role", "text", "time", "blank", _MEASURED),
        faults.unique("row", keep="first", maintain_order=True),
        places.select(pl.col(name).alias(name.removeprefix(_SOURCE)) for name in source),
        extra=extra,
        notes=notes,
    )
