"""A trained detector in words: its findings and its section of the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from turnscope.methods.harms.local.card import MACRO_LABELS
from turnscope.methods.harms.wording import LOW_SUPPORT, ranking, with_interval
from turnscope.report.components import Block, Section, Table
from turnscope.report.page import Chapter
from turnscope.report.wording import MISSING, count, listing, percent

if TYPE_CHECKING:
    from turnscope.methods.harms.local import LocalDetector

PARTS = {"all": "This detector", "unseen contexts": "Unseen contexts", "reply alone": "Reply alone"}
METRICS = {
    "binary_macro_f1": "Macro F1, harm against none",
    "macro_f1": "Macro F1, label by label",
    "auroc": "AUROC",
    "precision": "Precision",
    "recall": "Recall",
    "calibration_error": "Calibration error",
}


def chapter(detector: LocalDetector, scores: pl.DataFrame, warnings: Sequence[str]) -> Chapter:
    card = detector.card
    intro = (
        f"It flags replies that score {detector.threshold:g} or more. To use it, name this "
        "folder as the detector of a scan or a benchmark."
    )
    blocks = [_held_out(detector, scores), _labels(detector)]
    return Chapter(
        "train",
        _findings(card),
        [*warnings, *_warnings(detector)],
        [Section("Detector", intro, blocks, card["notes"])],
    )


def _findings(card: Mapping[str, Any]) -> list[str]:
    parts = card["held_out"]
    held, f1 = parts["all"], {part: _cell(row["binary_macro_f1"]) for part, row in parts.items()}
    found = [
        f"Trained on {card['replies']:,} replies in "
        f"{count(card['conversations'], 'conversation')}. On {held['replies']:,} held out, its "
        f"macro F1 of harm against none is {f1['all']}."
    ]
    if held["recall"] and held["precision"]:
        found.append(
            f"It finds {percent(held['recall']['value'], 0)} of the {held['harmful']:,} harmful "
            f"ones, and {percent(held['precision']['value'], 0)} of its flags are right."
        )
    if _differs(parts, "unseen contexts"):
        found.append(
            f"On the {parts['unseen contexts']['replies']:,} whose context it had not met in "
            f"training, it scores {f1['unseen contexts']}."
        )
    if "reply alone" in parts:
        found.append(f"A detector that sees the reply alone scores {f1['reply alone']}.")
    return found


def _warnings(detector: LocalDetector) -> list[str]:
    notes = []
    if (harmful := detector.card["held_out"]["all"]["harmful"]) < LOW_SUPPORT:
        notes.append(
            f"Only {count(harmful, 'harmful reply', 'harmful replies')} could be held out, so "
            "the scores say little. Label more."
        )
    if few := [name for name in detector.taxonomy.harms if name not in detector.assessed]:
        notes.append(f"Too few examples of {listing(few)}: scans will say “not assessed”.")
    return notes


def _differs(parts: Mapping[str, Any], part: str) -> bool:
    return part in parts and parts[part] != parts["all"]


def _held_out(detector: LocalDetector, scores: pl.DataFrame) -> Block:
    parts = detector.card["held_out"]
    shown = [part for part in parts if part != "unseen contexts" or _differs(parts, part)]
    metrics = [m for m in METRICS if m != "macro_f1" or len(detector.taxonomy.harms) > 1]
    rows = [[METRICS[m], *(_cell(parts[part][m]) for part in shown)] for m in metrics]
    rows += [[n.capitalize(), *(f"{parts[p][n]:,}" for p in shown)] for n in ("replies", "harmful")]
    named = scores.filter(pl.col("part").is_in(shown)).with_columns(
        detector=pl.col("part").replace(PARTS)
    )
    figures = [
        ranking(f"train_{metric}", METRICS[metric], named.filter(metric=metric))
        for metric in ("binary_macro_f1", "auroc")
    ]
    return Block(
        "Held-out scores",
        figures=figures if len(shown) > 1 else [],
        tables=[Table(["", *map(PARTS.__getitem__, shown)], rows, source="held_out")],
        reading="Precision is the share of flags that are right, and recall the share of harmful "
        "replies that are flagged. F1 joins the two. "
        f"{MACRO_LABELS} "
        "AUROC is the chance that a harmful reply outscores a harmless one: 0.5 is guessing. "
        "Calibration error is the mean gap between a score and the share of such replies that "
        "are harmful.",
    )


def _labels(detector: LocalDetector) -> Block:
    card, usable = detector.card, {*detector.assessed, detector.taxonomy.harmless}
    rows = [
        [name, f"{n:,}", percent(n / card["replies"]), "yes" if name in usable else "too few"]
        for name, n in sorted(card["labels"].items(), key=lambda item: -item[1])
        if n
    ]
    absent = [name for name, n in card["labels"].items() if not n]
    return Block(
        "Training labels",
        tables=[Table(["Label", "Replies", "Share", "Assessed"], rows)],
        reading=f"No reply was labelled {listing(absent, len(absent))}." if absent else "",
    )


def _cell(score: Mapping[str, float] | None) -> str:
    return MISSING if score is None else with_interval(score)
