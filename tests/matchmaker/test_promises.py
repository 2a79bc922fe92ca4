"""On random trees, pools and queues, a hard cap holds and nothing usable stays idle."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.matchmaker.index.reference import plain_searches
from tests.support.builder import Pool

GROUPS = ["a", "b", "a.x", "a.y", "b.z", "a.x.k"]
SETTINGS = st.fixed_dictionaries(
    {"DB_LIMIT": st.integers(0, 4)},
    optional={
        "NEGOTIATOR_CONSIDER_PREEMPTION": st.booleans(),
        "NEGOTIATOR_USE_SLOT_WEIGHTS": st.booleans(),
        "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": st.booleans(),
        "NEGOTIATOR_STRICT_ENFORCE_QUOTA": st.booleans(),
        "GROUP_QUOTA_ROUND_ROBIN_RATE": st.sampled_from([1, 2.5]),
        "GROUP_SORT_EXPR": st.just("-GroupQuota"),
        "SLOT_WEIGHT": st.sampled_from(["Cpus / 3.0", "Cpus + Memory / 4096", "1"]),
        "PREEMPTION_REQUIREMENTS": st.sampled_from(["true", "RemoteUserResourcesInUse > 2"]),
        "PREEMPTION_REQUIREMENTS_STABLE": st.booleans(),
    },
)
JOBS = st.fixed_dictionaries(
    {"RequestCpus": st.sampled_from([1, 1, 2, 5])},
    optional={
        "RequestMemory": st.sampled_from([3000, 9000]),
        "ConcurrencyLimits": st.sampled_from(['"db"', '"db:2"']),
        "Vip": st.just(1),
    },
)
SLOTS = st.fixed_dictionaries(
    {}, optional={"Rank": st.just("TARGET.Vip"), "Requirements": st.just("TARGET.RequestCpus < 5")}
)
ACCOUNTS = st.fixed_dictionaries(
    {"real_priority": st.floats(0.5, 20)},
    optional={"ceiling": st.integers(0, 6), "floor": st.integers(0, 4)},
)


@st.composite
def pools(draw, rules):
    groups = GROUPS[: draw(st.integers(0, len(GROUPS)))]
    knobs = draw(SETTINGS) | {"GROUP_NAMES": " ".join(groups)}
    for group in groups:
        if draw(st.booleans()):
            knobs[f"GROUP_QUOTA_{group}"] = draw(st.integers(0, 12))
        else:
            knobs[f"GROUP_QUOTA_DYNAMIC_{group}"] = draw(st.integers(0, 100)) / 100
        knobs[f"GROUP_ACCEPT_SURPLUS_{group}"] = draw(st.booleans())
        knobs[f"GROUP_AUTOREGROUP_{group}"] = draw(st.integers(0, 7)) == 7
    users = st.sampled_from(["u", "v", *(f"{group}.{user}" for group in groups for user in "uv")])

    pool = Pool(draw(rules), **knobs)
    for cpus in draw(st.lists(st.integers(1, 12), max_size=3)):
        pool.machine(cpus, **draw(SLOTS))
    for count in draw(st.lists(st.integers(1, 4), min_size=1, max_size=4)):
        holder, cpus = draw(st.none() | users), draw(st.sampled_from([1, 1, 2, 4]))
        pool.slots(count, holder=holder, Cpus=cpus, **draw(SLOTS))
    for user in draw(st.lists(users, min_size=1, max_size=7)):
        pool.jobs(user, draw(st.integers(1, 9)), **draw(JOBS)).account(user, **draw(ACCOUNTS))
    return pool


@settings(max_examples=120)
@given(pools(st.just("strict")))
def test_strict_keeps_its_promises_cycle_after_cycle(pool):
    pool.advance()  # each strict cycle of a Pool is held to the promises
    again = pool.cycle()
    assert again.total.count == len({match.job for match in again.matches})


@settings(max_examples=60)
@given(pools(st.sampled_from(["strict", "htcondor"])))
def test_the_cycle_is_the_same_slot_by_slot(pool):
    def decisions(outcome):
        matches = [(m.job, m.grants[0].slot.name, m.cost) for m in outcome.matches]
        refusals = [(each.jobs, each.reasons) for each in outcome.refusals]
        return matches, refusals, outcome.groups, outcome.statistics, outcome.ledger

    with plain_searches():
        plain = decisions(pool.cycle())
    assert decisions(pool.cycle()) == plain
