"""Numba, which is imported only when a pass is first called."""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

# The passes allocate nothing, so they can do without reference counts, which cost a call dearly.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy"}
# Nor do they need these, which only lengthen the compiling.
_OPTIONS |= {"no_cfunc_wrapper": True, "no_rewrites": True}


def as_pass(function: Callable[..., Any]) -> Any:
    # Numba's cache watches only the pass's own file, but it files each pass under this name.
    function.__qualname__ += f"_{_checksum(function.__module__.rpartition('.')[2]):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere is writable
        compiled.enable_caching()
        if hasattr(_QuickCache, "_load_overload"):
            compiled._cache = _QuickCache(function)
    return compiled


def as_helper(function: Callable[..., Any], inline: bool) -> Any:
    return numba.njit(no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own first loads all that it could need to compile, and SciPy's BLAS with it."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why the first run pauses. Numba sends no event for a pass that it finds on disk."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        dispatcher = compiling.data["dispatcher"]
        if self.announced or not dispatcher.py_func.__module__.startswith(__package__):
            return
        self.announced = True
        logging.getLogger(__name__).info(
            "Compiling the text scanner, which takes some seconds. %s",
            "Later runs start at once."
            if dispatcher.stats.cache_path
            else "To do it only once, set NUMBA_CACHE_DIR to a folder that you can write to.",
        )

    def on_end(self, compiling: Any) -> None:
        """Numba requires it."""


event.register("numba:compile", _Announcer())


@cache
def _checksum(module: str) -> int:
    """Of a module of this package, and of those that it takes helpers and constants from."""
    source = files(__package__).joinpath(f"{module}.py").read_text("utf-8")
    imported = re.findall(rf"^from {__package__}(?: import |\.)(\w+)", source, re.MULTILINE)
    return zlib.crc32(f"{source}{[_checksum(name) for name in imported]}".encode())
