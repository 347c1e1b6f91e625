"""A canvas as SVG. Text stays text, in any script that the reader's fonts cover."""

import re
from html import escape

from turnscope.report.canvas import PAPER, WIDTH, Canvas, Label, Shape
from turnscope.report.labels import FALLBACK_FONTS

_FONTS = ", ".join(f"'{name}'" for name in ("DejaVu Sans", "Verdana", "Arial", *FALLBACK_FONTS))
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def as_svg(canvas: Canvas) -> bytes:
    height = f"{canvas.height:.2f}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}pt" height="{height}pt" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="{_FONTS}, sans-serif" '
        'stroke-linejoin="round">',
        f'<rect width="{WIDTH}" height="{height}" fill="{PAPER}"/>',
        *map(_path, canvas.shapes),
        *map(_text, canvas.labels),
        "</svg>\n",
    ]
    return "\n".join(lines).encode()


def _path(shape: Shape) -> str:
    steps = "".join("M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in path) for path in shape.paths)
    look = f'fill="{shape.colour}"'
    if shape.width:
        look = f'fill="none" stroke="{shape.colour}" stroke-width="{shape.width:g}"'
    if shape.dashes:
        look += f' stroke-dasharray="{" ".join(f"{length:g}" for length in shape.dashes)}"'
    if shape.has_round_ends:
        look += ' stroke-linecap="round"'
    if shape.opacity < 1:
        look += f' opacity="{shape.opacity:g}"'
    return f'<path d="{steps}" {look}/>'


def _text(label: Label) -> str:
    x, y = (f"{number:.2f}" for number in label.anchor)
    turn = f' transform="rotate(-90 {x} {y})"' if label.is_upward else ""
    look = f'font-size="{label.size:g}" text-anchor="{_ANCHORS[label.align]}" fill="{label.colour}"'
    text = escape(_NOT_XML.sub("\ufffd", label.text), quote=False)
    return f'<text x="{x}" y="{y}" {look}{turn}>{text}</text>'
