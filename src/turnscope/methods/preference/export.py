"""--export: the source records with their repair weights, or clean pairs for a trainer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from turnscope.corpus import export
from turnscope.corpus.logs import Logs
from turnscope.corpus.values.literals import parsed
from turnscope.errors import NotApplicableError
from turnscope.methods.preference import balance, trl
from turnscope.methods.preference.battles import COUNTED, IDENTITY, Battles
from turnscope.methods.preference.covariates import correlations
from turnscope.methods.preference.measure import WITHIN_RECORD, with_text
from turnscope.methods.preference.pairs import SAME_PAIR, Pairs
from turnscope.methods.preference.part import ENOUGH, Part, with_corpus
from turnscope.methods.preference.plan import Plan
from turnscope.methods.preference.problems import PROBLEMS, Problems
from turnscope.methods.preference.votes import DECIDED, Votes, more_won
from turnscope.report.wording import count
from turnscope.run.store import PLACE
from turnscope.run.workspace import Workspace

# Why a battle is not among the pairs for a trainer. The first that applies counts.
REASONS = (
    *("unreadable", "later_evaluation", "no_winner", "no_text", *PROBLEMS, "tie"),
    *("prompts_differ", "tool_messages", "no_prompt", "balance"),
)
_LEFT_OUT = pl.col("left_out")


@dataclass(frozen=True)
class WeightedExport(Part):
    path: Path
    records: int
    without_weight: int
    with_problems: int
    notices: Sequence[str]

    def summary(self) -> dict[str, Any]:
        return {"exported": self.records}


@dataclass(frozen=True)
class TrainingExport(Part):
    path: Path
    form: trl.Form
    rows: pl.DataFrame  # rows/export
    corpora: Sequence[str]  # those that gave pairs
    further_votes: int  # exported votes on a pair that an earlier one is on too
    continuing: int  # exported pairs whose sides go on for several turns
    longer_chosen: tuple[float | None, ...]  # the share among all decided votes, and in the export
    has_prompts: bool
    lacks_reasoning: bool  # which was taken out of the replies as they were read
    balance: pl.DataFrame | None  # win rates by `stage`: before and after

    @property
    def exported(self) -> int:
        return int(self.rows["exported"].sum())

    @property
    def trl_form(self) -> str:
        """As TRL calls it."""
        return "conversational" if self.form == "conversational" else "standard"

    @property
    def left_out(self) -> Mapping[str, int]:
        return _counts(self.rows)

    def tables(self) -> dict[str, pl.DataFrame | None]:
        counts = {"exported": self.exported} | {why: self.left_out.get(why, 0) for why in REASONS}
        account = pl.DataFrame({"outcome": list(counts), "battles": list(counts.values())})
        return {"export": account, "balance": self.balance}

    def summary(self) -> dict[str, Any]:
        return {
            "form": self.trl_form,
            "battles": len(self.rows),
            "exported": self.exported,
            "left_out": self.left_out,
        }


def export_weighted(
    logs: Logs, weights: pl.DataFrame, problems: Sequence[Problems], path: Path
) -> WeightedExport:
    notices = export.export(logs, weights.drop("id"), path)
    flawed = sum(len(found.rows) for found in problems)
    return WeightedExport(path, len(weights), weights["weight"].null_count(), flawed, notices)


def export_for_training(
    work: Workspace, plan: Plan, corpora: Sequence[Battles], problems: Mapping[str, Problems]
) -> TrainingExport:
    assert plan.export
    if not problems:
        raise NotApplicableError("the votes have no text (--responses FILE)")
    votes = pl.concat(_with_reasons(own, problems.get(own.corpus)) for own in corpora)
    usable = votes.filter(_LEFT_OUT.is_null())
    has_prompts = usable["has_prompt"].any()
    form = _form(plan, usable, work.logs) if has_prompts else "standard"
    if has_prompts or plan.export_as == "trl-conversational":
        no_prompt = pl.when(~pl.col("has_prompt")).then(pl.lit("no_prompt"))
        votes = votes.with_columns(_LEFT_OUT.fill_null(no_prompt))
    win_rates = None
    if plan.balance and votes["left_out"].has_nulls():
        votes, win_rates = _balanced(votes, corpora[0].counted.covariates, work.settings.seed)
    chosen = votes.filter(_LEFT_OUT.is_null())
    if chosen.is_empty():
        counts = (f"{n:,} {why.replace('_', ' ')}" for why, n in _counts(votes).items())
        raise NotApplicableError(f"no pair is left to write ({', '.join(counts)})")

    wanted = chosen.select(*PLACE, "within_record", "winner")
    export.write(work.logs, lambda: _tables(work, plan, wanted, form), plan.export, [])
    return TrainingExport(
        plan.export,
        form,
        votes.select(*IDENTITY, exported=_LEFT_OUT.is_null(), left_out=_LEFT_OUT),
        chosen["corpus"].unique(maintain_order=True).to_list(),
        len(chosen) - chosen.select(SAME_PAIR).n_unique(),
        int(chosen["continues"].sum()),
        tuple(_longer_chosen(frame) for frame in (votes.filter(COUNTED), chosen)),
        has_prompts,
        any(kind == "reasoning" for tally in work.tallies for kind, *_ in tally.notes),
        win_rates,
    )


def _with_reasons(battles: Battles, problems: Problems | None) -> pl.DataFrame:
    problem = pl.lit(problems.by_record).gather("source_row") if problems else pl.lit(None)
    applies = {
        "unreadable": ~pl.col("readable"),
        "later_evaluation": pl.col("later_evaluation"),
        "no_winner": pl.col("winner").is_null(),
        "no_text": pl.col("asked").is_null(),
        **{name: problem.cast(pl.String) == name for name in PROBLEMS},
        "tie": ~DECIDED,
        "prompts_differ": ~pl.col("same_prompts"),
        "tool_messages": pl.col("has_tools"),
    }
    reasons = (pl.when(condition).then(pl.lit(why)) for why, condition in applies.items())
    return battles.spread.with_columns(left_out=pl.coalesce(reasons))


def _longer_chosen(votes: pl.DataFrame) -> float | None:
    won = votes.select(more_won("length")).to_series()
    return int(won.sum()) / won.count() if won.count() >= ENOUGH else None


def _counts(votes: pl.DataFrame) -> dict[str, int]:
    found = dict(votes["left_out"].value_counts().rows())
    return {why: found[why] for why in REASONS if why in found}


def _form(plan: Plan, pairs: pl.DataFrame, logs: Logs) -> trl.Form:
    """Unless a form is asked for, plain text stays plain and messages stay messages."""
    assert plan.export
    has_turns = (pairs["has_history"] | pairs["continues"]).any()
    if plan.export_as == "trl-conversational":
        return "conversational"
    is_free = plan.export_as == "trl" and export.holds_lists(plan.export)
    if is_free and (has_turns or _holds_messages(logs)):
        return "conversational"
    return "transcript" if has_turns else "standard"


def _holds_messages(logs: Logs) -> bool:
    """Whether the first records of any source give their responses as messages."""
    for item in logs.inputs:
        if item.columns.layout.shape.lists:
            return True
        for name, *_ in item.columns.fields.get("chosen", ()):
            for cell in (parsed(record.get(name)) for record in item.container.head()):
                first = cell[0] if isinstance(cell, list) and cell else cell
                if isinstance(first, Mapping) and not {"role", "from"}.isdisjoint(first):
                    return True
    return False


def _balanced(
    votes: pl.DataFrame, covariates: tuple[str, ...], seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each corpus has its own taste, and is balanced by itself."""
    left_out, win_rates = votes["left_out"].clone(), {}
    usable = votes.with_row_index("place").filter(_LEFT_OUT.is_null())
    for frame in usable.partition_by("corpus"):
        if len(frame) < ENOUGH:
            raise NotApplicableError(
                f"too few to balance: {count(len(frame), 'usable pair')}, and {ENOUGH} are needed"
            )
        before = Votes(frame, covariates)
        stylish = correlations(before).filter("follows")["covariate"]
        stays = balance.balance(before, [name for name in covariates if name not in stylish], seed)
        left_out.scatter(frame["place"].filter(~stays), "balance")
        stages = {"before": before, "after": before.where(stays)}
        win_rates[frame["corpus"][0]] = pl.concat(
            balance.win_rates(own).select(pl.lit(stage).alias("stage"), pl.all())
            for stage, own in stages.items()
            if len(own)
        )
    return votes.with_columns(left_out), with_corpus(win_rates, several=len(win_rates) > 1)


def _tables(
    work: Workspace, plan: Plan, wanted: pl.DataFrame, form: trl.Form
) -> Iterator[pa.Table]:
    for batch in work.batches(wanted.select(PLACE).unique()):
        records = batch.records.select("row", *PLACE, WITHIN_RECORD)
        near = wanted.filter(
            pl.col("record").is_between(records["record"].min(), records["record"].max())
        )
        votes = records.join(near, on=[*PLACE, "within_record"], maintain_order="left_right")
        yield trl.as_trl(
            Pairs(with_text(batch, plan.responses)), votes.select("row", "winner"), form
        )
