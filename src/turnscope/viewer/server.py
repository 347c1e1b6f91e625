"""`view`: the application on a loopback port, in a thread of its own."""

from __future__ import annotations

import errno
import html
import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Self

import uvicorn

from turnscope.command import implements
from turnscope.errors import InputError
from turnscope.run.options import Progress
from turnscope.run.result import Result
from turnscope.run.stored import RunOrResult, StoredRun
from turnscope.search.index import clear_index
from turnscope.viewer.app import application
from turnscope.viewer.guard import Guard
from turnscope.viewer.options import USUAL_PORT, VIEW, ViewOptions
from turnscope.viewer.session import Sessions
from turnscope.viewer.warm_up import warm_up

_HOST = "127.0.0.1"
_LONGEST_ADDRESS = 2 << 20  # bytes; a filter may list thousands of pooled groups
_log = logging.getLogger("turnscope")


class Viewer:
    """A running viewer. Whoever has `url` on this machine can read the run's conversations."""

    url: str

    def __init__(self, run: RunOrResult, options: ViewOptions) -> None:
        self._run = run  # a result's rows last only as long as it does
        stored = StoredRun.of(run, options.source)
        listener = _listen(options.port)
        try:
            self._sessions = Sessions(stored)
        except BaseException:
            listener.close()
            raise
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        self.url = f"http://{_HOST}:{port}/?token={token}"
        config = uvicorn.Config(
            Guard(application(self._sessions), token, port),
            log_config=None,
            access_log=False,  # addresses hold the token, and what people search for
            lifespan="off",
            ws="none",
            http="h11",
            proxy_headers=False,
            server_header=False,
            h11_max_incomplete_event_size=_LONGEST_ADDRESS,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self._stop = threading.Event()
        arguments = self._sessions, self._stop
        self._warming = threading.Thread(target=warm_up, args=arguments, daemon=True)
        self._warming.start()

    def wait_for_text(self, progress: Progress | None = None) -> str | None:
        """Until the text can be read and searched. Returns why not, if it cannot."""
        while (indexing := self._sessions.latest.indexing) and not indexing.is_over(0.1):
            if progress:
                progress(*indexing.progress)
        return indexing.problem if indexing else None

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        try:
            while self._thread.is_alive():
                self._thread.join(0.5)
        finally:
            self.close()

    def close(self) -> None:
        self._server.should_exit = True
        self._stop.set()
        self._thread.join()
        self._warming.join()
        self._sessions.latest.close()
        if isinstance(self._run, Result) and not isinstance(self._run.folder, Path):
            clear_index(self._sessions.latest.run.folder)  # nothing could name it later

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Viewer({self.url!r})"

    def _repr_html_(self) -> str:
        return f'<a href="{html.escape(self.url)}" target="_blank">Open the viewer</a>'


@implements(VIEW)
def view(run: RunOrResult | None, options: ViewOptions) -> Viewer | None:
    """`run` is a run folder or a result. It returns at once, and serves until it is closed."""
    if options.clear_index:
        folder = StoredRun.of(run).folder if isinstance(run, Result) else run
        freed = clear_index(None if folder is None else Path(folder).expanduser())
        _log.info(f"Removed {freed / 1e6:,.1f} MB of indexed text from the cache.")
        return None
    if run is None:
        raise InputError("Name the run folder to view, as in: turnscope view turnscope-run")
    viewer = Viewer(run, options)
    if options.browser and _has_desktop():  # some browsers return only when they are closed
        threading.Thread(target=webbrowser.open, args=(viewer.url,), daemon=True).start()
    return viewer


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in the viewer's own terminal."""
    named = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(map(os.environ.get, named))


def _listen(port: int | None) -> socket.socket:
    for candidate in [*range(USUAL_PORT, USUAL_PORT + 20), 0] if port is None else [port]:
        try:
            listener = socket.create_server((_HOST, candidate))
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(
        f"Port {candidate} {cause}. Choose another with --port, or leave that out for a free one."
    )
