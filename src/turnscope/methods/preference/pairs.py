"""A battle as a pair: the prompt that its sides share, and what each makes of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import polars as pl

from turnscope.corpus.batch import Batch

SYSTEM_COLUMNS = ("system", "system_prompt", "system_message")
_SYSTEM_ROLES = ("system", "developer")
_NOT_TOOLS = (*_SYSTEM_ROLES, "ignore", "reasoning")
_IS_USER, _IS_REPLY = pl.col("role") == "user", pl.col("role") == "assistant"


def text_key(text: pl.Expr) -> pl.Expr:
    """A hash that ignores line endings and the space around a text."""
    return pl.when(text.is_not_null()).then(_plain(text).hash())


def prompt_keys(prompts: pl.Series) -> pl.Series:
    """A slower `text_key` that no version of Polars changes, since the folds are dealt by it."""
    plain = pl.select(_plain(pl.lit(prompts, pl.String))).to_series()
    distinct = plain.drop_nulls().unique()
    digests = (blake2b(text, digest_size=8).digest() for text in distinct.cast(pl.Binary).to_list())
    keys = pl.Series(np.frombuffer(b"".join(digests), "<u8"))
    return plain.replace_strict(distinct, keys, default=None, return_dtype=pl.UInt64)


def _plain(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all("\r\n", "\n", literal=True).str.strip_chars()


@dataclass(frozen=True)
class Pairs:
    batch: Batch

    @cached_property
    def messages(self) -> pl.DataFrame:
        """The batch's messages, each with its number as `message` and the `key` of its text."""
        return self.batch.messages.with_row_index("message").with_columns(
            key=text_key(pl.col("text"))
        )

    @cached_property
    def turns(self) -> pl.DataFrame:
        """Those that are not blank, with `position` and the battle's `prompt_end`.

        The prompt ends with the last user turn up to which the sides agree; at 0 if there is none.
        """
        turns = self.messages.filter(~pl.col("blank")).with_columns(self.batch.turns["position"])
        row, position = turns["row"].to_numpy(), turns["position"].to_numpy()
        is_user, key = (turns["role"] == "user").to_numpy(), turns["key"].to_numpy()
        # Side b follows side a, so a turn's counterpart lies as far back as side a is long.
        on_b = (turns["side"] == "b").to_numpy()
        lengths = np.bincount(row[~on_b], minlength=len(self.batch.records))
        b = np.flatnonzero(on_b & (position <= lengths[row]))
        a = b - lengths[row[b]]
        differs = b[(key[a] != key[b]) | (is_user[a] != is_user[b])]
        parting, end = lengths + 1, np.zeros_like(lengths)
        np.minimum.at(parting, row[differs], position[differs])
        shared = b[is_user[b] & (position[b] < parting[row[b]])]
        np.maximum.at(end, row[shared], position[shared])
        return turns.with_columns(prompt_end=end[row])

    @cached_property
    def systems(self) -> pl.DataFrame:
        """row, side and `system`: the system prompt, from a message or else from a column."""
        spoken = self.batch.asides.filter(pl.col("role").str.to_lowercase().is_in(_SYSTEM_ROLES))
        parts = [spoken.group_by("row", "side").agg(system=pl.col("text").str.join("\n\n"))]
        source = self.batch.source
        for name in (name for name in SYSTEM_COLUMNS if source.schema.get(name) == pl.String):
            given = self.batch.records.select("row", system=source[name])
            given = given.filter(pl.col("system").str.strip_chars() != "")
            parts += [given.select("row", side=pl.lit(side), system="system") for side in "ab"]
        return pl.concat(parts).unique(["row", "side"], keep="first")

    @cached_property
    def facts(self) -> pl.DataFrame:
        """For each battle with messages, what tells pairs apart and what an export must know.

        `asked` and `said_a`, `said_b` are keys of the prompts and of each side's replies.
        """
        position = pl.col("position")
        # Keys are cut short so that their sums cannot overflow.
        terms = self.turns.select(
            "row",
            "side",
            users=pl.when(_IS_USER).then(pl.col("key") // 2**20),
            said=pl.when(_IS_REPLY).then((pl.col("key") ^ position.hash()).hash() // 2**20),
            replies=_IS_REPLY & (position > pl.col("prompt_end")),
            answered=_IS_REPLY & _IS_USER.shift() & (position > 1),
            prompt_end=pl.when(position == 1).then("prompt_end"),
        )
        systems = self.systems.select("row", "side", system=text_key(pl.col("system")) // 2**20)
        terms = pl.concat([terms, systems], how="diagonal")
        frame = self.batch.messages.select(pl.col("row").unique(maintain_order=True))
        for side in "ab":
            sums = pl.exclude("side").sum().name.suffix(f"_{side}")
            own = terms.filter(side=side).group_by("row").agg(sums)
            frame = frame.join(own, on="row", how="left", maintain_order="left")
        frame = frame.fill_null(0)

        def a(name: str) -> pl.Expr:
            return pl.col(f"{name}_a")

        def b(name: str) -> pl.Expr:
            return pl.col(f"{name}_b")

        same_prompts = (a("users") == b("users")) & (a("system") == b("system"))
        asked = [pl.struct(users=x("users"), system=x("system")).hash() // 2 for x in (a, b)]
        tools = self.batch.asides.filter(~pl.col("role").str.to_lowercase().is_in(_NOT_TOOLS))
        return frame.select(
            "row",
            "said_a",
            "said_b",
            asked=asked[0] + asked[1],
            empty_a=(a("replies") == 0) | (same_prompts & (a("answered") < b("answered"))),
            empty_b=(b("replies") == 0) | (same_prompts & (b("answered") < a("answered"))),
            same_prompts=same_prompts,
            has_prompt=a("prompt_end") > 0,
            has_tools=pl.col("row").is_in(tools["row"].implode()),
            continues=pl.max_horizontal(a("replies"), b("replies")) > 1,
            has_history=(a("prompt_end") > 1) | (a("system") != 0),
        )

    def without_history(self) -> Batch:
        """Chosen and rejected conversations from the exchange in which they part."""
        is_ranked = pl.lit(self.batch.records["swapped"].is_not_null()).gather("row")
        at_end = pl.col("position") == pl.col("prompt_end")
        starts = self.turns.filter(at_end, pl.col("prompt_end") > 1, is_ranked)
        if starts.is_empty():
            return self.batch
        starts = starts.select("row", "side", start="message")
        messages = self.messages.join(starts, on=["row", "side"], how="left", maintain_order="left")
        rest = messages.filter(pl.col("message") >= pl.col("start").fill_null(0))
        return replace(self.batch, messages=rest.select(self.batch.messages.columns))


def unordered(stem: str) -> pl.Expr:
    """A key of the two sides' values, whichever side each is on."""
    a, b = (pl.col(f"{stem}_{side}").hash() for side in "ab")
    return pl.struct(least=pl.min_horizontal(a, b), most=pl.max_horizontal(a, b)).hash()


SAME_TEXT = pl.when(pl.col("asked").is_not_null()).then(
    pl.struct("asked", said=unordered("said")).hash()
)
# Other models that happen to write the same words make another pair.
SAME_PAIR = pl.when(pl.coalesce(SAME_TEXT, "pair").is_not_null()).then(
    pl.struct(text=pl.coalesce(SAME_TEXT, "pair"), models=unordered("model")).hash()
)
