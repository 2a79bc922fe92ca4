"""A brief cycle, with all that it keeps and leaves out, decides as a whole one does."""

import random
from dataclasses import replace

import pytest

from negotiator.accountant.ledger import Account
from negotiator.analysis.simulation import simulate as simulator
from negotiator.expr import ClassAd
from negotiator.expr.forms import format_long
from negotiator.matchmaker.cycle import decide, run_cycle
from tests.support.plain_cycle import without_shortcuts
from tests.support.simulations import simulate

#: Each pool has a few of these.
SETTINGS = [
    {"NEGOTIATOR_RULES": "htcondor"},
    {"NEGOTIATOR_RULES": "htcondor", "GROUP_QUOTA_ROUND_ROBIN_RATE": 2},
    {"NEGOTIATOR_RESERVATIONS": 0},
    {"NEGOTIATOR_RESERVATIONS": 0},
    {"NEGOTIATOR_RESERVATIONS": 1},
    {"NEGOTIATOR_USE_SLOT_WEIGHTS": False},
    {"PRIORITY_HALFLIFE": 30},
    {"PRIORITY_HALFLIFE": 100},
    {"GROUP_AUTOREGROUP": True},
    {"SLOT_WEIGHT": "dominant"},
    {"SLOT_WEIGHT": "Cpus + Memory / 3000.0"},
    {"SLOT_WEIGHT": "Cpus + time() % 3"},
    {"START": "time() % 7 != 1 || TARGET.RequestCpus > 1"},
    {"START": 'Machine != "n1" || TARGET.SubmitterUserResourcesInUse < 3'},
    {"START": 'Machine == "n1" || TARGET.RequestCpus != 2'},
    {"NEGOTIATOR_POST_JOB_RANK": "-TARGET.SubmitterUserResourcesInUse % 3 * Memory"},
    {"NEGOTIATOR_SLOT_CONSTRAINT": 'Machine != "n1" || Cpus != 2'},
    {"NEGOTIATOR_JOB_CONSTRAINT": "RequestCpus != 2 || time() % 5 > 1"},
    {"PREEMPTION_REQUIREMENTS": "time() - JobStart < 20 && RemoteUserResourcesInUse > 4"},
]
#: What happens to an account for a while.
CHANGES = [{"ceiling": 3}, {"floor": 4}, {"floor": -1}, {"factor": 9000.0}]


def random_pool(draw):
    hosts = [
        {"name": f"n[1-{draw.choice([3, 3, 6])}]", "cpus": draw.choice([4, 5]), "memory": 6144}
    ]
    if draw.random() < 0.3:
        hosts.append({"name": "big", "cpus": 7, "memory": 4096})
    settings = {"LICENCE_LIMIT": 2, "NEGOTIATOR_INTERVAL": 40}
    for each in draw.sample(SETTINGS, draw.choice([0, 1, 1, 2, 3])):
        settings |= each
    pool = {"hosts": hosts, "settings": settings}
    if draw.random() < 0.8:
        quotas = {"g0": "35%", "g1": "65%"}.items()
        pool["groups"] = {g: {"quota": q, "accept_surplus": draw.random() < 0.7} for g, q in quotas}
    if draw.random() < 0.15:
        pool["limits"] = {"each": {"per_user": ["all"], "slots": 7}}
    return pool


def random_history(draw):
    sizes = draw.choice([[1, 1, 2, 4], [1, 2, 3], [1, 1, 3, 9], [2, 3], [1, 4, 6, 11]])
    most_memory, gap, now = draw.choice([0, 1500, 4000]), draw.choice([3, 6, 14]), 1
    has_limits, has_licences = draw.random() < 0.6, draw.random() < 0.25
    for cluster in range(1, 41):
        user, runtime, now = draw.randrange(4), draw.randint(1, 90), now + draw.randrange(gap)
        job = {"ClusterId": cluster, "QDate": now, "RemoteWallClockTime": runtime}
        job |= {"Owner": f"u{user}", "AccountingGroup": f"g{user % 2}.u{user}"}
        job |= {"RequestCpus": draw.choice(sizes), "RequestMemory": draw.randint(0, most_memory)}
        if has_limits:
            job["AllowedExecuteDuration"] = runtime + draw.choice([0, 10, 60])
        if has_licences and draw.random() < 0.3:
            job["ConcurrencyLimits"] = "licence"
        yield from (ClassAd(job | {"ProcId": n}) for n in range(draw.choice([1, 1, 1, 1, 3])))


def decided(cycle):
    matches = [
        (m.job, m.negotiating_group, [(g.slot.name, g.cost, g.portion) for g in m.grants])
        for m in cycle.matches
    ]
    return matches, cycle.ledger


@pytest.mark.parametrize("seed", [*range(24), 77, 170])
def test_each_cycle_decides_as_the_plain_one(tmp_path, monkeypatch, seed):
    draw, cycles = random.Random(seed), []
    change = draw.choice(CHANGES) if draw.random() < 0.3 else {}

    def both(policy, snapshot, ledger, now, cache):
        cycles.append(now)
        if len(cycles) in (20, 35):
            values = {key: getattr(Account(), key) for key in change} if cycles[20:] else change
            account = ledger.submitters.get("g1.u1", Account())._replace(**values)
            ledger = replace(ledger, submitters={**ledger.submitters, "g1.u1": account})
        with without_shortcuts():
            plain = decided(run_cycle(policy, replace(snapshot, hosts=()), ledger, now))
        for _ in range(1 + (len(cycles) % 7 == 0)):  # Nobody need carry a decision out.
            decision = decide(policy, snapshot, ledger, now, cache=cache)
            assert decided(decision) == plain
        return decision

    monkeypatch.setattr(simulator, "decide", both)
    monkeypatch.setattr(simulator, "PATIENCE", 200)
    (history := tmp_path / "history.ads").write_text(format_long(random_history(draw)))
    simulate(tmp_path, history, **random_pool(draw))
    assert len(cycles) > 30
