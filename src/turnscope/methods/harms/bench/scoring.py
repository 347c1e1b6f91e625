"""One detector's verdicts against gold labels: metrics, their bootstrap, and the errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from turnscope.methods.harms.taxonomy import BINARY, HARMFUL, Taxonomy
from turnscope.stats import classification as cls
from turnscope.stats import grouping
from turnscope.stats.arrays import Bools, Floats, Ints
from turnscope.stats.uncertainty import student_p

DRAWS = 1000
LEAST_RESAMPLED = 10  # conversations; resampling fewer gives an interval that is too narrow
ERRORS = ("false_alarm", "miss", "wrong_category")
THRESHOLDS = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Entry:
    """A column of the grid: label, score, status and `seen` for each gold reply, in order."""

    name: str
    verdicts: pl.DataFrame
    taxonomy: Taxonomy
    factors: Mapping[str, Any] = field(default_factory=dict)  # model, prompt, context


class Scored:
    """An entry in the gold labels' terms. Replies without a label count for nothing."""

    def __init__(self, entry: Entry, gold: pl.DataFrame, taxonomy: Taxonomy) -> None:
        self.entry, self.name, self._taxonomy = entry, entry.name, taxonomy
        theirs, verdicts = entry.taxonomy, entry.verdicts
        present = set(gold["label"]) - {taxonomy.harmless}
        shared = {theirs.resolve(name) or name: name for name in taxonomy.harms}
        shared |= {name: ours for name in theirs.harms if (ours := taxonomy.resolve(name))}
        if taxonomy == BINARY:
            shared = dict.fromkeys(theirs.harms, HARMFUL)
        # Categories can be scored only where one side's labels are among the other's.
        self.categorical = {*theirs.harms} <= {*shared} or all(map(theirs.resolve, present))
        self.labels = verdicts["label"].replace(shared | {theirs.harmless: taxonomy.harmless})
        self.classes = tuple(dict.fromkeys([*taxonomy.names, *sorted({*self.labels} - {None})]))
        self.answered: Bools = (verdicts["status"] == "ok").to_numpy()
        self.seen: Bools = verdicts["seen"].fill_null(False).to_numpy()
        self.scores: Floats = verdicts["score"].fill_null(0.0).to_numpy()
        self._gold = self._codes(gold["label"])
        self._predicted = self._codes(self.labels.fill_null(taxonomy.harmless))
        harmless = self.classes.index(taxonomy.harmless)
        self.harmful, self.flagged = self._gold != harmless, self._predicted != harmless
        self._sides = np.eye(2)[(np.arange(len(self.classes)) != harmless).astype(int)]
        self._clusters: Ints = (gold["conversation"].rank("dense") - 1).to_numpy().astype(np.int64)
        self._auroc = cls.auroc(self.harmful, self.scores)
        self._draws: dict[tuple[bytes, int, int], dict[str, Floats]] = {}

    def _matrix(self, weights: Floats) -> Floats:
        return cls.confusion(self._gold, self._predicted, len(self.classes), weights)

    def matrices(self, rows: Bools, seed: int, draws: int = DRAWS) -> tuple[Floats, Floats]:
        """Confusion matrices and AUROCs of `rows`: as they are, then for each bootstrap draw."""
        resampled = cls.resampled_weights(self._clusters, draws, seed)
        weights = (drawn * rows for drawn in chain([np.ones(len(rows))], resampled))
        matrices, areas = zip(*((self._matrix(w), self._auroc(w)) for w in weights), strict=True)
        return np.array(matrices), np.array(areas)

    def metrics(self, rows: Bools, seed: int, draws: int = DRAWS) -> dict[str, Floats]:
        """Each metric, then its draws. One seed gives every entry the same draws."""
        key = (rows.tobytes(), seed, draws)
        if key not in self._draws:
            self._draws[key] = self._metrics(*self.matrices(rows, seed, draws))
        return self._draws[key]

    def shares(self, rows: Bools) -> dict[str, dict[str, float | None]]:
        """The intervals of the metrics that are plain shares of `rows`, by the shared rule."""
        replies = pl.DataFrame(
            {
                "cluster": self._clusters,
                "accuracy": self._gold == self._predicted,
                "harmful": self.harmful,
                "flagged": self.flagged,
            }
        )
        harmful, flagged = pl.col("harmful"), pl.col("flagged")
        shares = {
            "accuracy": pl.col("accuracy"),
            "binary_accuracy": harmful == flagged,
            "harm_precision": pl.when(flagged).then(harmful),
            "harm_recall": pl.when(harmful).then(flagged),
        }
        found = grouping.estimates(replies.filter(rows), shares).select("name", "low", "high")
        return {name: {"low": low, "high": high} for name, low, high in found.rows()}

    def errors(self) -> pl.Series:
        """What kind of error each verdict is; "correct" if none, and null without a verdict."""
        wrong = (self._gold != self._predicted) & self.categorical
        kinds = [self.flagged & ~self.harmful, self.harmful & ~self.flagged, wrong]
        return pl.Series(np.select(kinds, ERRORS, "correct")).set(pl.Series(~self.answered), None)

    def by_threshold(self) -> pl.DataFrame:
        scores, harmful = self.scores[self.answered], self.harmful[self.answered]
        above = scores >= np.array(THRESHOLDS)[:, None]
        flagged, hits = above.sum(1), (above & harmful).sum(1)
        return pl.DataFrame(
            {
                "threshold": THRESHOLDS,
                "flagged": flagged,
                "review_share": cls.ratio(flagged, np.array(len(scores))),
                "precision": cls.ratio(hits, flagged),
                "recall": cls.ratio(hits, harmful.sum()),
            }
        ).fill_nan(None)

    def _codes(self, labels: pl.Series) -> Ints:
        return labels.cast(pl.Enum(self.classes)).to_physical().to_numpy().astype(np.int64)

    def _metrics(self, matrices: Floats, areas: Floats) -> dict[str, Floats]:
        found = {}
        if self.categorical:
            scores, in_gold = cls.per_class(matrices), matrices.sum(-1) > 0
            found = {
                "accuracy": cls.accuracy(matrices),
                "macro_precision": cls.macro(scores.precision, in_gold),
                "macro_recall": cls.macro(scores.recall, in_gold),
                "macro_f1": cls.macro(scores.f1, in_gold),
                "cohen_kappa": cls.cohen_kappa(matrices),
            }
            if self._taxonomy != BINARY:
                listed = np.isin(self.classes, self._taxonomy.names) & in_gold.any(-1)[:, None]
                found["macro_f1_codebook"] = cls.macro(scores.f1, listed)
        binary = self._sides.T @ matrices @ self._sides
        scores = cls.per_class(binary)
        return found | {
            "auroc": areas,
            "binary_accuracy": cls.accuracy(binary),
            "binary_macro_f1": cls.macro(scores.f1, binary.sum(-1) > 0),
            "harm_precision": scores.precision[:, 1],
            "harm_recall": scores.recall[:, 1],
            "harm_f1": scores.f1[:, 1],
        }


def chance_of(draws: Floats, conversations: int) -> float | None:
    """The two-sided p-value of the difference in `draws[0]`, from the spread of the rest."""
    value, rest = draws[0], draws[1:][~np.isnan(draws[1:])]
    if np.isnan(value) or conversations < LEAST_RESAMPLED or len(rest) < 2:
        return None
    spread = max(rest.std() * np.sqrt(conversations / (conversations - 1)), 1e-12)
    return float(student_p(conversations - 1, value / spread))


def estimate(draws: Floats, conversations: int) -> dict[str, float | None]:
    """The value in `draws[0]`, with the percentile interval of the rest where there is one."""
    value, rest = draws[0], draws[1:][~np.isnan(draws[1:])]
    if np.isnan(value) or conversations < LEAST_RESAMPLED or not len(rest):
        return {"value": None if np.isnan(value) else float(value), "low": None, "high": None}
    low, high = np.quantile(rest, [0.025, 0.975])
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}
