"""The room that the hosts have left, and the jobs that are too large for any of it.

Room only shrinks during a cycle in which nobody can be preempted. A brief cycle passes over such
jobs, and ends once no other is left. A whole one must try them, since its figures count them.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import inf
from operator import ge, itemgetter

from negotiator.matchmaker.families.proofs import consumed, reads_only
from negotiator.matchmaker.families.slot_uses import SlotUses
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.placement.nodes import resources_of
from negotiator.matchmaker.placement.solver.problem import CORES
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot

#: The cores on all hosts together, and then an amount of each resource on one, cores first.
_Size = tuple[float, ...]


class _Consumption:
    """The least that a job takes of any of some hosts, whatever is left of them."""

    def __init__(self, hosts: Sequence[Slot]) -> None:
        uses = SlotUses(hosts)
        #: Whether each host says what a job takes of each resource.
        self.is_known = not uses.hide_scopes and all(
            host.consumption_policy and host.resources == hosts[0].resources for host in hosts
        )
        self.resources = sorted({CORES, *uses.resources}, key=lambda name: name != CORES)
        self._nodes = [
            (attr.REQUEST[name], uses.consumptions.get(attr.CONSUMPTION[name], set()))
            for name in self.resources
        ]

    def note_needs(self, pending: PendingRequest) -> _Size:
        """Set and return the least room in which a request's jobs could start or affect a turn."""
        pending.needs = self._needs(pending)
        return pending.needs

    def _needs(self, pending: PendingRequest) -> _Size:
        job, amounts = pending.request.ad.attributes, [0.0] * len(self.resources)
        if pending.concurrency_limits != "":  # A full limit has the turn go by the search before.
            return (0, *amounts)
        if pending.layouts:
            return (min([layout.cores for layout in pending.layouts]), *amounts)
        for index, (name, nodes) in enumerate(self._nodes):
            size = job[name].constant if name in job else 0
            if type(size) is int and all(reads_only(node, name) for node in nodes):
                amounts[index] = min([consumed(node, name, size) for node in nodes], default=0)
        return (0, *amounts)

    def room(self, slot: Slot) -> _Size:
        """Return what a slot has of each resource."""
        room = resources_of(slot).room
        return tuple([room.get(name, inf) for name in self.resources])


class Holes:
    """Tells which jobs might yet fit. It is false if the cycle must try them all."""

    def __init__(self, inputs: CycleInputs, state: CycleState) -> None:
        self._inputs, self._state = inputs, state
        self._consumption = _consumption_for(inputs)
        self._matches_seen = -1
        self._rooms: list[_Size] = []
        self._with_room: Collection[SubmitterState] = [s for s in inputs.submitters if s.requests]

    def __bool__(self) -> bool:
        return self._consumption is not None

    def fits(self, pending: PendingRequest) -> bool:
        """Return whether a request's next job might fit."""
        if self._consumption is None:
            return True
        self._catch_up()
        return self._holds(pending.needs)

    def fits_any(self, submitter: SubmitterState) -> bool:
        """Return whether some job of a submitter's might fit."""
        if self._consumption is None:
            return True
        self._catch_up()
        return submitter in self._with_room

    def with_room(self, submitters: list[SubmitterState]) -> list[SubmitterState]:
        """Return those of the submitters of which some job might fit."""
        if self._consumption is None:
            return submitters
        self._catch_up()
        return list(filter(self._with_room.__contains__, submitters))

    @property
    def are_spent(self) -> bool:
        """Whether no job can fit any more."""
        if self._consumption is None:
            return False
        self._catch_up()
        return not self._with_room

    def _holds(self, needs: _Size) -> bool:
        for room in self._rooms:
            if room[1] < needs[1]:
                break
            if all(map(ge, room, needs)):
                return True
        return False

    def _catch_up(self) -> None:
        state, consumption = self._state, self._consumption
        if consumption is None or self._matches_seen == len(state.matches):
            return
        self._matches_seen, rooms = len(state.matches), self._at_start
        for position, slot in state.remainders.items():
            rooms[position] = consumption.room(slot)
        with_cores = list(filter(itemgetter(0), rooms))
        cores = sum(map(itemgetter(0), with_cores))
        self._rooms = [(cores, *room) for room in sorted(set(with_cores), reverse=True)]
        self._rooms.append((cores, 0, *[inf] * len(consumption.resources[1:])))
        self._with_room = {s for s in self._with_room if self._holds(_least(s, consumption))}

    @cached_property
    def _at_start(self) -> list[_Size]:
        """By position in the index, the room of each slot."""
        assert self._consumption
        return self._inputs.host_cache.each(
            "holes", self._inputs.slots.matchable, self._consumption.room
        )


def _consumption_for(inputs: CycleInputs) -> _Consumption | None:
    """Return what the hosts' jobs take, if the cycle may go by that."""
    hosts = inputs.slots.hosts if inputs.is_brief else ()
    # Budgets, and reservations that can move, must hear of each job.
    if not hosts or inputs.evaluator.budgets or inputs.policy.backfill.reservations:
        return None
    # The search for a lone job tells as much, and costs no more.
    if sum([each.idle.count for each in inputs.submitters]) < 2 or any(inputs.slots.preemptable):
        return None
    consumption = inputs.host_cache.part("consumption", lambda: _Consumption(hosts))
    return consumption if consumption.is_known else None


def _least(submitter: SubmitterState, consumption: _Consumption) -> _Size:
    """Return the least that any job of a submitter's needs of each thing."""
    if (least := submitter.known.get("needs")) is None:
        needs = [pending.needs or consumption.note_needs(pending) for pending in submitter.requests]
        least = submitter.known["needs"] = tuple(map(min, zip(*needs, strict=True)))
    return least
