"""Any bytes may come over the wire, and one bad ad costs only itself."""

import random
from contextlib import closing

import pytest

from negotiator.expr import ExprTree
from negotiator.expr.attribute import Attribute
from negotiator.htcondor.accountant_log import read_ledger
from negotiator.htcondor.wire import values
from negotiator.htcondor.wire.codes import Code
from negotiator.pools.htcondor import stops
from tests.support.htcondor_ours import ANN, Negotiator, Running
from tests.support.htcondor_peers import eventually

#: Latin-1, and two names that differ only in such a byte.
JOSE, JOSA = "jos\udce9@example", "jos\udce0@example"
BOB = "bob@example"


def spoil(ad, name, text):
    ad.attributes[name.lower()] = Attribute(name, text)


@pytest.mark.parametrize("irregular", [False, True], ids=["scanned", "read line by line"])
def test_bytes_that_are_not_utf_8_match_and_go_back_as_they_came(
    realm, collector, schedd, irregular
):
    for index, town in enumerate(["K\udcf6ln", "K\udce4ln"]):
        odd = {"Long": "x" * 2**16, "9": 1} if irregular else {}
        collector.add_slot(f"slot{index}@{town}", Town=town, Note="caf\udce9", **odd)
    wish = ExprTree("TARGET.Town == Home")
    schedd.submit(JOSE, 1, Home="K\udce4ln", Requirements=wish)
    schedd.submit(JOSA, 1, Home="K\udcf6ln", Requirements=wish)
    Negotiator(realm).cycle()
    for submitter, name in ((JOSE, "slot1@K\udce4ln"), (JOSA, "slot0@K\udcf6ln")):
        [(_, ad)] = eventually(lambda: schedd.mail[submitter].matches)  # noqa: B023
        assert (ad["Name"], ad["Note"]) == (name, "caf\udce9")


def test_such_an_account_is_set_published_and_kept(realm, collector):
    collector.add_slot("slot1@n", State="Claimed", RemoteUser=JOSE)
    with closing(Running(realm, collector)) as daemon:
        daemon.ask(Code.SET_FACTOR, JOSE, 7.0)
        daemon.loop.cycle()
        eventually(lambda: collector.accounts.get(JOSE, {}).get("ResourcesUsed"))
    log = realm.folder / "spool/Accountantnew.log"
    assert read_ledger(log, realm.configuration().policy).submitters[JOSE].factor == 7
    log.unlink()
    with closing(Running(realm, collector)) as daemon:
        assert daemon.accounts()[JOSE]["PriorityFactor"] == 7


BAD_LINES = {"no assignment": ("two words", "1"), "too large": ("Large", f'"{"x" * 2**17}"')}


@pytest.fixture(params=BAD_LINES)
def bad_line(request, monkeypatch):
    monkeypatch.setattr(values, "MAX_AD_BYTES", 2**16)
    return BAD_LINES[request.param]


@pytest.mark.parametrize(
    "line", [*BAD_LINES.values(), ("_condor_RESOURCE_COUNT", "1" * 15)], ids=[*BAD_LINES, "count"]
)
def test_a_bad_request_is_set_aside_alone(realm, collector, schedd, caplog, monkeypatch, line):
    monkeypatch.setattr(values, "MAX_AD_BYTES", 2**16)
    for index in range(4):
        collector.add_slot(f"slot{index}@n")
    for submitter in (ANN, ANN, ANN, BOB):
        schedd.submit(submitter, 1)
    spoil(schedd.jobs[ANN][1], *line)
    negotiator = Negotiator(realm, NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE=2)
    assert sorted(match.job.cluster for match in negotiator.cycle().matches) == [1, 3, 4]
    assert negotiator.record.submitters_failed == []
    assert f"job 2.0 of {ANN} is set aside: " in caplog.text


def test_a_bad_slot_is_not_offered_but_its_claim_counts(realm, collector, schedd, caplog):
    collector.add_slot("slot1@bad")
    collector.add_slot("slot2@bad", State="Claimed", RemoteUser=ANN)
    for ad in collector.slots.values():
        spoil(ad, *BAD_LINES["no assignment"])
    for index in range(3):
        collector.add_slot(f"slot{index}@n")
    schedd.submit(ANN, 5)
    outcome = Negotiator(realm, GROUP_NAMES="a", GROUP_QUOTA_a=2).cycle()
    assert [match.grants[0].slot.host for match in outcome.matches] == ["n"]
    assert "slot1@bad is set aside: its ad has a line" in caplog.text


def test_a_bad_submitter_is_set_aside_alone(realm, collector, schedd, caplog, bad_line):
    collector.add_slot("slot1@n")
    schedd.submit(ANN, 1)
    schedd.submit(BOB, 1)
    ads = list(schedd.submitter_ads())
    spoil(ads[0], *bad_line)
    schedd.submitter_ads = lambda: ads
    assert [match.submitter.name for match in Negotiator(realm).cycle().matches] == [BOB]
    assert f"{ANN} is set aside: its ad" in caplog.text


def test_an_offer_that_cannot_be_made_stops_no_other(realm, collector, schedd, caplog, monkeypatch):
    monkeypatch.setattr(stops.Stops, "attributes", lambda *_: 1 / 0)
    collector.add_slot("slot1@n", PartitionableSlot=True)
    collector.add_slot("slot2@n")
    schedd.submit(ANN, 2)
    Negotiator(realm, NEGOTIATOR_RULES="strict").cycle()
    [(_, ad)] = eventually(lambda: schedd.mail[ANN].matches)
    assert ad["Name"] == "slot2@n"
    assert f"of {ANN} with slot1@n is set aside" in caplog.text


ODD_VALUES = [
    *("undefined", "error", "1 +", '""', '"\udcff"', '"<[>"', "{ 1, {} }", "[ a = 1 ]", "true"),
    *("-1", "0", "0.5", str(2**53), str(2**63 - 1), "1e308", 'real("INF")', 'real("NaN")'),
]
READ_IN = {
    "slot": "Name StartdIpAddr State Cpus Memory TotalCpus MachineResources SlotWeight Requirements"
    " MyCurrentTime NumDynamicSlots ChildCpus ChildEnteredCurrentState AuthenticatedIdentity"
    " RestrictToAuthenticatedIdentity Offline",
    "request": "ClusterId ProcId AutoClusterId RequestCpus RequestMemory Requirements Owner"
    " ConcurrencyLimits",
    "submitter": "Name ScheddName ScheddIpAddr SubmitterTag Capability IdleJobs RunningJobs"
    " WeightedIdleJobs LastHeardFrom",
}


@pytest.mark.parametrize("kind", READ_IN)
def test_no_odd_value_in_one_ad_keeps_another_user_from_a_sound_slot(
    realm, collector, schedd, caplog, kind
):
    cases = [(name, text) for name in READ_IN[kind].split() for text in ODD_VALUES]
    sound_ads = type(schedd).submitter_ads
    for name, text in random.Random(5).sample(cases, 60):
        for table in (collector.slots, collector.claim_ids, schedd.jobs, schedd.mail):
            table.clear()
        listed = {"ChildCpus": [1], "ChildEnteredCurrentState": [5], "NumDynamicSlots": 1}
        collector.add_slot("slot1@odd", 4, PartitionableSlot=True, **listed)
        collector.add_slot("slot1@n", Requirements=ExprTree("TARGET.IsBobs =?= true"))
        schedd.submit(ANN, 2)
        schedd.submit(ANN, 2)
        schedd.submit(BOB, 1, IsBobs=True, Requirements=ExprTree('TARGET.Name =?= "slot1@n"'))
        submitters = list(sound_ads(schedd))
        schedd.submitter_ads = submitters.copy
        ads = {"slot": collector.slots["slot1@odd"], "request": schedd.jobs[ANN][0]}
        spoil(ads.get(kind, submitters[0]), name, text)
        negotiator = Negotiator(realm, NEGOTIATOR_RULES="strict")
        for _ in range(2):
            negotiator.cycle()
        assert eventually(lambda: schedd.mail[BOB].matches), (name, text)
        assert not [record for record in caplog.records if record.exc_info], (name, text)
