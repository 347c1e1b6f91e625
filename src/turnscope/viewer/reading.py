"""The conversation and battle screens: turns, with all that the run says marked where it occurs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import polars as pl

from turnscope.checking.store import fingerprint
from turnscope.errors import InputError
from turnscope.methods.intensity.explain import running_scores
from turnscope.methods.intensity.markers import KINDS
from turnscope.report.markdown import Highlight
from turnscope.run.store import PLACE
from turnscope.search.catalogue import IDENTITY, NUMBER, POSITION, RECORD, Catalogue
from turnscope.search.finder import Found
from turnscope.search.texts import pattern_of
from turnscope.viewer.address import Address, place_of
from turnscope.viewer.listing import PAGE
from turnscope.viewer.session import NoTextError, Session
from turnscope.workflows.explain import explained
from turnscope.workflows.explanation import Conversation, holding, measure_in_words

Row = dict[str, Any]
_LEAST_RATIO = 1.25  # between two sides' numbers, for them to count as differing
_VOTES = {"model_a": "A won", "model_b": "B won", "tie": "A tie", "both_bad": "Both were bad"}


class Mark(NamedTuple):
    text: str
    kind: str  # harm, measure, hit and match are flags, at which a key stops; note and marker not


@dataclass(frozen=True)
class Turn:
    position: int
    role: str
    text: str
    marks: list[Mark] = field(default_factory=list)
    highlights: list[Highlight] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # the judge's

    @property
    def is_flagged(self) -> bool:
        return any(mark.kind not in ("note", "marker") for mark in self.marks)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.text)


class Course(NamedTuple):
    """A score over the turns."""

    name: str
    points: list[tuple[int, float]]

    @property
    def top(self) -> float:
        return max(1.0, *(abs(value) for _, value in self.points))


@dataclass(frozen=True)
class Side:
    place: Row  # NUMBER, RECORD and IDENTITY
    model: str | None
    tables: dict[str, list[Row]]  # its rows in every table that is not about turns
    about: Conversation | None = None
    turns: list[Turn] = field(default_factory=list)
    courses: list[Course] = field(default_factory=list)

    @property
    def measures(self) -> list[str]:
        return list(map(measure_in_words, holding(self.about.measures))) if self.about else []

    @property
    def reasons(self) -> list[str]:
        return _reasons(self.about.measures) if self.about else []


class Neighbours(NamedTuple):
    """Where it is in the list that led here."""

    place: int
    length: int
    back: str
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class Reading:
    sides: list[Side]  # two for a battle
    facts: Row
    neighbours: Neighbours | None

    @property
    def id(self) -> str:
        place = self.sides[0].place
        return str(place["id"]).removesuffix(f"::{place['side']}")

    @property
    def at(self) -> str:
        return place_of(self.sides[0].place)

    @property
    def winner(self) -> str | None:
        tables = self.sides[0].tables
        votes = (
            tables.get(t, [{}])[0].get(c)
            for t, c in (("battles", "winner"), ("features", "outcome"))
        )
        return next(filter(None, votes), None)

    @property
    def vote(self) -> str:
        return _VOTES.get(self.winner or "", "No vote is stored")

    @property
    def verdicts(self) -> list[Row]:
        rows = self.sides[0].tables.get("verdicts", [])
        return [
            row
            | {"verdict": _VOTES.get(row.get("verdict", ""), "No verdict")}
            | {"disagrees": {row.get("verdict"), self.winner} == {"model_a", "model_b"}}
            for row in rows
        ]

    @property
    def exchanges(self) -> Iterator[Sequence[Turn | None]]:
        """Turn by turn, both sides; or one, where the user said the same to both."""
        for a, b in zip_longest(*(side.turns for side in self.sides)):
            if a and b and a.role == b.role == "user" and a.text == b.text:
                own = (_of_side(a, b, "A"), _of_side(b, a, "B"))
                marks = list(dict.fromkeys(mark for marks in own for mark in marks))
                yield [replace(a, marks=marks, highlights=[*a.highlights, *b.highlights])]
            else:
                yield [a, b]

    @property
    def differences(self) -> list[tuple[str, Any, Any]]:
        """The features in which the replies differ: length first, then by how much."""
        row = self.sides[0].tables.get("features", [{}])[0]
        pairs = [(n[2:], a, row.get(f"b_{n[2:]}")) for n, a in row.items() if n.startswith("a_")]
        differing = [pair for pair in pairs if _differs(*pair[1:])]
        return sorted(differing, key=lambda p: (p[0] != "token_count", isinstance(p[1], float)))


def reading(session: Session, address: Address, given: Row) -> Reading:
    """`given` has the id, and perhaps the corpus and place."""
    catalogue = session.catalogue
    named = catalogue.named(given["id"], given.get("corpus"))
    at, rows = given.get("at"), named.iter_rows(named=True)
    chosen = next((row for row in rows if place_of(row) == at), named.row(0, named=True))
    places = catalogue.conversations.filter(pl.col(RECORD) == chosen[RECORD])
    try:
        found: Found | None = session.finder.find(address.query)
    except (InputError, NoTextError):
        found = None
    sides = [_side(catalogue, place) for place in places.iter_rows(named=True)]
    try:
        batches = session.texts().batches(places.select(PLACE))
        told = {
            (about.id.rpartition("::")[2] if len(sides) > 1 else ""): about
            for batch in batches
            for about in explained(catalogue, batch, places[NUMBER], with_features=False)
        }
        sides = [_told(session, s, told.get(s.place["side"]), address, found) for s in sides]
    except NoTextError:  # the page says so above, and the numbers still show
        pass
    names = dict.fromkeys(["corpus", "language", "time", *catalogue.groups])
    facts = {n: _value(catalogue, n, chosen[NUMBER]) for n in names if n != "model"}
    known = {name: value for name, value in facts.items() if value is not None}
    return Reading(sides, known, _neighbours(catalogue, address, found, chosen) if found else None)


def _value(catalogue: Catalogue, name: str, number: int) -> Any:
    return catalogue.values(catalogue.column(name))[number] if catalogue.has(name) else None


def _side(catalogue: Catalogue, place: Row) -> Side:
    names = (name for name, table in catalogue.tables.items() if not table.of_turns)
    tables = {
        name: [
            {key: value for key, value in row.items() if key not in IDENTITY and value is not None}
            for row in rows
        ]
        for name in names
        if (rows := catalogue.rows(name, pl.Series([place[NUMBER]])).to_dicts())
    }
    return Side(place, _value(catalogue, "model", place[NUMBER]), tables)


def _told(
    session: Session, side: Side, about: Conversation | None, address: Address, found: Found | None
) -> Side:
    if about is None:
        return side
    matching: set[int] = set()
    if found and POSITION in found.matches.columns:
        matching = set(found.matches.filter(pl.col(NUMBER) == side.place[NUMBER])[POSITION])
    turns = [_turn(turn, address, turn["position"] in matching) for turn in about.turns]
    courses = [course for course in _courses(session, about) if len(course.points) > 1]
    return replace(side, model=side.model or about.model, about=about, turns=turns, courses=courses)


def _turn(turn: Row, address: Address, matches: bool) -> Turn:
    marks, highlights, harm = [], [], turn["harm"] or {}
    if harm and harm.get("reason") != "not_drawn":
        verdict = harm["verdict"].removesuffix(f": {harm.get('rationale')}")
        marks.append(Mark(verdict, "harm" if harm["flagged"] else "note"))
        highlights.append(Highlight(harm.get("quote") or "", "harm", harm["label"] or ""))
    for mark in holding(turn.get("measures", [])):
        marks.append(Mark(measure_in_words(mark), "measure" if mark["value"] is True else "note"))
        highlights += (Highlight(q, "measure", mark["measure"], True) for q in mark["evidence"])
    for kind in (kind for kind in KINDS if turn.get(kind)):
        marks.append(Mark(kind, "marker"))
        highlights += (Highlight(word, "marker", kind, whole_word=True) for word in turn[kind])
    if address.said_by in (None, turn["role"]):
        text = pl.Series([turn["text"]])
        hits = [phrase for phrase in address.search if text.str.contains(pattern_of(phrase)).item()]
        marks += (Mark(f"“{phrase}”", "hit") for phrase in hits)
        highlights = [*map(Highlight, hits), *highlights]
    if matches:
        marks.append(Mark("matches the filter", "match"))
    reasons = [harm["rationale"]] if harm.get("rationale") else []
    reasons += _reasons(turn.get("measures", []))
    return Turn(turn["position"], turn["role"], turn["text"], marks, highlights, reasons)


def _reasons(marks: list[Row]) -> list[str]:
    return [f"{mark['measure']}: {mark['rationale']}" for mark in marks if mark.get("rationale")]


def _courses(session: Session, about: Conversation) -> Iterator[Course]:
    harms = ((turn["position"], (turn["harm"] or {}).get("score")) for turn in about.turns)
    yield Course("Harm score", [(at, score) for at, score in harms if score is not None])
    for name in session.finder.measures(yes_or_no=False):
        yield Course(
            name,
            [
                (turn["position"], mark["value"])
                for turn in about.turns
                for mark in turn.get("measures", ())
                if mark["measure"] == name and not isinstance(mark["value"], str)
            ],
        )
    if about.scores:
        options = session.run.manifest["options"]["intensity"]
        yield Course("Intensity (CBII) so far", running_scores(about.turns, options))


def _neighbours(
    catalogue: Catalogue, address: Address, found: Found, chosen: Row
) -> Neighbours | None:
    key = found.query.key
    place = found.rows[key].index_of(chosen[key])
    if place is None:
        return None

    def link(by: int) -> str | None:
        """Past the other side of a battle, which is on this screen."""
        near = (at for at in (place + by, place + 2 * by) if 0 <= at < len(found.rows))
        rows = (catalogue.conversations.row(found.rows[NUMBER][at], named=True) for at in near)
        other = next((row for row in rows if row[RECORD] != chosen[RECORD]), None)
        return address.of_conversation(other) if other else None

    back = address.link(page=place // PAGE + 1) + f"#row{place + 1}"
    return Neighbours(place + 1, len(found.rows), back, link(-1), link(1))


def _of_side(turn: Turn, other: Turn, side: str) -> list[Mark]:
    return [m if m in other.marks else m._replace(text=f"{side}: {m.text}") for m in turn.marks]


def _differs(a: Any, b: Any) -> bool:
    if a is None or b is None or isinstance(a, bool | str):
        return a is not None and b is not None and a != b
    return bool(a != b and max(abs(a), abs(b)) >= _LEAST_RATIO * min(abs(a), abs(b)))
