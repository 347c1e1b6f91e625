"""A sheet to draw on, in points from its top left corner: lines, filled outlines and labels."""

from collections.abc import Sequence
from typing import NamedTuple

from turnscope.report.labels import SIZE

WIDTH = 331.2  # 4.6 inches
LEADING = 1.2 * SIZE
INK, MUTED, FAINT, RULE, PAPER = "#1c2430", "#5b6573", "#aab2bd", "#e3e7ec", "#ffffff"

Place = tuple[float, float]
Dashes = tuple[float, ...]  # lengths of ink and of gaps, in widths of the line

# Outlines of the marks other than the round one, in halves of their size.
_MARKS: dict[str, Sequence[Place]] = {
    "square": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "up": [(0, -1.2), (1.2, 1), (-1.2, 1)],
    "diamond": [(0, -1.4), (1.4, 0), (0, 1.4), (-1.4, 0)],
    "down": [(0, 1.2), (1.2, -1), (-1.2, -1)],
    "left": [(-1.2, 0), (1, 1.2), (1, -1.2)],
    "right": [(1.2, 0), (-1, 1.2), (-1, -1.2)],
    "hourglass": [(-1, -1.2), (1, -1.2), (0.25, 0), (1, 1.2), (-1, 1.2), (-0.25, 0)],
}
MARKS = ("round", *_MARKS)


class Shape(NamedTuple):
    """Paths that are traced at `width`, or filled if that is 0."""

    paths: Sequence[Sequence[Place]]
    colour: str  # as #rrggbb
    width: float = 0.0
    dashes: Sequence[float] = ()  # in points
    has_round_ends: bool = False
    opacity: float = 1.0


class Label(NamedTuple):
    """One line of text. `y` is its middle."""

    x: float
    y: float
    text: str
    align: str
    colour: str
    size: float
    is_upward: bool

    @property
    def anchor(self) -> Place:
        """On its baseline."""
        drop = 0.35 * self.size
        return (self.x + drop, self.y) if self.is_upward else (self.x, self.y + drop)


class Canvas:
    def __init__(self) -> None:
        self.height = 0.0
        self.shapes: list[Shape] = []
        self.labels: list[Label] = []  # over the shapes

    def line(self, places: Sequence[Place], colour: str, width: float, dashes: Dashes = ()) -> None:
        self._add(Shape([places], colour, width, [length * width for length in dashes]))

    def segments(self, ends: Sequence[tuple[Place, Place]], colour: str, width: float) -> None:
        self._add(Shape(ends, colour, width))

    def marks(self, places: Sequence[Place], colour: str, mark: str, size: float) -> None:
        if mark == "round":  # a line of no length shows only its ends
            self._add(Shape([(at, at) for at in places], colour, size, has_round_ends=True))
        else:
            outline = [(across * size / 2, down * size / 2) for across, down in _MARKS[mark]]
            self._add(Shape([[(x + a, y + d) for a, d in outline] for x, y in places], colour))

    def area(self, places: Sequence[Place], colour: str, opacity: float = 1.0) -> None:
        self._add(Shape([places], colour, opacity=opacity))

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self.area([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        align: str = "center",
        colour: str = INK,
        size: float = SIZE,
        *,
        upward: bool = False,
    ) -> None:
        lines = text.split("\n")
        for index, line in enumerate(lines):
            shift = (index - (len(lines) - 1) / 2) * 1.2 * size
            at = (x + shift, y) if upward else (x, y + shift)
            if line:
                self.labels.append(Label(*at, line, align, colour, size, upward))

    def _add(self, shape: Shape) -> None:
        # NaN, which alone differs from itself, has no place on a sheet.
        paths = [[(x, y) for x, y in path if x == x and y == y] for path in shape.paths]
        if paths := [path for path in paths if len(path) > 1]:
            self.shapes.append(shape._replace(paths=paths))
