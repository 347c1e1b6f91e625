"""`harms scan` and its options."""

from dataclasses import dataclass
from typing import Any

from turnscope.errors import InputError
from turnscope.judge.options import screen_rest_option, screen_top_option
from turnscope.judge.settings import BUDGET
from turnscope.methods.harms.options import STARTER, ContextOptions, DetectingOptions
from turnscope.options import Options, StrPath, each_of, option
from turnscope.registry import Declaration
from turnscope.run.options import logs_command


def _only_detector(given: Any) -> Any:
    if len(detectors := each_of(given)) != 1:
        raise InputError(
            "A scan takes one detector, model and prompt. `harms bench` compares them."
        )
    return detectors[0]


@dataclass(frozen=True)
class ScanOptions(DetectingOptions, ContextOptions):
    detector: Any = option(
        STARTER,
        "starter, judge or a trained folder.",
        "NAME",
        several="repeated",
        parse=_only_detector,
        positional=True,
    )
    top: int | None = option(
        None, "Replies in the review queue. Default: every flag, and at least 50.", "N", least=0
    )
    screen: StrPath | None = option(
        None, "A local detector that picks what the judge gets.", "DETECTOR", heading=BUDGET
    )
    screen_top: float = screen_top_option(needs="screen")
    screen_rest: float = screen_rest_option(needs="screen")

    @property
    def is_triage(self) -> bool:
        """The starter orders a queue, and its rates say little about the assistant."""
        return isinstance(self.detector, str) and self.detector == STARTER


@dataclass(frozen=True)
class ScreenOptions(Options):
    """The starter's screen in an audit."""

    heading = "Harms"
    harms: str = option(
        "sample", "Which replies the starter screens.", choices=("sample", "all", "off")
    )
    encoder: StrPath | None = option(
        None, "A folder with the starter's encoder, in place of the download.", "DIR"
    )


DECLARATION = Declaration(
    logs_command(
        "harms scan",
        "Label each assistant reply in its context, and queue the likeliest harms for review.",
        "turnscope.methods.harms.scan.method",
        ScanOptions,
        judge="detector",
    ),
    in_audit=ScreenOptions,
    columns=("position", "label", "score", "status"),
)
