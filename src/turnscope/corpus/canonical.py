"""From a container's rows to a canonical batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from turnscope.corpus.batch import ASIDES, ROLE, Batch, Parts
from turnscope.corpus.containers.base import Rows, numbered
from turnscope.corpus.containers.bounded import without_deep
from turnscope.corpus.layouts.layout import Head
from turnscope.corpus.layouts.mapping import ColumnMap
from turnscope.corpus.notes import Notes
from turnscope.corpus.private import hash_users
from turnscope.corpus.records.envelopes import first, scalar
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import Flat, fault_frame
from turnscope.corpus.records.winners import read_winners
from turnscope.corpus.sources.limits import MAX_MESSAGES, Limits
from turnscope.corpus.values.cells import as_text
from turnscope.corpus.values.kinds import kinds_of
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.replies import reply_texts
from turnscope.corpus.values.roles import role_of
from turnscope.corpus.values.spelling import as_flags
from turnscope.text.language_codes import normalise
from turnscope.text.words import NOT_SPACE

# Prefixes of the entries in ColumnMap.fields that are not fields of a layout.
EXTRA, SOURCE, MEASURED, TYPED = "extra:", "source:", "measured:", "typed:"


@dataclass(frozen=True)
class Decoding:
    """All that is needed to decode a file's rows; the same for files that are alike."""

    columns: ColumnMap
    aliases: Mapping[str, str]  # with keys in lower case
    seed: int
    max_messages: int = MAX_MESSAGES
    dates: str | None = None
    limits: Limits = field(default_factory=Limits)
    salt: bytes = b""  # for an id that is a user's

    @classmethod
    def of(cls, columns: ColumnMap, options: Mapping[str, Any], seed: int) -> "Decoding":
        given = {old.strip().lower(): new for old, new in (options.get("alias") or {}).items()}
        most = options.get("max_messages") or MAX_MESSAGES
        dates = options.get("dates") or columns.dates
        return cls(
            columns, {**columns.layout.aliases, **given}, seed, most, dates, Limits.of(options)
        )


def to_batch(rows: Rows, index: pl.DataFrame, decoding: Decoding) -> Batch:
    """`index` has each row's file, record and ordinal. Ids and users are still the source's."""
    layout = decoding.columns.layout
    rows = without_deep(rows, decoding.columns.nested(), decoding.limits)
    if layout.envelope:
        names = {column[0] for found in decoding.columns.fields.values() for column in found}
        rows, owners = layout.envelope.open_rows(rows, names)
        index = index[pl.Series(owners, dtype=pl.UInt32)]
    notes = rows.notes.copy()
    fields = Fields(
        rows,
        decoding.columns.fields,
        notes,
        decoding.aliases,
        decoding.dates,
        decoding.columns.message_keys,
    )
    sides = layout.shape.read(fields)
    notes["rounded", ""] += fields.rounded("id")
    if not layout.envelope:
        notes["unlike", ""] += len(fields.unfilled(layout.shape.required) - rows.errors.keys())
    unreadable = fault_frame(rows.errors)
    faults = _stack({s: pl.concat([unreadable, flat.faults]) for s, flat in sides.items()})
    messages = _turns_only(sides, decoding.aliases, notes)
    asides = _asides(sides, decoding.aliases) if layout.shape.battle else ASIDES.to_frame()

    extra = {
        name.removeprefix(EXTRA): _typed(fields, name, layout.harmless)
        for name in fields.columns
        if name.startswith(EXTRA)
    }
    records = index.with_row_index("row").with_columns(
        id=_ids(fields, decoding.salt),
        readable=~pl.col("row").is_in(list(rows.errors)),
        model=_models(fields, sides.get("")),
        language=normalise(fields.label("language")),
        time=fields.time("time"),
        user=fields.label("user"),
    )
    if layout.shape.battle:
        winners = read_winners(fields, decoding.aliases)
        records = records.hstack(winners)
    if layout.shape.ranked:
        records, messages, faults, asides = _randomise_sides(
            records, decoding.seed, messages, faults, asides
        )
    if layout.shape.battle:
        messages = messages.sort("row", "side", maintain_order=True)
    faults = faults.unique(["row", "side"], keep="first", maintain_order=True)
    measured = [fields.label(name) for name in fields.columns if name.startswith(MEASURED)]
    for name in (name for name in fields.columns if name.startswith(TYPED)):
        kinds = kinds_of(fields.cells(name), untyped=decoding.columns.untyped)
        notes.update((name, kind) for kind in kinds)
    records, most = records.with_columns(**extra), decoding.max_messages
    if not (threading := layout.shape.regroup):
        records = records.with_columns(measured)
        batch = Batch(records, messages, faults, _source(fields), (*extra,), notes, asides)
        return batch.within(most)
    # A row's value is that of its message, or of its reply.
    is_last = pl.col("row").is_last_distinct()
    messages = messages.with_columns(
        pl.when(is_last).then(pl.lit(cells).gather("row")).alias(cells.name) for cells in measured
    )
    if threading.by_file:
        records = records.with_columns(id=pl.coalesce("id", "file"))
    keys = (*threading.keys, *threading.links)
    records = records.with_columns(fields.key(name).alias(f"#{name}") for name in keys)
    return Parts(
        records,
        messages,
        faults,
        _source(fields, nested=False) if threading.keeps_source else pl.DataFrame(),
        extra=(*extra,),
        notes=notes,
        threading=threading,
        max_messages=most,
    )


def first_batch(head: Head, decoding: Decoding) -> Batch:
    return unplaced_batch(Rows.from_objects(head, decoding.columns.wanted()), decoding)


def unplaced_batch(rows: Rows, decoding: Decoding) -> Batch:
    """For a look at some records, wherever they lie."""
    numbers = numbered(1, rows.count)
    index = pl.DataFrame({"record": numbers, "ordinal": numbers}).with_columns(file=pl.lit(""))
    return to_batch(rows, index, decoding)


def _stack(sides: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        frame.select("row", pl.lit(side).alias("side"), pl.exclude("row"))
        for side, frame in sides.items()
    )


def _turns_only(
    sides: Mapping[str, Flat], aliases: Mapping[str, str], notes: Notes
) -> pl.DataFrame:
    messages = _stack({side: flat.messages for side, flat in sides.items()})
    roles = {name: role_of(name, aliases) for name in messages["role"].drop_nulls().unique()}
    messages = messages.with_columns(
        known=pl.col("role").replace_strict(roles, default=None, return_dtype=pl.String)
    )
    text = reply_texts(messages["text"], messages["known"].eq_missing("assistant"), notes)
    messages = messages.with_columns(text=text, blank=~text.str.contains(NOT_SPACE))
    unknown = messages.filter(pl.col("known").is_null(), ~pl.col("blank"))["role"].fill_null("")
    notes.update({("role", name): n for name, n in unknown.value_counts().rows()})
    role = pl.col("known").cast(ROLE, strict=False)
    return messages.with_columns(role=role).drop_nulls("role").drop("known")


def _asides(sides: Mapping[str, Flat], aliases: Mapping[str, str]) -> pl.DataFrame:
    messages = _stack({side: flat.messages for side, flat in sides.items()})
    roles = [r for r in messages["role"].drop_nulls().unique() if role_of(r, aliases) == "other"]
    asides = messages.filter(pl.col("role").is_in(roles)).select(ASIDES.names())
    return asides.filter(pl.col("text").str.contains(NOT_SPACE)).cast(ASIDES)


def _ids(fields: Fields, salt: bytes) -> pl.Series:
    ids = fields.label("id")
    is_users = not set(fields.sources("user")).isdisjoint(fields.sources("id"))
    return hash_users(ids, salt) if is_users else ids


def _models(fields: Fields, flat: Flat | None) -> pl.Series:
    """The record's own, or else the first that its replies name. An object gives its id or name."""
    models = fields.label("model")
    if (is_nested := models.str.contains(r"^[\[{]")).any():
        names = {text: _name_in(parsed(text)) for text in models.filter(is_nested).unique()}
        models = models.replace(names)
    if flat is None or flat.models is None or not models.has_nulls():
        return models
    named = flat.messages.select("row", "role", model=flat.models).drop_nulls()
    replies = [n for n in named["role"].unique() if role_of(n, fields.aliases) == "assistant"]
    firsts = named.filter(pl.col("role").is_in(replies)).unique("row", keep="first").sort("row")
    return models.fill_null(models.clear(len(models)).scatter(firsts["row"], firsts["model"]))


def _name_in(model: Any) -> str | None:
    if isinstance(model, list):
        return ", ".join(filter(None, map(_name_in, model))) or None
    if isinstance(model, Mapping):
        return _name_in(first(model, "id", "model", "model_id", "modelID", "slug", "name"))
    return scalar(model)


def _typed(fields: Fields, name: str, harmless: Mapping[str, type[pl.DataType]]) -> pl.Series:
    """One spelling for values that CSV, JSON and Parquet each write in their own way."""
    cells, dtype = fields.cells(name), harmless.get(name.removeprefix(EXTRA), pl.String)
    if dtype == pl.Boolean and getattr(cells, "type", None) in (pa.bool_(), pa.null()):
        return pl.Series(name, cells).cast(dtype)
    labels = fields.label(name)
    labels = labels.replace(["True", "TRUE", "False", "FALSE"], ["true", "true", "false", "false"])
    labels = labels.str.replace(r"^(-?\d+)\.0$", "${1}")
    if dtype == pl.Boolean:
        return as_flags(labels)
    return labels.cast(dtype, strict=False)


def _source(fields: Fields, *, nested: bool = True) -> pl.DataFrame:
    """Typed as in the source where Arrow holds them; otherwise as text, nested values as JSON."""
    columns = {}
    for name in fields.columns:
        if name.startswith(SOURCE):
            cells = fields.cells(name)
            kind = getattr(cells, "type", pa.null())
            typed = not pa.types.is_null(kind) and (nested or not pa.types.is_nested(kind))
            series = pl.Series(cells) if typed else as_text(cells, fields.notes)
            columns[name.removeprefix(SOURCE)] = series
    return pl.DataFrame(columns)


def _randomise_sides(
    records: pl.DataFrame, seed: int, *by_side: pl.DataFrame
) -> tuple[pl.DataFrame, ...]:
    """Put the chosen response on a random side, fixed by the seed and the record's ordinal."""
    ordinals = records["ordinal"].to_numpy()
    generator = np.random.PCG64(seed).advance(int(ordinals[0]))
    draws = generator.random_raw(int(ordinals[-1] - ordinals[0]) + 1)
    swapped = pl.lit(pl.Series(draws[ordinals - ordinals[0]] % 2 == 1)).gather("row")

    def either(own: pl.Expr, other: pl.Expr) -> pl.Expr:
        return pl.when(swapped).then(other).otherwise(own)

    side = either(pl.col("side"), pl.col("side").replace({"a": "b", "b": "a"}))
    records = records.with_columns(
        model_a=either(pl.col("model_a"), pl.col("model_b")),
        model_b=either(pl.col("model_b"), pl.col("model_a")),
        swapped=swapped,
        winner=pl.when("readable").then(either(pl.lit("model_a"), pl.lit("model_b"))),
    )
    return records, *(frame.with_columns(side=side) for frame in by_side)
