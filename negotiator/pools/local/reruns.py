"""Jobs that have ended, as a client would send them again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from negotiator.accountant.concurrency import array_limit_for
from negotiator.model.jobs import JobId
from negotiator.pools.local.admission import RESERVED
from negotiator.pools.local.endings import failure
from negotiator.pools.local.jobs import Job
from negotiator.submit.conditions import (
    Clause,
    Condition,
    Kind,
    either,
    read_clauses,
    write_clauses,
)
from negotiator.submit.file_names import files_again
from negotiator.submit.options import AFTER_JOBS, RERUN_OF
from negotiator.submit.submission import Cluster, Submission, Texts, literal

_NOT_REPEATED = RESERVED | {AFTER_JOBS.lower()}


def again(
    jobs: Sequence[Job], new_cluster: Callable[[], int], jobs_in: Callable[[int], Mapping[int, Job]]
) -> Submission:
    """Return a new cluster for each of the old, in which jobs keep their numbers and their order.

    `jobs_in` gives a cluster's jobs by `ProcId`, whether they are in the queue or in the history.
    """
    order, clusters = _Order(jobs_in), []
    for old, members in groupby(sorted(jobs, key=lambda job: job.id), lambda job: job.id.cluster):
        own, number = list(members), new_cluster()
        ad = _given(own[0].cluster.texts) | {RERUN_OF: str(old)}
        if limits := ad.get("ConcurrencyLimits"):
            ad["ConcurrencyLimits"] = array_limit_for(limits, number)
        differences = [
            _given(job.own) | files_again(job.ad(), JobId(number, job.id.proc)) | order.of(job)
            for job in own
        ]
        clusters.append(Cluster(number, ad, differences, [job.id.proc for job in own]))
        order.repeated[old] = number, {job.id.proc for job in own}
    return Submission(clusters, order.warnings)


def _given(texts: Texts) -> Texts:
    return {name: text for name, text in texts.items() if name.lower() not in _NOT_REPEATED}


@dataclass
class _Order:
    """Carries the conditions of old jobs over to the new ones."""

    jobs_in: Callable[[int], Mapping[int, Job]]
    #: By old cluster, the new one and the jobs that it has.
    repeated: dict[int, tuple[int, set[int]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _known: dict[tuple[int, str, int | None], Texts] = field(default_factory=dict)

    def of(self, job: Job) -> Texts:
        """Return the `AfterJobs` of a job that runs again, if it has anything to wait for."""
        written = job.ad().string(AFTER_JOBS) or ""
        key = job.id.cluster, written, job.id.proc if Kind.SAME_INDEX in written else None
        if key not in self._known:
            clauses: list[Clause] = []
            for clause in read_clauses(written):
                # An alternative that is dropped must not let the job pass one that is not.
                ways = list(filter(None, (self._carried(condition, job) for condition in clause)))
                clauses += either(ways) if ways else []
            self._known[key] = {AFTER_JOBS: literal(write_clauses(clauses))} if clauses else {}
        return self._known[key]

    def _carried(self, condition: Condition, child: Job) -> list[Clause]:
        """Return the condition on those of its jobs that run again or have not ended."""
        if not condition.cluster:
            return [(condition,)]
        number, procs = self.repeated.get(condition.cluster, (0, set()))
        old = self.jobs_in(condition.cluster)
        if condition.kind is Kind.SAME_INDEX:
            proc = child.id.proc if child.id.proc in old else None
            condition = Condition(Kind.SUCCESS, condition.cluster, proc)
        named = old.keys() | procs if condition.proc is None else {condition.proc}
        others = [old.get(proc) for proc in sorted(named - procs)] if named else [None]
        if condition.kind is Kind.SUCCESS and not all(map(_may_succeed, others)):
            self.warnings.append(
                f"the rerun of cluster {child.id.cluster} does not wait for all of job "
                f"{condition.parent}, which is not known to have succeeded; rerun them together"
            )
        carried = [condition._replace(cluster=number)] if named & procs else []
        carried += [condition._replace(proc=it.id.proc) for it in others if it and not it.finished]
        return [(each,) for each in carried]


def _may_succeed(job: Job | None) -> bool:
    return job is not None and not (job.finished and failure(job))
