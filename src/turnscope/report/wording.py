"""Numbers and names as a reader wants them. A missing number is a dash, never a zero."""

import html
import math
import re
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from turnscope.stats.pooling import SMALL_GROUP, Pool

MISSING = "–"
TOO_FEW = "too few"  # in place of a rate among fewer than SMALL_GROUP
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def number(value: float | None, digits: int = 3, *, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 1) -> str:
    return MISSING if share is None or math.isnan(share) else f"{number(100 * share, digits)}%"


def digits_beside_gap(
    shares: Iterable[float], usual: Iterable[int], gap: float, gap_digits: int
) -> int:
    """The fewest decimals that two shares need, for a reader who subtracts them to get the gap.

    39.4% less 15.7% is 24 points, which "39% against 16%" would seem to deny.
    """
    pairs, stated = list(zip(shares, usual, strict=True)), round(100 * abs(gap), gap_digits)
    for least in (0, gap_digits, gap_digits + 1):
        one, other = (round(100 * share, max(digits, least)) for share, digits in pairs)
        if abs(abs(one - other) - stated) < 0.501 / 10**gap_digits:
            return least
    return gap_digits + 2  # a gap that ends in exactly 5


def interval(low: float | None, high: float | None, digits: int = 3) -> str:
    ends = number(low, digits), number(high, digits)
    return MISSING if MISSING in ends else " to ".join(ends)


def percent_interval(low: float | None, high: float | None, digits: int = 1) -> str:
    ends = percent(low, digits), percent(high, digits)
    return MISSING if MISSING in ends else " to ".join(ends)


def estimate(
    value: float | None,
    low: float | None,
    high: float | None,
    digits: int = 2,
    *,
    signed: bool = False,
) -> str:
    """Such as "0.30 (0.21 to 0.39)"."""
    ends = "" if low is None else f" ({interval(low, high, digits)})"
    return number(value, digits, signed=signed) + ends


def percent_estimate(
    share: float | None, low: float | None, high: float | None, digits: int = 1
) -> str:
    ends = "" if low is None or low == high else f" ({percent_interval(low, high, digits)})"
    return percent(share, digits) + ends


def with_interval(text: str, ends: str, remark: str = "") -> str:
    """For a sentence: "30% (95% interval 21% to 39%; 80 replies)". `ends` may be MISSING."""
    inside = "; ".join(filter(None, ["" if ends == MISSING else f"95% interval {ends}", remark]))
    return f"{text} ({inside})" if inside else text


def handful(hits: int, n: int) -> str:
    """In place of a rate among fewer than SMALL_GROUP."""
    return f"{hits} of {n}" if n else MISSING


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p)


def cell(value: object) -> str:
    """A stored value of any type."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return number(value, 0 if value.is_integer() or abs(value) >= 1000 else 2)
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else str(value)


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def pooled_groups(pool: Pool) -> str:
    """What the pool holds, such as "4 further groups and 2 groups of under 10 records"."""
    parts = [
        count(pool.further, "further group") if pool.further else "",
        f"{count(pool.small, 'group')} of under {SMALL_GROUP} records" if pool.small else "",
    ]
    return listing(filter(None, parts))


def intervals_over(by_user: Collection[str], corpora: Collection[str]) -> str:
    """What the intervals take as independent, given the corpora in which that is the user."""
    users = "allow for each user's conversations being alike"
    records = (
        "take conversations as independent, since users are unknown or there is only one: they "
        "speak for these logs, and may be too narrow for other people's"
    )
    if not by_user or len(by_user) == len(corpora):
        return f"Intervals {users if by_user else records}."
    return f"Intervals {users} in {listing(by_user)}. Elsewhere they {records}."


def by_reason(reasons: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each reason once, after the names that share it."""
    return [
        (listing((name.replace("_", " ") for name in reasons if reasons[name] == why), 12), why)
        for why in dict.fromkeys(reasons.values())
    ]


def shorten(text: str, width: int = 24) -> str:
    """Cut from the middle, since long names tend to differ at their ends."""
    text = " ".join(text.split())
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[half + 1 - width :]}"


def preformatted(text: str) -> str:
    """Plain text as HTML, for a notebook."""
    return f'<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'


def printable(text: str) -> str:
    """With the characters that steer a terminal, or that XML forbids, made visible."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
