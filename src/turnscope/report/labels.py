"""Names fitted to the room that a figure has for them, by the width at which they are drawn."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from turnscope.report.wording import printable

SIZE = 9.5  # points
FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei")
_CUT = "…"
_LONGEST = 200  # characters; no more would fit
_PIECE = re.compile(r"[^\s/_\-]*[\s/_\-]+|[^\s/_\-]+")  # a line may break after any of these


def width(text: str, size: float = SIZE) -> float:
    """Of the longest line, in points."""
    return size * max(sum(map(_advance, line)) for line in text.split("\n"))


@cache
def _advance(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25 if unicodedata.category(character) == "So" else 1.0  # emoji are wider still
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0.0
    font = _font()
    if not font.get_char_index(ord(character)):
        return 0.8  # the reader's fonts will draw it
    font.set_size(100, 72)
    return float(font.load_char(ord(character)).linearHoriAdvance) / 65536 / 100


def font_file() -> str:
    from matplotlib import get_data_path

    return str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@cache
def _font() -> Any:
    from matplotlib import ft2font

    return ft2font.FT2Font(font_file())


def fit(names: Sequence[str], room: float, lines: int = 3, size: float = SIZE) -> list[str]:
    """Each name on at most `lines` lines of `room` points. Names that differ stay different."""
    whole = {name: " ".join(printable(name).split()) for name in names}
    fitted = {name: _fit_one(text, room, lines, size) for name, text in whole.items()}
    for alike in _collisions(fitted):
        texts = [whole[name] for name in alike]
        for name, text in zip(alike, _without_shared_ends(texts), strict=True):
            fitted[name] = _fit_one(text, room, lines, size)
    for place, name in enumerate(chain.from_iterable(_collisions(fitted)), 1):
        fitted[name] = _fit_one(f"{whole[name]} #{place}", room, lines, size)
    return [fitted[name] for name in names]


def _collisions(fitted: dict[str, str]) -> list[list[str]]:
    by_label = defaultdict(list)
    for name, label in fitted.items():
        by_label[label].append(name)
    return [names for names in by_label.values() if len(names) > 1]


def _without_shared_ends(texts: list[str], context: int = 6) -> list[str]:
    start = max(0, _shared_start(texts) - context)
    end = max(0, _shared_start([text[start:][::-1] for text in texts]) - context)
    before, after = _CUT if start else "", _CUT if end else ""
    return [before + text[start : len(text) - end] + after for text in texts]


def _shared_start(texts: list[str]) -> int:
    differing = (at for at, column in enumerate(zip(*texts, strict=False)) if len(set(column)) > 1)
    return next(differing, min(map(len, texts)))


def _fit_one(text: str, room: float, lines: int, size: float) -> str:
    """Cut from the middle, since long names tend to differ at their ends."""
    if len(text) <= _LONGEST and len(wrapped := _wrap(text, room, size)) <= lines:
        return "\n".join(wrapped)

    def cut(keep: int) -> list[str]:
        return _wrap(text[: keep // 2] + _CUT + text[len(text) + keep // 2 - keep :], room, size)

    too_many = bisect_right(range(min(len(text), _LONGEST)), lines, key=lambda keep: len(cut(keep)))
    return "\n".join(cut(max(0, too_many - 1)))


def _wrap(text: str, room: float, size: float) -> list[str]:
    """Between words, unless breaking at hyphens and slashes too saves a line."""
    by_piece = _fill(_PIECE.findall(text), room, size)
    words = re.findall(r"\S+\s*", text)
    if any(width(word.rstrip(), size) > room for word in words):
        return by_piece
    return min(_fill(words, room, size), by_piece, key=len)


def _fill(pieces: Sequence[str], room: float, size: float) -> list[str]:
    lines = [""]
    for piece in pieces:
        for part in [piece] if width(piece.rstrip(), size) <= room else piece:
            if lines[-1] and width((lines[-1] + part).rstrip(), size) > room:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]
