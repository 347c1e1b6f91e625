"""A canvas as a PDF of one page. It holds no date, so equal runs give equal files.

Matplotlib's own writer took a fifth of a small audit's time for these three kinds of thing.
"""

import zlib
from collections.abc import Sequence
from functools import cache

from turnscope.report.canvas import WIDTH, Canvas, Label, Place, Shape
from turnscope.report.glyphs import UNITS, outline, right_edge, set_line

_GLYPHS_IN_A_FONT = 256  # a code is one byte
_BEFORE_ANCHOR = {"left": 0.0, "center": 0.5, "right": 1.0}  # of a label's width
_GLYPH_BOX = f"{-2 * UNITS} {-UNITS} {3 * UNITS} {2 * UNITS}"


def as_pdf(canvas: Canvas) -> bytes:
    glyphs = (glyph.name for label in canvas.labels for glyph in set_line(label.text).glyphs)
    names = list(dict.fromkeys(glyphs))
    codes = {name: divmod(number, _GLYPHS_IN_A_FONT) for number, name in enumerate(names)}
    drawing = [
        f"1 0 0 -1 0 {canvas.height:.2f} cm 1 j",  # y grows downward, as on the canvas
        *map(_shape, canvas.shapes),
        *(_label(label, codes) for label in canvas.labels),
    ]
    file = _File()
    fonts = " ".join(
        f"/F{start // _GLYPHS_IN_A_FONT} {_font(file, names[start : start + _GLYPHS_IN_A_FONT])}"
        for start in range(0, len(names), _GLYPHS_IN_A_FONT)
    )
    opacities = sorted({shape.opacity for shape in canvas.shapes})
    states = " ".join(f"/O{each:g} << /ca {each:g} /CA {each:g} >>" for each in opacities)
    return file.finish(
        f"/MediaBox [0 0 {WIDTH} {canvas.height:.2f}] /Contents {file.add(_stream(drawing))} "
        f"/Resources << /Font << {fonts} >> /ExtGState << {states} >> >>"
    )


def _shape(shape: Shape) -> str:
    steps = [
        f"{x:.2f} {y:.2f} {'l' if index else 'm'}"
        for path in shape.paths
        for index, (x, y) in enumerate(path)
    ]
    colour, dashes = _rgb(shape.colour), " ".join(f"{length:g}" for length in shape.dashes)
    pen = f"{colour} RG {shape.width:g} w {shape.has_round_ends:d} J [{dashes}] 0 d"
    look, paint = (pen, "S") if shape.width else (f"{colour} rg", "f")
    return " ".join([f"/O{shape.opacity:g} gs", look, *steps, paint])


def _label(label: Label, codes: dict[str, tuple[int, int]]) -> str:
    line, (x, y), size = set_line(label.text), label.anchor, label.size / UNITS
    start = -line.width * _BEFORE_ANCHOR[label.align]
    axes = (0, -size, -size, 0) if label.is_upward else (size, 0, 0, -size)
    shown = (
        f"/F{codes[name][0]} {UNITS} Tf 1 0 0 1 {start + across:.1f} {up:.1f} Tm "
        f"<{codes[name][1]:02x}> Tj"
        for name, across, up in line.glyphs
    )
    text = f"\ufeff{label.text}".encode("utf-16-be", "replace").hex()  # to search for and to copy
    return (
        f"q {' '.join(f'{n:.4f}' for n in (*axes, x, y))} cm {_rgb(label.colour)} rg "
        f"/Span << /ActualText <{text}> >> BDC BT {' '.join(shown)} ET EMC Q"
    )


def _rgb(colour: str) -> str:
    return " ".join(f"{part / 255:.3f}" for part in bytes.fromhex(colour[1:]))


def _font(file: "_File", names: Sequence[str]) -> str:
    """Type 3, whose glyphs are small drawings."""
    drawings = " ".join(f"/g{code} {file.add(_glyph(name))}" for code, name in enumerate(names))
    order = " ".join(f"/g{code}" for code in range(len(names)))
    widths = " ".join(f"{right_edge(name):.0f}" for name in names)
    return file.add(
        f"<< /Type /Font /Subtype /Type3 /FontBBox [{_GLYPH_BOX}] "
        f"/FontMatrix [{1 / UNITS} 0 0 {1 / UNITS} 0 0] /CharProcs << {drawings} >> "
        f"/Encoding << /Differences [0 {order}] >> "
        f"/FirstChar 0 /LastChar {len(names) - 1} /Widths [{widths}] >>".encode()
    )


@cache
def _glyph(name: str) -> bytes:
    steps = list(map(_step, outline(name)))
    return _stream([f"{right_edge(name):.0f} 0 {_GLYPH_BOX} d1", *steps, "f" if steps else ""])


def _step(places: list[Place]) -> str:
    if len(places) == 3:  # a quadratic curve, where PDF has only cubic ones
        start, (x, y), end = places
        places = [start, *(((a + 2 * x) / 3, (b + 2 * y) / 3) for a, b in (start, end)), end]
    operator = {1: "m", 2: "l", 4: "c"}[len(places)]
    return " ".join([*(f"{x:.2f} {y:.2f}" for x, y in places[1:] or places), operator])


def _stream(lines: Sequence[str]) -> bytes:
    data = zlib.compress("\n".join(lines).encode())
    return b"<< /Length %d /Filter /FlateDecode >>\nstream\n%b\nendstream" % (len(data), data)


class _File:
    """Numbered objects, and the table of where each starts."""

    def __init__(self) -> None:
        self._data = bytearray(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n")
        self._starts: list[int] = []

    def add(self, body: bytes) -> str:
        """Returns the reference to it."""
        self._starts.append(len(self._data))
        self._data += b"%d 0 obj\n%b\nendobj\n" % (len(self._starts), body)
        return f"{len(self._starts)} 0 R"

    def finish(self, page: str) -> bytes:
        parent = f"{len(self._starts) + 2} 0 R"  # it follows its page
        kid = self.add(f"<< /Type /Page /Parent {parent} {page} >>".encode())
        self.add(f"<< /Type /Pages /Kids [{kid}] /Count 1 >>".encode())
        root = self.add(f"<< /Type /Catalog /Pages {parent} >>".encode())
        size = len(self._starts) + 1
        table = "".join(f"{start:010} 00000 n \n" for start in self._starts)
        end = (
            f"xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n"
            f"<< /Size {size} /Root {root} >>\nstartxref\n{len(self._data)}\n%%EOF\n"
        )
        return bytes(self._data) + end.encode()
