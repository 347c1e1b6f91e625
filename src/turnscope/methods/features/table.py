"""The text features of a batch: which messages are measured, and the table that they make."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.methods.features.definitions import COUNTS, FEATURES, Feature, features_of
from turnscope.methods.features.options import Turn
from turnscope.text.language import languages
from turnscope.text.phrases import Phrases, load_phrases
from turnscope.text.scan import scan

_NO_LANGUAGE = {
    "language": pl.lit(None, pl.String),
    "multilingual": pl.lit(None, pl.Boolean),
    "weight": pl.lit(0),
}


def prefixes(batch: Batch) -> tuple[str, ...]:
    return ("prompt", "a", "b") if batch.is_battles else ("prompt", "a")


def text_features(
    batch: Batch, turn: Turn = "first", language: bool = True, phrases: Phrases | None = None
) -> pl.DataFrame:
    """`row`, then for each prefix the features and COUNTS: one row for each record, in order."""
    phrases = phrases or load_phrases()
    key = (text_features, turn, language, phrases.digest)
    if key not in batch.memo:
        batch.memo[key] = _table(batch, turn, language, phrases)
    table: pl.DataFrame = batch.memo[key]
    return table


def _table(batch: Batch, turn: Turn, language: bool, phrases: Phrases) -> pl.DataFrame:
    chosen = choose(batch, turn)
    facts = read_facts(batch, chosen["message"], phrases, language)
    pooled = pool(facts.hstack(chosen), ["prefix", "row"], (*FEATURES, *COUNTS))
    table = batch.records.select("row")
    for n, prefix in enumerate(prefixes(batch)):
        names = [feature.name for feature in (*features_of(prefix), *COUNTS)]
        part = pooled.slice(n * table.height, table.height)
        table = table.hstack(part.select(pl.col(names).name.prefix(f"{prefix}_")))
    return table


def choose(batch: Batch, turn: Turn) -> pl.DataFrame:
    """`prefix`, `row` and `message` (a position in the batch, or null), by prefix and then row.

    A reply is measured with the prompt that it answers: a greeting is not the first reply, and a
    prompt left unanswered is not the last one. A chosen and a rejected conversation share their
    history, so their first reply is the one at which they part.
    """
    conversation, role, blank = pl.col("conversation"), pl.col("role"), pl.col("blank")
    exchange, answered = pl.col("exchange"), pl.col("exchange").filter(role == "assistant")
    opens = (role == "user") & (
        role.shift().ne_missing("user") | conversation.ne_missing(conversation.shift())
    )
    messages = (
        batch.messages.select("row", "side", "role", "blank")
        .with_row_index("message")
        .filter(~(blank & (role == "user")))
        .with_columns(conversation=2 * pl.col("row") + (pl.col("side") == "b"))
        .with_columns(exchange=opens.cast(pl.Int32))
        .with_columns(exchange.cum_sum().over(conversation))
    )
    if turn == "first" and batch.is_battles and batch.records["swapped"].count():
        messages = _from_parting(messages, batch)
    if turn != "all":
        first = exchange.max().clip(upper_bound=1)
        wanted = first if turn == "first" else pl.max_horizontal(answered.max(), first)
        messages = messages.filter(exchange == wanted.over(conversation))
    # A blank message beside a real reply is a tool call. Alone, it is an empty reply.
    if messages["blank"].any():
        messages = messages.filter(~blank | blank.all().over(conversation, exchange, role))
    prefix = pl.col("side").replace("", "a")
    messages = messages.filter((role == "assistant") | (prefix == "a")).select(
        "row", "message", prefix=pl.when(role == "user").then(pl.lit("prompt")).otherwise(prefix)
    )
    if turn != "all":
        messages = messages.unique(["prefix", "row"], keep=turn)
    slots = pl.concat(batch.records.select("row", prefix=pl.lit(p)) for p in prefixes(batch))
    return slots.join(messages, on=["prefix", "row"], how="left", maintain_order="left_right")


def _from_parting(messages: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    """Without the history that a pair's sides share, and with the exchanges numbered from there."""
    place, is_reply, exchange = pl.col("place"), pl.col("role") == "assistant", pl.col("exchange")
    messages = messages.with_columns(place=pl.int_range(pl.len()).over("conversation"))
    is_pair = pl.lit(batch.records["swapped"].is_not_null()).gather("row")
    texts = messages.filter(is_pair).with_columns(
        text=pl.lit(batch.messages["text"].str.strip_chars()).gather("message")
    )
    a, b = (texts.filter(side=side).select("row", "place", "role", "text") for side in "ab")
    differs = pl.any_horizontal(
        pl.col(c).ne_missing(pl.col(f"{c}_right")) for c in ("role", "text")
    )
    partings = (
        a.join(b, on=["row", "place"], how="full", coalesce=True)
        .group_by("row")
        .agg(parting=place.filter(differs).min().fill_null(place.max()))
    )
    # A side that never differs is measured at its last reply.
    parting = pl.min_horizontal("parting", place.filter(is_reply).max().over("conversation"))
    return (
        messages.join(partings, on="row", how="left", maintain_order="left")
        .with_columns(parting=pl.when(pl.col("parting").is_not_null()).then(parting).otherwise(0))
        .with_columns(
            shared=exchange.filter(place == pl.col("parting")).max().over("conversation") - 1
        )
        .filter(~is_reply | (place >= pl.col("parting")))
        .with_columns(exchange - pl.col("shared").clip(lower_bound=0))
    )


def read_facts(batch: Batch, chosen: pl.Series, phrases: Phrases, language: bool) -> pl.DataFrame:
    """The facts of the chosen messages, by their positions in the batch; null is an absent one.

    Each message is read once, however many methods ask about it.
    """

    def text_facts(messages: pl.DataFrame) -> pl.DataFrame:
        is_prompt = messages["role"].eq_missing("user")
        facts = scan(messages["text"], is_prompt, phrases).facts.drop("last_text")
        return facts.with_columns(pl.col("json").is_not_null())

    facts = _remembered(batch, ("facts", phrases.digest), chosen, text_facts)
    facts = facts.with_columns(present=chosen.is_not_null())
    if not language:
        return facts.with_columns(**_NO_LANGUAGE)
    return facts.hstack(_remembered(batch, "languages", chosen, lambda m: languages(m["text"])))


def pool(facts: pl.DataFrame, by: Sequence[str], features: Iterable[Feature]) -> pl.DataFrame:
    """The features of each group of messages, in the order of the groups' first messages."""
    return facts.group_by(by, maintain_order=True).agg(feature.column for feature in features)


def _remembered(
    batch: Batch, key: object, chosen: pl.Series, read: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    known: pl.DataFrame | None = batch.memo.get(key)
    new = chosen.unique(maintain_order=True).to_frame("message")
    if known is not None:
        new = new.join(known, on="message", how="anti", nulls_equal=True, maintain_order="left")
    if known is None or new.height:
        found = new.hstack(
            read(batch.messages.select(pl.col("role", "text").gather(new["message"])))
        )
        known = batch.memo[key] = found if known is None else pl.concat([known, found])
    asked = chosen.to_frame("message")
    return asked.join(known, on="message", nulls_equal=True, maintain_order="left").drop("message")
