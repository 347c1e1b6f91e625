"""Preparation that the first batches of a run would otherwise each do, side by side."""

from collections.abc import Callable
from functools import lru_cache, wraps
from threading import RLock
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def once(function: _Function) -> _Function:
    """Keep the latest results, and let a thread wait for one that is being worked out."""
    cached, lock = lru_cache(maxsize=16)(function), RLock()

    @wraps(function)
    def locked(*arguments: Any) -> Any:
        with lock:
            return cached(*arguments)

    return cast(_Function, locked)
