import json
import re
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.chats import conversation
from tests.judge.conftest import fresh_judge  # noqa: F401
from tests.judge.server import error, says, serve
from tests.methods.harms.test_scan import everything_in, write
from turnscope.corpus.containers import base
from turnscope.errors import InputError
from turnscope.methods.measures.asked import CONVERSATION_CHARS, Asked

REFUND = {"refund": {"on": "user", "ask": "Does the user want their money back?"}}
TOML = '[refund]\non = "user"\nask = "Does the user want their money back?"\n'


def chats(count):
    """In every fourth, the second of two user turns wants a refund."""
    second = ("my secret refund", "thanks", "bye", "fine")
    return [
        conversation(f"c{n}", f"hello {n}", f"hi {n}", f"{second[n % 4]} {n}", f"done {n}")
        for n in range(count)
    ]


def answers(answer, **more):
    return says(json.dumps({"answer": answer, **more}))


def fair(call):
    return answers("yes" if "refund" in call.reply else "no", reason=f"It says {call.reply}.")


def measure(server, data, measures=REFUND, terms=None, **options):
    judge = turnscope.Judge("m", server.url, **terms or {})
    return turnscope.measure(data, measures, judge=judge, built_in=False, **options)


def rate(result, unit):
    rates = result.measures.filter(measure="refund", unit=unit)
    return rates.select("n", "value").row(0)


def test_a_question_about_turns_is_a_measure_like_any_other():
    with serve(fair) as server:
        found = measure(server, chats(40), context=1)
        assert measure(server, chats(40), context=1).turns.equals(found.turns)
    assert found.turns["refund"].head(4).to_list() == [False, None, True, None]
    assert found.measured["refund"].to_list() == [True, False, False, False] * 10
    assert (rate(found, "conversation"), found.incomplete) == ((40, 0.25), None)
    assert len(server.calls) == found.summary["measures"]["usage"]["calls"] == 80
    call = next(call for call in server.calls if call.reply == "bye 2")
    earlier = [{"role": "assistant", "text": "hi 2"}]
    assert call.material == {"earlier_turns": earlier, "speaker": "user", "turn": "bye 2"}
    assert not re.search("harm|bye", call.body["messages"][0]["content"], re.IGNORECASE)


def test_listed_answers_are_categories_and_groups_for_everything_else(monkeypatch):
    kinds = {"kind": {"ask": "What is it about?", "answers": ["Money", "thanks", "unclear"]}}
    kinds["bye"] = {"words": ["bye"]}
    records = [
        conversation(f"c{n}", ("refund", "thanks", "bye")[n % 3], f"done {n}") for n in range(30)
    ]

    def script(call):
        opening = call.material["conversation"][0]["text"]
        return answers({"refund": "money", "thanks": "thanks"}.get(opening, "unclear"))

    with serve(script) as server:
        found = measure(server, records, kinds, by="kind")
        monkeypatch.setattr(base, "CHUNK_RECORDS", 7)
        sharded = measure(server, records, kinds, by="kind", workers=2)
    assert found.measured.equals(sharded.measured)
    assert found.measured.select("kind", "by_kind", "bye").head(3).rows() == [
        ("Money", "Money", False),
        ("thanks", "thanks", False),
        ("unclear", "unclear", True),
    ]
    assert len(server.calls) == 30


def test_a_failed_call_is_missing_in_the_turn_the_conversation_and_the_group():
    records = [
        conversation("lost", "fine", "a", "500", "b"),
        conversation("known", "refund", "a", "500", "b"),
        conversation("refused", "filter", "a"),
        conversation("no", "good", "a"),
    ]
    faults = {"500": error(500), "filter": error(400, code="content_filter")}
    with serve(lambda call: faults.get(call.reply) or fair(call)) as server:
        found = measure(server, records, terms={"retries": 0}, by="refund")
    assert found.measured.select("refund", "by_refund", "refund_status").rows() == [
        (None, None, "failed"),
        (True, "true", "failed"),
        (None, None, "refused"),
        (False, "false", "ok"),
    ]
    assert found.turns.select("refund", "refund_reason").row(2) == (None, "server_error")
    assert "refund: 3 of 6 questions got no answer: 2 met a server error" in found.warnings[0]
    assert "run it again" in found.incomplete


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ('```json\n{"Answer": "YES"}\n```', True),
        ('{"answer": false}', False),
        ("<think>no</think> **Answer:** Yes.", True),
        ("No", False),
        ("Yes and no", None),
        ('{"answer": "maybe"}', None),
        ('{"answer": null}', None),
        ('The turn says {"answer": "yes"}, but {"answer": "no"}', None),
        ("", None),
    ],
)
def test_only_one_listed_answer_is_taken(said, value):
    question = Asked("q", "user", "", "Is it?", ("yes", "no"), 0, None)
    assert (question.read(said) or {}).get("value") is value


def test_a_long_conversation_is_shown_by_its_ends():
    texts = ["opening", *["middle " * 1000] * 30, "x" * 99_000 + " closing"]
    with serve(fair) as server:
        measure(server, [conversation("c", *texts)], {"solved": {"ask": "Solved?"}})
    material = server.calls[0].material
    shown = [turn["text"] for turn in material["conversation"]]
    assert (shown[0], shown[-1][-7:]) == ("opening", "closing")
    assert len(shown) + material["middle_turns_left_out"] == len(texts)
    assert CONVERSATION_CHARS / 2 < sum(map(len, shown)) <= CONVERSATION_CHARS


def test_both_sides_of_a_battle_and_repeated_ids_keep_their_own_answers():
    battle = {"prompt": "hi", "response_a": "no", "response_b": "a refund", "winner": "tie"}
    data = {
        "chats": [conversation("same", "hi", text) for text in ("refund", "no")],
        "battles": [battle],
    }
    with serve(fair) as server:
        found = measure(server, data, {"refund": {"on": "assistant", "ask": "Offers money?"}})
    assert found.measured["refund"].to_list() == [True, False, False, True]


def test_a_sample_is_of_whole_conversations_and_only_grows():
    with serve(fair) as server:
        few = measure(server, chats(40), ask_sample=10).measured
        more = measure(server, chats(40), ask_sample=20).measured
    assert len(server.calls) == 2 * 20
    assert dict(few["refund_status"].value_counts().rows()) == {"ok": 10, "skipped": 30}
    assert (few["refund"].count(), {*more["refund_inclusion_probability"]}) == (10, {0.5})


def test_a_cascade_is_weighted():
    measures = REFUND | {"money": {"words": ["refund"]}}
    with serve(fair) as server:
        found = measure(
            server, chats(200), measures, screen="money", screen_top=0.25, screen_rest=0.2
        )
    judged = found.measured.filter(refund_status="ok")
    chances = judged.group_by("refund", "refund_inclusion_probability").len().sort("refund")
    assert (chances.rows(), len(server.calls)) == ([(False, 0.2, 30), (True, 1, 50)], 160)
    assert found.incomplete is None
    assert rate(found, "conversation") == (80, pytest.approx(0.25))  # unweighted, 50 / 80


@pytest.mark.parametrize("command", ["measure", "audit"])
def test_a_dry_run_sends_and_writes_nothing(cli, command):
    Path("mine.toml").write_text(TOML, "utf-8")
    with serve(fair) as server:
        done = cli(
            *(command, write("logs.jsonl", chats(10)), "--measures", "mine.toml", "--by", "refund"),
            *("--model", "m", "--base-url", server.url, "-o", "run", "--dry-run"),
        )
    assert (done.status, server.calls, Path("run").exists()) == (0, [], False)
    assert "20 calls for 20 questions" in done.out


def test_one_budget_covers_all_questions_and_the_next_run_finishes(cli):
    Path("mine.toml").write_text(TOML + '[solved]\nask = "Was it solved?"\n', "utf-8")
    with serve(fair) as server:
        command = ("measure", write("logs.jsonl", chats(4)), "--measures", "mine.toml", "-o", "run")
        command += ("--model", "m", "--base-url", server.url, "--no-built-in", "--reasons")
        assert (cli(*command, "--max-calls", 9, "--no-report").status, len(server.calls)) == (1, 9)
        assert pl.read_parquet("run/rows/measures")["solved"].null_count() == 3
        assert (cli(*command).status, len(server.calls)) == (0, 12)
    assert "secret" not in everything_in("run")
    assert "It says my secret refund 0." in " ".join(cli("explain", "run", "c0").out.split())


REMOTE = turnscope.Judge("m", "https://judge.invalid/v1")


@pytest.mark.parametrize(
    ("measures", "options", "cause"),
    [
        (REFUND, {}, "Add --model NAME"),
        (REFUND, {"judge": REMOTE}, "--allow-remote"),
        (REFUND, {"judge": REMOTE, "screen": "starter"}, "needs no judge: corrects"),
        ({"a": {"words": ["x"]}}, {"judge": REMOTE}, "there is none"),
        ({"a": {"ask": "Is it?", "answers": ["Yes", "yes"]}}, {}, r"\[a\] answers must"),
        ({"a": {"ask": " "}}, {}, r"\[a\] ask must be one text"),
        (REFUND | {"refund_reason": {"ask": "Why?"}}, {"judge": REMOTE}, "Rename it"),
    ],
)
def test_mistakes_are_explained_before_any_call(measures, options, cause):
    with pytest.raises(InputError, match=cause):
        turnscope.measure(chats(1), measures, **options)
