"""Reasons agree with decisions: "never" is said only of a job that no waiting would start."""

import os
import random
from dataclasses import replace

import pytest

from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.explain.alone import why_never
from negotiator.model.claims import claims_on
from negotiator.model.drained import as_drained, parent_name
from negotiator.model.jobs import Submitter
from negotiator.model.snapshot import Snapshot
from negotiator.policy.site import Consumers, Limit
from tests.support.builder import FITS, NOW, Pool, quotas, reasons, won

RULES = ["strict", "htcondor"]
SETTINGS = {
    "NEGOTIATOR_CONSIDER_PREEMPTION": [False],
    "NEGOTIATOR_USE_SLOT_WEIGHTS": [False],
    "NEGOTIATOR_STRICT_ENFORCE_QUOTA": [False],
    "NEGOTIATOR_RESERVATIONS": [1, 2],
    "NEGOTIATOR_SLOT_CONSTRAINT": ['State == "Unclaimed"', "Memory != 4096"],
    "NEGOTIATOR_SUBMITTER_CONSTRAINT": ["RunningJobs < 2", 'Name != "v"'],
    "PREEMPTION_REQUIREMENTS": ["true"],
    "SLOT_WEIGHT": ["Cpus / 3.0", "1", "dominant"],
}
IN_A_SLOT = {
    "Rank": ["TARGET.Vip"],
    "Requirements": [
        "TARGET.RequestCpus < 3",
        "TARGET.SubmitterUserResourcesInUse < 2",
        f"time() > {NOW} && TARGET.RequestCpus < 5",
        "TARGET.Vip",
    ],
}
LIMITS = [
    Limit("each", {"slots": 3}, users=Consumers(each=True)),
    Limit("first", {"slots": 1}, hosts=Consumers(frozenset({"n1", "n2"}), each=True)),
]


def some_of(chance, choices, odds):
    return {name: chance.choice(own) for name, own in choices.items() if chance.random() < odds}


def layouts(count, cpus):
    return f"{{ [ Parts = {{ [ Count = {count}; Each = [ Cpus = {cpus} ] ] }} ] }}"


def draw_pool(chance, rules):
    """Return a pool that has had a cycle, and in which more jobs have arrived since."""
    knobs = some_of(chance, SETTINGS, 0.2) | {"DB_LIMIT": chance.randint(0, 3)}
    groups = ["a", "b", "a.x"][: chance.randint(0, 3)]
    sizes = {name.replace(".", "__"): chance.choice([0, 1, 2, 3, 6, 0.1, 0.5]) for name in groups}
    knobs |= (
        quotas(surplus=[name for name in sizes if chance.random() < 0.3], **sizes) if sizes else {}
    )
    pool = Pool(rules, **knobs)
    pool.policy = replace(pool.policy, limits=tuple(x for x in LIMITS if chance.random() < 0.2))
    users = ["u", "v", *(f"{group}.{user}" for group in groups for user in "uv")]
    for _ in range(chance.randint(1, 4)):
        own = some_of(chance, IN_A_SLOT, 0.3)
        if chance.random() < 0.5:
            pool.machine(chance.choice([2, 4, 8]), **own)
        else:
            holder = chance.choice([None, *users])
            pool.slots(chance.randint(1, 2), holder, Cpus=chance.choice([1, 2, 4]), **own)
    for user in users:
        if chance.random() < 0.25:
            pool.account(user, ceiling=chance.randint(0, 4))
    for user in chance.choices(users, k=3):
        pool.jobs(user, chance.randint(1, 4), RequestCpus=chance.choice([1, 1, 2]))
    start_jobs(pool)
    in_a_job = {
        "ConcurrencyLimits": ['"db"', '"db:2"'],
        "Vip": [1],
        "Requirements": ["true", f"{FITS} && TARGET.Cpus == 1", f"{FITS} && time() > {NOW}"],
    }
    for user in chance.choices(users, k=4):
        own = {"RequestCpus": chance.choice([1, 2, 4, 9])} | some_of(chance, in_a_job, 0.25)
        if chance.random() < 0.2:
            count, cpus = chance.randint(1, 4), chance.choice([1, 2])
            own |= {"Layouts": layouts(count, cpus), "RequestCpus": count * cpus}
        pool.jobs(user, chance.randint(1, 3), **own)
    return pool


def start_jobs(pool):
    """Fill the pool under plain strict rules, so that partitionable slots have dynamic ones."""
    policy, pool.policy = pool.policy, Pool().policy
    ledger, pool.ledger = pool.ledger, Pool().ledger
    pool.advance()
    pool.policy, pool.ledger = policy, ledger


def with_fewer_jobs(slots, chance, odds):
    """Return the slots after each running job has ended with these odds."""
    ended = [slot for slot in slots if slot.claimed and chance.random() < odds]
    parents = {slot.name for slot in slots if slot.partitionable}
    left = []
    for slot in slots:
        if slot.partitionable:
            left += as_drained([slot, *(each for each in ended if parent_name(each) == slot.name)])
        elif slot not in ended:
            left.append(slot)
        elif parent_name(slot) not in parents:
            left += as_drained([slot])
    return left


@pytest.mark.parametrize("rules", RULES)
def test_a_job_that_is_told_never_starts_in_no_emptier_pool(rules):
    told = 0
    for seed in range(int(os.environ.get("NEVER_EXAMPLES", 150))):
        chance = random.Random(seed)
        pool = draw_pool(chance, rules)
        snapshot = pool.snapshot()
        outcome = run_cycle(pool.policy, snapshot, pool.ledger, NOW)
        queued = {job for each in snapshot.submitters for r in each.requests for job in r.jobs}
        started = {match.job for match in outcome.matches}
        assert {job for each in outcome.refusals for job in each.jobs} == queued - started
        for refusal in outcome.refusals:
            detailed = outcome.why(refusal.request)
            assert refusal.reasons and detailed, seed
            is_never = any(reason.lasting for reason in refusal.reasons)
            assert is_never == any(reason.lasting for reason in detailed), seed
            if is_never:
                told += 1
                assert started.isdisjoint(refusal.request.jobs), seed
                alone = [Submitter(refusal.submitter.name, [refusal.request])]
                for odds, later in ((0, 0), (0.3, 1), (0.6, 0), (1, 0), (1, 1)):
                    slots = with_fewer_jobs(snapshot.slots, chance, odds)
                    emptier = Snapshot(slots, claims_on(slots), alone)
                    assert not run_cycle(pool.policy, emptier, pool.ledger, NOW + later).matches, (
                        seed
                    )
    assert told > 100


def is_never(pool, submitter):
    return any(reason.lasting for reason in reasons(pool.cycle(), submitter))


def test_under_htcondor_a_job_larger_than_its_quota_starts_and_its_twin_only_waits():
    pool = Pool("htcondor", **quotas(a=2)).slots(3, Cpus=4).jobs("a.u", 2, RequestCpus=4)
    assert won(pool.cycle()) == {"a.u": 1}
    ((reason,),) = [refusal.reasons for refusal in pool.cycle().refusals]
    assert (reason.kind, reason.lasting) == ("group_quota", False)


@pytest.mark.parametrize(("rules", "quota"), [("strict", 2), ("htcondor", 0)])
def test_a_quota_that_admits_no_match_is_lasting(rules, quota):
    pool = Pool(rules, **quotas(a=quota)).slots(3, Cpus=4).jobs("a.u", 2, RequestCpus=4)
    assert "so it can never start" in reasons(pool.cycle(), "a.u")[0].message


def test_a_quota_is_not_lasting_while_a_slot_that_it_admits_is_busy():
    pool = Pool(**quotas(a=2)).slots(1, Cpus=4).slots(1, "other", Cpus=1).jobs("a.u", 1)
    assert not is_never(pool, "a.u")


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(
    ("start", "cpus", "never"),
    [
        ("KeyboardIdle > 900", 1, False),
        ("KeyboardIdle > 900", 5, True),
        ("KeyboardIdle > 900 && TARGET.Vip", 1, True),
        (f"time() > {NOW}", 1, False),
        ("Cpus <= 2", 1, False),
        ("Cpus >= 8", 1, True),
    ],
)
def test_a_condition_that_changes_by_itself_is_not_lasting(rules, start, cpus, never):
    pool = Pool(rules).machine(4, Requirements="START", Start=start, KeyboardIdle=5)
    assert is_never(pool.jobs("u", 1, RequestCpus=cpus), "u") == never


@pytest.mark.parametrize(
    ("in_slot", "in_job", "never"),
    [
        ({"Requirements": "IsHealthy", "IsHealthy": False}, "true", False),
        ({"Requirements": "Fit", "Fit": "Errors < 1", "Errors": 3}, "true", False),
        ({"Requirements": "Fit", "Fit": "TARGET.Vip"}, "true", True),
        ({"Mounted": '{"a"}'}, 'member("b", TARGET.Mounted)', False),
        ({"ScratchGb": 5}, "ScratchGb > 9", False),
        ({"ScratchGb": 5}, "ScratchGb > 9 && TARGET.Cpus > 8", True),
        ({"ScratchGb": 5, "NegotiatorDeclaredHost": True}, "ScratchGb > 9", True),
        ({"OpSysMajorVer": 8}, "TARGET.OpSysMajorVer == 9", True),
        ({"MachineResources": '"Cpus Fpgas"', "TotalFpgas": 1}, "TotalFpgas > 1", True),
        ({}, "TARGET.Misspelt", True),
    ],
)
def test_a_value_that_a_startds_cron_job_may_have_set_is_not_lasting(in_slot, in_job, never):
    assert is_never(Pool().machine(4, **in_slot).jobs("u", 1, Requirements=in_job), "u") == never


@pytest.mark.parametrize("cpus", [1, 4])
def test_under_htcondor_a_ceiling_below_the_lightest_slot_is_named_with_its_remedy(cpus):
    pool = Pool("htcondor").account("u", ceiling=2).machine(8).jobs("u", 1, RequestCpus=cpus)
    (reason,) = reasons(pool.cycle(), "u")
    assert (reason.kind, reason.allowed, reason.wanted) == ("ceiling", 2, 8)
    assert reason.message.endswith("raise it to 8, or wait until a slot weighs at most 2")
    assert won(pool.account("u", ceiling=8).cycle()) == {"u": 1}
    assert won(pool.account("u", ceiling=2).slots(1, "other", Cpus=2).cycle()) == {"u": 1}


def test_a_job_that_is_not_yet_queued_is_told_what_it_would_be_told_there():
    pool = Pool(**quotas(a=2)).machine(8).jobs("a.u", 1, RequestCpus=4)
    (submitter,), outcome = pool.snapshot().submitters, pool.cycle()
    told = why_never(submitter, pool.policy, pool.all_slots, pool.ledger, NOW)
    assert told and tuple(told) == outcome.why(submitter.requests[0])


def test_a_slot_that_can_take_no_match_is_not_called_taken():
    outcome = Pool().slots(1).jobs("u", 1).cycle(deliverable={"slot1@n1": 0})
    assert "offline" in reasons(outcome, "u")[0].message


@pytest.mark.parametrize(
    "own",
    [
        {"Requirements": "ifThenElse(Cpus > 2, TARGET.RequestCpus > 1, true)"},
        {"Requirements": "!(Cpus > 2) || TARGET.RequestCpus > 1"},
        {"Requirements": "Memory / Cpus >= 2000", "Memory": 4000},
        {"Requirements": "!IsRoomy", "IsRoomy": "Cpus > 2"},
        {"Requirements": "4 - Cpus > 0"},
        {"Requirements": "Cpus == 2"},
    ],
)
def test_a_job_that_a_fuller_slot_would_take_is_not_told_never(own):
    (reason,) = reasons(Pool().machine(8, **own).jobs("u", 1).cycle(), "u")
    assert not reason.lasting and reason.message.endswith("but that may change by itself")
    assert won(Pool().machine(2, **own).jobs("u", 1).cycle()) == {"u": 1}


def test_a_job_that_takes_what_is_left_of_a_slot_may_come_to_fit_its_quota():
    pool = Pool(**quotas(a=2)).machine(8).jobs("a.u", 1, RequestCpus="TARGET.Cpus")
    assert not is_never(pool, "a.u")


@pytest.mark.parametrize(
    "own",
    [
        {"Requirements": "TARGET.Cpus == 64"},
        {"RequestCpus": 64, "RequestMemory": "ifThenElse(RemoteWallClockTime =?= 1, 2, 1)"},
    ],
)
def test_a_job_that_needs_more_than_any_slot_has_is_told_never(own):
    assert is_never(Pool().machine(8).jobs("u", 1, **own), "u")


@pytest.mark.parametrize("state", ["Matched", "Preempting", "Drained", "Unclaimed"])
def test_a_slot_that_is_unavailable_refuses_only_for_now(state):
    pool = Pool().slots(1, State=f'"{state}"', Requirements="false").jobs("u", 1)
    assert is_never(pool, "u") == (state == "Unclaimed")


@pytest.mark.parametrize("knob", ["SLOT_CONSTRAINT", "SLOT_POOLSIZE_CONSTRAINT"])
@pytest.mark.parametrize(("quota", "never"), [(2, True), (0.1, True), (0.25, False)])
def test_a_quota_grows_only_as_far_as_the_hidden_slots_allow(knob, quota, never):
    pool = Pool(**quotas(a=quota), **{f"NEGOTIATOR_{knob}": 'State =!= "Owner"'})
    pool.machine(8).slots(8, State='"Owner"').jobs("a.u", 1, RequestCpus=4)
    assert is_never(pool, "a.u") == never


def test_a_fraction_of_the_pool_does_not_grow_under_dominant_weights():
    pool = Pool(**quotas(a=0.25), SLOT_WEIGHT="dominant").machine(8).jobs("a.u", 1, RequestCpus=4)
    assert is_never(pool, "a.u")


@pytest.mark.parametrize(("cpus", "never"), [(1, True), (4, False)])
def test_rank_is_a_way_round_a_quota_only_on_a_slot_that_suits_the_job(cpus, never):
    pool = Pool(**quotas(a=2)).machine(16).slots(1, Cpus=cpus, Rank="TARGET.RequestCpus")
    assert is_never(pool.jobs("a.u", 1, RequestCpus=4), "a.u") == never


@pytest.mark.parametrize(("cpus", "never"), [(8, True), (2, False)])
def test_a_small_static_slot_may_bring_a_large_request_within_a_limit(cpus, never):
    pool = Pool().machine(8).slots(1, "other", Cpus=cpus)
    pool.policy = replace(pool.policy, limits=(Limit("small", {"slots": 4}),))
    pool.jobs("u", 1, RequestCpus=8, Requirements="true")
    outcome = run_cycle(pool.policy, pool.snapshot(), pool.ledger, NOW)
    assert any(reason.lasting for reason in reasons(outcome, "u")) == never


def test_a_clause_that_will_come_true_is_not_blamed_for_good():
    start = f"time() > {NOW} && TARGET.RequestCpus < 3"
    pool = Pool().machine(8, Requirements=start).jobs("u", 1, RequestCpus=3)
    told = why_never(pool.snapshot().submitters[0], pool.policy, pool.all_slots, pool.ledger, NOW)
    assert [reason.name for reason in told] == ["TARGET.RequestCpus < 3"]
