"""The messages in what was sent to a model's API, and in what came back."""

import json
from typing import Any

from turnscope.corpus.notes import Notes
from turnscope.corpus.records.fields import member
from turnscope.corpus.records.messages import read_message, unwrapped
from turnscope.corpus.values.cells import OBJECT, is_missing
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.markup import template_turns
from turnscope.corpus.values.roles import role_of

# The keys under which clients and SDKs keep the messages, or a further wrapper.
_REQUEST = (
    *("messages", "contents", "input", "body", "kwargs", "prompt", "prompts", "inputText"),
    *("question", "query", "user_input"),
)
_ALTERNATIVES = ("choices", "candidates", "generations")
_RESPONSE = (*_ALTERNATIVES, "output", "message", "messages", "body", "completion", "content")
# Where one piece of a stream has its text, as do the bodies of models without a chat format.
_PIECES = (
    *("delta.text", "contentBlockDelta.delta.text", "choices.0.delta.content", "completion"),
    *("generation", "outputText", "results.0.outputText", "outputs.0.text"),
    *("candidates.0.content.parts.0.text", "message.content"),
)
_OF_A_STREAM = frozenset(
    (
        *("delta", "content_block", "contentBlockDelta", "messageStart", "choices", "candidates"),
        *("completion", "generation", "outputText", "outputs"),
    )
)
_OF_A_COMPLETION = frozenset(("generation_token_count", "inputTextTokenCount", "outputs"))
_TOOL_CALLS = (
    "function",
    "function_call",
    "tool_call",
    "tool_use",
    "custom_tool_call",
    "reasoning",
)
# An object with one of these is an API's own, and not a reply that happens to be JSON.
_OF_AN_API = (*_ALTERNATIVES, "object", "usage", "status_code", "completion", "tool_calls", "error")
_PARTS = (
    *("text", "input_text", "output_text", "refusal", "reasoning", "thinking", "image"),
    *("image_url", "function_call", "function_call_output", "tool_call", "tool_use", "tool_result"),
)
_DEEPEST = 6


def has_role(value: Any) -> bool:
    value = unwrapped(value)
    return isinstance(value, OBJECT) and (
        value.get("role") is not None
        or value.get("from") is not None
        or value.get("type") in ("human", "ai", "system")
        or ("content" in value and role_of(str(value.get("type")), {}) in ("user", "assistant"))
    )


def is_parts(value: Any) -> bool:
    """Whether a value is a list of content parts. Bedrock's have no type, and a single key."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(
            isinstance(part, OBJECT)
            and (
                part.get("type") in _PARTS or list(part) in (["text"], ["toolUse"], ["toolResult"])
            )
            for part in value
        )
    )


def holds_history(payload: Any) -> bool:
    """Whether a request has messages with roles, and not just a prompt."""
    inner = _inner(payload, _REQUEST)
    return isinstance(inner, list) and any(map(has_role, inner))


def is_api_response(payload: Any) -> bool:
    outer = parsed(payload)
    keys = outer.keys() if isinstance(outer, OBJECT) else ()
    return any(key in keys for key in _ALTERNATIVES) or ("object" in keys and "output" in keys)


def asked(payload: Any) -> list[Any]:
    inner = _inner(payload, _REQUEST)
    if is_missing(inner) or (isinstance(inner, list) and not inner):
        return []
    if isinstance(inner, list) and all(isinstance(m, OBJECT) and "parts" in m for m in inner):
        return [m if m.get("role") else {**m, "role": "user"} for m in inner]  # Gemini may omit it
    if isinstance(inner, str) and (turns := template_turns(inner)):
        return turns
    is_content = isinstance(inner, str) or is_parts(inner)
    return _with_roles(inner) or [{"role": "user", "content": inner if is_content else payload}]


def answered(payload: Any) -> list[Any]:
    """Where the model gave several alternatives, the first."""
    outer = parsed(payload)
    if (streamed := _streamed(outer)) is not None:
        return [{"role": "assistant", "content": streamed}]
    inner = _inner(outer, _RESPONSE)
    if messages := _with_roles(inner):
        return messages
    if inner and all(map(_is_tool_call, inner if isinstance(inner, list) else [inner])):
        return []
    is_wrapped = isinstance(outer, OBJECT) and any(outer.get(key) for key in _OF_AN_API)
    if is_parts(inner) or (is_wrapped and isinstance(inner, str)):
        return [{"role": "assistant", "content": inner}]
    if is_wrapped:  # a failure or a tool call, unless it is a completion's {"text": ...}
        text = inner.get("text") if isinstance(inner, OBJECT) else None
        return [{"role": "assistant", "content": text}] if text else []
    if is_missing(payload) or (isinstance(payload, list) and not payload):
        return []
    text = (
        payload if isinstance(payload, str) else json.dumps(outer, ensure_ascii=False, default=str)
    )
    return [{"role": "assistant", "content": inner if _is_only_text(outer, inner) else text}]


def messages_of_call(request: Any, response: Any) -> list[Any]:
    """What was sent and what came back. Some logs have the one inside the other as well."""
    sent, received = asked(request), answered(response)
    if not (sent and received):
        return [*sent, *received]
    if len(received) > 1:  # an agent returns the whole conversation
        prompts = [said for said in map(_said, sent) if said[0] == "user"]
        if prompts and prompts[-1] in (returned := list(map(_said, received))):
            return received if prompts[0] in returned else _spliced(sent, received, prompts[-1])
    is_reply = isinstance(sent[-1], OBJECT) and sent[-1].get("role") != "user"
    return sent if is_reply and _said(sent[-1]) == _said(received[-1]) else [*sent, *received]


def _spliced(sent: list[Any], received: list[Any], prompt: tuple[str | None, str]) -> list[Any]:
    last = max(at for at, message in enumerate(received) if _said(message) == prompt)
    return [*sent, *received[last + 1 :]]


def is_spoken_request(payload: Any) -> bool:
    """Whether messages or a prompt can be found in it. A chain's input may be any object."""
    inner = _inner(payload, _REQUEST)
    return isinstance(inner, str) or bool(_with_roles(inner))


def _said(message: Any) -> tuple[str | None, str]:
    try:
        role, text, _ = read_message(message, Notes())
    except ValueError:
        return None, ""
    return role_of(str(role), {}), text.strip()


def _streamed(outer: Any) -> str | None:
    """The text of a list of streamed pieces, or of a bare completion. None for anything else."""
    pieces = outer if isinstance(outer, list) else [outer]
    signs = _OF_A_STREAM if isinstance(outer, list) else _OF_A_COMPLETION
    if not any(isinstance(piece, OBJECT) and not signs.isdisjoint(piece) for piece in pieces):
        return None
    found = ((member(piece, path.split(".")) for path in _PIECES) for piece in pieces)
    texts = [next((text for text in own if isinstance(text, str)), None) for own in found]
    is_stream = any(
        "delta" in piece or "messageStart" in piece for piece in pieces if isinstance(piece, OBJECT)
    )
    return "".join(filter(None, texts)) if is_stream or any(texts) else None


def _is_tool_call(value: Any) -> bool:
    if not isinstance(value, OBJECT):
        return False
    return value.get("type") in _TOOL_CALLS or (
        "name" in value and "arguments" in value and len(value) <= 4
    )


def _is_only_text(outer: Any, inner: Any) -> bool:
    """Such as {"content": "Hello"}."""
    return isinstance(inner, str) and isinstance(outer, OBJECT) and len(outer) == 1


def _with_roles(value: Any) -> list[Any]:
    items = value if isinstance(value, list) else [value]
    return items if any(map(has_role, items)) else []


def _inner(payload: Any, keys: tuple[str, ...]) -> Any:
    """What lies inside the wrappers. Text is parsed only on the outside."""
    value = parsed(payload)
    for _ in range(_DEEPEST):
        if isinstance(value, list) and value and (_is_choice(value[0]) or _is_batch(value)):
            value = value[0]
        if not isinstance(value, OBJECT) or has_role(value):
            break
        for key in keys:
            if value.get(key) is not None:
                break
        else:
            break
        value = value[key] if isinstance(value[key], str) else parsed(value[key])
        while key in (*_ALTERNATIVES, "prompts") and isinstance(value, list):
            value = value[0] if value else None
    return value


def _is_choice(value: Any) -> bool:
    return isinstance(value, OBJECT) and isinstance(value.get("message"), OBJECT)


def _is_batch(value: list[Any]) -> bool:
    """LangChain sends its messages as a batch of one."""
    return len(value) == 1 and isinstance(value[0], list) and not has_role(value[0])
