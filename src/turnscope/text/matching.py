"""The one pass that finds a set of cues in prose.

Every sentence is searched for signs of the cues, and those that show one for the cues themselves.
"""

from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
import polars as pl

from turnscope.errors import InputError
from turnscope.text import automaton
from turnscope.text.automaton import FULL, Automaton, end_of_match, search
from turnscope.text.characters import decode, encode
from turnscope.text.compiled import Bytes, Ints, Records, Texts, helper, kernel, record_type, wide
from turnscope.text.once import once
from turnscope.text.patterns import MARK, STOP, either, translate

# In characters. Striking out exceptions is quadratic at worst, so an endless sentence is cut.
LONGEST_SENTENCE = 2000

# place counts the sentences before it; quoted says that it begins inside quotation marks.
_SENTENCE = record_type("text place quoted cues start end")
# States of an automaton. A full one gives way to a new one, so memory stays flat.
_ROOM, _MOST_ROOM = 1 << 17, 1 << 20
_NEWLINE, _QUOTE, _SPACE, _SEMICOLON = b'\n" ;'
# The automaton's entries: the signs for each role, then for each cue itself and its exceptions.
_IN_PROMPTS, _IN_REPLIES, _CUES = range(3)


class Rule(NamedTuple):
    pattern: str
    exceptions: str  # struck out first
    prompts_only: bool
    opening: int  # if not 0, only so many sentences are read, and a quotation may span them


class Matcher:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        cues = [translate(rule.pattern) for rule in rules]
        signs = [[*cue.sign, MARK + n] for n, cue in enumerate(cues)]
        in_replies = [s for s, rule in zip(signs, rules, strict=True) if not rule.prompts_only]
        self._entries = [either(signs), either(in_replies)]
        for cue, rule in zip(cues, rules, strict=True):
            self._entries += [*cue.code, MARK], [*translate(rule.exceptions).code, STOP]
        self._idle: SimpleQueue[Automaton] = SimpleQueue()

    def find(self, prose: Texts, is_prompt: pl.Series) -> list[pl.DataFrame]:
        """By rule, the sentences that hold it: `text` (an index), `place` in it and `sentence`."""
        rows = self._sentences(prose, np.where(is_prompt.to_numpy(), _IN_PROMPTS, _IN_REPLIES))
        sentences = prose.pieces(rows["start"], rows["end"]).to_series()
        found = pl.DataFrame({"text": rows["text"], "place": rows["place"], "sentence": sentences})
        opening = found
        if rows["quoted"].any() and any(rule.opening for rule in self._rules):
            requoted = ('"' + sentences).zip_with(pl.Series(rows["quoted"] > 0), sentences)
            opening = found.drop("sentence").hstack([requoted.alias("sentence")])
        return [
            (opening if rule.opening else found)[np.flatnonzero(rows["cues"] >> n & 1)]
            for n, rule in enumerate(self._rules)
        ]

    def _sentences(self, prose: Texts, entries: Ints) -> Records:
        limits = np.array([(rule.opening, bool(rule.exceptions)) for rule in self._rules], np.int64)
        data = np.require(prose.data, requirements="W")  # one array type, so one compilation
        line, spare = np.empty((2, 12 * LONGEST_SENTENCE + 8), np.uint8)
        rows = np.empty(prose.offsets[-1] - prose.offsets[0], _SENTENCE)
        cursor, room = np.array([0, prose.offsets[0], 0, 0, 0]), _ROOM
        try:
            reader = self._idle.get_nowait()
        except Empty:
            reader = automaton.build(self._entries, room)
        stuck_at = -1
        while not _find(data, prose.offsets, entries, limits, reader, line, spare, cursor, rows):
            room, stuck_at = 2 * room if cursor[1] == stuck_at else _ROOM, cursor[1]
            if room > _MOST_ROOM:
                raise InputError("The phrases are too intricate to match. Shorten their repeats.")
            reader = automaton.build(self._entries, room)
        self._idle.put(reader)
        return rows[: cursor[-1]]


@once
def matcher(rules: tuple[Rule, ...]) -> Matcher:
    """Built where it is used, since it is too large to send to workers."""
    return Matcher(rules)


@kernel
def _find(
    prose: Bytes,
    offsets: Ints,
    entries: Ints,
    limits: Ints,
    reader: Automaton,
    line: Bytes,
    spare: Bytes,
    cursor: Ints,
    rows: Records,
) -> bool:
    """Read on from the cursor. False if the automaton fills up before the end."""
    line[0] = _QUOTE
    text, at, place, quoted, n = cursor[0], cursor[1], cursor[2], cursor[3], cursor[4]
    while at < offsets[-1]:  # every sentence ends in a line break
        while at == offsets[text + 1]:
            text, place, quoted = text + 1, 0, 0
        signs, quotes, end = search(reader, entries[text], prose, at)
        cues, stop = wide(0), _copy(prose, at, end, line) if signs else end
        for cue in range(len(limits) if signs else 0):
            opening, has_exceptions = limits[cue, 0], limits[cue, 1]
            if signs >> cue & 1 and (place < opening or not opening):
                # In an opening, a quotation that began earlier gets its mark back.
                entry, start = _CUES + 2 * cue, wide(not (opening and quoted))
                holds = search(reader, entry, line, start)[0]
                if holds and has_exceptions and _strike(reader, entry + 1, line, start, spare):
                    holds = search(reader, entry, spare, wide(0))[0]
                cues |= holds << cue
        if reader.counts[FULL]:
            break
        if cues:
            row, n = rows[n], n + 1
            row.text, row.place, row.quoted = text, place, quoted
            row.cues, row.start, row.end = cues, at, stop
        at, place, quoted = end + 1, place + 1, quoted + quotes & 1
    cursor[0], cursor[1], cursor[2], cursor[3], cursor[4] = text, at, place, quoted, n
    return not reader.counts[FULL]


@helper
def _copy(prose: Bytes, at: int, end: int, line: Bytes) -> int:
    """Copy a sentence behind a quotation mark, and return where the part that is read ends."""
    out, characters = 1, 0
    while at < end:
        byte = prose[np.uint64(at)]
        characters += byte & 0xC0 != 0x80
        if characters > LONGEST_SENTENCE:
            break
        line[np.uint64(out)] = byte
        at, out = at + 1, out + 1
    line[out] = _NEWLINE
    return at


@helper
def _strike(reader: Automaton, entry: int, line: Bytes, at: int, out: Bytes) -> bool:
    """Copy the line with " ; " for each match, and say whether there was one."""
    size, struck, before, resume = 0, False, wide(_NEWLINE), at
    while line[at] != _NEWLINE:
        point, length = decode(line, at)
        if at >= resume:
            resume = end_of_match(reader, entry, line, at, before)
            if resume > at:
                out[size], out[size + 1], out[size + 2] = _SPACE, _SEMICOLON, _SPACE
                size, struck = size + 3, True
            else:
                size = encode(point, out, size)
        at, before = at + length, point
    out[size] = _NEWLINE
    return struck
