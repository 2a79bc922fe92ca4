"""Costly expressions delay only the job's owner, or set aside only the slot that has them."""

from dataclasses import replace
from itertools import permutations

import pytest

from negotiator.expr import runtime
from negotiator.expr.functions import pcre
from negotiator.matchmaker import slots as pool_slots
from negotiator.matchmaker import submitters
from negotiator.matchmaker.budgets import blame
from negotiator.matchmaker.budgets import budget as budgets
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.matching import search
from negotiator.reports.why import short_reasons
from tests.support.builder import NOW, Pool, reasons, won

SLOW_MATCH = f'regexp("^(a|aa)+$", strcat("{"a" * 60}b", TARGET.{{}}))'


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A tenth of each, so that the tests are quick."""
    monkeypatch.setattr(runtime, "MAX_STEPS", 50_000)
    monkeypatch.setattr(pcre, "MAX_REGEX_SECONDS", 0.1)
    monkeypatch.setattr(blame, "MAX_SLOT_STEPS", 5000)
    monkeypatch.setattr(budgets, "BUDGET", 40_000)
    monkeypatch.setattr(budgets, "BUDGET_PER_SLOT", 100)


@pytest.fixture
def steps(monkeypatch):
    """Give a function that returns how many steps have been taken since it was last called."""
    taken, evaluate = [0], runtime.EvaluationRun.evaluate

    def counting(run, node, *ads):
        taken[0] += node.size
        return evaluate(run, node, *ads)

    def since():
        count, taken[0] = taken[0], 0
        return count

    monkeypatch.setattr(runtime.EvaluationRun, "evaluate", counting)
    return since


def ladder(height, foot="1", gate="false"):
    """Return attributes of which `Top` is positive, and takes about 4 * 2^height steps."""
    rungs = {f"L{n}": f"L{n - 1} + L{n - 1}" for n in range(1, height + 1)}
    return rungs | {"L0": f"0 + {foot}", "Top": f"{gate} ? 1 : L{height}"}


def job_ladder(height, number=1):
    """It is costly only with a slot in view, and unlike that of any other number."""
    return ladder(height, str(number), gate="isUndefined(TARGET.Cpus)")


def cycle(pool, now=NOW, cache=None):
    outcome = run_cycle(pool.policy, pool.snapshot(), pool.ledger, now, cache=cache)
    pool.ledger = outcome.ledger
    return outcome


BAD_SLOTS = {
    "read by jobs": ladder(20) | {"Score": "Top"},
    "under the language's limit": ladder(12) | {"Score": "Top"},
    "in its requirements": ladder(20) | {"Requirements": "Top > 0"},
    "for some jobs": ladder(20, gate='TARGET.Owner =!= "u1"') | {"Requirements": "Top > 0"},
    "in its rank": ladder(20, gate="isUndefined(TARGET.Owner)") | {"Rank": "Top"},
    "in its weight": ladder(20) | {"SlotWeight": "Top"},
    "in a pattern": {"Requirements": "Cpus > 0 && !" + SLOW_MATCH.format("Owner")},
    "without end": {"Score": "eval(Loop)", "Loop": '"eval(Loop)"'},
}


@pytest.mark.parametrize("sound", [1, 5])
@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize("rules", ["strict", "htcondor"])
@pytest.mark.parametrize("kind", BAD_SLOTS)
def test_a_costly_slot_is_set_aside_and_keeps_nobody_from_the_others(kind, rules, place, sound):
    pool, cache = Pool(rules), Cache()
    pool.slots(sound * (place == "last"), Score=1)
    pool.slots(1, **{"Name": '"bad"', "Score": 1} | BAD_SLOTS[kind])
    pool.slots(sound * (place == "first"), Score=1)
    for n in range(1, 7):
        pool.jobs(f"u{n}", 1, Owner=f'"u{n}"', Requirements="TARGET.Score > 0")
    clean = replace(pool.snapshot(), slots=[s for s in pool.all_slots if s.name != "bad"])
    expected = run_cycle(pool.policy, clean, pool.ledger, NOW)
    assert len(expected.matches) == sound
    for outcome in (cycle(pool), cycle(pool, cache=cache), cycle(pool, cache=cache)):
        assert pairs(outcome) == pairs(expected)
        (warning,) = outcome.warnings
        assert warning.startswith("slot bad is set aside: ")
        assert not outcome.ledger.spending


def pairs(outcome):
    return [(match.job, match.grants[0].slot.name) for match in outcome.matches]


def test_like_costly_slots_are_paid_for_once_however_many_jobs_there_are(steps):
    pool = Pool().slots(30, **BAD_SLOTS["read by jobs"]).slots(3, Score=1000)
    for n in range(50):
        pool.jobs("a", 1, Requirements=f"TARGET.Score > {n}")
    outcome = cycle(pool)
    assert (len(outcome.matches), len(outcome.warnings)) == (3, 30)
    assert steps() < 150_000


def test_a_costly_attribute_that_nothing_reads_sets_no_slot_aside():
    pool = Pool().slots(1, **ladder(20), Requirements="Top > 0").slots(5, **ladder(20))
    outcome = cycle(pool.jobs("a", 6))
    assert (len(outcome.matches), len(outcome.warnings)) == (5, 1)


def test_slots_that_are_heavy_but_within_their_limit_cost_their_jobs_nothing():
    pool = Pool().slots(40, **ladder(9, "TARGET.N"), Requirements="Top > 0")
    for n in range(1, 41):
        pool.jobs("a", 1, N=n)
    outcome = cycle(pool)
    assert (won(outcome), outcome.warnings, outcome.ledger.spending) == ({"a": 40}, [], {})


COSTLY_JOBS = {
    "over the limit": lambda n: job_ladder(20, n) | {"Requirements": "Top < 0"},
    "under the limit": lambda n: job_ladder(13, n) | {"Requirements": "Top < 0"},
    "with no slot in view": lambda n: ladder(13, str(n)) | {"Requirements": "Top < 0"},
    "in its rank": lambda n: job_ladder(20, n) | {"Rank": "Top"},
    "in its request": lambda n: job_ladder(20, n) | {"RequestMemory": "Top + TARGET.Cpus"},
    "in its limits": lambda n: job_ladder(20, n) | {"ConcurrencyLimits": "string(Top * Cpus)"},
    "read by slots": lambda n: ladder(20, str(n)) | {"Wish": "Top"},
    "by the clock": lambda n: job_ladder(13, "time()") | {"Requirements": f"Top < -{n}"},
    "in many clauses": lambda n: job_ladder(8, n) | {"Requirements": many_clauses()},
    "by its length": lambda n: {"Requirements": " || ".join([f"TARGET.Cpus == -{n}"] * 1500)},
    "in a pattern": lambda n: {"Requirements": SLOW_MATCH.format("Cpus + " + str(n))},
    "in a slot's pattern": lambda n: {"Pattern": f'"^(.|..)+!|{n}"'},
}


def many_clauses():
    return " && ".join([f"Top > -{n}" for n in range(60)] + ["Top < 0"])


def pool_with(kind, count, slots=4, **knobs):
    start = 'TARGET.Wish =!= 0 && regexp(TARGET.Pattern ?: "a", Motto)'
    pool = Pool(**knobs)
    for _ in range(slots):
        pool.machine(4, Requirements=start, Motto=f'"{"a" * 60}"')
    for n in range(1, count + 1):
        pool.jobs("bob", 1, **COSTLY_JOBS[kind](n))
    return pool


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("kind", COSTLY_JOBS)
def test_costly_jobs_delay_no_sound_job_and_are_not_paid_for_again(kind, slots, steps):
    pool = pool_with(kind, 20, slots, NEGOTIATOR_RESERVATIONS=1).jobs("bob", 1).jobs("ann", 2)
    first = cycle(pool)
    assert steps() < 750_000
    second = cycle(pool, NOW + 1)
    assert steps() < 10_000
    for outcome in (first, second):
        assert won(outcome) == {"ann": 2, "bob": 1}
        assert not any("slot " in warning[:5] for warning in outcome.warnings)
        assert "bob has a budget of" in outcome.warnings[0]
        last = outcome.refusals[-1].reasons[0]
        assert (last.kind, last.name, last.lasting) == ("budget", "bob", False)
        assert short_reasons(outcome)[-1].words == "costly expressions"
    assert list(pool.ledger.spending) == ["bob"]


def test_a_job_that_passes_a_limit_is_told_which_in_every_cycle():
    pool = pool_with("over the limit", 1)
    for now in (NOW, NOW + 1, NOW + 100):
        (reason,) = reasons(cycle(pool, now), "bob")
        assert reason.lasting
        assert reason.message.endswith("takes more than the limit of 50,000 steps")


@pytest.mark.parametrize("order", [*permutations(range(3))])
@pytest.mark.parametrize("pause", [30, 3600])
def test_a_costly_job_that_can_run_has_its_turn_among_hopeless_ones(order, pause):
    hopeless = [COSTLY_JOBS["over the limit"](n) for n in (1, 2)]
    jobs = [*hopeless, job_ladder(13) | {"Requirements": "Top > 0"}]
    pool = Pool().slots(1)
    for index in order:
        pool.jobs("bob", 1, **jobs[index])
    assert any(cycle(pool, NOW + pause * period).matches for period in range(3))


def test_a_clock_that_is_set_back_renews_the_budget():
    pool = pool_with("over the limit", 1).jobs("bob", 1, **job_ladder(11), Requirements="Top > 0")
    assert [len(cycle(pool, now).matches) for now in (NOW, NOW + 1, NOW - 9999)] == [0, 0, 1]


def test_jobs_that_have_left_are_forgotten_but_what_they_spent_is_not():
    pool = pool_with("over the limit", 3)
    cycle(pool)
    pool.queue.clear()
    (spending,) = cycle(pool, NOW + 1).ledger.spending.values()
    assert (spending.costly, spending.steps > 40_000) == ({}, True)
    assert cycle(pool, NOW + 30).ledger.spending == {}


def test_the_same_cycle_twice_spends_the_same():
    pool = pool_with("under the limit", 10).jobs("ann", 1)
    first, second = (run_cycle(pool.policy, pool.snapshot(), pool.ledger, NOW) for _ in range(2))
    assert (first.ledger, first.warnings) == (second.ledger, second.warnings)


def test_in_a_full_pool_a_list_of_reasons_stays_cheap_and_one_job_is_still_explained(steps):
    pool = Pool().slots(1, holder="ann")
    for n in range(1, 201):
        pool.jobs("bob", 1, **COSTLY_JOBS["under the limit"](n))
    outcome = cycle(pool.jobs("ann", 1))
    assert reasons(outcome, "ann")[0].kind == "pool_full"
    assert outcome.refusals[199].reasons[0].kind == "budget"
    assert steps() < 150_000
    pool = Pool().slots(1, holder="ann").jobs("bob", 1, **job_ladder(13), Requirements="Top > 0")
    outcome = cycle(pool)
    assert reasons(outcome, "bob")[0].kind == "budget"
    assert outcome.why(outcome.refusals[0].request)[0].kind == "pool_full"


def test_a_figure_that_is_read_by_itself_gets_little_work(steps):
    pool = Pool().slots(1).jobs("bob", 1, **ladder(13), RequestMemory="Top")
    message = "set aside: RequestMemory passes the limit of 2,000 steps for requests"
    assert reasons(cycle(pool), "bob")[0].message == message
    assert pool.queue["bob"][0].ad.number("top", "absent") == "absent"
    assert steps() < 5000


@pytest.mark.parametrize(
    ("owner", "name", "named"),
    [
        (submitters, "job_fault", "job 1.0"),
        (search.Search, "match", "job 1.0"),
        (pool_slots, "slot_fault", "slot slot1@n1"),
    ],
)
def test_a_fault_of_our_own_sets_aside_only_what_met_it(monkeypatch, owner, name, named):
    sound, errors = getattr(owner, name), [ZeroDivisionError("oops")]

    def fails_once(*arguments):
        if errors:
            raise errors.pop()
        return sound(*arguments)

    monkeypatch.setattr(owner, name, fails_once)
    outcome = cycle(Pool().slots(2).jobs("a", 1).jobs("b", 1))
    assert len(outcome.matches) == 1
    cause = "it met a fault in the negotiator: ZeroDivisionError('oops')"
    assert outcome.warnings == [f"{named} is set aside: {cause}"]


def test_an_owner_has_one_budget_under_any_number_of_accounting_names():
    pool = Pool().machine(4).machine(4).machine(4)
    for n in range(1, 21):
        pool.jobs(f"name{n}", 1, **job_ladder(13, n), Requirements="Top < 0", Owner='"bob"')
    outcome = cycle(pool.jobs("ann", 2))
    [(payer, spent)] = outcome.ledger.spending.items()
    assert (won(outcome), payer.partition("@")[0], len(spent.costly)) == ({"ann": 2}, "bob", 20)
    assert spent.steps <= budgets.OVERDRAFT * budgets.budget_for(3)


def test_a_long_list_of_machines_that_jobs_share_is_ordinary():
    pool = Pool()
    for n in range(200):
        pool.slots(1, Machine=f'"node{n}"', Memory=5000 + n)
    avoided = " && ".join(f'TARGET.Machine != "other{n}"' for n in range(150))
    for n in range(50):
        pool.jobs("a", 1, Requirements=f"{avoided} && TARGET.Memory >= Least", Least=n)
    outcome = cycle(pool)
    assert (won(outcome), outcome.ledger.spending) == ({"a": 50}, {})


def test_a_long_pattern_in_a_request_is_ordinary():
    hosts = "|".join(f"node{n}.cluster.example" for n in range(200))
    pool = Pool().machine(4).jobs("a", 1, RequestCpus=f'regexp("{hosts}", "elsewhere") ? 1 : 3')
    assert [match.cost for match in cycle(pool).matches] == [3]


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        (ladder(12) | {"JobPrio": "Top"}, "JobPrio passes the limit"),
        ({"ConcurrencyLimits": f'"{",".join(map(str, range(101)))}"'}, "100 concurrency limits"),
    ],
)
def test_a_job_is_set_aside_by_name_for_what_would_be_dropped_or_dear(attributes, cause):
    outcome = cycle(Pool().slots(2).jobs("a", 1, **attributes).jobs("b", 1))
    assert won(outcome) == {"b": 1}
    assert cause in " ".join(outcome.warnings)
