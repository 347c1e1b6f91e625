"""The turns that people have labelled, with their text, for a detector to learn from."""

from __future__ import annotations

import polars as pl

from turnscope.checking.draw import pooled, read_draws
from turnscope.checking.gather import Gathering
from turnscope.checking.options import ValidateOptions
from turnscope.checking.question import UNSURE
from turnscope.checking.store import LabelStore, fingerprint
from turnscope.checking.task import Batches
from turnscope.learning.classifier import conversation_texts, turn_texts
from turnscope.run import store
from turnscope.run.store import PLACE, TURN_PLACE
from turnscope.run.stored import StoredRun

TURNS = pl.Schema(
    {"corpus": str, "file": str, "record": int, "side": str, "id": str, "position": int}
    | dict.fromkeys(["role", "text", "previous"], str)
)
_RECORD_ID = pl.col("id").str.replace("::[ab]$", "").str.strip_prefix("#").alias("record_id")


def browsed(
    run: StoredRun, measure: str | None = None, batches: Batches | None = None
) -> pl.DataFrame:
    """The browsing labels of turns that this run has unchanged: TURNS, measure, rater, label."""
    labels = LabelStore(run.folder).browsing(measure)
    wanted = labels.select("corpus", _RECORD_ID).unique().lazy()
    tables = [] if labels.is_empty() else [run.rows(name) for name in store.row_tables(run.folder)]
    places = [
        rows.select(*PLACE, _RECORD_ID)
        .cast({name: TURNS[name] for name in PLACE})
        .join(wanted, ["corpus", "record_id"], how="semi")
        for rows in tables
        if {*PLACE, "id"} <= set(rows.collect_schema())
    ]
    turns = _turns(run, pl.concat(places).collect() if places else None, batches)
    found = turns.join(labels, ["corpus", "id", "position"], maintain_order="left_right")
    now = pl.Series([fingerprint(text) for text in found["text"]], dtype=pl.String)
    return found.filter(now == found["fingerprint"]).select(*TURNS, "measure", "rater", "label")


def labelled_turns(run: StoredRun, measure: str, batches: Batches | None = None) -> pl.DataFrame:
    """A row for each turn whose raters have a majority: TURNS, label, and whether any was blind.

    Samples favour rare verdicts and browsing favours what is interesting, so the shares of the
    labels are not those of the run.
    """
    votes = pl.concat(
        [
            _blind(run, measure, batches).with_columns(blind=True),
            browsed(run, measure, batches).drop("measure").with_columns(blind=False),
        ]
    )
    votes = votes.with_columns(pl.col("blind").any().over(TURN_PLACE))
    votes = votes.unique([*TURN_PLACE, "rater"], keep="first", maintain_order=True)
    votes = votes.filter(pl.col("label") != UNSURE.label)
    wins = 2 * pl.len().over(*TURN_PLACE, "label") > pl.len().over(TURN_PLACE)
    return votes.filter(wins).unique(TURN_PLACE).drop("rater").sort(TURN_PLACE)


def _blind(run: StoredRun, measure: str, batches: Batches | None) -> pl.DataFrame:
    draws = read_draws(run.folder)
    gathering = Gathering(run, draws, ValidateOptions())
    for labelled in gathering.in_the_run(measure):
        items = labelled.check.located(pooled(labelled.draws)).join(labelled.ratings, "item")
        votes = items.select(*TURN_PLACE, "rater", "label")
        return with_texts(run, votes, batches)
    return pl.DataFrame(schema=TURNS | {"rater": pl.String(), "label": pl.String()})


def with_texts(run: StoredRun, rows: pl.DataFrame, batches: Batches | None = None) -> pl.DataFrame:
    """Rows that name turns, with TURNS. Position 0 stands for the whole conversation."""
    turns = _turns(run, rows, batches, whole=bool((rows["position"] == 0).any()))
    return turns.join(rows, TURN_PLACE, maintain_order="left_right")


def _turns(
    run: StoredRun, places: pl.DataFrame | None, batches: Batches | None, whole: bool = False
) -> pl.DataFrame:
    """Every turn of the records at these places, or each `whole` conversation as one."""
    parts = [pl.DataFrame(schema=TURNS)]
    if places is not None and len(places):
        for batch in (batches or run.batches)(places.select(PLACE).unique()):
            threads = batch.conversations.select("row", "side", *PLACE, "id")
            if whole:
                texts = conversation_texts(batch.turns)
                texts = texts.with_columns(position=0, role=pl.lit("conversation"))
            else:
                texts = turn_texts(batch.turns)
            turns = texts.join(threads, ["row", "side"], maintain_order="left")
            parts.append(turns.select(*TURNS).cast(TURNS))
    return pl.concat(parts)
