"""From what the user names to a detector."""

import os
from typing import Any

from turnscope.errors import InputError
from turnscope.judge.budget import Budget
from turnscope.judge.endpoint import recorded_judge
from turnscope.judge.settings import Judge
from turnscope.methods.harms.custom import CustomDetector, detector_name, is_custom
from turnscope.methods.harms.detector import Detector
from turnscope.methods.harms.judge.detector import JudgeDetector
from turnscope.methods.harms.options import STARTER
from turnscope.methods.harms.taxonomy import Taxonomy

Choice = Any  # "starter", a trained detector's folder, a judge, or the user's function or object


def open_detector(
    choice: Choice, taxonomy: Taxonomy, encoder: str | None, budget: Budget | None = None
) -> Detector:
    """`budget` is for a judge. A trained detector has its labels already, and needs no taxonomy."""
    if isinstance(choice, Judge):
        return JudgeDetector(choice, taxonomy, budget)
    if is_custom(choice):
        return CustomDetector(choice, taxonomy)
    if not isinstance(choice, str | os.PathLike):
        raise InputError(
            f'A detector is "starter", a trained folder, a turnscope.Judge, a function, or an '
            f"object with a method detect. This is of the type {type(choice).__name__}."
        )
    if choice == "judge":
        raise InputError("Name a judge as turnscope.Judge(model, base_url).")
    from turnscope.learning import storage
    from turnscope.learning.classifier import Classifier
    from turnscope.methods.harms import local
    from turnscope.methods.harms.local.taught import TaughtDetector

    if choice != STARTER and storage.kind_of(folder := storage.folder_of(choice)) == storage.TURNS:
        return TaughtDetector(Classifier.load(folder, encoder), folder)
    return (
        local.load_starter(encoder) if choice == STARTER else local.load(os.fspath(choice), encoder)
    )


def recorded(choice: Choice | None) -> Any:
    """The choice as JSON, without secrets."""
    if isinstance(choice, Judge):
        return recorded_judge(choice)
    return detector_name(choice) if is_custom(choice) else choice and os.fspath(choice)
