"""Langfuse: traces with their observations, and tables of observations."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from turnscope.corpus.layouts.calls import CALL_ROWS, read_calls
from turnscope.corpus.layouts.layout import Layout
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object, objects
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import Flat
from turnscope.corpus.values.cells import as_list
from turnscope.corpus.values.literals import parsed

_OF_TRACE = ("id", "sessionId", "userId", "timestamp", "input", "output")


def _is_trace(record: Record) -> bool:
    if isinstance(parsed(record.get("trace")), Mapping):
        return record.get("observations") is not None
    # The table of traces is exported without their observations.
    is_marked = "observations" in record or ("bookmarked" in record and "input" in record)
    return is_marked and "id" in record and "timestamp" in record


def _open_trace(record: Record, notes: Notes) -> Iterator[Record]:
    """A download has the trace beside its observations, and the API has it around them."""
    trace = {**record, **an_object(record.get("trace"), "the trace")}
    listed = parsed(record.get("observations"))
    has_only_ids = isinstance(listed, list) and all(isinstance(item, str) for item in listed)
    observations = [] if has_only_ids else objects(listed, "observations")
    shared = {**trace, "traceId": trace.get("id"), "startTime": trace.get("timestamp")}
    calls = [item for item in observations if item.get("type") == "GENERATION"]
    for call in calls:
        own = {key: value for key, value in call.items() if value is not None}
        yield {**shared, "input": None, "output": None, **own}
    if not calls:
        yield shared


def _read(fields: Fields) -> dict[str, Flat]:
    """Other observations, such as tools and retrievals, have inputs too."""
    is_call = (fields.label("kind").str.to_lowercase() == "generation").fill_null(True)
    sent, received = (
        [_unquoted(c) if call else None for c, call in zip(as_list(cells), is_call, strict=True)]
        for cells in map(fields.cells, ("prompt", "response"))
    )
    return read_calls(sent, received, fields)


def _unquoted(value: Any) -> Any:
    """Exports write plain text as JSON too."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


_OBSERVATIONS = replace(CALL_ROWS, read=_read)
_COLUMNS = {
    "id": ("sessionId",),
    "trace": ("traceId",),
    "kind": ("type",),
    "prompt": ("input",),
    "response": ("output",),
    "model": ("model", "provided_model_name"),
    "language": ("language",),
    "time": ("startTime",),
    "order": ("endTime",),
    "user": ("userId",),
}

LANGFUSE = (
    Layout(
        "langfuse",
        "Langfuse traces",
        _OBSERVATIONS,
        _COLUMNS,
        envelope=Envelope(
            ("trace", "observations", "bookmarked", *_OF_TRACE), _is_trace, _open_trace
        ),
    ),
    Layout(
        "langfuse-observations",
        "Langfuse observations",
        _OBSERVATIONS,
        _COLUMNS,
        signature=("traceId", "startTime"),
    ),
)
