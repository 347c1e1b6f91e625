"""Time whole processes, from start to exit, with their peak memory."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("TURNSCOPE_SAMPLES", Path(__file__).parents[2] / "shared" / "data"))
# Inputs are built once and kept here.
SCRATCH = Path(os.environ.get("TURNSCOPE_BENCH", Path(tempfile.gettempdir(), "turnscope-bench")))
TURNSCOPE = [sys.executable, "-m", "turnscope"]

# A child starts with its parent's peak memory, so a small go-between does the measuring.
_METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[2:])
_, status, usage = os.wait4(child.pid, 0)
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    stdout: str

    HEADER = ("Seconds", "CPU seconds", "Peak MiB")

    def cells(self) -> list[str]:
        return [f"{self.seconds:.1f}", f"{self.cpu_seconds:.1f}", f"{self.peak_mib:,.0f}"]

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s  {self.cpu_seconds:6.1f} CPU s  {self.peak_mib:6,.0f} MiB"


def sample(name: str) -> Path:
    """A file of the real samples, which are not part of the repository."""
    if not (SHARED / name).exists():
        raise SystemExit(f"No {name} in {SHARED}. Set TURNSCOPE_SAMPLES to the samples' folder.")
    return SHARED / name


def measure(*command: object, repeat: int = 1, output: Path | None = None) -> Timing:
    """The median of `repeat` runs, by wall time. The folder `output` is removed before each."""
    runs = (_once(command, output) for _ in range(repeat))
    timings = sorted(runs, key=lambda timing: timing.seconds)
    median = timings[len(timings) // 2]
    words = (word.name if isinstance(word, Path) else str(word) for word in command[1:])
    print(median, " ".join(words)[:70], file=sys.stderr)  # progress: a table comes only at its end
    return median


def _once(command: tuple[object, ...], output: Path | None) -> Timing:
    if output:
        shutil.rmtree(output, ignore_errors=True)  # or the last run's work would be used again
    with tempfile.NamedTemporaryFile("r") as usage:
        arguments = [sys.executable, "-S", "-c", _METER, usage.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, env=_as_installed())
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"Exit status {done.returncode}: {shlex.join(map(str, command))}")
        cpu, peak = map(float, usage.read().split())
    return Timing(seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def _as_installed() -> dict[str, str]:
    """An installed package has its bytecode, so a checkout must be allowed to keep its own."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def turnscope(command: str, path: Path, output: Path, *more: object, repeat: int = 1) -> Timing:
    arguments = command, path, "-o", output, "--quiet", *more
    return measure(*TURNSCOPE, *arguments, repeat=repeat, output=output)


def environment(*requirements: str) -> Path | None:
    """The Python of a virtual environment with a peer's packages, made once. None if it fails."""
    home = SCRATCH / f"venv-{'-'.join(requirements)}"
    python, ready = home / "bin" / "python", home / "ready"
    if not ready.exists():
        try:
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            install = [python, "-m", "pip", "install", "--quiet", *requirements]
            subprocess.run(install, check=True, stdout=sys.stderr)
        except subprocess.CalledProcessError:
            print(f"Left out, as `pip install {' '.join(requirements)}` failed in {home}.\n")
            return None
        ready.touch()
    return python


def scale_option(description: str) -> float:
    return chosen(description, ())[1]


def chosen(description: str, names: Collection[str]) -> tuple[list[str], float]:
    """From the command line: which of `names` to run, by default all, and at what scale."""
    parser = argparse.ArgumentParser(description=description)
    if names:
        parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    options = parser.parse_args()
    wanted = getattr(options, "names", None) or list(names)
    if unknown := [name for name in wanted if name not in names]:
        parser.error(f"nothing is called {unknown[0]}. Use {', '.join(names)}.")
    if not options.scale > 0:
        parser.error("--scale must be above 0.")
    return wanted, options.scale


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """As Markdown, with the figures to the right."""
    rule = ["---" if place < text_columns else "---:" for place in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
