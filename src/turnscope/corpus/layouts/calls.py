"""Logs of calls to a model. Each call repeats the history, which must count once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from turnscope.corpus.layouts.layout import COMMON, THREADS, Layout, Shape
from turnscope.corpus.layouts.payloads import (
    asked,
    has_role,
    holds_history,
    is_api_response,
    messages_of_call,
)
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.histories import CALLS_IN_THREADS
from turnscope.corpus.records.messages import CUT_OFF, Flat, flatten, is_cut_off, with_faults
from turnscope.corpus.values.cells import as_list


def read_calls(sent: Iterable[Any], received: Iterable[Any], fields: Fields) -> dict[str, Flat]:
    calls = list(zip(sent, received, strict=True))
    faults = {row: CUT_OFF for row, call in enumerate(calls) if any(map(is_cut_off, call))}
    lists = [messages_of_call(*call) for call in calls]
    return {"": with_faults(flatten(lists, fields.notes, fields.dates), faults)}


def _read(fields: Fields) -> dict[str, Flat]:
    sent, received = (as_list(fields.cells(field)) for field in ("prompt", "response"))
    return read_calls(sent, received, fields)


def _has_replies(head: Fields) -> bool:
    """Whether responses are an API's, or histories wait for the reply that lies beside them."""
    if any(map(is_api_response, as_list(head.cells("response")))):
        return True
    scores = head.label("response").drop_nulls()
    if len(scores) and scores.str.contains(r"(?i)^(?:true|false|[\d.]+)$").all():
        return False
    histories = [asked(sent) for sent in as_list(head.cells("prompt")) if holds_history(sent)]
    endings = [history[-1] for history in histories if has_role(history[-1])]
    spoken = sum(last.get("role", last.get("from")) in ("assistant", "gpt") for last in endings)
    return 2 * spoken < len(histories)


CALL = Shape(("prompt", "response"), _read)
CALL_ROWS = replace(CALL, regroup=CALLS_IN_THREADS)

CALL_COLUMNS = {
    **COMMON,
    "id": THREADS,
    "name": ("custom_id", "request_id", "id", "uuid"),
    "trace": ("trace_id",),
    "call_id": ("response.id", "response.body.id"),
    "previous_call": (
        *("previous_response_id", "request.previous_response_id", "body.previous_response_id"),
        *("response.previous_response_id", "response.body.previous_response_id"),
    ),
    "prompt": ("request", "request_body", "messages", "body", "input", "inputs", "prompt"),
    "response": ("response", "response_body", "choices", "completion", "output", "outputs"),
    "model": (*COMMON["model"], "response.model", "request.model", "body.model"),
    "time": (*COMMON["time"], "start_time", "response.created", "response.created_at"),
    "user": ("user_id", "user", "request.user", "body.user"),
}

CALLS = (
    Layout(
        "call-rows",
        "API calls in conversations",
        CALL_ROWS,
        {**CALL_COLUMNS, "order": ("turn", "sequence")},
        fits=lambda head: head.has("id") and _has_replies(head),
    ),
    Layout(
        "calls",
        "API calls",
        replace(CALL, regroup=replace(CALLS_IN_THREADS, keeps_source=True)),
        {**CALL_COLUMNS, "id": ("response.conversation.id", "request.metadata.conversation_id")},
        fits=_has_replies,
    ),
)
