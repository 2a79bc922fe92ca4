"""Our side of a scripted pool: bare cycles, or the whole daemon."""

import socket
import threading
import time
from contextlib import suppress
from functools import partial

import pytest

from negotiator.accountant.ledger import Ledger
from negotiator.config.dynamic import DynamicSettings
from negotiator.htcondor.collector import Collector
from negotiator.htcondor.master import Master
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import HungUpError
from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.cycle_record import Stopwatch, record_cycle
from negotiator.pools.htcondor.pool import HTCondorPool
from negotiator.service.daemon.arguments import Arguments
from negotiator.service.daemon.configurator import Configurator
from negotiator.service.daemon.main import Daemon
from negotiator.store.database import Store

ANN = "a.ann@example"
FAMILY = Session.parse("family:cm#[]0123456789abcdef", inherited=True)


class Negotiator:
    def __init__(self, realm, **knobs):
        configuration = realm.configuration(**knobs)
        self.ledger = Ledger()
        self.policy, self.pool = configuration.policy, HTCondorPool(Site.of(configuration), "cm")

    def cycle(self, later=0):
        now = time.time() + later
        outcome = run_cycle(self.policy, self.pool.snapshot(self.policy, now), self.ledger, now)
        self.pool.carry_out(outcome)
        self.record = self.pool.annotate(record_cycle(outcome, Stopwatch()))
        return outcome


class Running:
    def __init__(self, realm, collector, local_name=None):
        read, dynamic = partial(realm.configuration, local_name), DynamicSettings()
        configuration = read(dynamic=dynamic)
        self.realm, self._load = realm, Configurator(read, dynamic)
        (realm.folder / "spool").mkdir(exist_ok=True)
        self.store = Store(realm.folder / f"{local_name or 'negotiator'}.sqlite")
        master = Master(collector.address, FAMILY, FAMILY, None, None)
        self.daemon = Daemon(configuration, self._load, self.store, master, Arguments(local_name))
        self.address, self.loop = self.daemon.listener.address, self.daemon.loop
        self.admin = realm.client("admin@example")
        self.thread = threading.Thread(target=self.daemon.run, daemon=True)
        self.thread.start()

    def close(self):
        self.loop.stop()
        self.thread.join()
        self.store.close()
        self._load.close()

    def reconfig(self, **knobs):
        self.realm.knobs |= knobs
        self.loop.reconfig()

    def tell(self, command, *payload, client=None):
        """Give a command that has no reply, and wait until it has been dealt with."""
        with (client or self.admin).open(self.address, command) as channel:
            if payload:
                channel.send(*payload)
            with pytest.raises(HungUpError):
                channel.receive()

    def ask(self, command, *payload, client=None, session=None):
        with (client or self.admin).open(self.address, command, session) as channel:
            if payload:
                channel.send(*payload)
            return channel.receive()

    def set_factor(self, factor, **who):
        return self.ask(Code.SET_FACTOR, ANN, factor, **who).ad()

    def accounts(self):
        ads = Collector(self.address, self.admin, None).query(Code.QUERY_ACCOUNTING)
        return {ad["Name"]: ad for ad in ads}

    def send_raw(self, data):
        """Send bytes, and wait for the daemon to hang up."""
        with (
            socket.create_connection((self.address.host, self.address.port), 20) as connection,
            suppress(ConnectionError),
        ):
            connection.sendall(data)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass
