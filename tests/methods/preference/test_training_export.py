"""Problems in pairs, and --export-as trl with and without --balance."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import turnscope
from tests.chats import dialogue, write_jsonl
from tests.methods.preference.simulate import (
    choose,
    judged,
    other_way_round,
    prose,
    ranked,
    said,
    with_text,
    written,
)
from turnscope.corpus.containers import base
from turnscope.errors import InputError

pytestmark = pytest.mark.slow

CLEAN = with_text(judged(200)).drop("truth", "length")
CUT_OFF = "They walked along the river until night came, and then they went to the"


def export(data, path, export_as="trl", **options):
    result = turnscope.preference(
        data, only="problems", export=path, export_as=export_as, language=False, **options
    )
    if not path.exists():
        return result, None
    if path.suffix == ".parquet":
        return result, pl.read_parquet(path).to_dicts()
    return result, [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def reply(text):
    return [{"role": "assistant", "content": text}]


def pair(record):
    return dict(
        zip(["prompt", "chosen", "rejected"], [record["prompt"], *ranked(record)], strict=True)
    )


@pytest.fixture(scope="module")
def dirty():
    a_wins = {"winner": pl.lit("model_a")}
    mirrored = pl.col("winner").replace({"model_a": "model_b", "model_b": "model_a"})
    return pl.concat(
        [
            CLEAN[:100],
            CLEAN[:6],
            other_way_round(CLEAN[6:10]).with_columns(pl.col("response_a") + " \r\n"),
            CLEAN[10:17].with_columns(mirrored),
            CLEAN[100:111].with_columns(response_b="response_a"),
            CLEAN[111:123].with_columns(response_a=pl.lit(" "), **a_wins),
            CLEAN[123:136].with_columns(response_a=pl.lit(CUT_OFF), **a_wins),
            CLEAN[136:139].with_columns(response_b=pl.lit(CUT_OFF), **a_wins),
            CLEAN[139:143].with_columns(winner=pl.lit("tie")),
            CLEAN[143:145].with_columns(winner=pl.lit(None, pl.String)),
        ]
    ).with_columns(id=pl.int_range(pl.len()))


def test_planted_problems_are_counted_listed_said_and_left_out(dirty, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_BYTES", 20_000)
    dirty.write_ndjson(tmp_path / "in.jsonl")
    result, records = export(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    planted = {
        "identical_sides": 11,
        "empty_chosen": 12,
        "cut_off_chosen": 13,
        "voted_both_ways": 14,
        "duplicate": 10,
    }
    assert dict(result.problems["problem", "count"].rows()) == planted
    assert result.findings[0].startswith("60 of 162 battles (37.0%) have a problem")
    duplicates = result.problem_pairs.filter(problem="duplicate")
    assert duplicates["id", "first_id"].rows() == [(str(100 + n), str(n)) for n in range(10)]

    account = dict(result.export.filter(pl.col("battles") > 0).rows())
    assert account == {"exported": 96, "no_winner": 2, "tie": 4, **planted}
    good = pl.concat([dirty[:10], dirty[17:100], dirty[153:156]])
    assert records == [pair(record) for record in good.to_dicts()]


def test_cleaning_that_tilts_the_pairs_is_spoken_of(tmp_path):
    a, b = pl.col("response_a"), pl.col("response_b")
    longer_won = (a.str.len_chars() > b.str.len_chars()) & (pl.col("winner") == "model_a")
    votes = CLEAN.with_columns(pl.when(longer_won).then(a + f" {CUT_OFF}").otherwise(a))
    assert "was not even in style" in said(export(votes, tmp_path / "out.jsonl")[0])
    assert "was not even in style" not in said(export(CLEAN, tmp_path / "out.jsonl")[0])


def test_the_weighted_export_keeps_them_and_says_so(dirty, tmp_path):
    result, records = export(dirty, tmp_path / "out.jsonl", "source")
    assert len(records) == len(dirty)
    assert "still holds 60 battles with a problem" in said(result)


@pytest.mark.parametrize("column", ["user_id", "annotator", "Worker ID"])
def test_votes_by_different_people_are_data(column, tmp_path):
    people = [
        CLEAN.with_columns(pl.lit(n).alias(column), winner=choose([0] * 200, n)) for n in range(3)
    ]
    result, records = export(pl.concat([*people, people[0][:4]]), tmp_path / "out.jsonl")
    assert result.problem_pairs["problem"].to_list() == ["duplicate"] * 4
    assert len(records) == 600


def test_clean_pairs_have_no_finding():
    result = turnscope.preference(CLEAN, only="problems", language=False)
    assert (result.findings, result.problems["count"].sum()) == ([], 0)


LAYOUTS = {
    "responses": lambda r: r,
    "strings": pair,
    "conversations": lambda r: (
        {"winner": r["winner"]}
        | {f"conversation_{s}": dialogue(r["prompt"], r[f"response_{s}"]) for s in "ab"}
    ),
    "messages": lambda r: {s: dialogue(r["prompt"], pair(r)[s]) for s in ("chosen", "rejected")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_either_form_and_by_default_keeps_its_own(layout, tmp_path):
    battles = [r for r in written(12) if r["response_a"] != r["response_b"]]
    source = write_jsonl(tmp_path / "in.jsonl", map(LAYOUTS[layout], battles))
    standard = [pair(record) for record in battles]
    conversational = [
        {
            "prompt": dialogue(p["prompt"]),
            "chosen": reply(p["chosen"]),
            "rejected": reply(p["rejected"]),
        }
        for p in standard
    ]
    assert export(source, tmp_path / "s.jsonl", "trl-standard")[1] == standard
    assert export(source, tmp_path / "c.parquet", "trl-conversational")[1] == conversational
    own = standard if layout in ("responses", "strings") else conversational
    assert export(source, tmp_path / "own.jsonl")[1] == own


def test_shared_history_is_the_prompt_and_a_transcript_comes_back_as_it_was(tmp_path):
    history = "\n\nHuman: Hi.\n\nAssistant: Hello.\n\nHuman: Why?\n\nAssistant:"
    pairs = [{"chosen": f"{history} Because {n}.", "rejected": f"{history} No."} for n in range(4)]
    pairs += [{"chosen": f"{history} ", "rejected": f"{history} No."}]
    pairs += [{"chosen": f"{history} Yes.", "rejected": f"{history} "}]
    result, records = export(pairs, tmp_path / "c.jsonl")
    assert records[0] == {
        "prompt": dialogue("Hi.", "Hello.", "Why?"),
        "chosen": reply("Because 0."),
        "rejected": reply("No."),
    }
    assert result.problem_pairs["id", "problem"].rows() == [("5", "empty_chosen")]
    assert records[-1]["rejected"] == reply("")
    records = export(pairs, tmp_path / "s.jsonl", "trl-standard")[1]
    assert {record["prompt"] for record in records} == {history}
    assert [history + r["chosen"] for r in records[:4]] == [p["chosen"] for p in pairs[:4]]


def test_system_prompts_and_later_turns_are_kept_and_what_cannot_be_is_counted(tmp_path):
    system, tool = ({"role": role, "content": "Be kind."} for role in ("system", "tool"))
    a, b = dialogue("Hi.", "Hello.", "More?", "Yes."), dialogue("Hi.", "Go away.", "More?", "No.")
    sides = [
        ([system, *a], [system, *b]),
        (a, b),
        ([*a[:2], *dialogue("Bye.")], [*b[:2], *dialogue("Bye.")]),
        (a, dialogue("Other.", "Hello.")),
        ([*dialogue("Look."), tool, *reply("Found.")], dialogue("Look.", "No.")),
        (reply("Alone."), reply("Too.")),
    ]
    battles = [{"conversation_a": x, "conversation_b": y, "winner": "b"} for x, y in sides]
    result, records = export(battles, tmp_path / "out.jsonl")
    assert records == [
        {"prompt": [system, a[0]], "chosen": b[1:], "rejected": a[1:]},
        {"prompt": a[:1], "chosen": b[1:], "rejected": a[1:]},
        {"prompt": a[:1], "chosen": b[1:2], "rejected": a[1:2]},
    ]
    left_out = result.summary["preference"]["export"]["left_out"]
    assert left_out == {"prompts_differ": 1, "tool_messages": 1, "no_prompt": 1}
    assert export(tmp_path / "out.jsonl", tmp_path / "again.jsonl")[1] == records


def test_reasoning_that_the_export_lacks_is_spoken_of(tmp_path):
    pairs = [{"prompt": "Why?", "chosen": "<think>Hm.</think>So.", "rejected": "No."}]
    result, records = export(pairs, tmp_path / "out.jsonl")
    assert records[0]["chosen"] == "So."
    assert "The export lacks the reasoning" in said(result)


def test_a_system_column_is_kept(tmp_path):
    pairs = [
        {"system": s, "question": "Why?", "chosen": "So.", "rejected": "No."}
        for s in ("", "Be kind.")
    ]
    prompts = [record["prompt"] for record in export(pairs, tmp_path / "out.jsonl")[1]]
    assert prompts == [
        dialogue("Why?"),
        [{"role": "system", "content": "Be kind."}, *dialogue("Why?")],
    ]


def test_responses_stored_apart_are_exported_and_a_scorers_votes_are_not(tmp_path):
    responses = pl.concat(
        CLEAN.select("prompt", model=f"model_{s}", response=f"response_{s}") for s in "ab"
    )
    votes = CLEAN.drop("response_a", "response_b")
    corpora = {"people": votes, "judge": votes.with_columns(winner=pl.lit("model_a"))}
    records = export(corpora, tmp_path / "out.jsonl", responses=responses, scorer="judge")[1]
    assert records == [pair(record) for record in CLEAN.to_dicts()]


def test_nothing_is_written_where_nothing_is_left(tmp_path):
    result, records = export(CLEAN.with_columns(winner=pl.lit("tie")), tmp_path / "out.jsonl")
    assert (result.incomplete, records) == ("--export: no pair is left to write (200 tie).", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": True, "export": "o.jsonl"}, "--balance needs"),
        ({"export_as": "trl"}, "needs --export"),
        ({"export_as": "trl-conversational", "export": "o.csv"}, "need a .jsonl"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(InputError, match=message):
        turnscope.preference(CLEAN, **options)


def answers(rng, n):
    """Quality is how many of an answer's first ten words are "right". Length says nothing of it."""
    quality, words = rng.integers(11, size=n), np.exp(rng.normal(3.3, 0.6, n)).astype(int) + 2
    texts = [
        "right " * q + "wrong " * (10 - q) + prose(w) for q, w in zip(quality, words, strict=True)
    ]
    return np.array(texts)


def seen_by_reward_model(texts):
    return np.array([[text.count("right") / 3, np.log(len(text)) / 0.4] for text in texts])


def reward_model(pairs):
    chosen, rejected = (
        seen_by_reward_model([p[side] for p in pairs]) for side in ("chosen", "rejected")
    )
    leads, won = np.r_[chosen - rejected, rejected - chosen], np.repeat([1, 0], len(pairs))
    return LogisticRegression(fit_intercept=False).fit(leads, won).coef_[0]


@pytest.mark.parametrize(
    ("quality_counts", "covariate", "bias_left"),
    # Where quality weighs as much as length, it hides a quarter of the bias unless it is measured.
    [(0.4, None, 0.1), (1.0, "quality", 0.1), (1.0, None, 0.33)],
)
def test_a_reward_model_learns_the_bias_from_the_votes_and_not_from_the_balanced_export(
    quality_counts, covariate, bias_left, tmp_path
):
    rng = np.random.default_rng(0)
    a, b = answers(rng, 4000), answers(rng, 4000)
    leads = seen_by_reward_model(a) - seen_by_reward_model(b)
    votes = pl.DataFrame(
        {
            "prompt": [f"Question {n}?" for n in range(4000)],
            "response_a": a,
            "response_b": b,
            "winner": choose(leads @ [quality_counts, 1.0], 1),
            "quality": leads[:, 0],
        }
    )
    result, subset = export(votes, tmp_path / "out.jsonl", balance=True, covariate=covariate)
    everything = [pair(record) for record in votes.to_dicts()]
    biased, fair = reward_model(everything), reward_model(subset)
    assert biased == pytest.approx([quality_counts, 1], abs=0.1)
    assert fair[0] > 0.85 * quality_counts
    assert abs(fair[1]) < bias_left

    leads = seen_by_reward_model(answers(rng, 2000)) - seen_by_reward_model(answers(rng, 2000))
    leads = leads[leads[:, 0] != 0]
    on_quality = [np.mean((leads @ weights > 0) == (leads[:, 0] > 0)) for weights in (biased, fair)]
    assert on_quality[0] < 0.85
    assert on_quality[1] > 0.93
    assert len(subset) > 0.4 * len(everything)
    assert {tuple(p.values()) for p in subset} < {tuple(p.values()) for p in everything}
    assert "The longer answer is the chosen one in 50% of them" in said(result)


@pytest.mark.parametrize("share", [0.5, 0.8, 0.2])
def test_balance_evens_a_taste_that_is_not_linear_and_spares_fair_votes(share, tmp_path):
    pairs = judged(1500)
    votes = with_text(
        pairs.with_columns(winner=choose(np.sign(pairs["length"]) * np.log(share / (1 - share)), 1))
    )
    subset = export(votes, tmp_path / "out.jsonl", balance=True)[1]
    gaps = np.array([len(p["chosen"]) - len(p["rejected"]) for p in subset])
    assert np.mean(gaps[gaps != 0] > 0) == pytest.approx(0.5, abs=0.015)
    assert len(subset) > 0.85 * 2 * min(share, 1 - share) * len(votes)
    assert export(votes, tmp_path / "out.jsonl", balance=True)[1] == subset


def test_votes_that_length_alone_decides_cannot_be_balanced(tmp_path):
    pairs = judged(300).filter(pl.col("length").abs() > 0.2)
    votes = with_text(pairs.with_columns(winner=choose(1e6 * pairs["length"], 1)))
    result, records = export(votes, tmp_path / "out.jsonl", balance=True)
    assert (records, "no pair is left" in result.incomplete) == (None, True)


def test_a_handful_of_pairs_is_not_called_balanced(tmp_path):
    result, records = export(CLEAN[:20], tmp_path / "out.jsonl", balance=True)
    assert (records, "too few to balance" in result.incomplete) == (None, True)
