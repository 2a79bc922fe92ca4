"""`squeue`: the jobs that wait or run."""

import os
import time
from collections.abc import Sequence

from negotiator.cli.slurm import filters
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import NOT_NEEDED, Given, Usage, refuse_more, show, split
from negotiator.errors import NegotiatorError
from negotiator.reports.slurm import layouts, squeue
from negotiator.reports.slurm.jobs import (
    ACTIVE,
    SlurmJob,
    pending_together,
    read_states,
    task_by_task,
)

USAGE = Usage(
    "squeue [OPTIONS]",
    {
        "-j --jobs=IDS": "Only these jobs.",
        "-u --user --users=USERS": "Only these users' jobs.",
        "--me": "Only your jobs.",
        "-n --name=NAMES": "Only jobs with these names.",
        "-A --account=GROUPS": "Only jobs that are charged to these groups.",
        "-p --partition --partitions=QUEUES": "Only jobs in these queues.",
        "-w --nodelist --nodes=HOSTS": "Only jobs on these hosts.",
        "-q --qos=NAMES": "Every job's is `normal`.",
        "-t --states=STATES": "Only jobs in these states; `all` adds those that have just ended.",
        "--start": "Only waiting jobs, in the order of their expected starts.",
        "-r --array": "A line for each waiting task of an array.",
        "-h --noheader": "No headings.",
        "-l --long": "More columns.",
        "-o --format=FORMAT": "The columns, as in '%.18i %j %T'.",
        "-O --Format=FIELDS": "The columns, as in JobID,Name:30,State.",
        "-S --sort=LETTERS": "The order, as in u,-M.",
        "-i --iterate=SECONDS": "Show it again and again.",
        "-M --clusters=NAMES": NOT_NEEDED,
        "-a --all --local --hide": NOT_NEEDED,
    },
)
_Columns = Sequence[layouts.Column[SlurmJob]]


def run(words: list[str], pool: Pool) -> None:
    """Print the queue."""
    given, rest = USAGE.read(words)
    refuse_more(rest[1:])
    ids = given.listed("jobs") + split("".join(rest))
    if "jobs" in given and not ids:
        raise NegotiatorError(filters.INVALID_JOB)
    seconds = given.last("iterate", "0")
    if not seconds.isdecimal():
        raise NegotiatorError(f"--iterate={seconds}: expected a number of seconds")
    columns, heading = _columns(given), "noheader" not in given
    if "start" in given:
        given.setdefault("states", ["PENDING"])
        given.setdefault("sort", ["S"])
    filters.with_me(given, pool)
    while True:
        jobs = _jobs(pool, ids, given, columns)
        if heading and (int(seconds) or "long" in given):
            show([time.ctime()])
        show(layouts.lines(columns, jobs, heading=heading))
        if not int(seconds):
            return
        show([""])
        time.sleep(int(seconds))


def _columns(given: Given) -> _Columns:
    typed = {"long", "start", "format", "Format"} & given.keys()
    settings = {} if typed else os.environ
    if names := given.last("Format", settings.get("SQUEUE_FORMAT2", "")):
        return layouts.by_names(names, [*squeue.FIELDS, *squeue.FILE_FIELDS])
    default = squeue.LONG_FORMAT if "long" in given else squeue.DEFAULT_FORMAT
    default = squeue.START_FORMAT if "start" in given else default
    letters = given.last("format", settings.get("SQUEUE_FORMAT") or default)
    return layouts.by_letters(letters, squeue.FIELDS)


def _jobs(pool: Pool, ids: Sequence[str], given: Given, columns: _Columns) -> list[SlurmJob]:
    states = read_states(given.listed("states")) if "states" in given else ACTIVE
    selection = filters.to_fetch(ids, given)
    whole = any(column.field in squeue.FILE_FIELDS for column in columns)
    if states <= ACTIVE:
        jobs = pool.queued(selection, whole=whole)
    else:
        jobs = pool.jobs(selection, 0 if ids else time.time() - filters.MIN_JOB_AGE, whole=whole)
    if len(ids) == 1 and not (jobs or pool.jobs(selection, 0)):
        raise NegotiatorError(f"slurm_load_jobs error: {filters.INVALID_JOB}")
    jobs = [job for job in filters.passing(jobs, given) if job.state in states]
    order = given.last("sort", os.environ.get("SQUEUE_SORT") or squeue.DEFAULT_SORT)
    if {"r", "R", "S"} & {*order, *(column.field.letter for column in columns)}:
        jobs = list(pool.explained(jobs))
    rows = pending_together(jobs)
    return layouts.in_order(task_by_task(rows) if "array" in given else rows, order, squeue.FIELDS)
