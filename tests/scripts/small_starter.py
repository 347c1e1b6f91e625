"""Run scripts/starter/build.py on a few rows of each set, and write into a folder of its own.

python tests/scripts/small_starter.py DATA FOLDER
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts" / "starter"))

import build
import labelled
import polars as pl
import remembering
import word_models

import examples

data, folder = map(Path, sys.argv[1:])
remembering.user_cache_path = lambda *_, **__: folder
build.FOLDER = build.risk.FOLDER = folder
build.ROUNDS = build.ROUNDS[:1]
word_models.COMMON_WORDS, word_models.ORDINARY_SENTENCES = 200, 50

few = pl.int_range(pl.len()).shuffle(seed=0)
written = examples.user_turns().filter(few.over("risk") < 8)
examples.user_turns = lambda: written
rows = labelled.training_sets(data).filter(few.over("set", "category", pl.col("harm") > 0.5) < 12)
build.save_measures(rows)
build.save_starter(rows)
build.print_left_out(rows)
