"""What the votes reward."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from turnscope.methods.preference.confounds import WIN_RATE, Confounds, is_clear
from turnscope.methods.preference.contrasts import FURTHER, LENGTHS, POSITION, STYLE
from turnscope.methods.preference.part import ENOUGH, Row
from turnscope.methods.preference.report.passage import VOTES, Passage, Scope, in_group
from turnscope.methods.preference.report.wording import (
    chance,
    effect,
    feature_name,
    fine_share,
    rate,
    share,
    slug,
)
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import Selection, linked, selections_of
from turnscope.report.wording import (
    MISSING,
    TOO_FEW,
    count,
    listing,
    p_value,
    percent,
    percent_interval,
    with_interval,
)
from turnscope.stats.pooling import SMALL_GROUP
from turnscope.stats.uncertainty import ALPHA

_CLEAR = pl.col("p_holm") < ALPHA
_LENGTHS_DIFFER = "battles.longer_won is not null"


def present(found: Confounds, scope: Scope) -> Passage:
    table, features = found.table, found.features
    is_core = pl.col("feature").is_in([*found.controls, POSITION])
    is_main = is_core | (_CLEAR & pl.col("feature").is_in(FURTHER)).fill_null(False)
    main = table.filter(is_main | (pl.col("feature") == "characters"))
    rest = table.join(main, on="feature", how="anti", maintain_order="left")

    fixed, length = _held_fixed(found), features.get("length")
    on_length, on_position = list(_length(length, fixed)), list(_position(found))
    headline = " ".join([*on_length, *_associated(table.filter(is_core)), *on_position])
    finding = " ".join([*on_length, *_associated(table.filter(is_main)), *on_position])
    if found.decided < ENOUGH:
        headline = f"With {count(found.decided, 'decided vote')}, it is too early to say what wins."
    if on_length and length:
        wins, losses = length["wins"], length["differing"] - length["wins"]
        selections = (
            scope.battles(wins, "battles.longer_won == true", label="the longer won"),
            scope.battles(losses, "battles.longer_won == false", label="the shorter won"),
        )
        headline, finding = linked(headline, *selections), linked(finding, *selections)
    blocks = [
        Block(
            "What wins votes",
            finding or headline or "Nothing that was measured is clearly associated with the vote.",
            [_figure(table.filter(is_main))],
            [_table(main)],
            _reading(fixed, is_adjusted=table["coefficient"].count() > 0),
        )
    ]
    if len(rest):
        blocks.append(Block("The other features", tables=[_table(rest)], folded=True))
    if found.by_group is not None:
        groupings = found.by_group.filter(pl.col("by") != "corpus").partition_by("by")
        blocks += (_group_block(grouping, scope) for grouping in groupings)
    warnings = [] if "adjusted_effects" in found.skipped() else list(_warnings(found))
    return Passage([headline], blocks, warnings, list(_leads(found, selections_of(headline))))


def _leads(found: Confounds, behind: Sequence[Selection]) -> Iterator[Lead]:
    """Only what is still clear with the rest held fixed."""
    if found.decided < ENOUGH:
        return
    length, position = found.features.get("length"), found.features.get(POSITION)
    if length and length["differing"] >= ENOUGH and is_clear(length):
        side = "longer" if length["coefficient"] > 0 else "shorter"
        fixed = _held_fixed(found)
        same = ", even between equally good models" if found.controls_models else ""
        support = linked(" ".join(_length(length, fixed)), *behind)
        yield Lead(
            VOTES, Priority.PROBLEM, f"Voters favour the {side} answer{same}.", support, "Votes"
        )
    if position and not _seems_sorted(position) and is_clear(position):
        headline = f"Voters favour the answer shown {_favoured_side(position)}."
        yield Lead(VOTES, Priority.PROBLEM, headline, " ".join(_position(found)), "Votes")


def _favoured_side(position: Row) -> str:
    return "first" if position["coefficient"] > 0 else "second"


def _reading(fixed: str, *, is_adjusted: bool) -> str:
    voted = "“As voted” is how often the side with more of a feature won, ties aside."
    if not is_adjusted:
        return f"{voted} Nothing is held fixed, so a feature may win by the company it keeps."
    return (
        f"{voted} “All else equal” is that side's chance to win with {fixed} held "
        "fixed, when it leads by the usual amount; the log-odds are the coefficient behind it. A "
        "feature that wins only as voted travels with something else. A p under 0.05 is hard to "
        "put down to chance. Length, in tokens, and position are each tested on their own; the "
        "others' p is corrected for their number (Holm)."
    )


def _held_fixed(found: Confounds) -> str:
    fitted = set(found.table.drop_nulls("coefficient")["feature"])
    held = ["model strength"] if found.controls_models else []
    if not fitted.isdisjoint(STYLE):
        held.append("other style")
    return listing([*held, *(name for name in found.covariates if name in fitted)]) or "nothing"


def _length(row: Row | None, fixed: str) -> Iterator[str]:
    if row is None or row["differing"] < ENOUGH:
        return
    won, low, high = (row[name] for name in WIN_RATE)
    side = "longer" if won >= 0.5 else "shorter"
    said = f"The {side} answer won {percent(max(won, 1 - won))}"
    said += f" of {count(row['differing'], 'decided vote')}"
    if low is not None:
        low, high = (low, high) if side == "longer" else (1 - high, 1 - low)
        even = ", which includes an even split" if low <= 0.5 else ""
        said = with_interval(said, percent_interval(low, high) + even)
    yield f"{said}."
    if row["coefficient"] is None:
        return
    held = f"With {fixed} held fixed,"
    if is_clear(row):
        yield f"{held} being longer is associated with a win chance of {chance(row)}."
    else:
        yield f"{held} length has no clear association with the vote."


def _position(found: Confounds) -> Iterator[str]:
    """An uneven split is a bias only if the models and the style on each side do not explain it."""
    row = found.features.get(POSITION)
    if found.decided < ENOUGH:
        return
    if row is None:
        yield "Position bias cannot be checked: the source does not record the order shown."
    elif _seems_sorted(row):
        yield "Position bias cannot be checked: one side won every vote."
    elif (row["note"] or "").startswith("collinear"):
        yield "Position bias cannot be told from the models, which never change sides."
    else:
        won = f"the side shown first won {share(*(row[name] for name in WIN_RATE))}"
        is_uneven = row["win_p"] is not None and row["win_p"] < ALPHA
        if is_clear(row):
            side = _favoured_side(row)
            yield f"Position bias, to the {side} side: {won}, and {chance(row)} all else equal."
        elif is_uneven and row["coefficient"] is None:
            yield f"Position may matter: {won}, with nothing held fixed."
        elif is_uneven:
            yield f"No clear position bias: {won}, but {chance(row)} all else equal."
        else:
            yield f"No clear position bias: {won}."


def _seems_sorted(position: Row) -> bool:
    return bool(position["differing"] >= ENOUGH and position["wins"] in (0, position["differing"]))


def _associated(table: pl.DataFrame) -> Iterator[str]:
    others = table.filter(_CLEAR, ~pl.col("feature").is_in([*LENGTHS, "length", POSITION]))
    for verb, sign in (("winning", 1), ("losing", -1)):
        if len(found := others.filter(pl.col("coefficient").sign() == sign).sort("p")):
            yield f"Associated with {verb}: {listing(map(feature_name, found['feature']), 4)}."


def _figure(table: pl.DataFrame) -> Figure:
    named = table.with_columns(
        name=pl.Series([*map(feature_name, table["feature"])], dtype=pl.String)
    )
    caption = "How often the side with more of a feature wins, with 95% intervals."
    return _wins_figure("confounds", caption, named)


def _wins_figure(name: str, caption: str, table: pl.DataFrame) -> Figure:
    table = table.filter(pl.col("differing") >= SMALL_GROUP)
    series = {"As voted": table.select("name", *WIN_RATE)}
    if table["win_chance"].count():
        series["All else equal"] = table.select("name", "win_chance", "chance_low", "chance_high")
    axis = Axis("Wins", percent=True, reference=0.5)
    return charts.dots(f"preference_{name}", caption, series, axis)


def _table(table: pl.DataFrame) -> Table:
    header = ["Feature", "Votes", "As voted", "All else equal", "Log-odds per SD", "p"]
    cells = [
        [feature_name(row["feature"]), *_cells(row), effect(row), p_value(row["p_holm"])]
        for row in table.to_dicts()
    ]
    width = len(header) if table["coefficient"].count() else 3
    return Table(header[:width], [row[:width] for row in cells], source="confounds")


def _cells(row: Row) -> list[str]:
    won = rate(row["wins"], row["differing"], *(row[name] for name in WIN_RATE))
    if row["feature"] == "length" and row["differing"] >= ENOUGH:
        won = fine_share(*(row[name] for name in WIN_RATE))
    adjusted = chance(row) if row["coefficient"] is not None else _short(row["note"] or MISSING)
    return [f"{row['differing']:,}", won, adjusted]


def _short(note: str) -> str:
    kinds = (TOO_FEW, "too rare", "constant", "collinear", "separates")
    return next((kind for kind in kinds if note.startswith(kind)), MISSING)


def _group_block(table: pl.DataFrame, scope: Scope) -> Block:
    by, feature = table.select("by", "feature").row(0)
    table, what = table.filter(feature=feature), feature_name(feature)
    caption = f"How often the side that leads in {what} wins, by {by}."
    cells = []
    for row in table.to_dicts():
        votes, *rates = _cells(row)
        if feature == "length" and (members := in_group("battles", by, row["group"])):
            votes = scope.count(row["differing"], members, _LENGTHS_DIFFER)
        cells.append([row["group"], votes, *rates])
    return Block(
        f"{what.capitalize()}, by {by}",
        figures=[_wins_figure(f"by_{slug(by)}", caption, table.rename({"group": "name"}))],
        tables=[Table([by, "Votes", "As voted", "All else equal"], cells, source="confounds_by")],
        reading="Each group is fitted on its own. Where intervals overlap, groups may not differ.",
    )


def _warnings(found: Confounds) -> Iterator[str]:
    features = found.features
    noted = {name: features[name] for name in found.controls if features[name]["note"]}
    if lacking := [
        f"{name} ({row['note'].partition(':')[0]})"
        for name, row in noted.items()
        if row["coefficient"] is None
    ]:
        yield f"No effect could be estimated for: {', '.join(lacking)}."
    for name, row in noted.items():
        if row["coefficient"] is not None:
            yield f"The effect of {name} {row['note']}."
    if POSITION in features and _seems_sorted(features[POSITION]):
        yield "One side won every vote: the sides seem sorted by winner, not as they were shown."
