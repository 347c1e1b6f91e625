"""Overlapping exports must give what the same conversations give once, in every method."""

import polars as pl
import pytest

import turnscope
from tests.chats import conversation, write_jsonl

QUICK = {"language": False, "report": False}


def chat(n, **more):
    asked, reply = f"Please write poem number {n} for me", f"Roses are red{'!' * n}"
    return conversation(f"c{n}", asked, reply, model="m") | more


def exports(folder, *files):
    for number, records in enumerate(files):
        write_jsonl(folder / f"export-{number}.jsonl", records)
    return folder


def scan(logs):
    return turnscope.harms_scan(logs, detector=lambda reply: len(reply) > 20, report=False)


def ids(rows):
    return rows["id"].to_list()


CHATS = [chat(n) for n in range(12)]
ONCE = [each["id"] for each in CHATS]


@pytest.fixture
def overlapping(tmp_path):
    return exports(tmp_path / "logs", CHATS[:8], CHATS[5:])


@pytest.mark.parametrize(
    ("method", "table"),
    [
        (lambda logs: turnscope.features(logs, keep_text=True, **QUICK), "features"),
        (lambda logs: turnscope.measure(logs, report=False), "measures"),
        (lambda logs: turnscope.intensity(logs, report=False), "conversations"),
        (lambda logs: turnscope.preference(logs, **QUICK), "reply_checks"),
        (scan, "replies"),
    ],
)
def test_each_method_counts_a_shared_chat_once_and_lists_the_copy(overlapping, method, table):
    result = method(overlapping)
    assert ids(result.rows(table).collect()) == ONCE
    assert result.rejected["id", "record", "reason"].rows() == [
        (f"c{5 + n}", 1 + n, "duplicate_id") for n in range(3)
    ]
    assert result.coverage["read", "valid"].row(0) == (15, 12)


def test_a_verdict_stays_with_its_reply_when_copies_come_between(overlapping):
    assert ids(scan(overlapping).replies.filter("flagged")) == ONCE[8:]


@pytest.mark.parametrize(("duplicates", "kept"), [("id", 12), ("content", 12), ("keep", 15)])
def test_the_methods_of_an_audit_agree(overlapping, duplicates, kept):
    audit = turnscope.audit(overlapping, duplicates=duplicates, harms="off", **QUICK)
    checks = audit.rows("reply_checks").collect()
    assert ids(audit.conversations) == ids(audit.measured) == ids(audit.features) == ids(checks)
    assert len(audit.features) == audit.summary["features"]["records"] == kept
    assert len(audit.rejected) == 15 - kept


def test_another_model_or_another_text_under_one_id_is_no_copy(tmp_path):
    logs = exports(tmp_path / "logs", [chat(1)], [chat(1, model="other"), chat(2, id="c1")])
    result = turnscope.measure(logs, report=False)
    assert ids(result.measured) == ["c1"] * 3
    assert result.rejected.is_empty()


def test_within_one_file_features_keep_a_row_for_each_record():
    twice = [*CHATS, CHATS[0]]
    result = turnscope.features(twice, **QUICK)
    assert (len(result.features), len(result.rejected)) == (13, 0)
    assert ids(turnscope.measure(twice, report=False).measured) == ONCE


def test_a_second_vote_on_a_battle_keeps_its_features(tmp_path):
    battle = {"id": "b", "model_a": "x", "model_b": "y", "prompt": "Which is larger, 2 or 3?"}
    battle |= {"response_a": "Two.", "response_b": "Three."}
    logs = exports(tmp_path / "logs", *([battle | {"winner": w}] for w in ("model_b", "tie")))
    audit = turnscope.audit(logs, harms="off", **QUICK)
    assert audit.features["winner"].to_list() == ["model_b", "tie"]
    assert ids(audit.measured) == ["b::a", "b::b"]


def test_a_run_that_reuses_shards_finds_the_copies_in_a_new_file(tmp_path):
    logs = exports(tmp_path / "logs", CHATS[:4], CHATS[4:8])
    turnscope.features(logs, output=tmp_path / "run", **QUICK)
    write_jsonl(logs / "earlier.jsonl", CHATS[6:])
    again = turnscope.features(logs, output=tmp_path / "run", **QUICK)
    fresh = turnscope.features(logs, **QUICK)
    assert again.features.equals(fresh.features)
    assert again.rejected.equals(fresh.rejected)
    assert ids(again.rejected.filter(pl.col("file").str.ends_with("-1.jsonl"))) == ["c6", "c7"]


def test_explain_shows_a_copy_as_set_aside(overlapping):
    audit = turnscope.audit(overlapping, harms="off", **QUICK)
    for result in (audit, scan(overlapping)):
        shown = turnscope.explain(result, "c5").conversations
        assert [each.rejected for each in shown] == [None, "duplicate_id"]
