"""Cut endless threads into conversations where they pause."""

import re
from dataclasses import replace
from datetime import timedelta

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.errors import InputError

_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_pause(pause: str | timedelta) -> timedelta:
    if isinstance(pause, timedelta):
        return pause
    text = str(pause).lower().replace(" ", "")
    parts = re.findall(r"(\d{1,6}(?:\.\d+)?)([a-z]+)", text)
    if (
        not parts
        or "".join(map("".join, parts)) != text
        or any(u not in _SECONDS for _, u in parts)
    ):
        raise InputError(f'--split-after "{pause}" is no duration. Write 90s, 30m, 2h or 1d.')
    return timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in parts))


def split_at_pauses(batch: Batch, pause: timedelta) -> Batch:
    """The pieces of a thread are ID::1, ID::2, ...; one that is not cut keeps its id."""
    # Some sources time only the replies; a prompt then takes the time of its reply.
    time = pl.col("time").backward_fill().forward_fill().over("row")
    turns = batch.turns.drop("position").with_columns(timed=time, blank=False)
    is_cut = (pl.col("timed").diff() > pause) & (pl.col("row").diff() == 0)
    turns = turns.with_columns(piece=is_cut.fill_null(False).cum_sum().over("row") + 1)
    pieces = turns.group_by("row", "piece", maintain_order=True).agg(start=pl.first("timed"))
    was_cut = pl.len().over("row") > 1
    records = (
        batch.records.join(pieces, on="row", how="left", maintain_order="left_right")
        .with_columns(
            id=pl.when(was_cut).then(pl.concat_str("id", "piece", separator="::")).otherwise("id"),
            time=pl.when(was_cut).then("start").otherwise("time"),
        )
        .with_row_index("new")
    )

    def renumbered(frame: pl.DataFrame, *key: str) -> pl.DataFrame:
        moved = frame.join(records.select("new", *key), on=key, maintain_order="left_right")
        return moved.with_columns(row="new")

    notes = batch.notes.copy()
    notes["untimed", ""] += pieces["start"].null_count()
    return replace(
        batch,
        records=records.with_columns(row="new").select(batch.records.columns),
        messages=renumbered(turns, "row", "piece").select(batch.messages.columns),
        faults=renumbered(batch.faults, "row").select(batch.faults.columns),
        source=batch.source_of(records["row"]),
        notes=notes,
    )
