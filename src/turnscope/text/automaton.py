"""Matching many patterns at once, with a deterministic automaton built as the text needs it.

Polars takes one pattern at a time, and compiles it anew for nearly every batch. This automaton
takes one step for each character, however many patterns there are, and keeps what it has built.

It has two sorts of state. An *attempt* follows the matches that begin at one place in a line: it is
the kind of the last character, then the places in the code that are still alive. A *search* follows
all attempts at once: it is _SEARCH, the attempt that begins here, then the earlier ones. Attempts
are costly to work out but few; searches are many, but cheap to put together from attempts.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnscope.text import patterns as p
from turnscope.text.characters import decode
from turnscope.text.compiled import Bytes, Ints, helper, inlined, wide

_MOST_ATTEMPTS = 1 << 13  # in a search; only a line of more characters could have more

_UNKNOWN, _DEAD, _FIRST = range(3)  # states
_STATES, _WIDE_MOVES, _VISIT, FULL = range(4)  # what `counts` holds
_KINDS = len(p.KINDS)
_STARTS = _KINDS + 1  # of each entry: an attempt after each kind of character, and a search
_SEARCH = -1
_NEWLINE, _QUOTE = b'\n"'
_KIND_BOUNDS = (0, *b"\n\v0:A[a{", 128)
_MULTIPLIER = 0x2545F4914F6CDD1D


class Automaton(NamedTuple):
    """It changes as it reads, so each thread needs its own. Once FULL, its answers are void."""

    code: Ints
    symbols: NDArray[np.uint16]  # by code point; no pattern tells two of one symbol apart
    examples: Ints  # by symbol, a code point and its kind
    contents: NDArray[np.int32]  # of one state after another
    bounds: Ints  # of each state in `contents`
    marks: Ints  # by state, a bit for each pattern that matched just before its last character
    by_content: NDArray[np.int32]  # a hash table of the states
    moves: NDArray[np.uint32]  # the next state, by state and ASCII symbol
    wide_moves: Ints  # a hash table for the others, with state, symbol and next state in one number
    scratch: Ints  # rows for when each place was last reached, for a stack, and for attempts
    counts: Ints


def build(entries: Sequence[p.Code], room: int) -> Automaton:
    """Each entry is code from which to start. `room` is for states, a power of 2 up to 2**22."""
    code = np.fromiter(chain(*entries), np.int64)
    symbols, points = _alphabet(code)
    starts: list[int] = []
    for n, first in enumerate(np.cumsum([0, *map(len, entries[:-1])])):
        starts += [number for kind in p.KINDS for number in (kind, first)]
        starts += [_SEARCH, _FIRST + n * _STARTS + p.NOTHING]
    count = _FIRST + len(starts) // 2
    automaton = Automaton(
        code=code,
        symbols=symbols,
        examples=np.array([(point, p.kind_of(chr(point))) for point in points.tolist()]),
        contents=np.empty(16 * room + 2 * (len(code) + _MOST_ATTEMPTS), np.int32),
        bounds=np.zeros(count + room + 1, np.int64),
        marks=np.zeros(count + room, np.int64),
        by_content=np.zeros(2 * room, np.int32),
        moves=np.zeros((count + room, np.count_nonzero(points < 128)), np.uint32),
        wide_moves=np.zeros(4 * room, np.int64),
        scratch=np.zeros((3, max(len(code), _MOST_ATTEMPTS) + 1), np.int64),
        counts=np.array([count, 0, 0, False]),
    )
    automaton.contents[: len(starts)] = starts
    automaton.bounds[_FIRST : count + 1] = range(0, len(starts) + 1, 2)
    return automaton


def _alphabet(code: Ints) -> tuple[NDArray[np.uint16], Ints]:
    """Each code point's symbol, and a code point for each symbol. Those of ASCII come first."""
    named = np.flatnonzero(np.bincount(code[code < p.CHARACTERS - 1], minlength=1))
    cuts = np.unique(np.concatenate([_KIND_BOUNDS, named, named + 1]))
    # What no pattern names is alike, unless a set tells it apart.
    symbols = np.where((cuts < 128) | np.isin(cuts, named), cuts, p.CHARACTERS)
    sets = np.flatnonzero(code >> 32 == p.SET >> 32)
    sets = sets[code[sets + code[sets] - p.SET] > 128]
    for bounds in {tuple(code[at + 1 : at + 1 + code[at] - p.SET]) for at in sets}:
        is_in = np.searchsorted(bounds, cuts, side="right") % 2
        symbols = np.unique(2 * symbols + is_in, return_inverse=True)[1]
    _, firsts, symbols = np.unique(symbols, return_index=True, return_inverse=True)
    return np.repeat(symbols.astype(np.uint16), np.diff(cuts, append=p.CHARACTERS)), cuts[firsts]


@helper
def search(a: Automaton, entry: int, text: Bytes, at: int) -> tuple[int, int, int]:
    """A bit for each pattern that matches in this line, its quotation marks, and where it ends."""
    state, found, quotes, point = _FIRST + entry * _STARTS + _KINDS, wide(0), wide(0), wide(0)
    while point != _NEWLINE:
        point, size = decode(text, at)
        symbol = wide(a.symbols[np.uint64(point)])
        state = _known(a.moves, a.wide_moves, state, symbol) or _search_on(a, state, symbol)
        found |= a.marks[np.uint64(state)]
        quotes += point == _QUOTE
        at += size
    return found, quotes, at - 1


@inlined
def end_of_match(a: Automaton, entry: int, text: Bytes, at: int, before: int) -> int:
    """Where the preferred match from here ends, after the character `before`; `at` if none."""
    end, state = at, _FIRST + entry * _STARTS + a.examples[a.symbols[before], 1]
    point = wide(0)
    while state != _DEAD and point != _NEWLINE:
        point, size = decode(text, at)
        symbol = wide(a.symbols[np.uint64(point)])
        state = _known(a.moves, a.wide_moves, state, symbol) or _attempt_on(a, state, symbol)
        if a.marks[np.uint64(state)]:
            end = at
        at += size
    return end


@inlined
def _known(moves: NDArray[np.uint32], wide_moves: Ints, state: int, symbol: int) -> int:
    if symbol < moves.shape[1]:
        return wide(moves[np.uint64(state), np.uint64(symbol)])
    return wide(wide_moves[np.uint64(_slot(wide_moves, state << 16 | symbol))] & 0xFFFFFF)


@inlined
def _slot(wide_moves: Ints, key: int) -> int:
    slot = _scatter(key) & len(wide_moves) - 1
    while wide_moves[np.uint64(slot)] and wide_moves[np.uint64(slot)] >> 24 != key:
        slot = slot + 1 & len(wide_moves) - 1
    return slot


@helper
def _search_on(a: Automaton, state: int, symbol: int) -> int:
    """Work out a search's next state."""
    if a.counts[FULL]:
        return _DEAD
    contents, scratch, first = a.contents, a.scratch, a.bounds[state] + 1
    start = wide(contents[first])
    scratch[2, 0] = start - (start - _FIRST) % _STARTS + a.examples[symbol, 1]
    count, marks = 1, wide(0)
    for n in range(first, a.bounds[state + 1]):
        old = wide(contents[n])
        new = _known(a.moves, a.wide_moves, old, symbol) or _attempt_on(a, old, symbol)
        marks |= a.marks[new]
        is_wanted = a.bounds[new + 1] - a.bounds[new] > 1 and count < _MOST_ATTEMPTS
        for other in range(count):
            is_wanted &= scratch[2, other] != new
        scratch[2, count] = new
        count += is_wanted
    out = a.bounds[a.counts[_STATES]]
    contents[out] = _SEARCH
    for n in range(count):
        contents[out + 1 + n] = scratch[2, n]
    return _record(a, state, symbol, out + 1 + count, marks)


@helper
def _attempt_on(a: Automaton, state: int, symbol: int) -> int:
    """Work out an attempt's next state. Its places stay in the order of preference."""
    code, contents, scratch = a.code, a.contents, a.scratch
    point, kind = a.examples[symbol, 0], a.examples[symbol, 1]
    n, last, out = a.bounds[state] + 1, a.bounds[state + 1], a.bounds[a.counts[_STATES]] + 1
    pair, marks, depth = contents[n - 1] * _KINDS + kind, wide(0), wide(0)
    visit = a.counts[_VISIT] = a.counts[_VISIT] + 1
    contents[out - 1] = kind
    while depth or n < last:
        if depth:
            depth -= 1
            place = scratch[1, np.uint64(depth)]
        else:
            place, n = wide(contents[n]), n + 1
        while scratch[0, np.uint64(place)] != visit:
            scratch[0, np.uint64(place)] = visit
            step = code[np.uint64(place)]
            operation = (step + (1 << 31)) >> 32 << 32
            argument = step - operation
            if operation <= p.SET:
                holds, size = step == point, argument if operation else 0
                for bound in range(place + 1, place + 1 + size):
                    holds ^= code[np.uint64(bound)] <= point
                if holds and kind != p.NOTHING:
                    contents[np.uint64(out)] = place + 1 + size
                    out += 1
            elif operation <= p.LEAP:
                scratch[1, np.uint64(depth)] = place + (argument if operation == p.FORK else 1)
                place += 1 if operation == p.FORK else argument
                depth += 1
            elif operation == p.JUMP:
                place += argument
            elif operation == p.LOOK:
                place += argument >> pair & 1
            else:
                marks |= 1 << argument
                if operation == p.STOP:
                    depth, n = 0, last
    return _record(a, state, symbol, out, marks)


@helper
def _record(a: Automaton, state: int, symbol: int, end: int, marks: int) -> int:
    """Note a move to the state that was just written out, which is kept unless it is known."""
    contents, bounds, counts, mask = a.contents, a.bounds, a.counts, len(a.by_content) - 1
    new = counts[_STATES]
    start, size = bounds[new], end - bounds[new]
    crowded = new + 1 == len(a.marks) or 2 * counts[_WIDE_MOVES] > len(a.wide_moves)
    if crowded or end + len(a.code) + _MOST_ATTEMPTS + 2 > len(contents):
        counts[FULL] = True
        return _DEAD
    slot = marks
    for n in range(size):
        slot = _scatter(slot << 24 ^ contents[start + n])
    found = _DEAD if size == 1 and not marks else _UNKNOWN
    while not found:
        slot = slot + 1 & mask
        old = wide(a.by_content[slot])
        if not old:
            found = a.by_content[slot] = new
            bounds[new + 1], a.marks[new], counts[_STATES] = end, marks, new + 1
        elif a.marks[old] == marks and bounds[old + 1] - bounds[old] == size:
            found = old
            for n in range(size):
                found *= contents[bounds[old] + n] == contents[start + n]
    if symbol < a.moves.shape[1]:
        a.moves[state, symbol] = found
    else:
        key = state << 16 | symbol
        a.wide_moves[_slot(a.wide_moves, key)] = key << 24 | found
        counts[_WIDE_MOVES] += 1
    return found


@helper
def _scatter(key: int) -> int:
    return wide(np.uint64(key) * np.uint64(_MULTIPLIER) >> np.uint64(32))
