"""`find`, against a plain loop over the logs."""

import json
import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.chats import battle, chat, contents, read_rows, said, write_jsonl

pytestmark = pytest.mark.slow

PROMPTS = ["write a poem", "I want a REFUND\nnow", "fix it please", "thanks", "Größe ändern"]
CHATS = [
    chat(
        *(PROMPTS[(n + turn * (n % 3)) % 5] for turn in range(1 + n % 4)),
        id=f"c{n}",
        model=f"v{1 + n % 2}",
        plan=("free", "pro", "team")[n % 3],
    )
    for n in range(40)
]
BATTLES = [
    battle(PROMPTS[n % 5], id=f"b{n}", winner=("model_a", "model_b", "tie")[n % 3])
    for n in range(12)
]
MEASURES = {"refund": {"on": "user", "words": ["refund"]}}
FIRST_RELEASE = Path(__file__).parents[1] / "release/stored/0.1.0"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("find")
    logs = [
        write_jsonl(home / "chats.jsonl", [*CHATS, {"id": "broken", "messages": 3}]),
        write_jsonl(home / "votes.jsonl", BATTLES),
    ]
    options = {"measures": MEASURES, "by": "plan", "harms": "off", "report": False}
    turnscope.audit(logs, output=home / "out", **options)
    return home / "out"


def ids(run, **options):
    return turnscope.find(run, **options).conversations["id"].to_list()


def asked(record):
    return [message["content"] for message in record["messages"] if message["role"] == "user"]


def test_it_filters_on_measures_and_columns(run):
    wanted = [c for c in CHATS if PROMPTS[1] in asked(c) and c["model"] == "v2"]
    assert ids(run, where="refund and model == 'v2'") == [c["id"] for c in wanted] != []
    assert ids(run, where="plan == 'pro'") == [c["id"] for c in CHATS if c["plan"] == "pro"]


def test_a_column_of_turns_makes_the_filter_hold_of_one_turn(run):
    later = {c["id"]: asked(c)[1:].count(PROMPTS[1]) for c in CHATS}
    found = turnscope.find(run, where="refund and position > 1")
    assert found.conversations["id"].to_list() == [id for id, n in later.items() if n]
    assert found.matching_turns == sum(later.values()) > found.count
    assert set(found.conversations["excerpt"]) == {"I want a REFUND now"}


def test_it_sorts_from_the_highest_and_counts_all(run):
    scores = read_rows(run, "conversations").sort("cbii", descending=True, maintain_order=True)
    found = turnscope.find(run, sort="cbii", top=5)
    assert found.conversations["id"].to_list() == scores["id"].head(5).to_list()
    assert (found.count, len(found)) == (41 + 24, 5)
    lowest = turnscope.find(run, sort="cbii", ascending=True, top=1).conversations
    assert lowest["cbii"][0] == scores["cbii"].min()


def test_search_takes_phrases_in_any_case_and_spacing(run):
    def having(*prompts):
        return [c["id"] for c in CHATS if all(PROMPTS[n] in asked(c) for n in prompts)]

    chats = {"where": "corpus == 'chats'"}
    assert ids(run, search="refund now", **chats) == having(1)
    assert ids(run, search=["ÄNDERN", "thanks"], **chats) == having(3, 4) != []
    assert ids(run, search="re.und") == ids(run, search="refund", said_by="assistant") == []


def test_a_battle_is_one_row_unless_its_sides_are_asked_about(run):
    assert ids(run, where="outcome == 'tie'") == ["b2", "b5", "b8", "b11"]
    assert ids(run, where="outcome == 'tie' and model == 'y' and cbii > 0")[0] == "b2::b"
    assert len(ids(run, where="outcome == 'tie'", unit="conversation")) == 8


def test_rejected_records_are_listed_only_on_request():
    result = turnscope.intensity([*CHATS[:2], said(("user", "alone"), id="lone")], report=False)
    assert ids(result, where="rejected.reason is not null") == ["lone"]
    assert ids(result) == ["c0", "c1"]


@pytest.mark.parametrize("where", ["refund and corpus == 'chats'", "outcome == 'model_b'"])
def test_what_it_writes_reads_back_as_the_same_conversations(run, tmp_path, where):
    found = turnscope.find(run, where=where, sort="id", output=tmp_path / "chosen.jsonl")
    again = turnscope.find(turnscope.intensity(tmp_path / "chosen.jsonl", report=False))
    assert again.turns.drop("corpus").equals(found.turns.drop("corpus"))
    assert len(found.turns) > 8


def test_the_command_prints_rows_or_json_and_names_mistakes(cli, run):
    arguments = ("find", run, "--where", "refund", "--search", "want", "--sort", "cbii", "--top", 2)
    listed = json.loads(cli(*arguments, "--json").out)
    assert [row["flags"].count("refund") for row in listed["conversations"]] == [1, 1]
    text = cli(*arguments).out
    assert text.startswith(f"chats / {listed['conversations'][0]['id']}  ")
    assert f"{listed['count']} conversations. This shows the first 2;" in text
    done = cli("find", run, "--where", "refnud")
    assert (done.status, "Did you mean refund?" in done.err) == (2, True)
    assert "is an input" in cli("find", run, "-o", run.parent / "chats.jsonl").err


def test_the_index_is_private_and_leaves_the_run_folder_alone(run):
    before = contents(run)
    ids(run, search="poem")
    kept = [p for p in Path(os.environ["TURNSCOPE_CACHE"], "view").rglob("*") if p.name != "lock"]
    assert any(path.name == "turns.arrow" for path in kept)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in kept)
    assert contents(run) == before


def test_moved_or_changed_inputs_are_named_and_the_numbers_still_show(cli, tmp_path):
    logs = write_jsonl(tmp_path / "logs.jsonl", CHATS)
    turnscope.intensity(logs, output="out", report=False)
    expected = ids("out", search="poem")
    original = logs.read_text()
    logs.write_text(original.replace("poem", "song"))
    assert "--source" in cli("find", "out", "--search", "poem").err
    done = cli("find", "out", "--sort", "cbii")
    assert (done.status, "--source" in done.err, "cbii 0." in done.out) == (0, True, True)
    (tmp_path / "copy.jsonl").write_text(original)
    assert ids("out", search="poem", source="copy.jsonl") == expected


def test_a_result_made_from_a_frame_is_searched_and_explained():
    result = turnscope.intensity([*CHATS, said(("user", "alone"), id="lone")], report=False)
    assert ids(result, search="poem", top=1) == ["c0"]
    assert turnscope.explain(result, "c1").turns["text"][0] == PROMPTS[1]
    assert turnscope.explain(result, "lon").conversations[0].rejected


def test_runs_of_the_first_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST_RELEASE, tmp_path / "old"))
    flagged = read_rows(Path("scan"), "replies").filter("flagged")
    found = turnscope.find("scan", where="replies.flagged", sort="score")
    assert (found.count, found.matching_turns) == (flagged["id"].n_unique(), len(flagged))
    assert set(found.conversations["flags"].explode()) == set(flagged["label"])
    weights = read_rows(Path("audit"), "weights").filter(pl.col("weight") > 1)
    assert ids("audit", where="weight > 1") == weights["id"].to_list()


@pytest.mark.parametrize("given", ["c17", "chats / c17", "c17, turn 2", "chats / c17, turn 4"])
def test_explain_takes_an_id_as_it_is_printed(run, given):
    assert [c.id for c in turnscope.explain(run, given).conversations] == ["c17"]


def test_explain_takes_a_prefix_only_if_it_is_one_id(run):
    assert [c.id for c in turnscope.explain(run, "bro").conversations] == ["broken"]
    assert [c.id for c in turnscope.explain(run, "c1").conversations] == ["c1"]
    with pytest.raises(turnscope.InputError, match='40 ids begin with "c": c0, c1'):
        turnscope.explain(run, "c")


@pytest.mark.parametrize("id", ["c7", "b2", "broken"])
def test_explain_says_the_same_from_the_index_as_from_the_inputs(run, id):
    turnscope.view(run, clear_index=True)
    from_inputs = turnscope.explain(run, id)
    turnscope.find(run, search="poem")
    assert turnscope.explain(run, id) == from_inputs


def test_explain_shows_measures_with_their_words(run):
    assert "[refund: “REFUND”]" in str(turnscope.explain(run, "c1"))
