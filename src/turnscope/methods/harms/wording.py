"""Words and figures that the reports of scans, benchmarks and training share."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from turnscope.judge.wording import causes
from turnscope.report import charts
from turnscope.report.components import Figure
from turnscope.report.wording import count, estimate

LOW_SUPPORT = 20  # harmful replies, below which scores say little


def replies(n: int) -> str:
    return count(n, "reply", "replies")


def shortfall(lost: Mapping[str, int], labelled: int) -> str:
    """Why some of the replies that a detector was to label have no label."""
    missing = sum(lost.values())
    return (
        f"{missing:,} of {replies(missing + labelled)} got no label: {causes(lost)} "
        "None counts as harmless."
    )


def ranking(name: str, title: str, scores: pl.DataFrame) -> Figure:
    points = scores.select("detector", "value", "low", "high")
    axis = charts.Axis(title, low=0, high=1)
    return charts.dots(name, f"{title}, with 95% intervals.", points, axis)


def with_interval(row: Mapping[str, Any], *, signed: bool = False) -> str:
    return estimate(row["value"], row["low"], row["high"], 3, signed=signed)
