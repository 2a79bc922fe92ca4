"""`negotiator-daemon`: the service loop on an HTCondor pool, with the duties of a daemon there.

The loop runs in the main thread. Others serve commands, publish our ads, wait for signals and
send the master keep-alives, so that none of those waits for a cycle.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from negotiator.analysis.readiness import assess
from negotiator.config.configuration import Configuration
from negotiator.config.coverage import NOT_ACTED_ON
from negotiator.config.dynamic import DynamicSettings
from negotiator.config.knobs import Knobs
from negotiator.config.load import load_config, read_knobs
from negotiator.errors import NegotiatorError
from negotiator.files import unreadable
from negotiator.htcondor.listener import Listener
from negotiator.htcondor.master import Master
from negotiator.htcondor.security.server import Authenticator
from negotiator.htcondor.site import Site, negotiator_name
from negotiator.htcondor.wire.codes import CONDOR_VERSION
from negotiator.matchmaker.cache import Cache
from negotiator.policy.rules import HTCONDOR
from negotiator.pools.htcondor.pool import HTCondorPool
from negotiator.pools.htcondor.snapshot import advertised_submitters
from negotiator.service.daemon.accounts import LogKeeper
from negotiator.service.daemon.ads import CONDOR_PLATFORM, Advertiser
from negotiator.service.daemon.arguments import Arguments, pid_file, stop_daemon
from negotiator.service.daemon.commands import GATES, serve_client
from negotiator.service.daemon.configurator import Configurator
from negotiator.service.daemon.garbage import Garbage
from negotiator.service.daemon.home import make_home, open_store
from negotiator.service.daemon.log import Logs
from negotiator.service.daemon.match_log import log_matches
from negotiator.service.daemon.privileges import become, daemon_ids
from negotiator.service.daemon.self_monitor import SelfMonitor
from negotiator.service.loop import Loop
from negotiator.service.pacing import htcondor_pacing
from negotiator.service.web.serving import serving
from negotiator.store.database import Store

log = logging.getLogger(__name__)

#: How long a fast stop waits for the collectors to drop our ad.
_FAST_STOP_SECONDS = 2
#: What the cache knows of slots and requests that are gone would otherwise pile up for hours.
_CACHE_CYCLES = 100


def run_daemon(arguments: Arguments, signals: set[signal.Signals]) -> None:
    """Serve until told to stop. The caller has blocked `signals` in every thread."""
    master, path = Master.inherited(os.environ), arguments.config_path()
    reading: dict[str, Any] = {
        "allow_commands": True,
        "asks_htcondor": True,
        "local_name": arguments.local_name,
        "overrides": arguments.overrides(),
    }
    dynamic = DynamicSettings()
    knobs, _ = read_knobs(path, dynamic=dynamic, **reading)
    if arguments.kill:
        stop_daemon(arguments.kill, knobs)
        return
    ids = daemon_ids(knobs)
    home = make_home(knobs, ids)
    load = Configurator(partial(load_config, path, default_rules=HTCONDOR, **reading), dynamic)
    if ids:
        become(ids)
    logs = Logs(knobs, arguments.log_to_terminal, arguments.log_suffix)
    try:
        configuration = load()
        with (
            closing(load),
            open_store(home, arguments.local_name, configuration.knobs) as store,
            pid_file(arguments.pidfile, knobs) as remove_pid_file,
        ):
            daemon = Daemon(configuration, load, store, master, arguments)
            daemon.on_reconfig.append(logs.reconfigure)
            gc.freeze()  # The program and the dormant accounts need no search after each cycle.
            _in_background(partial(daemon.handle_signals, signals, remove_pid_file))
            if arguments.minutes:
                _in_background(partial(daemon.stop_after, 60 * arguments.minutes))
            daemon.run()
    except Exception as error:
        # Under the master, nobody sees standard error.
        log.error("cannot go on: %s", error, exc_info=not isinstance(error, NegotiatorError))
        raise


class Daemon:
    """The loop on an HTCondor pool, with its command socket, ads, accountant log and web pages."""

    def __init__(
        self,
        configuration: Configuration,
        load: Configurator,
        store: Store,
        master: Master | None,
        arguments: Arguments,
    ) -> None:
        knobs = configuration.knobs
        self._master, self._configurator = master, load
        site = Site.of(configuration)
        self.listener = (master.listener() if master else None) or Listener.open(
            knobs.text("IP_ADDRESS") or "127.0.0.1",
            arguments.port,
            knobs.flag("BIND_ALL_INTERFACES", True),
            knobs.text("HOST_ALIAS") or knobs.text("FULL_HOSTNAME"),
        )
        name = negotiator_name(configuration, arguments.name or arguments.local_name)
        family = master.family if master else None
        self._pool = HTCondorPool(site, name, family, self.listener.reverse_connections)
        self._site = self._pool.site
        self._monitor, self._garbage = SelfMonitor(), Garbage()
        #: Called with the new settings after each reconfig.
        self.on_reconfig: list[Callable[[Knobs], None]] = []
        self.loop = Loop(
            self._pool,
            store,
            configuration,
            load,
            pacing=htcondor_pacing,
            annotate=self._pool.annotate,
            log_matches=partial(log_matches, self._pool),
            advertised=lambda *when: advertised_submitters(self._pool.collectors, *when),
            around_cycle=self._around_cycle,
            cache=Cache(_CACHE_CYCLES),
        )
        self._keeper = LogKeeper(self.loop, store, under_master=master is not None)
        self._authenticator = Authenticator(
            self._site.client.security, GATES, master.sessions if master else ()
        )
        self._advertiser = Advertiser(
            self.loop, self._pool, self.listener.address, self._vital_signs
        )
        self._news = self._advertiser.news
        self._publisher = threading.Thread(target=self._publish, daemon=True)
        self._stopped = threading.Event()
        self._assessed = False
        self.loop.observers += [self._notice_change, self._keeper.after_change]

    def run(self) -> None:
        """Run cycles and serve clients until told to stop, and then withdraw our ad."""
        self._announce()
        serve = partial(
            serve_client,
            authenticator=self._authenticator,
            loop=self.loop,
            advertiser=self._advertiser,
            keeper=self._keeper,
            configurator=self._configurator,
        )
        with closing(self.listener), serving(self.loop, as_daemon=True), self._garbage.in_charge():
            _in_background(partial(self.listener.serve, serve))
            self._publisher.start()
            if self._master:
                _in_background(partial(self._send_keepalives, self._master))
            try:
                self.loop.run()
                self._keeper.finish(fast=False)
            finally:
                self._withdraw()
        log.info("stopped")

    def stop_after(self, seconds: float) -> None:
        """Wait that long, and then stop."""
        if not self._stopped.wait(seconds):
            self.loop.stop()

    def handle_signals(
        self, signals: set[signal.Signals], remove_pid_file: Callable[[], None]
    ) -> None:
        """Wait for signals, for ever: HUP reconfigures, QUIT exits at once, and others stop."""
        while True:
            received = signal.Signals(signal.sigwait(signals))
            log.info("got %s", received.name)
            if received is signal.SIGHUP:
                with suppress(NegotiatorError):  # the loop has logged it, and it is in our ad
                    self.loop.reconfig()
            elif received is signal.SIGQUIT:
                try:
                    self._keeper.finish(fast=True)
                    self._withdraw(_FAST_STOP_SECONDS)
                    remove_pid_file()
                finally:
                    os._exit(0)  # the store is whole at every moment
            else:
                self.loop.stop()

    def _withdraw(self, patience: float | None = None) -> None:
        """Stop publishing, and wait until our ad has left the collectors."""
        self._stopped.set()
        self._news.set()
        self._publisher.join(patience)

    @contextmanager
    def _around_cycle(self) -> Iterator[None]:
        with self._monitor.busy():
            try:
                yield
            finally:
                self._garbage.after_cycle()

    def _vital_signs(self) -> dict[str, object]:
        window = self.loop.configuration.htcondor.statistics_window
        return self._monitor.attributes(window) | {
            "MonitorSelfRegisteredSocketCount": self.listener.socket_count,
            "MonitorSelfSecuritySessions": self._authenticator.session_count,
        }

    def _announce(self) -> None:
        configuration, address = self.loop.configuration, self.listener.address
        rules = configuration.policy.rules.name
        # `condor_who -daemons` finds a daemon's process and address by these lines of its log.
        log.info("** negotiator-daemon (CONDOR_NEGOTIATOR) STARTING UP")
        log.info("** PID = %d", os.getpid())
        log.info("** Log last touched time unavailable")
        log.info("DaemonCore: command socket at %s", address)
        log.info(
            "negotiator-daemon (pid %d) is %s at %s, with %s rules",
            os.getpid(),
            self._pool.name,
            address,
            rules,
        )
        for warning in configuration.warnings:
            log.warning("%s", warning)
        for knob, why in configuration.ignored.items():
            if knob.upper() in NOT_ACTED_ON:  # The others are for the pool's startds.
                log.warning("%s is not acted on: %s", knob, why)
        if path := configuration.knobs.text("NEGOTIATOR_ADDRESS_FILE"):
            try:
                Path(path).write_text(f"{address}\n{CONDOR_VERSION}\n{CONDOR_PLATFORM}\n")
            except OSError as error:  # HTCondor goes on too.
                log.warning("the address file is not written: %s", unreadable(Path(path), error))

    def _notice_change(self) -> None:
        if self._pool.site is not self._site:
            self._site = self._pool.site
            self._authenticator.reconfigure(self._site.client.security)
            for observer in self.on_reconfig:
                observer(self._site.configuration.knobs)
        self._news.set()

    def _publish(self) -> None:
        while not self._stopped.is_set():
            self._news.clear()
            try:
                self._advertiser.publish()
                self._assess_once()
            except Exception:
                log.exception("cannot publish our ads")
            if not self._stopped.is_set():
                self._news.wait(self.loop.configuration.service.update_interval)
        self._advertiser.withdraw()

    def _assess_once(self) -> None:
        """Log what the pool relies on and we lack, as soon as there are slots to go by."""
        snapshot = self.loop.snapshot
        if snapshot and snapshot.slots and not self._assessed:
            self._assessed = True
            for line in assess(self.loop.configuration, snapshot, time.time()).findings():
                log.info("%s", line)

    def _send_keepalives(self, master: Master) -> None:
        """Send keep-alives, unless a cycle has hung. The master then restarts us."""
        while True:
            knobs = self.loop.configuration.knobs
            patience = knobs.integer(
                "NEGOTIATOR_NOT_RESPONDING_TIMEOUT",
                knobs.integer("NOT_RESPONDING_TIMEOUT", 3600, least=1),
                least=1,
            )
            busy_since = self._pool.busy_since
            try:
                if busy_since is None or time.monotonic() - busy_since < patience:
                    master.keep_alive(self._site.client, patience)
            except NegotiatorError as error:
                log.warning("the master missed a keep-alive: %s", error)
            if self._stopped.wait(patience / 4):
                return


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
