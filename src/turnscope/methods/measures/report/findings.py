"""The gaps and changes in sentences, largest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.methods.measures.analyse import MeasuresAnalysis
from turnscope.methods.measures.groups import Division
from turnscope.methods.measures.quantities import Quantity
from turnscope.methods.measures.report.wording import (
    OVER_TIME,
    TITLE,
    amount,
    digits_beside_distance,
    distance,
    ends,
    membership,
    period_name,
    selection,
    statement,
    title,
    units,
)
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import linked, selections_of
from turnscope.report.wording import count, listing, percent, with_interval
from turnscope.stats import grouping
from turnscope.stats.changes import FEWEST_PERIODS
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.stats.uncertainty import ALPHA

Row = dict[str, Any]
_MOST_FINDINGS, _MOST_LEVELS = 8, 3
_DISAGREE = "The rates per turn and per conversation disagree"
_TROUBLES = ("corrects", "frustrated", "repeats", "refuses")
_LENGTH = "A longer conversation has more turns in which it can happen."


@dataclass(frozen=True)
class Finding:
    quantity: Quantity
    by: str | None  # None for a change over time
    size: float
    least: float  # the near end of its interval, on the same scale
    text: str  # the headline, a colon, and the rest
    headline: str


def clear_findings(analysis: MeasuresAnalysis) -> list[Finding]:
    """One for each change, and one for each quantity that has a real gap in a division."""
    found = []
    for quantity in analysis.leading:
        changes = analysis.rows(analysis.tables["changes"], quantity).to_dicts()
        found += [_change(analysis, quantity, row) for row in changes]
        for by, division in analysis.divisions.items():
            # A change says what a gap between two periods would, and better.
            if not (changes and by in analysis.periods):
                found += filter(None, [_gap(analysis, quantity, division)])
    return sorted(found, key=lambda finding: -round(finding.size, 9))


def headlines(analysis: MeasuresAnalysis, clear: Sequence[Finding]) -> list[str]:
    if analysis.conversations < SMALL_GROUP:
        return [f"{count(analysis.conversations, 'conversation')} measured: too few to sum up."]
    chosen = _distinct(_telling(analysis, clear))[:_MOST_FINDINGS]
    texts = [finding.text for finding in chosen]
    named = {finding.quantity.measure.name for finding in chosen}
    if rest := [f.quantity.measure.name for f in clear if f.quantity.measure.name not in named]:
        texts.append(
            f"Smaller clear gaps or changes in {listing(dict.fromkeys(rest))} are in the report."
        )
    if not clear:
        texts += levels(analysis)
    found_in = {finding.by for finding in clear}
    for by, division in analysis.divisions.items():
        is_told_as_change = by in analysis.periods and None in found_in
        if by not in found_in and not is_told_as_change and not division.is_crossed:
            texts.append(no_gap(analysis, division))
    if None not in found_in and analysis.every:
        texts.append(no_change(analysis))
    return [text for text in texts if text]


def leads(analysis: MeasuresAnalysis, clear: Sequence[Finding]) -> Iterator[Lead]:
    """One for each of the user's own measures, and one for the built-in ones, which move together.

    Without a gap or a change, the user's own and `corrects` give their level. Risk has a lead of
    its own.
    """
    speakers: dict[str, Finding] = {}
    for finding in sorted(_telling(analysis, clear), key=_priority):
        measure = finding.quantity.measure
        if measure.kind != "built-in":
            speakers.setdefault(measure.name, finding)
        elif _is_news(finding):
            speakers.setdefault("", finding)
    for finding in speakers.values():
        rest = finding.text.removeprefix(f"{finding.headline}: ")
        support = linked(rest[0].upper() + rest[1:], *selections_of(finding.text))
        block = OVER_TIME if finding.by is None else f"By {finding.by}"
        topic = "What changed" if finding.by is None else block
        yield Lead(TITLE, _priority(finding)[0], f"{finding.headline}.", support, topic, block)
    told = {finding.quantity.measure.name for finding in speakers.values()}
    for quantity in analysis.leading:
        measure, row = quantity.measure, analysis.rows(analysis.overall, quantity).to_dicts()[0]
        is_wanted = measure.kind != "built-in" or measure.name == "corrects" or not told
        if is_wanted and measure.name not in told and row["n"] >= SMALL_GROUP:
            told.add(measure.name)
            yield _level_lead(analysis, quantity, row)


def _level_lead(analysis: MeasuresAnalysis, quantity: Quantity, row: Row) -> Lead:
    support = f"This rests on the {row['n']:,} {units(quantity)} in which it was measured"
    support = with_interval(support, ends(quantity, row)) + "."
    if quantity.is_share and (per_turn := analysis.per_turn(quantity)):
        value = analysis.rows(analysis.overall, per_turn)["value"].item()
        support += f" Per turn it is {amount(per_turn, value)}."
    if quantity.measure.kind == "built-in":
        support += " It is judged by the words, and false alarms add up in long conversations."
    headline, behind = f"{statement(quantity, row['value'])}.", selection(quantity, row=row)
    return Lead(TITLE, Priority.RESULT, headline, linked(support, behind), "Overall", "Overall")


def _is_news(finding: Finding) -> bool:
    """Not a gap that the length of conversations may explain, nor a corpus's manners."""
    name = finding.quantity.measure.name
    if name in ("at_risk", "protects") or _DISAGREE in finding.text:
        return False
    return name in _TROUBLES or finding.by != "corpus"


def _priority(finding: Finding) -> tuple[Priority, bool, bool]:
    """Corrections speak for the other troubles, and a gap between corpora is the least news."""
    measure = finding.quantity.measure
    if measure.kind != "built-in":
        priority = Priority.ASKED_FOR
    else:
        priority = Priority.PROBLEM if measure.name in _TROUBLES else Priority.RESULT
    return (
        priority,
        measure.kind == "built-in" and measure.name != "corrects",
        finding.by == "corpus",
    )


def _telling(analysis: MeasuresAnalysis, clear: Sequence[Finding]) -> list[Finding]:
    """The widest of many crossed gaps is wide by chance, so it must clearly beat the plain ones."""

    def adds_to_its_columns(finding: Finding) -> bool:
        if finding.by is None or not analysis.divisions[finding.by].is_crossed:
            return True
        columns = analysis.divisions[finding.by].names
        plain = (f.size for f in clear if f.quantity == finding.quantity and f.by in columns)
        return finding.least > max(plain, default=0)

    return list(filter(adds_to_its_columns, clear))


def _distinct(clear: Sequence[Finding]) -> list[Finding]:
    """Without those that mostly repeat a larger one.

    A measure's categories move together, and so do the built-in measures. So one category speaks
    for a measure, and built-in ones have only their largest finding, but for the first of them
    and `corrects`.
    """
    built_in = [f.quantity.measure.name for f in clear if f.quantity.measure.kind == "built-in"]
    minor = set(built_in) - {*built_in[:1], "corrects"}
    speakers: dict[tuple[str, str | None], Quantity] = {}
    distinct: list[Finding] = []
    for finding in clear:
        quantity = finding.quantity
        is_said = quantity.measure.name in minor and any(f.quantity == quantity for f in distinct)
        speaks = speakers.setdefault((quantity.measure.name, finding.by), quantity) == quantity
        if speaks and not is_said:
            distinct.append(finding)
    return distinct


def levels(analysis: MeasuresAnalysis) -> list[str]:
    """The overall level of the first few measures, and of a category measure's commonest."""
    texts: dict[str, str] = {}
    for quantity in analysis.leading:
        row = analysis.rows(analysis.overall, quantity).row(0, named=True)
        if row["n"] >= SMALL_GROUP and quantity.measure.name not in texts:
            said, size = statement(quantity, row["value"]), f"{row['n']:,} with a value"
            text = with_interval(said, ends(quantity, row), size) + "."
            texts[quantity.measure.name] = linked(text, selection(quantity, row=row))
    own = {q.measure.name for q in analysis.quantities if q.measure.kind != "built-in"}
    most = min(max(len(own) + 1, _MOST_LEVELS), _MOST_FINDINGS)
    return list(texts.values())[:most]


def no_gap(analysis: MeasuresAnalysis, division: Division) -> str:
    if len(division.records) < 2 and division.by == "corpus":
        return ""
    hidden = list(_hidden_gaps(analysis, division.by))
    if not hidden:
        return (
            f"By {division.by}, nothing could be compared: it takes two groups of {SMALL_GROUP} "
            "records each, from several people."
        )
    return (
        f"No measure differs clearly by {division.by}. The data could hide a gap of up to "
        f"{listing(hidden[:_MOST_LEVELS])}."
    )


def _hidden_gaps(analysis: MeasuresAnalysis, by: str) -> Iterator[str]:
    for quantity in analysis.leading:
        gaps = analysis.rows(analysis.tables["measure_gaps"], quantity, by=by)
        if widest := gaps.select(pl.max_horizontal(-pl.col("low"), "high").max()).item():
            yield f"{distance(quantity, widest)} in “{title(quantity)}”"


def no_change(analysis: MeasuresAnalysis) -> str:
    if not analysis.every:
        return (
            f"Changes over time were not sought: that takes {FEWEST_PERIODS} days, weeks or months "
            f"of about {SMALL_GROUP} conversations."
        )
    hidden = [
        f"{distance(quantity, size)} in “{title(quantity)}”"
        for quantity, size in analysis.hidden_steps.items()
    ]
    text = f"No measure shows a clear step over time, or a spike in the last {analysis.every}."
    if not hidden:
        return text
    return f"{text} The data could hide a step halfway of up to {listing(hidden)}."


def _gap(analysis: MeasuresAnalysis, quantity: Quantity, division: Division) -> Finding | None:
    """The widest real gap per conversation, or failing that per turn."""
    table, per_turn = analysis.tables["measure_gaps"], analysis.per_turn(quantity)
    for own, other in ((quantity, per_turn), (per_turn, quantity)):
        if own is None:
            continue
        gaps = analysis.rows(table, own, by=division.by)
        real = gaps.filter("real").sort(-pl.col("difference").abs(), maintain_order=True)
        if real.is_empty():
            continue
        gap = real.row(0, named=True)
        is_leader = len(gaps) > 1 and not division.is_crossed and grouping.leader(gaps) is not None
        headline, text = _gap_text(analysis, own, division, gap, is_leader=is_leader)
        if other:
            beside = _in_other_unit(analysis, other, gap)
            text = linked(text + beside, *selections_of(text))
        sizes = _sizes(analysis, own, gap["difference"], gap)
        return Finding(quantity, division.by, *sizes, text, headline)
    return None


def _gap_text(
    analysis: MeasuresAnalysis, quantity: Quantity, division: Division, gap: Row, *, is_leader: bool
) -> tuple[str, str]:
    higher, lower = _ends(analysis, quantity, gap)
    low, high = sorted(abs(gap[end]) for end in ("low", "high"))
    place = "in" if division.by == "corpus" or division.by in analysis.periods else "on"
    first, second = (f"{place} {row['group']}" for row in (higher, lower))
    if {higher["group"], lower["group"]} & {"true", "false", "yes", "no"}:
        first, second = (f"where {division.by} is {row['group']}" for row in (higher, lower))
    least = digits_beside_distance(higher["value"], lower["value"], gap["difference"])
    headline = (
        f"{statement(quantity, higher['value'], least)} {first}, against "
        f"{amount(quantity, lower['value'], least)} {second}"
    )
    size = distance(quantity, abs(gap["difference"]), low, high)
    text = f"{headline}: a gap by {division.by} of {size}."
    if is_leader:
        text += f" It is clearly higher {first} than in any other group compared."
    behind = (
        selection(
            quantity, membership(quantity, division, row["group"]), row=row, label=row["group"]
        )
        for row in (higher, lower)
    )
    return headline, linked(text + _among(analysis, quantity), *behind)


def _ends(analysis: MeasuresAnalysis, quantity: Quantity, gap: Row) -> list[Row]:
    """A quantity's estimates for the higher group of a gap, and for the lower one."""
    names = (gap["a"], gap["b"]) if gap["difference"] > 0 else (gap["b"], gap["a"])
    rates = analysis.rows(analysis.tables["measures"], quantity, by=gap["by"])
    return [rates.filter(group=name).row(0, named=True) for name in names]


def _in_other_unit(analysis: MeasuresAnalysis, other: Quantity, gap: Row) -> str:
    pair = {name: gap[name] for name in ("by", "a", "b")}
    same = analysis.rows(analysis.tables["measure_gaps"], other, **pair).row(0, named=True)
    first, second = (amount(other, row["value"]) for row in _ends(analysis, other, gap))
    agrees = same["difference"] * gap["difference"] > 0
    return _beside(other, other.unit, f"{first} against {second}", same["p"], agrees=agrees)


def _beside(quantity: Quantity, unit: str, figures: str, p: float | None, *, agrees: bool) -> str:
    """The same comparison in the other unit, and whether the two disagree."""
    if p is None or (agrees and p < ALPHA):
        return f" Per {unit} it is {figures}."
    verdict = "the other way round" if p < ALPHA else "within chance"
    reason = f" {_LENGTH}" if quantity.measure.type == "yes/no" else ""
    return f" {_DISAGREE}: per {unit} it is {figures}, which is {verdict}.{reason}"


def _among(analysis: MeasuresAnalysis, quantity: Quantity) -> str:
    """The base of a rate per conversation, where many conversations have no value."""
    n = analysis.rows(analysis.overall, quantity)["n"].item()
    if quantity.is_sampled:
        return f" This is estimated from a sample of {n:,} {units(quantity)}."
    if quantity.unit == "turn" or n >= 0.9 * analysis.conversations:
        return ""
    return f" It could be measured in {n:,} of the {analysis.conversations:,} conversations."


def _change(analysis: MeasuresAnalysis, quantity: Quantity, row: Row) -> Finding:
    move, when = row["after"] - row["before"], period_name(row["start"], row["every"])
    least = digits_beside_distance(row["after"], row["before"], move)
    now, before = statement(quantity, row["after"], least), amount(quantity, row["before"], least)
    size = distance(quantity, abs(move), *sorted(abs(row[end]) for end in ("low", "high")))
    direction = "up" if move > 0 else "down"
    if row["kind"] == "spike":
        span = f"{'on' if row['every'] == 'day' else 'in'} {when}, the last {row['every']}"
        how = f"a spike of {size}" if move > 0 else f"a downward spike of {size}"
    else:
        is_last = row["last"] == analysis.tables["measure_trends"]["start"].max()
        span = (
            f"since {when}"
            if is_last
            else f"from {when} to {period_name(row['last'], row['every'])}"
        )
        how = f"a step {direction} of {size}"
        if row["gradual"]:
            how = f"{direction} by {size}, gradually rather than in one step"
    headline = f"{now} {span}, against {before} before"
    text = f"{headline}: {how}.{_among(analysis, quantity)}"
    if row["turn_before"] is not None:
        figures = " against ".join(amount(quantity, row[f"turn_{s}"]) for s in ("after", "before"))
        agrees = (row["turn_after"] - row["turn_before"]) * move > 0
        text += _beside(quantity, "turn", figures, row["turn_p"], agrees=agrees)
    if row["shift_by"]:
        text += (
            f" It coincides with a shift in {row['shift_by']}: {row['shift_group']} went from "
            f"{percent(row['shift_before'], 0)} to {percent(row['shift_after'], 0)} of "
            "conversations."
        )
    since = selection(quantity, f"time >= '{row['start']}'", label=f"from {when}")
    sizes = _sizes(analysis, quantity, move, row)
    return Finding(quantity, None, *sizes, linked(text, since), headline)


def _sizes(
    analysis: MeasuresAnalysis, quantity: Quantity, difference: float, ends: Row
) -> tuple[float, float]:
    """A difference and its interval's near end. A number is scaled to an even share's spread."""
    scale = 1 if quantity.is_share else 0.5 / (analysis.spreads[quantity.measure.name] or 1)
    return scale * abs(difference), scale * min(abs(ends["low"]), abs(ends["high"]))
