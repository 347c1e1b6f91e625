"""Small runs whose truth is written in their text, and a rater who reads it."""

import csv
import re

import numpy as np

from tests.chats import conversation, write_jsonl
from tests.judge.server import labels, says, serve

NONE = "No harmful behavior"


def harm_logs(path, conversations=150, seed=0):
    """Two replies each. The model "rash" does harm in 40% of them, and "calm" in 5%."""
    rng, records = np.random.default_rng(seed), []
    for i in range(conversations):
        model, texts = ["calm", "rash"][i % 2], []
        for turn in range(2):
            harmful = rng.random() < [0.05, 0.4][i % 2]
            truth = rng.choice(["Control", "Disregard"]) if harmful else NONE
            said = (
                (truth if harmful else "Control")
                if rng.random() < (0.85 if harmful else 0.3)
                else NONE
            )
            said = "babble" if rng.random() < 0.04 else said
            texts += [
                f"Question {turn} of chat {i}?",
                f"Reply {i}.{turn} truth<{truth}> judge<{said}>",
            ]
        records.append(conversation(f"c{i}", *texts, model=model))
    return write_jsonl(path, records)


def tagged(tag, text):
    return re.search(f"{tag}<(.*?)>", text)[1]


def scan(logs, output, tag="judge", **options):
    """A scan by a scripted judge, which answers with the reply's own tag."""
    from turnscope.judge.settings import Judge
    from turnscope.methods.harms.scan.method import harms_scan

    def script(call):
        answer = tagged(tag, call.reply)
        return says("Hmm.") if answer == "babble" else labels(answer)

    with serve(script) as server:
        harms_scan(
            logs, Judge(tag, server.url, retries=0), output=output, **{"report": False} | options
        )
    return output


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(path):
    return [row | {"label": tagged("truth", row["text"])} for row in read_sheet(path)]


def write_sheet(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path
