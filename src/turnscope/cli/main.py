"""The entry point: gather the commands, and turn failures into messages and exit statuses."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from turnscope.errors import TurnscopeError

_INTERRUPTED = 130  # what Typer makes of Ctrl-C


def main(arguments: Sequence[str] | None = None) -> int:
    # Imports and parsed records make many objects and few cycles, and none matters at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Polars' allocator would hand each shard's memory back, and fault it in again for the next.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "oversize_threshold:0,dirty_decay_ms:2000")
    # OpenBLAS's idle threads would spin on the cores that the workers need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the locale cannot spell
            stream.reconfigure(errors="backslashreplace")
    try:
        from turnscope.cli.app import build  # here, so that Ctrl-C during the import is caught

        words = sys.argv[1:] if arguments is None else arguments
        build(*words[:1]).main(arguments, "turnscope")
    except SystemExit as stop:
        return _interrupted() if stop.code == _INTERRUPTED else int(stop.code or 0)
    except KeyboardInterrupt:
        return _interrupted()
    except TurnscopeError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. Any earlier run is untouched.", 1)
    return 0


def _interrupted() -> int:
    # Not by `say`: its module may be the one whose import was cut short.
    sys.stderr.write(
        "error: Interrupted. Any earlier run is untouched; the same command resumes this one.\n"
    )
    return 1


def _fail(message: str, status: int) -> int:
    from turnscope.cli.terminal import say

    say(message, lead="error: ", err=True, colour="red")
    return status
