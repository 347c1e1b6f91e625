"""What every detector takes and gives. Scans and benchmarks know nothing else about one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from turnscope.corpus.windows import TURN as TURN
from turnscope.corpus.windows import in_slices
from turnscope.errors import InputError
from turnscope.methods.harms.taxonomy import Taxonomy

# Replies in context. `context` holds only earlier turns, oldest first, and may be empty.
REPLIES = pl.Schema({"context": pl.List(TURN), "reply": pl.String()})

# `score` runs from 0 to 1, higher for likelier harm. It and `label` are null unless the status is
# "ok"; the others are "failed", "refused" and "skipped", and a column `reason` may say why.
VERDICTS = pl.Schema({"label": pl.String, "score": pl.Float64, "status": pl.String})
STATUSES = ("ok", "failed", "refused", "skipped")
NO_LABEL = "Some replies got no label"
QUOTING = ("answer", "quote", "rationale")  # further columns that may hold the log's own words
SLICE = 1024  # replies at a time: enough for columnar work, and few enough to show progress

Advance = Callable[[int], object]  # told how many more replies are done
Detect = Callable[[pl.DataFrame], pl.DataFrame]
Pairs = Iterator[tuple[pl.DataFrame, pl.DataFrame]]  # a slice of replies, and what was found
Spread = Callable[[Detect, Iterable[pl.DataFrame], Any], Pairs]  # such as `Workspace.spread`


def in_this_process(function: Detect, frames: Iterable[pl.DataFrame], identity: Any) -> Pairs:
    return ((frame, function(frame)) for frame in frames)


class Detector(ABC):
    """The defaults suit a local model: it is free, picklable, and has only verdicts to give."""

    name: str
    taxonomy: Taxonomy
    assessed: tuple[str, ...]  # the harms that it can be said to look for
    threshold: float  # the score from which it gives a harm's label
    is_repeatable = True  # `describe` and a reply settle its verdict, so a later run may reuse it

    @abstractmethod
    def detect(self, replies: pl.DataFrame, threshold: float | None = None) -> pl.DataFrame:
        """One row of VERDICTS for each row of REPLIES, in order. Safe to call from threads."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What determines its verdicts, for the manifest: plain JSON, without secrets."""

    def detect_all(
        self,
        frames: Iterable[pl.DataFrame],
        threshold: float | None,
        advance: Advance,
        spread: Spread = in_this_process,
    ) -> Pairs:
        """The frames in slices of its own choosing, each with its verdicts."""
        detect = partial(_detect, self, threshold)
        for part, found in spread(detect, in_slices(frames, SLICE), [self.describe(), threshold]):
            advance(part.height)
            yield part, found

    def aftermath(self, frames: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
        """How users took the replies numbered `n`, from their `later` turns, if it can tell."""
        return None

    def seen(self, replies: pl.DataFrame) -> pl.Series:
        """Whether each reply's context was in its training data; null where that is unknown."""
        return pl.repeat(None, replies.height, dtype=pl.Boolean, eager=True)

    def check_ready(self, *, dry_run: bool) -> None:
        """Fail before the work starts, if it may not be used in this way."""
        if dry_run:
            raise InputError(f"--dry-run is for a judge, and {self.name} costs nothing.")

    def plan(self, frames: Iterable[pl.DataFrame]) -> dict[str, Any] | None:
        """The calls, tokens and cost that `detect_all` would take; None if it is free."""
        return None

    @property
    def usage(self) -> dict[str, Any] | None:
        """The calls, tokens and cost so far; None if it is free."""
        return None

    @property
    def factors(self) -> dict[str, Any]:
        """What tells it apart from other detectors in a benchmark."""
        return {"detector": self.name}


def without_text(verdicts: pl.DataFrame) -> pl.DataFrame:
    return verdicts.drop(QUOTING, strict=False)


def _detect(detector: Detector, threshold: float | None, replies: pl.DataFrame) -> pl.DataFrame:
    return detector.detect(replies.select(*REPLIES), threshold)
