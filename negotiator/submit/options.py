"""What a command line's flags, or a script's directives, say about a job."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

from negotiator.config.macros import literal as unexpandable
from negotiator.errors import Location, NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import file_names, rlimits, values
from negotiator.submit.arrays import Array
from negotiator.submit.conditions import Clause, Condition, Kind, write_clauses
from negotiator.submit.description import Description
from negotiator.submit.resources import ResourceOptions
from negotiator.submit.submission import literal
from negotiator.submit.time_warnings import TimeWarning

#: What must happen first, as `conditions` writes it.
AFTER_JOBS = "AfterJobs"
#: Whether a job is removed, and not held, when that can no longer happen.
REMOVE_IF_ORPHANED = "RemoveIfOrphaned"
#: The cluster that `rerun` made this one from.
RERUN_OF = "RerunOf"
#: False for a job that is removed if it is preempted, and so never starts twice.
RERUNNABLE = "Rerunnable"
#: Whether the command that submits the job is to wait for it.
SUBMITTER_WAITS = "SubmitterWaits"
#: The lines of the node file for each part of the job, between blanks, if not one for each core.
RANKS = "MpiRanks"
#: A umask for the job, in place of its submitter's.
OWN_UMASK = "OwnUmask"
#: Whether standard error is appended to, where that is not as for the output.
APPEND_ERROR = "AppendErr"
#: The folder in which the job starts, if that is not `Iwd`, from which its files are named.
START_FOLDER = "StartDir"
_ADDING_UP = ("pbs", "variables", "limits")

_NUMBER = r"[0-9]{1,9}"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(rf"({_NUMBER}(?:\.[0-9]+)?) ?(d(?:ays?)?|h(?:ours?|r)?|m(?:in)?|s(?:ec)?) ?")
_CLOCK = re.compile(rf"(?:({_NUMBER})-)?({_NUMBER}(?::[0-9]{{1,9}}){{0,2}})")


@dataclass(frozen=True, slots=True)
class JobOptions:
    """The options given for a job. None, and an empty tuple, mean that nothing was said."""

    slots: int | None = None
    lsf: tuple[Written, ...] = ()
    pbs: tuple[Written, ...] = ()
    queue: str | None = None
    cpus: int | None = None
    #: MiB. The limit is the memory that is asked for, unless it has a value of its own.
    memory: int | None = None
    memory_limit: int | None = None
    disk: int | None = None
    gpus: int | None = None
    gpu_memory: int | None = None
    require_gpus: str | None = None
    #: Other resources of a host, and concurrency limits with their amounts.
    consumables: Mapping[str, int] | None = None
    licences: Sequence[str] | None = None
    exclusive: bool | None = None
    #: Slurm's expression of features, and hosts. `site_names` makes `requirements` of them.
    constraint: str | None = None
    hosts: Sequence[str] | None = None
    excluded_hosts: Sequence[str] | None = None
    requirements: str | None = None
    #: Seconds.
    time_limit: int | None = None
    warning: TimeWarning | None = None
    group: str | None = None
    user: str | None = None
    project: str | None = None
    comment: str | None = None
    name: str | None = None
    priority: int | None = None
    hold: bool | None = None
    after: tuple[Clause, ...] = ()
    remove_if_orphaned: bool | None = None
    #: Seconds since 1970: when it may start, and by when it must be able to end.
    begin: int | None = None
    deadline: int | None = None
    requeue: bool | None = None
    wait: bool | None = None
    #: How many identical jobs to make, or an array of them.
    count: int | None = None
    array: Array | None = None
    folder: str | None = None
    #: Where it starts if no `folder` is given, in place of the submitter's.
    default_folder: str | None = None
    #: Patterns, as in `file_names`.
    input: str | None = None
    output: str | None = None
    error: str | None = None
    append_output: bool | None = None
    append_error: bool | None = None
    #: If the submitter's variables are not kept, those in `passed` still are.
    keep_environment: bool | None = None
    passed: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    #: By the names in `rlimits`.
    limits: tuple[tuple[str, int], ...] = ()
    umask: int | None = None
    ranks: tuple[int, ...] = ()

    def overridden_by(self, other: Self) -> Self:
        """Return these options with whatever `other` says in their place.

        PBS lists, variables and limits add up instead. Either `slots` or `cpus` replaces both.
        """
        said = {field.name: getattr(other, field.name) for field in fields(other)}
        said |= {name: getattr(self, name) + said[name] for name in _ADDING_UP}
        kept = replace(self, slots=None, cpus=None) if other.slots or other.cpus else self
        return replace(kept, **{name: v for name, v in said.items() if v not in (None, ())})

    @property
    def patterns(self) -> dict[str, str]:
        """The patterns that were given for the standard streams, by their attributes."""
        given = {name: getattr(self, field) for field, name in file_names.STREAMS.items()}
        return {name: pattern for name, pattern in given.items() if pattern}

    @property
    def resources(self) -> ResourceOptions:
        """The options that make up a resource request: `-n`, `-R`, `-l` and the queue."""
        return ResourceOptions(self.slots, self.lsf, self.pbs, self.queue, bool(self.exclusive))

    def define_in(self, description: Description, location: Location | None = None) -> None:
        """Set the submit commands that stand for these options."""
        erase = None if self.append_output is None else not self.append_output
        commands = {
            "request_cpus": self.cpus,
            "request_memory": self.memory,
            "request_gpus": self.gpus,
            "gpus_minimum_memory": self.gpu_memory,
            "require_gpus": self.require_gpus,
            "allowed_execute_duration": self.time_limit,
            "accounting_group": self.group,
            "accounting_group_user": self.user,
            "project_name": self.project,
            "batch_name": self.name,
            "priority": self.priority,
            "hold": self.hold,
            "initialdir": self.folder,
            "erase_output_and_error_on_restart": erase,
            "requirements": self._requirements(),
            "request_disk": self.disk and f"{self.disk}M",
            "periodic_remove": self.deadline and f"JobStatus != 2 && !({self._in_time})",
            **{f"request_{name}": count for name, count in (self.consumables or {}).items()},
            **{f"MY.{name}": literal(value) for name, value in self._attributes().items()},
        }
        for command, value in commands.items():
            if value is not None:
                description.define(command, unexpandable(str(value)), location)
        if limits := [*(self.licences or ()), *self._cap()]:
            description.define("concurrency_limits", ",".join(limits), location)
        name = unexpandable(self.name or file_names.UNNAMED)
        for command, attribute in file_names.STREAMS.items():
            if pattern := getattr(self, command):
                text = file_names.with_macros(unexpandable(pattern), name)
                description.define(command, text, location)
                if command != "input" and file_names.names_cluster(pattern):
                    kept = f"MY.{file_names.kept_pattern(attribute)}"
                    description.define(kept, unexpandable(literal(pattern)), location)

    def _attributes(self) -> dict[str, str | int]:
        """Return the attributes for which a submit file has no command."""
        begin = [(Condition(Kind.MOMENT, number=self.begin),)] if self.begin else []
        attributes = {
            AFTER_JOBS: write_clauses([*self.after, *begin]) or None,
            REMOVE_IF_ORPHANED: self.remove_if_orphaned,
            RERUNNABLE: self.requeue,
            SUBMITTER_WAITS: self.wait,
            RANKS: " ".join(map(str, self.ranks)) or None,
            OWN_UMASK: self.umask,
            APPEND_ERROR: self.append_error,
            START_FOLDER: None if self.folder else self.default_folder,
            "Comment": self.comment,
            "MemoryLimit": self.memory_limit,
            rlimits.RESOURCE_LIMITS: rlimits.write_limits(dict(self.limits)) or None,
            **(self.warning.attributes() if self.warning else {}),
        }
        return {name: value for name, value in attributes.items() if value is not None}

    @property
    def _in_time(self) -> str:
        """Whether the job would still end by its deadline, with the time limit that it then has."""
        return f"time() + (MY.AllowedExecuteDuration ?: 0) <= {self.deadline}"

    def _requirements(self) -> str | None:
        """Return its own requirements. A cycle may come before a late job has been removed."""
        if not self.deadline:
            return self.requirements
        return f"({self.requirements}) && {self._in_time}" if self.requirements else self._in_time

    def _cap(self) -> list[str]:
        """Return the concurrency limit that caps an array. A singleton's tasks run one by one."""
        alone = (Condition(Kind.SINGLETON),) in self.after
        if not (cap := self.array and (1 if alone else self.array.cap)):
            return []
        from negotiator.accountant.concurrency import array_limit

        return [array_limit("$(Cluster)", cap)]


def whole_number(text: str) -> int:
    """Read a number of 0 or more, written in digits alone."""
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise NegotiatorError("expected a whole number")
    return int(text)


def positive_number(text: str) -> int:
    """Read a number of 1 or more, written in digits alone."""
    if not whole_number(text):
        raise NegotiatorError("expected a number above 0")
    return int(text)


def mebibytes(text: str) -> int:
    """Read `32G`, `32GB` or `32GiB`. A bare number is MiB."""
    size = values.size(re.sub("(?i)(?<=[kmgt])ib$", "", text), values.MIB)
    if size is None:
        raise values.not_a_size()
    return size


def duration(text: str) -> int:
    """Read `4h`, `1h30m`, `2d`, `1:30:00` or `2-12:00` as seconds. A bare number is minutes."""
    if re.fullmatch("[0-9]+:[0-9]+", text):
        raise NegotiatorError("this could be hours or minutes; write 1h30m or 1:30:00")
    if _SPAN.sub("", text.lower()) or not text:
        return slurm_duration(text)
    spans = _SPAN.findall(text.lower())
    return _time_limit(round(sum(float(number) * _SECONDS[unit[0]] for number, unit in spans)))


def slurm_duration(text: str) -> int:
    """Read `minutes[:seconds]`, `h:m:s` or `days-hours[:minutes[:seconds]]`."""
    clock = _CLOCK.fullmatch(text)
    if not clock:
        raise NegotiatorError("expected a time such as 90 (minutes), 1:30:00 or 2-12:00")
    numbers = [int(number) for number in clock[2].split(":")]
    units = "hms" if clock[1] or len(numbers) == 3 else "ms"
    seconds = sum(number * _SECONDS[unit] for number, unit in zip(numbers, units, strict=False))
    return _time_limit(int(clock[1] or 0) * _SECONDS["d"] + seconds)


def lsf_duration(text: str) -> int:
    """Read `[hours:]minutes` as seconds."""
    clock = re.fullmatch(rf"(?:({_NUMBER}):)?({_NUMBER})", text)
    if not clock:
        raise NegotiatorError("expected minutes, or hours:minutes")
    return _time_limit(int(clock[1] or 0) * _SECONDS["h"] + int(clock[2]) * _SECONDS["m"])


def _time_limit(seconds: int) -> int:
    if not seconds:
        raise NegotiatorError("the job would have no time to run; leave it out for no limit")
    return seconds
