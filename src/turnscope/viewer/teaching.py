"""The loop in which a few labels fit a detector, and it offers the turns to label next."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import polars as pl

from turnscope.checking.question import NO, YES, taxonomy_of
from turnscope.checking.store import LabelStore
from turnscope.errors import InputError
from turnscope.report.markdown import Highlight
from turnscope.search.catalogue import NUMBER
from turnscope.search.finder import Query
from turnscope.search.texts import pattern_of
from turnscope.viewer.address import Address
from turnscope.viewer.browsing import Marking
from turnscope.viewer.reading import Turn
from turnscope.viewer.session import Session

if TYPE_CHECKING:
    from turnscope.learning.teaching import Lesson

ORDERS = {"likeliest": "Likeliest", "unsure": "Most worth labelling"}
_OFFERED = 10
_POOL_CONVERSATIONS, _POOL_TURNS = 2000, 20_000
_SEARCHED_CONVERSATIONS = 200


class Offer(NamedTuple):
    turn: Turn
    place: dict[str, Any]  # IDENTITY, `previous` and perhaps `score`


@dataclass(frozen=True)
class Teaching:
    yes: int
    no: int
    role: str
    order: str | None  # None while the turns are those of a search, or drawn by chance
    pool: int
    offers: list[Offer]


def teaching(session: Session, address: Address, marking: Marking, asked: str | None) -> Teaching:
    if not marking.name:
        return Teaching(0, 0, "user", None, 0, [])
    labelled, role = _labelled(session, marking, address.said_by)
    yes, no = ((labelled["label"] == label).sum() for label in (YES, NO))
    order: Literal["likeliest", "unsure"] | None = None
    if address.search:
        found = session.finder.find(Query(search=address.search, said_by=address.said_by))
        numbers = found.matches[NUMBER].shuffle(seed=0).head(_SEARCHED_CONVERSATIONS)
        pool = _unlabelled(session, marking, _turns(session, numbers), role)
        offered = pool.filter(pl.col("text").str.contains(pattern_of(address.search[0])))
    elif yes and len(pool := _pool(session, marking, role)):
        lesson = _taught(labelled, pool, marking.name, role)
        order = "unsure" if asked == "unsure" else "likeliest"
        offered = pool.with_columns(score=pl.Series(lesson.scores))[lesson.offer(_OFFERED, order)]
    else:
        offered = pool = _pool(session, marking, role)
    hits = list(map(Highlight, address.search))
    offers = [
        Offer(Turn(row["position"], row["role"], row["text"], highlights=hits), row)
        for row in offered.head(_OFFERED).to_dicts()
    ]
    return Teaching(int(yes), int(no), role, order, len(pool), offers)


def save(session: Session, posted: object) -> str:
    """Fit on all the labels so far, and save that beside the run. Returns how to use it."""
    name = posted.get("measure") if isinstance(posted, Mapping) else None
    if not isinstance(name, str) or not name.strip():
        raise InputError("Name the measure whose detector is to be saved.")
    marking = Marking.of(session, Address(label=name))
    labelled, role = _labelled(session, marking, None)
    key = re.sub(r"\W+", "_", name.lower()).strip("_")[:60] or "detector"
    folder = session.run.folder / "detectors" / key
    _taught(labelled, _pool(session, marking, role), name, role).save(folder)
    if name in taxonomy_of(session.run).harms:
        return (
            f"Saved. Scan with it:\nturnscope harms scan LOGS --detector {shlex.quote(str(folder))}"
        )
    return (
        "Saved. Put this in the file that --measures names:\n"
        f'[{json.dumps(key, ensure_ascii=False) if not key.isascii() else key}]\non = "{role}"\n'
        f"detector = {json.dumps(str(folder), ensure_ascii=False)}"
    )


def _labelled(session: Session, marking: Marking, asked: str | None) -> tuple[pl.DataFrame, str]:
    """Every rater's labels, and whose turns the measure is about."""
    from turnscope.checking.labelled import labelled_turns

    turns = labelled_turns(session.run, marking.name, session.texts().batches)
    turns = turns.filter(pl.col("label").is_in([YES, NO]))
    roles = turns["role"].unique().to_list() or [asked or "user"]
    role = marking.role or (roles[0] if len(roles) == 1 else "any")
    return turns.with_columns(conversation=pl.concat_str("corpus", "file", "record")), role


def _taught(labelled: pl.DataFrame, pool: pl.DataFrame, name: str, role: Any) -> Lesson:
    from turnscope.learning.teaching import teach

    return teach(labelled, pool, name=name, on=role)


def _pool(session: Session, marking: Marking, role: str) -> pl.DataFrame:
    """Unlabelled turns from a fixed random part of the run."""
    if session.pool is None:
        numbers = session.finder.matches(Query())[NUMBER].shuffle(seed=0)
        session.pool = _turns(session, numbers.head(_POOL_CONVERSATIONS))
    return _unlabelled(session, marking, session.pool, role).head(_POOL_TURNS)


def _turns(session: Session, numbers: pl.Series) -> pl.DataFrame:
    """Shuffled, with IDENTITY as the inputs give it, and the turn before each."""
    turns = session.texts().turns(numbers)
    turns = turns.with_columns(previous=pl.col("text").shift(1, fill_value="").over(NUMBER))
    places = session.texts().identities(turns[NUMBER])
    return turns.hstack(places).sample(fraction=1, shuffle=True, seed=0)


def _unlabelled(session: Session, marking: Marking, turns: pl.DataFrame, role: str) -> pl.DataFrame:
    """By anyone. A text that occurs twice, as a battle's prompt does, is offered once."""
    key = ["corpus", "id", "position"]
    done = LabelStore(session.run.folder).browsing(marking.name).cast({"position": pl.UInt32})
    own = turns if role == "any" else turns.filter(role=role)
    seen = own.join(done, key, "semi")["text"].implode()
    return own.filter(~pl.col("text").is_in(seen), pl.col("text").is_first_distinct())
