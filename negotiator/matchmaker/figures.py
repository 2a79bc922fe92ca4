"""Summing a finished cycle up as its `Outcome`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

from negotiator.accountant.ledger import Ledger, ReservedJob
from negotiator.accountant.usage import Usage
from negotiator.matchmaker.fairshare.claim_reuse import claims_to_retire
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.outcome import (
    GroupFigures,
    Outcome,
    Statistics,
    SubmitterFigures,
)
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import warnings_about
from negotiator.model.slots import Slot
from negotiator.model.tally import Tally


def outcome_of(inputs: CycleInputs, state: CycleState, services: Services) -> Outcome:
    """Return the outcome of a cycle that has made all its matches."""
    return Outcome(
        rules=inputs.policy.rules.name,
        version=inputs.policy.version_followed,
        now=inputs.evaluator.now,
        pool_size=inputs.slots.size_for_quotas,
        matches=state.matches,
        submitters_share_limit=sorted(state.stats.at_share),
        groups_quota_limit=_groups_at_quota(inputs, state),
        ledger=next_ledger(inputs, state, services),
        _figures=_Figures(inputs, state, services),
        _explanations=services.explainer,
    )


def next_ledger(inputs: CycleInputs, state: CycleState, services: Services) -> Ledger:
    """Return the ledger that a cycle leaves, once it has made all its matches."""
    ledger = inputs.ledger
    quotas = {group.key: quota for group, quota in services.attributes.own_quotas.items()}
    served = {key: time for key, time in ledger.last_served.items() if key in quotas}
    if not inputs.policy.use_slot_weights:
        served |= {group.key: inputs.evaluator.now for group in state.stats.served}
    room, targets, budgets = (
        services.checks.reservations,
        services.targets,
        inputs.evaluator.budgets,
    )
    kept = room.close() if room and targets else ()
    reserved = tuple(ReservedJob(each.submitter.name, each.job) for each in kept)
    spending = {name: spent for name, budget in budgets.items() if (spent := budget.spending())}
    owed = targets.owed_from_now(room.idle_weights() if room else {}) if targets else {}
    return replace(
        ledger,
        last_quotas=quotas,
        last_served=served,
        owed=owed,
        reserved=reserved,
        spending=spending,
    )


def _groups_at_quota(inputs: CycleInputs, state: CycleState) -> list[str]:
    """Return the groups that met their quota and still have idle jobs."""
    waiting = {each.group for each in inputs.submitters if each.requests and any(each.backlog())}
    return sorted(group.name for group in state.stats.at_quota & waiting)


class _Figures:
    """Works out the parts of an outcome that only some callers want."""

    def __init__(self, inputs: CycleInputs, state: CycleState, services: Services) -> None:
        self._inputs, self._matches, self._stats = inputs, state.matches, state.stats
        self._own_quotas = services.attributes.own_quotas
        self._to_retire = partial(claims_to_retire, inputs, state.usage, state.matches, services)

    @cached_property
    def _before(self) -> Usage:
        return Usage(self._inputs.tree, self._inputs.claim_totals)

    def groups(self) -> dict[str, GroupFigures]:
        """Return the figures of each group, by name."""
        inputs, stats = self._inputs, self._stats
        if not inputs.policy.groups:
            return {}
        demand, won = inputs.demand(), _tallies((each.group, each.cost) for each in self._matches)
        return {
            group.name: GroupFigures(
                name=group.name,
                parent=group.parent.name if group.parent else None,
                own_quota=self._own_quotas[group],
                subtree_quota=inputs.quotas[group].subtree,
                demand=demand[group],
                allocation=stats.allocations[group],
                usage=self._before.own[group],
                matches=won.get(group.name, Tally()),
                skipped=stats.skips[group],
                sort_key=stats.sort_keys[group],
            )
            for group in inputs.tree.groups
        }

    def submitters(self) -> dict[str, SubmitterFigures]:
        """Return the figures of each submitter by name, over all its schedds."""
        submitters = self._inputs.submitters
        won = _tallies((match.submitter.name, match.cost) for match in self._matches)
        idle_jobs: dict[str, int] = defaultdict(int)
        for submitter in submitters:
            idle_jobs[submitter.name] += submitter.idle.count
        figures = {}
        for name, submitter in sorted({each.name: each for each in submitters}.items()):
            share, limit = self._stats.shares.get(name, (0.0, 0.0))
            figures[name] = SubmitterFigures(
                name=name,
                group=submitter.group.name,
                effective_priority=submitter.priority,
                idle_jobs=idle_jobs[name],
                usage=self._before.submitters.get(name, 0.0),
                share=share,
                limit=limit,
                matches=won.get(name, Tally()),
            )
        return figures

    def preemptions(self) -> dict[str, Tally]:
        """Return what each holder of a claim loses."""
        lost = _tallies(
            (slot.holder, lost.weight)
            for match in self._matches
            for grant in match.grants
            for slot, lost in zip(grant.victims, grant.evictions, strict=True)
            if slot.holder
        )
        holders = [name for name, totals in self._inputs.claim_totals.items() if totals.live]
        return {holder: lost.get(holder, Tally()) for holder in holders}

    def statistics(self) -> Statistics:
        """Return the counts for the negotiator ad."""
        slots, stats = self._inputs.slots, self._stats
        return Statistics(
            total_slots=len(slots.sound),
            trimmed_slots=len(slots.on_offer),
            candidate_slots=slots.counted if self._inputs.policy.groups else len(slots.on_offer),
            rounds=stats.rounds,
            active_submitters=len(stats.active),
            schedds=len(stats.schedds),
            idle_jobs=sum(submitter.idle.count for submitter in stats.active.values()),
            jobs_considered=stats.jobs_considered,
            rejections=stats.rejections,
            pies=stats.pies,
            pie_spins=stats.pie_spins,
        )

    def claims_to_retire(self) -> list[Slot]:
        """Return the claimed slots that should start no further job."""
        return self._inputs.evaluator.keep_time(self._to_retire)

    def warnings(self) -> list[str]:
        """Return a sentence for each slot or job that is set aside, and each unknown limit."""
        inputs = self._inputs
        return [*inputs.slots.warnings, *warnings_about(inputs.submitters, inputs.policy)]


def _tallies(costs: Iterable[tuple[str, float]]) -> dict[str, Tally]:
    by_name = defaultdict(list)
    for name, cost in costs:
        by_name[name].append(cost)
    return {name: Tally(len(costs), sum(costs)) for name, costs in by_name.items()}
