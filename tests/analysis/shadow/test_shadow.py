"""`shadow`, beside a scripted negotiator."""

import gc
import json
import os
import signal
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from negotiator.cli.main import main
from negotiator.expr import ExprTree
from negotiator.pools.htcondor import watch
from negotiator.pools.htcondor.readings import Reading
from tests.support.htcondor_negotiator import ScriptedNegotiator
from tests.support.htcondor_ours import ANN
from tests.support.saved_pools import json_of

BOB = "b.bob@example"
GROUPS = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_a": 2, "GROUP_QUOTA_b": 1}
EQUAL_GROUPS = GROUPS | {"GROUP_QUOTA_a": 1, "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": True}


@pytest.fixture
def negotiator(realm, collector, cleanup, monkeypatch):
    monkeypatch.setattr(watch, "_SHORTEST_POLL", 0.001)
    monkeypatch.setattr(watch, "_LONGEST_POLL", 0.001)
    monkeypatch.setattr(watch, "_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(watch, "_SILENCE", 60)
    for number in range(1, 5):
        collector.add_slot(f"slot{number}@n")
    return cleanup.enter_context(closing(ScriptedNegotiator(realm.configuration(), collector)))


@pytest.fixture
def shadow(realm, collector, negotiator, tmp_path):
    """Run the command over some steps. A quiet cycle follows, by which their jobs have started."""

    def run(*steps, options=("--json",), cycles=None, names_config=True, **knobs):
        config = tmp_path / "condor_config"
        config.write_text("".join(f"{k} = {v}\n" for k, v in (realm.knobs | knobs).items()))
        negotiator.steps = [*steps, negotiator.cycle]
        words = ["shadow", "--pool", collector.address.endpoint]
        words += ["--config", config] * names_config
        words += ["--save", tmp_path / "saved", "--cycles", cycles or len(steps), "--for", "2m"]
        result = CliRunner().invoke(
            main, list(map(str, [*words, *options])), catch_exceptions=False
        )
        run.errors = result.stderr
        return json.loads(result.stdout) if "--json" in options else result

    return run


def gives(negotiator, *winners, **statistics):
    matches = {f"slot{number}@n": name for number, name in enumerate(winners, start=1)}
    return partial(negotiator.cycle, matches, **statistics)


def in_turn(*actions):
    return lambda: [action() for action in actions]


def results(report):
    causes = {cause: n for cause, n in report["not_comparable_because"].items() if n}
    return report["agreed"], report["differed"], causes


def test_the_same_matches_agree_whichever_slots_they_took(shadow, negotiator, schedd):
    schedd.submit(ANN, 5)
    schedd.submit(BOB, 5)
    report = shadow(gives(negotiator, BOB, ANN, ANN), **GROUPS)
    assert (results(report), report["agreed_matches"], report["agreed_idle"]) == ((1, 0, {}), 3, 0)
    assert all("Projection" in query for query in schedd.queries)


@pytest.mark.parametrize("quota", [1, 3])
def test_a_wrong_policy_differs_and_cycle_replays_what_is_saved(shadow, negotiator, schedd, quota):
    schedd.submit(ANN, 5)
    schedd.submit(BOB, 5)
    schedd.submit("b.unheard@example", 5)
    schedd.advertised["b.unheard@example"] = {"IdleJobs": 0, "WeightedIdleJobs": 0}
    negotiator.knobs |= GROUPS
    report = shadow(gives(negotiator, ANN, ANN, BOB), **GROUPS | {"GROUP_QUOTA_a": quota})
    assert f"GROUP_QUOTA_a: 2 -> {quota}" in shadow.errors
    [cycle] = report["differences"]
    assert cycle["counts"] == [
        {"by": by, "name": name, "htcondor": 2, "ours": quota}
        for by, name in [("group", "a"), ("submitter", ANN)]
    ]
    groups = json_of("cycle", cycle["saved"])["groups"]
    assert (groups["a"]["matches"]["count"], groups["b"]["requested"]) == (quota, 5)
    saved = Path(cycle["saved"])
    assert len(json.loads((saved / "htcondor.json").read_text())["matches"]) == 3
    assert not any("secret" in path.read_text() for path in saved.iterdir())


def test_elsewhere_it_takes_the_negotiators_own_settings(
    shadow, negotiator, schedd, monkeypatch, tmp_path
):
    schedd.submit(ANN, 5)
    negotiator.knobs |= GROUPS | {"FULL_HOSTNAME": "far.example"}
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))
    assert results(shadow(gives(negotiator, ANN, ANN), names_config=False)) == (1, 0, {})


def test_only_the_latest_differences_stay_on_disk(shadow, negotiator, schedd, tmp_path):
    schedd.submit(ANN, 1)
    (tmp_path / "saved/mine").mkdir(parents=True)
    report = shadow(*[negotiator.cycle] * 3, options=["--json", "--keep", 2])
    kept = {Path(cycle["saved"]).name for cycle in report["differences"]}
    assert (report["differed"], len(kept)) == (3, 2)
    assert {path.name for path in (tmp_path / "saved").iterdir()} == {"mine", *kept}


def test_a_folder_that_cannot_be_written_loses_no_report(shadow, negotiator, schedd, tmp_path):
    schedd.submit(ANN, 1)
    (tmp_path / "file").touch()
    report = shadow(negotiator.cycle, options=["--json", "--save", tmp_path / "file/below"])
    assert (report["differed"], report["differences"][0]["saved"]) == (1, None)
    assert "cannot save the cycle" in shadow.errors


def test_idle_cycles_are_called_so_and_cost_no_schedd_anything(shadow, negotiator, schedd):
    text = shadow(negotiator.cycle, negotiator.cycle, options=[]).stdout
    assert "2 cycles: 2 agreed, 0 differed, 0 not comparable." in text
    assert "None of those that agreed made a match" in text
    assert (schedd.queries, negotiator.asked_about) == ([], [])


@pytest.mark.parametrize("winner", [ANN, BOB])
@pytest.mark.parametrize("knobs", [{}, EQUAL_GROUPS], ids=["submitters", "groups"])
def test_a_tie_may_fall_either_way(shadow, negotiator, collector, schedd, winner, knobs):
    collector.slots = {"slot1@n": collector.slots["slot1@n"]}
    schedd.submit(ANN, 1)
    schedd.submit(BOB, 1)
    assert results(shadow(gives(negotiator, winner), **knobs)) == (1, 0, {})


def test_a_tie_among_many_falls_as_htcondor_had_it(shadow, negotiator, collector, schedd):
    collector.slots = {"slot1@n": collector.slots["slot1@n"]}
    for number in range(30):
        schedd.submit(f"user{number}@example", 1)
    assert results(shadow(gives(negotiator, "user17@example"))) == (1, 0, {})


def test_ties_do_not_hide_a_count_that_is_wrong_however_they_fall(shadow, negotiator, schedd):
    for name in ("a.amy@example", ANN, "a.art@example", BOB):
        schedd.submit(name, 4)
    step = gives(negotiator, ANN, BOB, BOB, BOB)
    assert results(shadow(step, **GROUPS | {"GROUP_QUOTA_b": 2})) == (0, 1, {})


def test_jobs_that_arrive_just_before_or_after_the_cycle(shadow, negotiator, schedd):
    before = in_turn(partial(schedd.submit, ANN, 2), gives(negotiator, ANN, ANN))
    after = in_turn(gives(negotiator, ANN, ANN), partial(schedd.submit, BOB, 2))
    assert results(shadow(before, after)) == (2, 0, {})


def test_a_wrong_policy_shows_though_the_jobs_came_just_then(shadow, negotiator, schedd):
    step = in_turn(partial(schedd.submit, ANN, 3), gives(negotiator, ANN, ANN, ANN))
    assert results(shadow(step, **GROUPS)) == (0, 1, {})


@pytest.mark.parametrize("is_seen", [True, False])
def test_the_accounts_tell_whether_a_claim_had_ended(
    shadow, negotiator, collector, schedd, is_seen
):
    for number in range(1, 5):
        collector.add_slot(f"slot{number}@n", State="Claimed", RemoteUser=BOB)
    schedd.submit(ANN, 3)
    ends = partial(collector.add_slot, "slot1@n")
    step = in_turn(ends, negotiator.cycle) if is_seen else in_turn(negotiator.cycle, ends)
    assert results(shadow(step)) == ((0, 1, {}) if is_seen else (1, 0, {}))


def test_a_slot_that_was_free_only_between_two_readings(shadow, negotiator, collector, schedd):
    for number in range(1, 5):
        collector.add_slot(f"slot{number}@n", State="Claimed", RemoteUser=BOB)
    schedd.submit(ANN, 3)
    ends = partial(collector.add_slot, "slot1@n")
    starts = partial(collector.add_slot, "slot1@n", State="Claimed", RemoteUser=ANN)
    report = shadow(in_turn(ends, gives(negotiator, ANN), starts))
    assert results(report) == (0, 0, {"pool_moved": 1})


def test_a_preemption_that_we_would_not_make_differs(shadow, negotiator, collector, schedd):
    for number in range(1, 5):
        collector.add_slot(f"slot{number}@n", State="Claimed", RemoteUser=BOB)
    schedd.submit(ANN, 3)
    [cycle] = shadow(gives(negotiator, ANN))["differences"]
    assert {"by": "preempted", "name": BOB, "htcondor": 1, "ours": 0} in cycle["counts"]


@pytest.mark.parametrize(("started", "differed"), [("1.0", 0), ("4.0", 1)])
def test_another_kind_of_job_differs(shadow, negotiator, collector, schedd, started, differed):
    collector.slots = {"slot1@n": collector.slots["slot1@n"]}
    schedd.submit(ANN, 3)
    schedd.submit(ANN, 3, RequestMemory=2, ClusterId=4)
    rest = [job for job in schedd.queue() if f"{job['ClusterId']}.{job['ProcId']}" != started]

    def start():
        collector.add_slot("slot1@n", State="Claimed", RemoteUser=ANN, JobId=started)
        schedd.queue = rest.copy

    report = shadow(in_turn(gives(negotiator, ANN), start))
    kind = {"by": "kind", "name": f"{ANN} like 1.0", "htcondor": 0, "ours": 1}
    assert [cycle["counts"] for cycle in report["differences"]] == [[kind]] * differed
    assert report["agreed"] == 1 - differed


def test_a_slot_that_is_matched_again_runs_the_first_job(shadow, negotiator, collector, schedd):
    collector.slots = {"slot1@n": collector.slots["slot1@n"]}
    schedd.submit(ANN, 3)
    rest = list(schedd.queue())[1:]
    starts = partial(setattr, schedd, "queue", rest.copy)
    shows = partial(collector.add_slot, "slot1@n", State="Claimed", RemoteUser=ANN, JobId="1.0")
    first, again = in_turn(gives(negotiator, ANN), starts), in_turn(gives(negotiator, ANN), shows)
    assert results(shadow(first, again)) == (2, 0, {})


def test_a_job_may_be_offered_twice_if_a_slot_is_matched_again(shadow, negotiator, schedd):
    schedd.submit(ANN, 1)
    schedd.submit(ANN, 3, Requirements=False)
    report = shadow(gives(negotiator, ANN), gives(negotiator, ANN, ANN))
    assert results(report) == (1, 0, {"pool_moved": 1})


def test_what_strict_would_have_done(shadow, negotiator, collector, schedd):
    collector.slots.clear()
    collector.add_slot("slot1@n", 4, PartitionableSlot=True, SlotWeight=ExprTree("Cpus"))
    schedd.submit(ANN, 3)
    assert shadow(gives(negotiator, ANN))["strict"] == {
        "differed": 1,
        "counts": [{"by": "submitter", "name": ANN, "htcondor": 1, "strict": 3}],
    }


def test_cycles_that_cannot_be_judged_say_why(shadow, negotiator, schedd):
    schedd.submit(ANN, 3)
    report = shadow(
        gives(negotiator, SubmittersFailed=ANN),
        in_turn(negotiator.cycle, negotiator.cycle),
        in_turn(negotiator.cycle, partial(setattr, schedd, "serve", lambda *_: None)),
        cycles=4,
    )
    assert results(report) == (0, 0, {"negotiator_gave_up": 1, "missed": 2, "schedd_unread": 1})
    assert "cannot read schedd submit.example: the peer hung up" in shadow.errors


def test_it_outlasts_a_collector_that_is_away_and_a_restart(shadow, negotiator, collector):
    def fail_thrice():
        failures, serve = iter(range(3)), collector.serve
        collector.serve = lambda *call: next(failures, None) is None and serve(*call)

    def restart():
        negotiator.facts["DaemonStartTime"], negotiator.cycles = 5, []

    away = in_turn(negotiator.cycle, fail_thrice)
    report = shadow(negotiator.cycle, away, restart, negotiator.cycle, negotiator.cycle, cycles=4)
    assert (report["cycles"], report["differed"]) == (4, 0)
    assert report["agreed"] >= 2
    assert shadow.errors.count("the peer hung up; trying again") == 1


def test_as_a_program_it_keeps_no_past_cycles(realm, collector, negotiator, monkeypatch):
    alive = []

    def count_readings():
        assert gc.isenabled()
        gc.collect()
        alive.append(sum(type(each) is Reading for each in gc.get_objects()))

    negotiator.steps = [*[negotiator.cycle] * 8, count_readings, negotiator.cycle]
    words = ["shadow", "--pool", collector.address.endpoint, "--cycles", "9", "--for", "2m"]
    monkeypatch.setattr(sys, "argv", ["negotiator", *words])
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    for name, text in realm.knobs.items():
        monkeypatch.setenv(f"_CONDOR_{name}", text)
    main(standalone_mode=False)
    assert 0 < alive[0] <= 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_report(shadow, negotiator, number):
    report = shadow(negotiator.cycle, partial(os.kill, os.getpid(), number), cycles=9)
    assert report["agreed"] == 1


def test_a_pool_that_cannot_be_watched_is_an_error_at_once(shadow, negotiator, collector):
    negotiator.facts["NegotiatorRules"] = "htcondor"
    assert "is negotiator-daemon" in shadow(negotiator.cycle, options=[]).stderr
    collector.negotiators.clear()
    result = shadow(negotiator.cycle, options=[])
    assert (result.exit_code, result.stderr) == (1, "Error: the pool has no negotiator\n")
