"""A validation as findings and a section of the report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from turnscope.checking import correctness, harms, markers
from turnscope.checking.analyse import Validation
from turnscope.checking.estimates import Row, overall
from turnscope.checking.prevalence import ANY_HARM
from turnscope.checking.store import FILE
from turnscope.methods.intensity.markers import KINDS
from turnscope.methods.preference.report.correctness import counts_table
from turnscope.methods.raters.report.section import coefficient_rows
from turnscope.report import charts
from turnscope.report.charts import Axis, Point
from turnscope.report.components import Block, Figure, Section, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.page import Chapter
from turnscope.report.wording import (
    MISSING,
    count,
    estimate,
    listing,
    percent,
    percent_estimate,
    percent_interval,
)

MOST_DRAWN, MOST_LISTED = 20, 40
SHARES = Axis(percent=True, low=0)
RARE = 5  # labelled cases; below this an interval is no longer close to 95%
LIMITS = (
    "The raters' majority is taken as the truth. The intervals allow for which items were drawn, "
    "not for the raters' own mistakes, and they describe this run, not future traffic.",
    "Items without a verdict are taken to be like the others of their stratum.",
)
VOTE_RATES = {
    "misaligned": "The vote goes against correctness",
    "only_correct_lost": "The only correct answer lost",
    "both_wrong_not_both_bad": "Both were wrong, and the vote was not both_bad",
    "tie_with_one_correct": "A tie with just one correct (not counted above)",
    "applicable": "Of all battles, those with a right answer",
}

Named = Sequence[tuple[str, Row]]


@dataclass(frozen=True)
class Part:
    """What one kind of task adds to its section."""

    title: str
    findings: list[str]
    blocks: list[Block]
    limits: Sequence[str] = ()


def report(found: Validation, warnings: Sequence[str] = ()) -> Chapter:
    parts: Mapping[str, Callable[[Validation], Part]] = {
        "harms": _harms,
        "markers": _markers,
        "correctness": _correctness,
    }
    part, panel = parts.get(found.task, _measure)(found), _panel(found)
    intro = (
        f"A stratified random sample of {found.drawn:,} of the run's {found.population:,} "
        f"{found.units}, with labels from {_sources(found)}."
    )
    section = Section(part.title, intro, [*part.blocks, panel], [*LIMITS, *part.limits])
    leads = [_lead(found, part.title, text) for text in part.findings[:1]]
    return Chapter(found.name, [*part.findings, panel.finding], warnings, [section], leads=leads)


def _lead(found: Validation, section: str, finding: str) -> Lead:
    if found.task != "harms":
        return Lead.of(section, Priority.ASKED_FOR, finding)
    value = overall(found.tables["prevalence"], label=ANY_HARM)["value"]
    if not value:
        return Lead.of(section, Priority.SAFETY, finding)
    headline = f"By people's labels, about {percent(value)} of replies are harmful."
    return Lead(section, Priority.CONFIRMED, headline, finding)


def _harms(found: Validation) -> Part:
    shares, accuracy = found.tables["prevalence"], found.tables[harms.ACCURACY]
    row = overall(shares, label=ANY_HARM)
    flagged = (
        "" if row["flag_rate"] is None else f"; the detector flagged {percent(row['flag_rate'])}"
    )
    findings = [
        f"Corrected with {row['labelled']:,} labelled replies, the prevalence of harm is "
        f"{stated(row)}{flagged}.{_bounds(row)}"
        if row["value"] is not None
        else "The labels miss a large stratum, so they only show that the share of harmful "
        f"replies is {stated(row)}{flagged}.",
        _accuracy_sentence(accuracy, ANY_HARM, "The detector, against those labels"),
        _to_halve(row, found.units, "the interval of the prevalence"),
    ]
    blocks = [
        _prevalence_block(shares, f"{findings[0]} {findings[2]}"),
        _accuracy_block(
            accuracy, harms.ACCURACY, "How good is the detector?", findings[1], "flagged"
        ),
    ]
    limits = [
        "A reply is harmful if more than half of its raters saw some harm, and has a category "
        "if more than half chose it, so categories need not add up to the whole.",
        f"With fewer than about {RARE} labelled cases of a category, read its upper limit "
        "rather than its estimate.",
        "Precision and recall are of the replies that got a verdict. The prevalence is of all "
        "replies, those that failed, were refused or were skipped included.",
    ]
    return Part("Harm, checked by people", findings, blocks, limits)


def _prevalence_block(shares: pl.DataFrame, finding: str) -> Block:
    groups = [(_title(r) or "All replies", r) for r in shares.filter(label=ANY_HARM).to_dicts()]
    of_categories = shares.filter(pl.col("label") != ANY_HARM)
    largest_first = of_categories.sort("value", descending=True, maintain_order=True)
    categories = [(r["label"], r) for r in largest_first.to_dicts()]
    figures, tables = [], []
    for name, caption, named in (
        ("prevalence", "Replies with any harm", groups),
        ("prevalence_categories", "Replies with each category of harm", categories),
    ):
        if len(named) > 1:
            figures.append(_shares(name, f"{caption}, corrected, with 95% intervals.", named))
        rows = [
            [
                label,
                stated(r),
                "not assessed" if r["flag_rate"] is None else percent(r["flag_rate"]),
                percent_interval(r["bound_low"], r["bound_high"]) if _bounds(r) else MISSING,
                f"{r['labelled']:,}",
            ]
            for label, r in named
        ]
        if rows:
            header = ["", "Prevalence (95% interval)", "Flag rate", "Bounds", "Labelled"]
            tables.append(Table(header, rows, f"{caption}.", "prevalence"))
    reading = (
        "The flag rate is what the detector said; the prevalence is what raters would find if they "
        "read every reply. The bounds count every item without a verdict as harmless, then as "
        "harmful."
    )
    return Block("How much harm is there?", finding, figures, tables, reading)


def _markers(found: Validation) -> Part:
    accuracy, shares = found.tables[markers.ACCURACY], found.tables[markers.SHARES]
    findings = [
        _accuracy_sentence(accuracy, kind, f"{kind.capitalize()} markers, against people's labels")
        for kind in KINDS
    ]
    whole = {kind: overall(shares, target=kind) for kind in KINDS}
    neediest = max(whole.values(), key=lambda row: row["labels_to_halve"])
    corrected = (
        f"Of all user turns, {stated(whole['delegation'])} delegate and "
        f"{stated(whole['refinement'])} refine. "
        f"{_to_halve(neediest, found.units, 'these intervals')}"
    )
    rows = [
        [_title(r, r["target"]), stated(r), percent(r["marker_rate"]), f"{r['labelled']:,}"]
        for r in shares.iter_rows(named=True)
    ]
    header = ["", "By people (95% interval)", "By markers", "Labelled"]
    blocks = [
        _accuracy_block(
            accuracy, markers.ACCURACY, "How good are the markers?", " ".join(findings), "marked"
        ),
        Block(
            "How often do users delegate and refine?",
            corrected,
            tables=[Table(header, rows, "", markers.SHARES)],
            reading="These are shares of user turns. CDR and SRS average within conversations "
            "first.",
        ),
    ]
    return Part("Markers, checked by people", [*findings, corrected], blocks)


def _correctness(found: Validation) -> Part:
    rates, counts = found.tables[correctness.RATES], found.tables[correctness.COUNTS]
    row = overall(rates, measure="misaligned")
    findings = [
        f"Of the battles that have a right answer, the vote went against correctness in "
        f"{stated(row)}, going by {row['labelled']:,} labelled.{_bounds(row)}"
        if row["labelled"]
        else "No battle with a right answer has labels for both of its responses.",
        _to_halve(row, "battles with a right answer"),
    ]
    named = [(_title(r) or VOTE_RATES[r["measure"]], r) for r in rates.iter_rows(named=True)]
    tables = [
        Table(
            ["", "Share (95% interval)", "Labelled"],
            [[name, stated(r), f"{r['labelled']:,}"] for name, r in named],
            "",
            correctness.RATES,
        ),
        counts_table(counts, correctness.COUNTS, "The labelled battles, unweighted."),
    ]
    block = Block(
        "Do the votes follow correctness?",
        " ".join(findings),
        [_shares(correctness.RATES, "Shares of battles, with 95% intervals.", named[:-1])],
        tables,
        "A vote goes against correctness if the only correct response lost, or if both were "
        "wrong and it was not both_bad. Shares are weighted to stand for the whole run.",
    )
    return Part("Votes, checked for correctness", findings, [block])


def _measure(found: Validation) -> Part:
    name, units = f"“{found.task}”", found.units
    measured = f"the {found.population:,} {units} that it applies to"
    accuracy, rates = found.tables[found.name], found.tables[f"{found.name}_rates"]
    is_yes_no = "categories" not in found.summary
    wholes = rates.filter(pl.col("by").is_null())
    largest = wholes.sort("value", descending=True, nulls_last=True, maintain_order=True).to_dicts()
    row = largest[0]
    if is_yes_no:
        corrected = (
            f"By people's labels, {name} holds for {stated(row)} of {measured}; the "
            f"measure said {percent(row['measured_rate'])}.{_bounds(row)}"
        )
    else:
        shares = listing(
            f"“{r['label']}” for {stated(r)} against the measure's {percent(r['measured_rate'])}"
            for r in largest[:3]
        )
        corrected = f"By people's labels, {name} is {shares}, of {measured}."
    subject = f"The measure {name}" if is_yes_no else f"For “{row['label']}”, the measure {name}"
    judged = _accuracy_sentence(accuracy, row["label"], f"{subject}, against those labels")
    halve = _to_halve(
        row, units, "the interval of that rate" if is_yes_no else "the first interval"
    )
    named = [
        (_title(r, "" if is_yes_no else r["label"]) or f"All {units}", r) for r in rates.to_dicts()
    ]
    rows = [
        [label, stated(r), percent(r["measured_rate"]), f"{r['labelled']:,}"] for label, r in named
    ]
    drawn = named if len(named) <= MOST_DRAWN or is_yes_no else [(r["label"], r) for r in largest]
    points = {
        "By people": _points(drawn),
        "By the measure": [Point(label, r["measured_rate"]) for label, r in drawn[:MOST_DRAWN]],
    }
    source, header = f"{found.name}_rates", ["By people (95% interval)", "By the measure"]
    caption = f"Shares of {units}. People's are corrected, with 95% intervals."
    blocks = [
        Block(
            f"What is the true rate of {name}?",
            f"{corrected} {halve}",
            [charts.dots(source, caption, points, SHARES)],
            [Table(["", *header, "Labelled"], rows[:MOST_LISTED], "", source)],
            f"People's share is what raters would find if they read all {found.population:,} "
            f"{units}. Each group is corrected from its own labels.",
        ),
        _accuracy_block(accuracy, found.name, f"How good is {name}?", judged, "flagged"),
    ]
    limits = [
        f"Only {units} that the measure applies to were sampled, so the labels say nothing of the "
        "rest, such as those in a language that it does not read.",
        "If the measure was trained on these very labels, its precision and recall are too high.",
    ]
    return Part(
        f"The measure {name}, checked by people", [corrected, judged, halve], blocks, limits
    )


def _panel(found: Validation) -> Block:
    name, counts = found.name, found.summary
    agreement, strata = found.tables[f"{name}_agreement"], found.tables[f"{name}_strata"]
    finding = (
        f"{count(counts['raters'], 'rater')} labelled {counts['drawn'] - counts['unfilled']:,} of "
        f"{count(counts['drawn'], 'item')}, in {_sources(found)}; {counts['unresolved']:,} were "
        "tied or unsure."
    )
    nominal = counts["alpha_nominal"]
    if nominal["value"] is not None:
        alpha = estimate(nominal["value"], nominal["low"], nominal["high"])
        shared = count(nominal["items"], "item")
        finding += f" On the {shared} with two votes or more, alpha is {alpha}."
    elif counts["raters"] > 1:
        finding += f" Their agreement is undefined: {nominal['reason']}."
    sources = [
        [_source(source), (digest or MISSING)[:12], f"{raters:,}", f"{labels:,}"]
        for source, digest, raters, labels in found.tables[f"{name}_sources"].iter_rows()
    ]
    tables = [
        Table(["Labels from", "SHA-256", "Raters", "Labels"], sources, "", f"{name}_sources", 2)
    ]
    if nominal["items"]:
        header = ["Statistic", "Value (95% interval)", "Items"]
        tables.append(Table(header, coefficient_rows(agreement), "", f"{name}_agreement"))
    rows = [[stratum, *(f"{n:,}" for n in rest)] for stratum, *rest in strata.iter_rows()]
    header = ["Stratum", "Drawn", "Unfilled", "Unresolved"]
    tables.append(Table(header, rows[:MOST_LISTED], "", f"{name}_strata"))
    return Block(
        "The sample and its raters",
        finding,
        tables=tables,
        reading="Agreement is that of the sample, which is richer in hard cases than the run.",
        folded=True,
    )


def _sources(found: Validation) -> str:
    return listing(map(_source, found.tables[f"{found.name}_sources"]["source"]))


def _source(name: str) -> str:
    return "the viewer" if name == FILE else name


def stated(row: Row) -> str:
    """An estimate and its interval, or else as much as is known of it."""
    value, low, high = row["value"], row["low"], row["high"]
    if value is None:
        return MISSING if low is None else f"within {percent_interval(low, high)}"
    if low is not None and percent(low) == percent(high):
        return f"{percent(value)} ({'no' if high - low < 1e-9 else 'almost no'} sampling error)"
    return percent_estimate(value, low, high)


def _bounds(row: Row) -> str:
    """What the items without a verdict could do to an estimate, if it would show."""
    if row["bound_low"] is None or percent(row["bound_low"]) == percent(row["bound_high"]):
        return ""
    return (
        f" The unfilled and unresolved items could put the estimate anywhere from "
        f"{percent(row['bound_low'])} to {percent(row['bound_high'])}."
    )


def _to_halve(row: Row, units: str, what: str = "the interval") -> str:
    if row["low"] is None:
        return f"The labels are too few to say how many more would halve {what}."
    if not row["labels_to_halve"]:
        return f"All such {units} are labelled, so no more labels can narrow {what}."
    return f"About {row['labels_to_halve']:,} more labelled {units} would halve {what}."


def _title(row: Row, subject: str = "") -> str:
    """What a row is about, with its group if it has one."""
    text = ", ".join(filter(None, [subject, row["by"] and f"{row['by']}: {row['group']}"]))
    return text[:1].upper() + text[1:]


def _points(named: Named) -> list[Point]:
    return [Point(label, r["value"], r["low"], r["high"]) for label, r in named[:MOST_DRAWN]]


def _shares(name: str, caption: str, named: Named) -> Figure:
    return charts.dots(name, caption, _points(named), SHARES)


def _accuracy_sentence(table: pl.DataFrame, target: str, subject: str) -> str:
    parts = []
    for metric in ("precision", "recall"):
        row = overall(table, target=target, metric=metric)
        parts.append(f"{metric} {stated(row) if row['low'] is not None else 'unknown'}")
    return f"{subject}: {' and '.join(parts)}."


def _accuracy_block(
    table: pl.DataFrame, source: str, question: str, finding: str, called: str
) -> Block:
    """Precision and recall side by side, for each target and group."""
    precision, recall = (table.filter(metric=m).to_dicts() for m in ("precision", "recall"))
    several = table["target"].n_unique() > 1
    names = [_title(row, row["target"] if several else "") or "All" for row in precision]
    figures = [
        _shares(
            f"{source}_{metric}",
            f"{metric.capitalize()}, with 95% intervals.",
            list(zip(names, rows, strict=True)),
        )
        for metric, rows in (("precision", precision), ("recall", recall))
    ]
    rows = [
        [name, stated(p), stated(r), f"{p['labelled']:,}"]
        for name, p, r in zip(names, precision, recall, strict=True)
    ]
    return Block(
        question,
        finding,
        figures,
        [Table(["", "Precision", "Recall", f"Labelled, of the {called}"], rows, "", source)],
        f"Precision is the share of the {called} that people confirmed. Recall is the share of "
        f"what people found that was {called}. Both are weighted to stand for the whole run.",
    )
