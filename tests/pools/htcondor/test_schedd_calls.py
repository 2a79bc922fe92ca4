"""Schedds that hang, are slow or never finish, and the time budgets."""

import threading
import time

import pytest

from negotiator.expr import ClassAd
from negotiator.htcondor.wire.codes import Code
from tests.support.htcondor_ours import Negotiator
from tests.support.htcondor_peers import eventually

#: A cycle that waited for this would outlast the test.
NEVER = 3600


@pytest.fixture
def slots(collector):
    for number in range(4):
        collector.add_slot(f"slot{number}@n")


def hang(schedd, cleanup):
    """Make a schedd silent until the event that is returned is set."""
    awake, turn = threading.Event(), schedd._turn
    schedd._turn = lambda *arguments: awake.wait() and turn(*arguments)
    cleanup.callback(awake.set)
    return awake


def matched(outcome):
    return sorted(match.submitter.name for match in outcome.matches)


def test_a_hung_schedd_is_left_behind_and_takes_part_again_when_it_answers(
    realm, slots, new_schedd, cleanup
):
    hung, healthy = new_schedd("hung"), new_schedd("healthy")
    hung.submit("bob@example", 1)
    healthy.submit("ann@example", 1)
    awake = hang(hung, cleanup)
    budgets = {f"NEGOTIATOR_MAX_TIME_PER_{each}": NEVER for each in ("SUBMITTER", "SCHEDD")}
    negotiator = Negotiator(
        realm, NEGOTIATOR_TIMEOUT=0, NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT=1, **budgets
    )
    for _ in range(3):
        negotiator.cycle()
        assert negotiator.record.submitters_failed == ["bob@example"]
        assert "hung" in negotiator.record.schedds_out_of_time
    eventually(lambda: negotiator.cycle() and healthy.mail["ann@example"].matches)
    assert len(hung.openings) == 1

    awake.set()
    eventually(lambda: matched(negotiator.cycle()) == ["bob@example"])
    assert negotiator.record.submitters_failed == negotiator.record.schedds_out_of_time == []
    eventually(lambda: hung.mail["bob@example"].matches)


def test_a_schedd_that_never_answered_is_called_again_but_not_waited_for(
    realm, slots, schedd, cleanup, caplog, monkeypatch
):
    schedd.submit("bob@example", 1)
    hang(schedd, cleanup)
    negotiator = Negotiator(realm, NEGOTIATOR_TIMEOUT=1)
    negotiator.cycle()
    eventually(lambda: "no answer in 1 s" in caplog.text)
    monkeypatch.setattr("negotiator.pools.htcondor.schedd_calls.wait", pytest.fail)
    eventually(lambda: negotiator.cycle() and len(schedd.openings) == 2)


def test_a_schedd_that_is_always_slow_is_waited_for(realm, slots, schedd):
    schedd.submit("bob@example", 1)
    turn = schedd._turn
    schedd._turn = lambda *arguments: time.sleep(1.2) or turn(*arguments)
    negotiator = Negotiator(realm, NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT=1)
    eventually(lambda: matched(negotiator.cycle()) == ["bob@example"])


def trickle(channel):
    while True:
        request = {"ClusterId": 1, "ProcId": 0, "RequestCpus": 1, "Requirements": True}
        channel.send(Code.REQUEST, ClassAd(request))
        time.sleep(0.05)


def test_what_came_before_time_ran_out_counts_and_the_others_go_first_next_time(
    realm, slots, schedd
):
    for name in ("ann@example", "bob@example"):
        schedd.submit(name, 1)
    schedd.fault = trickle
    negotiator = Negotiator(realm, NEGOTIATOR_MAX_TIME_PER_SCHEDD=1)
    assert set(matched(negotiator.cycle())) == {"ann@example"}
    assert negotiator.record.schedds_out_of_time == ["submit.example"]
    assert negotiator.record.submitters_failed == []
    negotiator.cycle()
    assert schedd.openings[-1]["Owner"] == "bob@example"


@pytest.mark.parametrize(
    ("budget", "submitters", "schedds"),
    [
        ("SUBMITTER", ["ann@example"], []),
        ("PIESPIN", ["ann@example"], []),
        ("SCHEDD", [], ["submit.example"]),
        ("CYCLE", [], []),
    ],
)
def test_who_ran_out_of_time_is_named_as_htcondor_names_them(
    realm, slots, schedd, caplog, budget, submitters, schedds
):
    schedd.submit("ann@example", 1)
    negotiator = Negotiator(realm, **{f"NEGOTIATOR_MAX_TIME_PER_{budget}": 0})
    assert not negotiator.cycle().matches
    record = negotiator.record
    assert (record.submitters_out_of_time, record.schedds_out_of_time) == (submitters, schedds)
    assert f"NEGOTIATOR_MAX_TIME_PER_{budget}" in caplog.text
