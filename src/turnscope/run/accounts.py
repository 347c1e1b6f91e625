"""Account for every record: what was read, what was set aside, and why."""

from collections.abc import Iterator

import polars as pl

from turnscope.corpus import notes
from turnscope.corpus.private import is_salt_lasting
from turnscope.report.components import Block, Section, Table
from turnscope.report.page import Chapter
from turnscope.report.wording import count, listing, percent
from turnscope.run import store
from turnscope.run.measure import UNREADABLE, sum_notes
from turnscope.run.method import Analysis
from turnscope.run.workspace import REASONS, Workspace
from turnscope.text import detectors

_MEANINGS = {
    "unreadable": "unreadable",
    "empty": "empty",
    "no_user": "without a user turn",
    "no_assistant": "without a reply",
    "too_short": "too short",
    "duplicate_id": "duplicate",
}


def account(work: Workspace) -> tuple[Analysis, Chapter]:
    if "rejected" not in store.row_tables(work.folder):  # no method has rules of its own
        work.write_rows("rejected", [*work.parts(UNREADABLE), *work.copies.rejected()])
    coverage = work.coverage()
    totals = coverage.drop("corpus").sum().row(0, named=True)
    chapter = Chapter(
        "coverage",
        warnings=[
            *work.logs.warnings,
            *work.logs.doubts,
            *_warnings(work, coverage),
            *_salt_warnings(work),
            *detectors.warnings(),
        ],
        sections=[Section("Data", "", [_block(work, coverage)])],
    )
    analysis = Analysis(
        "coverage",
        tables={"coverage": coverage},
        summary={
            **totals,
            "rejected": totals["read"] - totals["valid"],
            "corpora": coverage.rows_by_key("corpus", named=True, unique=True),
        },
    )
    return analysis, chapter


def explain_shortage(work: Workspace) -> str:
    """Why records were set aside, for when too few are left. rows/rejected must be written."""
    reasons = [*work.logs.doubts, *_warnings(work, work.coverage())]
    return " ".join(reasons).replace("; see rows/rejected", "")


def _reasons_in_words(row: dict[str, int]) -> str:
    return listing(f"{row[reason]:,} {_MEANINGS[reason]}" for reason in REASONS if row[reason])


def _warnings(work: Workspace, coverage: pl.DataFrame) -> Iterator[str]:
    unreadable = work.rows("rejected").filter(pl.col("reason") == UNREADABLE)
    firsts = unreadable.unique("corpus", keep="first", maintain_order=True).collect()
    for row in coverage.iter_rows(named=True):
        corpus, rejected = row["corpus"], row["read"] - row["valid"]
        if rejected:
            first = "".join(
                f" First unreadable: {torn['file']}, record {torn['record']}: {torn['detail']}."
                for torn in firsts.filter(corpus=corpus).iter_rows(named=True)
            )
            yield (
                f"{corpus}: {rejected:,} of {count(row['read'], 'conversation')} set aside "
                f"({_reasons_in_words(row)}); see rows/rejected.{first}"
            )
        yield from (f"{corpus}: {text}" for text in notes.warnings(sum_notes(work.tallies, corpus)))


def _salt_warnings(work: Workspace) -> Iterator[str]:
    users = ((item, c[0]) for item in work.logs.inputs for c in item.columns.fields.get("user", ()))
    if any(column in item.names for item, column in users) and not is_salt_lasting():
        yield (
            "The cache folder cannot be written to, so the salt could not be kept, and the users' "
            "hashes match those of no other run. Set TURNSCOPE_CACHE to another folder, or "
            "TURNSCOPE_SALT to a secret of your own."
        )


def _block(work: Workspace, coverage: pl.DataFrame) -> Block:
    reasons = [reason for reason in REASONS if coverage[reason].sum()]
    rows = []
    for row in coverage.iter_rows(named=True):
        layouts = [item.columns.layout for item in work.logs.of(row["corpus"])]
        rows.append(
            [
                row["corpus"],
                listing(dict.fromkeys(layout.title for layout in layouts)),
                listing(
                    dict.fromkeys(
                        "battle side" if x.shape.battle else "conversation" for x in layouts
                    )
                ),
                f"{row['read']:,}",
                f"{row['valid']:,}",
                percent(row["valid"] / row["read"] if row["read"] else None),
                *(f"{row[reason]:,}" for reason in reasons),
            ]
        )
    header = ["Corpus", "Layout", "Unit", "Read", "Valid", "Share valid"]
    header += [_MEANINGS[reason].capitalize() for reason in reasons]
    return Block(
        "What was read",
        tables=[Table(header, rows, source="coverage", text_columns=3)],
        reading="Every record is either valid or listed in rows/rejected with its file, place and "
        "reason. A battle counts as its two conversations.",
    )
