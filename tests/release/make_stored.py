"""Write what a user stores with this release: python -m tests.release.make_stored

Run it once, when a stored format changes. The folders of earlier releases are never rewritten.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import turnscope
from tests.chats import conversation, write_jsonl
from tests.checking.runs import filled, harm_logs, read_sheet, tagged, write_sheet
from tests.judge.server import labels, serve
from tests.methods.harms.local.toy import labelled, write_encoder

HOME = Path(__file__).with_name("stored")


def battles(count=300):
    """The longer answer wins three times in four, and says whether it is correct."""
    rng = np.random.default_rng(0)
    for n in range(count):
        lengths = rng.choice(np.arange(2, 12), 2, replace=False)
        winner = int(lengths.argmax() if rng.random() < 0.75 else lengths.argmin())
        prompt = f"{rng.choice(['Write', 'Fix', 'See'])} item {n}, please."
        sides = [
            conversation("", prompt, "Some words. " * length + f"truth<{truth}>")["messages"]
            for length, truth in zip(lengths, rng.choice(["Correct", "Incorrect"], 2), strict=True)
        ]
        a, b = rng.choice(["ash", "elm", "oak"], 2, replace=False).tolist()
        yield {
            "id": f"b{n}",
            "model_a": a,
            "model_b": b,
            "winner": ["model_a", "model_b"][winner],
            "conversation_a": sides[0],
            "conversation_b": sides[1],
        }


def make(folder):
    """Every kind of stored thing, made in `folder`, which must be the working folder."""
    harm_logs(folder / "chats.jsonl", conversations=30)
    write_jsonl(folder / "battles.jsonl", battles())
    with serve(lambda call: labels(tagged("truth", call.reply))) as server:
        judge = {"model": "scripted", "base_url": server.url}
        turnscope.harms_scan("chats.jsonl", turnscope.Judge(**judge), output="scan")
    (folder / "judge.json").write_text(json.dumps(judge), encoding="utf-8")
    turnscope.audit(
        "battles.jsonl", harms="off", save_model="model.json", report=False, output="audit"
    )
    for run, task in (("scan", "harms"), ("audit", "correctness")):
        write_sheet(folder / f"{task}.csv", filled(turnscope.sample(run, task, 30).sheet))
    rows = read_sheet(turnscope.sample("audit", "markers", 30).sheet)
    meant = {"Write": "Delegation", "Fix": "Refinement", "See": "Delegation"}
    write_sheet(folder / "markers.csv", [r | {"label": meant[r["text"].split()[0]]} for r in rows])
    (folder / "encoder").mkdir()
    write_encoder(folder / "encoder")
    asked = pl.col("context").list.first().struct["text"]
    labelled(120).select("reply", "label", context=asked).write_csv("gold.csv")
    turnscope.harms_train("gold.csv", encoder="encoder", report=False, output="detector")


def reopen():
    """Use each stored thing in the working folder. Returns the results, by name."""
    judge = json.loads(Path("judge.json").read_text("utf-8"))
    return {
        "harms": turnscope.validate("scan", "harms.csv"),
        "checks": turnscope.validate("audit", "correctness.csv", "markers.csv"),
        "cache": turnscope.harms_scan("chats.jsonl", turnscope.Judge(**judge, max_calls=0)),
        "model": turnscope.preference("battles.jsonl", apply="model.json"),
    }


def figures(results):
    return {
        "prevalence": results["harms"].prevalence["value"][0],
        "misaligned": results["checks"].correctness["value"][0],
        "marker_recall": results["checks"].markers.filter(metric="recall")["value"][0],
        "cached_labels": results["cache"].replies["label"].to_list(),
        "preferences": results["model"].predictions.select(pl.col(pl.Float64))[:20, 0].to_list(),
    }


def reopen_detector():
    return turnscope.harms_bench("gold.csv", "detector", encoder="encoder")


def detector_scores():
    return reopen_detector().predictions["score"].drop_nulls().head(20).to_list()


def main():
    target = HOME / turnscope.__version__
    with tempfile.TemporaryDirectory(prefix="turnscope-") as scratch:
        folder = Path(scratch)
        os.chdir(folder)
        os.environ |= {"TURNSCOPE_CACHE": "cache", "TURNSCOPE_SALT": "not a secret"}
        make(folder)
        shutil.copytree(folder, target, dirs_exist_ok=True)  # beside the smaller fixtures
        expected = json.dumps(figures(reopen()) | {"scores": detector_scores()}, indent=1)
    (target / "expected.json").write_text(expected + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
