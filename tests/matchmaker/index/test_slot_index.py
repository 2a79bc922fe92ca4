"""The slot index answers as the plain one does, which puts each job to every slot."""

import os
from collections import Counter
from dataclasses import replace
from itertools import count, islice, zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.matchmaker.index import clause_cache as cache
from negotiator.matchmaker.index import clause_results, clauses, formulas, ranking, table
from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.model import references
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR
from tests.matchmaker.index.reference import PlainIndex
from tests.support.random_pools import SUBMITTERS, Draw, ad_of

#: Small pools meet the thresholds that are meant for large ones only if those are lowered.
THRESHOLDS = [
    (formulas, "FEW_GROUPS", 2),
    (clause_results, "FEW_GROUPS", 1),
    (references, "_MANY_DEVICES", 1),
    (clauses, "COMMON_CLAUSES", 1),
    (ranking, "FIRST_BATCH", 1),
    (ranking, "FEW_ROWS", 0),
    (table, "MOST_NAMES", 2),
    (cache, "MOST_ENTRIES", 20),
]


def matcher_for(policy, now=0, usage=None):
    def occupant_attributes(name):
        figures = {"RemoteUserPrio": float(len(name)), "RemoteUserResourcesInUse": usage[name]}
        return {key.lower(): Attribute.of(key, value) for key, value in figures.items()}

    return Matcher(policy, Evaluator(now), occupant_attributes)


def compare_search(draw, indexes, request, usage):
    """Draw the same offers from both indexes, taking each, with less and less to spend."""
    found = [index.search(request) for index in indexes]
    budget = draw.choice([2, 5, 1000])
    if draw.chance(0.5):
        assert set(found[0].costs()) == set(found[1].costs())
        assert sorted(found[0].positions()) == sorted(found[1].positions())
        unranked = [sorted(offer[1:] for offer in each.in_any_order()) for each in found]
        assert unranked[0] == unranked[1]
    asked = [set(), set()]

    def admits(log):
        return lambda cost: log.add(cost) or cost.weight <= budget

    streams = [each.best_first(admits(log)) for each, log in zip(found, asked, strict=True)]
    for offer, expected in zip_longest(*streams):
        assert offer == expected
        if draw.chance(0.3):
            budget -= abs(offer.cost.weight)
            left = offer.portion and remainder(offer.slot, offer.portion)
            if left:
                matcher, row = indexes[1].matcher, offer.position
                assert matcher.match(row, left, request, offer) == matcher.match(row, left, request)
            if left and draw.chance(0.2):
                left = replace(left, only_schedd=request.schedd, only_submitter=request.submitter)
            usage[offer.cost.occupant] -= 1
            name = indexes[0].name_at(offer.position)
            for index in indexes:
                index.put(name, left) if left else index.remove(name)
    assert asked[0] == asked[1] == set(found[0].costs())


@settings(max_examples=int(os.environ.get("INDEX_EXAMPLES", 150)))
@given(st.integers(0, 2**32), st.sets(st.sampled_from(THRESHOLDS)))
def test_random_pools_whose_slots_come_change_and_go(seed, lowered):
    draw, index = Draw(seed), None
    policy, jobs = draw.policy(), [draw.job() for _ in range(3)]
    slots, new_names = by_name(draw.slots()), (f"new{n}" for n in count())
    with pytest.MonkeyPatch.context() as patch:
        for threshold in lowered:
            patch.setattr(*threshold)
        for now in range(4):
            usage = Counter(dict.fromkeys(SUBMITTERS, 3))
            matcher = matcher_for(policy, now, usage)
            index = index.for_next_cycle(slots, matcher) if now else SlotIndex(slots, matcher)
            indexes = index, PlainIndex(slots, matcher)
            for _ in range(3):
                job = draw.choice(jobs) | (draw.attributes() if draw.chance(0.3) else {})
                name = draw.choice(SUBMITTERS)
                ad = ad_of(job | {"SubmitterUserPrio": str(len(name))})
                compare_search(
                    draw, indexes, MatchRequest(ad, name, "own", draw.chance(0.1)), usage
                )
                if draw.chance(0.3):
                    name = draw.choice([next(new_names), *list(slots)[:2]])
                    slot = changed(draw, draw.choice([*slots.values()]))
                    for each in indexes:
                        each.put(name, slot)
            slots = next_slots(draw, slots, new_names)


def changed(draw, slot):
    texts = {each.name: each.text for each in slot.ad.attributes.values()}
    claimed = {"State": '"Claimed"', "RemoteUser": f'"{SUBMITTERS[0]}"'}
    texts |= draw.choice([draw.attributes(), {"Start": draw.clause()}, {"Absent": "B"}, claimed])
    texts.pop(draw.choice(["A", "B"]), None)
    return Slot.of(ad_of(texts))


def next_slots(draw, slots, new_names):
    """Change one slot. Perhaps some others go, some are new, and two change places."""
    named = list(slots.items())
    place = draw.randrange(len(named))
    named[place] = named[place][0], changed(draw, named[place][1])
    for _ in range(draw.choice([0, 0, 1, 4])):
        new = next(new_names), changed(draw, draw.choice(named)[1])
        named.insert(draw.randint(0, len(named)), new)
    for _ in range(min(draw.choice([0, 0, 1, 3]), len(named) - 1)):
        del named[draw.randrange(len(named))]
    if draw.chance(0.1):
        named[0], named[-1] = named[-1], named[0]
    return dict(named)


def test_slots_that_come_and_go_leave_the_work_on_the_others_in_place():
    def slot(number):
        return Slot.of(ad_of({"Requirements": "true", "X": str(number)}))

    slots, matcher = {f"s{n}": slot(n) for n in range(100)}, matcher_for(Policy())
    request = MatchRequest(ad_of({"Requirements": "TARGET.X % 7 == 0", "Rank": "TARGET.X"}), "ann")
    index = SlotIndex(slots, matcher)
    index.search(request)
    ((table,),) = index._tables._tables.values()
    del slots["s98"]
    index = index.for_next_cycle({"first": slot(700), **slots}, matcher)
    index.put("last", slot(140))
    index.remove("s91")
    best = islice(index.search(request).best_first(bool), 3)
    assert [index.name_at(offer.position) for offer in best] == ["first", "last", "s84"]
    assert [tables[0] for tables in index._tables._tables.values()] == [table]


def rows_offered(values, job, policy=None, **shared):
    """Return the positions of the values of `X` whose slots the job is offered, best first."""
    texts = [{"Requirements": "true", **shared} | ({"X": x} if x else {}) for x in values]
    slots = [Slot.of(ad_of(each)) for each in texts * 2]
    matcher = matcher_for(policy or Policy(pre_job_rank=None, post_job_rank=None))
    request = MatchRequest(ad_of({"Requirements": "true"} | job), "ann")
    column, plain = (
        [
            offer.position
            for offer in index(by_name(slots), matcher)
            .search(request)
            .best_first(lambda cost: True)
        ]
        for index in (SlotIndex, PlainIndex)
    )
    assert column == plain
    return [row for row in column if row < len(values)]


@pytest.mark.parametrize(
    ("values", "requirements", "expected"),
    [
        (["1", "1.0", "true"], "TARGET.X =?= 1", [0]),
        (["1", "1.0", "true"], "TARGET.X == 1", [0, 1, 2]),
        (['"a"', '"A"', '"b"'], 'TARGET.X == "a"', [0, 1]),
        (['"a"', '"A"', '"b"'], 'TARGET.X =?= "a"', [0]),
        (["1", None, "undefined"], "TARGET.X =?= undefined", [1, 2]),
        (["TARGET.Size", "Size + 1", "5"], "TARGET.X == 5", [0, 2]),
        (["4", "5", "6"], "Size < TARGET.X", [2]),
        (["4", "5", "6"], "TARGET.X <= Size", [0, 1]),
        (["4", "5", "6"], "TARGET.X < 2 * TARGET.X - Size", [2]),
        (["4", "5", "6"], "TARGET.X < Absent", []),
        (["9007199254740991", "1"], "TARGET.X < 9007199254740993", [0, 1]),
        (["1", "0", '"a"'], "TARGET.X && true", [0]),
        (["error", "undefined", "false"], "TARGET.X || true", [1, 2]),
        (["9007199254740992", "9007199254740993"], "TARGET.X > 9007199254740992", [1]),
        (["94906267", "2"], "TARGET.X * TARGET.X - 9007199515875288 == 1", [0]),
        (["4611686018427387904", "1"], "TARGET.X * 2 < 0", [0]),
        (["3", "3.0"], "TARGET.X / 2 == 1", [0]),
        (["1", None, '"a"', "undefined"], "isUndefined(TARGET.X) * 2 > 1", [1, 3]),
        (["1", "2"], 'eval(strcat("TARGET.", toLower("X"))) == 2', [1]),
        (["TARGET.Requirements", "true"], "TARGET.X =!= undefined", [1]),
    ],
)
def test_traps_in_a_clause(values, requirements, expected):
    assert rows_offered(values, {"Requirements": requirements, "Size": "5"}) == expected


def test_an_unscoped_name_falls_through_to_the_job_row_by_row():
    assert rows_offered(["1", None, "9"], {"X": "9"}, Requirements="X > 5") == [1, 2]


def test_the_pool_s_ranks_have_32_bits_and_the_job_s_has_64():
    values = ["16777216", "16777217"]
    assert rows_offered(values, {}, Policy(pre_job_rank=parse("X"))) == [0, 1]
    assert rows_offered(values, {"Rank": "X"}, Policy(pre_job_rank=None)) == [1, 0]


def offers(slots, job, matcher=None):
    index = SlotIndex(by_name(slots), matcher or matcher_for(Policy()))
    return list(index.search(MatchRequest(ad_of(job), "ann")).best_first(lambda cost: True))


def test_a_slot_s_bound_holds_only_the_slots_that_have_it():
    texts = ["TARGET.Size <= MY.X", "true"] * 3
    slots = [Slot.of(ad_of({"Requirements": text, "X": "1"})) for text in texts]
    assert [each.position for each in offers(slots, {"Requirements": "true", "Size": "2"})] == [
        1,
        3,
        5,
    ]


@pytest.mark.parametrize(("text", "rows"), [("9007199254740993", [0, 2]), ('"a"', [2])])
def test_a_bound_follows_rows_that_change_to_no_plain_number(text, rows):
    slots = [Slot.of(ad_of({"Requirements": "true", "X": x})) for x in "119" + "1" * 30]
    index = SlotIndex(by_name(slots), matcher_for(Policy()))
    request = MatchRequest(ad_of({"Requirements": "TARGET.X > 5"}), "ann")
    for changed in ("2", text):
        index.put(index.name_at(0), Slot.of(ad_of({"Requirements": "true", "X": changed})))
        found = [offer.position for offer in index.search(request).best_first(lambda cost: True)]
    assert found == rows


@pytest.mark.parametrize("listed", ["AvailableGPUs", 'eval(strcat("Available", "GPUs"))'])
def test_a_weight_that_reads_the_list_of_devices_drops_by_those_taken(listed):
    host = {"PartitionableSlot": "true", "MachineResources": '"GPUs"', "Requirements": "true"}
    host |= {"GPUs": "2", "AvailableGPUs": '{ "a", "b" }', "NegotiatorAssignsDevices": "true"}
    host |= {"ConsumptionGPUs": "1", "SlotWeight": f"10 * size({listed})"}
    index = SlotIndex(by_name([Slot.of(ad_of(host))] * 5), matcher_for(Policy(rules=HTCONDOR)))
    found = index.search(MatchRequest(ad_of({"Requirements": "true"}), "ann"))
    assert [cost.weight for cost in found.costs()] == [10]


def test_like_slots_draw_their_own_random_numbers():
    slots = [Slot.of(ad_of({"Requirements": "true"}))] * 200
    drawn = offers(slots, {"Requirements": "random(2) == 0", "Rank": "random(1000000)"})
    ranks = [offer.rank[1] for offer in drawn]
    assert 60 < len(set(ranks)) < 140
    assert ranks == sorted(ranks, reverse=True)


def test_a_slot_cannot_spoil_a_clause_that_it_lacks():
    doubling = {f"L{n}": f"L{n + 1} + L{n + 1}" for n in range(40)} | {"L40": "1", "Load": "L0"}
    sound = [{"Requirements": "int(Load) < 1000", "Load": str(n)} for n in range(60)]
    slots = [Slot.of(ad_of(each)) for each in [doubling | {"Requirements": "true"}, *sound]]
    assert len(offers(slots, {"Requirements": "true"})) == 61
