"""All that the commands ask of a pool, but for new jobs."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.reports.slurm.jobs import ATTRIBUTES, SlurmJob, State
from negotiator.service.connect import connect
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection
from negotiator.service.schedd import Schedd
from negotiator.submit.submission import Cluster, ad_of

if TYPE_CHECKING:
    from negotiator.policy.policy import Policy
    from negotiator.reports.slurm.sinfo import Node

#: A job may leave the queue so many seconds after it was removed, and so after later ones.
_LATE_TO_LEAVE = 3600


class Pool(ExitStack):
    """A pool as Slurm's commands see it. It is reached when it is first needed."""

    def __init__(self, home: Path | None = None) -> None:
        super().__init__()
        self.home = home

    @cached_property
    def schedd(self) -> Schedd:
        """The keeper of its queue."""
        return self.enter_context(connect(folder=self.home))

    @cached_property
    def client(self) -> Client:
        """The connection to its service, for what only the pool of one machine does."""
        return self.enter_context(Client.connect(self.home))

    @cached_property
    def policy(self) -> "Policy":
        """Its settings."""
        return self.schedd.configuration().policy

    def require_a_node(self, cluster: Cluster) -> None:
        """Refuse a job that no node could run. A tool would hide a warning, and wait."""
        job, nodes = ad_of(cluster.ad), self.nodes()
        units = {"cpus": "cores", "memory": "MiB of memory", "gpus": "GPUs"}
        offers = [
            (name, unit, [node.total(name) for node in nodes]) for name, unit in units.items()
        ]
        if model := job.attributes.get("requiregpus"):
            counts = [node.gpus_that_satisfy(model) for node in nodes]
            offers.append(("gpus", "GPUs of one model", counts))
        for resource, unit, amounts in offers:
            most = max(amounts, default=0)
            if (asked := job.number(f"request{resource}", 0)) > most:
                cause = f"the job asks for {asked:,} {unit}, and no node has more than {most:,}"
                raise NegotiatorError(f"Requested node configuration is not available: {cause}")

    def caller(self) -> tuple[str, bool]:
        """Return the name by which it knows us, and whether we are an administrator."""
        info = self.schedd.info()
        return info["user"], info["administrator"]

    def nodes(self) -> list["Node"]:
        """Return its hosts."""
        from negotiator.reports.slurm.sinfo import nodes_of

        return nodes_of(self.schedd.slots(), self.policy)

    def queued(self, selection: Selection, *, whole: bool = False) -> list[SlurmJob]:
        """Return the jobs in the queue. Only `whole` ads name their files."""
        now = time.time()
        if whole:
            jobs = self.schedd.queued_jobs(selection)
            return [SlurmJob(job.ad(), [job.id.proc], now) for job in jobs]
        return [SlurmJob(*batch, now) for batch in self.schedd.job_batches(ATTRIBUTES, selection)]

    def jobs(self, selection: Selection, since: float, *, whole: bool = False) -> list[SlurmJob]:
        """Return the jobs in the queue, and those that have ended since a moment."""
        queued, past, now = self.queued(selection, whole=whole), [], time.time()
        for each in self.schedd.past_jobs(selection):
            job = SlurmJob(each.ad(), [each.id.proc], now)
            if (job.end or now) < since - _LATE_TO_LEAVE:
                break
            if (job.end or now) >= since:
                past.append(job)
        gone = {job.ids[0] for job in past}  # Some may have left between the two questions.
        still = ((job, [it.proc for it in job.ids if it not in gone]) for job in queued)
        return [replace(job, procs=procs) for job, procs in still if procs] + past

    def explained(self, jobs: Sequence[SlurmJob]) -> Iterator[SlurmJob]:
        """Yield the jobs with why and until when they wait. Tasks that differ in that are split."""
        if all(job.state is not State.PENDING for job in jobs):
            yield from jobs
            return
        known: defaultdict[int, dict[int, tuple[str, float | None]]] = defaultdict(dict)
        for _, (cluster, first), (_, last), words, start in reversed(self.schedd.pending_reasons()):
            known[cluster] |= dict.fromkeys(range(first, last + 1), (words, start))
        for job in jobs:
            reasons = known[job.cluster] if job.state is State.PENDING else {}
            for reason, procs in groupby(job.procs, reasons.get):
                why, start = reason or ("", None)
                yield replace(job, procs=list(procs), why=why, reserved_start=start)

    def act(self, action: str, jobs: Iterable[SlurmJob]) -> None:
        """`remove`, `hold`, `release` or `requeue` jobs, all or none."""
        self.schedd.act(action, _these(jobs))

    def signal(self, jobs: Iterable[SlurmJob], number: int, target: str) -> None:
        """Send a signal to the `steps` of running jobs, to their `shell`, or to `all`."""
        self.client.call("signal", selection=_these(jobs).to_json(), number=number, target=target)

    def edit(self, jobs: Iterable[SlurmJob], changes: Mapping[str, int]) -> list[str]:
        """Change the `time`, `cpus`, `memory` or `gpus` of jobs, and return warnings."""
        answer = self.client.call("edit", selection=_these(jobs).to_json(), changes=changes)
        return list(answer["warnings"])

    def drain(self, reason: str | None) -> None:
        """Start no more jobs or, with no reason, start them again."""
        from negotiator.model.maintenance import Drain

        self.client.call("drain", order=reason and Drain(0, None, reason, False))

    def prioritize(self, jobs: Iterable[SlurmJob], priority: int) -> None:
        """Set the order of jobs among their owner's."""
        self.client.prioritize(_these(jobs), priority)


def _these(jobs: Iterable[SlurmJob]) -> Selection:
    ids: frozenset[JobId] = frozenset(each for job in jobs for each in job.ids)
    assert ids, "an empty selection would be every job"
    return Selection(jobs=ids)
