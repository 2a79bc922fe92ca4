"""The steady state: the usage that a pool comes to as jobs end, if demand stays the same.

That is one cycle on the emptied pool, with the running jobs back in the queue and with the
priorities that steady demand leads to.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.priorities import factor, steady_share
from negotiator.analysis.machines import granted
from negotiator.expr import ClassAd
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import QueuedJob, Significance, job_id, queued, submitters_of
from negotiator.model.claims import Claim
from negotiator.model.drained import as_drained
from negotiator.model.jobs import JobId, Request, Submitter, submitter_name
from negotiator.model.resources import Resources
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.policy.site import Backfill
from negotiator.pools.source import PoolState


class SteadyState(NamedTuple):
    """What each submitter would come to hold, by its name."""

    weights: Mapping[str, float]
    resources: Mapping[str, Resources]


def emptied(state: PoolState, running: Iterable[ClassAd] = ()) -> Snapshot:
    """Return the pool with no job running, and with just the jobs that were running in its queues.

    `running` are the ads of the running jobs. What one leaves unsaid is read from its claim.
    """
    policy, snapshot = state.policy, state.snapshot
    slots = as_drained(snapshot.slots)
    significance = Significance(slots, policy.matching_expressions, policy.job_constraint)
    ads = {(submitter_name(ad), str(job_id(ad))): ad for ad in running}
    # Like jobs stand together, as they did when they were submitted, and so share a search.
    kinds: defaultdict[Hashable, list[QueuedJob]] = defaultdict(list)
    for claim in snapshot.claims:
        if claim.end is None:
            job = _requeued(claim, ads, significance)
            kinds[job.submitter, job.autocluster].append(job)
    again = [job._replace(id=JobId(0, n)) for n, job in enumerate(chain(*kinds.values()))]
    return Snapshot(slots, [], submitters_of(again))


def are_emptied_alike(one: PoolState, other: PoolState) -> bool:
    """Return whether two states of a pool have the very same slots, and tell jobs apart alike."""
    return (
        one.snapshot.slots is other.snapshot.slots
        and one.policy.matching_expressions == other.policy.matching_expressions
        and one.policy.job_constraint == other.policy.job_constraint
    )


def steady_state(state: PoolState, empty: Snapshot) -> SteadyState:
    """Return what each submitter would come to hold. `empty` is what `emptied` gives."""
    policy, snapshot, ledger, now = state
    policy = _steady_policy(policy)
    requests: defaultdict[str, list[Request]] = defaultdict(list)
    for submitter in (*empty.submitters, *snapshot.submitters):
        requests[submitter.name] += submitter.requests
    submitters = [Submitter(name, requests[name]) for name in sorted(requests)]
    ledger = _steady_ledger(ledger, requests, policy)
    outcome = run_cycle(policy, Snapshot(empty.slots, [], submitters), ledger, now)
    resources: defaultdict[str, Resources] = defaultdict(Resources)
    for match in outcome.matches:
        for grant in match.grants:
            resources[match.submitter.name] += granted(match, grant)
    weights = {name: figures.matches.weight for name, figures in outcome.submitters.items()}
    return SteadyState(weights, dict(resources))


def _steady_policy(policy: Policy) -> Policy:
    """Return the policy under which one cycle stands for many.

    In those, any rules fill a slot and a reservation is kept. Nobody has credit to be paid back,
    so working out targets would change no match.
    """
    rules = replace(policy.rules, carve_slots=True, deliver_shares=False)
    return replace(policy, rules=rules, backfill=Backfill(0))


def _requeued(
    claim: Claim, ads: Mapping[tuple[str, str], ClassAd], significance: Significance
) -> QueuedJob:
    ad = ads.get((claim.submitter, claim.job or ""), ClassAd())
    if "requirements" not in ad.attributes:
        ad = ClassAd.wrap(_stand_in(claim).attributes | ad.attributes)
    job = queued(ad, significance)
    return job._replace(order=(), submitter=claim.submitter, schedd="")


def _stand_in(claim: Claim) -> ClassAd:
    """Return the ad of a job that asks for just what the claim holds."""
    slot = claim.slots[0]
    names = {
        attr.spelling(attr.QUEUE): claim.queue,
        attr.spelling(attr.PROJECT): claim.project,
        "User": slot.ad.string("remoteuser"),
    }
    return ClassAd(
        {f"Request{name}": slot.ad.number(name, 0) for name in slot.resources}
        | {name: value for name, value in names.items() if value}
        | {"ConcurrencyLimits": claim.concurrency_limits, "Requirements": True}
    )


def _steady_ledger(ledger: Ledger, names: Iterable[str], policy: Policy) -> Ledger:
    """Return a ledger with the priorities that steady demand would give these submitters.

    Under steady demand a real priority equals the usage, and only their ratios matter.
    """
    tree = GroupTree(policy)
    accounts = {
        name: ledger.submitters.get(name, Account())._replace(
            real_priority=steady_share(factor(name, ledger, policy, tree))
        )
        for name in names
    }
    return Ledger(submitters=accounts)
