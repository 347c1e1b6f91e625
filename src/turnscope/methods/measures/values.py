"""What a measure's values are, and how a conversation's follows from its turns'."""

from collections.abc import Collection

import polars as pl

from turnscope.corpus.values.spelling import as_floats
from turnscope.errors import InputError
from turnscope.methods.measures.definition import ValueType

# 1 and 0 stay numbers, and Y and N may be the initials of categories.
TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_LONGEST, _MOST_WORDS = 80, 8  # of a category's name
_MOST_CATEGORIES, _FEW = 1000, 20


def type_of(dtype: pl.DataType) -> ValueType:
    return "category" if dtype == pl.String else "number" if dtype.is_numeric() else "yes/no"


def over_turns(column: str, dtype: pl.DataType, status: str | None = None) -> pl.Expr:
    """Whether any turn holds, the mean, or the commonest category, the earliest in a tie.

    Where a column `status` shows that a turn went unanswered, "no turn holds" is not known.
    """
    values = pl.col(column)
    if type_of(dtype) == "yes/no":
        holds = values.cast(pl.Boolean).max()
        return pl.when(holds | (pl.col(status) == "ok").all()).then(holds) if status else holds
    if type_of(dtype) == "number":
        return values.mean()
    known = values.drop_nulls()
    counts = known.unique_counts()
    return known.unique(maintain_order=True).filter(counts == counts.max()).first()


def details_over_turns(name: str, columns: Collection[str]) -> list[pl.Expr]:
    """A conversation's status is that of its first unanswered turn. It is drawn whole."""
    status = pl.col(f"{name}_status").drop_nulls()
    found = {"status": pl.coalesce(status.filter(status != "ok").first(), status.first())}
    found |= {s: pl.col(f"{name}_{s}").max() for s in ("inclusion_probability", "screen_score")}
    return [value for suffix, value in found.items() if f"{name}_{suffix}" in columns]


def typed_cells(column: str, distinct: pl.Series) -> pl.Expr:
    """A source's cells as booleans or numbers, if all its `distinct` values are that."""
    cells = pl.col(column)
    if distinct.str.to_lowercase().is_in(list(TRUTH)).all():
        return cells.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    if (numbers := as_floats(distinct)).is_finite().sum() == len(distinct):
        return cells.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)
    return cells


def count_categories(name: str, values: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """For `refuse_text`: per value, its conversations, and in how many it quotes a turn.

    `values` has row, side and value. A value too long for a category is refused at once.
    """
    value = pl.col("value")
    pairs = values.drop_nulls("value").unique()
    words = value.str.count_matches(r"\S+")
    if pairs.select(((value.str.len_chars() > _LONGEST) | (words > _MOST_WORDS)).any()).item():
        raise _text_error(name, "some are as long as sentences")
    is_phrase = (words >= 3) | (value.str.len_bytes() > 24)
    text = pl.col("text")
    quotes = (text == value) | (is_phrase & text.str.contains(value, literal=True))
    worded = pairs.filter(as_floats(pairs["value"]).is_null())
    quoting = worded.join(turns, on=["row", "side"]).filter(quotes).select(pairs.columns).unique()
    counts = (
        pairs.group_by("value").len("n"),
        quoting.group_by("value").len("quoting"),
    )
    return counts[0].join(counts[1], on="value", how="left").fill_null(0)


def refuse_text(name: str, counts: pl.DataFrame) -> None:
    """Categories are stored in the run folder, so they must not be people's words."""
    distinct, total = len(counts), counts["n"].sum()
    if distinct > _MOST_CATEGORIES or distinct > max(_FEW, total / 2):
        raise _text_error(name, f"{distinct:,} of them differ")
    lone_quotes = counts.filter(n=1, quoting=1)["value"].str.len_bytes() > 8
    if 2 * counts["quoting"].sum() > total or lone_quotes.any():
        raise _text_error(name, "they quote the conversations")


class TextValueError(InputError):
    pass


def _text_error(name: str, sign: str) -> TextValueError:
    return TextValueError(
        f'The measure "{name}" gives text, not categories: {sign}. A run folder holds no text. '
        "Give it equals, words or a pattern, or have its function return a few short names."
    )
