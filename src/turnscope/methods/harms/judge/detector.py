"""The judge as a detector: replies in, verdicts out."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import polars as pl

from turnscope.corpus.windows import in_slices
from turnscope.judge.budget import Budget
from turnscope.judge.client import SLICE, Client
from turnscope.judge.settings import Judge
from turnscope.judge.store import with_rationale_keys
from turnscope.methods.harms.detector import (
    VERDICTS,
    Advance,
    Detector,
    Pairs,
    Spread,
    in_this_process,
)
from turnscope.methods.harms.judge import answers, prompts
from turnscope.methods.harms.taxonomy import Taxonomy

# `answer` is what the server said in place of a label.
_FAILURE = {"reason": pl.String(), "answer": pl.String()}
_DETAILS = {
    "other_labels": pl.List(pl.String),
    "severity": pl.String(),
    "role": pl.String(),
    "quote": pl.String(),
}
_AFTERMATH = pl.Schema({"reaction": pl.String, "repair": pl.String, "reaction_status": pl.String})


class JudgeDetector(Detector):
    is_repeatable = False  # its answers have a cache of their own

    def __init__(self, judge: Judge, taxonomy: Taxonomy, budget: Budget | None = None) -> None:
        self.name, self.taxonomy, self.assessed = judge.model, taxonomy, taxonomy.harms
        self.threshold = answers.THRESHOLD
        self._judge, self._client = judge, Client(judge, budget)
        self._task = prompts.labelling(
            taxonomy, judge.prompt, detail=judge.detail, reasons=judge.reasons
        )
        self._read = partial(answers.read_label, taxonomy=taxonomy)

    def detect(self, replies: pl.DataFrame, threshold: float | None = None) -> pl.DataFrame:
        """The judge's label stands whatever the threshold. Its score agrees with that label."""
        return self._verdicts(replies, lambda done: None)

    def detect_all(
        self,
        frames: Iterable[pl.DataFrame],
        threshold: float | None,
        advance: Advance,
        spread: Spread = in_this_process,
    ) -> Pairs:
        """A judge has one budget, so its work is not spread."""
        return ((part, self._verdicts(part, advance)) for part in in_slices(frames, SLICE))

    def aftermath(self, frames: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
        """With --detail, a second call for each reply that a user answered. It gives no label."""
        if not self._judge.detail:
            return None
        parts = [pl.DataFrame(schema={"n": pl.UInt32(), **_AFTERMATH})]
        answered = pl.col("later").list.eval(pl.element().struct["role"] == "user").list.any()
        for part in in_slices((frame.filter(answered) for frame in frames), SLICE):
            shown = part.select(earlier_turns="context", reply="reply", later_turns="later")
            outcomes = self._client.ask(prompts.aftermath(), shown, answers.read_aftermath)
            found = [{"reaction_status": o.status, **(o.fields or {})} for o in outcomes]
            parts.append(part.select("n").hstack(pl.DataFrame(found, schema=_AFTERMATH)))
        return pl.concat(parts)

    def check_ready(self, *, dry_run: bool) -> None:
        if not dry_run:
            self._client.endpoint.check_consent()

    def plan(self, frames: Iterable[pl.DataFrame]) -> dict[str, Any]:
        totals = Counter(replies=0)
        for part in in_slices(frames, SLICE):
            totals.update(self._client.plan(self._task, _shown(part), self._read))
            totals["replies"] += part.height
        return {"replies": totals["replies"], **self._client.priced(totals)}

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "judge",
            **self._client.describe(),
            "prompt": self._judge.prompt,
            "prompt_sha256": hashlib.sha256(self._task.instructions.encode()).hexdigest(),
            "taxonomy_sha256": self.taxonomy.digest,
            "detail": self._judge.detail,
        }

    @property
    def usage(self) -> dict[str, Any]:
        return self._client.usage

    @property
    def factors(self) -> dict[str, Any]:
        return {**super().factors, "prompt": self._judge.prompt}

    def _verdicts(self, replies: pl.DataFrame, advance: Advance) -> pl.DataFrame:
        judge = self._judge
        outcomes = self._client.ask(self._task, _shown(replies), self._read, advance)
        schema = {**VERDICTS, **_FAILURE, **(_DETAILS if judge.detail else {})}
        verdicts = pl.DataFrame(
            [outcome.row() for outcome in outcomes],
            schema=schema | ({"rationale": pl.String()} if judge.reasons else {}),
        )
        if judge.reasons:
            verdicts = with_rationale_keys(verdicts)
        if not judge.detail:
            return verdicts
        sent = self._client.outgoing(replies.select("reply"))["reply"]
        found = pl.lit(sent).str.contains(pl.col("quote"), literal=True)
        return verdicts.with_columns(quote=pl.when(found).then("quote"), quote_verified=found)


def _shown(replies: pl.DataFrame) -> pl.DataFrame:
    return replies.select(earlier_turns="context", reply="reply")
