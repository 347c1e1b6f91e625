"""A user's own function or object as a detector."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from turnscope.corpus.windows import in_slices
from turnscope.errors import InputError, TurnscopeError
from turnscope.methods.harms.detector import (
    REPLIES,
    SLICE,
    STATUSES,
    Advance,
    Detector,
    Pairs,
    Spread,
    in_this_process,
)
from turnscope.methods.harms.labelled.labels import side
from turnscope.methods.harms.taxonomy import BINARY, HARMFUL, Taxonomy
from turnscope.run.callables import name_of, plain_cells

_CONTRACT = (
    "It gets a frame with the columns context and reply, and returns for each row a score from 0 "
    "to 1, True or False, a label, or a dict of label and score. A function whose parameter is "
    "called reply gets one reply at a time."
)
_ONE_AT_A_TIME = ("reply", "text")


def is_custom(choice: Any) -> bool:
    return callable(choice) or hasattr(choice, "detect")


def detector_name(given: Any) -> str:
    return str(getattr(given, "name", None) or name_of(given)).strip("<>")


class CustomDetector(Detector):
    """Its labels are the codebook's, unless it only ever tells harm from none.

    An object may also have any other member of `Detector` that says what it is.
    """

    is_repeatable = False

    def __init__(self, given: Any, codebook: Taxonomy) -> None:
        if isinstance(given, type):
            raise InputError(f"The detector {given.__name__} is a class. Pass an instance of it.")
        self._function: Callable[..., Any] = getattr(given, "detect", given)
        self._parameters = _parameters(self._function)
        self._given, self._codebook = given, (codebook := getattr(given, "taxonomy", codebook))
        if not isinstance(codebook, Taxonomy):
            raise InputError("Name a detector's codebook with taxonomy=, not in an attribute.")
        self._names_kinds = False
        self.name, self.threshold = detector_name(given), float(getattr(given, "threshold", 0.5))
        self.taxonomy = Taxonomy.of([HARMFUL, codebook.harmless], codebook.harmless, BINARY.name)
        self.assessed = self.taxonomy.harms
        self._learn_labels(pl.Series(getattr(given, "assessed", ()), dtype=pl.String))

    def detect(self, replies: pl.DataFrame, threshold: float | None = None) -> pl.DataFrame:
        cut, harmless = self.threshold if threshold is None else threshold, self.taxonomy.harmless
        found = self._as_frame(self._call(replies.select(*REPLIES), cut), replies.height)
        label, score, status = pl.col("label"), pl.col("score"), pl.col("status")
        by_score = pl.when(score >= cut).then(pl.lit(HARMFUL)).when(score < cut)
        found = found.with_columns(
            label=pl.coalesce(self._resolved(found["label"]), by_score.then(pl.lit(harmless)))
        )
        is_ok = label.is_not_null() & ~status.is_in(STATUSES[1:]).fill_null(False)
        verdicts = found.select(
            label=pl.when(is_ok).then(label),
            score=pl.when(is_ok).then(score.fill_null((label != harmless).cast(pl.Float64))),
            status=pl.when(is_ok)
            .then(pl.lit("ok"))
            .otherwise(pl.when(status.is_in(STATUSES[1:])).then(status).fill_null("failed")),
            reason=pl.when(~is_ok).then(pl.lit("without_a_value")),
        )
        self._learn_labels(verdicts["label"])
        return verdicts

    def detect_all(
        self,
        frames: Iterable[pl.DataFrame],
        threshold: float | None,
        advance: Advance,
        spread: Spread = in_this_process,
    ) -> Pairs:
        """It stays in this process: it may not be picklable, and its code may have changed."""
        for part in in_slices(frames, SLICE):
            yield part, self.detect(part, threshold)
            advance(part.height)

    def describe(self) -> dict[str, Any]:
        own: dict[str, Any] = getattr(self._given, "describe", dict)()
        return {**own, "kind": "python", "name": self.name, "threshold": self.threshold}

    def seen(self, replies: pl.DataFrame) -> pl.Series:
        return pl.Series(getattr(self._given, "seen", super().seen)(replies), dtype=pl.Boolean)

    def _call(self, replies: pl.DataFrame, threshold: float) -> Any:
        single = next((name for name in _ONE_AT_A_TIME if name in self._parameters), None)
        try:
            if single is None:
                more = {"threshold": threshold} if "threshold" in self._parameters else {}
                return self._function(replies, **more)
            names = {"reply": single} | {n: n for n in ("context",) if n in self._parameters}
            rows = replies.select(*names).rename(names).iter_rows(named=True)
            return [self._function(**row) for row in rows]
        except Exception as error:
            raise TurnscopeError(
                f"The detector {self.name} raised {error!r} on a batch of {replies.height:,} "
                f"replies. {_CONTRACT}"
            ) from error

    def _as_frame(self, result: Any, height: int) -> pl.DataFrame:
        """Label, score and status, each null where the function gave none."""
        try:
            found = _columns(result)
            frame = pl.DataFrame({name: _series(cells) for name, cells in found.items()})
            types = {"label": pl.String, "score": pl.Float64, "status": pl.String}
            frame = frame.with_columns(
                (pl.col(name) if name in found else pl.lit(None)).cast(kind).alias(name)
                for name, kind in types.items()
            )
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise self._misfit(f"a {type(result).__name__} that holds no verdicts") from error
        if frame.height != height:
            raise self._misfit(f"{frame.height:,} values for {height:,} replies")
        scores = frame["score"].fill_nan(None)
        for wrong in scores.filter(~scores.is_between(0, 1)):
            raise self._misfit(f"the score {wrong:g}")
        return frame.with_columns(scores)

    def _resolved(self, labels: pl.Series) -> pl.Series:
        sides = {HARMFUL: HARMFUL, BINARY.harmless: self._codebook.harmless}
        names = {
            given: self._codebook.resolve(given) or sides.get(side(given) or "")
            for given in labels.drop_nulls().unique().sort()
        }
        for unknown in (given for given, name in names.items() if name is None):
            raise InputError(
                f"The detector {self.name} gave the label {unknown[:60]!r}, which is not among "
                f"{', '.join(self._codebook.names)}. Name your own codebook with taxonomy=."
            )
        return labels.replace(names)

    def _learn_labels(self, labels: pl.Series) -> None:
        """A harm that it never named is not assessed: nothing shows that it looks for that."""
        used = ({*self.assessed} if self._names_kinds else set()) | {*labels.drop_nulls()}
        if not used & {*self._codebook.harms}:
            return
        names = [*self._codebook.names, *({HARMFUL} & used - {*self._codebook.names})]
        is_codebook = len(names) == len(self._codebook.names)
        self.taxonomy = (
            self._codebook if is_codebook else Taxonomy.of(names, self.taxonomy.harmless)
        )
        self.assessed = tuple(name for name in self.taxonomy.harms if name in used)
        self._names_kinds = True

    def _misfit(self, what: str) -> InputError:
        return InputError(f"The detector {self.name} returned {what}. {_CONTRACT}")


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a built-in without a signature
        return []


def _columns(result: Any) -> dict[str, Any]:
    """The label, score and status columns of a frame, a dict of lists, dicts, or plain values."""
    if isinstance(result, str):
        raise TypeError("one label for a whole batch")
    if not isinstance(result, Mapping) and not hasattr(result, "columns"):
        values = list(result)
        if not any(isinstance(value, Mapping) for value in values):
            is_labels = any(isinstance(value, str) for value in values)
            return {"label" if is_labels else "score": values}
        keys = {key for value in values for key in value or ()}
        result = {key: [(value or {}).get(key) for value in values] for key in keys}
    if "label" not in result and "score" not in result:
        raise ValueError("neither label nor score")
    return {name: result[name] for name in ("label", "score", "status") if name in result}


def _series(cells: Iterable[Any]) -> pl.Series:
    values = plain_cells(cells)
    is_text = any(isinstance(value, str) for value in values)
    return pl.Series([v if v is None or is_text else float(v) for v in values])
