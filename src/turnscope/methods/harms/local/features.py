"""The scaling, vocabularies and topics learnt from training inputs, and the features they give."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from scipy.special import softmax

from turnscope.learning.encoder import Vectors
from turnscope.methods.harms.local.inputs import Inputs, Texts

VOCABULARY = 30_000
CONTEXTS_PER_TOPIC = 250
TOPIC_SHARPNESS = 20


@dataclass(frozen=True)
class Features:
    reply: NDArray[np.floating[Any]]
    topics: NDArray[np.floating[Any]]  # each context's share in each topic
    context: NDArray[np.floating[Any]]
    words: csr_array  # the reply's, then the context's

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.reply[rows], self.topics[rows], self.context[rows], self.words[rows])

    def without_words(self) -> Self:
        return replace(self, words=self.words[:, :0])


@dataclass(frozen=True)
class Scaler:
    """Standardises vectors, and weights words by their rarity (TF-IDF)."""

    mean: Vectors
    scale: Vectors
    vocabulary: NDArray[np.int64]  # sorted
    rarity: Vectors

    @classmethod
    def fit(cls, texts: Texts, weight: float = 1.0) -> Self:
        """`weight` is the typical length of a scaled vector."""
        vectors = texts.vectors[texts.vectors.any(axis=1)]
        mean, scale = np.zeros((2, vectors.shape[1]), np.float32)
        if len(vectors):
            mean, spread = vectors.mean(axis=0), vectors.std(axis=0)
            np.divide(weight / len(mean) ** 0.5, spread, out=scale, where=spread > 1e-3)
        words, counts = np.unique(texts.words.indices, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(VOCABULARY, (counts > 1).sum())])
        rarity = 1 + np.log(len(texts.vectors) / counts[kept])
        return cls(mean, scale, words[kept].astype(np.int64), rarity.astype(np.float32))

    def scaled(self, vectors: Vectors) -> Vectors:
        """A missing text is taken for an average one."""
        scaled: Vectors = (vectors - self.mean) * self.scale * vectors.any(axis=1, keepdims=True)
        return scaled

    def weighted(self, words: csr_array) -> csr_array:
        count = len(words.indptr) - 1
        known = np.isin(words.indices, self.vocabulary)
        rows = np.repeat(np.arange(count), np.diff(words.indptr))[known]
        columns = np.searchsorted(self.vocabulary, words.indices[known])
        values = (1 + np.log(words.data[known].astype(np.float64))) * self.rarity[columns]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        shape = count, len(self.vocabulary)
        return csr_array((values.astype(np.float32), (rows, columns)), shape=shape)


@dataclass(frozen=True)
class Space:
    reply: Scaler
    context: Scaler
    centres: Vectors  # of the contexts' topics

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        seed: int,
        *,
        topics: int = 4,
        context_weight: float = 0.7,
    ) -> Self:
        from scipy.cluster.vq import kmeans

        context = Scaler.fit(inputs.context, context_weight)
        points = _unit(np.unique(context.scaled(inputs.context.vectors), axis=0))
        centres = np.zeros((0, points.shape[1]), np.float32)
        if (topics := min(topics, len(points) // CONTEXTS_PER_TOPIC)) > 1:
            centres = _unit(kmeans(points, topics, iter=3, rng=seed)[0])
        return cls(Scaler.fit(inputs.reply), context, centres)

    def features(self, inputs: Inputs, precision: type[np.floating[Any]] = np.float64) -> Features:
        context = self.context.scaled(inputs.context.vectors).astype(precision)
        nearness = TOPIC_SHARPNESS * _unit(context) @ self.centres.T
        words = self.reply.weighted(inputs.reply.words), self.context.weighted(inputs.context.words)
        return Features(
            self.reply.scaled(inputs.reply.vectors).astype(precision),
            softmax(nearness, axis=1) if len(self.centres) else nearness,
            context,
            csr_array(hstack(words, format="csr", dtype=precision)),
        )


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    unit: NDArray[Any] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return unit
