"""The pass in which a judge answers the measures' questions, on one budget."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.windows import in_slices
from turnscope.errors import InputError
from turnscope.judge import sampling
from turnscope.judge.client import SLICE, Client
from turnscope.judge.endpoint import Endpoint, recorded_judge
from turnscope.judge.losses import lost_by_reason, unfinished
from turnscope.judge.settings import Judge
from turnscope.judge.store import with_rationale_keys
from turnscope.methods.measures.asked import KEY, Asked
from turnscope.methods.measures.definition import Measure, subjects
from turnscope.methods.measures.options import MeasureOptions
from turnscope.run.options import counting
from turnscope.run.store import PLACE
from turnscope.run.workspace import Workspace

_DETAILS = (
    *("status", "reason", "answer", "rationale", "rationale_key"),
    *("inclusion_probability", "screen_score"),
)
_KEY_TYPES = dict.fromkeys(KEY, pl.String()) | {"record": pl.Int64(), "position": pl.UInt32()}


@dataclass(frozen=True)
class Account:
    """What the judge did, or in a dry run would do. It holds no secret, so workers may get it."""

    usage: Mapping[str, Any]
    answered: Mapping[str, int] = field(default_factory=dict)  # by measure
    lost: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by measure and reason
    screened: Sequence[str] = ()  # the measures whose conversations a screen picked

    @property
    def incomplete(self) -> str | None:
        what = "Some questions got no answer"
        found = (unfinished(lost, self.answered[name], what) for name, lost in self.lost.items())
        return next(filter(None, found), None)


@dataclass(frozen=True)
class Asking:
    judge: Judge
    sample: int | None
    screen_top: float
    screen_rest: float
    dry_run: bool

    @classmethod
    def plan(cls, measures: Sequence[Measure], options: MeasureOptions) -> Self | None:
        """None where no measure is a question. Whatever is wrong fails before the first call."""
        questions = [measure for measure in measures if isinstance(measure, Asked)]
        if not questions:
            given = {"judge": "A judge", "dry_run": "--dry-run", "screen": "--screen"}
            given["ask_sample"] = "--ask-sample"
            for name in (name for name in given if getattr(options, name)):
                raise InputError(
                    f'{given[name]} is for a measure with ask = "...", and there is none. '
                    "To have a judge look for harm, use `harms scan`."
                )
            return None
        if not isinstance(options.judge, Judge):
            raise InputError(
                f"The measure {questions[0].name} is a question to a judge. Add --model NAME and "
                "--base-url URL, or in Python judge=turnscope.Judge(model, base_url)."
            )
        taken = {f"{question.name}_{suffix}" for question in questions for suffix in _DETAILS}
        for name in (measure.name for measure in measures if measure.name in taken):
            raise InputError(f"The measure {name} has the name of a question's column. Rename it.")
        screens = [measure.name for measure in measures if not isinstance(measure, Asked)]
        for question in (question for question in questions if question.screen):
            if question.screen not in screens:
                raise InputError(
                    f'The screen of {question.name} is "{question.screen}". It must be a measure '
                    f"that needs no judge: {', '.join(screens) or 'define one'}."
                )
            if options.ask_sample:
                raise InputError("Use a screen or --ask-sample, not both.")
        endpoint = Endpoint(options.judge)
        if not options.dry_run:
            endpoint.check_consent()
        shares = options.screen_top, options.screen_rest
        return cls(options.judge, options.ask_sample, *shares, options.dry_run)

    def ask(self, work: Workspace, measures: Sequence[Measure]) -> tuple[list[Measure], Account]:
        """The measures, each question now with its answers."""
        client, done = Client(self.judge), {}
        answered, lost = {}, {}
        for question in (measure for measure in measures if isinstance(measure, Asked)):
            chosen = self._choose(work, question, measures)
            found = self._answers(work, client, question, chosen)
            done[question.name] = replace(
                question,
                terms=self._terms(question),
                found=found,
                chosen=None if chosen is None else chosen.drop("drawn"),
            )
            answered[question.name] = found["value"].count()
            if reasons := lost_by_reason(found):
                lost[question.name] = reasons
        screened = [name for name, question in done.items() if question.screen]
        account = Account(client.usage, answered, lost, screened)
        return [done.get(measure.name, measure) for measure in measures], account

    def estimate(self, work: Workspace, measures: Sequence[Measure]) -> Account:
        """What `ask` would send and cost."""
        client, totals = Client(self.judge), Counter(questions=0)
        for question in (measure for measure in measures if isinstance(measure, Asked)):
            task = question.task(reasons=self.judge.reasons)
            for part in _items(work, question, self._choose(work, question, measures)):
                totals.update(client.plan(task, part.drop(KEY), question.read))
                totals["questions"] += part.height
        return Account({"questions": totals["questions"], **client.priced(totals)})

    def _choose(
        self, work: Workspace, question: Asked, measures: Sequence[Measure]
    ) -> pl.DataFrame | None:
        """Records are drawn whole, so that one weight serves a turn and its conversation."""
        screen = next((measure for measure in measures if measure.name == question.screen), None)
        if screen is None and self.sample is None:
            return None
        work.settings.progress(f"Choosing conversations for {question.name}", 0, None)
        if not (parts := list(work.map(partial(_candidates, question, screen)))):
            return None
        records = pl.concat(parts).group_by(PLACE, maintain_order=True).max()
        if self.sample is not None:
            return sampling.per_corpus(records, self.sample, work.settings.seed)
        # A screen that has no value for a conversation has seen nothing in it.
        ranked = records.with_columns(pl.col("screen_score").fill_null(float("-inf")))
        drawn = sampling.cascade(ranked, self.screen_top, self.screen_rest, work.settings.seed)
        return drawn.with_columns(records["screen_score"])

    def _answers(
        self, work: Workspace, client: Client, question: Asked, chosen: pl.DataFrame | None
    ) -> pl.DataFrame:
        doing = f"Asking {self.judge.model} about {question.name}"
        advance = counting(work.settings.progress, doing, None)
        task = question.task(reasons=self.judge.reasons)
        texts = ["answer", "rationale"] if self.judge.reasons else ["answer"]
        words = dict.fromkeys(["status", "reason", *texts], pl.String())
        schema = {"value": question.value_type, **words}
        parts = []
        for part in _items(work, question, chosen):
            outcomes = client.ask(task, part.drop(KEY), question.read, advance)
            parts.append(part.select(KEY).hstack(pl.DataFrame([o.row() for o in outcomes], schema)))
        found = pl.concat(parts) if parts else pl.DataFrame(schema={**_KEY_TYPES, **schema})
        found = found.unique(KEY, keep="first", maintain_order=True)
        if self.judge.reasons:
            found = with_rationale_keys(found)
        return found if work.settings.keep_text else found.drop(texts)

    def _terms(self, question: Asked) -> dict[str, Any]:
        shares = {"screen_top": self.screen_top, "screen_rest": self.screen_rest}
        draw = shares if question.screen else {"sample": self.sample}
        return {"judge": recorded_judge(self.judge), **draw}


def _items(work: Workspace, question: Asked, chosen: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
    only = None if chosen is None else chosen.filter("drawn")
    return in_slices(work.map(question.items, only), SLICE)


def _candidates(question: Asked, screen: Measure | None, batch: Batch) -> pl.DataFrame:
    """The records with something to ask about, each with its highest score from the screen."""
    spoken = batch.turns if question.on == "conversation" else subjects(batch, question.on)
    records = batch.records.select("row", *PLACE).join(
        spoken, on="row", how="semi", maintain_order="left"
    )
    if screen is None:
        return records.drop("row")
    values = screen.details(batch).get("score")
    values = screen.values(batch) if values is None else values
    if values.dtype == pl.String:
        raise InputError(f"The screen {screen.name} gives words. It must give yes/no or numbers.")
    scores = subjects(batch, screen.on).select("row", screen_score=values.cast(pl.Float64))
    highest = scores.group_by("row").max()
    return records.join(highest, on="row", how="left", maintain_order="left").drop("row")
