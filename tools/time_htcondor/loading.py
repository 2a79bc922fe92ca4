"""Putting a saved pool's slots, jobs and priorities into the real daemons."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from tools.ads import Ad, read_ads
from tools.make_pool.common import STARTD_PORT
from tools.real_pool import (
    LOOPBACK,
    advertise_slots,
    advertise_submitters,
    pool_folder,
    query,
    run,
    wait_for,
    write_to_spool,
)
from tools.time_htcondor.config import SETUP_TIMEOUT


def load_slots(path: Path) -> int:
    """Advertise the slots of a file, and return their number."""
    return advertise_slots(slots_with_private_ads(path), SETUP_TIMEOUT)


def slots_with_private_ads(path: Path) -> Iterator[tuple[Ad, Ad]]:
    """Yield each slot with its private ad, and exit at one that has not `make_pool`'s address."""
    for number, slot in enumerate(read_ads(path), start=1):
        for name in ("MyAddress", "StartdIpAddr"):
            if not slot.get(name, "").startswith(f'"<{LOOPBACK}:{STARTD_PORT}?'):
                sys.exit(f"time_htcondor: {name} of slot {number} is not make_pool's address")
        slot.pop("LastHeardFrom", None)  # the collector would take the ad for an old one
        yield slot, private_ad(slot, number)


def private_ad(slot: Ad, number: int) -> Ad:
    """Return the ad that holds a slot's claim ids.

    Each match uses up a claim id, so a slot with a consumption policy needs one per core.
    """
    address = json.loads(slot["MyAddress"])
    if "ConsumptionCpus" not in slot:
        return {"ClaimId": f'"{address}#1#{number}#{number:032x}"'}
    cores = range(1, int(slot["TotalSlotCpus"]) + 1)
    claims = [f"{address}#{core}#{number}#{number:032x}" for core in cores]
    return {"ClaimId": f'"{claims[0]}"', "ClaimIdList": f'"{" ".join(claims)}"'}


def load_jobs(path: Path) -> int:
    """Queue the idle jobs of a file, and return their number.

    The schedd restarts on a ready-made queue. Its submitter ads are then copied, with the running
    jobs added.
    """
    running: dict[str, list[int]] = {}
    idle: Counter[str] = Counter()
    address = pool_folder() / "spool" / ".schedd_address"
    run("condor_off", "-daemon", "schedd")
    wait_for("the schedd to stop", lambda: not address.exists(), SETUP_TIMEOUT)
    write_to_spool("job_queue.log", queue_records(path, running, idle))
    run("condor_on", "-daemon", "schedd")
    submitters = ("condor_status", "-submitters")
    wait_for(
        "the submitters",
        lambda: sum(int(ad["IdleJobs"]) for ad in query(*submitters)) == idle.total(),
        SETUP_TIMEOUT,
    )
    published = {json.loads(ad["Name"]): ad for ad in query(*submitters)}
    without_jobs = {**next(iter(published.values())), "IdleJobs": "0", "WeightedIdleJobs": "0"}
    ads = []
    for name in sorted(published.keys() | running.keys()):
        cpus = running.get(name, [])
        counts = {
            "Name": json.dumps(name),
            "ScheddName": '"submit.example"',  # a name of its own, so no update replaces it
            "CountsRunningJobs": "true",
            "RunningJobs": str(len(cpus)),
            "WeightedRunningJobs": str(float(sum(cpus))),
        }
        ads.append(published.get(name, without_jobs) | counts)
    advertise_submitters(ads, "CountsRunningJobs", SETUP_TIMEOUT)
    return idle.total()


def queue_records(path: Path, running: dict[str, list[int]], idle: Counter[str]) -> Iterator[str]:
    """Yield a job queue log of the idle jobs, and tally all jobs by submitter."""
    yield "101 0.0 Job Machine\n"
    last_cluster = 0
    clusters: dict[str, Ad] = {}  # a cluster's jobs need not be next to one another
    for cluster, jobs in groupby(read_ads(path), key=lambda job: job["ClusterId"]):
        last_cluster = max(last_cluster, int(cluster))
        shared = clusters.setdefault(cluster, {})
        for job in jobs:
            domain = json.loads(job["User"]).partition("@")[2]
            submitter = f"{json.loads(job.get('AccountingGroup', job['Owner']))}@{domain}"
            if job["JobStatus"] == "2":
                running.setdefault(submitter, []).append(int(job["RequestCpus"]))
            if job["JobStatus"] != "1":
                continue
            idle[submitter] += 1
            if not shared:
                shared |= {n: text for n, text in job.items() if n not in ("ProcId", "JobStatus")}
                yield f"101 0{cluster}.-1 Job Machine\n"
                yield from (f"103 0{cluster}.-1 {n} {text}\n" for n, text in shared.items())
            key = f"{cluster}.{job['ProcId']}"
            yield f"101 {key} Job Machine\n"
            yield from (f"103 {key} {n} {text}\n" for n, text in job.items() - shared.items())
    yield f"103 0.0 NextClusterNum {last_cluster + 1}\n"


def load_priorities(path: Path) -> None:
    """Write the accountant's log that the negotiator will read when it starts."""
    write_to_spool("Accountantnew.log", accountant_records(path))


def accountant_records(path: Path) -> Iterator[str]:
    """Yield an accountant's log that holds the priorities and factors of a file's ads."""
    yield f"101 Accountant. * *\n103 Accountant. LastUpdateTime {int(time.time())}\n"
    for ad in read_ads(path):
        key, factor = "Customer." + json.loads(ad["Name"]), float(ad["PriorityFactor"])
        yield f"101 {key} * *\n103 {key} PriorityFactor {factor}\n"
        yield f"103 {key} Priority {float(ad['Priority']) / factor}\n"
