"""What a short text's commonest words say of its language, where a detector is weak."""

import re
from functools import cache

from turnscope.text.letters import common_words

SHORT = 120  # bytes of letters
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")


def by_common_words(text: str, detected: str | None) -> str | None:
    """The language with most of its common words here, if that is evidence enough."""
    common = common_words()
    words = set(_WORD.findall(text.lower()))
    if detected and (detected not in common or len(words & common[detected]) > 1):
        return None
    votes = dict.fromkeys(common, 0)
    for word in words & _languages_by_word().keys():
        for code in _languages_by_word()[word]:
            votes[code] += 1
    leader, runner_up = sorted(votes, key=votes.__getitem__, reverse=True)[:2]
    if votes[leader] == votes[runner_up]:
        return None
    if detected:
        return leader if votes[leader] >= votes[detected] + 2 else None
    # One word will do if it is a greeting or the like, and not a stray letter.
    alone = len(words) <= 2 and len(max(words & common[leader], key=len)) > 1
    return leader if votes[leader] > 1 or alone else None


@cache
def _languages_by_word() -> dict[str, list[str]]:
    common = common_words()
    words = frozenset().union(*common.values())
    return {word: [code for code in common if word in common[code]] for word in words}
