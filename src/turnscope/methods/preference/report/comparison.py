"""Several corpora side by side."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from turnscope.methods.preference.comparison import Comparison
from turnscope.methods.preference.part import ENOUGH, Row
from turnscope.methods.preference.report.leaderboard import largest_shifts, shifts_figure
from turnscope.methods.preference.report.passage import Passage
from turnscope.methods.preference.report.wording import (
    feature_name,
    gap_digits,
    points,
    share,
    share_digits,
    signed,
    slug,
)
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Table
from turnscope.report.wording import count, digits_beside_gap, listing, number, percent
from turnscope.stats import grouping

MOST = 3  # pairs of corpora that get a sentence or a figure
_SHARES = {
    "longer_wins": "Longer answer wins",
    "first_wins": "Side shown first wins",
    "ties": "Ties",
}


def present(found: Comparison) -> Passage:
    rewards = " ".join([*_length(found), *_other_gaps(found.gaps)])
    agreement = " ".join(
        f"{a} and {b} agree on {percent(agreed / pairs, 0)} of the {count(pairs, 'pair')} that "
        f"both decided; --scorer {b} looks closer."
        for a, b, pairs, agreed in found.overlaps[:MOST]
    )
    shares = found.shares.filter(pl.col("n") >= ENOUGH).with_columns(
        pl.col("metric").replace(_SHARES)
    )
    figure = charts.dots(
        "preference_corpora",
        "Each corpus's votes, with 95% intervals.",
        charts.split(shares, "corpus", "metric", "rate", "low", "high"),
        Axis("Share of votes", percent=True, reference=0.5),
    )
    header = ["Measure", "Corpora", "First", "Second", "Difference", "Beyond chance"]
    table = Table(
        header, [*map(_cells, found.gaps.to_dicts())], source="corpus_gaps", text_columns=2
    )
    blocks = [
        Block(
            "The corpora compared",
            f"{rewards} {agreement}".strip(),
            [figure],
            [table],
            "An effect is in log-odds per SD, with the models and other style held fixed. Votes on "
            "the same prompts are compared as pairs. To pool files that are parts of one corpus, "
            "give them one name, as in all=a.jsonl all=b.jsonl, or name their folder.",
        )
    ]
    moved = [] if found.ratings is None else found.ratings.partition_by("a", "b")[:MOST]
    blocks += map(_ratings, moved)
    return Passage([rewards, agreement, *(block.finding for block in blocks[1:2])], blocks)


def _length(found: Comparison) -> Iterator[str]:
    shares = found.shares.filter(pl.col("n") >= ENOUGH, metric="longer_wins")
    if len(shares) < 2:
        return
    gaps = found.gaps.filter(metric="longer_wins")
    said = _longer_wins(shares)
    if not gaps["real"].any():
        yield f"{said}: no clear difference."
    elif len(gaps) == 1:
        gap = gaps.row(0, named=True)
        size, ends = abs(gap["difference"]), sorted(abs(gap[end]) for end in ("low", "high"))
        usual = map(share_digits, shares["low"], shares["high"])
        least = digits_beside_gap(shares["rate"], usual, size, gap_digits(*ends))
        said = _longer_wins(shares, least)
        yield f"{said}: a difference of {points(size, *ends, sign=False)}."
    elif len(gaps) == len(shares) * (len(shares) - 1) // 2 and (top := grouping.leader(gaps)):
        yield f"{said}: clearly most often in {top}."
    else:
        differing = (f"{a} from {b}" for a, b in gaps.filter("real")["a", "b"].rows())
        yield f"{said}. These clearly differ: {listing(differing, MOST)}."


def _longer_wins(shares: pl.DataFrame, least: int = 0) -> str:
    each = (
        f"{share(row['rate'], row['low'], row['high'], least=least)} in {row['corpus']}"
        for row in shares.to_dicts()
    )
    return f"The longer answer wins {listing(each)}"


def _other_gaps(gaps: pl.DataFrame) -> Iterator[str]:
    real = gaps.filter("real", pl.col("metric") != "longer_wins")
    for pair in real.partition_by("a", "b")[:MOST]:
        rewarded: dict[tuple[str, str], list[str]] = {}
        for row in pair.to_dicts():
            more, less = (row["a"], row["b"]) if row["difference"] > 0 else (row["b"], row["a"])
            if row["metric"].endswith("_effect"):
                feature = feature_name(row["metric"].removesuffix("_effect"))
                rewarded.setdefault((more, less), []).append(feature)
        for (more, less), features in rewarded.items():
            yield f"All else equal, {more} rewards {listing(features)} more than {less} does."
        for metric, what in (("first_wins", "The side shown first wins"), ("ties", "Ties make up")):
            for row in pair.filter(metric=metric).to_dicts():
                yield (
                    f"{what} {percent(row['value_a'], 0)} in {row['a']} and "
                    f"{percent(row['value_b'], 0)} in {row['b']}."
                )


def _cells(row: Row) -> list[str]:
    metric, gap = row["metric"], (row["difference"], row["low"], row["high"])
    if metric in _SHARES:
        name, shares = _SHARES[metric], (row["value_a"], row["value_b"])
        least = digits_beside_gap(shares, (1, 1), gap[0], gap_digits(*gap[1:]))
        figures = [*(percent(value, max(1, least)) for value in shares), points(*gap)]
    else:
        name = f"Effect of {feature_name(metric.removesuffix('_effect'))}"
        figures = [*(number(row[v], 2, signed=True) for v in ("value_a", "value_b")), signed(*gap)]
    return [name, f"{row['a']}, {row['b']}", *figures, "yes" if row["real"] else "no"]


def _ratings(shifts: pl.DataFrame) -> Block:
    a, b = shifts["a"][0], shifts["b"][0]
    return Block(
        f"Ratings: {a} and {b}",
        largest_shifts(shifts, f"From the votes of {a} to those of {b}"),
        [shifts_figure(f"corpus_moves_{slug(a)}_{slug(b)}", shifts, a, b)],
        reading="Raw ratings of the models that both corpora rank; tables/corpus_moves.csv has "
        "them all. Voters who tie less, or err less, spread all ratings further apart.",
    )
