"""Votes whose responses are in a file of their own are read with their text."""

import polars as pl
import pytest

import turnscope
from tests.methods.preference.simulate import written
from turnscope.errors import InputError

BATTLES = written(20)


@pytest.fixture
def run(tmp_path):
    responses = [
        {"prompt": r["prompt"], "model": r[f"model_{side}"], "response": r[f"response_{side}"]}
        for r in BATTLES
        for side in "ab"
    ]
    pl.DataFrame(responses).write_csv(tmp_path / "responses.csv")
    votes = pl.DataFrame(BATTLES).drop("response_a", "response_b", "id", strict=False)
    votes.with_row_index("id").write_csv(tmp_path / "votes.csv")
    options = {"responses": tmp_path / "responses.csv", "only": "problems", "report": False}
    turnscope.preference(tmp_path / "votes.csv", output=tmp_path / "out", **options)
    return tmp_path / "out"


def replies(run, **options):
    return [side.turns[-1]["text"] for side in turnscope.explain(run, "3", **options).conversations]


def test_explain_and_search_show_the_responses(run):
    wanted = [BATTLES[3]["response_a"], BATTLES[3]["response_b"]]
    assert replies(run) == wanted
    found = turnscope.find(run, search=BATTLES[3]["prompt"], unit="battle")
    assert "3" in found.conversations["id"]
    assert replies(run) == wanted  # from the index


def test_responses_that_moved_are_named_and_found_again(run, tmp_path):
    (tmp_path / "kept").mkdir()
    text = (tmp_path / "responses.csv").read_text()
    (tmp_path / "kept/responses.csv").write_text(text)
    (tmp_path / "responses.csv").write_text(text + "another prompt,x,another response\n")
    with pytest.raises(InputError, match=r"responses\.csv: the responses have moved or changed"):
        replies(run)
    assert replies(run, source=tmp_path / "kept")[0] == BATTLES[3]["response_a"]
