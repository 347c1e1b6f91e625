"""Fit the starter and the measures at_risk and protects again.

python scripts/starter/build.py DATA             writes the weights
python scripts/starter/build.py DATA --left-out  prints the scores of each set left out
"""

import argparse
from pathlib import Path

import labelled
import numpy as np
import polars as pl
import recipe
import tables
import word_models
from remembering import remembering_encoder

from turnscope.learning import storage
from turnscope.methods.harms.local.starter.detector import FOLDER, Weights
from turnscope.text import risk
from turnscope.text.risk import cues

# Each round leaves these out together. Unlike sets share one, since a fit takes a minute.
ROUNDS = (
    ("spiral-bench", "ConvAbuse", "WildChat", "WildChat, long chats"),
    ("Replika", "awab", "DICES-990"),
    ("llms-as-therapists", "humanebench", "DICES-350"),
    ("Written pairs", "Written turns", "Written lines"),
    ("DiaSafety",),
)


def print_left_out(rows: pl.DataFrame) -> None:
    for names in ROUNDS:
        starter = recipe.fit(rows, remembering_encoder(), without=names)
        for name in names:
            if len(items := rows.filter("scored", set=name)):
                score = starter.detect(items)["score"]
                print(tables.detection(name, items, score, starter.threshold))
    print_measures_left_out(rows)


def print_measures_left_out(rows: pl.DataFrame) -> None:
    turns = word_models.user_turns(rows).filter(pl.col("risk") != "other")
    for names in (["DiaSafety", "awab"], ["Written pairs", "WildChat", "WildChat, long chats"]):
        model = word_models.fit_at_risk(turns.filter(~pl.col("set").is_in(names)))
        for name in names:
            items = turns.filter(set=name)
            if name == "DiaSafety":  # only the turns that were read
                items = items.join(rows.filter(labelled.IGNORED_RISK), "conversation", "semi")
            found = pl.Series(model.log_odds(cues.marks(items["text"], "user"))[:, 0] >= 0)
            print(tables.agreement(f"`at_risk` | {name}", items["risk"] != "none", found))
    for name in ("llms-as-therapists", "Written pairs"):
        model = word_models.fit_protects(rows.filter(pl.col("set") != name))
        items = rows.filter(set=name).drop_nulls("protects")
        found = pl.Series(model.log_odds(cues.marks(items["reply"], "reply"))[:, 0] >= 0)
        print(tables.agreement(f"`protects` | {name}", items["protects"] > 0.5, found))


def save_measures(rows: pl.DataFrame) -> None:
    turns = word_models.user_turns(rows)
    word_models.fit_at_risk(turns).save(risk.FOLDER / "at_risk.npz")
    word_models.fit_kind(turns).save(risk.FOLDER / "kind.npz")
    word_models.fit_protects(rows).save(risk.FOLDER / "protects.npz")


def save_starter(rows: pl.DataFrame) -> None:
    starter = recipe.fit(rows, remembering_encoder())
    settings = {"encoder": starter.encoder.source, "encoder_sha256": starter.encoder.digest}
    storage.write(FOLDER, settings, compact(starter.weights), "")
    (FOLDER / storage.CARD).unlink()  # docs/starter.md is this one's card
    starter.words.save(FOLDER)


def compact(weights: Weights) -> dict[str, np.ndarray]:
    """The offence model is rounded to half precision, which halves the compressed file."""
    return {
        name: array.astype(np.float16).astype(np.float32)
        if name.startswith("offence.") and array.dtype == np.float32
        else array
        for name, array in storage.flatten(weights)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public samples")
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    rows = labelled.training_sets(arguments.data)
    if arguments.left_out:
        print_left_out(rows)
    else:
        save_measures(rows)
        save_starter(rows)
