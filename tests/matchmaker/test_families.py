"""Passing over the larger jobs of a family, or serving them from one list, changes no decision."""

import random
from dataclasses import replace

import pytest

from negotiator.accountant.ledger import Account, Ledger
from negotiator.analysis.simulation import simulate as simulator
from negotiator.expr.parser import parse
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.families.proofs import WORTH_A_PROOF, Families
from negotiator.matchmaker.families.slot_uses import SlotUses
from negotiator.matchmaker.index.slot_index import SlotIndex
from negotiator.model.claims import claims_on
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.snapshot import Snapshot
from negotiator.policy.rules import HTCONDOR, STRICT
from tests.support.builder import NOW, Pool, ad, policy_of, quotas
from tests.support.plain_cycle import decisions, without_shortcuts
from tests.support.random_pools import SUBMITTERS, Draw, ad_of
from tests.support.simulations import Job, hosts, simulate

BOUNDS = [
    "RequestMemory <= Memory",
    "Memory > (RequestMemory - 1) && Cpus > 0",
    "RequestMemory =?= undefined || RequestMemory < Memory || Cpus == 1",
    "ifThenElse(Cpus > 2, RequestMemory <= 3, !isUndefined(Cpus) && 6 >= RequestMemory)",
]
OTHER_USES = [
    "RequestMemory >= Memory",
    "RequestMemory == 3 || RequestMemory > 5",
    "RequestMemory % 2 <= 0",
    "!(RequestMemory <= 2)",
    "(RequestMemory <= 3) == false",
    "(RequestMemory <= 3 && error) || true",
    "RequestMemory <= 3 ? false : true",
    "8 - RequestMemory <= Memory",
    "RequestMemory <= 2 * RequestMemory - 3",
    "RequestMemory",
    'eval(strcat("Request", "Memory")) > 2',
]
CONSUMPTIONS = [
    "quantize(TARGET.RequestMemory, { 2 })",
    "9 - TARGET.RequestMemory",
    "TARGET.RequestMemory % 3",
    "Memory > TARGET.RequestMemory ? 9 : 1",
]


def places(pool, *sizes, **attributes):
    families = Families(pool.policy, SlotUses(pool.all_slots))
    jobs = [
        ad(RequestCpus=1, RequestMemory=n, **attributes) for n in (*[1] * WORTH_A_PROOF, *sizes)
    ]
    for job in jobs:
        job.number("requestcpus"), job.number("requestmemory")
    return [families.of(Request(job, [], n)) for n, job in enumerate(jobs)][WORTH_A_PROOF:]


def is_a_size(pool, **attributes):
    small, large = places(pool, 2, 4, **attributes)
    assert not (small and small.asks_at_least(large))
    return bool(large) and large.asks_at_least(small)


@pytest.mark.parametrize("clause", BOUNDS + OTHER_USES)
def test_a_request_is_a_size_only_if_both_ads_just_bound_it(clause):
    expected = clause in BOUNDS
    assert is_a_size(Pool().machine(4), Requirements=clause) == expected
    assert is_a_size(Pool().machine(4).machine(4, Requirements=clause)) == expected
    assert is_a_size(Pool().machine(4, Fits=clause), Requirements="TARGET.Fits") == expected
    assert is_a_size(Pool().machine(4, Requirements="TARGET.Fits"), Fits=clause) == expected


def test_a_request_that_reaches_a_rank_or_the_weight_is_no_size():
    assert not is_a_size(Pool().machine(4), Rank="RequestMemory <= Memory")
    assert not is_a_size(Pool(NEGOTIATOR_POST_JOB_RANK="RequestMemory < Memory").machine(4))
    assert not is_a_size(Pool().machine(4, SlotWeight="Memory"))
    assert not is_a_size(Pool().machine(4), RequestDisk="RequestMemory", Requirements="RequestDisk")


def test_a_later_slot_that_reads_a_size_by_value_ends_the_family():
    pool, cache = Pool().machine(1, Memory=1), Cache()
    for size in range(2, 12):
        pool.jobs("ann", 1, RequestMemory=size)
    assert not run_cycle(pool.policy, pool.snapshot(), Ledger(), NOW, cache=cache).matches
    pool.machine(1, Requirements="TARGET.RequestMemory == 9")
    (match,) = run_cycle(pool.policy, pool.snapshot(), Ledger(), NOW, cache=cache).matches
    assert match.request.ad.number("requestmemory") == 9


@pytest.fixture
def searches(monkeypatch):
    made, search = [], SlotIndex.search
    monkeypatch.setattr(SlotIndex, "search", lambda *a: made.append(a) or search(*a))
    return made


def test_a_family_takes_few_searches(searches):
    pool = Pool().machine(30).machine(30)
    for size in range(300):
        pool.jobs("ann", 1, RequestMemory=100 + size)
    assert len(run_cycle(pool.policy, pool.snapshot(), Ledger(), NOW).matches) == 60
    assert len(searches) < 30


@pytest.mark.parametrize("start, won", [("Cpus > 1", 0), ("TARGET.Requirements == 2", 1)])
def test_a_full_pool_refuses_unlike_jobs_at_once_unless_it_reads_their_requirements(
    searches, start, won
):
    pool = Pool("htcondor").machine(1, Requirements=start)
    for number in range(100):
        pool.jobs("ann", 1, Requirements=101 - number)
    outcome = run_cycle(pool.policy, pool.snapshot(), Ledger(), NOW)
    assert (len(outcome.matches), len(outcome.rejections())) == (won, 100 - won)
    assert won or len(searches) < 30


@pytest.mark.parametrize("memory", [1000, 3000, 9000])
def test_wide_jobs_of_a_family_are_found_to_have_room_just_when_each_has(memory):
    pool = Pool().machine(16, Memory=memory).machine(16, Memory=2300).jobs("bob", 30)
    for size in range(1000, 4000, 300):
        pool.jobs("ann", 1, RequestCpus=2, RequestMemory=size)
    with without_shortcuts():
        expected = decisions(pool.cycle())
    assert decisions(pool.cycle()) == expected


@pytest.mark.parametrize("seed", range(5))
def test_what_the_empty_pool_holds_is_remembered_for_each_size_until_a_host_changes(seed):
    draw, pool, cache = random.Random(seed), Pool().machine(8, Memory=4000), Cache()
    for name in ("ann", "bob", "cy") * 4:
        pool.jobs(name, draw.choice([1, 3]), RequestMemory=draw.choice([100, 400, 3000, 9000]))
    for cycle in range(6):
        arguments = pool.policy, pool.snapshot(), Ledger(), NOW
        assert decisions(run_cycle(*arguments, cache=cache)) == decisions(run_cycle(*arguments))
        if cycle == 2:
            pool.all_slots.clear()
            pool.machine(8, Memory=300)


def drawn_slots(draw, clause):
    slots = []
    for slot in draw.slots():
        texts = {"Start": clause()} if draw.chance(0.8) else {}
        if slot.consumption_policy:
            texts["ConsumptionMemory"] = CONSUMPTIONS[int(draw.wildness * 100) % 4]
        slot = slot.with_ad(ad_of({a.name: a.text for a in slot.ad.attributes.values()} | texts))
        slots.append(replace(slot, only_submitter="ann") if draw.chance(0.02) else slot)
    return slots


def drawn_requests(draw, kinds, first):
    requests = []
    for number in range(first, first + draw.randint(5, 25)):
        texts = draw.choice(kinds) | {"RequestMemory": str(draw.randint(0, 9))}
        if draw.chance(draw.wildness * 2):
            texts["Requirements"] += f" && SlotID != {number % 3} && Name =!= {number}"
        texts |= {"ConcurrencyLimits": '"few"'} if draw.chance(0.02) else {}
        jobs = [JobId(number, proc) for proc in range(draw.choice([1, 1, 1, 3]))]
        requests.append(Request(ad_of(texts), jobs, tuple(texts.items())))
    return requests


@pytest.mark.parametrize("seed", range(30))
def test_a_cycle_is_the_same_with_a_search_for_each_request(seed):
    draw = Draw(seed)
    draw.clauses = [*draw.sample(BOUNDS, 2), *draw.sample(OTHER_USES + draw.clauses, seed % 2)]
    slots = drawn_slots(draw, lambda: draw.choice(draw.clauses))
    kinds = [draw.job() for _ in range(3)]
    names = [f"{draw.choice('ab')}.{name}" for name in SUBMITTERS[1:]] + SUBMITTERS[:1]
    submitters = [Submitter(n, drawn_requests(draw, kinds, 100 * i)) for i, n in enumerate(names)]
    groups = quotas(draw.choice([(), "a", True]), a=0.3, b=0.2) if draw.chance(0.7) else {}
    policy = replace(
        policy_of(FEW_LIMIT=1, NEGOTIATOR_RESERVATIONS=int(draw.chance(0.2)), **groups),
        rules=STRICT if draw.chance(0.75) else HTCONDOR,
        consider_preemption=draw.chance(0.3),
        post_job_rank=parse(draw.choice(["0", "-Memory", "Memory", draw.expression()])),
    )
    ledger = Ledger(submitters={"ann": Account(ceiling=draw.choice([None, 7]))})
    alone = frozenset(slot.name for slot in slots if seed % 5 == 0)
    snapshot = Snapshot(slots, claims_on(slots), submitters, single_submitter_slots=alone)
    with without_shortcuts():
        expected = decisions(run_cycle(policy, snapshot, ledger, NOW))
    assert decisions(run_cycle(policy, snapshot, ledger, NOW)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_each_cycle_of_an_overload_is_the_same_with_a_search_for_each_request(
    tmp_path, monkeypatch, seed
):
    holding = []

    def both(*arguments, cache=None):
        outcome = run_cycle(*arguments, cache=cache)
        with without_shortcuts():
            assert decisions(outcome) == decisions(run_cycle(*arguments))
        holding.append(bool(outcome.reservations))
        return outcome

    monkeypatch.setattr(simulator, "decide", both)
    draw, jobs = random.Random(seed), []
    for n in range(36):
        cores, limit = draw.choice([1, 1, 2, 4, 4 + 2 * (seed % 3 == 2)]), draw.choice([20, 50, 90])
        memory = draw.randint(1, 6) * 2**18
        jobs.append(
            Job(n // 18 * 40, draw.randint(1, limit), cores, limit, n % 3, n % 3 % 2, memory)
        )
    groups = {"g0": {"quota": "50%", "accept_surplus": seed % 2 == 0}, "g1": {"quota": "50%"}}
    groups["g1"]["accept_surplus"] = True
    simulate(tmp_path, jobs, hosts=hosts(3, 4, memory=6144), groups=groups)
    assert sum(holding) > 5
