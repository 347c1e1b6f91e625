"""Counting a text's letters by script, and its words by how English they are.

Most texts are plainly in one language, and these counts show it at a fraction of a detector's cost.
"""

from functools import cache
from importlib.resources import files
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from turnscope.text.characters import decode
from turnscope.text.compiled import Bytes, Ints, Records, Texts, inlined, kernel, record_type, wide
from turnscope.text.once import once

_Keys = NDArray[np.uint64]

# As ranges of a regular expression's class.
LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
_KANA = "\u3041-\u3096\u30a1-\u30fa\u30fc-\u30fc"
UNSPACED = f"\u3400-\u9fff{_KANA}"
SPACED = "\u0370-\u1dff\uac00-\ud7a3"  # from Greek to the scripts of Asia, and Hangul
_SCRIPTS = {
    "latin": LATIN,
    "others": UNSPACED + SPACED,
    "unspaced": UNSPACED,
    "kana": _KANA,
    "russian": "\u0410-\u044f\u0401-\u0401\u0451-\u0451",
}
_COUNTS = record_type(f"{' '.join(_SCRIPTS)} words english foreign strange")
_ENGLISH, _FOREIGN = 1, 2
_STRANGE_RUN = 5  # so many unfamiliar words with no English one among them may be another language

_KEY = 8  # a word is known by its last bytes, read as one number
_LOWER_CASE = 0x20  # the bit
_SLOT_BITS, _GOLDEN = 17, 0x9E3779B97F4A7C15  # for Fibonacci hashing
_ENDING = 1 << 24  # tells the key of a word's last three letters from that of a word


def count_letters(texts: pl.Series) -> pl.DataFrame:
    """A row of counts for each text.

    Letters: `latin` and `others`, and among the others `unspaced`, `kana` and `russian`.
    Latin `words`: among them the plainly `english`, the `foreign`, which are common in another
    language, and the `strange`, which stand in a run of unfamiliar ones. A word with a capital, or
    of one or two letters, is never unfamiliar.
    """
    buffers, counts = Texts.of(texts), np.zeros(len(texts), _COUNTS)
    _count(buffers.data, buffers.offsets, _scripts(), _vocabulary(), counts)
    return pl.DataFrame({name: counts[name] for name in _COUNTS.names or ()})


@cache
def common_words() -> dict[str, frozenset[str]]:
    """By language, the words that give a short text away."""
    return {code: frozenset(words) for code, *words in _rows("common_words.txt")}


class _Vocabulary(NamedTuple):
    """A hash table in which no two words share a slot, so that one look finds each."""

    factor: np.uint64
    entries: NDArray[np.uint16]  # by slot
    keys: _Keys
    kinds: Bytes


@kernel
def _count(data: Bytes, offsets: Ints, scripts: Bytes, known: _Vocabulary, counts: Records) -> None:
    for text in range(len(counts)):
        count, at, end, run = counts[text], offsets[text], offsets[text + 1], 0
        latin = words = english = foreign = 0
        while at < end:
            start, tail, size = at, np.uint64(0), 1
            while at < end:
                byte = wide(data[np.uint64(at)])
                if byte < 0x80:
                    size = 1
                    if not 97 <= byte | _LOWER_CASE <= 122:
                        break
                    tail = tail >> np.uint64(8) | np.uint64(byte | _LOWER_CASE) << np.uint64(56)
                else:
                    point, size = decode(data, at)
                    bits = wide(scripts[np.uint64(min(point, 0xFFFF))])
                    if bits != 1:
                        count.others += bits >> 1 & 1
                        count.unspaced += bits >> 2 & 1
                        count.kana += bits >> 3 & 1
                        count.russian += bits >> 4 & 1
                        break
                    for n in range(at, at + size):
                        byte = wide(data[n]) | _LOWER_CASE
                        tail = tail >> np.uint64(8) | np.uint64(byte) << np.uint64(56)
                at, latin = at + size, latin + 1
            if at > start:
                length = at - start
                kind = _kind(known, tail >> np.uint64(8 * max(_KEY - length, 0)))
                ending = _kind(known, tail >> np.uint64(8 * (_KEY - 3)) | np.uint64(_ENDING))
                is_english = (kind == _ENGLISH) | ((ending == _ENGLISH) & (length > 5))
                words, english = words + 1, english + is_english
                foreign += kind == _FOREIGN
                count.strange += run * (is_english & (run >= _STRANGE_RUN))
                run = (run + ((length > 2) & (data[np.uint64(start)] >= 97))) * (1 - is_english)
            at += size
        count.latin, count.words, count.english, count.foreign = latin, words, english, foreign
        count.strange += run * (run >= _STRANGE_RUN)


@inlined
def _kind(known: _Vocabulary, key: np.uint64) -> int:
    """0 for a word that is not known."""
    entry = known.entries[key * known.factor >> np.uint64(64 - _SLOT_BITS)]
    return wide(known.kinds[entry] * (known.keys[entry] == key))


def _key(word: bytes) -> int:
    return int.from_bytes(bytes(byte | _LOWER_CASE for byte in word[-_KEY:]), "little")


@cache
def _scripts() -> Bytes:
    """By code point, a bit for each of the scripts."""
    bits = np.zeros(0x10000, np.uint8)
    for bit, ranges in enumerate(_SCRIPTS.values()):
        for first, last in zip(ranges[::3], ranges[2::3], strict=True):
            bits[ord(first) : ord(last) + 1] |= 1 << bit
    return bits


@once
def _vocabulary() -> _Vocabulary:
    common = common_words()
    foreign = frozenset().union(*common.values()) - common["en"]
    kinds = {0: 0} | {_key(word.encode()): _FOREIGN for word in sorted(foreign) if len(word) > 1}
    for word in chain(*_rows("english_words.txt")):
        kinds[_key(word.lstrip("-").encode()) | _ENDING * (word[0] == "-")] = _ENGLISH
    keys, factor = np.array(list(kinds), np.uint64), _GOLDEN
    while len(set((slots := keys * factor >> 64 - _SLOT_BITS).tolist())) < len(keys):
        factor = factor * _GOLDEN % 2**64
    entries = np.zeros(1 << _SLOT_BITS, np.uint16)
    entries[slots] = range(len(keys))
    return _Vocabulary(np.uint64(factor), entries, keys, np.array(list(kinds.values()), np.uint8))


def _rows(name: str) -> list[list[str]]:
    table = files(__package__).joinpath("data", name).read_text(encoding="utf-8")
    return [line.split() for line in table.splitlines() if not line.startswith("#")]
