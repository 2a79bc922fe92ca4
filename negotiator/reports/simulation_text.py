"""A simulation, or several side by side, as tables."""

from collections.abc import Callable, Sequence

from negotiator.analysis.simulation.results import AccountFigures, SimulationSummary
from negotiator.model.text import counted, duration, printable, some_of
from negotiator.reports.tables import table

MOST_USERS = 15
MOST_REASONS = 10

Table = tuple[list[str], list[tuple[int, list[str]]]]
_Writer = Callable[[float], str]


def _headlines(duration: _Writer) -> dict[str, Callable[[SimulationSummary], str]]:
    return {
        "Jobs run": lambda each: f"{each.total.jobs:,}",
        "Rows left out": lambda each: f"{sum(map(len, each.result.left_out.values())):,}",
        "Time taken": lambda each: duration(each.end - each.start),
        "Cores in use": lambda each: f"{each.utilization:.1%}",
        "GPUs in use": lambda each: f"{each.gpu_utilization:.1%}",
        "Mean wait": lambda each: _or_dash(duration, each.total.mean_wait),
        "Longest wait": lambda each: _or_dash(duration, each.total.max_wait),
        "Bounded slowdown": lambda each: _or_dash("{:.2f}".format, each.total.bounded_slowdown),
        "Preemptions": lambda each: f"{each.total.preemptions:,}",
    }


def _columns(duration: _Writer) -> dict[str, Callable[[AccountFigures], str]]:
    return {
        ">Jobs": lambda each: f"{each.jobs:,}",
        ">Core-hours": lambda each: f"{each.core_hours:,.1f}",
        ">GPU-hours": lambda each: f"{each.gpu_hours:,.1f}",
        ">Received": lambda each: f"{each.share_received:.1%}",
        ">Promised": lambda each: f"{each.share_promised:.1%}",
        ">Of owed": lambda each: _or_dash("{:.0%}".format, each.received_of_owed),
        ">Longest short": lambda each: duration(each.longest_short),
        ">Mean wait": lambda each: _or_dash(duration, each.mean_wait),
        ">95% within": lambda each: _or_dash(duration, each.p95_wait),
        ">Slowdown": lambda each: _or_dash("{:.2f}".format, each.bounded_slowdown),
        ">Preempted": lambda each: f"{each.preemptions:,}",
    }


def _or_dash(write: _Writer, figure: float | None) -> str:
    return "-" if figure is None else write(figure)


def _applies(heading: str, simulations: Sequence[SimulationSummary]) -> bool:
    return "GPU" not in heading or any(each.result.gpus for each in simulations)


def headlines(
    simulations: Sequence[SimulationSummary], durations: _Writer = duration
) -> list[list[str]]:
    """Return a row for each figure, with a cell for each simulation."""
    figures = _headlines(durations).items()
    return [
        [name, *map(cell, simulations)] for name, cell in figures if _applies(name, simulations)
    ]


def busiest(users: Sequence[AccountFigures]) -> list[AccountFigures]:
    """Return the users by the share that they received, the largest first."""
    return sorted(users, key=lambda user: -user.share_received)


def account_table(
    simulations: Sequence[SimulationSummary],
    *,
    users: bool,
    most: int | None = None,
    durations: _Writer = duration,
) -> Table:
    """Return the headings, and the rows with their depths. Each account has a row a policy."""
    columns = {
        name: cell for name, cell in _columns(durations).items() if _applies(name, simulations)
    }
    several, rows = len(simulations) > 1, dict[str, list[tuple[int, list[str]]]]()
    for simulation in simulations:
        for each in busiest(simulation.users) if users else simulation.groups:
            cells = [cell(each) for cell in columns.values()]
            labels = [each.name, simulation.label] if several else [each.name]
            rows.setdefault(each.name, []).append((each.depth, [*labels, *cells]))
    headings = ["User" if users else "Group", *(["Policy"] if several else []), *columns]
    return headings, [row for own in list(rows.values())[:most] for row in own]


def left_out_lines(simulation: SimulationSummary, most: int | None = None) -> list[str]:
    """Return a line for each of the `most` commonest reasons why rows were left out."""
    reasons = sorted(simulation.result.left_out.items(), key=lambda item: -len(item[1]))
    lines = [
        f"{counted(len(rows), 'row')} ({some_of(rows, 3)}): {why}" for why, rows in reasons[:most]
    ]
    if others := sum(len(rows) for _, rows in reasons[len(lines) :]):
        lines.append(f"{counted(others, 'row')} for other reasons, which --all lists")
    return list(map(printable, lines))


def simulation_lines(simulations: Sequence[SimulationSummary], *, everything: bool) -> list[str]:
    """Return the text report. Users and reasons are cut short, unless `everything` is asked for."""
    labels = [f">{printable(each.label)}" for each in simulations]
    lines = table(["", *labels], headlines(simulations), ruled=True)
    for users in (False, True):
        most = None if everything or not users else MOST_USERS
        headings, rows = account_table(simulations, users=users, most=most)
        if rows:
            indented = (["  " * depth + name, *cells] for depth, (name, *cells) in rows)
            lines += ["", *table(headings, indented, ruled=True)]
    if not everything and (more := len(simulations[0].users) - MOST_USERS) > 0:
        lines.append(f"--all adds {counted(more, 'user')}.")
    for each in simulations:
        if reasons := left_out_lines(each, None if everything else MOST_REASONS):
            lines += ["", printable(f"Left out under {each.label}:"), *(f"  {r}" for r in reasons)]
    return lines
