"""Submitter ads, made from the queue, and their table."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from negotiator.expr import ClassAd
from negotiator.model.ads import number, string
from negotiator.model.autoclusters import schedd_of
from negotiator.model.figures import shown
from negotiator.model.jobs import JobStatus, submitter_name
from negotiator.pools.source import JobRun
from negotiator.reports.tables import table

_COUNTS = ("RunningJobs", "IdleJobs", "HeldJobs")
_COUNTED_IN: dict[float | None, str] = {
    JobStatus.IDLE: "IdleJobs",
    JobStatus.RUNNING: "RunningJobs",
    JobStatus.TRANSFERRING_OUTPUT: "RunningJobs",
    JobStatus.SUSPENDED: "RunningJobs",
    JobStatus.HELD: "HeldJobs",
}


def submitter_ads(runs: Iterable[JobRun], machine: str) -> list[ClassAd]:
    """Return an ad for each submitter at each schedd. `machine` is for jobs that name none."""
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for ad, procs in runs:
        if count := _COUNTED_IN.get(ad.number("jobstatus", JobStatus.IDLE)):
            counts[submitter_name(ad), schedd_of(ad) or machine][count] += len(procs)
    return [
        ClassAd(
            {"MyType": "Submitter", "Name": name, "Machine": schedd, "ScheddName": schedd}
            | {count: jobs[count] for count in _COUNTS}
        )
        for (name, schedd), jobs in sorted(counts.items())
    ]


def submitter_lines(ads: Iterable[ClassAd]) -> list[str]:
    """Return the table of `status -submitters`, by name and schedd, with the totals last."""
    ordered = sorted(ads, key=lambda ad: (string(ad, "name"), string(ad, "machine")))
    rows = [
        [string(ad, "name"), string(ad, "machine"), *(shown(number(ad, n)) for n in _COUNTS)]
        for ad in ordered
    ]
    totals = [shown(sum(number(ad, count) for ad in ordered)) for count in _COUNTS]
    headings = ["Name", "Machine", *(f">{count}" for count in _COUNTS)]
    return table(headings, rows, footer=["Total", "", *totals])
