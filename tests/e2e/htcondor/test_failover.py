"""Two central managers under the real `condor_had` and `condor_replication`."""

import shutil

import pytest

from negotiator.htcondor.accountant_log import read_ledger
from negotiator.policy.policy import Policy
from negotiator.service.daemon.replica import replica_in
from tests.e2e.htcondor.real_pool import OURS, real_pool

pytestmark = pytest.mark.pool

ANN = "a.ann@example"
PATIENCE = 120
SETTINGS = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
NUM_CPUS = 2
NEGOTIATOR_RULES = strict
NEGOTIATOR_CONSIDER_PREEMPTION = false
GROUP_NAMES = a, b
GROUP_QUOTA_a = 1
GROUP_QUOTA_b = 1
GROUP_ACCEPT_SURPLUS = true
# Or, given a -name, the tool of HTCondor 25 gets no account from its own negotiator.
USERPRIO_USE_NEGOTIATOR_MODULAR_QUERY = false
"""
#: As in HTCondor's manual, but on one host and with short times.
CENTRAL_MANAGER = """
include : {pool}/condor_config
LOCAL_CONFIG_FILE =
include : {pool}/extra.config
LOCAL_DIR = {folder}
LOCK = {folder}/log
RUN = {folder}/log
USE_SHARED_PORT = false
SEC_USE_FAMILY_SESSION = false
MASTER_NAME = {name}
NEGOTIATOR_NAME = {name}
DAEMON_LIST = MASTER NEGOTIATOR HAD REPLICATION
HAD_LIST = 127.0.0.1:5101, 127.0.0.1:5102
HAD_ARGS = -p 510{number}
REPLICATION_LIST = 127.0.0.1:5201, 127.0.0.1:5202
REPLICATION_ARGS = -p 520{number}
HAD_USE_PRIMARY = true
HAD_USE_REPLICATION = true
HAD_CONNECTION_TIMEOUT = 1
REPLICATION_INTERVAL = 1
MASTER_NEGOTIATOR_CONTROLLER = HAD
"""


class CentralManager:
    def __init__(self, pool, name, number):
        self.pool, self.name, self.number = pool, name, number
        self.folder = pool.folder / name
        self.file = self.folder / "spool/Accountantnew.log"
        for part in ("", "log", "spool", "execute"):
            (self.folder / part).mkdir()
            shutil.chown(self.folder / part, "daemon", "daemon")

    def start(self, negotiator=OURS):
        names = {**vars(self), "pool": self.pool.folder}
        (self.folder / "config").write_text(CENTRAL_MANAGER.format(**names) + negotiator)
        script = 'CONDOR_CONFIG="$0/config" condor_master -f >/dev/null 2>&1 & echo $!'
        self.master = self.pool.run("sh", "-c", script, self.folder).strip()

    def kill(self):
        """End the master and its daemons at once, as a power cut would."""
        self.pool.run("kill", "-STOP", self.master)
        self.pool.run("kill", "-9", *self.pool.run("pgrep", "-P", self.master).split(), self.master)

    def userprio(self, *arguments):
        return ("condor_userprio", "-name", f"{self.name}@pool.example", *arguments)

    def accounts(self):
        """Return the accounts of this one's negotiator, or none if it does not answer."""
        command = self.userprio("-negotiator")
        return {} if self.pool.attempt(*command).status else self.pool.accounts(*command)

    def shows(self, account, attribute):
        return self.accounts().get(account, {}).get(attribute)

    def replica(self):
        return self.file.exists() and replica_in(self.file.read_bytes())

    def logged_factor(self):
        return read_ledger(self.file, Policy()).submitters[ANN].factor


def test_negotiation_moves_to_the_other_and_back_with_the_accounts_and_the_credit():
    with real_pool(SETTINGS) as pool:

        def until(look, wanted=True):
            return pool.until(look, wanted, patience=PATIENCE)

        first, second = CentralManager(pool, "first", 1), CentralManager(pool, "second", 2)
        first.start()
        second.start()
        pool.submit("a.ann", 2)
        until(pool.running, {"a.ann": 2})
        pool.submit("b.bob", 1)
        until(lambda: (first.shows("b", "ShareCredit") or 0) > 3)
        pool.run("as-user", "condor_rm", "2")
        until(lambda: first.shows("b", "Requested"), 0)
        pool.run(*first.userprio("-setfactor", ANN, 7))
        before = until(first.accounts)
        until(lambda: (replica := second.replica()) and len(replica.edits) == 1)

        first.kill()
        after = until(second.accounts)
        assert after[ANN]["PriorityFactor"] == 7
        assert after[ANN]["WeightedAccumulatedUsage"] >= before[ANN]["WeightedAccumulatedUsage"] > 0
        assert after["b"]["ShareCredit"] == pytest.approx(before["b"]["ShareCredit"], rel=0.01)
        pool.run("as-user", "condor_rm", "1")
        pool.submit("b.bob", 1)
        until(pool.running, {"b.bob": 1})
        until(lambda: (second.shows("b.bob@example", "WeightedAccumulatedUsage") or 0) > 8)
        pool.run(*second.userprio("-setfactor", ANN, 9))
        pool.run("as-user", "condor_rm", "3")

        first.start()
        until(lambda: first.shows(ANN, "PriorityFactor"), 9)
        assert first.shows("b.bob@example", "WeightedAccumulatedUsage") > 8
        until(
            lambda: pool.run("condor_status", "-negotiator", "-af", "Name"), "first@pool.example\n"
        )

        # HTCondor's own negotiator can be the standby.
        second.kill()
        pool.run(*first.userprio("-setfactor", ANN, 11))
        second.start(negotiator="")
        until(second.logged_factor, 11)
        first.kill()
        until(lambda: second.shows(ANN, "PriorityFactor"), 11)
        pool.run(*second.userprio("-setfactor", ANN, 13))
        first.start()
        until(lambda: first.shows(ANN, "PriorityFactor"), 13)
