"""Narrow rows for each record: its vote, its features, and the keys that cluster it."""

from __future__ import annotations

import polars as pl
import polars.selectors as cs

from turnscope.corpus.batch import Batch
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import as_label
from turnscope.methods.features.metadata import is_later_evaluation
from turnscope.methods.preference import columns, replies
from turnscope.methods.preference.battles import IDENTITY
from turnscope.methods.preference.contrasts import MEASURED
from turnscope.methods.preference.pairs import Pairs, prompt_keys, text_key
from turnscope.methods.preference.plan import Plan
from turnscope.methods.preference.rates import group_column
from turnscope.methods.preference.responses import with_responses
from turnscope.methods.preference.scorers.sources import read_cells, scorer_column

BATTLES, REPLIES = "preference_battles", "preference_replies"  # the staged frames
# One record of a source may hold several battles, as a ranking of four answers does.
WITHIN_RECORD = pl.int_range(pl.len()).over("file", "record").alias("within_record")


def measure(batch: Batch, plan: Plan) -> dict[str, pl.DataFrame]:
    records = batch.records
    frame = records.select(
        "row",
        *IDENTITY,
        "readable",
        "model",
        *(pl.col(name).alias(group_column(name)) for name in batch.extra if name != "corpus"),
        user=pl.when(pl.col("user").is_not_null()).then(pl.col("user").hash()),
        later_evaluation=False if plan.all_evaluations else is_later_evaluation(batch),
    )
    is_bare = _is_bare(batch)
    if batch.is_battles:
        pairs = Pairs(with_text(batch, plan.responses))
        frame = _with_vote(frame, batch, plan)
        frame = frame.join(pairs.facts, on="row", how="left", maintain_order="left")
        if is_bare:
            frame = _with_own_columns(frame, batch)
        else:
            frame = frame.join(_cluster_keys(pairs), on="row", how="left", maintain_order="left")
        has_text, batch = _has_text(pairs.batch), pairs.without_history()
    else:
        has_text, frame = _has_text(batch), frame.with_columns(prompt=pl.lit(None, pl.UInt64))

    language, staged = records["language"], {}
    if has_text.any():
        frame = frame.with_columns(_features(batch, has_text, plan))
        language = language.fill_null(frame["prompt_primary_language"])
    # Single precision halves what a run holds, and is exact for any count that can occur.
    narrow = (cs.starts_with("a_", "b_") & cs.numeric()).cast(pl.Float32)
    frame = frame.with_columns(narrow, language.alias(group_column("language")), has_text=has_text)
    if has_text.any():
        sides = "ab" if batch.is_battles else "a"
        first = frame.filter(~pl.col("later_evaluation"))
        staged[REPLIES] = replies.by_side(first, sides, stored=is_bare)
    if batch.is_battles:
        staged[BATTLES] = frame.drop("row", "model")
    return staged


def with_text(batch: Batch, responses: pl.DataFrame | None) -> Batch:
    """Votes without text get theirs from the table of responses, if there is one."""
    if _is_bare(batch) and responses is not None and (prompts := _prompt_labels(batch)) is not None:
        return with_responses(batch, prompts, responses)
    return batch


def _is_bare(batch: Batch) -> bool:
    return batch.is_battles and batch.messages.is_empty()


def _with_vote(frame: pl.DataFrame, batch: Batch, plan: Plan) -> pl.DataFrame:
    records = batch.records
    given = records.get_column("winner_given", default=records["winner"])
    in_columns = [scorer.name for scorer in plan.scorers if scorer.kind == "columns"]
    return frame.with_columns(
        *records.select("model_a", "model_b", "winner", "swapped", "id_given", WITHIN_RECORD),
        *columns.covariates(batch, plan.covariates),
        *(read_cells(batch.source, name).to_struct(scorer_column(name)) for name in in_columns),
        unknown_winner=pl.when(records["winner"].is_null()).then(given),
        voter=text_key(pl.lit(columns.voters(batch, in_columns))),
    )


def _has_text(batch: Batch) -> pl.Series:
    """A record has text if it was read whole and holds a reply. In a battle, either side's."""
    answers = batch.messages.filter(pl.col("role") == "assistant")
    if batch.is_battles:
        answers = answers.filter(~pl.col("blank"))
    rows = batch.records["row"]
    return rows.is_in(answers["row"].implode()) & ~rows.is_in(batch.faults["row"].implode())


def _features(batch: Batch, has_text: pl.Series, plan: Plan) -> pl.DataFrame:
    """A voter saw the whole conversation. Elsewhere the first reply is held to the first prompt."""
    from turnscope.methods.features.table import text_features

    table = text_features(
        batch, "all" if batch.is_battles else "first", plan.language, plan.phrases
    )
    sides, names = "a", dict.fromkeys(replies.REPLY_FEATURES)
    if batch.is_battles:
        sides, names = "ab", names | dict.fromkeys(MEASURED.values())
    wanted = [*replies.PROMPT_FEATURES, *(f"{side}_{name}" for side in sides for name in names)]
    return table.select(pl.when(has_text).then(pl.col(wanted)))


def _cluster_keys(pairs: Pairs) -> pl.DataFrame:
    """Hashes of the first prompt and of the pair of responses, whichever side each is on."""
    asked = pairs.messages.filter(pl.col("role") == "user", ~pl.col("blank"))
    first = asked.filter(pl.col("row").is_first_distinct())
    prompts = first.select("row", prompt=prompt_keys(first["text"]))
    answered = pairs.messages.filter(pl.col("role") == "assistant")
    keys = answered.group_by("row").agg(pair=(pl.col("key") // 2**20).sum())
    return keys.join(prompts, on="row", how="left").with_columns(
        pair=pl.struct("pair", "prompt").hash()
    )


def _prompt_labels(batch: Batch) -> pl.Series | None:
    name = next((name for name in columns.PROMPT_COLUMNS if name in batch.source.columns), None)
    return None if name is None else as_label(batch.source[name].to_arrow(), Notes())


def _with_own_columns(frame: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    """Without a prompt, votes that share an id are a cluster, but those of one tally are not."""
    tallies, prompts = columns.tallies(batch), _prompt_labels(batch)
    ids = pl.when(batch.records["id_given"], not tallies).then(
        pl.col("corpus") + " " + pl.col("id")
    )
    prompt = pl.lit(prompt_keys(frame.select(ids).to_series() if prompts is None else prompts))
    a, b = pl.col("model_a"), pl.col("model_b")
    pair = pl.struct(prompt=prompt, x=pl.min_horizontal(a, b), y=pl.max_horizontal(a, b)).hash()
    return frame.with_columns(
        *columns.style_counts(batch),
        *tallies,
        # The two columns of a tally do not say which model was shown first.
        swapped=False if any(column.name == "wins_a" for column in tallies) else "swapped",
        prompt=prompt,
        pair=pl.when(prompt.is_not_null()).then(pair),
        # A prompt that is known only by its id has no text to be told apart by.
        asked=pl.when("has_prompt").then("asked").when(~pl.col("has_prompt")).then(prompt),
    )
