"""The items that got no answer: why, and whether the run is therefore unfinished."""

from collections.abc import Mapping

import polars as pl

REFUSALS = {"provider_refused", "model_declined"}
_PASSING = {"timeout", "rate_limited", "server_error", "connection", "budget", "outage"}


def lost_by_reason(outcomes: pl.DataFrame) -> dict[str, int]:
    """How many items have no answer, for each `reason` that was given."""
    if "reason" not in outcomes.columns:
        return {}
    return dict(outcomes["reason"].drop_nulls().value_counts().sort("reason").rows())


def unfinished(lost: Mapping[str, int], answered: int, what: str) -> str | None:
    """Why a run should exit with status 1, given its items without an answer, by reason.

    A refusal is the judge's last word, so it leaves nothing to finish.
    """
    reasons = lost.keys() - REFUSALS
    if not reasons:
        return f"{what}: the judge refused every one." if lost and not answered else None
    remedy = "run it again to resume" if reasons <= _PASSING else "the warning says what to change"
    return f"{what}. The results so far are written; {remedy}."
