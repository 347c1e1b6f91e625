"""Data sets on the Hugging Face hub: hf://datasets/OWNER/NAME[@REVISION][/PATH]."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from turnscope.corpus.sources.file_names import KINDS, in_split, likely_logs, matches_glob
from turnscope.corpus.sources.files import File, Stat
from turnscope.errors import InputError, TurnscopeError

SCHEME = "hf://"
_URL = re.compile(
    r"hf://datasets/(?P<repo>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/convert/\w+|refs/pr/\d+|[^/]+))?(?:/(?P<inner>.*))?"
)
_BLOCK = 1 << 20
_HTTP_LIBRARIES = ("requests", "httpx", "httpx2")  # of the hub's client: before 1.0, in 1 and in 2


class HubError(InputError):
    """The hub will not give out a data set, which no other file of it can mend."""


def is_hub(place: object) -> bool:
    return isinstance(place, str) and place.startswith(SCHEME)


def hub_name(url: str) -> str:
    return _parse(url)[0].partition("/")[2]


@dataclass(frozen=True)
class HubPath:
    """A file at one commit. It is fetched when it is first opened, on whichever machine."""

    repo: str
    commit: str
    inner: str
    size: int = 0
    sha256: str | None = None  # the hub lists it for large files
    partly: bool = False  # fetch the ranges that are read, not the whole file
    token: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, url: str, size: int, sha256: str | None) -> HubPath:
        """A file that a run has read. A commit never changes, so neither has the file."""
        repo, commit, inner = _parse(url)
        return cls(repo, commit or "", inner, size, sha256, partly=True)

    def __str__(self) -> str:
        return f"{SCHEME}datasets/{self.repo}@{self.commit}/{self.inner}"

    @property
    def name(self) -> str:
        return PurePosixPath(self.inner).name

    def with_name(self, name: str) -> HubPath:
        inner = str(PurePosixPath(self.inner).with_name(name))
        return replace(self, inner=inner, size=0, sha256=None, partly=False)

    def resolve(self) -> HubPath:
        return self

    def is_file(self) -> bool:
        if self.size or self._cached():
            return True
        with _client(self.repo) as hub:
            return bool(hub.HfApi().file_exists(self.repo, self.inner, **self._access))

    def stat(self) -> Stat:
        return Stat(self.size, 0)

    def open(self, mode: str = "rb") -> BinaryIO:
        local = self._local()
        return local.open("rb") if local else io.BufferedReader(_Ranges(self))

    def open_native(self) -> pa.NativeFile:
        local = self._local()
        return pa.OSFile(str(local)) if local else pa.PythonFile(self.open(), "r")

    @property
    def _access(self) -> dict[str, Any]:
        return {"repo_type": "dataset", "revision": self.commit, "token": self.token}

    def _cached(self) -> Path | None:
        with _client(self.repo) as hub:
            path = hub.try_to_load_from_cache(self.repo, self.inner, None, self.commit, "dataset")
        return Path(path) if isinstance(path, str) else None

    def _local(self) -> Path | None:
        # Without a listed digest the file is small, and is needed whole to make one.
        if (cached := self._cached()) or (self.partly and self.sha256):
            return cached
        with _client(self.repo) as hub:
            return Path(hub.hf_hub_download(self.repo, self.inner, **self._access))


class _Ranges(io.RawIOBase):
    def __init__(self, path: HubPath) -> None:
        self._path, self._position = path, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._path.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._path.size:
            return 0
        number, start = divmod(self._position, _BLOCK)
        data = _block(self._path, number)[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@lru_cache(maxsize=32)  # a file's start and footer are read several times over
def _block(path: HubPath, number: int) -> bytes:
    start, end = number * _BLOCK, min((number + 1) * _BLOCK, path.size)
    with _client(path.repo) as hub:
        url = hub.hf_hub_url(path.repo, path.inner, repo_type="dataset", revision=path.commit)
        headers = hub.utils.build_hf_headers(token=path.token)
        headers |= {"range": f"bytes={start}-{end - 1}", "accept-encoding": "identity"}
        timeout = hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        response = hub.utils.http_backoff("GET", url, headers=headers, timeout=timeout)
        hub.utils.hf_raise_for_status(response)
    if len(response.content) != end - start:
        raise TurnscopeError(f"{path}: the server does not send parts of files. Leave out --limit.")
    return bytes(response.content)


def find_on_hub(url: str, options: Mapping[str, Any]) -> tuple[list[HubPath], bool]:
    """The files that a URL stands for, and whether it named one outright."""
    repo, revision, inner = _parse(url)
    revision, token = revision or options.get("revision"), options.get("token")
    with _client(repo) as hub:
        api = hub.HfApi(token=token)
        info = api.dataset_info(repo, revision=revision, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        tree = api.list_repo_tree(repo, repo_type="dataset", revision=info.sha, recursive=True)
        entries = {entry.path: entry for entry in tree if isinstance(entry, hub.hf_api.RepoFile)}
    configs = info.card_data.to_dict().get("configs") if info.card_data else None

    def read(name: str) -> bytes:
        return File(name, HubPath(repo, info.sha, name, token=token)).start()

    names = [inner]
    if inner not in entries:
        names = _choose(url, likely_logs(entries, read), inner, configs, options)
    partly = bool(options.get("limit"))
    paths = [
        HubPath(repo, info.sha, e.path, e.size, e.lfs.sha256 if e.lfs else None, partly, token)
        for e in map(entries.__getitem__, names)
    ]
    return paths, inner in entries


def _parse(url: str) -> tuple[str, str | None, str]:
    if not (match := _URL.fullmatch(url)):
        raise InputError(f"{url}: write a data set as hf://datasets/OWNER/NAME[@REVISION][/PATH].")
    revision = match["revision"] and unquote(match["revision"])
    return match["repo"], revision, (match["inner"] or "").strip("/")


def _choose(
    url: str, names: list[str], inner: str, configs: Any, options: Mapping[str, Any]
) -> list[str]:
    """By the URL's path, or else by the subsets on the data set's card, or else by name."""
    subset, split = options.get("subset"), options.get("split")
    if inner:
        names = _matching(names, [inner])
    elif isinstance(configs, list) and configs:
        config = _config(url, configs, subset)
        names, subset = _matching(names, [config.get("data_dir") or "*"]), None
        if splits := _splits(config):
            if split and split not in splits:
                raise InputError(f'{url}: has no split "{split}". Use one of: {", ".join(splits)}.')
            patterns = splits[split] if split else [p for own in splits.values() for p in own]
            names, split = _matching(names, patterns), None
    if subset and not (names := [name for name in names if subset in name.split("/")[:-1]]):
        raise InputError(f'{url}: has no subset or folder "{subset}".')
    if split and names and not (names := in_split(names, split)):
        raise InputError(f'{url}: no file is named for the split "{split}". Leave out --split.')
    if not names:
        raise InputError(f"{url}: holds no {KINDS} file there.")
    return names


def _config(url: str, configs: list[dict[str, Any]], subset: str | None) -> dict[str, Any]:
    named = {str(config.get("config_name", "default")): config for config in configs}
    usual = [name for name, config in named.items() if config.get("default") or len(named) == 1]
    chosen = subset or next(iter(usual), "default")
    if chosen not in named:
        cause = f'has no subset "{subset}"' if subset else "has several subsets"
        raise InputError(f"{url}: {cause}. Choose with --subset: {', '.join(named)}.")
    return named[chosen]


def _splits(config: dict[str, Any]) -> dict[str, list[str]]:
    """A card lists paths by split, or bare paths, which are the training split."""
    splits: dict[str, list[str]] = {}
    for entry in _listed(config.get("data_files")):
        own = entry if isinstance(entry, dict) else {"split": "train", "path": entry}
        paths = (PurePosixPath(config.get("data_dir") or "", p) for p in _listed(own.get("path")))
        splits.setdefault(str(own.get("split")), []).extend(map(str, paths))
    return splits


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _matching(names: list[str], patterns: list[str]) -> list[str]:
    """A pattern is a file, a folder or a glob."""
    cut = [[*PurePosixPath(pattern).parts, "**"] for pattern in patterns]
    return [name for name in names if any(matches_glob(name.split("/"), parts) for parts in cut)]


def quiet_hub() -> Any:
    """huggingface_hub with its telemetry off."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was imported before
    return huggingface_hub


@contextmanager
def _client(repo: str) -> Iterator[Any]:
    """The hub's client, with its failures in our words."""
    hub = quiet_hub()
    from huggingface_hub import constants, errors

    url = f"{SCHEME}datasets/{repo}"
    log_in = "set HF_TOKEN or run `hf auth login`"
    try:
        try:
            yield hub
        except errors.LocalEntryNotFoundError as error:
            # A download that is refused raises this too, as if there had been no answer.
            if isinstance(error.__cause__, errors.HfHubHTTPError):
                raise error.__cause__ from None
            raise
    except errors.GatedRepoError:
        page = f"{constants.ENDPOINT}/datasets/{repo}"
        raise HubError(f"{url}: is gated. Accept its terms at {page}, then {log_in}.") from None
    except errors.RepositoryNotFoundError:
        raise HubError(f"{url}: no such data set. If it is private, {log_in}.") from None
    except errors.RevisionNotFoundError:
        raise HubError(f"{url}: has no such revision. Name a branch, tag or commit.") from None
    except errors.HFValidationError as error:
        raise HubError(f"{url}: {error}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403):
            raise HubError(
                f"{url}: the hub refused access (status {status}). The token may lack the right to "
                f"read this data set. To use another, {log_in}."
            ) from None
        raise TurnscopeError(f"{url}: the hub answered with status {status}.") from None
    except Exception as error:
        is_offline = isinstance(error, errors.OfflineModeIsEnabled | errors.LocalEntryNotFoundError)
        if not (is_offline or type(error).__module__.startswith(_HTTP_LIBRARIES)):
            raise
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "there is no answer"
        raise TurnscopeError(
            f"{url}: the hub cannot be reached: {cause}. To work offline, fetch the files with "
            f"`hf download --repo-type dataset {repo} --local-dir FOLDER` and name that folder."
        ) from None
