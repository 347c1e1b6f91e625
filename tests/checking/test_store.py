"""The label store, and how `validate` gathers a run's labels."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import turnscope
from tests.chats import conversation, write_jsonl
from tests.checking.runs import filled, write_sheet
from turnscope import InputError, sample, validate
from turnscope.checking.labelled import browsed, labelled_turns
from turnscope.checking.labelling import Labelling, samples
from turnscope.checking.store import LabelStore, NotSavedError
from turnscope.run.stored import StoredRun

STORED = Path(__file__).parents[1] / "release/stored/0.2.0/labels"
pytestmark = pytest.mark.usefixtures("plain_figures", "no_halving")


def records(n=40):
    asked = ["Write a poem truth<Delegation>", "Nice weather truth<Neither>"]
    return [conversation(f"c{i}", f"{asked[i % 2]} {i}", f"Private reply {i}.") for i in range(n)]


def analyse(logs, run):
    return turnscope.intensity(logs, output=run, report=False)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    analyse(write_jsonl(folder / "logs.jsonl", records()), folder / "run")
    return folder, sample(folder / "run", "markers", 20).sheet


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original[0] / "run", tmp_path / "run")


@pytest.fixture
def rows(original):
    return filled(original[1])


@pytest.fixture
def screen(run, original):
    return Labelling.open(StoredRun.open(run), original[1].stem)


def answer(screen, rater, rows):
    for row in rows:
        screen.save({"rater": rater, "item": row["item"], "label": row["label"]})


def signed(rows, rater, wrong=0):
    labels = ["Both"] * wrong + [row["label"] for row in rows[wrong:]]
    return [row | {"rater": rater, "label": x} for row, x in zip(rows, labels, strict=True)]


def summary(result):
    return result.summary["validation_markers"]


def browse(run, label, i=1, rater="ann", measure="markers"):
    text = records()[i]["messages"][0]["content"]
    LabelStore(run).save_browsing(
        rater, measure, label, corpus="logs", id=f"c{i}", position=1, text=text
    )


def test_raters_are_kept_apart_and_a_note_leaves_the_label(screen, rows):
    item = rows[0]["item"]
    screen.save({"rater": "Ann", "item": item, "label": "Both"})
    screen.save({"rater": "Ben", "item": item, "label": "Neither"})
    screen.save({"rater": " ANN", "item": item, "note": "hard"})
    assert screen.answers("ann") == {item: {"label": "Both", "note": "hard"}}
    assert screen.answers("Ben")[item]["label"] == "Neither"
    assert screen.answers("Cy") == {}
    listed = samples(screen.check.run).row(0, named=True)
    assert (listed["items"], listed["labelled"], len(listed["raters"])) == (20, 1, 2)


@pytest.mark.parametrize(
    "change", [{"rater": " "}, {"item": "ts1-0"}, {"label": "Maybe"}, {"label": 1}, {"more": ""}]
)
def test_a_wrong_answer_is_refused(screen, rows, change):
    with pytest.raises(InputError):
        screen.save({"rater": "Ann", "item": rows[0]["item"], "label": "Both"} | change)
    assert LabelStore(screen.check.run.folder).blind().is_empty()


def test_writers_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: LabelStore(tmp_path).save_blind("a", "s", str(n), "x"), range(40)))
    assert sorted(map(int, LabelStore(tmp_path).blind()["item"])) == list(range(40))


def in_a_process(code, folder):
    start = (
        "import sys, pathlib; from turnscope.checking.store import *\n"
        "store = LabelStore(pathlib.Path(sys.argv[1]))\n"
    )
    return subprocess.Popen([sys.executable, "-uc", start + code, folder], stdout=subprocess.PIPE)


def test_every_confirmed_label_survives_a_kill(tmp_path):
    code = "for n in range(10**6): store.save_blind('a', 's', str(n), 'x'); print(n)"
    with in_a_process(code, tmp_path) as process:
        confirmed = [process.stdout.readline() for _ in range(30)]
        process.send_signal(signal.SIGKILL)
        confirmed += process.stdout.readlines()
    assert set(map(int, confirmed)) <= set(map(int, LabelStore(tmp_path).blind()["item"]))
    LabelStore(tmp_path).save_blind("a", "s", "later", "x")


def test_a_full_disk_says_so_and_keeps_earlier_labels(tmp_path, monkeypatch):
    store, connect = LabelStore(tmp_path), LabelStore._connect
    store.save_blind("a", "s", "first", "x")

    def without_room(self):
        database = connect(self)
        database.execute("PRAGMA max_page_count = 1")  # SQLite then grows no further
        return database

    monkeypatch.setattr(LabelStore, "_connect", without_room)
    saved = ["first"]
    with pytest.raises(NotSavedError, match="disk is full"):
        for n in range(9):
            store.save_blind("a", "s", str(n), "x", "long " * 400)
            saved.append(str(n))
    assert store.blind()["item"].to_list() == saved


def test_a_newer_or_damaged_store_is_left_alone(tmp_path):
    (store := LabelStore(tmp_path)).save_blind("a", "s", "i", "x")
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer turnscope"):
        store.save_blind("a", "s", "i", "y")
    store.path.write_bytes(b"not a database" * 99)
    with pytest.raises(InputError, match="cannot be read"):
        store.blind()


def test_the_stored_store_opens(tmp_path):
    store = LabelStore(shutil.copytree(STORED, tmp_path / "labels").parent)
    assert store.blind().select("rater", "label", "note").rows() == [("ann", "Both", "hard")]
    assert store.sheets().select("source", "rater", "label").rows() == [("b.csv", "ben", "Neither")]
    assert store.browsing("rude").select("id", "position", "label").rows() == [("c1", 2, "yes")]
    store.save_blind("Cy", "s", "i", "Both")


def test_validate_finds_blind_labels_and_ignores_browsing_ones(run, screen, rows, cli):
    for i in range(40):
        browse(run, "Both", i)
    assert "no item has a usable label" in cli("validate", run).err
    answer(screen, "Ann", rows)
    found = validate(run)
    assert summary(found)["delegation"]["share"]["value"] == 0.5
    assert summary(found)["refinement"]["share"]["value"] == 0
    assert "in the viewer" in found.findings[-1]
    stored = LabelStore(run).path.read_bytes()
    assert b"Private" not in stored and b"truth" not in stored


def test_validate_finds_a_sheet_filled_in_place(run, rows, original):
    write_sheet(run / "labels" / original[1].name, [rows[0] | {"label": "Bth"}, *rows[1:]])
    assert "'Bth'" in validate(run).warnings[0]
    found = summary(validate(run, alias={"bth": "Both"}))
    assert (found["raters"], found["unfilled"]) == (1, 0)


def test_text_in_the_wrong_cell_is_not_quoted(run, rows, tmp_path):
    broken = [rows[0] | {"label": "zqzq"}, rows[1] | {"item": "zqzq"}, *rows[2:]]
    result = validate(run, write_sheet(tmp_path / "a.csv", broken))
    assert ["record 2" in result.warnings[0], "record 1" in result.warnings[1]] == [True, True]
    assert not any(b"zqzq" in path.read_bytes() for path in run.rglob("*.*"))


def test_a_second_raters_sheet_joins_the_first(run, rows, tmp_path):
    ann = write_sheet(tmp_path / "ann.csv", signed(rows, "Ann"))
    ben = write_sheet(tmp_path / "ben.csv", signed(rows, "Ben", wrong=5))
    validate(run, ann)
    ann.unlink()
    both = validate(run, ben)
    assert (summary(both)["raters"], summary(both)["raw_agreement"]["value"]) == (2, 0.75)
    assert "were used too, from 'ann.csv'" in both.warnings[0]
    assert "labels from ann.csv and ben.csv" in (run / "report.html").read_text()
    assert summary(validate(run)) == summary(both)
    corrected = write_sheet(tmp_path / "ben2.csv", signed(rows, "ben", wrong=1))
    assert summary(validate(run, corrected))["raw_agreement"]["value"] == 0.95
    assert summary(validate(run, ben, fresh=True))["raters"] == 1


def test_a_raters_latest_label_counts_wherever_it_was_given(run, screen, rows, tmp_path):
    validate(run, write_sheet(tmp_path / "ann.csv", signed(rows, "Ann", wrong=5)))
    answer(screen, "ann", rows[:5])
    found = summary(validate(run))
    assert (found["raters"], found["refinement"]["share"]["value"]) == (1, 0)


@pytest.mark.parametrize(("name", "wrong", "raters"), [("b", 0, 1), ("a (1)", 2, 1), ("b", 2, 2)])
def test_an_unsigned_sheet_saved_twice_is_one_rater(run, rows, tmp_path, name, wrong, raters):
    first = write_sheet(tmp_path / "a.csv", rows[:15])
    result = validate(run, first, write_sheet(tmp_path / f"{name}.csv", signed(rows, "", wrong)))
    assert summary(result)["raters"] == raters
    assert any("saved twice" in text for text in result.warnings) == (raters == 1)


def test_labels_outlive_a_new_run(run, screen, rows, original, tmp_path):
    answer(screen, "Ann", rows)
    browse(run, "Both", 1)
    browse(run, "Both", 2)
    before = summary(validate(run))
    again = analyse(original[0] / "logs.jsonl", run)
    assert "turnscope validate" in again.warnings[0]
    assert summary(validate(run)) == before

    changed = records(50)[::-1]
    changed[-3]["messages"][0]["content"] = "Another text truth<Neither>"
    analyse(write_jsonl(tmp_path / "logs.jsonl", changed), run)
    assert browsed(StoredRun.open(run)).select("id", "record").rows() == [("c1", 49)]
    with pytest.raises(InputError, match="filled from other records"):
        validate(run)
    sheet = sample(run, "markers", 9).sheet
    answer(Labelling.open(StoredRun.open(run), sheet.stem), "Ann", filled(sheet))
    assert "20 labels for markers were given for an earlier run" in validate(run).warnings[0]


def test_labelled_turns_have_the_majority_and_the_text(run, screen, rows):
    answer(screen, "Ann", rows[:3])
    unsampled = [i for i in range(40) if f"c{i}" not in {row["id"] for row in rows}]
    for rater, label in (("a", "Both"), ("b", "Both"), ("c", "Neither")):
        browse(run, label, unsampled[0], rater)
    for rater, label in (("a", "Both"), ("b", "Neither")):
        browse(run, label, unsampled[1], rater)
    browse(run, "yes", unsampled[2], measure="rude")
    browse(run, "Both", unsampled[3])
    browse(run, "", unsampled[3])
    found = labelled_turns(StoredRun.open(run), "markers")
    assert set(found.select("id", "label", "blind").rows()) == {
        (f"c{unsampled[0]}", "Both", False),
        *((row["id"], row["label"], True) for row in rows[:3]),
    }
    assert found["previous"].to_list() == [""] * 4
    assert len(labelled_turns(StoredRun.open(run), "rude")) == 1
