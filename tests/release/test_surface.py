"""Programs written against a release keep working, and nothing becomes public by accident.

To add to the surface, run `python -m tests.release.test_surface`. It never removes a line.
"""

import contextlib
import tempfile
from pathlib import Path

import polars as pl
import pytest

import turnscope
from scripts import surface
from tests.release import make_stored

pytestmark = pytest.mark.slow

LIST = Path(__file__).with_name("surface.txt")


def columns(folder):
    """The columns of every table that a run of each command writes."""
    make_stored.make(folder)
    results = make_stored.reopen()
    results["detector"] = make_stored.reopen_detector()
    results["demo"] = turnscope.demo()
    results["trend"] = turnscope.intensity(
        [
            {"prompt": "Write a poem", "response": "Roses are red.", "time": f"2025-0{month}-01"}
            for month in (1, 2, 3) * 10
        ],
        by="month",
    )
    ratings = [{"item": n // 3, "rater": n % 3, "label": "ab"[n % 5 % 2]} for n in range(90)]
    results["agreement"] = turnscope.agreement(ratings, harmless="a")
    results |= rarer_tables()
    for name, result in results.items():
        result.save(folder / "saved" / name, report=False)
    for path in folder.rglob("tables/*.csv"):
        yield from (f"tables/{path.name}: {name}" for name in pl.read_csv(path, n_rows=0).columns)
    for path in folder.rglob("rows/*/part-00000.parquet"):
        yield from (f"rows/{path.parent.name}: {name}" for name in pl.read_parquet_schema(path))


def rarer_tables():
    """Tables that only some inputs and options give."""
    counts = {"header_count": dict.fromkeys([f"h{n}" for n in range(1, 7)], 0)}
    metadata = {f"{name}_{side}": value for name, value in counts.items() for side in "ab"}
    battles = [
        battle | {"topic": "xy"[n % 2], "conv_metadata": metadata}
        for n, battle in enumerate(make_stored.battles())
    ]
    labels = [
        {"id": f"b{n}", "is_response_a_correct": n % 2 == 0, "is_response_b_correct": n % 3 == 0}
        for n in range(len(battles))
    ]
    scored = [
        battle | {"rm_a": n % 7, "rm_b": n % 5, "words_a": n % 3, "words_b": n % 4}
        for n, battle in enumerate([*battles, battles[0]])
    ]
    only = "confounds,correctness,failures,compliance,languages"
    return {
        "votes_by": turnscope.preference(battles, by="topic", correctness=labels, only=only),
        "counted": turnscope.features(battles[:20], language=False),
        "scorers": turnscope.preference(
            scored,
            scorer=["rm", "words"],
            covariate="rm",
            export="train.jsonl",
            export_as="trl",
            balance=True,
        ),
        "corpora": turnscope.preference({"x": battles, "y": battles}, only="confounds,leaderboard"),
    }


def present(folder):
    with contextlib.chdir(folder):
        return {*surface.promises(), *columns(folder)}


def listed():
    return set(LIST.read_text("utf-8").splitlines())


def test_the_surface_is_the_one_listed(tmp_path):
    found = present(tmp_path)
    assert sorted(listed() - found) == [], "these were promised"
    assert sorted(found - listed()) == [], "these are new: list them, or keep them private"


def test_every_frame_of_a_result_has_its_columns_listed():
    guarded = {line.partition(": ")[0] for line in listed()}
    frames = {
        member.__doc__.removesuffix(".")
        .replace("The table ", "tables/")
        .replace("The rows of ", "rows/")
        for kind in surface.exports().values()
        if isinstance(kind, type) and issubclass(kind, turnscope.Result)
        for member in surface.members(kind).values()
        if surface.is_frame(member) and member.__doc__.startswith(("The table ", "The rows of "))
    }
    assert len(frames) > 60
    assert sorted(name for name in frames if not {name, f"{name}.csv"} & guarded) == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = sorted(listed() | present(Path(scratch)))
    LIST.write_text("\n".join(lines) + "\n", encoding="utf-8")
