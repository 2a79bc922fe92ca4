"""Jobs that wait for others, or for a moment.

`AfterJobs` has a job's conditions. `WaitingFor` has those that are still to be met, and keeps the
job out of the cycle. A condition is struck off in the same transaction in which it is met, so
nothing depends on how long the history is kept.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from negotiator.errors import NegotiatorError
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.local import lifecycle
from negotiator.pools.local.jobs import Job, alike
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.parents import Never, Parent, Verdict
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runfiles import Hold, HoldCode
from negotiator.submit.conditions import (
    Clause,
    Condition,
    Kind,
    either,
    read_clauses,
    write_clauses,
)
from negotiator.submit.options import AFTER_JOBS, REMOVE_IF_ORPHANED
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION, literal

_WAITING_FOR = attr.spelling(attr.WAITING_FOR)
#: Among so many of the last jobs to leave, a name is looked for that no queued job has.
_RECENT_JOBS = 10_000

_Judge = Callable[[Condition], Verdict]
#: A job by its cluster and `ProcId`, or with None all the jobs of a cluster.
_Jobs = tuple[int, int | None]


class Dependencies:
    """Tracks which clusters wait for what, and works out what each change does to them."""

    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue
        #: By cluster, and by job or None for the whole, the jobs that have waited for it.
        self._children: dict[int, defaultdict[int | None, set[_Jobs]]] = {}
        #: The clusters whose starts are waited for.
        self._watched: set[int] = set()
        #: The moments that are waited for, and by which jobs.
        self._moments: defaultdict[int, set[_Jobs]] = defaultdict(set)
        for group in alike(queue, {attr.WAITING_FOR}):
            self._note(group, _awaited(group[0]))

    def admitted(self, jobs: Sequence[Job], now: float) -> list[JobChange]:
        """Return new jobs, each waiting for its conditions, or held if one can never be met."""
        admitted: list[JobChange] = []
        earlier = _Earlier(self._queue, now)
        for number, members in groupby(jobs, lambda job: job.id.cluster):
            changes = []
            for group in alike(members, {AFTER_JOBS.lower()}):
                clauses = earlier.resolved(group[0])
                by_index = any(it.kind is Kind.SAME_INDEX for clause in clauses for it in clause)
                for same in ([job] for job in group) if by_index else [group]:
                    own = earlier.for_index(clauses, same[0].id.proc)
                    left, never = _judged(own, earlier.verdict)
                    changes += [_informed(job, left, never, now) for job in same]
                    self._note(same, left)
            earlier.new[number] = [job for job, _ in changes]
            admitted += changes
        return admitted

    def consequences(self, changes: Sequence[JobChange], now: float) -> list[JobChange]:
        """Return what these changes, which are yet to be made, do to the jobs that wait."""
        latest = {job.id: job for job, _ in changes}
        found: list[JobChange] = []
        # A job that is removed for want of its parent may have children of its own.
        while news := {job.id.cluster for job, _ in changes if self._is_awaited(job)}:
            parents = {cluster: self._parent(cluster, latest.values(), now) for cluster in news}
            children = set[_Jobs]()
            for job, _ in changes:
                if job.id.cluster in news:
                    children |= self._children[job.id.cluster].get(job.id.proc, set())
            for cluster, parent in parents.items():
                if parent.has_news(of_starts=cluster in self._watched):
                    children |= self._children[cluster][None]
            changes = self._review(children, latest, _judge(parents, now), now)
            latest.update((job.id, job) for job, _ in changes)
            found += changes
        return found

    def due(self, now: float) -> list[JobChange]:
        """Return the changes to the jobs whose moment has come."""
        come = [moment for moment in self._moments if moment <= now]
        waiting = set[_Jobs]().union(*(self._moments[moment] for moment in come))
        changes = self._review(waiting, {}, _judge({}, now), now)
        # While there are changes, the store may yet refuse them.
        for moment in come if not changes else ():
            del self._moments[moment]
        return changes

    def forget(self, left: Sequence[JobId]) -> None:
        """Stop tracking the clusters of these jobs that now have none in the queue."""
        for cluster in {job.cluster for job in left} & self._children.keys():
            if not self._queue.jobs_in(cluster):
                del self._children[cluster]
                self._watched.discard(cluster)

    def _note(self, alike_jobs: Sequence[Job], clauses: Iterable[Clause]) -> None:
        cluster, proc = alike_jobs[0].id
        child = cluster, proc if len(alike_jobs) == 1 else None
        for condition in (condition for clause in clauses for condition in clause):
            if condition.kind is Kind.MOMENT:
                self._moments[condition.number].add(child)
            else:
                children = self._children.setdefault(condition.cluster, defaultdict(set))
                children[condition.proc].add(child)
            if condition.kind is Kind.START:
                self._watched.add(condition.cluster)

    def _is_awaited(self, job: Job) -> bool:
        cluster = job.id.cluster
        starts = job.status == JobStatus.RUNNING and cluster in self._watched
        return starts or (job.finished and cluster in self._children)

    def _parent(self, cluster: int, changed: Iterable[Job], now: float) -> Parent:
        own = {job.id.proc: job for job in changed if job.id.cluster == cluster}
        leaving = sum(job.finished for job in own.values())
        return Parent(self._queue.jobs_in(cluster), own, leaving, now)

    def _review(
        self, children: Collection[_Jobs], latest: dict[JobId, Job], judge: _Judge, now: float
    ) -> list[JobChange]:
        """Return the changes to those of these jobs whose conditions are not as before."""

        @cache
        def judged(text: str) -> tuple[list[Clause], Never | None] | None:
            before = read_clauses(text.strip('"'))
            left, never = _judged(before, judge)
            return (left, never) if tuple(left) != before else None

        changes = []
        for queued in self._in_queue(children):
            job = latest.get(queued.id, queued)
            if not job.finished and (news := judged(job.own.get(_WAITING_FOR, ""))):
                changes.append(_informed(job, *news, now))
                for condition in (each for clause in news[0] for each in clause):
                    if condition.kind is Kind.MOMENT:  # It may follow from a start.
                        self._moments[condition.number].add(job.id)
        return changes

    def _in_queue(self, named: Collection[_Jobs]) -> Iterator[Job]:
        for cluster, proc in sorted(named, key=lambda jobs: (jobs[0], jobs[1] or 0)):
            if proc is None:
                yield from self._queue.jobs_in(cluster)
            elif (cluster, None) not in named and (job := self._queue.get(JobId(cluster, proc))):
                yield job


class _Earlier:
    """The jobs that a new one can wait for: past, queued, or before it in its submission."""

    def __init__(self, queue: JobQueue, now: float) -> None:
        self._queue, self._now = queue, now
        self.new: dict[int, list[Job]] = {}
        self._known: dict[int, tuple[Parent, Collection[int]]] = {}

    def resolved(self, job: Job) -> list[Clause]:
        """Return a job's conditions, with the clusters that have a name in place of that name."""
        ad = job.ad()
        try:
            clauses = read_clauses(ad.string(AFTER_JOBS) or "")
        except NegotiatorError as error:
            raise NegotiatorError(f"{AFTER_JOBS}: {error.cause}") from None

        def by_number(condition: Condition) -> list[Clause]:
            if condition.kind is Kind.SINGLETON:
                name = ad.string("jobbatchname") or ""
                clusters = _named(self._queued(), job, name.__eq__)
                return [(Condition(Kind.END, cluster),) for cluster in clusters]
            if condition.name:
                clusters = self._called(condition.name, job)
                return [(condition._replace(cluster=each, name=""),) for each in clusters]
            return [(condition,)]

        return [each for clause in clauses for each in either(list(map(by_number, clause)))]

    def for_index(self, clauses: Sequence[Clause], index: int) -> list[Clause]:
        """Return the clauses for one task. As in Slurm, one with no counterpart waits for all."""

        def own(condition: Condition) -> Condition:
            if condition.kind is not Kind.SAME_INDEX:
                return condition
            proc = index if index in self._cluster(condition.cluster)[1] else None
            return Condition(Kind.SUCCESS, condition.cluster, proc)

        return [tuple(map(own, clause)) for clause in clauses]

    def verdict(self, condition: Condition) -> Verdict:
        """Return what is left of a new condition, and raise if it is on no job that is known."""
        if condition.kind is Kind.MOMENT:
            return _judge({}, self._now)(condition)
        parent, procs = self._cluster(condition.cluster)
        if not procs or (condition.proc is not None and condition.proc not in procs):
            raise NegotiatorError(f"cannot wait for job {condition.parent}: no such job is known")
        return parent.verdict(condition)

    def _cluster(self, number: int) -> tuple[Parent, Collection[int]]:
        if number not in self._known:
            past, _ = self._queue.history(None, MAX_JOBS_PER_SUBMISSION, [number])
            queued = self.new.get(number) or self._queue.jobs_in(number)
            jobs = {job.id.proc: job for job in (*past, *queued)}
            leaving = sum(job.finished for job in queued)
            self._known[number] = Parent(queued, jobs, leaving, self._now), jobs.keys()
        return self._known[number]

    def _queued(self) -> list[Job]:
        """Return a job of each cluster that has not ended."""
        clusters = [*map(self._queue.jobs_in, self._queue.cluster_ids()), *self.new.values()]
        return [next(iter(jobs)) for jobs in clusters]

    def _called(self, name: str, child: Job) -> list[int]:
        """Return the queued clusters of that name, or else the last that has ended."""

        def fits(other: str) -> bool:
            return other.startswith(name[:-1]) if name.endswith("*") else other == name

        if queued := _named(self._queued(), child, fits):
            return queued
        if past := _named(self._queue.history(None, _RECENT_JOBS, None)[0], child, fits):
            return past[-1:]
        raise NegotiatorError(f"cannot wait for {name}: you have no job of that name")


def _named(jobs: Iterable[Job], child: Job, fits: Callable[[str], bool]) -> list[int]:
    """Return in order the clusters of these jobs that have the child's owner and a fitting name."""
    clusters = {job.cluster for job in jobs if job.cluster.uid == child.cluster.uid}
    return sorted(each.id for each in clusters if fits(each.ad.string("jobbatchname") or ""))


def _awaited(job: Job) -> Sequence[Clause]:
    return read_clauses(job.own.get(_WAITING_FOR, "").strip('"'))


def _judge(parents: dict[int, Parent], now: float) -> _Judge:
    """Return what judges conditions by the time, and by what is new of these clusters."""

    def verdict(condition: Condition) -> Verdict:
        if condition.kind is Kind.MOMENT:
            return condition if condition.number > now else None
        parent = parents.get(condition.cluster)
        return parent.verdict(condition) if parent else condition

    return verdict


def _judged(clauses: Iterable[Clause], judge: _Judge) -> tuple[list[Clause], Never | None]:
    """Return the clauses that are still open, and the first reason why another never will hold."""
    left, never = [], None
    for clause in clauses:
        verdicts = list(map(judge, clause))
        if None in verdicts:
            continue
        if still := tuple(each for each in verdicts if isinstance(each, Condition)):
            left.append(still)
        else:
            never = never or next(each for each in verdicts if isinstance(each, Never))
    return left, never


def _informed(job: Job, left: Sequence[Clause], never: Never | None, now: float) -> JobChange:
    """Leave only the open clauses in `WaitingFor`, and stop the job if another has failed.

    Once released, a job that was held waits only for the open ones.
    """
    if left or _WAITING_FOR in job.own:
        own = {name: text for name, text in job.own.items() if name != _WAITING_FOR}
        job = job._replace(own=own | {_WAITING_FOR: literal(write_clauses(left))} if left else own)
    if never is None:
        return JobChange(job)
    if job.ad().flag(REMOVE_IF_ORPHANED):
        return lifecycle.remove(job, never.reason, now)
    return lifecycle.hold(job, Hold(never.reason, HoldCode.JOB_POLICY), now)
