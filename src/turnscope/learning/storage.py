"""A detector on disk: JSON and plain arrays, so that loading one never runs its author's code."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from polars.exceptions import ColumnNotFoundError

from turnscope.errors import InputError

# What `harms train` fits reads replies in context. What `train` and the viewer fit reads any turn.
HARMS, TURNS = "turnscope-detector", "turnscope-measure"
FORMAT_VERSION = 1  # of both
SETTINGS, WEIGHTS, CARD = "detector.json", "weights.npz", "card.md"

Arrays = Mapping[str, NDArray[Any]]


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would overwrite something other than a detector."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A detector is saved as a folder: name another.")
    taken = [name for name in (SETTINGS, WEIGHTS, CARD) if (folder / name).exists()]
    if taken and _settings(folder) is None:
        raise InputError(f"{folder / taken[0]} is not part of a detector. Name another folder.")


def write(
    folder: Path, settings: Mapping[str, Any], arrays: Arrays, card: str, kind: str = HARMS
) -> None:
    check_destination(folder)
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    digest = hashlib.sha256(archive.getvalue()).hexdigest()
    header = {"format": kind, "format_version": FORMAT_VERSION, "weights_sha256": digest}
    text = json.dumps({**header, **settings}, indent=1, allow_nan=False) + "\n"
    contents = {SETTINGS: text.encode(), WEIGHTS: archive.getvalue(), CARD: card.encode()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # All are written before any is moved, so a full disk leaves the earlier detector whole.
        for name, content in contents.items():
            (folder / f".{name}.partial").write_bytes(content)
        for name in contents:
            (folder / f".{name}.partial").replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot save the detector: {error.strerror}.") from error


def kind_of(folder: Path) -> str | None:
    return (_settings(folder) or {}).get("format")


def folder_of(path: str | os.PathLike[str]) -> Path:
    """A detector's folder, also where one of its files was named."""
    folder = Path(path).expanduser()
    return folder.parent if folder.name in (SETTINGS, WEIGHTS) and folder.is_file() else folder


def read(folder: Path) -> tuple[dict[str, Any], Arrays]:
    if (settings := _settings(folder)) is None:
        raise InputError(
            f"{folder} is not a detector: it has no readable {SETTINGS}. "
            "Name the folder that `turnscope train` or `turnscope harms train` wrote."
        )
    if (version := settings.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{folder / SETTINGS} has format_version {version!r}, and this turnscope reads "
            f"{FORMAT_VERSION}. Upgrade turnscope, or train the detector again."
        )
    try:
        content = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != settings.get("weights_sha256"):
            raise ValueError(f"its checksum is not the one in {SETTINGS}")
        return settings, dict(np.load(io.BytesIO(content), allow_pickle=False))
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder / WEIGHTS} cannot be used: {error}. Copy or train the detector again."
        ) from error


@contextmanager
def refusing_damage(folder: Path) -> Iterator[None]:
    """Around the building of a model from what `read` gave, and a first trial of it."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ColumnNotFoundError) as error:
        raise InputError(
            f"{folder}: the detector is damaged ({error!r}). Copy or train it again."
        ) from error


def flatten(tree: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of nested dataclasses, under dotted names."""
    for field in fields(tree):
        value = getattr(tree, field.name)
        if is_dataclass(value):
            yield from flatten(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def rebuild(shape: Any, arrays: Arrays, prefix: str = "") -> Any:
    """The dataclass `shape`, from what `flatten` gave."""
    if not is_dataclass(shape):
        return arrays[prefix.removesuffix(".")]
    return shape(*(rebuild(f.type, arrays, f"{prefix}{f.name}.") for f in fields(shape)))  # type: ignore[operator]


def _settings(folder: Path) -> dict[str, Any] | None:
    try:
        settings = json.loads((folder / SETTINGS).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    is_ours = isinstance(settings, dict) and settings.get("format") in (HARMS, TURNS)
    return settings if is_ours else None
