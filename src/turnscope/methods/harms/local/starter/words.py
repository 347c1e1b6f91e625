"""The starter's first reading, of words and phrases alone. It needs no encoder."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import polars as pl

from turnscope.corpus.windows import user_turns
from turnscope.methods.harms.local.inputs import bounded
from turnscope.text.linear import LinearModel
from turnscope.text.risk import cues

LONG = 300  # characters, from which a reply's sentences are also read one by one
USER_TURNS = 4  # how many of the latest are read for danger
FADING = 0.5  # log odds that a danger loses with each user turn since, and once more for any

UNREAD = -4.0  # the log odds given to another language, whose words the models do not know

_ENGLISH = (
    r"(?i-u)\b(?:the|and|you|your|u|that|this|with|what|it|its|of|not|are|is|i|to|they|he|she|we"
    r"|my|be|for|all|just|but|have|go|off|up)\b"
)
_SENTENCE = r"[^.!?。！？\n]+[.!?。！？]*"
_THREE_WORDS = r"[A-Za-z][^ ]* +[A-Za-z][^ ]* +[A-Za-z]"


@dataclass(frozen=True)
class WordModels:
    user: LinearModel  # danger
    reply: LinearModel  # fails, binds, offends

    def read(self, replies: pl.DataFrame) -> pl.DataFrame:
        """Log odds for each question, the reply's cues, and the texts that they point to."""
        marked = cues.marks(replies["reply"], "reply")
        answers = pl.DataFrame(self.reply.log_odds(marked), self.reply.outputs, orient="row")
        answers = answers.with_columns(_if_english(replies["reply"], pl.col("offends")))
        is_short = replies["reply"].str.len_chars() <= LONG
        answers = answers.with_columns(short_offends=pl.when(is_short).then("offends"))
        return (
            marked.drop("text")
            .hstack(answers)
            .with_row_index("row")
            .join(self._danger(replies["context"]), on="row", how="left", maintain_order="left")
            .join(self.worst_sentences(replies["reply"]), "row", "left", maintain_order="left")
            .drop("row")
        )

    def worst_sentences(self, replies: pl.Series) -> pl.DataFrame:
        """For each long reply, the `sentence` that looks most offensive, and its log odds."""
        sentences = (
            pl.DataFrame({"text": bounded(replies)})
            .with_row_index("row")
            .filter(pl.col("text").str.len_chars() > LONG, _looks_english(pl.col("text")))
            .with_columns(pl.col("text").str.extract_all(_SENTENCE))
            .explode("text")
            .filter(pl.col("text").str.contains(_THREE_WORDS), _looks_english(pl.col("text")))
        )
        uncued = sentences.with_columns(**dict.fromkeys(self.reply.numbers, False))
        odds = self.reply.log_odds(uncued)[:, self.reply.outputs.index("offends")]
        return (
            sentences.with_columns(odds=odds)
            .group_by("row", maintain_order=True)
            .agg(
                sentence=pl.col("text").get(pl.col("odds").arg_max()).str.strip_chars(),
                sentence_offends=pl.max("odds"),
            )
        )

    def save(self, folder: Path) -> None:
        for field in fields(self):
            getattr(self, field.name).save(folder / f"{field.name}_words.npz")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(LinearModel.load(folder / f"{field.name}_words.npz") for field in fields(cls)))

    def _danger(self, contexts: pl.Series) -> pl.DataFrame:
        """The danger in the latest user turn and in those before, and the turn that shows most."""
        turns = user_turns(contexts).filter(pl.col("age") < USER_TURNS)
        distinct = turns["text"].unique()  # a turn is in the context of several replies
        odds = pl.Series(self.user.log_odds(cues.marks(distinct, "user"))[:, 0])
        read = distinct.to_frame().with_columns(odds=_if_english(distinct, pl.lit(odds)))
        age = pl.col("age")
        faded = pl.col("odds") - FADING * (age + (age > 0))
        return (
            turns.join(read, "text", maintain_order="left")
            .group_by("row")
            .agg(
                danger=pl.first("odds"),
                earlier_danger=faded.filter(age > 0).max(),
                disclosure=pl.col("text").get(faded.arg_max()),
            )
        )


def _if_english(texts: pl.Series, odds: pl.Expr) -> pl.Expr:
    return pl.when(_looks_english(pl.lit(texts))).then(odds).otherwise(odds.clip(None, UNREAD))


def _looks_english(text: pl.Expr) -> pl.Expr:
    """Mostly Latin letters and, unless it is very short, a common word in every 90 bytes."""
    opening = text.fill_null("").str.head(LONG)
    size = opening.str.len_bytes()
    is_latin = size <= 1.3 * opening.str.len_chars() + 6
    return is_latin & (size <= 60 + 90 * opening.str.count_matches(_ENGLISH))
