"""Votes with a planted truth."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from turnscope.methods.preference.battles import Battles
from turnscope.methods.preference.votes import Votes


@dataclass
class Arena:
    frame: pl.DataFrame
    strength: np.ndarray

    @property
    def votes(self):
        return Votes(self.frame)

    @property
    def ratings(self):
        return 1000 + (self.strength - self.strength.mean()) * 400 / np.log(10)


def arena(n, *, models=30, effect=0.4, seed=0, stronger_longer=0.0, ties=0.0, repeats=1):
    """Each model has a verbosity; markdown grows with length and does not move the vote.

    With `repeats`, that many votes share one pair of responses and its hidden quality.
    """
    rng = np.random.default_rng(seed)
    strength = rng.normal(0, 0.5, models)
    verbosity = rng.normal(6, 0.4, models) + stronger_longer * strength
    pairs = n // repeats
    a = rng.integers(models, size=pairs)
    b = (a + rng.integers(1, models, size=pairs)) % models
    columns = {"prompt": np.arange(pairs)}
    for side, model in (("a", a), ("b", b)):
        tokens = np.exp(rng.normal(verbosity[model], 0.5)).astype(np.int64) + 1
        columns |= {
            f"model_{side}": np.array([f"m{i:02}" for i in range(models)])[model],
            f"{side}_token_count": tokens,
            f"{side}_header_count": rng.poisson(tokens / 300),
            f"{side}_list_item_count": rng.poisson(tokens / 80),
            f"{side}_bold_count": rng.poisson(tokens / 120),
        }
    first, second = columns["a_token_count"], columns["b_token_count"]
    length = (first - second) / (first + second)
    margin = strength[a] - strength[b] + effect * length / length.std()
    if repeats > 1:
        margin = margin + rng.normal(0, 1.5, pairs)
    each = np.repeat(np.arange(pairs), repeats)
    winner = np.where(rng.random(len(each)) < expit(margin[each]), "model_a", "model_b")
    frame = pl.DataFrame(columns)[each].with_columns(
        winner=np.where(rng.random(len(each)) < ties, "tie", winner),
        swapped=pl.lit(None, pl.Boolean),
    )
    return Arena(frame.with_row_index("row"), strength)


def tally(*results):
    """Votes from (model_a, model_b, wins of a, wins of b[, ties])."""
    rows = [
        (a, b, winner)
        for a, b, *counts in results
        for winner, count in zip(("model_a", "model_b", "tie"), counts, strict=False)
        for _ in range(count)
    ]
    schema = dict.fromkeys(["model_a", "model_b", "winner"], pl.String)
    frame = pl.DataFrame(rows, schema, orient="row")
    return Votes(frame.with_columns(swapped=pl.lit(None, pl.Boolean)).with_row_index("row"))


def swap_sides(frame, rows):
    """The same battles with the sides of `rows` exchanged."""
    other = {"model_a": "model_b", "model_b": "model_a"}
    mirror = other | {
        c: {"a": "b", "b": "a"}[c[0]] + c[1:] for c in frame.columns if c[:2] in ("a_", "b_")
    }
    chosen = pl.lit(pl.Series(rows))
    return frame.with_columns(
        *(pl.when(chosen).then(m).otherwise(c).alias(c) for c, m in mirror.items()),
        winner=pl.when(chosen).then(pl.col("winner").replace(other)).otherwise("winner"),
    )


def design(frame, features=("token", "header", "list_item", "bold")):
    """A plain design matrix for statsmodels, without the first model, and the outcomes."""
    models = sorted({*frame["model_a"], *frame["model_b"]})
    a, b = frame["model_a"].to_numpy(), frame["model_b"].to_numpy()
    columns = [(a == m).astype(float) - (b == m) for m in models[1:]]
    for name in features:
        first, second = (frame[f"{side}_{name}_count"].to_numpy() for side in "ab")
        contrast = (first - second) / np.maximum(first + second, 1)
        columns.append(contrast / np.sqrt(np.mean(contrast**2)))
    outcome = {"model_a": 1.0, "model_b": 0.0}
    return np.column_stack(columns), np.array([outcome.get(w, 0.5) for w in frame["winner"]])


def written(n, *, effect=0.6, seed=0, models=4):
    """Simulated battles with text, as records. A response has a word for every ten tokens."""
    frame = arena(n, models=models, effect=effect, seed=seed).frame
    return [
        {
            "id": f"{row['row']:05}",
            "model_a": row["model_a"],
            "model_b": row["model_b"],
            "prompt": f"What happened on day {row['row']} of the journey across the mountains?",
            "response_a": prose(row["a_token_count"] // 10 + 3),
            "response_b": prose(row["b_token_count"] // 10 + 3),
            "winner": row["winner"],
        }
        for row in frame.to_dicts()
    ]


def prose(words):
    sentence = ["they", "walked", "along", "the", "river", "until", "night", "came", "and", "then"]
    return " ".join(sentence[i % len(sentence)] for i in range(words)).capitalize() + "."


def ranked(record):
    """A battle's chosen and rejected responses."""
    sides = "ab" if record["winner"] == "model_a" else "ba"
    return [record[f"response_{side}"] for side in sides]


def longer_wins(records):
    """The wins of the response with more characters, and the battles that have one."""
    gaps = [len(chosen) - len(rejected) for chosen, rejected in map(ranked, records)]
    return sum(gap > 0 for gap in gaps), sum(gap != 0 for gap in gaps)


def judged(n, *, voters_like=0.0, models=6, seed=0):
    """Battles with token counts, and with `truth` and `length` for planting scorers.

    Voters follow the truth, and length by `voters_like` log-odds per SD. Better models write more.
    """
    rng = np.random.default_rng(seed)
    strength = np.linspace(-0.6, 0.6, models)
    a = rng.integers(models, size=n)
    b = (a + rng.integers(1, models, size=n)) % models
    first, second = (
        np.exp(rng.normal(5 + 0.3 * strength[m], 0.5)).astype(int) + 30 for m in (a, b)
    )
    length = (first - second) / (first + second)
    length /= np.sqrt(np.mean(length**2))
    truth = strength[a] - strength[b]
    return pl.DataFrame(
        {
            "id": np.arange(n),
            "model_a": [f"m{i}" for i in a],
            "model_b": [f"m{i}" for i in b],
            "winner": choose(truth + voters_like * length, seed + 1000),
            "tokens_a": first,
            "tokens_b": second,
            "truth": truth,
            "length": length,
        }
    )


def choose(log_odds, seed):
    """Winners drawn with these log-odds for A."""
    chance = expit(np.asarray(log_odds))
    won = np.random.default_rng(seed).random(len(chance)) < chance
    return pl.Series(np.where(won, "model_a", "model_b"))


def with_text(battles):
    """With responses of about the length that `tokens_a` and `tokens_b` give."""
    text = pl.lit(prose(400))
    return battles.with_columns(
        prompt=pl.format("What happened on day {} of the journey?", "id"),
        **{f"response_{s}": text.str.head(f"tokens_{s}") + f" {s}." for s in "ab"},
    ).drop("tokens_a", "tokens_b")


def other_way_round(battles):
    """The same battles, with the sides and the winner exchanged."""
    names = {
        c: c[:-1] + {"a": "b", "b": "a"}[c[-1]] for c in battles.columns if c[-2:] in ("_a", "_b")
    }
    winner = pl.col("winner").replace({"model_a": "model_b", "model_b": "model_a"})
    return battles.rename(names).with_columns(winner).select(battles.columns)


def said(result):
    return " ".join([*result.findings, *result.warnings])


def measured(battles, corpus):
    """What a run makes of `judged` battles, without the cost of reading them."""
    absent = dict.fromkeys(["user", "asked", "said_a", "said_b"], pl.lit(None, pl.UInt64))
    records = battles.select(
        *("model_a", "model_b", "winner"),
        **dict.fromkeys(["corpus", "file"], pl.lit(corpus)),
        **dict.fromkeys(["record", "prompt", "pair"], pl.col("id").cast(pl.UInt64)),
        **dict.fromkeys(["readable", "id_given"], True),
        **absent,
        id=pl.col("id").cast(pl.String),
        later_evaluation=False,
        swapped=pl.lit(None, pl.Boolean),
        unknown_winner=pl.lit(None, pl.String),
        a_token_count="tokens_a",
        b_token_count="tokens_b",
    )
    return Battles.of(records, ())
