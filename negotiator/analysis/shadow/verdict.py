"""Comparing one cycle of HTCondor's negotiator with ours.

We *agree* if, on a state that the cycle may have seen, ours makes the same matches. We *differ* if
it does so on none, and neither the choice of state nor a tie can be the cause. Otherwise the cycle
is *not comparable*.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.ledger import Ledger
from negotiator.analysis.shadow.ad_versions import RealMatch
from negotiator.analysis.shadow.in_flight import InFlight, PreviousCycle, in_flight_at
from negotiator.analysis.shadow.kinds import Shortfall, shortfalls
from negotiator.analysis.shadow.results import Cause, Decisions, Difference, Verdict
from negotiator.analysis.shadow.states import PossibleStates, State, possible_states
from negotiator.analysis.shadow.ties import with_other_ties
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.outcome import Outcome
from negotiator.pools.htcondor.watch import WatchedCycle
from negotiator.pools.source import PoolState


class _Trial(NamedTuple):
    """Our cycle on one state, with ties falling one way."""

    state: State
    htcondor: Decisions
    ours: Decisions
    #: Looked for only if the counts are the same.
    shortfalls: list[Shortfall]

    def differences(self) -> list[Difference]:
        """Return every count that is not the same."""
        keys = sorted(self.htcondor.keys() | self.ours.keys())
        counts = [Difference(*key, self.htcondor[key], self.ours[key]) for key in keys]
        return [each for each in counts if each.htcondor != each.ours] + [
            Difference("kind", f"{name} like {job}", started, ours)
            for name, job, started, ours in self.shortfalls
        ]


class Shadow:
    """Compares a negotiator's cycles, in the order in which it ran them."""

    def __init__(self) -> None:
        #: What a cycle leaves the next, and no accounting ad shows.
        self._carried = Ledger()
        self._previous: PreviousCycle | None = None

    def compare(self, cycle: WatchedCycle) -> tuple[Verdict, State | None]:
        """Return how our decisions stand to this cycle's, and on which state they were compared."""
        if not cycle.readings:
            self._previous = None
            return _not_comparable(cycle, Cause.MISSED)
        policy = cycle.configuration.policy
        in_flight = in_flight_at(cycle, self._previous)
        possible = possible_states(cycle, in_flight.jobs)
        made: Counter[RealMatch] = Counter()
        for state in possible.states:
            made |= Counter(state.matches)
        matches = list(made.elements())
        self._previous = (
            PreviousCycle(cycle.readings[0].queues, matches) if possible.states else None
        )
        if any(cycle.readings[end].queues.failures for end in (0, -1)):
            return _not_comparable(cycle, Cause.SCHEDD_UNREAD)

        ledger = replace(
            ledger_from_ads(cycle.accounts, policy, "the negotiator's accounts", errors={}),
            last_served=self._carried.last_served,
            last_quotas=self._carried.last_quotas,
        )
        trials = []
        for trial in self._trials(cycle, possible.states, ledger, in_flight):
            if not trial.differences():
                return _compared(cycle, trial, ledger)
            trials.append(trial)
        if any(map(in_flight.is_matched_again, possible.states)):
            return _not_comparable(cycle, Cause.POOL_MOVED)
        if cause := _doubt(cycle, possible, trials):
            return _not_comparable(cycle, cause)
        return _compared(cycle, trials[0], ledger)

    def _trials(
        self, cycle: WatchedCycle, states: Sequence[State], ledger: Ledger, in_flight: InFlight
    ) -> Iterator[_Trial]:
        """Yield our cycle on each state as our daemon would run it, and then with other ties."""
        policy, now = cycle.configuration.policy, cycle.statistics.start
        tree, plain = GroupTree(policy), []

        def trial(state: State, outcome: Outcome) -> _Trial:
            winners = [match.submitter for match in state.matches]
            real = _decisions(tree, winners, [match.victim for match in state.matches])
            ours, short = _decisions_in(outcome, tree), []
            if cycle.later and real == ours:
                short = shortfalls(state, outcome.matches, cycle.later, in_flight.slots)
            return _Trial(state, real, ours, short)

        for state in states:
            arguments = PoolState(policy, state.snapshot(policy, now), ledger, now)
            outcome = run_cycle(*arguments)
            self._carried = outcome.ledger
            plain.append((arguments, first := trial(state, outcome)))
            yield first
        for arguments, first in plain:
            counts = (each for each in first.differences() if each.by != "preempted")
            surplus = {each.name: each.ours - each.htcondor for each in counts}
            for other in with_other_ties(arguments, first.state.submitter_ads, surplus):
                yield trial(first.state, run_cycle(*other))


def _decisions(tree: GroupTree, winners: Sequence[str], victims: Sequence[str | None]) -> Decisions:
    groups = [tree.group_of(name).name for name in winners] if len(tree.groups) > 1 else []
    names = {"group": groups, "submitter": winners, "preempted": victims}
    return Counter((by, name) for by, listed in names.items() for name in listed if name)


def _decisions_in(outcome: Outcome, tree: GroupTree) -> Decisions:
    """Count as the negotiator's accounts do, which show no victim in a partitionable slot."""
    slots = [grant.slot for match in outcome.matches for grant in match.grants]
    victims = [slot.holder for slot in slots if slot.claimed]
    return _decisions(tree, [match.submitter.name for match in outcome.matches], victims)


def _compared(cycle: WatchedCycle, trial: _Trial, ledger: Ledger) -> tuple[Verdict, State]:
    policy, now, matches = cycle.strict, cycle.statistics.start, cycle.statistics.matches
    outcome = run_cycle(policy, trial.state.snapshot(policy, now), ledger, now)
    strict = _decisions_in(outcome, GroupTree(policy))
    return Verdict(now, matches, None, trial.htcondor, strict, trial.differences()), trial.state


def _not_comparable(cycle: WatchedCycle, cause: Cause) -> tuple[Verdict, None]:
    return Verdict(cycle.statistics.start, cycle.statistics.matches, cause), None


def _doubt(cycle: WatchedCycle, possible: PossibleStates, trials: Sequence[_Trial]) -> Cause | None:
    """Return what else than our rules or policy may have kept every trial from agreeing."""
    if cycle.statistics.gave_up:
        return Cause.NEGOTIATOR_GAVE_UP
    if {schedd for _, schedd in cycle.readings[0].waiting} & set(cycle.curbed_schedds):
        return Cause.SCHEDD_CURBED
    if possible.has_gaps or not trials:
        return Cause.POOL_MOVED
    #: By state, the counts that are too high, or too low, however ties fall.
    lasting: dict[State, frozenset[tuple[str, str, bool]]] = {}
    for trial in trials:
        ours = sum(count for (by, _), count in trial.ours.items() if by == "submitter")
        counts = [*trial.differences(), Difference("total", "", len(trial.state.matches), ours)]
        signs = frozenset((by, name, a < b) for by, name, a, b in counts if a != b)
        lasting[trial.state] = signs & lasting.get(trial.state, signs)
    if not all(lasting.values()):
        return Cause.TIES
    # If no difference holds in every state, one between them may agree.
    if not frozenset.intersection(*lasting.values()):
        return Cause.POOL_MOVED
    # Of a sample of the states, even one that differs in another way casts doubt on the rest.
    plain = {tuple(trial.differences()) for trial in trials[: len(possible.states)]}
    return None if possible.complete or len(plain) == 1 else Cause.POOL_MOVED
