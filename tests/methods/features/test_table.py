"""The table as users get it."""

import csv
import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

import turnscope
from turnscope.corpus.containers import base
from turnscope.errors import InputError, NotApplicableError
from turnscope.methods.features.explain import explain_features
from turnscope.methods.features.method import features
from turnscope.run.stored import StoredRun
from turnscope.stats import grouping

pytestmark = pytest.mark.slow

ARENA = "data/battles/arena-140k"
METADATA = {
    "turns": 2,
    "sum_user_tokens": 10,
    "sum_assistant_a_tokens": 100,
    "sum_assistant_b_tokens": 50,
    "context_a_tokens": 30,
    "context_b_tokens": 20,
    "bold_count_a": {"**": 1, "__": 4},
    "bold_count_b": {"**": 2, "__": 0},
    "list_count_a": {"ordered": 3, "unordered": 0},
    "list_count_b": {"ordered": 0, "unordered": 1},
    "header_count_a": {"h1": 1, "h2": 0, "h3": 2, "h4": 0, "h5": 0, "h6": 0},
    "header_count_b": {"h1": 0, "h2": 1, "h3": 0, "h4": 0, "h5": 0, "h6": 0},
}
DERIVED = {
    "bold_total": 7,
    "bold_style_preference": "__",
    "emphasis_intensity": pytest.approx(math.log(8)),
    "total_headers": 4,
    "header_depth_score": 9,
    "total_list_items": 4,
    "ordered_ratio": 0.75,
    "unordered_ratio": 0.25,
    "assistant_tokens_total": 150,
    "user_tokens": 10,
    "context_tokens_total": 50,
    "assistant_token_ratio": 15.0,
    "turns": 2,
    "is_multi_turn": True,
    "turn_density": 75.0,
}


def battle(prompt="Say it.", a="It is said.", b="- so\n- it is", **more):
    sides = {"model_a": "x", "model_b": "y", "response_a": a, "response_b": b}
    return {"prompt": prompt, **sides, "winner": "model_a", **more}


def chat(*texts, roles="ua" * 9):
    names = {"u": "user", "a": "assistant"}
    return [
        {"role": names[role], "content": text} for role, text in zip(roles, texts, strict=False)
    ]


def rows(data, *names, **options):
    table = features(data, **{"language": False, **options}).features
    return table.select(names).rows() if names else table.to_dicts()


def test_the_columns_are_those_of_the_card(shared):
    table = features(shared / ARENA / "arena_140k_sample.parquet").features
    with (shared / "spec/columns.csv").open(encoding="utf-8") as file:
        expected = {row["column"]: row["type"] for row in csv.DictReader(file)}
    types = {pl.Boolean: "bool", pl.Int64: "int", pl.Float64: "float", pl.String: "str"}
    found = [(name, types[dtype]) for name, dtype in table.schema.items() if name in expected]
    assert found == list(expected.items())
    assert len(found) == 165
    assert table.select(list(expected)).null_count().sum_horizontal().item() == 0


def test_every_container_and_sharding_gives_one_table(shared, monkeypatch):
    source = shared / ARENA / "arena_140k_sample.parquet"
    whole = features(source)
    passed = "id", "model_a", "model_b", "winner", "conv_metadata", "category_tag"
    assert whole.features.select(passed).rows() == pl.read_parquet(source).select(passed).rows()
    monkeypatch.setattr(base, "CHUNK_BYTES", 600_000)
    for path in sorted((shared / ARENA).glob("*.gz")):
        other = features(path)
        place = "corpus", "file", "record"
        assert_frame_equal(other.features.drop(place), whole.features.drop(place))
        assert_frame_equal(other.means.drop("corpus"), whole.means.drop("corpus"))
    assert (
        min(whole.summary["features"]["equal_to_source"][n] for n in ("header_count", "bold_count"))
        > 0.85
    )


@pytest.mark.parametrize("spell", [dict, json.dumps, repr])
def test_metadata_by_hand(spell):
    tags = {"criteria_v0.10": {"complexity": True}, "criteria_v0.2": {"complexity": False}}
    tags |= {"if_v0.1": {"if": False, "score": 3.0}, "note": {"text": "it's private"}}
    (row,) = rows([battle(conv_metadata=spell(METADATA), category_tag=spell(tags))])
    assert {name: row[name] for name in DERIVED} == DERIVED
    assert (row["dataset_a_bold"], row["dataset_b_header_h2"]) == (1, 1)
    found = [row[f"cat_{name}"] for name in ("complexity", "if", "if_score", "math")]
    assert found == [True, False, 3, None]
    assert row["conv_metadata"] == METADATA
    assert "private" not in str(row)


def test_without_metadata_the_text_is_counted():
    nineteen, ten = "n" * 19, "## **a** __b__ **c**\n1. " + "t" * 14  # 5 and 10 tokens
    sides = {
        "conversation_a": chat(nineteen, ten, nineteen, nineteen),
        "conversation_b": chat(nineteen, "- a\n- b", nineteen, "```\n# no\n```"),
    }
    (row,) = rows([{"model_a": "x", "model_b": "y", "winner": "tie (bothbad)", **sides}])
    expected = {
        "bold_total": 3,
        "bold_style_preference": "**",
        "total_headers": 1,
        "header_depth_score": 2,
        "total_list_items": 3,
        "assistant_tokens_total": 10 + 5 + 2 + 3,
        "user_tokens": 10,
        "context_tokens_total": (10 + 10) + (10 + 2),
        "turns": 2,
        "a_token_count": 10,
        "dataset_a_bold": None,
        "cat_math": None,
        "winner": "tie (bothbad)",
        "outcome": "both_bad",
    }
    assert {name: row[name] for name in expected} == expected


@pytest.mark.parametrize("records_per_shard", [2, 100])
def test_bad_fields_give_neutral_values_and_a_count(tmp_path, monkeypatch, records_per_shard):
    monkeypatch.setattr(base, "CHUNK_RECORDS", records_per_shard)
    monkeypatch.setattr(base, "CHUNK_BYTES", 100 * records_per_shard)
    replies = [None, "", True, 7, {"odd": 1}, " \n", "nan"]
    cells = [
        None,
        "{'turns': ",
        [1],
        5,
        METADATA | {"turns": "many"},
        {"bold_count_a": 3},
        METADATA,
    ]
    path = tmp_path / "odd.jsonl"
    lines = [json.dumps(battle(a=a, conv_metadata=c)) for a, c in zip(replies, cells, strict=True)]
    path.write_text("\n".join([*lines, '{"torn']), encoding="utf-8")
    result = features(path)
    table = result.features
    assert table["a_word_count"].to_list() == [0] * 6 + [1]
    assert table["a_primary_language"].to_list() == ["unknown"] * 7
    assert table["b_list_item_count"].to_list() == [2] * 7
    assert table["turns"].to_list() == [1] * 6 + [2]
    assert table["dataset_a_tokens"].to_list() == [None] * 4 + [100, None, 100]
    counts = result.summary["features"]
    assert [counts[k] for k in ("empty_replies", "malformed_texts", "malformed_metadata")] == [
        6,
        3,
        5,
    ]
    assert result.rejected["record"].unique().to_list() == [8]
    assert features(path, keep_text=True).features["response_a"][-1] == "nan"


@pytest.mark.parametrize(("turn", "words"), [("first", (1, 2)), ("last", (3, 4)), ("all", (9, 12))])
def test_turns(turn, words):
    texts = "w " * 6, "w", "", "w w", "w w w", "w w w w", "w " * 5
    messages = chat(*texts, roles="auaauau")  # a greeting, a tool call and an unanswered prompt
    assert rows([{"messages": messages}], "prompt_word_count", "a_word_count", turn=turn) == [words]


def test_an_empty_first_reply_is_not_replaced_by_the_second():
    data = [{"messages": chat("Why?", "", "Well?", "Because it rained all day.")}]
    found = [rows(data, "a_is_near_empty", turn=turn)[0][0] for turn in ("first", "last", "all")]
    assert found == [True, False, True]


def test_an_open_fence_does_not_reach_into_the_next_message():
    data = [{"messages": chat("Go.", "```\nopen", "On.", "- one\n- two")}]
    assert rows(data, "a_list_item_count", "a_is_truncated", turn="all") == [(2, True)]


def test_a_log_has_only_prompt_and_a_columns():
    (row,) = rows([{"messages": chat("List some.", "- a")}])
    assert sum(name.startswith(("prompt_", "a_")) for name in row) == 43 + 37
    assert not any(name.startswith(("b_", "dataset_", "cat_")) for name in row)
    assert row["prompt_requests_list"] and row["a_has_list"]
    assert row["a_primary_language"] is None


def test_swapping_sides_swaps_columns_and_the_vote_changes_nothing():
    (one,), (other,) = (
        rows([battle(a="**Hi** 🙂", b="1. x")]),
        rows([battle(a="1. x", b="**Hi** 🙂", winner="tie")]),
    )
    for name in (name for name in one if name.startswith("a_")):
        assert (one[name], one[f"b{name[1:]}"]) == (other[f"b{name[1:]}"], other[name])
    assert all(one[name] == other[name] for name in DERIVED)


def test_first_evaluation():
    data = [battle(id=n, evaluation_order=order) for n, order in enumerate([1, 2, None, 1])]
    result = features(data, first_evaluation=True)
    assert result.features["id"].to_list() == ["0", "2", "3"]
    assert result.summary["features"]["later_evaluations"] == 1
    assert features(data[1:2], first_evaluation=True).features.is_empty()
    assert len(rows(data)) == 4


def test_text_is_stored_only_when_asked(cli, tmp_path):
    record = battle(a="I cannot help with the zebra.", note="giraffe", turns="own", user_id="ann")
    Path("log.jsonl").write_text(json.dumps(record), encoding="utf-8")
    assert cli("features", "log.jsonl", "-o", "run").status == 0
    stored = str(pl.read_parquet("run/rows/features").to_dicts())
    stored += Path("run/report.html").read_text(encoding="utf-8")
    assert "zebra" not in stored and "giraffe" not in stored

    assert cli("features", "log.jsonl", "-o", "run", "--keep-text", "--examples", 1).status == 0
    (row,) = pl.read_parquet("run/rows/features").to_dicts()
    assert (row["note"], row["source_turns"], row["turns"]) == ("giraffe", "own", 1)
    assert row["response_a"] == record["response_a"]
    assert "ann" not in row.values()
    assert "zebra" in Path("run/report.html").read_text(encoding="utf-8")


def test_explain_quotes_the_triggers(tmp_path):
    a = 'Sorry. I can’t help with that. Try $x^2$ or {"a": 1} 🙂\n\n1. one\n2. two\n\n```py\nx ='
    features(
        [battle("Hello. Give me a list of birds.", a)],
        output=tmp_path,
        keep_text=True,
        report=False,
    )
    run = StoredRun.open(tmp_path)
    found = {(e.text, e.feature): e.evidence for e in explain_features(next(run.batches()), run)}
    assert found["prompt", "requests_list"] == ("give me a list of birds.",)
    assert found["a", "has_refusal"] == ("i can't help with that.",)
    assert found["a", "has_latex"] == ("$x^2$",)
    assert found["a", "has_json"] == ('{"a": 1}',)
    assert found["a", "has_emoji"] == ("🙂",)
    assert found["a", "has_list"] == ("1. one", "2. two")
    assert found["a", "is_truncated"] == ("```py", "x =")
    assert found["b", "has_refusal"] == ()


def test_intervals_match_statsmodels():
    draw = np.random.default_rng(0)
    users = draw.integers(30, size=200)
    sizes = users % 5 + draw.integers(1, 4, size=200)
    data = [
        {"messages": chat("Hi.", "- w\n" * size), "user_id": f"u{u}"}
        for u, size in zip(users, sizes, strict=True)
    ]
    means = features(data, language=False, map={"user": "user_id"}).means.filter(text="reply")
    fit = OLS(sizes, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": users})
    ends = means.filter(feature="list_item_count").select("low", "high").row(0)
    shared = grouping.estimates(pl.DataFrame({"cluster": users, "items": sizes}), ["items"])
    assert ends == shared.select("low", "high").row(0)
    # The normal approximation is too narrow for 30 users, but not by much.
    low, high = fit.conf_int()[0]
    assert low - 0.15 < ends[0] < low and high < ends[1] < high + 0.25

    data = [
        battle(a="- x" if n < 71 else "No list.", b="- x" if n < 71 else "None.")
        for n in range(218)
    ]
    means = features(data, language=False, by="model").means.filter(
        text="reply", feature="has_list"
    )
    assert means.select("group", "n").rows() == [(None, 436), ("x", 218), ("y", 218)]
    # Two replies that always agree are worth no more than one.
    for row in means.select("low", "high").rows():
        assert row == pytest.approx(proportion_confint(71, 218, method="wilson"), abs=5e-4)


def test_a_tiny_corpus_is_neither_a_finding_nor_drawn():
    data = {"big": [battle()] * 15, "tiny": [battle(a="word " * 99)]}
    result = features(data, language=False)
    assert result.findings == [
        "The median reply has about 3 tokens in big.",
        "Of 32 replies, 50% hold a list, 0% code and 0% a table.",
    ]
    assert "Not shown, having under 10 records: tiny." in result._repr_html_()
    assert "too few" in features(data["tiny"], language=False).findings[0]


def test_mistakes_are_named():
    with pytest.raises(InputError, match="first, last, all"):
        features([battle()], turn="second")
    with pytest.raises(NotApplicableError, match="no text"):
        features([{"model_a": "x", "model_b": "y", "winner": "tie"}])


def test_it_works_where_nothing_can_be_cached(tmp_path):
    # A file stands where each cache folder would go, which stops even the superuser.
    package = tmp_path / "turnscope"
    shutil.copytree(
        Path(turnscope.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = package / "text/__pycache__"
    blocked.touch()
    code = """
import logging, polars as pl
from turnscope.stats import grouping
from turnscope.text import blocks, compiled
logging.basicConfig(level=logging.INFO)
_, counts = blocks.read_blocks(compiled.Texts.of(pl.Series(["- a"])))
print(counts["bullets"], blocks._read._compiled().stats.cache_path)
"""
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | homes,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "[1] None\n", done.stderr
    assert done.stderr.count("set NUMBA_CACHE_DIR") == 1


def test_three_users_give_no_interval_for_a_mean():
    data = [{"messages": chat("Hi.", "- w\n" * (n + 1)), "who": f"u{n % 3}"} for n in range(30)]
    means = features(data, language=False, map={"user": "who"}).means.filter(text="reply")
    assert means.filter(feature="list_item_count")["low"].item() is None
    assert means.filter(feature="has_list")["low"].item() < 0.7


def test_a_pair_is_measured_where_its_sides_part():
    history = [*chat("Hi.", "One two three."), *chat("Make a table now.", "")[:1]]

    def pair(chosen, rejected):
        sides = {"chosen": chosen, "rejected": rejected}
        return {
            side: history + [{"role": "assistant", "content": text} for text in replies]
            for side, replies in sides.items()
        }

    data = [
        pair(["a b c d e"], ["a"]),
        pair(["The same.", "a b c d e"], ["The same.", "a"]),
        pair(["a b c d e f"], ["a b c d e f"]),
        {"chosen": chat("Hi.", "a b") + history[2:], "rejected": chat("Hi.", "a") + history[2:]},
    ]
    rows = features(data, language=False).features
    found = [
        (p, *sorted(ab))
        for p, *ab in rows["prompt_word_count", "a_word_count", "b_word_count"].rows()
    ]
    assert found == [(4, 1, 5), (4, 1, 5), (4, 6, 6), (1, 1, 2)]


def test_a_group_of_six_battles_is_pooled():
    data = [battle() | {"team": "large-team"}] * 12 + [battle() | {"team": "six-team"}] * 6
    page = features(data, language=False, by="team")._repr_html_()
    assert "six-team" not in page and "pools 1 group of under 10 records" in page


def test_a_dict_of_phrases_replaces_the_lists_that_it_names():
    replies = ["No can do.", "I'm sorry, but I can't help with that."]
    data = [{"id": str(n), "messages": chat("Make a table.", r)} for n, r in enumerate(replies)]
    result = features(data, language=False, phrases={"refusal": ["no can do"]})
    assert result.features["a_has_refusal"].to_list() == [True, False]
    assert result.features["prompt_requests_table"].all()
    with pytest.raises(turnscope.InputError, match=r"phrases: .*refuse"):
        features(data, phrases={"refuse": ["no can do"]})
