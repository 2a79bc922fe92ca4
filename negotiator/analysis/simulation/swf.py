"""Reading the Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from negotiator.analysis.simulation.workload import (
    LARGEST,
    JobResources,
    TraceJob,
    Workload,
    positive,
)
from negotiator.errors import Location, NegotiatorError
from negotiator.model.text import counted

FIELDS = 18
#: A job that was swapped out has a row with one of these statuses for each stretch that it ran.
_STRETCH = (2, 3, 4)
_CANCELLED = 5


class _Row(NamedTuple):
    """The fields that are read. In any of them, -1 is unknown."""

    name: str
    submit: float
    runtime: float
    cores_given: float
    cores_asked: float
    time_limit: float
    kib_per_core: float
    status: float
    user: float
    group: float
    preceding_job: float


def read_swf(lines: Iterable[str], source: str) -> Workload:
    """Return the jobs of a trace. One that ran in stretches runs for their sum, in one go."""
    sizes: dict[str, int] = {}
    rows: list[_Row] = []
    split: dict[str, _Row] = {}
    for number, line in enumerate(lines, start=1):
        text, _, comment = line.partition(";")
        if size := re.match(r"\s*(MaxProcs|MaxNodes):\s*([1-9]\d{0,8})\b", comment):
            sizes[size[1]] = int(size[2])
        is_heading = not (rows or split) and not re.search(r"(?<!\S)-?\d", text)
        if is_heading or not text.strip():
            continue
        row = _row(text.split(), Location(source, number))
        if row.status not in _STRETCH:
            rows.append(row)
        elif first := split.get(row.name):
            split[row.name] = first._replace(runtime=max(0, first.runtime) + max(0, row.runtime))
        else:
            split[row.name] = row
    # Some traces also have a row that sums a job's stretches up.
    whole = {row.name for row in rows} if split else ()
    rows += [row for name, row in split.items() if name not in whole]
    workload = Workload(machine_cores=sizes.get("MaxProcs") or sizes.get("MaxNodes"))
    for row in rows:
        _add(row, workload)
    if following := sum(row.preceding_job > 0 for row in rows):
        workload.warnings.append(
            f"{source}: the preceding job and think time of {counted(following, 'job')} are not"
            " used; each is submitted at its recorded time"
        )
    return workload


def _row(words: list[str], location: Location) -> _Row:
    """Return a row's fields. Columns that follow the standard ones are passed over."""
    if len(words) < FIELDS:
        raise NegotiatorError(f"a row has {FIELDS} numbers, and this has {len(words)}", location)
    figures = [_figure(word, location) for word in words[:FIELDS]]
    return _Row._make([words[0], figures[1], *figures[3:5], *figures[7:13], figures[16]])


def _add(row: _Row, workload: Workload) -> None:
    cores = math.ceil(row.cores_given if row.cores_given > 0 else row.cores_asked)
    if row.status == _CANCELLED and row.runtime <= 0:
        workload.leave_out(row.name, "it was cancelled before it started")
    elif row.submit < 0:
        workload.leave_out(row.name, "its submit time was not recorded")
    elif row.runtime < 0:
        workload.leave_out(row.name, "its run time was not recorded")
    elif cores < 1:
        workload.leave_out(row.name, "its number of cores was not recorded")
    else:
        resources = JobResources(cores, math.ceil(max(0, row.kib_per_core) / 1024) * cores)
        user = f"u{row.user:.0f}" if row.user >= 0 else "unknown"
        group = f"g{row.group:.0f}" if row.group >= 0 else ""
        times = row.submit, row.runtime
        workload.jobs.append(
            TraceJob(row.name, *times, resources, positive(row.time_limit), user, group)
        )


def _figure(word: str, location: Location) -> float:
    try:
        if abs(figure := float(word)) < LARGEST:
            return figure
    except ValueError:
        pass
    hint = "; write a decimal point" if "," in word else ""
    raise NegotiatorError(f"{word[:30]!r} is not a time or a count{hint}", location)
