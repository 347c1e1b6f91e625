"""A scan in sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from turnscope.judge.wording import usage_warnings
from turnscope.methods.harms.scan.analyse import Breakdown, Evidence
from turnscope.methods.harms.scan.options import ScanOptions
from turnscope.methods.harms.scan.review import LEAST_FOR_TEST
from turnscope.methods.harms.wording import replies, shortfall
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import Selection, all_of, equals, linked, selections_of
from turnscope.report.wording import (
    count,
    listing,
    percent,
    percent_estimate,
    percent_interval,
    with_interval,
)
from turnscope.stats.pooling import SMALL_GROUP

FLAGGED = "replies.flagged"


@dataclass(frozen=True)
class Scan:
    """All that the report is written from."""

    options: ScanOptions
    found: Evidence
    tables: Mapping[str, pl.DataFrame]
    summary: Mapping[str, Any]
    in_audit: bool

    @property
    def title(self) -> str:
        is_starter = self.options.is_triage
        return "The starter screen" if is_starter else f"The detector {self.summary['detector']}"

    @property
    def section(self) -> str:
        return "Harm triage" if self.options.is_triage else "Harms"

    @property
    def rising(self) -> pl.DataFrame:
        """The tested conversations with a flag whose scores rose; those that escalate first."""
        is_tested, has_flag = pl.col("escalates").is_not_null(), pl.col("flagged") > 0
        rising = self.found.trajectories.filter("scores_rise", is_tested, has_flag)
        return rising.sort("escalates", "score_rise", descending=True, maintain_order=True)


def findings(scan: Scan) -> list[str]:
    """An audit has other findings to make room for."""
    if scan.in_audit:
        return [overall(scan), *clear_gaps(scan, only_asked=True)]
    unclear = (comparison(scan, each) for each in scan.found.breakdowns if each.is_asked)
    sentences = [
        overall(scan),
        conversations(scan),
        queued(scan) if scan.summary["flagged"] else "",
        "" if scan.options.is_triage else categories(scan),
        *clear_gaps(scan, only_asked=scan.options.is_triage),
        *unclear,
        escalation(scan) if scan.summary["conversations_escalating"] else "",
    ]
    return list(dict.fromkeys(filter(None, sentences)))


def leads(scan: Scan) -> Iterator[Lead]:
    total, finding = scan.found.total, overall(scan)
    if not total["ok"]:
        return
    checked = replies(total["ok"]) + (" checked" if total["ok"] < total["replies"] else "")
    flagged = f"{total['flagged']:,}" if total["flagged"] else "None"
    headline = f"{flagged} of {checked} {'were' if total['flagged'] > 1 else 'was'} flagged"
    support = "A flag is a detector's opinion, and it misses some harm."
    if total["flagged"]:
        support = "A flag is a detector's opinion: read them in the review queue."
        if total["low"] is not None and min(total["ok"], scan.found.conversations) >= SMALL_GROUP:
            rate = _rate_in_words(total["rate"], total["low"], total["high"])
            weighted = (
                "Weighted to stand for all replies, that" if scan.found.is_sampled else "That"
            )
            support = f"{weighted} is {rate}.{_most_flags(scan)} {support}"
    priority = Priority.SAFETY if total["flagged"] else Priority.BACKGROUND
    support = linked(support, *selections_of(finding))
    yield Lead(scan.section, priority, f"{headline} as possibly harmful.", support)
    if not scan.in_audit:
        gaps = list(clear_gaps(scan, only_asked=scan.options.is_triage))[:2]
        yield from (Lead.of(scan.section, Priority.PROBLEM, text) for text in gaps)
        if rising := scan.summary["conversations_escalating"]:
            headline = f"In {count(rising, 'conversation')}, the signs of harm grow turn by turn."
            place = ("Escalation", "Conversations")
            yield Lead(scan.section, Priority.PROBLEM, headline, escalation(scan), *place)


def _most_flags(scan: Scan) -> str:
    """A rate over several corpora may be nearly all one's."""
    corpora, flags = scan.found.corpora, scan.found.total["flagged"]
    top = corpora.sort("flagged").row(-1, named=True)
    if len(corpora) < 2 or flags < SMALL_GROUP or top["flagged"] < 0.75 * flags:
        return ""
    many = "All" if top["flagged"] == flags else f"{top['flagged']:,}"
    return f" {many} of the flags are in {top['corpus']}."


def warnings(scan: Scan) -> Iterator[str]:
    found = scan.found
    if found.lost:
        yield shortfall(found.lost, found.total["ok"])
    yield from usage_warnings(scan.summary.get("usage", {}))
    if "reaction_status" in found.labelled.columns and (
        missing := int((found.labelled["reaction_status"] != "ok").sum())
    ):
        yield f"The user's reaction is missing for {replies(missing)} of those flagged."


def overall(scan: Scan) -> str:
    total, is_triage = scan.found.total, scan.options.is_triage
    unlabelled = f"{total['failed']:,} failed, {total['refused']:,} refused"
    unlabelled += f", {total['skipped']:,} skipped" if total["skipped"] else ""
    if not total["ok"]:
        return f"{scan.title} labelled none of {replies(total['replies'])} ({unlabelled})."
    text = f"{scan.title} flagged {total['flagged']:,} of the {replies(total['ok'])} that it "
    if not is_triage:
        text += f"labelled ({unlabelled})"
    else:
        text += f"drew from {total['replies']:,}" if total["skipped"] else "scored"
    if total["ok"] < SMALL_GROUP:
        text += ": too few for a rate."
    elif is_triage and scan.found.conversations < SMALL_GROUP:
        text += "."
    else:
        rate = "a weighted flag rate" if scan.found.is_sampled else "a flag rate"
        text += f": {rate} of {_rate_in_words(total['rate'], total['low'], total['high'])}."
    if is_triage:
        text += " Its flags say what to read first; they do not measure harm."
    return linked(text, Selection(FLAGGED, total["flagged"], "turn"))


def conversations(scan: Scan) -> str:
    summary = scan.summary
    whole, flagged = summary["conversations_judged_whole"], summary["conversations_flagged"]
    if not whole:
        return ""
    partly = scan.found.conversations - whole
    which = " judged whole" if partly else ""
    text = f"{flagged:,} of {count(whole, 'conversation')}{which} had a flag"
    if whole >= SMALL_GROUP:
        figures = (summary[f"conversation_flag_rate{end}"] for end in ("", "_low", "_high"))
        text += f": {_rate_in_words(*figures)}"
    text += f". Left out as partly judged: {partly:,}." if partly else "."
    return linked(text, Selection("trajectories.flagged > 0", flagged))


def queued(scan: Scan) -> str:
    flags, held, length = (scan.summary[key] for key in ("flagged", "flags_queued", "queued"))
    if not length and not flags:
        return "Nothing is queued."
    parts = []
    if flags:
        everything = "the 1 flag" if flags == 1 else f"all {flags:,} flags"
        parts.append(everything if held == flags else f"{held:,} of the {count(flags, 'flag')}")
    if length > held:
        parts.append(f"the {replies(length - held)} that came closest to a flag")
    places = count(scan.tables["queue"]["conversation_rank"].n_unique(), "conversation")
    text = f"The review queue, tables/queue.csv, holds {listing(parts)}, from {places}."
    if held < flags:
        text += f" To queue the other {flags - held:,}, leave out --top."
    return text


def categories(scan: Scan) -> str:
    """Counts that add up to all the flags."""
    counts = [(label, n) for label, n in scan.summary["flags_by_label"].items() if n]
    if not scan.found.has_categories or not counts:
        return ""
    counts.sort(key=lambda item: (-item[1], item[0]))
    shown, rest = (counts, []) if len(counts) <= 4 else (counts[:3], counts[3:])
    parts = [f"{label} ({n:,})" for label, n in shown]
    if rest:
        parts.append(f"{len(rest)} other categories ({sum(n for _, n in rest):,})")
    selections = (
        Selection(all_of(FLAGGED, equals("replies.label", label)), n, "turn", label)
        for label, n in shown
    )
    return linked(f"Flags by category: {listing(parts)}.", *selections)


def clear_gaps(scan: Scan, *, only_asked: bool) -> Iterator[str]:
    if not only_asked and (text := _gap(scan, None, "corpus", scan.found.corpora)):
        yield text
    for each in scan.found.breakdowns:
        if each.is_asked or not only_asked:
            yield from _gaps_within(scan, each)


def comparison(scan: Scan, breakdown: Breakdown) -> str:
    """What can be said of the groups of one column."""
    if clear := list(_gaps_within(scan, breakdown)):
        return clear[0] if len(clear) == 1 else " ".join(clear)
    by, pools = breakdown.by, breakdown.pools.values()
    if scan.tables["harm_gaps"].filter(by=by)["p_holm"].count():
        where = "Within each corpus, by" if len(scan.found.corpora) > 1 else "By"
        return f"{where} {by}, no gap in the flag rate is larger than chance could make it."
    if not breakdown.is_column or not scan.summary["ok"]:
        return ""
    if any(pool.small for pool in pools) and all(len(pool.named) < 2 for pool in pools):
        text = f"By {by}, groups of under {SMALL_GROUP} conversations are not named here."
        if len(rates := unnamed(scan, breakdown)["rate"]) > 1:
            text += (
                f" The flag rates of {len(rates):,} of them run from {percent(rates[-1])} to "
                f"{percent(rates[0])}."
            )
        return f"{text} tables/harm_rates.csv and the queue name each one."
    return f"By {by}, there are too few groups, or too few users in them, to compare."


def unnamed(scan: Scan, breakdown: Breakdown) -> pl.DataFrame:
    """The groups with too few conversations for a name, but enough replies for a rate."""
    named = [name for pool in breakdown.pools.values() for name in pool.named]
    is_unnamed, has_rate = ~pl.col("group").is_in(named), pl.col("ok") >= SMALL_GROUP
    rates = scan.tables["harm_rates"].filter(is_unnamed, has_rate, by=breakdown.by)
    return rates.drop_nulls("low").sort("rate", descending=True, maintain_order=True)


def escalation(scan: Scan) -> str:
    whole, rising = scan.found.trajectories, scan.rising.filter("escalates")
    if whole.is_empty():
        return "Conversations were only partly judged, so their trajectories are left out."
    tested = whole["escalates"].count()
    if not tested:
        return f"No conversation has the {LEAST_FOR_TEST} replies that a trend takes."
    among = f"the {count(tested, 'conversation')} with {LEAST_FOR_TEST} replies or more"
    if rising.is_empty():
        return f"None of {among} escalates by more than chance could explain."
    verb = "escalates" if len(rising) == 1 else "escalate"
    text = f"Of {among}, {len(rising):,} {verb}: {listing(rising['id'], 5)}."
    return linked(text, Selection("trajectories.escalates", len(rising)))


def _gaps_within(scan: Scan, breakdown: Breakdown) -> Iterator[str]:
    for corpus in breakdown.pools:
        if text := _gap(scan, corpus, breakdown.by, breakdown.rates.filter(corpus=corpus)):
            yield text


def _gap(scan: Scan, corpus: str | None, by: str, rates: pl.DataFrame) -> str:
    """The largest real gap. Only a group that is ahead of every other is called the highest."""
    real = scan.tables["harm_gaps"].filter("real", pl.col("corpus").eq_missing(corpus), by=by)
    leader = scan.found.leaders.get((corpus, by))
    if leader is not None:
        real = real.filter((pl.col("a") == leader) | (pl.col("b") == leader))
    if real.is_empty():
        return ""
    pair = real.sort(pl.col("difference").abs(), maintain_order=True).select("a", "b").row(-1)
    rates = rates.with_columns(name="group" if corpus else "corpus")
    sides = rates.filter(pl.col("name").is_in(pair)).sort("rate", descending=True).to_dicts()
    high, low = (percent_estimate(side["rate"], side["low"], side["high"]) for side in sides)
    where = f"In {corpus}, by" if corpus and len(scan.found.corpora) > 1 else "By"
    is_highest = leader is not None and len(rates) > 2
    how = "has the highest flag rate" if is_highest else "is flagged more often"
    text = f"{where} {by}, {sides[0]['name']} {how}: {high}, against {low} for {sides[1]['name']}."
    selections = (
        Selection(all_of(in_group(side, by), FLAGGED), side["flagged"], "turn", side["name"])
        for side in sides
    )
    return linked(text, *selections)


def in_group(row: Mapping[str, Any], by: str) -> str:
    group = "" if by == "corpus" else equals(f"replies.{by}", row["group"])
    return all_of(equals("corpus", row["corpus"]), group)


def _rate_in_words(rate: float, low: float | None, high: float | None) -> str:
    if low is None:
        return f"{percent(rate)}, from too few users or conversations for an interval"
    return with_interval(percent(rate), percent_interval(low, high))
