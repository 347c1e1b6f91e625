"""From a regular expression in Polars' syntax to the instructions that `automaton` follows.

Jumps are relative, so pieces of code join as lists do. A pattern is taken to be valid, and to be
matched against one line of prepared prose.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, groupby, product
from math import prod
from typing import NamedTuple

from turnscope.text.characters import every_character

Code = list[int]

# An instruction is one of these plus its argument. A character to match is its own code point.
SET = 1 << 32  # so many bounds follow; a character is in it if it has reached an odd number of them
FORK = 2 << 32  # go on, or else jump
LEAP = 3 << 32  # jump, or else go on
JUMP = 4 << 32
LOOK = 5 << 32  # a bit for each pair of kinds that may stand before and after this place
MARK = 6 << 32  # a match of the pattern with this number
STOP = 7 << 32  # a match, which ends the choices that rank below it

# The kinds of character. Beyond ASCII, prepared prose has only letters and digits.
KINDS = NOTHING, SIGN, ASCII_LETTER, WIDE_LETTER = range(4)
CHARACTERS = 0x40000  # nor has it any from this code point on

_REPEAT = r"(?:[?*+]|\{[0-9, ]+\})\??"
_ONE = (
    rf"(?P<repeat>{_REPEAT})|\(\?(?P<flags>[A-Za-z-]*)[:)]|\((?:\?P?<[^>]*>)?"
    r"|\\(?:b\{[a-z-]+\}|[pPxuU]\{[^}]*\}|[pP].|x..|u.{4}|U.{8}|.)|."
)
_TOKEN = re.compile(rf"[\w ',]+(?![?*+{{])|{_ONE}", re.DOTALL)
_SPACED_TOKEN = re.compile(rf"(?P<blank>\s+|#[^\n]*)|{_ONE}", re.DOTALL)
_IN_SET = re.compile(r"\[\^?\]?|\\.|\]", re.DOTALL)
_MEMBER = r"(?:\\[^\w<>]|\\n|[^\\\[\]&~-])"
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?")
_PLAIN_SET = re.compile(rf"\[(\^?+)((?:{_MEMBER}(?:-{_MEMBER})?)+)(-?)\]")
# A term recurs in many phrases. By its opening and flags: a group's text and its translation.
_GROUPS: dict[tuple[str, frozenset[str]], tuple[str, "Piece"]] = {}
_OPENING = 10
# By whether there is a letter before and after.
_BOUNDARIES: dict[str, Callable[[bool, bool], bool]] = {
    r"\b": lambda before, after: before != after,
    r"\B": lambda before, after: before == after,
    **dict.fromkeys((r"\<", r"\b{start}"), lambda before, after: after and not before),
    **dict.fromkeys((r"\>", r"\b{end}"), lambda before, after: before and not after),
    r"\b{start-half}": lambda before, after: not before,
    r"\b{end-half}": lambda before, after: not after,
}


def kind_of(character: str) -> int:
    if not character.isascii():
        return WIDE_LETTER
    return NOTHING if character == "\n" else ASCII_LETTER if character.isalnum() else SIGN


class Piece(NamedTuple):
    """A pattern or a part of one, and a `sign`: simpler code that matches wherever it does.

    Gaps such as "up to five words" multiply an automaton's states. A sign has none.
    """

    code: Code
    sign: Code
    share: float  # a guess at the share of places at which the sign matches
    has_gap: bool = False


def translate(pattern: str) -> Piece:
    return _group(pattern, 0, frozenset("u"))[0]


def either(choices: Sequence[Code]) -> Code:
    """The earlier ones are preferred. With none, nothing matches."""
    code: Code = []
    size = sum(map(len, choices)) + 2 * len(choices) - 2
    for choice in choices[:-1]:
        code.append(FORK + len(choice) + 2)
        code += choice
        code.append(JUMP + size - len(code))
    return code + choices[-1] if choices else [LOOK]


def _group(pattern: str, start: int, flags: frozenset[str]) -> tuple[Piece, int]:
    """What stands before the bracket that closes this group, and the place after that."""
    key = pattern[start : start + _OPENING], flags
    if (known := _GROUPS.get(key)) and pattern.startswith(known[0], start):
        return known[1], start + len(known[0])
    choices: list[list[Piece]] = [[]]
    at = start
    while match := (_SPACED_TOKEN if "x" in flags else _TOKEN).match(pattern, at):
        token, at, pieces, sort = match[0], match.end(), choices[-1], match.lastgroup
        if token == ")":
            break
        if token == "|":
            choices.append([])
        elif sort == "repeat":
            pieces[-1] = _repeated(pieces[-1], token)
        elif sort == "flags" and token[-1] == ")":
            flags = _switched(flags, match["flags"])
        elif token[0] == "(":
            piece, at = _group(pattern, at, _switched(flags, match["flags"]))
            pieces.append(piece)
        elif sort != "blank":
            at = _end_of_set(pattern, match.start()) if token == "[" else at
            pieces.append(_atom(pattern[match.start() : at], flags))
    codes, signs, shares, gaps = zip(*map(_sequence, choices), strict=True)
    code = either(codes)
    piece = Piece(code, either(signs) if any(gaps) else code, min(sum(shares), 1), any(gaps))
    if match:
        _GROUPS[key] = pattern[start:at], piece
    return piece, at


def _sequence(pieces: list[Piece]) -> Piece:
    """Its sign is the rarest of its stretches without a gap, and of the other pieces' signs."""
    if len(pieces) == 1:
        return pieces[0]
    code = [*chain(*(piece.code for piece in pieces))]
    if not any(piece.has_gap for piece in pieces):
        return Piece(code, code, prod(piece.share for piece in pieces))
    parts: list[Piece] = []
    for has_gap, run in groupby(pieces, lambda piece: piece.has_gap):
        stretch = list(run)
        parts += stretch if has_gap else [_sequence(stretch)]
    rarest = min(parts, key=lambda part: part.share)
    return Piece(code, rarest.sign, rarest.share, has_gap=True)


def _switched(flags: frozenset[str], change: str | None) -> frozenset[str]:
    on, _, off = (change or "").partition("-")
    return flags.union(on).difference(off) if change else flags


def _end_of_set(pattern: str, start: int) -> int:
    depth = 0
    for match in _IN_SET.finditer(pattern, start):
        depth += (match[0][0] == "[") - (match[0] == "]")
        if not depth:
            return match.end()
    raise ValueError("unclosed character class")


def _repeated(piece: Piece, how: str) -> Piece:
    is_lazy = len(how) > 1 and how[-1] == "?"
    counts = {"?": "0,1", "*": "0,", "+": "1,"}.get(how[0]) or how.strip("{}?").replace(" ", "")
    least, comma, most = counts.partition(",")
    code, choice, size = piece.code * int(least), LEAP if is_lazy else FORK, len(piece.code) + 1
    if comma and not most:
        code += [choice + size + 1, *piece.code, JUMP - size]
    for left in range(int(most or least) - int(least), 0, -1):
        code += [choice + left * size, *piece.code]
    sign = code if not piece.has_gap else piece.sign if int(least) else []
    return Piece(code, sign, piece.share if int(least) else 1, piece.has_gap)


@cache
def _atom(token: str, flags: frozenset[str]) -> Piece:
    code = _code(token, flags)
    if code[0] < SET:
        return Piece(code, code, 0.3 ** (len(token.encode()) - 0.7 * token.count(" ")))
    is_open = code[0] < FORK and len(code) % 2 == 0  # as a set such as [^ ] is
    return Piece(code, [], 1, has_gap=True) if is_open else Piece(code, code, 0.4)


def _code(token: str, flags: frozenset[str]) -> Code:
    if token in ("^", r"\A"):
        return _look(lambda before, after: before == NOTHING)
    if token in ("$", r"\z"):
        return _look(lambda before, after: after == NOTHING)
    if holds := _BOUNDARIES.get(token):
        letters = (ASCII_LETTER, WIDE_LETTER) if "u" in flags else (ASCII_LETTER,)
        return _look(lambda before, after: holds(before in letters, after in letters))
    if token[0] not in "[\\.":
        if "i" in flags and not token.isascii():  # a few letters have two small forms
            return [step for letter in token for step in _code(f"[{letter}]", flags)]
        return list(map(ord, token))
    bounds = _bounds(token, flags)
    return [SET + len(bounds), *bounds]


def _look(holds: Callable[[int, int], bool]) -> Code:
    return [LOOK + sum(holds(*pair) << n for n, pair in enumerate(product(KINDS, KINDS)))]


def _bounds(token: str, flags: frozenset[str]) -> list[int]:
    """Where each run of a set's characters begins and ends. Polars spells out the harder sets."""
    if token == ".":
        return [0]
    plain = _PLAIN_SET.fullmatch(token if token[0] == "[" else f"[{token}]")
    if not plain or "i" in flags:
        switches = ("i" if "i" in flags else "") + ("x" if "x" in flags else "")
        pattern = f"(?{switches}{'u' if 'u' in flags else '-u'}:{token})+"
        runs = every_character(CHARACTERS).str.extract_all(pattern)[0]
        return [bound for run in runs for bound in (ord(run[0]), ord(run[-1]) + 1)]
    negated, members, dash = plain.groups()
    ranges = [*_RANGE.findall(members), *[("-", "")] * len(dash)]
    points = set(chain(*(range(_point(a), _point(b or a) + 1) for a, b in ranges)))
    return [0] * len(negated) + sorted(points ^ {point + 1 for point in points})


def _point(member: str) -> int:
    return ord("\n" if member == r"\n" else member[-1])
