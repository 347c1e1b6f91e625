"""A layout says which columns fill which fields; its shape turns those into messages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from turnscope.corpus.records.envelopes import Envelope
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.messages import Flat
from turnscope.corpus.records.threads import Threading

Head = Sequence[Mapping[str, Any]]
Candidates = Mapping[str, tuple[str, ...]]

THREADS = ("conversation_id", "session_id", "thread_id", "chat_id", "dialogue_id", "conv_id")
COMMON: Candidates = {
    "id": ("conversation_id", "id", "uuid", "session_id", "thread_id", "chat_id"),
    "model": ("model", "model_name", "model_id"),
    "language": ("language", "lang"),
    "time": (
        *("timestamp", "created_at", "create_time", "created_date", "sent_at", "tstamp"),
        *("created", "ts", "event_time", "message_time", "datetime", "time", "date"),
    ),
    "user": ("user_id",),
}


@dataclass(frozen=True)
class Shape:
    required: tuple[str, ...]
    read: Callable[[Fields], Mapping[str, Flat]]  # by side: "", or "a" and "b"
    lists: tuple[str, ...] = ()  # the fields that hold lists of messages
    battle: bool = False
    text: bool = True
    ranked: bool = False  # side a is the chosen one, and where it was shown is not recorded
    regroup: Threading | None = None  # a conversation is spread over several rows
    refusal: Callable[[Fields], str | None] | None = None  # why the first records cannot be read


@dataclass(frozen=True)
class Layout:
    name: str  # for --format
    title: str
    shape: Shape
    columns: Candidates  # per field, the usual names of its column, likeliest first
    signature: tuple[str, ...] = ()  # further columns that tell this layout from its kin
    fits: Callable[[Fields], bool] | None = None  # a last look at the first records
    harmless: Mapping[str, type[pl.DataType]] = field(default_factory=dict)  # safe to store
    envelope: Envelope | None = None  # opens nested records into the rows that have `columns`
    companions: tuple[str, ...] = ()  # files beside the logs that belong to them
    aliases: Mapping[str, str] = field(default_factory=dict)  # its own names for roles or winners
    # Where the shape regroups: what is known to hold all the rows of a conversation.
    whole_in: Literal["record", "file"] | None = None

    @property
    def is_particular(self) -> bool:
        """Whether it is that of one tool or data set, whose other columns are known."""
        usual = {"messages", "conversations", "instruction", "input"}
        return bool(self.envelope or set(self.signature) - usual)

    def rows(self, head: Head) -> Head:
        """The first records as the fields see them."""
        return self.envelope.open_head(head) if self.envelope else head

    def __reduce__(self) -> tuple[Any, ...]:
        from turnscope.corpus.layouts import by_name  # sent to workers by name

        return by_name, (self.name,)
