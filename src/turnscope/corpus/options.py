"""The options of reading."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from turnscope.command import Argument
from turnscope.errors import InputError
from turnscope.options import Options, option

DATE_ORDERS = ("day-first", "month-first")
PATHS_HELP = (
    "One per corpus: a file, folder, glob, archive, - or hf://datasets/OWNER/NAME. "
    "NAME=PATH names it; repeating a NAME joins paths."
)
SOURCES = Argument("sources", "PATH...", PATHS_HELP, variadic=True, config_key="paths")
_HUB, _LIMITS = "Data sets", "Limits"
_BATCH_COLUMNS = frozenset(
    (
        *("row", "file", "record", "ordinal", "id", "id_given", "readable", "time", "user"),
        *("side", "fault", "order", "model_a", "model_b", "winner", "winner_given", "swapped"),
        *("role", "text", "blank", "thread", "first", "bucket", "piece", "start", "new"),
    )
)


@dataclass(frozen=True)
class MapOptions(Options):
    heading = "Reading"
    map: Mapping[str, str] = option(
        {}, "The column that holds a field.", "FIELD=COLUMN", several="pairs"
    )
    alias: Mapping[str, str] = option(
        {}, "Rename a role, winner or label.", "OLD=NEW", several="pairs"
    )


@dataclass(frozen=True)
class ReadOptions(MapOptions):
    format: str | None = option(None, "The layout, if not recognised.", "NAME")
    split_after: str | timedelta | None = option(
        None, "Cut threads at pauses this long, such as 30m.", "TIME"
    )
    limit: int | None = option(None, "Only the first N records of each corpus.", "N", least=1)
    sample: int | None = option(None, "Only N random records of each corpus.", "N", least=1)
    encoding: str | None = option(None, "Of text that is not UTF-8, such as cp1251.", "NAME")
    dates: str | None = option(None, "How to read 01/02/2024.", choices=DATE_ORDERS)
    split: str | None = option(None, "Only this split, such as train.", "NAME", heading=_HUB)
    subset: str | None = option(None, "Which subset of a hub data set.", "NAME", heading=_HUB)
    revision: str | None = option(None, "A branch, tag or commit on the hub.", "NAME", heading=_HUB)
    token: str | None = option(
        None,
        "For the hub. Default: HF_TOKEN, or your login.",
        "TOKEN",
        heading=_HUB,
        recorded=False,
    )
    max_record: int | str | None = option(
        None, "Reject larger records. Default: 64MiB.", "SIZE", heading=_LIMITS
    )
    max_depth: int | None = option(None, "Reject deeper JSON. Default: 100.", "N", heading=_LIMITS)
    max_messages: int | None = option(
        None, "Reject longer conversations. Default: 100,000.", "N", least=1, heading=_LIMITS
    )
    max_unpacked: int | str | None = option(
        None,
        "What a file may unpack to. Default: 200 times its size, at least 2GiB.",
        "SIZE",
        heading=_LIMITS,
    )


def check_fields(mapped: Iterable[str], fields: Collection[str]) -> None:
    if unknown := [field for field in mapped if field not in fields]:
        raise InputError(f'--map: there is no field "{unknown[0]}". Use: {", ".join(fields)}.')


def stored_name(column: str, reserved: Collection[str]) -> str:
    """A source's column keeps its name, unless a batch or the caller has a use for that."""
    return f"source_{column}" if column in _BATCH_COLUMNS or column in reserved else column
