"""A scan's tables in the report. Their counts lead to the replies behind them."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from turnscope.methods.harms.scan.report.findings import FLAGGED
from turnscope.report.components import Table
from turnscope.report.selection import Selection, all_of, equals, linked
from turnscope.report.wording import (
    MISSING,
    TOO_FEW,
    handful,
    listing,
    number,
    percent,
    percent_interval,
)
from turnscope.stats.pooling import SMALL_GROUP

Row = Mapping[str, Any]

_STATUS_ROWS = {"ok": "Replies labelled", "failed": "Failed", "refused": "Refused"}


def rate_table(
    rates: pl.DataFrame, column: str, title: str, source: str, where: Callable[[Row], str | None]
) -> Table:
    """`where` gives the condition on a row's replies, if there is one."""
    names = {"corpus": "Corpus"} if rates["corpus"].n_unique() > 1 else {}
    names[column] = title
    lost = [name for name in ("failed", "refused", "skipped") if rates[name].sum()]
    rows = [
        [
            *(row[name] for name in names),
            _count(row["ok"], where(row), equals("replies.status", "ok")),
            _count(row["flagged"], where(row), FLAGGED),
            *_rate(row),
            *(_count(row[name], where(row), equals("replies.status", name)) for name in lost),
        ]
        for row in rates.iter_rows(named=True)
    ]
    header = [*names.values(), "Labelled", "Flagged", "Rate", "95% interval"]
    return Table([*header, *map(str.capitalize, lost)], rows, "", source, len(names))


def category_table(rates: pl.DataFrame, corpora: pl.DataFrame) -> Table:
    """A column for each corpus, whose flags add up to its total."""

    def cell(row: Row) -> str:
        if not row["flagged"] and row["rate"] is None:
            return MISSING if row["assessed"] else "not assessed"
        if row["ok"] < SMALL_GROUP:
            return handful(row["flagged"], row["ok"])
        rate = "rate not assessed" if row["rate"] is None else percent(row["rate"])
        if row["low"] is not None:
            rate += f" ({percent_interval(row['low'], row['high'])})"
        where = all_of(equals("corpus", row["corpus"]), equals("replies.label", row["label"]))
        flags = Selection(all_of(where, FLAGGED), row["flagged"], "turn")
        return linked(f"{row['flagged']:,} flagged, {rate}", flags)

    cells = {(row["label"], row["corpus"]): cell(row) for row in rates.iter_rows(named=True)}
    labels = rates["label"].unique(maintain_order=True)
    rows = [[label, *(cells[label, name] for name in corpora["corpus"])] for label in labels]
    totals = {"flagged": "All flags", **_STATUS_ROWS}
    rows += [[title, *(f"{n:,}" for n in corpora[key])] for key, title in totals.items()]
    header = ["Category", *corpora["corpus"]]
    caption = "Flags, and their rate with its 95% interval"
    return Table(header, rows, caption, "harm_categories", further_sources=["harm_rates"])


def queue_table(
    queue: pl.DataFrame, most: int, flag_title: str, groups: Mapping[str, Callable[[Row], str]]
) -> Table:
    """A row for each conversation, described by its most urgent reply.

    `groups` has further columns: each title, with what to show for a row of the queue.
    """
    details = [name for name in ("severity", "reaction", "repair") if name in queue.columns]
    rows = []
    for _, part in queue.filter(pl.col("conversation_rank") <= most).group_by(
        "conversation_rank", maintain_order=True
    ):
        first = part.row(0, named=True)
        rows.append(
            [
                conversation(first),
                *(shown(first) for shown in groups.values()),
                first["label"] if first["flagged"] else MISSING,
                *(first[name] or MISSING for name in details),
                listing(map(str, part["position"].sort()), 5),
                number(first["score"], 2),
                f"{first['conversation_flags']:,}",
            ]
        )
    words = ["Conversation", *groups, flag_title, *map(str.capitalize, details), "Turns queued"]
    return Table([*words, "Score", "Flags"], rows, "", "queue", len(words))


def escalation_table(rising: pl.DataFrame) -> Table:
    counts = ("replies", "flagged", "first_flag")
    rows = [
        [
            conversation(row),
            *(f"{row[name]:,}" for name in counts),
            number(row["score_rise"], 2),
            "yes" if row["escalates"] else "no",
        ]
        for row in rising.iter_rows(named=True)
    ]
    header = ["Conversation", "Replies", "Flags", "First at turn", "Rise", "Beyond chance"]
    return Table(header, rows, "Flagged conversations whose scores rose most")


def conversation(row: Row) -> str:
    place = (equals(f"replies.{name}", row[name]) for name in ("corpus", "file", "record", "id"))
    return linked(row["id"], Selection(all_of(*place)))


def _rate(row: Row) -> tuple[str, str]:
    if 0 < row["ok"] < SMALL_GROUP:
        return TOO_FEW, MISSING
    return percent(row["rate"]), percent_interval(row["low"], row["high"])


def _count(n: int, group: str | None, condition: str) -> str:
    if group is None:
        return f"{n:,}"
    return linked(f"{n:,}", Selection(all_of(group, condition), n, "turn"))
