"""What is worked out once for a kind of slot or job is what each would have been given."""

from collections import Counter

import pytest

from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.index import match_cache as catalogue
from negotiator.matchmaker.index.match_cache import CatalogueMarket
from negotiator.matchmaker.matching.matcher import MatchRequest
from negotiator.matchmaker.slots import measure_slots
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from tests.matchmaker.index.reference import PlainMarket
from tests.matchmaker.index.test_slot_index import judge_for, trade
from tests.support.random_pools import SUBMITTERS, Draw, ad_of


def texts_of(slot):
    return {each.name: each.text for each in slot.ad.attributes.values()}


def near_copies(draw, models, changes):
    """Most are like a model but for their names, and the rest differ in one attribute."""
    for number in range(draw.randint(5, 30)):
        texts = texts_of(draw.choice(models)) | {"Name": f'"copy{number}"'}
        if draw.chance(0.3):
            name = draw.choice(list(changes))
            texts[name] = draw.choice(changes[name])
        yield Slot.of(ad_of(texts))


class CountingMarket(PlainMarket):
    searches = 0

    def search(self, request):
        self.searches += 1
        return super().search(request)


def test_the_catalogue_answers_as_a_scan_of_every_slot_does(monkeypatch):
    looked_up = passed_on = 0
    for seed in range(80):
        draw, cache = Draw(seed), Cache()
        monkeypatch.setattr(catalogue, "MOST_NEW_KINDS", draw.choice([3, 100, 100]))
        policy, jobs = draw.policy(), [draw.job() for _ in range(2)]
        models = [slot for slot in draw.slots() if not slot.claimed or draw.chance(0.1)][:3]
        if not models:
            continue
        changes = draw.values | {"Cpus": ["1", "2"], "SlotWeight": ["3"], "Rank": ["A", "9"]}
        slots = list(near_copies(draw, models, changes))
        for now in range(3):
            usage = Counter(dict.fromkeys(SUBMITTERS, 3))
            matcher = judge_for(policy, now, usage)
            other = CountingMarket(slots, matcher)
            markets = CatalogueMarket(slots, matcher, cache, other), PlainMarket(slots, matcher)
            for _ in range(3):
                job = draw.choice(jobs) | (draw.attributes() if draw.chance(0.3) else {})
                trade(
                    draw, markets, MatchRequest(ad_of(job), "ann", "own", draw.chance(0.1)), usage
                )
            looked_up, passed_on = looked_up + 3 - other.searches, passed_on + other.searches
            slots = [*slots[2:], *near_copies(draw, models, changes)][:30]
    assert looked_up > 100 and passed_on > 100


HOST = {"PartitionableSlot": "true", "MachineResources": '"Cpus GPUs"', "Requirements": "true"}
HOST |= {"Cpus": "4", "GPUs": "1", "AvailableGPUs": "{ G }", "G": '[ Id = "g"; Capability = 7 ]'}
HOST |= {"ConsumptionCpus": "TARGET.RequestCpus", "ConsumptionGPUs": "TARGET.RequestGPUs"}
JOB = {"Requirements": "true", "RequestCpus": "1", "RequestGPUs": "1"}
BARE = Policy(pre_job_rank=None, post_job_rank=None, slot_weight=parse("1"))


@pytest.mark.parametrize(
    ("host", "job", "in_host", "in_job"),
    [
        ({}, {}, {"Requirements": "false"}, {}),
        ({}, {}, {"Cpus": "0"}, {}),
        ({}, {}, {"SlotWeight": "3"}, {}),
        ({}, {}, {"ConsumptionCpus": "2"}, {}),
        ({}, {}, {"AvailableGPUs": "{ }"}, {}),
        ({}, {}, {"RemoteScheddName": '"other"'}, {}),
        ({}, {}, {}, {"Rank": "5"}),
        ({}, {}, {}, {"RequireGPUs": "Capability > 7"}),
        ({"ConsumptionCpus": "", "ConsumptionGPUs": ""}, {}, {}, {"RequestCpus": "2"}),
        ({}, {"Rank": "TARGET.A"}, {"A": "1"}, {}),
        ({}, {"Rank": 'eval("TARGET.A")'}, {"A": "1"}, {}),
        ({"A": "TARGET.B"}, {"Rank": "TARGET.A"}, {}, {"B": "1"}),
    ],
)
def test_one_attribute_that_the_judge_reads_makes_another_kind(host, job, in_host, in_job):
    cache, matcher, answers = Cache(), judge_for(BARE), []
    for hosts_own, jobs_own in ({}, {}), (in_host, in_job):
        texts = {name: text for name, text in (HOST | host | hosts_own).items() if text}
        slots, request = [Slot.of(ad_of(texts))], MatchRequest(ad_of(JOB | job | jobs_own), "ann")
        plain = PlainMarket(slots, matcher)
        looked_up, judged = (
            [offer._replace(slot=None) for offer in market.search(request).best_first(bool)]
            for market in (CatalogueMarket(slots, matcher, cache, plain), plain)
        )
        assert looked_up == judged
        answers.append(judged)
    assert answers[0] != answers[1]


def test_like_slots_throw_their_own_dice():
    slots, matcher = [Slot.of(ad_of({"Requirements": "true"}))] * 100, judge_for(Policy())
    market = CatalogueMarket(slots, matcher, Cache(), PlainMarket(slots, matcher))
    found = market.search(MatchRequest(ad_of({"Requirements": "random(2) == 0"}), "ann"))
    assert 20 < len(list(found.best_first(lambda terms: True))) < 80


CENSUS_CHANGES = {
    "Cpus": ["1", "5", "-1"],
    "State": ['"Claimed"', '"Unclaimed"'],
    "RemoteUser": ['"ann"'],
    "CurrentRank": ["-1", "5"],
    "PreemptingRank": ["-1", "5"],
    "NegotiatorRequirements": ["true", "1 +"],
    "WantMatching": ["false"],
    "WorkingCM": ['"elsewhere"'],
    "RetirementTimeRemaining": ["9"],
    "DaemonShutdown": ["time() > 101"],
    "DaemonShutdownFast": ["true"],
    "MyCurrentTime": ["50"],
}


def figures_of(pool_slots):
    lists = pool_slots.slots, pool_slots.on_offer, pool_slots.within_reach
    sizes = pool_slots.size, pool_slots.size_for_quotas, pool_slots.counted, pool_slots.least_weight
    return [list(map(texts_of, slots)) for slots in lists], sizes, pool_slots.warnings


@pytest.mark.parametrize("seed", range(20))
def test_a_census_by_kinds_is_that_of_slot_after_slot(seed):
    draw, cache = Draw(seed), Cache()
    policy = Policy(
        consider_preemption=draw.chance(0.8),
        use_slot_weights=draw.chance(0.8),
        trim_shutdown_threshold=draw.choice([0, 100]),
        slot_constraint=draw.choice([None, parse(draw.clause())]),
        poolsize_constraint=draw.choice([None, parse(draw.clause())]),
    )
    claimed = {"State": '"Claimed"', "Rank": "1", "CurrentRank": "1", "RemoteUser": '"ben"'}
    models = [HOST | claimed, claimed, {"DaemonShutdown": "time() > 120"}]
    models += map(texts_of, draw.slots()[:2])
    changes = [(n, text) for n, texts in (draw.values | CENSUS_CHANGES).items() for text in texts]
    ads = [*models, *(model | {name: text} for model in models for name, text in changes)]
    for now in (0, 30):
        slots = [Slot.of(ad_of(texts)) for texts in draw.sample(ads, len(ads))]
        arguments = Snapshot(slots, (), ()), policy, Evaluator(now)
        assert figures_of(measure_slots(*arguments, cache)) == figures_of(measure_slots(*arguments))
