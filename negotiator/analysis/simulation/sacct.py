"""Reading a Slurm site's history, as `sacct --parsable2` prints it."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from math import ceil
from typing import TypeVar

from negotiator.analysis.simulation.workload import JobResources, TraceJob, Workload
from negotiator.errors import Location, NegotiatorError
from negotiator.expr.attribute import Attribute
from negotiator.model import attributes as attr
from negotiator.model.layouts import CPUS, Layout, Part, write_layouts
from negotiator.submit.options import mebibytes, slurm_duration

_T = TypeVar("_T")

COMMAND = (
    "sacct --allusers --allocations --parsable2 --starttime=now-30days --format="
    "JobID,User,Account,Partition,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES"
)
#: Of each of these, a file must have one column.
_NEEDED = (
    ("JobID", "JobIDRaw"),
    ("User",),
    ("Submit", "Eligible"),
    ("Elapsed", "ElapsedRaw"),
    ("AllocTRES", "ReqTRES", "NCPUS", "AllocCPUS", "ReqCPUS"),
)
_NO_VALUE = frozenset({"", "unknown", "none", "unlimited", "partition_limit", "invalid", "0?"})
_NO_TIME = re.compile(r"[0:-]+")


class _Row:
    """One line's values, by the lower-case name of the column."""

    def __init__(self, values: Mapping[str, str], location: Location) -> None:
        self._values, self._location = values, location

    def lacks(self, column: str) -> bool:
        """Return whether the file has this column, and the row has no value in it."""
        return self._values.get(column.lower(), "absent").lower() in _NO_VALUE

    def get(self, read: Callable[[str], _T], *columns: str) -> _T | None:
        """Return what `read` makes of the first of these columns that has a value."""
        for column in columns:
            if (text := self._values.get(column.lower(), "")).lower() not in _NO_VALUE:
                try:
                    return read(text)
                except (ValueError, NegotiatorError):
                    cause = f"{text[:40]!r} is not what sacct prints as {column}"
                    raise NegotiatorError(cause, self._location) from None
        return None


def read_sacct(lines: Iterable[str], source: str) -> Workload:
    """Return the jobs of a listing. The rows of their steps are passed over."""
    workload, header = Workload(), list[str]()
    for number, line in enumerate(lines, start=1):
        cells, location = [cell.strip() for cell in line.split("|")], Location(source, number)
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if not header:
            header = _checked_header(cells, location)
        elif len(cells) != len(header):
            raise NegotiatorError(
                f"the heading has {len(header)} columns, and this row has {len(cells)}; leave out"
                " any column whose text can hold a '|', such as JobName",
                location,
            )
        else:
            _add(_Row(dict(zip(header, cells, strict=True)), location), workload)
    return workload


def _checked_header(cells: list[str], location: Location) -> list[str]:
    header = [cell.lower() for cell in cells]
    if missing := [each[0] for each in _NEEDED if {*map(str.lower, each)}.isdisjoint(header)]:
        cause = f"this output of sacct has no heading {', '.join(missing)}; make it with: {COMMAND}"
        raise NegotiatorError(cause, location)
    return header


def _add(row: _Row, workload: Workload) -> None:
    name = row.get(str, "JobID", "JobIDRaw") or ""
    if "." in name:
        return
    # A job that waited for another, or for a time of day, could not have started any sooner.
    submit = row.get(_moment, "Eligible", "Submit")
    runtime = row.get(_seconds, "Elapsed") or row.get(int, "ElapsedRaw") or 0
    state = row.get(str.upper, "State") or ""
    resources = _resources(row)
    if row.lacks("Start") or submit is None or not (runtime or state.startswith("COMPLETED")):
        workload.leave_out(name, "it never ran")
    elif row.lacks("End") or state == "RUNNING":
        workload.leave_out(name, "it had not ended")
    elif resources.cores < 1:
        workload.leave_out(name, "its number of cores was not recorded")
    else:
        limit = row.get(_seconds, "Timelimit") or 60 * (row.get(int, "TimelimitRaw") or 0)
        names = row.get(str, "User") or "unknown", row.get(str, "Account") or ""
        workload.jobs.append(TraceJob(name, submit, runtime, resources, limit or None, *names))


def _resources(row: _Row) -> JobResources:
    tres = row.get(_tres, "AllocTRES", "ReqTRES") or {}
    cores = tres.get("cpu") or row.get(_count, "AllocCPUS", "NCPUS", "ReqCPUS") or 0
    nodes = tres.get("node") or row.get(_count, "AllocNodes", "NNodes") or 1
    memory = tres.get("mem") or row.get(lambda text: _memory(text, cores, nodes), "ReqMem") or 0
    gpus = tres.get("gres/gpu") or sum(n for key, n in tres.items() if key.startswith("gres/gpu:"))
    queue = row.get(str, "Partition")
    others = [Attribute.of(attr.spelling(attr.QUEUE), queue)] if queue else []
    if nodes > 1:
        amounts = {CPUS: cores, "Memory": memory, "GPUs": gpus}
        each = {name: ceil(amount / nodes) for name, amount in amounts.items() if amount}
        others.append(write_layouts([Layout((Part(0, nodes, each, apart=0),))]))
    return JobResources(cores, memory, gpus, tuple(others))


def _tres(text: str) -> dict[str, int]:
    """Read `cpu=8,mem=32G,node=1,gres/gpu=2`, and keep what a simulation uses."""
    pairs = dict(item.split("=", 1) for item in text.split(","))
    return {
        name: mebibytes(value) if name == "mem" else _count(value)
        for name, value in pairs.items()
        if name in ("cpu", "mem", "node", "gres/gpu") or name.startswith("gres/gpu:")
    }


def _count(text: str) -> int:
    """Read a count, which sacct may write as `2K` for 2048."""
    return round(float(text[:-1]) * 1024) if text.endswith("K") else int(text)


def _memory(text: str, cores: int, nodes: int) -> int:
    """Read a size. Older releases end it with `c` for each core, or `n` for each node."""
    return mebibytes(text.rstrip("cn")) * {"c": cores, "n": nodes}.get(text[-1], 1)


def _seconds(text: str) -> int:
    return 0 if _NO_TIME.fullmatch(text) else slurm_duration(text)


def _moment(text: str) -> float:
    """Read a date, or seconds since 1970. Only differences matter, so a date needs no zone."""
    if text.isdigit():
        return int(text)
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
