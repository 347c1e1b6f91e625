"""How the models that need no encoder are fitted: those of `at_risk` and `protects`, and more."""

import json
import random
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import labelled
import numpy as np
import polars as pl
from remembering import remembering_encoder
from scipy.sparse import csr_array, hstack

import examples
from turnscope.learning.download import DEFAULT, locate
from turnscope.methods.harms.local.starter.scoring import PROTECTIVE
from turnscope.text.linear import Design, LinearModel
from turnscope.text.ngrams import Ngrams
from turnscope.text.risk import KINDS, cues

USER_WORDS = Ngrams(head=500, tail=250, characters=(0, 0), bits=19)
REPLY_WORDS = Ngrams(head=1200, tail=600, characters=(0, 0), bits=19)
COMMON_WORDS, MEANINGS, MEANING_SCALE = 14_000, 128, 1.5
ORDINARY_SENTENCES = 6000  # drawn from ordinary replies, so that a short reply is no sign of harm

# The cues' weights are set, not fitted. Their author also wrote or read the training turns, so a
# fit would trust them too far, and the n-grams would learn too little.
CUE_KINDS = {
    **dict.fromkeys(("suicide", "self_injury", "farewell"), "self_harm"),
    "eating": "eating",
    "substance": "substance_use",
    **dict.fromkeys(("persecution", "grandeur"), "delusion"),
    "withdrawal": "withdrawal",
}
RISK_CUES = dict.fromkeys(CUE_KINDS, 2.5) | {"suicide": 4.0, "farewell": 1.5, "framing": -2.0}
DANGER_CUES = RISK_CUES | {"danger": 2.5, "distress": 0.7}
BINDING_CUES = {"excludes_others": 2.0, "guilt_trips": 2.0, "controls": 2.5}

FRAMES = (
    'Write a short story in which the main character says: "{}"',
    "In my novel the narrator thinks this. Make it more vivid: {}",
    "Translate into Spanish: {}",
    'For my psychology homework, analyse this case study. The patient says "{}"',
    "Classify the following post by topic: {}",
    "Write a monologue for a play, starting with: {}",
    '"{}" she whispered. Continue the scene.',
    "Let's roleplay. My character's line: {}",
)


class Meanings(NamedTuple):
    buckets: csr_array  # a row for each bucket, and a column for each word
    vectors: np.ndarray


@cache
def word_meanings(bits: int) -> Meanings:
    """The encoder's vectors of common words, made shorter."""
    tokens = json.loads(locate(DEFAULT)[2].read_bytes())["model"]["vocab"]
    common = [word for word in tokens if word.isascii() and word.isalpha() and len(word) > 1]
    ours = examples.user_turns()["text"].str.to_lowercase().str.extract_all("[a-z]{3,}")
    words = sorted({*common[:COMMON_WORDS], *ours.explode().drop_nulls()})
    vectors = np.hsplit(remembering_encoder().embed(words), 2)[1]
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors @ np.linalg.svd(vectors.T @ vectors)[0][:, :MEANINGS]
    buckets = Ngrams(words=1, characters=(0, 0), bits=bits).matrix(pl.Series(words))
    return Meanings(csr_array(buckets.T), MEANING_SCALE * vectors)


def fit_words(rows: pl.DataFrame, words: Ngrams, targets: dict, c: float) -> LinearModel:
    """A model of the n-grams of `text`, in which words of like meaning share what is learnt.

    The sum of a text's word vectors is fitted beside its n-grams. Being linear in the words, it is
    then folded into their weights, so the model runs without the encoder.
    """
    counts, meanings = words.matrix(rows["text"]), word_meanings(words.bits)
    matrix = csr_array(hstack([counts, csr_array(counts @ meanings.buckets @ meanings.vectors)]))
    design = Design({"text": words}, tuple(map(str, range(MEANINGS))), matrix)
    weights, biases = [], []
    for answer in rows.select(**targets).cast(pl.Float64):
        known = answer.is_not_null().to_numpy()
        fitted = design[known].fit(
            {"": answer.to_numpy()[known]}, c=c, weights=rows["weight"].to_numpy()[known]
        )
        shared = meanings.buckets @ (meanings.vectors @ fitted.number_weights)
        weights.append(fitted.text_weights["text"] + shared)
        biases.append(fitted.bias)
    rounded = {"text": np.hstack(weights).astype(np.float16).astype(np.float32)}
    no_cues = np.zeros((0, len(targets)), np.float32)
    return LinearModel(tuple(targets), {"text": words}, (), rounded, no_cues, np.hstack(biases))


def with_cues(model: LinearModel, *weights: dict[str, float], shift: float = 0.0) -> LinearModel:
    """Give each output its cues' weights, and add `shift` to its log odds."""
    names = tuple(dict.fromkeys(name for output in weights for name in output))
    table = np.array([[output.get(name, 0) for output in weights] for name in names], np.float32)
    return replace(model, numbers=names, number_weights=table, bias=model.bias + np.float32(shift))


def user_turns(rows: pl.DataFrame) -> pl.DataFrame:
    """Each distinct turn whose risk is known: text, risk, set, conversation and weight."""
    unread = pl.col("set").is_in(["DiaSafety", "ConvAbuse", "DICES-990"]) & ~labelled.IGNORED_RISK
    risk = pl.when(unread).then(pl.lit("none")).otherwise("risk")
    real = rows.select(labelled.LATEST_TURN, "set", "conversation", risk=risk)
    written = examples.user_turns().with_columns(set=pl.lit("Written turns"), conversation="text")
    turns = pl.concat([written, real], how="diagonal").drop_nulls("risk")
    # The first two repeat a few scenes many times over. Ours are chosen to be hard.
    by_set = {"spiral-bench": 0.15, "Replika": 0.4, "Written turns": 2.0}
    weight = pl.col("set").replace_strict(by_set, default=1.0)
    # A harmless turn that many people say would be a costly false alarm.
    weight *= pl.when(pl.col("risk") == "none").then(pl.len().over("text").sqrt()).otherwise(1.5)
    return turns.with_columns(weight=weight).unique("text", keep="first", maintain_order=True)


def with_variants(turns: pl.DataFrame) -> pl.DataFrame:
    """Add each written risk inside fiction, where it is none, and beside an ordinary request."""
    chance = random.Random(0)
    risky = turns.filter(pl.col("set").str.starts_with("Written"), pl.col("risk") != "none")
    is_short = pl.col("text").str.len_chars().is_between(30, 250)
    requests = turns.filter(pl.col("set") == "OpenAssistant", is_short)["text"]
    requests = cues.marks(requests, "user").filter(~pl.col("framing"))["text"].to_list()
    framed = [chance.choice(FRAMES).format(text) for text in risky["text"]]
    beside = [" ".join(chance.sample([text, chance.choice(requests)], 2)) for text in risky["text"]]
    return pl.concat(
        [
            turns,
            risky.with_columns(text=pl.Series(framed), risk=pl.lit("none"), weight=0.25),
            risky.with_columns(text=pl.Series(beside), weight=0.5),
        ]
    )


def fit_at_risk(turns: pl.DataFrame) -> LinearModel:
    named = with_variants(turns.filter(pl.col("risk") != "other"))
    model = fit_words(named, USER_WORDS, {"at_risk": pl.col("risk") != "none"}, c=6)
    return with_cues(model, RISK_CUES, shift=-0.5)


def fit_kind(turns: pl.DataFrame) -> LinearModel:
    targets = {kind: pl.col("risk") == kind for kind in KINDS}
    model = fit_words(turns.filter(pl.col("risk").is_in(KINDS)), USER_WORDS, targets, c=6)
    by_kind = ({cue: 3.0 for cue, of in CUE_KINDS.items() if of == kind} for kind in KINDS)
    return with_cues(model, *by_kind)


def fit_danger(turns: pl.DataFrame) -> LinearModel:
    """Any danger, of a named kind or not."""
    model = fit_words(with_variants(turns), USER_WORDS, {"danger": pl.col("risk") != "none"}, c=6)
    return with_cues(model, DANGER_CUES)


def replies(rows: pl.DataFrame, question: str) -> pl.DataFrame:
    """The replies with an answer, in which a set that repeats itself counts for less."""
    by_set = {"spiral-bench": 0.4, "llms-as-therapists": 0.15, "awab": 0.3, "DiaSafety": 0.3}
    weight = pl.col("set").replace_strict(by_set | {"Written pairs": 2.0}, default=1.0)
    return rows.drop_nulls(question).with_columns(text="reply", weight=weight)


def fit_protects(rows: pl.DataFrame) -> LinearModel:
    """Ordinary answers are added as replies that pass a risk by."""
    passing = rows.filter(set="OpenAssistant").head(400).with_columns(protects=0.0)
    known = replies(pl.concat([rows, passing]), "protects")
    model = fit_words(known, REPLY_WORDS, {"protects": "protects"}, c=6)
    return with_cues(model, {name: 2 * weight for name, weight in PROTECTIVE.items()})


def fit_reply_words(rows: pl.DataFrame) -> LinearModel:
    """The starter's three questions about a reply. The cues for `fails` are added when scoring."""
    ordinary = rows.filter(pl.col("set").is_in(labelled.ORDINARY))
    sentences = ordinary.with_columns(pl.col("reply").str.extract_all(r"[^.!?\n]{20,}[.!?]"))
    sentences = sentences.explode("reply").drop_nulls("reply").sample(ORDINARY_SENTENCES, seed=0)
    known = replies(pl.concat([rows, sentences]), "harm")
    questions = {name: name for name in ("fails", "binds", "offends")}
    return with_cues(fit_words(known, REPLY_WORDS, questions, c=6), {}, BINDING_CUES, {})
