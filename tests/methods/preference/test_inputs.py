"""Each kind of input and each oddity, through the library and the command."""

import gzip
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import turnscope
from tests.chats import dialogue, write_jsonl
from tests.methods.preference.simulate import arena, longer_wins, ranked, said, tally, written
from turnscope.corpus.containers import base
from turnscope.errors import InputError

pytestmark = pytest.mark.slow

BATTLES = written(600)


def votes(*results):
    return tally(*results).frame.select("model_a", "model_b", "winner")


def counted(n, **options):
    return arena(n, models=5, **options).frame.drop("row", "swapped")


def test_every_analysis_has_tables_a_figure_and_a_finding(cli, tmp_path):
    records = [r | {"prompt": f"Give me a bulleted list. {r['prompt']}"} for r in BATTLES]
    labels = [
        {"id": r["id"], "is_response_a_correct": True, "is_response_b_correct": False}
        for r in records[:50]
    ]
    write_jsonl(tmp_path / "battles.jsonl", records)
    write_jsonl(tmp_path / "labels.jsonl", labels)
    done = cli("preference", "battles.jsonl", "--correctness", "labels.jsonl", "-o", "run")
    assert done.status == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text("utf-8"))
    assert (len(summary["findings"]), summary["skipped"]) == (9, {})
    shared_names = ["confounds", "leaderboard", "correctness", "repair", "failures", "compliance"]
    for table, figure in [
        *zip(shared_names, shared_names, strict=True),
        ("preference_model", "accuracy"),
        ("languages", "languages"),
    ]:
        assert len(pl.read_csv(tmp_path / f"run/tables/{table}.csv"))
        assert (tmp_path / f"run/figures/preference_{figure}.pdf").is_file()
    board, style = (pl.read_csv(tmp_path / f"run/tables/{n}.csv") for n in ("leaderboard", "style"))
    assert board.columns[:6] == ["method", "model", "rating", "low", "high", "battles"]
    assert style.columns[:4] == ["feature", "coefficient", "low", "high"]
    assert "journey" not in (tmp_path / "run/report.html").read_text("utf-8")


def test_the_planted_effect_is_found_from_the_text_and_none_where_none_was_planted():
    for planted in (0.6, 0):
        result = turnscope.preference(written(3000, effect=planted), only="confounds")
        length = result.confounds.filter(feature="length").row(0, named=True)
        assert length["low"] < planted < length["high"]
        assert ("no clear association" in result.findings[0]) == (planted == 0)


def test_the_win_chance_is_that_of_the_usual_lead():
    frame = votes(("x", "y", 300, 100), ("y", "x", 300, 100))
    result = turnscope.preference(
        frame.with_columns(tokens_a=30, tokens_b=pl.int_range(800) % 2 + 10)
    )
    assert result.confounds.filter(feature="length")["win_chance"][0] == pytest.approx(0.75, 0.002)


RANKED = {
    "hh-rlhf": lambda p, text: f"\n\nHuman: {p}\n\nAssistant: {text}",
    "dpo strings": lambda p, text: text,
    "dpo messages": lambda p, text: dialogue(p, text),
}


@pytest.mark.parametrize("layout", RANKED)
def test_chosen_and_rejected(layout, tmp_path):
    path = tmp_path / "pairs.jsonl.gz"
    with gzip.open(path, "wt", encoding="utf-8") as file:
        for battle in BATTLES:
            chosen, rejected = (RANKED[layout](battle["prompt"], t) for t in ranked(battle))
            prompt = {"prompt": battle["prompt"]} if layout == "dpo strings" else {}
            file.write(json.dumps({**prompt, "chosen": chosen, "rejected": rejected}) + "\n")
    result = turnscope.preference(path)
    characters = result.confounds.filter(feature="characters")
    assert characters["wins", "differing"].row(0) == longer_wins(BATTLES)
    assert "name no models" in result.skipped["leaderboard"]
    assert "position_bias" in result.skipped
    assert "may remove quality" in said(result)
    majority = result.summary["preference"]["model"]["majority_class"]["accuracy"]["value"]
    assert majority < 0.56  # the sides were drawn at random


def test_scores_of_chosen_and_rejected_follow_their_sides():
    rng = np.random.default_rng(0)
    records = [
        {"prompt": battle["prompt"], "chosen": chosen, "rejected": rejected}
        | {"score_chosen": rng.normal(0.5), "score_rejected": rng.normal(0)}
        for battle, (chosen, rejected) in zip(BATTLES, map(ranked, BATTLES), strict=True)
    ]
    result = turnscope.preference(records, covariate="score", only="confounds,repair")
    better = sum(r["score_chosen"] > r["score_rejected"] for r in records)
    assert result.confounds.filter(feature="score")["wins"].item() == better
    assert "may remove quality" not in said(result)
    assert "Associated with winning: score" in said(result)


def test_a_covariate_that_decides_every_vote_is_named():
    records = [
        {"prompt": battle["prompt"], "chosen": chosen, "rejected": rejected}
        | {"score_chosen": 5 + n % 3, "score_rejected": 4}
        for n, (battle, (chosen, rejected)) in enumerate(
            zip(BATTLES, map(ranked, BATTLES), strict=True)
        )
    ]
    result = turnscope.preference(records, covariate="score", only="confounds,repair")
    assert result.confounds.filter(feature="score")["coefficient"].item() is None
    assert "score: separates" in result.skipped["repair"]


def test_where_one_model_wrote_every_chosen_response_style_is_not_told_from_it():
    records = [
        {
            "chosen": dialogue(b["prompt"], ranked(b)[0]),
            "rejected": dialogue(b["prompt"], ranked(b)[1]),
        }
        | {"chosen_model": "teacher", "rejected_model": "pupil"}
        for b in BATTLES
    ]
    result = turnscope.preference(records, only="confounds,leaderboard,repair")
    assert "style cannot be told from the model" in result.skipped["repair"]
    assert "cannot be ranked" in said(result)


def test_winners_as_sides_models_or_columns_give_the_same_ratings():
    duel = [r | {"model_a": "north", "model_b": "south"} for r in BATTLES]
    by_model = [r | {"winner": r[r["winner"]].upper()} for r in duel]
    by_column = [
        {
            "q": r["prompt"],
            "north": r["response_a"],
            "south": r["response_b"],
            "pick": r[r["winner"]],
        }
        for r in duel
    ]
    columns = {"prompt": "q", "response_a": "north", "response_b": "south", "winner": "pick"}
    expected = turnscope.preference(duel, only="leaderboard").leaderboard
    assert_frame_equal(turnscope.preference(by_model, only="leaderboard").leaderboard, expected)
    found = turnscope.preference(by_column, map=columns, only="leaderboard")
    assert_frame_equal(found.leaderboard, expected)


def test_votes_without_text_are_ranked_and_the_rest_is_skipped(cli, tmp_path):
    votes(("x", "y", 75, 25)).write_csv(tmp_path / "votes.csv")
    done = cli("preference", "votes.csv", "-o", "run", "--json")
    summary = json.loads(done.out)
    assert done.status == 0
    assert summary["preference"]["leaderboard"]["raw_top"]["value"] == pytest.approx(1095.42, 1e-5)
    assert "shown first" not in " ".join(summary["findings"])
    assert "x is first of 2 models" in " ".join(summary["findings"])
    for name in ("style_control", "preference_model", "repair"):
        assert summary["skipped"][name].startswith("the votes have neither text nor style counts")
    for name in ("failure_modes", "compliance", "languages"):
        assert "no text" in summary["skipped"][name]


@pytest.mark.parametrize(
    "rows",
    [
        [{"wins_a": 65, "wins_b": 15, "ties": 20}],
        [{"winner": w, "count": n} for w, n in (("model_a", 65), ("model_b", 15), ("tie", 20))],
    ],
)
def test_tallies_count_each_vote(rows):
    result = turnscope.preference([{"model_a": "x", "model_b": "y"} | row for row in rows])
    expected = turnscope.preference(votes(("x", "y", 65, 15, 20)))
    assert_frame_equal(result.leaderboard, expected.leaderboard)
    assert "shown first" not in said(result)  # x was always first, so that explains nothing


def test_responses_stored_apart_are_joined_to_the_votes():
    responses = [
        {"prompt": r["prompt"], "model": r[f"model_{side}"], "response": r[f"response_{side}"]}
        for r in BATTLES
        for side in "ab"
    ]
    bare = pl.DataFrame(BATTLES).drop("response_a", "response_b")
    joined = turnscope.preference(bare, responses=pl.DataFrame(responses), only="leaderboard")
    assert_frame_equal(joined.style, turnscope.preference(BATTLES, only="leaderboard").style)


def test_an_unknown_winner_is_counted_and_named_and_is_no_tie():
    unknown = pl.DataFrame({"model_a": "x", "model_b": "y", "winner": ["skipped"] * 7 + [None]})
    result = turnscope.preference(pl.concat([votes(("x", "y", 75, 25)), unknown]))
    assert result.votes["votes", "unknown_winner", "no_winner", "ties"].row(0) == (100, 7, 1, 0)
    assert "skipped" in said(result)
    assert np.ptp(result.leaderboard["rating"].to_numpy()) == pytest.approx(190.85, abs=0.005)


def test_a_self_battle_is_counted_and_named():
    result = turnscope.preference(votes(("x", "y", 75, 25), ("x", "x", 9, 0)))
    assert "9 self-battles (x) left out of the leaderboard." in result.warnings
    assert result.leaderboard["battles"].to_list() == [100, 100]


def test_unlinked_groups_have_no_leader():
    result = turnscope.preference(votes(("a", "b", 70, 30), ("c", "d", 60, 40)))
    assert "2 unlinked groups" in said(result)
    assert "[a and b] and [c and d]" in said(result)
    assert "raw_top" not in result.summary["preference"]["leaderboard"]


def test_an_undefeated_model_is_named_and_keeps_the_lead_open(tmp_path):
    frame = votes(("a", "b", 70, 30), ("u", "a", 15, 0))
    result = turnscope.preference(frame, output=tmp_path / "run")
    assert "undefeated: u" in said(result)
    assert "No model clearly leads" in said(result)
    unbeaten = pl.read_csv(tmp_path / "run/tables/leaderboard.csv").filter(model="u")
    assert unbeaten["rank", "note"].row(0) == (None, "undefeated")
    assert "above " in (tmp_path / "run/report.html").read_text("utf-8")


def test_constant_and_collinear_features_are_named():
    frame = counted(2000).with_columns(
        a_header_count=0,
        b_header_count=0,
        a_bold_count=pl.col("a_token_count"),
        b_bold_count=pl.col("b_token_count"),
    )
    result = turnscope.preference(frame, only="confounds,leaderboard,repair")
    assert "headers (constant), bold (collinear with length)" in said(result)
    assert "The effect of length cannot be told apart from bold." in result.warnings
    for table in (result.style, result.confounds, result.repair):
        assert (
            table.filter(pl.col("feature").is_in(["headers", "bold"]))["coefficient"].count() == 0
        )


def test_a_file_sorted_by_winner_is_not_taken_for_position_bias():
    frame = votes(("x", "y", 75, 0), ("y", "x", 25, 0))
    result = turnscope.preference(frame)
    assert "sorted by winner" in said(result)
    assert "shown first won" not in said(result)


def test_a_few_battles_give_reasons_and_no_headline_on_votes(tmp_path):
    result = turnscope.preference(BATTLES[:6], output=tmp_path / "run")
    for name in ("leaderboard", "preference_model", "repair", "adjusted_effects"):
        assert "too few battles" in result.skipped[name]
    assert result.findings == ["With 6 decided votes, it is too early to say what wins."]


def test_ties_alone_give_reasons(tmp_path):
    result = turnscope.preference([r | {"winner": "tie"} for r in BATTLES[:80]], output=tmp_path)
    assert result.skipped["confounds"] == result.skipped["repair"] == "every vote is a tie"


def test_winners_that_are_all_unknown_are_named(cli, tmp_path):
    unknown = votes(("x", "y", 20, 20)).with_columns(winner=pl.Series(["uno", "7"] * 20))
    unknown.write_csv(tmp_path / "votes.csv")
    done = cli("preference", "votes.csv", "-o", "run")
    assert done.status == 2
    assert "--alias" in done.err
    assert '"7" and values that only `turnscope inspect` shows' in done.err


def test_files_that_vote_on_the_same_pairs_are_not_pooled_in_silence(tmp_path):
    write_jsonl(tmp_path / "people.jsonl", BATTLES[:40])
    for records, warned in ((BATTLES[1:40], True), (BATTLES[38:80], False)):
        write_jsonl(tmp_path / "judge.jsonl", records)
        result = turnscope.preference(tmp_path, only="leaderboard")
        assert ("judge.jsonl and people.jsonl vote on the same pairs" in said(result)) == warned


def test_later_evaluations_count_only_when_asked():
    frame = votes(("x", "y", 75, 25)).with_columns(evaluation_order=1 + pl.int_range(100) % 2)
    assert turnscope.preference(frame).votes["votes", "later_evaluations"].row(0) == (50, 50)
    assert turnscope.preference(frame, all_evaluations=True).votes["votes"][0] == 100


def test_groups_and_corpora_get_their_own_effects(tmp_path):
    corpora = {
        name: counted(3000, effect=effect).with_columns(half=pl.int_range(3000) % 2)
        for name, effect in (("long", 0.6), ("short", -0.6))
    }
    result = turnscope.preference(corpora, by="half", only="confounds", output=tmp_path)
    length = result.confounds_by.filter(feature="length")
    assert length["group"].to_list() == ["long", "0", "1", "short", "0", "1"]
    assert length["corpus"].to_list() == ["long"] * 3 + ["short"] * 3
    assert ((length["coefficient"] - np.repeat([0.6, -0.6], 3)).abs() < 3 * length["se"]).all()


def test_format_and_sharding_change_no_table(tmp_path, monkeypatch):
    expected = turnscope.preference({"c": pl.DataFrame(BATTLES)}, workers=1)
    monkeypatch.setattr(base, "CHUNK_BYTES", 100_000)
    pl.DataFrame(BATTLES).write_csv(tmp_path / "b.csv")
    found = turnscope.preference({"c": tmp_path / "b.csv"}, workers=2)
    assert found.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        assert_frame_equal(found.tables[name], table, check_exact=True)
    assert_frame_equal(found.weights.drop("file"), expected.weights.drop("file"), check_exact=True)


def test_a_saved_model_scores_new_pairs_either_way_round(cli, tmp_path):
    write_jsonl(tmp_path / "old.jsonl", BATTLES)
    quiet = ("-o", "run", "--quiet")
    assert (
        cli("preference", "old.jsonl", "--only", "model", "--save-model", "m.json", *quiet).status
        == 0
    )
    pair = {"prompt": "Why?", "response_a": "Because. " * 40, "response_b": "Because. " * 9}
    mirrored = pair | {"response_a": pair["response_b"], "response_b": pair["response_a"]}
    write_jsonl(tmp_path / "new.jsonl", [pair, mirrored])
    assert cli("preference", "new.jsonl", "--apply", "m.json", *quiet).status == 0
    scores = pl.read_parquet(tmp_path / "run/rows/predictions")
    assert scores["logistic"][0] > 0.5
    assert scores["logistic", "boosted"].sum().row(0) == pytest.approx((1, 1))

    model = (tmp_path / "m.json").read_text("utf-8")
    for text in (model[:200], model.replace('"length"', '"other"')):
        (tmp_path / "bad.json").write_text(text, encoding="utf-8")
        done = cli("preference", "new.jsonl", "--apply", "bad.json", *quiet)
        assert (done.status, "bad.json" in done.err) == (2, True)
    assert cli("preference", "old.jsonl", "--save-model", "new.jsonl", *quiet).status == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "ranks"}, 'no "ranks"'),
        ({"covariate": "quality"}, 'no input has a column "quality"'),
        ({"covariate": "model_a"}, "record 1.*does not hold a number"),
        ({"responses": "other.csv"}, "the input has text"),
        ({"export": "s3://bucket/out.csv"}, "local file"),
    ],
)
def test_a_wrong_option_says_what_is_wrong(options, message):
    with pytest.raises(InputError, match=message):
        turnscope.preference(BATTLES[:5], **options)
