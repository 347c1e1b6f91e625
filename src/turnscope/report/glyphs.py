"""The outlines of a text's letters, as Matplotlib shapes them, in hundredths of the font's size."""

import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.path import Path
from matplotlib.textpath import TextToPath

from turnscope.report.canvas import Place
from turnscope.report.labels import FALLBACK_FONTS, font_file

UNITS = 100
_PLACES = {Path.CURVE3: 2, Path.CURVE4: 3}


class Glyph(NamedTuple):
    name: str
    x: float
    y: float


class Line(NamedTuple):
    glyphs: list[Glyph]
    width: float


_OUTLINES: dict[str, Any] = {}  # of every glyph so far: vertices and codes


@lru_cache(4096)
def set_line(text: str) -> Line:
    font = font_manager.get_font(_font_files())
    font.set_size(UNITS, 72)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        placed, *_ = TextToPath().get_glyphs_with_font(font, text, _OUTLINES)
    glyphs = [Glyph(name, float(x), float(y)) for name, x, y, _ in placed]
    return Line(glyphs, max((glyph.x + right_edge(glyph.name) for glyph in glyphs), default=0))


@cache
def right_edge(name: str) -> float:
    vertices, _ = _OUTLINES[name]
    return float(vertices[:, 0].max(initial=0))


def outline(name: str) -> Iterator[list[Place]]:
    """The glyph's straight lines and curves, each from its start through its controls to its end.

    One place alone starts a new contour.
    """
    vertices, codes = _OUTLINES[name]
    places, at = vertices.tolist(), 0
    while at < len(codes):
        count = _PLACES.get(codes[at], 1)
        if codes[at] == Path.MOVETO:
            yield [places[at]]
        elif codes[at] != Path.CLOSEPOLY:
            yield places[at - 1 : at + count]
        at += count


@cache
def _font_files() -> tuple[str, ...]:
    installed = font_manager.fontManager.ttflist
    regular = {f.name: f.fname for f in installed if (f.weight, f.style) == (400, "normal")}
    return font_file(), *(regular[name] for name in FALLBACK_FONTS if name in regular)
