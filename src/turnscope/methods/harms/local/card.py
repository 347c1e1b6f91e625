"""A detector's card: what it was trained on, and how it scored on what it had not seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turnscope.learning.card import DRAWS, cell, estimate, plain, table
from turnscope.stats import classification as metrics
from turnscope.stats.arrays import Floats

BINS = 10
MACRO_LABELS = (
    "Macro F1 is the mean over the labels that a held-out reply has or that the detector gave to "
    "one. A benchmark averages only those that a reply has, so its figure can be higher."
)


def score_rows(
    gold: NDArray[np.intp],
    predicted: NDArray[np.intp],
    score: Floats,
    weight: Floats,
    conversation: NDArray[Any],
    seed: int,
) -> dict[str, Any]:
    """Metrics with 95% intervals that resample conversations. Class 0 is no harm."""
    classes, harmful = int(max(gold.max(), predicted.max(), 1)) + 1, gold > 0
    area, bins = metrics.auroc(harmful, score), (score * BINS).astype(np.intp).clip(max=BINS - 1)

    def macro_f1(matrix: Floats) -> float:
        return float(metrics.macro(metrics.per_class(matrix).f1, matrix.sum(0) + matrix.sum(1) > 0))

    def measure(w: Floats) -> dict[str, float]:
        binary = metrics.confusion(gold.clip(max=1), predicted.clip(max=1), 2, w)
        return {
            "auroc": area(w),
            "precision": metrics.per_class(binary).precision[1],
            "recall": metrics.per_class(binary).recall[1],
            "binary_macro_f1": macro_f1(binary),
            "macro_f1": macro_f1(metrics.confusion(gold, predicted, classes, w)),
            "calibration_error": np.abs(np.bincount(bins, w * (score - harmful))).sum() / w.sum(),
        }

    clusters = np.unique(conversation, return_inverse=True)[1]
    draws = [measure(weight * w) for w in metrics.resampled_weights(clusters, DRAWS, seed)]
    scores = {
        name: estimate(value, np.array([draw[name] for draw in draws]))
        for name, value in measure(weight).items()
    }
    return {"replies": len(gold), "harmful": int(harmful.sum()), **scores}


def render(card: Mapping[str, Any]) -> str:
    """The card in Markdown."""
    labels = [[name, f"{count:,}"] for name, count in card["labels"].items()]
    columns = list(next(iter(card["held_out"].values())))
    scores = [[name, *map(cell, row.values())] for name, row in card["held_out"].items()]
    parts = [
        "# Detector card",
        f"Trained on {card['replies']:,} replies in {card['conversations']:,} conversations, from "
        f"{plain(card['source']) or 'a table'}. It flags scores of {card['threshold']} and over.",
        table(["label", "replies"], labels),
        "## Held-out scores",
        table(["", *columns], scores),
        MACRO_LABELS,
        *card["notes"],
    ]
    return "\n\n".join(parts) + "\n"
