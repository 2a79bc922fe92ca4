"""The mirror of the collector changes only speed."""

import random
from itertools import count

import pytest

from negotiator.accountant.ledger import Ledger
from negotiator.config.load import load_config
from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor import collector as collector_module
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import in_full
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.pools.htcondor import mirror as mirror_module
from negotiator.pools.htcondor.mirror import Mirror
from negotiator.pools.htcondor.offers import SlotKey, claim_ids_in
from negotiator.pools.htcondor.slot_ads import SlotAds, collector_projection
from negotiator.pools.htcondor.snapshot import SnapshotBuilder
from negotiator.reports.cycle_json import cycle_json
from tests.support.memory import objects_held_by
from tests.support.model_collector import ModelCollector

STARTS = ["true", "TARGET.Urgent =!= false", "TARGET.Likes =!= false", "Colour != 1", "Gate"]
WISHES = ["true", "Colour != 2", "TARGET.LoadAvg < 2", "TARGET.Fits =!= false", "Rare =!= 1"]


def policy_of(**knobs):
    return load_config(None, environ={}, overrides=knobs).policy


class Hosts:
    """Startds that come, change, restart and go. Every third is heard through another collector."""

    def __init__(self, rng, size):
        self.rng, self.collector, self.serials = rng, ModelCollector(rng), count(1)
        self.ads, self.claim_ids = {}, {}
        for _ in range(size):
            self.arrive()

    def any_key(self):
        return self.rng.choice(list(self.ads))

    def send(self, key, **changes):
        ad = self.ads[key]
        ad.update(changes, MyCurrentTime=next(self.serials))
        if "UpdateSequenceNumber" in ad:
            ad["UpdateSequenceNumber"] += 1
        self.collector.update(ad, self.claim_ids[key])

    def arrive(self, name=None):
        rng, number = self.rng, next(self.serials)
        key = name or f"slot1@n{number}", f"<10.0.0.{number}:9618>"
        ad = {"Name": key[0], "MyAddress": key[1], "StartdIpAddr": key[1], "Cpus": 2, "Memory": 9}
        ad |= {"Requirements": ExprTree("START"), "Start": ExprTree(rng.choice(STARTS[:2]))}
        ad |= {"Colour": rng.randrange(3), "LoadAvg": 0, "Gate": ExprTree("TARGET.Key =!= 0")}
        ad |= {"Fits": ExprTree("TARGET.Size < 2"), "PartitionableSlot": rng.random() < 0.3}
        ad |= {"UpdateSequenceNumber": 0} if number % 4 else {}
        ad |= {} if number % 3 else {"LastHeardFrom": 5}
        self.ads[key] = ClassAd(ad)
        self.change_claim(key)

    def change_claim(self, key=None):
        rng, key = self.rng, key or self.any_key()
        self.claim_ids[key] = [
            f"id{next(self.serials)}" for _ in range(rng.choice([0, 1, 1, 1, 2]))
        ]
        user = rng.choice([None, None, "ann@x", "bob@x"])
        state = "Claimed" if user and not self.ads[key]["PartitionableSlot"] else "Unclaimed"
        self.send(key, State=state, RemoteUser=user, DynamicSlot=rng.random() < 0.5)

    def heartbeat(self):
        self.send(self.any_key(), LoadAvg=self.rng.randrange(4))

    def renew_claim_id(self):
        self.claim_ids[key := self.any_key()] = [f"id{next(self.serials)}"]
        self.send(key)

    def reconfigure(self):
        self.send(self.any_key(), Start=ExprTree(self.rng.choice(STARTS)), Rare=1)

    def vanish(self):
        if len(self.ads) > 5:
            del self.ads[key := self.any_key()], self.claim_ids[key]
            self.collector.ads.pop(key, None)

    def restart_startd(self):
        key = self.any_key()
        if self.collector.counts_updates:
            self.ads[key]["UpdateSequenceNumber"] = 0
        self.change_claim(key)

    def restart_collector(self):
        self.collector.restart()
        for key in self.rng.sample(list(self.ads), len(self.ads) - 2):
            self.change_claim(key)

    def merge(self):
        if (key := self.any_key()) in self.collector.ads:
            self.collector.merge(key, Offline=self.rng.random() < 0.5, Colour=2)

    def take_a_name(self):
        self.arrive(self.rng.choice([str.upper, str, str])(self.any_key()[0]))

    def turn_odd(self):
        changes = [{"Start": ExprTree('eval("Col" + "our") != 0')}, {"ClaimId": "in the open"}]
        self.send(self.any_key(), **self.rng.choice(changes))

    def arrive_with_an_odd_name(self):
        self.arrive(self.rng.choice(["slot1@o'neil", "slot1@né"]))

    def event(self, oddness):
        usual = [self.heartbeat] * 6 + [self.change_claim] * 3 + [self.renew_claim_id]
        usual += [self.arrive, self.vanish, self.reconfigure, self.restart_startd]
        rare = [self.merge, self.restart_collector]
        odd = [self.take_a_name] * 4 + [self.turn_odd, self.arrive_with_an_odd_name]
        self.rng.choice(self.rng.choices([usual, rare, odd], [1, 0.04, oddness])[0])()


def request(rng, cluster, wishes=WISHES):
    ad = {"RequestCpus": 1, "RequestMemory": 1, "Requirements": ExprTree(rng.choice(wishes))}
    ad |= {"Size": rng.randrange(3), "Key": rng.randrange(2), "Urgent": rng.random() < 0.7}
    ad |= {"Likes": ExprTree("TARGET.Colour == 0")} if rng.random() < 0.2 else {}
    return Request(ClassAd(ad), [JobId(cluster, 0)] * 3, cluster)


def counts(claim_ids):
    return lambda slot: len(claim_ids[SlotKey.of(slot)])


def through(mirror, collector, policy, submitters):
    """Return the snapshot and the significant names, as the daemon gets them."""
    mirror.refresh(collector.client)
    significance, _ = mirror.significance()
    mirror.load_for_jobs(submitters, significance)
    known = mirror.known
    builder = SnapshotBuilder(
        policy, mirror.slots, 0, filter(None, map(known.claims.get, mirror.slots))
    )
    return builder.snapshot(submitters, counts(known.claim_ids), known.bounded), significance.names


def in_full_from(collector, policy, submitters):
    """Return the same of whole ads, all read by the plain reader, and the claim ids."""
    claim_ids = claim_ids_in(collector.client.query(Code.QUERY_PRIVATE_SLOTS, secrets=True))
    with collector.client._replying(Code.QUERY_SLOTS, False, collector_projection(policy)) as reply:
        ads = SlotAds(collector_module._ads_in(reply, secrets=False))
    snapshot = SnapshotBuilder(policy, ads.slots, 0).snapshot(submitters, counts(claim_ids))
    return snapshot, ads.significance(policy).names, claim_ids


@pytest.mark.parametrize("seed", range(9))
def test_the_mirror_gives_what_a_full_fetch_does(seed, monkeypatch):
    monkeypatch.setattr(collector_module, "MAX_NAMES_PER_QUERY", 3)
    rng = random.Random(seed)
    hosts, oddness = Hosts(rng, 14), [0, 0, 0.03][seed % 3]
    collector, cache, requests = hosts.collector, Cache(), []
    collector.counts_updates, collector.keeps_namesakes = seed % 4 != 1, seed != 2
    policy = policy_of(
        NEGOTIATOR_RULES=rng.choice(["strict", "htcondor"]),
        NEGOTIATOR_CONSIDER_PREEMPTION=rng.choice(["true", "false"]),
    )
    mirror = Mirror(policy)

    def meddle(command):
        hosts.event(oddness)
        if rng.random() < 0.1:
            raise WireError("no answer")

    for cycle in range(25):
        for _ in range(rng.randrange(6)):
            hosts.event(oddness)
        wishes = WISHES[: 1 + cycle // 4] + ['eval("Rare") =!= 1'] * (cycle > 21)
        requests = [*requests[-2:], request(rng, cycle, wishes)]
        submitters = [Submitter("cat@x", requests)]
        if rng.random() < 0.25:  # The ads change while they are fetched, and the fetch may fail.
            collector.before_query = meddle
            try:
                mirror.refresh(collector.client)
            except WireError:
                assert mirror.serves(policy)
            collector.before_query = lambda command: None
        ours, names = through(mirror, collector, policy, submitters)
        plain, plain_names, claim_ids = in_full_from(collector, policy, submitters)
        assert (names, mirror.known.claim_ids) == (plain_names, claim_ids)
        to_send = [in_full(mirror.to_send(slot, ())).attributes for slot in ours.slots]
        assert to_send == [slot.ad.attributes for slot in plain.slots]
        assert ours.deliverable == plain.deliverable
        assert ours.single_submitter_slots == plain.single_submitter_slots
        outcomes = [
            cycle_json(run_cycle(policy, each, Ledger(), 0, cache=kept), each, refusals=True)
            for each, kept in ((ours, cache), (plain, None))
        ]
        assert outcomes[0] == outcomes[1]


def test_only_what_has_changed_is_fetched_and_a_heartbeat_keeps_its_slot():
    hosts, policy = Hosts(random.Random(1), 10), policy_of()
    mirror, answered = Mirror(policy), hosts.collector.answered
    before, _ = through(mirror, hosts.collector, policy, [])
    answered.clear()
    hosts.heartbeat()
    after, _ = through(mirror, hosts.collector, policy, [])
    assert answered[1:] == [
        (Code.QUERY_SLOTS, 10),
        (Code.QUERY_PRIVATE_SLOTS, 1),
        (Code.QUERY_SLOTS, 1),
    ]
    assert before.claims
    assert (after.slots, after.claims) == (before.slots, before.claims)

    answered.clear()
    job = request(random.Random(1), 1, ["TARGET.LoadAvg < 2"])
    after, _ = through(mirror, hosts.collector, policy, [Submitter("cat@x", [job])])
    assert all("LoadAvg" in slot.ad for slot in after.slots)
    assert answered[1:] == [(Code.QUERY_SLOTS, 10)]  # The manifest, and nothing else.


def test_an_ad_that_takes_the_place_of_its_namesake_within_a_second_is_fetched():
    collector, policy = Hosts(random.Random(1), 6).collector, policy_of()
    collector.keeps_namesakes, mirror = False, Mirror(policy)
    for cpus in (1, 2):
        address = f"<10.1.1.{cpus}:1>"
        ad = {"Name": "twin", "MyAddress": address, "StartdIpAddr": address, "Cpus": cpus}
        collector.update(ClassAd(ad), ["id"])
        through(mirror, collector, policy, [])
        assert mirror.known.by_name["twin"].ad["Cpus"] == cpus


def test_everything_is_fetched_from_a_collector_that_does_not_tell_of_merges():
    hosts, policy = Hosts(random.Random(1), 6), policy_of()
    hosts.collector.tells_merges, mirror = False, Mirror(policy)
    through(mirror, hosts.collector, policy, [])
    for key in hosts.ads:
        hosts.collector.merge(key, Cpus=7)
    snapshot, _ = through(mirror, hosts.collector, policy, [])
    assert [slot.ad["Cpus"] for slot in snapshot.slots] == [7] * 6


def test_a_mirror_serves_one_policy_for_an_hour(monkeypatch):
    policy = policy_of()
    assert Mirror(policy).serves(policy)
    assert not Mirror(policy).serves(policy_of())
    monkeypatch.setattr(mirror_module, "LIFETIME_SECONDS", 0)
    assert not Mirror(policy).serves(policy)


def test_memory_is_flat_over_a_thousand_cycles():
    rng, policy = random.Random(1), policy_of()
    hosts, mirror, held = Hosts(rng, 5), Mirror(policy), []
    for cycle in range(1000):
        hosts.arrive()
        hosts.vanish()
        through(mirror, hosts.collector, policy, [Submitter("cat@x", [request(rng, cycle)])])
        if cycle % 50 == 49:
            held.append(objects_held_by(mirror))
    assert max(held[-5:]) < max(held[:5]) + 200  # In between, 750 slots have come and gone.


def test_an_unchanged_slot_does_not_keep_the_reply_that_it_came_in():
    hosts, policy = Hosts(random.Random(1), 10), policy_of()
    mirror = Mirror(policy)
    for kind in (memoryview, bytes):
        snapshot, _ = through(mirror, hosts.collector, policy, [])
        assert {type(mirror.to_send(slot, ()).lines) for slot in snapshot.slots} == {kind}


def test_memory_is_flat_if_every_slot_changes_in_every_cycle():
    hosts, policy, held = Hosts(random.Random(1), 5), policy_of(), []
    mirror = Mirror(policy)
    for cycle in range(40):
        for key in hosts.ads:
            hosts.send(key, Start=ExprTree("KeyboardIdle > 900"), KeyboardIdle=cycle)
        through(mirror, hosts.collector, policy, [])
        held.append(objects_held_by(mirror))
    assert max(held[20:]) < max(held[:20]) + 50  # In between, 100 ads have come and gone.


def test_a_later_job_that_hides_what_it_reads_has_every_name_loaded():
    hosts, policy = Hosts(random.Random(1), 5), policy_of()
    mirror, job = Mirror(policy), Request(ClassAd({"Target": 1}), [JobId(1, 0)], 1)
    for requests in ([], [job]):
        snapshot, _ = through(mirror, hosts.collector, policy, [Submitter("cat@x", requests)])
        assert {"LoadAvg" in slot.ad for slot in snapshot.slots} == {bool(requests)}
