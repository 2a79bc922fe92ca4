"""Factors, ceilings and floors that are set for a time."""

import time
from contextlib import closing

import pytest

from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.ledger import Account
from negotiator.expr import ClassAd
from negotiator.htcondor.wire.codes import Code
from tests.support.central_manager import Manager
from tests.support.htcondor_ours import ANN, Running

LEASES = {
    Code.LEASE_FACTOR: "PriorityFactor",
    Code.LEASE_CEILING: "Ceiling",
    Code.LEASE_FLOOR: "Floor",
}


def ask(daemon, command, action="set", **more):
    reply = daemon.ask(command, ClassAd({"Submitter": ANN, "Action": action, **more})).ad()
    return reply["Success"] or reply["ErrorString"]


def settings(account):
    return account.factor, account.ceiling, account.floor


def test_leases_outlast_a_restart_a_lost_store_and_an_export_and_end_on_time(realm, collector):
    with closing(Running(realm, collector)) as daemon:
        daemon.tell(Code.SET_CEILING, ANN, 9)
        for count, (command, name) in enumerate(LEASES.items(), start=1):
            assert ask(daemon, command, Duration=100 * count, **{name: 3}) is True
        exported = ledger_from_ads(daemon.accounts().values(), daemon.loop.policy, "").submitters
    manager, now = Manager(realm), time.time()
    for _ in range(2):
        assert manager.started()[ANN].leases == exported[ANN].leases
        accounts = [
            manager.loop.charged_ledger(now + s).submitters[ANN] for s in (50, 102, 202, 302)
        ]
        assert list(map(settings, accounts)) == [
            (3, 3, 3),
            (None, 3, 3),
            (None, 9, 3),
            (None, 9, 0),
        ]
        (realm.folder / "negotiator.sqlite").unlink()


@pytest.mark.parametrize(("command", "name"), LEASES.items())
def test_a_lease_is_cancelled_once_and_never_doubled(daemon, command, name):
    assert "positive Duration" in ask(daemon, command, Duration=0, **{name: 3})
    assert "at least" in ask(daemon, command, Duration=50, **{name: -2})
    assert ask(daemon, command, Duration=50, **{name: 3}) is True
    assert "already in effect" in ask(daemon, command, Duration=50, **{name: 4})
    assert daemon.accounts()[ANN][name] == 3
    assert ask(daemon, command, "cancel") is True
    assert "lease is in effect" in ask(daemon, command, "cancel")
    assert daemon.loop.ledger.submitters[ANN] == Account()
