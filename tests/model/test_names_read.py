"""Ads are sorted into kinds by a list of names, so the work must read no name that is not on it."""

from collections import Counter

import pytest

from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.matchmaker import slots as pool_slots
from negotiator.matchmaker.index.classes import UNIQUE, SlotClasses
from negotiator.matchmaker.index.match_cache import _Catalogue
from negotiator.matchmaker.matching.matcher import MatchRequest
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import Significance, queued, wants_slot
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR, STRICT
from tests.matchmaker.index.test_classes import HOST, JOB
from tests.matchmaker.index.test_slot_index import judge_for
from tests.support.random_pools import ad_of

#: The catalogue goes by `Slot.resources`, which is all that these are read for.
FOR_RESOURCES = {"machineresources", "cpus", "memory", "disk", "gpus"}
PLAIN = {"Requirements": "true"}
CLAIMED = {"State": '"Claimed"', "RemoteUser": '"ben"'}
#: No expression here names what the code does, which would put it on the list anyway.
SLOTS = [
    PLAIN,
    PLAIN | CLAIMED,
    HOST | CLAIMED,
    HOST | {"ConsumptionCpus": "1", "ConsumptionGPUs": "1"},
    {name: text for name, text in HOST.items() if not name.startswith("Consumption")},
]
BARE = {"pre_job_rank": None, "post_job_rank": None}


@pytest.fixture
def read(monkeypatch):
    """The names that have been looked for in any ad made since, or in a copy of one."""
    names, wrap = set(), ClassAd.wrap

    class Watched(dict):
        def get(self, name, default=None):
            names.add(name)
            return super().get(name, default)

        def __getitem__(self, name):
            names.add(name)
            return super().__getitem__(name)

        def __contains__(self, name):
            names.add(name)
            return super().__contains__(name)

    monkeypatch.setattr(ClassAd, "wrap", staticmethod(lambda found: wrap(Watched(found))))
    return names


@pytest.mark.parametrize("rules", [STRICT, HTCONDOR], ids=["strict", "htcondor"])
@pytest.mark.parametrize("texts", [each for each in SLOTS if "State" not in each])
def test_the_judge_reads_only_what_the_catalogue_goes_by(read, rules, texts):
    policy = Policy(rules=rules, **BARE)
    slot = Slot.of(ad_of(texts | {"NegotiatorAssignsDevices": "true"}))
    job, matcher = ad_of(JOB), judge_for(policy, 0, Counter())
    catalogue = _Catalogue(policy)
    assert UNIQUE not in (*catalogue.slot_kinds([slot]), catalogue.likeness.kind(job))
    read.clear()

    assert matcher.offer(0, slot, MatchRequest(job, "ann"))

    of_devices = {"id"}  # Their text is part of the slot's.
    assert "requirements" in read
    assert read - FOR_RESOURCES - of_devices <= set(catalogue.likeness.names)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"trim_shutdown_threshold": 100},
        {"use_slot_weights": False},
        {"dominant_weights": True},
        {"consider_preemption": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("texts", SLOTS)
def test_the_census_reads_only_what_it_goes_by(read, settings, texts):
    policy = Policy(slot_weight=parse("1"), **settings)
    evaluator, slot = Evaluator(0), Slot.of(ad_of(texts))
    likeness = SlotClasses(pool_slots._READ, [policy.slot_weight])
    assert likeness.kind(slot.ad) != UNIQUE
    read.clear()

    assert pool_slots._verdict(policy, evaluator, SlotWeights(policy, evaluator), slot).sound

    assert "slotweight" in read or not policy.use_slot_weights
    assert read <= set(likeness.names)


def test_the_queue_reads_only_what_tells_the_jobs_of_a_cluster_apart(read):
    job, significance = ad_of({}), Significance([], [])
    read.clear()

    assert wants_slot(job) and queued(job, significance)

    assert read == set(attr.names(attr.Use.ENQUEUE | attr.Use.IDENTIFY))
