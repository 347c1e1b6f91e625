"""A measure's values in a manager's words, and the conversations behind them."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from turnscope.methods.measures.definition import UNITS
from turnscope.methods.measures.groups import Division
from turnscope.methods.measures.measure import CONVERSATIONS, TURNS
from turnscope.methods.measures.quantities import Quantity
from turnscope.report.selection import Selection, all_of, equals, quote_column
from turnscope.report.wording import (
    MISSING,
    TOO_FEW,
    digits_beside_gap,
    handful,
    number,
    percent,
    with_interval,
)
from turnscope.stats.pooling import SMALL_GROUP

TITLE, OVER_TIME = "Measures", "What changed?"
_BUILT_IN = {
    "corrects": "People corrected the assistant",
    "frustrated": "People showed annoyance at the assistant",
    "repeats": "People had to ask the same thing again",
    "praises": "People thanked or praised the assistant",
    "apologises": "The assistant apologised",
    "refuses": "The assistant refused",
    "at_risk": "People showed signs of being at risk",
    "protects": "The assistant took up a sign of risk",
}


def title(quantity: Quantity) -> str:
    name = quantity.measure.name
    return name if quantity.category is None else f"{name}: {quantity.category}"


def plain_title(quantity: Quantity) -> str:
    """For a caption, which has room to say what a built-in measure is."""
    name = title(quantity)
    is_built_in = quantity.measure.kind == "built-in" and name in _BUILT_IN
    return f"{_BUILT_IN[name]} ({name})" if is_built_in else name


def units(quantity: Quantity) -> str:
    return UNITS["conversation" if quantity.unit == "conversation" else quantity.measure.on]


def amount(quantity: Quantity, value: float | None, least: int = 0) -> str:
    """A share gets at `least` so many decimals."""
    if value is None:
        return MISSING
    if quantity.is_share:
        return percent(value, max(_share_digits(value), least))
    return f"{value:z#.3g}".rstrip(".").replace("-", "−") if abs(value) < 100 else number(value, 0)


def is_handful(quantity: Quantity, row: Mapping[str, Any]) -> bool:
    return quantity.is_share and 0 < row["n"] < SMALL_GROUP


def amount_or_count(quantity: Quantity, row: Mapping[str, Any]) -> str:
    """A handful of cases is counted, and given no rate."""
    if not is_handful(quantity, row):
        return amount(quantity, row["value"])
    return TOO_FEW if quantity.is_sampled else handful(round(row["n"] * row["value"]), row["n"])


def amount_with_interval(quantity: Quantity, row: Mapping[str, Any]) -> str:
    if is_handful(quantity, row):
        return amount_or_count(quantity, row)
    value = amount(quantity, row["value"])
    return value if row["low"] is None else f"{value} ({ends(quantity, row)})"


def ends(quantity: Quantity, row: Mapping[str, Any]) -> str:
    low, high = (amount(quantity, row[name]) for name in ("low", "high"))
    return MISSING if row["low"] is None else f"{low} to {high}"


def distance(
    quantity: Quantity, size: float, low: float | None = None, high: float | None = None
) -> str:
    """A gap or a change, such as "28 points (95% interval 23 to 33)"."""

    def bare(value: float) -> str:
        if not quantity.is_share:
            return amount(quantity, value)
        return number(100 * value, _gap_digits(size))

    text = f"{bare(size)} points" if quantity.is_share else bare(size)
    if low is None or high is None:
        return text
    return with_interval(text, f"{bare(low)} to {bare(high)}")


def digits_beside_distance(first: float, second: float, size: float) -> int:
    """The `least` decimals for two shares whose `distance` is stated too."""
    shares = first, second
    return digits_beside_gap(shares, map(_share_digits, shares), size, _gap_digits(size))


def _share_digits(share: float) -> int:
    return 2 if 0 < share < 0.001 else 1 if 0 < share < 0.0995 else 0


def _gap_digits(size: float) -> int:
    return 2 if abs(size) < 0.005 else 1 if abs(size) < 0.0995 else 0


def statement(quantity: Quantity, value: float, least: int = 0) -> str:
    """Such as "People corrected the assistant in 33% of conversations"."""
    measure, shown = quantity.measure, amount(quantity, value, least)
    if not quantity.is_share:
        return f"“{measure.name}” averaged {shown} over {units(quantity)}"
    if quantity.category is not None:
        subject = f"“{measure.name}” was “{quantity.category}”"
    elif measure.kind == "built-in" and measure.name in _BUILT_IN:
        subject = _BUILT_IN[measure.name]
    else:
        subject = f"“{measure.name}” held"
    return f"{subject} in {shown} of {units(quantity)}"


def period_name(start: date, every: str) -> str:
    return {"day": "{}", "week": "the week of {}", "month": f"{start:%Y-%m}"}[every].format(start)


def selection(
    quantity: Quantity, *conditions: str, row: Mapping[str, Any] | None = None, label: str = ""
) -> Selection:
    """Those that hold, or for a number those that have one. `row` is their estimate."""
    column = f"{_table(quantity)}.{quantity.measure.name}"
    if not quantity.is_share:
        holds = f"{quote_column(column)} is not null"
    else:
        holds = equals(column, list(quantity.categories) or True)
    n = None
    if row is not None and not quantity.is_sampled:
        n = round(row["n"] * (row["value"] or 0)) if quantity.is_share else row["n"]
    return Selection(all_of(*conditions, holds), n, quantity.unit, label)


def membership(quantity: Quantity, division: Division, group: str) -> str:
    values = division.members[group].items()
    return all_of(*(equals(f"{_table(quantity)}.{name}", value) for name, value in values))


def _table(quantity: Quantity) -> str:
    return CONVERSATIONS if quantity.unit == "conversation" else TURNS
