"""Count each conversation's turns and markers, and give it the first reason that rejects it."""

import hashlib

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.intensity.index import COUNTS
from turnscope.methods.intensity.markers import KINDS, Matcher
from turnscope.text.words import SPACE, SPACES

MIN_CHARACTERS = 20
TALLIES = ("turns", "user_turns", "assistant_turns", *COUNTS[1:])
# Columns that serve the analysis and are never stored: a digest would give a short prompt away.
HITS, PROMPT, CONTENT = "#hits", "#prompt", "^#content.$"
_IS_USER = pl.col("role") == "user"
_DIGEST_BYTES = 12  # of the SHA-256: ample against collisions, and Polars stores them inline


def measure(batch: Batch, matcher: Matcher, *, prompts: bool, exact_content: bool) -> pl.DataFrame:
    """One row per conversation. `prompts` adds the digest of the first prompt."""
    # The user's own columns stay apart, as one may have the name of a working column.
    frame = batch.conversations.drop(batch.extra).with_columns(
        language=pl.lit(batch.languages).gather("row")
    )
    turns = batch.turns.select("position", "text", batch.owners, asks=_IS_USER)
    shape = turns.group_by("owner").agg(
        *_content(exact_content),
        turns=pl.len(),
        user_turns=pl.sum("asks"),
        first_reply=pl.when(~pl.col("asks")).then("position").min(),
    )
    asked = turns.filter("asks")
    parts = [shape, _characters(turns), *_marked(asked, shape, matcher)]
    if prompts:
        parts.append(_first_prompts(asked))
    owners = pl.int_range(len(frame), dtype=pl.UInt32, eager=True).to_frame("owner")
    for part in parts:
        frame = frame.hstack(
            owners.join(part, on="owner", how="left", maintain_order="left")[:, 1:]
        )
    frame = frame.with_columns(assistant_turns=pl.col("turns") - pl.col("user_turns"))
    frame = frame.with_columns(pl.col(TALLIES).fill_null(0).cast(pl.Int64))
    reason = (
        pl.when(pl.col("fault").is_not_null())
        .then(pl.lit("unreadable"))
        .when(pl.col("turns") == 0)
        .then(pl.lit("empty"))
        .when(pl.col("user_turns") == 0)
        .then(pl.lit("no_user"))
        .when(pl.col("assistant_turns") == 0)
        .then(pl.lit("no_assistant"))
        .when(pl.col("characters") < MIN_CHARACTERS)
        .then(pl.lit("too_short"))
    )
    return frame.select(
        *("corpus", "id", "file", "record", "ordinal", "id_given", "side"),
        *("model", "language", "time", "user", *TALLIES),
        *(batch.conversations[name] for name in batch.extra),
        pl.col(HITS, CONTENT, *([PROMPT] if prompts else [])),
        reason=reason,
        detail="fault",
    )


def _characters(turns: pl.DataFrame) -> pl.DataFrame:
    """The stripped length, counted only as far as the validity rule needs it."""
    # The start of the second turn settles nearly all conversations, and the rest is not touched.
    start = _stripped(pl.col("text").str.head(2 * MIN_CHARACTERS)).str.len_chars()
    seconds = turns.filter(position=2).select("owner", characters=start)
    settled = seconds.filter(pl.col("characters") >= MIN_CHARACTERS)
    rest = turns.filter(~pl.col("owner").is_in(settled["owner"].implode()))
    lengths = rest.select("owner", characters=_stripped(pl.col("text")).str.len_chars())
    return pl.concat([settled, lengths.group_by("owner").sum()])


def _stripped(texts: pl.Expr) -> pl.Expr:
    return texts.str.strip_chars(SPACES)


def _content(exact: bool) -> list[pl.Expr]:
    """A hash of the conversation's text. Where it decides what is dropped, it has 128 bits."""
    text = _stripped(pl.col("text")) if exact else pl.col("text")
    return [
        pl.struct("position", "asks", text.hash(seed)).hash(seed).sum().alias(f"#content{seed}")
        for seed in range(2 if exact else 1)
    ]


def _marked(asked: pl.DataFrame, shape: pl.DataFrame, matcher: Matcher) -> list[pl.DataFrame]:
    """The counts of marked turns, and the markers' numbers, once per turn that has them."""
    asked = asked.with_columns(matcher.passages(asked["text"])).filter(pl.col("text") != "")
    asked = asked.join(shape["owner", "first_reply"], on="owner")
    holds = {kind: matcher.holds(kind, asked["text"]) for kind in KINDS}
    counts = asked.select(
        "owner",
        delegating_turns=holds["delegation"],
        refining_turns=holds["refinement"],
        refining_followups=(pl.col("position") > pl.col("first_reply")) & holds["refinement"],
    )
    hits = []
    for kind in KINDS:
        marked = asked.filter(holds[kind])
        found = matcher.find(kind, marked["text"]).unique(["index", "number"])
        hits.append(pl.DataFrame({"owner": marked["owner"][found["index"]], HITS: found["number"]}))
    return [counts.group_by("owner").sum(), pl.concat(hits).group_by("owner").agg(HITS)]


def _first_prompts(asked: pl.DataFrame) -> pl.DataFrame:
    first = asked.filter(pl.col("owner").is_first_distinct())
    # Single spaces, by far the commonest, need no replacing.
    collapsed = first["text"].str.replace_all(f"{SPACE}{{2,}}|[{SPACE}--[ ]]", " ")
    prompts = collapsed.str.strip_chars(" ").str.to_lowercase().cast(pl.Binary).to_list()
    digests = [hashlib.sha256(prompt).digest()[:_DIGEST_BYTES] for prompt in prompts]
    return first.select("owner", pl.Series(PROMPT, digests, pl.Binary))
