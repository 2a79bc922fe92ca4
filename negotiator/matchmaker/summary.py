"""Summing a finished cycle up as its `Outcome`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from negotiator.accountant.ledger import Ledger
from negotiator.accountant.usage import Usage
from negotiator.matchmaker.bidders import warnings_about
from negotiator.matchmaker.exchange import Exchange
from negotiator.matchmaker.outcome import GroupFigures, Outcome, Statistics, SubmitterFigures
from negotiator.matchmaker.refusals import Explainer
from negotiator.matchmaker.seniority import reserved_now
from negotiator.model.tally import Tally


def sum_up(exchange: Exchange) -> Outcome:
    opening = exchange.opening
    return Outcome(
        rules=opening.policy.rules.name,
        now=opening.evaluator.now,
        pool_size=opening.census.size_for_quotas,
        matches=exchange.matches,
        submitters_share_limit=sorted(exchange.record.at_share),
        groups_quota_limit=_groups_at_quota(exchange),
        ledger=_next_ledger(exchange),
        _aftermath=_Figures(exchange),
        _explanations=Explainer(exchange),
    )


def _next_ledger(exchange: Exchange) -> Ledger:
    ledger = exchange.opening.ledger
    quotas = {group.key: quota for group, quota in exchange.standings.own_quotas.items()}
    served = {key: time for key, time in ledger.last_served.items() if key in quotas}
    if not exchange.policy.use_slot_weights:
        served |= {group.key: exchange.opening.evaluator.now for group in exchange.record.served}
    reserved, budgets = reserved_now(exchange), exchange.opening.evaluator.budgets
    spending = {name: spent for name, budget in budgets.items() if (spent := budget.spending())}
    return replace(
        ledger, last_quotas=quotas, last_served=served, reserved=reserved, spending=spending
    )


def _groups_at_quota(exchange: Exchange) -> list[str]:
    """Return the groups that met their quota and still have idle jobs."""
    waiting = {
        bidder.group
        for bidder in exchange.opening.bidders
        if bidder.requests and any(bidder.backlog())
    }
    return sorted(group.name for group in exchange.record.at_quota & waiting)


class _Figures:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange

    @cached_property
    def _before(self) -> Usage:
        return Usage(self._exchange.tree, self._exchange.opening.estates)

    def groups(self) -> dict[str, GroupFigures]:
        exchange = self._exchange
        if not exchange.policy.groups:
            return {}
        record, quotas, demand = exchange.record, exchange.opening.quotas, exchange.opening.demand()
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
        bidders = exchange.opening.bidders
        won = _tallies((match.submitter.name, match.cost) for match in exchange.matches)
        idle_jobs: dict[str, int] = defaultdict(int)
        for bidder in bidders:
            idle_jobs[bidder.name] += bidder.idle.count
        figures = {}
        for name, bidder in sorted({bidder.name: bidder for bidder in bidders}.items()):
            share, limit = exchange.record.shares.get(name, (0.0, 0.0))
            figures[name] = SubmitterFigures(
                name=name,
                group=bidder.group.name,
                effective_priority=bidder.priority,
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
        holders = [name for name, estate in exchange.opening.estates.items() if estate.live]
        return {holder: lost.get(holder, Tally()) for holder in holders}

    def statistics(self) -> Statistics:
        exchange = self._exchange
        census, record = exchange.opening.census, exchange.record
        return Statistics(
            total_slots=len(census.slots),
            trimmed_slots=len(census.on_offer),
            candidate_slots=census.counted if exchange.policy.groups else len(census.on_offer),
            rounds=record.rounds,
            active_submitters=len(record.active),
            schedds=len(record.schedds),
            idle_jobs=sum(bidder.idle.count for bidder in record.active.values()),
            jobs_considered=record.jobs_considered,
            rejections=record.rejections,
            pies=record.pies,
            pie_spins=record.pie_spins,
        )

    def warnings(self) -> list[str]:
        opening = self._exchange.opening
        return [*opening.census.warnings, *warnings_about(opening.bidders, opening.policy)]


def _tallies(costs: Iterable[tuple[str, float]]) -> dict[str, Tally]:
    by_name = defaultdict(list)
    for name, cost in costs:
        by_name[name].append(cost)
    return {name: Tally(len(costs), sum(costs)) for name, costs in by_name.items()}
