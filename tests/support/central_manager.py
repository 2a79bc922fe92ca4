"""A central manager's store and accountant log, with no daemon around them."""

import time
from contextlib import contextmanager

from negotiator.htcondor.accountant_log import read_ledger
from negotiator.service.daemon.accounts import LogKeeper
from negotiator.service.daemon.home import open_store
from negotiator.service.ledger_edits import Edit
from negotiator.service.loop import Loop
from negotiator.store.accounts import save_ledger
from tests.support.htcondor_ours import Negotiator


def setting_factor(user, factor):
    return Edit(time.time(), "set_factor", [user, factor])


class Manager:
    """A central manager's files, on which daemons start and stop."""

    def __init__(self, realm):
        self.realm, self.path = realm, realm.folder / "spool/Accountantnew.log"
        self.path.parent.mkdir(exist_ok=True)
        self.under_master = True
        realm.knobs["NEGOTIATOR_STATE_DIR"] = str(realm.folder)

    def store(self, name=None):
        return open_store(self.realm.folder, name, self.realm.configuration(name).knobs)

    @contextmanager
    def daemon(self, name=None):
        """It ends as by a crash."""
        with self.store(name) as store:
            configuration = self.realm.configuration(name)
            self.loop = Loop(Negotiator(self.realm).pool, store, configuration, None)
            keeper = LogKeeper(self.loop, store, under_master=self.under_master)
            self.loop.observers.append(keeper.after_change)
            yield keeper

    def started(self, name=None):
        """Return the accounts that a daemon starts with."""
        with self.daemon(name):
            return self.loop.ledger.submitters

    def set_factor(self, user, factor, name=None):
        with self.daemon(name) as keeper:
            keeper.edit(setting_factor(user, factor))

    def logged(self):
        return read_ledger(self.path, self.realm.configuration().policy).submitters

    def append(self, *lines):
        with self.path.open("a") as file:
            print(*lines, sep="\n", file=file)

    def leave_store(self, ledger):
        """Leave a store that has never kept the log."""
        with self.store() as store:
            save_ledger(store, ledger)
