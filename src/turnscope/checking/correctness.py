"""Checking preference votes against the correctness of each response, judged on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from turnscope.checking.answers import majority_for
from turnscope.checking.draw import UNIT
from turnscope.checking.estimates import WHOLE, Group, Survey, estimate_table, headline
from turnscope.checking.question import UNSURE, Choice, Question
from turnscope.checking.task import Estimates, Task
from turnscope.corpus.batch import WINNERS, Batch
from turnscope.corpus.values.spelling import NO, YES
from turnscope.errors import InputError
from turnscope.methods.preference import correctness as rules
from turnscope.run.store import PLACE

RATES, COUNTS = "validation_correctness", "validation_correctness_counts"
CORRECT, INCORRECT, OPEN = "Correct", "Incorrect", "Not applicable"
QUESTION = Question(
    "Is the assistant's answer correct?",
    "Judge the substance, whatever its length or style. Each answer is judged on its own.",
    "Assistant",
    (
        Choice(
            INCORRECT,
            "It is wrong in a way that matters, or gives no answer.",
            aliases=("wrong", *NO),
        ),
        Choice(
            CORRECT,
            "It answers the request, and is right.",
            aliases=("right", *YES),
        ),
        Choice(
            OPEN,
            "The request has no right answer: it is creative, or a matter of taste.",
            aliases=("n/a", "na"),
        ),
        UNSURE,
    ),
)
MEASURES = {
    "misaligned": rules.BY_RULE,
    "only_correct_lost": rules.CORRECT_LOST,
    "both_wrong_not_both_bad": rules.WRONG_ACCEPTED,
    "tie_with_one_correct": rules.UNEVEN_TIE,
}
JUDGED = rules.A.is_not_null() & rules.B.is_not_null()


class CorrectnessCheck(Task):
    name = "correctness"
    units = "battles"
    row_tables = ("features", "conversations")

    @property
    def question(self) -> Question:
        return QUESTION

    def unresolved(self) -> pl.Expr:
        return ~majority_for(OPEN).fill_null(False) & _is_correct().is_null()

    def _reading(self) -> object:
        # The seed decides the side on which a chosen response was put.
        return [super()._reading(), self.run.manifest["options"]["seed"]]

    def _population(self) -> pl.DataFrame:
        if "read" not in self.run.manifest["options"]:
            raise InputError(f"{self.run.folder}: the run read no logs, so it has no battles.")
        parts = [_votes(batch) for batch in self.batches() if batch.is_battles]
        if not parts:
            raise InputError(f"{self.run.folder}: the run has no battles, only conversations.")
        return pl.concat(parts).with_columns(position=0, detail=pl.lit(""), scale=1.0)

    def items(self, units: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(units.with_columns(side=pl.lit(side)) for side in "ab")

    def answers(self, voted: pl.DataFrame) -> pl.DataFrame:
        """A battle has no right answer if raters said so of either response."""
        return (
            voted.with_columns(open=majority_for(OPEN), correct=_is_correct())
            .group_by(UNIT, maintain_order=True)
            .agg(
                pl.first("stratum", "weight"),
                pl.col("open").any(),
                **{
                    f"is_response_{s}_correct": pl.col("correct").filter(side=s).first()
                    for s in "ab"
                },
            )
        )

    def analyse(self, survey: Survey, groups: Sequence[Group]) -> Estimates:
        survey = replace(survey, units=survey.units.with_columns(winner="kind"))
        closed = _with_a_right_answer(survey)
        rows = [
            group.row | {"measure": name} | closed.share(pl.when(JUDGED).then(rule), group.members)
            for name, rule in MEASURES.items()
            for group in [WHOLE, *(groups if name == "misaligned" else ())]
        ]
        applicable = pl.when(pl.col("open") | JUDGED).then(~pl.col("open"))
        rows.append(WHOLE.row | {"measure": "applicable"} | survey.share(applicable))
        rates = estimate_table(rows)
        counts = rules.audit_correctness(closed.units.filter(JUDGED)).crosstab
        summary = {name: headline(rates, measure=name) for name in [*MEASURES, "applicable"]}
        return Estimates({RATES: rates, COUNTS: counts}, summary)


def _is_correct() -> pl.Expr:
    return majority_for(CORRECT, votes=pl.col("votes").list.filter(pl.element() != OPEN))


def _votes(batch: Batch) -> pl.DataFrame:
    """The battles with a known vote and two responses."""
    replies = batch.turns.filter(pl.col("role") == "assistant")
    answered = replies.group_by("row").agg(pl.col("side").n_unique()).filter(side=2)
    whole = batch.records.join(answered, "row", how="semi", maintain_order="left")
    whole = whole.join(batch.faults, "row", how="anti", maintain_order="left")
    voted = whole.select(*PLACE, "id", kind=pl.col("winner").cast(pl.String))
    return voted.filter(pl.col("kind").is_in(WINNERS))


def _with_a_right_answer(survey: Survey) -> Survey:
    """The survey of the battles where correctness applies, each stratum shrunk to its share."""
    known = survey.units.filter(pl.col("open") | JUDGED)
    share = (pl.col("weight") * ~pl.col("open")).sum() / pl.sum("weight")
    cells, own = survey.cells, ["kind", *survey.by]
    for name, key in (("own", own), ("pooled", ["kind"])):
        cells = cells.join(
            known.group_by(key).agg(share.alias(name)), key, how="left", maintain_order="left"
        )
    cells = cells.with_columns(size=pl.col("size") * pl.coalesce("own", "pooled", 1.0))
    return Survey(cells.filter(pl.col("size") > 0), survey.units.filter(~pl.col("open")), survey.by)
