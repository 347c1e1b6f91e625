"""The automaton against Polars' regular expressions."""

import random
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnscope.errors import InputError
from turnscope.text import matching
from turnscope.text.compiled import Texts
from turnscope.text.matching import LONGEST_SENTENCE, Matcher, Rule

DRAW = random.Random(0)
LINES = pl.Series(
    ["".join(DRAW.choices("aaabbc  .-'1éя中𠀀", k=DRAW.randrange(1, 14))) for _ in range(300)]
)


def found(texts, *rules, is_prompt=True):
    prose, is_prompt = Texts.of(pl.Series(texts)), pl.repeat(is_prompt, len(texts), eager=True)
    return [each.rows() for each in Matcher(rules).find(prose, is_prompt)]


def assert_as_polars(pattern, exceptions=""):
    holds = LINES.str.contains(pattern)
    if exceptions:
        holds &= LINES.str.replace_all(exceptions, " ; ").str.contains(pattern)
    [rows] = found(LINES + "\n", Rule(pattern, exceptions, False, 0))
    assert [text for text, _, _ in rows] == holds.arg_true().to_list()


LETTERS = st.sampled_from(
    ["a", "ab", "b c", "[ab]", "[a-c]", "[^a]", ".", r"\.", "-", "[a-]", "я", "[^中 ]", "[а-я𠀀]"]
)
PLACES = st.sampled_from(["^", "$", r"\b", r"\B", r"(?-u:\b)", r"\b{start}", r"\b{end-half}"])
PATTERNS = st.recursive(
    LETTERS | PLACES,
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.lists(inner, min_size=2, max_size=3).map(lambda parts: f"(?:{'|'.join(parts)})"),
        st.builds(
            "({}{}){}".format,
            inner,
            LETTERS,
            st.sampled_from(["?", "*", "+", "{0,2}", "{2}", "{2,}", "+?", "??", "{1,3}?"]),
        ),
        st.builds("{}{}".format, LETTERS, st.sampled_from(["?", "*", "{1,2}", "*?"])),
    ),
    max_leaves=6,
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(PATTERNS, LETTERS, PATTERNS)
def test_generated_patterns(pattern, letter, exceptions):
    assert_as_polars(pattern, letter + exceptions)


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\w\W\w", r"\d\s", r"\p{Han}\pL", "[[:alpha:]]{3}", "[a-z&&[^ab]] ", "[]a]1", "[-1]{2}"),
        *(r"\x61\u00e9", r"\x{4e2d}a", "(?i)aя|éb", "(?i:[^a])a", r"(?-u)\w{3}", r"\Aa|b\z"),
        *("(?x) a b # why\n | c \\ ", "(?<name>ab)+c", "a(|b)c", "(?s)a.b", r"[\d\-]a", "a+{2}"),
    ],
)
def test_rarer_syntax(pattern):
    assert 0 < LINES.str.contains(pattern).sum() < len(LINES)
    assert_as_polars(pattern)


def test_openings_quotations_and_roles():
    texts = ["", 'he said "oh.\nno way.\nyes" no.\nno.\n', "", "no.\n"]
    rules = Rule("no", '"[^"]*"?', False, 3), Rule("no", "", False, 0), Rule("no", "", True, 0)
    opening, anywhere, asked = found(texts, *rules, is_prompt=False)
    assert opening == [(1, 2, '"yes" no.'), (3, 0, "no.")]
    assert anywhere == [(1, 1, "no way."), (1, 2, 'yes" no.'), (1, 3, "no."), (3, 0, "no.")]
    assert asked == []


def test_an_endless_sentence_is_cut():
    filler = "я" * LONGEST_SENTENCE
    [rows] = found([f"{filler} no\n", f"no {filler}\n"], Rule("no", "я", False, 0))
    assert rows == [(1, 0, f"no {filler[3:]}")]


@pytest.mark.parametrize("room", [4, 64])
def test_a_full_automaton_gives_way_to_a_new_one(monkeypatch, room):
    monkeypatch.setattr(matching, "_ROOM", room)
    assert_as_polars("[aя].{3}b|中.?c", "b.{1,2}a")


def test_a_sentence_that_fills_the_largest_automaton_is_reported(monkeypatch):
    monkeypatch.setattr(matching, "_ROOM", 4)
    monkeypatch.setattr(matching, "_MOST_ROOM", 8)
    with pytest.raises(InputError, match="too intricate"):
        assert_as_polars("a.{9}")


def test_threads_share_a_matcher():
    matcher, prose = Matcher([Rule("a.{4}b", "", False, 0)]), Texts.of(LINES + "\n")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: matcher.find(prose, LINES != "")[0]["text"], range(16))
    assert all(a.to_list() == LINES.str.contains("a.{4}b").arg_true().to_list() for a in answers)
