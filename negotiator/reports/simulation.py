"""A simulation as JSON, and its schedule as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from negotiator.analysis.simulation.results import Figures, Played, Simulation
from negotiator.model.portions import whole_if_possible
from negotiator.model.text import spreadsheet_text

_EXAMPLES = 5


def simulation_json(simulation: Simulation) -> dict[str, Any]:
    played = simulation.played
    return {
        "config": simulation.label,
        "rules": played.policy.rules.name,
        "start": simulation.start,
        "end": simulation.end,
        "cores": played.cores,
        "gpus": played.gpus,
        "cycles": played.cycles,
        "utilization": simulation.utilization,
        "gpu_utilization": simulation.gpu_utilization,
        **_json(simulation.total),
        "times": simulation.total.timeline.times,
        "groups": {each.name: _json(each) for each in simulation.groups},
        "users": {each.name: _json(each) for each in simulation.users},
        "skipped": sum(map(len, played.left_out.values())),
        "skipped_rows": [
            {"reason": reason, "count": len(names), "examples": names[:_EXAMPLES]}
            for reason, names in played.left_out.items()
        ],
    }


def _json(figures: Figures) -> dict[str, Any]:
    shown = {key: value for key, value in figures._asdict().items() if key not in ("name", "depth")}
    del shown["timeline"]
    return shown | {"usage_over_time": [round(each, 3) for each in figures.timeline.used]}


def schedule_rows(played: Played) -> Iterator[Sequence[object]]:
    """Yield each job's run to its end, in the order of their starts."""
    yield "job", "submitter", "submit", "start", "end", "cores"
    for run in sorted(played.runs, key=lambda run: (run.start, run.submit)):
        if not run.preempted:
            figures = (
                whole_if_possible(each) for each in (run.submit, run.start, run.end, run.cores)
            )
            yield spreadsheet_text(run.job), spreadsheet_text(run.submitter), *figures
