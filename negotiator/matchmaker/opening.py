"""How things stand when a cycle opens. None of it changes while matches are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import filterfalse

from negotiator.accountant.decay import charge_estates
from negotiator.accountant.dominant import with_dominant_weights, with_quotas_in_weight
from negotiator.accountant.holdings import Estate, Holdings
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.priorities import enrol
from negotiator.config.policy import Policy
from negotiator.groups.quotas import Quota, assign_quotas
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.bidders import Bidder, gather_bidders
from negotiator.matchmaker.cache import Cache, Memo
from negotiator.matchmaker.census import Census, take_census
from negotiator.matchmaker.meter import Meter
from negotiator.model.claims import Claim
from negotiator.model.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Opening:
    policy: Policy
    snapshot: Snapshot
    evaluator: Meter
    tree: GroupTree
    census: Census
    quotas: Mapping[Group, Quota]
    #: The claims that are charged for, and the sums of all claims by submitter.
    claims: Sequence[Claim]
    estates: Mapping[str, Estate]
    #: Charged up to the moment of the cycle.
    ledger: Ledger
    bidders: Sequence[Bidder]
    #: For the later steps of the cycle. A key begins with a word for what is asked.
    memo: Memo

    def demand(self) -> dict[Group, float]:
        """Return the idle and running jobs of each group's own submitters, matchable or not."""
        demand = dict.fromkeys(self.tree.groups, 0.0)
        for bidder in self.bidders:
            running, idle = bidder.running, bidder.idle
            if self.policy.use_weighted_demand:
                demand[bidder.group] += running.weight + idle.weight
            else:
                demand[bidder.group] += running.count + idle.count
        return demand

    def active_bidders(self) -> list[Bidder]:
        """Return those that hold a share of a pie: all but the ones whose jobs are set aside."""
        return [bidder for bidder in self.bidders if bidder.idle.count or bidder.running.count]


def _divide(policy: Policy, size: float) -> tuple[GroupTree, Mapping[Group, Quota]]:
    tree = GroupTree(policy)
    return tree, assign_quotas(tree, size, policy.oversubscribes)


def _measure(
    policy: Policy, snapshot: Snapshot, evaluator: Meter, cache: Cache | None
) -> tuple[Policy, Census]:
    """Return the policy with its weights spelt out for this pool, and the census under it."""
    weighing = with_dominant_weights(policy, snapshot.slots)
    census = take_census(snapshot, weighing, evaluator, cache, evaluator.slot_faults)
    if policy.dominant_weights and census.faults:
        weighing = with_dominant_weights(policy, filterfalse(census.faults.get, snapshot.slots))
        census = take_census(snapshot, weighing, evaluator, cache, evaluator.slot_faults)
    return weighing, census


def open_cycle(
    policy: Policy,
    snapshot: Snapshot,
    ledger: Ledger,
    now: float,
    cache: Cache | None = None,
    slot_faults: Mapping[str, str] | None = None,
) -> Opening:
    """`slot_faults` are those that an earlier try at this cycle has found, by the slot's name."""
    meter = Meter(now, snapshot.slots, ledger.spending, slot_faults or {}, cache)
    return meter.keep_time(_open, policy, snapshot, ledger, meter, cache)


def _open(
    policy: Policy, snapshot: Snapshot, ledger: Ledger, evaluator: Meter, cache: Cache | None
) -> Opening:
    # Measure the pool, and divide it among the groups.
    policy, census = _measure(policy, snapshot, evaluator, cache)
    cache = cache or Cache()
    memo, size = cache.memo("memo", policy, evaluator), census.size_for_quotas
    if any(group.resource_quota for group in policy.groups):
        tree, quotas = _divide(with_quotas_in_weight(policy, census.slots, size), size)
    else:
        # Only the last is kept: a tree is large, and some pools change size in every cycle.
        divide = cache.part("quotas", policy, lambda: lru_cache(1)(partial(_divide, policy)))
        tree, quotas = divide(size)

    # Charge for the time that has passed, and see who wants what.
    timed = ledger.updated is not None
    holdings = cache.part(
        f"holdings {timed}", policy, lambda: Holdings(policy, with_resources=timed)
    )
    estates = holdings.weigh(snapshot.claims, evaluator)
    ledger = charge_estates(ledger, estates, policy, tree, evaluator.now)
    bidders = gather_bidders(snapshot, census, estates, policy, tree, ledger, evaluator, cache)
    ledger = enrol(ledger, [bidder.name for bidder in bidders], policy, tree)
    claims = holdings.charged(snapshot.claims)
    return Opening(
        policy, snapshot, evaluator, tree, census, quotas, claims, estates, ledger, bidders, memo
    )
