"""Text is accounted for, and only what was tried is suggested."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnscope
from tests.corpus.catalogue import Chat, records
from tests.corpus.reading import dialogue, save

pytestmark = pytest.mark.slow

ASKED = [
    "How do I sharpen a knife?",
    "Which way is north?",
    "Can I freeze bread?",
    "What is a quince?",
]
GOOD = [f"That is easily answered, and here is answer number {n} for you." for n in range(4)]
POOR = [f"No idea about {n} of them." for n in ("one", "two", "three", "four")]
EACH = list(zip(ASKED, GOOD, POOR, strict=True))


def as_options(line):
    words, options = shlex.split(line), {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag == "--format":
            options["format"] = value
        else:
            options.setdefault(flag[2:], {}).update([value.split("=", 1)])
    return options


def counts(reading):
    return reading.conversations, reading.user_turns, reading.assistant_turns


def followed(source):
    """The first reading, and the one that its suggestion gives."""
    [first] = turnscope.inspect(source).readings
    if not first.suggestion:
        return first, None
    return first, turnscope.inspect(source, **as_options(first.suggestion)).readings[0]


DOUBTFUL = {
    "a side": (
        [{"prompt": q, "response": a, "response_2": b, "winner": "A"} for q, a, b in EACH],
        "response_2",
        (8, 8, 8),
    ),
    "the replies": (
        [{"messages": dialogue(q), "bot_said": a} for q, a, _ in EACH],
        "No assistant turn was read, and text lies in bot_said",
        (4, 4, 4),
    ),
    "a system that answers": (
        [
            {"dialogue": [{"speaker": "USER", "text": q}, {"speaker": "SYSTEM", "text": a}]}
            for q, a, _ in EACH
        ],
        "No assistant turn was read",
        (4, 4, 4),
    ),
    "a winner": (
        [
            {"prompt": q, "answer_1": a, "answer_2": b, "best_one": 1 + n % 2}
            for n, (q, a, b) in enumerate(EACH)
        ],
        "No winner was read, and best_one may hold it",
        (8, 8, 8),
    ),
    "a thread of events": (
        [
            {"type": "said", "room": n, "message": said}
            for n, (q, a, _) in enumerate(EACH)
            for said in dialogue(q, a)
        ],
        "room may tell several apart",
        (4, 4, 4),
    ),
    "a thread": (
        [{"ticket": n // 2, "prompt": q, "response": a} for n, (q, a, _) in enumerate(EACH)],
        "ticket may join them",
        (2, 4, 4),
    ),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_is_missing_is_named_with_what_reads_it(name):
    source, words, expected = DOUBTFUL[name]
    first, second = followed(source)
    assert words in first.problems[0]
    assert f"{expected[0]} conversations" in first.problems[0]
    assert (counts(second), second.problems) == (expected, [])


def test_a_run_says_where_much_of_the_text_lies(cli, tmp_path):
    chats = [{"messages": dialogue(q, b), "more": {"lines": [a, a + a]}} for q, a, b in EACH]
    done = cli("intensity", save(chats, tmp_path / "a.jsonl"), "--no-report", "-o", "run")
    warning = str(json.loads((tmp_path / "run/summary.json").read_text())["warnings"])
    assert "of the text in the first records was not read. It lies in more.lines." in warning
    assert (done.status, "more.lines" in done.err) == (0, True)


def test_text_that_is_known_to_be_no_turn_raises_no_doubt():
    long = "This is a long text, of the kind that nobody said. " * 20
    tools = [{"role": "system", "content": long}, {"role": "tool", "content": long + "!"}]
    chats = [
        {"messages": [*tools, *dialogue(q, a)], "system": long, "first_prompt": q, "title": long}
        for q, a, _ in EACH
    ]
    assert turnscope.inspect(chats).readings[0].problems == []


def test_real_samples_raise_no_doubt(shared):
    files = [*shared.glob("data/chats/*/*"), *shared.glob("data/battles/*/*")]
    readings = [
        r for path in files for r in turnscope.inspect(path, limit=1).readings if not r.error
    ]
    assert len(readings) > 20
    doubts = [r.files for r in readings if r.suggestion or "--map FIELD" in str(r.problems)]
    assert doubts == []


@pytest.mark.parametrize(
    "source",
    [
        [{"x": q, "y": a, "z": b} for q, a, b in EACH],
        [{"x": a * 3, "y": b} for _, a, b in EACH],
        [{"task": "Answer this: {{question}}", "result": a} for _, a, _ in EACH],
        [
            {"case": n, "by": by, "line": text}
            for n, (q, a, _) in enumerate(EACH)
            for by, text in (("Contact", q), ("User", a))
        ],
        [{"ask": q, "x_a": a, "x_b": b, "choice": n % 2} for n, (q, a, b) in enumerate(EACH)],
    ],
    ids=["three texts", "reply first", "a template", "two users", "unknown numbers"],
)
def test_no_suggestion_rather_than_a_wrong_one(source):
    [reading] = turnscope.inspect(source).readings
    assert reading.suggestion is None
    assert "Text lies in" in reading.error


def test_a_suggestion_shows_its_counts():
    [reading] = turnscope.inspect([{"ask": q, "good": a, "bad": b} for q, a, b in EACH]).readings
    assert reading.error.endswith(
        "This line gives 8 conversations, 8 user turns, 8 assistant turns, 4 winners from the "
        "first 4 records:\n  --map prompt=ask --map chosen=good --map rejected=bad"
    )


@pytest.mark.parametrize("rows", [1, 4])
def test_a_table_without_a_header_is_never_quoted(rows, cli, tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"{q}\t{a}\n" for q, a, _ in EACH[:rows] * 2)[:-2])
    shown = cli("inspect", "a.tsv").out + cli("inspect", "a.tsv", "--json").out
    assert "column 1" in shown
    assert "sharpen" not in shown


CHATS = [
    Chat(f"c{n}", [t for q, a, _ in EACH[n : n + 2] for t in (f"{n}: {q}", f"{a} {n}")])
    for n in range(4)
]
KNOWN = {
    **{
        layout: (records(layout, CHATS), (4, 7, 7))
        for layout in (
            *("openai", "sharegpt", "paired-lists", "message-rows", "exchange-rows", "call-rows"),
            *("prompt-response", "linked-rows", "chatgpt", "transcript"),
        )
    },
    "battles": (
        [
            {"prompt": q, "response_a": a, "response_b": b, "winner": "AB"[len(q) % 2]}
            for q, a, b in EACH
        ],
        (8, 8, 8),
    ),
    "ranked": ([{"prompt": q, "chosen": a, "rejected": b} for q, a, b in EACH], (8, 8, 8)),
}
CHANGES = {
    "prefixed": lambda key, n: f"my_{key}",
    "obscured": lambda key, n: f"f{'ghjklmnpq'[n]}",
    "nested": lambda key, n: f"outer.{key}",
    "nested apart": lambda key, n: f"o{'ghjklmnpq'[n]}.{key}",
}


def changed(record, names):
    new = {}
    for key, value in record.items():
        outer, _, inner = names.get(key, key).rpartition(".")
        (new.setdefault(outer, {}) if outer else new)[inner] = value
    return new


@pytest.mark.parametrize("layout", KNOWN)
@settings(max_examples=6)
@given(data=st.data())
def test_renamed_or_nested_fields_give_the_counts_or_a_suggestion_or_a_refusal(layout, data):
    source, expected = KNOWN[layout]
    keys, change = list(source[0]), CHANGES[data.draw(st.sampled_from(list(CHANGES)))]
    chosen = data.draw(st.just(set(keys)) | st.sets(st.sampled_from(keys), min_size=1))
    names = {key: change(key, n) for n, key in enumerate(keys) if key in chosen}
    first, second = followed([changed(record, names) for record in source])
    if second:
        assert counts(second) == expected, first.suggestion
    else:
        assert counts(first) == expected or "--map" in (first.error or str(first.problems))


def tickets(**columns):
    return [
        {"ticket": f"t{n}", "by": by, "line": text, **{k: v[n] for k, v in columns.items()}}
        for n, (q, a, _) in enumerate(EACH)
        for by, text in (("user", q), ("assistant", a))
    ]


@pytest.mark.parametrize(
    ("columns", "user"),
    [
        ({"account": "ppqr"}, "account"),
        ({"Customer ID": "pqrs"}, "Customer ID"),
        ({"account": "ppqq", "user_name": "pqrr"}, "user_name"),
        ({"account": "pppp"}, None),
        ({"account_type": "ppqq"}, None),
        ({"customer": ["yes", "no"] * 2}, None),
    ],
)
def test_a_suggestion_names_the_user(columns, user):
    first, second = followed(tickets(**columns))
    assert as_options(first.suggestion)["map"].get("user") == user
    assert counts(second) == (4, 4, 4)
