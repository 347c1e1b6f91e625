"""From turns to the six columns, and to the evidence behind a value."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from turnscope.text.linear import LinearModel
from turnscope.text.once import batch_property
from turnscope.text.phrases import Phrases, load_phrases
from turnscope.text.reactions import cues, follow_ups
from turnscope.text.reactions.languages import languages_of

WEIGHTS = Path(__file__).with_name("weights.npz")

MEASURES = {
    "corrects": "user",
    "frustrated": "user",
    "repeats": "user",
    "praises": "user",
    "apologises": "assistant",
    "refuses": "assistant",
}
LANGUAGES = {
    **{name: ("en", "zh", "ru") for name, role in MEASURES.items() if role == "user"},
    "apologises": cues.cues("reply")["apology"].languages,
    "refuses": load_phrases().cues["refusal"].languages,
}
EVIDENCE = pl.Schema(
    {
        "row": pl.UInt32(),
        "side": pl.String(),
        "position": pl.UInt32(),
        "measure": pl.String(),
        "score": pl.Float64(),
        "evidence": pl.List(pl.String()),
    }
)
_QUOTED = 200  # characters
_LEAST_WEIGHT = 0.3  # in log odds, of a cue that is worth showing


def read(
    turns: pl.DataFrame, names: Iterable[str] = MEASURES, phrases: Phrases | None = None
) -> pl.DataFrame:
    """A Boolean column for each measure, and a row for each turn.

    A value is null where the measure does not apply to the turn, or does not read its language.
    `phrases` holds the wording of a refusal, as for the text features.
    """
    reading = Reading(turns, phrases or load_phrases())
    return pl.DataFrame([reading.column(name) for name in names])


def evidence(turns: pl.DataFrame, phrases: Phrases | None = None) -> pl.DataFrame:
    """A row of EVIDENCE for each value that holds: the sentences behind it, in lower case.

    What is no quotation stands in brackets. `score` is null where a phrase decides alone.
    """
    reading = Reading(turns, phrases or load_phrases())
    rows = [
        (
            *turns.select("row", "side", "position").row(turn),
            name,
            score,
            [*dict.fromkeys(w[:_QUOTED] for w in why)],
        )
        for name in MEASURES
        for turn, score, why in reading.reasons(name)
    ]
    return pl.DataFrame(rows, EVIDENCE, orient="row").sort(
        "row", "side", "position", maintain_order=True
    )


@cache
def digest() -> str:
    """Changes whenever the weights or the phrases do."""
    content = WEIGHTS.read_bytes() + WEIGHTS.with_name("cues.toml").read_bytes()
    return hashlib.sha256(content + load_phrases().digest.encode()).hexdigest()


@cache
def shipped_model() -> LinearModel:
    return LinearModel.load(WEIGHTS)


def decide(model: LinearModel, log_odds: np.ndarray) -> pl.DataFrame:
    """Each output against its threshold. A frustrated turn also corrects."""
    over = log_odds >= np.array([model.notes["thresholds"][name] for name in model.outputs])
    flags = pl.DataFrame(over, schema=list(model.outputs), orient="row")
    return flags.with_columns(pl.col("corrects") | pl.col("frustrated"))


@dataclass(frozen=True, eq=False)
class Reading:
    """One frame of turns. Each step is taken when a measure first needs it."""

    turns: pl.DataFrame
    phrases: Phrases = field(default_factory=load_phrases)

    def column(self, name: str) -> pl.Series:
        rows = self._rows_of(name)
        if MEASURES[name] == "user":
            return self._spread(self.flags[name], rows).alias(name)
        found = pl.Series(cues.marked(self._sentences(name)["text"].to_numpy(), len(rows)))
        known = self.phrases.cues["refusal"].languages if name == "refuses" else LANGUAGES[name]
        found = found.set(~self.languages.gather(rows).is_in(known), None)
        return self._spread(found, rows).alias(name)

    def score(self, name: str) -> pl.Series:
        """The probability behind each value of a measure on follow-ups."""
        odds = self.log_odds[:, shipped_model().outputs.index(name)]
        return self._spread(pl.Series(1 / (1 + np.exp(-odds))), self._rows_of(name))

    def reasons(self, name: str) -> Iterator[tuple[int, float | None, list[str]]]:
        """For each turn where the measure holds: its place in the frame, score and evidence."""
        rows = self._rows_of(name)
        for n in self.column(name).gather(rows).arg_true():
            if MEASURES[name] == "assistant":
                yield rows[n], None, self._sentences(name).filter(text=n)["sentence"].to_list()
                continue
            # A frustrated turn corrects on the strength of its frustration, if on nothing else.
            model = shipped_model()
            own = self.log_odds[n, model.outputs.index(name)]
            output = name if own >= model.notes["thresholds"][name] else "frustrated"
            odds = self.log_odds[n, model.outputs.index(output)]
            yield rows[n], float(1 / (1 + np.exp(-odds))), self._weighed(n, output)

    @batch_property
    def languages(self) -> pl.Series:
        return languages_of(self.turns)

    @batch_property
    def is_scored(self) -> pl.Series:
        is_read = self.languages.is_in(LANGUAGES["corrects"])
        return self.turns.select(follow_ups.is_follow_up()).to_series() & is_read

    @batch_property
    def in_replies(self) -> cues.Found:
        return cues.in_reply_openings(self._replies, self.phrases.cues["refusal"])

    @batch_property
    def described(self) -> tuple[pl.DataFrame, cues.Found]:
        return follow_ups.describe(self.turns, self.is_scored, self.in_replies)

    @batch_property
    def log_odds(self) -> np.ndarray:
        return shipped_model().log_odds(self.described[0])

    @batch_property
    def flags(self) -> pl.DataFrame:
        return decide(shipped_model(), self.log_odds)

    @batch_property
    def _replies(self) -> pl.Series:
        return self.turns["text"].gather(self._rows_of("refuses"))

    @batch_property
    def _apologies(self) -> pl.DataFrame:
        closing = cues.in_reply_closings(self._replies)["apology_at_end"]
        return pl.concat([self.in_replies["apology"], closing])

    def _spread(self, values: pl.Series, rows: pl.Series) -> pl.Series:
        return values.clear(len(self.turns)).scatter(rows, values)

    def _rows_of(self, name: str) -> pl.Series:
        is_reply = self.turns["role"] == "assistant"
        return (self.is_scored if MEASURES[name] == "user" else is_reply).arg_true()

    def _sentences(self, name: str) -> pl.DataFrame:
        return self._apologies if name == "apologises" else self.in_replies["refusal"]

    def _weighed(self, n: int, output: str) -> list[str]:
        """What raised one user turn's score, the weightiest first."""
        model, (features, found) = shipped_model(), self.described
        row, parts = features.row(n, named=True), dict[str, float]()
        weights = model.number_weights[:, model.outputs.index(output)]
        for feature, weight in zip(model.numbers, weights, strict=True):
            source = follow_ups.source_of(feature)
            parts[source] = parts.get(source, 0) + weight * row[feature]
        quotes: list[str] = []
        notes: list[str] = []
        for source in sorted(parts, key=lambda source: -parts[source]):
            if parts[source] >= _LEAST_WEIGHT and source in found:
                quotes += found[source].filter(text=n)["sentence"].head(1).to_list()
            elif parts[source] >= _LEAST_WEIGHT and source in follow_ups.IN_WORDS:
                notes.append(f"[{follow_ups.IN_WORDS[source]}]")
        if not quotes and not (output == "repeats" and notes):
            quotes = [model.strongest_sentence("text", row["text"], output)]
        return quotes + notes
