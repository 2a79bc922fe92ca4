"""The knobs of HTCondor's schedd that the pool of one machine acts on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from negotiator.config.knobs import Knobs
from negotiator.expr.nodes import Node

MAX_JOBS_RUNNING = "MAX_JOBS_RUNNING"
#: The caps on the jobs in the queue, which a submission may not pass.
QUEUE_CAPS = ("MAX_JOBS_PER_SUBMISSION", "MAX_JOBS_PER_OWNER", "MAX_JOBS_SUBMITTED")
#: In the order in which they are tried.
PERIODIC_ACTIONS = ("HOLD", "RELEASE", "REMOVE", "VACATE")


class SystemPeriodic(NamedTuple):
    """One `SYSTEM_PERIODIC_*` expression, which is evaluated in each job's ad."""

    action: str
    knob: str
    condition: Node
    reason: Node | None
    subcode: Node | None


@dataclass(frozen=True, slots=True)
class ScheddSettings:
    """What the site asks of all jobs in the queue."""

    periodic: tuple[SystemPeriodic, ...]
    #: By knob, those of `MAX_JOBS_RUNNING` and the `QUEUE_CAPS` that are set.
    caps: dict[str, int]


def read_schedd(knobs: Knobs) -> ScheddSettings:
    """Return the site's periodic expressions, and its caps on numbers of jobs."""
    capping = filter(knobs.is_set, (MAX_JOBS_RUNNING, *QUEUE_CAPS))
    return ScheddSettings(
        periodic=tuple(each for action in PERIODIC_ACTIONS for each in _periodic(knobs, action)),
        caps={knob: knobs.integer(knob, 0) for knob in capping},
    )


def _periodic(knobs: Knobs, action: str) -> Iterator[SystemPeriodic]:
    """Yield the expressions that `SYSTEM_PERIODIC_<action>_NAMES` lists, then the unnamed one."""
    unnamed = f"SYSTEM_PERIODIC_{action}"
    for knob in [*(f"{unnamed}_{name}" for name in knobs.words(f"{unnamed}_NAMES")), unnamed]:
        if condition := knobs.expression(knob):
            reason, subcode = (knobs.expression(f"{knob}_{each}") for each in ("REASON", "SUBCODE"))
            yield SystemPeriodic(action, knob, condition, reason, subcode)
        elif knob != unnamed:
            knobs.warn(f"{unnamed}_NAMES", f"it asks for {knob}, which is not set")
