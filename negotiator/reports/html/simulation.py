"""The page of `simulate`: who gains and loses by each policy, shares over time, and who waited."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isclose
from pathlib import PurePath
from statistics import fmean

from markupsafe import Markup

from negotiator.accountant.credit import is_short
from negotiator.analysis.simulation.results import AccountFigures, SimulationSummary
from negotiator.model.text import counted, readable_duration
from negotiator.reports import simulation_text as text
from negotiator.reports.html.amounts import Weights, percent
from negotiator.reports.html.charts import bars, gauge, timelines
from negotiator.reports.html.jobs import reason_list
from negotiator.reports.html.page import Cell, PageSection, Tile, indented, lead, page, tiles
from negotiator.reports.html.tables import account_tree, table
from negotiator.reports.html.verdicts import Change, verdict

_USERS_PLOTTED = 24
#: A mean wait that moves by less than this part of itself is neither a gain nor a loss.
_SLIGHT = 0.05
_HOUR = 3600


def simulation_page(trace: str, simulations: Sequence[SimulationSummary]) -> str:
    """Return the whole HTML document for one trace under one or more policies."""
    first, *others = simulations = _without_folder(simulations)
    weights = Weights(all(map(_weighs_cores, simulations)), first.result.empty.pool_size)
    headlines = text.headlines(simulations, readable_duration)
    if others:
        summary = table(["Figure", *(f">{each.label}" for each in simulations)], headlines)
    else:
        summary = tiles(Tile(value, heading) for heading, value in headlines)
    plotted = _plotted(simulations)
    sections = [
        PageSection("", [*(lead(_verdict(first, each)) for each in others), summary]),
        PageSection("Mean wait", _mean_waits(simulations, plotted)),
        PageSection("Starved", _starved(simulations)),
        PageSection("Left out", list(_left_out(simulations))),
        PageSection("Quotas", _quotas(simulations, weights)),
        PageSection("Usage over time", [_usage(simulations, plotted, weights)]),
        PageSection("Groups", _accounts(simulations, weights, users=False)),
        PageSection("Users", _accounts(simulations, weights, users=True)),
        PageSection("Longest waits", _longest_waits(simulations)),
    ]
    labels = " and ".join(each.label for each in simulations)
    return page("Simulation", f"{trace}, played under {labels}.", sections, finds="a user or group")


def _without_folder(simulations: Sequence[SimulationSummary]) -> list[SimulationSummary]:
    """Shorten the labels to the names of the policies' files, if those tell them apart."""
    short = [each._replace(label=PurePath(each.label).name) for each in simulations]
    return short if len({each.label for each in short}) == len(short) else list(simulations)


def _weighs_cores(simulation: SimulationSummary) -> bool:
    result = simulation.result
    pairs = [(run.weight, run.cores) for run in result.runs]
    return all(isclose(*pair) for pair in (*pairs, (result.empty.pool_size, result.cores)))


def _by_name(simulation: SimulationSummary) -> dict[str, AccountFigures]:
    return {each.name: each for each in (simulation.total, *simulation.groups, *simulation.users)}


def _plotted(simulations: Sequence[SimulationSummary]) -> dict[str, list[AccountFigures | None]]:
    """Return the groups or, without any, the busiest users, with their figures by policy."""
    names = [group.name for each in simulations for group in each.groups]
    names = names or [user.name for user in text.busiest(simulations[0].users)[:_USERS_PLOTTED]]
    accounts = list(map(_by_name, simulations))
    return {
        name: [each.get(name) for each in accounts] for name in (simulations[0].total.name, *names)
    }


def _verdict(base: SimulationSummary, other: SimulationSummary) -> str:
    """Return who gains and loses: among the groups or, if none of them does, the users."""
    same_groups = {each.name for each in base.groups} == {each.name for each in other.groups}
    changes = list(_changes(_leaves(base), _leaves(other))) if same_groups else []
    changes = changes or list(_changes(base.users, other.users))
    return f"Under {other.label} rather than {base.label}, {verdict(changes)}."


def _leaves(simulation: SimulationSummary) -> list[AccountFigures]:
    parents = {group.name.rpartition(".")[0] for group in simulation.groups}
    return [group for group in simulation.groups if group.name not in parents]


def _changes(before: Sequence[AccountFigures], after: Sequence[AccountFigures]) -> Iterator[Change]:
    """Yield who runs more or fewer jobs, which outweighs any wait, or else waits less or longer."""
    sides = [{each.name: each for each in side} for side in (before, after)]
    longest = max((each.max_wait or 0 for each in (*before, *after)), default=0) + 1
    for name in sides[0] | sides[1]:
        had, has = (side[name].jobs if name in side else 0 for side in sides)
        old, new = ((side[name].mean_wait or 0) if name in side else 0 for side in sides)
        if had != has:
            yield Change(name, (has - had) * longest, f"{had:,} → {counted(has, 'job')} run")
        elif abs(old - new) > max(1, _SLIGHT * max(old, new)):
            waits = " → ".join(map(readable_duration, (old, new)))
            yield Change(name, old - new, f"mean wait {waits}")


def _label(simulations: Sequence[SimulationSummary], simulation: SimulationSummary) -> str:
    return simulation.label if len(simulations) > 1 else ""


def _mean_waits(
    simulations: Sequence[SimulationSummary], plotted: dict[str, list[AccountFigures | None]]
) -> list[Cell]:
    waits = {
        name: [each.mean_wait if each else None for each in own] for name, own in plotted.items()
    }
    return [bars(waits, [_label(simulations, each) for each in simulations], readable_duration)]


def _usage(
    simulations: Sequence[SimulationSummary],
    plotted: dict[str, list[AccountFigures | None]],
    weights: Weights,
) -> Markup:
    labels, start = [_label(simulations, each) for each in simulations], simulations[0].start
    series = [
        [
            each.timeline._replace(name=f"{name} under {label}" if label else name)
            for each, label in zip(own, labels, strict=True)
            if each
        ]
        for name, own in plotted.items()
    ]
    # Weights that are not cores can add up to more than the pool has.
    shown = series if weights.in_cores else series[1:]
    return timelines(shown, weights, lambda moment: readable_duration(moment - start))


def _starved(simulations: Sequence[SimulationSummary]) -> list[Cell]:
    short = [
        (is_user, part, each.name, _label(simulations, simulation), each.longest_short)
        for simulation in simulations
        for is_user, accounts in enumerate((simulation.groups, simulation.users))
        for each in accounts
        if (part := each.received_of_owed) is not None and is_short(part, 1)
    ]
    rows = [
        [name, label, percent(part), readable_duration(spell)]
        for _, part, name, label, spell in sorted(short)
    ]
    if not rows:
        return ["Nobody whose jobs ran received under three quarters of what they were owed."]
    note = "These received under three quarters of what they were owed. The worst off come first."
    headings = ["Who", "Policy", ">Received of owed", ">Longest short"]
    return [note, table(headings, rows, found_by=[row[0] for row in rows])]


def _quotas(simulations: Sequence[SimulationSummary], weights: Weights) -> list[Cell]:
    most: defaultdict[str, float] = defaultdict(float)  # A group has one scale under all policies.
    for name, _, used, entitled in (each.timeline for own in simulations for each in own.groups):
        most[name] = max(most[name], fmean(used), 1.5 * entitled[0])
    rows: dict[str, list[list[Cell]]] = {}
    for simulation in simulations:
        hours = (simulation.end - simulation.start) / _HOUR or 1
        for group in simulation.groups:
            usage, quota = fmean(group.timeline.used), group.timeline.entitled[0]
            means = (amount / hours for amount in (group.core_hours, group.gpu_hours))
            borrowed = fmean(max(0, used - quota) for used in group.timeline.used)
            rows.setdefault(group.name, []).append(
                [
                    indented(group.name, group.depth),
                    _label(simulations, simulation),
                    gauge(usage, quota, most[group.name]),
                    *(f"{mean:,.1f}" if mean else "" for mean in means),
                    weights.amount(quota),
                    weights.beside_quota(round(borrowed, 1), quota) if round(borrowed, 1) else "",
                    percent(group.received_of_owed),
                ]
            )
    headings = ["Group", "Policy", "Against quota", ">Cores", ">GPUs", ">Quota", ">Borrowed"]
    listed = [row for own in rows.values() for row in own]
    note = "The figures are means, from the first submission to the last end."
    return [note, table([*headings, ">Received of owed"], listed, fold=False)] if rows else []


def _accounts(
    simulations: Sequence[SimulationSummary], weights: Weights, *, users: bool
) -> list[Markup]:
    headings, rows = text.account_table(simulations, users=users, durations=readable_duration)
    in_weight = () if weights.in_cores else (">Received", ">Promised")
    return [account_tree(headings, rows, without=in_weight, fold=users)] if rows else []


def _longest_waits(simulations: Sequence[SimulationSummary]) -> list[Cell]:
    waits = [
        (wait, name, _label(simulations, each))
        for each in simulations
        for name, wait in each.result.waits.items()
    ]
    waits.sort(key=lambda each: -each[0].seconds)
    rows = [
        [name, label, job, readable_duration(seconds), reason_list(tuple(reasons()))]
        for (job, seconds, reasons), name, label in waits
    ]
    note = "One of each user's longest waits, as a cycle explained it at the time."
    headings = ["Who", "Policy", ">Job", ">Had waited", "Why"]
    return [note, table(headings, rows, found_by=[row[0] for row in rows])] if rows else []


def _left_out(simulations: Sequence[SimulationSummary]) -> Iterator[str]:
    for simulation in simulations:
        label = _label(simulations, simulation)
        for line in text.left_out_lines(simulation):
            yield f"Under {label}, {line}" if label else line
