"""What a user's own function is called and what it returned, be it a measure or a detector."""

from collections.abc import Iterable
from functools import partial
from typing import Any


def name_of(function: Any) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def plain_cells(cells: Iterable[Any]) -> list[Any]:
    """NumPy's scalars as Python's, and NaN, which is how pandas writes a gap, as None."""
    values = (cell.item() if hasattr(cell, "item") else cell for cell in cells)
    return [None if value != value else value for value in values]
