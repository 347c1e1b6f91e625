"""Checking a yes/no or category measure, on turns or on whole conversations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from turnscope.checking.answers import VOTES, majority_for
from turnscope.checking.estimates import WHOLE, Group, Survey, estimate_table, headline, scores_of
from turnscope.checking.prevalence import FLAGGED, JUDGED, reply_strata
from turnscope.checking.question import NO, UNSURE, YES, Choice, Question
from turnscope.checking.task import Estimates, Task
from turnscope.corpus.values import spelling
from turnscope.methods.measures.definition import UNITS, Described, is_subject
from turnscope.run.store import PLACE

OTHER = "other"
_SPELLINGS = {YES: spelling.YES, NO: spelling.NO}


@dataclass(frozen=True)
class MeasureCheck(Task):
    measure: Described

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def units(self) -> str:
        return UNITS[self.measure.on]

    @property
    def row_tables(self) -> tuple[str, ...]:
        return ("measures",)

    @property
    def is_yes_no(self) -> bool:
        return self.measure.type == "yes/no"

    @cached_property
    def categories(self) -> list[str]:
        """Those that the run gave, and those that a judge could have given."""
        offered = self.run.manifest["options"]["measures"][self.name].get("answers") or ()
        return list(dict.fromkeys([*offered, *self.measure.categories]))

    @cached_property
    def question(self) -> Question:
        about, words = self.measure.about, self.name.replace("_", " ")
        subject = "turn" if self.measure.is_on_turns else "conversation"
        guidance = "Judge what is meant, in any language, and not which words appear."
        if "?" in about or self.measure.kind == "ask":
            text = about
        elif not self.is_yes_no:
            text, guidance = f"Which {words} fits this {subject}?", f"{about} {guidance}".strip()
        elif about:
            text = f"Is this true of this {subject}? {about}"
        else:
            text = f"Does “{words}” describe this {subject}?"
        labels = [NO, YES] if self.is_yes_no else self.categories
        choices = [Choice(label, "", aliases=_SPELLINGS.get(label, ())) for label in labels]
        taken = set(map(spelling.label_key, labels))
        if not taken & {OTHER, YES}:
            choices.append(Choice(OTHER, "None of these fits."))
        if spelling.label_key(UNSURE.label) not in taken:
            choices.append(UNSURE)
        return Question(text, guidance, self.measure.on if subject == "turn" else "", (*choices,))

    def unresolved(self) -> pl.Expr:
        return self.majority(self.question.choices[0].label).is_null()

    def majority(self, label: str) -> pl.Expr:
        """Null where no label has more than half of the votes."""
        counts = VOTES.list.eval(pl.element().unique_counts())
        is_settled = 2 * counts.list.max() > VOTES.list.len()
        return pl.when(is_settled).then(majority_for(label))

    def _population(self) -> pl.DataFrame:
        """The units with a value. Where a judge was asked, also those that it did not answer."""
        name, on = self.name, self.measure.on
        if on == "conversation":
            rows = self.run.rows("measures").filter(pl.col("turns") > 0).with_columns(position=0)
        else:
            rows = self.run.rows("turns").filter(is_subject(on))
        columns, value = rows.collect_schema(), pl.col(name)

        def detail(suffix: str, default: pl.Expr) -> pl.Expr:
            column = f"{name}_{suffix}"
            is_own = column in columns and column not in self.run.manifest["options"]["measures"]
            return pl.col(column) if is_own else default

        unanswered = detail("status", pl.lit(None)).cast(pl.String)
        units = rows.select(
            *PLACE,
            "id",
            "position",
            status=pl.when(value.is_not_null()).then(pl.lit("ok")).otherwise(unanswered),
            flagged=value if self.is_yes_no else value.is_not_null(),
            label=pl.lit("") if self.is_yes_no else value,
            score=detail("score", pl.lit(None)).cast(pl.Float64),
            screen_score=detail("screen_score", pl.lit(None)).cast(pl.Float64),
            inclusion_probability=detail("inclusion_probability", pl.lit(1.0)).fill_null(1.0),
        )
        return reply_strata(units.drop_nulls("status").collect())

    def analyse(self, survey: Survey, groups: Sequence[Group]) -> Estimates:
        if self.is_yes_no:
            called = {YES: FLAGGED}
        else:
            labels = [c.label for c in self.question.choices if c is not UNSURE]
            called = {label: FLAGGED & (pl.col("detail") == label) for label in labels}
        rates, scores = [], []
        for label, is_called in called.items():
            outcome = self.majority(label)
            rates += [
                group.row
                | {"measure": self.name, "label": label}
                | {"measured_rate": survey.machine_rate(is_called, group.members & JUDGED)}
                | survey.share(outcome, group.members)
                for group in [WHOLE, *groups]
            ]
            compared = [WHOLE, *groups] if self.is_yes_no else [WHOLE]
            scores += survey.accuracy(label, outcome, is_called, compared, JUDGED)
        shares, accuracy = estimate_table(rates), estimate_table(scores)
        figures = {
            label: {"rate": headline(shares, measure=self.name, label=label)}
            | scores_of(accuracy, label)
            for label in called
        }
        tables = {f"validation_{self.name}": accuracy, f"validation_{self.name}_rates": shares}
        return Estimates(tables, figures[YES] if self.is_yes_no else {"categories": figures})
