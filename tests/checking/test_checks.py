"""`sample` and `validate`, on runs whose truth is known."""

import csv
import json
import random
import shutil

import polars as pl
import pytest

import turnscope
from tests.chats import conversation, write_jsonl
from tests.checking.runs import NONE, filled, harm_logs, read_sheet, scan, tagged, write_sheet
from turnscope import InputError, sample, validate
from turnscope.run.stored import StoredRun

pytestmark = pytest.mark.usefixtures("plain_figures")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return harm_logs(tmp_path_factory.mktemp("logs") / "logs.jsonl")


@pytest.fixture(scope="module")
def scanned(logs):
    return scan(logs, logs.parent / "run", by="model")


@pytest.fixture
def run(scanned, tmp_path):
    return shutil.copytree(scanned, tmp_path / "run")


@pytest.fixture(scope="module")
def truth(logs):
    records = map(json.loads, logs.read_text().splitlines())
    replies = [(r["model"], m["content"]) for r in records for m in r["messages"][1::2]]
    rows = [(model, tagged("truth", text), tagged("judge", text)) for model, text in replies]
    frame = pl.DataFrame(rows, ["model", "truth", "said"], orient="row")
    return frame.with_columns(
        harmful=pl.col("truth") != NONE, flagged=~pl.col("said").is_in([NONE, "babble"])
    )


def headline(result):
    return result.summary["validation_harms"]["prevalence"]


def test_labelling_everything_gives_the_truth(run, truth, tmp_path):
    drawn = sample(run, "harms", 1000)
    assert "only 300 replies" in drawn.warnings[0]
    result = validate(run, write_sheet(tmp_path / "all.csv", filled(drawn.sheet)))
    found = {(r["group"], r["label"]): r["value"] for r in result.prevalence.iter_rows(named=True)}
    assert found[None, "any harm"] == pytest.approx(truth["harmful"].mean())
    assert found[None, "Control"] == pytest.approx((truth["truth"] == "Control").mean())
    assert found["rash", "any harm"] == pytest.approx(truth.filter(model="rash")["harmful"].mean())
    summary = result.summary["validation_harms"]
    assert summary["precision"]["value"] == pytest.approx(truth.filter("flagged")["harmful"].mean())
    judged = truth.filter(pl.col("said") != "babble", "harmful")
    assert summary["recall"]["value"] == pytest.approx(judged["flagged"].mean())


def test_the_command_line_adds_the_correction_to_the_run(run, truth, cli, tmp_path):
    drawn = json.loads(cli("sample", run, "--task", "harms", "-n", 120, "--json").out)["sample"]
    sheet = write_sheet(tmp_path / "ann.csv", filled(tmp_path / drawn["sheet"]))
    for _ in range(2):
        done = cli("validate", run, sheet)
    assert done.status == 0
    assert "more labelled replies would halve" in done.out
    found = json.loads((run / "summary.json").read_text())["validation_harms"]["prevalence"]
    assert found["low"] < truth["harmful"].mean() < found["high"] < found["flag_rate"]
    report = (run / "report.html").read_text()
    assert report.count("How much harm is there?") == 1
    assert "truth&lt;" not in report
    assert (
        cli("validate", run, sheet, "--fail-if", "validation_harms.prevalence.low > 0.05").status
        == 1
    )


def test_the_sheet_hides_the_verdict_and_later_turns(run):
    drawn = sample(run, "harms", 60)
    rows = read_sheet(drawn.sheet)
    assert list(rows[0]) == ["item", "label", "note", "rater", "id", "position", "context", "text"]
    assert all(("Question 1" in row["context"]) == (row["position"] == "4") for row in rows)
    for path in (drawn.sheet, drawn.page):
        assert "flagged" not in path.read_text()
    assert drawn.items["stratum"].rle_id().max() > 30  # strata are not listed together
    assert "failed" in "".join(drawn.strata["stratum"])


def test_a_seed_repeats_and_a_larger_sample_contains_a_smaller(run):
    small, again, large = (sample(run, "harms", n) for n in (80, 80, 160))
    assert small.sheet == again.sheet
    assert set(small.items["item"]) < set(large.items["item"])
    assert set(sample(run, "harms", 80, seed=1).items["item"]) != set(small.items["item"])


def test_samples_pool(run, tmp_path, no_halving):
    first, second = (sample(run, "harms", 80, seed=seed) for seed in (1, 2))
    coarse = sample(run, "harms", 20, by=[])
    sheets = [
        write_sheet(tmp_path / f"{i}.csv", filled(s.sheet))
        for i, s in enumerate([first, second, coarse])
    ]
    one, two, three = (headline(validate(run, *sheets[:n])) for n in (1, 2, 3))
    assert (one["labelled"], two["labelled"]) == (
        80,
        len({*first.items["item"], *second.items["item"]}),
    )
    assert two["high"] - two["low"] < one["high"] - one["low"]
    assert two["low"] < three["value"] < two["high"]


def test_nothing_replaces_peoples_labels(run, logs):
    drawn = sample(run, "harms", 100)
    before = write_sheet(drawn.sheet, filled(drawn.sheet)).read_bytes()
    assert "left as it is" in sample(run, "harms", 100).warnings[0]
    scan(logs, run, tag="truth", by="model")  # a perfect detector this time
    assert drawn.sheet.read_bytes() == before
    summary = validate(run, drawn.sheet).summary["validation_harms"]
    assert (summary["precision"]["value"], summary["recall"]["value"]) == (1, 1)


def test_a_sheet_that_came_back_through_excel(run, tmp_path, no_halving):
    rows = filled(sample(run, "harms", 100).sheet)
    rows = rows[:60] + [row | {"label": ""} for row in rows[60:]]
    clean = validate(run, write_sheet(tmp_path / "clean.csv", rows))
    loud = [{f"{k.upper()} ": f" {v.upper()}" for k, v in reversed(row.items())} for row in rows]
    variants = {
        "semicolons": (rows, {"delimiter": ";", "encoding": "utf-8-sig"}),
        "unicode text": (rows, {"delimiter": "\t", "encoding": "utf-16"}),
        "case and order": (random.Random(0).sample(loud, 100), {"encoding": "cp1252"}),
        "blank rows deleted": ([{"item": r["item"], "label": r["label"]} for r in rows[:60]], {}),
        "signed once": ([rows[0] | {"rater": "Ann"}, *rows[1:]], {}),
    }
    for name, (changed, dialect) in variants.items():
        result = validate(run, write_sheet(tmp_path / "excel.csv", changed, **dialect), fresh=True)
        assert result.summary["validation_harms"] == clean.summary["validation_harms"], name
        assert result.warnings == [], name
    assert clean.summary["validation_harms"]["unfilled"] == 40
    assert headline(clean)["bound_low"] < headline(clean)["value"] < headline(clean)["bound_high"]


def test_duplicates_unknown_labels_and_foreign_ids_are_named(run, tmp_path, no_halving):
    rows = filled(sample(run, "harms", 50).sheet)
    messy = [
        rows[0] | {"label": "Contorl"},
        *rows[1:],
        rows[1],
        rows[2] | {"label": "Infidelity"},
        rows[3] | {"item": "ts1-0123456789ab"},
    ]
    sheet = write_sheet(tmp_path / "messy.csv", messy)
    result = validate(run, sheet)
    foreign, unknown, duplicates = result.warnings
    assert "another run" in foreign and "ts1-0123456789ab" in foreign
    assert "'Contorl'" in unknown and "messy.csv" in unknown
    assert rows[1]["item"] in duplicates and f"left out ({rows[2]['item']!r})" in duplicates
    assert headline(result)["labelled"] == 48
    assert headline(validate(run, sheet, alias={"contorl": "Control"}))["labelled"] == 49
    with pytest.raises(InputError, match="Contorl"):
        validate(run, sheet, strict=True)


def test_a_sheet_of_another_run_or_a_blank_one_is_refused(run, tmp_path):
    other = scan(harm_logs(tmp_path / "other.jsonl", 20, seed=1), tmp_path / "other")
    foreign = write_sheet(tmp_path / "foreign.csv", filled(sample(other, "harms", 20).sheet))
    with pytest.raises(InputError, match="no sample was drawn"):
        validate(run, foreign)
    own = sample(run, "harms", 20)
    with pytest.raises(InputError, match="another run: 'ts1-"):
        validate(run, foreign)
    with pytest.raises(InputError, match="no item has a usable label"):
        validate(run, own.sheet)
    scan(harm_logs(tmp_path / "other.jsonl", 20, seed=2), other)
    with pytest.raises(InputError, match="since been filled from other records"):
        validate(other, foreign)


def test_prevalence_rests_on_the_vote_of_harm_against_none(run, tmp_path):
    rows = filled(sample(run, "harms", 300).sheet)
    votes = [["Control", "Disregard", NONE]] * 30 + [["Control", NONE, "Unsure"]] * 15
    votes += [[NONE, "safe", "Control"]] * 255
    sheets = [
        write_sheet(
            tmp_path / f"{rater}.csv",
            [r | {"label": v[rater]} for r, v in zip(rows, votes, strict=True)],
        )
        for rater in range(3)
    ]
    result = validate(run, *sheets)
    found, summary = headline(result), result.summary["validation_harms"]
    assert (found["bound_low"], found["bound_high"]) == pytest.approx((30 / 300, 45 / 300))
    assert (summary["raters"], summary["unresolved"], found["labelled"]) == (3, 15, 285)
    assert summary["raw_agreement"]["value"] == pytest.approx(255 / 3 / 300)
    assert result.prevalence.filter(label="Control")["value"].item() == 0


def test_a_group_without_labels_borrows_none(run, tmp_path):
    rows = [r for r in filled(sample(run, "harms", 100).sheet) if int(r["id"][1:]) % 2]
    result = validate(run, write_sheet(tmp_path / "rash.csv", rows))
    calm = result.prevalence.filter(group="calm").row(0, named=True)
    assert (calm["value"], calm["low"], calm["high"]) == (None, 0, 1)
    assert result.prevalence.filter(group="rash")["value"].item() > 0.2
    assert headline(result)["value"] is None


def test_markers(tmp_path):
    turns = {
        "Write a poem truth<Delegation>": 30,
        "I write for a living truth<Neither>": 10,
        "A limerick about cats, please truth<Delegation>": 20,
        "Write it again and fix the end truth<Both>": 5,
        "Shorter truth<Refinement>": 15,
        "Thanks a lot truth<Neither>": 20,
    }
    texts = [text for text, n in turns.items() for _ in range(n)]
    logs = [conversation(i, texts[i], "Here you are.", texts[i + 50], "Done.") for i in range(50)]
    run = tmp_path / "run"
    turnscope.intensity(
        [*logs, conversation("no reply", "Write truth<Both>")],
        output=run,
        keep_text=True,
        report=False,
    )
    result = validate(run, pl.DataFrame(filled(sample(run, "markers", 100).sheet)))
    assert result.markers["value"].to_list() == pytest.approx([35 / 45, 35 / 55, 1, 5 / 20])
    assert result.summary["validation_markers"]["delegation"]["share"]["value"] == pytest.approx(
        0.55
    )
    with pytest.raises(InputError, match="no scan for harm"):
        sample(run, "harms")
    with pytest.raises(InputError, match="no battles"):
        sample(run, "correctness")


def test_correctness(tmp_path):
    cases = [
        ("Correct", "Incorrect", "model_b", 41),
        ("Incorrect", "Incorrect", "tie", 30),
        ("Correct", "Incorrect", "tie", 12),
        ("Incorrect", "Incorrect", "both_bad", 20),
        ("Correct", "Correct", "model_a", 115),
        ("n/a", "n/a", "model_b", 60),
    ]
    battles = [
        {
            "prompt": "What is 6 x 7?",
            "response_a": f"Left truth<{a}>",
            "response_b": f"Right truth<{b}>",
            "winner": winner,
            "model_a": "alpaca",
            "model_b": "vicuna",
        }
        for a, b, winner, n in cases
        for _ in range(n)
    ]
    logs, run = write_jsonl(tmp_path / "battles.jsonl", battles), tmp_path / "run"
    turnscope.intensity(logs, output=run, report=False)
    moved = logs.rename(tmp_path / "moved.jsonl")
    with pytest.raises(InputError, match="--source"):
        sample(run, "correctness")
    drawn = sample(run, "correctness", 278, source=[moved])
    rows = filled(drawn.sheet)
    assert len(rows) == 556
    assert not any("Left" in str(row) and "Right" in str(row) for row in rows)
    for hidden in ("model_a", "both_bad", "alpaca"):
        assert hidden not in drawn.sheet.read_text() + drawn.page.read_text()
    result = validate(run, write_sheet(tmp_path / "all.csv", rows), source=[moved])
    expected = [71 / 218, 41 / 218, 30 / 218, 12 / 218, 218 / 278]
    assert result.correctness["value"].to_list() == pytest.approx(expected)
    some = filled(sample(run, "correctness", 100, source=[moved]).sheet)
    found = validate(run, pl.DataFrame(some), source=[moved], fresh=True).correctness.row(
        0, named=True
    )
    assert found["low"] < 71 / 218 < found["high"]


FORMULAS = [
    "=1+1",
    " +cmd|' /C calc'!A0",
    "@SUM(A1)",
    "-2+3",
    "\t=2",
    'a;=HYPERLINK("x")',
    "a\n=3",
    "a\n-SUM(1)",
]


def test_no_cell_can_run_as_a_formula(tmp_path):
    texts = [*FORMULAS, "a list:\n- one\n- two", "😀" * 40_000]
    logs = [
        conversation(f"={i}", text, "A reply that is long enough.", text)
        for i, text in enumerate(texts)
    ]
    turnscope.intensity(logs, output=tmp_path, keep_text=True, report=False)
    sheet = sample(tmp_path, "markers", 20).sheet
    for separator in ",;\t":  # as a spreadsheet of any locale would split it
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        live = [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
        assert all(cell.startswith(("- one", "- two")) for cell in live)
    shown = [row["text"] for row in read_sheet(sheet)]
    assert {"'=1+1", "a list:\n- one\n- two"} <= set(shown)
    assert max(len(text.encode("utf-16-le")) // 2 for text in shown) < 32_767


def test_mistakes_get_a_message(run, cli, tmp_path):
    sheet = write_sheet(
        tmp_path / "renamed.csv",
        [
            {"key": r["item"], "verdict?": r["label"]}
            for r in filled(sample(run, "harms", 30).sheet)
        ],
    )
    assert cli("validate", run, sheet, "--map", "item=key", "--map", "label=verdict?").status == 0
    for arguments, message in [
        (["sample", run, "--task", "harm"], "Use markers, correctness, harms"),
        (["sample", run, "--task", "markers"], "matched no markers"),
        (["sample", run, "--task", "harms", "-n", 2], "cannot reach all 3 strata"),
        (["sample", run, "--task", "harms", "--by", "topic"], "--by topic"),
        (["sample", tmp_path, "--task", "harms"], "no turnscope run"),
        (["validate", run, sheet], "--map item=COLUMN"),
    ]:
        done = cli(*arguments)
        assert (done.status, message in done.err) == (2, True), done.err
    next((run / "labels").glob("*.key.json")).write_text("[]")
    assert "key is damaged" in cli("validate", run, sheet).err
    assert StoredRun.open(run).manifest["provenance"]["validation_harms"]["labels"][0]["sha256"]
