"""The column market answers as the plain one does, which puts every request to every slot."""

import os
from collections import Counter
from dataclasses import replace
from itertools import zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.index import clause_cache as cache
from negotiator.matchmaker.index import clause_results as verdicts
from negotiator.matchmaker.index import clauses, formulas, table
from negotiator.matchmaker.index import ranking as lots
from negotiator.matchmaker.index.slot_index import ColumnMarket
from negotiator.matchmaker.matching.matcher import Matcher, MatchRequest
from negotiator.model import references as reach
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR
from tests.matchmaker.index.reference import PlainMarket
from tests.support.random_pools import SUBMITTERS, Draw, ad_of

#: Small pools meet the thresholds that are meant for large ones only if those are lowered.
THRESHOLDS = [
    (formulas, "FEW_GROUPS", 2),
    (verdicts, "FEW_GROUPS", 1),
    (reach, "_MANY_DEVICES", 1),
    (clauses, "COMMON_CLAUSES", 1),
    (lots, "FIRST_BATCH", 1),
    (lots, "FEW_ROWS", 0),
    (table, "MOST_NAMES", 2),
    (cache, "MOST_ENTRIES", 20),
]


def judge_for(policy, now=0, usage=None):
    def occupant_attributes(name):
        figures = {"RemoteUserPrio": float(len(name)), "RemoteUserResourcesInUse": usage[name]}
        return {key.lower(): Attribute.of(key, value) for key, value in figures.items()}

    return Matcher(policy, Evaluator(now), occupant_attributes)


def trade(draw, markets, request, usage):
    """Draw the same offers from both markets, taking each, with less and less to spend."""
    found = [market.search(request) for market in markets]
    budget = draw.choice([2, 5, 1000])
    if draw.chance(0.5):
        assert set(found[0].terms()) == set(found[1].terms())
    asked = [set(), set()]

    def admits(log):
        return lambda terms: log.add(terms) or terms.cost <= budget

    streams = [each.best_first(admits(log)) for each, log in zip(found, asked, strict=True)]
    for offer, expected in zip_longest(*streams):
        assert offer == expected
        if draw.chance(0.3):
            budget -= abs(offer.terms.cost)
            left = offer.portion and remainder(offer.slot, offer.portion)
            if left:
                matcher, row = markets[1].matcher, offer.row
                assert matcher.offer(row, left, request, offer.portion) == matcher.offer(
                    row, left, request
                )
            if left and draw.chance(0.2):
                left = replace(left, only_schedd=request.schedd, only_submitter=request.submitter)
            usage[offer.terms.occupant] -= 1
            for market in markets:
                market.replace(offer.row, left)
    assert asked[0] == asked[1] == set(found[0].terms())


@settings(max_examples=int(os.environ.get("MARKET_EXAMPLES", 150)))
@given(st.integers(0, 2**32), st.sets(st.sampled_from(THRESHOLDS)))
def test_random_pools_over_several_cycles(seed, lowered):
    draw, cache = Draw(seed), Cache()
    policy, slots, jobs = draw.policy(), draw.slots(), [draw.job() for _ in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        for threshold in lowered:
            patch.setattr(*threshold)
        for now in range(3):
            usage = Counter(dict.fromkeys(SUBMITTERS, 3))
            matcher = judge_for(policy, now, usage)
            markets = ColumnMarket(slots, matcher, cache), PlainMarket(slots, matcher)
            for _ in range(4):
                job = draw.choice(jobs) | (draw.attributes() if draw.chance(0.3) else {})
                name = draw.choice(SUBMITTERS)
                ad = ad_of(job | {"SubmitterUserPrio": str(len(name))})
                trade(draw, markets, MatchRequest(ad, name, "own", draw.chance(0.1)), usage)
            row = draw.randrange(len(slots))
            texts = {each.name: each.text for each in slots[row].ad.attributes.values()}
            texts |= draw.choice([draw.attributes(), {"Start": draw.clause()}, {"Absent": "B"}])
            texts.pop(draw.choice(["A", "B"]), None)
            slots = [*slots[:row], Slot.of(ad_of(texts)), *slots[row + 1 :]]


def rows_offered(values, job, policy=None, **shared):
    """Return the positions of the values of `X` whose slots the job is offered, best first."""
    texts = [{"Requirements": "true", **shared} | ({"X": x} if x else {}) for x in values]
    slots = [Slot.of(ad_of(each)) for each in texts * 2]
    matcher = judge_for(policy or Policy(pre_job_rank=None, post_job_rank=None))
    request = MatchRequest(ad_of({"Requirements": "true"} | job), "ann")
    column, plain = (
        [
            offer.row
            for offer in market(slots, matcher).search(request).best_first(lambda terms: True)
        ]
        for market in (ColumnMarket, PlainMarket)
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
    market = ColumnMarket(slots, matcher or judge_for(Policy()))
    return list(market.search(MatchRequest(ad_of(job), "ann")).best_first(lambda terms: True))


def test_a_slot_s_bound_holds_only_the_slots_that_have_it():
    texts = ["TARGET.Size <= MY.X", "true"] * 3
    slots = [Slot.of(ad_of({"Requirements": text, "X": "1"})) for text in texts]
    assert [each.row for each in offers(slots, {"Requirements": "true", "Size": "2"})] == [1, 3, 5]


@pytest.mark.parametrize(("text", "rows"), [("9007199254740993", [0, 2]), ('"a"', [2])])
def test_a_bound_follows_rows_that_change_to_no_plain_number(text, rows):
    slots = [Slot.of(ad_of({"Requirements": "true", "X": x})) for x in "119" + "1" * 30]
    market = ColumnMarket(slots, judge_for(Policy()))
    request = MatchRequest(ad_of({"Requirements": "TARGET.X > 5"}), "ann")
    for changed in ("2", text):
        market.replace(0, Slot.of(ad_of({"Requirements": "true", "X": changed})))
        found = [offer.row for offer in market.search(request).best_first(lambda terms: True)]
    assert found == rows


@pytest.mark.parametrize("listed", ["AvailableGPUs", 'eval(strcat("Available", "GPUs"))'])
def test_a_weight_that_reads_the_list_of_devices_drops_by_those_taken(listed):
    host = {"PartitionableSlot": "true", "MachineResources": '"GPUs"', "Requirements": "true"}
    host |= {"GPUs": "2", "AvailableGPUs": '{ "a", "b" }', "NegotiatorAssignsDevices": "true"}
    host |= {"ConsumptionGPUs": "1", "SlotWeight": f"10 * size({listed})"}
    market = ColumnMarket([Slot.of(ad_of(host))] * 5, judge_for(Policy(rules=HTCONDOR)))
    found = market.search(MatchRequest(ad_of({"Requirements": "true"}), "ann"))
    assert [terms.cost for terms in found.terms()] == [10]


def test_like_slots_throw_their_own_dice():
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
