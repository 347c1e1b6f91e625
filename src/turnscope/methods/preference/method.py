"""Preference as a method of a run."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.logs import Logs
from turnscope.methods.preference import columns, model_file, responses
from turnscope.methods.preference.analyse import PreferenceAnalysis, analyse
from turnscope.methods.preference.measure import measure
from turnscope.methods.preference.options import DECLARATION, PreferenceOptions
from turnscope.methods.preference.pairs import SYSTEM_COLUMNS
from turnscope.methods.preference.plan import Plan, make_plan
from turnscope.methods.preference.report.chapter import chapter
from turnscope.methods.preference.scorers import sources
from turnscope.report.page import Chapter
from turnscope.run.copies import Which
from turnscope.run.method import Method
from turnscope.run.options import Settings
from turnscope.run.pipeline import library_function
from turnscope.run.result import LogsResult, rows, table
from turnscope.run.workspace import Workspace


class PreferenceResult(LogsResult):
    """What the votes reward. An analysis that was skipped has no frames; see `skipped`."""

    votes = table("votes")
    confounds = table("confounds")
    confounds_by = table("confounds_by")
    leaderboard = table("leaderboard")
    style = table("style")
    moves = table("moves")
    preference_model = table("preference_model")
    preference_calibration = table("preference_calibration")
    predictions = rows("predictions")
    applied_model = table("applied_model")
    failures = table("failures")
    failures_by = table("failures_by")
    failure_votes = table("failure_votes")
    compliance = table("compliance")
    compliance_by = table("compliance_by")
    compliance_votes = table("compliance_votes")
    compliance_lengths = table("compliance_lengths")
    languages = table("languages")
    language_replies = table("language_replies")
    language_replies_by = table("language_replies_by")
    language_votes = table("language_votes")
    correctness = table("correctness")
    correctness_rates = table("correctness_rates")
    repair = table("repair")
    repair_check = table("repair_check")
    weights = rows("weights")
    covariates = table("covariates")
    problems = table("problems")
    problem_pairs = rows("problems")
    scorers = table("scorers")
    scorer_coverage = table("scorer_coverage")
    scorer_gaps = table("scorer_gaps")
    scorer_leaderboard = table("scorer_leaderboard")
    verdicts = rows("verdicts")
    disagreements = rows("disagreements")
    corpus_shares = table("corpus_shares")
    corpus_gaps = table("corpus_gaps")
    corpus_moves = table("corpus_moves")
    export = table("export")
    balance = table("balance")


@dataclass(frozen=True)
class Preference(Method[PreferenceAnalysis]):
    planned: Plan
    most_findings: int | None = None
    name = "preference"
    result = PreferenceResult

    @classmethod
    def plan(cls, logs: Logs, settings: Settings, options: PreferenceOptions) -> Self:
        return cls(make_plan(logs, options))

    @classmethod
    def plan_in_audit(cls, logs: Logs, settings: Settings, options: PreferenceOptions) -> Self:
        return cls(make_plan(logs, options), most_findings=4)

    def options(self) -> Mapping[str, Any]:
        plan = self.planned
        tables = {"correctness": plan.labels}
        tables |= {f"scorer_{scorer.name}": scorer.cells for scorer in plan.scorers}
        texts = {name: table.write_csv() for name, table in tables.items() if table is not None}
        if plan.predictor:
            texts["model"] = model_file.as_json(plan.predictor)
        digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
        if plan.responses is not None:
            digests["responses"] = responses.digest(plan.responses)
        return {
            "analyses": plan.analyses,
            "covariates": plan.covariates,
            "scorers": {s.name: {"kind": s.kind, "model": s.own_model} for s in plan.scorers},
            "export_as": plan.export_as if plan.export else None,
            "balance": plan.balance,
            "all_evaluations": plan.all_evaluations,
            "language": plan.language,
            "phrases_sha256": plan.phrases and plan.phrases.digest,
            **{f"{name}_sha256": digest for name, digest in digests.items()},
        }

    def source_columns(self) -> Sequence[str]:
        plan = self.planned
        wanted = ["evaluation_order", *columns.covariate_columns(plan.covariates)]
        if plan.has_battles:
            wanted += [*SYSTEM_COLUMNS, *columns.VOTER_COLUMNS]
        if plan.has_vote_files:
            wanted += columns.vote_columns()
        return wanted + [c for scorer in plan.scorers for c in sources.source_columns(scorer.name)]

    def copies(self) -> Which:
        return "shared"

    def measure(self, batch: Batch) -> Mapping[str, pl.DataFrame]:
        return measure(batch, self.planned)

    def conclude(self, work: Workspace) -> PreferenceAnalysis:
        return analyse(self.planned, work)

    def report(self, analysis: PreferenceAnalysis) -> Chapter:
        return chapter(analysis, self.most_findings)


METHOD = Preference
preference: Callable[..., PreferenceResult] = library_function(
    DECLARATION.command,
    Preference,
    """An analysis that the input cannot support is in the result's `skipped`, with the reason.""",
)
