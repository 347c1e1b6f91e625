"""Which kinds of phrase in cues.toml a user's turn or a reply holds."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
import polars as pl

from turnscope.text.ngrams import plain_ends
from turnscope.text.phrases import Cue, as_prose, find_cues, read_cues

Speaker = Literal["user", "reply"]

# Bytes read from each end. The middle of a longer turn is mostly pasted matter.
_ENDS: dict[Speaker, tuple[int, int]] = {"user": (1200, 600), "reply": (4000, 2000)}
_PLAIN = {"'": "", " - ": ", ", ". ": ".\n", "? ": "?\n", "! ": "!\n"}
# Unicode's \w would make the automata many times larger.
_SHORTHAND = {"'": "", " ~ ": " (?:[a-z0-9,]+ ){0,4}", r"\\w": "[a-z0-9]"}


@cache
def cues(speaker: Speaker) -> dict[str, Cue]:
    text = files(__package__).joinpath("cues.toml").read_text(encoding="utf-8")
    for short, meaning in _SHORTHAND.items():
        text = text.replace(short, meaning)
    book = tomllib.loads(text)
    for table in book[speaker].values():
        table["except"] = [rf"(?:{phrase})(?-u:\b)" for phrase in table.get("except", ())]
    return read_cues({"terms": book["terms"], **book[speaker]}, list(book[speaker]))


def sentences(texts: pl.Series, speaker: Speaker) -> dict[str, pl.DataFrame]:
    """For each kind, the plain sentences that hold it: `text` (an index) and `sentence`."""
    plain = plain_ends(texts, *_ENDS[speaker]).str.replace_many(_PLAIN)
    plain = plain.str.replace_all("-", " ", literal=True)  # apart, or it would hide " - "
    return find_cues(cues(speaker), as_prose(plain))


def marks(texts: pl.Series, speaker: Speaker) -> pl.DataFrame:
    """A row for each text: the `text` itself, and whether it holds each kind."""
    held = {
        name: np.bincount(found["text"].to_numpy(), minlength=len(texts)) > 0
        for name, found in sentences(texts, speaker).items()
    }
    return pl.DataFrame({"text": texts, **held})


def quotes(text: str, speaker: Speaker, kinds: list[str]) -> list[str]:
    """The phrases of these kinds in one text, spelt as the text has them."""
    found, quoted = sentences(pl.Series([text]), speaker), []
    for kind in kinds:
        for phrase in found[kind]["sentence"].str.extract(cues(speaker)[kind].pattern, 0):
            words = ("['’]?".join(word) for word in re.findall(r"[a-z0-9]+", phrase))
            as_written = re.search(r"[\W_]+".join(words), text, re.IGNORECASE)
            quoted.append(as_written[0] if as_written else phrase.strip())
    return list(dict.fromkeys(quoted))
