"""Charging usage to the ledger as time passes.

While an account holds weight w for dt seconds, with a half-life of h:

    beta = 0.5 ^ (dt / h)
    real = max(0.5, beta * real + (1 - beta) * w)

This is applied between each start and end of the account's claims, so the result does not depend
on when, or how often, the ledger is brought up to date.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from negotiator.accountant.claim_totals import SubmitterClaims, WeighedClaim, claims_by_submitter
from negotiator.accountant.credit import CreditDecay, accrue_credit
from negotiator.accountant.leases import without_expired_leases
from negotiator.accountant.ledger import BEST_PRIORITY, Account, Ledger
from negotiator.groups.tree import Group, GroupTree
from negotiator.model.claims import Claim
from negotiator.policy.policy import Policy

#: A start, an end, and the weight held between them.
_Span = tuple[float, float, float]


def charge(
    ledger: Ledger, claims: Iterable[Claim], policy: Policy, tree: GroupTree, now: float
) -> Ledger:
    """Return the ledger as of `now`, given the live claims and those that have ended since."""
    return charge_claims(ledger, claims_by_submitter(list(claims), policy, now), policy, tree, now)


def charge_claims(
    ledger: Ledger,
    claim_totals: Mapping[str, SubmitterClaims],
    policy: Policy,
    tree: GroupTree,
    now: float,
) -> Ledger:
    """Return the ledger as of `now`, given each submitter's claims already weighed."""
    if ledger.updated is None or now <= ledger.updated:
        return replace(ledger, updated=now)
    period = _Period(ledger.updated, now, policy.priority_halflife)
    submitters = {
        name: usage for name, each in claim_totals.items() if (usage := period.usage(each))
    }
    # A group accumulates its own submitters' usage, but its priority follows its whole subtree.
    own: dict[Group, list[_IntervalUsage]] = defaultdict(list)
    below: dict[Group, list[_IntervalUsage]] = defaultdict(list)
    for name, usage in submitters.items():
        group = tree.group_of(name)
        own[group].append(usage)
        for ancestor in group.path:
            below[ancestor].append(usage)
    groups = {group.key: _joined(own[group], usages) for group, usages in below.items()}
    decay = CreditDecay(ledger.updated, now, policy)
    if ledger.owed or ledger.group_credit or ledger.submitter_credit:
        used = {n: decay.usage(u.constant_weight or 0.0, u.spans) for n, u in submitters.items()}
        ledger = accrue_credit(ledger, used, decay)
    return replace(
        ledger,
        updated=now,
        longest_runs=_longest_runs(ledger, claim_totals, decay.left, policy),
        submitters=period.charge_accounts(ledger.submitters, submitters),
        groups=period.charge_accounts(ledger.groups, groups),
    )


def _longest_runs(
    ledger: Ledger, claim_totals: Mapping[str, SubmitterClaims], left: float, policy: Policy
) -> dict[str, float]:
    """Return each submitter's longest run, where it is over half of a half-life."""
    runs = {name: seconds * left for name, seconds in ledger.longest_runs.items()}
    for name, totals in claim_totals.items():
        for claim, *_ in totals.ended:
            if claim.end and claim.start is not None:
                runs[name] = max(runs.get(name, 0.0), claim.end - claim.start)
    return {name: each for name, each in runs.items() if each > policy.priority_halflife / 2}


def _beta(seconds: float, halflife: float) -> float:
    """Return the fraction of a real priority that is left after so many seconds."""
    beta: float = 0.5 ** (seconds / halflife)
    return beta


def _decayed(real: float, beta: float, weight: float) -> float:
    """Return the real priority after an interval in which the account held `weight`."""
    real = beta * real + (1 - beta) * weight
    return real if real > BEST_PRIORITY else BEST_PRIORITY  # A call of `max` is slow.


@dataclass(slots=True)
class _IntervalUsage:
    """What one account held during a period."""

    #: The weight that was held throughout, if any slot was.
    constant_weight: float | None
    #: The claims that are not counted in that weight.
    spans: list[_Span]
    slot_seconds: float
    weight_seconds: float
    resource_seconds: dict[str, float]


def _joined(
    for_totals: Iterable[_IntervalUsage], for_weights: Iterable[_IntervalUsage]
) -> _IntervalUsage:
    """Return a group's usage: the totals of its own submitters, and its subtree's weights."""
    joint = _IntervalUsage(None, [], 0.0, 0.0, {})
    for usage in for_weights:
        if usage.constant_weight is not None:
            joint.constant_weight = (joint.constant_weight or 0.0) + usage.constant_weight
        joint.spans += usage.spans
    totals = joint.resource_seconds
    for usage in for_totals:
        joint.slot_seconds += usage.slot_seconds
        joint.weight_seconds += usage.weight_seconds
        for resource, seconds in usage.resource_seconds.items():
            totals[resource] = totals.get(resource, 0.0) + seconds
    return joint


class _Period:
    """The time since the ledger was last brought up to date."""

    def __init__(self, start: float, end: float, halflife: float) -> None:
        self._start, self._end, self._halflife = start, end, halflife
        self._beta = _beta(end - start, halflife)

    def usage(self, totals: SubmitterClaims) -> _IntervalUsage | None:
        """Return what a submitter held in the period, or None if it held nothing."""
        if totals.latest_start > self._start or not totals.slots:
            usage = _IntervalUsage(None, [], 0.0, 0.0, {})
            self._add_spans(usage, [*totals.ended, *totals.live])
            return usage if usage.spans else None
        seconds, resources = float(self._end - self._start), {}
        for resource, amount in totals.resources.items():
            resources[resource] = amount * seconds
        usage = _IntervalUsage(
            totals.weight, [], totals.slots * seconds, totals.weight * seconds, resources
        )
        if totals.ended:
            self._add_spans(usage, totals.ended)
        return usage

    def _add_spans(self, usage: _IntervalUsage, claims: Iterable[WeighedClaim]) -> None:
        """Add to `usage` the part of each claim that falls in the period."""
        totals = usage.resource_seconds
        for start, end, weight, slots, resources in sorted(map(self._clipped, claims)):
            if slots and start < end:
                usage.spans.append((start, end, weight))
                usage.slot_seconds += slots * (end - start)
                usage.weight_seconds += weight * (end - start)
                for resource, amount in resources:
                    totals[resource] = totals.get(resource, 0.0) + amount * (end - start)

    def _clipped(
        self, held: WeighedClaim
    ) -> tuple[float, float, float, int, list[tuple[str, float]]]:
        """Return a claim's start and end within the period, its weight, slots and resources."""
        claim = held.claim
        start = self._start if claim.start is None else max(self._start, claim.start)
        end = self._end if claim.end is None else min(self._end, claim.end)
        return start, end, held.weight, len(held.slots), list(held.resources.items())

    def charge_accounts(
        self, accounts: Mapping[str, Account], usages: Mapping[str, _IntervalUsage]
    ) -> dict[str, Account]:
        """Return the accounts at the period's end: charged for any usage, and else decayed."""
        charged = dict(accounts)
        for name, account in accounts.items():
            if account.leases:
                account = charged[name] = without_expired_leases(account, self._end)
            if account.real_priority > BEST_PRIORITY and name not in usages:
                idle = _decayed(account.real_priority, self._beta, 0.0)
                charged[name] = account.with_real_priority(idle)
        for name, usage in usages.items():
            charged[name] = self._charged(charged.get(name) or Account(), usage)
        return charged

    def _charged(self, account: Account, usage: _IntervalUsage) -> Account:
        """Return one account with the period's usage added."""
        real, held, first, last = (
            account.real_priority,
            usage.constant_weight,
            self._start,
            self._end,
        )
        if held is None:
            first, last = min(usage.spans)[0], max([end for _, end, _ in usage.spans])
        if usage.spans:
            real = self._decayed_in_steps(real, held or 0.0, usage.spans)
        else:
            real = _decayed(real, self._beta, held or 0.0)
        resources = dict(account.resource_usage)
        # As in HTCondor, what its subgroups hold does not make a group count as used.
        begin, latest = account.begin_usage_time, account.last_usage_time
        if usage.slot_seconds:
            begin, latest = first if begin is None else begin, last
        for resource, seconds in usage.resource_seconds.items():
            resources[resource] = resources.get(resource, 0.0) + seconds
        # `_replace` would take longer than all the rest, and `Account(...)` is slow with keywords.
        return Account.__new__(
            Account,
            real_priority=real,
            factor=account.factor,
            first_factor=account.first_factor,
            ceiling=account.ceiling,
            floor=account.floor,
            accumulated_usage=account.accumulated_usage + usage.slot_seconds,
            weighted_accumulated_usage=account.weighted_accumulated_usage + usage.weight_seconds,
            begin_usage_time=begin,
            last_usage_time=latest,
            resource_usage=resources,
            resource_ceilings=account.resource_ceilings,
            leases=account.leases,
        )

    def _decayed_in_steps(self, real: float, held: float, spans: list[_Span]) -> float:
        """Return the real priority, decayed from each start or end of a span to the next."""
        steps = {self._end: 0.0}
        for start, end, weight in spans:
            steps[start] = steps.get(start, 0.0) + weight
            steps[end] = steps.get(end, 0.0) - weight
        since = self._start
        for moment in sorted(steps):
            real = _decayed(real, _beta(moment - since, self._halflife), held)
            held, since = held + steps[moment], moment
        return real
