"""Simulate the cases in `fairness/`, and judge each schedule with nothing else of the product's.

At each moment a user is owed its part of the pool by weighted max-min fairness down the group tree,
given what it has running or waiting. Users of a group count alike. A case's `window` is in hours.
"""

import argparse
import csv
import json
import re
import tempfile
from collections import Counter
from math import inf
from pathlib import Path

import yaml

from benchmarks.measure import measure

POLICIES = {
    "`strict`": {},
    "No room held": {"NEGOTIATOR_RESERVATIONS": 0},
    "`htcondor`": {"NEGOTIATOR_RULES": "htcondor"},
}


def cores(pool: dict) -> int:
    """Return how many cores the hosts have."""

    def count(name: str) -> int:
        span = re.search(r"\[(\d+)-(\d+)\]", name)
        return int(span[2]) - int(span[1]) + 1 if span else 1

    return sum(count(host["name"]) * host["cpus"] for host in pool["hosts"])


def tree(groups: dict, users: list[str], prefix: str, size: float) -> list[tuple]:
    """Return nodes of (weight, hard cap, children). A user's children are its name."""
    if not groups:
        return [(1.0, inf, user) for user in users if user.rpartition(".")[0] == prefix.rstrip(".")]
    nodes = []
    for name, group in groups.items():
        quota = size * float(group["quota"].rstrip("%")) / 100
        below = tree(group.get("groups", {}), users, f"{prefix}{name}.", quota)
        nodes.append((quota, inf if group.get("accept_surplus") else quota, below))
    return nodes


def wanted(node: tuple, demand: Counter) -> float:
    """Return a node's demand, within its cap."""
    _, cap, below = node
    return min(
        cap, demand[below] if isinstance(below, str) else sum(wanted(n, demand) for n in below)
    )


def divide(nodes: list[tuple], amount: float, demand: Counter) -> dict[str, float]:
    """Return what each user is owed of an amount, by weighted max-min fairness."""
    owed, weights = {}, sum(node[0] for node in nodes)
    for node in sorted(nodes, key=lambda node: wanted(node, demand) / node[0]):
        part = min(wanted(node, demand), amount * node[0] / weights)
        amount, weights = amount - part, weights - node[0]
        owed |= {node[2]: part} if isinstance(node[2], str) else divide(node[2], part, demand)
    return owed


def judge(case: dict, jobs: list[dict]) -> tuple[dict[str, float], float]:
    """Return each user's received / owed, and the fraction of cores in use."""
    begin, end = (3600 * hours for hours in case["window"])
    size, received, owed, demand, events = cores(case["pool"]), Counter(), Counter(), Counter(), []
    for job in jobs:
        user, width = job["submitter"].split("@")[0], float(job["cores"])
        received[user] += width * max(
            0, min(end, float(job["end"])) - max(begin, float(job["start"]))
        )
        events += [(float(job["submit"]), user, width), (float(job["end"]), user, -width)]
    nodes, last = tree(case["pool"].get("groups", {}), list(received), "", size), begin
    for moment, user, change in sorted(events):
        if (now := min(moment, end)) > last:
            for name, part in divide(nodes, size, demand).items():
                owed[name] += part * (now - last)
            last = now
        demand[user] += change
    return {user: received[user] / owed[user] for user in owed}, received.total() / size / (
        end - begin
    )


def play(case: dict, settings: dict) -> tuple[list[dict], float]:
    """Return the schedule of a case under these settings, and the CPU seconds that it took."""
    with tempfile.TemporaryDirectory() as name:
        pool, load, schedule = (Path(name, file) for file in ("pool.yaml", "load.yaml", "out.csv"))
        pool.write_text(json.dumps(case["pool"] | {"settings": settings}))
        load.write_text(json.dumps({"seed": case.get("seed", 1), "streams": case["streams"]}))
        seconds, _, _ = measure("simulate", load, "--config", pool, "--schedule", schedule)
        return list(csv.DictReader(schedule.read_text().splitlines())), seconds


def main() -> None:
    """Print a row for each case: the worst received / owed and the cores in use, by policy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path)
    cases = parser.parse_args().cases or sorted(Path(__file__).with_name("fairness").iterdir())
    print(f"| Case | {' | '.join(POLICIES)} | CPU s, in that order |\n" + "|---" * 5 + "|")
    for path in cases:
        case, cells, times = yaml.safe_load(path.read_text()), [], []
        for settings in POLICIES.values():
            jobs, seconds = play(case, settings)
            ratios, busy = judge(case, jobs)
            cells.append(f"{min(ratios.values()):.2f}, {busy:.2f}")
            times.append(f"{seconds:.0f}")
        print(f"| `{path.stem}` | {' | '.join(cells)} | {', '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
