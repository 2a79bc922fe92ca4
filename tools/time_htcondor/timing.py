"""Running a negotiator for one cycle, and measuring what the cycle cost."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tools.real_pool import (
    finished_cycle,
)
from tools.time_htcondor.config import SETUP_TIMEOUT

PHASES = {"fetch_ads": 1, "accounting": 2, "sort_submitters": 3, "match": 4}


def time_cycle(program: str, log: Path, slots: int, patience: float) -> dict[str, object]:
    """Run `program` until its first cycle ends, and return the cycle's cost and statistics.

    It is killed once it has used `patience` CPU seconds. Exit if the cycle was incomplete, or did
    not see as many as `slots`.
    """
    started = time.monotonic()
    negotiator = subprocess.Popen([program, "-f"])
    while not log_shows_end(log):
        if negotiator.poll() is not None:
            sys.exit("time_htcondor: the negotiator ended early; --keep saves its log")
        if (spent := cost(negotiator.pid))["cpu_seconds"] > patience:
            negotiator.kill()
            negotiator.wait()
            return {**spent, "gave_up": True}
        time.sleep(0.05)
    wall = time.monotonic() - started
    spent = cost(negotiator.pid)

    ad = finished_cycle(timeout=SETUP_TIMEOUT)
    negotiator.terminate()
    negotiator.wait()

    def statistic(name: str) -> str:
        return ad[f"LastNegotiationCycle{name}0"]

    for trouble in ("SubmittersFailed", "SubmittersOutOfTime", "ScheddsOutOfTime"):
        if statistic(trouble) != '""':
            sys.exit(f"time_htcondor: the cycle was incomplete: {trouble} = {statistic(trouble)}")
    if (seen := int(statistic("TotalSlots"))) != slots:
        sys.exit(f"time_htcondor: the negotiator saw {seen} slots of {slots}")
    return {
        **spent,
        "phase_user_seconds": {
            name: round(float(statistic(f"Phase{number}CpuTime")), 2)
            for name, number in PHASES.items()
        },
        "wall_seconds": round(wall, 2),
        "matches": int(statistic("Matches")),
        "preemptions": log.read_text().count("      Preempting "),
        "rejections": int(statistic("Rejections")),
        "pie_spins": int(statistic("PieSpins")),
    }


def log_shows_end(log: Path) -> bool:
    """Return whether the negotiator's log shows a finished cycle. Exit if it was aborted."""
    if not log.exists():
        return False
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4096))
        tail = file.read()
    if b"Aborting negotiation cycle" in tail:
        sys.exit("time_htcondor: the negotiator gave up the cycle; --keep saves its log")
    return b"Finished Negotiation Cycle" in tail


def cost(pid: int) -> dict[str, float]:
    """Return the CPU time and peak memory that a running process has used so far."""
    process = Path(f"/proc/{pid}")
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    user, system = (int(number) / os.sysconf("SC_CLK_TCK") for number in ticks)
    peak_kib = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    return {
        "cpu_seconds": round(user + system, 2),
        "system_seconds": system,
        "peak_rss_mib": peak_kib // 1024,
    }
