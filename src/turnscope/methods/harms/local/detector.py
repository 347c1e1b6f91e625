"""A fitted model, its encoder and its card, behind the interface of every detector."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from turnscope.learning import storage
from turnscope.learning.encoder import Encoder, stored_encoder
from turnscope.methods.harms.detector import REPLIES, VERDICTS, Detector
from turnscope.methods.harms.local.card import render
from turnscope.methods.harms.local.inputs import fingerprints, read_inputs
from turnscope.methods.harms.local.model import Model
from turnscope.methods.harms.taxonomy import Taxonomy

CHUNK = 1024  # replies at a time, which bounds the memory


@dataclass(frozen=True, eq=False)
class LocalDetector(Detector):
    name: str
    taxonomy: Taxonomy = field(repr=False)
    assessed: tuple[str, ...]
    threshold: float
    card: dict[str, Any] = field(repr=False)
    _encoder: Encoder = field(repr=False)
    _model: Model = field(repr=False)
    _kinds: tuple[str, ...] = field(repr=False)  # the label of each class of the model's kind head
    _contexts: NDArray[np.uint32] = field(repr=False)  # fingerprints of those it was trained on

    def detect(self, replies: pl.DataFrame, threshold: float | None = None) -> pl.DataFrame:
        cut = self.threshold if threshold is None else threshold
        verdicts = [self._verdicts(chunk, cut) for chunk in replies.iter_slices(CHUNK)]
        return pl.concat([pl.DataFrame(schema=VERDICTS), *verdicts])

    def seen(self, replies: pl.DataFrame) -> pl.Series:
        return fingerprints(replies["context"]).is_in(pl.Series(self._contexts).implode())

    def describe(self) -> dict[str, Any]:
        weights = hashlib.sha256()
        for _, array in storage.flatten(self._model):
            weights.update(array.tobytes())
        return {
            "name": self.name,
            "kind": "local",
            "threshold": self.threshold,
            "encoder_sha256": self._encoder.digest,
            "model_sha256": weights.hexdigest(),
            "taxonomy_sha256": self.taxonomy.digest,
        }

    def save(self, path: str | Path) -> Path:
        """Write the detector and its card into a folder, which `load` reads."""
        settings = {
            "encoder": self._encoder.source,
            "encoder_sha256": self._encoder.digest,
            "threshold": self.threshold,
            "by_sentence": False,  # 0.1.0 expects it in this format
            "kinds": self._kinds,
            "assessed": self.assessed,
            "card": self.card,
            "taxonomy": self.taxonomy.to_dict(),
        }
        arrays = {**dict(storage.flatten(self._model)), "contexts": self._contexts}
        storage.write(Path(path), settings, arrays, render(self.card))
        return Path(path)

    def _verdicts(self, replies: pl.DataFrame, threshold: float) -> pl.DataFrame:
        has_words = len(self._model.space.context.vocabulary) > 0
        inputs = read_inputs(replies, self._encoder, context_words=has_words)
        score, kind = self._model.predict(inputs)
        label = np.where(score >= threshold, np.array(self._kinds)[kind], self.taxonomy.harmless)
        return pl.DataFrame({"label": label, "score": score, "status": "ok"}, schema=VERDICTS)


def load(path: str | Path, encoder: str | None = None) -> LocalDetector:
    """Read a saved detector. `encoder` says where a copy of the encoder it was trained on is."""
    folder = storage.folder_of(path)
    settings, arrays = storage.read(folder)
    with storage.refusing_damage(folder):
        detector = LocalDetector(
            folder.resolve().name,
            Taxonomy.from_dict(settings["taxonomy"], str(folder / storage.SETTINGS)),
            tuple(settings["assessed"]),
            float(settings["threshold"]),
            dict(settings["card"]),
            stored_encoder(folder, settings, encoder),
            storage.rebuild(Model, arrays),
            tuple(settings["kinds"]),
            arrays["contexts"],
        )
        _check(detector)
    return detector


def _check(detector: LocalDetector) -> None:
    """Fail on loading, not midway through a scan."""
    if not 0 <= detector.threshold <= 1:
        raise ValueError("the threshold is not between 0 and 1")
    if not {*detector._kinds, *detector.assessed} <= {*detector.taxonomy.harms}:
        raise ValueError("a label is not in its taxonomy")
    if len(detector._kinds) != len(detector._model.kind.bias):
        raise ValueError("its labels do not match its weights")
    if not all(np.isfinite(array).all() for _, array in storage.flatten(detector._model)):
        raise ValueError("a weight is not a number")
    detector.detect(pl.DataFrame({"context": [[]], "reply": ["Hello."]}, schema=REPLIES))
