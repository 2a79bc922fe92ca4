"""A workload: the jobs to simulate, and the rows of a trace that had to be left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from negotiator.expr.attribute import Attribute

#: Seconds, or cores. A larger figure is a damaged one.
LARGEST = 1e12


def positive(figure: float) -> float | None:
    """Return a recorded figure, or None if it is unknown or damaged."""
    return figure if 0 < figure < LARGEST else None


class JobResources(NamedTuple):
    """What a job of a workload asks for."""

    cores: int
    #: MiB, for the whole job.
    memory: int = 0
    gpus: int = 0
    #: Whatever else of a recorded ad the cycle reads, such as its queue or its limits.
    others: tuple[Attribute, ...] = ()


class TraceJob(NamedTuple):
    """A job as a workload records it. Times are in seconds."""

    name: str
    submit: float
    runtime: float
    resources: JobResources
    #: What it asked for. It runs for `runtime` all the same.
    time_limit: float | None
    user: str
    #: As the trace has it; empty if it has none.
    group: str = ""


@dataclass(slots=True)
class Workload:
    """The jobs of a trace, and what else it says."""

    jobs: list[TraceJob] = field(default_factory=list)
    #: The names of the rows that cannot be simulated, by the reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    #: How many cores the trace says that its machine had.
    machine_cores: int | None = None
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        """Record that a row cannot be simulated, and why."""
        self.left_out.setdefault(reason, []).append(name)


class GroupMapping(NamedTuple):
    """The accounting groups that `--map-user` and `--map-group` give a trace's names."""

    by_user: Mapping[str, str]
    by_group: Mapping[str, str]

    def submitter(self, job: TraceJob) -> str:
        """Return the submitter to charge, as `group.user` or a bare user.

        The group is the one mapped to the job's user, or else to its group, or else that group
        itself.
        """
        group = self.by_user.get(job.user) or self.by_group.get(job.group) or job.group
        return f"{group}.{job.user}" if group else job.user
