"""The language detector: CLD2, or a stand-in on a Python for which CLD2 has no wheel."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

CLD2, STAND_IN = "pycld2", "py3langid"


@cache
def installed() -> str:
    return CLD2 if find_spec(CLD2) else STAND_IN


def warnings() -> list[str]:
    if installed() == CLD2:
        return []
    return [
        f"Any language that the logs do not name was detected by {STAND_IN}, since {CLD2} has no "
        "wheel for this Python, so a few may differ from those of a run elsewhere. For the same "
        f"results, use Python 3.13, or install {CLD2}, which needs a C++ compiler."
    ]


def asking() -> Callable[[str, bool], tuple[str, bool]]:
    """From a text, and whether to guess: its code or "un", and whether there may be a second."""
    if installed() == CLD2:
        from turnscope.text.detectors.cld2 import ask
    else:
        from turnscope.text.detectors.stand_in import ask
    return ask
