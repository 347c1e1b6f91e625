"""What the report calls each feature, and how it gives shares and effects."""

import re

from turnscope.methods.preference.part import Row
from turnscope.report.wording import (
    MISSING,
    estimate,
    handful,
    interval,
    number,
    percent,
    percent_estimate,
    percent_interval,
)
from turnscope.stats.pooling import SMALL_GROUP

_NAMES = {
    "length": "length",
    "characters": "length in characters",
    "words": "length in words",
    "headers": "headers",
    "lists": "list items",
    "bold": "bold text",
    "position": "being shown first",
    "paragraph_count": "paragraphs",
    "paragraph_length_mean": "long paragraphs",
    "paragraph_length_std": "varied paragraph length",
    "sentence_count": "sentences",
    "sentence_length_std": "varied sentence length",
    "sentence_per_paragraph_std": "uneven paragraphs",
    "long_sentence_count": "long sentences",
    "short_sentence_count": "short sentences",
    "avg_words_per_sentence": "words per sentence",
    "punctuation_count": "punctuation",
    "repetition_density": "repeated words",
    "code_delimiters": "code marks",
    "table_count": "tables",
    "emoji_count": "emoji",
    "interaction_score": "engaging the user",
    "is_code_block": "having code",
    "is_natural_text": "being plain prose",
    "is_detailed": "being detailed",
    "is_multilingual": "mixing languages",
    "has_latex": "having LaTeX",
    "has_json": "having JSON",
    "has_table": "having a table",
    "has_list": "having a list",
    "has_emoji": "having emoji",
    "has_step_by_step": "going step by step",
    "has_question_at_end": "ending on a question",
    "has_conclusion": "having a conclusion",
    "has_next_steps": "giving next steps",
    "has_interaction_prompt": "inviting a reply",
    "has_refusal": "refusing",
    "is_near_empty": "being nearly empty",
    "is_truncated": "being cut off",
}


def slug(name: str) -> str:
    """A name as part of a file's: distinct, even where case is not."""
    return "".join(c if re.match("[a-z0-9_]", c) else f"-{ord(c):x}" for c in name)[:100]


def feature_name(feature: str) -> str:
    """A covariate goes by its column's name."""
    return _NAMES.get(feature, feature)


def side_with_more(feature: str) -> str:
    return (
        "the longer answer"
        if feature == "length"
        else f"the side with more {feature_name(feature)}"
    )


def share(value: float | None, low: float | None, high: float | None, *, least: int = 0) -> str:
    """Such as "62% (55% to 69%)", with at `least` so many decimals."""
    if value is None or low is None or high is None:
        return percent(value, least)
    return percent_estimate(value, low, high, max(share_digits(low, high), least))


def share_digits(low: float | None, high: float | None) -> int:
    """A narrow interval or a rare event gets a decimal."""
    return 1 if high is not None and high < 0.1 else gap_digits(low, high)


def gap_digits(low: float | None, high: float | None) -> int:
    return 1 if low is not None and high is not None and high - low < 0.04 else 0


def fine_share(value: float, low: float | None, high: float | None) -> str:
    """Always with a decimal, for a share that stands beside one that has it."""
    if low is None or high is None:
        return percent(value)
    return f"{percent(value)} ({percent_interval(low, high, gap_digits(low, high))})"


def rate(hits: int, n: int, value: float | None, low: float | None, high: float | None) -> str:
    """A share, or where it would rest on a handful of cases, their count."""
    return handful(hits, n) if 0 < n < SMALL_GROUP else share(value, low, high)


def chance(row: Row) -> str:
    return share(row["win_chance"], row["chance_low"], row["chance_high"])


def effect(row: Row) -> str:
    if row["coefficient"] is None:
        return MISSING
    return signed(row["coefficient"], row["low"], row["high"])


def signed(value: float, low: float | None, high: float | None) -> str:
    """Such as "+0.41 (0.30 to 0.52)"."""
    return estimate(value, low, high, signed=True)


def points(gap: float, low: float | None, high: float | None, *, sign: bool = True) -> str:
    """A gap between two shares, such as "+12 points (8 to 16)"."""
    digits = gap_digits(low, high)
    size = number(100 * gap, digits, signed=sign)
    said = f"{size} {'point' if size.lstrip('+−') == '1' else 'points'}"
    return (
        said
        if low is None or high is None
        else f"{said} ({interval(100 * low, 100 * high, digits)})"
    )
