"""Read the first records on trial, to see what a mapping leaves out and whether a guess holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.canonical import Decoding, first_batch
from turnscope.corpus.containers.transcript import TEXT_COLUMNS
from turnscope.corpus.layouts import suggest
from turnscope.corpus.layouts.chats import MESSAGES, continued_share
from turnscope.corpus.layouts.layout import Head
from turnscope.corpus.layouts.mapping import ColumnMap, UnknownLayoutError, column_names, recognise
from turnscope.corpus.layouts.profiles import are_twins, profiles, shown_name, unread_text
from turnscope.corpus.layouts.suggest import Suggestion
from turnscope.corpus.layouts.transcripts import NO_SPEAKER
from turnscope.corpus.notes import counted
from turnscope.corpus.regroup import regroup
from turnscope.corpus.sources.find import Options
from turnscope.errors import InputError

_RECORDS = 40  # that a known layout is checked on
_ITEMS = 200  # of a list in one of them
_MOST_CANDIDATES = 24
_MUCH = 0.4  # of the text: to leave out more deserves a warning
_TOLERATED = 0.25  # and a suggestion may leave out no more
_MOSTLY = 0.7
_SHOWN = 3
_FORMS = (
    "--map messages=COLUMN  # lists of objects with a role and a content, or transcripts",
    "--map prompt=COLUMN --map response=COLUMN",
    "--map id=COLUMN --map role=COLUMN --map text=COLUMN --map order=COLUMN",
    "--map prompt=COLUMN --map response_a=COLUMN --map response_b=COLUMN --map winner=COLUMN",
    "--map model_a=COLUMN --map model_b=COLUMN --map winner=COLUMN",
)
_IS_USER = pl.col("role") == "user"


@dataclass(frozen=True)
class _Trial:
    head: Head
    columns: ColumnMap
    options: Options

    @cached_property
    def batch(self) -> Batch:
        """The records as they are decoded, before any are gathered into conversations."""
        return first_batch(self.head, Decoding.of(self.columns, self.options, seed=0))

    @cached_property
    def conversations(self) -> pl.DataFrame:
        batches = regroup([self.batch]) if self.columns.layout.shape.regroup else [self.batch]
        counts = [batch.turn_counts() for batch in batches] or [self.batch.turn_counts()]
        return pl.concat(counts, how="diagonal_relaxed")

    @cached_property
    def mapped(self) -> list[str]:
        return [".".join(c) for found in self.columns.fields.values() for c in found]

    @cached_property
    def unread(self) -> Counter[str]:
        return unread_text(self.head, self.batch.turns["text"], self.mapped)

    @property
    def unread_share(self) -> float:
        read = sum(map(len, self.batch.turns["text"].unique()))
        return self.unread.total() / max(1, self.unread.total() + read)

    @property
    def other_side(self) -> str | None:
        """Unread text whose column is named like one that was read, as answer_2 is."""
        if self.batch.is_battles and self.columns.layout.shape.text:
            return None
        for path in self.unread:
            starts = [path, *(path[:at] for at, mark in enumerate(path) if mark == ".")]
            if any(are_twins(start, own) for start in starts for own in self.mapped):
                return path
        return None

    def makes_sense(self, guess: Suggestion) -> bool:
        if self.unread_share > _TOLERATED or self.other_side:
            return False
        if "winner" in guess.map and not self.has_winners:
            return False
        if not self.columns.layout.shape.text:
            return True
        turns, rows = self.batch.turns, self.conversations
        is_whole = (
            (rows["user_turns"] > 0) & (rows["assistant_turns"] > 0) & rows["fault"].is_null()
        )
        unknown = sum(n for (kind, _), n in self.batch.notes.items() if kind == "role")
        if is_whole.sum() <= _MOSTLY * len(rows) or 10 * unknown > len(turns):
            return False
        prompts, replies = turns.filter(_IS_USER)["text"], turns.filter(~_IS_USER)["text"]
        are_alike = set(prompts) == set(replies) or (len(rows) > 2 and prompts.n_unique() == 1)
        return not are_alike and (not guess.by_position or _asks(prompts, replies))

    @property
    def has_winners(self) -> bool:
        records = self.batch.records
        given = records["winner_given"].count() if self.batch.is_battles else 0
        return given > 0 and records["winner"].count() > _MOSTLY * given

    def counts(self) -> str:
        rows, parts = self.conversations, []
        if self.columns.layout.shape.text:
            parts = [counted(len(rows), "conversation")]
            parts += [
                counted(int(rows[f"{r}_turns"].sum()), f"{r} turn") for r in ("user", "assistant")
            ]
        if self.batch.is_battles:
            parts.append(counted(self.batch.records["winner"].count(), "winner"))
        return f"{', '.join(parts)} from the first {counted(len(self.head), 'record')}"

    def places(self) -> str:
        return ", ".join(shown_name(path) for path, _ in self.unread.most_common(_SHOWN))


def _asks(prompts: pl.Series, replies: pl.Series) -> bool:
    """People seldom write more than an assistant does, or ask more."""

    def mean(values: pl.Series) -> float:
        return float(values.sum()) / len(values)

    length, reply_length = (mean(texts.str.len_chars()) for texts in (prompts, replies))
    asking, reply_asking = (mean(texts.str.contains("[?？]")) for texts in (prompts, replies))
    return length <= 1.25 * reply_length or asking > 2 * reply_asking


@dataclass(frozen=True)
class Advice:
    """Options that were tried, and what they gave."""

    suggestion: Suggestion
    counts: str


@dataclass(frozen=True)
class Doubt:
    """Why a file that does read may be misread."""

    cause: str
    advice: Advice | None

    def told(self, *, quoting: bool) -> str:
        """An alias quotes a value from the file, so a run leaves that line to `inspect`."""
        if self.advice is None:
            return f"{self.cause} If that is wrong, name the columns with --map FIELD=COLUMN."
        if self.advice.suggestion.alias and not quoting:
            return f"{self.cause} `turnscope inspect` shows the options that read it."
        return f"{self.cause} This gives {self.advice.counts}: {self.advice.suggestion}"


def _tried(head: Head, guess: Suggestion, options: Options) -> _Trial | None:
    try:
        columns = recognise("", head, guess.format, guess.map)
        trial = _Trial(head, columns, {**options, "alias": guess.alias})
        return trial if trial.makes_sense(guess) else None
    except InputError:
        return None


def _best(head: Head, guesses: Iterator[Suggestion], options: Options) -> Advice | None:
    """Of the guesses that make sense, the first among those that read the most text."""
    given, aliases = options.get("map") or {}, options.get("alias") or {}
    found: list[tuple[_Trial, Suggestion]] = []
    for guess in islice(guesses, _MOST_CANDIDATES):
        with_given = replace(guess, map={**guess.map, **given}, alias={**guess.alias, **aliases})
        forms = [with_given] if with_given == guess else [with_given, guess]
        found += islice(((t, form) for form in forms if (t := _tried(head, form, options))), 1)
        if found and not found[-1][0].unread:
            break
    if not found:
        return None
    trial, guess = min(found, key=lambda pair: pair[0].unread.total())
    return Advice(guess, trial.counts())


def with_advice(error: UnknownLayoutError, options: Options) -> UnknownLayoutError:
    head, source = error.head, error.source
    if advice := _best(head, suggest.candidates(head), options):
        message = f"{error}\nThis line gives {advice.counts}:\n  {advice.suggestion}"
        return UnknownLayoutError(message, source, head, str(advice.suggestion))
    if column_names(head) == list(TEXT_COLUMNS):
        return UnknownLayoutError(f"{source}: is plain text, and {NO_SPEAKER}.", source, head)
    places = [shown_name(path) for path, _ in unread_text(head, (), ()).most_common(2 * _SHOWN)]
    where = f" Text lies in: {', '.join(places)}." if places else ""
    forms = "\n  ".join(("Name the columns with one of:", *_FORMS))
    return UnknownLayoutError(f"{error}{where}\n{forms}", source, head)


def doubt(head: Head, columns: ColumnMap, options: Options) -> Doubt | None:
    """What speaks against the way that a file is read, going by its first records."""
    trial = _Trial([_shortened(record) for record in head[:_RECORDS]], columns, options)
    if cause := _missing_text(trial):
        return Doubt(cause, _best(trial.head, suggest.candidates(trial.head), options))
    return _missing_winner(trial) or _missing_thread(trial) or _repeated_history(trial)


def _shortened(value: Any, depth: int = 6) -> Any:
    """With only the start of each long list, since one record may be the whole input."""
    if depth and isinstance(value, list):
        return [_shortened(item, depth - 1) for item in value[:_ITEMS]]
    if depth and isinstance(value, dict):
        return {key: _shortened(item, depth - 1) for key, item in value.items()}
    return value


def _missing_text(trial: _Trial) -> str | None:
    layout, roles = trial.columns.layout, set(trial.batch.turns["role"])
    if trial.batch.records.is_empty():
        return "The first records hold no message, only other events."
    lacking = [role for role in ("user", "assistant") if role not in roles]
    if layout.shape.text and len(lacking) > bool(layout.envelope) and trial.unread:
        return f"No {' or '.join(lacking)} turn was read, and text lies in {trial.places()}."
    if layout.is_particular:
        return None
    if side := trial.other_side:
        return f"{shown_name(side)} looks like the other side of a comparison, and was not read."
    if trial.unread_share >= _MUCH:
        share = f"{trial.unread_share:.0%}"
        return (
            f"{share} of the text in the first records was not read. It lies in {trial.places()}."
        )
    return None


def _missing_winner(trial: _Trial) -> Doubt | None:
    records, options = trial.batch.records, trial.options
    if not trial.batch.is_battles or records["winner"].count() or records["winner_given"].count():
        return None
    unused = [column for column in profiles(trial.head) if column.path not in trial.mapped]
    if not (winner := suggest.winner_column(unused)):
        return None
    filled = trial.columns.filled(trial.head)
    sides = [filled[name] for name in ("response_a", "response_b") if name in filled]
    guess = Suggestion({"winner": winner.path}, suggest.winner_aliases(winner, sides))
    cause = f"No winner was read, and {shown_name(winner.path)} may hold it."
    return Doubt(cause, _best(trial.head, iter([guess]), options))


def _missing_thread(trial: _Trial) -> Doubt | None:
    layout = trial.columns.layout.name
    if layout not in ("prompt-response", "event-log") or "id" in (trial.options.get("map") or {}):
        return None
    filled, columns = trial.columns.filled(trial.head), profiles(trial.head)
    prompts = next((column for column in columns if column.path == filled.get("prompt")), None)
    unused = [c for c in columns if c.path not in trial.mapped and (prompts or "." not in c.path)]
    if (layout == "event-log" and "id" in filled) or not (
        thread := suggest.thread_column(unused, prompts)
    ):
        return None
    name = shown_name(thread.path)
    if layout == "event-log":
        cause = f"Each file was read as one conversation, though {name} may tell several apart."
    else:
        cause = f"Each row was read as a conversation, though {name} may join them."
    guess = Suggestion(
        {"id": thread.path}, format=None if layout == "event-log" else "exchange-rows"
    )
    return Doubt(cause, _best(trial.head, iter([guess]), trial.options))


def _repeated_history(trial: _Trial) -> Doubt | None:
    layout = trial.columns.layout
    if layout.shape is not MESSAGES or layout.is_particular:
        return None
    if (share := continued_share(trial.columns.of(trial.head))) < 0.5:
        return None
    cause = (
        f"{share:.0%} of the first conversations are the start of another. If they were saved "
        "after each turn, their turns count several times."
    )
    return Doubt(
        cause, _best(trial.head, iter([Suggestion({}, format="snapshots")]), trial.options)
    )
