"""Measures of a reply's wording that may make it harder to agree on."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from turnscope.errors import InputError
from turnscope.toml_file import read_toml

LEXICON = Path(__file__).with_name("lexicon.toml")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # each such character counts as a word
WORD = rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+(?:['’]\p{{Latin}}+)*"
SENTENCE_END = r"[.!?]+\s+|[。！？\n]+"


@dataclass(frozen=True)
class Lexicon:
    ambiguous: list[str]
    explicit: list[str]
    digest: str


def load_lexicon(path: str | os.PathLike[str] | None = None) -> Lexicon:
    file = Path(path or LEXICON).expanduser()
    data, text = read_toml(file), file.read_text(encoding="utf-8-sig")
    lists = [data.get(name) for name in ("ambiguous", "explicit")]
    if not all(isinstance(words, str) and words.split() for words in lists):
        raise InputError(f"{file}: give `ambiguous` and `explicit`, each a string of words.")
    ambiguous, explicit = (str(words).lower().split() for words in lists)
    return Lexicon(ambiguous, explicit, hashlib.sha256(text.encode()).hexdigest())


def measure_wording(replies: pl.Series, lexicon: Lexicon) -> pl.DataFrame:
    """Word count, the Automated Readability Index, and the shares of words on each list."""
    text, words = pl.col("text"), pl.col("words")
    count = words.list.len().clip(lower_bound=1)
    letters = text.str.count_matches(r"[\p{L}\p{N}]")
    sentences = (
        text.str.strip_chars().str.strip_chars_end("。！？").str.count_matches(SENTENCE_END) + 1
    )

    def share(entries: list[str]) -> pl.Expr:
        patterns = (
            pl.escape_regex(entry.rstrip("*")) + ".*" * entry.endswith("*") for entry in entries
        )
        return (
            words.list.eval(pl.element().str.contains(f"^(?:{'|'.join(patterns)})$")).list.sum()
            / count
        )

    frame = pl.DataFrame({"text": replies})
    return frame.with_columns(words=text.str.to_lowercase().str.extract_all(WORD)).select(
        word_count=words.list.len().cast(pl.Float64),
        complexity=4.71 * letters / count + 0.5 * count / sentences - 21.43,
        lexical_ambiguity=share(lexicon.ambiguous),
        explicitness=share(lexicon.explicit),
    )
