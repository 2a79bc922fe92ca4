"""Working out the figures of every account, as a cycle does before it makes any match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from negotiator.accountant import priorities
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.usage import Usage
from negotiator.analysis.account_figures import GroupAccount, PoolAccounts, SubmitterAccount
from negotiator.expr.evaluator import Evaluator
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
    return accounts_in(inputs, inputs.ledger, now)


def accounts_in(
    inputs: CycleInputs, ledger: Ledger, now: float, dormant: Iterable[str] | None = None
) -> PoolAccounts:
    """Return a cycle's quotas and usage, with the accounts of a ledger that is charged up to `now`.

    Of the submitters with no job, only those named in `dormant` are listed, or by default all.
    """
    usage = Usage(inputs.tree, inputs.claim_totals)
    others = (
        ledger.submitters if dormant is None else [n for n in dormant if n in ledger.submitters]
    )
    groups, submitters = (
        _groups(inputs, ledger, usage, now),
        _submitters(inputs, ledger, usage, others),
    )
    return PoolAccounts(now, list(groups), list(submitters))


def _groups(
    inputs: CycleInputs, ledger: Ledger, usage: Usage, now: float
) -> Iterator[GroupAccount]:
    policy, tree, demand, evaluator = inputs.policy, inputs.tree, inputs.demand(), Evaluator(now)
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
                evaluator,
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
            protected=owed.protected if (owed := ledger.owed.get(group.key)) else 0.0,
        )


def _submitters(
    inputs: CycleInputs, ledger: Ledger, usage: Usage, others: Iterable[str]
) -> Iterator[SubmitterAccount]:
    policy, tree = inputs.policy, inputs.tree
    idle_jobs: Counter[str] = Counter()
    for submitter in inputs.submitters:
        idle_jobs[submitter.name] += submitter.idle.count
    for name in sorted({*others, *usage.submitters, *idle_jobs}):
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
