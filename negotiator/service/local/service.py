"""The service of one machine: its store, pool, loop and control socket, put together."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from negotiator.errors import Location, NegotiatorError
from negotiator.pools.local.jobs import alike
from negotiator.pools.local.machine import Machine
from negotiator.pools.local.pool import LocalPool
from negotiator.pools.source import JobRun
from negotiator.service.local.attachments import Attachments
from negotiator.service.local.configuring import (
    configuration_warnings,
    read_configuration,
    reconfigure,
)
from negotiator.service.local.control import ClientSession, ControlSocket
from negotiator.service.local.handlers import dispatch
from negotiator.service.local.handlers.call import Call
from negotiator.service.local.home import Options, is_still, locked, why_none_runs
from negotiator.service.local.last_start import LastStart
from negotiator.service.local.slurm_commands import write_commands
from negotiator.service.log_format import LogFormat
from negotiator.service.loop import Loop
from negotiator.service.web.serving import serving
from negotiator.store.database import Store

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 10 * 2**20
_HOME_CHECK_SECONDS = 1.0


class Service:
    """The store, pool and loop of one home, opened together. `cleanup` closes them."""

    def __init__(self, options: Options, cleanup: ExitStack) -> None:
        self.home = home = options.home
        #: Where its page was first served, if anywhere.
        self.url: str | None = None
        machine = Machine.detect(home.folder)
        # A bad configuration must leave no new store, since that is what makes a pool exist.
        store = cache(lambda: cleanup.enter_context(closing(Store(home.store))))
        self._last = LastStart.load(store(), home) if home.store.exists() else LastStart()
        self._given, self._options = options, self._last.resumed(options)
        load = partial(read_configuration, self._options, machine)
        configuration = load()
        self.store = store()
        try:
            write_commands(home.slurm_commands, home.folder)
        except (NegotiatorError, OSError) as error:  # A full disk must not keep the service down.
            log.error("Cannot write srun and the other commands for scripts: %s", error)
        folders = home.runs, home.execute, home.slurm_commands
        self.pool = LocalPool(self.store, *folders, machine, configuration, shared=home.is_shared)
        cleanup.callback(self.pool.close)
        self.pool.devices.barred = home.why_no_gpus
        self.loop = Loop(
            self.pool,
            self.store,
            configuration,
            load,
            lock=self.pool.lock,
            clock=self.pool.clock,
            prepare_shift=self.pool.prepare_shift,
        )
        if self.loop.ledger.updated is None:
            # Usage is charged from the ledger's time, which must be on disk before any job starts.
            self.loop.edit_ledger(lambda ledger: ledger)
        self.pool.on_change = self.loop.wake
        self.attachments = Attachments(self.pool)
        cleanup.callback(self.attachments.close)
        self.pool.open()

    def note_start(self) -> list[str]:
        """Store what the service has started with, and say how that follows the last start."""
        present = LastStart.of(self._options, self.loop.configuration.path)
        said = self._last.remarks(self._given, present)
        try:
            present.save(self.store)
        except NegotiatorError as error:  # A full disk must not keep the service down.
            if present != self._last:
                said.append(f"the next start will not know this one's options: {error}")
        return said

    def job_runs(self) -> Iterator[JobRun]:
        """Yield the whole queue for the page, with the pool's lock held."""
        from negotiator.analysis.job_list import LISTED_ATTRIBUTES

        for run in alike(self.pool.queue, set(map(str.lower, LISTED_ATTRIBUTES))):
            yield JobRun(run[0].ad(), [job.id.proc for job in run])

    def answer(self, session: ClientSession, name: str, arguments: dict[str, Any]) -> object:
        """Run the handler of one request, and return its reply."""
        call = Call(session, self._options, self.store, self.pool, self.loop, self.attachments)
        return dispatch(call, name, arguments)


@contextmanager
def open_service(options: Options) -> Iterator[Service]:
    """Give a service that answers clients. It runs no cycle of its own until `loop.run`."""
    home = options.home
    with ExitStack() as last, ExitStack() as cleanup:
        home.folder.mkdir(0o755 if os.geteuid() == 0 else 0o700, parents=True, exist_ok=True)
        cleanup.enter_context(locked(home))
        if home.successor.exists():
            raise NegotiatorError(why_none_runs([home]))
        cleanup.enter_context(_logging_to(RotatingFileHandler(home.log, "a", MAX_LOG_BYTES, 1)))
        service = Service(options, cleanup)
        service.url = cleanup.enter_context(serving(service.loop, queue=service.job_runs))
        control = ControlSocket(home, service.answer)
        cleanup.callback(control.stop_listening)
        # A client that asked for the stop takes its hang-up to mean that the home is free.
        last.callback(control.hang_up)
        yield service


def serve(options: Options, ready: Callable[[dict[str, Any]], None]) -> None:
    """Run the service until it is stopped. `ready` is told when it answers clients."""
    with open_service(options) as service:
        loop = service.loop

        def reconfig() -> None:
            # The loop has logged the cause.
            with suppress(NegotiatorError):
                reconfigure(service.pool, loop)

        signal.signal(signal.SIGHUP, lambda number, frame: loop.call_soon(reconfig))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, frame: loop.stop())
        warnings = configuration_warnings(loop.configuration, service.pool)
        warnings += service.note_start()
        log.info("The service starts as process %d", os.getpid())
        for warning in warnings:
            log.warning("%s", warning)
        with _stopping_without_home(service):
            news = {"pid": os.getpid(), "home": str(service.home.folder), "url": service.url}
            ready(news | {"warnings": warnings})
            loop.run()
        log.info("The service stops; running jobs carry on")


@contextmanager
def _stopping_without_home(service: Service) -> Iterator[None]:
    """Stop the loop if the home's files are deleted, since a second service could then start."""
    home, stopped = service.home, threading.Event()
    files = {path: path.stat() for path in (home.lock, home.store, home.socket)}
    gone: list[Path] = []

    def watch() -> None:
        while not gone and not stopped.wait(_HOME_CHECK_SECONDS):
            with suppress(OSError):
                gone.extend([path for path, file in files.items() if not is_still(path, file)])
        service.loop.stop()

    threading.Thread(target=watch, name="home", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
    if gone:
        cause = (
            "it was deleted, emptied or replaced, so the service has stopped; running jobs carry on"
        )
        log.error("%s: %s", gone[0], cause)
        raise NegotiatorError(cause, Location(str(gone[0])))


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("negotiator")
    logger.setLevel(logging.INFO)
    handler.setFormatter(LogFormat())
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        # On a full disk, its last lines cannot be written.
        with suppress(OSError):
            handler.close()
