"""The third promise of `strict`: over time, a share is delivered whatever the shape of its jobs."""

import random
from dataclasses import replace
from itertools import count

import pytest

from benchmarks.shares import judge
from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.decay import charge
from negotiator.accountant.ledger import Ledger
from negotiator.analysis.accounts import measure_accounts
from negotiator.analysis.simulation import simulate as simulator
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cycle import decide, run_cycle
from negotiator.model.claims import claims_on
from negotiator.model.snapshot import Snapshot
from negotiator.reports.accounting import accounting_ads
from tests.support.builder import NOW, Pool, quotas, reasons, won
from tests.support.promises import check_promises
from tests.support.simulations import (
    DAY,
    HOUR,
    Job,
    held_at,
    hosts,
    mean_cores,
    simulate,
    stream,
)

HALVES = {name: {"quota": "50%", "accept_surplus": True} for name in "ab"}


def test_a_group_with_wide_jobs_gets_its_half_unless_holding_is_off(tmp_path):
    load = [stream("a.u", 300), stream("b.v", 25, cpus=8, start="1h")]
    report, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=HALVES)
    assert min(mean_cores(runs, "a."), mean_cores(runs, "b.")) > 0.92 * 8
    assert report["groups"]["b"]["longest_short"] < 6 * HOUR

    off = {"backfill": {"reservations": 0}}
    report, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=HALVES, **off)
    assert mean_cores(runs, "b.") == 0
    assert report["groups"]["b"]["longest_short"] > 48 * HOUR
    assert (
        report["groups"]["b"]["received_of_owed"] < 0.7 < report["groups"]["a"]["received_of_owed"]
    )


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({"cpus": 4}, {"cpus": 5}),
        ({"cpus": 4, "memory": "16GB"}, {"cpus": 4, "memory": "17GB"}),
        ({"cpus": 4, "memory": "16GB"}, {"cpus": 4, "memory": "20GB", "gpus": 1}),
    ],
)
def test_a_job_that_is_only_a_little_wider_gets_its_share(tmp_path, narrow, wide):
    load = [stream("a.u", 100, **narrow), stream("b.v", 80, start="1h", **wide)]
    pool = hosts(2, 16, memory="64GB", gpus=4)
    settings = {"SLOT_WEIGHT": "Cpus"}
    _, runs = simulate(tmp_path, load, hosts=pool, groups=HALVES, settings=settings)
    assert min(mean_cores(runs, "a."), mean_cores(runs, "b.")) > 0.9 * 12  # three jobs to a host


def test_groups_that_autoregroup_are_paid_back(tmp_path):
    groups = {n: {"quota": q, "autoregroup": True} for n, q in (("a", "75%"), ("b", "25%"))}
    load = [stream("a.u", 300, cpus=2), stream("b.v", 40, cpus=8, start="1h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=groups)
    assert mean_cores(runs, "a.", end=5 * DAY) > 0.85 * 12
    assert mean_cores(runs, "b.", end=5 * DAY) > 0.85 * 4


def test_with_preemption_a_quota_smaller_than_a_job_has_its_turns(tmp_path):
    groups = {n: {"quota": q, "accept_surplus": True} for n, q in (("a", "80%"), ("b", "20%"))}
    load = [stream("a.u", 200, cpus=2), stream("b.v", 12, cpus=8, start="1h")]
    settings = {"PREEMPTION_REQUIREMENTS": True, "NEGOTIATOR_INTERVAL": 2 * HOUR}
    report, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=groups, settings=settings)
    assert mean_cores(runs, "b.", end=3 * DAY) > 0.8 * 3.2
    assert report["groups"]["b"]["preemptions"] <= 1


@pytest.mark.parametrize("cpus", [1, 8])
def test_users_do_not_evict_each_other_as_their_priorities_cross(tmp_path, cpus):
    load = [stream("u", 8 // cpus, cpus=cpus, runtime="12h"), stream("v", 1, cpus=8, start="1m")]
    settings = {"PREEMPTION_REQUIREMENTS": True, "NEGOTIATOR_INTERVAL": HOUR}
    report, runs = simulate(tmp_path, load, hosts=hosts(1, 8), settings=settings)
    assert not any(user["preemptions"] for user in report["users"].values())
    assert len(runs) == 1 + 8 // cpus


def test_a_child_takes_back_its_parents_quota(tmp_path):
    below = {n: {"quota": q, "accept_surplus": True} for n, q in (("x", "25%"), ("y", "75%"))}
    groups = {"a": HALVES["a"] | {"groups": below}, "b": HALVES["b"]}
    load = [stream("b.v", 32, runtime="20h"), stream("a.x.u", 8, cpus=4, start="1h")]
    settings = {"PREEMPTION_REQUIREMENTS": True, "NEGOTIATOR_INTERVAL": 2 * HOUR}
    report, runs = simulate(tmp_path, load, hosts=hosts(2, 16), groups=groups, settings=settings)
    assert held_at(runs, HOUR + 1, "a.") == 16 == report["groups"]["b"]["preemptions"]


def test_one_users_long_job_earns_no_patience_for_anothers(tmp_path):
    load = [stream("a.old", 1, runtime="20d"), stream("a.svc", 1, runtime="60d", start="481h")]
    load += [stream("a.u", 60, runtime="10h", start="482h"), stream("b.v", 1, cpus=8, start="483h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(1, 8), groups=HALVES)
    assert held_at(runs, 520 * HOUR) == 8


def test_jobs_that_are_wide_in_memory_get_their_share(tmp_path):
    load = [stream("a.u", 300, memory="4GB"), stream("b.v", 40, memory="32GB", start="1h")]
    policy = {"groups": HALVES, "settings": {"SLOT_WEIGHT": "dominant"}}
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8, memory="32GB"), **policy)
    assert mean_cores(runs, "b.") > 0.92 and mean_cores(runs, "a.") > 0.92 * 8


def test_jobs_that_weigh_little_but_take_a_hosts_memory_lock_nobody_out(tmp_path):
    load = [stream("a.u", 300, memory="1GB"), stream("b.v", 40, memory="32GB", start="1h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8, memory="32GB"), groups=HALVES)
    assert mean_cores(runs, "b.") > 0.92 and mean_cores(runs, "a.") > 0.92 * 8


def test_without_slot_weights_wide_jobs_lock_nobody_out(tmp_path):
    load = [stream("a.u", 300), stream("b.v", 40, cpus=8, start="1h")]
    policy = {"groups": HALVES, "settings": {"NEGOTIATOR_USE_SLOT_WEIGHTS": False}}
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), **policy)
    assert min(mean_cores(runs, "a."), mean_cores(runs, "b.")) > 5


def test_gpu_jobs_get_the_hosts_that_cpu_jobs_would_fill(tmp_path):
    load = [stream("a.u", 300), stream("b.v", 60, cpus=4, gpus=1, start="1h")]
    machines = [{"name": "cpu", "cpus": 8}, {"name": "gpu", "cpus": 8, "gpus": 2}]
    policy = {"groups": HALVES, "settings": {"SLOT_WEIGHT": "Cpus"}}
    _, runs = simulate(tmp_path, load, hosts=machines, **policy)
    assert min(mean_cores(runs, "a."), mean_cores(runs, "b.")) > 0.92 * 8


def test_a_quota_smaller_than_one_job_is_served_by_turns(tmp_path):
    groups = {n: {"quota": q, "accept_surplus": True} for n, q in (("a", "80%"), ("b", "20%"))}
    load = [stream("a.u", 400, cpus=2), stream("b.v", 40, cpus=8, start="1h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=groups)
    assert mean_cores(runs, "b.", end=7 * DAY) == pytest.approx(3.2, rel=0.15)


def test_users_with_unequal_factors_get_their_steady_shares(tmp_path):
    load = [stream("nice-user.u", 250), stream("v", 80, cpus=4, start="1h")]
    settings = {"NICE_USER_PRIO_FACTOR": 9000}
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), settings=settings)
    assert mean_cores(runs, "v", DAY, 3 * DAY) == pytest.approx(12, rel=0.1)
    assert mean_cores(runs, "nice", DAY, 3 * DAY) == pytest.approx(4, rel=0.15)


def test_a_wide_job_is_not_overtaken_for_ever_by_its_owners_narrow_ones(tmp_path):
    jobs = [Job(n * 70, 600) for n in range(8)] + [Job(550, 600, 8)] + [Job(560, 600)] * 60
    _, runs = simulate(tmp_path, jobs, hosts=hosts(1, 8))
    assert runs["9"].start == max(runs[str(n)].end for n in range(1, 9))


def test_a_latecomer_is_paid_back_and_locks_nobody_out(tmp_path):
    load = [stream("a.u", 16, runtime="20h"), stream("a.u", 400), stream("b.v", 400, start="1h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), groups=HALVES)
    assert mean_cores(runs, "b.", HOUR, 4 * DAY) > 0.95 * 8
    assert min(held_at(runs, hour * HOUR, "a.") for hour in range(96)) >= 3


def test_a_job_that_ends_in_time_backfills_held_room(tmp_path):
    jobs = [Job(0, 1000, 2, 1000), Job(1, 100, 8, 100, user=2)]
    jobs += [Job(2, 500, 1, 2000), Job(3, 500, 1, 900)]
    _, runs = simulate(tmp_path, jobs, hosts=hosts(1, 8))
    assert [runs[n].start for n in "234"] == [1000, 1100, 3]


@pytest.mark.parametrize("limit", [-1, HOUR, 40 * DAY])
def test_a_job_that_never_ends_does_not_idle_its_host_for_ever(tmp_path, limit):
    jobs = [Job(0, 30 * DAY, asked=limit), Job(10, HOUR, 8, user=2), *[Job(20, 3 * HOUR)] * 200]
    _, runs = simulate(tmp_path, jobs, hosts=hosts(1, 8))
    assert held_at(runs, 12 * HOUR) == 1
    assert held_at(runs, 2 * DAY) == 8


def busy_pool(**knobs):
    """Return two hosts of which group `a` holds all but two cores, with more jobs waiting."""
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5), **knobs).machine(8).machine(8)
    pool.jobs("a.u", 14).advance()
    return pool.jobs("a.u", 10)


def test_room_is_held_for_as_much_as_is_short_and_the_reasons_say_for_whom():
    outcome = busy_pool().jobs("b.v", 5, RequestCpus=4).cycle()
    assert not outcome.matches and len(outcome.reservations) == 2
    assert "is held for job 3.0 of b.v" in reasons(outcome, "a.u")[0].message
    assert any("room is held on n2 for job 3.0" in r.message for r in reasons(outcome, "b.v"))


@pytest.mark.parametrize(
    "own",
    [
        {"RequestCpus": 9},
        {"RequestCpus": 4, "Requirements": "false"},
        {"RequestCpus": 4, "ConcurrencyLimits": '"none"'},
        {"RequestCpus": 4, "ceiling": 3},
    ],
)
def test_a_job_that_could_not_run_holds_nothing_and_earns_nothing(own):
    pool = busy_pool(NONE_LIMIT=0).account("b.v", ceiling=own.get("ceiling")).jobs("b.v", 5, **own)
    outcome = pool.cycle()
    assert won(outcome) == {"a.u": 2} and not outcome.reservations
    assert not later(pool, outcome.ledger, DAY).group_credit.get("b")


def test_room_is_let_go_when_its_job_wins_a_slot_by_preemption():
    pool = busy_pool(PREEMPTION_REQUIREMENTS=True).slots(2, "a.w", Cpus=4)
    outcome = pool.jobs("b.v", 2, RequestCpus=4).cycle()
    assert won(outcome) == {"b.v": 2, "a.u": 2} and not outcome.reservations


def test_the_accounting_ads_tell_which_usage_is_a_payback_that_nobody_may_preempt():
    pool = Pool(**quotas(surplus=True, a=0.8, b=0.2), PREEMPTION_REQUIREMENTS=True).machine(8)
    pool.ledger = replace(pool.ledger, group_credit={"b": 99 * DAY})
    assert won(pool.jobs("b.v", 2, RequestCpus=8).jobs("a.u", 9).advance()) == {"b.v": 1}
    ads = accounting_ads(measure_accounts(pool.policy, pool.snapshot(), pool.ledger, NOW))
    pool.ledger = ledger_from_ads(ads, pool.policy, "ads")
    outcome = pool.cycle()
    assert not outcome.matches
    assert "group b is being paid back" in outcome.why(pool.queue["a.u"][0])[0].message


def test_room_is_held_for_a_job_that_asks_for_whatever_a_host_has():
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5))
    pool.machine(8, TotalSlotCpus=8).machine(8, TotalSlotCpus=8).jobs("a.u", 14).advance()
    outcome = pool.jobs("a.u", 10).jobs("b.v", 2, RequestCpus="TARGET.TotalSlotCpus").cycle()
    assert [each.cores for each in outcome.reservations] == [{"n2": 8}] and not outcome.matches


def test_such_a_job_waits_for_the_host_that_lacks_least_whatever_its_size():
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5))
    pool.machine(8, TotalSlotCpus=8).machine(12, TotalSlotCpus=12).jobs("a.u", 10).advance()
    outcome = pool.jobs("a.u", 10).jobs("b.v", 1, RequestCpus="TARGET.TotalSlotCpus").cycle()
    assert [each.cores for each in outcome.reservations] == [{"n2": 12}]


def test_no_room_is_held_beside_a_busy_gpu_that_would_not_suit():
    devices = {"GPUs_old": '[Id = "old"; Age = 9]', "GPUs_new": '[Id = "new"; Age = 1]'}
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5))
    pool.machine(8, GPUs=2, AvailableGPUs="{GPUs_old, GPUs_new}", **devices)
    pool.jobs("a.u", 1, RequestGPUs=1).advance()
    pool.jobs("b.v", 1, RequestGPUs=1, RequestCpus=2).advance()
    picky = {"RequestGPUs": 1, "RequireGPUs": "Age < 5", "RequestCpus": 2}
    assert won(pool.jobs("b.v", 1, **picky).jobs("a.u", 9).cycle()) == {"a.u": 5}


def test_a_reused_claim_counts_from_the_start_of_its_job():
    times = {"EnteredCurrentState": NOW - 9 * DAY, "JobStart": NOW - 60}
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5)).machine(8, **times).jobs("a.u", 6)
    pool.advance()
    assert pool.jobs("a.u", 4).jobs("b.v", 1, RequestCpus=4).cycle().reservations


def test_a_free_gpu_that_the_job_refuses_does_not_end_the_wait_for_another():
    devices = {
        "GPUs_old": '[Id = "old"; Capability = 6]',
        "GPUs_new": '[Id = "new"; Capability = 8]',
    }
    picky = {"RequestGPUs": 1, "RequireGPUs": "Capability >= 8"}
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5))
    pool.machine(8, GPUs=2, AvailableGPUs="{GPUs_old, GPUs_new}", **devices)
    pool.jobs("a.u", 1, **picky).jobs("a.u", 3).advance()
    outcome = pool.jobs("a.u", 5).jobs("b.v", 1, RequestCpus=4, **picky).cycle()
    assert [each.cores for each in outcome.reservations] == [{"n1": 4}] and not outcome.matches


def test_the_claims_that_held_room_waits_for_are_retired():
    pool = busy_pool().jobs("b.v", 1, RequestCpus=4)
    assert {slot.host for slot in pool.cycle().claims_to_retire} == {"n2"}


@pytest.mark.parametrize(
    ("rules", "waiting", "retired"),
    [("strict", 20, 6), ("strict", 3, 3), ("strict", 0, 0), ("htcondor", 20, 0)],
)
def test_a_borrower_retires_as_many_claims_as_others_are_short_of(rules, waiting, retired):
    pool = Pool(rules, **quotas(surplus=True, a=0.25, b=0.75)).slots(8, "a.u").jobs("a.u", 9)
    assert len(pool.jobs("b.v", waiting).cycle().claims_to_retire) == retired


def test_the_same_claims_retire_in_whatever_order_the_collector_lists_them():
    pool = Pool(**quotas(surplus=True, a=0.25, b=0.75)).slots(4, "a.u").jobs("a.u", 9)
    chosen = pool.jobs("b.v", 9).cycle().claims_to_retire
    pool.all_slots.reverse()
    assert (len(chosen), pool.cycle().claims_to_retire) == (3, chosen)


def test_htcondor_rules_hold_nothing_and_keep_no_credit():
    pool = busy_pool().jobs("b.v", 5, RequestCpus=4)
    pool.policy = Pool("htcondor", **quotas(surplus=True, a=0.5, b=0.5)).policy
    outcome = pool.cycle()
    assert not outcome.reservations and not later(pool, outcome.ledger, DAY).group_credit


def later(pool, ledger, seconds, claims=None):
    claims = claims_on(pool.all_slots) if claims is None else claims
    return charge(ledger, claims, pool.policy, GroupTree(pool.policy), NOW + seconds)


def test_credit_does_not_depend_on_when_it_is_brought_up_to_date_and_has_a_bound():
    pool = busy_pool().jobs("b.v", 5, RequestCpus=4)
    ledger = stepped = pool.cycle().ledger
    claims = [replace(c, end=NOW + n * 5000.0) for n, c in enumerate(claims_on(pool.all_slots), 1)]
    for seconds in (7, 9000, 9001, 40_000, DAY):
        stepped = later(pool, stepped, seconds, claims)
    at_once = later(pool, ledger, DAY, claims).group_credit
    assert stepped.group_credit == pytest.approx(at_once, rel=1e-9)
    assert at_once["b"] == pytest.approx(-at_once["a"]) and at_once["b"] > 0
    assert later(pool, ledger, 100 * DAY).group_credit["b"] == 8 * 2 * DAY


def test_one_that_is_in_debt_leaves_its_turn_to_one_that_is_in_credit():
    pool = Pool(**quotas(surplus=True, a=0.5, b=0.5)).slots(16).jobs("a.u", 20).jobs("b.v", 20)
    pool.ledger = Ledger(group_credit={"a": -3 * DAY / 2, "b": 3 * DAY / 2})
    assert won(pool.cycle()) == {"a.u": 5, "b.v": 11}
    pool.ledger = Ledger(group_credit={"a": -100.0 * DAY, "b": 100.0 * DAY})
    assert won(pool.cycle()) == {"a.u": 4, "b.v": 12}
    alone = Snapshot(pool.all_slots, [], pool.snapshot().submitters[:1])
    assert won(run_cycle(pool.policy, alone, pool.ledger, NOW)) == {"a.u": 16}


@pytest.mark.parametrize("count", [2, 4])
def test_a_wide_job_gets_room_under_a_hard_quota_that_narrow_ones_keep_full(tmp_path, count):
    load = [stream("a.u", 200), stream("a.v", 30, cpus=4, start="1h")]
    _, runs = simulate(tmp_path, load, hosts=hosts(count, 8), groups={"a": {"quota": 8}})
    assert min(mean_cores(runs, "a.u"), mean_cores(runs, "a.v")) > 0.85 * 4
    assert max(held_at(runs, run.start) for run in runs.values()) == 8


def test_a_small_share_of_short_wide_jobs_does_not_keep_the_pool_draining(tmp_path):
    groups = {n: {"quota": q, "accept_surplus": True} for n, q in (("a", "92%"), ("b", "8%"))}
    load = [stream("a.u", 300), stream("b.v", 40, cpus=8, runtime=60, every="3h")]
    settings = {"PRIORITY_HALFLIFE": 4 * HOUR}
    _, runs = simulate(tmp_path, load, hosts=hosts(1, 8), groups=groups, settings=settings)
    assert mean_cores(runs, "a.", DAY, 4 * DAY) > 0.85 * 8
    assert mean_cores(runs, "b.", DAY, 4 * DAY) > 0


def test_a_wide_job_does_not_overtake_its_owners_earlier_ones():
    pool = Pool().machine(6).jobs("u", 1, RequestCpus=2).jobs("u", 1, RequestCpus=6).jobs("u", 1)
    started = [match.job.cluster for match in pool.cycle().matches]
    assert started[0] == 1 and 2 not in started


def test_a_set_number_of_reservations_goes_to_those_who_are_short(tmp_path):
    load = [stream("a.u", 300), stream("b.v", 25, cpus=8, start="1h")]
    policy = {"groups": HALVES, "backfill": {"reservations": 1}}
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 8), **policy)
    assert min(mean_cores(runs, "a."), mean_cores(runs, "b.")) > 0.85 * 8


def random_tree(chance, part, depth, prefix=""):
    """Return groups that divide a part of the pool, and the part of each leaf by its name."""
    cut = chance.choice([30, 40, 50, 65])
    groups, leaves = {}, {}
    for name, percent in (("x", cut), ("y", 100 - cut)):
        own = part * percent / 100
        groups[name] = {"quota": f"{percent}%", "accept_surplus": True}
        if depth and own > 0.4 and chance.random() < 0.6:
            groups[name]["groups"], below = random_tree(chance, own, depth - 1, f"{prefix}{name}.")
            leaves |= below
        else:
            leaves[prefix + name] = own
    return groups, leaves


@pytest.mark.parametrize("seed", range(12))
def test_on_a_random_tree_and_load_all_three_promises_hold(tmp_path, monkeypatch, seed):
    chance, cores, hours, cycles = random.Random(seed), 32, 144, count()
    groups, leaves = random_tree(chance, 1, depth=2)
    if is_hard := groups["x"]["quota"] == "50%" and "groups" not in groups["x"]:
        groups["x"]["accept_surplus"] = False
    load, least, limits = [], {}, chance.choice([{}, {"time_limit": "9h"}])
    for name, part in leaves.items():
        users = ["u", "v"][: 1 + (part > 0.45 and chance.random() < 0.5)]
        for user in users:
            cpus = chance.choice([1, 2, 4, 8] if load else [1, 2])
            takes_turns = cpus > cores * part / len(users)
            least[f"{name}.{user}"] = 0.80 if takes_turns else 0.88
            jobs = int(1.25 * cores * part / len(users) / cpus * hours / 6) + 20
            own = {"cpus": cpus, "runtime": "4h-8h", "start": chance.randrange(HOUR)}
            load.append(stream(f"{name}.{user}", jobs, **own, **limits))

    def checked(policy, snapshot, ledger, now, **options):
        if next(cycles) % 20:
            return decide(policy, snapshot, ledger, now, **options)
        outcome = run_cycle(policy, snapshot, ledger, now, **options)
        live = [claim for claim in snapshot.claims if claim.end is None]
        check_promises(policy, replace(snapshot, claims=live), ledger, outcome)
        return outcome

    monkeypatch.setattr(simulator, "decide", checked)
    pool = {"hosts": hosts(4, 8), "groups": groups}
    _, runs = simulate(tmp_path, load, **pool)
    ratios, busy = judge(
        {"pool": pool, "window": [24, hours]}, [r._asdict() for r in runs.values()]
    )
    assert all(ratios[user] > least[user] for user in least) and busy > 0.92, (ratios, busy)
    assert not is_hard or max(held_at(runs, run.start, "x.") for run in runs.values()) <= cores / 2
