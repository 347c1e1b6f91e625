"""Lay out each kind of chart on a canvas: its legend, names, ticks and marks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.colors import to_hex

from turnscope.report import labels
from turnscope.report.canvas import (
    FAINT,
    INK,
    LEADING,
    MARKS,
    MUTED,
    PAPER,
    RULE,
    WIDTH,
    Canvas,
    Dashes,
    Place,
)
from turnscope.report.charts import Axis, Bars, Chart, Dots, Grid, Histogram, Lines, Point, Series
from turnscope.report.scales import Scale, scale

# Okabe and Ito's palette, which the colour-blind can tell apart; dashes and marks serve print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#777777")
_GREYS = ("#1c2430", "#7d8898", "#b9c1cd")
_DASHES: Sequence[Dashes] = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2))
NAMES_ROOM = 0.42 * WIDTH  # the plot keeps the rest, however long the names
_EDGE, _GAP = 4.0, 7.0
_PLOT_HEIGHT = 140.0


class Look(NamedTuple):
    colour: str
    shape: str
    dashes: Dashes


@dataclass(frozen=True)
class Plot:
    left: float
    top: float
    right: float
    bottom: float
    across: Scale
    up: Scale | None = None

    def x(self, value: Any) -> float:
        return self.left + self.across.share(value) * (self.right - self.left)

    def at(self, x: Any, y: float) -> Place:
        assert self.up is not None
        return self.x(x), self.bottom - self.up.share(y) * (self.bottom - self.top)


def draw(chart: Chart) -> Canvas:
    canvas = Canvas()
    match chart:
        case Dots():
            _dots(canvas, chart)
        case Bars():
            _bars(canvas, chart)
        case Lines():
            _lines(canvas, chart)
        case Histogram():
            _histogram(canvas, chart)
        case Grid():
            _grid(canvas, chart)
    return canvas


def _dots(canvas: Canvas, chart: Dots) -> None:
    names = [series.name for series in chart.series]
    looks = _looks(names, chart.colours, grey=chart.grey)
    top = _legend(canvas, names, looks, marks=True)
    row_height = 11.5 + 7.5 * len(names)
    plot, middles = _rows(canvas, chart.series, chart.axis, _values(chart.series), top, row_height)
    by_row = names == [""] and 0 < len(chart.colours) <= len(COLOURS)
    for index, (series, look) in enumerate(zip(chart.series, looks, strict=True)):
        offset = 6.5 * (index - (len(names) - 1) / 2)
        placed = [(point, middles[row] + offset) for row, point in _keyed(series.points)]
        if by_row:
            row_looks = _looks([point.at for point, _ in placed], chart.colours)
            for one, own in zip(placed, row_looks, strict=True):
                _estimates(canvas, plot, [one], look._replace(colour=own.colour))
        else:
            _estimates(canvas, plot, placed, look)


def _estimates(canvas: Canvas, plot: Plot, placed: list[tuple[Point, float]], look: Look) -> None:
    whiskers = [((plot.x(p.low), y), (plot.x(p.high), y)) for p, y in placed if _has_interval(p)]
    canvas.segments(whiskers, look.colour, 1.7)
    marks = [(p.filled, (plot.x(p.value), y)) for p, y in placed if p.value is not None]
    canvas.marks([place for _, place in marks], look.colour, look.shape, 5)
    canvas.marks([place for filled, place in marks if not filled], PAPER, look.shape, 2.5)


def _bars(canvas: Canvas, chart: Bars) -> None:
    names = [series.name for series in chart.series]
    looks = _looks(names, (), grey=1 < len(names) <= len(_GREYS))  # colours stand for groups
    top = _legend(canvas, names, [look._replace(shape="square") for look in looks], marks=True)
    totals: dict[tuple[str, int], float] = {}
    parts = []
    for series, look in zip(chart.series, looks, strict=True):
        for row, point in _keyed(series.points):
            start = totals.get(row, 0.0)
            totals[row] = start + (point.value or 0.0)
            parts.append((row, start, totals[row], look.colour))
    spanned = [round(total, 9) for total in totals.values()]
    plot, middles = _rows(canvas, chart.series, replace(chart.axis, low=0), spanned, top, 21)
    for row, start, end, colour in parts:
        canvas.box(plot.x(start), middles[row] - 6.5, plot.x(end), middles[row] + 6.5, colour)


def _lines(canvas: Canvas, chart: Lines) -> None:
    names = [series.name for series in chart.series]
    looks = _looks(names, chart.colours)
    has_line, has_marks = chart.style != "points", chart.style not in ("curve", "steps")
    top = _legend(canvas, names, looks, marks=has_marks, line=has_line)
    across = scale(chart.x, (point.at for series in chart.series for point in series.points))
    plot = _frame(canvas, chart.x, chart.y, across, scale(chart.y, _values(chart.series)), top)
    if chart.diagonal and plot.up:
        ends = max(across.low, plot.up.low), min(across.high, plot.up.high)
        canvas.line([plot.at(end, end) for end in ends], MUTED, 0.8)
    for series, look in zip(chart.series, looks, strict=True):
        points = sorted(series.points, key=lambda point: across.number(point.at))
        _intervals(canvas, plot, points, look, as_band=chart.style not in ("whiskers", "points"))
        for is_gap, run in groupby(points, lambda point: point.value is None):
            places = [] if is_gap else [plot.at(p.at, p.value or 0.0) for p in run]
            if has_line and len(places) > 1:
                path = _stairs(places) if chart.style == "steps" else places
                canvas.line(path, look.colour, 1.7, look.dashes)
            if places and (len(places) == 1 or (has_marks and len(points) <= 60)):
                canvas.marks(places, look.colour, look.shape, 3.8 if has_line else 7.5)


def _intervals(canvas: Canvas, plot: Plot, points: list[Point], look: Look, as_band: bool) -> None:
    for has_interval, run in groupby(points, _has_interval):
        if not has_interval:
            continue
        ends = [(plot.at(p.at, p.low or 0.0), plot.at(p.at, p.high or 0.0)) for p in run]
        if as_band and len(ends) > 1:
            outline = [low for low, _ in ends] + [high for _, high in reversed(ends)]
            canvas.area(outline, look.colour, 0.15)
        else:
            canvas.segments(ends, look.colour, 0.9)


def _histogram(canvas: Canvas, chart: Histogram) -> None:
    names, edges = list(chart.heights), chart.edges
    looks = _looks(names, chart.colours)
    top = _legend(canvas, names, looks, line=True)
    across = scale(replace(chart.x, low=edges[0], high=edges[-1]), edges)
    up = scale(replace(chart.y, low=0), (h for column in chart.heights.values() for h in column))
    plot = _frame(canvas, replace(chart.x, reference=None), chart.y, across, up, top)
    for heights, look in zip(chart.heights.values(), looks, strict=True):
        if len(names) == 1:
            for (start, end), height in zip(pairwise(edges), heights, strict=True):
                (left, roof), right = plot.at(start, height), plot.x(end)
                canvas.box(left + 0.5, roof, right - 0.5, plot.bottom, look.colour)
        else:
            corners = zip([edges[0], *edges], [0.0, *heights, 0.0], strict=True)
            outline = _stairs([plot.at(*corner) for corner in corners])
            canvas.area(outline, look.colour, 0.12)
            canvas.line(outline, look.colour, 1.7, look.dashes)
    if chart.x.reference is not None:  # over the bars, which would hide it
        x = plot.x(chart.x.reference)
        canvas.line([(x, plot.top), (x, plot.bottom)], COLOURS[1], 1.7, _DASHES[1])


def _grid(canvas: Canvas, chart: Grid) -> None:
    size = labels.SIZE if len(chart.columns) < 8 else 7.5
    names = labels.fit(chart.rows, 0.34 * WIDTH, 2, size)
    margin = _EDGE + (LEADING + _GAP if chart.row_title else 0)
    left = margin + max(labels.width(name, size) for name in names) + _GAP
    wide = (WIDTH - _EDGE - left) / len(chart.columns)
    tall = max(2.2, 1.2 * max(map(_line_count, names)) + 0.4) * size
    for row, name in enumerate(names):
        top = _EDGE + row * tall
        canvas.text(left - _GAP, top + tall / 2, name, "right", size=size)
        for column, (text, shade) in enumerate(
            zip(chart.texts[row], chart.shades[row], strict=True)
        ):
            x0, x1 = left + column * wide + 0.6, left + (column + 1) * wide - 0.6
            y0, y1 = top + 0.6, top + tall - 0.6
            canvas.box(x0, y0, x1, y1, to_hex(colormaps["Blues"](float(shade))))
            fitting = min(size, (wide - 3) / max(labels.width(text, 1), 0.1))
            ink = PAPER if shade > 0.6 else INK
            canvas.text((x0 + x1) / 2, top + tall / 2, text, colour=ink, size=fitting)
            if (row, column) in chart.boxed:
                canvas.line([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], COLOURS[1], 1.2)
    bottom = _EDGE + len(names) * tall
    canvas.text(_EDGE + LEADING / 2, bottom / 2, chart.row_title, colour=MUTED, upward=True)
    canvas.height = bottom + _GAP / 2 + _column_names(canvas, chart, left, bottom, wide, size)
    _title_below(canvas, chart.column_title, left, WIDTH - _EDGE)


def _column_names(
    canvas: Canvas, chart: Grid, left: float, top: float, wide: float, size: float
) -> float:
    """Upright where every word fits its column, else on their side. Returns their height."""
    words = [word for name in chart.columns for word in name.split()]
    upright = all(labels.width(word, size) <= wide - 3 for word in words)
    room, lines = (wide - 3, 3) if upright else (0.34 * WIDTH, 1 if wide < 2.6 * size else 2)
    names = labels.fit(chart.columns, room, lines, size)
    for column, name in enumerate(names):
        x = left + (column + 0.5) * wide
        if upright:
            canvas.text(x, top + _GAP / 2 + 0.6 * size * _line_count(name), name, size=size)
        else:
            canvas.text(x, top + _GAP / 2, name, "right", size=size, upward=True)
    if upright:
        return 1.2 * size * max(map(_line_count, names))
    return max(labels.width(name, size) for name in names)


def _rows(
    canvas: Canvas,
    series: Sequence[Series],
    axis: Axis,
    values: Sequence[float | None],
    top: float,
    least_height: float,
) -> tuple[Plot, dict[tuple[str, int], float]]:
    """Name a row for each point, over a horizontal axis. Returns the middle of each row."""
    rows = list(dict.fromkeys(row for one in series for row, _ in _keyed(one.points)))
    names = labels.fit([name for name, _ in rows], NAMES_ROOM)
    height = max(least_height, LEADING * max(map(_line_count, names)) + 8, 48 / len(rows))
    left = _EDGE + max(map(labels.width, names)) + _GAP + 3
    across = scale(axis, values)
    plot = Plot(left, top, _right_edge(across), top + height * len(rows), across)
    middles = {row: top + (place + 0.5) * height for place, row in enumerate(rows)}
    for name, y in zip(names, middles.values(), strict=True):
        canvas.text(left - _GAP - 3, y, name, "right")
    _horizontal_axis(canvas, plot, axis, grid=True)
    return plot, middles


def _frame(canvas: Canvas, x: Axis, y: Axis, across: Scale, up: Scale, top: float) -> Plot:
    title = labels.fit([y.title], _PLOT_HEIGHT + 10, 2)[0]
    title_room = LEADING * _line_count(title) if title else 0
    left = _EDGE + title_room + max((labels.width(t) for _, t in up.ticks), default=0) + 2 * _GAP
    left = max(left, *(labels.width(text) / 2 + 1 for _, text in across.ticks[:1]), 0)
    plot = Plot(left, top + 4, _right_edge(across), top + 4 + _PLOT_HEIGHT, across, up)

    def level(value: float) -> tuple[Place, Place]:
        height = plot.bottom - up.share(value) * _PLOT_HEIGHT
        return (left, height), (plot.right, height)

    canvas.segments([level(at) for at, _ in up.ticks], RULE, 0.8)
    for at, text in up.ticks:
        canvas.text(left - _GAP, level(at)[0][1], text, "right")
    if y.reference is not None:
        canvas.line(level(y.reference), MUTED, 0.8)
    canvas.text(
        _EDGE + title_room / 2, plot.top + _PLOT_HEIGHT / 2, title, colour=MUTED, upward=True
    )
    _horizontal_axis(canvas, plot, x, grid=False)
    return plot


def _right_edge(across: Scale) -> float:
    """Short of the sheet's edge by enough for the last tick's label."""
    return WIDTH - max([10, *(labels.width(text) / 2 + 1 for _, text in across.ticks)])


def _horizontal_axis(canvas: Canvas, plot: Plot, axis: Axis, grid: bool) -> None:
    length = plot.right - plot.left
    ticks = [
        (plot.left + plot.across.share_of_number(at) * length, text)
        for at, text in plot.across.spaced(length)
    ]
    if grid:
        canvas.segments([((x, plot.top), (x, plot.bottom)) for x, _ in ticks], RULE, 0.8)
    if axis.reference is not None:
        x = plot.x(axis.reference)
        canvas.line([(x, plot.top), (x, plot.bottom)], MUTED, 0.8)
    base = (plot.left, plot.bottom), (plot.right, plot.bottom)
    canvas.segments(
        [base, *(((x, plot.bottom), (x, plot.bottom + 3)) for x, _ in ticks)], FAINT, 0.8
    )
    tall = LEADING * max((_line_count(text) for _, text in ticks), default=1)
    for x, text in ticks:
        canvas.text(x, plot.bottom + 5 + tall / 2, text)
    canvas.height = plot.bottom + 5 + tall
    _title_below(canvas, axis.title, plot.left, plot.right)


def _title_below(canvas: Canvas, title: str, left: float, right: float) -> None:
    """Under the middle of the plot, or as near to that as the sheet allows."""
    if title:
        text = labels.fit([title], WIDTH - 2 * _EDGE, 2)[0]
        half, tall = labels.width(text) / 2 + _EDGE, LEADING * _line_count(text)
        x = min((left + right) / 2, WIDTH - half)
        canvas.text(x, canvas.height + 3 + tall / 2, text, colour=MUTED)
        canvas.height += 3 + tall
    canvas.height += _EDGE


def _legend(
    canvas: Canvas, names: list[str], looks: list[Look], marks: bool = False, line: bool = False
) -> float:
    """Above the plot, where it hides nothing. Returns where the plot may start."""
    if not any(names):
        return _EDGE
    key = 22 if line else 9
    x, y = _EDGE, _EDGE + LEADING / 2
    for name, look in zip(labels.fit(names, WIDTH - 2 * _EDGE - key - 4, 1), looks, strict=True):
        needed = key + 4 + labels.width(name)
        if x > _EDGE and x + needed > WIDTH - _EDGE:
            x, y = _EDGE, y + LEADING + 2
        if line:
            canvas.line([(x, y), (x + key, y)], look.colour, 1.7, look.dashes)
        if marks:
            canvas.marks([(x + key / 2, y)], look.colour, look.shape, 4 if line else 6)
        canvas.text(x + key + 4, y, name, "left")
        x += needed + 12
    return y + LEADING / 2 + _GAP


def _looks(names: Sequence[str], order: Sequence[str], grey: bool = False) -> list[Look]:
    known = list(dict.fromkeys([*order, *names])) if any(names) else list(names)
    palette = _GREYS if grey else COLOURS
    return [
        Look(palette[n % len(palette)], MARKS[n % len(MARKS)], _DASHES[n % len(_DASHES)])
        for n in map(known.index, names)
    ]


def _keyed(points: Sequence[Point]) -> Iterator[tuple[tuple[str, int], Point]]:
    """A name that a series gives twice has two rows."""
    seen: Counter[str] = Counter()
    for point in points:
        name = str(point.at)
        seen[name] += 1
        yield (name, seen[name]), point


def _values(series: Sequence[Series]) -> list[float | None]:
    return [v for one in series for p in one.points for v in (p.value, p.low, p.high)]


def _has_interval(point: Point) -> bool:
    return point.low is not None and point.high is not None


def _stairs(places: Sequence[Place]) -> list[Place]:
    corners = (corner for (_, y), (x, then) in pairwise(places) for corner in ((x, y), (x, then)))
    return [places[0], *corners]


def _line_count(text: str) -> int:
    return text.count("\n") + 1
