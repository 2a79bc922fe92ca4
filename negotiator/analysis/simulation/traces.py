"""Reading recorded workloads: the Standard Workload Format, and the ads of a history."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from negotiator.analysis.simulation.workload import JobResources, TraceJob, Workload
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.forms import parse_chunks, read_chunks
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import submitter_name, time_limit

SWF_FIELDS = 18
MAX_LINE_LENGTH = 2**20
#: Seconds, or cores. A larger figure is a damaged one.
_LARGEST = 1e12
#: A job that was swapped out has a row for each stretch, besides the row that sums them up.
_PARTIAL_STATUSES = (2, 3, 4)
_KEPT_FROM_ADS = (
    attr.spelling(attr.QUEUE),
    attr.spelling(attr.PROJECT),
    "ConcurrencyLimits",
    "JobPrio",
)


def read_workload(path: Path) -> Workload:
    """Read a trace, a history or a YAML description, and return its jobs by time of submission."""
    if path.suffix.lower() in (".yaml", ".yml"):
        from negotiator.analysis.simulation.synthetic import generate

        workload = generate(path)
    else:
        chunks = read_chunks(path)
        first = next(chunks, "")
        whole = chain([first], chunks)
        is_swf = re.match(r"\s*[;\d]", first)
        workload = _swf(whole, str(path)) if is_swf else _history(parse_chunks(whole, str(path)))
    if not (workload.jobs or workload.left_out):
        raise NegotiatorError("there is no job in it", Location(str(path)))
    workload.jobs.sort(key=lambda job: job.submit)
    return workload


def _swf(chunks: Iterable[str], source: str) -> Workload:
    workload = Workload()
    for number, line in enumerate(_lines(chunks, source), start=1):
        row, _, comment = line.partition(";")
        if size := re.match(r"\s*MaxProcs:\s*([1-9]\d{0,8})\b", comment):
            workload.machine_cores = int(size[1])
        if words := row.split():
            _add_row(words, workload, Location(source, number))
    return workload


def _lines(chunks: Iterable[str], source: str) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        yield from lines
        if len(rest) > MAX_LINE_LENGTH:
            cause = f"a line is longer than the limit of {MAX_LINE_LENGTH >> 20} MiB"
            raise NegotiatorError(cause, Location(source))
    yield rest


def _add_row(words: list[str], workload: Workload, location: Location) -> None:
    """Add a row of an SWF trace to the jobs, or to those left out. In any field, -1 is unknown."""
    if len(words) != SWF_FIELDS:
        raise NegotiatorError(
            f"a row has {SWF_FIELDS} numbers, and this has {len(words)}", location
        )
    figures = [_figure(word, location) for word in words]
    _, submit, _, runtime, given, _, _, asked, limit, kib_per_core, status, user, group = figures[
        :13
    ]
    cores = math.ceil(given if given > 0 else asked)
    if status in _PARTIAL_STATUSES:
        workload.leave_out(words[0], "it is one stretch of a job that has a row of its own")
    elif submit < 0 or runtime < 0 or cores < 1:
        lacking = "submit time" if submit < 0 else "run time" if runtime < 0 else "number of cores"
        workload.leave_out(words[0], f"its {lacking} was not recorded")
    else:
        resources = JobResources(cores, math.ceil(max(0, kib_per_core) / 1024) * cores)
        names = f"u{user:.0f}" if user >= 0 else "unknown", f"g{group:.0f}" if group >= 0 else ""
        workload.jobs.append(
            TraceJob(words[0], submit, runtime, resources, _positive(limit), *names)
        )


def _figure(word: str, location: Location) -> float:
    try:
        if abs(figure := float(word)) < _LARGEST:
            return figure
    except ValueError:
        pass
    hint = "; write a decimal point" if "," in word else ""
    raise NegotiatorError(f"{word[:30]!r} is not a time or a count{hint}", location)


def _positive(figure: float) -> float | None:
    return figure if 0 < figure < _LARGEST else None


def _history(ads: Iterable[ClassAd]) -> Workload:
    workload = Workload()
    for ad in sorted(map(_essentials, ads), key=job_id):
        name, submit = str(job_id(ad)), _positive(ad.number("qdate", 0))
        runtime = _runtime(ad)
        if submit is None or runtime is None:
            workload.leave_out(name, "it has no QDate" if submit is None else "it never ran")
            continue
        cores, memory, gpus = (
            math.ceil(_positive(ad.number(f"request{each}", 0)) or 0)
            for each in ("cpus", "memory", "gpus")
        )
        others = tuple(
            ad.attributes[n.lower()]
            for n in (*_KEPT_FROM_ADS, attr.spelling(attr.LAYOUTS))
            if n in ad
        )
        group, _, user = submitter_name(ad).partition("@")[0].rpartition(".")
        limit = time_limit(ad)
        resources = JobResources(max(1, cores), memory, gpus, others)
        workload.jobs.append(TraceJob(name, submit, runtime, resources, limit, user, group))
    return workload


def _essentials(ad: ClassAd) -> ClassAd:
    """Return the few values of a job's ad that a simulation reads.

    `Requirements` are dropped, since they speak of other machines.
    """
    names = [
        *_KEPT_FROM_ADS,
        attr.spelling(attr.TIME_LIMIT),
        attr.spelling(attr.JOB_DURATION),
        "ClusterId",
        "ProcId",
        "QDate",
    ]
    names += [
        "RequestCpus",
        "RequestMemory",
        "RequestGPUs",
        "CompletionDate",
        "JobCurrentStartDate",
    ]
    names += ["RemoteWallClockTime", "NumJobStarts", "User", "Owner", "AccountingGroup", "NiceUser"]
    kept = {}
    for name in names:
        value = ad.string(name) or ad.number(name)
        if isinstance(value, str) or (value is not None and math.isfinite(value)):
            attribute = ad.attributes[name.lower()]
            kept[name.lower()] = Attribute.of(name, value) if attribute.formula else attribute
    return ClassAd.wrap(kept | {n: ad.attributes[n] for n in ad.attributes.keys() & {"layouts"}})


def _runtime(ad: ClassAd) -> float | None:
    """Return the seconds that a job ran: its last run alone, where the ad tells that apart."""
    start, end = ad.number("jobcurrentstartdate", 0), ad.number("completiondate", 0)
    total = _positive(ad.number("remotewallclocktime", 0))
    if 0 < start <= end < _LARGEST and (ad.number("numjobstarts", 1) > 1 or total is None):
        return float(end - start)
    return total
