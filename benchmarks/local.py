"""Times the pool of one machine beside a one-host HTCondor with the same cores.

    python benchmarks/local.py [--jobs 1000] [--backlog 100000] [--without-htcondor]

Both get the same submit files, and each measurement has a fresh pool. Times are by the clock on
the wall, and include starting the commands. HTCondor needs root, and runs with the short
intervals of `tools/with-htcondor-pool`, which favour it over its defaults.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import psutil

from negotiator.service.local.client import Client
from negotiator.submit.context import SubmitContext, own_name
from negotiator.submit.submit_file import from_submit_file

WITH_POOL = Path(__file__).resolve().parent.parent / "tools" / "with-htcondor-pool"
CORES = len(os.sched_getaffinity(0))
STARTS = 5
#: Long enough for a pool to have nothing left to do about the last job.
REST_SECONDS = 3

Figures = dict[str, float]


class Pool(Protocol):
    """What the measurements need of a pool, whether it is ours or HTCondor's."""

    folder: Path

    def run(self, tool: str, *words: str, stdin: str = "") -> str:
        """Run `submit`, `q`, `wait` or `history`."""

    def timed_submit(self, description: str) -> float:
        """Submit jobs, and return the last moment known to be before they reached the pool."""

    def queue_process(self) -> psutil.Process:
        """Return the process that holds the queue."""


class Ours:
    """Our one-machine pool, with its home inside `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._home = folder, folder / "home"

    def run(self, tool: str, *words: str, stdin: str = "") -> str:
        """Run a subcommand of `negotiator`, and return what it prints."""
        command = [sys.executable, "-m", "negotiator", tool, *words]
        environ = {**os.environ, "NEGOTIATOR_HOME": str(self._home)}
        return subprocess.check_output(
            command, input=stdin, text=True, cwd=self.folder, env=environ
        )

    def connect(self) -> Client:
        """Open a connection to the running service."""
        return Client.connect(self._home)

    def timed_submit(self, description: str) -> float:
        """Submit jobs through the client, and return the moment just before they were sent."""
        with self.connect() as client:
            context = SubmitContext(own_name(), self.folder, new_cluster=client.new_cluster)
            clusters = from_submit_file(description, "job", context).clusters
            moment = time.time()
            client.submit(clusters)
        return moment

    def queue_process(self) -> psutil.Process:
        """Return the service's process."""
        with self.connect() as client:
            return psutil.Process(client.info()["pid"])


class HTCondor:
    """The pool of the surrounding `with-htcondor-pool`, once its slots have appeared."""

    def __init__(self) -> None:
        self.folder = Path(os.environ["POOL_DIR"], "work")
        while not self.run("status", "-af", "Name").strip():
            time.sleep(0.5)

    def run(self, tool: str, *words: str, stdin: str = "") -> str:
        """Run `condor_<tool>` as an ordinary user, and return what it prints."""
        return subprocess.check_output(
            ["as-user", f"condor_{tool}", *words], input=stdin, text=True
        )

    def timed_submit(self, description: str) -> float:
        """Run `condor_submit`, and return the moment just before it started."""
        moment = time.time()
        self.run("submit", stdin=description)
        return moment

    def queue_process(self) -> psutil.Process:
        """Return the schedd's process."""
        processes = psutil.process_iter()
        return next(each for each in processes if "condor_schedd" in " ".join(each.cmdline()))


@contextmanager
def our_pool() -> Iterator[Ours]:
    """Start our pool in a temporary folder, and stop it and its jobs afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        pool = Ours(Path(folder))
        pool.run("start")
        try:
            yield pool
        finally:
            pool.run("stop", "--kill-jobs")


def seconds_for(action: Callable[[], object]) -> float:
    """Return how long an action takes by the clock on the wall."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def throughput(pool: Pool, sizes: argparse.Namespace) -> Figures:
    """Measure how long many trivial jobs take, from submission to the end of the last."""

    def submit_and_wait() -> None:
        pool.run("submit", stdin=f"executable = /bin/true\nlog = true.log\nqueue {sizes.jobs}\n")
        pool.run("wait", "true.log")

    seconds = seconds_for(submit_and_wait)
    ended = (pool.folder / "true.log").read_text().count("Normal termination (return value 0)")
    if ended != sizes.jobs:
        sys.exit(f"only {ended} of {sizes.jobs} jobs succeeded")
    return {f"Run {sizes.jobs:,} trivial jobs (s)": seconds}


def latency(pool: Pool, sizes: argparse.Namespace) -> Figures:
    """Measure how long an idle pool takes to start a job. The job itself says when it started."""

    def typed(description: str) -> float:
        moment = time.time()
        pool.run("submit", stdin=description)
        return moment

    def delay(submit: Callable[[str], float], name: str) -> float:
        time.sleep(REST_SECONDS)
        files = f"output = {name}.out\nlog = {name}.log"
        moment = submit(f"executable = /bin/date\narguments = +%s.%N\n{files}\nqueue\n")
        pool.run("wait", f"{name}.log")
        return float((pool.folder / f"{name}.out").read_text()) - moment

    ways = {"reaching an idle pool": pool.timed_submit, "typing submit": typed}
    return {
        f"Start a job, from {moment} (s)": statistics.median(
            delay(submit, f"{submit.__name__}{attempt}") for attempt in range(STARTS)
        )
        for moment, submit in ways.items()
    }


def backlog(pool: Pool, count: int, kind: str, commands: str) -> Figures:
    """Submit `count` jobs that sleep, and measure the submission, `q` and peak memory."""
    description = f"executable = /bin/sleep\n{commands}\nqueue {count}\n"
    submitting = seconds_for(lambda: pool.run("submit", stdin=description))
    time.sleep(REST_SECONDS)
    listing = statistics.median(seconds_for(lambda: pool.run("q")) for _ in range(3))
    status = Path(f"/proc/{pool.queue_process().pid}/status").read_text()
    peak_kib = int(status.partition("VmHWM:")[2].split()[0])
    return {
        f"Submit {count:,} {kind} (s)": submitting,
        f"  then q, with {kind} (s)": listing,
        f"  peak memory of the queue's process, with {kind} (MiB)": peak_kib / 1024,
    }


def identical_jobs(pool: Pool, sizes: argparse.Namespace) -> Figures:
    """Measure a backlog of jobs that differ only in their ids."""
    return backlog(pool, sizes.backlog, "identical jobs", "arguments = 1d")


def distinct_jobs(pool: Pool, sizes: argparse.Namespace) -> Figures:
    """Measure a backlog of jobs that each have their own arguments and output files."""
    commands = "arguments = 1d $(Process)\noutput = $(Process).out\nerror = $(Process).err"
    return backlog(pool, sizes.backlog, "distinct jobs", commands)


MEASUREMENTS = {
    each.__name__: each for each in (throughput, latency, identical_jobs, distinct_jobs)
}


def measure_htcondor(name: str, sizes: argparse.Namespace) -> Figures:
    """Return HTCondor's figures, by running this script again inside a pool of its own."""
    with tempfile.NamedTemporaryFile("w") as settings:
        most = max(sizes.jobs, sizes.backlog)
        settings.write(f"NUM_CPUS = {CORES}\nMAX_JOBS_PER_SUBMISSION = {most}\n")
        settings.write(f"MAX_JOBS_PER_OWNER = {most}\n")
        settings.flush()
        again = [sys.executable, __file__, f"--jobs={sizes.jobs}", f"--backlog={sizes.backlog}"]
        command = [str(WITH_POOL), "-c", settings.name, *again, "--inside-pool", name]
        return dict(json.loads(subprocess.check_output(command).splitlines()[-1]))


def main() -> None:
    """Print our figures beside HTCondor's, or make one measurement if inside its pool."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--backlog", type=int, default=100_000)
    parser.add_argument("--only", action="append", choices=MEASUREMENTS)
    parser.add_argument("--without-htcondor", action="store_true")
    parser.add_argument("--inside-pool", choices=MEASUREMENTS, help=argparse.SUPPRESS)
    sizes = parser.parse_args()
    if sizes.inside_pool:
        print(json.dumps(MEASUREMENTS[sizes.inside_pool](HTCondor(), sizes)))
        return
    print(f"{f'{CORES} cores':66}{'negotiator':>12}{'HTCondor':>12}{'ratio':>8}")
    for name in sizes.only or MEASUREMENTS:
        with our_pool() as pool:
            ours = MEASUREMENTS[name](pool, sizes)
        theirs = {} if sizes.without_htcondor else measure_htcondor(name, sizes)
        for label, figure in ours.items():
            peer = f"{theirs[label]:12.3f}{theirs[label] / figure:8.1f}" if theirs else ""
            print(f"{label:66}{figure:12.3f}{peer}", flush=True)


if __name__ == "__main__":
    main()
