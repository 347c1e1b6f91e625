"""The run that is being viewed, kept true to its folder and its inputs."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from turnscope.errors import InputError, NotApplicableError, TurnscopeError
from turnscope.report.page import Report
from turnscope.report.selection import Selection
from turnscope.run.folder import MANIFEST, read_manifest
from turnscope.run.stored import StoredRun
from turnscope.search.catalogue import Catalogue
from turnscope.search.finder import Finder
from turnscope.search.index import Index, stamps

if TYPE_CHECKING:
    from turnscope.checking.labelling import Labelling

_PATIENCE = 1.5  # seconds that a page waits for the index before it shows progress
_NEWS = 60  # seconds for which pages say that the run was replaced
_RETRY = 10  # seconds until a failure that is not the inputs' is tried again
_NO_LOGS = "This run read no logs, so it has no conversations."


class NotYetError(TurnscopeError):
    """The same request will work in a moment."""


class NoTextError(TurnscopeError):
    """The conversations' text cannot be had. Their numbers can."""


class _StoppedError(Exception):
    pass


class Indexing:
    """The index of the text, opened or built in the background."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.index: Index | None = None
        self.problem: str | None = None
        self.retry_at = float("inf")
        self.progress: tuple[str, float, float | None] = ("Opening the index", 0, None)
        self.stamps, self.started = stamps(catalogue.run), time.monotonic()
        self._over, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._open, args=(catalogue,), daemon=True)
        self._thread.start()

    def is_over(self, wait: float = 0) -> bool:
        return self._over.wait(max(wait, 0))

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(10)

    def _report(self, task: str, done: float, total: float | None) -> None:
        if self._stop.is_set():
            raise _StoppedError
        self.progress = task, done, total

    def _open(self, catalogue: Catalogue) -> None:
        try:
            self.index = Index.open(catalogue, self._report)
        except _StoppedError:
            self.problem = "The viewer is stopping."
        except Exception as error:  # it has to reach the page, whatever it is
            self.problem = str(error) or type(error).__name__
            if not isinstance(error, InputError):
                self.retry_at = time.monotonic() + _RETRY + 10 * (time.monotonic() - self.started)
        finally:
            self._over.set()


class Session:
    """One run, as it was when it was opened."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.lengths: dict[Selection, int] = {}  # of the lists that the overview leads to
        self._samples: dict[str, Labelling] = {}
        self.pool: pl.DataFrame | None = None  # turns from which a taught detector picks
        self.indexing: Indexing | None = None
        self._catalogue: Catalogue | None = None
        with suppress(NotApplicableError):
            self._catalogue = Catalogue(run)
        self._next_check = 0.0
        self._start()

    @property
    def has_conversations(self) -> bool:
        return self._catalogue is not None

    @property
    def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            raise InputError(_NO_LOGS)
        return self._catalogue

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.catalogue, self.texts)

    @cached_property
    def report(self) -> Report:
        return self.run.report()

    def sample(self, name: str) -> Labelling:
        from turnscope.checking.labelling import Labelling  # too heavy for the first screen

        if name not in self._samples:
            self._samples[name] = Labelling.open(self.run, name)
        return self._samples[name]

    def texts(self) -> Index:
        if (indexing := self.indexing) is None:
            raise InputError(_NO_LOGS)
        if not indexing.is_over(indexing.started + _PATIENCE - time.monotonic()):
            raise NotYetError("The text is still being indexed. This page follows when it is.")
        if indexing.index is None:
            raise NoTextError(indexing.problem or "")
        return indexing.index

    def check_inputs(self) -> None:
        """Begin again if an input was touched, or is back; and now and then after a full disk."""
        indexing, began = self.indexing, time.monotonic()
        if indexing is None or not indexing.is_over() or began < self._next_check:
            return
        is_touched = stamps(self.run) != indexing.stamps
        took = time.monotonic() - began
        self._next_check = began + (20 * took if took > 0.01 else 0)  # for thousands of files
        if is_touched or began > indexing.retry_at:
            self.__dict__.pop("finder", None)  # with the searches that it remembers
            self._start()

    def close(self) -> None:
        if self.indexing:
            self.indexing.stop()

    def _start(self) -> None:
        if self._catalogue is not None:
            self.indexing = Indexing(self._catalogue)


class Sessions:
    """Gives the session of whichever run the folder now holds."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._lock = replace(run, folder=run.folder.absolute()), threading.Lock()
        self._stamp, self._replaced = self._manifest_stamp(), float("-inf")
        self.latest = Session(self._run)
        self.asking, self.asked = 0, time.monotonic()  # requests under way; when one last ended

    @property
    def was_just_replaced(self) -> bool:
        return time.monotonic() - self._replaced < _NEWS

    def current(self) -> Session:
        with self._lock:
            if (stamp := self._manifest_stamp()) != self._stamp:
                self._reopen()
                self._stamp = stamp
            self.latest.check_inputs()
            return self.latest

    def has_changed(self, session: Session | None) -> bool:
        """Whether the folder holds another run by now, or none."""
        if session is not self.latest:
            return True
        if self._manifest_stamp() == self._stamp:
            return False
        manifest = read_manifest(self._run.folder) or {}
        return bool(manifest.get("created") != session.run.manifest["created"])

    def _reopen(self) -> None:
        manifest, earlier = read_manifest(self._run.folder), self.latest
        if manifest is None:
            raise NotYetError(
                f"{self._run.folder} holds no finished run: it is being replaced, or has moved. "
                "This page follows when it is back. Saved labels are kept."
            )
        if manifest["created"] == earlier.run.manifest["created"]:  # `validate` added to it
            earlier.run = replace(earlier.run, manifest=manifest)
            earlier.__dict__.pop("report", None)
            return
        earlier.close()
        self.latest = Session(replace(self._run, manifest=manifest, held=None))
        self._replaced = time.monotonic()

    def _manifest_stamp(self) -> tuple[int, ...] | None:
        try:
            status = (self._run.folder / MANIFEST).stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
