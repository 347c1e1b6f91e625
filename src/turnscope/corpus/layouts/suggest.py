"""Guess from their names and values what the columns of an unknown layout hold.

A guess is only a candidate. `corpus.trial` runs each, and suggests one that makes sense.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, permutations

import polars as pl

from turnscope.corpus.layouts.layout import Head
from turnscope.corpus.layouts.mapping import first_fit
from turnscope.corpus.layouts.profiles import Profile, are_twins, profiles
from turnscope.corpus.layouts.transcripts import is_dialogue, speaker_names
from turnscope.corpus.records.fields import fold, member
from turnscope.corpus.records.winners import spelled
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.roles import role_of
from turnscope.corpus.values.spelling import yes_or_no

_NAME_LENGTH = 30  # of a role; anything longer is not shown
_MOST_OBJECTS = 12
_ROLE_NAMES = (".role", ".from", ".sender", ".speaker", ".author")


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_ASKS = _words(
    r"prompt|quest|query|input|ask|user|human|customer|instruct|problem|client|visitor|guest"
    r"|caller|contact|patient|student|seeker|inbound|incoming|(?:^|\W)(?:q|in|usr)$"
)
_ANSWERS = _words(
    r"resp|answer|output|reply|result|complet|assist|bot|agent|generat|solution|model|llm|gpt"
    r"|support|operator|tutor|therapist|doctor|outbound|outgoing|(?:^|[\W_])(?:a|ai|out|sys)$"
)
_ORDERS = _words(r"order|turn|seq|step|pos|idx|index|num|(?:^|[\W_])no?$")
_THREADS = _words(r"ticket|case|conv|thread|session|chat|dialog|room|^block$")
_PEOPLE = _words(r"user|customer|client|visitor|author|sender|account|mail|participant")
# Names that plainly mean a person, the likeliest first: an account may be shared.
_USER_NAMES = [
    person + ending
    for person in ("user", "customer", "visitor", "participant", "account")
    for ending in ("id", "uuid", "", "name", "email")
]
_NO_THREADS = _words(r"model|version|date|day|time|lang|topic|categ|label|score|rating|type|status")
_WINNERS = _words(r"winner|prefer|vote|choice|better|best|verdict|label|decision|selected|chosen")
_CHOSEN = _words(r"chosen|accepted|(?<!dis)(?<!non_)preferred|winn|good|better|positive")
_REJECTED = _words(r"reject|dispreferred|non_preferred|los(?:er|ing)|bad|worse|negative")


@dataclass(frozen=True)
class Suggestion:
    map: Mapping[str, str]
    alias: Mapping[str, str] = field(default_factory=dict)
    format: str | None = None
    by_position: bool = False  # only the order of columns or speakers says who the user is

    def __str__(self) -> str:
        words = ["--format", self.format] if self.format else []
        for flag, pairs in (("--map", self.map), ("--alias", self.alias)):
            words += [word for pair in pairs.items() for word in (flag, "=".join(pair))]
        return shlex.join(words)


def candidates(head: Head) -> Iterator[Suggestion]:
    """The likeliest first."""
    columns = profiles(head)
    flat = [column for column in columns if not column.listed]
    times = [column for column in flat if column.is_time]
    flat = [column for column in flat if column not in times]
    speech = sorted((c for c in flat if c.is_speech), key=lambda column: -column.length)
    yield from _nested(head, columns)
    yield from _battles(flat, speech)
    for found in (*_lists(columns, flat), *_rows(flat, speech), *_texts(flat)):
        time = _optional("time", (c.path for c in times))
        free = [c for c in flat if c.path not in found.map.values()]
        user = {} if "user" in found.map else _optional("user", _user_columns(free))
        yield replace(found, map={**found.map, **time, **user})


def _user_columns(columns: list[Profile]) -> Iterator[str]:
    """One with a single value, or with yes and no, tells no people apart."""
    named = {fold(c.path): c for c in columns if c.is_label}
    for column in filter(None, map(named.get, _USER_NAMES)):
        if len(names := column.distinct) > 1 and None in map(yes_or_no, names):
            yield column.path


def _optional(name: str, paths: Iterable[str]) -> dict[str, str]:
    """The field with the first of these columns, if there is any."""
    return dict(zip([name], paths, strict=False))


def _nested(head: Head, columns: list[Profile]) -> Iterator[Suggestion]:
    """A known layout, inside an object."""
    paths = (column.path.split(".") for column in columns if not column.listed)
    objects = dict.fromkeys(tuple(path[:n]) for path in paths for n in range(1, len(path)))
    for path in list(objects)[:_MOST_OBJECTS]:
        inner = [v for record in head if isinstance(v := parsed(member(record, path)), Mapping)]
        found = first_fit(inner) if inner else None
        if found and not found.layout.envelope:
            fields = {name: ".".join((*path, own)) for name, own in found.filled(inner).items()}
            yield Suggestion(fields, format=found.layout.name)


def _lists(columns: list[Profile], flat: list[Profile]) -> Iterator[Suggestion]:
    for column in (column for column in flat if column.holds(dict)):
        inner = [c for c in columns if c.listed and c.path.startswith(f"{column.path}.")]
        if column.is_messages:
            names = next((c.distinct for c in inner if c.path.endswith(_ROLE_NAMES)), [])
            yield _with_speakers({"messages": column.path}, names)
            for reply in _replies(columns, column):
                # Calls are joined by their history, so only a plainly named id is wanted.
                thread = thread_column([c for c in flat if _THREADS.search(c.path)])
                fields = {"prompt": column.path, "response": reply}
                yield Suggestion({"id": thread.path, **fields} if thread else fields)
        if found := _role_and_text(inner):
            yield found
        spoken = sorted((c for c in inner if c.is_speech), key=lambda c: -c.length)
        if pair := _prompt_and_response(inner, spoken):
            yield pair


def _replies(columns: list[Profile], history: Profile) -> list[str]:
    """Where the reply to a list of messages may lie: in an API's response, or in a text."""
    others = [c for c in columns if c.is_speech and not c.path.startswith(f"{history.path}.")]
    whole = (re.split(r"\.(?:choices|candidates)\.", c.path)[0] for c in others if c.listed)
    named = (c.path for c in others if not c.listed and _ANSWERS.search(c.path))
    return list(dict.fromkeys((*whole, *named)))[:3]


def _rows(flat: list[Profile], speech: list[Profile]) -> Iterator[Suggestion]:
    if found := _role_and_text(flat):
        rest = [c for c in flat if c.path not in found.map.values() and c.is_label]
        repeating = [c for c in rest if 1 < len(c.distinct) < len(c.texts) and not _is_order(c)]
        thread = thread_column(rest) or _named_thread(rest)
        order = _optional("order", (c.path for c in rest if _is_order(c)))
        person = next((c for c in repeating if _PEOPLE.search(c.path)), None)
        if links := _links(rest):
            yield replace(found, map={**links, **found.map}, format="linked-rows")
        if thread:
            yield replace(found, map={"id": thread.path, **order, **found.map})
        elif person:
            yield replace(found, map={"user": person.path, **found.map}, format="user-rows")
        elif not (repeating or links):
            yield replace(found, map={**order, **found.map}, format="one-conversation")
    if pair := _prompt_and_response(flat, speech):
        prompts = next(c for c in speech if c.path == pair.map["prompt"])
        if thread := thread_column(flat, prompts):
            yield replace(pair, map={"id": thread.path, **pair.map}, format="exchange-rows")
        yield pair


def _texts(flat: list[Profile]) -> Iterator[Suggestion]:
    for column in flat:
        first = column.values[:20]
        if 2 * sum(map(is_dialogue, first)) > len(first):
            yield _with_speakers({"messages": column.path}, speaker_names(first[0]))
        if column.holds(str) and any(" " in text for text in first[0] or ()):
            yield Suggestion({"messages": column.path}, format="alternating", by_position=True)
        if column.path == "transcript" and len(names := speaker_names(first[0])) == 2:
            yield replace(_with_speakers({}, names), format="transcript")


def _links(columns: list[Profile]) -> dict[str, str]:
    """A column that names each row, and one whose values are mostly those names."""
    for node, parent in permutations(columns, 2):
        is_key = len(node.distinct) == len(node.texts) > len(parent.texts)
        if is_key and 2 * len({*parent.distinct} & {*node.distinct}) > len(parent.distinct):
            return (
                {}
                if node.is_number and "parent" not in parent.path
                else {"node": node.path, "parent": parent.path}
            )
    return {}


def _is_order(column: Profile) -> bool:
    is_named = _ORDERS.search(column.path) and not _THREADS.search(column.path)
    return bool(is_named and column.is_number)


def _named_thread(columns: list[Profile]) -> Profile | None:
    return next((c for c in columns if _THREADS.search(c.path) and len(c.distinct) == 1), None)


def thread_column(columns: list[Profile], prompts: Profile | None = None) -> Profile | None:
    """One whose values repeat, and whose name or look is that of a conversation's id.

    Rows that share their prompt are replies to one question, and no conversation.
    """

    def is_thread(column: Profile) -> bool:
        distinct, name = column.distinct, column.path
        if not column.is_label or not 1 < len(distinct) < len(column.texts) or _is_order(column):
            return False
        if prompts and len({*zip(column.texts, prompts.texts, strict=False)}) == len(distinct):
            return False
        if _NO_THREADS.search(name) or _PEOPLE.search(name):
            return False
        are_ids = all(re.fullmatch(r"[\w-]*\d[\w-]*", text) for text in distinct)
        is_short = 50 * len(distinct) > len(column.texts)
        return bool(_THREADS.search(name)) or (
            are_ids and is_short and column.runs == len(distinct)
        )

    found = filter(is_thread, (column for column in columns if not column.listed))
    return max(found, key=lambda c: (bool(_THREADS.search(c.path)), len(c.distinct)), default=None)


def _role_and_text(columns: list[Profile]) -> Suggestion | None:
    def known(column: Profile) -> int:
        return sum(_role_by_name(name) is not None for name in column.distinct)

    roles = [c for c in columns if c.is_label and 2 <= len(c.distinct) <= 6 and not c.is_time]
    roles = [c for c in roles if known(c) or 2 * c.runs > len(c.texts) > len(c.distinct) == 2]
    role = max(roles, key=lambda c: (min(known(c), 2), not c.is_number, c.runs), default=None)
    texts = [c for c in columns if c is not role and c.is_speech and not c.is_time]
    if not role or not texts or (len(texts) > 1 and not known(role) and not role.listed):
        return None
    fields = {"role": role.path, "text": max(texts, key=lambda c: c.length * len(c.texts)).path}
    flags = {name: yes_or_no(name) for name in role.distinct}
    key = role.path.rpartition(".")[2]
    if set(flags.values()) == {True, False} and (meant := _role_by_name(key)):  # such as from_bot
        other = "assistant" if meant == "user" else "user"
        return Suggestion(fields, {name: meant if yes else other for name, yes in flags.items()})
    return _with_speakers(fields, role.distinct)


def _role_by_name(name: str) -> str | None:
    hinted = "assistant" if _ANSWERS.search(name) else "user" if _ASKS.search(name) else None
    return role_of(name, {}) or hinted


def _with_speakers(fields: Mapping[str, str], names: list[str]) -> Suggestion:
    """Of two speakers whose names say nothing, the first is taken for the user."""
    names = [n for n in names if n.isprintable() and "=" not in n and len(n) <= _NAME_LENGTH]
    roles = {name: _role_by_name(name) for name in names}
    vacant = [role for role in ("user", "assistant") if role not in roles.values()]
    unknown = [name for name, role in roles.items() if role is None]
    if vacant == ["assistant"] and not unknown:  # older dialogue sets call it the system
        unknown = [name for name in names if name.lower() == "system"]
    if len(unknown) == len(vacant):
        roles |= zip(unknown, vacant, strict=True)
    alias = {name: role for name, role in roles.items() if role and role != role_of(name, {})}
    return Suggestion(fields, alias, by_position=len(vacant) == 2)


def _prompt_and_response(columns: list[Profile], speech: list[Profile]) -> Suggestion | None:
    """By their names. Where those do not tell, there must be just the two, the prompt first."""

    def named(role: str) -> list[Profile]:
        """The last name in a path that says anything decides."""
        said = (
            (c, next(filter(None, map(_role_by_name, c.path.split(".")[::-1])), None))
            for c in speech
        )
        return [column for column, meant in said if meant == role]

    prompts, responses = named("user")[:1], named("assistant")[:1]
    others = sorted((c for c in speech if c not in (*prompts, *responses)), key=columns.index)
    if not (prompts and responses) and len(speech) != 2:
        return None
    prompt, response = (prompts or others)[0], (responses or others)[-1]
    fields = {"prompt": prompt.path, "response": response.path}
    return Suggestion(fields, by_position=not (prompts or responses))


def winner_column(columns: list[Profile]) -> Profile | None:
    """One whose values spell winners, or else a few labels under a name such as `choice`."""
    labels = [c for c in columns if c.is_label and not c.listed]
    spelt = (
        c for c in labels if _spells_winners(c) and (len(c.distinct) > 1 or _WINNERS.search(c.path))
    )
    named = (c for c in labels if _WINNERS.search(c.path) and "model" not in c.path.lower())
    return next(spelt, None) or next(named, None)


def _spells_winners(column: Profile) -> bool:
    return not pl.select(spelled(pl.lit(pl.Series(column.distinct)))).to_series().has_nulls()


def winner_aliases(winner: Profile, sides: list[str]) -> dict[str, str]:
    """Numbers name the sides only where the sides are numbered so, as reply_1 and reply_2 are."""
    numbers = ["".join(re.findall(r"\d", side.rpartition(".")[2])) for side in sides]
    is_plain = len(numbers) == 2 and all(numbers) and set(winner.distinct) == set(numbers)
    return dict(zip(numbers, ("model_a", "model_b"), strict=True)) if is_plain else {}


def _battles(columns: list[Profile], speech: list[Profile]) -> Iterator[Suggestion]:
    said = [c for c in columns if c in speech or c.is_messages]
    winner = winner_column(columns)
    labels = [c for c in columns if c.is_label and not c.is_number and c is not winner]
    pairs = (pair for pair in pairwise(c for c in labels if c not in said) if _are_rivals(*pair))
    fields = dict(zip(("model_a", "model_b"), (c.path for c in next(pairs, ())), strict=False))
    fields |= {"winner": winner.path} if winner else {}
    chosen, rejected = ([c for c in said if words.search(c.path)] for words in (_CHOSEN, _REJECTED))
    twins = (
        sorted(p, key=_side_name) for p in combinations(said, 2) if are_twins(p[0].path, p[1].path)
    )
    sides = [chosen[0], rejected[0]] if chosen and rejected else next(twins, [])
    asking = [c for c in said if c not in sides and _ASKS.search(c.path)]
    if not sides and winner and len(said) == 2 + len(asking[:1]):
        sides = [c for c in said if c not in asking[:1]]
    rest = [c for c in said if c not in sides]
    prompt = _optional("prompt", (c.path for c in asking or (rest if len(rest) == 1 else [])))
    paths = [side.path for side in sides]
    alias = winner_aliases(winner, paths) if winner else {}
    if chosen and rejected:
        yield Suggestion({**prompt, "chosen": paths[0], "rejected": paths[1]})
    elif sides and all(side.is_messages for side in sides):
        yield Suggestion({**fields, "conversation_a": paths[0], "conversation_b": paths[1]}, alias)
    elif sides and prompt:
        yield Suggestion(
            {**fields, **prompt, "response_a": paths[0], "response_b": paths[1]}, alias
        )
    elif winner and "model_a" in fields:
        yield Suggestion(fields)


def _side_name(column: Profile) -> str:
    return column.path.lower()


def _are_rivals(a: Profile, b: Profile) -> bool:
    return are_twins(a.path, b.path) or bool({*a.distinct} & {*b.distinct})
