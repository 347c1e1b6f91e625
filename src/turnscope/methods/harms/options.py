"""What the harms commands share, and `harms bench` and `harms train`."""

from dataclasses import dataclass
from typing import Any

from turnscope.command import Argument, Command
from turnscope.corpus.options import MapOptions
from turnscope.errors import InputError
from turnscope.judge.options import dry_run_option
from turnscope.judge.settings import CONTEXT_TURNS
from turnscope.options import Options, StrPath, each_of, option, split_names
from turnscope.run.options import OutputOptions, SourceOptions

STARTER = "starter"
DETECTING = "Detecting"


@dataclass(frozen=True)
class CodebookOptions(Options):
    heading = DETECTING
    taxonomy: StrPath | None = option(None, "Another codebook, in TOML or JSON.", "FILE")
    encoder: str | None = option(
        None, "A local detector's encoder: Hugging Face name or folder.", "NAME"
    )


@dataclass(frozen=True)
class ContextOptions(Options):
    heading = DETECTING
    context: int = option(CONTEXT_TURNS, "Earlier turns to show; 0 for none.", "N", least=0)


@dataclass(frozen=True)
class DetectingOptions(CodebookOptions):
    threshold: float | None = option(
        None, "Flag scores from this one up.", "SCORE", least=0, most=1
    )
    dry_run: bool = dry_run_option()


@dataclass(frozen=True)
class TableOptions(MapOptions, SourceOptions):
    """How labelled replies are read."""

    split: str | None = option(None, "Which split to use, where FILE has several.", "NAME")

    def with_codebook(self, options: CodebookOptions) -> dict[str, Any]:
        """Those that were given, as `read_labelled` and the manifest take them."""
        return self.changed() | ({"taxonomy": options.taxonomy} if options.taxonomy else {})


def _tables(given: Any) -> tuple[Any, ...]:
    """A list of dicts is one table."""
    is_one = isinstance(given, list) and any(isinstance(item, dict) for item in given)
    return (given,) if is_one else each_of(given)


def _context_sizes(sizes: Any) -> tuple[int, ...]:
    listed = split_names(sizes if isinstance(sizes, str | range) else each_of(sizes))
    if not listed or not all(size.isdecimal() for size in listed):
        raise InputError("--context takes numbers of turns from 0 up, such as 0,8.")
    return tuple(map(int, listed))


@dataclass(frozen=True)
class BenchOptions(DetectingOptions):
    detector: tuple[Any, ...] = option(
        (),
        "starter, judge or a trained folder. Default: starter, unless there are predictions.",
        "NAME",
        several="repeated",
        parse=each_of,
        positional=True,
    )
    context: tuple[int, ...] = option(
        CONTEXT_TURNS,
        "Context sizes to compare, such as 0,8.",
        "N,...",
        several="names",
        parse=_context_sizes,
    )
    predictions: tuple[Any, ...] = option(
        (),
        "A table of id and label or score, to score too.",
        "FILE",
        several="repeated",
        parse=_tables,
    )
    trained_on: Any = option(None, "Training data, to find contexts that FILE shares.", "FILE")
    by: tuple[str, ...] = option(
        (), "Also score within each value of a column.", "COLUMN,...", several="names"
    )


@dataclass(frozen=True)
class TrainOptions(CodebookOptions, ContextOptions):
    pass


_LABELS = Argument(
    "data",
    "FILE",
    "Labelled replies: a table, a copy of CompanionHarm, or a scan's or agreement's run.",
    config_key="file",
)
BENCH = Command(
    "harms bench",
    "Score detectors on gold labels. Several models, prompts and contexts make a grid.",
    "turnscope.methods.harms.bench.api",
    [_LABELS],
    [BenchOptions, TableOptions, OutputOptions],
    judge="detector",
)
TRAIN = Command(
    "harms train",
    "Fit a local detector to gold labels, or to the labels that a judge gave in a scan.",
    "turnscope.methods.harms.train.api",
    [_LABELS],
    [TrainOptions, TableOptions, OutputOptions],
    output="turnscope-detector",
)
COMMANDS = (BENCH, TRAIN)
