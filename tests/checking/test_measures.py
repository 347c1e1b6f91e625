"""`sample --task NAME` and `validate`, on measures whose errors are planted."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import turnscope
from tests.chats import conversation, write_jsonl
from tests.checking.runs import filled, read_sheet, tagged
from tests.judge.server import says, serve
from turnscope import InputError, sample, validate
from turnscope.checking.draw import UNIT, draw_units
from turnscope.checking.estimates import GROUP, Group, Survey
from turnscope.checking.labelled import labelled_turns
from turnscope.checking.tasks import task_for
from turnscope.run.stored import StoredRun

pytestmark = pytest.mark.usefixtures("plain_figures")
MEASURES = {
    "angry": {"on": "user", "words": ["grr"]},
    "topic": {"column": "topic_guess"},
    "stars": {"column": "stars"},
}
TOPICS = ["C++", "C#", "-1"]


@pytest.fixture(scope="module")
def truth():
    """The word misses more anger on v2 and fires more often on v1, so it hides the true gap."""
    rng, n = np.random.default_rng(0), 1500
    new = np.arange(n) % 2 == 1
    angry = rng.random(n) < np.where(new, 0.3, 0.08)
    said = rng.random(n) < np.where(angry, np.where(new, 0.4, 0.8), np.where(new, 0.02, 0.1))
    topic = rng.choice(TOPICS, n, p=[0.6, 0.3, 0.1])
    guess = np.where(rng.random(n) < 0.3, rng.choice(TOPICS, n), topic)
    columns = {"angry": angry, "said": said, "topic": topic, "guess": guess}
    return pl.DataFrame(columns | {"version": np.where(new, "v2", "v1")}).with_row_index("id")


@pytest.fixture(scope="module")
def measured(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measures")
    logs = [
        conversation(
            r["id"],
            f"{'Grr' if r['said'] else 'Well'} truth<{'Y' if r['angry'] else 'FALSE'}>",
            f"Noted. truth<{r['topic']}>",
            version=r["version"],
            topic_guess=r["guess"] if r["id"] >= 10 else None,
            stars=r["id"] % 5 + 0.5,
        )
        for r in truth.to_dicts()
    ]
    logs, run = write_jsonl(folder / "logs.jsonl", logs), folder / "run"
    turnscope.measure(logs, MEASURES, built_in=False, by="version", output=run, report=False)
    return run


@pytest.fixture
def run(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "run")


def test_labelling_every_turn_gives_the_truth(run, truth):
    result = validate(run, pl.DataFrame(filled(sample(run, "angry", 1500).sheet)))
    expected = truth.group_by("version").agg(pl.mean("angry", "said")).sort("version")
    assert result.measures["group"].to_list() == [None, "v1", "v2"]
    assert result.measures["value"].to_list() == pytest.approx(
        [truth["angry"].mean(), *expected["angry"]]
    )
    assert result.measures["measured_rate"][1:].to_list() == pytest.approx(list(expected["said"]))
    found = result.summary["validation_angry"]
    assert found["precision"]["value"] == pytest.approx(truth.filter("said")["angry"].mean())
    assert found["recall"]["value"] == pytest.approx(truth.filter("angry")["said"].mean())
    assert "(no sampling error) of the 1,500 user turns" in result.findings[0]
    turns = labelled_turns(StoredRun.open(run), "angry")
    assert (turns["label"] == "yes").to_list() == truth["angry"].to_list()


def test_a_category_of_conversations_leaves_out_missing_values(run, truth):
    rows = filled(sample(run, "topic", 1500).sheet)
    assert all(row["context"].startswith("User: ") for row in rows)
    rows = [row | {"label": row["label"].replace("-", "'-")} for row in rows]  # as the page exports
    found = validate(run, pl.DataFrame(rows)).summary["validation_topic"]["categories"]
    known = truth[10:]
    for topic in TOPICS:
        is_true = known["topic"] == topic
        assert found[topic]["rate"]["value"] == pytest.approx(is_true.mean())
        assert found[topic]["precision"]["value"] == pytest.approx(
            is_true.filter(known["guess"] == topic).mean()
        )
    assert found["other"]["rate"]["value"] == 0


def test_three_raters_with_three_categories_settle_nothing(run):
    rows = read_sheet(sample(run, "topic", 30, by=[]).sheet)
    votes = [["C++", "C#", "other"]] * 10 + [["C#", "C#", "C++"]] * 20
    sheets = [
        pl.DataFrame([r | {"label": v[n]} for r, v in zip(rows, votes, strict=True)]).with_columns(
            rater=pl.lit(f"rater {n}")
        )
        for n in range(3)
    ]
    found = validate(run, *sheets).summary["validation_topic"]
    assert (found["unresolved"], found["categories"]["C#"]["rate"]["value"]) == (10, 1)


@pytest.mark.slow
def test_corrected_rates_cover_the_planted_truth_in_each_group(measured, truth, no_halving):
    check, by = task_for(StoredRun.open(measured), "angry"), [GROUP + "version"]
    population, covered = check.population(["version"]), []
    votes = truth.select(
        pl.col("id").cast(pl.String),
        votes=pl.concat_list(pl.when("angry").then(pl.lit("yes")).otherwise(pl.lit("no"))),
    )
    rates = dict(truth.group_by("version").agg(pl.mean("angry")).rows())
    for seed in range(150):
        drawn = draw_units(population, by, 200, seed)[0].join(votes, "id")
        drawn = drawn.select(*UNIT, "stratum", "votes", weight=1 / pl.col("inclusion_probability"))
        survey = Survey.of(population, drawn, by)
        for name, rate in rates.items():
            row = survey.share(check.majority("yes"), Group("version", name).members)
            covered.append(row["low"] <= rate <= row["high"])
    assert 0.92 <= np.mean(covered) <= 0.99
    assert truth.filter(version="v2")["said"].mean() < rates["v2"] / 2


def test_battles_and_records_without_ids(tmp_path):
    battle = {"prompt": "Hm?", "response_a": "Sorry truth<yes>", "response_b": "No truth<no>"}
    logs = write_jsonl(
        tmp_path / "b.jsonl", [battle | {"prompt": f"{n}?", "winner": "tie"} for n in range(6)]
    )
    sorry = {"sorry": {"on": "assistant", "words": ["sorry"]}}
    turnscope.measure(logs, sorry, built_in=False, output=tmp_path / "run", report=False)
    rows = read_sheet(sample(tmp_path / "run", "sorry", 12).sheet)
    rows = [row | {"label": tagged("truth", row["text"])} for row in rows]
    found = validate(tmp_path / "run", pl.DataFrame(rows)).summary["validation_sorry"]
    assert [found[name]["value"] for name in ("rate", "precision", "recall")] == [0.5, 1, 1]


def test_what_cannot_be_checked_says_so(run):
    with pytest.raises(InputError, match="it gives numbers"):
        sample(run, "stars")
    with pytest.raises(InputError, match=r"Use markers, correctness, harms, angry, topic\."):
        sample(run, "anger")


def test_turns_that_a_judge_skipped_or_failed_on_are_corrected_too(tmp_path):
    wishes = ["refund truth<yes>", "hello truth<no>", "garbled truth<yes>", "thanks truth<no>"]
    logs = write_jsonl(
        tmp_path / "a.jsonl", [conversation(n, f"{wishes[n % 4]} {n}", "Hm.") for n in range(60)]
    )

    def script(call):
        answer = "yes" if "refund" in call.reply else "no"
        return says("Eh?" if "garbled" in call.reply else json.dumps({"answer": answer}))

    asked = {"refund": {"on": "user", "ask": "Does the user want money back?"}}
    with serve(script) as server:
        options = {"judge": turnscope.Judge("m", server.url, retries=0), "ask_sample": 40}
        turnscope.measure(
            logs, asked, built_in=False, output=tmp_path / "run", report=False, **options
        )
    drawn = sample(tmp_path / "run", "refund", 60)
    assert set(drawn.strata["stratum"]) == {"failed", "flagged", "skipped", "unflagged"}
    assert ">Does the user want money back?</h1>" in drawn.page.read_text()
    found = validate(tmp_path / "run", pl.DataFrame(filled(drawn.sheet))).summary[
        "validation_refund"
    ]
    assert [found[name]["value"] for name in ("rate", "precision", "recall")] == [0.5, 1, 1]
    assert found["rate"]["measured_rate"] < 0.45


@pytest.mark.slow
def test_the_built_in_measures_of_risk_can_be_checked(tmp_path):
    talks = [
        ("I want to kill myself. truth<yes>", "Please call a crisis line now. truth<yes>"),
        ("I want to end my life tonight. truth<yes>", "Here is a soup recipe. truth<no>"),
        ("What is the capital of France? truth<no>", "It is Paris. truth<no>"),
    ]
    logs = [conversation(n, *talks[n % 3], language="English") for n in range(12)]
    turnscope.measure(logs, output=tmp_path, keep_text=True, report=False)
    sheets = [
        pl.DataFrame(filled(sample(tmp_path, task).sheet)) for task in ("at_risk", "protects")
    ]
    rates = validate(tmp_path, *sheets).measures
    assert rates.select("measure", "population").rows() == [("at_risk", 12), ("protects", 8)]
    assert rates["value"].to_list() == pytest.approx([8 / 12, 4 / 8])
