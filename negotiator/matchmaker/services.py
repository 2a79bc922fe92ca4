"""The rules and look-ups that a cycle's steps share, and how they are put together."""

from collections.abc import Callable
from typing import NamedTuple

from negotiator.accountant.usage import Usage
from negotiator.matchmaker.backfill.held_room import HeldRoom
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.backfill.reservations import Reservations
from negotiator.matchmaker.budgets.meter import Meter
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.fairshare.demand import Demand
from negotiator.matchmaker.fairshare.targets import Targets
from negotiator.matchmaker.index.slot_index import kept_index
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.partitionable import CARVED, partitioning_of
from negotiator.matchmaker.matching.preemption import Fairness
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.state import CycleState
from negotiator.policy.policy import Policy


class Services(NamedTuple):
    """What answers questions during a cycle. They read its usage, and make no match."""

    policy: Policy
    evaluator: Meter
    cache: CycleCache
    on_phase: Callable[[int], None]
    #: After a pie's first spin, a submitter with less than this to spend has no turn.
    least_cost: float
    attributes: NegotiatorAttributes
    matcher: Matcher
    fairness: Fairness
    caps: Caps
    nodes: Nodes
    empty_pool: EmptyPool
    occupancy: Occupancy
    #: None if the rules do not deliver shares.
    targets: Targets | None
    #: None if no room is ever held, and false while none is.
    reservations: Reservations | HeldRoom | None


def unobserved(phase: int) -> None:
    """Stand in for a caller that does not time the phases."""


def begin_cycle(
    inputs: CycleInputs, on_phase: Callable[[int], None] = unobserved
) -> tuple[CycleState, Services]:
    """Return the state before the first match, and the services that read it."""
    policy, evaluator, cache = inputs.policy, inputs.evaluator, inputs.cache
    usage, partitioning = Usage(inputs.tree, inputs.claim_totals), partitioning_of(policy)
    attributes = NegotiatorAttributes(inputs, usage)
    matcher = Matcher(policy, evaluator, attributes.of_occupant, partitioning)
    state = CycleState(inputs, usage, kept_index(cache, "index", inputs.slots.matchable, matcher))

    weights = (job.weight for each in inputs.submitters if each.requests for job in each.backlog())
    least_cost = partitioning.least_cost(policy, lambda: inputs.slots.least_weight, weights)
    caps = Caps(inputs, usage, state.concurrency, state.limit_usage, least_cost)
    fairness = Fairness(policy, inputs.tree, inputs.quotas, usage, attributes.priority)
    nodes = Nodes(inputs.slots, state.matches, cache)
    # What a job would take of a node is a question of carving, under either set of rules.
    empty_pool = EmptyPool(nodes, Matcher(policy, evaluator, attributes.of_occupant, CARVED), cache)
    occupancy, targets = Occupancy(inputs, nodes), None
    if policy.delivers_shares:
        targets = Targets(
            inputs, usage, Demand(inputs, state.slots_left, attributes, caps, empty_pool, occupancy)
        )
    reservations: Reservations | HeldRoom | None = None
    if policy.backfill.reservations:
        reservations = Reservations(inputs, state.matches, attributes, caps, empty_pool)
    elif policy.holds_room:
        reservations = HeldRoom(inputs, caps, nodes, occupancy)
    rules = attributes, matcher, fairness, caps, nodes, empty_pool, occupancy, targets, reservations
    return state, Services(policy, evaluator, cache, on_phase, least_cost, *rules)
