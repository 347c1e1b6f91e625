"""Pairs as TRL's preference data sets hold them: `prompt`, `chosen` and `rejected`."""

from __future__ import annotations

from typing import Literal

import polars as pl
import pyarrow as pa

from turnscope.methods.preference.pairs import Pairs

# A transcript is the standard form of pairs that do not fit in one prompt and one reply.
Form = Literal["standard", "transcript", "conversational"]
COLUMNS = ("prompt", "chosen", "rejected")
_MESSAGES = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_SPEAKERS = {"system": "System", "user": "Human", "assistant": "Assistant"}
_REPLY_OPENS = "\n\nAssistant:"


def as_trl(pairs: Pairs, votes: pl.DataFrame, form: Form) -> pa.Table:
    """A record for each of `votes`, which has a battle's `row` and its `winner`."""
    messages = _messages(pairs).join(votes, on="row", how="semi", maintain_order="left")
    role, text = pl.col("role"), pl.col("text")
    if form == "conversational":
        joined = pl.struct("role", content="text")
    elif form == "transcript":
        joined = pl.concat_str(
            pl.lit("\n\n"), role.replace_strict(_SPEAKERS), pl.lit(": "), text
        ).str.join("")
    else:
        joined = text.str.join("\n\n")

    in_prompt = pl.col("position") <= pl.col("prompt_end")
    parts = {
        "prompt": messages.filter(in_prompt, side="a"),
        **{side: messages.filter(~in_prompt, side=side) for side in "ab"},
    }
    for name, part in parts.items():
        texts = part.group_by("row").agg(joined.alias(name))
        votes = votes.join(texts, on="row", how="left", maintain_order="left")
    a_won = pl.col("winner") == "model_a"
    records = votes.select(
        "prompt",
        chosen=pl.when(a_won).then("a").otherwise("b"),
        rejected=pl.when(a_won).then("b").otherwise("a"),
    )
    if form == "transcript":
        replies = pl.col("chosen", "rejected").str.strip_prefix(_REPLY_OPENS)
        records = records.with_columns(pl.col("prompt") + _REPLY_OPENS, replies)
    kind = _MESSAGES if form == "conversational" else pa.string()
    return records.fill_null("").to_arrow().cast(pa.schema(dict.fromkeys(COLUMNS, kind)))


def _messages(pairs: Pairs) -> pl.DataFrame:
    """The turns in order, after the system prompt, so that each side ends on a reply."""
    position, role = pl.col("position"), pl.col("role")
    turns = pairs.turns.select(
        "row", "side", role.cast(pl.String), "text", position.cast(pl.Float64), "prompt_end"
    )
    is_empty = pl.when(side="a").then("empty_a").otherwise("empty_b")
    facts = pairs.facts.select("row", "empty_a", "empty_b")
    is_last = position.shift(-1).fill_null(1) == 1
    unanswered = (
        turns.join(facts, on="row", maintain_order="left")
        .filter(is_empty, role == "user", is_last | (role.shift(-1) == "user"))
        .filter(position >= pl.col("prompt_end"))
        .with_columns(position + 0.5, role=pl.lit("assistant"), text=pl.lit(""))
    )
    systems = pairs.systems.select(
        "row", "side", role=pl.lit("system"), text="system", position=0.0, prompt_end=0
    )
    parts = (part.select(turns.columns) for part in (turns, unanswered, systems))
    messages = pl.concat(parts, how="vertical_relaxed").sort("row", "side", "position")
    last_reply = pl.when(role == "assistant").then(position).max().over("row", "side")
    return messages.filter(position <= last_reply)
