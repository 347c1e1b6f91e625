"""What a section of the report is made of. All strings here are plain text, never markup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turnscope.report.charts import Chart


@dataclass(frozen=True)
class Figure:
    """One panel, drawn only if a report is made, and saved as figures/NAME.svg and .pdf.

    Panels are narrow: two sit side by side on a desktop, and one stays legible on a phone.
    """

    name: str
    caption: str
    chart: Chart | None = None  # None once it is stored, with its drawing
    is_empty: bool = False  # then its block leaves it out

    def render(self, *formats: str) -> dict[str, bytes]:
        from turnscope.report.drawing import draw  # which loads Matplotlib
        from turnscope.report.pdf import as_pdf
        from turnscope.report.svg import as_svg

        assert self.chart is not None
        canvas, writers = draw(self.chart), {"svg": as_svg, "pdf": as_pdf}
        return {format: writers[format](canvas) for format in formats}


@dataclass(frozen=True)
class Table:
    """Cells formatted for reading. `source` names the tables/NAME.csv that has them in full."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    source: str | None = None
    text_columns: int = 1  # how many leading columns hold words; the rest align as numbers
    further_sources: Sequence[str] = ()  # of the columns that `source` lacks

    @property
    def sources(self) -> list[str]:
        return [self.source, *self.further_sources] if self.source else []


@dataclass(frozen=True)
class Block:
    """One question: its answer in a sentence, the evidence, and how to read that."""

    title: str
    finding: str = ""
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    reading: str = ""
    folded: bool = False  # detail that opens on a click
    example_id: str = ""  # of the first record in its table: the page shows how to explain it

    def __post_init__(self) -> None:
        object.__setattr__(self, "figures", [f for f in self.figures if not f.is_empty])

    @property
    def is_empty(self) -> bool:
        return not (self.finding or self.figures or any(table.rows for table in self.tables))


@dataclass(frozen=True)
class Section:
    title: str
    intro: str
    blocks: Sequence[Block]
    limits: Sequence[str] = ()
    findings: Sequence[str] = ()  # those of its chapter that go under its title, not the first's
