"""The language of --where, parsed into a Polars expression. Nothing in it is run as code."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from turnscope.errors import InputError
from turnscope.report.selection import KEYWORDS
from turnscope.search.operands import (
    COMPARISONS,
    Constant,
    Operand,
    Term,
    among,
    as_column,
    as_operand,
    calculate,
    comparison,
    truth,
)

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))
    | (?P<name>[^\W\d][\w.]*|`(?:[^`]|``)+`)
    | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*"|‘[^’]*’|“[^”]*”)
    | (?P<symbol>[=!<>]=|<>|&&|\|\||[-=<>()\[\],&|!~+*/])
    )""",
    re.VERBOSE,
)
_SPELLINGS = {
    "=": "==",
    "<>": "!=",
    "none": "null",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "!": "not",
    "~": "not",
}
_CONSTANTS = {"true": True, "false": False, "null": None}
_DEEPEST = 40


class _Token(NamedTuple):
    kind: str  # number, name, text, or the symbol or keyword itself
    value: str
    start: int


def column_names(where: str) -> list[str]:
    return list(dict.fromkeys(token.value for token in _tokens(where) if token.kind == "name"))


def condition(where: str, columns: Mapping[str, Operand], conversation: str) -> pl.Expr:
    """`conversation` is the column within whose values any(...) looks."""
    return _Parser(where, columns, conversation).whole() if where.strip() else pl.lit(True)


def conjuncts(where: str) -> list[str]:
    """The parts that are joined by `and`, each of which can be dropped by itself."""
    cuts, depth, in_between = [(0, 0)], 0, False
    tokens = _tokens(where)
    for token, following in pairwise(tokens):
        depth += (token.kind in ("(", "[")) - (token.kind in (")", "]"))
        if depth == 0 and token.kind == "or":
            return [where.strip()]
        if depth == 0 and token.kind in ("and", "between"):
            if token.kind == "and" and not in_between:
                cuts.append((token.start, following.start))
            in_between = token.kind == "between"
    ends = [end for end, _ in cuts[1:]] + [len(where)]
    parts = (where[start:end].strip() for (_, start), end in zip(cuts, ends, strict=True))
    return [part for part in parts if part]


def _tokens(where: str) -> list[_Token]:
    tokens, at, end = [], 0, len(where.rstrip())
    while at < end:
        match = _TOKEN.match(where, at)
        if match is None or match.lastgroup is None:
            rest = where[at:].strip()
            cause = "the quote is not closed" if rest[0] in "'\"`‘“" else "text needs quotes"
            raise InputError(f"--where: cannot read {rest[:30]}: {cause}.")
        kind, value, at = match.lastgroup, match[match.lastgroup], match.end()
        is_any = value.lower() == "any" and where[at:].lstrip().startswith("(")
        if kind == "symbol" or (kind == "name" and (value.lower() in KEYWORDS or is_any)):
            kind = _SPELLINGS.get(value.lower(), value.lower())
        elif kind == "text" or value.startswith("`"):
            value = value[1:-1].replace(2 * value[0], value[0])
        tokens.append(_Token(kind, value, match.start(match.lastgroup)))
    return [*tokens, _Token("end", "", len(where))]


class _Parser:
    """Each method reads one level of precedence, from the loosest."""

    def __init__(self, where: str, columns: Mapping[str, Operand], conversation: str) -> None:
        self._where, self._columns, self._conversation = where, columns, conversation
        self._tokens, self._at, self._depth = _tokens(where), 0, 0

    def whole(self) -> pl.Expr:
        term = self._either()
        self._expect("end", "and, or, or a comparison")
        return truth(term)

    def _take(self, *kinds: str) -> _Token | None:
        token = self._tokens[self._at]
        if token.kind not in kinds:
            return None
        self._at += 1
        return token

    def _expect(self, kind: str, wanted: str) -> _Token:
        if token := self._take(kind):
            return token
        rest = self._where[self._tokens[self._at].start :].strip()
        place = f"before {rest[:30]}" if rest else "at the end"
        raise InputError(f"--where: expected {wanted} {place}.")

    def _either(self) -> Term:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise InputError("--where: the brackets are nested too deeply.")
        terms = [self._both()]
        while self._take("or"):
            terms.append(self._both())
        self._depth -= 1
        return terms[0] if len(terms) == 1 else as_operand(pl.any_horizontal(map(truth, terms)))

    def _both(self) -> Term:
        terms = [self._negation()]
        while self._take("and"):
            terms.append(self._negation())
        return terms[0] if len(terms) == 1 else as_operand(pl.all_horizontal(map(truth, terms)))

    def _negation(self) -> Term:
        is_negated = False
        while self._take("not"):
            is_negated = not is_negated
        term = self._comparison()
        return as_operand(~truth(term)) if is_negated else term

    def _comparison(self) -> Term:
        left = self._sum()
        if self._take("is"):
            symbol = "!=" if self._take("not") else "=="
            return as_operand(comparison(left, symbol, self._sum()))
        is_negated = self._take("not") is not None
        if (test := self._word_test(left)) is not None:
            return as_operand(~test if is_negated else test)
        if is_negated:
            self._expect("in", "in, contains or between")
        tests = []
        while token := self._take(*COMPARISONS):
            right = self._sum()
            tests.append(comparison(left, token.kind, right))
            left = right
        return as_operand(reduce(operator.and_, tests)) if tests else left

    def _word_test(self, left: Term) -> pl.Expr | None:
        if self._take("in"):
            return among(left, self._list())
        if self._take("contains"):
            part = self._expect("text", "text in quotes").value.lower()
            text = as_column(left).expression.cast(pl.String).str.to_lowercase()
            return text.str.contains(part, literal=True)
        if self._take("between"):
            low = self._sum()
            self._expect("and", "and")
            return comparison(left, ">=", low) & comparison(left, "<=", self._sum())
        return None

    def _list(self) -> list[Term]:
        closing = "]" if self._take("[") else ")"
        if closing == ")":
            self._expect("(", "a list such as ('a', 'b')")
        items = []
        while not self._take(closing):
            items.append(self._value())
            if not self._take(","):
                self._expect(closing, f"a comma or {closing}")
                break
        return items

    def _sum(self) -> Term:
        term = self._product()
        while token := self._take("+", "-"):
            term = calculate(term, token.kind, self._product())
        return term

    def _product(self) -> Term:
        term = self._value()
        while token := self._take("*", "/"):
            term = calculate(term, token.kind, self._value())
        return term

    def _value(self) -> Term:
        if token := self._take("(", "any"):
            if token.kind == "any":
                self._take("(")
            term = self._either()
            self._expect(")", "a closing bracket")
            if token.kind == "any":
                return as_operand(truth(term).any().over(self._conversation))
            return term
        if self._take("-"):
            return Constant(-_number(self._expect("number", "a number").value))
        if token := self._take("number"):
            return Constant(_number(token.value))
        if token := self._take("text"):
            return Constant(token.value)
        if token := self._take(*_CONSTANTS):
            return Constant(_CONSTANTS[token.kind])
        return self._columns[self._expect("name", "a column or a value").value]


def _number(text: str) -> int | float:
    return int(text) if text.isdigit() and len(text) < 38 else float(text)
