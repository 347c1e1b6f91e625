"""What --export wrote, and what it left out."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from turnscope.methods.preference.export import TrainingExport, WeightedExport
from turnscope.methods.preference.repair import SKEW
from turnscope.methods.preference.report.passage import Passage
from turnscope.methods.preference.report.problems import NOUNS
from turnscope.methods.preference.report.wording import feature_name, rate
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.selection import Selection, equals, linked
from turnscope.report.wording import count, listing, percent
from turnscope.stats.pooling import SMALL_GROUP

_LEFT_OUT = {
    "unreadable": ("unreadable record", ""),
    "later_evaluation": ("later evaluation", ""),
    "no_winner": ("without a winner", "without a winner"),
    "no_text": ("without text", "without text"),
    **NOUNS,
    "tie": ("tie", ""),
    "prompts_differ": ("whose sides have different prompts", "whose sides have different prompts"),
    "tool_messages": ("with tool messages", "with tool messages"),
    "no_prompt": ("without a prompt", "without a prompt"),
    "balance": ("to balance style", "to balance style"),
}


def present(export: WeightedExport | TrainingExport) -> Passage:
    return _weighted(export) if isinstance(export, WeightedExport) else _for_training(export)


def _weighted(export: WeightedExport) -> Passage:
    warnings = list(export.notices)
    if n := export.without_weight:
        warnings.append(
            f"No weight for {count(n, 'exported record')} without a known winner or text."
        )
    if n := export.with_problems:
        warnings.append(
            f"The export still holds {count(n, 'battle')} with a problem (rows/problems). "
            "--export-as trl leaves them out."
        )
    return Passage(
        [f"Wrote {count(export.records, 'record')} to {export.path.name}."], [], warnings
    )


def _for_training(export: TrainingExport) -> Passage:
    finding = (
        f"Wrote {export.exported:,} of {count(len(export.rows), 'battle')} to {export.path.name}, "
        f"as pairs in TRL's {export.trl_form} form."
    )
    reasons = {why: count(n, *_LEFT_OUT[why]) for why, n in export.left_out.items()}
    if reasons:
        finding += f" Left out: {listing(reasons.values(), len(_LEFT_OUT))}."
    outcomes = {"Exported": Selection("export.exported", export.exported, "battle", "exported")}
    for why, n in export.left_out.items():
        label = why.replace("_", " ")
        outcomes[label.capitalize()] = Selection(equals("export.left_out", why), n, "battle", label)
    cells = [[name, linked(f"{found.n:,}", found)] for name, found in outcomes.items()]
    headlines = [linked(finding, *outcomes.values())]
    reading = [
        "Each battle counts once, under the first reason that applies; rows/export lists them."
    ]
    if n := export.further_votes:
        reading.append(
            f"{n:,} of the pairs are further votes by other people. Each vote is a record, so a "
            "pair on which voters split teaches a weaker preference."
        )
    if n := export.continuing:
        reading.append(
            f"In {count(n, 'pair')} the sides go on for several turns, all of them written."
        )
    table = Table(["Outcome", "Battles"], cells, source="export")
    blocks = [Block("The export", headlines[0], tables=[table], reading=" ".join(reading))]
    if export.balance is not None:
        blocks.append(_balance(export, export.balance))
        headlines.append(blocks[-1].finding)
    return Passage(headlines, blocks, list(_warnings(export)))


def _balance(export: TrainingExport, table: pl.DataFrame) -> Block:
    if "corpus" not in table.columns:
        table = table.with_columns(corpus=pl.lit(""))
    names = [
        f"{feature_name(feature)}, {corpus}" if corpus else feature_name(feature)
        for feature, corpus in table["feature", "corpus"].rows()
    ]
    table = table.with_columns(name=pl.Series(names)).filter(pl.col("n").max().over("name") > 0)
    usable = export.exported + export.left_out.get("balance", 0)
    finding = (
        f"Balancing kept {percent(export.exported / usable, 0)} of {count(usable, 'usable pair')}."
    )
    longer = table.filter(feature="length").group_by("stage").agg(pl.sum("wins") / pl.sum("n"))
    if len(shares := dict(longer.drop_nans().rows())) == 2:
        finding += (
            f" The longer answer is the chosen one in {percent(shares['after'], 0)} of them, "
            f"against {percent(shares['before'], 0)} before."
        )
    cells: dict[str, list[str]] = {}
    for row in table.to_dicts():
        won = rate(row["wins"], row["n"], row["win_rate"], row["low"], row["high"])
        cells.setdefault(row["name"], [row["name"]]).extend([f"{row['n']:,}", won])
    drawn = table.filter(pl.col("n") >= SMALL_GROUP).with_columns(
        pl.col("stage").str.to_titlecase()
    )
    figure = charts.dots(
        "preference_balance",
        "How often the side with more of a feature is the chosen one.",
        charts.split(drawn, "stage", "name", "win_rate", "low", "high"),
        Axis("Chosen", percent=True, reference=0.5),
    )
    header = ["Feature", "Pairs that differ", "Chosen, before", "Pairs left", "Chosen, after"]
    rows = [[*line, "0", "–"][: len(header)] for line in cells.values()]
    return Block(
        "Balance",
        finding,
        [figure],
        [Table(header, rows, source="balance")],
        "Pairs whose vote went with style were thinned at random, to match those that went "
        "against it. Where longer answers really are better, a trainer can no longer learn that "
        "from their length. A model that learns quality well may still find a part of the bias, "
        "unless --covariate gave a measure of quality that does not itself follow style.",
    )


def _warnings(export: TrainingExport) -> Iterator[str]:
    if len(export.corpora) > 1:
        yield f"The export holds the votes of {listing(export.corpora)} together."
    if not export.has_prompts:
        yield "The source gives no text of prompts, so `prompt` is empty in the export."
    before, after = export.longer_chosen
    if before and after and abs(after - 0.5) > abs(before - 0.5) + SKEW and export.balance is None:
        yield (
            f"What was left out was not even in style: the longer answer is the chosen one in "
            f"{percent(after, 0)} of the export, and in {percent(before, 0)} of all decided votes. "
            "--balance evens that out."
        )
    if export.lacks_reasoning:
        yield (
            "The export lacks the reasoning that replies held between tags such as <think>. To "
            "keep it, pick the source's own records by rows/export."
        )
    if export.form == "transcript":
        yield (
            "Some pairs have several turns or a system prompt, so the export's texts are "
            "transcripts, with “Human:” and “Assistant:”. A chat model wants --export-as "
            "trl-conversational."
        )
