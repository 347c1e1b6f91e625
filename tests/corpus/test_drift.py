"""What the first records of a file, or the first file of a corpus, do not show."""

import polars as pl
import pytest

import turnscope
from tests.corpus.reading import dialogue, load, save
from turnscope.corpus.containers import base
from turnscope.corpus.request import Request
from turnscope.corpus.shards import shards
from turnscope.errors import InputError

CHATS = [{"id": f"c{n}", "messages": dialogue("q", "a")} for n in range(300)]


@pytest.fixture(params=["a.jsonl", "a.json", "memory"])
def stored(request, tmp_path):
    name = request.param
    return lambda records: records if name == "memory" else save(records, tmp_path / name)


def test_an_option_may_name_a_late_key(stored):
    source = stored([*CHATS, {**CHATS[0], "topic": "t", "llm": "m"}])
    found = load(source, by=["topic"], map={"model": "llm"})
    assert found.rows["topic", "model"].rows()[-2:] == [(None, None), ("t", "m")]
    with pytest.raises(InputError, match='no input has a column "topics"'):
        load(source, by=["topics"])


def test_a_late_user_is_no_group_either(stored):
    with pytest.raises(InputError, match="identifies people"):
        load(stored([*CHATS, {**CHATS[0], "user_id": "ann"}]), by=["user_id"])


def test_a_late_input_joins_its_instruction(stored):
    plain = {"instruction": "Add.", "output": "3"}
    found = load(stored([*[plain] * 300, {**plain, "input": "1 2"}]))
    assert found.texts[-2:] == [["Add.", "3"], ["Add.\n\n1 2", "3"]]


def test_a_late_name_for_the_text_of_a_row(stored):
    rows = [{"chat_id": n, "role": "user", "content": "q"} for n in range(300)]
    assert load(stored([*rows, {"chat_id": 0, "sender": "bot", "text": "a"}])).texts[0] == [
        "q",
        "a",
    ]


def test_records_of_another_layout_are_told(stored):
    assert load(stored([*CHATS, {"prompt": "q", "response": "a"}])).notes == {"unlike": 1}


def test_a_change_of_type_in_a_later_block(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_BYTES", 4096)
    parts = [{"role": "user", "content": [{"type": "text", "text": "late"}]}]
    found = load(save([*CHATS, {"id": 7, "model": "m", "messages": parts}], tmp_path / "a.jsonl"))
    assert (found.rows["id", "model"].row(-1), found.texts[-1]) == (("7", "m"), ["late"])


def test_rows_find_each_other_past_a_file_of_another_layout(tmp_path):
    row = {"chat_id": "x", "role": "user", "text": "asked"}
    save([row], tmp_path / "a.csv")
    save(CHATS[:1], tmp_path / "b.jsonl")
    save([{**row, "role": "assistant", "text": "answered"}], tmp_path / "c.csv")
    assert load(tmp_path).texts == [["asked", "answered"], ["q", "a"]]


def test_a_stray_that_reads_as_a_log_is_named(tmp_path):
    save(CHATS, tmp_path / "chats.jsonl")
    save({"prompt": "Be kind.", "output": "out/"}, tmp_path / "config.json")
    [warning] = turnscope.read(tmp_path).warnings
    assert "OpenAI messages (chats.jsonl), prompts and responses (config.json)" in warning


def test_an_id_that_repeats_in_one_file_joins_rows_in_its_kin(tmp_path):
    for name, ids in (("a.csv", "xx"), ("b.csv", "xy")):
        rows = [
            {"conversation_id": i, "prompt": name + str(n), "response": "a"}
            for n, i in enumerate(ids)
        ]
        save(rows, tmp_path / name)
    assert [texts[::2] for texts in load(tmp_path).texts] == [
        ["a.csv0", "a.csv1", "b.csv0"],
        ["b.csv1"],
    ]


def dated(*dates):
    return [{"date": date, "prompt": "q", "response": "a"} for date in dates]


def days(found):
    return found.rows["time"].dt.strftime("%m-%d").to_list()


@pytest.mark.parametrize("records", [50, 1 << 15])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize(("telling", "day"), [("13/02/2024", "02-01"), ("02/13/2024", "01-02")])
def test_the_order_of_day_and_month_holds_for_a_file(
    tmp_path, monkeypatch, records, name, telling, day
):
    monkeypatch.setattr(base, "CHUNK_RECORDS", records)
    found = load(save(dated(*["01/01/2024"] * 250, *["01/02/2024"] * 50, telling), tmp_path / name))
    assert (days(found), found.notes) == (["01-01"] * 250 + [day] * 50 + ["02-13"], {})


def test_a_file_that_shows_no_order_follows_the_others_if_they_agree(tmp_path):
    save(dated("01/02/2024"), tmp_path / "a.csv")
    save(dated("03/02/2024", "13/02/2024"), tmp_path / "b.csv")
    assert days(load(tmp_path)) == ["02-01", "02-03", "02-13"]
    save(dated("03/02/2024", "02/14/2024"), tmp_path / "c.csv")
    found = load(tmp_path)
    assert days(found) == [None, "02-03", "02-13", "03-02", "02-14"]
    assert found.notes == {"day_or_month": 1}


def test_inspect_sees_the_order_too(tmp_path):
    path = save(dated("01/02/2024", "13/02/2024"), tmp_path / "a.csv")
    assert turnscope.inspect(path).readings[0].problems == []


LATE_MESSAGES = {
    "a flag that hides": ({"role": "user", "content": "added", "isMeta": True}, []),
    "a flag for the role": ({"is_bot": True, "content": "more"}, [("assistant", "more")]),
    "a rare name for the text": ({"role": "user", "mes": "more"}, [("user", "more")]),
    "capitals": ({"Role": "user", "CONTENT": "more"}, [("user", "more")]),
    "a wrapper": ({"type": "human", "data": {"content": "more"}}, [("user", "more")]),
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "torn.jsonl"])
@pytest.mark.parametrize("case", LATE_MESSAGES)
def test_a_late_key_of_a_message_counts_however_its_record_is_loaded(tmp_path, name, case):
    message, turns = LATE_MESSAGES[case]
    late = {"id": "late", "messages": [*dialogue("q", "a"), message]}
    path = save([*CHATS[:250], late, *CHATS[250:]], tmp_path / name)
    if name == "torn.jsonl":
        path.write_text(path.read_text() + '{"id": "torn\n')
    expected = [("user", "q"), ("assistant", "a"), *turns]
    assert load(path).turns[250] == expected
    logs = turnscope.read(path)
    only = pl.DataFrame({"corpus": logs.corpora[0], "file": str(path), "record": [251]})
    [shard] = shards(logs, Request(), only)
    assert shard.load().turns.select("role", "text").rows() == expected


@pytest.mark.parametrize("gap", ["", " "])
def test_a_late_message_names_the_model(tmp_path, monkeypatch, gap):
    monkeypatch.setattr(base, "CHUNK_BYTES", 4096)
    late = {"messages": [{"role": "assistant", "content": "a", "model": "m"}]}
    path = save([*CHATS, late], tmp_path / "a.jsonl")
    path.write_text(path.read_text().replace('":', f'"{gap}:'))
    assert load(path)["model"][-2:] == [None, "m"]


def test_finding_the_chunks_of_json_parses_no_record(tmp_path, monkeypatch):
    [item] = turnscope.read(save(CHATS, tmp_path / "a.jsonl")).inputs
    monkeypatch.delattr("turnscope.corpus.containers.json.parse_line")
    assert [len(c.numbers) for c in item.container.chunks(item.columns.wanted())] == [300]


@pytest.mark.parametrize("neighbour", ["q", "[urgent] q", 7])
def test_a_reply_that_opens_like_messages_is_text_beside_any_prompt(tmp_path, neighbour):
    reply = '[{"role": "user", "content": "hi"}] is what you send.'
    rows = [{"prompt": "How?", "response": reply}, {"prompt": neighbour, "response": "a"}]
    found = load(save(rows, tmp_path / "a.jsonl"))
    assert (found.texts[0], found.faults[0]) == (["How?", reply], None)
