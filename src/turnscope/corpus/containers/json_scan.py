"""Find the structure of JSON without parsing it, a slice at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SLICE = 1 << 18  # small enough for the processor's cache
QUOTE, BACKSLASH, COMMA, NEWLINE = b'"\\,\n'
_OPEN, _CLOSE = b"{}"
_FOLD = 0x20  # makes [ and ] equal to { and }
_MAY_FOLLOW = np.isin(np.arange(256), list(b' \t\r"{[-0123456789tfnNI'))
_WORD = re.compile(r"\w+", re.ASCII)
_KEY = re.compile(rb'"(\w+)"\s*:')
_KEY_WITH_ESCAPE = r"\w*\\u00[3-7][\w\\]+"
_GLANCE = 1 << 13  # bytes in which most of a block's keys have appeared


class Marks(NamedTuple):
    """The brackets, commas, quotes and line feeds of a slice."""

    places: NDArray[np.intp]
    chars: NDArray[np.uint8]
    quoted: NDArray[np.bool_]
    steps: NDArray[np.int8]  # 1 where a level opens, -1 where one closes
    depths: NDArray[np.int64]  # after the mark


class Scanner:
    def __init__(self, depth: int = 0) -> None:
        self.depth, self.quoted, self._escaping = depth, False, False

    def feed(self, piece: bytes | memoryview) -> Marks:
        data = np.frombuffer(piece, np.uint8)
        folded = data | _FOLD
        brackets = (folded == _OPEN) | (folded == _CLOSE)
        places = np.flatnonzero(brackets | (data == QUOTE) | (data == COMMA) | (data == NEWLINE))
        chars = data[places]
        quotes = (chars == QUOTE) & ~self._escaped(data)[places]
        quoted = np.logical_xor.accumulate(quotes) ^ self.quoted
        folded = chars | _FOLD
        steps = ((folded == _OPEN).view(np.int8) - (folded == _CLOSE).view(np.int8)) * ~quoted
        depths = np.cumsum(steps, dtype=np.int64) + self.depth
        if len(places):
            self.depth, self.quoted = int(depths[-1]), bool(quoted[-1])
        return Marks(places, chars, quoted, steps, depths)

    def _escaped(self, data: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Which bytes follow an odd run of backslashes."""
        escaped = np.zeros(len(data) + 1, bool)
        escaped[0] = self._escaping
        slashes = np.flatnonzero(data == BACKSLASH)
        slashes = slashes[slashes >= self._escaping]
        firsts = slashes[np.diff(slashes, prepend=-2) > 1]
        lasts = slashes[np.diff(slashes, append=len(data) + 1) > 1]
        escaped[lasts[(lasts - firsts) % 2 == 0] + 1] = True
        self._escaping = bool(escaped[-1])
        return escaped


def openers(text: bytes) -> int:
    """How many opening brackets it has, which no nest can be deeper than."""
    return int(np.count_nonzero((np.frombuffer(text, np.uint8) | _FOLD) == _OPEN))


def too_deep(block: bytes, bounds: NDArray[np.intp], limit: int) -> list[int]:
    """Which lines are nested past the limit. Line n is block[bounds[n] : bounds[n + 1]]."""
    # Only a line with that many opening brackets can be, and counting them is quick.
    data, before = np.frombuffer(block, np.uint8), np.zeros(len(bounds), np.int64)
    for start in range(0, len(data), SLICE):
        found = start + np.flatnonzero((data[start : start + SLICE] | _FOLD) == _OPEN)
        # This leaves out most of those in text, and of a nest's at most the innermost.
        found = found[_MAY_FOLLOW[data.take(found + 1, mode="clip")]]
        before += np.searchsorted(found, bounds)
    view = memoryview(block)
    lines = {n: view[bounds[n] : bounds[n + 1]] for n in np.flatnonzero(np.diff(before) >= limit)}
    if _all_whole_and_shallow(b"".join(lines.values()), limit):
        return []
    return [int(n) for n, line in lines.items() if _is_deep(line, limit)]


def keys_in(block: bytes | pa.Buffer, keys: frozenset[str]) -> set[str] | None:
    """These keys as the block spells them, in any case and at any depth. None if escapes hide one.

    A key that is no plain word is taken to be there.
    """
    words = {key.lower() for key in keys if _WORD.fullmatch(key)}
    found, rest = {key for key in keys if not _WORD.fullmatch(key)}, pa.py_buffer(block)
    while words:
        glanced = map(bytes.decode, set(_KEY.findall(rest[:_GLANCE].to_pybytes())))
        found.update(key for key in glanced if key.lower() in words)
        others = (_spellings(word, {key for key in found if key.lower() == word}) for word in words)
        bounds = pa.py_buffer(np.array([0, len(rest)], np.int64))
        text = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, rest])
        pattern = rf'"(?:{"|".join(others)}|{_KEY_WITH_ESCAPE})"\s*:'
        if (start := pc.find_substring_regex(text, pattern)[0].as_py()) < 0:
            break
        rest = rest[start:]
        if not _KEY.match(rest[:_GLANCE].to_pybytes()):
            return None
    return found


def _spellings(word: str, known: set[str]) -> str:
    """A pattern for the word in any mixture of cases, except the known ones."""
    if not known:
        return f"(?i:{word})"
    if not word:
        return r"[^\s\S]"  # never matches
    choices = (
        first + _spellings(word[1:], {key[1:] for key in known if key[0] == first})
        for first in {word[0], word[0].upper()}
    )
    return f"(?:{'|'.join(choices)})"


def _slices(data: bytes | memoryview) -> Iterator[memoryview]:
    return (memoryview(data)[start : start + SLICE] for start in range(0, len(data), SLICE))


def _is_deep(line: memoryview, limit: int) -> bool:
    return any((marks.depths > limit).any() for marks in map(Scanner().feed, _slices(line)))


def _all_whole_and_shallow(lines: bytes, limit: int) -> bool:
    """One scan serves many lines, so long as no torn one puts it out of step."""
    for marks in map(Scanner().feed, _slices(lines)):
        ends = marks.chars == NEWLINE
        if (marks.depths > limit).any() or marks.depths[ends].any() or marks.quoted[ends].any():
            return False
    return True
