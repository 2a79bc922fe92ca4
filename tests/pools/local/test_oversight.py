"""One job cannot spoil the machine: its memory, its cores and its GPUs."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from negotiator.model.jobs import JobStatus
from negotiator.pools.local.memory_gauge import MemoryGauge
from negotiator.pools.local.memory_pressure import MemoryUse, first_to_go
from negotiator.service.local import home
from tests.support.local_pools import eventually


def hog(pool, mebibytes, *flags):
    code = f"import time; held = b'1' * ({mebibytes} << 20); time.sleep(86400)"
    pool.run("submit", *flags, "--", sys.executable, "-c", code)


def free_memory(pool):
    return pool.client.slots()[0]["Memory"]


def test_memory_in_use_is_not_offered_and_the_job_furthest_over_goes_first(pool):
    pool.start("NUM_CPUS = 4\nMEMORY = 150")
    hog(pool, 60)
    eventually(lambda: free_memory(pool) <= 90)
    pool.run("submit", "--mem", "100M", "--", "sleep", "1d")
    pool.run("reschedule")
    assert "it needs 100 MB memory with" in pool.run("why", 2).stdout
    pool.run("hold", 2)
    hog(pool, 100, "-l", "mem=70mb")
    assert "the 150 MiB that the pool offers" in pool.run("wait", 1, status=137).stderr
    eventually(lambda: 0 < free_memory(pool) <= 50)
    assert pool.running() == ["3.0"]


def test_no_job_starts_while_more_memory_is_used_or_promised_than_there_is(pool):
    pool.start("NUM_CPUS = 3\nMEMORY = 100")
    pool.run("submit", "--mem", "90M", "--", "sleep", "1d")
    hog(pool, 30)
    eventually(lambda: free_memory(pool) == 0)
    pool.run("submit", "--", "true")
    pool.run("reschedule")
    assert "MB of its 100" in pool.run("why", 3).stdout
    pool.run("rm", 2)
    pool.reaches("3.0", JobStatus.COMPLETED)


def test_jobs_that_ask_for_no_memory_cannot_starve_one_that_lacks_it(pool):
    pool.start("NUM_CPUS = 4\nMEMORY = 100")
    hog(pool, 30, "--user", "ann")
    eventually(lambda: free_memory(pool) <= 70)
    pool.run("submit", "--user", "bob", "--mem", "90M", "--", "sleep", "1d")
    hog(pool, 30, "--user", "ann")
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    assert "reservation" in pool.run("why", 3).stdout
    pool.run("rm", 1)
    pool.reaches("2.0", JobStatus.RUNNING)


@pytest.mark.parametrize(
    ("available", "excess", "victim"), [(100, 5000, "over"), (9000, 5000, None), (100, 50, None)]
)
def test_a_machine_that_is_short_ends_a_job_only_if_jobs_are_the_cause(
    monkeypatch, available, excess, victim
):
    machine = SimpleNamespace(total=64 << 30, available=available << 20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    uses = [MemoryUse("large", 30000, 30000), MemoryUse("over", 1000 + excess, 1000)]
    assert (first_to_go(uses, offered=64000) or [None])[0] == victim


def test_no_job_is_ended_for_more_memory_than_the_machine_has_in_use(monkeypatch):
    machine = SimpleNamespace(total=64 << 30, available=20 << 30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    assert first_to_go([MemoryUse(name, 40000, 0) for name in "ab"], offered=64000) is None


@pytest.fixture
def python():
    """Start a Python program, wait for its first line, and kill it and its children afterwards."""

    def start(code, *files):
        words = [sys.executable, "-c", code]
        child = subprocess.Popen(words, stdout=subprocess.PIPE, pass_fds=files, process_group=0)
        cleanup.enter_context(child)
        cleanup.callback(os.killpg, child.pid, 9)
        child.stdout.readline()
        return psutil.Process(child.pid)

    with ExitStack() as cleanup:
        yield start


def mebibytes_of(*processes):
    return MemoryGauge(limit=1 << 30).read(processes) >> 10


def test_jobs_that_map_the_same_shared_memory_divide_it(python):
    with open(os.memfd_create("data"), "wb") as data:  # noqa: PTH123
        data.write(bytes(64 << 20))
        code = f"import mmap, time; m = mmap.mmap({data.fileno()}, 0); m.find(b'1')"
        jobs = [python(f"{code}; print(flush=True); time.sleep(999)", data.fileno()) for _ in "ab"]
    assert all(32 <= mebibytes_of(job) < 64 for job in jobs)


def test_pages_that_a_job_has_given_back_do_not_take_it_over_its_limit(python):
    used = "m = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE); m.write(bytes(len(m)))"
    job = python(
        f"import mmap, time; {used}; m.madvise(mmap.MADV_FREE); print(flush=True); time.sleep(999)"
    )
    assert 0 < MemoryGauge(limit=32 << 10).read([job]) < 32 << 10


def test_a_job_that_is_starting_a_program_is_not_counted_twice(python, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    waits = f"[(os.POSIX_SPAWN_OPEN, 0, '{pipe}', os.O_RDONLY, 0)]"
    spawn = f"os.posix_spawn('/bin/true', ['true'], {{}}, file_actions={waits})"
    job = python(f"import os; held = b'1' * (64 << 20); print(flush=True); {spawn}")
    eventually(lambda: [each for each in job.children() if each.status() == "sleeping"])
    assert 64 <= mebibytes_of(job, *job.children()) < 128


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_jobs_of_the_shared_pool_have_cores_of_their_own_even_after_a_restart(pool, monkeypatch):
    def cores_of_a_new_job(name):
        pool.run("submit", "--", f"echo $$ > {name}; exec sleep 1d")
        pid = int(pool.lines(name)[0])
        own, its = (int(Path(f"/proc/{n}/oom_score_adj").read_text()) for n in ("self", pid))
        assert its == max(own, 1000)
        return os.sched_getaffinity(pid)

    every = sorted(os.sched_getaffinity(0))
    monkeypatch.setattr(home, "SHARED_HOME", pool.home.folder)
    pool.start("NUM_CPUS = 2")
    assert cores_of_a_new_job("first") == {every[0]}
    pool.stop()
    pool.start()
    assert cores_of_a_new_job("second") == {every[1]}
    pool.run("rm", 1)
    assert cores_of_a_new_job("third") == {every[0]}
    pool.run("rm", 2)
    pool.run("wait", 2)
    pool.run("hold", 3)
    pool.configure(f"NUM_CPUS = {len(every) + 1}")
    pool.run("reconfig")
    assert cores_of_a_new_job("fourth") == set(every)


def test_a_job_on_a_gpu_that_is_not_its_own_is_named_and_ended(pool, gpus):
    pool.start("NUM_CPUS = 2")
    pool.run("submit", "--gpus", 1, "--", "echo $$ > owner; exec sleep 1d")
    pool.run("submit", "--", "(setsid sh -c 'echo $$ > intruder; exec sleep 1d' &); sleep 1d")
    owner, intruder = (int(pool.lines(name)[0]) for name in ("owner", "intruder"))
    gpus.change(0, pids=[owner, intruder, os.getpid()], load=50)
    said = pool.run("wait", 2, status=1).stderr
    assert f"was not given {gpus.ids[0]}, and its process {intruder} (" in said
    assert not psutil.pid_exists(intruder)
    assert "Job 2.0 of " in pool.home.log.read_text()
    assert pool.running() == ["1.0"]
    assert 0 < pool.job("1.0")["GPUsAverageUsage"] <= 0.5
