"""Two central managers, between which the accountant log is copied as by `condor_replication`."""

import time
from copy import copy
from dataclasses import replace
from unittest.mock import patch

import pytest

from negotiator.accountant.ledger import Account, Lease, Ledger
from negotiator.pools.uptime import uptime
from negotiator.service.daemon.home import is_replicated
from negotiator.service.daemon.replica import SETTLED_SECONDS, Replica, is_stale
from negotiator.service.ledger_edits import Edit
from tests.support.central_manager import Manager, setting_factor
from tests.support.htcondor_ours import ANN

BOB = "bob@example"


class Replicating(Manager):
    def __init__(self, realm, name):
        own = copy(realm)
        own.folder = realm.folder / name
        own.folder.mkdir()
        own.knobs = realm.knobs | {"LOCAL_DIR": str(own.folder), "REPLICATION_LIST": "a:1, b:1"}
        super().__init__(own)

    def negotiate(self, keeper, seconds):
        """Run two cycles that lie this far apart."""
        self.loop.cycle()
        with (
            patch("negotiator.pools.clock.uptime", lambda: uptime() + seconds),
            patch.object(self.loop.clock, "step", lambda: 0),
        ):
            self.loop.cycle()
        keeper.finish(fast=True)

    def receive(self, data):
        self.path.with_suffix(".down").write_bytes(data)
        self.path.with_suffix(".down").replace(self.path)

    def factors(self):
        return {name: each.factor for name, each in self.loop.ledger.submitters.items()}


@pytest.fixture
def managers(realm, collector):
    collector.add_slot("slot1@n")
    return Replicating(realm, "first"), Replicating(realm, "second")


def with_priority(real):
    """Return a change that, like usage, is not an administrator's edit."""
    return lambda ledger: replace(ledger, submitters={**ledger.submitters, BOB: Account(real)})


def test_the_standby_takes_over_all_that_the_store_holds(managers):
    first, second = managers
    lease = {"floor": Lease(int(time.time()) + 999, 0.5)}
    ann = Account(3.0, 1000, floor=2, resource_usage={"gpus": 9.0}, leases=lease)
    ledger = Ledger(
        time.time(), {ANN: ann, "a b@x": Account(2)}, {"a": Account(4)}, {"a": 2}, {"a": 5}
    )
    first.leave_store(replace(ledger, group_credit={"a": 70.0}, submitter_credit={ANN: -3.0}))
    first.started()
    second.receive(first.path.read_bytes())
    second.started()
    assert second.loop.ledger == first.loop.ledger
    assert second.loop.ledger.group_credit == {"a": 70}


def test_the_empty_file_that_replication_makes_is_no_damage(managers):
    first, _ = managers
    first.path.touch()
    first.set_factor(ANN, 7)
    assert first.logged()[ANN].factor == 7


def test_a_primary_that_comes_back_gives_way_even_after_a_cycle_on_its_old_accounts(managers):
    first, second = managers
    with first.daemon() as keeper:
        keeper.edit(setting_factor(ANN, 7))
        keeper.edit(setting_factor("gone@example", 7))
        first.negotiate(keeper, 100)
        second.receive(first.path.read_bytes())
        keeper.edit(setting_factor("unreplicated@example", 5))
        keeper.edit(setting_factor(ANN, 8))
    with second.daemon() as keeper:
        keeper.edit(setting_factor(ANN, 9))
        keeper.edit(Edit(time.time(), "delete", ["gone@example"]))
        second.loop.edit_ledger(with_priority(50.0))
        second.negotiate(keeper, 100)
    with first.daemon() as keeper:
        first.negotiate(keeper, 1)
        first.receive(second.path.read_bytes())
        first.loop.cycle()
        assert first.factors() == {ANN: 9, BOB: None, "unreplicated@example": 5}
        assert first.logged()[BOB].real_priority == pytest.approx(50, rel=0.01)


def test_a_stale_copy_gives_only_its_edits(managers, caplog):
    first, second = managers
    with first.daemon() as keeper:
        second.receive(first.path.read_bytes())
        first.loop.edit_ledger(with_priority(50.0))
        first.negotiate(keeper, 1000)
    with second.daemon() as keeper:
        keeper.edit(setting_factor(ANN, 9))
        second.negotiate(keeper, 10)
    first.receive(second.path.read_bytes())
    assert first.started()[BOB].real_priority == pytest.approx(50, rel=0.01)
    assert first.logged()[ANN].factor == 9
    assert "kept our accounts: the replicated ones are 990 s behind" in caplog.text


def test_a_standby_that_began_with_nothing_deletes_nothing(managers):
    first, second = managers
    first.path.write_text(
        "107 1 CreationTimestamp 5\n101 Accountant. * *\n"
        "103 Accountant. LastUpdateTime 9\n"
        f"101 Customer.{ANN} * *\n103 Customer.{ANN} Floor 3\n"
    )
    first.started()
    with second.daemon() as keeper:
        second.negotiate(keeper, 1000)
    first.receive(second.path.read_bytes())
    assert first.started()[ANN].floor == 3


@pytest.mark.parametrize(("later", "factor"), [(60, 9), (-60, 7)])
def test_what_htcondor_wrote_on_the_other_counts_unless_it_is_older(managers, later, factor):
    first, _ = managers
    first.set_factor(ANN, 7)
    first.append(
        f"103 Customer.{ANN} PriorityFactor 9.0",
        f"103 Accountant. LastUpdateTime {int(time.time()) + later}",
        "105 ",
        f"103 Customer.{ANN} PriorityFactor 11.0",
    )
    assert first.started()[ANN].factor == first.logged()[ANN].factor == factor


def test_a_standby_that_is_switched_after_a_spell_under_htcondor_is_not_stale(managers):
    first, second = managers
    with first.daemon() as keeper:
        keeper.edit(setting_factor(ANN, 7))
        first.negotiate(keeper, 100)
    second.receive(first.path.read_bytes())
    second.append(f"103 Customer.{ANN} PriorityFactor 9.0")
    second.started()
    first.receive(second.path.read_bytes())
    assert first.started()[ANN].factor == 9


@pytest.mark.parametrize(
    ("knobs", "expected"),
    [
        ({"REPLICATION_LIST": "a:1"}, True),
        ({"REPLICATION_LIST": "a:1", "STATE_FILE": "$(SPOOL)/job_queue.log"}, False),
        ({"MASTER_HA_LIST": "SCHEDD, negotiator"}, True),
        ({"MASTER_HA_LIST": "SCHEDD"}, False),
    ],
)
def test_only_a_log_that_another_central_manager_gets_counts_as_replicated(realm, knobs, expected):
    assert is_replicated(realm.configuration(**knobs).knobs) == expected


def test_accounts_that_have_been_in_use_for_a_day_are_not_stale():
    longer = Replica(Ledger(1000), seconds=10**7, edits=[], created="1", started=0)
    for use, gives_way in ((SETTLED_SECONDS - 1, True), (SETTLED_SECONDS, False)):
        newer = Replica(Ledger(5000 + use), seconds=use, edits=[], created="1", started=5000)
        assert (is_stale(newer, longer), is_stale(longer, newer)) == (gives_way, not gives_way)
