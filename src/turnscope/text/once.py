"""Results that are worked out once while threads read batches side by side."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, lru_cache, wraps
from threading import RLock
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")


def once(function: _Function) -> _Function:
    """Keep the latest results, and let a thread wait for one that is being worked out."""
    cached, lock = lru_cache(maxsize=16)(function), RLock()

    @wraps(function)
    def locked(*arguments: Any) -> Any:
        with lock:
            return cached(*arguments)

    return cast(_Function, locked)


class batch_property(cached_property[_Value]):  # noqa: N801
    """A `cached_property` of an object that only one thread uses, such as a batch.

    Python 3.11 locks the property for all objects at once, so the workers would take turns.
    """

    def __init__(self, function: Callable[[Any], _Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
