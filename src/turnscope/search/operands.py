"""What the terms of --where mean: how columns and values of each type compare and combine."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from turnscope.corpus.values.spelling import TRUTH, yes_or_no
from turnscope.errors import InputError

_Operation = Callable[[pl.Expr, Any], pl.Expr]
COMPARISONS: dict[str, _Operation] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ARITHMETIC: dict[str, _Operation] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


@dataclass(frozen=True)
class Operand:
    """A column, or something computed from columns."""

    name: str
    expression: pl.Expr
    values: pl.Series  # its type; for a column, also its values


class Constant(NamedTuple):
    value: bool | int | float | str | None


Term = Operand | Constant


def as_operand(expression: pl.Expr) -> Operand:
    return Operand("a condition", expression, pl.Series(dtype=pl.Boolean))


def as_column(term: Term) -> Operand:
    if isinstance(term, Constant):
        raise InputError(
            f"--where: {term.value!r} stands where a column is needed. A column's name takes no "
            "quotes, or `backticks` if it has spaces."
        )
    return term


def truth(term: Term) -> pl.Expr:
    """A number holds unless it is 0. A missing value neither holds nor fails."""
    if isinstance(term, Constant) and isinstance(term.value, bool):
        return pl.lit(term.value)
    column = as_column(term)
    if column.values.dtype == pl.Boolean or column.values.dtype.is_numeric():
        return column.expression.cast(pl.Boolean)
    words = column.values.drop_nulls().unique(maintain_order=True).cast(pl.String)
    if not words.str.to_lowercase().is_in(list(TRUTH)).all():
        raise InputError(
            f"--where: {column.name} is not yes or no. Compare it, as in "
            f"{column.name} == {words[0][:40]!r}."
        )
    lowered = column.expression.cast(pl.String).str.to_lowercase()
    return lowered.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)


def calculate(left: Term, symbol: str, right: Term) -> Operand:
    if isinstance(left, Constant) and isinstance(right, Constant):  # as 2024-03-01 would be
        raise InputError(f"--where: put quotes round a date or a name that has {symbol} in it.")
    result = _ARITHMETIC[symbol](_numeric(left), _numeric(right)).fill_nan(None)
    return Operand("the result", result, pl.Series(dtype=pl.Float64))


def _numeric(term: Term) -> pl.Expr:
    if isinstance(term, Constant):
        if isinstance(term.value, int | float):
            return pl.lit(float(term.value))
        raise InputError(f"--where: {term.value!r} is not a number.")
    given = term.values.drop_nulls()
    is_text = given.dtype == pl.String
    if given.dtype.is_temporal() or (
        is_text and len(given) and given.cast(pl.Float64, strict=False).is_null().all()
    ):
        raise InputError(f"--where: {term.name} holds no numbers. Put a text or a date in quotes.")
    return term.expression.cast(pl.Float64, strict=False)


def among(left: Term, items: Sequence[Term]) -> pl.Expr:
    column = as_column(left)
    texts = [i.value for i in items if isinstance(i, Constant) and isinstance(i.value, str)]
    if column.values.dtype == pl.String and len(texts) == len(items):
        return column.expression.is_in(pl.Series(texts, dtype=pl.String).implode())
    return pl.any_horizontal(pl.lit(False), *(comparison(left, "==", item) for item in items))


def comparison(left: Term, symbol: str, right: Term) -> pl.Expr:
    if isinstance(left, Constant) and isinstance(right, Operand):
        return comparison(right, _MIRRORED.get(symbol, symbol), left)
    column, compare = as_column(left), COMPARISONS[symbol]
    if isinstance(right, Constant):
        return _compare_with_value(column, symbol, right.value)
    if column.values.dtype == right.values.dtype:
        return compare(column.expression, right.expression)
    return compare(_numeric(column), _numeric(right))


def _compare_with_value(column: Operand, symbol: str, value: bool | float | str | None) -> pl.Expr:
    kind, own, compare = column.values.dtype, column.expression, COMPARISONS[symbol]
    if value is None:
        if symbol not in ("==", "!="):
            raise InputError(f"--where: write {column.name} is null, or {column.name} is not null.")
        return own.is_null() if symbol == "==" else own.is_not_null()
    if kind.is_temporal():
        return _compare_with_period(column, symbol, str(value))
    if kind == pl.Boolean or isinstance(value, bool):
        if (answer := yes_or_no(str(value))) is None:
            raise InputError(f"--where: {column.name} is true or false, and never {value!r}.")
        return compare(truth(column), answer)
    if kind == pl.String and isinstance(value, str):
        return compare(own, value)
    if isinstance(value, int) and abs(value) > 2**53 and symbol in ("==", "!="):
        return compare(own.cast(pl.String), str(value))  # a float would round it
    try:
        number = float(value)
    except ValueError:
        raise InputError(f"--where: {column.name} holds numbers, and {value!r} is none.") from None
    if kind == pl.String and symbol in ("==", "!="):  # --by columns are stored as text
        is_equal = (own.cast(pl.Float64, strict=False) == number).fill_null(False)
        return pl.when(own.is_not_null()).then(is_equal if symbol == "==" else ~is_equal)
    return compare(_numeric(column), number)


def _compare_with_period(column: Operand, symbol: str, text: str) -> pl.Expr:
    """A year, a month or a day stands for all of its moments, in UTC."""
    try:
        start, end = _period(text.strip())
    except (ValueError, OverflowError):
        raise InputError(
            f"--where: {column.name} holds times. Write '2025', '2025-03', '2025-03-14' or "
            f"'2025-03-14 09:30' in place of {text!r}."
        ) from None
    moment = column.expression.cast(pl.Datetime("us"))
    within = (moment >= start) & (moment < end)
    before, after = moment < start, moment >= end
    return {"==": within, "!=": ~within, "<": before, ">=": ~before, ">": after, "<=": ~after}[
        symbol
    ]


def _period(text: str) -> tuple[datetime, datetime]:
    if re.fullmatch(r"\d{4}", text):
        return datetime(int(text), 1, 1), datetime(int(text) + 1, 1, 1)
    if re.fullmatch(r"\d{4}-\d\d", text):
        start = datetime.fromisoformat(f"{text}-01")
        return start, (start + timedelta(days=31)).replace(day=1)
    start = datetime.fromisoformat(text)
    if start.tzinfo:
        start = start.astimezone(UTC).replace(tzinfo=None)
    return start, start + (timedelta(days=1) if len(text) <= 10 else timedelta(microseconds=1))
