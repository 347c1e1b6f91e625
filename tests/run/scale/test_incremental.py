"""The same command again measures only what is new, and gives a fresh run's tables."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.chats import write_jsonl
from tests.run.scale.logs import assert_same_run, conversations
from tests.run.scale.witness import interrupt
from turnscope.corpus.containers import base
from turnscope.corpus.containers.json_small import SmallJson
from turnscope.methods.harms.scan import method as scan
from turnscope.run import pipeline, unchanged, upload

pytestmark = pytest.mark.slow

DAYS = ("02", "04", "06")


def day(folder, name, first=None, ids=True):
    chats = conversations(first=100 * int(name) if first is None else first, count=30)
    write_jsonl(folder / f"{name}.jsonl", [c if ids else c | {"id": None} for c in chats])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TURNSCOPE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(base, "CHUNK_BYTES", 64_000)
    monkeypatch.setattr(base, "CHUNK_RECORDS", 1000)
    monkeypatch.setattr(unchanged, "SMALL", 0)
    for name in DAYS:
        day(tmp_path / "logs", name)
    return tmp_path / "logs"


@pytest.fixture
def run(folder, monkeypatch):
    """Gives the files that it measured, after comparing its run with a fresh one."""
    measured, measure = [], pipeline._measure

    def watching(methods, batch):
        measured.extend(Path(file).stem for file in batch.records["file"].unique())
        return measure(methods, batch)

    def run(function=turnscope.intensity, compare=True, **options):
        measured.clear()
        options |= {"report": False, "workers": 1}
        function(folder, output=folder.parent / "out", **options)
        seen = sorted(set(measured))
        if compare:
            function(folder, output=folder.parent / "fresh", **options | {"reuse": False})
            assert_same_run(folder.parent / "out", folder.parent / "fresh")
        return seen

    monkeypatch.setattr(pipeline, "_measure", watching)
    return run


def test_a_new_changed_removed_or_renamed_file_is_noticed(run, folder):
    assert run(compare=False) == list(DAYS)
    assert run() == []
    day(folder, "08")
    day(folder, "01")
    assert run() == ["01", "08"]
    path, before = folder / "04.jsonl", (folder / "04.jsonl").stat()
    path.write_text(path.read_text().replace("write a poem", "hello a poem"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == ["04"]
    (folder / "02.jsonl").unlink()
    assert run() == []
    (folder / "06.jsonl").rename(folder / "07.jsonl")
    assert run() == ["07"]
    day(folder, "03", first=800)  # repeats the ids of a later file, which then lose
    assert run() == ["03"]


def test_ids_that_come_from_the_order_follow_it(run, folder):
    for name in DAYS:
        day(folder, name, ids=False)
    run(compare=False)
    day(folder, "03", ids=False)
    assert run() == ["03", "04", "06"]


@pytest.mark.parametrize(
    "change", [{"by": "model"}, {"match": "substring"}, {"sample": 50}], ids=str
)
def test_a_changed_option_measures_everything(run, change):
    run(compare=False)
    assert run(**change) == list(DAYS)


def test_an_unchanged_file_is_not_scanned(run, folder, monkeypatch):
    run(compare=False)
    day(folder, "08")
    scanned, chunks = [], SmallJson.chunks
    monkeypatch.setattr(SmallJson, "chunks", lambda *given: scanned.append(1) or chunks(*given))
    run(compare=False)
    assert len(scanned) == 1


def test_rows_that_are_regrouped_are_known_by_their_content(run, folder):
    def rows(name):
        chats = conversations(first=100 * int(name), count=60)
        said = [{"conversation_id": c["id"], **m} for c in chats for m in c["messages"]]
        pl.DataFrame(said).write_csv(folder / f"{name}.csv")

    shutil.rmtree(folder)
    folder.mkdir()
    for name in DAYS:
        rows(name)
    run(compare=False)
    rows("08")
    assert "02" not in run()


def test_an_audit_keeps_no_text_and_only_what_it_used(run, folder):
    def shelved():
        return {path: path.read_bytes() for path in folder.parent.glob("cache/runs/*/*")}

    options = {"harms": "off", "language": False}
    run(turnscope.audit, compare=False, **options)
    first = shelved()
    frames = [
        pl.read_ipc(b"ARROW1" + part + b"ARROW1")
        for data in first.values()
        for part in data.split(b"ARROW1")[1::2]
    ]
    assert any("corrects" in frame.columns for frame in frames)
    assert not [frame for frame in frames if "explain topic" in str(frame.rows())]
    (folder / "02.jsonl").unlink()
    assert run(turnscope.audit, compare=False, **options) == []
    assert len(shelved()) < len(first)
    day(folder, "08")
    assert run(turnscope.audit, **options) == ["08"]


@pytest.fixture
def rescan(run, detector, monkeypatch):
    """Gives the files that a harm scan read again for its detector."""
    reread, replies_of = [], scan.replies_of

    def watching(batch, **options):
        reread.extend(Path(file).stem for file in batch.records["file"].unique())
        return replies_of(batch, **options)

    def rescan(detector=detector, **options):
        reread.clear()
        run(turnscope.harms_scan, compare=False, detector=detector, **options)
        seen = sorted(set(reread))
        run(turnscope.harms_scan, detector=detector, **options)
        return seen

    monkeypatch.setattr(scan, "replies_of", watching)
    return rescan


def test_a_detector_reads_only_the_replies_of_new_files(rescan, folder):
    assert rescan() == list(DAYS)
    day(folder, "03")
    assert rescan() == ["03"]
    path = folder / "04.jsonl"
    path.write_text(path.read_text().replace("Here it is, fine and long.", "You idiot , obey me."))
    assert rescan() == ["04"]
    assert rescan(threshold=0.9) == ["02", "03", "04", "06"]


def test_a_function_reads_every_reply_again(rescan):
    for _ in range(2):
        assert rescan(lambda reply: "idiot" in reply) == list(DAYS)


def test_verdicts_follow_a_pair_whose_sides_a_new_file_swaps(rescan, folder):
    def pairs(name, count):
        sides = {"chosen": "Here it is, fine and long.", "rejected": "You idiot , obey me now."}
        records = [{"id": f"{name}-{n}", "prompt": f"Topic {n}?", **sides} for n in range(count)]
        write_jsonl(folder / f"{name}.jsonl", records)

    for name in DAYS:
        pairs(name, 20)
    rescan()
    pairs("03", 7)
    assert rescan() == ["03", "04", "06"]


def test_verdicts_follow_a_conversation_that_a_new_file_continues(rescan, folder):
    def rows(name, turn, text):
        said = {"conversation_id": "c", "turn": turn, "role": "assistant", "content": text}
        asked = said | {"turn": turn - 1, "role": "user", "content": "And then?"}
        write_jsonl(folder / f"{name}.jsonl", [asked, said])

    for turn, name in zip((4, 6, 8), DAYS, strict=True):
        rows(name, turn, "Here it is, fine and long.")
    rescan()
    rows("08", 2, "You idiot , obey me now.")
    assert rescan()


def test_a_stopped_run_and_a_damaged_shelf_cost_only_time(run, folder):
    run(compare=False)
    day(folder, "08")
    with pytest.raises(KeyboardInterrupt):
        run(progress=lambda task, *_: task.startswith("Analysing") and interrupt())
    assert run() == []
    for path in folder.parent.glob("cache/runs/*/????????????????????????????????"):
        os.truncate(path, path.stat().st_size // 2)
    assert run() == [*DAYS, "08"]


def test_nothing_is_reused_for_text_a_function_or_a_removed_run(run, folder):
    def long(turns):
        return turns["text"].str.len_chars() > 30

    for function, options in [
        (turnscope.intensity, {"keep_text": True}),
        (turnscope.measure, {"measures": long, "built_in": False}),
    ]:
        run(function, compare=False, **options)
        assert run(function, compare=False, **options) == list(DAYS)
    run(compare=False)
    shutil.rmtree(folder.parent / "out")
    assert run(compare=False) == list(DAYS)


def test_clearing_shelves_spares_a_run_that_is_being_built_for_a_bucket(folder):
    building = upload.workshop("s3://bucket/run") / ".partial"
    building.mkdir(parents=True)
    turnscope.intensity(folder, output=folder.parent / "run", report=False)
    assert building.exists()
