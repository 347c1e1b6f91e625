"""All printing. Users' text is never taken for markup or for escape codes."""

from __future__ import annotations

import json
import logging
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from turnscope.cli.gates import Gate
from turnscope.errors import TurnscopeError
from turnscope.report.wording import by_reason, printable

if TYPE_CHECKING:
    from turnscope.run.options import Progress
    from turnscope.run.result import Result

_LOG_SECONDS = 5


def say(text: str = "", *, lead: str = "", err: bool = False, colour: str | None = None) -> None:
    """Print after a coloured lead. On a terminal, long lines wrap under their own start."""
    lines = printable(text).split("\n")
    if (sys.stderr if err else sys.stdout).isatty():
        width = max(30, min(shutil.get_terminal_size().columns, 110) - len(lead))
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        # An indented line is for pasting, and stays whole.
        pieces = ([line] if line.startswith("  ") else wrapper.wrap(line) for line in lines)
        lines = [piece for wrapped in pieces for piece in wrapped or [""]]
    shown = typer.style(printable(lead), fg=colour, bold=True) if lead else ""
    typer.echo(shown + ("\n" + " " * len(lead)).join(lines), err=err)


def warn(text: str) -> None:
    say(text, lead="warning: ", err=True, colour="yellow")


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, default=str))


def show_result(result: Result, gates: Sequence[Gate], *, as_json: bool, quiet: bool) -> None:
    if not quiet:
        for text in result.warnings:
            warn(text)
        for names, why in by_reason(result.skipped):
            say(f"{names}: {why}", lead="skipped: ", err=True)
    if as_json:
        print_json(result.summary)
    elif not quiet:
        for text in result._in_brief():
            say(text, lead="- ")
        if result.folder:
            report = result.folder / "report.html"
            say(f"Report: {report}" if report.is_file() else f"Results: {result.folder}")
            is_viewable = "coverage" in result.summary and isinstance(result.folder, Path)
            if is_viewable and sys.stdout.isatty():
                from turnscope.report.page import command_line  # too heavy for --help

                command = command_line("view", str(result.folder))
                say(f"To read the conversations, run:\n  {command}")
    failures = [text for gate in gates for text in gate.failures(result.summary)]
    if result.incomplete:
        raise TurnscopeError(result.incomplete)
    if failures:
        raise TurnscopeError(f"--fail-if: {'; '.join(failures)}.")


@contextmanager
def progress_display(*, quiet: bool) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if quiet:
        yield lambda task, done, total: None
    else:
        with _notices(), _bar() if sys.stderr.isatty() else nullcontext(_Log()) as progress:
            yield progress


@contextmanager
def _notices() -> Iterator[None]:
    """Show what the library logs, such as why a first run pauses."""
    logger, handler = logging.getLogger("turnscope"), _Notices()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:

        def show(task: str, done: float, total: float | None) -> None:
            if not bar.tasks or bar.tasks[0].description != printable(task):
                for earlier in bar.task_ids:
                    bar.remove_task(earlier)
                bar.add_task(printable(task), total=total)
            bar.update(bar.task_ids[0], completed=done, total=total)

        yield show


class _Log:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, task: str, done: float, total: float | None) -> None:
        if time.monotonic() - self._last >= _LOG_SECONDS:
            self._last = time.monotonic()
            say(f"{task}: {done / total:.0%}" if total else f"{task}...", err=True)
