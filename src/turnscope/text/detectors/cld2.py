"""CLD2, held to the answers that it can be trusted with."""

import re

import pycld2

from turnscope.text.detectors.short_texts import SHORT, by_common_words

_PRIOR = "en,ru"
_MIN_SCORE = 150  # of a guess: random letters score under 100, and real text several hundred
_CLEAN_SCORE = 1000
# Anything else, read from a short text, is more often a mistake than not.
_WIDESPREAD = frozenset(
    "en es pt fr de it nl pl cs sk ro hu sv da no fi tr vi id ca ru uk bg sr ar fa ur iw el hi bn"  # noqa: SIM905
    " ta te th ko lt lv et sl hr ms tl sw ka hy".split()
)
_GUESSABLE = frozenset("en es pt fr de it nl pl tr vi ru uk ar fa hi iw ko".split())  # noqa: SIM905


def ask(text: str, guess: bool) -> tuple[str, bool]:
    """CLD2's code for the language, and whether there may be a second."""
    reliable, size, (first, second, _) = pycld2.detect(text, isPlainText=True)
    code = first[1] if reliable or size > SHORT else "un"
    doubtful = code == "un" or (size <= SHORT and code not in _WIDESPREAD)
    if guess and size <= SHORT and (voted := by_common_words(text, None if doubtful else code)):
        code = voted
    elif doubtful:
        code = (_guess(text, size) if guess else None) or (code if size > 30 else "un")
    # In a few sentences CLD2 seldom names a second language, but one lowers the score.
    mixed = second[1] != "un" or (80 < size < 4 * SHORT and first[3] < _CLEAN_SCORE)
    return code if len(code.partition("-")[0]) == 2 else "un", mixed


def _guess(text: str, size: int) -> str | None:
    if size < 10:
        return None
    if text.isascii():
        score = pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0][3]
        if score < _MIN_SCORE or len(re.findall("[A-Za-z]{2,}", text[:200])) < 2:
            return None
    found = pycld2.detect(text, isPlainText=True, bestEffort=True, hintLanguageHTTPHeaders=_PRIOR)
    code: str = found[2][0][1]
    return code if code in _GUESSABLE else None
