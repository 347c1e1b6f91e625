"""The options of every command that may pay a judge, beside those of the `Judge` itself."""

from typing import Any

from turnscope.judge.settings import BUDGET
from turnscope.options import option

_SCREEN_TOP, _SCREEN_REST = 0.1, 0.05  # a cascade's shares


def dry_run_option() -> Any:
    return option(False, "Count calls, tokens and cost; send nothing.", heading=BUDGET)


def screen_top_option(**more: Any) -> Any:
    about = "Its highest share, all judged."
    return option(_SCREEN_TOP, about, "SHARE", least=0, most=1, heading=BUDGET, **more)


def screen_rest_option(**more: Any) -> Any:
    """Above 0: without a random share of the rest, no rate could be estimated."""
    about = "The random share of the rest."
    return option(_SCREEN_REST, about, "SHARE", above=0, most=1, heading=BUDGET, **more)
