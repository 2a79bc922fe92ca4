"""One run of a case, inside a pool of its own."""

import re
import subprocess
from contextlib import ExitStack

from tools.ads import format_ads, text
from tools.real_pool import (
    RESCHEDULE,
    finished_cycle,
    pool_folder,
    query,
    send_command,
    write_to_spool,
)
from tools.record_scenario.case import DOMAIN, Tree, charged_to
from tools.record_scenario.jobs import load_submitters, submit
from tools.record_scenario.results import group_results, logged_cycle, placed_jobs, tally
from tools.record_scenario.slots import build_slots, load_slots


def record_once(case: Tree, attempt: int) -> Tree:
    """Run the case in the surrounding pool, and return its input files, results and log."""
    pool = pool_folder()
    slots, jobs = build_slots(case["slots"])
    jobs += [job for entry in case["jobs"] for job in submit(entry)]
    jobs.sort(key=lambda job: (int(job["ClusterId"]), int(job["ProcId"])))
    priorities = case.get("priorities", {})
    write_to_spool("Accountantnew.log", [accountant_log(priorities)])

    with ExitStack() as stack:
        slots = load_slots(slots, attempt, stack)
        # The start-up cycle sees no submitters. It is needed because RemoteGroupQuota and
        # its relatives come from the previous cycle, and are undefined in the first.
        stack.callback(stack.enter_context(subprocess.Popen(["condor_negotiator", "-f"])).kill)
        port = re.split("[:?>]", finished_cycle(0)["MyAddress"])[1]
        submitters = load_submitters(jobs, attempt)
        send_command(int(port), RESCHEDULE)
        stats = finished_cycle(1)
        accounts = query("condor_userprio", "-negotiator", "-allusers", "-modular")

    match_count = int(stats["LastNegotiationCycleMatches0"])
    log, matches = logged_cycle(pool / "log/NegotiatorLog", match_count)
    placed = placed_jobs(pool / "log/SchedLog", matches)

    holders = {text(job, "RemoteHost"): charged_to(job) for job in jobs if "RemoteHost" in job}
    charges = [(m.submitter, float(m.cost)) for m in matches]
    evictions = [(holders[m.slot], float(m.cost)) for m in matches if m.evicted != "none"]
    limited = text(stats, "LastNegotiationCycleSubmittersShareLimit0")
    expected = {
        "htcondor_version": stats["CondorVersion"].split()[1],
        "total": tally(["all"], [("all", weight) for _, weight in charges])["all"],
        "matches": tally(submitters, charges),
        "preemptions": tally(sorted(set(holders.values())), evictions),
        "groups": group_results(log, accounts, charges),
        "submitters_share_limit": sorted(re.findall(r"[^\s,]+", limited)),
    }
    if case.get("pairs"):
        idle = [f"{job['ClusterId']}.{job['ProcId']}" for job in jobs if job["JobStatus"] == "1"]
        expected["pairs"] = dict.fromkeys(idle) | placed

    # No time passes, so the cycle has left these attributes as they were before it.
    kept = ("Name", "IsAccountingGroup", "Priority", "PriorityFactor", "Ceiling", "Floor")
    known = {text(ad, "Name"): ad for ad in accounts}
    before = [{k: known[f"{name}@{DOMAIN}"][k] for k in kept} for name in sorted(priorities)]
    files = {
        "condor_config": case.get("config", ""),
        "slots.ads": format_ads(slots),
        "jobs.ads": format_ads(jobs),
        "accounting.ads": format_ads(before),
    }
    return {"files": files, "expected": expected, "log": log}


def accountant_log(priorities: Tree) -> str:
    """Return an accountant's log that holds the case's priorities, factors, ceilings and floors."""
    attributes = {
        "real": "Priority",
        "factor": "PriorityFactor",
        "ceiling": "Ceiling",
        "floor": "Floor",
    }
    lines = ["107 1 CreationTimestamp 1"]
    for name, values in priorities.items():
        key = f"Customer.{name}@{DOMAIN}"
        lines.append(f"101 {key} * *")
        lines += [f"103 {key} {attributes[k]} {v}" for k, v in ({"real": 0.5} | values).items()]
    return "\n".join(lines) + "\n"
