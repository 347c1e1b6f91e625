"""Every measure's values in one batch: a row for each turn, and one for each conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.measures.asked import Asked
from turnscope.methods.measures.definition import Measure, is_subject, subjects
from turnscope.methods.measures.kinds import Column
from turnscope.methods.measures.values import TRUTH, count_categories, over_turns

TURNS, CONVERSATIONS, CATEGORIES = "turns", "measures", "measure_categories"
KEY = ("corpus", "id", "file", "record", "side")


def group_column(name: str) -> str:
    """Where rows hold the --by group that a measure gives, apart from its value in each turn."""
    return f"by_{name}"


def with_groups(batch: Batch, measures: Sequence[Measure]) -> Batch:
    """With each measure's value for the whole record as one more column to group by."""
    labels = {}
    for measure in measures:
        values = subjects(batch, measure.on).select("row", value=_values(batch, measure))
        status = "status" if isinstance(measure, Asked) and measure.found is not None else None
        if status:
            values = values.with_columns(measure.details(batch)[status])
        label = over_turns("value", values["value"].dtype, status).cast(pl.String)
        if isinstance(measure, Column) and not measure.equals:  # its type is not yet known
            truth = pl.col("value").str.to_lowercase().replace_strict(TRUTH, default=None)
            is_truth = truth.count() == pl.col("value").count()
            label = pl.when(is_truth).then(truth.max().cast(pl.String)).otherwise(label)
        found = values.group_by("row").agg(label.alias("value"))
        rows = batch.records.select("row").join(found, on="row", how="left", maintain_order="left")
        labels[measure.name] = rows["value"]
    extra = tuple(dict.fromkeys([*batch.extra, *labels]))
    grouped = replace(batch, records=batch.records.with_columns(**labels), extra=extra)
    done = ("memo", "turns", "languages")  # worked out already, and not touched by new columns
    vars(grouped).update({name: vars(batch)[name] for name in done if name in vars(batch)})
    return grouped


def measure(
    batch: Batch, measures: Sequence[Measure], groups: Sequence[str]
) -> Mapping[str, pl.DataFrame]:
    """`groups` names the measures that are --by groups. An unreadable conversation has no row."""
    names = {measure.name for measure in measures}
    extra = {
        group_column(name) if name in groups else f"source_{name}" if name in names else name: name
        for name in batch.extra
    }
    conversations = batch.conversations.select(
        *KEY,
        "model",
        pl.lit(batch.languages).gather("row").alias("language"),
        "time",
        "user",
        *(pl.col(name).alias(stored) for stored, name in extra.items()),
    )
    turns = conversations[batch.owners].with_columns(
        batch.turns["position"], batch.turns["role"].cast(pl.String)
    )
    turns = turns.select(*KEY, "position", "role", pl.exclude(*KEY, "position", "role"))
    categories = []
    for each in measures:
        details = {f"{each.name}_{suffix}": v for suffix, v in each.details(batch).items()}
        columns = {each.name: _values(batch, each), **details}
        if each.on == "conversation":
            conversations = conversations.with_columns(**columns)
        else:
            turns = turns.with_columns(_spread(batch, each, columns))
        if columns[each.name].dtype == pl.String and not isinstance(each, Asked):
            values = subjects(batch, each.on).select("row", "side", value=columns[each.name])
            counts = count_categories(each.name, values, batch.turns.select("row", "side", "text"))
            categories.append(counts.with_columns(measure=pl.lit(each.name)))
    is_whole = batch.conversations["fault"].is_null()
    lengths = np.bincount(batch.owners.to_numpy(), minlength=len(conversations))
    conversations = conversations.with_columns(turns=pl.Series(lengths, dtype=pl.UInt32))
    return {
        TURNS: turns.filter(is_whole.gather(batch.owners)),
        CONVERSATIONS: conversations.filter(is_whole),
        **({CATEGORIES: pl.concat(categories)} if categories else {}),
    }


def _values(batch: Batch, measure: Measure) -> pl.Series:
    """A measure that is also a group is worked out once."""
    key = (Measure, measure.name)
    if key not in batch.memo:
        batch.memo[key] = measure.values(batch)
    values: pl.Series = batch.memo[key]
    return values


def _spread(batch: Batch, measure: Measure, columns: Mapping[str, pl.Series]) -> list[pl.Series]:
    """From the turns that it reads to all turns."""
    is_read = is_subject(measure.on)
    place = batch.turns.select(pl.when(is_read).then(is_read.cum_sum().cast(pl.Int64) - 1))
    return [values.gather(place.to_series()).alias(name) for name, values in columns.items()]
