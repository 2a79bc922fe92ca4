"""Putting the parts of a cycle together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from negotiator.accountant.usage import Usage
from negotiator.matchmaker.backfill.easy import EasyBackfill
from negotiator.matchmaker.backfill.held_room import HeldRoom
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.backfill.reservations import Reservations
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.explain.idle import Explainer
from negotiator.matchmaker.fairshare.demand import Demand
from negotiator.matchmaker.fairshare.pie import Pies
from negotiator.matchmaker.fairshare.targets import Targets
from negotiator.matchmaker.fairshare.turn import Turns
from negotiator.matchmaker.families.holes import Holes
from negotiator.matchmaker.families.least_jobs import LeastJobs
from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.families.rejected_sizes import RejectedSizes
from negotiator.matchmaker.index.slot_index import kept_index
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.partitionable import CARVED, partitioning_of
from negotiator.matchmaker.matching.preemption import Fairness, turn_rules
from negotiator.matchmaker.matching.pslot_preemption import PslotPreemption
from negotiator.matchmaker.matching.search import Search
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.placer import Placer
from negotiator.matchmaker.state import CycleState


class Services(NamedTuple):
    """What the steps of a cycle call on. Each of these holds only the parts that it uses."""

    on_phase: Callable[[int], None]
    attributes: NegotiatorAttributes
    checks: MatchChecks
    nodes: Nodes
    occupancy: Occupancy
    #: None if the rules do not deliver shares.
    targets: Targets | None
    turns: Turns
    pies: Pies
    explainer: Explainer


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

    weights = (each.lightest() for each in inputs.submitters if each.requests)
    least_cost = partitioning.least_cost(policy, lambda: inputs.slots.least_weight, weights)
    caps = Caps(inputs, usage, state.concurrency, state.limit_usage, least_cost)
    fairness = Fairness(policy, inputs.tree, inputs.quotas, usage, inputs.ledger)
    nodes = Nodes(inputs.slots, state.matches, cache)
    # What a job would take of a node is a question of carving, under either set of rules.
    empty_pool = EmptyPool(nodes, Matcher(policy, evaluator, attributes.of_occupant, CARVED), cache)
    occupancy, membership, targets = Occupancy(inputs, nodes), Membership(inputs), None
    if policy.delivers_shares:
        index = state.slots_left
        demand = Demand(inputs, index, attributes, caps, empty_pool, occupancy, membership)
        targets = Targets(inputs, usage, demand)
    reservations: Reservations | None = None
    if policy.backfill.reservations:
        reservations = EasyBackfill(inputs, state.matches, attributes, caps, empty_pool, occupancy)
    elif policy.holds_room:
        reservations = HeldRoom(inputs, caps, nodes, occupancy)
    checks = MatchChecks(caps, fairness, reservations, state.stats.at_quota)

    pslots = PslotPreemption(inputs, state, checks)
    search = partial(Search, state, checks, attributes, pslots)
    placer = partial(Placer, state, checks, attributes, empty_pool, pslots)
    rejected = RejectedSizes(membership, state, checks)
    shortcuts = (
        rejected,
        LeastJobs(inputs, state, checks, attributes, rejected),
        Holes(inputs, state),
    )
    turns = Turns(turn_rules(policy), evaluator, state.stats, checks, *shortcuts, search, placer)
    pies = Pies(policy, usage, state.stats, turns, targets, least_cost, state.has_slots, on_phase)
    explainer = Explainer(inputs, state, checks, attributes, empty_pool, pslots, placer)
    parts = attributes, checks, nodes, occupancy, targets, turns, pies, explainer
    return state, Services(on_phase, *parts)


def explainer_before_matching(inputs: CycleInputs) -> Explainer:
    """Return the explainer of a cycle that has made no match. It knows what is lasting."""
    return inputs.evaluator.keep_time(begin_cycle, inputs)[1].explainer
