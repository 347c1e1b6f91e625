"""The tables in sentences."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from turnscope.methods.intensity.comparison import PAIRED, Comparison
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import Selection, all_of, equals, linked
from turnscope.report.wording import count, interval, listing, number, percent, with_interval
from turnscope.stats.pooling import SMALL_GROUP

TITLE = "Intensity"
_WIDE = 0.05  # of the index: a narrower lead may be clear, but matters little
_SIZES = ((0.8, "large"), (0.5, "moderate"), (0.2, "small"), (0.0, "very small"))
_CONTROLS = {
    "english": "English only",
    "english and spanish": "English and Spanish only",
    "question level": "each battle counted once",
}


def headlines(comparison: Comparison) -> list[str]:
    if is_tiny(comparison):
        valid = count(int(comparison.tables["intensity"]["n"].sum()), "conversation")
        return [f"{valid} scored: too few to sum up."] if comparison.is_corpora else []
    if comparison.period:
        return trend(comparison)
    if comparison.is_corpora and len(comparison.drawn) == 1:
        return [level(comparison), makeup(comparison)]
    return [text for text in (level(comparison), gap(comparison), robustness(comparison)) if text]


def leads(comparison: Comparison) -> list[Lead]:
    """Only a clear leader is news."""
    if comparison.period or is_tiny(comparison) or not comparison.highest:
        return []
    rows = comparison.rows("intensity", comparison.large[:PAIRED])
    top, second, *rest = rows.sort("cbii", descending=True, maintain_order=True).to_dicts()
    place = "in" if comparison.is_corpora else f"where {comparison.by} is"
    among = f", of the {PAIRED} largest groups" if len(comparison.large) > PAIRED else ""
    support = (
        "This goes by how long they keep a conversation going, and how often they ask for work or "
        f"for changes. On an index from 0 to 1 (CBII) it scores {number(top['cbii'])}, against "
        f"{number(second['cbii'])} for {second['group']}{' and less elsewhere' if rest else ''}."
    )
    headline = f"People lean hardest on the assistant {place} {top['group']}{among}."
    priority = Priority.RESULT if top["cbii"] - second["cbii"] >= _WIDE else Priority.BACKGROUND
    return [Lead(TITLE, priority, headline, linked(support, selection(comparison, top)))]


def is_tiny(comparison: Comparison) -> bool:
    return bool(comparison.tables["intensity"]["n"].sum() < SMALL_GROUP)


def selection(comparison: Comparison, row: dict[str, Any]) -> Selection:
    """The scored conversations of one row of the intensity table."""
    values = comparison.members[row["group"]].items()
    conditions = (equals(f"conversations.{column}", value) for column, value in values)
    return Selection(
        all_of(*conditions, "conversations.cbii is not null"), row["n"], label=row["group"]
    )


def level(comparison: Comparison) -> str:
    """The groups' means. One is called the highest or the lowest only if it clearly is."""
    if not comparison.is_corpora and len(comparison.large) < 2:
        return (
            f"By {comparison.by}, fewer than two groups have {SMALL_GROUP} records, so none are "
            "compared."
        )
    compared = comparison.large[:PAIRED] if len(comparison.large) > 1 else comparison.drawn
    rows = comparison.rows("intensity", compared).sort("cbii", descending=True, maintain_order=True)
    say = _level_of_corpora if comparison.is_corpora else _level_of_groups
    text, named = say(comparison, rows.to_dicts())
    return linked(text, *(selection(comparison, row) for row in named))


Rows = list[dict[str, Any]]


def _level_of_corpora(comparison: Comparison, rows: Rows) -> tuple[str, Rows]:
    top, *rest = rows
    if comparison.highest:
        others = listing(f"{row['group']} at {number(row['cbii'])}" for row in rest)
        return (
            f"People lean hardest on the assistant in {top['group']}: its mean intensity (CBII, "
            f"from 0 to 1) is {_estimate(top)}, against {others}."
        ), rows[:5]
    means = listing(f"{_estimate(row)} in {row['group']}" for row in rows)
    undecided = " The top place is too close to call." if len(comparison.large) > 1 else ""
    return f"Mean intensity (CBII, from 0 to 1) is {means}.{undecided}", rows[:5]


def _level_of_groups(comparison: Comparison, rows: Rows) -> tuple[str, Rows]:
    total = len(comparison.tables["intensity"])
    among = f"among the {len(rows)} largest of {total:,} groups, " if total > len(rows) else ""
    opening = f"By {comparison.by}, {among}mean intensity"
    ends = {"highest": (comparison.highest, rows[0]), "lowest": (comparison.lowest, rows[-1])}
    clear = {end: row for end, (leader, row) in ends.items() if leader}
    if not clear:
        span = interval(rows[-1]["cbii"], rows[0]["cbii"])
        return f"{opening} runs from {span}, and no group stands apart from all the others.", []
    parts = (f"{end} in {row['group']} at {_estimate(row)}" for end, row in clear.items())
    return f"{opening} is {', and '.join(parts)}.", list(clear.values())


def _estimate(row: dict[str, Any]) -> str:
    bounds = interval(row["cbii_low"], row["cbii_high"])
    return with_interval(number(row["cbii"]), bounds, count(row["n"], "conversation"))


def makeup(comparison: Comparison) -> str:
    """What the score is made of, for a corpus that stands alone."""
    row = comparison.rows("intensity").row(0, named=True)
    return (
        f"The average conversation has {number(row['user_turns'], 1)} user turns, of which "
        f"{percent(row['cdr'], 0)} have a word that delegates and {percent(row['srs'], 0)} one "
        f"that refines. {percent(row['single_turn'], 0)} of conversations have a single user turn."
    )


def oriented_effects(comparison: Comparison, groups: Sequence[str]) -> pl.DataFrame:
    """The pairs of these groups, widest gap first, each with its higher group first."""
    rows = comparison.rows("effects", groups)
    flipped = rows.filter(pl.col("mean_diff") < 0).with_columns(
        -pl.col("mean_diff", "cohen_d", "cliff_delta"),
        a="b",
        b="a",
        n_a="n_b",
        n_b="n_a",
        low=-pl.col("high"),
        high=-pl.col("low"),
    )
    both = pl.concat([rows.filter(pl.col("mean_diff") >= 0), flipped])
    return both.sort("mean_diff", descending=True, maintain_order=True)


def gap(comparison: Comparison) -> str:
    pairs = oriented_effects(comparison, comparison.large).drop_nulls("p")
    real = pairs.filter("real")
    if pairs.is_empty():
        return ""
    if real.is_empty():
        subject = "The gap is" if len(pairs) == 1 else f"All {len(pairs):,} gaps are"
        hidden = number(pairs.select(pl.max("high")).item())
        return f"{subject} within chance, though the data could hide one of up to {hidden}."
    row = real.row(0, named=True)
    size = f"{number(row['mean_diff'])} ({interval(row['low'], row['high'])})"
    if (d := row["cohen_d"]) is not None:
        word = next(word for least, word in _SIZES if abs(d) >= least)
        size += f", a {word} effect on the index (Cohen's d {number(d, 2)})"
    if len(pairs) == 1:
        return f"The gap, {row['a']} over {row['b']}, is {size}."
    many = "All" if len(real) == len(pairs) else f"{len(real):,} of the"
    return (
        f"{many} {len(pairs):,} gaps {'is' if len(real) == 1 else 'are'} beyond chance. "
        f"{'It' if len(real) == 1 else 'The widest'} is {row['a']} over {row['b']}, by {size}."
    )


def robustness(comparison: Comparison) -> str:
    """Said only of real gaps: one within chance has no direction that could hold."""
    if (found := comparison.robustness) is None:
        return ""
    checks = len(found.turned)
    broken = [_CONTROLS.get(control, control) for control, turned in found.turned.items() if turned]
    held = f"{checks - len(broken)} of {checks}" if broken else f"all {checks}"
    changes = f" It changes with: {', '.join(broken)}." if broken else ""
    weightings = percent(min(found.weightings, 0.99) if found.weightings < 1 else 1, 0)
    gaps = "the clear gap" if found.gaps == 1 else f"the {found.gaps} clear gaps"
    if len(comparison.large) > len(comparison.drawn):
        gaps += f" among the {len(comparison.drawn)} largest groups"
    return (
        f"The direction of {gaps} holds in {held} checks that vary the settings or the languages, "
        f"and for {weightings} of the ways to weight the index's three parts.{changes}"
    )


def trend(comparison: Comparison) -> list[str]:
    slopes = comparison.tables["trend_slopes"].drop_nulls("low")
    sentences = []
    for row in slopes.sort("real", "n", descending=True, maintain_order=True).head(3).to_dicts():
        direction = "rises" if row["slope"] > 0 else "falls"
        verb = direction if row["real"] else "shows no clear trend"
        sentences.append(
            f"In {row['series']}, mean CBII {verb}: "
            f"{number(row['slope'], 4, signed=True)} a {comparison.period} "
            f"({interval(row['low'], row['high'], 4)}) over "
            f"{count(row['periods'], str(comparison.period))}."
        )
    needed = f"three {comparison.period}s with {SMALL_GROUP} records each, from several people"
    sentences = sentences or [f"No trend is estimated: it takes {needed}."]
    total, dated = (int(comparison.tables[name]["n"].sum()) for name in ("intensity", "trends"))
    if dated < total:
        sentences[-1] += (
            f" This leaves out the {total - dated:,} of {total:,} conversations that have no time."
        )
    return sentences
