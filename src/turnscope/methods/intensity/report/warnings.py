"""What a reader should know before trusting the scores."""

from collections.abc import Iterator

import polars as pl

from turnscope.methods.intensity.analyse import IntensityAnalysis
from turnscope.methods.intensity.comparison import PAIRED, Comparison
from turnscope.methods.intensity.markers import Markers
from turnscope.report.wording import count, listing, percent
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.text.language_codes import UNKNOWN, name

_MOST_UNCOVERED, _WIDEST_GAP = 0.2, 0.15


def warnings(analysis: IntensityAnalysis) -> Iterator[str]:
    for corpus, n in analysis.reused_ids.items():
        yield (
            f"{corpus}: {count(n, 'conversation')} dropped for a repeated id had other text than "
            "the first with that id, so the ids are probably not ids. Use --duplicates content or "
            "--duplicates keep in place of --duplicates id, or --map id=COLUMN."
        )
    yield from _uncovered(analysis.comparisons[0], analysis.markers)
    yield from _corpus_warnings(analysis.comparisons[0], analysis.index.threshold)
    for comparison in analysis.comparisons:
        if not comparison.period:
            yield from _group_warnings(comparison)


def _corpus_warnings(comparison: Comparison, threshold: int) -> Iterator[str]:
    corpora = comparison.tables["intensity"].to_dicts()
    if long := [row for row in corpora if row["saturated"] > 0.5]:
        has_share = len(long) == 1 and long[0]["n"] >= SMALL_GROUP
        many = f"{percent(long[0]['saturated'], 0)} of" if has_share else "most"
        yield (
            f"{listing(row['group'] for row in long)}: {many} conversations reach {threshold} user "
            "turns, where persistence saturates and no longer tells them apart. Raise "
            "--threshold, or cut long threads with --split-after."
        )
    small = {row["group"]: row["n"] for row in corpora if row["n"] < SMALL_GROUP}
    if len(small) > 2:
        yield f"{listing(small)}: each has under {SMALL_GROUP} conversations, too few to compare."
    else:
        for corpus, n in small.items():
            yield f"{corpus}: has only {count(n, 'valid conversation')}, too few to compare."
    for row in corpora:
        if row["group"] not in small and row["cbii_low"] is None:
            yield (
                f"{row['group']}: comes from only {row['clusters']} users, battles or threads, "
                "which is too few for an interval or a comparison."
            )


def _uncovered(comparison: Comparison, markers: Markers) -> Iterator[str]:
    corpora = comparison.tables["intensity"].filter(pl.col("uncovered") > _MOST_UNCOVERED)
    if corpora.is_empty():
        return
    others = comparison.languages.filter(
        ~pl.col("language").is_in([*markers.languages, UNKNOWN]),
        pl.col("group").is_in(corpora["group"].implode()),
    )
    totals = others.group_by("language").agg(pl.sum("n"))
    totals = totals.sort("n", "language", descending=[True, False])
    leading = totals.filter(pl.col("n") * 4 >= pl.col("n").max())["language"].head(3)
    shares = listing(
        f"{percent(share, 0)} of {corpus}"
        for corpus, share in corpora.select("group", "uncovered").rows()
    )
    remedy = (
        "--markers multilingual" if markers.name == "core" else "your own with --markers FILE.toml"
    )
    yield (
        f"{shares} {'is' if len(corpora) == 1 else 'are'} in languages that the markers do not "
        f"cover (chiefly {listing(map(name, leading))}), so the intensity index and its shares of "
        f"delegation and refinement are too low there. Use {remedy}."
    )


def _group_warnings(comparison: Comparison) -> Iterator[str]:
    large = comparison.rows("intensity", [g for g in comparison.drawn if g in comparison.large])
    rows = large.drop_nulls("uncovered").sort("uncovered", maintain_order=True).to_dicts()
    if len(rows) > 1 and rows[-1]["uncovered"] - rows[0]["uncovered"] > _WIDEST_GAP:
        yield (
            f"The markers miss the languages of {percent(rows[-1]['uncovered'], 0)} of "
            f"{rows[-1]['group']} but {percent(rows[0]['uncovered'], 0)} of {rows[0]['group']}, so "
            "part of their gap may be language. See the English-only means."
        )
    if (total := len(comparison.tables["intensity"])) > PAIRED:
        yield f"Of {total:,} groups, the {PAIRED} largest are compared in pairs; all are described."
