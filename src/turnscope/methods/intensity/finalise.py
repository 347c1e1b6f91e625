"""What needs all shards at once: duplicates, the written rows, and the checks on them."""

from collections.abc import Iterator

import polars as pl

from turnscope.methods.intensity.index import SCORES, Index
from turnscope.methods.intensity.measure import CONTENT, HITS, PROMPT, TALLIES
from turnscope.run import copies
from turnscope.run.measure import REJECTED_COLUMNS, UNREADABLE
from turnscope.run.workspace import Workspace

STAGED = "intensity"
_SERIAL = "#serial"  # a row's place among all that were staged
# Up to so many rows are read once and held; more are read from disk for each of a dozen queries.
_MOST_HELD = 300_000
_IS_VALID = pl.col("reason").is_null()


def finalise(work: Workspace, index: Index, duplicates: str) -> tuple[pl.LazyFrame, dict[str, int]]:
    """Write rows/conversations and rows/rejected.

    Returns the valid rows and, per corpus, how many with a repeated id had a text of their own.
    """
    staged, held = work.staged(STAGED), []
    if sum(tally.conversations for tally in work.tallies) <= _MOST_HELD:
        held = [staged.collect().rechunk()]
        staged = held[0].lazy()
    staged = staged.with_row_index(_SERIAL)
    candidates = staged.filter(_IS_VALID)
    dropped = _repeats(candidates, duplicates)
    is_dropped = pl.col(_SERIAL).is_in(dropped[_SERIAL].implode())
    settled = {
        "reason": pl.when(is_dropped).then(pl.lit(copies.DUPLICATE)).otherwise("reason"),
        "id": _distinct_id(candidates),
    }

    def parts() -> Iterator[pl.DataFrame]:
        offset = 0
        for part in held or work.parts(STAGED):
            yield part.with_row_index(_SERIAL, offset).with_columns(**settled)
            offset += len(part)

    work.write_rows("conversations", (_stored(part.filter(_IS_VALID), index) for part in parts()))
    rejected = (part.filter(~_IS_VALID).select(REJECTED_COLUMNS) for part in parts())
    measured = staged.select(pl.col("corpus").unique()).collect()["corpus"].implode()
    elsewhere = (part.filter(~pl.col("corpus").is_in(measured)) for part in work.parts(UNREADABLE))
    work.write_rows("rejected", (part for parts in (rejected, elsewhere) for part in parts))

    reused_ids = dropped.filter("differs")["corpus"].value_counts().sort("corpus")
    return candidates.filter(~is_dropped).with_columns(id=settled["id"]), dict(reused_ids.rows())


def _repeats(valid: pl.LazyFrame, duplicates: str) -> pl.DataFrame:
    """The rows that --duplicates drops, and whether each `differs` in text from the first."""
    key = ["side", "text"] if duplicates == "content" else ["id", "id_given"]
    rows = valid.select(_SERIAL, "corpus", "side", "id", "id_given", text=pl.struct(CONTENT))
    found = copies.repeats(rows, ["corpus", *key], [_SERIAL, "text"])
    found = found.with_columns(differs=pl.col("text") != pl.col("first").struct["text"])
    return found.clear() if duplicates == "keep" else found


def _distinct_id(valid: pl.LazyFrame) -> pl.Expr:
    """Where only some records have ids, an ordinal that equals one of those is written #N."""
    kinds = valid.group_by("corpus").agg(pl.col("id_given").n_unique()).collect(engine="streaming")
    mixed = kinds.filter(pl.col("id_given") > 1)["corpus"].implode()
    key = pl.concat_str("corpus", "id", separator="\n")
    given = valid.filter("id_given", pl.col("corpus").is_in(mixed)).select(key).collect()
    if given.is_empty():
        return pl.col("id")
    clashes = ~pl.col("id_given") & key.is_in(given.to_series().implode())
    return pl.when(clashes).then("#" + pl.col("id")).otherwise("id")


def _stored(rows: pl.DataFrame, index: Index) -> pl.DataFrame:
    lead = ("corpus", "id", "file", "record", "side", "model", "language", "time", "user", *TALLIES)
    working = (_SERIAL, HITS, PROMPT, CONTENT, "ordinal", "id_given", "reason", "detail")
    rows = rows.with_columns(pl.col("side").replace("", None))
    scores = (score.alias(name) for name, score in index.scores().items())
    return rows.select(*lead, *scores, pl.exclude(*lead, *working))


def check(work: Workspace, groups: pl.DataFrame, index: Index, duplicates: str) -> dict[str, bool]:
    """The paper's consistency checks: the Parquet as written, against the reported tables."""
    rows = work.rows("conversations")
    ipf, cdr, srs = index.weights
    weighted = ipf * pl.col("ipf") + cdr * pl.col("cdr") + srs * pl.col("srs")
    in_range = pl.all_horizontal(pl.col(SCORES).is_between(0, 1).fill_null(False))
    found = (
        rows.group_by("corpus")
        .agg(
            rows=pl.len(),
            mean=pl.col("cbii").mean(),
            scores_between_0_and_1=in_range.all(),
            every_conversation_has_a_user_turn=(pl.col("user_turns") >= 1).all(),
            cbii_is_the_weighted_sum=((pl.col("cbii") - weighted).abs() < 1e-9).all(),
        )
        .collect(engine="streaming")
        .join(groups.select("corpus", "n", "cbii"), on="corpus", how="full", coalesce=True)
        .join(work.coverage().select("corpus", "valid"), on="corpus", how="left")
        .with_columns(
            rows_match_the_reported_counts=pl.col("rows") == pl.col("n"),
            read_is_valid_plus_rejected=pl.col("rows") == pl.col("valid"),
            rows_match_the_reported_means=(pl.col("mean") - pl.col("cbii")).abs() < 1e-9,
        )
    )
    checks = found.select(pl.col(pl.Boolean).fill_null(False).all()).row(0, named=True)
    if duplicates == "id":
        keys = rows.select(pl.struct("corpus", "id").hash()).collect(engine="streaming").to_series()
        # Equal hashes are all but always equal ids; only then are the ids themselves counted.
        checks["no_duplicate_ids"] = keys.n_unique() == len(keys) or (
            rows.unique(["corpus", "id"]).select(pl.len()).collect().item() == len(keys)
        )
    return checks
