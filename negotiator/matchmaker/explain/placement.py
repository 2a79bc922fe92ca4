"""Why a job of several parts has no hosts: not now, never, or the search gave up."""

from collections.abc import Iterator
from dataclasses import replace

from negotiator.accountant.limits import by_host
from negotiator.matchmaker.explain.clauses import mismatches
from negotiator.matchmaker.limits import Charge, least_stake, stake_in
from negotiator.matchmaker.matching.matcher import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.placement.empty_pool import Prospects
from negotiator.matchmaker.placement.layouts import LayoutProblem, part_ad, tokens_of, with_unused
from negotiator.matchmaker.placement.placer import Placer
from negotiator.matchmaker.placement.solver.problem import CORES, HOSTS, GaveUp, Placed, Shortfall
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import shown
from negotiator.model.layouts import UNUSED, Layout

_NOUNS = {CORES: "slot", HOSTS: "host"}
_UNITS = {"memory": "MB of memory", "disk": "KB of disk"}
_PARTS_NAMED = 5


class Obstacles:
    def __init__(
        self,
        exchange: CycleState,
        submitter: SubmitterState,
        pending: PendingRequest,
        detail: bool,
    ) -> None:
        self._exchange = exchange
        self._submitter = submitter
        self._pending = pending
        self._detail = detail
        self._placer = Placer(exchange, submitter, pending, submitter.group)
        #: The job as it would be with every shared resource free.
        self._job = with_unused(self._placer.job, exchange.policy, None)
        self._request = MatchRequest(self._job, submitter.name, submitter.origin.schedd)

    def reasons(self) -> list[Reason]:
        """Return what stops each alternative, or nothing if one of them is stopped by nothing."""
        found = [list(self._against(layout)) for layout in self._pending.layouts]
        if len(found) == 1 or not all(found):
            return min(found, key=len)
        lasting = all(any(reason.lasting for reason in reasons) for reasons in found)
        return [
            reason._replace(
                message=f"alternative {number}: {reason.message}",
                lasting=lasting and reason.lasting,
            )
            for number, reasons in enumerate(found, start=1)
            for reason in reasons
        ]

    def _against(self, layout: Layout) -> Iterator[Reason]:
        exchange, nodes, placer = self._exchange, self._exchange.nodes, self._placer
        problem, headrooms = placer.build_problem(layout), placer.headrooms(layout)
        room = placer.room(nodes.free)
        now = problem.place(room)
        if isinstance(now, Placed):
            # If every placement passes a limit, the best one shows which.
            within = problem.place(room, headrooms)
            proposal = placer.proposal(problem, within if isinstance(within, Placed) else now)
            grants = [grant for _, grant in proposal.grants]
            stake = stake_in(grants, self._submitter, self._pending, proposal.tokens)
            yield from self._caps(stake)
            yield from exchange.objections(stake, grants)
            return
        vacant = Prospects(nodes, exchange.carving_judge, self._request, self._job).build_problem(
            layout
        )
        ever = vacant.place(nodes.whole)
        if isinstance(ever, Shortfall):
            yield _shortfall(ever, layout, lasting=True)
            yield from self._mismatches(vacant)
        elif isinstance(now, GaveUp):
            message = (
                f"the search for hosts gave up after {now.steps:,} steps, so it may or may not fit;"
                " parts of one size, or on separate hosts, are always placed exactly"
            )
            yield Reason(Obstacle.PLACEMENT, message)
        else:
            yield from self._selected_shared(vacant)
            yield _shortfall(now, layout, lasting=False)
        if isinstance(ever, Placed):
            within = vacant.place(nodes.whole, headrooms)
            stake = self._stake(vacant, within if isinstance(within, Placed) else ever)
        else:
            tokens = tokens_of(layout, self._pending.tokens or "")
            stake = least_stake(self._submitter, self._pending, tokens)
        yield from self._caps(stake)
        yield from exchange.limits.on(stake) if exchange.limits else ()

    def _caps(self, stake: Charge) -> Iterator[Reason]:
        yield from self._exchange.caps.on_weight(self._submitter, MatchCost(stake.cost))
        yield from self._exchange.caps.on_tokens(stake.tokens)

    def _stake(self, problem: LayoutProblem, placed: Placed) -> Charge:
        pending, nodes = self._pending, self._exchange.nodes.whole
        tokens = tokens_of(problem.layout, pending.tokens or "", list(map(len, placed.units)))
        held = [(nodes[index].host, amounts) for index, amounts in problem.taken(placed).items()]
        return Charge(self._submitter, pending, pending.weight, tokens, by_host(held, tokens))

    def _mismatches(self, vacant: LayoutProblem) -> Iterator[Reason]:
        """Say what is wrong with each part that no host at all would have."""
        exchange, parts = self._exchange, vacant.layout.parts
        for part, chunk in zip(parts, vacant.chunks, strict=True):
            if self._detail and not chunk.nodes:
                label = f"part {part.index}: " if len(parts) > 1 else ""
                request = replace(self._request, ad=part_ad(self._job, part))
                for reason in mismatches(request.ad, exchange.nodes, exchange.carving_judge):
                    yield reason._replace(message=label + reason.message)

    def _selected_shared(self, vacant: LayoutProblem) -> Iterator[Reason]:
        """Name the shared resources in use that keep hosts from passing the job's selection."""
        exchange, layout = self._exchange, vacant.layout
        texts = " ".join(part.requirements for part in layout.parts).lower()
        if UNUSED.lower() not in texts:
            return
        present = Prospects(exchange.nodes, exchange.carving_judge, self._request, self._placer.job)
        if present.build_problem(layout).chunks != vacant.chunks:
            for name in (resource.name.lower() for resource in exchange.policy.resources):
                used, allowed = exchange.tokens.used.get(name, 0), exchange.tokens.allowed(name)
                if used and f"{UNUSED.lower()}{name}" in texts:
                    message = f"it selects on {name}: {shown(used)} of {shown(allowed)} in use"
                    yield Reason(Obstacle.CONCURRENCY_LIMIT, message, name, used, None, allowed)


def _shortfall(shortfall: Shortfall, layout: Layout, lasting: bool) -> Reason:
    terms = sorted({layout.parts[index].index for index in shortfall.chunks})
    named = ", ".join(map(str, terms[:_PARTS_NAMED])) + ", ..." * (len(terms) > _PARTS_NAMED)
    name = f"part {named}" if len(terms) == 1 else f"parts {named}"
    needs = f"{name} needs" if len(terms) == 1 else f"{name} together need"
    if len({part.index for part in layout.parts}) == 1:
        needs = "it needs"
    alike = " on like hosts" if layout.same or any(part.same for part in layout.parts) else ""
    pool = "the whole pool, so it can never start" if lasting else "what is free now"
    if shortfall.resource is None:
        message = f"no arrangement of its parts{alike} fits into {pool}"
        return Reason(Obstacle.PLACEMENT, message, name, lasting=lasting)
    wanted, available = shortfall.wanted, shortfall.available
    unit = _UNITS.get(shortfall.resource, shortfall.resource)
    if shortfall.resource in _NOUNS:
        unit = _NOUNS[shortfall.resource] + "s" * (wanted != 1)
    suitable = f"{shown(available)} that would do {'is' if available == 1 else 'are'}"
    message = f"{needs} {shown(wanted)} {unit}{alike}, and {suitable} "
    message += f"in {pool}" if lasting else "free"
    return Reason(Obstacle.PLACEMENT, message, name, None, wanted, available, lasting)
