"""Workloads and policies in files, and `simulate` run on them."""

import csv
import json
from typing import NamedTuple

from tests.support.saved_pools import json_of

HOUR = 3600
DAY = 24 * HOUR


class Job(NamedTuple):
    submit: int
    runtime: int
    cores: int = 1
    asked: int = -1
    user: int = 1
    group: int = -1
    #: KiB for each core.
    memory: int = -1


class Run(NamedTuple):
    submitter: str
    submit: float
    start: float
    end: float
    cores: float


def swf(jobs):
    rows = (
        [
            n,
            j.submit,
            -1,
            j.runtime,
            j.cores,
            -1,
            -1,
            j.cores,
            j.asked,
            j.memory,
            1,
            j.user,
            j.group,
        ]
        for n, j in enumerate(jobs, start=1)
    )
    return "".join(" ".join(map(str, [*row, *[-1] * 5])) + "\n" for row in rows)


def simulate(folder, workload, *options, **policy):
    """Simulate jobs, streams or a file. Return the report, and the runs by the job's name."""
    if isinstance(workload, list):
        synthetic = isinstance(workload[0], dict)
        text = json.dumps({"streams": workload}) if synthetic else swf(workload)
        workload = folder / ("load.yaml" if synthetic else "load.swf")
        workload.write_text(text)
    config, schedule = folder / "pool.yaml", folder / "schedule.csv"
    config.write_text(json.dumps(policy))
    report = json_of("simulate", workload, "--config", config, "--schedule", schedule, *options)
    _, *rows = csv.reader(schedule.read_text().splitlines())
    return report, {job: Run(name, *map(float, figures)) for job, name, *figures in rows}


def hosts(count, cpus, **others):
    return [{"name": f"n[1-{count}]", "cpus": cpus, **others}]


def held_at(runs, moment, prefix=""):
    own = (run for run in runs.values() if run.submitter.startswith(prefix))
    return sum(run.cores for run in own if run.start <= moment < run.end)


def core_seconds(runs, start, end, prefix=""):
    own = (run for run in runs.values() if run.submitter.startswith(prefix))
    return sum(run.cores * max(0, min(end, run.end) - max(start, run.start)) for run in own)


def stream(name, count, **others):
    group, _, user = name.rpartition(".")
    own = {"user": user, "count": count, "runtime": "1h-5h"} | others
    return own | ({"group": group} if group else {})


def mean_cores(runs, prefix, start=12 * HOUR, end=48 * HOUR):
    return core_seconds(runs, start, end, prefix) / (end - start)
