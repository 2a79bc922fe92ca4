"""How things stand when a cycle opens. None of it changes while matches are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import filterfalse

from negotiator.accountant.decay import charge_claims
from negotiator.accountant.dominant import with_dominant_weights, with_quotas_in_weight
from negotiator.accountant.holdings import ClaimTotals, SubmitterClaims
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.priorities import enrol
from negotiator.groups.quotas import Quota, assign_quotas
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.budgets.meter import Meter
from negotiator.matchmaker.cache import Cache, Memo
from negotiator.matchmaker.slots import PoolSlots, measure_slots
from negotiator.matchmaker.submitters import SubmitterState, gather_submitters
from negotiator.model.claims import Claim
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


@dataclass(frozen=True, slots=True)
class CycleInputs:
    policy: Policy
    snapshot: Snapshot
    evaluator: Meter
    tree: GroupTree
    pool_slots: PoolSlots
    quotas: Mapping[Group, Quota]
    #: The claims that are charged for, and the sums of all claims by submitter.
    claims: Sequence[Claim]
    claim_totals: Mapping[str, SubmitterClaims]
    #: Charged up to the moment of the cycle.
    ledger: Ledger
    submitters: Sequence[SubmitterState]
    #: For the later steps of the cycle. A key begins with a word for what is asked.
    memo: Memo

    def demand(self) -> dict[Group, float]:
        """Return the idle and running jobs of each group's own submitters, matchable or not."""
        demand = dict.fromkeys(self.tree.groups, 0.0)
        for submitter in self.submitters:
            running, idle = submitter.running, submitter.idle
            if self.policy.use_weighted_demand:
                demand[submitter.group] += running.weight + idle.weight
            else:
                demand[submitter.group] += running.count + idle.count
        return demand

    def active_submitters(self) -> list[SubmitterState]:
        """Return those that hold a share of a pie: all but the ones whose jobs are set aside."""
        return [
            submitter
            for submitter in self.submitters
            if submitter.idle.count or submitter.running.count
        ]


def _divide(policy: Policy, size: float) -> tuple[GroupTree, Mapping[Group, Quota]]:
    tree = GroupTree(policy)
    return tree, assign_quotas(tree, size, policy.oversubscribes)


def _measure(
    policy: Policy, snapshot: Snapshot, evaluator: Meter, cache: Cache | None
) -> tuple[Policy, PoolSlots]:
    """Return the policy with its weights spelt out for this pool, and the pool_slots under it."""
    weighing = with_dominant_weights(policy, snapshot.slots)
    pool_slots = measure_slots(snapshot, weighing, evaluator, cache, evaluator.slot_faults)
    if policy.dominant_weights and pool_slots.faults:
        weighing = with_dominant_weights(policy, filterfalse(pool_slots.faults.get, snapshot.slots))
        pool_slots = measure_slots(snapshot, weighing, evaluator, cache, evaluator.slot_faults)
    return weighing, pool_slots


def prepare_cycle(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    cache: Cache | None = None,
    slot_faults: Mapping[str, str] | None = None,
) -> CycleInputs:
    """`slot_faults` are those that an earlier try at this cycle has found, by the slot's name."""
    meter = Meter(now, snapshot.slots, ledger.spending, slot_faults or {}, cache)
    return meter.keep_time(_open, policy, snapshot, ledger, meter, cache)


def _open(
    policy: Policy, snapshot: Snapshot, ledger: Ledger, evaluator: Meter, cache: Cache | None
) -> CycleInputs:
    # Measure the pool, and divide it among the groups.
    policy, pool_slots = _measure(policy, snapshot, evaluator, cache)
    cache = cache or Cache()
    memo, size = cache.memo("memo", policy, evaluator), pool_slots.size_for_quotas
    if any(group.resource_quota for group in policy.groups):
        tree, quotas = _divide(with_quotas_in_weight(policy, pool_slots.slots, size), size)
    else:
        # Only the last is kept: a tree is large, and some pools change size in every cycle.
        divide = cache.part("quotas", policy, lambda: lru_cache(1)(partial(_divide, policy)))
        tree, quotas = divide(size)

    # Charge for the time that has passed, and see who wants what.
    timed = ledger.updated is not None
    holdings = cache.part(
        f"holdings {timed}", policy, lambda: ClaimTotals(policy, with_resources=timed)
    )
    claim_totals = holdings.weigh(snapshot.claims, evaluator)
    ledger = charge_claims(ledger, claim_totals, policy, tree, evaluator.now)
    submitters = gather_submitters(
        snapshot, pool_slots, claim_totals, policy, tree, ledger, evaluator, cache
    )
    ledger = enrol(ledger, [submitter.name for submitter in submitters], policy, tree)
    claims = holdings.charged(snapshot.claims)
    return CycleInputs(
        policy,
        snapshot,
        evaluator,
        tree,
        pool_slots,
        quotas,
        claims,
        claim_totals,
        ledger,
        submitters,
        memo,
    )
