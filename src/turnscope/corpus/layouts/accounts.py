"""The exports of ChatGPT and Claude accounts. Edits and retries make each chat a tree."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from turnscope.corpus.layouts.chats import MESSAGES
from turnscope.corpus.layouts.layout import COMMON, Layout
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object, first, objects, scalar

# Other kinds hold code for a tool, its results, reasoning or custom instructions.
_SPOKEN = ("text", "multimodal_text")


def _on_screen(
    parents: Mapping[str, str | None], leaf: str | None, ages: Mapping[str, float], notes: Notes
) -> list[str]:
    """From the root to `leaf`, or to the newest leaf where that is not known."""
    if leaf not in parents:
        above = set(parents.values())
        leaves = [node for node in reversed(list(parents)) if node not in above]
        if parents and not leaves:
            raise ValueError("the links between its messages run in a circle")
        notes["leaf", ""] += len(leaves) > 1
        leaf = max(leaves, key=lambda node: ages.get(node, 0), default=None)
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in path:
            raise ValueError("the links between its messages run in a circle")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def shown_branch(
    nodes: Mapping[str, Record],
    parents: Mapping[str, str | None],
    leaf: Any,
    time_keys: Sequence[str],
    notes: Notes,
) -> list[Record]:
    """The messages that were on screen. The others are noted."""
    by_age = sorted(nodes, key=lambda key: str(first(nodes[key], *time_keys) or ""))
    path = _on_screen(parents, scalar(leaf), {key: age for age, key in enumerate(by_age)}, notes)
    notes["branch", ""] += len(nodes) - len(path)
    return [nodes[key] for key in path]


def _open_chatgpt(record: Record, notes: Notes) -> Iterator[Record]:
    mapping = an_object(record["mapping"], "the mapping")
    nodes = {
        str(key): an_object(node, "a node") for key, node in mapping.items() if node is not None
    }
    messages = {key: an_object(node.get("message"), "a message") for key, node in nodes.items()}
    times = {key: message.get("create_time") for key, message in messages.items()}
    ages = {key: time for key, time in times.items() if isinstance(time, int | float)}
    parents = {key: scalar(node.get("parent")) for key, node in nodes.items()}
    path = _on_screen(parents, scalar(record.get("current_node")), ages, notes)
    turns = {key: turn for key, message in messages.items() if (turn := _chatgpt_turn(message))}
    shown = [turns[key] for key in path if key in turns]
    notes["branch", ""] += len(turns) - len(shown)
    notes["orphan", ""] += bool(path and parents[path[0]] and path[0] in turns)
    # The default may be "auto", and replies name the model that wrote them.
    model = next((turn["model"] for turn in shown if turn["role"] == "assistant"), None)
    yield {**record, "messages": shown, "model_slug": model}


def _chatgpt_turn(message: Record) -> Record | None:
    """None for what the user never saw as a message."""
    metadata = an_object(message.get("metadata"), "a message's metadata")
    content = an_object(message.get("content"), "a message's content")
    role = an_object(message.get("author"), "an author").get("role")
    if (
        not message
        or role in ("system", "tool")
        or message.get("recipient") not in (None, "all")
        or metadata.get("is_visually_hidden_from_conversation")
        or metadata.get("is_user_system_message")
        or content.get("content_type", "text") not in _SPOKEN
    ):
        return None
    time, model = message.get("create_time"), metadata.get("model_slug")
    said = {"role": role, "content": content.get("parts"), "time": time, "model": model}
    return {**said, "metadata": metadata, "status": message.get("status")}


def _open_claude(record: Record, notes: Notes) -> Iterator[Record]:
    messages = objects(record["chat_messages"], "chat_messages")
    nodes = {scalar(message.get("uuid")) or "": message for message in messages}
    parents = {key: scalar(node.get("parent_message_uuid")) for key, node in nodes.items()}
    # Older exports have no links, and are in order.
    if len(nodes) == len(messages) and all(list(parents.values())[1:]):
        leaf = record.get("current_leaf_message_uuid")
        messages = shown_branch(nodes, parents, leaf, ("created_at",), notes)
    yield {**record, "messages": messages}


def _is_chatgpt(record: Record) -> bool:
    mapping = record.get("mapping")
    return isinstance(mapping, Mapping) or (isinstance(mapping, str) and mapping.startswith("{"))


ACCOUNTS = (
    Layout(
        "chatgpt",
        "ChatGPT export",
        MESSAGES,
        {**COMMON, "messages": ("messages",), "model": ("model_slug", "default_model_slug")},
        envelope=Envelope(("mapping", "current_node"), _is_chatgpt, _open_chatgpt),
    ),
    Layout(
        "claude",
        "Claude export",
        MESSAGES,
        {**COMMON, "messages": ("messages",), "user": ("account.uuid",)},
        envelope=Envelope(
            ("chat_messages", "current_leaf_message_uuid"),
            lambda record: record.get("chat_messages") is not None,
            _open_claude,
        ),
    ),
)
