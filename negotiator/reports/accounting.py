"""Accounting ads: one for each group and submitter, with HTCondor's attributes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from negotiator.accountant import priorities
from negotiator.accountant.ads import RESOURCE_USAGE
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.usage import Usage
from negotiator.expr import ClassAd
from negotiator.groups.order import sort_key
from negotiator.groups.tree import Group
from negotiator.matchmaker.inputs import prepare_cycle
from negotiator.matchmaker.outcome import SubmitterFigures
from negotiator.model.snapshot import Snapshot
from negotiator.policy.amounts import write_amounts
from negotiator.policy.policy import Policy


def accounting_ads(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    last_cycle: Mapping[str, SubmitterFigures] | None = None,
) -> list[ClassAd]:
    """Return the ads of the groups, parents first, and then of the submitters.

    The figures are those that a cycle would start from at `now`; shares come from `last_cycle`.
    """
    books = _Books(policy, snapshot, ledger, now)
    figures = [books.group(group) for group in books.tree.groups]
    figures += [books.submitter(name, (last_cycle or {}).get(name)) for name in books.names]
    common = {"MyType": "Accounting", "LastUpdate": int(now)}
    return [ClassAd(common | each) for each in figures]


class _Books:
    def __init__(self, policy: Policy, snapshot: Snapshot, ledger: Ledger, now: float) -> None:
        inputs = prepare_cycle(policy, snapshot, ledger, now)
        self._policy, self._ledger = policy, inputs.ledger
        self._evaluator, self._quotas = inputs.evaluator, inputs.quotas
        self.tree = tree = inputs.tree
        self._usage = Usage(tree, inputs.claim_totals)
        self._demand = inputs.demand()
        self._idle_jobs: Counter[str] = Counter()
        for submitter in inputs.submitters:
            self._idle_jobs[submitter.name] += submitter.idle.count
        self.names = sorted({*inputs.ledger.submitters, *self._usage.submitters, *self._idle_jobs})
        self._slots: Counter[Group] = Counter()
        for name, slots in self._usage.slots.items():
            self._slots[tree.group_of(name)] += slots
        #: A group that has left the configuration leaves its past to its nearest ancestor.
        self._records: defaultdict[Group, list[Account]] = defaultdict(list)
        for key, account in inputs.ledger.groups.items():
            self._records[tree.nearest(key)].append(account)

    def group(self, group: Group) -> dict[str, object]:
        declared, quota, usage = group.policy, self._quotas[group], self._usage.own[group]
        factor = declared.priority_factor or self._policy.default_factor
        real_priority = self._ledger.groups.get(group.key, Account()).real_priority
        surplus = "byquota" if declared.accept_surplus else "no"
        order = self._policy.group_sort
        figures: dict[str, object] = {
            "Name": group.name,
            "IsAccountingGroup": True,
            "AccountingGroup": (group.parent or group).name,
            "ConfigQuota": float(declared.quota),
            "QuotaIsDynamic": not declared.static,
            "EffectiveQuota": float(quota.own),
            "SubtreeQuota": float(quota.subtree),
            "SurplusPolicy": "regroup" if declared.autoregroup else surplus,
            "GroupSortKey": sort_key(
                group, order, self._evaluator, quota=quota.own, usage=usage, allocation=usage
            ),
            "Requested": self._demand[group],
            "Priority": real_priority * factor,
            "PriorityFactor": float(factor),
            "ResourcesUsed": self._slots[group],
            "WeightedResourcesUsed": usage,
            "HierWeightedResourcesUsed": self._usage.subtree[group],
        }
        if group.key in self._ledger.last_served:
            figures["LastServed"] = self._ledger.last_served[group.key]
        return figures | _past(self._records[group])

    def submitter(self, name: str, last_cycle: SubmitterFigures | None) -> dict[str, object]:
        account = self._ledger.submitters.get(name, Account())
        ceilings = write_amounts(account.resource_ceilings)
        factor = priorities.factor(name, self._ledger, self._policy, self.tree)
        return {
            "Name": name,
            "IsAccountingGroup": False,
            "AccountingGroup": self.tree.group_of(name).name,
            "Priority": priorities.effective_priority(name, self._ledger, self._policy, self.tree),
            "PriorityFactor": float(factor),
            "PriorityFactorIsSet": account.factor is not None,
            "Ceiling": -1 if account.ceiling is None else _whole(account.ceiling),
            **({"ResourceCeilings": ceilings} if ceilings else {}),
            "Floor": _whole(account.floor),
            "IdleJobs": self._idle_jobs[name],
            "ResourcesUsed": self._usage.slots[name],
            "WeightedResourcesUsed": self._usage.submitters[name],
            "SubmitterShare": last_cycle.share if last_cycle else 0.0,
            "SubmitterLimit": last_cycle.limit if last_cycle else 0.0,
            # Usage is charged to the very second.
            "UnchargedTime": 0,
            "WeightedUnchargedTime": 0.0,
            **_past([account]),
        }


def _past(accounts: Sequence[Account]) -> dict[str, object]:
    resources: defaultdict[str, float] = defaultdict(float)
    for account in accounts:
        for resource, seconds in account.resource_usage.items():
            resources[f"{RESOURCE_USAGE}{resource}"] += seconds
    begins = (account.begin_usage_time for account in accounts)
    return {
        "AccumulatedUsage": float(sum(each.accumulated_usage for each in accounts)),
        "WeightedAccumulatedUsage": float(sum(a.weighted_accumulated_usage for a in accounts)),
        "BeginUsageTime": _whole(min(filter(None, begins), default=0) // 1),
        "LastUsageTime": _whole(max((a.last_usage_time or 0 for a in accounts), default=0) // 1),
        **resources,
    }


def _whole(value: float) -> float:
    """HTCondor's readers look ceilings, floors and times up as integers."""
    return int(value) if float(value).is_integer() and abs(value) < 2**63 else value
