"""Lists of messages and plain tables, field by field."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus.reading import dialogue, load, message, save
from turnscope import InputError

pytestmark = pytest.mark.slow

MAY = datetime(2024, 5, 1, 10, tzinfo=UTC)
CALL = {"id": "t", "type": "function", "function": {"name": "f", "arguments": "{}"}}
IGNORED = {
    "openai": [
        message("assistant", None, tool_calls=[CALL]),
        message("tool", "42", tool_call_id="t"),
        message("function", "42"),
        {"role": "assistant", "function_call": {"name": "f"}},
    ],
    "responses": [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "function_call", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "output": "42"},
    ],
    "anthropic": [
        message("assistant", [{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use"}]),
        message("user", [{"type": "tool_result", "content": [{"type": "text", "text": "42"}]}]),
        message("user", [{"type": "image", "source": {"data": "AAAA"}}]),
    ],
    "llama-factory": [message("assistant", [{"type": "reasoning", "value": "Hm"}])],
    "gemini": [{"role": "model", "parts": [{"text": "Hm", "thought": True}]}],
    "sharegpt": [{"from": "function_call", "value": "{}"}, {"from": "observation", "value": "42"}],
}


@pytest.mark.parametrize("kind", IGNORED)
def test_tools_media_and_thinking_are_no_turns(kind, tmp_path):
    asked, answered = dialogue("Hi", "Hello")
    found = load(save([{"messages": [asked, *IGNORED[kind], answered]}], tmp_path / "a.jsonl"))
    assert (found.turns, found.notes) == ([[("user", "Hi"), ("assistant", "Hello")]], {})


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "text", "text": "A"}, {"type": "image_url"}, {"type": "text", "text": "B"}],
        [{"type": "input_text", "text": "A"}, {"type": "output_text", "text": "B"}],
        [{"type": "text", "value": "A"}, {"type": "refusal", "refusal": "B"}],
        [{"type": "text", "text": "A\nB", "image": None, "mimeType": None}],
        ["A", "B"],
    ],
)
def test_text_parts_are_joined(content, tmp_path):
    records = [{"messages": [message("user", content)]}]
    assert load(records).texts == load(save(records, tmp_path / "a.jsonl")).texts == [["A\nB"]]


def test_roles_count_by_name_and_unknown_ones_are_told():
    roles = ["gpt", "Human", "HUMAN", "narrator", "bard", "system"]
    records = [{"conversations": [{"from": role, "value": role} for role in roles]}]
    found = load(records)
    assert [role for role, _ in found.turns[0]] == ["assistant", "user", "user", "assistant"]
    assert found.notes == {("role", "narrator"): 1}
    renamed = load(records, alias={"Narrator": "user", "bard": "tool"})
    assert (renamed.texts, renamed.notes) == ([["gpt", "Human", "HUMAN", "narrator"]], {})


def test_roles_and_part_types_as_typed(tmp_path):
    parts = [{"type": kind, "text": kind} for kind in (" Text", "sonnet", "reasoning_text")]
    records = [{"messages": [message("User:", parts), message("ａｓｓｉｓｔａｎｔ", parts[:1])]}]
    for source in (records, save(records, tmp_path / "a.jsonl")):
        found = load(source)
        assert found.turns == [[("user", " Text"), ("assistant", " Text")]]
        assert found.notes == {"part": 1}


def test_a_history_that_is_cut_off_is_no_prompt():
    whole = json.dumps(dialogue("Q"))
    found = load([{"prompt": text, "answer": "A"} for text in (whole, whole[:-3])])
    assert found.faults == [None, "the list of messages is cut off or malformed"]


def test_langchain_names_the_role_type():
    said = [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]
    assert load([{"messages": said}]).turns == [[("user", "Hi"), ("assistant", "Hello")]]


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (7, "the messages are a number, not a list"),
        ("Hi", "the messages are plain text, not a list"),
        (["Hi"], "message 1: it is text, not an object"),
        ([message("user", 7)], "message 1: the content is a number, not text"),
        ([message(["user"], "Hi")], "message 1: the role is a list, not text"),
    ],
)
def test_a_mistyped_record_is_rejected_alone(bad, fault, tmp_path):
    good = {"messages": dialogue("Hi", "Hello")}
    found = load(save([good, {"messages": bad}, good], tmp_path / "a.jsonl"))
    assert (found.faults, found.texts[2]) == ([None, fault, None], ["Hi", "Hello"])


def test_late_keys_torn_lines_separators_and_lone_surrogates(tmp_path):
    lines = [json.dumps({"id": n, "messages": dialogue("Hi")}) for n in range(300)]
    late = {"id": "007", "model": "m", "messages": dialogue([{"type": "text", "text": "a\u2028b"}])}
    lines += ['{"id": 300, "messa', json.dumps(late, ensure_ascii=False)]
    lines.append(json.dumps({"messages": dialogue("x\ud83d")}))
    (tmp_path / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    found = load(tmp_path / "a.jsonl")
    assert found.rows.filter(~pl.col("readable"))["record"].to_list() == [301]
    assert (found["id"][301], found["model"][301]) == ("007", "m")
    assert (found.texts[301:], found.notes) == ([["a\u2028b"], ["x\ufffd"]], {"unicode": 1})


def test_cells_hold_literals_and_long_text(tmp_path):
    texts = ["It's\nlong " * 20_000, "NA"]
    pl.DataFrame({"id": "007", "messages": repr(dialogue(*texts))}).write_csv(tmp_path / "a.csv")
    found = load(tmp_path / "a.csv")
    assert (found["id"], found.texts) == (["007"], [texts])


@pytest.mark.parametrize(
    ("id", "time", "own", "more"),
    [
        ("conversation_id", pl.Datetime("ms", "UTC"), {}, {}),
        ("conversation_hash", pl.Datetime("us", "UTC"), {"turn_identifier": 1}, {"hashed_ip": "x"}),
        (
            "conversation_hash",
            pl.Datetime("us"),
            {"created": 1, "usage": {"n": 1}},
            {"hashed_ip": "x"},
        ),
    ],
    ids=["original", "1M", "4.8M"],
)
def test_wildchat_releases(id, time, own, more, tmp_path):
    said = [m | {"language": "Chinese", "toxic": False} | own for m in dialogue("", "A", "B", "C")]
    record = {id: "h", "model": "gpt-4", "timestamp": MAY, "conversation": said, "turn": 2}
    record |= {"language": "Chinese", "toxic": True, "redacted": False, "country": "Peru", **more}
    record["openai_moderation"] = [{"categories": {"self-harm/intent": False}}] * 4
    pl.DataFrame([record] * 2).cast({"timestamp": time}).write_parquet(tmp_path / "a.parquet")
    found = load(tmp_path / "a.parquet")
    assert (found.layout, found.texts) == ("wildchat", [["A", "B", "C"]] * 2)
    assert found.rows["id", "model", "language", "time", "toxic"].row(1) == (
        "h",
        "gpt-4",
        "zh",
        MAY,
        True,
    )
    assert (found["user"][0] not in (None, "x")) == bool(more)
    assert {"country", "hashed_ip", "openai_moderation"}.isdisjoint(found.rows.columns)


def test_arena_55k_has_a_list_item_per_turn(tmp_path):
    record = {"id": 1, "model_a": "x", "model_b": "y", "prompt": r'["a\/b", "\ud83d\ude42"]'}
    record |= {"response_a": '["A", null]', "response_b": r'["B", "\ud83d"]'}
    record |= {"winner_model_a": 0, "winner_model_b": "1E+00", "winner_tie": 0}
    found = load(save([record], tmp_path / "a.csv"))
    assert (found.layout, found["winner"][0]) == ("arena-55k", "model_b")
    assert found.texts == [["a/b", "A", "🙂"], ["a/b", "B", "🙂", "\ufffd"]]
    unlabelled = {name: record[name] for name in ("id", "prompt", "response_a", "response_b")}
    assert load([unlabelled]).texts == found.texts


@pytest.mark.parametrize(
    ("layout", "fields", "has_user"),
    [
        ("arena-33k", {"question_id": "q", "judge": "arena_user_9", "language": "English"}, True),
        ("arena-100k", {"question_id": "q", "conv_metadata": {}, "judge_hash": "j"}, True),
        ("arena-140k", {"id": "q", "evaluation_order": 2, "full_conversation": [{}]}, False),
    ],
)
def test_arena_with_two_conversations(layout, fields, has_user):
    record = {"model_a": "x", "model_b": "y", "winner": "tie (bothbad)", "language": "en"}
    record |= {"conversation_a": dialogue("Q", "A"), "conversation_b": dialogue("Q", "B")}
    time = {"timestamp": "2024-05-01 10:00:00"} if "id" in fields else {"tstamp": MAY.timestamp()}
    found = load([record | fields | time])
    assert (found.layout, found.texts) == (layout, [["Q", "A"], ["Q", "B"]])
    row = found.rows["id", "model", "winner", "language", "time"].row(1)
    assert (row, bool(found["user"][0])) == (("q::b", "y", "both_bad", "en", MAY), has_user)


def test_an_instruction_and_its_input_are_one_turn():
    records = [{"instruction": "Add", "input": given, "output": "3"} for given in ("1 2", "")]
    assert load(records).texts == [["Add\n\n1 2", "3"], ["Add", "3"]]


@pytest.mark.parametrize("history", [[["Q1", "A1"]], dialogue("Q1", "A1")])
@pytest.mark.parametrize("more", [{}, {"input": ""}])
def test_a_history_comes_before_the_prompt(history, more):
    record = {"instruction": "Q2", "output": "A2", **more}
    assert load([record | {"history": history}, record]).texts == [
        ["Q1", "A1", "Q2", "A2"],
        ["Q2", "A2"],
    ]


def test_a_file_of_bare_messages_is_one_conversation(tmp_path):
    save(dialogue("Q1", "A1"), tmp_path / "a.json")
    save(dialogue("Q2", "A2"), tmp_path / "b.jsonl")
    assert load(tmp_path).texts == [["Q1", "A1"], ["Q2", "A2"]]
    with pytest.raises(InputError, match="--map id=ticket"):
        load([m | {"ticket": n} for n in "xy" for m in dialogue("A question", "An answer")])


def test_a_reference_answer_is_not_the_reply():
    assert load([{"question": "Q", "response": None, "answer": "gold"}]).texts == [["Q"]]


def test_texts_alternate_only_when_asked_to():
    records = [{"data": ["Hi there", "Hello", "Bye"]}]
    with pytest.raises(InputError, match="--format alternating"):
        load(records)
    [turns] = load(records, format="alternating").turns
    assert [role for role, _ in turns] == ["user", "assistant", "user"]


def rows(*values, column="turn"):
    return [{"chat_id": 1, "role": "user", "text": str(n), column: v} for n, v in enumerate(values)]


@pytest.mark.parametrize(
    ("records", "options", "order"),
    [
        (rows("10", "9", "9.5"), {}, "120"),
        (rows("m10", "m2"), {}, "10"),
        (rows(2, None, 1, 1), {}, "2301"),
        (rows("2024-05-01T12:00+05:00", "2024-05-01T08:00Z", column="timestamp"), {}, "01"),
        (rows(5, 5, 4, column="timestamp"), {}, "201"),
        (rows("01/03/2024", "02/01/2024"), {"dates": "day-first"}, "10"),
        (rows("01/03/2024", "02/01/2024"), {"dates": "month-first"}, "01"),
        (rows("01/03/2024", "02/01/2024", column="date"), {"dates": "day-first"}, "10"),
    ],
)
def test_the_order_of_rows(records, options, order):
    assert load(records, **options).texts == [list(order)]


@pytest.mark.parametrize("column", ["turn", "timestamp"])
def test_an_ambiguous_date_is_told(column):
    assert load(rows("01/03/2024", "02/01/2024", column=column)).notes == {"day_or_month": 2}


def test_times_of_messages_follow_the_date_order():
    records = [{"messages": [message("user", "Hi", time="01/05/2024 10:00")]}]
    assert load(records).notes == {"day_or_month": 1}
    assert load(records, dates="day-first")["time"] == [MAY]


TIMED = [message("user", "Hi", time="01/05/2024 10:00")]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": TIMED, "chosen": "Yes", "rejected": "No"},
        {"prompt": TIMED, "response_a": "Yes", "response_b": "No", "winner": "a"},
    ],
    ids=["pair", "battle"],
)
def test_times_in_a_history_follow_the_date_order(record):
    assert set(load([record], dates="day-first")["time"]) == {MAY}
    assert set(load([record], dates="month-first")["time"]) == {MAY.replace(month=1, day=5)}


@pytest.mark.parametrize("neighbour", [dialogue("Q", "A"), dialogue("Q", [{"text": "A"}, "B"])])
def test_a_blank_key_gives_way_to_the_next_whatever_the_other_records_hold(neighbour, tmp_path):
    asked = {"role": "", "from": "human", "timestamp": "", "created_at": "2024-05-01T10:00:00Z"}
    said = {"role": "assistant", "model": " ", "model_name": "m"}
    own = [asked | {"content": "Hi"}, said | {"content": "Hello"}]
    save([{"messages": own}, {"messages": neighbour}], path := tmp_path / "log.jsonl")
    found = load(path)
    assert found.turns[0] == [("user", "Hi"), ("assistant", "Hello")]
    assert found.rows["time", "model"].row(0) == (MAY, "m")


def test_a_date_and_a_time_in_two_columns():
    record = {"prompt": "Q", "response": "A", "Date": "2024-05-01", "Time": "10:00"}
    assert load([record])["time"] == [MAY]


def test_a_row_without_an_id_is_rejected_alone():
    found = load([*rows(1, 2), {"role": "user", "text": "Lost"}])
    assert found.faults == [None, "the row has no conversation id"]


def test_the_user_and_model_come_from_their_own_rows():
    said = [("assistant", "bot", "real"), ("user", "ann", "none")]
    records = [
        {"chat_id": 1, "role": r, "text": "Hi", "user_id": u, "model": m} for r, u, m in said
    ]
    alone = load(records[1:])
    assert load(records).rows["model", "user"].row(0) == ("real", alone["user"][0])


def test_a_session_joins_its_exchanges_and_a_repeated_record_does_not():
    pair = {"prompt": "Q", "response": "A"}
    assert load([pair | {"session_id": s} for s in (1, None, 1)]).texts == [
        ["Q", "A"] * 2,
        ["Q", "A"],
    ]
    assert load([pair | {"conversation_id": 1}] * 2).texts == [["Q", "A"]] * 2


TURN = st.tuples(st.sampled_from(["user", "assistant"]), st.text(min_size=1).map("x".__add__))


@settings(max_examples=25)
@given(st.lists(st.lists(TURN, min_size=1, max_size=5), min_size=1, max_size=5), st.randoms())
def test_rows_in_any_order_give_their_conversations(chats, random):
    records = [
        {"thread_id": f"t{id}", "speaker": role, "message": text, "index": n}
        for id, turns in enumerate(chats)
        for n, (role, text) in enumerate(turns)
    ]
    random.shuffle(records)
    found = load(records)
    assert dict(zip(found["id"], found.turns, strict=True)) == {
        f"t{n}": t for n, t in enumerate(chats)
    }


PART = st.fixed_dictionaries(
    {
        "type": st.sampled_from([None, "text", "image", "odd"]),
        "text": st.sampled_from([None, "", " ", "a"]),
    }
)
MESSAGE = st.fixed_dictionaries(
    {
        "role": st.sampled_from([None, "user", "gpt", "who"]),
        "content": st.none() | st.lists(PART, max_size=3),
    }
)


@settings(max_examples=25)
@given(st.lists(st.none() | st.lists(MESSAGE, max_size=3), max_size=4))
def test_columns_and_single_values_read_alike(lists):
    part = pl.Struct({"type": pl.String, "text": pl.String})
    schema = {"messages": pl.List(pl.Struct({"role": pl.String, "content": pl.List(part)}))}
    records = [{"messages": m} for m in [dialogue([{"type": "text", "text": "Hi"}]), *lists]]
    whole, single = load(pl.DataFrame(records, schema)), load(records)
    assert (whole.turns, whole.notes, whole.faults) == (single.turns, single.notes, single.faults)
