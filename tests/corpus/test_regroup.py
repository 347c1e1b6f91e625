"""Regrouping gives the same conversations however rows lie, and --limit gives their start."""

import random

import pytest

from tests.corpus.reading import dialogue, load, save
from turnscope.corpus import shards
from turnscope.corpus.containers import base


def rows(count):
    return [
        {"conversation_id": f"c{n}", "turn": turn, **said}
        for n in range(count)
        for turn, said in enumerate(dialogue(*(f"{n}.{turn} " * 20 for turn in range(4))))
    ]


def tree(n):
    reply = {"message_id": f"r{n}", "role": "assistant", "text": f"Reply {n}", "replies": []}
    prompt = {"message_id": f"p{n}", "role": "prompter", "text": f"Ask {n}", "replies": [reply]}
    return {"message_tree_id": f"t{n}", "prompt": prompt}


@pytest.fixture
def decoded(monkeypatch):
    """How many records each decoding took."""
    counts, to_batch = [], shards.to_batch

    def counting(rows, *more):
        counts.append(rows.count)
        return to_batch(rows, *more)

    monkeypatch.setattr(shards, "to_batch", counting)
    return counts


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_many_buckets_give_what_one_does(is_shuffled, tmp_path, monkeypatch):
    records = rows(20)
    if is_shuffled:
        random.Random(0).shuffle(records)
    path = save(records, tmp_path / "rows.parquet")
    whole = load(path)
    monkeypatch.setattr(base, "CHUNK_BYTES", 4000)
    for limit in (None, 7):
        found = load(path, limit=limit)
        assert (found["id"], found.turns) == (whole["id"][:limit], whole.turns[:limit])


def test_limit_decodes_only_the_first_trees(tmp_path, decoded):
    found = load(save(list(map(tree, range(300))), tmp_path / "trees.jsonl"), limit=5)
    assert found.texts == [[f"Ask {n}", f"Reply {n}"] for n in range(5)]
    assert decoded == [6]


def test_limit_counts_a_repeated_tree_once(tmp_path):
    trees = [tree(n // 3) for n in range(60)]
    assert load(save(trees, tmp_path / "trees.jsonl"), limit=4)["id"] == ["t0", "t1", "t2", "t3"]


def test_limit_stops_among_files_of_one_conversation(tmp_path, decoded, monkeypatch):
    for n in range(12):
        save(dialogue(f"Ask {n}", "Yes", "More?", "No"), tmp_path / f"{n:02}.json")
    monkeypatch.setattr(base, "CHUNK_RECORDS", 8)
    assert load(tmp_path, limit=2).texts == [[f"Ask {n}", "Yes", "More?", "No"] for n in range(2)]
    assert sum(decoded) == 12


def test_limit_waits_for_a_call_that_may_come_last(tmp_path):
    def call(*texts):
        *sent, reply = dialogue(*texts)
        return {"messages": sent, "response": {"choices": [{"message": reply}]}}

    calls = [call(f"Ask {n}", f"Reply {n}") for n in range(30)]
    calls.append(call("Ask 0", "Reply 0", "More?", "No"))
    found = load(save(calls, tmp_path / "calls.jsonl"), limit=1)
    assert found.texts == [["Ask 0", "Reply 0", "More?", "No"]]


def test_a_sample_of_lines_is_read_as_in_the_whole(tmp_path):
    """Only its lines are parsed."""
    for file in range(3):
        chats = [{"id": f"{file}-{n}", "messages": dialogue(f"Ask {n}", "Yes")} for n in range(210)]
        path = save(chats, tmp_path / f"{file}.jsonl")
        path.write_text(path.read_text().replace('9", "messages"', '9", \n\n').rstrip())
    whole, some = load(tmp_path), load(tmp_path, sample=200)
    places = [ordinal - 1 for ordinal in some["ordinal"]]
    assert some.rows.drop("row").equals(whole.rows.drop("row")[places])
    assert some.turns == [whole.turns[place] for place in places]
    assert any(some.faults)
