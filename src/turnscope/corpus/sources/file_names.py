"""Which of the files in a folder, an archive or a repository may be logs, going by their names."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from turnscope.corpus.sources.files import plain_stem, plain_suffix
from turnscope.errors import InputError

TABLE_SUFFIXES = (
    *(".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".csv", ".tsv"),
    *(".xlsx", ".xlsm", ".arrow", ".arrows", ".feather", ".ipc"),
)
TEXT_SUFFIXES = (".txt", ".log", ".md")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".eval")
KINDS = "Parquet, JSON, CSV, Excel, Arrow or text"

_PAPERWORK = re.compile(r"readme|licen[cs]e|notice|changelog|citation|requirements", re.IGNORECASE)
# What the `datasets` library keeps beside its tables.
_BOOKKEEPING = re.compile(r"(dataset_(infos?|dict)|state)\.json|cache-\w+\.arrow")
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_OF_AN_ACCOUNT = ("user.json", "users.json", "chat.html", "projects.json", "message_feedback.json")
# An Inspect log has a file for each sample, and these beside them.
_SAMPLE = re.compile(r"(^|/)samples/[^/]+_epoch_\d+\.json$")
_OF_AN_EVAL = re.compile(r"(^|/)(_journal/|(header|summaries|reductions|results|start)\.json$)")
_SAMPLE_KEY = ".key.json"
_SPLIT_SPELLINGS = (
    ("train", "training"),
    ("validation", "valid", "val", "dev"),
    ("test", "testing", "eval", "evaluation"),
)


def is_hidden(name: str) -> bool:
    """Also the lock file of an open workbook, and what macOS adds to a zip."""
    return name.startswith((".", "~$", "__MACOSX")) and name not in (".", "..")


def likely_logs(names: Iterable[str], read: Callable[[str], bytes] | None = None) -> list[str]:
    """`names` are all the files under one root, with / between folders. `read` fetches one."""
    paths = {name: PurePosixPath(name) for name in names}
    present = set(paths.values())
    exports = {
        path.parent
        for path in present
        if _CONVERSATIONS.fullmatch(path.name)
        and any(path.with_name(name) in present for name in _OF_AN_ACCOUNT)
    }
    ours = set(_files_of_runs(present, read)) if read else set()
    evals = {path.parents[1] for path in present if _SAMPLE.search(path.as_posix())}

    def is_likely(path: PurePosixPath) -> bool:
        if any(map(is_hidden, path.parts)) or path in ours:
            return False
        if exports and not exports.isdisjoint(path.parents):  # the rest is settings and uploads
            return bool(_CONVERSATIONS.fullmatch(path.name))
        if evals and not evals.isdisjoint(path.parents) and _OF_AN_EVAL.search(path.as_posix()):
            return False
        if (suffix := plain_suffix(path)) in TEXT_SUFFIXES:
            return not _PAPERWORK.fullmatch(plain_stem(path))
        is_data = suffix in (*TABLE_SUFFIXES, *ARCHIVE_SUFFIXES)
        return is_data and not _BOOKKEEPING.fullmatch(path.name)

    return [name for name, path in paths.items() if is_likely(path)]


def in_split(names: Iterable[str], split: str) -> list[str]:
    """Those named for the split: train/a.csv or train-00001.parquet, or else chats_train.json."""
    spellings = next((usual for usual in _SPLIT_SPELLINGS if split in usual), (split,))
    names, word = list(names), "|".join(map(re.escape, spellings))
    for pattern in (rf"(^|/)({word})(/|-\d|\.)", rf"(^|[/_. -])({word})([/_. \d-])"):
        if matching := [name for name in names if re.search(pattern, name)]:
            return matching
    return []


def _files_of_runs(
    present: set[PurePosixPath], read: Callable[[str], bytes]
) -> Iterator[PurePosixPath]:
    """What turnscope wrote: the files that a manifest lists, and its label sheets."""
    for path in (path for path in present if path.name == "manifest.json"):
        try:
            manifest = json.loads(read(path.as_posix()))
        except (ValueError, RecursionError, OSError, InputError):
            continue
        if not isinstance(manifest, dict) or manifest.get("tool") != "turnscope":
            continue
        yield path
        listed = manifest.get("files")
        yield from (
            path.parent / str(name) for name in (listed if isinstance(listed, list) else ())
        )
        labels = [other for other in present if other.parent == path.parent / "labels"]
        keys = (key.name for key in labels if key.name.endswith(_SAMPLE_KEY))
        samples = tuple(key.removesuffix(_SAMPLE_KEY) for key in keys)
        yield from (sheet for sheet in labels if sheet.name.startswith(samples))


def matches_glob(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """For names that are not on this machine, cut at their slashes. Only ** crosses folders."""
    if not pattern:
        return not parts
    if pattern[0] == "**":
        return any(matches_glob(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    return (
        bool(parts) and fnmatchcase(parts[0], pattern[0]) and matches_glob(parts[1:], pattern[1:])
    )
