"""Conversations that the logs hold more than once, as overlapping exports do.

A copy has the corpus, the id, the model and the turns of an earlier conversation. It is *shared*
if that one is in another file and it is no side of a battle, where a second vote is data.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypeVar

import numpy as np
import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.run.store import PLACE

FINGERPRINTS = "fingerprints"  # staged, and never stored
DUPLICATE = "duplicate_id"  # the reason in rows/rejected
Which = Literal["all", "shared", "none"]  # the copies that are set aside

_KEY = (*PLACE, "id")
_ENDS = 32  # characters at each end of a turn
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


@dataclass(frozen=True)
class Copies:
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)  # _KEY, and is_shared

    @classmethod
    def find(cls, fingerprints: pl.LazyFrame, which: Which) -> Self:
        if which == "none" or not fingerprints.collect_schema():
            return cls()
        same = ["corpus", "id", "fingerprint"]
        later = repeats(fingerprints, same, ["file", "record", "is_battle"])
        in_other_file = pl.col("file") != pl.col("first").struct["file"]
        # A record may hold the same conversation twice, and rows could not tell the two apart.
        found = later.filter(in_other_file | (pl.col("record") != pl.col("first").struct["record"]))
        copies = cls(found.select(*_KEY, is_shared=in_other_file & ~pl.col("is_battle")))
        return copies.shared if which == "shared" else copies

    @property
    def shared(self) -> Self:
        return type(self)(self.rows.filter("is_shared")) if len(self.rows) else self

    def drop_from(self, frame: Frame) -> Frame:
        """`frame` has corpus, file, record and id."""
        if self.rows.is_empty():
            return frame
        rest = frame.lazy().join(self.rows.lazy(), on=_KEY, how="anti", maintain_order="left")
        return rest.collect() if isinstance(frame, pl.DataFrame) else rest

    def rejected(self) -> list[pl.DataFrame]:
        """As parts of rows/rejected."""
        if self.rows.is_empty():
            return []
        return [self.rows.select(*_KEY, reason=pl.lit(DUPLICATE), detail=pl.lit(None, pl.String))]


def to_find(asked: Collection[Which | None]) -> Which:
    """What a run's methods ask for, taken together. To keep every copy overrules the rest."""
    order: Sequence[Which] = ("none", "all", "shared")
    return next((which for which in order if which in asked), "none")


def fingerprints(batch: Batch, which: Which) -> dict[str, pl.DataFrame]:
    """To stage: a hash of each whole conversation that has an id of its own."""
    if which == "none" or (batch.is_battles and (which == "shared" or batch.messages.is_empty())):
        return {}
    # Beside the id, each turn's ends and length tell a copy, at no cost for each byte of text.
    text = pl.col("text")
    head, tail = text.str.head(_ENDS).hash(), text.str.tail(_ENDS).hash()
    gist = pl.struct("position", size=text.str.len_bytes(), head=head, tail=tail)
    gists = batch.turns.select(gist.hash())
    sums = np.zeros(len(batch.conversations), np.uint64)
    np.add.at(sums, batch.owners.to_numpy(), gists.to_series().to_numpy())
    fingerprint = pl.struct("model", turns=pl.Series(sums)).hash()
    found = batch.conversations.select(*_KEY, fingerprint=fingerprint, is_battle=batch.is_battles)
    is_known = batch.conversations["id_given"] & batch.conversations["fault"].is_null()
    return {FINGERPRINTS: found.filter(is_known)}


def repeats(rows: pl.LazyFrame, key: Sequence[str], carried: Sequence[str]) -> pl.DataFrame:
    """All but the first row of each key, with `first`: a struct of what that first row carried.

    Hashes find the suspects, so that only they are held; the keys themselves decide.
    """
    hashed = pl.struct(key).hash().alias("hash")
    hashes = rows.select(hashed).collect(engine="streaming")["hash"].sort()
    suspects = hashes.filter(hashes == hashes.shift()).implode()
    held = rows.filter(hashed.is_in(suspects)).select(*dict.fromkeys([*key, *carried]))
    return (
        held.collect(engine="streaming")
        .with_columns(first=pl.struct(carried).first().over(key))
        .filter(~pl.struct(key).is_first_distinct())
    )
