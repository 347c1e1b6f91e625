"""`measure` and its options."""

from dataclasses import dataclass
from typing import Any

from turnscope.errors import InputError
from turnscope.judge.options import dry_run_option, screen_rest_option, screen_top_option
from turnscope.judge.settings import BUDGET, CONTEXT_TURNS, Judge
from turnscope.options import Options, each_of, option
from turnscope.registry import Declaration
from turnscope.run.options import logs_command


def _only_judge(given: Any) -> Any:
    if len(judges := each_of(given)) != 1:
        raise InputError("A measure's question goes to one judge. Give one --model.")
    return judges[0]


@dataclass(frozen=True)
class MeasureOptions(Options):
    heading = "Measures"
    measures: tuple[Any, ...] = option(
        (), "Measures of your own.", "FILE.toml", several="repeated", parse=each_of, positional=True
    )
    built_in: bool = option(True, "Run the built-in measures.")
    judge: Any = option(None, "The Judge that answers questions.", parse=_only_judge, flags=())
    context: int = option(
        CONTEXT_TURNS, "Earlier turns to show beside a turn.", "N", least=0, heading=Judge.heading
    )
    dry_run: bool = dry_run_option()
    ask_sample: int | None = option(
        None, "Ask about only N random conversations of each corpus.", "N", least=1, heading=BUDGET
    )
    screen: str | None = option(
        None, "A measure that picks what the judge gets.", "MEASURE", heading=BUDGET
    )
    screen_top: float = screen_top_option()
    screen_rest: float = screen_rest_option()


DECLARATION = Declaration(
    logs_command(
        "measure",
        "Count corrections, or anything you define, by group, and say what changed.",
        "turnscope.methods.measures.method",
        MeasureOptions,
        judge="judge",
    ),
    in_audit=MeasureOptions,
)
