"""Reading recorded workloads: telling their formats apart, and the ads of a history."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from negotiator.analysis.simulation.swf import read_swf
from negotiator.analysis.simulation.workload import (
    LARGEST,
    JobResources,
    TraceJob,
    Workload,
    positive,
)
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.forms import parse_chunks, read_chunks
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import submitter_name, time_limit

MAX_LINE_LENGTH = 2**20
#: How each begins. An SWF trace may have a heading, which is not a line of an ad.
_SWF = re.compile(r"\s*+(?:\w[^\n=|]*+\n\s*+)?[;\d]")
_SACCT = re.compile(r"\s*+[\w.+\[\],%-]++\|")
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
        if _SACCT.match(first):
            from negotiator.analysis.simulation.sacct import read_sacct

            workload = read_sacct(_lines(whole, str(path)), str(path))
        elif _SWF.match(first):
            workload = read_swf(_lines(whole, str(path)), str(path))
        else:
            workload = _history(parse_chunks(whole, str(path)))
    if not (workload.jobs or workload.left_out):
        raise NegotiatorError("there is no job in it", Location(str(path)))
    workload.jobs.sort(key=lambda job: job.submit)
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


def _history(ads: Iterable[ClassAd]) -> Workload:
    workload = Workload()
    for ad in sorted(map(_essentials, ads), key=job_id):
        name, submit = str(job_id(ad)), positive(ad.number("qdate", 0))
        runtime = _runtime(ad)
        if submit is None or runtime is None:
            workload.leave_out(name, "it has no QDate" if submit is None else "it never ran")
            continue
        cores, memory, gpus = (
            math.ceil(positive(ad.number(f"request{each}", 0)) or 0)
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
    total = positive(ad.number("remotewallclocktime", 0))
    if 0 < start <= end < LARGEST and (ad.number("numjobstarts", 1) > 1 or total is None):
        return float(end - start)
    return total
