"""Working out the figures of every account, as a cycle does before it makes any match."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from negotiator.accountant import priorities
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.usage import Usage
from negotiator.analysis.account_figures import GroupAccount, PoolAccounts, SubmitterAccount
from negotiator.groups.order import sort_key
from negotiator.groups.tree import Group
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


def measure_accounts(
    policy: Policy, snapshot: Snapshot, ledger: Ledger, now: float
) -> PoolAccounts:
    """Return the figures that a cycle would start from at `now`."""
    inputs = prepare_cycle(policy, snapshot, ledger, now)
    usage = Usage(inputs.tree, inputs.claim_totals)
    groups, submitters = _groups(policy, inputs, usage), _submitters(policy, inputs, usage)
    return PoolAccounts(now, list(groups), list(submitters))


def _groups(policy: Policy, inputs: CycleInputs, usage: Usage) -> Iterator[GroupAccount]:
    tree, ledger, demand = inputs.tree, inputs.ledger, inputs.demand()
    slots: Counter[Group] = Counter()
    for name, count in usage.slots.items():
        slots[tree.group_of(name)] += count
    # A group that has left the configuration leaves its past to its nearest ancestor.
    records: defaultdict[Group, list[Account]] = defaultdict(list)
    for key, account in ledger.groups.items():
        records[tree.nearest(key)].append(account)
    for group in tree.groups:
        quota, own = inputs.quotas[group], usage.own[group]
        factor = group.policy.priority_factor or policy.default_factor
        yield GroupAccount(
            group,
            quota,
            sort_key=sort_key(
                group,
                policy.group_sort,
                inputs.evaluator,
                quota=quota.own,
                usage=own,
                allocation=own,
            ),
            demand=demand[group],
            effective_priority=ledger.groups.get(group.key, Account()).real_priority * factor,
            factor=factor,
            slots=slots[group],
            usage=own,
            subtree_usage=usage.subtree[group],
            last_served=ledger.last_served.get(group.key),
            records=records[group],
            credit=ledger.group_credit.get(group.key, 0.0),
        )


def _submitters(policy: Policy, inputs: CycleInputs, usage: Usage) -> Iterator[SubmitterAccount]:
    tree, ledger = inputs.tree, inputs.ledger
    idle_jobs: Counter[str] = Counter()
    for submitter in inputs.submitters:
        idle_jobs[submitter.name] += submitter.idle.count
    for name in sorted({*ledger.submitters, *usage.submitters, *idle_jobs}):
        yield SubmitterAccount(
            name,
            tree.group_of(name),
            effective_priority=priorities.effective_priority(name, ledger, policy, tree),
            factor=priorities.factor(name, ledger, policy, tree),
            idle_jobs=idle_jobs[name],
            slots=usage.slots[name],
            usage=usage.submitters[name],
            record=ledger.submitters.get(name, Account()),
            credit=ledger.submitter_credit.get(name, 0.0),
        )
