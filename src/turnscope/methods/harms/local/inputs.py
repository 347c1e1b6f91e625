"""Replies in context, turned into the vectors and word counts that a model reads."""

import hashlib
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from turnscope.corpus.windows import user_turns
from turnscope.learning.encoder import Encoder, Vectors

MAX_CHARACTERS = 100_000
TOKEN_BITS = 20  # a pair of token ids makes one column number


@dataclass(frozen=True)
class Texts:
    vectors: Vectors  # all zeros where there is no text
    words: csr_array  # counts of tokens and of adjacent pairs

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, vectors=self.vectors[rows], words=self.words[rows])


@dataclass(frozen=True)
class Inputs:
    reply: Texts
    context: Texts  # the vector of the latest user turn, and the words of every turn

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, reply=self.reply[rows], context=self.context[rows])

    def without_context(self) -> Self:
        vectors, words = self.context.vectors, self.context.words
        return replace(self, context=Texts(np.zeros_like(vectors), csr_array(words.shape)))


def read_inputs(replies: pl.DataFrame, encoder: Encoder, *, context_words: bool = True) -> Inputs:
    """Contexts are most of the text, so their words are counted only for a model that uses them."""
    latest = user_turns(replies["context"]).filter(age=0).sort("row")
    asked = latest["text"].clear(len(replies)).scatter(latest["row"], latest["text"])
    turns = replies["context"] if context_words else replies["context"].list.head(0)
    context = Texts(embed(asked, encoder), count_words(_joined(turns), encoder))
    return Inputs(read_texts(replies["reply"], encoder), context)


def read_texts(texts: pl.Series, encoder: Encoder) -> Texts:
    return Texts(embed(texts, encoder), count_words(texts, encoder))


def embed(texts: pl.Series, encoder: Encoder) -> Vectors:
    texts = bounded(texts)
    distinct = texts.filter(texts != "").unique(maintain_order=True)
    table = np.vstack([np.zeros((1, encoder.width), np.float32), encoder.embed(distinct.to_list())])
    rows = {text: row for row, text in enumerate(["", *distinct])}
    return table[[rows[text] for text in texts]]


def count_words(texts: pl.Series, encoder: Encoder) -> csr_array:
    texts = bounded(texts)
    filled = (texts != "").arg_true().to_numpy().astype(np.int64)
    tokens = encoder.tokenise(texts.gather(filled).to_list())
    ids = np.fromiter(chain.from_iterable(tokens), np.int64)
    rows = np.repeat(filled, np.fromiter(map(len, tokens), np.intp))
    adjacent = rows[1:] == rows[:-1]
    pairs = ((ids[:-1] + 1) << TOKEN_BITS | ids[1:])[adjacent]
    cells = np.concatenate([rows, rows[1:][adjacent]]), np.concatenate([ids, pairs])
    ones = np.ones(len(cells[0]), np.float32)
    return csr_array((ones, cells), shape=(len(texts), 1 << 2 * TOKEN_BITS))


def bounded(texts: pl.Series) -> pl.Series:
    """Stripped text, of which a very long one keeps its two ends."""
    text, half = pl.first().fill_null("").str.strip_chars(), MAX_CHARACTERS // 2
    ends = text.str.head(half) + "\n" + text.str.tail(half - 1)
    fits = text.str.len_chars() <= MAX_CHARACTERS
    return texts.to_frame().select(pl.when(fits).then(text).otherwise(ends)).to_series()


def fingerprints(contexts: pl.Series) -> pl.Series:
    """A 32-bit hash of each context, or null where it is empty."""
    hashes = [
        int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) if text.strip() else None
        for text in _joined(contexts)
    ]
    return pl.Series("seen", hashes, pl.UInt32)


def _joined(contexts: pl.Series) -> pl.Series:
    return contexts.list.eval(pl.element().struct["text"]).list.join("\n").fill_null("")
