"""Serving the live page while the loop runs, at the address that the configuration gives."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from negotiator.errors import NegotiatorError
from negotiator.pools.source import JobRun
from negotiator.service.loop import Loop

if TYPE_CHECKING:
    from negotiator.service.web.pages import Pages
    from negotiator.service.web.server import WebServer


log = logging.getLogger(__name__)

#: How long the page waits for a cycle that may itself be waiting for peers.
_DAEMON_PAGE_SECONDS = 1.0

_Address = tuple[str, int]
_Queue = Callable[[], Iterable[JobRun]]


@contextmanager
def serving(
    loop: Loop, *, as_daemon: bool = False, queue: _Queue | None = None
) -> Iterator[str | None]:
    """Serve at the configured address, and follow a reconfig. Without one, nothing listens.

    It gives the page's first URL, if any. `queue` gives all jobs, where they are known.

    An address that cannot be had at the start is an error. But `as_daemon` it is only logged, as
    the master would restart us again and again, and each reconfig tries it anew.
    """
    web = _Web(loop, as_daemon, queue)
    try:
        web.follow()
    except NegotiatorError as error:
        if not as_daemon:
            raise
        log.error("%s; going on without it until a reconfig", error)
    loop.observers.append(web.follow)
    try:
        yield web.url
    finally:
        loop.observers.remove(web.follow)
        web.close()


class _Web:
    """The server at the present address, and the pages, which outlive a change of address."""

    def __init__(self, loop: Loop, as_daemon: bool, queue: _Queue | None) -> None:
        self._loop, self._as_daemon, self._queue = loop, as_daemon, queue
        # Not the cycle's lock: an edit of the ledger calls `follow`, and must not wait for peers.
        self._lock = threading.RLock()
        #: Where the configuration last said to listen, and where we do.
        self._wanted: _Address | None = None
        self._address: _Address | None = None
        self._configuration = loop.configuration
        self._server: WebServer | None = None
        self._pages: Pages | None = None

    @property
    def url(self) -> str | None:
        """Where the page is, while it is served."""
        return self._server.url if self._server else None

    def follow(self) -> None:
        """Count a new cycle, and move to another address if the configuration has one."""
        with self._lock:
            configuration = self._loop.configuration
            address = configuration.service.http_address
            try_again = self._as_daemon and configuration is not self._configuration
            self._configuration = configuration
            if address != self._wanted or (try_again and address != self._address):
                # Noted first, so that an address that cannot be had is reported only once.
                self._wanted = address
                self._move(address)
            if self._pages:
                self._pages.observe()

    def _move(self, address: _Address | None) -> None:
        """Listen elsewhere, or raise and stay. The old address goes first, as they may overlap."""
        old = self._address
        self.close()
        try:
            if address:
                self._listen(address)
        except NegotiatorError:
            if old:
                self._listen(old)
            raise

    def _listen(self, address: _Address) -> None:
        from negotiator.service.web.pages import Pages
        from negotiator.service.web.server import WebServer

        patience = _DAEMON_PAGE_SECONDS if self._as_daemon else None
        self._pages = self._pages or Pages(self._loop, patience, self._queue)
        self._server, self._address = WebServer(address, self._pages.answer), address

    def close(self) -> None:
        """Stop listening."""
        with self._lock:
            if self._server:
                self._server.close()
                self._server = self._address = None
