"""Finding the phrases of cues.toml in people's turns and in replies."""

import tomllib
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl
from numpy.typing import NDArray

from turnscope.text.blocks import read_blocks
from turnscope.text.compiled import Texts
from turnscope.text.ngrams import plain_ends
from turnscope.text.phrases import REFUSAL_SENTENCES, Cue, as_prose, find_cues, read_cues
from turnscope.text.wording import read_wording

Flags = NDArray[np.bool_]
Found = dict[str, pl.DataFrame]  # by cue: `text` (an index), `place` in it and `sentence`

_CLOSING_CHARACTERS = 200


@cache
def cues(section: str) -> dict[str, Cue]:
    text = files(__package__).joinpath("cues.toml").read_text(encoding="utf-8")
    tables = tomllib.loads(text)[section]
    return read_cues(tables, [name for name in tables if name != "terms"])


def in_user_turns(plain: pl.Series) -> Found:
    """The cues in the plain ends of people's turns."""
    return find_cues(cues("user"), _a_sentence_to_a_line(plain))


def in_reply_openings(replies: pl.Series, refusal: Cue) -> Found:
    """The cues in the prose that opens each reply, read as the text features read it."""
    texts = Texts.of(replies.fill_null(""))
    _, prose, _ = read_wording(texts, *read_blocks(texts), opening=REFUSAL_SENTENCES)
    return find_cues({"refusal": refusal, **cues("reply")}, prose)


def in_reply_closings(replies: pl.Series) -> Found:
    tails = replies.fill_null("").str.tail(_CLOSING_CHARACTERS)
    likely = tails.str.contains("(?i-u)sorry|apolog").arg_true()
    plain = plain_ends(tails.gather(likely), 4 * _CLOSING_CHARACTERS)
    return {
        name: found.with_columns(text=likely.gather(found["text"]).cast(pl.Int64))
        for name, found in find_cues(cues("closing"), _a_sentence_to_a_line(plain)).items()
    }


def marked(places: NDArray[np.integer], size: int) -> Flags:
    flags = np.zeros(size, bool)
    flags[places] = True
    return flags


def _a_sentence_to_a_line(plain: pl.Series) -> Texts:
    return as_prose(plain.str.replace_many([". ", "! ", "? "], [".\n", "!\n", "?\n"]))
