"""Run the planned analyses. Votes are analysed corpus by corpus, and never pooled."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import Any, TypeVar

import polars as pl
from threadpoolctl import threadpool_limits

from turnscope.errors import NotApplicableError
from turnscope.methods.preference import evaluation, model_file, replies
from turnscope.methods.preference.battles import IDENTITY, Account, Battles, account
from turnscope.methods.preference.comparison import compare
from turnscope.methods.preference.confounds import find_confounds
from turnscope.methods.preference.contrasts import covariate_name
from turnscope.methods.preference.correctness import against_labels
from turnscope.methods.preference.covariates import check_covariates
from turnscope.methods.preference.export import TrainingExport, export_for_training, export_weighted
from turnscope.methods.preference.leaderboard import leaderboard
from turnscope.methods.preference.measure import BATTLES, REPLIES
from turnscope.methods.preference.part import Part, with_corpus
from turnscope.methods.preference.plan import Plan
from turnscope.methods.preference.problems import Problems, find_problems
from turnscope.methods.preference.repair import Repair, by_record, repair
from turnscope.methods.preference.scorers.audit import Scorers, audit_scorers
from turnscope.methods.preference.scorers.verdicts import Voted, read_verdicts
from turnscope.methods.preference.votes import Votes
from turnscope.run.method import Analysis
from turnscope.run.workspace import Workspace

AT_ONCE = 2  # analyses; each holds copies of the contrasts
OF_REPLIES = ("failures", "compliance", "languages")
_OF_VOTERS = ("problems", "scorers", "repair")  # not asked of a corpus that is a scorer
_SKIPPED_AS = {"model": "preference_model", "failures": "failure_modes"}  # clear out of context

Outcome = Part | str  # what an analysis gave, or why it was skipped
P = TypeVar("P", bound=Part)


@dataclass(frozen=True)
class PreferenceAnalysis(Analysis):
    corpora: Mapping[str, Mapping[str, Part]] = field(default_factory=dict)  # those with battles
    shared: Mapping[str, Part] = field(default_factory=dict)  # the analyses of the whole run
    notices: Sequence[str] = ()  # what had to be guessed to read the side tables
    responses_joined: bool = False
    model_fitted_to: Collection[str] = ()  # the corpora behind --save-model


def analyse(plan: Plan, work: Workspace) -> PreferenceAnalysis:
    analyses = Analyses(plan, work)
    corpora, shared = analyses.run()
    skipped = _reasons(corpora, shared)
    if not any(
        isinstance(o, Part) for found in (shared, *corpora.values()) for o in found.values()
    ):
        reasons = "; ".join(dict.fromkeys(skipped.values()))
        raise NotApplicableError(f"No preference analysis fits: {reasons}.")
    analyses.write_rows(corpora, shared.get("export"))

    parts = {
        corpus: {**_ran(corpora[corpus]), "votes": account(battles)}
        for corpus, battles in analyses.battles.items()
    }
    ran = {name for found in (*parts.values(), _ran(shared)) for name in found}
    unmet = [f"{flag}: {skipped[name]}." for name, flag in plan.required.items() if name not in ran]
    audited = _each(corpora, "scorers", Scorers).values()
    for scorer in plan.scorers:
        reasons_why = [found.unusable.get(scorer.name) for found in audited]
        if reasons_why and all(reasons_why):
            unmet.append(f"--scorer {scorer.name}: {reasons_why[0]}.")
    pieces = {
        corpus: {piece: why for part in found.values() for piece, why in part.skipped().items()}
        for corpus, found in parts.items()
    }
    return PreferenceAnalysis(
        "preference",
        tables=_tables(parts, _ran(shared)),
        summary=_summary(parts, _ran(shared), first=next(iter(analyses.voters), None)),
        skipped={_SKIPPED_AS.get(name, name): why for name, why in skipped.items()}
        | _reasons(pieces, {}),
        provenance={"responses": list(plan.responses_files)} if plan.responses_files else {},
        incomplete=" ".join(unmet) or None,
        corpora=parts,
        shared=_ran(shared),
        notices=plan.warnings,
        responses_joined=plan.responses is not None,
        model_fitted_to=[*analyses.voters] if plan.save_model and "model" in ran else (),
    )


@dataclass(frozen=True)
class Analyses:
    """A method for each analysis. It raises NotApplicableError where the input will not do."""

    plan: Plan
    work: Workspace
    _models: dict[str, evaluation.Evaluation] = field(default_factory=dict)
    _model_lock: Lock = field(default_factory=Lock)

    def run(self) -> tuple[dict[str, dict[str, Outcome]], dict[str, Outcome]]:
        """What each planned analysis gave: per corpus for votes, and once for the rest."""
        corpora: dict[str, dict[str, Outcome]] = {corpus: {} for corpus in self.battles}
        shared: dict[str, Outcome] = {}
        tasks: list[tuple[dict[str, Outcome], str, Callable[[], Part]]] = []
        for name in self.plan.analyses:
            if name in OF_REPLIES:
                tasks.append((shared, name, getattr(self, name)))
            elif not self.battles:
                shared[name] = "the logs hold no battles"
            else:
                for corpus, battles in (
                    self.voters if name in _OF_VOTERS else self.battles
                ).items():
                    tasks.append((corpora[corpus], name, partial(getattr(self, name), battles)))

        settings = self.work.settings
        threads = min(settings.workers or AT_ONCE, AT_ONCE) if self.battles else 1
        # The matrices are narrow, so threads within BLAS would only wait, and move the last digits.
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
            outcomes = pool.map(_attempt, [task for *_, task in tasks])
            for done, (found, name, _) in enumerate(tasks):
                settings.progress("Analysing preference", done, len(tasks))
                found[name] = next(outcomes)
            shared |= self._after(corpora)
        return corpora, shared

    def _after(self, corpora: Mapping[str, Mapping[str, Outcome]]) -> dict[str, Outcome]:
        """What builds on the results of every corpus."""
        found: dict[str, Outcome] = {}
        if len(self.battles) > 1 and not {"confounds", "leaderboard"}.isdisjoint(
            self.plan.analyses
        ):
            scorers = self.battles.keys() - self.voters.keys()
            with_ratings = "leaderboard" in self.plan.analyses
            found["comparison"] = _attempt(
                partial(compare, self.battles, scorers, with_ratings=with_ratings)
            )
        if self.plan.save_model and _each(corpora, "model", Part).keys() & self.voters:
            votes = pl.concat(battles.counted.frame for battles in self.voters.values())
            examples = evaluation.examples(Votes(votes), self.work.settings.seed)
            model_file.save(examples.train(), self.plan.save_model)
        if self.plan.export:
            found["export"] = _attempt(partial(self._export, corpora))
        return found

    def confounds(self, battles: Battles) -> Part:
        return find_confounds(battles.votes, self._groups(several=len(self.battles) > 1))

    def leaderboard(self, battles: Battles) -> Part:
        return leaderboard(battles.votes)

    def model(self, battles: Battles) -> evaluation.Evaluation:
        with self._model_lock:  # the scorers want it too, and it is the costliest analysis
            if battles.corpus not in self._models:
                data = evaluation.examples(battles.votes, self.work.settings.seed)
                self._models[battles.corpus] = evaluation.cross_validate(data)
            return self._models[battles.corpus]

    def scorers(self, battles: Battles) -> Part:
        voted, style = Voted.of(battles), None
        with suppress(NotApplicableError):
            style = self.model(battles)
        given = self.work.logs.options.get("alias") or {}
        aliases = {old.strip().lower(): new for old, new in given.items()}
        verdicts = [read_verdicts(own, voted, self.battles, aliases) for own in self.plan.scorers]
        return audit_scorers(voted, verdicts, style)

    def problems(self, battles: Battles) -> Part:
        return find_problems(battles)

    def covariates(self, battles: Battles) -> Part:
        return check_covariates(battles.votes)

    def predictions(self, battles: Battles) -> Part:
        assert self.plan.predictor
        return evaluation.apply(self.plan.predictor, battles)

    def correctness(self, battles: Battles) -> Part:
        votes = battles.votes.frame
        if self.plan.labels is None:
            raise NotApplicableError("no labels were given (--correctness FILE)")
        everywhere = pl.concat(b.counted.frame.select("id", "pair") for b in self.battles.values())
        return against_labels(self.plan.labels, battles.records, votes, everywhere)

    def repair(self, battles: Battles) -> Part:
        return repair(battles.votes, battles.spread, self.work.settings.seed)

    def failures(self) -> Part:
        return replies.find_failures(*self._of_replies)

    def compliance(self) -> Part:
        return replies.find_compliance(*self._of_replies)

    def languages(self) -> Part:
        measured = self._of_replies
        if not self.plan.language:
            raise NotApplicableError("--no-language was given")
        return replies.find_languages(*measured)

    def _export(self, corpora: Mapping[str, Mapping[str, Outcome]]) -> Part:
        assert self.plan.export
        problems = _each(corpora, "problems", Problems)
        if self.plan.export_as != "source":
            return export_for_training(self.work, self.plan, [*self.voters.values()], problems)
        if why := _reasons(corpora, {}).get("repair"):
            raise NotApplicableError(why)
        weights = pl.concat(self._weights(corpora))
        return export_weighted(self.work.logs, weights, [*problems.values()], self.plan.export)

    def write_rows(
        self, corpora: Mapping[str, Mapping[str, Outcome]], export: Outcome | None
    ) -> None:
        audits = (a for found in _each(corpora, "scorers", Scorers).values() for a in found.audits)
        verdicts, rank = [audit.rows for audit in audits], "disagreement_rank"
        groups = self._groups(several=False)
        tables = {
            "battles": [battles.rows(groups) for battles in self.battles.values()],
            "problems": [found.rows for found in _each(corpora, "problems", Problems).values()],
            "verdicts": verdicts,
            "disagreements": [rows.drop_nulls(rank).sort(rank) for rows in verdicts],
            "export": [export.rows] if isinstance(export, TrainingExport) else [],
            "weights": self._weights(corpora),
            "predictions": [
                a.rows for a in _each(corpora, "predictions", evaluation.Applied).values()
            ],
        }
        for name, frames in tables.items():
            if frames:
                self.work.write_rows(name, frames)
        if set(OF_REPLIES) & set(self.plan.analyses) and self._has_replies:
            parts = map(self.work.copies.shared.drop_from, self.work.parts(REPLIES))
            checks = (replies.as_rows(part, groups) for part in parts)
            self.work.write_rows("reply_checks", checks)

    def _weights(self, corpora: Mapping[str, Mapping[str, Outcome]]) -> list[pl.DataFrame]:
        weights = []
        for corpus, repaired in _each(corpora, "repair", Repair).items():
            battles = self.battles[corpus]
            rows = battles.records.select(IDENTITY).hstack(by_record(repaired, battles))
            weights.append(rows.filter(battles.records["readable"]))
        return weights

    @cached_property
    def battles(self) -> dict[str, Battles]:
        records = self.work.staged(BATTLES).collect()
        if records.is_empty():
            return {}
        covariates = tuple(map(covariate_name, self.plan.covariates))
        several = records["corpus"].n_unique() > 1
        corpora = records.partition_by("corpus") if several else [records]
        return {own["corpus"][0]: Battles.of(own, covariates) for own in corpora}

    @property
    def voters(self) -> dict[str, Battles]:
        scorers = {scorer.name for scorer in self.plan.scorers if scorer.kind == "corpus"}
        return {corpus: own for corpus, own in self.battles.items() if corpus not in scorers}

    @property
    def _has_replies(self) -> bool:
        return not self.work.staged(REPLIES).head(1).collect().is_empty()

    @cached_property
    def _of_replies(self) -> tuple[replies.Replies, dict[str, Votes], list[str]]:
        if not self._has_replies:
            raise NotApplicableError("the input has no text of replies")
        staged = self.work.copies.shared.drop_from(self.work.staged(REPLIES))
        measured = replies.Replies.collect(staged, self.work.settings.groups)
        votes = {corpus: battles.counted for corpus, battles in self.battles.items()}
        return measured, votes, self._groups(several=measured.frame["corpus"].n_unique() > 1)

    def _groups(self, *, several: bool) -> list[str]:
        """What to break results down by. Models have tables of their own."""
        names = [name for name in self.work.settings.groups if name not in ("model", "corpus")]
        return ["corpus", *names] if several else names


def _attempt(analysis: Callable[[], Part]) -> Outcome:
    try:
        return analysis()
    except NotApplicableError as reason:
        return str(reason)


def _ran(outcomes: Mapping[str, Outcome]) -> dict[str, Part]:
    return {name: found for name, found in outcomes.items() if isinstance(found, Part)}


def _each(corpora: Mapping[str, Mapping[str, Outcome]], name: str, kind: type[P]) -> dict[str, P]:
    """One analysis, in the corpora for which it ran."""
    return {c: part for c, found in corpora.items() if isinstance(part := found.get(name), kind)}


def _reasons(
    corpora: Mapping[str, Mapping[str, Outcome]], shared: Mapping[str, Outcome]
) -> dict[str, str]:
    """Why each analysis was skipped, and in which corpora unless it is the same in all."""
    reasons = {}
    for name in dict.fromkeys(name for found in corpora.values() for name in found):
        why = {c: text for c, found in corpora.items() if isinstance(text := found.get(name), str)}
        if len(why) == len(corpora) and len(set(why.values())) == 1:
            reasons[name] = next(iter(why.values()))
        elif why:
            reasons[name] = "; ".join(f"in {corpus}, {text}" for corpus, text in why.items())
    return reasons | {name: why for name, why in shared.items() if isinstance(why, str)}


def _tables(
    corpora: Mapping[str, Mapping[str, Part]], shared: Mapping[str, Part]
) -> dict[str, pl.DataFrame]:
    by_name: dict[str, dict[str, pl.DataFrame]] = {}
    for corpus, parts in corpora.items():
        for name, table in (item for part in parts.values() for item in part.tables().items()):
            if table is not None:
                by_name.setdefault(name, {})[corpus] = table
    tables = {name: with_corpus(own, several=len(corpora) > 1) for name, own in by_name.items()}
    if accounts := _each(corpora, "votes", Account):
        counts = [{"corpus": corpus, **own.counts} for corpus, own in accounts.items()]
        tables["votes"] = pl.DataFrame(counts)
    whole = (item for part in shared.values() for item in part.tables().items())
    return tables | {name: table for name, table in whole if table is not None}


def _summary(
    corpora: Mapping[str, Mapping[str, Part]], shared: Mapping[str, Part], first: str | None
) -> dict[str, Any]:
    """The first voters' figures stand at the top. With several corpora, `corpora` has each's."""
    each = {
        c: {name: part.summary() for name, part in parts.items()} for c, parts in corpora.items()
    }
    summary: dict[str, Any] = {} if first is None else dict(each[first])
    summary |= {name: part.summary() for name, part in shared.items()}
    if "export" in summary and "repair" in summary:
        summary["repair"] = {**summary["repair"], "exported": summary["export"]["exported"]}
    return summary | {"corpus": first, "corpora": each} if len(each) > 1 else summary
