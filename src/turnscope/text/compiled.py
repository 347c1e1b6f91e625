"""Declaring compiled passes, and moving text between them and Polars."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
# A NumPy structured array, or one element of it: compiled code reads its fields by name.
Records = Any
# Widens a byte or table entry, so that arithmetic is signed and a helper is compiled only once.
wide = cast(Callable[[Any], int], np.int64)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a pass on first use, and keep it on disk if anywhere is writable."""
    return cast(_Function, _Deferred(lambda compiler: compiler.as_pass(function)))


def helper(function: _Function) -> _Function:
    """Compile a function that only passes call."""
    return cast(_Function, _Deferred(lambda compiler: compiler.as_helper(function, inline=False)))


def inlined(function: _Function) -> _Function:
    """A helper that is called too often for the cost of passing it arrays."""
    return cast(_Function, _Deferred(lambda compiler: compiler.as_helper(function, inline=True)))


class _Deferred:
    """Stands for a compiled function, so that a run that calls none does not import Numba."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make, self._lock = make, Lock()
        self._made: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled()(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of an object that it meets in a pass."""
        return self._compiled()._numba_type_

    def _compiled(self) -> Any:
        from turnscope.text import compiler

        with self._lock:
            if self._made is None:
                self._made = self._make(compiler)
        return self._made


def record_type(fields: str) -> np.dtype[np.void]:
    return np.dtype([(field, np.int64) for field in fields.split()], align=True)


@dataclass(frozen=True)
class Texts:
    """Arrow's layout for strings: text i is the UTF-8 in data[offsets[i] : offsets[i + 1]]."""

    data: Bytes
    offsets: Ints

    @classmethod
    def of(cls, texts: pl.Series) -> Self:
        array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        view = np.frombuffer(data or b"", np.uint8)
        view.flags.writeable = False  # one array type, so each pass is compiled once
        return cls(view, ends.copy())

    @classmethod
    def room_for(cls, count: int, size: int) -> Self:
        return cls(np.empty(size, np.uint8), np.zeros(count + 1, np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def frozen(self) -> Bytes:
        """The data as one array type, whoever made it, so that each pass is compiled once."""
        view = self.data.view()
        view.flags.writeable = False
        return view

    def pieces(self, starts: Ints, ends: Ints) -> Self:
        """A text for each of these stretches of the data."""
        copied = self.room_for(len(starts), int((ends - starts).sum()))
        np.cumsum(ends - starts, out=copied.offsets[1:])
        _gather(self.frozen(), starts.copy(), copied.offsets, copied.data)
        return copied

    def to_series(self) -> pl.Series:
        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.data[: self.offsets[-1]])
        return pl.Series(pa.LargeStringArray.from_buffers(len(self), *buffers))


@kernel
def _gather(data: Bytes, starts: Ints, offsets: Ints, out: Bytes) -> None:
    for n in range(len(starts)):
        for at in range(offsets[n + 1] - offsets[n]):
            out[np.uint64(offsets[n] + at)] = data[np.uint64(starts[n] + at)]
