"""A simulation as JSON, and its schedule as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from negotiator.analysis.simulation.results import (
    AccountFigures,
    SimulationResult,
    SimulationSummary,
)
from negotiator.model.portions import whole_if_possible
from negotiator.model.text import spreadsheet_text

_EXAMPLES = 5


def simulation_json(simulation: SimulationSummary) -> dict[str, Any]:
    """Return the figures of the pool, its groups and its users, and the rows that were left out."""
    result = simulation.result
    return {
        "config": simulation.label,
        "rules": result.policy.rules.name,
        "start": simulation.start,
        "end": simulation.end,
        "cores": result.cores,
        "gpus": result.gpus,
        "cycles": result.cycles,
        "utilization": simulation.utilization,
        "gpu_utilization": simulation.gpu_utilization,
        **_json(simulation.total),
        "times": simulation.total.timeline.times,
        "groups": {each.name: _json(each) for each in simulation.groups},
        "users": {each.name: _json(each) for each in simulation.users},
        "skipped": sum(map(len, result.left_out.values())),
        "skipped_rows": [
            {"reason": reason, "count": len(names), "examples": names[:_EXAMPLES]}
            for reason, names in result.left_out.items()
        ],
    }


def _json(figures: AccountFigures) -> dict[str, Any]:
    shown = {key: value for key, value in figures._asdict().items() if key not in ("name", "depth")}
    del shown["timeline"]
    return shown | {"usage_over_time": [round(each, 3) for each in figures.timeline.used]}


def schedule_rows(result: SimulationResult) -> Iterator[Sequence[object]]:
    """Yield each job's run to its end, in the order of their starts."""
    yield "job", "submitter", "submit", "start", "end", "cores"
    for run in sorted(result.runs, key=lambda run: (run.start, run.submit)):
        if not run.preempted:
            figures = (
                whole_if_possible(each) for each in (run.submit, run.start, run.end, run.cores)
            )
            yield spreadsheet_text(run.job), spreadsheet_text(run.submitter), *figures
