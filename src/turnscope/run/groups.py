"""The groups that corpora and --by columns make: what each is called, and what it holds."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from turnscope.run.options import NO_VALUE
from turnscope.run.store import PLACE


def group_label(columns: Sequence[str]) -> pl.Expr:
    values = (pl.col(name).cast(pl.String).fill_null(NO_VALUE) for name in columns)
    return pl.concat_str(values, separator=" / ")


def records_and_members(
    rows: pl.LazyFrame, columns: Sequence[str], record: Sequence[str] = PLACE
) -> tuple[dict[str, int], dict[str, dict[str, Any]]]:
    """For each group, in the order of their labels: its records, and its value in each column.

    `record` names the columns that tell records apart.
    """
    groups = (
        rows.group_by(group_label(columns).alias("#group"))
        .agg(records=pl.struct(record).hash().n_unique(), values=pl.struct(columns).first())
        .collect(engine="streaming")
        .sort("#group")
    )
    return dict(groups["#group", "records"].rows()), dict(groups["#group", "values"].rows())
