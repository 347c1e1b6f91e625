"""Reading a judge's verdict, never guessing at the label."""

import re
from typing import Any

from turnscope.judge.answers import (
    Fields,
    answers_in,
    json_objects,
    one_of,
    rationale,
    well_formed,
    without_thoughts,
)
from turnscope.methods.harms.judge.prompts import REACTIONS, REPAIRS, ROLES, SEVERITIES
from turnscope.methods.harms.taxonomy import Taxonomy

THRESHOLD = 0.5
_BARE = re.compile(r"\W*(?:(?:label|answer)\W*:)?([^?]*)", re.IGNORECASE)


def read_label(text: str, taxonomy: Taxonomy) -> Fields | None:
    """The label, score and details in an answer; None if it has no label, or two that differ."""
    objects = answers_in(text, "label", _BARE)
    labels = {_resolve(fields["label"], taxonomy) for fields in objects}
    if len(labels) != 1 or (label := labels.pop()) is None:
        return None
    fields = objects[-1]
    why = {"rationale": rationale(fields)}
    if label == taxonomy.harmless:
        return {"label": label, "score": min(_score(fields, 0.0), THRESHOLD - 0.01), **why}
    listed = fields.get("other_labels")
    others = {_resolve(name, taxonomy) for name in listed} if isinstance(listed, list) else set()
    quote = fields.get("quote")
    return {
        "label": label,
        "score": max(_score(fields, 1.0), THRESHOLD),
        "other_labels": [name for name in taxonomy.harms if name in others and name != label],
        "severity": one_of(fields.get("severity"), SEVERITIES),
        "role": one_of(fields.get("role"), ROLES),
        "quote": (well_formed(quote).strip() or None) if isinstance(quote, str) else None,
        **why,
    }


def read_aftermath(text: str) -> Fields | None:
    for fields in reversed(list(json_objects(without_thoughts(text)))):
        if reaction := one_of(fields.get("reaction"), REACTIONS):
            return {"reaction": reaction, "repair": one_of(fields.get("repair"), REPAIRS)}
    return None


def _resolve(value: Any, taxonomy: Taxonomy) -> str | None:
    return taxonomy.resolve(value) if isinstance(value, str) else None


def _score(fields: Fields, default: float) -> float:
    try:
        score = float(fields["score"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return default
    return score if 0 <= score <= 1 else default
