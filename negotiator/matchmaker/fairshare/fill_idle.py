"""Filling the slots that are still free when the shares are spent, a match at a time.

Each match goes down the tree. At a group it goes to the child, or to the group's own submitters,
with the lowest usage / quota, and on a tie the lowest decayed usage / quota, so that nobody
starves. Among submitters it goes to the lowest (usage + 1) x effective priority. Whoever has no
job that fits drops out. Credit counts as so much more quota, or a better priority.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heapreplace
from typing import NamedTuple

from negotiator.accountant.ledger import BEST_PRIORITY
from negotiator.groups.order import sort_key
from negotiator.groups.tree import Group
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.outcome import Phase
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import SubmitterState

_SortKey = Callable[[], tuple[float, ...]]


class _Branch(NamedTuple):
    """A submitter, or a part of the group tree, that waits for a match."""

    #: The lowest goes first. It changes only when this branch has a match.
    key: _SortKey
    #: Makes one match, or returns False when none can be made.
    match_one: Callable[[], bool]


def fill_idle(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    """Give the free slots to whoever can use them, if the rules say so."""
    if not inputs.policy.is_work_conserving:
        return
    submitters = services.turns.holes.with_room([s for s in inputs.submitters if s.requests])
    services.on_phase(Phase.MATCHING)
    while state.has_slots() and (waiting := [each for each in submitters if any(each.backlog())]):
        matches_before = len(state.matches)
        root = _tree_of(waiting, inputs, state, services)
        while root.match_one():
            pass
        # A slot that has shrunk may now suit a job that it did not, as with `Cpus == 1`.
        if len(state.matches) == matches_before or not state.remainders:
            break
    services.on_phase(Phase.ACCOUNTING)


def match_lone_job(inputs: CycleInputs, services: Services) -> bool:
    """Match the only idle job if no share could matter to it, and return whether it was matched.

    In a turn or after all turns, it would take the best free slot that its caps allow.
    """
    policy, waiting = inputs.policy, [each for each in inputs.submitters if each.requests]
    if len(waiting) != 1 or not len(waiting[0].requests) == waiting[0].idle.count == 1:
        return False
    if not (policy.is_work_conserving and policy.use_slot_weights) or inputs.tree.autoregroup:
        return False
    if any(inputs.slots.preemptable) or not services.checks.caps.are_hard:
        return False
    return services.turns.outside_shares(waiting[0]).match_next()


def _tree_of(
    submitters: Sequence[SubmitterState], inputs: CycleInputs, state: CycleState, services: Services
) -> _Branch:
    """Arrange the submitters as their groups are, and return the root."""
    tree, usage = inputs.tree, state.usage
    members = defaultdict(list)
    for submitter in sorted(submitters, key=lambda s: (s.past_service, s.name, s.origin.schedd)):
        members[submitter.group].append(_leaf(submitter, state, services))
    past_own, past_subtree = _decayed_usage(inputs)
    paybacks = services.targets.paybacks() if services.targets else {}

    branches: dict[Group, _Branch] = {}
    for group in reversed(tree.groups):
        quota, (own, subtree) = inputs.quotas[group], paybacks.get(group, (1, 1))
        below = [branches[child] for child in group.children if child in branches]
        if group in members:
            key = _group_key(group, usage.own, past_own[group], quota.own * own, inputs)
            below.append(_Branch(key, _lowest_first(members[group])))
        if below:
            key = _group_key(
                group, usage.subtree, past_subtree[group], quota.subtree * subtree, inputs
            )
            branches[group] = _Branch(key, _lowest_first(below))
    return branches[tree.root]


def _leaf(submitter: SubmitterState, state: CycleState, services: Services) -> _Branch:
    turn = services.turns.outside_shares(submitter)
    usage, name, targets = state.usage.submitters, submitter.name, services.targets
    priority = submitter.priority / (targets.payback(submitter.group, name) if targets else 1)
    return _Branch(lambda: ((usage[name] + 1) * priority,), turn.match_next)


def _group_key(
    group: Group, usage: Mapping[Group, float], past: float, quota: float, inputs: CycleInputs
) -> _SortKey:
    expression, evaluator = inputs.policy.group_sort, inputs.evaluator
    decayed = BEST_PRIORITY + past

    def key() -> tuple[float, ...]:
        used = usage[group]
        ratios = (0, used / quota, decayed / quota) if quota > 0 else (1, used, decayed)
        if expression is None:
            return ratios
        first = sort_key(group, expression, evaluator, quota=quota, usage=used, allocation=quota)
        return (first, ratios[2])

    return key


def _decayed_usage(inputs: CycleInputs) -> tuple[dict[Group, float], dict[Group, float]]:
    """Return by how much past usage has raised each group's own and subtree priorities."""
    tree, ledger = inputs.tree, inputs.ledger
    own = dict.fromkeys(tree.groups, 0.0)
    for name, account in ledger.submitters.items():
        own[tree.group_of(name)] += account.real_priority - BEST_PRIORITY
    subtree: dict[Group, float] = {}
    for group in reversed(tree.groups):
        summed = own[group] + sum(subtree[child] for child in group.children)
        recorded = ledger.groups.get(group.key)
        subtree[group] = recorded.real_priority - BEST_PRIORITY if recorded else summed
    return own, subtree


def _lowest_first(branches: Sequence[_Branch]) -> Callable[[], bool]:
    """Return a function that gives one match to the lowest of the branches that can use one."""
    heap = [(branch.key(), index) for index, branch in enumerate(branches)]
    heapify(heap)

    def match_one() -> bool:
        while heap:
            index = heap[0][1]
            if branches[index].match_one():
                heapreplace(heap, (branches[index].key(), index))
                return True
            heappop(heap)
        return False

    return match_one
