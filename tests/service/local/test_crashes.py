"""What the pool does when its service is killed, its machine restarts or its disk fills."""

import os
import random
import resource
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress

import psutil
import pytest

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus
from negotiator.pools import clock
from negotiator.pools.local.runfiles import Report, write_report
from negotiator.submit.submission import Cluster, literal
from tests.support.local_pools import eventually, is_alive

GATED = "echo $$ $PPID >> pids; while [ ! -e go ]; do sleep 0.05; done; exit 7"


def submit_until_refused(pool, acknowledged):
    script = "echo $NEGOTIATOR_JOB_ID >> ran; sleep 0.0$NEGOTIATOR_JOB_INDEX; exit 5"
    values = {"Cmd": "/bin/sh", "Arguments": f"-c '{script}'", "Iwd": str(pool.folder)}
    ad = {name: literal(value) for name, value in values.items()} | {"Requirements": "true"}
    with suppress(NegotiatorError):
        for _ in range(15):
            number = pool.client.new_cluster()
            pool.client.submit([Cluster(number, ad, [{}] * 3)])
            acknowledged += [f"{number}.{proc}" for proc in range(3)]


def test_kill_9_at_random_moments_loses_no_job_and_runs_none_twice(pool):
    chance, acknowledged = random.Random(3), []
    pool.configure("NUM_CPUS = 8")
    for _ in range(int(os.environ.get("NEGOTIATOR_TEST_KILLS", 6))):
        pool.start(own_process=True)
        killer = threading.Timer(chance.uniform(0, 0.2), os.kill, [pool.pid, signal.SIGKILL])
        killer.start()
        submit_until_refused(pool, acknowledged)
        killer.join()
        pool.stop()
    pool.start()
    submit_until_refused(pool, acknowledged)
    pool.finish()
    done = {f"{ad['ClusterId']}.{ad['ProcId']}": ad["ExitCode"] for ad in pool.client.history()}
    assert sorted(pool.lines("ran")) == sorted(done)
    assert set(acknowledged) <= done.keys()
    assert set(done.values()) == {5}
    assert pool.service.store.rows("PRAGMA integrity_check") == [("ok",)]


def test_a_job_that_ends_while_the_service_is_dead_is_collected_and_charged_for_its_time(pool):
    pool.start("NUM_CPUS = 2", own_process=True)
    pool.script(GATED)
    pool.sleepers(1, '+AccountingGroup = "other"')
    pool.run("reschedule")
    _, supervisor = map(int, pool.lines("pids")[0].split())
    pool.stop()
    (pool.folder / "go").touch()
    eventually(lambda: not is_alive(supervisor))
    pool.start()
    ad = pool.job("1.0")
    assert (ad["JobStatus"], ad["ExitCode"], ad["NumJobStarts"]) == (4, 7, 1)
    charged = pool.account(ad["Owner"])["WeightedAccumulatedUsage"]
    assert charged == pytest.approx(ad["RemoteWallClockTime"], abs=0.002)
    assert (pool.running(), pool.job("2.0")["NumJobStarts"]) == (["2.0"], 1)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM], ids=["power cut", "shutdown"])
def test_after_a_reboot_running_jobs_go_back_to_the_queue(pool, blow, monkeypatch):
    pool.start("NUM_CPUS = 1")
    pool.script(GATED)
    job, supervisor = map(int, pool.lines("pids")[0].split())
    pool.stop()
    for pid in (supervisor, job):
        with suppress(ProcessLookupError):
            os.kill(pid, blow)
    eventually(lambda: not is_alive(job) and not is_alive(supervisor))
    monkeypatch.setattr(clock, "boot_id", lambda: "the next boot")
    # It looks like the job in every way that outlives a reboot.
    with subprocess.Popen([pool.folder / "script0.sh"], start_new_session=True) as stranger:
        pool.lines("pids", 2)
        pool.start()
        pool.lines("pids", 3)
        (pool.folder / "go").touch()
        pool.finish()
        assert stranger.wait() == 7
    assert (pool.job("1.0")["ExitCode"], pool.job("1.0")["JobRunCount"]) == (7, 2)


def test_a_job_that_another_machine_started_is_not_run_twice(pool, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(clock, "boot_id", lambda: "the boot of another machine")
        elsewhere.setattr(clock, "gethostname", lambda: "login2")
        pool.start("NUM_CPUS = 1")
        pool.script(GATED)
        job, supervisor = map(int, pool.lines("pids")[0].split())
        pool.stop()
    # Through a shared folder, a supervisor that lives elsewhere looks like a dead one.
    for pid in (supervisor, job):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(job) and not is_alive(supervisor))
    pool.start()
    pool.run("reschedule")
    ad = pool.job("1.0")
    assert (ad["JobStatus"], ad["JobRunCount"]) == (JobStatus.HELD, 1)
    assert "started on login2, and may still be running there" in ad["HoldReason"]


@pytest.mark.parametrize("service_dies", [False, True])
@pytest.mark.parametrize("hiding", ["", "env -i", "setsid env -i"])
def test_a_job_whose_supervisor_is_lost_is_ended_and_held(pool, hiding, service_dies):
    pool.start("NUM_CPUS = 2")
    pool.script(f"({hiding} /bin/sh -c 'echo $$ >> child; exec /bin/sleep 1d' &); {GATED}")
    job, supervisor = map(int, pool.lines("pids")[0].split())
    child = int(pool.lines("child")[0])
    if service_dies:
        pool.stop()
    else:
        psutil.Process(supervisor).parent().kill()
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not is_alive(supervisor))
    if service_dies:
        pool.start()

    assert "supervisor was lost" in pool.reaches("1.0", JobStatus.HELD)["HoldReason"]
    eventually(lambda: not is_alive(job) and not is_alive(child))
    pool.run("reschedule")
    assert len(pool.lines("pids")) == 1
    (pool.folder / "go").touch()
    pool.run("release", 1)
    assert pool.reaches("1.0", JobStatus.COMPLETED)["NumJobStarts"] == 2


def test_a_run_counts_and_keeps_its_log_if_its_supervisor_is_lost_before_it_can_say_so(pool):
    pool.start("NUM_CPUS = 2").run("submit", "-o", "out", "--", f"echo run; {GATED}")
    supervisor = int(pool.lines("pids")[0].split()[1])
    os.kill(supervisor, signal.SIGSTOP)
    eventually(lambda: psutil.Process(supervisor).status() == psutil.STATUS_STOPPED)
    [record] = pool.home.runs.glob("*.record")
    with record.open("r+b") as file:
        write_report(file.fileno(), Report(started=False, elapsed=0.01))
    os.kill(supervisor, signal.SIGKILL)
    assert pool.reaches("1.0", JobStatus.HELD)["NumJobStarts"] == 1
    (pool.folder / "go").touch()
    pool.run("release", 1)
    pool.finish()
    assert pool.lines("out") == ["run", "run"]


def test_no_script_goes_on_to_its_next_line_while_a_lost_job_is_ended(pool):
    step = "(sh -c 'echo >> ready; exec sleep 1d'; echo > next) &"
    pool.start("NUM_CPUS = 2").script(f"for n in $(seq 40); do {step} done; {GATED}")
    job, supervisor = map(int, pool.lines("pids")[0].split())
    pool.lines("ready", 40)
    others = [each.pid for each in psutil.Process(job).children(recursive=True)]
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, others)))
    assert not (pool.folder / "next").exists()


def test_a_job_whose_supervisor_is_told_to_end_by_a_stranger_is_held(pool):
    pool.start("NUM_CPUS = 2").script(GATED)
    os.kill(int(pool.lines("pids")[0].split()[1]), signal.SIGTERM)
    assert pool.reaches("1.0", JobStatus.HELD)["NumJobStarts"] == 1


def test_the_log_of_a_lost_run_is_told_from_later_jobs(pool):
    pool.start("NUM_CPUS = 2").run("submit", "-o", "out", "--", f"echo lost; {GATED}")
    supervisor = int(pool.lines("pids")[0].split()[1])
    pool.run("reschedule")
    os.kill(supervisor, signal.SIGKILL)
    pool.reaches("1.0", JobStatus.HELD)
    assert pool.run("logs", 1).stdout.startswith("lost\n")
    pool.run("submit", "-o", "out", "--", "echo another")
    pool.run("wait", 2)
    assert "written over" in pool.run("logs", 1, status=1).stderr


def test_a_job_whose_run_files_are_deleted_completes_once_and_others_follow(pool):
    pool.start("NUM_CPUS = 1")
    pool.script(GATED, count=2)
    pool.lines("pids")
    shutil.rmtree(pool.home.runs)
    (pool.folder / "go").touch()
    pool.finish()
    assert [ad["ExitCode"] for ad in pool.client.history()] == [7, 7]
    assert len(pool.lines("pids")) == 2


def test_a_job_whose_run_files_are_deleted_while_the_service_is_down_is_held(pool):
    pool.start("NUM_CPUS = 2")
    pool.script(GATED)
    job = int(pool.lines("pids")[0].split()[0])
    pool.stop()
    shutil.rmtree(pool.home.runs)
    pool.start()
    assert pool.job("1.0")["JobStatus"] == JobStatus.HELD
    eventually(lambda: not is_alive(job))


def test_a_service_whose_home_is_deleted_stops_and_spares_its_successor(pool):
    old = pool.start("NUM_CPUS = 1", own_process=True).pid
    os.kill(old, signal.SIGSTOP)
    shutil.rmtree(pool.home.folder)
    pool.start()
    os.kill(old, signal.SIGCONT)
    eventually(lambda: not is_alive(old))
    pool.run("submit", "--", "true")
    pool.run("wait")


def test_a_full_disk_gives_refusals_and_no_damage(pool):
    pool.start("NUM_CPUS = 1", own_process=True)
    pool.script(GATED, count=2)
    job = int(pool.lines("pids")[0].split()[0])
    room = resource.prlimit(pool.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pool.pid, resource.RLIMIT_FSIZE, (0, room[1]))

    refusal = pool.run("submit", "--", "true", status=1).stderr
    assert "nothing was changed" in refusal
    pool.run("rm", "1.1", status=1)
    pool.run("userprio", "-setfactor", "someone", 5, status=1)
    (pool.folder / "go").touch()
    eventually(lambda: not is_alive(job))
    pool.run("reschedule")
    assert [ad["JobStatus"] for ad in pool.client.jobs()] == [2, 1]
    owner = pool.job("1.0")["Owner"]
    eventually(lambda: pool.account(owner)["ResourcesUsed"] == 0)
    time.sleep(1)

    resource.prlimit(pool.pid, resource.RLIMIT_FSIZE, room)
    pool.finish()
    assert [ad["ExitCode"] for ad in pool.client.history()] == [7, 7]
    assert len(pool.lines("pids")) == 2
    ran = sum(ad["RemoteWallClockTime"] for ad in pool.client.history())
    assert pool.account(owner)["WeightedAccumulatedUsage"] == pytest.approx(ran, abs=0.9)
    assert not any("someone" in ad["Name"] for ad in pool.client.accounting())
