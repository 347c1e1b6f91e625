"""Run the benchmarks, each beside its baselines, and print the figures as Markdown.

Inputs are built from the real samples (TURNSCOPE_SAMPLES). They and the peers' environments are
kept for the next run in TURNSCOPE_BENCH, by default in the system's temporary folder: about 16 GB
at full scale. The exit status is 1 if a benchmark fails or its answers disagree.
"""

import ast
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import SCRATCH, chosen

NAMES = (
    "everyday",
    "intensity",
    "scale",
    "cluster",
    "measures",
    "features",
    "language",
    "leaderboard",
    "judge",
    "agreement",
    "view",
)
_HERE = Path(__file__).parent


def main() -> None:
    names, scale = chosen(__doc__, NAMES)
    print(f"# Benchmarks\n\n{_machine()} Scale {scale:g}. Inputs are kept in {SCRATCH}.")
    if failed := [name for name in names if not _run(name, scale)]:
        raise SystemExit(f"Failed: {', '.join(failed)}.")


def _run(name: str, scale: float) -> bool:
    """In a process of its own, so that one's memory and failures are not another's."""
    about = ast.get_docstring(ast.parse((_HERE / f"{name}.py").read_bytes())) or ""
    print(f"\n## {name}\n\n{about.splitlines()[0]}\n", flush=True)
    start = time.perf_counter()
    command = [sys.executable, "-m", f"benchmarks.{name}", "--scale", str(scale)]
    done = subprocess.run(command, cwd=_HERE.parent)
    print(f"{name} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    return done.returncode == 0


def _machine() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    libraries = (f"{name} {version(name)}" for name in ("turnscope", "polars", "pyarrow", "pandas"))
    return (
        f"{platform.system()} on {cores} cores ({platform.machine()}) with {memory:.0f} GiB, and a "
        f"load of {os.getloadavg()[0]:.1f} at the start. Python {platform.python_version()}, "
        f"{', '.join(libraries)}."
    )


if __name__ == "__main__":
    main()
