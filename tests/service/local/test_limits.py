"""Commands that pass their time or their memory."""

import sys

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import eventually

HUNGRY = "import time; held = b'1' * (60 << 20); time.sleep(86400)"
#: Maps a file, and shares its own memory with three children. It owns 40 MiB, and has 260 resident.
FRUGAL = """
import mmap, os, time
with open("data", "w+b") as file:
    file.truncate(100 << 20)
    data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sum(data[n] for n in range(0, len(data), 4096))
shared = b"1" * (40 << 20)
os.fork(), os.fork()
time.sleep(86400)
"""


def test_a_command_that_passes_a_limit_fails_and_says_why_everywhere(pool):
    pool.start("NUM_CPUS = 2")
    pool.run("submit", "--time", "1s", "--", "trap 'exit 0' TERM; echo up; sleep 1d & wait")
    pool.run("submit", "--mem", "30M", "--", sys.executable, "-c", HUNGRY)
    pool.run("submit", "--after", 1, "--", "true")
    late = "The job passed its time limit of 1 seconds"
    assert pool.run("wait", 1, status=124).stderr == f"Job 1.0 failed: {late}\n"
    assert "more than the 30 it asked for" in pool.run("wait", "2.0", status=137).stderr
    assert pool.run("logs", 1).stdout == f"up\nnegotiator: {late}\n"
    endings = pool.run("history", 1, 2, "-af:j", "JobStatus", "LimitExceeded", "ExitSignal")
    assert sorted(endings.stdout.splitlines()) == ["1.0 4 time 15", "2.0 4 memory 9"]
    pool.reaches("3.0", JobStatus.HELD)
    pool.run("rm", 3)
    pool.run("wait")
    pool.run("rerun", 1, "--failed")
    assert "LimitExceeded" not in pool.reaches("4.0", JobStatus.RUNNING)


def test_mapped_files_are_no_memory_and_shared_pages_count_once(pool):
    pool.start()
    pool.run("submit", "--mem", "80M", "--", sys.executable, "-c", FRUGAL)
    job = eventually(lambda: (ad := pool.job("1.0")).number("MemoryUsage", 0) >= 40 and ad)
    assert job["MemoryUsage"] < 80
    assert job["JobStatus"] == JobStatus.RUNNING
