"""Preparing a cycle: measure the pool, assign quotas, charge for past usage, list the demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import filterfalse

from negotiator.accountant.claim_totals import ClaimTotals, SubmitterClaims
from negotiator.accountant.decay import charge_claims
from negotiator.accountant.dominant import with_dominant_weights, with_quotas_in_weight
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.priorities import enrol
from negotiator.groups.quotas import Quota, assign_quotas
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.budgets.meter import Meter
from negotiator.matchmaker.cache import Cache, CycleCache
from negotiator.matchmaker.kept_queues import take_queues
from negotiator.matchmaker.slots import PoolSlots, measure_slots
from negotiator.matchmaker.submitters import SubmitterState, gather_submitters
from negotiator.model.claims import Claim
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


@dataclass(frozen=True, slots=True)
class CycleInputs:
    """How things stand before the first match. Only the submitters' queues move on from here."""

    policy: Policy
    snapshot: Snapshot
    evaluator: Meter
    cache: CycleCache
    #: For what follows from the hosts, and not from the jobs that run on them.
    host_cache: CycleCache
    tree: GroupTree
    slots: PoolSlots
    quotas: Mapping[Group, Quota]
    #: The claims that are charged for, and the sums of all claims by submitter.
    claims: Sequence[Claim]
    claim_totals: Mapping[str, SubmitterClaims]
    #: Charged up to the moment of the cycle.
    ledger: Ledger
    submitters: Sequence[SubmitterState]
    #: Whether only the matches and the next ledger are wanted, and no figure or reason.
    is_brief: bool = False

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
        return [each for each in self.submitters if each.idle.count or each.running.count]


def prepare_cycle(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    cache: Cache | None = None,
    slot_faults: Mapping[str, str] | None = None,
    *,
    is_brief: bool = False,
) -> CycleInputs:
    """Return the inputs of a cycle at this moment.

    `slot_faults` are those that an earlier try at this cycle has found, by the slot's name.
    """
    meter = Meter(now, snapshot.slots, ledger.spending, slot_faults or {}, cache, policy.user_maps)
    return meter.keep_time(_prepare, policy, snapshot, ledger, meter, cache, is_brief)


def _prepare(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    evaluator: Meter,
    kept: Cache | None,
    is_brief: bool,
) -> CycleInputs:
    # Measure the pool, and divide it among the groups.
    policy, cache, slots = _measure(policy, snapshot, evaluator, kept)
    size = slots.size_for_quotas
    if any(group.resource_quota for group in policy.groups):
        tree, quotas = _divide(with_quotas_in_weight(policy, slots.sound, size), size)
    else:
        # Only the last is kept: a tree is large, and some pools change size in every cycle.
        tree, quotas = cache.part("quotas", lambda: lru_cache(1)(partial(_divide, policy)))(size)

    # Charge for the time that has passed, and see who wants what.
    timed = ledger.updated is not None
    totals = cache.part(f"claims {timed}", lambda: ClaimTotals(policy, with_resources=timed))
    held = totals.weigh(snapshot.claims, evaluator)
    ledger = charge_claims(ledger, held, policy, tree, evaluator.now)
    host_cache = cache.for_hosts(slots.hosts)
    queues = take_queues(host_cache, tree, slots) if is_brief and not evaluator.budgets else {}
    submitters = gather_submitters(
        snapshot, slots, held, policy, tree, ledger, evaluator, cache, queues
    )
    ledger = enrol(ledger, [submitter.name for submitter in submitters], policy, tree)
    claims = totals.charged(snapshot.claims)
    pool = policy, snapshot, evaluator, cache, host_cache, tree, slots, quotas
    return CycleInputs(*pool, claims, held, ledger, submitters, is_brief)


def _measure(
    policy: Policy, snapshot: Snapshot, evaluator: Meter, kept: Cache | None
) -> tuple[Policy, CycleCache, PoolSlots]:
    """Return the policy with its weights spelt out for this pool, its cache, and the slots."""

    def under(weighing: Policy) -> tuple[Policy, CycleCache, PoolSlots]:
        cache = kept.for_cycle(weighing, evaluator) if kept else CycleCache({}, evaluator)
        return weighing, cache, measure_slots(snapshot, weighing, cache, evaluator.slot_faults)

    *_, slots = measured = under(with_dominant_weights(policy, snapshot.slots))
    if policy.dominant_weights and slots.faults:
        return under(with_dominant_weights(policy, filterfalse(slots.faults.get, snapshot.slots)))
    return measured


def _divide(policy: Policy, size: float) -> tuple[GroupTree, Mapping[Group, Quota]]:
    tree = GroupTree(policy)
    return tree, assign_quotas(tree, size, policy.oversubscribes)
