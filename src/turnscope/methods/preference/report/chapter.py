"""The analyses that ran, as one chapter of the report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from turnscope.methods.preference.analyse import OF_REPLIES, PreferenceAnalysis
from turnscope.methods.preference.battles import Account
from turnscope.methods.preference.part import Part
from turnscope.methods.preference.report import (
    battles,
    comparison,
    confounds,
    correctness,
    export,
    leaderboard,
    model,
    problems,
    repair,
    replies,
    scorers,
)
from turnscope.methods.preference.report.passage import REPLIES, VOTES, Passage, Scope
from turnscope.methods.preference.report.wording import slug
from turnscope.report.components import Block, Section
from turnscope.report.leads import Lead, Priority
from turnscope.report.page import Chapter
from turnscope.report.selection import linked, selections_of
from turnscope.report.wording import listing

FEW_CORPORA = 3  # with more, the comparison speaks for them among the findings
_OF_A_CORPUS: Mapping[str, Callable[[Any, Scope], Passage]] = {
    "scorers": scorers.present,
    "confounds": confounds.present,
    "covariates": repair.present_covariates,
    "problems": problems.present,
    "leaderboard": leaderboard.present,
    "model": model.present,
    "predictions": model.present_applied,
    "correctness": correctness.present,
    "repair": repair.present,
}
_OF_THE_RUN: Mapping[str, Callable[[Any], Passage]] = {
    "comparison": comparison.present,
    "export": export.present,
    "failures": replies.failures,
    "compliance": replies.compliance,
    "languages": replies.languages,
}
_HEADLINES = (
    *("comparison", "scorers", "predictions", "confounds", "covariates", "problems"),
    *(
        "leaderboard",
        "correctness",
        "repair",
        "export",
        "failures",
        "model",
        "compliance",
        "languages",
    ),
)
# The first headline of each of these is plain enough for the first screen, under this topic.
_ASKED_FOR = {
    "comparison": "Corpora",
    "predictions": "Predictions",
    "correctness": "Correctness",
    "export": "Export",
}
_VOTE_LIMITS = (
    "These are associations. A longer or better laid out answer may really be the better one, and "
    "holding the models fixed does not hold the quality of each answer fixed.",
    "Features come from rules on the text, and tokens are estimated from characters unless a file "
    "without text brings counts of its own.",
    "Each interval is a 95% interval on its own; only the p-values are corrected for the number of "
    "tests.",
)
_REPLY_LIMITS = (
    "In a battle, a side's replies count together, but for the history that a chosen and a "
    "rejected side share. In other logs the first reply is measured against the first prompt.",
    "The win rates here hold nothing fixed: a side that fails may be a weaker model in other ways.",
)


def chapter(analysis: PreferenceAnalysis, most_findings: int | None) -> Chapter:
    corpora = {corpus: _passages(analysis, corpus) for corpus in analysis.corpora}
    if most_findings is not None:  # an audit, of which nobody asked for weights
        for passages in corpora.values():
            if "repair" in passages:
                passages["repair"] = _with_warnings_in_place(passages["repair"])
    shared = {name: _OF_THE_RUN[name](part) for name, part in analysis.shared.items()}
    everything = [*corpora.values(), shared]
    in_opening = _HEADLINES if len(corpora) <= FEW_CORPORA else ("scorers", "problems")
    findings = [
        text
        for name in _HEADLINES
        for passages in everything
        if name in passages and (passages is shared or name in in_opening)
        for text in passages[name].headlines
        if text
    ]
    warnings = [text for found in everything for p in found.values() for text in p.warnings]
    if len(voters := analysis.model_fitted_to) > 1:
        warnings.append(f"The saved model was fitted to the votes of {listing(voters)} together.")
    sections = [section for section in _sections(analysis, corpora, shared) if section.blocks]
    leads = [lead for name in _HEADLINES for found in everything for lead in _leads(name, found)]
    warnings = [*analysis.notices, *warnings]
    return Chapter("preference", findings[:most_findings], warnings, sections, leads=leads)


def _leads(name: str, passages: Mapping[str, Passage]) -> Sequence[Lead]:
    if name not in passages:
        return []
    if name not in _ASKED_FOR:
        return passages[name].leads
    first = [text for text in passages[name].headlines if text][:1]
    return [Lead.of(VOTES, Priority.ASKED_FOR, text, _ASKED_FOR[name]) for text in first]


def _with_warnings_in_place(passage: Passage) -> Passage:
    """Beside its evidence, and not on the first screen."""
    first, *rest = passage.blocks
    block = replace(first, finding=" ".join([first.finding, *passage.warnings]))
    return replace(passage, blocks=[block, *rest], warnings=())


def _passages(analysis: PreferenceAnalysis, corpus: str) -> dict[str, Passage]:
    parts = analysis.corpora[corpus]
    account = _account(parts)
    scope = Scope(corpus, account.tallied)
    passages = {
        name: show(parts[name], scope) for name, show in _OF_A_CORPUS.items() if name in parts
    }
    passages["votes"] = battles.present(account, scope, joined=analysis.responses_joined)
    if len(analysis.corpora) == 1:
        return passages
    named = {name: _named(passage, corpus) for name, passage in passages.items()}
    if "scorers" in passages and sum("scorers" in own for own in analysis.corpora.values()) == 1:
        own = passages["scorers"]  # "the voters" can only be these
        leads = [replace(lead, section=_votes_of(corpus)) for lead in own.leads]
        named["scorers"] = replace(own, leads=leads)
    return named


def _named(passage: Passage, corpus: str) -> Passage:
    """Beside other corpora, sentences and figures say whose they are."""

    def said(texts: Iterable[str]) -> list[str]:
        return [linked(f"{corpus}: {text}", *selections_of(text)) for text in texts if text]

    def shown(block: Block) -> Block:
        figures = [replace(f, name=f"{f.name}_{slug(corpus)}") for f in block.figures]
        return replace(block, figures=figures)

    leads = [
        replace(lead, section=_votes_of(corpus), headline=f"{corpus}: {lead.headline}")
        for lead in passage.leads
    ]
    blocks = [*map(shown, passage.blocks)]
    return Passage(said(passage.headlines), blocks, said(passage.warnings), leads)


def _votes_of(corpus: str) -> str:
    return f"Votes of {corpus}"


def _sections(
    analysis: PreferenceAnalysis,
    corpora: Mapping[str, Mapping[str, Passage]],
    shared: Mapping[str, Passage],
) -> Iterator[Section]:
    def blocks(passages: Mapping[str, Passage], names: Iterable[str]) -> list[Block]:
        return [block for name in names if name in passages for block in passages[name].blocks]

    counts = [_account(parts).counts for parts in analysis.corpora.values()]
    styled = any(own["without_style"] < own["votes"] for own in counts)
    limits = _VOTE_LIMITS if styled else _VOTE_LIMITS[-1:]
    intro = "What the votes reward, who gains, and how to repair it."
    if len(corpora) == 1:
        (passages,) = corpora.values()
        names = [*_OF_A_CORPUS, "export", "votes"]
        yield Section(VOTES, intro, blocks({**passages, **shared}, names), limits)
    else:
        intro = "Each corpus's votes are analysed apart, and compared here."
        yield Section(VOTES, intro, blocks(shared, ["comparison", "export"]), limits)
        for corpus, passages in corpora.items():
            yield Section(_votes_of(corpus), "", blocks(passages, passages))
    yield Section(
        REPLIES,
        "Where replies fail, miss a request or change language.",
        blocks(shared, OF_REPLIES),
        _REPLY_LIMITS if corpora else ["Only the first reply of a conversation is measured."],
        [text for name in OF_REPLIES if name in shared for text in shared[name].headlines if text],
    )


def _account(parts: Mapping[str, Part]) -> Account:
    account = parts["votes"]
    assert isinstance(account, Account)
    return account
