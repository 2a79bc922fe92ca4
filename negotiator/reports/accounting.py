"""Accounting ads: one for each group and submitter, with HTCondor's attributes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from negotiator.accountant.ads import RESOURCE_USAGE
from negotiator.accountant.leases import lease_attributes
from negotiator.accountant.ledger import Account
from negotiator.analysis.account_figures import GroupAccount, PoolAccounts, SubmitterAccount
from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import SubmitterFigures
from negotiator.model.literals import literals
from negotiator.policy.amounts import write_amounts


def accounting_ads(
    accounts: PoolAccounts,
    last_cycle: Mapping[str, SubmitterFigures] | None = None,
    shared: Mapping[str, object] = {},
) -> list[ClassAd]:
    """Return the ads of the groups, parents first, and then of the submitters.

    A submitter's share and limit come from `last_cycle`. Every ad gets the `shared` attributes.
    """
    figures = list(map(_group, accounts.groups))
    figures += [_submitter(each, (last_cycle or {}).get(each.name)) for each in accounts.submitters]
    common = {"MyType": "Accounting", "LastUpdate": int(accounts.now), **shared}
    return [ClassAd.wrap(literals(common | each)) for each in figures]


def _group(account: GroupAccount) -> dict[str, object]:
    group, declared = account.group, account.group.policy
    surplus = "byquota" if declared.accept_surplus else "no"
    figures: dict[str, object] = {
        "Name": group.name,
        "IsAccountingGroup": True,
        "AccountingGroup": (group.parent or group).name,
        "ConfigQuota": float(declared.quota),
        "QuotaIsDynamic": not declared.static,
        "EffectiveQuota": float(account.quota.own),
        "SubtreeQuota": float(account.quota.subtree),
        "SurplusPolicy": "regroup" if declared.autoregroup else surplus,
        "GroupSortKey": account.sort_key,
        "Requested": account.demand,
        "Priority": account.effective_priority,
        "PriorityFactor": float(account.factor),
        "ResourcesUsed": account.slots,
        "WeightedResourcesUsed": account.usage,
        "HierWeightedResourcesUsed": account.subtree_usage,
    }
    if account.last_served is not None:
        figures["LastServed"] = account.last_served
    if account.protected:
        figures["ProtectedUsage"] = float(account.protected)
    return figures | _credit(account.credit) | _past(account.records)


def _submitter(account: SubmitterAccount, last_cycle: SubmitterFigures | None) -> dict[str, object]:
    record = account.record
    ceilings = write_amounts(record.resource_ceilings)
    return {
        "Name": account.name,
        "IsAccountingGroup": False,
        "AccountingGroup": account.group.name,
        "Priority": account.effective_priority,
        "PriorityFactor": float(account.factor),
        "PriorityFactorIsSet": record.factor is not None,
        "Ceiling": -1 if record.ceiling is None else _whole(record.ceiling),
        **({"ResourceCeilings": ceilings} if ceilings else {}),
        "Floor": _whole(record.floor),
        **lease_attributes(record),
        "IdleJobs": account.idle_jobs,
        "ResourcesUsed": account.slots,
        "WeightedResourcesUsed": account.usage,
        "SubmitterShare": last_cycle.share if last_cycle else 0.0,
        "SubmitterLimit": last_cycle.limit if last_cycle else 0.0,
        # Usage is charged to the very second.
        "UnchargedTime": 0,
        "WeightedUnchargedTime": 0.0,
        **_credit(account.credit),
        **_past([record]),
    }


def _credit(seconds: float) -> dict[str, object]:
    return {"ShareCredit": seconds} if seconds else {}


def _past(accounts: Sequence[Account]) -> dict[str, object]:
    """Return the attributes of accumulated usage, over all these records together."""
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
    """Return a whole value as an integer, as HTCondor's readers want ceilings, floors and times."""
    return int(value) if float(value).is_integer() and abs(value) < 2**63 else value
