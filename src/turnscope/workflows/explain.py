"""One conversation of a run, with the markers, measures, features and labels behind its scores."""

from collections.abc import Iterator
from dataclasses import asdict

import polars as pl

from turnscope.command import implements
from turnscope.corpus.batch import Batch
from turnscope.methods.harms.explain import explain_replies
from turnscope.methods.intensity.explain import arithmetic, mark_turns
from turnscope.methods.measures.explain import marks
from turnscope.run.store import PLACE
from turnscope.run.stored import RunOrResult, StoredRun
from turnscope.search.catalogue import NUMBER, REJECTED, Catalogue
from turnscope.search.index import Index
from turnscope.search.texts import Inputs
from turnscope.workflows.explanation import Conversation, Explanation, Row
from turnscope.workflows.options import EXPLAIN, ExplainOptions

_MOST = 20  # records that share an id


@implements(EXPLAIN)
def explain(run: RunOrResult, id: str, options: ExplainOptions) -> Explanation:
    """`run` is a run folder or a result. The conversation is read again from the run's inputs."""
    catalogue = Catalogue(StoredRun.of(run, options.source))
    wanted = catalogue.named(str(id), options.corpus)
    places = wanted.select(PLACE).unique(maintain_order=True).head(_MOST)
    batches = (Index.find(catalogue) or Inputs(catalogue)).batches(places)
    return Explanation(
        [one for batch in batches for one in explained(catalogue, batch, wanted[NUMBER])]
    )


def explained(
    catalogue: Catalogue, batch: Batch, numbers: pl.Series, with_features: bool = True
) -> Iterator[Conversation]:
    """The conversations of the batch that have these numbers."""
    is_wanted = catalogue.numbers(batch.conversations).is_in(numbers.implode())
    for row in batch.conversations.filter(is_wanted)["row"].unique(maintain_order=True):
        record = batch.keep(batch.records["row"] == row)
        yield from _sides(catalogue, record, numbers, with_features)


def _sides(
    catalogue: Catalogue, batch: Batch, numbers: pl.Series, with_features: bool
) -> Iterator[Conversation]:
    """For a batch of one record."""
    sides = batch.conversations.with_columns(catalogue.numbers(batch.conversations))
    run, options = catalogue.about(sides[NUMBER]), catalogue.run.manifest["options"]
    has_features = with_features and run.has("features") and batch.records["readable"].item()
    features = _features(batch, run) if has_features else []
    labels = {(r["side"] or "", r["position"]): r for r in explain_replies(batch, run)}
    measured = marks(batch, run)

    def measures(side: str, position: int | None) -> list[Row]:
        own = (m for m in measured if (m["side"] or "", m["position"]) == (side, position))
        return [{k: v for k, v in mark.items() if k not in ("side", "position")} for mark in own]

    for side in sides.filter(pl.col(NUMBER).is_in(numbers.implode())).iter_rows(named=True):
        turns = batch.turns.filter(side=side["side"]).select("position", "role", "text")
        if "intensity" in options:
            turns = mark_turns(turns, options["intensity"])
        scores = _row(catalogue, "conversations", side[NUMBER])
        rejected = _row(catalogue, REJECTED, side[NUMBER]) or {}
        yield Conversation(
            **{name: side[name] for name in ("corpus", "id", "file", "record", "model")},
            rejected=": ".join(filter(None, map(rejected.get, ("reason", "detail")))) or None,
            scores=scores,
            arithmetic=arithmetic(scores, options["intensity"]) if scores else [],
            turns=[
                turn
                | {"harm": labels.get((side["side"], turn["position"]))}
                | ({"measures": measures(side["side"], turn["position"])} if measured else {})
                for turn in turns.iter_rows(named=True)
            ],
            features=[f for f in features if f["text"] in ("prompt", side["side"] or "a")],
            measures=measures(side["side"], None),
        )


def _features(batch: Batch, run: StoredRun) -> list[Row]:
    from turnscope.methods.features.explain import explain_features  # which loads Numba

    return list(map(asdict, explain_features(batch, run)))


def _row(catalogue: Catalogue, table: str, number: int) -> Row | None:
    if table not in catalogue.tables:
        return None
    return next(catalogue.rows(table, pl.Series([number])).iter_rows(named=True), None)
