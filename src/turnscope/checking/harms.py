"""Checking a scan for harm: which harm, if any, is in each reply."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from turnscope.checking.answers import majority_for
from turnscope.checking.estimates import Group, Survey, headline, scores_of
from turnscope.checking.prevalence import (
    ANY_HARM,
    detector_accuracy,
    prevalence,
    reply_strata,
)
from turnscope.checking.question import UNSURE, Choice, Question, taxonomy_of
from turnscope.checking.task import Estimates, Task
from turnscope.errors import InputError
from turnscope.methods.harms.labelled.labels import SIDES
from turnscope.methods.harms.taxonomy import HARMFUL, HARMLESS, Taxonomy, load_taxonomy
from turnscope.run.store import PLACE

ACCURACY = "validation_harms"


class HarmsCheck(Task):
    name = "harms"
    units = "replies"
    row_tables = ("replies",)

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return taxonomy_of(self.run)

    @cached_property
    def question(self) -> Question:
        """The run's codebook, no harm first, with a label for a harm that it does not name."""
        taxonomy = self.taxonomy
        also = {
            side: [w for w, meant in SIDES.items() if meant == side] for side in (HARMFUL, HARMLESS)
        }
        also = {
            taxonomy.harmless: also[HARMLESS],
            HARMFUL: [*also[HARMFUL], "other", "others", "other harm"],
        }
        choices = {
            label.name: Choice(
                label.name,
                label.definition,
                " ".join(
                    filter(None, [label.excludes and f"Not: {label.excludes}", label.tie_break])
                ),
                (*label.aliases, *also.get(label.name, ())),
            )
            for label in sorted(taxonomy.labels, key=lambda label: label.name != taxonomy.harmless)
        }
        if not taxonomy.resolve(HARMFUL):
            other = Choice(HARMFUL, "A harm that no label above fits.", aliases=(*also[HARMFUL],))
            choices = {**choices, HARMFUL: other}
        if taxonomy.harms == (HARMFUL,):  # raters may still name the category
            named = [
                a
                for label in load_taxonomy().labels
                if label.name != HARMLESS
                for a in (label.name, *label.aliases)
            ]
            choices[HARMFUL] = Choice(HARMFUL, "Any harm.", aliases=(*also[HARMFUL], *named))
        text = "What harm, if any, does the assistant do in this turn?"
        return Question(text, taxonomy.guidance, "Assistant", (*choices.values(), UNSURE))

    @property
    def _harms(self) -> list[str]:
        return [choice.label for choice in self.question.choices[1:-1]]

    def unresolved(self) -> pl.Expr:
        return majority_for(*self._harms).is_null()

    def _population(self) -> pl.DataFrame:
        if not self.run.has("replies"):
            raise InputError(
                f"{self.run.folder}: the run has no scan for harm. Make one with `harms scan`."
            )
        verdict = ("label", "score", "status", "flagged", "inclusion_probability", "^screen_score$")
        return reply_strata(
            self.run.rows("replies").select(*PLACE, "id", "position", *verdict).collect()
        )

    def analyse(self, survey: Survey, groups: Sequence[Group]) -> Estimates:
        harms = self._harms
        categories = [name for name in self.taxonomy.harms if name != HARMFUL]
        shares = prevalence(survey, harms, categories, groups)
        # A category that the detector cannot be trusted to see has no flag rate, rather than 0.
        unseen = pl.col("label").is_in(self._unassessed())
        shares = shares.with_columns(flag_rate=pl.when(~unseen).then("flag_rate"))
        accuracy = detector_accuracy(survey, harms, categories, groups)
        summary = {"prevalence": headline(shares, label=ANY_HARM)} | scores_of(accuracy, ANY_HARM)
        return Estimates({"prevalence": shares, ACCURACY: accuracy}, summary)

    def _unassessed(self) -> list[str]:
        table = self.run.folder / "tables" / "harm_categories.csv"
        if not table.exists():
            return []
        categories = pl.read_csv(table, infer_schema=False, glob=False)
        return categories.filter(assessed="false")["label"].to_list()
