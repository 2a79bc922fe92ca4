"""Submitters as they take part in one cycle: their standing, and the jobs still to be matched."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import configured_limit, parse_limits
from negotiator.accountant.holdings import SubmitterClaims
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.priorities import effective_priority
from negotiator.accountant.weights import SlotWeights
from negotiator.errors import did_you_mean
from negotiator.expr import ClassAd
from negotiator.expr.values import is_true
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.budgets.budget import Setback, key_of, payer_of
from negotiator.matchmaker.budgets.meter import Meter, Stopped
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.slots import PoolSlots
from negotiator.matchmaker.validation import account_fault, job_fault, own_fault
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobId, Request, Submitter, time_limit
from negotiator.model.layouts import Layout, layouts_of
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally
from negotiator.policy.policy import Policy


@dataclass(slots=True, eq=False)
class PendingRequest:
    """A request, and how far the cycle has got with it."""

    request: Request
    #: What one job is expected to cost, before a slot is chosen.
    weight: float
    #: The job's concurrency limits, or None if they depend on the slot.
    tokens: str | None
    #: Why the request is set aside, if it is.
    fault: str | None
    #: Empty for an ordinary job.
    layouts: Sequence[Layout] = ()
    time_limit: float | None = None
    matched: int = 0
    #: Whether the fault is only that it must wait for its owner's budget.
    is_put_off: bool = False

    @property
    def left(self) -> int:
        return len(self.request.jobs) - self.matched

    def take_job(self) -> JobId:
        self.matched += 1
        return self.request.jobs[self.matched - 1]


@dataclass(slots=True, eq=False)
class SubmitterState:
    origin: Submitter
    name: str
    group: Group
    account: Account
    #: The effective priority.
    priority: float
    requests: list[PendingRequest]
    #: Both as they were before the cycle.
    idle: Tally
    running: Tally

    @property
    def past_service(self) -> tuple[int, int]:
        """Breaks ties. Light users all decay to the best priority, and must still take turns."""
        return int(self.account.last_usage_time or 0), int(self.account.weighted_accumulated_usage)

    def backlog(self) -> Iterator[PendingRequest]:
        """Yield the requests that can still be served, in order."""
        return (pending for pending in self.requests if pending.left and not pending.fault)


def gather_submitters(
    snapshot: Snapshot,
    pool_slots: PoolSlots,
    claim_totals: Mapping[str, SubmitterClaims],
    policy: Policy,
    tree: GroupTree,
    ledger: Ledger,
    evaluator: Meter,
    cache: Cache,
) -> list[SubmitterState]:
    """Return a submitter for each submitter with idle or running jobs that the policy lets in."""
    queued = iter(_pendings(snapshot, pool_slots, policy, evaluator, cache))
    running = {name: totals.jobs for name, totals in claim_totals.items() if totals.live}
    origins = list(snapshot.submitters)
    if all(origin.running is None for origin in origins):
        listed = {origin.name for origin in origins}
        origins += [_without_jobs(name) for name in running if name not in listed]
    constrained = policy.job_constraint or policy.submitter_constraint
    heaviest = pool_slots.size if policy.rules.possible_demand and policy.use_slot_weights else inf

    submitters = []
    for origin in origins:
        name = origin.name
        requests = list(islice(queued, len(origin.requests))) if origin.requests else []
        account = ledger.submitters.get(name) or Account()
        if fault := origin.fault or account_fault(account):
            account = Account()
            for pending in requests:
                pending.fault = f"the account of {name} is damaged: {fault}"
        idle = _idle_jobs(requests, origin.idle, heaviest) if requests else origin.idle
        submitter = SubmitterState(
            origin,
            name,
            tree.group_of(name),
            account,
            effective_priority(name, ledger, policy, tree),
            requests,
            idle or _NO_JOBS,
            origin.running or running.pop(name, _NO_JOBS),
        )
        if constrained and origin.idle is None:  # A real pool's daemons have seen to it.
            submitter = _constrained(submitter, policy, evaluator)
        if submitter.idle.count or submitter.running.count or submitter.requests:
            submitters.append(submitter)
    return submitters


_NO_JOBS = Tally()
_without_jobs = lru_cache(maxsize=4096)(Submitter)


class _Appraisal(NamedTuple):
    """The fields of a `PendingRequest` that follow from its job."""

    weight: float
    tokens: str | None
    fault: str | None
    layouts: Sequence[Layout] = ()
    time_limit: float | None = None


def _pendings(
    snapshot: Snapshot, pool_slots: PoolSlots, policy: Policy, meter: Meter, cache: Cache
) -> list[PendingRequest]:
    weights = SlotWeights(policy, meter)

    def appraise(request: Request) -> _Appraisal:
        job = request.ad
        if fault := job_fault(job, pool_slots.samples, meter):
            return _Appraisal(0.0, "", fault)
        tokens = (
            job.string(attr.CONCURRENCY_LIMITS) if attr.CONCURRENCY_LIMITS in job.attributes else ""
        )
        return _Appraisal(weights.guess(job), tokens, None, layouts_of(job), time_limit(job))

    def recall(request: Request) -> _Appraisal:
        """A pool makes a new request when a job joins or leaves one, but with the same ad."""
        if request in known_costly:
            meter.read_clock()
            return _Appraisal(0.0, "", None)
        key = id(request.ad), request.autocluster  # The answer holds the ad, and so its id.
        try:
            return memo.recall(key, lambda: (appraise(request), request.ad))[0]
        except Exception as error:
            return _Appraisal(0.0, "", own_fault(error))

    known_costly: dict[Request, Setback] = {}
    for submitter in snapshot.submitters if meter.budgets else ():
        for request in submitter.requests:
            budget = meter.budgets.get(payer_of(submitter, request))
            if budget and (setback := budget.review(key_of(submitter, request))):
                known_costly[request] = setback
    memo = cache.memo("appraisals", policy, meter)
    requests = [request for submitter in snapshot.submitters for request in submitter.requests]
    appraisals = cache.each("requests", policy, requests, recall, meter)
    pendings = [
        PendingRequest(request, *each) for request, each in zip(requests, appraisals, strict=True)
    ]
    for pending in pendings if known_costly else ():
        if setback := known_costly.get(pending.request):
            pending.fault, pending.is_put_off = setback
    return pendings


def _idle_jobs(requests: list[PendingRequest], advertised: Tally | None, heaviest: float) -> Tally:
    """A schedd's own figures count every job, so they serve only if every job is to count."""
    count, weight = 0, 0.0
    for pending in requests:
        if pending.fault:
            advertised = None
        elif pending.weight > heaviest:
            advertised, count = None, count + len(pending.request.jobs)
        else:
            count += (jobs := len(pending.request.jobs))
            weight += jobs * pending.weight
    return advertised or Tally(count, weight)


def _constrained(submitter: SubmitterState, policy: Policy, evaluator: Meter) -> SubmitterState:
    """Set aside what NEGOTIATOR_SUBMITTER_CONSTRAINT and NEGOTIATOR_JOB_CONSTRAINT leave out."""
    if constraint := policy.job_constraint:
        for pending in submitter.backlog():
            request, ask = pending.request, partial(evaluator.evaluate, constraint)
            try:
                if not is_true(evaluator.work_for(submitter.origin, request, ask, request.ad)):
                    pending.fault = "NEGOTIATOR_JOB_CONSTRAINT leaves it out"
            except Stopped as stop:
                pending.fault, pending.is_put_off = stop.setback
    if constraint := policy.submitter_constraint:
        ad = {
            "MyType": "Submitter",
            "Name": submitter.name,
            "ScheddName": submitter.origin.schedd,
            "IdleJobs": submitter.idle.count,
            "RunningJobs": submitter.running.count,
        }
        if not is_true(evaluator.evaluate(constraint, ClassAd().overlay(ad))):
            for pending in submitter.backlog():
                pending.fault = "NEGOTIATOR_SUBMITTER_CONSTRAINT leaves its submitter out"
            return replace(submitter, idle=Tally(), running=Tally())
    return submitter


def warnings_about(submitters: Sequence[SubmitterState], policy: Policy) -> Iterator[str]:
    """Name the jobs that are set aside or put off, and the concurrency limits that nothing sets."""
    unknown: dict[str, JobId] = {}
    for submitter in submitters:
        if put_off := [pending for pending in submitter.requests if pending.is_put_off]:
            first, more = put_off[0], sum(pending.left for pending in put_off) - 1
            others = f", with {more:,} more" if more else ""
            yield f"job {first.request.jobs[first.matched]} is put off{others}: {first.fault}"
        for pending in submitter.requests:
            if pending.fault and not pending.is_put_off:
                jobs = pending.request.jobs[pending.matched :]
                others = f", with {len(jobs) - 1} like it" if len(jobs) > 1 else ""
                yield f"job {jobs[0]} is set aside{others}: {pending.fault}"
            for name in parse_limits(pending.tokens) if pending.tokens else ():
                if configured_limit(name, policy) is None:
                    unknown.setdefault(name, pending.request.jobs[0])
    for name, job in unknown.items():
        yield (
            f"job {job} names the concurrency limit {name}, but no {name.upper()}_LIMIT is set"
            f"{did_you_mean(name, policy.concurrency_limits)}"
        )
