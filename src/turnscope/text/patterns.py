"""From a regular expression in Polars' syntax to the instructions that `automaton` follows.

Jumps are relative, so pieces of code join as lists do. A pattern is taken to be valid, and to be
matched against one line of prepared prose.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, product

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


def translate(pattern: str) -> Code:
    return _group(pattern, 0, frozenset("u"))[0]


def either(choices: Sequence[Code]) -> Code:
    """The earlier ones are preferred."""
    code: Code = []
    size = sum(map(len, choices)) + 2 * len(choices) - 2
    for choice in choices[:-1]:
        code.append(FORK + len(choice) + 2)
        code += choice
        code.append(JUMP + size - len(code))
    return code + choices[-1]


def _group(pattern: str, at: int, flags: frozenset[str]) -> tuple[Code, int]:
    """The code up to the bracket that closes this group, and the place after that."""
    choices: list[Code] = [[]]
    last = 0  # where the piece that a repeat would apply to begins
    while match := (_SPACED_TOKEN if "x" in flags else _TOKEN).match(pattern, at):
        token, at, code = match[0], match.end(), choices[-1]
        if token == ")":
            break
        if token == "|":
            choices.append([])
        elif match.lastgroup == "repeat":
            code[last:] = _repeated(code[last:], token)
        elif match.lastgroup == "flags" and token[-1] == ")":
            flags = _switched(flags, match["flags"])
        elif match.lastgroup != "blank":
            last = len(code)
            if token[0] == "(":
                piece, at = _group(pattern, at, _switched(flags, match["flags"]))
            elif token == "[":
                at = _end_of_set(pattern, match.start())
                piece = _atom(pattern[match.start() : at], flags)
            else:
                piece = _atom(token, flags)
            code += piece
    return either(choices), at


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


def _repeated(piece: Code, how: str) -> Code:
    is_lazy = len(how) > 1 and how[-1] == "?"
    counts = {"?": "0,1", "*": "0,", "+": "1,"}.get(how[0]) or how.strip("{}?").replace(" ", "")
    least, comma, most = counts.partition(",")
    code, choice, size = piece * int(least), LEAP if is_lazy else FORK, len(piece) + 1
    if comma and not most:
        return [*code, choice + size + 1, *piece, JUMP - size]
    for left in range(int(most or least) - int(least), 0, -1):
        code += [choice + left * size, *piece]
    return code


@cache
def _atom(token: str, flags: frozenset[str]) -> Code:
    if token in ("^", r"\A"):
        return _look(lambda before, after: before == NOTHING)
    if token in ("$", r"\z"):
        return _look(lambda before, after: after == NOTHING)
    if holds := _BOUNDARIES.get(token):
        letters = (ASCII_LETTER, WIDE_LETTER) if "u" in flags else (ASCII_LETTER,)
        return _look(lambda before, after: holds(before in letters, after in letters))
    if token[0] not in "[\\.":
        if "i" in flags and not token.isascii():  # a few letters have two small forms
            return [step for letter in token for step in _atom(f"[{letter}]", flags)]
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
