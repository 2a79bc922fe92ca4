"""Time `negotiator simulate` on 128 hosts, for a trace and for one ten times as long.

With `--against COMMIT`, the shorter trace is also played by the package as it was then.
"""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import ROOT, unpack
from benchmarks.measure import measure

HOSTS = 128
#: The MiB of each core of a host, where jobs ask for memory. On average they ask for half of it.
MEMORY_PER_CORE = 4096
#: The cores of a host, and the sizes that jobs are drawn from.
SHAPES = {
    "serial": (8, [1, 1, 1, 1, 2, 2, 4, 8]),
    "mixed": (8, [1, 1, 1, 2, 2, 4, 4, 8, 16, 64]),
    "parallel": (1, [1, 1, 1, 1, 2, 4, 4, 8, 16, 32]),
}


class Load(NamedTuple):
    """How much work a trace brings, as a part of what the hosts can do."""

    part: float
    #: Whether each job asks for an amount of memory of its own.
    varies_memory: bool = False


LOADS = {"75": Load(0.75), "130": Load(1.3), "130-memory": Load(1.3, varies_memory=True)}


def write_trace(path: Path, jobs: int, shape: str, load: Load) -> None:
    """Write random jobs in the Standard Workload Format, enough to keep the hosts at `load`.

    There are twenty users in four groups. Jobs run for up to two hours, and ask for up to twice
    that.
    """
    (cores, sizes), rng, now = SHAPES[shape], random.Random(1), 0.0
    gap = sum(sizes) / len(sizes) * 3600 / (load.part * HOSTS * cores)
    with path.open("w") as file:
        for number in range(1, jobs + 1):
            now += rng.expovariate(1 / gap)
            size, runtime, user = (
                rng.choice(sizes),
                rng.randint(1, 7200),
                rng.randrange(20),
            )
            asked = -(-int(runtime * rng.uniform(1, 2)) // 900) * 900
            kib_per_core = rng.randint(1, MEMORY_PER_CORE) * 1024 if load.varies_memory else -1
            row = [number, int(now), -1, runtime, size, -1, -1, size, asked, kib_per_core]
            print(*row, 1, user, user % 4, *[-1] * 5, file=file)


def repeat_trace(path: Path, jobs: int, recorded: Path) -> None:
    """Write a trace in the Standard Workload Format again and again, end to end."""
    lines = (line.partition(";")[0].split() for line in recorded.read_text().splitlines())
    rows = [words for words in lines if words]
    span = int(max(float(row[1]) + float(row[3]) for row in rows))
    with path.open("w") as file:
        for number in range(jobs):
            lap, index = divmod(number, len(rows))
            _, submit, *rest = rows[index]
            print(number + 1, int(float(submit)) + lap * span, *rest, file=file)


def write_policy(path: Path, shape: str, reservations: int) -> None:
    """Write a pool file with the shape's hosts, and four equal groups that accept surplus."""
    cores = SHAPES[shape][0]
    policy = {
        "hosts": [{"name": f"n[001-{HOSTS}]", "cpus": cores, "memory": cores * MEMORY_PER_CORE}],
        "groups": {f"g{n}": {"quota": "25%", "accept_surplus": True} for n in range(4)},
        "backfill": {"reservations": reservations},
    }
    path.write_text(json.dumps(policy))


def main() -> None:
    """Print a table with a short and a long trace for each shape."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"any of: {' '.join(SHAPES)}")
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--load", choices=LOADS, default="75", help="in percent of the cores")
    parser.add_argument("--reservations", type=int, default=0)
    parser.add_argument("--trace", type=Path, help="repeat these jobs, on the shapes' hosts")
    parser.add_argument("--against", metavar="COMMIT")
    arguments = parser.parse_args()
    print("| Tree | Jobs | Shape | CPU s | MiB | Cycles | Cores in use |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        trace, policy = Path(folder, "trace.swf"), Path(folder, "pool.yaml")
        runs = [("this", ROOT, arguments.jobs // 10), ("this", ROOT, arguments.jobs)]
        if commit := arguments.against:
            runs.insert(0, (commit, unpack(commit, Path(folder, "source")), arguments.jobs // 10))
        for shape in arguments.shapes or SHAPES:
            write_policy(policy, shape, arguments.reservations)
            for tree, root, jobs in runs:
                if arguments.trace:
                    repeat_trace(trace, jobs, arguments.trace)
                else:
                    write_trace(trace, jobs, shape, LOADS[arguments.load])
                place = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(root)}}
                seconds, mib, report = measure("simulate", trace, "--config", policy, **place)
                figures = (
                    f"{seconds:.1f} | {mib} | {report['cycles']:,} | {report['utilization']:.0%}"
                )
                print(f"| {tree} | {report['jobs']:,} | {shape} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
