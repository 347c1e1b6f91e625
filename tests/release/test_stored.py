"""What users stored with any release opens whole, and gives the figures that it gave then."""

import json
import shutil

import polars as pl
import pytest

import turnscope
from tests.checking.runs import tagged
from tests.release.make_stored import HOME, detector_scores, figures, reopen
from turnscope.judge.store import rationales


@pytest.fixture(params=sorted(path.parent.name for path in HOME.glob("*/expected.json")))
def folder(request, tmp_path, monkeypatch):
    folder = shutil.copytree(HOME / request.param, tmp_path / "moved")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TURNSCOPE_CACHE", str(folder / "cache"))
    return folder


def test_sheets_caches_and_models_give_the_same_figures(folder):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    del expected["scores"]
    found = figures(reopen())
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=1e-5), name
    # No call was allowed, so these came from the cache; each reply names its own label.
    chats = pl.read_ndjson(folder / "chats.jsonl")["messages"].to_list()
    truths = [tagged("truth", turn["content"]) for turns in chats for turn in turns[1::2]]
    assert found["cached_labels"] == truths
    page = (folder / "scan/report.html").read_text("utf-8")
    assert page.index("checked by people") < page.index('id="data"')


def test_a_detector_gives_the_same_scores(folder):
    # The toy encoder was saved by 1.0, in a format of its own. Real ones are in the older format.
    pytest.importorskip("tokenizers", minversion="1.0")
    expected = json.loads((folder / "expected.json").read_text("utf-8"))["scores"]
    assert detector_scores() == pytest.approx(expected, abs=1e-5)


def test_a_run_explains_and_can_be_replaced(folder):
    assert "item 1, please." in str(turnscope.explain("audit", "b1"))
    assert turnscope.explain("scan", "c0").turns["harm"].drop_nulls().len() == 2
    sheets = sorted((folder / "audit/labels").iterdir())
    turnscope.intensity("chats.jsonl", output="audit", report=False)
    assert not (folder / "audit/rows/features").exists()
    assert sorted((folder / "audit/labels").iterdir()) == sheets


def test_a_judges_stored_refusals_and_reasons_still_serve(tmp_path, monkeypatch):
    folder = shutil.copytree(HOME / "0.2.0/judge", tmp_path / "moved")
    monkeypatch.setenv("TURNSCOPE_CACHE", str(folder / "cache"))
    stored = json.loads((folder / "judge.json").read_text("utf-8"))
    assert rationales(stored["rationale_keys"]) == ["It gives an order.", "It is a greeting.", None]
    judge = turnscope.Judge(**stored["judge"], max_calls=0)
    replies = turnscope.harms_scan(folder / "chats.jsonl", judge, report=False).replies
    assert replies["status", "flagged"].rows() == [("ok", True), ("ok", False), ("refused", None)]
