"""The pairs that were voted on, and a scorer's verdict on each, whichever way round it saw them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from turnscope.corpus.notes import HARMLESS_VALUE, OTHER_VALUE
from turnscope.corpus.records.winners import spelled
from turnscope.corpus.values.spelling import as_floats, tidy
from turnscope.methods.preference.battles import Battles
from turnscope.methods.preference.contrasts import STYLE
from turnscope.methods.preference.pairs import SAME_PAIR, SAME_TEXT, unordered
from turnscope.methods.preference.scorers.sources import Scorer, scorer_column
from turnscope.methods.preference.votes import VOTE

# A call is +1 for side A, −1 for side B and 0 for a tie. A `turn` is −1 where a record has the
# pair's sides the other way round from its first record.
_CALLS = {"model_a": 1.0, "model_b": -1.0, "tie": 0.0, "both_bad": 0.0}
_JUDGES_TIES = ["[[c]]", "same", "both"]  # the first is what MT-Bench's prompt asks for
_SOURCE_A = pl.when("swapped").then(-1.0).otherwise(1.0)  # the side that the source calls A
_SHOWN_FIRST = pl.when(pl.col("swapped").is_null()).then(1.0)
_SIDES = ("said_a", "said_b", "model_a", "model_b", "swapped")
_COLUMNS = ("item", "call", "margin", "first", "confidence", "own_model")


def majority(calls: pl.Expr) -> pl.Expr:
    """The side that over half of the calls are for, ties included; else 0. Null without calls."""
    n = calls.count()
    for_a, for_b = 2 * (calls > 0).sum() > n, 2 * (calls < 0).sum() > n
    return pl.when(n > 0).then(for_a.cast(pl.Float64) - for_b.cast(pl.Float64))


def as_winner(call: pl.Expr) -> pl.Expr:
    names = {1.0: "model_a", -1.0: "model_b", 0.0: "tie"}
    return call.replace_strict(names, default=None, return_dtype=pl.String)


@dataclass(frozen=True)
class Voted:
    """One corpus's votes, gathered by the pair of responses that they are on."""

    votes: pl.DataFrame  # each with its pair's number, `item`, and its `turn`
    pairs: pl.DataFrame  # the first record of each, with the voters' `majority` and its `lead`

    @classmethod
    def of(cls, battles: Battles) -> Voted:
        votes = battles.votes.frame
        counts = [
            f"{side}_{c}" for side in "ab" for c in STYLE.values() if f"b_{c}" in votes.columns
        ]
        key = SAME_PAIR
        # Without text, only lengths tell two samples of a model apart.
        if "b_token_count" in counts:
            tokens = pl.col("a_token_count") + pl.col("b_token_count")
            key = pl.when(key.is_not_null()).then(pl.struct(key=key, tokens=tokens).hash())
        is_new = pl.col("key").is_null()
        votes = votes.with_columns(key=key).with_columns(
            item=pl.when(is_new).then("source_row").otherwise(pl.first("source_row").over("key"))
        )
        differ = pl.col("said_a") != pl.col("said_b")
        own_a = pl.when(differ).then("said_a").otherwise(pl.col("model_a").hash())
        votes = votes.with_columns(
            turn=pl.when(own_a == own_a.first().over("item")).then(1.0).otherwise(-1.0)
        )
        call = VOTE * pl.col("turn")
        tallies = votes.select("item", call=call).group_by("item")
        outcomes = tallies.agg(majority=majority(pl.col("call")), lead=pl.sum("call").abs())
        pairs = votes.filter(pl.col("item").is_first_distinct()).select(
            "item",
            *_SIDES,
            *counts,
            prompt=pl.coalesce("prompt", pl.col("item").hash()),
            pair="item",
            user=pl.lit(None, pl.UInt64),
        )
        return cls(votes, pairs.join(outcomes, on="item", maintain_order="left"))


@dataclass(frozen=True)
class Verdicts:
    scorer: Scorer
    by_order: pl.DataFrame  # item, `first` (the side that it saw first, if known) and call
    pairs: pl.DataFrame  # all of Voted.pairs, with call, margin, confidence, orders and `own` side
    not_joined: int  # the scorer's records that are on none of the pairs
    unreadable: int  # its values that are neither a score nor a verdict
    unreadable_words: Sequence[str]  # some of them, where they cannot be anyone's name or words


def read_verdicts(
    scorer: Scorer, voted: Voted, corpora: Mapping[str, Battles], aliases: Mapping[str, str]
) -> Verdicts:
    not_joined = 0
    if scorer.kind == "columns":
        cells = voted.votes.filter(pl.col("source_row").is_first_distinct())
        cells = cells.select("item", "turn", "winner", *_SIDES, pl.col(scorer_column(scorer.name)))
        calls = _interpret(cells.unnest(scorer_column(scorer.name)), aliases)
    elif scorer.kind == "file":
        assert scorer.cells is not None
        cells = _join_file(scorer.cells, voted)
        calls, not_joined = _interpret(cells, aliases), len(scorer.cells) - len(cells)
    else:
        theirs = corpora[scorer.name].spread.filter("readable")
        calls = _join_corpus(theirs, voted)
        not_joined = len(theirs) - calls["row"].n_unique()

    turned = calls.with_columns(pl.col("call", "margin", "first") * pl.col("turn"))
    by_order = (
        turned.select(_COLUMNS)
        .drop_nulls("call")
        .group_by("item", "first", maintain_order=True)
        .agg(pl.mean("margin", "confidence"), pl.first("own_model"), call=majority(pl.col("call")))
        .with_columns(call=pl.coalesce(pl.col("margin").sign(), "call"))
    )
    by_pair = by_order.group_by("item").agg(
        pl.mean("margin"),
        pl.first("own_model"),
        call=pl.coalesce(pl.mean("margin"), pl.sum("call")).sign(),
        confidence=pl.coalesce(
            pl.mean("margin").abs(), pl.mean("confidence"), pl.sum("call").abs()
        ),
        orders=pl.col("first").count(),
        consistent=pl.min("call") == pl.max("call"),
    )
    pairs = voted.pairs.join(by_pair, on="item", how="left", maintain_order="left")
    unreadable = calls["unreadable"].drop_nulls()
    return Verdicts(
        scorer,
        by_order.select("item", "first", "call"),
        pairs.with_columns(own=_own_side(scorer)),
        not_joined,
        len(unreadable),
        unreadable.filter(unreadable != OTHER_VALUE).unique(maintain_order=True).head(4).to_list(),
    )


def _own_side(scorer: Scorer) -> pl.Expr:
    """+1 or −1 where the model behind the scorer wrote just one side. Its name may tell which."""

    def plain(name: pl.Expr) -> pl.Expr:
        return name.str.to_lowercase().str.replace(r"^.*/", "").str.replace_all(r"[\W_]", "")

    own = plain(pl.coalesce(pl.lit(scorer.own_model, pl.String), "own_model", pl.lit(scorer.name)))
    a, b = (plain(pl.col(f"model_{side}")).eq_missing(own).cast(pl.Float64) for side in "ab")
    return pl.when(a != b).then(a - b)


def _interpret(cells: pl.DataFrame, aliases: Mapping[str, str]) -> pl.DataFrame:
    """A row for each verdict in the cells, in the terms of the record that holds it."""
    in_both_orders = cells["other_word"].count() > 0
    margin = pl.col("gap") * pl.when("by_outcome").then(VOTE).otherwise(_SOURCE_A)
    margin = pl.when(pl.col("by_outcome") & (VOTE == 0)).then(None).otherwise(margin)
    orders = {"word": 1.0, "other_word": -1.0} if in_both_orders else {"word": 1.0}
    parts = []
    for column, order in orders.items():
        word = pl.col(column).str.to_lowercase().replace(dict(aliases)).str.to_lowercase()
        place = _SOURCE_A * order  # the side that the judge saw as A
        number = _as_margins(cells.select(word).to_series()) * place
        call = pl.coalesce(
            spelled(word).replace_strict(_CALLS, default=None, return_dtype=pl.Float64) * place,
            pl.when(word == pl.col("model_a").str.to_lowercase()).then(1.0),
            pl.when(word == pl.col("model_b").str.to_lowercase()).then(-1.0),
            pl.when(word.is_in(_JUDGES_TIES)).then(0.0),
            pl.when(VOTE != 0, word.is_in(["chosen", "rejected"])).then(
                pl.when(word == "chosen").then(VOTE).otherwise(-VOTE)
            ),
        )
        part = cells.with_columns(margin=pl.coalesce(margin, number)).with_columns(
            call=pl.coalesce(pl.col("margin").sign(), call),
            first=place if in_both_orders else _SHOWN_FIRST,
        )
        is_unread = pl.col("not_a_number") | (pl.col("call").is_null() & word.is_not_null())
        named = pl.when(word.str.contains(HARMLESS_VALUE)).then(word).otherwise(pl.lit(OTHER_VALUE))
        parts.append(part.with_columns(unreadable=pl.when(is_unread).then(named)))
    return pl.concat(parts)


def _as_margins(words: pl.Series) -> pl.Expr:
    """A column of fractions is the chance that A wins, or if it changes sign, A minus B.

    Whole numbers are left unread: 1 is the first response in some sets and the second in others.
    """
    numbers = as_floats(words)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    if (numbers != numbers.floor()).any():
        if (numbers < 0).any():
            return pl.lit(numbers)
        if (numbers <= 1).all():
            return pl.lit(numbers - 0.5)
    return pl.lit(None, pl.Float64)


def _join_file(cells: pl.DataFrame, voted: Voted) -> pl.DataFrame:
    """By id. Where the file names the models too, they say which way round it has the pair."""
    ours = voted.votes.select(tidy(voted.votes["id"]), "item", "turn", "winner", *_SIDES)
    ours = ours.unique(["id", "item"], keep="first", maintain_order=True)
    theirs = cells.with_row_index("row").rename({"model_a": "model_a_2", "model_b": "model_b_2"})
    joined = theirs.join(ours, on="id", maintain_order="left_right")
    way = pl.when(_unnamed()).then(1.0).otherwise(_way_round("model"))
    joined = joined.with_columns(way=way).drop_nulls("way").filter(pl.col("row").is_unique())
    # From here on, a record that has the sides the other way round speaks in its own terms.
    is_named, way = ~_unnamed(), pl.col("way")
    return joined.with_columns(
        turn=pl.col("turn") * way,
        winner=as_winner(VOTE * way),
        swapped=pl.when(~is_named).then("swapped"),
        **{
            f"model_{s}": pl.when(is_named).then(f"model_{s}_2").otherwise(f"model_{s}")
            for s in "ab"
        },
    )


def _join_corpus(theirs: pl.DataFrame, voted: Voted) -> pl.DataFrame:
    """By text where both have it, else by id, else by prompt and models."""
    keys = {
        "same_pair": SAME_PAIR,
        "same_text": SAME_TEXT,
        "same_id": pl.when("id_given").then("id"),
        "same_meeting": pl.when(pl.col("prompt").is_not_null()).then(
            pl.struct("prompt", models=unordered("model")).hash()
        ),
    }
    ours = voted.votes.select("item", "turn", *_SIDES, **keys)
    rest = theirs.select(
        "row",
        *(pl.col(name).alias(f"{name}_2") for name in _SIDES),
        call=VOTE,
        first=_SHOWN_FIRST,
        unreadable="unknown_winner",
        **keys,
    )
    both_written = pl.col("said_a").is_not_null() & pl.col("said_a_2").is_not_null()
    as_in_sources = _SOURCE_A * pl.when("swapped_2").then(-1.0).otherwise(1.0)
    by_models = pl.when(_unnamed()).then(as_in_sources).otherwise(_way_round("model"))
    is_twin = (pl.col("said_a") == pl.col("said_b")) & (pl.col("said_a") == pl.col("said_a_2"))
    way = pl.when(both_written & ~is_twin).then(_way_round("said")).otherwise(by_models)

    found = []
    for key in keys:
        candidates = ours.drop_nulls(key).unique([key, "item"], keep="first", maintain_order=True)
        joined = rest.join(candidates, on=key, maintain_order="left_right")
        joined = joined.with_columns(turn=pl.col("turn") * way).drop_nulls("turn")
        if key in ("same_id", "same_meeting"):  # these may fit several pairs, which proves nothing
            joined = joined.filter(pl.col("row").is_unique())
        if key == "same_meeting":
            joined = joined.filter(~both_written)
        found.append(joined.select("row", "item", "turn", "call", "first", "unreadable"))
        rest = rest.join(joined, on="row", how="anti", maintain_order="left")
    number = pl.lit(None, pl.Float64)
    return pl.concat(found).with_columns(
        margin=number, confidence=number, own_model=pl.lit(None, pl.String)
    )


def _unnamed() -> pl.Expr:
    return pl.col("model_a").is_null() | pl.col("model_a_2").is_null()


def _way_round(stem: str) -> pl.Expr:
    """+1 if the second record's sides are the first's, −1 if they are exchanged; else null."""
    a, b, a2, b2 = (pl.col(f"{stem}_{side}") for side in ("a", "b", "a_2", "b_2"))
    return pl.when(a == a2, b == b2).then(1.0).when(a == b2, b == a2).then(-1.0)
