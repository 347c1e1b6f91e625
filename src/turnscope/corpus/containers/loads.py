"""Load several chunks as one, by the shortcuts that their containers allow."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from turnscope.corpus.containers.base import Numbers, Rows
from turnscope.corpus.containers.json import LinesLoad
from turnscope.corpus.containers.json_small import TextsLoad

Loads = Sequence[Callable[[], Rows]]


def load_together(loads: Loads) -> Rows:
    """The rows of all these chunks, which were asked for the same columns."""
    parts: list[Rows] = []
    for is_small, alike in groupby(loads, lambda load: isinstance(load, TextsLoad)):
        own: list[Any] = list(alike)
        if is_small:
            own = [TextsLoad([text for load in own for text in load.texts], own[0].wanted)]
        parts += (load() for load in own)
    return Rows.concat(parts)


def load_chosen(loads: Loads, lengths: Sequence[int], places: Numbers) -> Rows:
    """The rows at these rising places. Of JSON, only their lines are parsed where they are few."""
    lines = [load for load in loads if isinstance(load, LinesLoad)]
    if len(lines) < len(loads) or not 0 < 2 * len(places) < sum(lengths):
        return load_together(loads).take(places)
    starts = np.cumsum([0, *lengths])
    shares = np.split(places, np.searchsorted(places, starts[1:-1]))
    chosen = zip(lines, shares, starts, strict=False)
    return Rows.concat([load.only(own - start)() for load, own, start in chosen if len(own)])
