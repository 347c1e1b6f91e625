"""Rows under one id that are not one conversation: copies, and ids that start again.

A stretch is the rows of one id in one file, up to where its turn numbers start again. A place is
a row's turn number or message id. Two stretches that both open the conversation, and differ at
some place, are different conversations. Otherwise what they share is a copy.
"""

import polars as pl

from turnscope.corpus.notes import Notes

_COUNTER = r"^\D{0,12}\d{1,6}$"  # an id that another export may well use again
_PLACE = pl.coalesce("#order", "#node")


def without_overlaps(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """`first` tells the ids apart. Adds `#again`: how often the row's id was used before."""
    rows = rows.with_row_index("#at").with_columns(pl.lit(0, pl.UInt32).alias("#again"))
    if (doubtful := _doubtful(rows)).is_empty():
        return rows
    doubtful = _with_uses(_in_stretches(doubtful))
    copies = _copies(doubtful)
    notes["copy", ""] += len(copies)
    notes["restart", ""] += doubtful.filter(pl.col("#again") > 0).n_unique(["first", "#again"])
    unsure = _unsure(doubtful.filter(~pl.col("#at").is_in(copies.implode()).any().over("first")))
    notes["unsure_id", ""] += unsure if 2 * unsure > rows["first"].n_unique() else 0
    again = pl.col("#again")
    return (
        rows.with_columns(rows["#again"].scatter(doubtful["#at"], doubtful["#again"]))
        .with_columns(
            id=pl.when(again > 0)
            .then(pl.concat_str("id", again + 1, separator="#"))
            .otherwise("id")
        )
        .filter(~pl.col("#at").is_in(copies.implode()))
    )


def _doubtful(rows: pl.DataFrame) -> pl.DataFrame:
    """The messages of the ids that lie in several files, or have a place or a time twice."""
    is_doubtful = []
    if rows["file"].n_unique() > 1:
        is_doubtful.append(pl.col("file") != pl.first("file").over("first"))
    if any(rows[name].count() for name in ("#order", "#node", "time")):
        place = pl.when(_PLACE.is_not_null()).then(_PLACE.hash(3)).otherwise(pl.col("time").hash(3))
        slot = pl.col("first").hash(1) ^ pl.col("role").to_physical().hash(2) ^ place
        is_marked = _PLACE.is_not_null() | pl.col("time").is_not_null()
        is_doubtful.append(is_marked & slot.is_duplicated())
    if not is_doubtful:
        return rows.clear()
    messages = rows.select("first", "file", "role", "#order", "#node", "time").drop_nulls("role")
    ids = messages.filter(pl.any_horizontal(is_doubtful))["first"].unique()
    return rows.filter(pl.col("first").is_in(ids.implode()), pl.col("role").is_not_null())


def _in_stretches(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select(
        *("#at", "first", "id", "file", "role", "ordinal", "user"),
        place=_PLACE,
        number=pl.coalesce(
            pl.col("#order").cast(pl.Float64, strict=False), pl.col("time").dt.epoch("ms")
        ),
        said=pl.struct("role", pl.col("text").str.strip_chars()).hash(),
        minute=pl.col("time").dt.truncate("1m"),
    )
    number, said, role = pl.col("number"), pl.col("said"), pl.col("role")
    is_lowest = (number == number.first()) & (number == number.min()) & (role == role.first())
    comes_back = (number.diff() < 0) | ((said == said.first()) & (pl.col("ordinal").diff() > 1))
    laps = (is_lowest & comes_back).fill_null(False).cum_sum().over("first", "file")
    rows = rows.with_columns(lap=laps).with_columns(
        stretch=pl.min("#at").over("first", "file", "lap"),
        slot=pl.struct("place", "role").hash(),
        mark=pl.struct("place", "minute", "said").hash(),
    )
    is_first = pl.col("slot") == pl.col("slot").sort_by("number", "#at", nulls_last=True).first()
    return rows.with_columns(opens=is_first.over("first") & pl.col("place").is_not_null())


def _with_uses(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `#again`. Without places, only a change of user shows that an id was used again."""
    user = pl.col("user").filter(pl.col("role") == "user").drop_nulls().first()
    stretches = (
        rows.group_by("first", "stretch", maintain_order=True)
        .agg("slot", "mark", user, opening=pl.col("mark").filter("opens").first())
        .filter(
            (pl.count("opening").over("first") > 1)
            | (pl.col("user").drop_nulls().n_unique().over("first") > 1)
        )
    )
    uses: dict[int, int] = {}  # by stretch
    ids: dict[int, _Uses] = {}
    for first, stretch, slots, marks, name, opening in stretches.iter_rows():
        said = dict(zip(slots, marks, strict=True)) if opening is not None else {}
        uses[stretch] = ids.setdefault(first, _Uses()).place(name, opening, said)
    again = pl.col("stretch").replace_strict(uses, default=0, return_dtype=pl.UInt32)
    return rows.with_columns(again.alias("#again"))


class _Uses:
    """The conversations that have had one id."""

    def __init__(self) -> None:
        self._said: list[dict[int, int]] = []  # of each: its marks, by slot
        self._by_opening: dict[int, list[int]] = {}
        self._latest: dict[str | None, int] = {}  # by user; under None, of anyone

    def place(self, user: str | None, opening: int | None, said: dict[int, int]) -> int:
        """The number of the conversation that a stretch belongs to."""
        if opening is None:
            use = self._latest.get(user, len(self._said))
        else:
            alike = self._by_opening.setdefault(hash((opening, user)), [])
            use = next((n for n in alike if self._agrees(n, said)), len(self._said))
            if use == len(self._said):
                alike.append(use)
        if use == len(self._said):
            self._said.append({})
        self._said[use] |= said
        self._latest[user] = self._latest[None] = use
        return use

    def _agrees(self, use: int, said: dict[int, int]) -> bool:
        return all(self._said[use].get(slot, mark) == mark for slot, mark in said.items())


def _copies(rows: pl.DataFrame) -> pl.Series:
    """The same words may be said twice, so within a stretch only a place of its own marks a copy.

    Rows with neither place nor time are copies where one stretch is the start of the other.
    """
    whole, count = ("first", "#again"), pl.int_range(pl.len())
    has_place = pl.col("place").is_not_null() & (pl.col("place").n_unique().over(whole) > 1)
    rows = rows.with_columns(
        nth=pl.when(has_place).then(0).otherwise(count.over("stretch", "mark")),
        step=count.over("stretch"),
        is_exchange=pl.col("role").n_unique().over("stretch") > 1,
    ).with_columns(agrees=pl.col("said").n_unique().over(*whole, "step") == 1)
    is_marked = pl.col("place").is_not_null() | pl.col("minute").is_not_null()
    is_in_step = (pl.col("agrees") & pl.col("is_exchange")).all().over(whole)
    is_repeat = ~pl.struct(*whole, "mark", "nth").is_first_distinct()
    return rows.filter(is_repeat & (is_marked | is_in_step))["#at"]


def _unsure(rows: pl.DataFrame) -> int:
    """How many ids have a whole exchange in several files, and nothing to say that they go on."""
    stretches = rows.group_by("first", "#again", "file").agg(
        is_whole=(pl.first("role") == "user")
        & (pl.last("role") == "assistant")
        & pl.col("place").is_null().all()
        & pl.first("id").str.contains(_COUNTER)
    )
    ids = stretches.group_by("first", "#again").agg(pl.all("is_whole") & (pl.len() > 1))
    return int(ids["is_whole"].sum())
