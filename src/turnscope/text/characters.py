"""Characters in compiled code: tables of what each one is, and reading and writing UTF-8."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from turnscope.text.compiled import Bytes, inlined, wide
from turnscope.text.once import once

Table = NDArray[np.int32]

SPACE = 1 << 0
LETTER = 1 << 1
DIGIT = 1 << 2
LATIN = 1 << 3
CYRILLIC = 1 << 4
ARABIC = 1 << 5
HANGUL = 1 << 6
UNSPACED = 1 << 7  # Han and kana, written without spaces between words
PUNCTUATION = 1 << 8
STOP = 1 << 9
WIDE_STOP = 1 << 10  # ends a sentence with no space after it
CLOSER = 1 << 11  # may stand between a stop and the end of its sentence
EMOJI = 1 << 12
EMOJI_IF_STYLED = 1 << 13  # a plain symbol, such as ©, unless U+FE0F follows
MARKUP = 1 << 14  # a hint of mathematics, HTML or code
BRACKET = 1 << 15  # may open JSON
LOWER = 1 << 16

# Above this lie only rare Han characters, then planes with nothing to count.
TABLE_SIZE = 0x20000

_LETTER = r"[\p{L}\p{M}--[\x{FE00}-\x{FE0F}\x{20E3}\x{2139}]]"
_EMOJI = r"[\p{Emoji_Presentation}[\p{Emoji}&&[\x{2600}-\x{27BF}\x{1F300}-\x{1FAFF}]]]"
EMOJI_RUN = rf"(?:{_EMOJI}|.\uFE0F)(?:{_EMOJI}|[\uFE0F\u200D\u20E3])*"
_CLASSES = {
    SPACE: r"\s",
    LETTER: _LETTER,
    DIGIT: r"\p{Nd}",
    LATIN: rf"[\p{{Latin}}&&{_LETTER}]",
    CYRILLIC: rf"[\p{{Cyrillic}}&&{_LETTER}]",
    ARABIC: rf"[\p{{Arabic}}&&{_LETTER}]",
    HANGUL: rf"[\p{{Hangul}}&&{_LETTER}]",
    UNSPACED: rf"[[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}ー]&&{_LETTER}]",
    PUNCTUATION: r"""[.,!?;:()\[\]{}"'`[\p{P}--[\p{ASCII}\p{Pd}•]]]""",
    STOP: "[.!?…؟۔।॥։።。！？｡]",
    WIDE_STOP: "[。！？｡]",
    CLOSER: r"""["')\]*_”’»」』）】]""",
    EMOJI: _EMOJI,
    EMOJI_IF_STYLED: r"[\p{Emoji}--\p{ASCII}]",
    MARKUP: r"[$\\<{}=;]",
    BRACKET: r"[\[{]",
    LOWER: r"\p{Ll}",
}
# How punctuation is respelled for phrase matching. Other symbols beyond ASCII become spaces.
_RESPELLED = {
    "'": "‘’ʼ´",
    '"': "“”„«»「」『』",
    ",": "，、،",
    ".": "。｡…۔।",
    "?": "？؟",
    "!": "！",
    ":": "：",
    ";": "；؛",
    "-": "‐‑–—",
    "i": "İ",
    "\0": "*_",  # emphasis is dropped
}


def every_character(count: int) -> pl.Series:
    """One text of the first so many code points, in order, with U+D7FF for each surrogate."""
    points = np.arange(count, dtype="<u4")
    points[0xD800:0xE000] = 0xD7FF
    return pl.Series([points.tobytes().decode("utf-32-le")])


@once
def tables() -> tuple[Table, Table]:
    """By code point: its class bits, and its plain lower-case form (0 for none)."""
    points = np.arange(TABLE_SIZE, dtype=np.int32)
    everything = every_character(TABLE_SIZE)
    classes = np.zeros(TABLE_SIZE, np.int32)
    for bit, pattern in _CLASSES.items():
        for run in everything.str.extract_all(f"{pattern}+")[0]:
            classes[ord(run[0]) : ord(run[-1]) + 1] |= bit

    plain = np.where((classes & (LETTER | DIGIT) > 0) | (points < 128), points, ord(" "))
    plain[(classes & SPACE > 0) | (points < 32)] = ord(" ")
    for capital in everything.str.extract_all(r"[\p{Lu}\p{Lt}]")[0]:
        plain[ord(capital)] = ord(capital.lower()[0])
    for spelling, marks in _RESPELLED.items():
        plain[[ord(mark) for mark in marks]] = ord(spelling)
    return classes, plain.astype(np.int32)


@inlined
def decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point at a position in valid UTF-8, and its length in bytes."""
    point = wide(data[np.uint64(at)])
    if point < 0x80:
        return point, 1
    size = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
    point &= 0x7F >> size
    point = point << 6 | wide(data[np.uint64(at + 1)] & 0x3F)
    if size > 2:
        point = point << 6 | wide(data[np.uint64(at + 2)] & 0x3F)
    if size > 3:
        point = point << 6 | wide(data[np.uint64(at + 3)] & 0x3F)
    return point, size


@inlined
def encode(point: int, data: Bytes, out: int) -> int:
    if point < 0x80:
        data[np.uint64(out)] = point
        return out + 1
    size = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for i in range(size - 1, 0, -1):
        data[np.uint64(out + i)] = 0x80 | point & 0x3F
        point >>= 6
    data[np.uint64(out)] = 0xF00 >> size & 0xFF | point
    return out + size
