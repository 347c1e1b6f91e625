"""A Python function as a measure."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import polars as pl
import polars.selectors as cs

from turnscope.corpus.batch import Batch
from turnscope.errors import TurnscopeError
from turnscope.methods.measures.definition import Measure, is_subject, per_conversation
from turnscope.run.callables import name_of, plain_cells

_CONSTANTS = (str, bytes, int, float, tuple, frozenset, re.Pattern)


@dataclass(frozen=True)
class Function(Measure):
    """It gets a frame of turns, or of conversations, and gives a value for each row."""

    kind = "function"
    function: Callable[[pl.DataFrame], Any]

    def definition(self) -> Mapping[str, Any]:
        digest = hashlib.sha256("\n".join(_fingerprint(self.function, set())).encode())
        return {"function": name_of(self.function), "sha256": digest.hexdigest()}

    def values(self, batch: Batch) -> pl.Series:
        frame = self._frame(batch)
        if frame.is_empty():
            return pl.Series([])
        try:
            returned = self.function(frame)
            values = _as_series(returned, frame)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".strip(": ")
            raise self._failure(batch, f"raised {cause}") from error
        if values is None or len(values) != len(frame):
            what = f"a {type(returned).__name__}" if values is None else f"{len(values):,} values"
            fault = f"returned {what} for {len(frame):,} rows, where one value a row is needed"
            raise self._failure(batch, fault)
        if values.dtype.is_float():
            return values.set(~values.is_finite().fill_null(True), None)
        if values.to_frame().select(cs.boolean() | cs.numeric() | cs.by_dtype(pl.Null)).width:
            return values
        if values.dtype in (pl.String, pl.Categorical, pl.Enum):
            return values.cast(pl.String)
        raise self._failure(batch, f"returned {values.dtype}, not booleans, numbers or categories")

    def _frame(self, batch: Batch) -> pl.DataFrame:
        if self.on != "conversation":
            return batch.turn_table.filter(is_subject(self.on))
        said = per_conversation(
            batch,
            batch.turns,
            pl.col("text").str.join("\n\n"),
            pl.struct(pl.col("role").cast(pl.String), "text").alias("turns"),
        )
        known = batch.conversations.select("corpus", "id", "model", "time", *batch.extra)
        return known.with_columns(said["text"].fill_null(""), said["turns"].fill_null([]))

    def _failure(self, batch: Batch, fault: str) -> TurnscopeError:
        first, last = (batch.records.select("file", "record").row(end) for end in (0, -1))
        until = f"{last[0]}, record {last[1]}" if last[0] != first[0] else last[1]
        return TurnscopeError(
            f'The measure "{self.name}" failed on the batch from {first[0]}, record {first[1]} to '
            f"{until}: it {fault}. With an output folder, the same call resumes from there."
        )


def _as_series(returned: Any, frame: pl.DataFrame) -> pl.Series | None:
    if isinstance(returned, pl.Expr):
        returned = frame.with_columns(returned.alias("#value"))["#value"]
    if isinstance(returned, pl.DataFrame):
        return returned.to_series() if returned.width == 1 else None
    if isinstance(returned, pl.Series):
        return returned
    if isinstance(returned, str | Mapping) or not hasattr(returned, "__iter__"):
        return None
    if getattr(returned, "dtype", object) != object:  # noqa: E721 (a NumPy dtype)
        return pl.Series(returned)
    return pl.Series(plain_cells(returned), strict=False)


def _fingerprint(function: Any, seen: set[int]) -> Iterator[str]:
    """Its code and the constants that it reads, so that an edited function starts afresh."""
    if id(function) in seen:
        return
    seen.add(id(function))
    if isinstance(function, partial):
        inner, held = function.func, [*function.args, *function.keywords.values()]
        yield from _fingerprint(inner, seen)
    elif inspect.isfunction(function):
        codes = list(_codes(function.__code__))
        for code in codes:
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            yield f"{code.co_code.hex()} {code.co_names} {list(map(_spelt, constants))}"
        held = [
            *(function.__globals__.get(name) for code in codes for name in code.co_names),
            *(cell.cell_contents for cell in function.__closure__ or ()),
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
        ]
    else:  # an object, or its method
        owner = getattr(function, "__self__", function)
        body = getattr(function, "__func__", type(function).__call__)
        yield from _fingerprint(body, seen) if inspect.isfunction(body) else ()
        held = list(getattr(owner, "__dict__", {}).values())
    for value in held:
        if isinstance(value, _CONSTANTS):
            yield _spelt(value)
        elif inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from _fingerprint(value, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _spelt(constant: Any) -> str:
    """A set's order changes from one process to the next."""
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
