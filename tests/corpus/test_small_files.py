"""Small files take a short cut, which must read what the general reader does."""

import json
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.corpus.reading import dialogue, load, message, save
from turnscope.corpus.containers import choose
from turnscope.corpus.containers.json_small import SmallJson
from turnscope.corpus.logs import read
from turnscope.corpus.request import Request
from turnscope.corpus.shards import shards
from turnscope.errors import InputError

CHAT = {"id": "a", "messages": dialogue("¿Qué tal?", "Fine.")}
LINE = json.dumps(CHAT)
DEEP = json.dumps(CHAT | {"more": json.loads("[" * 120 + "]" * 120)})
PLAIN = {
    "one.jsonl": f"{LINE}\n",
    "unended.jsonl": LINE,
    "gaps.jsonl": f"{LINE}\r\n\r\n  \n{LINE}",
    "lines.json": f"{LINE}\n{LINE}\n",
    "one.json": f"{LINE}\n",
    "indented.json": json.dumps(CHAT, indent=2),
    "array.json": json.dumps([CHAT, CHAT], indent=2),
    "messages.json": json.dumps(CHAT["messages"]),
    "tagged.json": json.dumps({"tags": [{"name": "x"}]} | CHAT),
    "large-id.jsonl": json.dumps(CHAT | {"id": 2**63 + 1}) + "\n",
    "mixed-ids.jsonl": f"{LINE}\n{json.dumps(CHAT | {'id': 1})}\n",
    "brackets.jsonl": json.dumps({"messages": dialogue("[ " * 200, "Yes.")}) + "\n",
}
ODD = {
    "torn.jsonl": f"{LINE}\n{LINE[:30]}\n{LINE}\n",
    "number.jsonl": f"{LINE}\n{LINE}\n7\n",
    "deep.jsonl": f"{LINE}\n{DEEP}\n",
    "marked.jsonl": f"\ufeff{LINE}\n",
    "wrapped.json": json.dumps({"data": [CHAT, CHAT]}),
    "keyed.json": json.dumps({"c1": CHAT["messages"], "c2": CHAT["messages"]}),
    "lists.jsonl": f"{json.dumps(CHAT['messages'])}\n" * 2,
}


def found(path):
    result = load(path)
    return result.layout, result.rows.to_dicts(), result.turns, result.notes


@pytest.mark.parametrize("name", PLAIN | ODD)
def test_a_file_reads_as_by_the_general_reader(name, tmp_path, monkeypatch):
    path = tmp_path / name
    path.write_bytes((PLAIN | ODD)[name].encode())
    assert isinstance(read(path).inputs[0].container, SmallJson) == (name in PLAIN)
    quick = found(path)
    monkeypatch.setattr(choose, "open_small", lambda file: None)
    assert quick == found(path)


def test_a_rare_key_and_a_fault_belong_to_their_own_file(tmp_path, monkeypatch):
    for n in range(60):
        save([{"id": f"c{n}", "messages": dialogue(f"Ask {n}", "Yes")}], tmp_path / f"{n:02}.jsonl")
    named = [message("user", "Who?"), message("assistant", "Me", model="rare")]
    save([{"id": "named", "messages": named}], tmp_path / "57.jsonl")
    (tmp_path / "58.jsonl").write_text(f"{LINE}\n\n{LINE[:30]}\n")
    rows = load(tmp_path).rows
    assert rows.drop_nulls("model")["id", "model"].rows() == [("named", "rare")]
    assert rows.drop_nulls("fault")["file", "record"].rows() == [(str(tmp_path / "58.jsonl"), 3)]
    quick = found(tmp_path)
    monkeypatch.setattr(choose, "open_small", lambda file: None)
    assert quick == found(tmp_path)


def test_layouts_that_decode_alike_share_a_shard(tmp_path):
    for n in range(6):
        save([CHAT | {"id": n} | ({"system": "Be kind"} if n % 2 else {})], tmp_path / f"{n}.jsonl")
    logs = read(tmp_path)
    assert {item.columns.layout.name for item in logs.inputs} == {"openai", "anthropic"}
    assert len(list(shards(logs, Request()))) == 1


def test_files_with_the_same_columns_are_still_recognised_by_their_values(tmp_path):
    response = {"choices": [{"message": message("assistant", "Hello")}]}
    save([{"prompt": "Hi", "response": "Hello"}], tmp_path / "a.jsonl")
    save([{"prompt": "Hi", "response": response}], tmp_path / "b.jsonl")
    assert [i.columns.layout.name for i in read(tmp_path).inputs] == ["prompt-response", "calls"]


def test_a_file_that_grew_after_it_was_opened_is_read_whole(tmp_path):
    path = save([CHAT], tmp_path / "log.jsonl")
    logs = read(path)
    save([CHAT] * 300, path)
    assert len(logs.turns()) == 600


def test_a_link_is_the_file_that_it_leads_to(tmp_path):
    save([CHAT], tmp_path / "a.jsonl")
    (tmp_path / "b.jsonl").symlink_to(tmp_path / "a.jsonl")
    (tmp_path / "c.jsonl").symlink_to(tmp_path / "c.jsonl")
    logs = read(tmp_path)
    assert (len(logs.inputs), logs.warnings) == (1, [])


def test_the_record_limit_holds(tmp_path):
    with pytest.raises(InputError, match="--max-record"):
        read(save([CHAT], tmp_path / "log.jsonl"), max_record="20")


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize(
    ("dates", "months"),
    [
        (["01/02/2024", "13/02/2024", "03/04/2024"], [2, 2, 4]),
        (["01/02/2024", "02/13/2024", "03/04/2024"], [1, 2, 3]),
        (["01/02/2024", "13/02/2024", "03/14/2024"], [None, 2, 3]),
        (["01/02/2024", "02/01/2024", "03/04/2024"], [None, None, None]),
    ],
)
def test_small_files_share_an_order_of_dates_only_if_they_agree(dates, months, suffix, tmp_path):
    for n, date in enumerate(dates):
        save([CHAT | {"id": n, "date": date}], tmp_path / f"{n}{suffix}")
    assert load(tmp_path).rows["time"].dt.month().to_list() == months


def test_a_rerun_notices_a_changed_removed_or_renamed_file(tmp_path):
    def run():
        turnscope.intensity(logs, output=tmp_path / "run", report=False)
        rows = pl.read_parquet(tmp_path / "run" / "rows" / "conversations")
        return [(Path(file).stem, turns) for file, turns in rows["file", "user_turns"].rows()]

    def write(name, exchanges):
        texts = [f"A question about {name}", "An answer of some length"] * exchanges
        save([{"id": name, "messages": dialogue(*texts)}], logs / f"{name}.jsonl")

    (logs := tmp_path / "logs").mkdir()
    for name in "abcd":
        write(name, 1)
    assert run() == [("a", 1), ("b", 1), ("c", 1), ("d", 1)]
    write("a", 2)
    (logs / "b.jsonl").unlink()
    (logs / "c.jsonl").rename(logs / "e.jsonl")
    assert run() == [("a", 2), ("d", 1), ("e", 1)]
