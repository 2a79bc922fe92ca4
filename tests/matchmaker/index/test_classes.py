"""What is worked out once for a class of slot or job is what each would have been given."""

from collections import Counter

import pytest

from negotiator.expr.parser import parse
from negotiator.matchmaker.index import match_cache
from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.index.tables import SlotTables
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from tests.matchmaker.index.reference import PlainIndex
from tests.matchmaker.index.test_slot_index import compare_search, matcher_for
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


def test_the_match_cache_answers_as_a_scan_of_every_slot_does(monkeypatch):
    searches, passed_on, search = 0, [], SlotTables.search
    monkeypatch.setattr(SlotTables, "search", lambda *given: passed_on.append(1) or search(*given))
    for seed in range(80):
        draw, index = Draw(seed), None
        monkeypatch.setattr(match_cache, "MOST_NEW_CLASSES", draw.choice([3, 100, 100]))
        policy, jobs = draw.policy(), [draw.job() for _ in range(2)]
        models = [slot for slot in draw.slots() if not slot.claimed or draw.chance(0.1)][:3]
        if not models:
            continue
        changes = draw.values | {"Cpus": ["1", "2"], "SlotWeight": ["3"], "Rank": ["A", "9"]}
        slots = list(near_copies(draw, models, changes))
        for now in range(3):
            usage = Counter(dict.fromkeys(SUBMITTERS, 3))
            matcher = matcher_for(policy, now, usage)
            named = by_name(slots)
            index = index.for_next_cycle(named, matcher) if now else SlotIndex(named, matcher, True)
            indexes = index, PlainIndex(named, matcher)
            for _ in range(3):
                job = draw.choice(jobs) | (draw.attributes() if draw.chance(0.3) else {})
                compare_search(
                    draw, indexes, MatchRequest(ad_of(job), "ann", "own", draw.chance(0.1)), usage
                )
            searches += 3
            slots = [*slots[2:], *near_copies(draw, models, changes)][:30]
    assert searches - len(passed_on) > 100 and len(passed_on) > 100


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
def test_one_attribute_that_the_matcher_reads_makes_another_class(host, job, in_host, in_job):
    matcher, answers = matcher_for(BARE), []
    kept = SlotIndex({}, matcher, is_kept=True)
    for hosts_own, jobs_own in ({}, {}), (in_host, in_job):
        texts = {name: text for name, text in (HOST | host | hosts_own).items() if text}
        slots, request = [Slot.of(ad_of(texts))], MatchRequest(ad_of(JOB | job | jobs_own), "ann")
        kept = kept.for_next_cycle(by_name(slots), matcher)
        looked_up, matched = (
            [offer._replace(slot=None) for offer in index.search(request).best_first(bool)]
            for index in (kept, PlainIndex(by_name(slots), matcher))
        )
        assert looked_up == matched
        answers.append(matched)
    assert answers[0] != answers[1]


def test_like_slots_draw_their_own_random_numbers():
    slots, matcher = [Slot.of(ad_of({"Requirements": "true"}))] * 100, matcher_for(Policy())
    index = SlotIndex(by_name(slots), matcher, is_kept=True)
    found = index.search(MatchRequest(ad_of({"Requirements": "random(2) == 0"}), "ann"))
    assert 20 < len(list(found.best_first(lambda cost: True))) < 80
