"""Building the ads of a case's slots, and advertising them."""

import json
import random
import socket
from contextlib import ExitStack

from tools.ads import Ad
from tools.real_pool import (
    advertise_slots,
    query,
    run,
)
from tools.record_scenario.case import DOMAIN, Tree, charged_to
from tools.record_scenario.jobs import submit

SLOT_DEFAULTS = {
    "MyType": '"Machine"', "Arch": '"X86_64"', "OpSys": '"LINUX"', "HasFileTransfer": "true",
    "Cpus": "1", "Memory": "2048", "Disk": "1000000", "SlotWeight": "Cpus",
    "State": '"Unclaimed"', "Activity": '"Idle"', "Rank": "0.0", "CurrentRank": "0.0",
    "Start": "true", "Requirements": "START",
    # HTCondor 25 offers no job unless some attribute of jobs is significant.
    "Harness": "TARGET.JobUniverse",
}  # fmt: skip


def build_slots(entries: list[Tree]) -> tuple[list[Ad], list[Ad]]:
    """Return the slot ads and the ads of the jobs running on them."""
    slots: list[Ad] = []
    running: list[Ad] = []
    slot_id = child_id = 0
    host = ""
    version = {"CondorVersion": json.dumps(run("condor_version").splitlines()[0])}
    for index, entry in enumerate(entries, 1):
        kind, count = entry.get("type", "static"), entry.get("count", 1)
        base = SLOT_DEFAULTS | version | {"SlotType": f'"{kind.title()}"'}
        if kind != "static":
            base |= divisible_attributes(entry)
        own = entry.get("resources", {}) | {k: v for k, v in entry.items() if k[0].isupper()}
        base |= {k: v if isinstance(v, str) else json.dumps(v) for k, v in own.items()}
        jobs = []
        if "running" in entry:  # Held jobs stand in for running ones: neither is offered.
            request = {"request_cpus": base["Cpus"], **entry["running"]}
            jobs = submit(request | {"count": count, "hold": True})
        for position in range(count):
            if kind == "dynamic":
                child_id += 1
            else:
                slot_id, child_id, host = slot_id + 1, 0, f"node{index}.{DOMAIN}"
            name = f"slot{slot_id}_{child_id}" if child_id else f"slot{slot_id}"
            slot = base | {"Name": f'"{name}@{host}"', "Machine": f'"{host}"'}
            slot["SlotID"] = str(slot_id)
            if jobs:
                job = jobs[position] | {"JobStatus": "2", "RemoteHost": slot["Name"]}
                slot |= claim_attributes(job) | {k: base[k] for k in own}
                running.append(job)
            slots.append(slot)
    return slots, running


def divisible_attributes(entry: Tree) -> Ad:
    """Return the attributes that a startd adds to partitionable and dynamic slots."""
    standard, custom = ["Cpus", "Memory", "Disk"], entry.get("resources", {})
    ad = {
        "Requirements": "START && (WithinResourceLimits)",
        "MachineResources": f'"{" ".join([*standard, "Swap", *custom])}"',
        f"{entry['type'].title()}Slot": "true",
    }
    if entry.get("consumption_policy"):
        for name, step in zip(standard, (1, 128, 1024), strict=True):
            ad[f"Consumption{name}"] = f"quantize(TARGET.Request{name}, {{{step}}})"
        for name in custom:
            wanted = f"TARGET.Request{name}"
            ad[f"Consumption{name}"] = f"ifThenElse({wanted} =?= undefined, 0, {wanted})"
        fits = [
            f"ifThenElse(TARGET._cp_orig_Request{name} =!= undefined,"
            f" TARGET.Request{name} <= MY.{name}, MY.Consumption{name} <= MY.{name})"
            for name in [*standard, *custom]
        ]
    else:
        fits = [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in standard]
        fits += [
            f"(TARGET.Request{name} =?= undefined || MY.{name} >= TARGET.Request{name})"
            for name in custom
        ]
    return ad | {"WithinResourceLimits": f"({' && '.join(fits)})"}


def claim_attributes(job: Ad) -> Ad:
    """Return the attributes of a slot that is running this job."""
    ad = {"State": '"Claimed"', "Activity": '"Busy"', "RetirementTimeRemaining": "0"}
    ad |= {"RemoteUser": job["User"], "RemoteOwner": job["User"]}
    ad["JobId"] = f'"{job["ClusterId"]}.{job["ProcId"]}"'
    if "AccountingGroup" in job:
        ad["AccountingGroup"] = f'"{charged_to(job)}"'
    if "ConcurrencyLimits" in job:
        ad["ConcurrencyLimits"] = job["ConcurrencyLimits"]
    return ad


def load_slots(slots: list[Ad], attempt: int, stack: ExitStack) -> list[Ad]:
    """Advertise the slots, and return their ads as the collector holds them.

    Each slot's address is a socket that stays open until `stack` closes. Addresses decide the
    collector's order, so they vary with the attempt.
    """
    rng = random.Random(attempt)
    ads = []
    for slot in slots:
        host = f"127.0.{rng.randrange(256)}.{rng.randrange(1, 255)}"
        port = stack.enter_context(socket.create_server((host, 0))).getsockname()[1]
        address = {"MyAddress": f'"<{host}:{port}>"', "StartdIpAddr": f'"<{host}:{port}>"'}
        claims = " ".join(f"<{host}:{port}>#1#{n}#{n:032x}" for n in range(1, 65))
        private = {"MyType": slot["MyType"], "Name": slot["Name"], "ClaimIdList": f'"{claims}"'}
        private["ClaimId"] = f'"{claims.split()[0]}"'
        ads.append((slot | address, private | address))
    advertise_slots(ads)
    held = {ad["Name"]: {k.lower(): v for k, v in ad.items()} for ad in query("condor_status")}
    return [{name: held[slot["Name"]][name.lower()] for name in slot} for slot in slots]
