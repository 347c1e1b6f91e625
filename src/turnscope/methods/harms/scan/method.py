"""The scan: list the replies, choose among them, then read those again for the detector.

Choosing needs every reply in view, and no text is staged, so the detector has a pass of its own.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.errors import InputError, NotApplicableError
from turnscope.judge import sampling
from turnscope.judge.losses import lost_by_reason
from turnscope.judge.settings import Judge
from turnscope.methods.harms import detectors
from turnscope.methods.harms.context import KEY, replies_of
from turnscope.methods.harms.detector import Detector, without_text
from turnscope.methods.harms.scan.analyse import ScanAnalysis, analyse
from turnscope.methods.harms.scan.measure import REPLY_ROWS, StagedReplies, stage
from turnscope.methods.harms.scan.options import DECLARATION, ScanOptions, ScreenOptions
from turnscope.methods.harms.scan.report.chapter import chapter
from turnscope.methods.harms.taxonomy import load_taxonomy
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.method import Method
from turnscope.run.options import Settings, counting
from turnscope.run.pipeline import library_function
from turnscope.run.result import LogsResult, rows, table
from turnscope.run.workspace import Workspace


class ScanResult(LogsResult):
    """Every reply's verdict, and what the verdicts show."""

    replies = rows(REPLY_ROWS)
    trajectories = rows("trajectories")
    rates = table("harm_rates")
    flag_gaps = table("harm_gaps")
    conversation_rates = table("harm_conversations")
    categories = table("harm_categories")
    positions = table("harm_positions")
    queue = table("queue")


@dataclass(frozen=True)
class Harms(Method[ScanAnalysis]):
    """`audit` is that command's --harms: "sample" or "all"."""

    given: ScanOptions
    audit: str | None = None
    is_dry_run: bool = False
    name = "harms"
    result = ScanResult

    @classmethod
    def plan(cls, logs: Logs, settings: Settings, options: ScanOptions) -> Self:
        if options.screen == "judge" or isinstance(options.screen, Judge):
            raise InputError("--screen takes a local detector: starter, or a folder.")
        if options.taxonomy and isinstance(options.detector, str | os.PathLike):
            raise InputError(
                "--taxonomy is for a judge. A local detector keeps the labels of its training."
            )
        method = cls(options, is_dry_run=options.dry_run)
        detector, _ = method._open()  # a wrong name should not wait for a pass over the logs
        detector.check_ready(dry_run=options.dry_run)
        return method

    @classmethod
    def plan_in_audit(cls, logs: Logs, settings: Settings, options: ScreenOptions) -> Self:
        if options.harms == "off":
            raise NotApplicableError("switched off with --harms off")
        encoder = None if options.encoder is None else os.fspath(options.encoder)
        return cls(ScanOptions(encoder=encoder), audit=options.harms)

    def options(self) -> Mapping[str, Any]:
        named = {
            "detector": detectors.recorded(self.given.detector),
            "screen": detectors.recorded(self.given.screen),
        }
        return self.given.recorded() | named | {"audit": self.audit}

    def copies(self) -> Which:
        return "shared"

    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        return {REPLY_ROWS: stage(batch)}

    def conclude(self, work: Workspace) -> ScanAnalysis:
        given, staged = self.given, StagedReplies(work)
        if not staged.count:
            raise NotApplicableError("The input has no assistant replies to scan for harm.")
        detector, screen = self._open()
        chosen = self._choose(work, staged, screen)
        drawn = staged.located(chosen.filter("drawn")["n"])
        if self.is_dry_run:
            plan = {"dry_run": detector.plan(self._reread(work, drawn))}
            return ScanAnalysis(
                self.name, summary=plan, provenance={"detector": detector.describe()}
            )
        verdicts = self._verdicts(work, detector, drawn, given.threshold)
        threshold = detector.threshold if given.threshold is None else given.threshold
        harmful = pl.col("label") != detector.taxonomy.harmless
        verdicts = verdicts.with_columns(flagged=harmful & (pl.col("score") >= threshold))
        staged.write(chosen, self._with_aftermath(work, detector, drawn, verdicts))
        return analyse(work, given, detector, screen, lost_by_reason(verdicts), staged.count)

    def report(self, analysis: ScanAnalysis) -> Chapter:
        return chapter(analysis, self.given, in_audit=self.audit is not None)

    def _open(self) -> tuple[Detector, Detector | None]:
        """The detector and the screen. An audit goes on without them, whatever the obstacle."""
        given = self.given
        opened = partial(
            detectors.open_detector, taxonomy=load_taxonomy(given.taxonomy), encoder=given.encoder
        )
        try:
            return opened(given.detector), opened(given.screen) if given.screen else None
        except InputError as error:
            if self.audit:
                raise NotApplicableError(str(error)) from error
            raise

    def _choose(
        self, work: Workspace, staged: StagedReplies, screen: Detector | None
    ) -> pl.DataFrame:
        replies, seed = staged.numbers(), work.settings.seed
        if screen:
            scores = self._verdicts(work, screen, staged.located(replies["n"]), None)
            screened = scores.select("n", screen_score="score")
            return sampling.cascade(screened, self.given.screen_top, self.given.screen_rest, seed)
        if self.audit == "sample":
            return sampling.sample(replies, seed).drop("corpus")
        return sampling.everything(replies).drop("corpus")

    def _reread(
        self, work: Workspace, wanted: pl.DataFrame, *, later: bool = False
    ) -> Iterator[pl.DataFrame]:
        only = wanted.select("n", *KEY)
        return work.map(
            partial(replies_of, turns=self.given.context, only=only, later=later), wanted
        )

    def _verdicts(
        self, work: Workspace, detector: Detector, wanted: pl.DataFrame, threshold: float | None
    ) -> pl.DataFrame:
        detect = partial(self._detect, work, detector, threshold)
        if not detector.is_repeatable:
            return detect(wanted)
        return work.unchanged.recall(wanted, KEY, detect, [detector.describe(), threshold])

    def _detect(
        self, work: Workspace, detector: Detector, threshold: float | None, wanted: pl.DataFrame
    ) -> pl.DataFrame:
        advance = counting(work.settings.progress, f"Scanning with {detector.name}", wanted.height)
        found = []
        frames = self._reread(work, wanted)
        for replies, verdicts in detector.detect_all(frames, threshold, advance, work.spread):
            if work.settings.keep_text:
                found.append(verdicts.with_columns(replies.select("n", "reply")))
            else:
                found.append(without_text(verdicts).with_columns(replies["n"]))
        if sum(map(len, found)) != wanted.height:
            raise InputError("An input changed while it was being scanned. Scan a copy of it.")
        return pl.concat(found).sort("n")

    def _with_aftermath(
        self, work: Workspace, detector: Detector, drawn: pl.DataFrame, verdicts: pl.DataFrame
    ) -> pl.DataFrame:
        """Asked once every label is in, so that a tight budget goes to labels first."""

        def flagged() -> Iterator[pl.DataFrame]:  # read only if the detector wants them
            work.settings.progress("Asking how users reacted", 0, None)
            wanted = drawn.join(verdicts.filter("flagged"), on="n", how="semi")
            yield from self._reread(work, wanted, later=True)

        if (reactions := detector.aftermath(flagged())) is None:
            return verdicts
        return verdicts.join(reactions, on="n", how="left", maintain_order="left")


METHOD = Harms
harms_scan: Callable[..., ScanResult] = library_function(
    DECLARATION.command,
    Harms,
    """`detector` is "starter", a folder that `harms_train` wrote, a `Judge`, or your own function
    or object with a method `detect`. That gets a frame of `context` and `reply`, or one reply at a
    time if its parameter is called `reply`, and gives scores from 0 to 1, booleans or labels.

    With `screen`, a local detector scores every reply first, and `detector` gets the `screen_top`
    share with the highest scores and a random `screen_rest` share of the others. `dry_run` only
    counts what a judge would be sent, and writes nothing.""",
)
