"""The result of `whatif` for programs. The keys are a promise."""

from collections.abc import Sequence
from typing import Any

from negotiator.analysis.comparison import Comparison, Difference, differ
from negotiator.reports.cycle_json import cycle_json, finite, reason_json

#: The figures whose keys are not their names.
_KEYS = {"steady_usage": "settled"}


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    """Return both cycles, the figures that differ, the steady states and the trial jobs."""
    scenarios = {"before": comparison.before, "after": comparison.after}
    groups = [
        difference
        for difference in comparison.groups
        if difference.label == difference.name or not difference.depth
    ]
    return {
        **{
            when: cycle_json(scenario.summary.outcome, scenario.state.snapshot)
            for when, scenario in scenarios.items()
        },
        "differences": {
            "settings": list(comparison.settings),
            "groups": _differences(groups),
            "submitters": _differences(comparison.submitters),
        },
        "settled": {when: dict(scenario.steady_usage) for when, scenario in scenarios.items()},
        "submitted": [
            {
                "jobs": [str(job) for job in trial.jobs],
                "slots": list(trial.slots),
                "reasons": [reason_json(reason) for reason in trial.reasons],
            }
            for trial in comparison.trials
        ],
    }


def _differences(differences: Sequence[Difference]) -> dict[str, object]:
    return {
        difference.name: {
            _KEYS.get(name, name): {"before": finite(before), "after": finite(after)}
            for name, before, after in difference.pairs()
            if differ(before, after)
        }
        for difference in differences
        if difference.changed
    }
