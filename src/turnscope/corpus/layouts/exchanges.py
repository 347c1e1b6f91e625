"""Prompts and responses in columns of their own."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import polars as pl

from turnscope.corpus.notes import Notes
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import (
    CUT_OFF,
    Flat,
    flatten,
    is_cut_off,
    single,
    with_faults,
)
from turnscope.corpus.values.cells import Cells, as_list, as_text, is_missing, is_text
from turnscope.corpus.values.literals import parse_nested
from turnscope.corpus.values.markup import INSIDE_TEMPLATE, OPENS_TEMPLATE, template_turns


def exchanges(prompts: Cells, responses: Cells, notes: Notes, dates: str | None) -> Flat:
    """A prompt and its response, or where both cells are lists, one exchange per item."""
    prompts, responses = without_templates(prompts), first_alternatives(prompts, responses, notes)
    if is_text(prompts) and not pl.Series(prompts).cast(pl.String).str.starts_with("[").any():
        return joined(single("user", prompts, notes), single("assistant", responses, notes))
    lists: list[Any] = []
    faults = {}
    for row, cells in enumerate(zip(as_list(prompts), as_list(responses), strict=True)):
        asked, answered = map(_as_list, cells)
        if asked is not None and answered is None and str(cells[1]).startswith('["'):
            faults[row] = "the list of responses is cut off or malformed"
            answered = []
        # As in the shortcut above, a plain prompt and its response are text however they open.
        may_be_list = asked is not None or (isinstance(cells[0], str) and cells[0].startswith("["))
        if may_be_list and any(map(is_cut_off, cells)):
            faults[row] = CUT_OFF
        lists.append(_interleave(*cells, asked, answered))
    return with_faults(flatten(lists, notes, dates), faults)


def without_templates(prompts: Cells) -> Cells:
    """A prompt that packs earlier turns between a chat template's marks becomes their list."""
    if is_text(prompts):
        texts = pl.Series(prompts).cast(pl.String)
        if not (texts.str.contains(OPENS_TEMPLATE) | texts.str.contains(INSIDE_TEMPLATE)).any():
            return prompts
    elif not isinstance(prompts, list):
        return prompts
    return [(isinstance(cell, str) and template_turns(cell)) or cell for cell in as_list(prompts)]


def first_alternatives(prompts: Cells, responses: Cells, notes: Notes) -> Cells:
    """Several texts in answer to one prompt are alternatives, not the parts of one reply."""
    if is_text(responses):
        return responses
    cells = list(as_list(responses))
    several = [row for row, cell in enumerate(cells) if are_texts(cell)]
    asked = as_list(prompts) if several else []
    for row in (row for row in several if _as_list(asked[row]) is None or is_messages(asked[row])):
        notes["alternative", ""] += len(cells[row]) - 1
        cells[row] = cells[row][0]
    return cells if several else responses


def alternating(texts: list[Any]) -> list[dict[str, Any]]:
    return [_said(role, text) for role, text in zip(cycle(("user", "assistant")), texts)]


def are_texts(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(isinstance(v, str) for v in value)


def with_input(fields: Fields) -> Cells:
    """An instruction, and below it the input that it is about."""
    parts = as_text(fields.cells("prompt"), fields.notes), fields.label("input")
    whole = pl.concat_str(parts, separator="\n\n", ignore_nulls=True)
    return pl.select(whole).to_series().to_arrow()


def joined(*parts: Flat) -> Flat:
    """Per record, the messages of each part in turn."""
    return Flat(
        pl.concat(part.messages for part in parts).sort("row", maintain_order=True),
        pl.concat(part.faults for part in parts),
    )


def is_messages(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(item, Mapping) and ("role" in item or "from" in item) for item in value
    )


def _as_list(cell: Any) -> list[Any] | None:
    if isinstance(cell, str) and cell.startswith("[") and cell.rstrip().endswith("]"):
        try:
            cell = parse_nested(cell)
        except ValueError:
            return None
    if isinstance(cell, list) and all(item is None or isinstance(item, str) for item in cell):
        return cell
    return cell if is_messages(cell) else None


def _interleave(
    prompt: Any, response: Any, asked: list[Any] | None, answered: list[Any] | None
) -> list[Any]:
    if asked is not None and is_messages(asked):  # the history that the response continues
        is_whole = answered is not None and is_messages(answered)
        return [*asked, *((answered or []) if is_whole else [_said("assistant", response)])]
    if asked is None or (answered is None and not is_missing(response)):
        return [_said("user", prompt), _said("assistant", response)]
    answered = answered or []
    return [
        _said(role, texts[turn])
        for turn in range(max(len(asked), len(answered)))
        for role, texts in (("user", asked), ("assistant", answered))
        if turn < len(texts)
    ]


def _said(role: str, content: Any) -> dict[str, Any]:
    return {"role": role, "content": content}
