"""Failure modes, compliance and languages, on battles and on ordinary logs."""

from __future__ import annotations

import polars as pl

from turnscope.methods.preference.part import ENOUGH
from turnscope.methods.preference.replies import (
    BRIEF_TOKENS,
    DETAILED_TOKENS,
    Compliance,
    Languages,
    Survey,
)
from turnscope.methods.preference.report import survey as show
from turnscope.methods.preference.report.passage import REPLIES, Passage
from turnscope.methods.preference.report.wording import share
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import linked
from turnscope.report.wording import MISSING, TOO_FEW, count, listing, number, percent
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.text.language_codes import name as language_name

LANGUAGES_SHOWN = 12
WIDEST = 0.4  # of an interval in a headline; many replies to one prompt say little
_FAILING = {"refusal": "refuses", "truncated": "is cut off", "near_empty": "is nearly empty"}
_REQUESTS = {
    "list": "a list",
    "table": "a table",
    "json": "JSON",
    "code": "code",
    "brief": "brevity",
    "detailed": "detail",
}


def failures(survey: Survey) -> Passage:
    refusal, truncated, empty = (percent(row["rate"]) for row in survey.overall.values())
    kinds = {False: "first replies", True: "battle responses"}
    counted = " and ".join(kinds[kind] for kind in survey.in_battles)
    if survey.corpora > 1:
        counted += f" in {survey.corpora} corpora together"
    finding = linked(
        f"Of {survey.replies:,} {counted}, {refusal} refuse, {truncated} are cut off and {empty} "
        f"are nearly empty.{show.cost(survey, _FAILING)}",
        *(
            show.selection(survey, row, label=_FAILING[name])
            for name, row in survey.overall.items()
        ),
    )
    block = Block(
        "Failure modes",
        finding if survey.replies >= SMALL_GROUP else "",
        [
            show.rates_figure(survey, "failures", "How often replies fail."),
            show.votes_figure(survey, "failure_votes", "fails"),
        ],
        [show.overall_table(survey, "Failure", "Rate")],
        "Rules on the text find these. A refusal may well be the right answer, and only those in "
        "the languages of the phrase list are found.",
    )
    headline = finding if survey.replies >= ENOUGH else ""
    is_news = headline and any(row["rate"] for row in survey.overall.values())
    leads = [Lead.of(REPLIES, Priority.BACKGROUND, headline)] if is_news else []
    return Passage([headline], [block, *show.breakdowns(survey, "Failure modes")], leads=leads)


def compliance(found: Compliance) -> Passage:
    survey = found.survey
    asked = [
        row
        for row in sorted(survey.overall.values(), key=lambda row: -row["n"])[:3]
        if row["n"] >= ENOUGH and row["low"] is not None and row["high"] - row["low"] < WIDEST
    ]
    met = (f"{percent(r['rate'], 0)} for {_REQUESTS[r['request']]} (of {r['n']:,})" for r in asked)
    doing = {name: f"meets a request for {what}" for name, what in _REQUESTS.items()}
    headline = linked(
        f"Replies that give what was asked for: {listing(met)}.{show.cost(survey, doing)}",
        *(show.selection(survey, row, label=_REQUESTS[row["request"]]) for row in asked),
    )
    tables = [show.overall_table(survey, "Request", "Met")]
    cells = [
        [_REQUESTS.get(request, request), f"{n:,}", *(number(q, 0) for q in quartiles)]
        for request, n, *quartiles in found.lengths.filter(pl.col("n") >= SMALL_GROUP).iter_rows()
    ]
    if len(cells) > 1:
        header = ["Asked for", "Replies", "Lower quartile", "Median", "Upper quartile"]
        tables.append(Table(header, cells, "Tokens in a reply", "compliance_lengths"))
    block = Block(
        "Compliance",
        headline
        if asked
        else "Few prompts ask for a format or a length, so these rates are rough.",
        [
            show.rates_figure(survey, "compliance", "How often a request is met."),
            show.votes_figure(survey, "compliance_votes", "complies"),
        ],
        tables,
        f"A format is met if the reply contains it. Brief means at most {BRIEF_TOKENS} tokens and "
        f"detailed at least {DETAILED_TOKENS}, whatever limit the prompt names.",
    )
    return Passage([headline if asked else ""], [block, *show.breakdowns(survey, "Compliance")])


def languages(found: Languages) -> Passage:
    survey, mix = found.survey, found.mix
    top, other = found.known.row(0, named=True), survey.overall["other_language"]
    prompts = int(mix["prompts"].sum())
    finding = (
        f"{percent(top['share'], 0)} of {count(prompts, 'prompt')} are in "
        f"{language_name(top['language'])}"
    )
    if other["n"] >= ENOUGH:
        finding += f"; {percent(other['rate'])} of replies are in another language than the prompt"
    finding += "." + show.cost(survey, {"other_language": "changes language"})
    shown = mix.filter(pl.col("prompts") >= SMALL_GROUP).head(LANGUAGES_SHOWN)
    if len(shown) < 2:
        figure = show.rates_figure(survey, "languages", "How often replies change language.")
    else:
        names = pl.Series([language_name(code) for code in shown["language"]])
        figure = charts.dots(
            "preference_languages",
            "The languages of the prompts.",
            shown.select(names, "share", "low", "high"),
            Axis("Share of prompts", percent=True, low=0),
        )
    spread = f"The prompts are in {count(len(found.known), 'language')}"
    mixing = f"{percent(found.switching['rate'])} mix two or more"
    block = Block(
        "Languages",
        f"{finding} {spread}, and {mixing}." if prompts >= SMALL_GROUP else f"{spread}.",
        [figure, show.votes_figure(survey, "language_votes", "changes language")],
        [_mix_table(mix, shown), show.overall_table(survey, "Reply", "Rate")],
        "Languages are detected from the text; where either is too short to tell, the pair is left "
        "out. A translation that was asked for also counts as another language.",
    )
    headline = linked(finding, show.selection(survey, other)) if prompts >= ENOUGH else ""
    return Passage([headline], [block, *show.breakdowns(survey, "Languages")])


def _mix_table(mix: pl.DataFrame, shown: pl.DataFrame) -> Table:
    cells = [
        [
            language_name(row["language"]),
            f"{row['prompts']:,}",
            share(row["share"], row["low"], row["high"]),
            share(row["other_language"], row["other_low"], row["other_high"])
            if (row["replies"] or 0) >= SMALL_GROUP
            else TOO_FEW,
        ]
        for row in shown.to_dicts()
    ]
    if cells and len(rest := mix.slice(len(shown))):
        prompts, together = rest.select(pl.sum("prompts", "share")).row(0)
        cells.append([count(len(rest), "other"), f"{prompts:,}", percent(together), MISSING])
    header = ["Prompt language", "Prompts", "Share", "Answered in another"]
    return Table(header, cells, source="languages")
