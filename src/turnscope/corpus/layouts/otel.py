"""OpenTelemetry spans and log records: OTLP JSON, Tempo, Jaeger, Phoenix or an SDK's console.

Their messages follow the GenAI conventions, or OpenInference's.
Each becomes a row whose columns are its attributes.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from turnscope.corpus.layouts.calls import CALL_ROWS
from turnscope.corpus.layouts.layout import THREADS, Layout
from turnscope.corpus.layouts.payloads import is_parts, is_spoken_request
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object, first, objects, scalar
from turnscope.corpus.values.cells import OBJECT, is_missing
from turnscope.corpus.values.literals import parsed

# The lists that lead from an export down to its spans and log records.
_NESTING = (
    *("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "batches", "data"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs"),
    *("spans", "logRecords", "log_records"),
)
_OWNERS = frozenset(("resource", "process", "processes"))
_TRACE = ("traceId", "traceID", "trace_id", "context.trace_id")
_SPAN = ("spanId", "spanID", "span_id", "context.span_id")
_START = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time")
_LOGGED = ("timeUnixNano", "time_unix_nano", "timestamp", "observedTimeUnixNano")
_EVENT = ("eventName", "event_name")
# A table of spans, as Phoenix saves one, has each of these in a column attributes.NAME.
_IN_COLUMNS = (
    *("llm.input_messages", "llm.output_messages", "llm.model_name", "input.value", "output.value"),
    *("openinference.span.kind", "session.id", "user.id", "gen_ai", "llm", "session", "user"),
)
_KEYS = (
    *(f"attributes.{name}" for name in _IN_COLUMNS),
    *(*_NESTING, *_TRACE, *_SPAN, *_START, *_END, *_LOGGED, *_EVENT),
    *("context", "resource", "processes", "process", "processID", "attributes", "tags"),
    *("events", "logs", "body", "duration", "span_kind"),
)
_INDEXED = re.compile(
    r"(?:gen_ai|llm)\.(?:(?P<sent>prompt|input_messages)|completion|output_messages)"
    r"\.(?P<number>\d{1,9})\.(?:message\.)?"
    r"(?:(?P<key>role|content)|contents\.(?P<part>\d{1,9})\.message_content\.(?P<of>text|type))"
)
# Attributes that some exports keep as objects and lists, where OTLP has a key for each value.
_NESTED = (
    *("llm", "llm.input_messages", "llm.output_messages", "input", "output", "session", "user"),
    *("openinference", "gen_ai"),
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")
_NOT_CHAT = ("execute_tool", "embeddings", "retrieval")
_OF_A_CHOICE = {"role", "content", "tool_calls", "refusal"}
_DEEPEST = 20


def _is_export(record: Record) -> bool:
    if any(record.get(key) is not None for key in _NESTING[:4]):
        return True
    if record.get("context.trace_id") is not None:
        return True
    if isinstance(spans := record.get("spans"), list) and (
        first(record, *_TRACE, "context") is not None
        or any(isinstance(span, OBJECT) and _ids(span)[0] for span in spans[:1])
    ):
        return True
    inner = first(record, "batches", "data")
    if isinstance(inner, list):
        return any(isinstance(x, OBJECT) and not x.keys().isdisjoint(_NESTING[6:]) for x in inner)
    has_attributes = first(record, "attributes", "tags") is not None
    timed = first(record, *_START, *_LOGGED) is not None and "input" not in record
    return has_attributes and timed and _ids(record)[1] is not None


def _open_export(record: Record, notes: Notes) -> Iterator[Record]:
    pending: list[tuple[Record, Record, Record]] = [(record, {}, {})]
    for node, resource, processes in pending:
        if processes or not _OWNERS.isdisjoint(node):
            processes = an_object(node.get("processes"), "processes") or processes
            owner = first(node, "resource", "process") or processes.get(str(node.get("processID")))
            resource = {**resource, **_attributes(an_object(owner, "a resource"))}
        if lists := [key for key in _NESTING if key in node and node[key] is not None]:
            pending += [(x, resource, processes) for key in lists for x in objects(node[key], key)]
        elif node is not record or _ids(node)[0]:
            yield {**resource, **_row(node)}


def _row(span: Record) -> Record:
    attributes = _dotted(_attributes(span) or {n: span.get(f"attributes.{n}") for n in _IN_COLUMNS})
    trace, own = _ids(span)
    start, end, call = first(span, *_START), first(span, *_END), None
    if isinstance(start, int) and isinstance(span.get("duration"), int):
        end = start + span["duration"]
    events = objects(first(span, "events", "logs"), "events")
    if start is None:  # a log record: one event of the span that it names
        start = end = next((span[key] for key in _LOGGED if span.get(key) not in (None, "0")), None)
        events, call = [span], own
    sent = received = None
    if attributes.get("gen_ai.operation.name") not in _NOT_CHAT:
        for event in events:
            attributes = {**_attributes(event), **attributes}
        sent, received = _from_attributes(attributes)
        sent_events, received_events = _from_events(events)
        sent, received = sent or sent_events, received or received_events
    kind = str(attributes.get("openinference.span.kind") or span.get("span_kind")).upper()
    is_outer = kind in ("CHAIN", "AGENT") and not sent
    if (
        (is_outer or kind == "LLM")
        and not sent
        and is_spoken_request(attributes.get("input.value"))
    ):
        sent, received = attributes["input.value"], received or attributes.get("output.value")
    row = {"trace_id": trace, "start_time": start, "end_time": end, "log_span_id": call}
    columns = span if "context.trace_id" in span else {}
    said = {"input": sent, "output": received, "is_chain": is_outer or None}
    return {**columns, **attributes, **row, **said}


def _dotted(attributes: Record) -> dict[str, Any]:
    flat = {key: value for key, value in attributes.items() if not is_missing(value)}
    pending = [(key, parsed(flat[key])) for key in _NESTED if key in flat]
    for path, value in pending:
        if path.startswith("gen_ai.") and path.endswith("messages"):
            flat[path] = value
        elif isinstance(value, OBJECT):
            pending += [(f"{path}.{key}", inner) for key, inner in value.items()]
        elif isinstance(value, list | np.ndarray):
            pending += [(f"{path}.{n}", inner) for n, inner in enumerate(value)]
        elif not is_missing(value):
            flat[path] = value
    return flat


def _ids(span: Record) -> tuple[str | None, str | None]:
    context = span.get("context")
    ids = {**context, **span} if isinstance(context, OBJECT) else span
    trace, own = scalar(first(ids, *_TRACE)), scalar(first(ids, *_SPAN))
    return trace and trace.removeprefix("0x"), own


def _from_attributes(attributes: Record) -> tuple[Any, Any]:
    indexed: dict[str, dict[int, dict[str, Any]]] = {"user": {}, "assistant": {}}
    parts: dict[tuple[str, int], dict[int, dict[str, Any]]] = {}
    for key, value in attributes.items():
        if found := _INDEXED.fullmatch(key):
            role, number = "user" if found["sent"] else "assistant", int(found["number"])
            message = indexed[role].setdefault(number, {"role": role})
            if found["key"]:
                message[found["key"]] = _content(value) if found["key"] == "content" else value
            else:
                own = parts.setdefault((role, number), {})
                own.setdefault(int(found["part"]), {})[found["of"]] = value
    for (role, number), own in parts.items():
        indexed[role][number].setdefault("content", [own[n] for n in sorted(own)])
    prompts, choices = ([side[n] for n in sorted(side)] for side in indexed.values())
    choices = [choice for choice in choices if choice.get("content")] or choices
    sent = first(attributes, "gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages")
    received = first(attributes, "gen_ai.output.messages", "gen_ai.completion")
    if "ai.prompt.messages" in attributes:  # Vercel's AI SDK
        received = received or attributes.get("ai.response.text")
    return parsed(sent) or prompts, parsed(received) or choices[:1]


def _from_events(events: list[Record]) -> tuple[list[Any], list[Any]]:
    sent, choices = [], []
    for event in events:
        attributes = _attributes(event)
        name = first({**attributes, **event}, *_EVENT, "event.name", "name", "event")
        if not (found := _MESSAGE_EVENT.fullmatch(scalar(name) or "")):
            continue
        stored = _value(event.get("body")) or attributes.get("gen_ai.event.content")
        body = parsed(stored) if stored else attributes
        body = body if isinstance(body, OBJECT) else {"content": stored}
        if found[1]:
            sent.append({"role": found[1], "content": _content(body.get("content"))})
        elif str(body.get("index", 0)) == "0":
            reply = parsed(first(body, "message", "content"))
            is_message = isinstance(reply, OBJECT) and reply.keys() <= _OF_A_CHOICE
            content = reply.get("content") if is_message else first(body, "message", "content")
            choices.append({"role": "assistant", "content": _content(content)})
    return sent, choices


def _content(value: Any) -> Any:
    """An attribute cannot nest, so parts come as JSON. Other JSON is what someone wrote."""
    return parts if is_parts(parts := parsed(value)) else value


def _attributes(owner: Record) -> dict[str, Any]:
    pairs = parsed(first(owner, "attributes", "tags", "fields"))
    if isinstance(pairs, OBJECT):
        return {str(key): value for key, value in pairs.items() if value is not None}
    return _pairs(pairs, 0)


def _pairs(pairs: Any, depth: int) -> dict[str, Any]:
    return {str(p.get("key")): _value(p.get("value"), depth) for p in objects(pairs, "attributes")}


def _value(value: Any, depth: int = 0) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, OBJECT):
        return value
    if len(value) == 1 and "stringValue" in value and depth <= _DEEPEST:
        return value["stringValue"]
    kinds = [key for key in value if str(key).endswith(("Value", "_value"))]
    if not kinds:
        return value or None
    if depth > _DEEPEST:
        raise ValueError("an attribute is nested too deeply")
    kind = next((kind for kind in kinds if value[kind] is not None), kinds[0])
    inner = value[kind]
    if kind.startswith("kvlist"):
        return _pairs(an_object(inner, kind).get("values"), depth + 1)
    if kind.startswith("array"):
        return [_value(x, depth + 1) for x in objects(an_object(inner, kind).get("values"), kind)]
    return inner


OTEL = Layout(
    "otel",
    "OpenTelemetry GenAI",
    CALL_ROWS,
    {
        "id": (
            *("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
            *(f"traceloop.association.properties.{name}" for name in THREADS),
        ),
        "outer": ("is_chain",),
        "trace": ("trace_id",),
        "call": ("log_span_id",),
        "prompt": ("input",),
        "response": ("output",),
        "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
        "language": ("language",),
        "time": ("start_time",),
        "order": ("end_time",),
        "user": (
            *("user.id", "enduser.id", "traceloop.association.properties.user_id"),
            *("attributes.user.id", "attributes.user"),
        ),
    },
    envelope=Envelope(_KEYS, _is_export, _open_export),
)
