"""A reader who subtracts two shares in a finding gets the gap that it states."""

import re
from decimal import Decimal
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import turnscope
from tests.chats import chat
from turnscope.methods.preference.report import comparison, scorers
from turnscope.report.wording import digits_beside_gap, number, percent


@given(st.floats(0, 1), st.floats(0, 1), st.tuples(*[st.integers(0, 2)] * 2), st.integers(0, 2))
@example(2 / 3, 1 / 3, (0, 0), 0)  # which no number of decimals makes subtract exactly
@example(0.3955, 0.1605, (0, 0), 0)
def test_rounded_shares_subtract_to_the_rounded_gap(a, b, usual, gap_digits):
    least = digits_beside_gap((a, b), usual, a - b, gap_digits)
    one, other = (
        Decimal(percent(share, max(digits, least)).removesuffix("%"))
        for share, digits in zip((a, b), usual, strict=True)
    )
    stated = Decimal(number(100 * abs(a - b), gap_digits))
    assert abs(abs(one - other) - stated) <= Decimal("0.5").scaleb(-gap_digits)


@pytest.mark.parametrize(
    ("hits", "after", "before"), [((47, 118), "39.3%", "15.7%"), ((48, 120), "40%", "16%")]
)
def test_a_gap_and_a_step_in_a_measure(hits, after, before):
    logs = [
        chat(
            "a refund" if n < hits[late] else "a parcel",
            timestamp=f"2025-03-0{1 + 3 * late + n % 3}T12:00:00",
            version=f"v{late}",
        )
        for late in (0, 1)
        for n in range(300)
    ]
    measures = {"refund": {"on": "user", "words": ["refund"]}}
    findings = turnscope.measure(logs, measures, built_in=False, by="version").findings
    figures = [re.search(r"in (\S+%).*?against (\S+%).*?of (\S+) points", f) for f in findings]
    assert [found.groups() for found in figures] == [(after, before, "24")] * 2


def test_a_gap_between_corpora_of_votes():
    rows = [("a", 0.394, 0.35, 0.44), ("b", 0.157, 0.12, 0.2)]
    shares = pl.DataFrame(rows, ["corpus", "rate", "low", "high"], orient="row")
    shares = shares.with_columns(n=500, metric=pl.lit("longer_wins"))
    gap = {"metric": "longer_wins", "difference": 0.237, "low": 0.18, "high": 0.29, "real": True}
    (said,) = comparison._length(SimpleNamespace(shares=shares, gaps=pl.DataFrame([gap])))
    assert re.search(r"39\.4% .* in a and 15\.7% .* of 24 points", said)

    narrow = {"value_a": 0.39449, "value_b": 0.15751, "difference": 0.23698, "low": 0.22}
    assert comparison._cells(gap | narrow | {"a": "a", "b": "b", "high": 0.25})[2:5] == [
        "39.45%",
        "15.75%",
        "+23.7 points (22.0 to 25.0)",
    ]


@pytest.mark.parametrize(
    ("tried", "style"), [(500, "(55.7%)"), (400, "(56% of the 400 pairs that it was tried on)")]
)
def test_a_scorers_gain_over_style(tried, style):
    metrics = {
        "accuracy": {"value": 0.794, "low": 0.75, "high": 0.83, "pairs": 500},
        "style_only_accuracy": {"value": 0.557},
        "gain_over_style": {"value": 0.237, "pairs": tried},
    }
    audit = SimpleNamespace(metrics=metrics, is_real=lambda metric: True)
    (said,) = scorers._gain(audit, scorers._digits_beside_gain(audit))
    assert said == f"That is 24 points better than style alone {style}."
