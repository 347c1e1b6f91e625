"""One shard's rows of features, with the counts that account for them."""

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.features import crosscheck, passthrough
from turnscope.methods.features.definitions import features_of
from turnscope.methods.features.derived import DERIVED, MIRRORED, battle_metadata
from turnscope.methods.features.metadata import is_later_evaluation, source_cells, source_metadata
from turnscope.methods.features.options import FeaturesOptions
from turnscope.methods.features.table import prefixes, text_features
from turnscope.run.store import PLACE
from turnscope.text.phrases import Phrases

ROWS, TALLY, CHECK, SOURCE = "features", "features_tally", "features_check", "features_source"
_OWN_COLUMNS = {
    *(f"{p}_{feature.name}" for p in ("prompt", "a", "b") for feature in features_of(p)),
    *(feature.name for feature in DERIVED),
    *MIRRORED,
    "outcome",
}


def measure(
    batch: Batch, given: FeaturesOptions, phrases: Phrases, *, all_columns: bool
) -> dict[str, pl.DataFrame]:
    left_out = is_later_evaluation(batch) & given.first_evaluation
    included = batch.records["readable"] & ~left_out
    measured = text_features(batch, given.turn, given.language, phrases)
    names = [f"{p}_{feature.name}" for p in prefixes(batch) for feature in features_of(p)]
    table = _identity(batch).hstack(measured.select(names))
    problems = {
        "empty_prompts": measured["prompt_word_count"] == 0,
        "empty_replies": measured.select(pl.col("^[ab]_word_count$") == 0).sum_horizontal(),
        "malformed_texts": batch.records["row"].is_in(batch.faults["row"].implode()),
        "malformed_metadata": source_metadata(batch)["malformed"] & batch.is_battles,
    }
    frames = {}
    if batch.is_battles:
        table = table.hstack(battle_metadata(batch, phrases))
        frames[CHECK] = crosscheck.ours_and_theirs(batch, included, phrases)
    if all_columns:
        frames[SOURCE] = passthrough.pack(batch.source_of(included.arg_true()), len(table))
    elif batch.is_battles:
        table = table.with_columns(c for c in source_cells(batch) if c.name not in table)
    tally = batch.records.select(
        *PLACE,
        "id",
        records=included,
        battles=included & batch.is_battles,
        later_evaluations=left_out,
        **{name: found.set(~included, None) for name, found in problems.items()},
    )
    return {ROWS: table.filter(included), TALLY: tally, **frames}


def stored_column(column: str) -> str:
    """The name under which a source's column is stored, clear of the features' own."""
    return f"source_{column}" if column in _OWN_COLUMNS else column


def _identity(batch: Batch) -> pl.DataFrame:
    """The record's place, and what its source calls it."""
    columns = [pl.col("corpus", "file", "record", "id", "model", "language", "time", "user")]
    if batch.is_battles:
        vote = pl.coalesce("winner_given", "winner").alias("winner")
        columns += [pl.col("model_a", "model_b"), vote, pl.col("winner").alias("outcome")]
    columns += [pl.col(name).alias(stored_column(name)) for name in batch.extra]
    return batch.records.select(columns)
