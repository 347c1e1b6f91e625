"""Whether votes follow correctness."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from turnscope.corpus.batch import WINNERS
from turnscope.methods.preference.correctness import Correctness
from turnscope.methods.preference.part import Row
from turnscope.methods.preference.report.passage import Passage, Scope
from turnscope.methods.preference.report.wording import rate
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Table
from turnscope.report.wording import count, listing, percent_estimate
from turnscope.stats.pooling import SMALL_GROUP

_CORRECT = ["Both correct", "Only A correct", "Only B correct", "Both wrong"]
_VOTES = ["A won", "B won", "Tie", "Both bad"]
_MEASURES = {
    "misaligned": "Misaligned",
    "misaligned_by_rule": "Misaligned by the rule",
    "only_correct_lost": "Only correct one lost",
    "both_wrong_not_both_bad": "Both wrong, not flagged",
    "tie_with_one_correct": "Tie, one side correct",
    "label_departs_from_rule": "Label departs from rule",
}
_LEFT_OUT = {
    "not_applicable": "where correctness does not apply",
    "incomplete": "without a verdict on both responses",
    "unknown_id": "whose id is not in the logs",
    "no_counted_vote": "whose battle has no counted vote",
    "ambiguous_id": "whose id belongs to several different battles",
}


def present(audit: Correctness, scope: Scope) -> Passage:
    found = {row["measure"]: row for row in audit.rates.to_dicts()}
    shown = audit.rates
    if not found["label_departs_from_rule"]["n"]:  # no verdicts, so the rule is all there is
        shown = shown.filter(~pl.col("measure").str.ends_with("_rule"))
    names = [_MEASURES[name] for name in shown["measure"]]
    counts = audit.crosstab.select(WINNERS).rows()
    block = Block(
        "Do votes follow correctness?",
        _finding(found),
        [
            _grid(np.array(counts)),
            charts.dots(
                "preference_misaligned",
                "Votes that part from correctness, with 95% intervals.",
                shown.select(pl.Series(names), "rate", "low", "high"),
                Axis("Share of labelled votes", percent=True, low=0),
            ),
        ],
        [
            counts_table(audit.crosstab, "correctness"),
            Table(
                ["Measure", "Votes", "Of", "Share"],
                [
                    [name, f"{row['count']:,}", f"{row['n']:,}", _share(row)]
                    for name, row in zip(names, shown.to_dicts(), strict=True)
                ],
                source="correctness_rates",
            ),
        ],
        "By the rule a vote is misaligned if the only correct response lost, or if both were wrong "
        "and the vote was not “both bad”. The file's own verdict on the vote counts where it has "
        "one. The share holds for prompts like the labelled ones, not for the whole corpus.",
    )
    return Passage([block.finding], [block], list(_warnings(audit)))


def counts_table(crosstab: pl.DataFrame, source: str, caption: str = "") -> Table:
    counts = crosstab.select(WINNERS).rows()
    rows = [[name, *map(str, row)] for name, row in zip(_CORRECT, counts, strict=True)]
    return Table(["Correctness", *_VOTES], rows, caption, source)


def _share(row: Row) -> str:
    return rate(row["count"], row["n"], row["rate"], row["low"], row["high"])


def _finding(found: Mapping[str, Row]) -> str:
    misaligned, counts = found["misaligned"], {name: row["count"] for name, row in found.items()}
    share = percent_estimate(misaligned["rate"], misaligned["low"], misaligned["high"])
    aside = f", or {share}," if misaligned["n"] >= SMALL_GROUP else ""
    finding = (
        f"{counts['misaligned']:,} of {count(misaligned['n'], 'labelled vote')}{aside} do not "
        f"follow correctness. The only correct response lost in {counts['only_correct_lost']:,}; "
        f"in {counts['both_wrong_not_both_bad']:,} both were wrong and the vote did not say so."
    )
    if departs := counts["label_departs_from_rule"]:
        finding += f" The file's verdict departs from the rule in {departs:,}."
    return finding


def _grid(counts: np.ndarray) -> Figure:
    return charts.grid(
        "preference_correctness",
        "Correctness against the vote. The boxed counts are misaligned by the rule.",
        _CORRECT,
        _VOTES,
        [[f"{n:,}" for n in row] for row in counts],
        counts / counts.max(),
        boxed=[(1, 1), (2, 0), (3, 0), (3, 1), (3, 2)],
    )


def _warnings(audit: Correctness) -> Iterator[str]:
    if reasons := [f"{n:,} {_LEFT_OUT[why]}" for why, n in audit.left_out.items() if n]:
        yield f"Of {count(audit.labels, 'correctness label')}, left out: {listing(reasons)}."
    if audit.other_winner:
        yield (
            f"The correctness file has another winner than the logs in "
            f"{count(audit.other_winner, 'vote')}; the logs' winner was used."
        )
