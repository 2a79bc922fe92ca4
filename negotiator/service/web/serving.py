"""Serving the live page while the loop runs, at the address that the configuration gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from negotiator.service.loop import Loop

if TYPE_CHECKING:
    from negotiator.service.web.pages import Site
    from negotiator.service.web.server import WebServer


@contextmanager
def serving(loop: Loop) -> Iterator[None]:
    """Listen at once, or raise. Without an address nothing listens, until a reconfig gives one."""
    web = _Web(loop)
    web.follow()
    loop.observers.append(web.follow)
    try:
        yield
    finally:
        loop.observers.remove(web.follow)
        web.close()


class _Web:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._address: tuple[str, int] | None = None
        self._server: WebServer | None = None
        self._site: Site | None = None

    def follow(self) -> None:
        """Take note of a cycle, or of another address."""
        with self._loop.cycle_lock:
            address = self._loop.configuration.service.http_address
            if address != self._address:
                # Noted first, so that an address that cannot be had is reported only once.
                self._address = address
                self.close()
                if address:
                    self._listen(address)
            if self._site:
                self._site.observe()

    def _listen(self, address: tuple[str, int]) -> None:
        from negotiator.service.web.pages import Site
        from negotiator.service.web.server import WebServer

        self._site = self._site or Site(self._loop)
        self._server = WebServer(address, self._site.answer)

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
