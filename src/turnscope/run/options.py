"""The options and arguments that commands share."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnscope import registry
from turnscope.command import Argument, Command
from turnscope.corpus import options as corpus_options
from turnscope.corpus.options import PATHS_HELP, ReadOptions
from turnscope.errors import InputError
from turnscope.options import Options, StrPath, each_of, option

# Told what is being done, how much is done, and how much there is (None: not known).
Progress = Callable[[str, float, float | None], None]

NO_VALUE = "(missing)"  # the --by group of the records that have none
DATA = Argument("data", "PATH...", PATHS_HELP, config_key="paths")
RUN = Argument("run", "RUN", "A run folder.")
_RUNNING = "Running"


def counting(progress: Progress, task: str, total: int | None) -> Callable[[int], None]:
    """A function to tell how many more items of the task are done."""
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        progress(task, done, total)

    return advance


class _Silent:
    """The library prints nothing."""

    def __call__(self, task: str, done: float, total: float | None) -> None:
        pass

    def __repr__(self) -> str:
        return "None"


@dataclass(frozen=True)
class ProgressOptions(Options):
    progress: Progress = option(
        _Silent(),
        "A function of the task's name, the amount done and the total.",
        flags=(),
        recorded=False,
    )


@dataclass(frozen=True)
class SourceOptions(Options):
    heading = "Reading"
    source: tuple[StrPath, ...] = option(
        (), "Where the run's inputs are, if they moved.", "PATH", several="repeated", parse=each_of
    )


@dataclass(frozen=True)
class OutputOptions(ProgressOptions):
    heading = "Output"
    output: StrPath | None = option(
        None, "The folder to write.", "DIR", flags=("-o", "--output"), recorded=False
    )
    report: bool = option(True, "Draw the page and its figures.", recorded=False)
    keep_text: bool = option(False, "Store conversation text in the rows.")
    seed: int = option(42, "For all that is random.", "N", least=0, heading=_RUNNING)

    @property
    def folder(self) -> Path | None:
        """The output of a command that writes only to a local disk."""
        return None if self.output is None else local_folder(self.output)


@dataclass(frozen=True)
class Settings(OutputOptions):
    """The options of every pass over logs."""

    heading = _RUNNING
    by: tuple[str, ...] = option(
        (),
        "Compare by model, language, day, week, month or any column.",
        "COLUMN,...",
        several="names",
    )
    keep: tuple[str, ...] = option(
        (), "Store this source column in the rows.", "COLUMN", several="names", heading="Output"
    )
    examples: int = option(
        0, "Quote N conversations in the report.", "N", least=0, heading="Output"
    )
    strict: bool = option(False, "Stop at the first unreadable record.", heading="Reading")
    reuse: bool = option(
        True,
        "Reuse what the last run into this folder measured in unchanged files.",
        recorded=False,
    )
    workers: int | None = option(
        None, "Shards at a time. Default: one per core.", "N", least=1, recorded=False
    )
    engine: str = option("local", "Where shards run.", choices=("local", "ray"), recorded=False)
    ray_address: str | None = option(
        None, "A running Ray cluster. Default: start one.", "HOST:PORT", recorded=False
    )

    @property
    def groups(self) -> list[str]:
        """The --by columns under their names in batches. The corpus always divides groups."""
        return [stored_name(name) for name in self.by if name != "corpus"]


def logs_command(name: str, summary: str, home: str, *own: type[Options], **more: Any) -> Command:
    """A pass over logs. Its function gets the data, its own options, ReadOptions and Settings."""
    return Command(name, summary, home, [DATA], [*own, ReadOptions, Settings], **more)


def reserved_columns() -> frozenset[str]:
    """Of every method, so that all commands store a source's column under one name."""
    own = (name for method in registry.methods() for name in method.columns)
    return frozenset(("group", "n", "reason", "detail", *own))


def stored_name(column: str) -> str:
    """What a --by or --keep column is called in batches and row tables."""
    return corpus_options.stored_name(column, reserved_columns())


def local_folder(output: StrPath) -> Path:
    from turnscope.corpus.sources.remote import is_remote  # too heavy for --help

    if is_remote(output):
        raise InputError(f"-o {os.fspath(output)}: this command writes to a local folder.")
    return Path(output).expanduser()
