"""Time the later cycles of `negotiator-daemon` beside HTCondor's own, in one real pool. Needs root.

The daemons take turns at a real collector and schedd, which `tools.time_htcondor` loads. This plays
the startds: matched slots become claimed, so the pool fills, and between two cycles a share of the
ads is sent again. With HTCondor's default intervals that share is a fifth.

A figure is the CPU time from one moment at which all is quiet to the next, so it has whatever
follows the cycle too. It is the mean over the cycles that come after a daemon's first two that
match jobs. In a large pool, the schedd may be too busy to answer the very first.
"""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.pools import RECIPES, make
from negotiator.config.load import load_config
from negotiator.htcondor.site import client_of
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from tools.make_pool.common import STARTD_PORT
from tools.real_pool import COLLECTOR_PORT, LOOPBACK, command_in_new_pool, pool_folder, wait_for
from tools.time_htcondor.config import BENCH_CONFIG, SETUP_TIMEOUT
from tools.time_htcondor.loading import load_jobs, load_priorities
from tools.time_htcondor.startds import Startds
from tools.time_htcondor.timing import cost

OURS = str(Path(sys.executable).with_name("negotiator-daemon"))
DAEMONS = ("condor_negotiator", OURS, f"{OURS}:strict")
#: Only this program asks for cycles.
CONFIG = """
NEGOTIATOR_CYCLE_DELAY = 0
SCHEDD_SEND_RESCHEDULE = false
NEGOTIATOR_ADDRESS_FILE = $(LOG)/.negotiator_address
NEGOTIATOR_STATE_DIR = $(SPOOL)/negotiator
"""
_FINISHED = b"Finished Negotiation Cycle"
_MATCHED = re.compile(r"Matched \d+\.\d+ (\S+) .*?(slot\S+@[^\s,]+)")


class Cycle(NamedTuple):
    """The CPU seconds that one cycle cost the negotiator and its peers, and its matches."""

    negotiator: float
    collector: float
    schedd: float
    matches: float


class Negotiator:
    """A running negotiator, and what it and its peers spend."""

    def __init__(self, process: subprocess.Popen[bytes], startds: Startds) -> None:
        self.process, self._startds, self._logs = process, startds, pool_folder() / "log"
        master_log = (self._logs / "MasterLog").read_text()
        pids = dict(re.findall(r'condor_(\w+)", pid and pgroup = (\d+)', master_log))
        self._pids = [process.pid, int(pids["collector"]), int(pids["schedd"])]
        self._client = client_of(load_config(Path(os.environ["CONDOR_CONFIG"])))
        self._log_read = 0
        self.first_cycle = self._finish_cycle([0.0] * len(self._pids))

    def cycle(self, percent: float) -> Cycle:
        """Send a share of the ads again, and return the cost of the cycle that follows."""
        self._startds.churn(percent)
        before = self.once_quiet()
        self.reschedule()
        return self._finish_cycle(before)

    def reschedule(self) -> None:
        """Ask for a cycle."""
        address = (self._logs / ".negotiator_address").read_text().split()[0]
        with self._client.open(Address.parse(address), Code.RESCHEDULE) as channel:
            channel.send()

    def await_cycle(self) -> None:
        """Wait until a cycle has ended whose matches have not been started."""
        wait_for("a cycle", lambda: _FINISHED in self._new_log(), SETUP_TIMEOUT)

    def _finish_cycle(self, before: Sequence[float]) -> Cycle:
        self.await_cycle()
        spent = [new - old for new, old in zip(self.once_quiet(), before, strict=True)]
        return Cycle(spent[0], spent[1], spent[2], self.start_matched_jobs())

    def start_matched_jobs(self) -> int:
        """Have the slots claimed that were matched since the last call, and return their number."""
        cycles = b"".join(self._new_log().rpartition(_FINISHED)[:2])
        matches, self._log_read = _MATCHED.findall(cycles.decode()), self._log_read + len(cycles)
        for submitter, slot in matches:
            self._startds.start(submitter, slot)
        return len(matches)

    def cpu_seconds(self) -> list[float]:
        """Return what the negotiator, the collector and the schedd have each spent so far."""
        return list(map(_cpu_seconds, self._pids))

    def _new_log(self) -> bytes:
        if self.process.poll() is not None:
            sys.exit("the negotiator ended early")
        with suppress(FileNotFoundError), (self._logs / "NegotiatorLog").open("rb") as log:
            log.seek(self._log_read)
            return log.read()
        return b""

    def once_quiet(self) -> list[float]:
        """Return the CPU seconds of each process, once none is spending more."""
        while True:
            before = sum(self.cpu_seconds())
            time.sleep(1.2)  # Ours saves its ledger a second after a cycle.
            if sum(spent := self.cpu_seconds()) - before < 0.004:
                return spent


def _cpu_seconds(pid: int) -> float:
    """Return a process's CPU clock, and that of the workers that it has forked and buried."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    own = time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() numbers it
    return own + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(daemon: str, pool: Path, startds: Startds) -> Iterator[Negotiator]:
    """Run `PROGRAM` or `PROGRAM:RULES`, from the saved pool's priorities."""
    spool, (program, _, rules) = pool_folder() / "spool", daemon.partition(":")
    (pool_folder() / "log" / "NegotiatorLog").unlink(missing_ok=True)
    load_priorities(pool / "userprio.ads")
    shutil.rmtree(spool / "negotiator", ignore_errors=True)
    environment = os.environ | ({"_CONDOR_NEGOTIATOR_RULES": rules} if rules else {})
    with subprocess.Popen([program, "-f"], env=environment) as process:
        try:
            yield Negotiator(process, startds)
        finally:
            process.terminate()


@contextmanager
def loaded(pool: Path, seed: int) -> Iterator[Startds]:
    """Put a saved pool's slots and jobs into the surrounding real one."""
    with (
        socket.create_server((LOOPBACK, STARTD_PORT)),
        socket.create_connection((LOOPBACK, COLLECTOR_PORT)) as collector,
    ):
        startds = Startds(pool / "slots.ads", collector, seed)
        load_jobs(pool / "jobs.ads")
        yield startds


def enter_pool(module: str, pool: Path, settings: str = "") -> None:
    """Unless this runs in a pool already, run the module again in a new one, and then exit."""
    if "POOL_DIR" not in os.environ:
        config = (pool / "condor_config").read_text() + BENCH_CONFIG + CONFIG + settings
        with command_in_new_pool(config, module) as command:
            sys.exit(subprocess.call([*command, *sys.argv[1:]]))


def print_rows(daemon: str, negotiator: Negotiator, shares: Sequence[float], cycles: int) -> None:
    """Time one daemon, and print its row of the table for each share of ads."""
    for _ in range(1 if negotiator.first_cycle.matches else 2):
        negotiator.cycle(shares[0])
    for percent in shares:
        costs = [negotiator.cycle(percent) for _ in range(cycles)]
        mean = Cycle(*map(fmean, zip(*costs, strict=True)))
        dearest, mib = max(costs).negotiator, cost(negotiator.process.pid)["peak_rss_mib"]
        print(
            f"| `{Path(daemon).name}` | {percent:g}% | {mean.negotiator:.3f} | {dearest:.3f}"
            f" | {mean.collector:.3f} | {mean.schedd:.3f} | {mean.matches:.0f} | {mib} |",
            flush=True,
        )


def main() -> None:
    """Start a pool and run this module again inside it, where it prints a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", nargs="?", default="medium", choices=RECIPES)
    parser.add_argument("--daemons", nargs="+", default=DAEMONS, metavar="PROGRAM[:RULES]")
    parser.add_argument("--changed", nargs="+", type=float, default=[20, 5], metavar="PERCENT")
    parser.add_argument("--cycles", type=int, default=6)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    folder = arguments.folder / f"{arguments.pool}-{arguments.seed}"
    pool = make(RECIPES[arguments.pool], folder, arguments.seed)
    enter_pool("benchmarks.steady", pool)
    print("| Daemon | Ads sent again | CPU s | Dearest | Collector | Schedd | Matches | MiB |")
    print("|---" * 8 + "|", flush=True)
    with loaded(pool, arguments.seed) as startds:
        for daemon in arguments.daemons:
            with running(daemon, pool, startds) as negotiator:
                print_rows(daemon, negotiator, arguments.changed, arguments.cycles)


if __name__ == "__main__":
    main()
