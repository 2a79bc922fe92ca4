"""Dealing out what is still free when the shares are spent, a match at a time.

Each match goes down the tree. At a group it goes to the child, or to the group's own submitters,
with the lowest usage / quota, and on a tie the lowest decayed usage / quota, so that nobody
starves. Among submitters it goes to the lowest (usage + 1) x effective priority. Whoever has no
job that fits drops out.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heapreplace
from typing import NamedTuple

from negotiator.accountant.ledger import BEST_PRIORITY
from negotiator.groups.order import sort_key
from negotiator.groups.tree import Group
from negotiator.matchmaker.fairshare.turn import Turn
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Phase
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import SubmitterState


class _Hand(NamedTuple):
    """A submitter, or several together, waiting to be dealt a match."""

    #: The lowest goes first. It changes only when this hand is dealt something.
    place: Callable[[], tuple[float, ...]]
    #: Makes one match, or returns False when none can be made.
    deal: Callable[[], bool]


def fill_idle(exchange: CycleState) -> None:
    submitters = [submitter for submitter in exchange.inputs.submitters if submitter.requests]
    exchange.on_phase(Phase.MATCHING)
    while exchange.has_slots and (waiting := [b for b in submitters if any(b.backlog())]):
        matches_before = len(exchange.matches)
        deal = _Dealer(exchange).seat(waiting)
        while deal():
            pass
        # A slot that has shrunk may now suit a job that it did not, as with `Cpus == 1`.
        if len(exchange.matches) == matches_before or not exchange.remainders:
            break
    exchange.on_phase(Phase.ACCOUNTING)


class _Dealer:
    def __init__(self, exchange: CycleState) -> None:
        self._exchange = exchange
        self._quotas = exchange.inputs.quotas
        self._ledger = exchange.inputs.ledger

    def seat(self, submitters: Sequence[SubmitterState]) -> Callable[[], bool]:
        """Arrange the submitters as their groups are, and return the function that deals a
        match."""
        tree, usage = self._exchange.tree, self._exchange.usage
        members = defaultdict(list)
        for submitter in sorted(
            submitters, key=lambda b: (b.past_service, b.name, b.origin.schedd)
        ):
            members[submitter.group].append(self._submitter(submitter))
        past_own, past_subtree = self._decayed_usage()

        hands: dict[Group, _Hand] = {}
        for group in reversed(tree.groups):
            quota = self._quotas[group]
            seated = [hands[child] for child in group.children if child in hands]
            if group in members:
                place = self._place(group, usage.own, past_own[group], quota.own)
                seated.append(_Hand(place, _lowest_first(members[group])))
            if seated:
                place = self._place(group, usage.subtree, past_subtree[group], quota.subtree)
                hands[group] = _Hand(place, _lowest_first(seated))
        return hands[tree.root].deal

    def _submitter(self, submitter: SubmitterState) -> _Hand:
        exchange = self._exchange
        turn = Turn(exchange, submitter, SubmitterLimit(), submitter.group, may_preempt=False)
        backlog = list(submitter.backlog())[::-1]
        rejected = set()

        def deal() -> bool:
            while backlog:
                pending = backlog[-1]
                if pending.left and pending.request.autocluster not in rejected:
                    if turn.match(pending):
                        exchange.record.jobs_considered += 1
                        exchange.record.note_turn(submitter)
                        return True
                    rejected.add(pending.request.autocluster)
                backlog.pop()
            return False

        usage = exchange.usage.submitters
        return _Hand(lambda: ((usage[submitter.name] + 1) * submitter.priority,), deal)

    def _place(
        self, group: Group, usage: Mapping[Group, float], past: float, quota: float
    ) -> Callable[[], tuple[float, ...]]:
        expression, evaluator = self._exchange.policy.group_sort, self._exchange.inputs.evaluator
        decayed = BEST_PRIORITY + past

        def place() -> tuple[float, ...]:
            used = usage[group]
            ratios = (0, used / quota, decayed / quota) if quota > 0 else (1, used, decayed)
            if expression is None:
                return ratios
            key = sort_key(group, expression, evaluator, quota=quota, usage=used, allocation=quota)
            return (key, ratios[2])

        return place

    def _decayed_usage(self) -> tuple[dict[Group, float], dict[Group, float]]:
        """Return by how much past usage has raised each group's own and subtree priorities."""
        tree = self._exchange.tree
        own = dict.fromkeys(tree.groups, 0.0)
        for name, account in self._ledger.submitters.items():
            own[tree.group_of(name)] += account.real_priority - BEST_PRIORITY
        subtree: dict[Group, float] = {}
        for group in reversed(tree.groups):
            summed = own[group] + sum(subtree[child] for child in group.children)
            recorded = self._ledger.groups.get(group.key)
            subtree[group] = recorded.real_priority - BEST_PRIORITY if recorded else summed
        return own, subtree


def _lowest_first(hands: Sequence[_Hand]) -> Callable[[], bool]:
    heap = [(hand.place(), seat) for seat, hand in enumerate(hands)]
    heapify(heap)

    def deal() -> bool:
        while heap:
            seat = heap[0][1]
            if hands[seat].deal():
                heapreplace(heap, (hands[seat].place(), seat))
                return True
            heappop(heap)
        return False

    return deal
