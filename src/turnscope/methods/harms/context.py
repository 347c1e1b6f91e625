"""Each assistant reply with a bounded window of the turns before it."""

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.windows import in_context
from turnscope.run.store import TURN_PLACE

KEY = TURN_PLACE  # of a reply


def replies_of(
    batch: Batch, turns: int, only: pl.DataFrame, *, later: bool = False
) -> pl.DataFrame:
    """The rows of `only` whose KEY is in the batch, each with its context and reply."""
    places = batch.conversations.select("row", "side", *KEY[:-1])
    wanted = places.join(only.drop("row", "side", strict=False), on=KEY[:-1])
    found = in_context(batch.turns, turns, wanted, later=later)
    return found.join(wanted, on=["row", "side", "position"], maintain_order="left").drop("row")
