"""`shadow`, beside a scripted negotiator."""

import gc
import json
import os
import signal
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event

import pytest
from click.testing import CliRunner

from negotiator.cli.main import main
from negotiator.expr import ExprTree
from negotiator.htcondor.wire.codes import Code
from negotiator.pools.htcondor import watch
from negotiator.pools.htcondor.readings import Reading
from tests.support.htcondor_negotiator import ScriptedNegotiator
from tests.support.htcondor_ours import ANN
from tests.support.htcondor_peers import Schedd
from tests.support.saved_pools import json_of

BOB = "b.bob@example"
GROUPS = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_a": 2, "GROUP_QUOTA_b": 1}
EQUAL_GROUPS = GROUPS | {"GROUP_QUOTA_a": 1, "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": True}
SURPLUS = GROUPS | {"GROUP_QUOTA_a": 1, "GROUP_ACCEPT_SURPLUS": True}
RUNNING = {"JobStatus": 2, "EnteredCurrentStatus": ExprTree("time()")}
HELD = {"JobStatus": 5, "JobCurrentStartDate": ExprTree("time()")}
MOVED = (0, 0, {"pool_moved": 1})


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


def test_a_saved_cycle_is_replayed_at_its_own_time(shadow, negotiator, collector, schedd):
    for name in list(collector.slots):
        collector.add_slot(name, MyCurrentTime=900, Requirements=ExprTree("time() < 950"))
    schedd.submit(ANN, 4)
    [cycle] = shadow(gives(negotiator, ANN))["differences"]
    assert cycle["counts"] == [{"by": "submitter", "name": ANN, "htcondor": 1, "ours": 0}]
    assert json_of("cycle", cycle["saved"])["matches"][ANN]["count"] == 0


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


def test_a_match_that_hangs_on_a_prioritys_last_bit(shadow, negotiator, collector, schedd):
    """As in a real cycle: Ben takes the whole pie but for a rounding error, which lets Bob in."""
    ben = "b.ben@example"
    collector.add_slot("slot1@n", 2)
    collector.add_slot("held@n", 2, State="Claimed", RemoteUser=ben)
    schedd.submit(ben, 2, cpus=2)
    schedd.submit(BOB, 2)
    negotiator.accounts = {
        ben: {"Priority": 501.2839999999999, "PriorityFactor": 1000, "WeightedResourcesUsed": 4},
        BOB: {"Priority": 501.708, "PriorityFactor": 1000},
    }
    report = shadow(gives(negotiator, ben, BOB), **GROUPS | {"GROUP_QUOTA_b": 4})
    assert results(report) == (1, 0, {})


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


def edits_queue(schedd, **changes):
    """Return a step after which the jobs are as given for each `job_1_0`. None is for gone."""

    def edit():
        jobs = [(ad, f"job_{ad['ClusterId']}_{ad['ProcId']}") for ad in Schedd.queue(schedd)]
        kept = [ad.overlay(new) for ad, name in jobs if (new := changes.get(name, {})) is not None]
        schedd.queue = kept.copy

    return edit


def test_a_new_job_that_the_schedd_started_during_the_cycle(shadow, negotiator, schedd):
    starts = edits_queue(schedd, job_1_0=RUNNING, job_1_1=RUNNING, job_1_2=RUNNING)
    step = in_turn(partial(schedd.submit, ANN, 3), gives(negotiator, ANN, ANN), starts)
    assert results(shadow(step)) == (1, 0, {})


@pytest.mark.parametrize(("after", "expected"), [(HELD, (1, 0, {})), (None, MOVED)])
def test_a_job_that_came_and_failed_at_once(shadow, negotiator, schedd, after, expected):
    schedd.submit(ANN, 1, Requirements=False)
    fails = edits_queue(schedd, job_2_0=after)
    step = in_turn(partial(schedd.submit, ANN, 1), gives(negotiator, ANN), fails)
    assert results(shadow(step)) == expected


def test_a_job_that_was_idle_again_between_two_starts(shadow, negotiator, schedd):
    schedd.submit(ANN, 1)
    schedd.submit(ANN, 1, Requirements=False)
    edits_queue(schedd, job_1_0=RUNNING)()
    assert results(shadow(gives(negotiator, ANN))) == (1, 0, {})


def test_an_old_job_may_come_back_after_a_new_one_came(shadow, negotiator, schedd):
    schedd.submit(ANN, 2)
    schedd.submit(ANN, 1, Requirements=False)
    edits_queue(schedd, job_1_0=None, job_1_1=None)()
    step = in_turn(partial(schedd.submit, ANN, 1), gives(negotiator, ANN), edits_queue(schedd))
    assert results(shadow(step)) == (1, 0, {})


@pytest.mark.parametrize(("updates", "expected"), [(1, (0, 1, {})), (2, MOVED)])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_submitter_ad_that_no_reading_has(shadow, negotiator, schedd, updates, expected, is_new):
    schedd.submit(ANN, 2)
    counts = {"IdleJobs": 1, "WeightedIdleJobs": 1}
    schedd.submit(BOB, 1, Requirements=False)
    schedd.advertised[ANN] = None if is_new else counts | {"UpdateSequenceNumber": 5}
    later = {ANN: counts | {"UpdateSequenceNumber": updates + (0 if is_new else 5)}}
    step = in_turn(gives(negotiator, ANN, ANN), partial(schedd.advertised.update, later))
    assert results(shadow(step, **SURPLUS)) == expected


def test_a_match_shows_that_an_ad_told_of_idle_jobs(shadow, negotiator, schedd):
    schedd.submit(ANN, 1)
    schedd.submit(BOB, 1, Requirements=False)
    schedd.advertised[ANN] = {"IdleJobs": 0}
    assert results(shadow(gives(negotiator, ANN))) == MOVED


def test_a_slot_that_its_holder_claimed_anew(shadow, negotiator, collector, schedd):
    claims = partial(collector.add_slot, State="Claimed")
    collector.slots.clear()
    claims("slot1@n", RemoteUser=ANN, EnteredCurrentState=1)
    collector.add_slot("slot2@n")
    schedd.submit(ANN, 1)
    schedd.submit(BOB, 1, Requirements=False)
    step = in_turn(
        partial(claims, "slot2@n", RemoteUser=BOB),
        gives(negotiator, ANN),
        partial(claims, "slot1@n", RemoteUser=ANN, EnteredCurrentState=2),
    )
    assert results(shadow(step)) == MOVED


def test_too_many_in_one_state_and_too_few_in_another(shadow, negotiator, collector, schedd):
    schedd.submit(ANN, 9)
    schedd.advertised[ANN] = {"IdleJobs": 1, "WeightedIdleJobs": 1}
    step = in_turn(gives(negotiator, ANN, ANN), schedd.advertised.clear)
    assert results(shadow(step, **SURPLUS)) == MOVED


def test_a_slot_may_have_been_given_away_before_a_restart(shadow, negotiator, collector, schedd):
    negotiator.facts["DaemonStartTime"] = 999
    collector.add_slot("slot1@n", LastHeardFrom=999)
    schedd.submit(ANN, 1)
    schedd.submit(ANN, 3, Requirements=False)
    assert results(shadow(gives(negotiator, ANN, ANN))) == MOVED


def test_a_reading_after_one_cycle_is_not_taken_for_before_the_next(
    shadow, negotiator, collector, schedd
):
    schedd.submit(ANN, 1)
    schedd.submit(ANN, 1, Requirements=False)
    third = in_turn(gives(negotiator, ANN), edits_queue(schedd, job_1_0=None))
    serve, pending = collector.serve, []

    def run_while_read(command, channel):
        if command == Code.QUERY_SLOTS and pending:
            pending.pop(0)()
        return serve(command, channel)

    collector.serve = run_while_read
    first = in_turn(negotiator.cycle, lambda: pending.extend([negotiator.cycle, third]))
    assert shadow(first, cycles=3)["differed"] == 0


def test_a_reading_that_outlasts_a_slow_answer_is_not_taken_for_before(
    shadow, negotiator, collector, schedd, monkeypatch
):
    monkeypatch.setattr(watch, "_SILENCE", 0.2)
    collector.slots.clear()
    collector.add_slot("slot1@n", State="Claimed", RemoteUser=BOB)
    schedd.submit(ANN, 1)
    silent, reading, answered = Event(), Event(), Event()
    collector_serves, negotiator_serves = collector.serve, negotiator.serve

    def cycle_while_read(command, channel):
        if command == Code.QUERY_SLOTS and silent.is_set() and not reading.is_set():
            reading.set()
            answered.wait()
            negotiator.cycle()
            collector.add_slot("slot1@n")
        collector_serves(command, channel)

    def answer(*call):
        negotiator_serves(*call)
        if reading.is_set():
            answered.set()

    collector.serve, negotiator.serve = cycle_while_read, answer
    assert results(shadow(in_turn(silent.set, reading.wait))) == (1, 0, {})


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
