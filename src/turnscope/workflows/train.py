"""Training a detector for a measure, from people's labels, a judge's answers or a table."""

import os
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.checking.labelled import labelled_turns, with_texts
from turnscope.checking.question import UNSURE
from turnscope.command import implements
from turnscope.corpus.tables import Field, SideTable, quoted
from turnscope.corpus.values.spelling import is_blank
from turnscope.errors import InputError, NotApplicableError
from turnscope.learning import storage, training
from turnscope.learning.calibration import FOLDS
from turnscope.learning.card import cell
from turnscope.learning.classifier import Classifier
from turnscope.learning.download import DEFAULT
from turnscope.learning.encoder import PACKAGES, Encoder, chosen_encoder
from turnscope.methods.measures.definition import Described, described_in
from turnscope.methods.measures.measure import CONVERSATIONS, TURNS
from turnscope.run.folder import read_manifest
from turnscope.run.result import Result
from turnscope.run.store import PLACE, TURN_PLACE
from turnscope.run.stored import StoredRun
from turnscope.workflows.options import TRAIN, TrainOptions

MOST_ANSWERS = 20_000  # of a judge; more would teach a linear model little
LONGEST_LABEL = 80  # characters; labels are stored, and text must not be
FIELDS = {
    "text": Field("text message turn content", text=True),
    "label": Field("label answer value category"),
    "previous": Field("previous previous_text context", text=True),
    "conversation": Field("conversation conversation_id id"),
}


@dataclass(frozen=True)
class TrainedMeasure:
    """`folder` is what `detector =` takes. `card` has the counts and the held-out scores."""

    name: str
    on: str
    folder: Path
    card: dict[str, Any]
    warnings: list[str]

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {label}" for label, count in self.card["labels"].items())
        scores = [
            f"  {label}: precision {cell(row['precision'])}, recall {cell(row['recall'])}"
            for label, row in self.card["held_out"].items()
        ]
        return "\n".join(
            [
                f"Trained on {self.card['source']} ({counts}), with {self.card['features']}.",
                "On conversations that it had not seen:",
                *scores,
                f'Saved with its card. In a measure file: detector = "{self.folder.as_posix()}"',
            ]
        )


@dataclass(frozen=True)
class _Labels:
    frame: pl.DataFrame  # text, previous, label, conversation
    name: str
    on: str
    source: str


@implements(TRAIN)
def train(data: Any, options: TrainOptions) -> TrainedMeasure:
    """`data` is a run, with `measure` to say which labels, or a table or frame of text and label.

    From a run it learns the labels that people gave, and for a question also the judge's answers.
    """
    warnings: list[str] = []
    is_run = isinstance(data, Result) or (
        isinstance(data, str | os.PathLike) and read_manifest(Path(data).expanduser())
    )
    if is_run:
        labels = _from_run(StoredRun.of(data, options.source), options)
    else:
        labels = _from_table(data, options, warnings)
    folder = Path(options.output or labels.name).expanduser()
    storage.check_destination(folder)
    classifier = training.train(
        _without_rare(labels.frame, warnings),
        labels.name,
        labels.on,
        source=labels.source,
        encoder=_encoder(options.encoder, warnings),
        seed=options.seed,
    )
    classifier.save(folder)
    warnings += _doubts(classifier)
    return TrainedMeasure(labels.name, labels.on, folder, dict(classifier.card), warnings)


def _from_run(run: StoredRun, options: TrainOptions) -> _Labels:
    measures = {measure.name: measure for measure in described_in(run.manifest)}
    if not (name := options.measure):
        known = f" This run has {quoted(measures, 12)}." if measures else ""
        raise InputError(f"Say which labels to learn from, with --measure NAME.{known}")
    measure = measures.get(name)
    if measure and measure.type == "number":
        raise InputError(f"{name} is a number. A detector learns yes and no, or categories.")
    people = labelled_turns(run, name).drop("blind")
    parts = {"people's labels": people}
    if measure and measure.kind == "ask":  # where both have spoken, people overrule the judge
        answers = _answers(run, measure, options.seed).join(people, TURN_PLACE, how="anti")
        parts["a judge's answers"] = with_texts(run, answers)
    parts = {source: part for source, part in parts.items() if len(part)}
    if not parts:
        raise InputError(
            f"{run.folder} has no labels for {name}. Give some in `turnscope view`, or draw a "
            f"sample with `turnscope sample --task {name}`."
        )
    frame = pl.concat(parts.values(), how="diagonal")
    roles = set(frame["role"])
    on = measure.on if measure else roles.pop() if len(roles) == 1 else "any"
    frame = frame.with_columns(conversation=pl.concat_str(*PLACE, separator="\n"))
    labels = _Labels(frame, name, on, " and ".join(parts))
    if options.on and options.on != on:
        if "conversation" in (options.on, on):
            raise InputError(f'The labels of {name} are on "{on}". Leave out --on.')
        chosen = frame if options.on == "any" else frame.filter(role=options.on)
        return replace(labels, frame=chosen, on=options.on)
    return labels


def _answers(run: StoredRun, measure: Described, seed: int) -> pl.DataFrame:
    """A failed or skipped call has no value, and so teaches nothing."""
    rows = run.rows(TURNS) if measure.is_on_turns else run.rows(CONVERSATIONS)
    position = pl.col("position") if measure.is_on_turns else pl.lit(0)
    answers = rows.select(
        *PLACE, "id", position=position, label=pl.col(measure.name).cast(pl.String)
    ).drop_nulls("label")
    found = answers.cast({"record": pl.Int64, "position": pl.Int64}).collect()
    found = found.cast({"corpus": pl.String, "file": pl.String}).sort(TURN_PLACE)
    return found.sample(min(len(found), MOST_ANSWERS), seed=seed)


def _from_table(data: Any, options: TrainOptions, warnings: list[str]) -> _Labels:
    table = SideTable.read(data, FIELDS, warnings, mapping=options.map)
    table.require("text", "label")
    labels = table.trimmed("label")
    table.refuse(
        (labels.str.len_chars() > LONGEST_LABEL).fill_null(False),
        "the label is as long as a sentence; name the labels' column with --map label=COLUMN",
    )
    is_usable = ~is_blank(labels) & (labels != UNSURE.label) & table.trimmed("text").is_not_null()
    if unusable := (~is_usable.fill_null(False)).sum():
        warnings.append(
            f"{table.name}: {unusable:,} rows have no text or label, and were left out."
        )
    texts = table.column("text")
    frame = pl.DataFrame(
        {
            "text": texts,
            "previous": table.column("previous"),
            "label": labels.str.to_lowercase() if _differ_in_case(labels) else labels,
            # Without ids, copies of a text at least stay together.
            "conversation": table.trimmed("conversation").fill_null(texts),
        }
    ).filter(is_usable)
    file = Path(data) if isinstance(data, str | os.PathLike) else None
    name = options.measure or Path(options.output or (file.stem if file else "trained")).name
    return _Labels(frame, name, options.on or "user", file.name if file else "a table")


def _differ_in_case(labels: pl.Series) -> bool:
    return labels.str.to_lowercase().n_unique() < labels.n_unique()


def _without_rare(frame: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """A stray "unclear" should not stop the other categories from being learnt."""
    examples = training.Examples.of(frame)
    rare = examples.scarce()
    if not rare or len(examples.outputs) - len(rare) < 2:
        return frame
    warnings.append(f"Left out {quoted(rare)}, which fewer than {FOLDS} conversations have.")
    return frame.filter(~pl.col("label").is_in(rare))


def _encoder(choice: str | None, warnings: list[str]) -> Encoder | None:
    """One that was named must work. Otherwise it is tried where the extra is installed."""
    if choice == "off" or (choice is None and not all(map(find_spec, PACKAGES))):
        return None
    try:
        return chosen_encoder(choice, DEFAULT)
    except NotApplicableError as error:
        if choice:
            raise
        warnings.append(f"Trained on n-grams alone. {error}")
        return None


def _doubts(classifier: Classifier) -> list[str]:
    return [
        f"For {label!r} the detector did no better than chance on held-out conversations."
        for label, scores in classifier.card["held_out"].items()
        if scores["auroc"] is None or scores["auroc"]["low"] <= 0.5
    ]
