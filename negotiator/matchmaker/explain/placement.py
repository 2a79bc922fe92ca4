"""Why a job of several parts has no hosts: not now, never, or the search gave up."""

from collections.abc import Iterator
from functools import cached_property

from negotiator.accountant.limits import ANYWHERE, by_host
from negotiator.matchmaker.caps import Cap
from negotiator.matchmaker.charges import Charge, charge_for, least_charge
from negotiator.matchmaker.explain.clauses import MAY_CHANGE, failing_clauses, lasting_only_if
from negotiator.matchmaker.explain.faults import SlotFaults
from negotiator.matchmaker.explain.never import LastingChecks
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for, part_ad, with_unused
from negotiator.matchmaker.placement.placer import Placer
from negotiator.matchmaker.placement.solver.problem import CORES, HOSTS, GaveUp, Placed, Shortfall
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import shown
from negotiator.model.layouts import UNUSED, Layout
from negotiator.model.portions import Portion

_NOUNS = {CORES: "slot", HOSTS: "host"}
_UNITS = {"memory": "MB of memory", "disk": "KB of disk"}
_PARTS_NAMED = 5


class PlacementObstacles:
    """Finds what stands in the way of one job of several parts."""

    def __init__(
        self,
        placer: Placer,
        checks: MatchChecks,
        empty_pool: EmptyPool,
        never: LastingChecks,
        submitter: SubmitterState,
        pending: PendingRequest,
        detail: bool,
    ) -> None:
        self._placer, self._caps, self._reservations = placer, checks.caps, checks.reservations
        self._empty_pool, self._never, self._policy = empty_pool, never, empty_pool.matcher.policy
        self._submitter, self._pending, self._detail = submitter, pending, detail
        #: The job as it would be with every shared resource free.
        job = with_unused(placer.job, self._policy, None)
        self._request = MatchRequest(job, submitter.name, submitter.origin.schedd)

    def reasons(self) -> list[Reason]:
        """Return what stops each alternative, or nothing if one of them is stopped by nothing."""
        found = [list(self._against(layout)) for layout in self._pending.layouts]
        if len(found) == 1 or not all(found):
            return min(found, key=len)
        return [
            reason._replace(message=f"alternative {number}: {reason.message}")
            for number, reasons in enumerate(found, start=1)
            for reason in reasons
        ]

    def _against(self, layout: Layout) -> Iterator[Reason]:
        nodes, placer, reservations = self._empty_pool.nodes, self._placer, self._reservations
        problem, headrooms = placer.problem(layout), placer.headrooms(layout)
        room = placer.room(nodes.free)
        now = problem.place(room)
        if isinstance(now, Placed):
            # If every placement exceeds a limit, the best one shows which.
            within = problem.place(room, headrooms)
            placement = placer.placement(problem, within if isinstance(within, Placed) else now)
            grants, limits = placement.grants, placement.concurrency_limits
            charge = charge_for(grants, self._submitter, self._pending, limits)
            yield from map(self._reason, filter(Cap.is_exceeded, self._caps.on(charge)))
            yield from reservations.objections(charge, grants) if reservations else ()
            return
        empty = self._empty_pool.problem(layout, self._request)
        ever = empty.place(nodes.whole)
        if isinstance(ever, Shortfall):
            yield _shortfall(ever, layout, in_whole_pool=True, lasting=self._never_starts)
            yield from self._failing_clauses(empty)
        elif isinstance(now, GaveUp):
            message = (
                f"the search for hosts gave up after {now.steps:,} steps, so it may or may not fit;"
                " parts of one size, or on separate hosts, are always placed exactly"
            )
            yield Reason(Obstacle.PLACEMENT, message)
        else:
            yield from self._selected_shared(empty)
            yield _shortfall(now, layout)
        if isinstance(ever, Placed):
            within = empty.place(nodes.whole, headrooms)
            charge = self._charge(empty, within if isinstance(within, Placed) else ever)
        else:
            limits = limits_for(layout, self._pending.concurrency_limits or "")
            charge = least_charge(self._submitter, self._pending, limits)
        yield from (self._reason(c) for c in self._caps.on(charge) if c.stops_next_match)

    def _reason(self, cap: Cap) -> Reason:
        return cap.reason(lasting=cap.is_too_small and self._never_starts)

    @cached_property
    def _never_starts(self) -> bool:
        """Whether no alternative can be placed within the caps, even in the emptiest pool."""
        return all(map(self._is_never_placed, self._pending.layouts))

    def _is_never_placed(self, layout: Layout) -> bool:
        problem = self._never.problem(layout, self._request)
        headrooms = self._placer.headrooms(layout, when_empty=problem.nodes.whole)
        placed = problem.place(problem.nodes.whole, headrooms)
        if not isinstance(placed, Placed):
            return isinstance(placed, Shortfall)
        # Another placement may cost less, so only the least that any costs is tested.
        limits = limits_for(layout, self._pending.concurrency_limits or "")
        weight = min(self._pending.weight, self._weight(problem, placed))
        cost = MatchCost(weight if self._policy.use_slot_weights else 1.0)
        amounts = {name.lower(): amount for name, amount in layout.least().items()}
        resources = by_host([(ANYWHERE, amounts)], limits)
        charge = Charge(self._submitter, self._pending, cost, limits, resources)
        return self._never.is_never_admitted(charge, self._request)

    def _weight(self, problem: LayoutProblem, placed: Placed) -> float:
        """Return what the job would be charged for a placement."""
        weigh, total = self._empty_pool.matcher.weight, 0.0
        for index, taken in problem.taken(placed).items():
            slot = problem.nodes.drained[index]
            portion = Portion({name: taken.get(name.lower(), 0) for name in slot.resources})
            total += weigh(slot, portion if slot.partitionable else None)
        return total

    def _charge(self, problem: LayoutProblem, placed: Placed) -> Charge:
        pending, hosts = self._pending, list(map(len, placed.units))
        limits = limits_for(problem.layout, pending.concurrency_limits or "", hosts)
        resources = by_host(problem.nodes.by_host(problem.taken(placed)), limits)
        return Charge(self._submitter, pending, MatchCost(pending.weight), limits, resources)

    def _failing_clauses(self, empty: LayoutProblem) -> Iterator[Reason]:
        """Say what is wrong with each part that no host at all would have."""
        parts, nodes, matcher = empty.layout.parts, self._empty_pool.nodes, self._empty_pool.matcher
        for part, chunk in zip(parts, empty.chunks, strict=True):
            if self._detail and not chunk.nodes:
                label = f"part {part.index}: " if len(parts) > 1 else ""
                unit = part_ad(self._request.ad, part)
                clauses = failing_clauses(unit, SlotFaults(nodes.drained, matcher), nodes)
                for reason in lasting_only_if(self._never_starts, clauses):
                    yield reason._replace(message=label + reason.message)

    def _selected_shared(self, empty: LayoutProblem) -> Iterator[Reason]:
        """Name the shared resources in use that keep hosts from passing the job's selection."""
        texts = " ".join(part.requirements for part in empty.layout.parts).lower()
        if UNUSED.lower() not in texts:
            return
        limits, as_now = self._caps.concurrency, self._request.with_ad(self._placer.job)
        if self._empty_pool.problem(empty.layout, as_now).chunks != empty.chunks:
            for name in (resource.name.lower() for resource in self._policy.resources):
                used, allowed = limits.used.get(name, 0), limits.allowed(name)
                if used and f"{UNUSED.lower()}{name}" in texts:
                    message = f"it selects on {name}: {shown(used)} of {shown(allowed)} in use"
                    yield Reason(Obstacle.CONCURRENCY_LIMIT, message, name, used, None, allowed)


def _shortfall(
    shortfall: Shortfall, layout: Layout, in_whole_pool: bool = False, lasting: bool = False
) -> Reason:
    """Say what the job's parts are short of: in what is free, or in the whole pool."""
    numbers = sorted({layout.parts[index].index for index in shortfall.chunks})
    named = ", ".join(map(str, numbers[:_PARTS_NAMED])) + ", ..." * (len(numbers) > _PARTS_NAMED)
    name = f"part {named}" if len(numbers) == 1 else f"parts {named}"
    needs = f"{name} needs" if len(numbers) == 1 else f"{name} together need"
    if len({part.index for part in layout.parts}) == 1:
        needs = "it needs"
    alike = " on like hosts" if layout.same or any(part.same for part in layout.parts) else ""
    pool = "the whole pool" if in_whole_pool else "what is free now"
    if in_whole_pool:
        pool += ", so it can never start" if lasting else MAY_CHANGE
    if shortfall.resource is None:
        message = f"no arrangement of its parts{alike} fits into {pool}"
        return Reason(Obstacle.PLACEMENT, message, name, lasting=lasting)
    wanted, available = shortfall.wanted, shortfall.available
    unit = _UNITS.get(shortfall.resource, shortfall.resource)
    if shortfall.resource in _NOUNS:
        unit = _NOUNS[shortfall.resource] + "s" * (wanted != 1)
    suitable = f"{shown(available)} that would do {'is' if available == 1 else 'are'}"
    message = f"{needs} {shown(wanted)} {unit}{alike}, and {suitable} "
    message += f"in {pool}" if in_whole_pool else "free"
    return Reason(Obstacle.PLACEMENT, message, name, None, wanted, available, lasting)
