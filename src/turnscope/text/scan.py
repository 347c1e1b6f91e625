"""Everything that is read from a text, as one row of facts for each."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from turnscope.text import endings
from turnscope.text.blocks import read_blocks
from turnscope.text.compiled import Ints, Records, Texts
from turnscope.text.json_spans import first_json
from turnscope.text.markup import read_markup
from turnscope.text.phrases import Phrases
from turnscope.text.wording import read_wording


@dataclass(frozen=True)
class Scan:
    """`facts` has a row for each text. The rest is what some of them were read from."""

    facts: pl.DataFrame
    cues: dict[str, pl.DataFrame]
    markup: pl.Series
    lines: Records


def scan(texts: pl.Series, is_prompt: pl.Series, phrases: Phrases) -> Scan:
    """Count what is in each text. A null is an empty text, and only prompts make requests."""
    texts = texts.fill_null("")
    buffers = Texts.of(texts)
    lines, blocks = read_blocks(buffers)
    wording, prose, markup_lines = read_wording(buffers, lines, blocks)
    markup, cues = markup_lines.to_series(), phrases.find(prose, is_prompt)
    facts = pl.DataFrame(
        [
            *_columns(blocks),
            *_columns(wording),
            *_last_lines(buffers, lines, wording["last_line"]),
            *read_markup(markup),
            *(
                pl.Series(name, np.bincount(found["text"].to_numpy(), minlength=len(texts)))
                for name, found in cues.items()
            ),
            first_json(buffers, lines, blocks).alias("json"),
            texts.str.len_chars().cast(pl.Int64).alias("characters"),
            is_prompt.alias("is_prompt"),
        ]
    )
    facts = facts.with_columns(question=endings.ends_on_question(), cut_off=endings.is_cut_off())
    return Scan(facts, cues, markup, lines)


def _columns(records: Records) -> list[pl.Series]:
    return [pl.Series(name, records[name]) for name in records.dtype.names]


def _last_lines(texts: Texts, lines: Records, which: Ints) -> list[pl.Series]:
    # A blank text has line -1, the spare one at the end, which is empty.
    last = lines[which]
    copied = texts.pieces(last["start"], last["end"])
    return [copied.to_series().alias("last_text"), pl.Series("last_kind", last["kind"])]
