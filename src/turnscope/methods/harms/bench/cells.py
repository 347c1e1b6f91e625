"""The cells of the grid: one detector at one context size, and how to run it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from turnscope.corpus.windows import bounded
from turnscope.errors import InputError
from turnscope.judge.budget import Budget
from turnscope.judge.settings import CONTEXT_TURNS, Judge
from turnscope.methods.harms import detectors
from turnscope.methods.harms.bench.scoring import Entry
from turnscope.methods.harms.detector import Detector, without_text
from turnscope.methods.harms.detectors import Choice
from turnscope.methods.harms.taxonomy import Taxonomy
from turnscope.run.options import OutputOptions, counting


@dataclass(frozen=True)
class Cell:
    name: str
    detector: Detector
    factors: dict[str, Any]

    def window(self, gold: pl.DataFrame, turns: int | None = None) -> pl.DataFrame:
        size = self.factors["context"] if turns is None else turns
        return gold.select("reply", context=bounded(gold["context"], size))

    def run(self, gold: pl.DataFrame, threshold: float | None, settings: OutputOptions) -> Entry:
        advance = counting(settings.progress, f"Running {self.name}", gold.height)
        detector, replies = self.detector, self.window(gold)
        verdicts = pl.concat(v for _, v in detector.detect_all([replies], threshold, advance))
        below = pl.col("score") < (threshold or 0)  # a judge gives its label whatever the score
        verdicts = verdicts.with_columns(
            label=pl.when(below).then(pl.lit(detector.taxonomy.harmless)).otherwise("label"),
            # A window shorter than the usual would hide what the detector was trained on.
            seen=detector.seen(replies) | detector.seen(self.window(gold, CONTEXT_TURNS)),
        )
        verdicts = verdicts if settings.keep_text else without_text(verdicts)
        return Entry(self.name, verdicts, detector.taxonomy, self.factors)


def make_cells(
    choices: Sequence[Choice], sizes: Sequence[int], codebook: Taxonomy, encoder: str | None
) -> Iterator[Cell]:
    """A cell is named by its detector, and by whichever of prompt and context vary."""
    judges = [choice for choice in choices if isinstance(choice, Judge)]
    budget = Budget(
        min((j.max_calls for j in judges if j.max_calls is not None), default=None),
        min((j.max_cost for j in judges if j.max_cost is not None), default=None),
    )
    distinct = [choice for place, choice in enumerate(choices) if choice not in choices[:place]]
    several_prompts = len({judge.prompt for judge in judges}) > 1
    for choice in distinct:
        for size in sizes:
            detector = detectors.open_detector(choice, codebook, encoder, budget)
            factors = detector.factors | {"context": size}
            varying = [str(factors["prompt"])] if several_prompts and "prompt" in factors else []
            if len(sizes) > 1:
                varying.append(f"context {size}")
            name = f"{detector.name} ({', '.join(varying)})" if varying else detector.name
            yield Cell(name, detector, factors)


def without_scored_examples(codebook: Taxonomy, replies: pl.Series) -> tuple[Taxonomy, list[str]]:
    """A prompt must not show the answer to a reply that is being scored."""
    scored = {reply.strip().lower() for reply in replies}
    leaked = [
        x for x in codebook.labels if x.example and x.example["reply"].strip().lower() in scored
    ]
    labels = tuple(replace(x, example=None) if x in leaked else x for x in codebook.labels)
    notes = [f"The example of {x.name} is being scored, so no prompt shows it." for x in leaked]
    return replace(codebook, labels=labels), notes


def plan(cells: Sequence[Cell], gold: pl.DataFrame) -> dict[str, Any]:
    plans = {c.name: found for c in cells if (found := c.detector.plan([c.window(gold)]))}
    if not plans:
        raise InputError("--dry-run is for a judge. A local detector costs nothing.")
    sums = pl.when(pl.all().null_count() == 0).then(pl.all().sum())
    total = pl.DataFrame(list(plans.values())).select(sums).row(0, named=True)
    return total | {"detectors": plans}
