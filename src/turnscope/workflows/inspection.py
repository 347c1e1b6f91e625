"""What `inspect` returns, and how it reads as text. It quotes no conversation."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from turnscope.corpus.notes import first_few
from turnscope.report.wording import count, listing, preformatted, printable, shorten

_COLUMNS_SHOWN = 20


@dataclass(frozen=True)
class Reading:
    """Files of one corpus that are laid out alike."""

    corpus: str
    files: list[str]
    container: str | None = None
    layout: str | None = None  # its name for --format
    title: str | None = None
    columns: list[str] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)  # the columns that fill each
    records: int = 0  # looked at
    complete: bool = False  # whether those are all
    conversations: int = 0  # a battle has two
    user_turns: int = 0
    assistant_turns: int = 0
    winners: dict[str, int] | None = None  # for battles
    problems: list[str] = field(default_factory=list)
    error: str | None = None  # why nothing can be read
    suggestion: str | None = None  # options to try


@dataclass(frozen=True)
class Inspection:
    readings: list[Reading]
    warnings: list[str]

    @property
    def summary(self) -> dict[str, Any]:
        """What --json prints."""
        return asdict(self)

    def __str__(self) -> str:
        parts = ["\n".join(_lines(reading)) for reading in self.readings]
        return printable("\n\n".join([*parts, *self.warnings]))

    def _repr_html_(self) -> str:
        return preformatted(str(self))


def _lines(reading: Reading) -> Iterator[str]:
    yield f"== {reading.corpus}"
    if reading.error:
        yield reading.error
        return
    yield f"Files:    {first_few(reading.files, 1)}"
    yield f"Format:   {reading.container}; {reading.title} (--format {reading.layout})"
    for place, (name, columns) in enumerate(reading.fields.items()):
        yield f"{'' if place else 'Fields:':<10}{name} = {', else '.join(map(_name, columns))}"
    used = {column for columns in reading.fields.values() for column in columns}
    if rest := [_name(column) for column in reading.columns if column not in used]:
        yield f"Others:   {listing(rest, _COLUMNS_SHOWN)}"
    extent = "the whole input" if reading.complete else "the first of more"
    yield f"Read:     {count(reading.records, 'record')} ({extent})"
    if reading.conversations:
        yield (
            f"Found:    {count(reading.conversations, 'conversation')}, "
            f"{count(reading.user_turns, 'user turn')}, "
            f"{count(reading.assistant_turns, 'assistant turn')}"
        )
    if reading.winners is not None:
        winners = ", ".join(f"{name} {n:,}" for name, n in reading.winners.items())
        if winners and "chosen" in reading.fields:
            winners += " (the chosen response gets a random side)"
        yield f"Winners:  {winners or 'none'}"
    yield "Problems:" if reading.problems else "Problems: none"
    yield from (f"- {' '.join(problem.split())}" for problem in reading.problems)


def _name(column: str) -> str:
    return shorten(column, 40)
