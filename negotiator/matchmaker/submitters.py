"""Submitters as they take part in one cycle: their priority, and the jobs still to be matched."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import chain, filterfalse, islice
from math import inf
from types import MappingProxyType
from typing import Any, NamedTuple

from negotiator.accountant.claim_totals import SubmitterClaims
from negotiator.accountant.concurrency import configured_limit, parse_limits, without_array_limits
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.priorities import effective_priority
from negotiator.accountant.weights import SlotWeights
from negotiator.errors import did_you_mean
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import is_true
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.budgets.budget import Setback, key_of, payer_of
from negotiator.matchmaker.budgets.meter import Meter, Stopped
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts, least_of
from negotiator.matchmaker.slots import PoolSlots
from negotiator.matchmaker.validation import account_fault, internal_fault, job_fault
from negotiator.model import attributes as attr
from negotiator.model.amounts import requested
from negotiator.model.jobs import JobId, Request, Submitter, time_limit
from negotiator.model.layouts import Layout, layouts_of
from negotiator.model.slots import Slot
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
    concurrency_limits: str | None
    #: Why the request is set aside, if it is.
    fault: str | None
    #: Empty for an ordinary job.
    layouts: Sequence[Layout] = ()
    time_limit: float | None = None
    #: What a job asks for with no slot in view, on all its hosts together, but for disk, which is
    #: seldom what it waits for. Empty unless the rules deliver shares.
    amounts: Amounts = field(default_factory=dict)
    matched: int = 0
    #: Whether the fault is only that it must wait for its owner's budget.
    is_put_off: bool = False
    #: The constraint of the policy that is the cause of the fault, if one is.
    left_out_by: Node | None = None
    #: The least that a job takes, once `Holes` has worked it out.
    needs: tuple[float, ...] = ()

    @property
    def left(self) -> int:
        """How many of its jobs are still idle."""
        return len(self.request.jobs) - self.matched

    def take_job(self) -> JobId:
        """Return the next job, and count it as matched."""
        self.matched += 1
        return self.request.jobs[self.matched - 1]

    def concurrency_limits_on(self, slot: Slot, evaluator: Evaluator) -> str:
        """Return the concurrency limits that the job would count against on this slot."""
        if self.concurrency_limits is not None:
            return self.concurrency_limits
        limits = evaluator.lookup(attr.CONCURRENCY_LIMITS, self.request.ad, slot.ad)
        return without_array_limits(limits) if isinstance(limits, str) else ""


@dataclass(slots=True, eq=False)
class SubmitterState:
    """One submitter at one schedd, as the cycle serves it."""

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
    #: Whether all but the account, the priority and `running` would be the same in a later cycle.
    lasts: bool = False
    #: By name, what has been worked out from the queue as it was before the cycle.
    known: dict[str, Any] = field(default_factory=dict)

    @property
    def past_service(self) -> tuple[int, int]:
        """When and how much it was last served, which breaks ties.

        Light users all decay to the best priority, and must still take turns.
        """
        return int(self.account.last_usage_time or 0), int(self.account.weighted_accumulated_usage)

    def backlog(self) -> Iterator[PendingRequest]:
        """Yield the requests that can still be served, in order."""
        return (pending for pending in self.requests if pending.left and not pending.fault)

    def lightest(self) -> float:
        """Return the least weight of a job that is not set aside; infinity if there is none."""
        if (least := self.known.get("lightest")) is None:
            weights = [p.weight for p in self.requests if p.request.jobs and not p.fault]
            least = self.known["lightest"] = min(weights, default=inf)
        return least

    def narrowest(self) -> Amounts:
        """Return the least amounts that the jobs ask for that are not set aside."""
        if (least := self.known.get("narrowest")) is None:
            amounts = [p.amounts for p in self.requests if p.request.jobs and not p.fault]
            least = self.known["narrowest"] = least_of(amounts)
        return least


#: Submitters by name and schedd.
Queues = Mapping[tuple[str, str], SubmitterState]


def gather_submitters(
    snapshot: Snapshot,
    slots: PoolSlots,
    claim_totals: Mapping[str, SubmitterClaims],
    policy: Policy,
    tree: GroupTree,
    ledger: Ledger,
    evaluator: Meter,
    cache: CycleCache,
    kept: Queues,
) -> list[SubmitterState]:
    """Return the state of each submitter with idle or running jobs that the policy lets in.

    Those that an earlier cycle has `kept` are used again, or else their unchanged requests are.
    """
    running = {name: totals.jobs for name, totals in claim_totals.items() if totals.live}
    origins = list(snapshot.submitters)
    if all(origin.running is None for origin in origins):
        listed = {origin.name for origin in origins}
        origins += [_without_jobs(name) for name in running if name not in listed]
    earlier = [kept.get((origin.name, origin.schedd)) for origin in origins]
    pairs = list(zip(origins, earlier, strict=True))
    changed = [(origin, last) for origin, last in pairs if not last or last.origin is not origin]
    volatile_reads = evaluator.volatile_reads
    queued = iter(_pending_requests(changed, slots, policy, evaluator, cache))
    constrained = policy.job_constraint or policy.submitter_constraint
    lasts = evaluator.volatile_reads == volatile_reads and not constrained
    heaviest = slots.size if policy.rules.possible_demand and policy.use_slot_weights else inf

    submitters = []
    for origin, submitter in pairs:
        name = origin.name
        account = ledger.submitters.get(name) or Account()
        priority = effective_priority(name, ledger, policy, tree)
        jobs = origin.running or running.pop(name, _NO_JOBS)
        if submitter and submitter.origin is origin:
            submitter.account, submitter.priority, submitter.running = account, priority, jobs
        else:
            requests = list(islice(queued, len(origin.requests))) if origin.requests else []
            idle = _idle_jobs(requests, origin.idle, heaviest) if requests else origin.idle
            figures = account, priority, requests, idle or _NO_JOBS, jobs
            submitter = SubmitterState(origin, name, tree.group_of(name), *figures, lasts)
        if fault := origin.fault or account_fault(account):
            submitter = _damaged(submitter, fault)
        if constrained and origin.idle is None:  # A real pool's daemons have seen to it.
            submitter = _constrained(submitter, policy, evaluator)
        if submitter.requests or submitter.idle.count or submitter.running.count:
            submitters.append(submitter)
    return submitters


def _damaged(submitter: SubmitterState, fault: str) -> SubmitterState:
    """Return a submitter with a new account, and all its jobs set aside."""
    for pending in submitter.requests:
        pending.fault = f"the account of {submitter.name} is damaged: {fault}"
    idle = _NO_JOBS if submitter.requests else submitter.idle
    return replace(submitter, account=Account(), idle=idle, lasts=False, known={})


_NO_JOBS = Tally()
_without_jobs = lru_cache(maxsize=4096)(Submitter)


class _JobFacts(NamedTuple):
    """The fields of a `PendingRequest` that follow from its job."""

    weight: float
    concurrency_limits: str | None
    fault: str | None
    layouts: Sequence[Layout] = ()
    time_limit: float | None = None
    amounts: Amounts = MappingProxyType({})


def _pending_requests(
    submitters: Sequence[tuple[Submitter, SubmitterState | None]],
    slots: PoolSlots,
    policy: Policy,
    meter: Meter,
    cache: CycleCache,
) -> list[PendingRequest]:
    """Return the submitters' requests, checked and weighed. Each comes with its last state."""
    weights, delivers_shares = SlotWeights(policy, meter), policy.delivers_shares

    def facts_of(request: Request) -> _JobFacts:
        job = request.ad
        if fault := job_fault(job, slots.samples, meter):
            return _JobFacts(0.0, "", fault)
        limits, layouts = _concurrency_limits(job), layouts_of(job)
        amounts = _amounts(job, layouts) if delivers_shares else {}
        return _JobFacts(weights.estimate(job), limits, None, layouts, time_limit(job), amounts)

    def recall(request: Request) -> _JobFacts:
        """Return the facts, by ad: a pool makes a new request whenever a job joins or leaves."""
        if request in known_costly:
            meter.read_clock()
            return _JobFacts(0.0, "", None)
        key = id(request.ad), request.autocluster  # The answer holds the ad, and so its id.
        try:
            if not cache.is_kept:
                return facts_of(request)
            return cache.recall("jobs", key, lambda: (facts_of(request), request.ad))[0]
        except Exception as error:
            return _JobFacts(0.0, "", internal_fault(error))

    known_costly = _known_costly([origin for origin, _ in submitters], meter)
    requests = list(chain.from_iterable([origin.requests for origin, _ in submitters]))
    kept: dict[Request, PendingRequest] = {}
    for last in [last for _, last in submitters if last]:
        kept.update(zip(last.origin.requests, last.requests, strict=True))
    new = list(filterfalse(kept.__contains__, requests)) if kept else requests
    facts = cache.each("requests", new, recall)
    pendings = [PendingRequest(request, *each) for request, each in zip(new, facts, strict=True)]
    if kept:
        kept.update(zip(new, pendings, strict=True))
        pendings = list(map(kept.__getitem__, requests))
    for pending in pendings if known_costly else ():
        if setback := known_costly.get(pending.request):
            pending.fault, pending.is_put_off = setback
    return pendings


def _known_costly(submitters: Sequence[Submitter], meter: Meter) -> dict[Request, Setback]:
    """Return the requests that their owners' budgets keep out of this cycle."""
    found: dict[Request, Setback] = {}
    for submitter in submitters if meter.budgets else ():
        for request in submitter.requests:
            budget = meter.budgets.get(payer_of(submitter, request))
            if budget and (setback := budget.review(key_of(submitter, request))):
                found[request] = setback
    return found


def _concurrency_limits(job: ClassAd) -> str | None:
    """Return a job's concurrency limits, or None if they depend on the slot.

    Only a plain list can be checked at submission, so no expression may name an array's limit.
    """
    if (attribute := job.attributes.get(attr.CONCURRENCY_LIMITS)) is None:
        return ""
    limits = job.string(attr.CONCURRENCY_LIMITS)
    return without_array_limits(limits) if limits and attribute.literal() is None else limits


def _amounts(job: ClassAd, layouts: Sequence[Layout]) -> Amounts:
    asked = layouts[0].least() if layouts else requested(job)
    amounts = {CORES: 1, **{name.lower(): n for name, n in asked.items() if n > 0}}
    amounts.pop(attr.DISK, None)
    return amounts


def _idle_jobs(requests: list[PendingRequest], advertised: Tally | None, heaviest: float) -> Tally:
    """Count the idle jobs. The schedd's own figures serve only if every job is to count."""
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
                    pending.left_out_by = constraint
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
                pending.left_out_by = constraint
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
            for name in (
                parse_limits(pending.concurrency_limits) if pending.concurrency_limits else ()
            ):
                if configured_limit(name, policy) is None:
                    unknown.setdefault(name, pending.request.jobs[0])
    for name, job in unknown.items():
        yield (
            f"job {job} names the concurrency limit {name}, but no {name.upper()}_LIMIT is set"
            f"{did_you_mean(name, policy.concurrency_limits)}"
        )
