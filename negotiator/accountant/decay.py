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

from negotiator.accountant.holdings import SubmitterClaims, WeighedClaim, claims_by_submitter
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
    return replace(
        ledger,
        updated=now,
        submitters=period.settle(ledger.submitters, submitters),
        groups=period.settle(ledger.groups, groups),
    )


@dataclass(slots=True)
class _IntervalUsage:
    """What one account held during a period."""

    #: The weight that was held throughout, if any slot was, and the others.
    steady: float | None
    spans: list[_Span]
    slot_seconds: float
    weight_seconds: float
    resource_seconds: dict[str, float]


def _joined(
    for_totals: Iterable[_IntervalUsage], for_weights: Iterable[_IntervalUsage]
) -> _IntervalUsage:
    joint = _IntervalUsage(None, [], 0.0, 0.0, {})
    for usage in for_weights:
        if usage.steady is not None:
            joint.steady = (joint.steady or 0.0) + usage.steady
        joint.spans += usage.spans
    totals = joint.resource_seconds
    for usage in for_totals:
        joint.slot_seconds += usage.slot_seconds
        joint.weight_seconds += usage.weight_seconds
        for resource, seconds in usage.resource_seconds.items():
            totals[resource] = totals.get(resource, 0.0) + seconds
    return joint


class _Period:
    def __init__(self, start: float, end: float, halflife: float) -> None:
        self._start, self._end, self._halflife = start, end, halflife
        self._beta: float = 0.5 ** ((end - start) / halflife)

    def usage(self, totals: SubmitterClaims) -> _IntervalUsage | None:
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

    def _add_spans(self, usage: _IntervalUsage, holdings: Iterable[WeighedClaim]) -> None:
        totals = usage.resource_seconds
        for start, end, weight, slots, resources in sorted(map(self._clipped, holdings)):
            if slots and start < end:
                usage.spans.append((start, end, weight))
                usage.slot_seconds += slots * (end - start)
                usage.weight_seconds += weight * (end - start)
                for resource, amount in resources:
                    totals[resource] = totals.get(resource, 0.0) + amount * (end - start)

    def _clipped(
        self, held: WeighedClaim
    ) -> tuple[float, float, float, int, list[tuple[str, float]]]:
        claim = held.claim
        start = self._start if claim.start is None else max(self._start, claim.start)
        end = self._end if claim.end is None else min(self._end, claim.end)
        return start, end, held.weight, len(held.slots), list(held.resources.items())

    def settle(
        self, accounts: Mapping[str, Account], usages: Mapping[str, _IntervalUsage]
    ) -> dict[str, Account]:
        settled = dict(accounts)
        for name, account in accounts.items():
            if account.real_priority > BEST_PRIORITY and name not in usages:
                idle = max(BEST_PRIORITY, self._beta * account.real_priority)
                settled[name] = account.with_real_priority(idle)
        for name, usage in usages.items():
            settled[name] = self._billed(accounts.get(name) or Account(), usage)
        return settled

    def _billed(self, account: Account, usage: _IntervalUsage) -> Account:
        real, held, first, last = account.real_priority, usage.steady, self._start, self._end
        if held is None:
            first, last = min(usage.spans)[0], max([end for _, end, _ in usage.spans])
        if usage.spans:
            real = self._stepped(real, held or 0.0, usage.spans)
        else:
            real = max(BEST_PRIORITY, self._beta * real + (1 - self._beta) * (held or 0.0))
        resources = dict(account.resource_usage)
        # As in HTCondor, what its subgroups hold does not make a group count as used.
        begin, latest = account.begin_usage_time, account.last_usage_time
        if usage.slot_seconds:
            begin, latest = first if begin is None else begin, last
        for resource, seconds in usage.resource_seconds.items():
            resources[resource] = resources.get(resource, 0.0) + seconds
        return Account(  # `_replace` would take longer than all the rest.
            real,
            account.factor,
            account.first_factor,
            account.ceiling,
            account.floor,
            account.accumulated_usage + usage.slot_seconds,
            account.weighted_accumulated_usage + usage.weight_seconds,
            begin,
            latest,
            resources,
            account.resource_ceilings,
        )

    def _stepped(self, real: float, held: float, spans: list[_Span]) -> float:
        steps = {self._end: 0.0}
        for start, end, weight in spans:
            steps[start] = steps.get(start, 0.0) + weight
            steps[end] = steps.get(end, 0.0) - weight
        since = self._start
        for moment in sorted(steps):
            beta = 0.5 ** ((moment - since) / self._halflife)
            real = max(BEST_PRIORITY, beta * real + (1 - beta) * held)
            held, since = held + steps[moment], moment
        return real
