"""Calls to a model repeat the history. Which calls are one conversation, and what each adds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import polars as pl

from turnscope.corpus.notes import Notes
from turnscope.corpus.records.threads import Threading, in_order

Message = tuple[bool, int]  # whether the user spoke, and a hash of the text
_DISTINCTIVE = 80  # bytes of a reply that nobody else would have got
_IS_TURN = pl.col("role").is_not_null() & ~pl.col("blank")
_HASH = pl.col("text").str.strip_chars().hash()


@dataclass
class _History:
    """What the earlier calls of one conversation held."""

    openings: dict[int, str | None] = field(default_factory=dict)  # each start of a call: its trace
    answered: set[int] = field(default_factory=set)  # the openings that a reply followed
    finished: set[int] = field(default_factory=set)  # whole calls that end in a reply
    replies: set[Message] = field(default_factory=set)
    traced: set[tuple[str | None, Message]] = field(default_factory=set)

    def add(self, call: list[Message], trace: str | None) -> int:
        """Where the call's new messages start."""
        openings = _openings(call, 0)[1:]
        start = self._known(call, openings, trace)
        new = call[start:]
        # A span around a call, such as an agent's, repeats it without the history.
        is_echo = trace and not (start and any(is_user for is_user, _ in new))
        if is_echo and all((trace, message) in self.traced for message in new):
            start = len(call)
        self.openings.update(dict.fromkeys(openings, trace))
        pairs = zip(openings, call[1:], strict=False)
        self.answered.update(opening for opening, (is_user, _) in pairs if not is_user)
        self.finished.update(() if call[-1][0] else openings[-1:])
        self.replies.update(message for message in call if not message[0])
        self.traced.update((trace, message) for message in call[start:])
        return start

    def _known(self, call: list[Message], openings: list[int], trace: str | None) -> int:
        same = sum(opening in self.openings for opening in openings)
        last_prompt = max((at for at, (is_user, _) in enumerate(call) if is_user), default=0)
        if last_prompt == 0 and openings[0] in self.answered:
            # Without history, the same words in another trace were said again.
            return same if trace and self.openings[openings[0]] == trace else 0
        if same > last_prompt or (same and openings[same - 1] in self.finished):
            return same
        # The client cut or rewrote the history: all up to the last known reply is old.
        for at in reversed(range(same, last_prompt)):
            if call[at] in self.replies:
                return at + 1
        if same and openings[same - 1] in self.answered:  # that reply, in other words
            return next(at for at in range(same, len(call)) if call[at][0])
        return same


def _without_repeats(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    untimed = pl.when(pl.col("time").is_null()).then("#sequence").cast(pl.String)
    rows = in_order(rows.with_columns(pl.coalesce("#order", untimed)), notes)
    rows = rows.with_row_index("#place").with_columns(_counts().alias("#counts"))
    call = pl.coalesce("#call", "ordinal")
    turns = rows.filter("#counts").with_columns(call.alias("#call"))
    is_alone = pl.struct("#trace", "#call").n_unique().over("row") == 1
    calls = (
        turns.filter(~is_alone)
        .group_by("row", "#trace", "#call", maintain_order=True)
        .agg("#place", pl.first("time", "#name"), is_user=pl.col("role") == "user", text=_HASH)
    )
    is_copy = pl.any_horizontal(pl.col("time", "#name").is_not_null())
    is_copy &= ~pl.struct("row", "#trace", "time", "#name", "text").hash().is_first_distinct()
    calls = calls.filter(~is_copy).select("row", "#trace", "#place", "is_user", "text")
    new: list[int] = turns.filter(is_alone)["#place"].to_list()
    history, current = _History(), None
    for row, trace, places, is_user, texts in calls.iter_rows():
        if row != current:
            history, current = _History(), row
        new += places[history.add(list(zip(is_user, texts, strict=True)), trace) :]
    # The other spans have no turns, but may name the user.
    others = rows.filter(~pl.col("#counts")).with_columns(role=pl.lit(None, rows["role"].dtype))
    return pl.concat([rows[new], others]).sort("row", maintain_order=True)


def _counts() -> pl.Expr:
    """A chain or an agent speaks for its trace only if no call does, and then the outermost."""
    is_outer, trace = pl.col("#outer").is_not_null(), ("row", "#trace")
    has_calls = (_IS_TURN & ~is_outer).any().over(trace)
    outermost = pl.col("ordinal").sort_by("time").filter(_IS_TURN.sort_by("time")).first()
    return _IS_TURN & (~is_outer | (~has_calls & (pl.col("ordinal") == outermost.over(trace))))


def _facts() -> pl.Expr:
    """Each turn is a number: its hash, whose last two bits say if it is long and the user's."""
    is_long = (pl.col("text").str.len_bytes() >= _DISTINCTIVE).cast(pl.UInt64)
    turn = _HASH // 4 * 4 + is_long * 2 + (pl.col("role") == "user").cast(pl.UInt64)
    names = (pl.first(f"#{n}").alias(n) for n in ("call", "name", "call_id", "previous_call"))
    return pl.struct(*names, pl.first("time", "user"), turns=turn.filter(_IS_TURN).implode())


class _Threads:
    """Joins each call to the one whose messages and reply it sends as its history."""

    def __init__(self) -> None:
        self._above: dict[int, int] = {}  # a group of calls, and the group that it continues
        self._waiting: dict[int, dict[int, None]] = {}  # by whole call: groups not yet continued
        self._continued: dict[int, int] = {}  # by whole call: the group that last was
        self._endings: dict[int, int] = {}  # by last exchange, for histories that are cut

    def root(self, group: int) -> int:
        path = []
        while group in self._above:
            path.append(group)
            group = self._above[group]
        self._above.update(dict.fromkeys(path, group))
        return group

    def join(self, group: int, earlier: int | None) -> None:
        if earlier is not None and group not in self._above and self.root(earlier) != group:
            self._above[group] = earlier

    def follow(self, group: int, user: str | None, turns: list[int]) -> int | None:
        """The group of the call that this one continues."""
        starts = _openings(turns, hash(user))
        sent = len(turns) if _is_user(turns[-1]) else len(turns) - 1
        earlier = self._by_start(group, starts[sent:0:-1])
        replies = [at for at in range(sent) if not _is_user(turns[at])]
        if replies:
            by_ending = self._endings.pop(_ending(user, turns[: replies[-1] + 1]), None)
            earlier = by_ending if earlier is None else earlier
        self._waiting.setdefault(starts[-1], {})[group] = None
        self._endings[_ending(user, turns)] = group
        return earlier

    def _by_start(self, group: int, starts: list[int]) -> int | None:
        """Strangers may open with the same exchange, so each such call is continued only once.

        One that is continued again had its next prompt edited or retried.
        """
        for start in starts:
            if waiting := self._waiting.get(start):
                self._continued[start] = group if group in waiting else next(reversed(waiting))
                del waiting[self._continued[start]]
                return self._continued[start]
            if start != starts[-1] and start in self._continued:  # a first message is too little
                return self._continued[start]
        return None


def _openings(turns: Sequence[Hashable], start: int) -> list[int]:
    """`start`, then a hash of each beginning of the turns."""
    hashes = [start]
    for turn in turns:
        hashes.append(hash((hashes[-1], turn)))
    return hashes


def _is_user(turn: int) -> bool:
    return bool(turn & 1)


def _ending(user: str | None, turns: list[int]) -> int:
    is_long = turns[-1] & 2
    return hash((user, *turns[-1 if is_long else -2 :]))


def _conversations(lines: pl.DataFrame) -> pl.DataFrame:
    """By the id on any span of a trace, else by the history. The first call gives the name."""
    of_trace = pl.col("id").drop_nulls().first().over("#trace")
    lines = lines.unnest("#facts").with_row_index("line")
    lines = lines.with_columns(
        id=pl.coalesce("id", pl.when(pl.col("#trace").is_not_null()).then(of_trace))
    ).with_columns(
        name=pl.coalesce("id", "#trace", "name"),
        group=pl.when(pl.col("id").is_not_null())
        .then(pl.min("line").over("id"))
        .when(pl.col("#trace").is_not_null())
        .then(pl.min("line").over("#trace"))
        .otherwise("line"),
    )
    calls = (
        lines.filter(pl.col("turns").list.len() > 0)
        .group_by("group", key=pl.coalesce("call", "line"), maintain_order=True)
        .agg(pl.first("line", "id", "name", "call_id", "previous_call", "user", "time"), "turns")
        .with_columns(pl.col("turns").list.eval(pl.element().explode()))
        .sort("time", pl.col("turns").list.len(), "line")
        .with_row_index("#sequence")
    )
    threads, seen = _Threads(), dict[int, int]()
    nodes = dict(calls.drop_nulls("call_id").select("call_id", "group").iter_rows())
    columns = ("group", "id", "name", "previous_call", "user", "time", "turns")
    for group, given, name, parent, user, time, turns in calls.select(columns).iter_rows():
        twin = seen.setdefault(hash((name, time, user, *turns)), group) if name or time else group
        earlier = twin if twin != group else threads.follow(group, user, turns)
        if given is None:
            threads.join(group, nodes.get(parent, earlier))
    roots = pl.Series([threads.root(group) for group in lines["group"]], dtype=pl.UInt32)
    lines = lines.join(calls.select("line", "#sequence"), "line", "left", maintain_order="left")
    lines = lines.with_columns(roots.alias("#part"), id=lines["name"].gather(roots))
    is_joined = pl.col("group").n_unique().over("#part") > 1
    return lines.select("id", "#part", pl.when(is_joined).then("#sequence"))


CALLS_IN_THREADS = Threading(
    _without_repeats,
    ("order", "call", "name", "call_id", "previous_call", "outer"),
    _conversations,
    ("trace",),
    _facts,
    repeats=True,
    overlaps=False,
)
