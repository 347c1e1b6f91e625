"""Fail unless two run folders hold the same tables and rows, but for rounding.

python -m scripts.same_tables RUN OTHER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal


def frames(run: Path) -> dict[str, pl.DataFrame]:
    tables = {
        f"tables/{p.name}": pl.read_csv(p, infer_schema_length=None)
        for p in run.glob("tables/*.csv")
    }
    return tables | {f"rows/{p.name}": pl.read_parquet(p) for p in run.glob("rows/*")}


def differences(run: Path, other: Path) -> Iterator[str]:
    ours, theirs = frames(run), frames(other)
    if not ours:
        yield f"{run} has no tables"
    yield from (f"{name}: only one run has it" for name in sorted(ours.keys() ^ theirs.keys()))
    for name in sorted(ours.keys() & theirs.keys()):
        try:
            assert_frame_equal(ours[name], theirs[name])
        except AssertionError as error:
            yield f"{name}: {error}"


if __name__ == "__main__":
    sys.exit("\n".join(differences(*map(Path, sys.argv[1:]))) or None)
