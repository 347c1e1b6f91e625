"""What gateways and evaluation tools log: Bedrock, LiteLLM, LangSmith, Inspect and promptfoo."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from turnscope.corpus.layouts.calls import CALL, CALL_COLUMNS, CALL_ROWS, read_calls
from turnscope.corpus.layouts.chats import MESSAGES
from turnscope.corpus.layouts.layout import Layout
from turnscope.corpus.layouts.payloads import is_spoken_request
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object, first, objects
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import Flat, with_faults
from turnscope.corpus.values.cells import as_list, is_missing
from turnscope.corpus.values.literals import parsed

_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


def _open_bedrock(record: Record, notes: Notes) -> Iterator[Record]:
    sent, received = (
        an_object(record.get("input"), "input"),
        an_object(record.get("output"), "output"),
    )
    if sent.get("inputBodyS3Path") or received.get("outputBodyS3Path"):
        raise ValueError("Bedrock stored its body apart, in S3")
    reply = parsed(received.get("outputBodyJson"))
    if "embed" in str(record.get("modelId")).lower():
        notes["activity", ""] += 1
    else:
        yield {**record, "input": sent.get("inputBodyJson"), "output": reply}


def _read_litellm(fields: Fields) -> dict[str, Flat]:
    """Spend logs leave `messages` empty, and have the request in a column of its own."""
    listed, whole, received = (
        [cell if parsed(cell) not in ({}, [], "") else None for cell in as_list(fields.cells(name))]
        for name in ("prompt", "request", "response")
    )
    sent = [request if own is None else own for own, request in zip(listed, whole, strict=True)]
    flat = read_calls(sent, received, fields)[""]
    redacted = flat.messages.filter(text="redacted-by-litellm")["row"]
    return {"": with_faults(flat, dict.fromkeys(redacted, "LiteLLM redacted its messages"))}


def _open_run(record: Record, notes: Notes) -> Iterator[Record]:
    """A trace may be saved as a list of runs, or as one with the others inside it."""
    pending = [record]
    for run in pending:
        pending += objects(run.get("child_runs"), "child_runs")
        row: dict[str, Any] = {**run, "trace_id": first(run, "trace_id") or record.get("id")}
        is_root = run is record and not run.get("parent_run_id")
        is_chain = run.get("run_type") == "chain" and is_spoken_request(run.get("inputs"))
        if run.get("run_type") in ("llm", "chat_model"):
            yield row
        elif is_root and is_chain:
            yield {**row, "outputs": _chain_reply(run.get("outputs")), "is_chain": True}
        else:
            yield {**row, "inputs": None, "outputs": None}


def _chain_reply(outputs: Any) -> Any:
    outputs = parsed(outputs)
    if not isinstance(outputs, dict):
        return outputs
    reply = first(outputs, "messages", "output", "answer", "result", "response", "text")
    return outputs if is_missing(reply) else reply


PLATFORMS = (
    Layout(
        "bedrock",
        "Bedrock invocation logs",
        CALL_ROWS,
        {
            "id": tuple(f"requestMetadata.{key}" for key in _THREAD_KEYS),
            "name": ("requestId",),
            "prompt": ("input",),
            "response": ("output",),
            "model": ("modelId",),
            "language": ("language",),
            "time": ("timestamp",),
            "user": ("requestMetadata.user_id",),
        },
        envelope=Envelope(
            ("schemaType", "input", "output", "modelId"),
            lambda record: record.get("schemaType") == "ModelInvocationLog",
            _open_bedrock,
            of_events=True,
        ),
    ),
    Layout(
        "litellm",
        "LiteLLM logs",
        replace(CALL_ROWS, read=_read_litellm),
        {
            **CALL_COLUMNS,
            "id": ("conversation_id", "metadata.requester_metadata.conversation_id"),
            # LiteLLM makes up a session for each call that names none, so one may go on in another.
            "trace": ("session_id", "trace_id"),
            "prompt": ("messages", "proxy_server_request"),
            "request": ("proxy_server_request",),
            "response": ("response",),
            "user": ("end_user", "metadata.user_api_key_end_user_id"),
        },
        signature=("call_type",),
    ),
    Layout(
        "langsmith",
        "LangSmith runs",
        CALL_ROWS,
        {
            # A run's own session_id is its project.
            "id": (
                *(f"{at}.{key}" for at in ("extra.metadata", "metadata") for key in _THREAD_KEYS),
                "thread_id",
            ),
            "trace": ("trace_id",),
            "outer": ("is_chain",),
            "prompt": ("inputs",),
            "response": ("outputs",),
            "model": (
                *("extra.metadata.ls_model_name", "extra.invocation_params.model"),
                *("extra.invocation_params.model_name", "outputs.model", "inputs.model"),
            ),
            "language": ("language",),
            "time": ("start_time",),
            "user": ("extra.metadata.user_id", "metadata.user_id"),
        },
        envelope=Envelope(
            ("run_type", "id", "trace_id", "parent_run_id", "child_runs", "inputs", "outputs"),
            lambda record: record.get("run_type") is not None,
            _open_run,
        ),
    ),
    Layout(
        "inspect",
        "Inspect samples",
        MESSAGES,
        {
            "id": ("uuid",),  # a sample's `id` comes again in each epoch, and in each log
            "messages": ("messages",),
            "model": ("output.model",),
            "language": ("language",),
            "time": ("started_at",),
            "user": ("user_id",),
        },
        signature=("epoch", "target"),
    ),
    Layout(
        "promptfoo",
        "promptfoo results",
        CALL,
        {
            "id": ("id",),
            "prompt": ("prompt.raw",),
            "response": ("response.output",),
            "model": ("provider.label", "provider.id"),
            "language": ("language",),
            "time": ("timestamp",),
            "user": ("user_id",),
        },
        signature=("provider",),
    ),
)
