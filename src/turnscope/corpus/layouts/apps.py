"""The exports of chat apps and of help desks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from turnscope.corpus.layouts.accounts import shown_branch
from turnscope.corpus.layouts.chats import (
    EXCHANGE_ROWS,
    MESSAGE_ROWS,
    MESSAGES,
    row_columns_without,
)
from turnscope.corpus.layouts.layout import COMMON, Layout
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import (
    Envelope,
    Record,
    an_object,
    first,
    objects,
    objects_in,
    scalar,
)
from turnscope.corpus.records.fields import member
from turnscope.corpus.records.threads import Threading, as_written
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.markup import from_html
from turnscope.corpus.values.spelling import yes_or_no

# Takeout words this in the account's language, in most with a colon.
_PROMPTED = re.compile(r"(?:Prompted|Asked)\s(?!Gemini:)|[^:：\n]{1,40}[:：]\s*")
_GEMINI_CHAT = re.compile(r"gemini\.google\.com/app/(\w+)")
_TIMES = ("createdAt", "timestamp")
_CHATWOOT_ROLES = {
    **dict.fromkeys(("0", "incoming"), "user"),
    **dict.fromkeys(("1", "outgoing", "3", "template"), "assistant"),
    **dict.fromkeys(("2", "activity"), "system"),
}


def _listed(record: Record, *keys: str) -> list[Record]:
    return objects_in(parsed(first(record, *keys)))


def _is_librechat(record: Record) -> bool:
    opening = _listed(record, "messagesTree", "messages")[:1]
    return any("isCreatedByUser" in message or _listed(message, "children") for message in opening)


def _open_librechat(record: Record, notes: Notes) -> Iterator[Record]:
    """Replies are nested under `children`, or name their parent."""
    roots = objects(first(record, "messagesTree", "messages"), "messages")
    pending = [(message, scalar(message.get("parentMessageId"))) for message in roots]
    nodes, parents = dict[str, Record](), dict[str, str | None]()
    for message, parent in pending:
        own = scalar(first(message, "messageId", "id")) or str(len(nodes))
        pending += [(child, own) for child in _listed(message, "children")]
        nodes[own], parents[own] = message, parent
    is_linked = any(parent in nodes for parent in parents.values())
    shown = shown_branch(nodes, parents, None, _TIMES, notes) if is_linked else roots
    spoken = [_librechat_turn(message) for message in shown if message.get("error") is not True]
    user = next(filter(None, (scalar(message.get("user")) for message in shown)), None)
    yield {**record, "messages": spoken, "user": record.get("user") or user}


def _librechat_turn(message: Record) -> Record:
    if (is_user := message.get("isCreatedByUser")) is None:
        return message
    return {**message, "role": "user" if is_user else "assistant"}


def _open_webui_chat(record: Record) -> Record | None:
    """An export has it under `chat`, and a rating has that under `snapshot`."""
    for path in (("chat",), (), ("snapshot", "chat", "chat")):
        chat = parsed(member(record, path))
        if isinstance(chat, Mapping) and (
            isinstance(member(chat, ("history", "messages")), Mapping)
            or (path and isinstance(chat.get("messages"), list))
        ):
            return chat
    return None


def _open_open_webui(record: Record, notes: Notes) -> Iterator[Record]:
    chat = _open_webui_chat(record) or {}
    history = an_object(chat.get("history"), "the history")
    stored = an_object(history.get("messages"), "the messages")
    nodes = {key: an_object(node, "a message") for key, node in stored.items() if node}
    parents = {key: scalar(node.get("parentId")) for key, node in nodes.items()}
    shown = shown_branch(nodes, parents, history.get("currentId"), _TIMES, notes)
    shown = shown or objects(chat.get("messages"), "messages")
    spoken = [{**turn, "content": turn.get("content") or _output_parts(turn)} for turn in shown]
    yield {"timestamp": chat.get("timestamp"), **record, "messages": spoken}


def _output_parts(message: Record) -> list[Any]:
    return [item.get("content") for item in _listed(message, "output") if item.get("role")]


def _is_gemini_activity(record: Record) -> bool:
    is_activity = "title" in record and re.search("Gemini|Bard", str(record.get("header")))
    return bool(is_activity or record.get("safeHtmlItem"))


def _open_gemini_activity(record: Record, notes: Notes) -> Iterator[Record]:
    title, replies = (
        str(record.get("title") or "").strip(),
        objects(record.get("safeHtmlItem"), "a reply"),
    )
    opening = _PROMPTED.match(title)
    if not (replies or (opening and not opening[0].startswith("Gave feedback"))):
        notes["activity", ""] += 1
        return
    chat = _GEMINI_CHAT.search(str(first(record, "details", "titleUrl")))
    yield {
        **record,
        "chat": chat and chat[1],
        "title": title[opening.end() :] if opening else title,
        "safeHtmlItem": from_html("\n".join(str(reply.get("html") or "") for reply in replies)),
    }


def _open_sillytavern(record: Record, notes: Notes) -> Iterator[Record]:
    """The first line describes the chat. `mes` is the reply that was kept, of those in `swipes`."""
    if "mes" in record:
        is_narration = member(record, ("extra", "type")) in ("narrator", "comment")
        is_hidden = is_narration or yes_or_no(str(record.get("is_system")))
        yield {**record, "is_user": "system"} if is_hidden else record


def _is_chatwoot(record: Record) -> bool:
    message = next(iter(_listed(record, "messages", "payload")), record)
    return "private" in message and "content" in message and bool(_chatwoot_role(message))


def _chatwoot_role(message: Record) -> str | None:
    return _CHATWOOT_ROLES.get(str(message.get("message_type")).removesuffix(".0"))


def _open_chatwoot(record: Record, notes: Notes) -> Iterator[Record]:
    """Its "User" is the agent. A private message is a note among the staff."""
    messages = _listed(record, "messages", "payload")
    for message in messages or [record]:
        role = _chatwoot_role(message)
        is_note = yes_or_no(str(message.get("private")))
        around = {"conversation_id": record.get("id")} if messages else {}
        yield {**around, **record, **message, "role": "system" if is_note else role}


def _is_rasa(record: Record) -> bool:
    events = _listed(record, "events") or [record]
    return record.get("sender_id") is not None and events[0].get("event") is not None


def _open_rasa(record: Record, notes: Notes) -> Iterator[Record]:
    for event in _listed(record, "events") or [record]:
        is_command = str(event.get("text")).startswith(("/session_start", "/restart"))
        if event.get("event") in ("user", "bot") and not is_command:
            yield {**record, **event}


_ROWS = row_columns_without("order")
_IN_FILE_ORDER = Threading(as_written, by_file=True)

APPS = (
    Layout(
        "librechat",
        "LibreChat export",
        MESSAGES,
        {**COMMON, "messages": ("messages",), "user": ("user", "user_id")},
        envelope=Envelope(("messages", "messagesTree"), _is_librechat, _open_librechat),
    ),
    Layout(
        "open-webui",
        "Open WebUI export",
        MESSAGES,
        {**COMMON, "messages": ("messages",)},
        envelope=Envelope(
            ("chat", "history", "snapshot"),
            lambda record: _open_webui_chat(record) is not None,
            _open_open_webui,
        ),
    ),
    Layout(
        "ai-studio",
        "Google AI Studio prompt",
        MESSAGES,
        {**COMMON, "messages": ("chunkedPrompt.chunks",), "model": ("runSettings.model",)},
    ),
    Layout(
        "gemini-takeout",
        "Gemini Takeout",
        EXCHANGE_ROWS,
        {**COMMON, "id": ("chat",), "prompt": ("title",), "response": ("safeHtmlItem",)},
        envelope=Envelope(
            ("header", "title", "safeHtmlItem", "details", "titleUrl"),
            _is_gemini_activity,
            _open_gemini_activity,
            of_events=True,
        ),
    ),
    Layout(
        "sillytavern",
        "SillyTavern chat",
        replace(MESSAGE_ROWS, regroup=_IN_FILE_ORDER),
        {
            **_ROWS,
            "role": ("is_user",),
            "text": ("mes",),
            "model": ("extra.model",),
            "time": ("send_date",),
        },
        envelope=Envelope(
            ("mes", "is_user", "is_system", "extra"),
            lambda record: "mes" in record and "is_user" in record,
            _open_sillytavern,
            of_events=True,
        ),
    ),
    Layout(
        "chatwoot",
        "Chatwoot messages",
        MESSAGE_ROWS,
        {
            **_ROWS,
            "id": ("conversation_id", "conversation.id"),
            "node": ("id",),
            "role": ("role",),
            "text": ("content",),
        },
        envelope=Envelope(
            ("messages", "payload", "message_type", "private", "content", "conversation_id", "id"),
            _is_chatwoot,
            _open_chatwoot,
            of_events=True,
        ),
    ),
    Layout(
        "rasa",
        "Rasa tracker",
        replace(MESSAGE_ROWS, regroup=Threading(as_written, needs_id=True)),
        # The sender is a person, often by their phone number, so the id is hashed as a user is.
        {
            **_ROWS,
            "id": ("sender_id",),
            "user": ("sender_id",),
            "role": ("event",),
            "text": ("text",),
        },
        envelope=Envelope(
            ("sender_id", "events", "event", "text"), _is_rasa, _open_rasa, of_events=True
        ),
    ),
)
