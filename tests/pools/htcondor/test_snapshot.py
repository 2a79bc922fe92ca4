"""`--pool` and the daemon see one pool alike."""

import time

import pytest

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.tally import Tally
from negotiator.pools.htcondor.back_off import MOST_LOSSES
from negotiator.pools.htcondor.source import HTCondorSource
from tests.support.htcondor_ours import ANN, Negotiator
from tests.support.htcondor_peers import eventually
from tests.support.saved_pools import json_of, run

BOB = "b.bob@example"
GROUPS = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_a": "9", "GROUP_QUOTA_b": "9"}


@pytest.fixture
def pool_options(realm, collector):
    def options(**knobs):
        config = realm.folder / "condor_config"
        lines = (f"{name} = {text}\n" for name, text in (realm.knobs | knobs).items())
        config.write_text("".join(lines))
        return "--pool", collector.address.endpoint, "--config", config

    return options


def read_only_state(realm, collector, warnings, **knobs):
    return HTCondorSource(
        [collector.address], realm.configuration(**knobs), warnings.extend
    ).state()


def in_brief(policy, snapshot, now):
    outcome = run_cycle(policy, snapshot, Ledger(), now)
    return {
        "slots": [slot.name for slot in snapshot.slots],
        "claims": [(claim.submitter, claim.slots[0].name) for claim in snapshot.claims],
        "submitters": [
            (each.name, each.schedd, each.idle, each.running, each.last_heard)
            for each in snapshot.submitters
        ],
        "bounds": (snapshot.deliverable, snapshot.single_submitter_slots),
        "matches": [
            (
                match.submitter.name,
                match.job.cluster,
                match.grants[0].slot.name,
                match.grants[0].cost,
            )
            for match in outcome.matches
        ],
    }


@pytest.mark.parametrize("rules", ["htcondor", "strict"])
def test_both_build_the_same_snapshot_and_make_the_same_matches(
    realm, collector, new_schedd, rules
):
    consumption = {f"Consumption{name}": 1 for name in ("Cpus", "Memory", "Disk")}
    consumption |= {"MachineResources": "Cpus Memory Disk", "NumClaims": 2}
    collector.add_slot("slot1@asleep", Offline=True)
    collector.add_slot("slot1@z")
    collector.add_slot("slot1@y")
    collector.add_slot("slot1@p", 4, PartitionableSlot=True)
    collector.add_slot("slot1@c", 8, claim_ids=2, PartitionableSlot=True, **consumption)
    collector.add_slot("slot1@r", State="Claimed", RemoteUser=ANN, PreemptingUser=BOB)
    collector.add_slot("slot1@bad")
    collector.slots["slot1@bad"].attributes["odd"] = Attribute("", "1")
    first, second = new_schedd("first.example"), new_schedd("second.example")
    first.submit(ANN, 6, cpus=0.5)
    first.submit("a.skipped@example", 2)
    second.submit(BOB, 2)
    second.submit("b.barred@example", 2)
    first.advertised[ANN] = {"RunningJobs": 1, "WeightedIdleJobs": 7, "LastHeardFrom": 1234}
    first.advertised["a.skipped@example"] = {"SkipMatchmaking": True}
    second.advertised["b.barred@example"] = {"Barred": True}
    knobs = GROUPS | {
        "NEGOTIATOR_RULES": rules,
        "NEGOTIATOR_SUBMITTER_CONSTRAINT": "Barred =!= true",
    }

    policy, snapshot, _, now = read_only_state(realm, collector, [], **knobs)
    read_only = in_brief(policy, snapshot, now)

    assert read_only == in_brief(policy, Negotiator(realm, **knobs).pool.snapshot(policy, now), now)
    assert {name for name, *_ in read_only["matches"]} == {ANN, BOB}
    assert {slot for _, _, slot, _ in read_only["matches"]} == {f"slot1@{host}" for host in "zypc"}
    assert [name for name, _ in read_only["claims"]] == [ANN, BOB][: 1 + (rules == "strict")]


def test_an_offline_slot_is_not_matched(collector, schedd, pool_options):
    collector.add_slot("slot1@asleep", Offline=True)
    schedd.submit(ANN, 1)
    answer = json_of("why", "1.0", *pool_options())
    assert (answer["slots"], len(answer["reasons"])) == ([], 1)


@pytest.mark.parametrize(
    "ad", [None, {"IdleJobs": 0, "WeightedIdleJobs": 0}], ids=["none", "stale"]
)
def test_a_job_that_no_submitter_ad_tells_of_yet_takes_part(collector, schedd, pool_options, ad):
    collector.add_slot("slot1@n")
    schedd.submit(ANN, 1)
    schedd.advertised[ANN] = ad
    assert json_of("why", "1.0", *pool_options(**GROUPS))["slots"] == ["slot1@n"]


@pytest.mark.parametrize(
    ("advertised", "knobs", "version"),
    [
        ({}, {}, "25.11.0"),
        ({}, {"NEGOTIATOR.CONDOR_VERSION": "24.0.3"}, "24.0.3"),
        ({"NegotiatorRules": "htcondor", "NegotiatorPoolVersion": "25.0.1"}, {}, "25.0.1"),
        ({"NegotiatorRules": "htcondor"}, {}, "23.9.6"),
    ],
    ids=["HTCondor's", "set", "ours", "installed here"],
)
def test_the_rules_follow_the_negotiators_release_and_a_snapshot_keeps_it(
    collector, pool_options, tmp_path, advertised, knobs, version
):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libcondor_utils_23_9_6.so").touch()
    collector.add_slot("slot1@n", CondorVersion="$CondorVersion: 9.0.1 $")
    own = {"Name": "cm", "CondorVersion": "$CondorVersion: 25.11.0 2026-05-28 $"}
    collector.negotiators["cm"] = ClassAd(own | advertised)
    options = pool_options(RELEASE_DIR=tmp_path, **knobs)
    assert json_of("cycle", *options)["htcondor_version"] == version
    run("snapshot", tmp_path / "saved", *options)
    assert json_of("cycle", tmp_path / "saved")["htcondor_version"] == version


@pytest.mark.parametrize(("version", "matches"), [("25.10.1", 1), ("25.11.0", 0)])
def test_an_older_negotiator_skips_no_submitter(realm, collector, schedd, version, matches):
    collector.add_slot("slot1@n")
    schedd.submit(ANN, 1)
    schedd.advertised[ANN] = {"SkipMatchmaking": True}
    negotiator = Negotiator(realm, NEGOTIATOR_RULES="htcondor", CONDOR_VERSION=version)
    assert len(negotiator.cycle().matches) == matches


@pytest.mark.parametrize(
    ("knobs", "ad", "cause"),
    [
        ({}, {"SkipMatchmaking": True}, "its schedd advertises SkipMatchmaking"),
        ({"NEGOTIATOR_SUBMITTER_CONSTRAINT": "Site =!= 2"}, {"Site": 2}, "NEGOTIATOR_SUBMITTER_"),
        ({"NEGOTIATOR_JOB_CONSTRAINT": "Colour > 1"}, {}, "NEGOTIATOR_JOB_CONSTRAINT leaves it"),
    ],
)
def test_jobs_that_are_left_out_get_no_slot_and_the_cause_is_named(
    collector, schedd, pool_options, knobs, ad, cause
):
    collector.add_slot("slot1@n")
    collector.add_slot("slot2@n")
    schedd.submit(ANN, 2, Colour=1)
    schedd.submit(BOB, 1, Colour=2)
    schedd.advertised[ANN] = ad
    options = pool_options(**knobs)
    assert json_of("why", "1.0", *options)["slots"] == []
    assert cause in run("why", "1.0", *options).output
    assert len(json_of("why", "2.0", *options)["slots"]) == 1


def test_a_schedd_that_does_not_answer_claims_no_share(realm, collector, schedd, monkeypatch):
    schedd.submit(ANN, 3)
    monkeypatch.setattr(schedd, "serve", lambda command, channel: None)
    warnings = []
    [submitter] = read_only_state(realm, collector, warnings).snapshot.submitters
    assert (submitter.idle, submitter.requests) == (Tally(), ())
    assert any("are left out" in warning for warning in warnings)


def test_whatif_adds_its_jobs_to_the_advertised_demand(collector, schedd, pool_options, tmp_path):
    for number in range(4):
        collector.add_slot(f"slot{number}@n", Requirements=True)
    schedd.submit(ANN, 1)
    path = tmp_path / "more.sub"
    path.write_text(
        'executable = /bin/true\n+AccountingGroup = "a.ann"\n+Requirements = true\nqueue 2\n'
    )
    answer = json_of("whatif", "--submit", path, *pool_options(**GROUPS))
    figures = [answer[side]["groups"]["a"] for side in ("before", "after")]
    assert [(each["requested"], each["matches"]["count"]) for each in figures] == [(1, 1), (3, 3)]


def test_why_knows_the_jobs_that_the_daemon_has_set_aside(daemon, collector, schedd, pool_options):
    schedd.submit(ANN, 2)
    for _ in range(MOST_LOSSES + 1):
        collector.add_slot("slot1@n", 8, PartitionableSlot=True)
        daemon.loop.cycle()
    eventually(lambda: any("SetAsideJobs" in ad for ad in collector.negotiators.values()))
    schedd.submit(ANN, 1, cpus=2)
    [reason] = json_of("why", "1.1", *pool_options())["reasons"]
    assert reason["message"].startswith("set aside: 3 matches in a row came to no claim")
    assert json_of("why", "2.0", *pool_options())["slots"] == ["slot1@n"]


PSLOT = {"PartitionableSlot": True}


@pytest.mark.parametrize(
    ("host", "slots", "free"),
    [
        ("slot1@n", {"slot1@n": {"Cpus": 3}, "slot2@n": {}}, 1),
        ("slot1_1@n", {"slot1@n": {"Cpus": 5, **PSLOT}}, 2),
        ("slot1_1@n", {"slot1@n": {"Cpus": 2, "NumDynamicSlots": 1, **PSLOT}}, 2),
        (
            "slot1_1@n",
            {
                "slot1@n": {"Cpus": 2, "NumDynamicSlots": 1, **PSLOT},
                "slot1_1@n": {"Cpus": 3, "State": "Claimed", "RemoteUser": ANN},
            },
            2,
        ),
    ],
    ids=["static", "no ad shows it", "one ad shows it", "both ads show it"],
)
def test_a_job_that_has_just_started_is_counted_once(
    realm, collector, schedd, monkeypatch, host, slots, free
):
    for name, attributes in slots.items():
        collector.add_slot(name, **attributes)
    schedd.submit(ANN, 1, cpus=3)
    schedd.submit(ANN, 9)
    first, *idle = schedd.queue()
    first.update({"JobStatus": 2, "RemoteHost": host, "EnteredCurrentStatus": int(time.time())})
    monkeypatch.setattr(schedd, "queue", lambda: [first, *idle])
    state = read_only_state(realm, collector, [], NEGOTIATOR_RULES="strict")
    [claim] = state.snapshot.claims
    assert (claim.submitter, claim.slots[0].ad["Cpus"]) == (ANN, 3)
    assert len(run_cycle(*state).matches) == free


def test_hosts_does_not_count_a_claim_that_is_on_its_way(collector, pool_options):
    collector.add_slot("slot1@n", State="Claimed", RemoteUser=ANN, PreemptingUser=BOB)
    [host] = json_of("hosts", *pool_options(NEGOTIATOR_RULES="strict"))
    assert (host["run"], host["jobs"]) == (1, 1)
