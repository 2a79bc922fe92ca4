"""A listening socket whose clients share one thread, so that an idle one costs next to nothing."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1


class AsyncListener:
    """Runs `serve` as a task for each client, and closes the connection when that ends."""

    def __init__(
        self,
        listening: socket.socket,
        serve: Callable[[socket.socket], Coroutine[None, None, None]],
    ) -> None:
        self._socket, self._serve = listening, serve
        self._open = True
        self._tasks: set[asyncio.Task[None]] = set()
        listening.setblocking(False)
        threading.Thread(target=asyncio.run, args=[self._run()], daemon=True).start()

    def close(self) -> None:
        """Take no more clients. Those that are connected are served until they leave."""
        self._open = False
        with suppress(OSError):  # Its thread may have closed it already.
            self._socket.shutdown(socket.SHUT_RDWR)

    async def _run(self) -> None:
        with self._socket:
            while self._open:
                try:
                    await ready(self._socket)
                    self._begin(self._socket.accept()[0])
                except (OSError, MemoryError) as error:
                    if self._open and not isinstance(error, BlockingIOError):
                        log.error("Cannot take a client: %r", error)
                        await asyncio.sleep(_RETRY_SECONDS)
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _begin(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        task = asyncio.create_task(self._serve(connection))
        self._tasks.add(task)
        task.add_done_callback(partial(self._end, connection))

    def _end(self, connection: socket.socket, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        connection.close()
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, OSError):  # A client may leave when it likes.
            log.error("Cannot serve a client, because of a fault in the negotiator", exc_info=error)


async def ready(
    connection: socket.socket, seconds: float | None = None, *, to_send: bool = False
) -> None:
    """Return when the socket can be read, or written, or when the time is up."""
    loop, event, file = asyncio.get_running_loop(), asyncio.Event(), connection.fileno()
    (loop.add_writer if to_send else loop.add_reader)(file, event.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    finally:
        (loop.remove_writer if to_send else loop.remove_reader)(file)
