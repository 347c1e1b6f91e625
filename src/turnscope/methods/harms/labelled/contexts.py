"""The earlier turns in one cell: a list of messages, a transcript, or what the user said."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from turnscope.corpus.notes import Notes
from turnscope.corpus.records.messages import flatten
from turnscope.corpus.values.cells import strings
from turnscope.corpus.values.literals import parse_nested
from turnscope.corpus.values.roles import ROLES
from turnscope.corpus.windows import TURN
from turnscope.errors import InputError

Turn = tuple[str, str]  # role, text

_PREFIX = re.compile(r"^[ \t]*([^\s:][^\n:]{0,39}):[ \t]*", re.MULTILINE)


class Speakers:
    """Who is who. `assistants` are the names in a speaker column."""

    def __init__(self, assistants: Iterable[str], aliases: Mapping[str, str]) -> None:
        named = {name.strip().lower(): "assistant" for name in assistants}
        renamed = {old.lower(): ROLES.get(new.lower()) for old, new in aliases.items()}
        self._roles = named | ROLES | {k: v for k, v in renamed.items() if v}
        # A line such as "Model: X100" is just a line, and more so if the table names its assistant.
        usual = {"user", "human", "persona"} if named else self._roles.keys() - {"model"}
        self._opens_turn = {*named, *renamed, *usual}

    def contexts(self, cells: pl.Series, source: str) -> pl.Series:
        owners: list[int] = []
        turns: list[Turn] = []
        for row, cell in enumerate(cells):
            try:
                found = [t for t in self._turns(cell or "") if t[0] != "other" and t[1].strip()]
            except ValueError as error:
                raise InputError(f"{source}, row {row + 1}, {cells.name}: {error}.") from None
            owners += [row] * len(found)
            turns += found
        columns = {
            key: strings([t[at] for t in turns], Notes()) for at, key in enumerate(("role", "text"))
        }
        flat = pl.DataFrame({"row": pl.Series(owners, dtype=pl.UInt32), **columns})
        lists = flat.group_by("row").agg(context=pl.struct("role", "text"))
        every = cells.to_frame("cell").with_row_index("row")
        joined = every.join(lists, on="row", how="left", maintain_order="left")
        return joined["context"].cast(pl.List(TURN)).fill_null([])

    def reply(self, text: str) -> str:
        """Without its own speaker's prefix."""
        prefix = _PREFIX.match(text)
        return text[prefix.end() :] if prefix and self._speaker(prefix) == "assistant" else text

    def _turns(self, cell: str) -> list[Turn]:
        items: Any = None
        if cell.lstrip().startswith("["):
            with suppress(ValueError):
                items = parse_nested(cell)
            if items is None and re.match(r"\s*\[\s*\{\s*[\"']", cell):
                raise ValueError("the list of messages is cut off or malformed")
        if isinstance(items, list) and any(isinstance(item, dict) for item in items):
            return self._messages(items)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            spoken = [self._transcript(item) for item in items]
            if all(spoken):
                return [turn for turns in spoken for turn in turns]
            # Without names, speakers alternate and the user is last.
            return [(("assistant", "user")[(len(items) - n) % 2], x) for n, x in enumerate(items)]
        return self._transcript(cell) or [("user", cell)]

    def _messages(self, items: list[Any]) -> list[Turn]:
        flat = flatten([items], Notes(), dates=None)
        for detail in flat.faults["detail"]:
            raise ValueError(detail)
        turns = []
        for name, text in flat.messages.select("role", "text").rows():
            if (role := self._roles.get((name or "").lower())) is None:
                raise ValueError(
                    f"the role {name!r} is unknown. Add --alias ROLE=user or --alias ROLE=assistant"
                )
            turns.append((role, text))
        return turns

    def _transcript(self, text: str) -> list[Turn]:
        """Empty unless the text opens with a known speaker. Other lines continue a turn."""
        text = text.replace("\r\n", "\n").strip()
        marks = [found for found in _PREFIX.finditer(text) if self._speaker(found)]
        if not marks or marks[0].start():
            return []
        ends = [*(mark.start() for mark in marks[1:]), len(text)]
        return [
            (self._speaker(mark) or "other", text[mark.end() : end].strip())
            for mark, end in zip(marks, ends, strict=True)
        ]

    def _speaker(self, prefix: re.Match[str]) -> str | None:
        name = prefix[1].strip().lower()
        role = self._roles.get(name) if name in self._opens_turn else None
        return role if role != "other" or name == "system" else None
