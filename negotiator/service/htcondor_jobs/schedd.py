"""This machine's schedd in an HTCondor pool. We read its queue, and its tools change it."""

import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from negotiator.config.configuration import Configuration
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, parseAds
from negotiator.htcondor.job_queue import JobQueue
from negotiator.htcondor.wire.codes import Code
from negotiator.model.ads import jobs_named, string
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.htcondor.source import connect
from negotiator.pools.local.jobs import Job
from negotiator.pools.source import AdKind, PendingReason
from negotiator.service.htcondor_jobs import launch_files, tools
from negotiator.service.htcondor_jobs.ads import GAP, job_of
from negotiator.service.local.selection import EVERY_JOB, Selection
from negotiator.service.schedd import Build, Schedd
from negotiator.submit.context import SubmitContext, own_name
from negotiator.submit.site import Site
from negotiator.submit.submission import Submission

_STARTED = (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)
#: For each action, its tool and the statuses of the jobs that it applies to.
_ACTIONS = {
    "remove": ("condor_rm", (JobStatus.IDLE, *_STARTED, JobStatus.HELD)),
    "hold": ("condor_hold", (JobStatus.IDLE, *_STARTED)),
    "release": ("condor_release", (JobStatus.HELD,)),
    "requeue": ("condor_vacate_job", _STARTED),
}
_IDS_AT_ONCE = 5000
_LONGEST_PAUSE = 2.0


class HTCondorSchedd(Schedd):
    """The schedd of this machine, in the pool that has these collectors."""

    def __init__(self, pool: str) -> None:
        self._pool = pool
        self.source = connect(pool, None, warn=lambda warnings: None, lean=True)

    def close(self) -> None:
        """Do nothing, since each question has a connection of its own."""

    def info(self) -> dict[str, Any]:
        """Return our name, and whether we are root."""
        return {"user": own_name(), "administrator": os.geteuid() == 0}

    def configuration(self) -> Configuration:
        """Return the configuration of this machine's HTCondor."""
        return self.source.read_here()

    def slots(self) -> list[ClassAd]:
        """Return the ads of the pool's slots, dynamic ones included."""
        return list(self.source.ads(AdKind.SLOT))

    def enqueue(self, build: Build) -> Submission:
        """Hand the jobs to `condor_submit`, and clear away the files of those that have left."""
        from negotiator.service.htcondor_jobs.submission import submit

        old = launch_files.old_files()
        own = jobs_named([own_name()]) if old else "false"
        in_use = {Path(string(ad, "in")) for ad in self._queue.ads(own, ["In"])}
        launch_files.remove(set(old) - in_use)
        return submit(build, self.submit_context(), self.configuration().policy)

    def submit_context(self) -> SubmitContext:
        """Return what jobs are made for: what this machine declares, and the pool's hosts."""
        names = {string(ad, "machine") for ad in self.source.ads(AdKind.SLOT, None, ["Machine"])}
        hosts = tuple(sorted(names))  # for `--nodelist`
        site = Site.of(self.configuration().policy)._replace(hosts=hosts)
        return SubmitContext(own_name(), site=site, slots=self.slots)

    def queued_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Return the jobs that are in the queue."""
        return map(job_of, self._queue.ads(_constraint(selection), None))

    def job_batches(
        self, attributes: Sequence[str], selection: Selection = EVERY_JOB
    ) -> list[tuple[ClassAd, list[int]]]:
        """Return an ad for each run of jobs of a cluster that are alike in `attributes`."""
        names = [name.lower() for name in ("ClusterId", "JobStatus", *attributes)]

        def key(ad: ClassAd) -> list[str | None]:
            return [each.text if each else None for each in map(ad.attributes.get, names)]

        runs = (list(run) for _, run in groupby(map(Job.ad, self.queued_jobs(selection)), key))
        return [(run[0], [job_id(ad).proc for ad in run]) for run in runs]

    def past_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Return the jobs that `condor_history` lists, the newest first."""
        _ = self._queue
        clusters = selection.clusters | {job.cluster for job in selection.jobs}
        wanted = _constraint(Selection(clusters, owners=selection.owners))
        listing = tools.run("condor_history", "-long", "-constraint", wanted).output
        return iter(selection.among(map(job_of, parseAds(listing))))

    def pending_reasons(self) -> Sequence[PendingReason]:
        """Return why this schedd's jobs wait, by a cycle on the pool as it is."""
        from negotiator.matchmaker.cycle import run_cycle
        from negotiator.reports.why import short_reasons

        reasons = short_reasons(run_cycle(*self.source.afresh().state()))
        return [each for each in reasons if each.schedd == self._queue.name_in_jobs]

    def act(self, action: str, selection: Selection, reason: str | None = None) -> int:
        """Have HTCondor's tool `remove`, `hold`, `release` or `requeue` jobs. Return how many."""
        tool, statuses = _ACTIONS[action]
        ads = self._queue.ads(_constraint(selection), ["ClusterId", "ProcId", "JobStatus", "Owner"])
        ids = [str(job.id) for job in map(job_of, ads) if job.status in statuses]
        if ads and not ids and selection.within is not None:
            first = job_of(ads[0])
            raise NegotiatorError(
                f"cannot {action} job {first.id}: it is {first.status.name.lower()}"
            )
        foreign = [ad for ad in ads if string(ad, "owner") != own_name()]
        if foreign and not self.info()["administrator"]:
            owner, job = string(foreign[0], "owner"), job_id(foreign[0])
            raise NegotiatorError(f"only {owner} or an administrator may {action} job {job}")
        changed, why = 0, ["-reason", _as_reason(reason)] if reason else []
        for start in range(0, len(ids), _IDS_AT_ONCE):
            # A tool fails if one job has only just left, which is no reason to spare the others.
            answer = tools.attempt(tool, *why, *ids[start : start + _IDS_AT_ONCE])
            changed += len(re.findall(r"^Job [0-9]", answer.output, re.MULTILINE))
            if not (changed or answer.succeeded):
                raise NegotiatorError(f"{tool}: {answer.remarks}")
        return changed

    def wait(
        self,
        selection: Selection = EVERY_JOB,
        timeout: float | None = None,
        *,
        count: int | None = None,
        log: str | None = None,
    ) -> bool:
        """Look at the queue until the jobs now selected, or `count` of them, have left."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        pending, pause = self._ids(selection, log), 0.1
        for cluster in (selection.within or set()) - {job.cluster for job in pending}:
            if not self._ever_had(cluster):
                raise NegotiatorError(f"there is no cluster {cluster} in the queue or the history")
        spared = 0 if count is None else max(0, len(pending) - count)
        while len(pending) > spared:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(pause := min(2 * pause, _LONGEST_PAUSE), left))
            pending &= self._ids(selection, log)
        return True

    def _ever_had(self, cluster: int) -> bool:
        whole = Selection(frozenset([cluster]))
        return bool(self._ids(whole, None) or next(self.past_jobs(whole), None))

    def _ids(self, selection: Selection, log: str | None) -> set[JobId]:
        ads = self._queue.ads(_constraint(selection), ["ClusterId", "ProcId", "Iwd", "UserLog"])
        paths = (os.path.normpath(Path(string(ad, "iwd"), string(ad, "userlog"))) for ad in ads)
        return {job_id(ad) for ad, path in zip(ads, paths, strict=True) if log in (None, path)}

    @cached_property
    def _queue(self) -> JobQueue:
        """The queue of this machine's schedd, which must be in the pool, since the tools use it."""
        machine = (self.configuration().get("FULL_HOSTNAME") or "").lower()
        schedds = self.source.collectors.query(Code.QUERY_SCHEDDS)
        for ad in sorted(schedds, key=lambda ad: "@" in string(ad, "name")):
            if string(ad, "machine").lower() == machine:
                return JobQueue(string(ad, "name"), string(ad, "myaddress"), self.source.client)
        elsewhere = ", ".join(sorted({string(ad, "machine") for ad in schedds}))
        advice = f"log in to {elsewhere}" if elsewhere else "is HTCondor still starting?"
        raise NegotiatorError(f"the pool {self._pool} has no schedd on this machine; {advice}")


def _as_reason(text: str) -> str:
    """Return a text that a schedd can put between double quotes, which it does with no escapes."""
    return " ".join(text.translate(str.maketrans('"\\', "'/")).split())


def _constraint(selection: Selection) -> str:
    """Return the constraint for the selected jobs, with a list for each cluster's."""
    clauses = [jobs_named([*map(str, selection.clusters), *selection.owners])]
    for cluster, jobs in groupby(sorted(selection.jobs), lambda job: job.cluster):
        procs = ", ".join(str(job.proc) for job in jobs)
        clauses.append(f"(ClusterId == {cluster} && member(ProcId, {{{procs}}}))")
    return f"({' || '.join(filter(None, clauses)) or 'true'}) && {GAP} =!= true"
