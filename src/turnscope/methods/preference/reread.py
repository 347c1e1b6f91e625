"""A finished run's records again, with the responses that were stored apart from its votes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.errors import InputError
from turnscope.run.stored import StoredRun
from turnscope.run.text_rows import TEXT_ROWS


def batches_with_responses(run: StoredRun, only: pl.DataFrame | None = None) -> Iterator[Batch]:
    """As `run.batches`. Responses that came as a frame are gone, and those votes stay bare."""
    files = run.manifest.get("provenance", {}).get("preference", {}).get("responses")
    if not files or run.has(TEXT_ROWS):
        return run.batches(only)
    from turnscope.methods.preference.columns import PROMPT_COLUMNS
    from turnscope.methods.preference.measure import with_text

    responses = _unchanged(run, [Path(file) for file in files])
    return (with_text(batch, responses) for batch in run.batches(only, PROMPT_COLUMNS))


def _unchanged(run: StoredRun, files: Sequence[Path]) -> pl.DataFrame:
    """From where they were, or from a place that --source names, or beside it."""
    from turnscope.methods.preference.responses import digest, read_files

    moved = [Path(place).expanduser() for place in run.moved]
    folders = [place if place.is_dir() else place.parent for place in moved]
    for paths in (files, *([folder / file.name for file in files] for folder in folders)):
        if paths[0].is_file():
            responses = read_files(paths, [])
            if digest(responses) == run.manifest["options"]["preference"]["responses_sha256"]:
                return responses
    raise InputError(
        f"{files[0]}: the responses have moved or changed since the run. Name the folder that "
        "holds the originals with --source."
    )
