"""Who leads, and who owes it to style."""

from __future__ import annotations

import math
from collections.abc import Iterator

import polars as pl

from turnscope.methods.preference.contrasts import STYLE
from turnscope.methods.preference.leaderboard import SEEN, Leaderboard
from turnscope.methods.preference.part import ENOUGH, Row
from turnscope.methods.preference.report.passage import VOTES, Passage, Scope
from turnscope.report import charts
from turnscope.report.charts import Axis
from turnscope.report.components import Block, Figure, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import equals, linked
from turnscope.report.wording import MISSING, count, listing, number

DRAWN = 20  # models in a figure, and in the table before it folds
MOST_GROUPS = 4  # drawn; the table has them all
NOTABLE = 5  # rating points
_TITLE = "Leaderboard"
_METHODS = {"raw": "Raw", "style": "Style held fixed"}


def present(board: Leaderboard, scope: Scope) -> Passage:
    raw = board.of("raw")
    if board.is_thin:
        finding = f"{count(board.votes, 'vote')} are too few to rank {count(len(raw), 'model')}."
    else:
        finding = " ".join([*_leader(board), *_movers(board)])
    finding = linked(finding, scope.battles(board.votes, "battles.rated"))
    shown = raw.clear() if board.is_thin else raw.filter(SEEN).drop_nulls("rank")
    figures = [_figure(group, board) for group in shown.partition_by("group")[:MOST_GROUPS]]
    if not board.is_thin and board.moves is not None:
        figures.append(_moves_figure(board.moves.filter(SEEN)))
    reading = (
        "Bradley–Terry ratings with a mean of 1000. A lead of 100 points wins 64% of the time, "
        "and a tie is half a win. Brackets hold the 95% interval and the ranks that it allows. "
        "Two models are compared directly, so one can lead although their intervals overlap."
    )
    if board.uncontrolled is None:
        reading += (
            " “Change” is what holding style fixed does to a rating, so it is negative for a model "
            "that style was helping. It also takes away any real merit that comes with style."
        )
    first = shown.head(DRAWN)
    tables = [_table(first, board, scope)] if len(first) else []
    blocks = [Block(_TITLE, finding, figures, tables, reading)]
    if len(rest := raw.join(first, on="model", how="anti", maintain_order="left")):
        title = f"The other {count(len(rest), 'model')}" if len(first) else "The ratings so far"
        blocks.append(Block(title, tables=[_table(rest, board, scope)], folded=True))
    return Passage([finding], blocks, list(_warnings(board)), _leads(board, finding))


def _leads(board: Leaderboard, finding: str) -> list[Lead]:
    top = None if board.is_thin else board.tops["raw"]
    if top is None or board.of("raw")["group"].n_unique() > 1:
        return []
    if top["rivals"]:
        return [Lead.of(VOTES, Priority.BACKGROUND, finding)]
    headline = f"Of {count(len(board.of('raw')), 'model')}, voters like {top['model']} best."
    return [Lead(VOTES, Priority.RESULT, headline, finding, "Ranking", _TITLE)]


def _leader(board: Leaderboard) -> Iterator[str]:
    raw = board.of("raw")
    top, styled, models = board.tops["raw"], board.tops.get("style"), count(len(raw), "model")
    if (groups := raw["group"].n_unique()) > 1:
        yield f"The {models} form {groups} unlinked groups, so there is no one ranking."
    elif top is None:
        yield f"The {models} cannot be ranked: wins between them go only one way."
    elif top["rivals"]:
        contenders = [top["model"], *top["rivals"]]
        some = listing(contenders) if len(contenders) <= 3 else f"{len(contenders)} of the {models}"
        yield f"No model clearly leads: {some} could each be first."
    else:
        yield f"{top['model']} is first of {models}, rated {_rating(top)}."
    leader = top and not top["rivals"] and top["model"]
    if styled and not styled["rivals"] and styled["model"] != leader and not _unstyled(board):
        yield f"Once style is held fixed, {styled['model']} leads."


def _unstyled(board: Leaderboard) -> list[str]:
    """The models that drop out when style is held fixed, for want of text or counts."""
    styled = set(board.of("style")["model"])
    return [model for model in board.of("raw")["model"] if styled and model not in styled]


def _movers(board: Leaderboard) -> Iterator[str]:
    if board.moves is None or board.style is None or board.moves.is_empty():
        return
    features = board.style.drop_nulls("coefficient")["feature"].to_list()
    causes = listing(dict.fromkeys("style" if name in STYLE else name for name in features))
    shift = pl.col("shift")
    clear = board.moves.filter("real", pl.col("battles") >= ENOUGH, shift.abs() >= NOTABLE)
    ends = pl.concat([clear.filter(shift < 0).head(1), clear.filter(shift > 0).tail(1)])
    said = [_moved(*row) for row in ends["model", "shift"].rows()]
    if said:
        largest = "the largest clear changes" if len(said) > 1 else "the largest clear change"
        yield f"With {causes} held fixed, {listing(said)}: {largest}."
    else:
        yield f"No rating clearly changes when {causes} is held fixed."


def _rating(row: Row) -> str:
    low, high = row["low"], row["high"]
    if math.isfinite(low) and math.isfinite(high):
        return f"{row['rating']:.0f} ({low:.0f} to {high:.0f})".replace("-", "−")
    if math.isfinite(low) or math.isfinite(high):
        return (f"above {low:.0f}" if math.isfinite(low) else f"below {high:.0f}").replace("-", "−")
    return "unknown"


def _rank(row: Row) -> str:
    if row["rank"] is None:
        return _unranked(row["note"])
    best, worst = row["rank_best"], row["rank_worst"]
    return str(row["rank"]) if best == worst else f"{row['rank']} ({best}–{worst})"


def _unranked(note: str) -> str:
    return note if note in ("undefeated", "winless") else "one-sided"


def _table(raw: pl.DataFrame, board: Leaderboard, scope: Scope) -> Table:
    raw = raw.sort("group", pl.col("rank").is_null(), maintain_order=True)
    styled = {row["model"]: row for row in board.of("style").to_dicts()}
    moves = {} if board.moves is None else dict(board.moves.select("model", "shift").iter_rows())
    several = board.ratings["group"].n_unique() > 1
    header = ["Model", "Group"] if several else ["Model"]
    header += ["Battles", "Rank", "Raw rating"]
    if styled:
        header += ["Rank", "Style held fixed", "Change"]
    cells = []
    for row in raw.to_dicts():
        model = row["model"]
        took_part = f"{equals('battles.model_a', model)} or {equals('battles.model_b', model)}"
        line = [model, str(row["group"])] if several else [model]
        line += [scope.count(row["battles"], "battles.rated", took_part), _rank(row), _rating(row)]
        if styled:
            other = styled.get(model)
            line += [_rank(other), _rating(other)] if other else [MISSING, MISSING]
            line.append(number(moves.get(model), 0, signed=True))
        cells.append(line)
    return Table(header, cells, source="leaderboard")


def _figure(group: pl.DataFrame, board: Leaderboard) -> Figure:
    top, n = group.select("model").head(DRAWN), group["group"][0]
    series = {
        title: top.join(
            board.of(method).drop_nulls("rank"), on="model", how="left", maintain_order="left"
        ).select("model", "rating", "low", "high")
        for method, title in _METHODS.items()
        if len(board.of(method))
    }
    which = f"The first {DRAWN} models" if len(group) > DRAWN else "Ratings"
    several = board.ratings["group"].n_unique() > 1
    caption = f"{which}{f' in group {n}' if several else ''}, with 95% intervals."
    name = "preference_leaderboard" if n == 1 else f"preference_leaderboard_{n}"
    return charts.dots(name, caption, series, Axis("Rating", reference=1000))


def _moves_figure(moves: pl.DataFrame) -> Figure:
    largest = moves.filter(pl.col("shift").abs().rank("ordinal", descending=True) <= DRAWN)
    return charts.dots(
        "preference_moves",
        "Who moves when style is held fixed. Those on the left were gaining from their style.",
        largest.select("model", "shift", "low", "high"),
        Axis("Change in rating", reference=0),
    )


def largest_shifts(shifts: pl.DataFrame, change: str) -> str:
    """A sentence on how the ratings differ between two sets of votes."""
    shift, models = pl.col("shift"), count(len(shifts), "rating")
    clear = shifts.filter("real", shift.abs() >= NOTABLE)
    if clear.is_empty():
        return f"{change}, none of {models} clearly moves."
    ends = pl.concat([clear.filter(shift < 0).head(1), clear.filter(shift > 0).tail(1)])
    said = []
    for row in ends.to_dicts():
        old, new = row["rank_before"], row["rank_after"]
        ranks = f" (rank {old} to {new})" if old != new else ""
        said.append(_moved(row["model"], row["shift"]) + ranks)
    verb = "moves" if len(clear) == 1 else "move"
    return f"{change}, {len(clear):,} of {models} clearly {verb}: {listing(said)}."


def _moved(model: str, points: float) -> str:
    return f"{model} {'drops' if points < 0 else 'rises'} by {abs(points):.0f} points"


def shifts_figure(name: str, shifts: pl.DataFrame, before: str, after: str) -> Figure:
    clearest = shifts.filter(pl.col("p").rank("ordinal") <= DRAWN // 2)
    return charts.dots(
        f"preference_{name}",
        f"The clearest changes in rating from {before} to {after}, with 95% intervals.",
        clearest.select("model", "shift", "low", "high"),
        Axis("Change in rating", reference=0),
    )


def _warnings(board: Leaderboard) -> Iterator[str]:
    if unstyled := _unstyled(board):
        yield (
            f"No vote on {listing(unstyled, 3)} has all the features, so the style-controlled "
            "ratings and ranks are among the other models only."
        )
    raw = board.of("raw")
    groups = raw.partition_by("group")
    if len(groups) > 1:
        names = listing((f"[{listing(group['model'], 3)}]" for group in groups), 4)
        yield f"Ratings compare only within each of {len(groups)} disconnected groups: {names}."
    unranked = raw.drop_nulls("note").with_columns(
        pl.col("note").map_elements(_unranked, pl.String)
    )
    if len(unranked):
        kinds = unranked.group_by("note", maintain_order=True).agg("model")
        named = "; ".join(f"{kind}: {listing(models, 3)}" for kind, models in kinds.iter_rows())
        yield f"No rank for {count(len(unranked), 'model')} whose results go one way ({named})."
