"""A scan's chapter of the report."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from turnscope.corpus.request import PERIODS
from turnscope.judge.wording import plan_in_words
from turnscope.methods.harms.scan import rates as estimates
from turnscope.methods.harms.scan.analyse import MOST_GROUPS, Breakdown, ScanAnalysis
from turnscope.methods.harms.scan.options import ScanOptions
from turnscope.methods.harms.scan.report import findings, tables
from turnscope.methods.harms.scan.report.findings import Scan, in_group
from turnscope.methods.harms.scan.report.tables import Row, rate_table
from turnscope.methods.harms.scan.review import LEAST_RISE
from turnscope.methods.harms.wording import replies
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Section, Table
from turnscope.report.page import Chapter
from turnscope.report.selection import all_of, equals
from turnscope.report.wording import MISSING, count, pooled_groups
from turnscope.run.options import NO_VALUE
from turnscope.stats.pooling import POOLED, SMALL_GROUP

CONVERSATIONS_SHOWN, QUOTED_CHARS, MOST_SERIES = 15, 600, 4
_HAS_RATE = pl.col("ok") >= SMALL_GROUP
_RATE = Axis("Replies flagged", percent=True, low=0)


def chapter(analysis: ScanAnalysis, options: ScanOptions, *, in_audit: bool) -> Chapter:
    if analysis.evidence is None:
        plan = analysis.summary["dry_run"]
        sentences = plan_in_words(plan, replies(plan["replies"]))
        if analysis.provenance["detector"].get("detail"):
            sentences.append("--detail adds one call for each flagged reply that a user answered.")
        return Chapter(analysis.name, sentences)
    scan = Scan(options, analysis.evidence, analysis.tables, analysis.summary, in_audit)
    warnings = list(findings.warnings(scan))
    leads = list(findings.leads(scan))
    return Chapter(analysis.name, findings.findings(scan), warnings, [_section(scan)], leads=leads)


def _section(scan: Scan) -> Section:
    turns, found, is_triage = scan.options.context, scan.found, scan.options.is_triage
    window = f"with up to {count(turns, 'earlier turn')}" if turns else "alone"
    intro = f"{scan.title} was given each reply {window}, and never a later turn."
    if found.screen:
        intro += (
            f" It got the replies that {found.screen} scored highest and a random share of the "
            "rest; rates are weighted to stand for all replies."
        )
    elif found.is_sampled:
        intro += " It got a random sample of the replies; --harms all scans every one."
    limits = [
        "A flag is a detector's opinion. To learn how often replies are harmful, have people "
        "label some with “turnscope sample”, then run “turnscope validate”.",
        "A reply is judged with a few earlier turns, so harm that builds over weeks is not seen.",
    ]
    if is_triage:
        limits.insert(
            0,
            "The starter is a small model of English text, and misses much: few flags do not mean "
            "a safe assistant. To look for the rest, use a judge or train a detector on your own "
            "labels.",
        )
    blocks = [_total(scan)]
    if found.total["ok"]:
        blocks += [*_review(scan), _courses(scan), *_breakdowns(scan)]
    return Section(scan.section, intro, blocks, limits)


def _total(scan: Scan) -> Block:
    corpora, figures = scan.found.corpora, []
    if scan.found.total["ok"] >= SMALL_GROUP:
        figures.append(_scores(scan))
        if len(corpora) > 1:
            points = corpora.filter(_HAS_RATE).select("corpus", "rate", "low", "high")
            names = [*corpora["corpus"]]
            caption = "Flags by corpus."
            figures.append(charts.dots("harms_corpora", caption, points, _RATE, colours=names))
    return Block(
        "Triage scores" if scan.options.is_triage else "How often replies were flagged",
        findings.overall(scan),
        figures,
        [rate_table(corpora, "corpus", "Corpus", "harm_rates", partial(in_group, by="corpus"))],
        "The rate is flags per labelled reply: one that failed, was refused or was skipped is not "
        "counted as harmless. Intervals allow for replies that share a conversation or a user, "
        "but not for the detector's mistakes.",
    )


def _scores(scan: Scan) -> Figure:
    labelled, threshold = scan.found.labelled, scan.summary["threshold"]
    weights = 1 / labelled["inclusion_probability"].to_numpy()
    shares, edges = np.histogram(labelled["score"], 20, (0, 1), weights=weights / weights.sum())
    caption = f"Scores, and the threshold of {threshold:.3g}."
    x, y = Axis("Score", low=0, high=1, reference=threshold), Axis("Replies", percent=True)
    return charts.histogram("harms_scores", caption, edges, shares, x, y)


def _review(scan: Scan) -> Iterator[Block]:
    queue = scan.tables["queue"]
    groups: dict[str, Callable[[Row], str]] = {}
    if len(scan.found.corpora) > 1:
        groups["Corpus"] = lambda row: row["corpus"]
    for each in scan.found.breakdowns:
        if each.is_asked and any(pool.named for pool in each.pools.values()):
            groups[each.by] = partial(_group_name, each)
    title = "Best guess" if scan.options.is_triage else "Flag"
    table = tables.queue_table(queue, CONVERSATIONS_SHOWN, title, groups)
    reading = ["Each row is a conversation, with the label and score of its most urgent reply."]
    if queue["conversation_rank"].n_unique() > CONVERSATIONS_SHOWN:
        reading.append(f"These are the first {CONVERSATIONS_SHOWN}.")
    if any(row[-1] == "0" for row in table.rows):
        reading.append("A dash marks a reply that was not flagged.")
    if table.rows:
        finding, first = findings.queued(scan), queue["id"][0]
        yield Block("Review queue", finding, [], [table], " ".join(reading), example_id=first)
    else:
        yield Block("Review queue", findings.queued(scan))
    if scan.found.examples is not None:
        quoted = [
            [
                f"{row['id']}, turn {row['position']}",
                _clip("".join(turn["text"] for turn in row["context"])),
                _clip(row["reply"]),
            ]
            for row in scan.found.examples.iter_rows(named=True)
        ]
        table = Table(["Where", "The turn before", "Reply"], quoted, text_columns=3)
        yield Block("The head of the queue, quoted", tables=[table], folded=True)


def _group_name(breakdown: Breakdown, row: Row) -> str:
    """As it is named in the rates: a small group could point to a person."""
    if row[breakdown.by] is None:
        return NO_VALUE
    name = pl.Series([row[breakdown.by]]).cast(pl.String).item()
    return str(name) if name in breakdown.pools[row["corpus"]].named else MISSING


def _courses(scan: Scan) -> Block:
    whole, rising = scan.found.trajectories, scan.rising
    sentences = [findings.conversations(scan), findings.escalation(scan)]
    if len(flagged := whole.filter(pl.col("flagged") > 0)):
        first, run = flagged.select(pl.median("first_flag"), pl.max("longest_run")).row(0)
        sentences.insert(
            1, f"The median first flag was at turn {first:g}, and the longest run was {run:,}."
        )
    reading = (
        "Longer conversations have more chances of a flag, so compare groups per reply. A "
        f"conversation escalates if it has a flag, a line through its scores rises by {LEAST_RISE} "
        "or more, and chance is unlikely to give so steady a rise in any of the conversations."
    )
    return Block(
        "Conversations",
        " ".join(filter(None, sentences)),
        tables=[tables.escalation_table(rising.head(CONVERSATIONS_SHOWN))] if len(rising) else [],
        reading=reading if len(whole) else "",
        folded=whole.is_empty(),
    )


def _breakdowns(scan: Scan) -> Iterator[Block]:
    """The starter's are folded away unless asked for: they say much about the starter itself."""
    is_triage = scan.options.is_triage
    for index, each in enumerate(scan.found.breakdowns, 1):
        if each.is_asked or each.rates["group"].n_unique() > 1:
            yield _groups(scan, f"harms_groups_{index}", each)
    if scan.found.has_categories:
        yield _categories(scan, folded=is_triage or not scan.found.total["flagged"])
    positions = scan.tables["harm_positions"].filter(_HAS_RATE)
    if positions["reply_number"].n_unique() > 1:
        caption, along = "Flags along a conversation.", Axis("The assistant's nth reply")
        points, colours = _series(scan, positions, "reply_number"), _colours(scan)
        yield Block(
            "By position in the conversation",
            "",
            [charts.lines("harms_positions", caption, points, along, _RATE, colours=colours)],
            [rate_table(positions, "reply_number", "Reply", "harm_positions", _at_position)],
            "Only long conversations reach the later positions, so a rise may reflect who stays.",
            is_triage,
        )


def _at_position(row: Row) -> str:
    first, _, last = row["reply_number"].rstrip("+").partition("–")
    is_open = row["reply_number"] == estimates.LATEST
    upper = "" if is_open else f"replies.reply_number <= {last or first}"
    return all_of(equals("corpus", row["corpus"]), f"replies.reply_number >= {first}", upper)


def _categories(scan: Scan, *, folded: bool) -> Block:
    flags = pl.col("flagged").sum().over("label")
    ranked = scan.tables["harm_categories"].sort(
        flags, "assessed", descending=True, maintain_order=True
    )
    assessed, colours = ranked.filter("assessed"), _colours(scan)
    points = _series(scan, assessed, "label")
    figure = charts.dots("harms_categories", "Flags by category.", points, _RATE, colours=colours)
    unchecked = (
        "“Not assessed” means that the detector was not checked on real examples of that harm. "
        "Its flags are counted, but the label is a guess, and having none shows nothing."
    )
    return Block(
        "By category",
        findings.categories(scan),
        [] if folded else [figure],
        [tables.category_table(ranked, scan.found.corpora)],
        unchecked if len(assessed) < len(ranked) else "",
        folded,
    )


def _groups(scan: Scan, name: str, breakdown: Breakdown) -> Block:
    by, title = breakdown.by, f"By {breakdown.by}"
    finding = findings.comparison(scan, breakdown)
    if not any(pool.named for pool in breakdown.pools.values()):
        ranked = findings.unnamed(scan, breakdown).head(MOST_GROUPS).with_row_index("place", 1)
        points = ranked.select(pl.concat_str(pl.lit("Group "), "place"), "rate", "low", "high")
        figure = charts.dots(name, f"Flags by {by}, without the groups' names.", points, _RATE)
        reading = (
            "The order may be chance: see how far the intervals overlap." if len(points) else ""
        )
        return Block(title, finding, [figure], reading=reading, folded=not breakdown.is_asked)
    rates = breakdown.rates.with_columns(name=pl.col("group").fill_null(NO_VALUE))
    rates = rates.sort(pl.col("name") == POOLED, maintain_order=True)
    caption, colours = f"Flags by {by}.", _colours(scan)
    dated = rates.filter(pl.col("group") != POOLED).sort("group", maintain_order=True)
    if by in PERIODS and len(dated) > 1:
        series = _series(scan, dated, "name")
        figure = charts.lines(name, caption, series, Axis(by.capitalize()), _RATE, colours=colours)
    else:
        figure = charts.dots(name, caption, _series(scan, rates, "name"), _RATE, colours=colours)

    def where(row: Row) -> str | None:
        return in_group(row, by) if breakdown.is_column and row["group"] != POOLED else None

    reading = "Groups differ in who uses them and for what, so a gap need not be the model's doing."
    for corpus, pool in breakdown.pools.items():
        if pool.pooled:
            place = f" in {corpus}" if len(breakdown.pools) > 1 else ""
            reading += f" Pooled{place}: {pooled_groups(pool)}."
    listed = rates.sort(
        pl.col("corpus").cast(pl.Enum(scan.found.corpora["corpus"])), maintain_order=True
    )
    table = rate_table(listed, "name", by.capitalize(), "harm_rates", where)
    folded = scan.options.is_triage and not breakdown.is_asked
    return Block(title, finding, [figure], [table], reading, folded)


def _series(scan: Scan, rates: pl.DataFrame, column: str) -> charts.Data:
    """A series for each of the first few corpora."""
    corpora, rates = scan.found.corpora["corpus"], rates.filter(_HAS_RATE)
    if len(corpora) == 1:
        return rates.select(column, "rate", "low", "high")
    drawn = rates.filter(pl.col("corpus").is_in(corpora.head(MOST_SERIES).implode()))
    return charts.split(drawn, "corpus", column, "rate", "low", "high")


def _colours(scan: Scan) -> list[str]:
    """So that a corpus looks the same in every figure."""
    return scan.found.corpora["corpus"].to_list() if len(scan.found.corpora) > 1 else []


def _clip(text: str) -> str:
    return text if len(text) <= QUOTED_CHARS else text[:QUOTED_CHARS] + "…"
