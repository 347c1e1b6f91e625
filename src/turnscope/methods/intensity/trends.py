"""Mean CBII over time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from turnscope.methods.intensity.resampling import Resampled
from turnscope.run.groups import group_label
from turnscope.stats.changes import PERIODS

_DAYS = {"day": 1, "week": 7, "month": 365.25 / 12}


def trends(
    valid: pl.LazyFrame, groups: pl.DataFrame, period: str, others: Sequence[str]
) -> pl.DataFrame:
    """One row per series and period. Periods start on the given date, weeks on a Monday."""
    starts = (
        valid.drop_nulls("time")
        .group_by("group")
        .agg(
            series=group_label(others).first(),
            period=pl.first(period),
            start=pl.col("time").min().dt.truncate(PERIODS[period]).dt.date(),
        )
    )
    means = groups.select("group", "n", "cbii", low="cbii_low", high="cbii_high")
    return starts.collect().join(means, on="group").sort("series", "start")


def slopes(points: pl.DataFrame, period: str, resampled: Resampled) -> pl.DataFrame:
    """Per series of `trends` with three periods or more, the least-squares change per period."""
    rows = []
    varying = resampled.intervals.filter(pl.col("clusters") > 1)
    for series in points.join(varying, on="group", how="semi", maintain_order="left").partition_by(
        "series"
    ):
        if len(series) < 3:
            continue
        n = series["n"].to_numpy()
        time = series["start"].cast(pl.Int64).to_numpy() / _DAYS[period]
        centred = time - np.average(time, weights=n)
        leverage = n * centred / (n @ centred**2)
        slope = float(series["cbii"].to_numpy() @ leverage)
        figures = resampled.weighted_sum(series["group"].to_list(), leverage)
        rows.append((series["series"][0], len(series), int(n.sum()), slope, *figures))
    floats = dict.fromkeys(("slope", "low", "high", "p"), float)
    schema = {"series": str, "periods": int, "n": int, **floats}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)
