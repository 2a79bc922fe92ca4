"""What a schedd takes of a partitionable slot, filling it as HTCondor's does."""

import random
import time
from itertools import count

import pytest

from negotiator.accountant.ledger import Account, Ledger
from negotiator.expr import ClassAd, ExprTree
from negotiator.pools.htcondor.stops import DIRECT_ATTACH_STOP
from tests.support.common_files import HAS_DB, NEEDS_DB
from tests.support.htcondor_ours import ANN, Negotiator
from tests.support.htcondor_peers import eventually

IDENTITY, RESTRICTION = "AuthenticatedIdentity", "RestrictToAuthenticatedIdentity"


def quota(weight, **knobs):
    return {"NEGOTIATOR_RULES": "strict", "GROUP_NAMES": "a", "GROUP_QUOTA_a": weight, **knobs}


class Host:
    """A startd, with others' dynamic slots of these sizes."""

    def __init__(self, collector, cpus=8, others=(), rollup=True, **attributes):
        self.cpus, self.rollup, self.now = cpus, rollup, int(time.time())
        self.attributes = {IDENTITY: "condor@family", **attributes}
        self.children = {index: (size, self.now) for index, size in enumerate(others, 1)}
        heard = {"MyCurrentTime": self.now}
        collector.add_slot("slot1@n", **self._state() | self.attributes | heard)
        for index, (size, _) in self.children.items():
            held = {"State": "Claimed", "RemoteUser": "bob@example"}
            collector.add_slot(f"slot1_{index}@n", size, DynamicSlot=True, **held)

    def _state(self):
        children = [self.children[index] for index in sorted(self.children)]
        lists = {
            "ChildCpus": [size for size, _ in children],
            "ChildEnteredCurrentState": [since for _, since in children],
        }
        return {
            "PartitionableSlot": True,
            "Cpus": self.cpus - sum(lists["ChildCpus"]),
            "NumDynamicSlots": len(children),
            **(lists if self.rollup else {}),
        }

    def fill(self, offer, queue):
        """Return the jobs that start, if the schedd always picks the first that may."""
        ad, queue, started = offer, list(queue), []
        copied = {
            key: offer.attributes[key]
            for key in map(str.lower, (IDENTITY, RESTRICTION))
            if key in offer
        }
        while True:
            user = RESTRICTION in ad and ad.eval(RESTRICTION) is True and ad.eval(IDENTITY)
            limits = ad.string("MatchedConcurrencyLimits", "")
            fitting = (
                job
                for job in queue
                if job.symmetricMatch(ad) and job.string("ConcurrencyLimits", "") == limits
                if not user or user == f"{job.string('Owner')}@example"
            )
            if (job := next(fitting, None)) is None:
                return started
            queue.remove(job)
            started.append(job)
            index = next(index for index in count(1) if index not in self.children)
            self.children[index] = job["RequestCpus"], self.now
            fits = {"Requirements": ExprTree("TARGET.RequestCpus <= Cpus")}
            ad = ClassAd(self._state() | fits | {"LastSlotName": f"slot1_{index}@n"})
            ad.attributes |= copied


def queue_of(schedd):
    return [ad for ad in schedd.jobs[ANN] for _ in range(ad["_condor_RESOURCE_COUNT"])]


def offer_to(schedd):
    [(_, ad)] = eventually(lambda: schedd.mail[ANN].matches)
    schedd.mail[ANN].matches.clear()
    return ad


def sizes(jobs):
    return [job["RequestCpus"] for job in jobs]


@pytest.mark.parametrize("rollup", [True, False])
@pytest.mark.parametrize(
    ("knobs", "cpus", "started"),
    [
        (quota(1), 1, 1),
        (quota(2), 1, 2),
        (quota(7), 3, 2),
        (quota(8), 1, 8),
        (quota(2, NEGOTIATOR_BOUND_LEFTOVERS=False), 1, 8),
        (quota(2, NEGOTIATOR_RULES="htcondor"), 1, 8),
    ],
)
def test_under_strict_a_schedd_carves_what_it_was_granted(
    realm, collector, schedd, knobs, cpus, started, rollup
):
    host = Host(collector, rollup=rollup)
    schedd.submit(ANN, 10, cpus)
    Negotiator(realm, **knobs).cycle()
    assert len(host.fill(offer_to(schedd), queue_of(schedd))) == started


def test_a_grant_of_disk_admits_the_job_whose_common_files_are_there(realm, collector, schedd):
    Host(collector, **{name: ExprTree(str(text)) for name, text in HAS_DB.items()}, SlotWeight=1)
    schedd.submit(ANN, 1)
    job = schedd.jobs[ANN][0]
    job.update({name: ExprTree(str(text)) for name, text in NEEDS_DB.items()})
    Negotiator(realm, **quota(2)).cycle()
    offer = offer_to(schedd)
    assert offer.symmetricMatch(job)
    assert not offer.symmetricMatch(job.overlay({"RequestDisk": NEEDS_DB["RequestDisk"] + 1}))


def test_the_startd_stops_leftovers_after_a_direct_attach_and_no_others(realm, collector, schedd):
    host = Host(collector, HasCommonFilesTransfer=3, **{IDENTITY: "condor@pool"})
    schedd.submit(ANN, 10, RequestedCatalogs=["db"])
    Negotiator(realm, **quota(2)).cycle()
    offer_to(schedd)
    [update] = eventually(lambda: collector.startd.updates)
    own = collector.slots["slot1@n"].overlay({RESTRICTION: update.lookup(RESTRICTION)})
    assert own.eval(RESTRICTION) is False
    data_slot = own.overlay({"PartitionableSlot": False, IDENTITY: "condor@family"})
    assert len(host.fill(data_slot, queue_of(schedd))) == 1


def test_a_startd_that_has_that_stop_is_not_called_and_gives_a_whole_grant(
    realm, collector, schedd
):
    stop = DIRECT_ATTACH_STOP.lookup(RESTRICTION)
    host = Host(collector, HasCommonFilesTransfer=3, **{RESTRICTION: stop})
    schedd.submit(ANN, 10, RequestedCatalogs=["db"])
    Negotiator(realm, **quota(3)).cycle()
    assert len(host.fill(offer_to(schedd), queue_of(schedd))) == 3
    assert collector.startd.calls == 0


@pytest.mark.parametrize(
    ("knobs", "job"),
    [(quota(2), {}), (quota(2, NEGOTIATOR_RULES="htcondor"), {"RequestedCatalogs": ["db"]})],
)
def test_no_startd_is_called_without_a_bound_and_common_files(realm, collector, schedd, knobs, job):
    Host(collector, HasCommonFilesTransfer=3)
    schedd.submit(ANN, 10, **job)
    Negotiator(realm, **knobs).cycle()
    offer_to(schedd)
    assert collector.startd.calls == 0


def test_no_jobs_that_end_and_no_order_of_picks_widen_a_grant(realm, collector, schedd):
    dice = random.Random(3)
    for _ in range(60):
        for table in (collector.slots, collector.claim_ids, schedd.jobs):
            table.clear()
        others = dice.choices([1, 2, 3], k=dice.randint(0, 4))
        host = Host(collector, 16, others, rollup=dice.random() < 0.7)
        kinds = dice.sample([1, 2, 3, 4], dice.randint(1, 3))
        for cpus in kinds:
            schedd.submit(ANN, dice.randint(2, 16), cpus)
        outcome = Negotiator(realm, **quota(dice.randint(4, 16))).cycle()
        granted = sum(match.cost for match in outcome.matches)
        ended = dice.sample(list(host.children), dice.randint(0, len(others)))
        for index in ended:
            del host.children[index]
        host.now += dice.randint(bool(ended), 1)
        queue = dice.sample(queue_of(schedd), len(queue_of(schedd)))
        taken = sum(sizes(host.fill(offer_to(schedd), queue)))
        assert 0 < taken <= granted
        assert taken > granted - max(kinds) or not host.rollup or len(outcome.matches) == 1


@pytest.mark.parametrize(
    ("cpus", "cost"), [(0, 1), (0.1, 1), (1.5, 2), (None, 1), (ExprTree("TARGET.Cpus * 0"), 1)]
)
def test_a_job_costs_the_whole_cores_that_a_startd_gives_it(realm, collector, schedd, cpus, cost):
    Host(collector)
    schedd.submit(ANN, 8)
    schedd.jobs[ANN][0]["RequestCpus"] = cpus
    ads = [ClassAd({"Name": ANN, "ScheddIpAddr": str(schedd.address), "IdleJobs": 8})]
    schedd.submitter_ads = ads.copy
    outcome = Negotiator(realm, **quota(2)).cycle()
    assert [match.cost for match in outcome.matches] == [cost] * (2 // cost)


@pytest.mark.parametrize("text", ['"2"', 'strcat("2")', "-0.5", "-1"])
def test_cores_that_are_no_amount_are_set_aside_and_not_rounded(realm, collector, schedd, text):
    Host(collector)
    schedd.submit(ANN, 8)
    schedd.jobs[ANN][0]["RequestCpus"] = ExprTree(text)
    ads = [ClassAd({"Name": ANN, "ScheddIpAddr": str(schedd.address), "IdleJobs": 8})]
    schedd.submitter_ads = ads.copy
    outcome = Negotiator(realm, **quota(2)).cycle()
    [warning] = outcome.warnings
    assert not outcome.matches
    assert warning.startswith("job 1.0 is set aside") and text in warning


def test_a_grant_of_the_whole_slot_is_filled_to_its_last_core(realm, collector, schedd):
    host = Host(collector)
    schedd.submit(ANN, 8)
    schedd.submit(ANN, 1, cpus=4)
    Negotiator(realm, **quota(8)).cycle()
    assert sizes(host.fill(offer_to(schedd), queue_of(schedd))) == [1] * 8


def test_a_larger_job_that_was_refused_cannot_slip_in(realm, collector, schedd):
    host = Host(collector)
    schedd.submit(ANN, 1, cpus=4)
    schedd.submit(ANN, 2)
    Negotiator(realm, **quota(2)).cycle()
    assert sizes(host.fill(offer_to(schedd), queue_of(schedd))) == [1]


def test_a_job_too_costly_to_size_cannot_slip_in(realm, collector, schedd):
    host = Host(collector)
    schedd.submit(ANN, 2)
    schedd.submit(ANN, 1)
    ads = list(schedd.submitter_ads())
    schedd.submitter_ads = ads.copy
    costly = ExprTree(f'size(split("{"a " * 20000}")) > 0 ? 4 : 1')
    schedd.jobs[ANN][1]["RequestCpus"] = costly
    assert len(Negotiator(realm, **quota(2)).cycle().matches) == 2
    queue = [schedd.jobs[ANN][0], schedd.jobs[ANN][0].overlay({"RequestCpus": 4})]
    assert sizes(host.fill(offer_to(schedd), queue)) == [1]


def test_heavier_jobs_with_as_many_cores_cannot_pass_a_quota(realm, collector, schedd):
    host = Host(collector, SlotWeight=ExprTree("Cpus + Memory / 100"))
    schedd.submit(ANN, 8)
    schedd.submit(ANN, 8, RequestMemory=100)
    assert len(Negotiator(realm, **quota(4)).cycle().matches) == 4
    started = host.fill(offer_to(schedd), reversed(queue_of(schedd)))
    assert 0 < sum(1 + job["RequestMemory"] // 100 for job in started) <= 4


@pytest.mark.parametrize(("gpus", "started"), [(4, 1), (0, 4)])
def test_jobs_cannot_pass_a_ceiling_on_gpus_where_there_are_any(
    realm, collector, schedd, gpus, started
):
    host = Host(collector, GPUs=gpus, TotalGPUs=gpus)
    schedd.submit(ANN, 8)
    schedd.submit(ANN, 8, RequestGPUs=1, Requirements=bool(gpus))
    negotiator = Negotiator(realm, **quota(4))
    negotiator.ledger = Ledger(submitters={ANN: Account(resource_ceilings={"gpus": 0})})
    assert len(negotiator.cycle().matches) == 4
    jobs = host.fill(offer_to(schedd), reversed(queue_of(schedd)))
    assert [job.get("RequestGPUs") for job in jobs] == [None] * started


@pytest.mark.parametrize(
    "attributes",
    [{}, {IDENTITY: "ann@example"}, {IDENTITY: "ann@example", RESTRICTION: True}, {IDENTITY: ""}],
    ids=["the pool's", "the user's", "the user's alone", "none"],
)
def test_jobs_see_the_slots_identity_and_are_stopped_whosever_it_is(
    realm, collector, schedd, attributes
):
    host = Host(collector, **attributes)
    identity = host.attributes[IDENTITY]
    schedd.submit(ANN, 5, Owner="ann", Requirements=ExprTree(f'TARGET.{IDENTITY} == "{identity}"'))
    Negotiator(realm, **quota(2)).cycle()
    offer = offer_to(schedd)
    assert len(host.fill(offer, queue_of(schedd))) == 2
    assert offer.flag(RESTRICTION) == (RESTRICTION in attributes)
    assert attributes or offer[IDENTITY] == identity
