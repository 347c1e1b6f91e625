"""The options of a run, and all that they name, read and checked before the pass over the logs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from turnscope.corpus import export
from turnscope.corpus.logs import Logs
from turnscope.errors import InputError
from turnscope.methods.preference import columns, model_file
from turnscope.methods.preference.correctness import read_labels
from turnscope.methods.preference.options import ANALYSES, PreferenceOptions
from turnscope.methods.preference.predictor import Predictor
from turnscope.methods.preference.responses import published_files, read_files, read_responses
from turnscope.methods.preference.scorers.sources import Scorer, find_scorers
from turnscope.options import flag

if TYPE_CHECKING:
    from turnscope.text.phrases import Phrases

# An option that asks for something, and the analysis without which the run is incomplete.
_NEEDS = {
    "correctness": "correctness",
    "scorer": "scorers",
    "export": "export",
    "save_model": "model",
    "apply": "predictions",
}


@dataclass(frozen=True)
class Plan:
    analyses: tuple[str, ...]
    required: Mapping[str, str]  # analysis -> the option that asked for it
    covariates: tuple[str, ...]
    all_evaluations: bool
    language: bool
    phrases: Phrases | None
    has_battles: bool
    has_vote_files: bool
    responses: pl.DataFrame | None
    responses_files: tuple[str, ...]  # where they are on this disk, to read them again
    labels: pl.DataFrame | None
    predictor: Predictor | None
    scorers: tuple[Scorer, ...]
    export: Path | None
    export_as: str
    balance: bool
    save_model: Path | None
    warnings: tuple[str, ...]  # what had to be guessed to read the side tables


def make_plan(logs: Logs, options: PreferenceOptions) -> Plan:
    given, covariates = options.changed(), options.covariate
    required = {needed: flag(name) for name, needed in _NEEDS.items() if name in given}
    only = options.only or (() if options.apply else ANALYSES)
    if unknown := [name for name in only if name not in ANALYSES]:
        raise InputError(f'--only: there is no "{unknown[0]}". Use: {", ".join(ANALYSES)}.')
    if "scorers" in options.only and not options.scorer:
        raise InputError("--only scorers needs --scorer NAME.")

    shapes = [item.columns.layout.shape for item in logs.inputs]
    of_battles = [*required.values(), *(["--covariate"] if covariates else [])]
    has_battles = any(shape.battle for shape in shapes)
    if of_battles and not has_battles:
        raise InputError(f"{of_battles[0]} needs battles, and the input has none.")
    has_vote_files = not all(shape.text for shape in shapes)
    if "responses" in given and not has_vote_files:
        raise InputError("--responses is for votes without text, and the input has text.")
    columns.require_covariates(logs, covariates)

    exported, saved, applied = (_path(given, name) for name in ("export", "save_model", "apply"))
    _check_export(logs, options, exported)
    if saved:
        model_file.check_destination(saved)
    if exported and exported == saved:
        raise InputError("--export and --save-model name the same file.")
    warnings: list[str] = []
    if "responses" in given:
        responses: pl.DataFrame | None = read_responses(options.responses, warnings)
        named = [options.responses] if isinstance(options.responses, str | os.PathLike) else []
        files = [path for name in named if (path := Path(name).expanduser()).is_file()]
    else:
        files = published_files(logs)
        responses = read_files(files, warnings) if files else None
    labels = read_labels(options.correctness, warnings) if "correctness" in given else None
    has_text = responses is not None or any(shape.text for shape in shapes)
    wanted = {*only, *required}
    if exported:
        wanted |= {"problems", "repair"} if options.export_as == "source" else {"problems"}
    if covariates and not wanted.isdisjoint(["confounds", "leaderboard", "repair", "export"]):
        wanted.add("covariates")
    if not options.scorer:
        wanted.discard("scorers")
    return Plan(
        analyses=tuple(name for name in (*ANALYSES, "covariates", "predictions") if name in wanted),
        required=required,
        covariates=covariates,
        all_evaluations=options.all_evaluations,
        language=options.language,
        phrases=_phrases(options.phrases) if has_text else None,
        has_battles=has_battles,
        has_vote_files=has_vote_files,
        responses=responses,
        responses_files=tuple(str(path.absolute()) for path in files),
        labels=labels,
        predictor=model_file.load(applied) if applied else None,
        scorers=find_scorers(logs, options.scorer, options.scorer_model, warnings),
        export=exported,
        export_as=options.export_as,
        balance=options.balance,
        save_model=saved,
        warnings=tuple(warnings),
    )


def _check_export(logs: Logs, options: PreferenceOptions, path: Path | None) -> None:
    if options.balance and options.export_as == "source":
        raise InputError("--balance needs --export FILE --export-as trl.")
    if path is None:
        if options.export_as != "source":
            raise InputError("--export-as needs --export FILE.")
        return
    export.check_destination(logs, path)
    if options.export_as == "trl-conversational" and not export.holds_lists(path):
        raise InputError(f"--export {path}: lists of messages need a .jsonl or .parquet file.")


def _path(options: Mapping[str, Any], name: str) -> Path | None:
    if name not in options:
        return None
    path = Path(options[name]).expanduser()
    if path.parts and path.parts[0] in ("s3:", "hf:", "http:", "https:", "-"):
        raise InputError(f"{flag(name)} takes the name of a local file.")
    return path


def _phrases(source: Any) -> Phrases:
    from turnscope.text.phrases import load_phrases  # Numba, which a file of votes does without

    return load_phrases(source)
