"""Summing a finished cycle up as its `Outcome`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from negotiator.accountant.ledger import Ledger
from negotiator.accountant.usage import Usage
from negotiator.matchmaker.backfill.reserved_jobs import reserved_now
from negotiator.matchmaker.explain.idle import Explainer
from negotiator.matchmaker.outcome import GroupFigures, Outcome, Statistics, SubmitterFigures
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import warnings_about
from negotiator.model.tally import Tally


def sum_up(exchange: CycleState) -> Outcome:
    inputs = exchange.inputs
    return Outcome(
        rules=inputs.policy.rules.name,
        now=inputs.evaluator.now,
        pool_size=inputs.pool_slots.size_for_quotas,
        matches=exchange.matches,
        submitters_share_limit=sorted(exchange.record.at_share),
        groups_quota_limit=_groups_at_quota(exchange),
        ledger=_next_ledger(exchange),
        _aftermath=_Figures(exchange),
        _explanations=Explainer(exchange),
    )


def _next_ledger(exchange: CycleState) -> Ledger:
    ledger = exchange.inputs.ledger
    quotas = {group.key: quota for group, quota in exchange.standings.own_quotas.items()}
    served = {key: time for key, time in ledger.last_served.items() if key in quotas}
    if not exchange.policy.use_slot_weights:
        served |= {group.key: exchange.inputs.evaluator.now for group in exchange.record.served}
    reserved, budgets = reserved_now(exchange), exchange.inputs.evaluator.budgets
    spending = {name: spent for name, budget in budgets.items() if (spent := budget.spending())}
    return replace(
        ledger, last_quotas=quotas, last_served=served, reserved=reserved, spending=spending
    )


def _groups_at_quota(exchange: CycleState) -> list[str]:
    """Return the groups that met their quota and still have idle jobs."""
    waiting = {
        submitter.group
        for submitter in exchange.inputs.submitters
        if submitter.requests and any(submitter.backlog())
    }
    return sorted(group.name for group in exchange.record.at_quota & waiting)


class _Figures:
    def __init__(self, exchange: CycleState) -> None:
        self._exchange = exchange

    @cached_property
    def _before(self) -> Usage:
        return Usage(self._exchange.tree, self._exchange.inputs.claim_totals)

    def groups(self) -> dict[str, GroupFigures]:
        exchange = self._exchange
        if not exchange.policy.groups:
            return {}
        record, quotas, demand = exchange.record, exchange.inputs.quotas, exchange.inputs.demand()
        won = _tallies((match.group, match.cost) for match in exchange.matches)
        return {
            group.name: GroupFigures(
                name=group.name,
                parent=group.parent.name if group.parent else None,
                own_quota=exchange.standings.own_quotas[group],
                subtree_quota=quotas[group].subtree,
                demand=demand[group],
                allocation=record.allocations[group],
                usage=self._before.own[group],
                matches=won.get(group.name, Tally()),
                skipped=record.skips[group],
                sort_key=record.sort_keys[group],
            )
            for group in exchange.tree.groups
        }

    def submitters(self) -> dict[str, SubmitterFigures]:
        exchange = self._exchange
        submitters = exchange.inputs.submitters
        won = _tallies((match.submitter.name, match.cost) for match in exchange.matches)
        idle_jobs: dict[str, int] = defaultdict(int)
        for submitter in submitters:
            idle_jobs[submitter.name] += submitter.idle.count
        figures = {}
        for name, submitter in sorted(
            {submitter.name: submitter for submitter in submitters}.items()
        ):
            share, limit = exchange.record.shares.get(name, (0.0, 0.0))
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
        exchange = self._exchange
        lost = _tallies(
            (grant.slot.holder, grant.cost)
            for match in exchange.matches
            for grant in match.grants
            if grant.preemption and grant.slot.holder
        )
        holders = [name for name, totals in exchange.inputs.claim_totals.items() if totals.live]
        return {holder: lost.get(holder, Tally()) for holder in holders}

    def statistics(self) -> Statistics:
        exchange = self._exchange
        pool_slots, record = exchange.inputs.pool_slots, exchange.record
        return Statistics(
            total_slots=len(pool_slots.slots),
            trimmed_slots=len(pool_slots.on_offer),
            candidate_slots=pool_slots.counted
            if exchange.policy.groups
            else len(pool_slots.on_offer),
            rounds=record.rounds,
            active_submitters=len(record.active),
            schedds=len(record.schedds),
            idle_jobs=sum(submitter.idle.count for submitter in record.active.values()),
            jobs_considered=record.jobs_considered,
            rejections=record.rejections,
            pies=record.pies,
            pie_spins=record.pie_spins,
        )

    def warnings(self) -> list[str]:
        inputs = self._exchange.inputs
        return [*inputs.pool_slots.warnings, *warnings_about(inputs.submitters, inputs.policy)]


def _tallies(costs: Iterable[tuple[str, float]]) -> dict[str, Tally]:
    by_name = defaultdict(list)
    for name, cost in costs:
        by_name[name].append(cost)
    return {name: Tally(len(costs), sum(costs)) for name, costs in by_name.items()}
