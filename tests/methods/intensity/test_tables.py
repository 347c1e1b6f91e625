"""The aggregate tables, against hand calculations, pandas and SciPy."""

import itertools
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import turnscope
from tests.chats import battle, chat, varied
from turnscope.methods.intensity import contrast
from turnscope.methods.intensity.report.detail import smoothed_density

pytestmark = pytest.mark.slow

NONE, ASK, FIX, BOTH = "hello there", "write a poem", "fix the poem", "write it better"


def chats(*prompts, **fields):
    return [chat(prompt, **fields) for prompt in prompts]


def width(result):
    return result.intensity["cbii_high"][0] - result.intensity["cbii_low"][0]


def test_effects_have_the_known_values():
    result = turnscope.intensity({"x": chats(NONE, ASK, ASK, BOTH), "y": chats(NONE, NONE, FIX)})
    row = result.effects.select("a", "b", "mean_diff", "cohen_d", "cliff_delta").row(0)
    assert row == pytest.approx(("x", "y", 0.241667, 1.141343, 0.666667), abs=1e-6)


@pytest.fixture(scope="module")
def real(shared):
    data = shared / "data"
    return turnscope.intensity(
        {
            "wildchat": data / "chats/wildchat/wildchat_sample.jsonl.gz",
            "arena": data / "battles/arena-140k/arena_140k_sample.parquet",
            "agent": data / "chats/openai-messages/tau_airline_gpt4o.jsonl",
        }
    )


def test_descriptive_tables_equal_those_of_pandas(real):
    rows = real.conversations.to_pandas()
    for row in real.intensity.iter_rows(named=True):
        own = rows[rows.corpus == row["group"]]
        for name in ("ipf", "cdr", "srs", "srs_followup", "cbii", "cbii_equal", "turns"):
            assert row[name] == pytest.approx(own[name].mean())
        assert row["single_turn"] == pytest.approx((own.user_turns == 1).mean())
        assert row["high_cdr"] == pytest.approx((own.cdr >= 0.5).mean())
        english = real.language_control.filter(group=row["group"], subset="english")
        expected = (own.language == "en").mean(), own[own.language == "en"].cbii.mean()
        assert english.select("share", "cbii").row(0) == pytest.approx(expected)
        at_5 = (0.4 * (own.user_turns / 5).clip(upper=1) + 0.35 * own.cdr + 0.25 * own.srs).mean()
        found = real.thresholds.filter(group=row["group"], threshold=5).select("cbii", "change")
        assert found.row(0) == pytest.approx((at_5, at_5 / own.cbii.mean() - 1))
    moved = real.sensitivity.filter(group="(all)")["mean_abs_diff"].item()
    assert moved == pytest.approx((rows.cbii - rows.cbii_equal).abs().mean())


def test_correlations_equal_those_of_scipy(real):
    rows = real.conversations
    overall = real.correlations.filter(group="(all)")
    assert len(overall) == 7
    for a, b, pearson, spearman in overall.select("a", "b", "pearson", "spearman").rows():
        assert pearson == pytest.approx(stats.pearsonr(rows[a], rows[b]).statistic)
        assert spearman == pytest.approx(stats.spearmanr(rows[a], rows[b]).statistic)
    constant = real.correlations.filter(group="agent", a="cdr", b="srs")  # no agent turn delegates
    assert constant.select("pearson", "spearman").row(0) == (None, None)


def test_effects_equal_those_of_scipy(real):
    x, y = (real.conversations.filter(corpus=c)["cbii"].to_numpy() for c in ("wildchat", "agent"))
    row = real.effects.filter(a="wildchat", b="agent").row(0, named=True)
    assert row["cliff_delta"] == pytest.approx(
        2 * stats.mannwhitneyu(x, y).statistic / x.size / y.size - 1
    )
    assert row["cohen_d"] == pytest.approx(
        stats.ttest_ind(x, y).statistic * (1 / x.size + 1 / y.size) ** 0.5
    )
    drawn = stats.bootstrap(
        (x, y), lambda x, y, axis: x.mean(axis) - y.mean(axis), method="percentile", rng=0
    )
    assert (row["low"], row["high"]) == pytest.approx(drawn.confidence_interval, abs=0.004)


def test_chinese_logs_are_warned_of_with_the_remedy(shared):
    path = shared / "data/chats/sharegpt/sharegpt_zh_300.jsonl.gz"
    assert any(
        "Chinese" in w and "--markers multilingual" in w for w in turnscope.intensity(path).warnings
    )
    covered = turnscope.intensity(path, markers="multilingual")
    assert not any("do not cover" in text for text in covered.warnings)
    assert covered.intensity["cdr"][0] > 0.1


def test_battles_are_resampled_whole():
    prompts = [NONE, ASK] * 200
    as_battles = turnscope.intensity([battle(prompt) for prompt in prompts])
    # The sides are equal, so 400 battles say as much as 400 conversations, not 800.
    assert width(as_battles) == pytest.approx(2 * 1.96 * 0.175 / 400**0.5, rel=0.1)


def test_users_are_resampled_whole_whatever_the_salt(monkeypatch):
    records = [chat([NONE, ASK][user % 2], who=f"u{user}") for user in range(100) for _ in range(9)]
    records += [chat(FIX, who=f"v{user}") for user in range(2)]
    by_user = turnscope.intensity(records, map={"user": "who"})
    assert width(by_user) == pytest.approx(2 * 1.96 * 0.175 / 100**0.5, rel=0.1)
    assert width(turnscope.intensity(records)) == pytest.approx(width(by_user) / 3, rel=0.15)
    monkeypatch.setenv("TURNSCOPE_SALT", "another")
    salted = turnscope.intensity(records, map={"user": "who"})
    assert salted.intensity.equals(by_user.intensity)
    assert not set(salted.conversations["user"]) & {*by_user.conversations["user"], "u0"}


def test_groups_that_share_battles_are_compared_in_pairs():
    result = turnscope.intensity([battle(prompt) for prompt in [NONE, ASK] * 30], by="model")
    assert result.effects.select("a", "b", "low", "high").rows() == [("x", "y", 0, 0)]


def test_the_cap_widens_intervals():
    records = chats(*[NONE, ASK] * 800)
    capped = turnscope.intensity(records, bootstrap_cap=100)
    assert width(capped) == pytest.approx(4 * width(turnscope.intensity(records)), rel=0.15)


def test_overlap_ignores_case_and_spacing_and_later_prompts():
    x = [chat("Hello  There", "later"), chat("hello there"), chat("only x"), chat("ÉTÉ\u00a0ici")]
    y = chats(" hello\nthere ", "later", "été ici", "only y", "more y")
    row = turnscope.intensity({"x": x, "y": y}).overlap.select(
        "shared", "jaccard", "a_in_b", "b_in_a"
    )
    assert row.row(0) == pytest.approx((2, 2 / 6, 2 / 3, 2 / 5))


def test_weightings_and_controls_of_the_order():
    # x has only CDR = 1 and y only SRS = 1, so x leads exactly where CDR outweighs SRS.
    result = turnscope.intensity(
        {"x": chats(*[ASK] * 400, language="en"), "y": chats(*[FIX] * 400, language="en")}
    )
    leading = sum(cdr > srs for cdr in range(101) for srs in range(101 - cdr)) / 5151
    order = result.controls.filter(control="order")
    assert order.filter(metric="share_unchanged")["value"].item() == pytest.approx(leading)
    assert order.filter(metric="pairs_changed", value=1)["subject"].to_list() == ["equal weights"]
    assert "equal weights" in result.findings[-1]


def test_hits_count_the_turns_that_have_each_marker():
    records = [chat("Write write create", "give  me a prefix", id="1"), chat("write", id="1")]
    hits = turnscope.intensity(records).markers.filter(pl.col("hits") > 0)
    assert hits.select("marker", "hits", "share").rows() == [
        ("write", 1, 0.5),
        ("create", 1, 0.5),
        ("give me", 1, 0.5),
    ]


def test_a_planted_trend_is_found_across_a_gap_and_a_new_year():
    monday = date(2024, 12, 16)
    records = [
        chat(ASK if n < 10 * week else NONE, timestamp=str(monday + timedelta(7 * week + n % 7)))
        for week in (0, 1, 2, 5)
        for n in range(100)
    ]
    result = turnscope.intensity([*records, chat(ASK)], by="week")
    assert result.trends["period"].to_list() == ["2024-W51", "2024-W52", "2025-W01", "2025-W04"]
    assert result.trends["cbii"].to_list() == pytest.approx([0.04, 0.075, 0.11, 0.215])
    slope, low, high = result.trend_slopes.select("slope", "low", "high").row(0)
    assert slope == pytest.approx(0.035)
    assert 0.02 < low < slope < high < 0.05
    assert result.findings[-1].endswith("the 1 of 401 conversations that have no time.")


def test_small_groups_stay_in_the_tables_and_are_pooled_in_the_report():
    records = [
        *varied(12, team="big"),
        *varied(11, team="large"),
        *varied(3, team="tiny-team"),
        *varied(1),
    ]
    result = turnscope.intensity(records, by="team")
    groups = result.intensity.filter(by="team")
    assert dict(groups.select("group", "n").rows()) == {
        "(missing)": 1,
        "big": 12,
        "large": 11,
        "tiny-team": 3,
    }
    assert groups.filter(n=1)["cbii_low"].item() is None
    page = result._repr_html_()
    assert "pools 2 groups of under 10 records" in page
    assert "tiny-team" not in page


def test_saturation_is_warned_of():
    assert any("saturates" in text for text in turnscope.intensity([chat(*["hi"] * 12)]).warnings)


def test_users_are_never_grouped():
    with pytest.raises(turnscope.InputError, match="identifies people"):
        turnscope.intensity(chats(NONE, who="ann"), map={"user": "who"}, by="who")


def test_the_density_spreads_each_bin_over_five():
    centres, heights = smoothed_density(np.array([0.39]), np.array([7]))
    assert np.flatnonzero(heights).tolist() == [29, 30, 31, 32, 33]
    assert heights[31] == pytest.approx(80 / 5)
    assert centres[31] == pytest.approx(31.5 / 80)


def test_a_handful_of_conversations_is_no_finding():
    result = turnscope.intensity(varied(3, team="a"), by="team")
    assert result.findings == ["3 conversations scored: too few to sum up."]
    assert result.intensity["n"].to_list() == [3, 3]


def test_a_large_group_among_very_many_small_ones_keeps_its_bootstrap():
    large = chats(*[NONE, ASK, BOTH] * 20, team="large")
    small = [c for n in range(201) for c in chats(NONE, ASK, team=f"a{n}")]
    alone, among = (turnscope.intensity(data, by="team") for data in (large, small + large))
    ends = [r.intensity.filter(group="large")["cbii_low", "cbii_high"] for r in (alone, among)]
    assert ends[0].equals(ends[1]) and ends[0].null_count().sum_horizontal().item() == 0


def test_the_share_of_agreeing_weightings_is_that_of_trying_each():
    lumpy = list(itertools.product((-0.3, -0.1, 0, 0.1, 0.2), repeat=3))  # with many exact ties
    differences = np.vstack([lumpy, np.random.default_rng(0).normal(size=(200, 3))])
    tried = np.sign((differences @ contrast.WEIGHTINGS.T).round(12))
    for sign in (-1, 0, 1):
        found = contrast._agreeing(differences, np.full(len(differences), sign))
        assert found.tolist() == (tried == sign).mean(axis=1).tolist()
