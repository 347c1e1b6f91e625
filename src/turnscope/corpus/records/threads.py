"""How rows that each hold part of a conversation find one another and their order."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from turnscope.corpus.notes import Notes


def in_order(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """By the order column, then by time, then as in the input."""
    order = rows["#order"]
    number = order.cast(pl.Float64, strict=False)
    keys = {"#number": number}
    if number.count() < order.count():
        # Anything else sorts as text, with digits padded so that m2 comes before m10.
        rest = order.set(number.is_not_null(), None).str.replace_all(r"\d+", "0" * 20 + "${0}")
        keys["#padded"] = rest.str.replace_all(r"0*(\d{20})", "${1}")
    keys = {name: key for name, key in (keys | {"#time": rows["time"]}).items() if key.count()}
    if not keys and rows["row"].is_sorted():
        return rows
    # A row without a value stays behind the row that came before it in the input.
    filled = (
        (pl.col(name).forward_fill().over("row") if key.has_nulls() else pl.col(name))
        for name, key in keys.items()
    )
    rows = rows.with_columns(**keys).with_columns(filled)
    return rows.sort("row", *keys, maintain_order=True).drop(keys)


def prompts_first(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """In order. Where each prompt ties with its reply, only a sorted input says which is first."""
    rows = in_order(rows, notes)
    is_user, row = pl.col("role") == "user", pl.col("row")
    place = pl.struct("row", "#order", "time").rle_id()
    is_unsorted = (pl.col("ordinal").diff() < 0) & (row.diff() == 0)
    if not rows.select(is_unsorted.any()).item():
        return rows
    is_pair = (is_user.sum().over("#tie") == 1) & ((~is_user).sum().over("#tie") == 1)
    rows = rows.with_columns(place.alias("#tie")).with_columns(
        is_pair.alias("#pair"), is_unsorted.alias("#unsorted")
    )
    goes_second = (
        ~is_user & pl.col("#pair").all().over("row") & pl.col("#unsorted").any().over("row")
    )
    ordered = rows.sort("#tie", goes_second.fill_null(False), maintain_order=True)
    return ordered.drop("#tie", "#pair", "#unsorted")


def as_written(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    return rows.sort("row", maintain_order=True)


def by_corpus(lines: pl.DataFrame) -> pl.DataFrame:
    """An id that several corpora use has the corpus before it."""
    is_shared = pl.col("#corpus").n_unique().over("id") > 1
    named = pl.concat_str("#corpus", "id", separator="/", ignore_nulls=True)
    return lines.select(
        id=pl.when(is_shared & pl.col("id").is_not_null()).then(named).otherwise("id")
    )


def user_facts() -> pl.Expr:
    return pl.struct("file", "user", asks=(pl.col("role") == "user").fill_null(False)).first()


def by_user(lines: pl.DataFrame) -> pl.DataFrame:
    """In each file, a conversation for each user. A reply that names no user, or names the
    assistant's own account, goes with the prompt before it.
    """
    is_a_user = pl.col("asks").any().over("file", "user")
    rows = lines["#facts"].struct.unnest().with_row_index("place")
    rows = rows.with_columns(user=pl.when(is_a_user).then("user"))
    rows = rows.with_columns(pl.col("user").forward_fill().backward_fill().over("file"))
    rows = rows.with_columns(pl.min("place").over("file", "user"))
    rows = rows.with_columns(number=pl.col("place").rank("dense").over("file"))
    is_shared = pl.max("number").over("file") > 1
    return rows.select(
        id=pl.when(is_shared)
        .then(pl.concat_str("file", "number", separator="::"))
        .otherwise("file")
    )


@dataclass(frozen=True)
class Threading:
    """Each field in `links` and `keys` travels with its row, in a column called #FIELD."""

    # Takes whole conversations, numbered by `row`. Gives the messages that count, in order.
    arrange: Callable[[pl.DataFrame, Notes], pl.DataFrame] = in_order
    keys: tuple[str, ...] = ("order", "node")
    # Takes each distinct id and `links` of a corpus, in input order. Gives the `id` of each one's
    # conversation, and may add `#part` to tell those with one id apart, and columns for `arrange`.
    identify: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    links: tuple[str, ...] = ()
    # Sums up the messages of a record without an id. `identify` gets a line for each, in #facts.
    facts: Callable[[], pl.Expr] | None = None
    needs_id: bool = False  # otherwise a row without an id is a conversation of its own
    by_file: bool = False  # a row without an id has that of its file
    repeats: bool = False  # rows repeat messages, so their number is no measure of length
    overlaps: bool = True  # look for rows that are copies, and for ids that start again
    keeps_source: bool = False  # a conversation has the other columns of its first record
