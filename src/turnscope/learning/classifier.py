"""A model that gives a turn or a conversation a yes, a no or a category, and its folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from turnscope.learning import storage
from turnscope.learning.card import render
from turnscope.learning.encoder import Encoder, Vectors, stored_encoder
from turnscope.stats.arrays import Floats
from turnscope.text.linear import LinearModel

YES, NO = "yes", "no"
SUBJECTS = ("user", "assistant", "any", "conversation")
_ENCODED_CHARACTERS = 1000  # from each end, which is more than the encoder reads
_ROWS_AT_ONCE = 4096  # bounds the memory that vectors take


@dataclass(frozen=True, eq=False)
class Classifier:
    """It reads frames of `text` and `previous`, as `turn_texts` and `conversation_texts` give."""

    name: str
    on: str  # one of SUBJECTS
    model: LinearModel = field(repr=False)  # its outputs are YES alone, or the categories
    threshold: float = 0.5  # the probability from which it says yes
    encoder: Encoder | None = field(default=None, repr=False)
    card: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def is_yes_no(self) -> bool:
        return self.model.outputs == (YES,)

    @property
    def digest(self) -> str:
        parts = [array.tobytes() for array in self.model.to_arrays().values()]
        return hashlib.sha256(b"".join([*parts, repr(self.threshold).encode()])).hexdigest()

    def probabilities(self, texts: pl.DataFrame) -> Floats:
        """A column for each of the model's outputs."""
        log_odds = [np.zeros((0, len(self.model.outputs)))]
        for part in texts.iter_slices(_ROWS_AT_ONCE):
            if self.encoder:
                part = part.hstack(vector_columns(embed(part["text"], self.encoder)))
            log_odds.append(self.model.log_odds(part))
        return as_probabilities(np.vstack(log_odds))

    def decide(self, probabilities: Floats) -> pl.Series:
        """Booleans, or categories."""
        if self.is_yes_no:
            return pl.Series(probabilities[:, 0] >= self.threshold)
        return pl.Series(self.model.outputs).gather(probabilities.argmax(axis=1))

    def save(self, folder: str | Path) -> Path:
        """Write the detector and its card. Neither holds any of the text that it learnt from."""
        settings = {
            "name": self.name,
            "on": self.on,
            "threshold": self.threshold,
            "card": self.card,
        }
        if self.encoder:
            settings |= {"encoder": self.encoder.source, "encoder_sha256": self.encoder.digest}
        folder = Path(folder).expanduser()
        card = render(self.name, self.card)
        storage.write(folder, settings, self.model.to_arrays(), card, storage.TURNS)
        return folder

    @classmethod
    def load(cls, path: str | Path, encoder: str | None = None) -> Self:
        """`encoder` says where a copy is of the one that it was trained with, if any."""
        folder = storage.folder_of(path)
        settings, arrays = storage.read(folder)
        with storage.refusing_damage(folder):
            found = cls(
                str(settings["name"]),
                SUBJECTS[SUBJECTS.index(settings["on"])],
                LinearModel.from_arrays(arrays, folder / storage.WEIGHTS),
                float(settings["threshold"]),
                stored_encoder(folder, settings, encoder) if "encoder" in settings else None,
                dict(settings["card"]),
            )
            if not 0 <= found.threshold <= 1:
                raise ValueError("the threshold is not between 0 and 1")
            # Fail on loading, not midway through a run.
            found.probabilities(pl.DataFrame({"text": ["Hello."], "previous": [""]}))
        return found


def as_probabilities(log_odds: Floats) -> Floats:
    """Each category was fitted against the rest, so several are scaled to sum to one."""
    if log_odds.shape[1] == 1:
        return expit(log_odds)
    return softmax(-np.logaddexp(0, -log_odds), axis=1)


def turn_texts(turns: pl.DataFrame) -> pl.DataFrame:
    """A batch's turns, with the `previous` turn's text."""
    earlier = pl.when(pl.col("position") > 1).then(pl.col("text").shift())
    return turns.with_columns(previous=earlier.fill_null(""))


def conversation_texts(turns: pl.DataFrame) -> pl.DataFrame:
    """By row and side: all that the user said as `text`, and the replies as `previous`."""

    def said_by(role: str) -> pl.Expr:
        return pl.col("text").filter(pl.col("role") == role).str.join("\n")

    grouped = turns.group_by("row", "side", maintain_order=True)
    return grouped.agg(text=said_by("user"), previous=said_by("assistant"))


def embed(texts: pl.Series, encoder: Encoder) -> Vectors:
    texts, most = texts.fill_null(""), _ENCODED_CHARACTERS
    ends = texts.str.head(most) + " " + texts.str.tail(most)
    texts = ends.zip_with(texts.str.len_chars() > 2 * most, texts)
    distinct = texts.unique().sort()
    return encoder.embed(distinct.to_list()).take(distinct.search_sorted(texts).to_numpy(), axis=0)


def vector_columns(vectors: Vectors) -> pl.DataFrame:
    names = [f"vector_{n}" for n in range(vectors.shape[1])]
    return pl.DataFrame(vectors, schema=names, orient="row")
