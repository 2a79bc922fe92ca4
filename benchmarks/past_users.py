"""What 10,000 past users cost `negotiator-daemon` and `condor_negotiator` in a real pool.

    python -m benchmarks.past_users

It needs root. The pool is idle, and no past user has a job.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from tools.real_pool import command_in_new_pool, pool_folder, run, wait_for, write_to_spool

USERS, CYCLES, EDITS = 10_000, 20, 100
#: Our daemon puts off some writes after an edit, and they belong to its cost.
SETTLE_SECONDS = 5
SETTINGS = "DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\nNEGOTIATOR_UPDATE_INTERVAL = 300\n"
NEGOTIATORS = {
    "condor_negotiator": "",
    "negotiator-daemon": f"NEGOTIATOR = {Path(sys.executable).with_name('negotiator-daemon')}\n",
}


def accountant_log() -> Iterator[str]:
    """Yield the lines of a log whose users last ran a job months ago."""
    now = int(time.time())
    yield f"107 1 CreationTimestamp {now}\n101 Accountant. * *\n"
    yield f"103 Accountant. LastUpdateTime {now}\n"
    past = {"Priority": 0.5, "PriorityFactor": 1000.0, "AccumulatedUsage": 1e6}
    past |= {"ResourcesUsed": 0, "BeginUsageTime": now - 10**8, "LastUsageTime": now - 10**7}
    for user in range(USERS):
        yield f"101 Customer.u{user}@example * *\n"
        yield from (f"103 Customer.u{user}@example {name} {past[name]}\n" for name in past)


def cycles() -> int:
    """Return how many cycles have ended."""
    log = pool_folder() / "log/NegotiatorLog"
    return log.read_text().count("Finished Negotiation Cycle") if log.exists() else 0


def measure() -> None:
    """Start the negotiator of the surrounding pool, and print what each task costs it."""
    write_to_spool("Accountantnew.log", accountant_log())
    with (pool_folder() / "extra.config").open("a") as config:
        config.write("DAEMON_LIST = $(DAEMON_LIST) NEGOTIATOR\n")
    run("condor_reconfig")
    wait_for("the first cycles", lambda: cycles() >= 3)
    [daemon] = (each for each in psutil.process_iter() if "negotiator" in _program(each))

    def report(task: str, count: int, work: Callable[[], object], settle: float = 0) -> None:
        cpu, wall = sum(daemon.cpu_times()[:2]), time.monotonic()
        work()
        wall = time.monotonic() - wall
        time.sleep(settle)
        cpu = sum(daemon.cpu_times()[:2]) - cpu
        print(f"  {task:34}{1000 * cpu / count:8.1f} ms of CPU{1000 * wall / count:9.0f} ms wall")

    def set_factors() -> None:
        for user in range(EDITS):
            run("condor_userprio", "-setfactor", f"u{user}@example", "5")

    last = cycles() + CYCLES
    report("an idle cycle", CYCLES, lambda: wait_for("cycles", lambda: cycles() >= last, 300))
    report("-setfactor", EDITS, set_factors, SETTLE_SECONDS)
    report("-negotiator -allusers", 1, lambda: run("condor_userprio", "-negotiator", "-allusers"))


def _program(process: psutil.Process) -> str:
    """Return the names on a command line, which may begin with a loader or an interpreter."""
    return " ".join(Path(word).name for word in process.cmdline())


def main() -> None:
    """Measure each negotiator in a pool of its own."""
    for name, setting in NEGOTIATORS.items():
        print(name, flush=True)
        with command_in_new_pool(SETTINGS + setting, "benchmarks.past_users") as command:
            subprocess.run(command, check=True)


if __name__ == "__main__":
    measure() if "POOL_DIR" in os.environ else main()
