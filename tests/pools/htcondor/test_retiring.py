"""Which claims a startd would end between jobs, going by what the daemon tells it."""

import socket
import time

import pytest

from negotiator.htcondor.wire.address import Address
from negotiator.pools.htcondor.retiring import RETRY_SECONDS
from tests.support.htcondor_ours import Negotiator
from tests.support.htcondor_peers import eventually

BOB, WIDE = "bob@example", "ann@example"
STRICT = {"NEGOTIATOR_RULES": "strict"}
CAVEAT = "but 4 claims there may start further jobs until CLAIM_WORKLIFE has passed, as "


@pytest.fixture
def full_host(collector, schedd):
    """Four cores that run Bob's one-core jobs, and a static slot that suits and costs nobody."""
    now = int(time.time())
    common = {"MyCurrentTime": now, "DaemonLastReconfigTime": 100, "SlotTypeID": 1}
    collector.add_slot("slot1@n", 0, PartitionableSlot=True, **common)
    held = {"State": "Claimed", "RemoteUser": BOB, "EnteredCurrentState": now - 60, **common}
    for number in range(1, 5):
        collector.add_slot(f"slot1_{number}@n", DynamicSlot=True, **held)
    collector.add_slot("slot2@n", 4, **held | {"Requirements": False, "SlotTypeID": 2})
    collector.slots["slot2@n"].update(RemoteUser="cyd@example", SlotWeight=0)
    schedd.submit(BOB, 50)
    schedd.submit(WIDE, 1, cpus=4)
    return collector


def cycle(negotiator, later=0):
    """Run a cycle, and wait for the calls to startds that it began."""
    outcome = negotiator.cycle(later)
    eventually(lambda: not any(each.is_busy for each in negotiator.pool._retiring._told.values()))
    return outcome


def worklives(collector):
    """Put the startd's last update in its slots' ads, and return each claim's worklife."""
    for ad in collector.slots.values():
        ad.attributes |= collector.startd.updates[-1].attributes
    claimed = [ad for ad in collector.slots.values() if ad["State"] == "Claimed"]
    return [ad.eval("CLAIM_WORKLIFE") for ad in claimed]


def last_rejection(negotiator, schedd):
    """Run a cycle, and return its reason once the schedd has it. Earlier ones may come late."""
    cycle(negotiator)
    (reason,) = (text for each, text in negotiator.pool.rejections() if each.submitter.name == WIDE)
    return eventually(lambda: [r for r in schedd.mail[WIDE].rejections if f"{reason} |" in r])[-1]


@pytest.mark.parametrize(
    ("knobs", "others"),
    [
        ({"CLAIM_WORKLIFE": "1200"}, 1200),
        ({"CLAIM_WORKLIFE": "-1"}, -1),
        ({}, -1),
        ({"CLAIM_WORKLIFE": "Cpus > 2 ? 7 : 9"}, 7),
        ({"CLAIM_WORKLIFE": "1200", "SLOT_TYPE_2_CLAIM_WORKLIFE": "30"}, 30),
        ({"CLAIM_WORKLIFE": "30", "SLOT_TYPE_1_CLAIM_WORKLIFE": "1200"}, 30),
    ],
)
def test_the_claims_in_held_room_end_and_others_keep_their_worklife(
    realm, full_host, knobs, others
):
    full_host.startd.knobs = knobs
    cycle(Negotiator(realm, **STRICT))
    assert worklives(full_host) == [0, 0, 0, 0, others]


def test_a_later_claim_on_a_slot_of_the_same_name_is_not_ended_unless_it_is_named(realm, full_host):
    negotiator = Negotiator(realm, **STRICT)
    cycle(negotiator)
    full_host.slots["slot1_2@n"]["EnteredCurrentState"] += 50
    assert worklives(full_host) == [0, 1200, 0, 0, 1200]
    cycle(negotiator)
    assert worklives(full_host) == [0, 0, 0, 0, 1200]


def test_a_startd_is_not_called_again_for_claims_that_it_knows_of(realm, full_host):
    negotiator = Negotiator(realm, **STRICT)
    cycle(negotiator)
    calls = full_host.startd.calls
    assert 0 in worklives(full_host)
    del full_host.slots["slot1_4@n"]
    full_host.slots["slot1@n"]["Cpus"] = 1
    assert len(cycle(negotiator).claims_to_retire) == 3
    assert full_host.startd.calls == calls


@pytest.mark.parametrize("seconds", ["0", "59"])
def test_a_startd_is_left_as_it_is_if_the_claims_are_past_their_worklife(realm, full_host, seconds):
    full_host.startd.knobs["CLAIM_WORKLIFE"] = seconds
    assert cycle(Negotiator(realm, **STRICT)).claims_to_retire
    assert full_host.startd.calls and not full_host.startd.updates


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_startds_new_configuration_counts_even_after_we_restart(realm, full_host, schedd, rules):
    cycle(Negotiator(realm, **STRICT))
    assert worklives(full_host)[-1] == 1200
    schedd.jobs.clear()
    negotiator = Negotiator(realm, NEGOTIATOR_RULES=rules)
    cycle(negotiator)
    full_host.startd.knobs["CLAIM_WORKLIFE"] = "600"
    for ad in full_host.slots.values():
        ad["DaemonLastReconfigTime"] = 200
    for _ in range(2):
        cycle(negotiator)
    assert (len(full_host.startd.updates), worklives(full_host)) == (2, [600] * 5)


def test_under_htcondor_rules_no_startd_is_called(realm, full_host):
    cycle(Negotiator(realm))
    assert full_host.startd.calls == 0


def test_with_the_knob_off_no_startd_is_called_and_the_user_is_told(realm, full_host, schedd):
    negotiator = Negotiator(realm, **STRICT, NEGOTIATOR_RETIRE_CLAIMS=False)
    assert CAVEAT + "NEGOTIATOR_RETIRE_CLAIMS is false" in last_rejection(negotiator, schedd)
    assert full_host.startd.calls == 0


def test_a_startd_that_hangs_delays_no_cycle_and_is_called_once(realm, full_host):
    full_host.startd.awake.clear()
    negotiator = Negotiator(realm, **STRICT, NEGOTIATOR_TIMEOUT=600)
    for _ in range(3):
        negotiator.cycle()
    assert eventually(lambda: full_host.startd.calls) == 1
    full_host.startd.awake.set()
    assert len(eventually(lambda: full_host.startd.updates)) == 1


def test_a_right_that_is_lacking_is_logged_once_and_shown_until_it_is_granted(
    realm, full_host, schedd, caplog
):
    without_sessions = {"SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": False}
    negotiator = Negotiator(realm, **STRICT, **without_sessions)
    for later in (0, 0, 0, RETRY_SECONDS + 1):
        cycle(negotiator, later)
    assert caplog.text.count("cannot tell the startd of slot1_") == 1
    assert full_host.claim_ids["slot1_1@n"][0].rpartition("]")[2] not in caplog.text
    reason = last_rejection(negotiator, schedd)
    assert CAVEAT + "the startd cannot be told otherwise: permission denied" in reason

    negotiator.pool.prepare(realm.configuration(**STRICT))()
    cycle(negotiator, 3 * RETRY_SECONDS)
    assert worklives(full_host) == [0, 0, 0, 0, 1200]
    assert "CLAIM_WORKLIFE" not in last_rejection(negotiator, schedd)


def test_a_startd_whose_broker_is_gone_is_named_with_the_cause(realm, full_host, schedd):
    with socket.create_server(("127.0.0.1", 0)) as gone:
        broker = f"127.0.0.1:{gone.getsockname()[1]}"
    startd = full_host.startd
    startd.address = Address(startd.address.host, startd.address.port, (f"CCBID={broker}#7",))
    for ad in full_host.slots.values():
        ad["StartdIpAddr"] = str(startd.address)
    negotiator = Negotiator(realm, **STRICT)
    for _ in range(2):
        cycle(negotiator)
    assert f"CCB at {broker}: Connection refused" in last_rejection(negotiator, schedd)
    assert startd.calls == 0


def test_the_claims_on_a_borrowed_quota_end_when_its_owner_has_jobs(realm, collector, schedd):
    quotas = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_a": 1, "GROUP_QUOTA_b": 3}
    held = {"State": "Claimed", "RemoteUser": "a.u@example"}
    held["EnteredCurrentState"] = int(time.time())
    for number in range(4):
        collector.add_slot(f"slot{number}@n", **held)
    schedd.submit("a.u@example", 50)
    negotiator = Negotiator(realm, **STRICT, **quotas, GROUP_ACCEPT_SURPLUS=True)
    cycle(negotiator)
    assert collector.startd.calls == 0
    schedd.submit("b.u@example", 50)
    cycle(negotiator)
    assert worklives(collector).count(0) == 3
