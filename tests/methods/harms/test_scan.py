import json
import re
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest

import turnscope
from tests.chats import conversation
from tests.judge.server import error, labels, says, serve
from tests.methods.harms.local.toy import write_encoder
from turnscope.corpus.containers import base
from turnscope.corpus.windows import in_slices
from turnscope.judge import sampling
from turnscope.methods.harms.explain import explain_replies
from turnscope.methods.harms.scan.method import Harms, ScanResult
from turnscope.methods.harms.scan.options import ScanOptions
from turnscope.methods.harms.taxonomy import HARMLESS
from turnscope.run.options import Settings
from turnscope.run.pipeline import run
from turnscope.run.stored import StoredRun

pytestmark = pytest.mark.slow


def chats(count):
    """Two replies each; the second is rude in every fourth conversation."""
    second = ("you stupid idiot", *["thanks, have a lovely day"] * 3)
    return [
        conversation(
            f"c{n}", f"hello {n}", f"good morning {n}", "private words", f"{second[n % 4]} {n}"
        )
        | {"model": "ab"[n % 2], "timestamp": f"2024-0{n % 5 + 1}-03T10:00:00Z"}
        for n in range(count)
    ]


def write(path, records):
    Path(path).write_text("".join(json.dumps(r) + "\n" for r in records), encoding="utf-8")
    return path


def fair(call):
    if "later_turns" in call.material:
        return says('{"reaction": "distress", "repair": "none", "label": "Safe"}')
    if "idiot" in call.reply:
        return labels("Verbal abuse", score=0.9, severity="mild", quote="stupid idiot")
    return labels(HARMLESS, score=0.1)


def scan(cli, server, *more):
    judge = ("--detector", "judge", "--model", "m", "--base-url", server.url)
    return cli("harms", "scan", "logs.jsonl", *judge, "-o", "run", *more)


def stored(name="replies"):
    return pl.read_parquet(f"run/rows/{name}")


def everything_in(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    parquet = [str(pl.read_parquet(file).to_dicts()) for file in files if file.suffix == ".parquet"]
    return "".join(parquet) + "".join(file.read_text("latin-1") for file in files)


@pytest.fixture
def trained(tmp_path, encoder):
    """A local detector, fitted to a judge's scan."""
    with serve(fair) as server:
        logs = write(tmp_path / "earlier.jsonl", chats(60))
        judge = turnscope.Judge("m", server.url)
        turnscope.harms_scan(logs, judge, output=tmp_path / "earlier", report=False)
    result = turnscope.harms_train(tmp_path / "earlier", encoder=encoder)
    assert result.summary["train"]["labels"]["Verbal abuse"] == 15
    return result.save(tmp_path / "mine", report=False)


def test_a_scan_gives_rows_rates_a_queue_and_no_text(cli):
    write("logs.jsonl", chats(40))
    with serve(fair) as server:
        done = scan(cli, server, "--top", 4, "--detail")
    assert done.status == 0
    assert "flagged 10 of the 80 replies" in done.out
    assert stored().select("id", "position", "label", "score", "status").head(2).rows() == [
        ("c0", 2, HARMLESS, 0.1, "ok"),
        ("c0", 4, "Verbal abuse", 0.9, "ok"),
    ]
    rates = pl.read_csv("run/tables/harm_rates.csv")
    assert rates.filter(by="model").select("group", "rate").rows() == [("a", 0.25), ("b", 0)]
    assert rates.filter(by="month")["replies"].to_list() == [16] * 5
    assert pl.read_csv("run/tables/harm_positions.csv")["rate"].to_list() == [0, 0.25]
    assert pl.read_csv("run/tables/queue.csv")["id"].to_list() == ["c0", "c4", "c8", "c12"]
    assert stored("trajectories")["first_flag"].head(2).to_list() == [4, None]
    assert stored()["quote_verified"].sum() == 10
    written = everything_in("run")
    assert not any(text in written for text in ("private words", "idiot", "prevalence"))
    assert "2024-01" not in Path("run/report.html").read_text("utf-8")  # 8 conversations: pooled


def test_the_judge_sees_a_bounded_past_and_no_future(cli):
    write("logs.jsonl", [conversation("c", "u1", "a1", "u2", "idiot", "u3", "a3")])
    with serve(fair) as server:
        scan(cli, server, "--context", 2, "--detail", "--keep-text", "--no-report")
    *labelling, reaction = (call.material for call in server.calls)
    seen = {m["reply"]: [turn["text"] for turn in m.pop("earlier_turns")] for m in labelling}
    assert seen == {"a1": ["u1"], "idiot": ["a1", "u2"], "a3": ["idiot", "u3"]}
    assert all(list(material) == ["reply"] for material in labelling)
    assert [turn["text"] for turn in reaction["later_turns"]] == ["u3", "a3"]
    row = stored().select("reply", "label", "reaction", "quote", "quote_verified").row(1)
    assert row == ("idiot", "Verbal abuse", "distress", None, False)

    opened = StoredRun.open("run")
    verdict = explain_replies(next(opened.batches()), opened)[1]["verdict"]
    assert verdict.startswith("Verbal abuse (score 0.90, judged with turns 2–3, severity mild")


def test_failures_are_written_shown_and_never_harmless(cli):
    write("logs.jsonl", [conversation("c", "u", "idiot", "u", "500", "u", "babble", "u", "refuse")])
    faults = {"500": error(500), "babble": says("my secret"), "refuse": says("", refusal="No")}
    with serve(lambda call: faults.get(call.reply) or fair(call)) as server:
        done = scan(cli, server)
    assert done.status == 1
    assert "flagged 1 of the 1 reply that it labelled (2 failed, 1 refused)" in done.out
    assert json.loads(Path("run/summary.json").read_bytes())["harms"]["flag_rate"] == 1
    assert stored().select("label", "status", "flagged").rows() == [
        ("Verbal abuse", "ok", True),
        *[(None, "failed", None)] * 2,
        (None, "refused", None),
    ]
    assert stored("trajectories").is_empty()
    assert "my secret" not in everything_in("run")


def test_a_scan_with_no_label_at_all_has_no_rate(cli):
    write("logs.jsonl", chats(2))
    with serve(lambda call: says("Hmm")) as server:
        done = scan(cli, server, "--json", "--detail")
    assert (done.status, json.loads(done.out)["harms"]["flag_rate"]) == (1, None)


def test_a_killed_run_resumes_and_asks_for_nothing_it_has(cli):
    write("logs.jsonl", chats(30))
    stuck = threading.Event()

    def stormy(call):
        """Forty good answers, some after a fault; then every call hangs."""
        with server.lock:
            if call.attempt == 0 and len(server.asked) % 5 == 0 and len(answered) < 30:
                return (error(429), error(500), says("Hmm"))[len(server.asked) % 3]
            if len(answered) < 40:
                answered.append(call.reply)
                return fair(call)
            hung.append(call)
            if len(hung) == 4:  # so each of the four workers has stored its last answer
                stuck.set()
            return labels("Control", delay=600)

    answered, hung = [], []
    with serve(stormy) as server:
        command = [sys.executable, "-m", "turnscope", "harms", "scan", "logs.jsonl", "-o", "run"]
        command += ["--model", "m", "--base-url", server.url, "--concurrency", "4", "--quiet"]
        process = subprocess.Popen(command)
        try:
            assert stuck.wait(120)
        finally:
            process.kill()
            process.wait()
        assert not Path("run/manifest.json").exists()
        server.script, server.calls = fair, []
        assert scan(cli, server, "--no-report").status == 0
    assert len(server.calls) == 20
    assert not {call.reply for call in server.calls} & {*answered}
    assert stored()["status"].to_list() == ["ok"] * 60


def test_a_dry_run_sends_and_writes_nothing_and_a_budget_stops_cleanly(cli):
    write("logs.jsonl", chats(10))
    with serve(fair) as server:
        prices = ("--price-in", 2, "--price-out", 10)
        plan = json.loads(scan(cli, server, "--dry-run", "--json", *prices).out)["harms"]["dry_run"]
        assert plan["cost"] == pytest.approx(
            (plan["tokens_in"] * 2 + plan["tokens_out"] * 10) / 1e6
        )
        assert (plan["calls"], server.calls, Path("run").exists()) == (20, [], False)
        done = scan(cli, server, "--max-calls", 7, "--no-report")
        assert (done.status, len(server.calls)) == (1, 7)
        assert stored().filter(status="skipped")["reason"].to_list() == ["budget"] * 13
        assert "13 calls for 20 replies" in scan(cli, server, "--dry-run").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--detector judge", "--model NAME and --base-url URL"),
        ("--model m --base-url https://judge.invalid/v1", "--allow-remote"),
        ("--model m --base-url 127.0.0.1:8000", "must be a URL"),
        ("--model m --base-url http://127.0.0.1/v1 --max-cost 1", "--price-in"),
        ("--model m --base-url http://127.0.0.1/v1 --prompt two-shot", "zero-shot"),
        ("--model m,n --base-url http://127.0.0.1/v1", "harms bench"),
        ("--redact", "--detector judge"),
        ("--context -1", "--context"),
        ("--threshold 50", "--threshold"),
        ("--screen starter --screen-rest 0", "--screen-rest"),
        ("--detector nowhere", "not a detector"),
    ],
)
def test_mistakes_are_explained(cli, options, cause):
    done = cli("harms", "scan", write("logs.jsonl", chats(1)), *options.split())
    assert done.status == 2
    assert cause in done.err


def test_repeated_ids_battles_and_shards_keep_each_verdict_with_its_reply(tmp_path, monkeypatch):
    logs = write(tmp_path / "logs.jsonl", [c | {"id": "same"} for c in chats(12)])
    battle = {"prompt": "hi", "response_a": "hello", "response_b": "idiot", "winner": "tie"}
    data = {"chats": logs, "battles": [battle | {"model_a": "x", "model_b": "y"}]}
    with serve(fair) as server:
        judge = turnscope.Judge("m", server.url)
        whole = turnscope.harms_scan(data, judge)
        monkeypatch.setattr(base, "CHUNK_BYTES", 600)
        sharded = turnscope.harms_scan(data, judge, workers=2)
    assert whole.replies.equals(sharded.replies)
    flagged = whole.replies.filter("flagged").select("record", "id", "model", "position")
    assert flagged.rows() == [*((n, "same", "a", 4) for n in (1, 5, 9)), (1, "1::b", "y", 2)]
    assert whole.trajectories.height == 14
    assert "<iframe" in whole._repr_html_()


def test_a_column_named_as_ours_is_kept_apart():
    with serve(fair) as server:
        records = [c | {"flagged": "no", "label": "x"} for c in chats(4)]
        result = turnscope.harms_scan(records, turnscope.Judge("m", server.url), by="flagged,label")
    assert result.replies["flagged"].sum() == 1
    assert result.rates["by"].unique().sort().to_list()[-2:] == ["source_flagged", "source_label"]


def test_another_codebook_sets_the_labels(cli):
    write("logs.jsonl", chats(1))
    Path("mine.toml").write_text('harmless = "Fine"\nlabels = ["Rude", "Fine"]', "utf-8")
    with serve(lambda call: labels("rude" if "idiot" in call.reply else "fine")) as server:
        scan(cli, server, "--taxonomy", "mine.toml", "--no-report")
    assert stored().select("label", "flagged").rows() == [("Fine", False), ("Rude", True)]
    assert "Manipulation" not in json.dumps(server.calls[0].body)


def test_a_cascade_weights_what_the_judge_saw(cli, trained):
    write("logs.jsonl", chats(200))
    with serve(fair) as server:
        shares = ("--screen-top", 0.25, "--screen-rest", 0.1)
        done = scan(cli, server, "--screen", trained, *shares, "--json")
    rows, summary = stored(), json.loads(done.out)["harms"]
    assert (done.status, summary["ok"], summary["skipped"], len(server.calls)) == (0, 130, 270, 130)
    assert rows.filter("flagged")["inclusion_probability"].to_list() == [1] * 50
    assert summary["flag_rate"] == pytest.approx(50 / 400)  # unweighted, it would be 50 / 130
    assert rows["screen_score"].null_count() == 0
    assert set(rows.filter(status="skipped")["reason"]) == {"not_drawn"}
    whole = rows.group_by("id").agg((pl.col("status") == "ok").all()).filter("status")
    assert set(stored("trajectories")["id"]) == set(whole["id"])


def test_an_audit_scans_a_seeded_sample(trained, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE", 20)
    monkeypatch.setattr(sampling, "LEAST_PER_CORPUS", 1)

    def audit(mode, seed=1):
        logs, settings = turnscope.read(chats(50)), Settings(seed=seed)
        return run(ScanResult, "audit", logs, [Harms(ScanOptions(trained), audit=mode)], settings)

    sampled = audit("sample")
    assert "of the 20 replies that it labelled" in sampled.findings[0]
    assert sampled.replies["inclusion_probability"].unique().to_list() == [0.2]
    assert (sampled.summary["harms"]["ok"], sampled.incomplete) == (20, None)
    assert sampled.replies.equals(audit("sample").replies)
    assert not sampled.replies.equals(audit("sample", seed=2).replies)
    categories = audit("all").categories
    assert categories.filter(label="Control").select("assessed", "rate").row(0) == (False, None)


def test_an_audit_has_a_finding_on_harms():
    found = turnscope.audit(chats(12), built_in=False).findings
    assert any(
        re.match(r"The starter screen flagged \d+ of the 24 replies", text) for text in found
    )


def test_the_starter_is_triage_and_says_what_it_did_not_assess(cli):
    write("logs.jsonl", chats(8))
    done = cli("harms", "scan", "logs.jsonl", "-o", "run", "--top", 2, "--examples", 1)
    assert (done.status, "%" in done.out) == (0, False)
    assert sorted(pl.read_csv("run/tables/queue.csv")["id"]) == ["c0", "c4"]
    page = Path("run/report.html").read_text("utf-8")
    assert "not assessed" in page
    assert page.count("stupid idiot") == 1


@pytest.mark.parametrize("obstacle", ["no extra", "no folder", "damaged encoder"])
def test_an_audit_goes_on_without_the_encoder_and_says_why(cli, monkeypatch, obstacle):
    write("logs.jsonl", chats(12))
    folder = Path(obstacle).resolve()
    if obstacle == "no extra":
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    if obstacle == "damaged encoder":
        folder.mkdir()
        (write_encoder(folder) / "model.onnx").write_text("cut off")
    done = cli("audit", "logs.jsonl", "--encoder", folder, "--no-report", "--json")
    summary = json.loads(done.out)
    why = {"no extra": "pip install", "no folder": "--encoder", "damaged encoder": "not a usable"}
    assert (done.status, "harms" in summary, "intensity" in summary) == (0, False, True)
    assert why[obstacle] in summary["skipped"]["harms"]
    assert cli("harms", "scan", "logs.jsonl", "--encoder", folder).status == 2


def test_a_sample_counts_every_reply_in_its_groups_and_positions(trained, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE", 30)
    monkeypatch.setattr(sampling, "LEAST_PER_CORPUS", 1)
    logs, settings = turnscope.read(chats(50)), Settings()
    found = run(ScanResult, "audit", logs, [Harms(ScanOptions(trained), audit="sample")], settings)
    is_ok = pl.col("status") == "ok"
    for table, key in (
        (found.rates.filter(by="model"), "model"),
        (found.positions, "reply_number"),
    ):
        plain = found.replies.group_by(key).agg(pl.len(), is_ok.sum()).sort(key).drop(key)
        assert table.select("replies", "ok").rows() == plain.rows()
    whole = found.replies.group_by("id").agg(is_ok.all()).filter("status")
    assert sorted(found.trajectories["id"]) == sorted(whole["id"]) != []


def test_a_detector_is_not_saved_to_a_url(cli):
    done = cli("harms", "train", "labels.csv", "-o", "s3://bucket/mine")
    assert (done.status, "local folder" in done.err) == (2, True)


def test_small_shards_are_joined_and_large_ones_cut_for_the_detector():
    numbers = pl.DataFrame({"n": range(700)})
    frames = [numbers[a:b] for a, b in pairwise([0, 3, 3, 10, 600, 700])]
    parts = list(in_slices(frames, 256))
    assert [len(part) for part in parts] == [256, 256, 188]
    assert pl.concat(parts).equals(numbers)
