"""A run folder in S3-compatible storage. It is built on the driver, then put in place."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from turnscope.corpus.private import cache_folder
from turnscope.corpus.sources.remote import RemotePath
from turnscope.errors import InputError, TurnscopeError
from turnscope.run.folder import MANIFEST, is_inside, parse_manifest, refusal

_PARTIAL = ".partial"
# Lists what is ours while no manifest does, for the run after one that was cut off.
_JOURNAL = f"{_PARTIAL}/journal.json"


def workshop(target: RemotePath) -> Path:
    """The local folder to build in: the same each time, so that a killed run resumes."""
    return cache_folder() / "uploads" / hashlib.sha256(str(target).encode()).hexdigest()[:16]


def check_target(target: RemotePath, names: list[str]) -> list[str]:
    """The objects there that earlier runs wrote. Refuses to replace any other."""
    present = target.below()
    owned: list[str] = json.loads(_read(target / _JOURNAL)) if _JOURNAL in present else []
    if MANIFEST in present and (manifest := parse_manifest(_read(target / MANIFEST), target)):
        owned = [MANIFEST, *manifest.get("files", []), *owned]
    if foreign := sorted(set(names) & set(present) - set(owned)):
        raise InputError(refusal(target / foreign[0]))
    return [name for name in dict.fromkeys(owned) if name in present and is_inside(name)]


def probe(target: RemotePath) -> None:
    """Fail before the work, not after it, if the place is taken or cannot be written to."""
    try:
        _write_journal(target, check_target(target, [MANIFEST, "summary.json"]))
    except OSError as error:
        raise InputError(f"{target}: cannot be written to ({error.strerror}).") from None
    trial = target / _PARTIAL / "probe"
    try:
        with target.storage() as storage:
            _writer(storage, trial).close()
            storage.delete_file(trial.key)
    except OSError as error:
        raise InputError(
            f"{target}: objects there cannot be deleted ({error.strerror}). A run is put in place "
            "by copying and deleting, so it needs s3:DeleteObject. Or write it to a local folder."
        ) from None


def upload(folder: Path, names: list[str], target: RemotePath) -> None:
    """All is sent before the earlier run is touched. Its manifest goes first, ours comes last."""
    incoming, staged = [*names, MANIFEST], target / _PARTIAL / "new"
    outgoing = check_target(target, incoming)
    with target.storage() as storage:
        for name in incoming:
            with (folder / name).open("rb") as source, _writer(storage, staged / name) as sink:
                shutil.copyfileobj(source, sink, 1 << 23)
    _write_journal(target, [*outgoing, *names])
    try:
        with target.storage() as storage:
            for name in outgoing:
                storage.delete_file((target / name).key)
            for name in incoming:
                storage.copy_file((staged / name).key, (target / name).key)
            storage.delete_dir((target / _PARTIAL).key)
    except OSError as error:  # objects cannot be renamed, so there is no way back
        raise TurnscopeError(
            f"{target}: the results could not all be put in place ({error.strerror}). "
            "The same command finishes this run."
        ) from None


def _write_journal(target: RemotePath, names: list[str]) -> None:
    with target.storage() as storage, _writer(storage, target / _JOURNAL) as sink:
        sink.write(json.dumps([name for name in names if name != MANIFEST]).encode())


def _writer(storage: Any, path: RemotePath) -> Any:
    return storage.open_output_stream(path.key, compression=None)


def _read(path: RemotePath) -> bytes:
    with path.open() as file:
        return file.read()
