"""Chosen and rejected responses: strings, messages, or whole transcripts."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa

from turnscope.corpus.layouts.exchanges import (
    alternating,
    are_texts,
    is_messages,
    joined,
    with_input,
    without_templates,
)
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import Flat, flatten, single
from turnscope.corpus.values.cells import Cells, as_list, is_missing, is_text
from turnscope.corpus.values.literals import parse_nested, parsed

_NESTED = r"^\s*(?:\[\s*)?\{"
_OPENS_TRANSCRIPT = r"^\s*Human: "
_SPEAKER = r"(?:^\s*|\r?\n\r?\n)(Human|Assistant):(?: |$)"
_CUT = "\U0010fffe"  # a noncharacter, which Unicode keeps for uses like this
_CONTENT = {"content", "value", "text", "parts"}


def read_ranked(fields: Fields) -> dict[str, Flat]:
    history = _spoken("user", without_templates(_prompts(fields)), fields)
    sides = {}
    for side, cells in zip("ab", _responses(fields), strict=True):
        own = _spoken("assistant", cells, fields)
        repeating = _repeating(own.messages, history.messages)
        shared = history.messages.join(repeating, on="row", how="anti", maintain_order="left")
        sides[side] = joined(Flat(shared, history.faults), own)
    return sides


def _repeating(own: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """The sides that hold the prompt themselves. One that replies first may just go on from it."""
    role = pl.col("role").str.to_lowercase()
    is_user = role.is_in(["user", "human"])
    opening = own.filter(~role.is_in(["system", "developer"]))
    opening = opening.filter(pl.col("row").is_first_distinct(), is_user)
    asked = own.filter(is_user).filter(pl.col("row").is_first_distinct())
    asked_again = asked.join(history.filter(is_user), on=["row", "text"], how="semi")
    return pl.concat([opening, asked_again]).select("row")


def _prompts(fields: Fields) -> Cells:
    return with_input(fields) if fields.has("input") else fields.cells("prompt")


def _responses(fields: Fields) -> tuple[Cells, Cells]:
    """Lists of texts on both sides are turns if they open alike, and otherwise alternatives."""
    cells = fields.cells("chosen"), fields.cells("rejected")
    if not all(map(_may_list_texts, cells)):
        return cells
    chosen, rejected = (list(as_list(side)) for side in cells)
    for row, pair in enumerate(zip(map(parsed, chosen), map(parsed, rejected), strict=False)):
        if not any(map(are_texts, pair)) or not all(isinstance(x, list) and x for x in pair):
            continue
        if pair[0][0] == pair[1][0]:
            chosen[row], rejected[row] = map(alternating, pair)
        else:
            fields.notes["alternative", ""] += len(pair[0]) + len(pair[1]) - 2
            chosen[row], rejected[row] = pair[0][0], pair[1][0]
    return chosen, rejected


def lists_alternatives(head: Fields) -> str | None:
    _responses(head)
    if not head.notes["alternative", ""]:
        return None
    chosen, rejected = (head.sources(name)[0] for name in ("chosen", "rejected"))
    return (
        f"{chosen} and {rejected} each list several alternative replies, and a battle has one on "
        f"each side. To read the first of each, add --map chosen={chosen}.0 "
        f"--map rejected={rejected}.0"
    )


def _may_list_texts(cells: Cells) -> bool:
    if is_text(cells):
        texts = pl.Series(cells).cast(pl.String)
        return bool(texts.str.contains(r"""^\[\s*["']""").all() and texts.count())
    return not _is_message_lists(cells)


def _spoken(role: str, cells: Cells, fields: Fields) -> Flat:
    """Cells that hold a list of messages, one message, the text of one, or a transcript."""
    if is_text(cells) and not pl.Series(cells).cast(pl.String).str.contains(_NESTED).any():
        flat = single(role, cells, fields.notes)
        return Flat(_split_transcripts(flat.messages, pl.lit(True)), flat.faults)
    if _is_message_lists(cells):
        return flatten(cells, fields.notes, fields.dates)
    values = as_list(cells)
    lists = [_messages(cell) for cell in values]
    plain = pl.Series([messages is None for messages in lists], dtype=pl.Boolean)
    spoken = [m or [{"role": role, "content": v}] for m, v in zip(lists, values, strict=True)]
    flat = flatten(spoken, fields.notes, fields.dates)
    return Flat(_split_transcripts(flat.messages, pl.lit(plain).gather("row")), flat.faults)


def _is_message_lists(cells: Cells) -> bool:
    item = getattr(getattr(cells, "type", None), "value_type", pa.null())
    return pa.types.is_struct(item) and not {"role", "from"}.isdisjoint(item.names)


def _messages(cell: Any) -> list[Any] | None:
    """None where the cell is a message's content. A reply may itself be JSON with a "role"."""
    value = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, str) and re.match(_NESTED, cell):
        with suppress(ValueError):
            value = parse_nested(cell)
    value = [value] if isinstance(value, Mapping) else value
    if is_missing(cell) or not is_messages(value):
        return None
    has_content = any(isinstance(m, Mapping) and not _CONTENT.isdisjoint(m) for m in value)
    return list(value) if has_content else None


def _split_transcripts(messages: pl.DataFrame, eligible: pl.Expr) -> pl.DataFrame:
    """Cut each text that opens with "Human: " at its speakers, as HH-RLHF marks them."""
    text = pl.col("text")
    is_transcript = eligible & text.str.contains(_OPENS_TRANSCRIPT)
    is_transcript &= text.str.contains(r"\n\r?\nAssistant:")
    marked = messages.with_columns(is_transcript=is_transcript)
    if not marked["is_transcript"].any():
        return messages
    cut = text.str.replace_all(_CUT, "\ufffd").str.replace_all(_SPEAKER, _CUT + "${1}:")
    turn = text.str.splitn(":", 2).struct
    turns = (
        marked.filter("is_transcript")
        .with_columns(cut.str.split(_CUT).list.slice(1))
        .explode("text")
        .with_columns(role=turn[0].str.to_lowercase(), text=turn[1])
    )
    others = marked.filter(~pl.col("is_transcript"))
    return pl.concat([others, turns]).sort("row", maintain_order=True).select(messages.columns)
