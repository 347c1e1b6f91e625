"""Layouts of ordinary conversations, the most particular first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import polars as pl

from turnscope.corpus.layouts.exchanges import alternating, exchanges, joined, with_input
from turnscope.corpus.layouts.layout import COMMON, THREADS, Candidates, Layout, Shape
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, first, objects, objects_in, scalar
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.histories import CALLS_IN_THREADS
from turnscope.corpus.records.messages import SPEECH_KEYS, Flat, flatten, flatten_field, single
from turnscope.corpus.records.threads import (
    Threading,
    by_corpus,
    by_user,
    prompts_first,
    user_facts,
)
from turnscope.corpus.values.cells import as_label, as_list
from turnscope.corpus.values.content import TEXT_KEYS
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.roles import BOT_FLAGS, HIDDEN_FLAGS, USER_FLAGS, with_flags


def _messages(fields: Fields) -> dict[str, Flat]:
    return {"": flatten_field(fields, "messages")}


def _paired_lists(fields: Fields) -> dict[str, Flat]:
    """A list of roles beside a list of texts, which is also what `log.who` and `log.said` give."""
    cells = zip(*(map(parsed, as_list(fields.cells(f))) for f in ("role", "text")), strict=True)
    lists = [
        [{"role": role, "content": text} for role, text in zip_longest(roles, texts)]
        if isinstance(roles, list) and isinstance(texts, list)
        else texts
        for roles, texts in cells
    ]
    return {"": flatten(lists, fields.notes, fields.dates)}


def _alternating(fields: Fields) -> dict[str, Flat]:
    lists = [
        alternating(texts) if isinstance(texts, list) else texts
        for texts in map(parsed, as_list(fields.cells("messages")))
    ]
    return {"": flatten(lists, fields.notes, fields.dates)}


def _exchanges(fields: Fields) -> dict[str, Flat]:
    latest = exchanges(fields.cells("prompt"), fields.cells("response"), fields.notes, fields.dates)
    if fields.has("is_chosen"):  # a row for each reply that was offered, as in PRISM
        flags = [("if_chosen", fields.label("is_chosen").gather(latest.messages["row"]))]
        roles = with_flags(latest.messages["role"], flags)
        latest = replace(latest, messages=latest.messages.with_columns(roles))
    return {"": joined(_history(fields), latest) if fields.has("history") else latest}


def _history(fields: Fields) -> Flat:
    """The earlier turns of a prompt: messages, or pairs of a prompt and its response."""
    cells = map(parsed, as_list(fields.cells("history")) if fields.has("history") else ())
    lists = [list(_unpaired(items)) if isinstance(items, list) else None for items in cells]
    return flatten(lists, fields.notes, fields.dates)


def _unpaired(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(pair := parsed(item), list) and len(pair) == 2:
            yield from alternating(pair)
        else:
            yield item


def _instructions(fields: Fields) -> dict[str, Flat]:
    if not fields.has("input"):
        return _exchanges(fields)
    asked = single("user", with_input(fields), fields.notes)
    answered = single("assistant", fields.cells("response"), fields.notes)
    return {"": joined(_history(fields), asked, answered)}


def read_rows(fields: Fields) -> dict[str, Flat]:
    flags = (
        (meant, as_label(cells, fields.notes))
        for field, meant in _FLAG_FIELDS.items()
        for cells in fields.filled(field)
    )
    return {"": single(with_flags(fields.label("role"), flags), fields.cells("text"), fields.notes)}


def _has_completions(record: Record) -> bool:
    replies = parsed(first(record, *_COMPLETIONS))
    has_prompt = first(record, *_PROMPTS) is not None
    is_open = has_prompt and first(record, *_ONE_REPLY) is None
    return is_open and isinstance(replies, list) and any(map(_completion_text, replies))


def _completion_text(reply: Any) -> Any:
    return (
        first(reply, "response", "answer", "text", "content")
        if isinstance(reply, Mapping)
        else None
    )


def _open_completions(record: Record, notes: Notes) -> Iterator[Record]:
    """Several models' replies to one prompt are as many conversations."""
    for number, reply in enumerate(objects(first(record, *_COMPLETIONS), "the replies"), 1):
        name = scalar(record.get("id"))
        yield {
            **record,
            **reply,
            "id": name and f"{name}::{number}",
            "response": _completion_text(reply),
        }


_FLAG_FIELDS = {"is_user": USER_FLAGS[0], "is_bot": BOT_FLAGS[0], "hidden": HIDDEN_FLAGS[0]}
_COMPLETIONS = ("completions", "answers", "responses", "generations")
_ONE_REPLY = ("response", "output", "completion", "answer")
_PROMPTS = ("instruction", "prompt", "question")

MESSAGES = Shape(("messages",), _messages, lists=("messages",))
EXCHANGES = Shape(("prompt", "response"), _exchanges)
INSTRUCTIONS = Shape(EXCHANGES.required, _instructions)
MESSAGE_ROWS = Shape(
    ("id", "role", "text"), read_rows, regroup=Threading(prompts_first, needs_id=True)
)
EXCHANGE_ROWS = Shape(("id", "prompt", "response"), _exchanges, regroup=Threading())

LIST_COLUMNS = {
    **COMMON,
    "id": ("conversation_hash", *COMMON["id"]),
    "messages": (
        *("messages", "conversation", "conversations", "chat", "dialogue", "dialog"),
        *("turns", "thread", "transcript"),
    ),
    "user": ("user_id", "user"),
}
_REQUESTS = {
    **LIST_COLUMNS,
    "id": ("custom_id",),
    "messages": ("body.messages", "params.messages", "body.input"),
    "model": ("body.model", "params.model"),
    "user": ("body.user", "params.metadata.user_id"),
}
_PAIRS = {
    **COMMON,
    "model": (*COMMON["model"], "generator"),
    "prompt": (
        *("prompt", "question", "instruction", "query", "user_message", "user_input"),
        *("user_prompt", "input", "human", "user"),
    ),
    "response": (
        *("response", "completion", "answer", "output", "reply", "assistant_message"),
        *("assistant_response", "model_response", "bot_response", "ai_response", "assistant"),
    ),
}
_ORDER = (
    *("order", "turn", "turn_index", "index", "message_index", "position", "sequence", "seq"),
    *("turn_number", "turn_no", "turn_idx", "message_number", "message_order", "msg_index"),
    *("sequence_number", "seq_no"),
)
ROW_COLUMNS = {
    **COMMON,
    "id": (*THREADS, "conversation", "session", "thread"),
    "role": ("role", "author.role", "sender", "speaker", "author", "from", *USER_FLAGS, *BOT_FLAGS),
    "text": ("content", "text", "message", "utterance", "body", "value", "parts"),
    "order": _ORDER,
    "node": ("message_id",),
    "is_user": USER_FLAGS,
    "is_bot": BOT_FLAGS,
    "hidden": HIDDEN_FLAGS,
}


def row_columns_without(field: str) -> Candidates:
    return {name: usual for name, usual in ROW_COLUMNS.items() if name != field}


def _has_blocks(head: Fields) -> bool:
    """Whether Anthropic's own content blocks or top-level system prompt appear."""
    messages = (m for cell in as_list(head.cells("messages")) for m in objects_in(parsed(cell)))
    blocks = (block for message in messages for block in objects_in(message.get("content")))
    kinds = ("tool_use", "tool_result", "thinking")
    return "system" in head.rows.columns or any(block.get("type") in kinds for block in blocks)


def continued_share(head: Fields, ids: Sequence[Any] | None = None) -> float:
    """The share of the lists of messages that are the start of another: with `ids`, of the same."""
    lists = [objects_in(parsed(cell)) for cell in as_list(head.cells("messages"))]
    said = {
        (str(id), tuple(str(first(m, *TEXT_KEYS))[:200] for m in own[:50]))
        for id, own in zip(ids or [None] * len(lists), lists, strict=True)
    }
    starts = {(id, own[:length]) for id, own in said for length in range(1, len(own))}
    return len(starts & said) / max(1, len(said))


def _are_snapshots(head: Fields) -> bool:
    """Chats with ids of their own may well open alike, so those are never joined unasked."""
    if head.sources("name") == ["request_id"]:
        return continued_share(head) >= 0.25
    cells = as_list(head.cells("id" if head.has("id") else "name"))
    return continued_share(head, [cell or (None, n) for n, cell in enumerate(cells)]) >= 0.25


def _roles_are_lists(head: Fields) -> bool:
    return any(isinstance(parsed(cell), list) for cell in as_list(head.cells("role")))


def _id_repeats(head: Fields) -> bool:
    return head.label("id").drop_nulls().is_duplicated().any()


def _has_nothing_else(head: Fields) -> bool:
    """Any further column might tell conversations apart."""
    used = {column[0] for columns in head.columns.values() for column in columns}
    return head.rows.columns.keys() <= used | {"id", "name", "type", "tool_calls", "tool_call_id"}


def _has_text(head: Fields) -> bool:
    """Not where every prompt or every response is an object with the text somewhere inside."""
    for field in ("prompt", "response"):
        cells = [cell for cell in as_list(head.cells(field)) if cell is not None]
        if cells and all(isinstance(c, Mapping) and SPEECH_KEYS.isdisjoint(c) for c in cells):
            return False
    return True


def _may_have_input(head: Fields) -> bool:
    """Records without an input often leave out its key, the first ones too."""
    has_column = any(column[0] in head.rows.columns for column in head.columns["input"])
    return has_column or (head.sources("prompt") == ["instruction"] and _has_text(head))


def _exchanges_continue(head: Fields) -> bool:
    """A conversation_id may be one row's own; an order, a second prompt or a session says not."""
    rows = pl.DataFrame([head.label("id"), head.label("prompt")]).drop_nulls("id").unique()
    is_thread = any(n.lower().startswith(("session", "thread", "chat")) for n in head.sources("id"))
    return _has_text(head) and (head.has("order") or is_thread or rows["id"].is_duplicated().any())


LISTS = (
    Layout(
        "wildchat",
        "WildChat",
        MESSAGES,
        {**LIST_COLUMNS, "user": ("hashed_ip",)},
        signature=("conversation", "toxic", "redacted"),
        harmless={"toxic": pl.Boolean, "redacted": pl.Boolean},
    ),
    Layout(
        "lmsys",
        "LMSYS-Chat-1M",
        MESSAGES,
        LIST_COLUMNS,
        signature=("conversation_id", "conversation", "openai_moderation"),
        harmless={"redacted": pl.Boolean},
    ),
    Layout(
        "snapshots",
        "conversations saved after each turn",
        replace(MESSAGES, regroup=replace(CALLS_IN_THREADS, keeps_source=True)),
        {**LIST_COLUMNS, "id": THREADS, "name": ("request_id", "id", "uuid")},
        fits=_are_snapshots,
    ),
    Layout("sharegpt", "ShareGPT", MESSAGES, LIST_COLUMNS, signature=("conversations",)),
    Layout(
        "anthropic", "Anthropic messages", MESSAGES, LIST_COLUMNS, ("messages",), fits=_has_blocks
    ),
    Layout("openai", "OpenAI messages", MESSAGES, LIST_COLUMNS, signature=("messages",)),
    Layout("messages", "lists of messages", MESSAGES, LIST_COLUMNS),
    Layout("batch-requests", "batch requests", MESSAGES, _REQUESTS, signature=("custom_id",)),
    Layout(
        "paired-lists",
        "lists of roles and texts",
        Shape(("role", "text"), _paired_lists),
        {
            **COMMON,
            "role": ("roles", "speakers", "conversation.role", "messages.role"),
            "text": ("texts", "utterances", "conversation.content", "messages.content"),
        },
        fits=_roles_are_lists,
    ),
    # Only by --format: nothing in such a list says who speaks.
    Layout(
        "alternating",
        "texts that alternate",
        Shape(("messages",), _alternating),
        {**LIST_COLUMNS, "messages": (*LIST_COLUMNS["messages"], "data")},
        fits=lambda head: False,
    ),
)
TABLES = (
    Layout(
        "completions",
        "several replies to each prompt",
        EXCHANGE_ROWS,
        {**COMMON, "id": ("id",), "prompt": _PROMPTS, "response": ("response",)},
        envelope=Envelope(
            (*_COMPLETIONS, *_ONE_REPLY, *_PROMPTS, "id"), _has_completions, _open_completions
        ),
        whole_in="record",
    ),
    Layout(
        "turns",
        "turnscope's own table of turns",
        replace(MESSAGE_ROWS, regroup=Threading(identify=by_corpus, links=("corpus",))),
        {**ROW_COLUMNS, "id": ("id",), "corpus": ("corpus",)},
        signature=("corpus", "position"),
    ),
    Layout("message-rows", "one row per message", MESSAGE_ROWS, ROW_COLUMNS),
    # A bare `id` may as well number the messages, unless it repeats.
    Layout(
        "id-rows",
        "one row per message",
        MESSAGE_ROWS,
        {**ROW_COLUMNS, "id": ("id",)},
        fits=_id_repeats,
    ),
    Layout(
        "user-rows",
        "one row per message, by user",
        Shape(
            ("user", "role", "text"),
            read_rows,
            regroup=Threading(identify=by_user, facts=user_facts),
        ),
        {
            **row_columns_without("id"),
            "user": ("user_id", "customer_id", "visitor_id", "user", "username", "user_email"),
        },
        fits=lambda head: head.has("user") and _has_nothing_else(head),
    ),
    Layout(
        "one-conversation",
        "one conversation per file",
        Shape(("role", "text"), read_rows, regroup=Threading(by_file=True)),
        row_columns_without("id"),
        fits=_has_nothing_else,
        whole_in="file",
    ),
    Layout(
        "exchange-rows",
        "one row per exchange",
        EXCHANGE_ROWS,
        {**_PAIRS, "id": THREADS, "order": _ORDER, "is_chosen": ("if_chosen",)},
        fits=_exchanges_continue,
    ),
    Layout(
        "instructions",
        "instructions with input",
        INSTRUCTIONS,
        {**_PAIRS, "prompt": ("instruction",), "input": ("input",), "history": ("history",)},
        fits=_may_have_input,
    ),
    Layout(
        "prompt-response",
        "prompts and responses",
        EXCHANGES,
        {**_PAIRS, "history": ("history", "chat_history", "conversation_history")},
        fits=_has_text,
    ),
)
# Beside a prompt and a response, a list with one of these names only holds their earlier turns.
HISTORIES = Layout(
    "histories",
    "lists of messages",
    MESSAGES,
    {**LIST_COLUMNS, "messages": ("conversation_history", "chat_history", "history", "contents")},
)
