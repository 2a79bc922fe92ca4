"""Ads are sorted into classes by a list of names, so the work must read no other name."""

from collections import Counter

import pytest

from negotiator.expr import ClassAd
from negotiator.matchmaker.index.classes import UNIQUE
from negotiator.matchmaker.index.match_cache import MatchCache
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import Significance, queued, wants_slot
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR, STRICT
from tests.matchmaker.index.test_classes import HOST, JOB
from tests.matchmaker.index.test_slot_index import matcher_for
from tests.support.random_pools import ad_of

#: Classes go by `Slot.resources`, which is all that these are read for.
FOR_RESOURCES = {"machineresources", "cpus", "memory", "disk", "gpus"}
PLAIN = {"Requirements": "true"}
#: No expression here names what the code does, which would put it on the list anyway.
SLOTS = [
    PLAIN,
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
@pytest.mark.parametrize("texts", SLOTS)
def test_the_matcher_reads_only_what_classes_go_by(read, rules, texts):
    policy = Policy(rules=rules, **BARE)
    slot = Slot.of(ad_of(texts | {"NegotiatorAssignsDevices": "true"}))
    job, matcher = ad_of(JOB), matcher_for(policy, 0, Counter())
    classes = MatchCache(policy).classes
    assert UNIQUE not in (classes.of_slot(slot), classes.of_ad(job))
    read.clear()

    assert matcher.match(0, slot, MatchRequest(job, "ann"))

    of_devices = {"id"}  # Their text is part of the slot's.
    assert "requirements" in read
    assert read - FOR_RESOURCES - of_devices <= set(classes.names)


def test_the_queue_reads_only_what_tells_the_jobs_of_a_cluster_apart(read):
    job, significance = ad_of({}), Significance([], [])
    read.clear()

    assert wants_slot(job) and queued(job, significance)

    assert read == set(attr.names(attr.Use.ENQUEUE | attr.Use.IDENTIFY))
