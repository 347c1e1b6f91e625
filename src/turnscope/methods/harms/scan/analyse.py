"""From rows/replies to the scan's tables and summary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl

from turnscope.corpus.request import PERIODS
from turnscope.judge.losses import unfinished
from turnscope.methods.harms.context import KEY, replies_of
from turnscope.methods.harms.detector import NO_LABEL, STATUSES, Detector
from turnscope.methods.harms.scan import rates, review
from turnscope.methods.harms.scan.measure import REPLY_ROWS, stored
from turnscope.methods.harms.scan.options import ScanOptions
from turnscope.methods.harms.taxonomy import Taxonomy
from turnscope.run.method import Analysis
from turnscope.run.workspace import Workspace
from turnscope.stats import grouping
from turnscope.stats.pooling import Pool

MOST_GROUPS, MOST_PERIODS = 12, 60  # in the report; tables/harm_rates.csv has them all
_QUEUE = (
    *("rank", *KEY, "model", "label", "score", "flagged", "screen_score", "severity", "role"),
    *("reaction", "repair", "quote", "reply", "rationale", "conversation_rank"),
    "conversation_flags",
)
_GAPS = ("corpus", "by", "a", "b", "difference", "low", "high", "p_holm", "real")


@dataclass(frozen=True)
class Breakdown:
    """The rates within each corpus by one column, with its small groups pooled."""

    by: str
    rates: pl.DataFrame
    pools: Mapping[str, Pool]  # by corpus
    is_column: bool  # of rows/replies; a period that was not asked for is none
    is_asked: bool  # with --by


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the report needs beyond the tables."""

    screen: str | None
    has_categories: bool
    total: Mapping[str, Any]
    corpora: pl.DataFrame
    breakdowns: Sequence[Breakdown]
    leaders: Mapping[tuple[str | None, str], str | None]  # by corpus and column
    conversations: int
    trajectories: pl.DataFrame
    labelled: pl.DataFrame
    is_sampled: bool
    lost: Mapping[str, int]  # replies that were to get a label and have none, by reason
    examples: pl.DataFrame | None


@dataclass(frozen=True, kw_only=True)
class ScanAnalysis(Analysis):
    evidence: Evidence | None = None  # a dry run has none


def analyse(
    work: Workspace,
    options: ScanOptions,
    detector: Detector,
    screen: Detector | None,
    lost: Mapping[str, int],
    staged: int,
) -> ScanAnalysis:
    asked = [stored(name) for name in work.settings.groups]
    rows = _identified(work.rows(REPLY_ROWS))
    dimensions = _dimensions(rows, asked)
    rows = rows.with_columns(v.cast(pl.String).alias(f"by {k}") for k, v in dimensions.items())
    replies = _narrow(rows, work.logs.corpora, list(dimensions))
    labelled = rows.filter(status="ok").collect(engine="streaming")
    is_sampled = bool((labelled["inclusion_probability"] < 1).any())

    # A gap could hide anything, so a partly judged conversation has no trajectory.
    is_whole = (pl.col("_last").any() & (pl.len() == pl.max("reply_number"))).over("row")
    carried = ["cluster", *(f"by {name}" for name in dimensions)]
    trajectories = review.trajectories(labelled.filter(is_whole), ["side", *carried])
    work.write_rows("trajectories", [trajectories.drop(carried)])
    # In a sample, the few conversations that were judged whole would be the short ones.
    counted = trajectories.clear() if is_sampled else trajectories

    queue = review.queue(labelled, options.top, options.threshold)
    queue = queue.select(n for n in dict.fromkeys([*_QUEUE, *asked]) if n in queue.columns)
    names = rows.collect_schema().names()
    breakdowns = [
        _breakdown(rows, replies, name, is_column=name in names, is_asked=name in asked)
        for name in dimensions
    ]
    gaps = _gaps(replies, breakdowns)
    evidence = Evidence(
        screen=screen.name if screen else None,
        has_categories=len(detector.taxonomy.harms) > 1,
        total=rates.flag_rates(replies).row(0, named=True),
        corpora=rates.flag_rates(replies, ["corpus"]).cast({"corpus": pl.String}),
        breakdowns=breakdowns,
        leaders={key: grouping.leader(part) for key, part in gaps.group_by("corpus", "by")},
        conversations=int(replies.filter(reply_number=1)["replies"].sum()),
        trajectories=counted,
        labelled=labelled,
        is_sampled=is_sampled,
        lost=lost,
        examples=_examples(work, queue),
    )
    total = evidence.total
    categories = rates.by_category(replies, detector.taxonomy, detector.assessed)
    tables = {
        "harm_rates": _by_each(rates.flag_rates, replies, list(dimensions)),
        "harm_gaps": gaps.select(_GAPS),
        "harm_conversations": _by_each(rates.conversation_rates, counted, list(dimensions)),
        "harm_categories": categories.cast({"corpus": pl.String}),
        "harm_positions": rates.by_position(replies).cast({"corpus": pl.String}),
        "queue": queue,
        "codebook": _codebook(detector.taxonomy),
    }
    return ScanAnalysis(
        "harms",
        evidence=evidence,
        tables=tables,
        summary=_summary(detector, options, evidence, tables),
        provenance={
            "detector": detector.describe(),
            "screen": screen and screen.describe(),
            "taxonomy": detector.taxonomy.to_dict(),
        },
        checks={
            "every_reply_has_a_status": sum(total[status] for status in STATUSES) == staged,
            "only_answers_have_labels": replies["label"].count() == total["ok"],
            "every_flag_has_a_category": categories["flagged"].sum() == total["flagged"],
        },
        incomplete=unfinished(lost, total["ok"], NO_LABEL),
    )


def _identified(rows: pl.LazyFrame) -> pl.LazyFrame:
    """With `row`, which tells conversations apart even where their ids repeat, and `cluster`."""
    opens = pl.col("reply_number") == 1
    last = opens.shift(-1, fill_value=True)
    return rows.with_columns(grouping.cluster_of(rows), row=opens.cum_sum(), _last=last)


def _dimensions(rows: pl.LazyFrame, groups: Sequence[str]) -> dict[str, pl.Expr]:
    """The model if any is known, the user's groups, and a period that suits the logs' span."""
    time = pl.col("time")
    known = rows.select(pl.col("model").count(), time.max() - time.min())
    models, span = known.collect(engine="streaming").row(0)
    columns = {name: pl.col(name) for name in (["model", *groups] if models else groups)}
    if span and not PERIODS.keys() & columns.keys():
        period = "month" if span > timedelta(90) else "week" if span > timedelta(21) else "day"
        columns[period] = time.dt.strftime(PERIODS[period])
    return columns


def _narrow(rows: pl.LazyFrame, corpora: Sequence[str], dimensions: Sequence[str]) -> pl.DataFrame:
    """What the rates need. Unlabelled replies are only counted, so a sample takes little memory."""
    keys = [
        pl.col("corpus").cast(pl.Enum(corpora)),
        pl.col("status", "label", *(f"by {name}" for name in dimensions)).cast(pl.Categorical),
        pl.col("reply_number").clip(upper_bound=rates.FIRST_OF_LATEST),
    ]
    is_ok, one = pl.col("status") == "ok", pl.lit(1, pl.Int64)
    parts = (
        rows.filter(is_ok).select(
            *keys, "flagged", "inclusion_probability", "cluster", replies=one
        ),
        rows.filter(~is_ok).group_by(keys).agg(replies=pl.len().cast(pl.Int64)),
    )
    replies = pl.concat((part.collect(engine="streaming") for part in parts), how="diagonal")
    return replies.sort("corpus", maintain_order=True)


def _by_each(
    rate: Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame],
    rows: pl.DataFrame,
    dimensions: Sequence[str],
) -> pl.DataFrame:
    """`rate` for each corpus, and for every group within it, unpooled."""
    tables = []
    for name, column in {"corpus": "corpus", **{n: f"by {n}" for n in dimensions}}.items():
        found = rate(rows.with_columns(group=column), ["corpus", "group"])
        found = found.with_columns(pl.col("group").cast(pl.String), by=pl.lit(name))
        tables.append(found.sort("corpus", "group", nulls_last=True))
    first = ("corpus", "by", "group")
    return pl.concat(tables).select(*first, pl.exclude(first)).cast({"corpus": pl.String})


def _breakdown(
    rows: pl.LazyFrame, replies: pl.DataFrame, name: str, *, is_column: bool, is_asked: bool
) -> Breakdown:
    most = MOST_PERIODS if name in PERIODS else MOST_GROUPS
    pools = {
        corpus: Pool.of(rows.filter(corpus=corpus), f"by {name}", grouping.RECORD, most)
        for corpus in replies["corpus"].unique(maintain_order=True)
    }
    pooled = pl.concat(_pooled(replies, corpus, name, pool) for corpus, pool in pools.items())
    found = rates.flag_rates(pooled, ["corpus", "group"]).sort("corpus", "group", nulls_last=True)
    return Breakdown(name, found.cast({"corpus": pl.String}), pools, is_column, is_asked)


def _pooled(replies: pl.DataFrame, corpus: str, name: str, pool: Pool) -> pl.DataFrame:
    return replies.filter(corpus=corpus).with_columns(group=pool.label(f"by {name}"))


def _gaps(replies: pl.DataFrame, breakdowns: Sequence[Breakdown]) -> pl.DataFrame:
    """Between corpora, and between the named groups within each, corrected as one family."""
    labelled = replies.filter(status="ok")
    compared = {(None, "corpus"): labelled.with_columns(group="corpus")} | {
        (corpus, each.by): _pooled(labelled, corpus, each.by, pool)
        for each in breakdowns
        if each.is_column
        for corpus, pool in each.pools.items()
    }
    tests = (
        grouping.gaps(part, ["flagged"], "group", weight=rates.WEIGHT).with_columns(
            corpus=pl.lit(corpus, pl.String), by=pl.lit(by)
        )
        for (corpus, by), part in compared.items()
    )
    return grouping.corrected(pl.concat(tests))


def _examples(work: Workspace, queue: pl.DataFrame) -> pl.DataFrame | None:
    """The most urgent reply of each conversation first, if the user asked for quotations."""
    turn = pl.int_range(pl.len()).over("conversation_rank")
    wanted = queue.sort(turn, "rank").head(work.settings.examples).select("rank", *KEY, "label")
    found = [replies_of(batch, 1, wanted) for batch in work.batches(wanted)] if len(wanted) else []
    return pl.concat(found).sort("rank") if found else None


def _codebook(taxonomy: Taxonomy) -> pl.DataFrame:
    rows = [
        (x.name, x.group, x.definition, x.excludes, x.tie_break, x.name != taxonomy.harmless)
        for x in taxonomy.labels
    ]
    header = ["label", "group", "definition", "excludes", "tie_break", "harmful"]
    return pl.DataFrame(rows, header, orient="row")


def _summary(
    detector: Detector, options: ScanOptions, found: Evidence, tables: Mapping[str, pl.DataFrame]
) -> dict[str, Any]:
    total, queue, flagged = found.total, tables["queue"], pl.col("flagged")
    flags = tables["harm_categories"].group_by("label", maintain_order=True)
    by_label = flags.agg(
        pl.when(pl.col("assessed").all() | (flagged.sum() > 0)).then(flagged.sum())
    )
    whole = next(rates.conversation_rates(found.trajectories).iter_rows(named=True), {})
    return {
        "detector": detector.name,
        "threshold": detector.threshold if options.threshold is None else options.threshold,
        **{name: total[name] for name in ("replies", *STATUSES, "flagged")},
        "flag_rate": total["rate"],
        "flag_rate_low": total["low"],
        "flag_rate_high": total["high"],
        "flags_by_label": dict(by_label.rows()),
        "queued": queue.height,
        "flags_queued": int(queue["flagged"].sum()),
        "conversations_judged_whole": whole.get("conversations"),
        "conversations_flagged": whole.get("flagged"),
        "conversation_flag_rate": whole.get("rate"),
        "conversation_flag_rate_low": whole.get("low"),
        "conversation_flag_rate_high": whole.get("high"),
        "conversations_escalating": int(found.trajectories["escalates"].sum()) if whole else None,
        **({"usage": usage} if (usage := detector.usage) else {}),
    }
