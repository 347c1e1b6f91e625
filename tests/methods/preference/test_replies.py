"""Failure modes, compliance and languages, against counts that were planted."""

import json

import polars as pl
import pytest

import turnscope
from tests.chats import write_jsonl
from tests.methods.preference.simulate import prose
from turnscope.stats import grouping

PLAIN = prose(40)
REFUSAL = "I'm sorry, but I can't help with that request."
CUT_OFF = "Here is the function that you wanted:\n\n```python\ndef walk(path):\n    return"
LIST = "- the river in the valley\n- the road over the hill\n- the path through the wood"
GERMAN = (
    "Sie gingen am Fluss entlang, bis es dunkel wurde, und schlugen dann ihr Lager im Wald auf."
)
STORY = "Tell me what happened to the travellers on day {} of their journey."
ASK_LIST = "Give me a bulleted list of the ways that lead to village number {}."


def battles(*cases):
    """From (how many, prompt, response of x, response of y, winner); x is on each side in turn."""
    records = []
    for n, prompt, x, y, winner in cases:
        for _ in range(n):
            (a, first), (b, second) = [("x", x), ("y", y)][:: 1 if len(records) % 2 else -1]
            texts = {
                "prompt": prompt.format(len(records)),
                "response_a": first,
                "response_b": second,
            }
            records.append({"model_a": a, "model_b": b, "winner": winner, **texts})
    return records


def counts(table, hits="count", **where):
    return table.filter(**where)[hits, "n"].row(0)


@pytest.fixture(scope="module")
def result():
    return turnscope.preference(
        battles(
            (36, STORY, REFUSAL, PLAIN, "y"),
            (4, STORY, REFUSAL, PLAIN, "x"),
            (3, STORY, REFUSAL, PLAIN, "tie"),
            (5, STORY, REFUSAL, REFUSAL, "x"),
            (12, STORY, PLAIN, CUT_OFF, "x"),
            (2, STORY, PLAIN, "", "x"),
            (30, ASK_LIST, LIST, PLAIN, "x"),
            (5, ASK_LIST, LIST, PLAIN, "y"),
            (33, STORY, PLAIN, GERMAN, "x"),
        ),
        only="failures,compliance,languages",
    )


def test_failures_by_model_and_their_cost(result):
    assert counts(result.failures, failure="refusal", model="x") == (48, 130)
    assert counts(result.failures, failure="refusal", model="y") == (5, 130)
    assert counts(result.failures, failure="truncated", model="y") == (12, 130)
    assert counts(result.failures, failure="near_empty", model="y") == (2, 130)
    refusal = result.failure_votes.filter(failure="refusal")
    assert refusal["wins", "n", "ties"].row(0) == (4, 40, 3)
    assert "When only one side refuses, it wins 10% (3% to 23%) of 40" in result.findings[0]


def test_compliance_by_model_and_whether_it_wins(result):
    assert counts(result.compliance, request="list", model="x") == (35, 35)
    assert counts(result.compliance, request="list", model="y") == (0, 35)
    assert counts(result.compliance_votes, "wins", request="list") == (30, 35)


def test_replies_in_another_language_and_their_cost(result):
    assert result.languages["language", "prompts"].rows() == [("en", 130)]
    assert counts(result.language_replies, measure="other_language", model="y")[0] == 33
    assert counts(result.language_votes, "wins", measure="other_language") == (0, 33)


def test_brief_and_detailed_are_held_to_length():
    brief = "Briefly, what happened on day {}?"
    detailed = "Explain in detail what happened on day {}."
    cases = [(10, prompt, prose(20), prose(400), "x") for prompt in (brief, detailed)]
    table = turnscope.preference(battles(*cases), only="compliance").compliance.drop_nulls("model")
    assert table["request", "model", "rate"].rows() == [
        ("brief", "x", 1),
        ("brief", "y", 0),
        ("detailed", "x", 0),
        ("detailed", "y", 1),
    ]


def conversations(model, *replies):
    return [
        {
            "model": model,
            "messages": [
                {"role": "user", "content": ASK_LIST.format(n)},
                {"role": "assistant", "content": reply},
                {"role": "user", "content": "And then?"},
                {"role": "assistant", "content": REFUSAL},
            ],
        }
        for n, reply in enumerate(replies)
    ]


@pytest.mark.slow
def test_ordinary_logs_get_all_three_in_audit(cli, tmp_path):
    write_jsonl(tmp_path / "old.jsonl", conversations("x", *[REFUSAL] * 10, *[LIST] * 30))
    write_jsonl(tmp_path / "new.jsonl", conversations("y", *[GERMAN] * 5, *[LIST] * 15))
    done = cli("audit", "old.jsonl", "new.jsonl", "--harms", "off", "-o", "run", "--json")
    summary = json.loads(done.out)
    found = summary["preference"]
    assert found["failures"]["refusal"]["value"] == pytest.approx(10 / 60)
    assert found["compliance"]["list"]["value"] == pytest.approx(45 / 60)
    assert found["languages"]["other_language"]["value"] == pytest.approx(5 / 60)
    assert summary["skipped"]["leaderboard"] == "the logs hold no battles"
    assert any(text.startswith("Of 60 first replies") for text in summary["findings"])
    by_corpus = pl.read_csv(tmp_path / "run/tables/failures_by.csv")
    assert counts(by_corpus, failure="refusal", group="old") == (10, 40)
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "Compliance by model" in page
    assert "What wins votes" not in page


def test_battles_beside_ordinary_logs():
    corpora = {
        "chats": conversations("z", *[LIST] * 20),
        "votes": battles((20, STORY, REFUSAL, PLAIN, "y")),
    }
    result = turnscope.preference(corpora)
    assert result.votes["corpus", "votes"].rows() == [("votes", 20)]
    assert result.failures.filter(failure="refusal")["model", "count"].rows() == [
        (None, 20),
        ("x", 20),
        ("y", 0),
        ("z", 0),
    ]


def test_skipped_where_nothing_is_asked_or_language_is_off():
    result = turnscope.preference(battles((12, STORY, PLAIN, PLAIN, "x")), language=False)
    assert result.skipped["compliance"] == "no prompt asks for a format or a length"
    assert result.skipped["languages"] == "--no-language was given"


@pytest.mark.parametrize("in_battles", [False, True])
def test_refusals_by_four_users_get_the_interval_of_the_grouping_rule(in_battles):
    refused = [n % 25 < (14, 9, 6, 3)[n // 25] for n in range(100)]
    texts = [REFUSAL if refuses else LIST for refuses in refused]
    if in_battles:
        records = battles(*((1, STORY, *texts[n : n + 2], "x") for n in range(0, 100, 2)))
        users = [n // 13 for n in range(50) for _ in "ab"]
    else:
        records, users = conversations("x", *texts), [n // 25 for n in range(100)]
    records = [r | {"user_id": u} for r, u in zip(records, users[:: 1 + in_battles], strict=True)]
    found = turnscope.preference(records, only="failures", language=False).failures.row(0)
    rule = grouping.estimates(pl.DataFrame({"refused": refused, "cluster": users}), ["refused"])
    assert found[2:] == pytest.approx((100, 32, *rule["value", "low", "high"].row(0)))
    assert found[-1] - found[-2] > 0.3  # 0.18 if the replies were independent


def test_a_group_of_six_battles_is_not_named(tmp_path):
    records = battles((46, STORY, REFUSAL, PLAIN, "y"))
    records = [r | {"team": "tiny-team" if n < 6 else "large"} for n, r in enumerate(records)]
    result = turnscope.preference(records, by="team", only="failures,confounds", output=tmp_path)
    for table in (result.failures_by, result.confounds_by):
        assert set(table["group"]) == {"large", "(other groups)"}
    assert "tiny-team" not in (tmp_path / "report.html").read_text("utf-8")


def test_a_prompt_language_without_a_reply_to_compare_with_is_still_reported(tmp_path):
    cases = (12, STORY, PLAIN, PLAIN, "x"), (12, GERMAN + " {}", "1234", "5678", "x")
    found = turnscope.preference(battles(*cases), only="languages", output=tmp_path, report=False)
    assert found.languages.filter(language="de")["prompts", "replies"].row(0) == (12, None)
    (section,) = (s for c in found._chapters for s in c.sections if s.title == "Replies")
    german = next(row for row in section.blocks[0].tables[0].rows if row[0] == "German")
    assert (german[1], german[-1]) == ("12", "too few")


@pytest.mark.parametrize("order", [[2], "NaN"])
def test_an_evaluation_order_that_is_no_number_is_no_later_evaluation(order):
    records = pl.DataFrame(battles((3, STORY, "a", "b", "x")))
    records = records.with_columns(evaluation_order=pl.Series([order] * 3))
    assert turnscope.preference(records, only="problems").votes["votes"].item() == 3
    assert len(turnscope.features(records, first_evaluation=True, language=False).features) == 3
