"""The page of `simulate`: shares over time, and who waited."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from markupsafe import Markup

from negotiator.analysis.simulation.results import AccountFigures, SimulationSummary
from negotiator.model.figures import shown
from negotiator.model.text import duration
from negotiator.reports import simulation_text as text
from negotiator.reports.html.charts import bars, gauge, timelines
from negotiator.reports.html.page import PageSection, indented, page, render, table, tiles

_USERS_PLOTTED = 24


def simulation_page(trace: str, simulations: Sequence[SimulationSummary]) -> str:
    """Return the whole HTML document for one trace under one or more policies."""
    headlines = text.headlines(simulations)
    if len(simulations) == 1:
        summary = tiles((value, heading) for heading, value in headlines)
    else:
        summary = table(["", *(f">{each.label}" for each in simulations)], headlines)
    sections = [
        PageSection("", [summary]),
        PageSection("Groups", _accounts(simulations, users=False)),
        *(section for each in simulations for section in _sections(each, len(simulations) > 1)),
        PageSection("Users", _accounts(simulations, users=True)),
    ]
    labels = " and ".join(each.label for each in simulations)
    return page("Simulation", f"{trace}, played under {labels}.", sections)


def _accounts(simulations: Sequence[SimulationSummary], *, users: bool) -> list[Markup]:
    headings, rows = text.account_table(simulations, users=users)
    cells = [[indented(name, depth), *others] for depth, (name, *others) in rows]
    return [table(headings, cells, fold=users)] if rows else []


def _sections(simulation: SimulationSummary, labelled: bool) -> Iterator[PageSection]:
    under = f" under {simulation.label}" if labelled else ""
    yield PageSection(f"Quotas{under}", _quota_tree(simulation.groups))
    accounts = simulation.groups or text.busiest(simulation.users)[:_USERS_PLOTTED]
    series = [each.timeline for each in (simulation.total, *accounts)]
    charts = timelines(series, lambda moment: duration(moment - simulation.start))
    yield PageSection(f"Usage over time{under}", [charts])
    waits = bars(
        ((each.name, each.mean_wait) for each in accounts if each.mean_wait is not None), duration
    )
    yield PageSection(f"Mean wait{under}", [waits] if accounts else [])
    yield PageSection(f"Starved{under}", _starved(simulation))
    yield PageSection(f"Left out{under}", text.left_out_lines(simulation))


def _quota_tree(groups: Sequence[AccountFigures]) -> list[str | Markup]:
    rows = []
    for group in groups:
        usage, quota = fmean(group.timeline.used), group.timeline.entitled[0]
        figures = (shown(round(each, 1)) for each in (usage, quota, *group.off_promise()))
        rows.append([indented(group.name, group.depth), gauge(usage, 0, quota), *figures])
    headings = ["Group", "Against quota", ">Mean usage", ">Quota", ">Borrowed", ">Left to lend"]
    note = "Borrowed and left to lend are the weight-hours spent over and under the quota."
    return [note, table(headings, rows, fold=False)] if rows else []


def _starved(simulation: SimulationSummary) -> list[str | Markup]:
    waits = sorted(simulation.result.waits.items(), key=lambda item: -item[1].seconds)
    rows = [
        [name, job, duration(seconds), render("reasons.html", reasons=reasons)]
        for name, (job, seconds, reasons) in waits
    ]
    note = "One of each user's longest waits, as a cycle explained it at the time."
    return [note, table(["Who", ">Job", ">Had waited", "Why"], rows)] if rows else []
