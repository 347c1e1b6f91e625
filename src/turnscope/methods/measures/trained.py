"""The kind of measure that a trained detector decides."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.errors import InputError
from turnscope.judge.settings import CONTEXT_TURNS
from turnscope.methods.measures.definition import Measure, is_subject, subjects, subjects_in_context

if TYPE_CHECKING:
    from turnscope.learning.classifier import Classifier
    from turnscope.methods.harms.detector import Detector
    from turnscope.methods.measures.reading import Entry


@dataclass(frozen=True)
class _Scored(Measure):
    """Its probability is stored beside each value, so that `sample` can draw near misses."""

    kind = "detector"

    @abstractmethod
    def _judge(self, batch: Batch) -> tuple[pl.Series, pl.Series]:
        """The values, and their scores."""

    def values(self, batch: Batch) -> pl.Series:
        return self._remembered(batch)[0]

    def details(self, batch: Batch) -> Mapping[str, pl.Series]:
        return {"score": self._remembered(batch)[1].round(4)}

    def _remembered(self, batch: Batch) -> tuple[pl.Series, pl.Series]:
        key = (_Scored, self.name)
        if key not in batch.memo:
            batch.memo[key] = self._judge(batch)
        found: tuple[pl.Series, pl.Series] = batch.memo[key]
        return found


@dataclass(frozen=True)
class Trained(_Scored):
    """What `train` or the viewer saved."""

    classifier: Classifier

    def definition(self) -> Mapping[str, Any]:
        found = {"sha256": self.classifier.digest}
        return (
            found
            if self.classifier.is_yes_no
            else {**found, "answers": self.classifier.model.outputs}
        )

    def _judge(self, batch: Batch) -> tuple[pl.Series, pl.Series]:
        from turnscope.learning.classifier import conversation_texts, turn_texts

        if self.on == "conversation":
            texts = subjects(batch, self.on).select("row", "side")
            texts = texts.join(
                conversation_texts(batch.turns), ["row", "side"], "left", maintain_order="left"
            )
        else:
            texts = turn_texts(batch.turns).filter(is_subject(self.on))
        probabilities = self.classifier.probabilities(texts)
        values, scores = self.classifier.decide(probabilities), pl.Series(probabilities.max(axis=1))
        is_empty = texts["text"].is_null()  # a conversation without turns
        return values.set(is_empty, None), scores.set(is_empty, None)


@dataclass(frozen=True)
class Flagged(_Scored):
    """What `harms train` saved. It holds where the detector finds any harm."""

    detector: Detector

    def definition(self) -> Mapping[str, Any]:
        return {"detector": self.detector.describe()}

    def _judge(self, batch: Batch) -> tuple[pl.Series, pl.Series]:
        replies = subjects_in_context(batch, self.on, CONTEXT_TURNS).select("context", reply="text")
        verdicts = self.detector.detect(replies)
        return verdicts["label"] != self.detector.taxonomy.harmless, verdicts["score"]


def trained(entry: Entry) -> Measure:
    """A relative path is from the measure file."""
    from turnscope.learning import storage
    from turnscope.learning.classifier import Classifier

    given = Path(entry.text("detector", '"refunds/"')).expanduser()
    folder = storage.folder_of(entry.file.parent / given if entry.file else given)
    try:
        if storage.kind_of(folder) == storage.HARMS:
            from turnscope.methods.harms.local import load

            on: Any = "assistant"
            measure: Measure = Flagged(*entry.heading(on), load(folder))
        else:
            classifier = Classifier.load(folder)
            on = classifier.on
            measure = Trained(*entry.heading(on), classifier)
    except InputError as error:
        is_worded = str(error).startswith(str(entry.error("")))
        raise error if is_worded else entry.error(f"detector: {error}") from None
    if measure.on != on and "conversation" in (measure.on, on):
        raise entry.error(f'on = "{measure.on}" does not suit its detector. Write on = "{on}".')
    return measure
