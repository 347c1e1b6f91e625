"""Checking the intensity markers: whether a user's turn really delegates or refines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from turnscope.checking.answers import majority_for
from turnscope.checking.estimates import WHOLE, Group, Survey, estimate_table, headline, scores_of
from turnscope.checking.question import UNSURE, Choice, Question
from turnscope.checking.task import Estimates, Task
from turnscope.corpus.batch import Batch
from turnscope.errors import InputError
from turnscope.methods.intensity.markers import KINDS, Markers, Matcher
from turnscope.run.store import PLACE

ACCURACY, SHARES = "validation_markers", "validation_marker_shares"
QUESTION = Question(
    "What does the user ask for in this turn?",
    "Judge what the user means, in any language, and not which words appear.",
    "User",
    (
        Choice(
            "Neither",
            "Chat, thanks, a remark, or a plain question of fact.",
            aliases=("none", "no"),
        ),
        Choice(
            "Delegation",
            "Hands the assistant a task: to write, make, solve, analyse, summarise, translate or "
            "explain something.",
            aliases=("delegate", "d"),
        ),
        Choice(
            "Refinement",
            "Asks for an existing text or answer to be improved, changed or corrected.",
            aliases=("refine", "r"),
        ),
        Choice(
            "Both",
            "Sets a new task and asks for a revision.",
            aliases=("delegation refinement", "delegation and refinement"),
        ),
        UNSURE,
    ),
)


class MarkersCheck(Task):
    name = "markers"
    units = "user turns"
    row_tables = ("conversations",)

    @property
    def question(self) -> Question:
        return QUESTION

    @cached_property
    def _matcher(self) -> Matcher:
        if not self.run.has("conversations"):
            raise InputError(
                f"{self.run.folder}: the run matched no markers. Make one with `intensity` or "
                "`audit`."
            )
        options = self.run.manifest["options"]["intensity"]
        return Matcher(Markers.restore(options["markers"]), options["match"])

    def unresolved(self) -> pl.Expr:
        return pl.any_horizontal(_does(kind).is_null() for kind in KINDS)

    def _population(self) -> pl.DataFrame:
        matcher, plain = self._matcher, pl.col("id").str.strip_prefix("#")
        turns = pl.concat(_marked(batch, matcher) for batch in self.batches())
        valid = self.run.rows("conversations").select(*PLACE, "id").collect()
        turns = turns.join(valid, [*PLACE, plain], how="semi", maintain_order="left")
        # The two sides of a battle have the same prompts; ask about each once.
        side = pl.col("side")
        once = (side != "b") | ~(side == "a").any().over(*PLACE)
        return turns.filter(once).with_columns(detail=pl.lit(""), scale=1.0)

    def analyse(self, survey: Survey, groups: Sequence[Group]) -> Estimates:
        scores, rates = [], []
        for kind in KINDS:
            outcome, called = _does(kind), pl.col("kind").str.contains(kind)
            scores += survey.accuracy(kind, outcome, called, [WHOLE, *groups])
            rates += [
                group.row
                | {"target": kind, "marker_rate": survey.machine_rate(called, group.members)}
                | survey.share(outcome, group.members)
                for group in [WHOLE, *groups]
            ]
        accuracy, shares = estimate_table(scores), estimate_table(rates)
        summary = {
            kind: {"share": headline(shares, target=kind)} | scores_of(accuracy, kind)
            for kind in KINDS
        }
        return Estimates({ACCURACY: accuracy, SHARES: shares}, summary)


def _does(kind: str) -> pl.Expr:
    return majority_for(kind.capitalize(), "Both")


def _marked(batch: Batch, matcher: Matcher) -> pl.DataFrame:
    asked = batch.turns.filter(pl.col("role") == "user")
    delegates, refines = (matcher.holds(kind, asked["text"]) for kind in KINDS)
    names = pl.Series(["no marker", *KINDS, " and ".join(KINDS)])
    kinds = asked.select(
        "row",
        "side",
        "position",
        kind=names.gather(delegates.cast(pl.Int8) + 2 * refines.cast(pl.Int8)),
    )
    places = batch.conversations.select("row", "side", *PLACE, "id")
    return kinds.join(places, ["row", "side"], maintain_order="left").drop("row")
