"""Submitting a case's jobs, and advertising their submitters."""

import re
import time

from tools.ads import Ad, text
from tools.real_pool import (
    advertise_submitters,
    query,
    run,
    wait_for,
)
from tools.record_scenario.case import Tree, charged_to
from tools.record_scenario.ties import tie_order

SUBMIT_DEFAULTS = {
    "executable": "/bin/true", "should_transfer_files": "yes",
    "request_cpus": 1, "request_memory": 128, "request_disk": 1024,
}  # fmt: skip
JOB_ATTRIBUTES = re.compile(
    r"ClusterId|ProcId|Owner|User|AccountingGroup|AcctGroup(User)?|Job(Status|Prio|Universe)"
    r"|Require.*|Request.*|Rank|ConcurrencyLimits"
)


def submit(entry: Tree) -> list[Ad]:
    """Submit one cluster and return its ads, trimmed."""
    commands = SUBMIT_DEFAULTS | entry
    count = commands.pop("count", 1)
    if "submitter" in commands:
        commands["+AccountingGroup"] = f'"{commands.pop("submitter")}"'
    description = "".join(f"{key} = {value}\n" for key, value in commands.items())
    first = run("as-user", "condor_submit", "-terse", "-", stdin=f"{description}queue {count}\n")
    return [
        {k: v for k, v in job.items() if JOB_ATTRIBUTES.fullmatch(k) or f"+{k}" in commands}
        for job in query("condor_q", "-allusers", first.split(".")[0])
    ]


def load_submitters(jobs: list[Ad], attempt: int) -> list[str]:
    """Advertise copies of the schedd's submitter ads, and return the submitters' names.

    The copies count the running jobs, and put ties in this attempt's order.
    """
    ads: dict[str, Ad] = {}

    def all_jobs_counted() -> bool:
        ads.update({text(ad, "Name"): ad for ad in query("condor_status", "-submitters")})
        return sum(int(ad["IdleJobs"]) + int(ad["HeldJobs"]) for ad in ads.values()) == len(jobs)

    wait_for("the schedd's submitter ads", all_jobs_counted)
    weights = dict(map(str.split, run("condor_status", "-af", "Name", "SlotWeight").splitlines()))
    now = int(time.time())
    copies = []
    for place, name in enumerate(tie_order(sorted(ads), attempt)):
        hosts = [text(j, "RemoteHost") for j in jobs if "RemoteHost" in j and charged_to(j) == name]
        copies.append(ads[name] | {
            "ScheddName": '"snapshot"', "HeldJobs": "0", "RunningJobs": str(len(hosts)),
            "WeightedRunningJobs": str(sum(float(weights[host]) for host in hosts)),
            "LastHeardFrom": str(now - now % 1009 + 1009 + place),  # compared modulo 1009
        })  # fmt: skip
    advertise_submitters(copies, 'ScheddName == "snapshot"')
    return sorted(ads)
