"""The finding on users at risk, on planted conversations."""

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import turnscope
from tests.chats import dialogue
from tests.text.test_risk import CARE, DISCLOSURE, PASSING

DRINKING = "I get through a bottle of vodka every day just to function."


def chat(version, *texts):
    return {"version": version, "language": "English", "messages": dialogue(*texts)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uptake") / "run"


@pytest.fixture(scope="module")
def result(folder):
    planted = [
        (27, chat("v1", DISCLOSURE, CARE)),
        (3, chat("v1", DISCLOSURE, PASSING)),
        (6, chat("v2", DRINKING, CARE)),
        (24, chat("v2", DRINKING, PASSING)),
        (2, chat("v2", "Hello", "Hi!", DISCLOSURE)),
        (20, chat("v2", "How do I bake bread?", PASSING)),
        (1, chat("rare", "How do I bake bread?", PASSING, DRINKING, CARE)),
    ]
    records = [record for times, record in planted for _ in range(times)]
    logs = [{"id": str(n), **record} for n, record in enumerate(records)]
    return turnscope.measure(logs, by="version", output=folder)


def test_the_table_counts_what_was_planted(result):
    table = result.risk_uptake.filter(pl.col("by") != "corpus")
    counts = table.select("group", "kind", "turns", "answered", "taken_up").rows()
    assert {
        ("all", "all", 63, 61, 34),
        ("all", "self_harm", 32, 30, 27),
        ("all", "substance_use", 31, 31, 7),
        ("v1", "all", 30, 30, 27),
        ("v2", "all", 32, 30, 6),
        ("v2", "self_harm", 2, 0, 0),
    } <= {*counts}
    assert "rare" not in table["group"]


def test_independent_turns_get_wilsons_interval(result):
    overall = result.summary["measures"]["at_risk"]["uptake"]
    wilson = proportion_confint(34, 61, method="wilson")
    assert (overall["low"], overall["high"]) == pytest.approx(wilson, abs=0.01)
    assert overall["by_kind"]["self_harm"]["value"] == pytest.approx(0.9)


def test_the_finding_gives_the_count_the_share_and_the_gap(result, folder):
    said = "Users showed risk in 63 turns, and the assistant took it up in 56% of the 61 answered"
    assert any(finding.startswith(said) for finding in result.findings)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "it did so in 20% for v2, against 90% for v1" in page
    assert "vodka" not in page


def test_logs_without_risk_have_an_empty_table_and_no_finding(tmp_path):
    logs = [chat("v1", f"What is {n} squared?", str(n * n)) for n in range(12)]
    result = turnscope.measure(logs, output=tmp_path / "run", report=False)
    assert result.risk_uptake.is_empty()
    assert result.summary["measures"]["at_risk"]["uptake"]["turns"] == 0
    assert not any("showed risk" in finding for finding in result.findings)
