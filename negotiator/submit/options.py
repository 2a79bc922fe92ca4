"""What a command line's flags, or a script's directives, say about a job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

from negotiator.config.macros import literal as unexpandable
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.resreq import Written
from negotiator.submit import values
from negotiator.submit.arguments import ARRAY_INDEX
from negotiator.submit.description import Description
from negotiator.submit.resources import ResourceOptions
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION, literal

#: The clusters and jobs that must succeed first, as in `12,13.0`.
AFTER_JOBS = "AfterJobs"
#: The cluster that `rerun` made this one from.
RERUN_OF = "RerunOf"
#: By command, the attribute of an output file. Its pattern is kept for `rerun` if it has `%j`.
_OUTPUTS = {"output": "Out", "error": "Err"}

_NUMBER = r"[0-9]{1,9}"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(rf"({_NUMBER}(?:\.[0-9]+)?) ?(d(?:ays?)?|h(?:ours?|r)?|m(?:in)?|s(?:ec)?) ?")
_CLOCK = re.compile(rf"(?:({_NUMBER})-)?({_NUMBER}(?::[0-5]?[0-9]){{0,2}})")
_INDEXES = re.compile(rf"({_NUMBER})(?:-({_NUMBER})(?::([1-9][0-9]{{0,8}}))?)?")


@dataclass(frozen=True, slots=True)
class JobOptions:
    """The options given for a job. None, and an empty tuple, mean that nothing was said."""

    slots: int | None = None
    lsf: tuple[Written, ...] = ()
    pbs: tuple[Written, ...] = ()
    queue: str | None = None
    cpus: int | None = None
    #: MiB.
    memory: int | None = None
    gpus: int | None = None
    gpu_memory: int | None = None
    require_gpus: str | None = None
    #: Seconds.
    time_limit: int | None = None
    group: str | None = None
    user: str | None = None
    project: str | None = None
    name: str | None = None
    priority: int | None = None
    hold: bool | None = None
    after: tuple[str, ...] = ()
    #: How many identical jobs to make, or the indexes of an array of them.
    count: int | None = None
    indexes: Sequence[int] | None = None
    folder: str | None = None
    #: Names of files, in which `%j` is the cluster, `%a` the index and `%x` the job's name.
    input: str | None = None
    output: str | None = None
    error: str | None = None
    append_output: bool | None = None
    keep_environment: bool | None = None
    variables: tuple[tuple[str, str], ...] = ()

    def overridden_by(self, other: Self) -> Self:
        """Return these options with whatever `other` says in their place.

        PBS lists and variables add up instead. Either `slots` or `cpus` replaces both.
        """
        said = {field.name: getattr(other, field.name) for field in fields(other)}
        kept = replace(self, slots=None, cpus=None) if other.slots or other.cpus else self
        merged = replace(kept, **{name: v for name, v in said.items() if v not in (None, ())})
        return replace(merged, pbs=self.pbs + other.pbs, variables=self.variables + other.variables)

    @property
    def resources(self) -> ResourceOptions:
        """The options that make up a resource request: `-n`, `-R`, `-l` and the queue."""
        return ResourceOptions(self.slots, self.lsf, self.pbs, self.queue)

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
            f"MY.{AFTER_JOBS}": literal(",".join(self.after)) if self.after else None,
        }
        for command, value in commands.items():
            if value is not None:
                description.define(command, unexpandable(str(value)), location)
        index = f"$({ARRAY_INDEX})" if self.indexes else "$(Process)"
        name = unexpandable(self.name or "job")
        for command in ("input", *_OUTPUTS):
            if pattern := getattr(self, command):
                text = _filled(unexpandable(pattern), "$(Cluster)", index, name)
                description.define(command, text, location)
                if command in _OUTPUTS and "%j" in pattern:
                    kept = unexpandable(literal(pattern))
                    description.define(f"MY.{_OUTPUTS[command]}Pattern", kept, location)


def output_files(job: ClassAd, cluster: int, index: int) -> dict[str, str]:
    """Return `Out` and `Err` for a job that runs again in another cluster, where they name it."""
    name = job.string("jobbatchname") or "job"
    patterns = {stream: job.string(f"{stream}Pattern") for stream in _OUTPUTS.values()}
    return {
        stream: _filled(pattern, str(cluster), str(index), name)
        for stream, pattern in patterns.items()
        if pattern
    }


def _filled(pattern: str, cluster: str, index: str, name: str) -> str:
    marks = {"%j": cluster, "%a": index, "%x": name, "%%": "%"}
    return re.sub("%[jax%]", lambda mark: marks[mark[0]], pattern)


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


def job_ids(text: str) -> tuple[str, ...]:
    """Read one or more clusters or jobs, such as `12, 13.0`."""
    ids = tuple(text.replace(",", " ").split())
    if not ids or not all(re.fullmatch(rf"{_NUMBER}(\.{_NUMBER})?", each) for each in ids):
        raise NegotiatorError("expected a job such as 12 or 12.3")
    return ids


def indexes(text: str) -> list[int]:
    """Read an array's indexes, as in `1-9:2,20`."""
    if "%" in text:
        raise NegotiatorError("a cap on the running jobs of an array is not supported")
    found: list[int] = []
    for piece in text.split(","):
        bounds = _INDEXES.fullmatch(piece)
        if not bounds or int(bounds[2] or bounds[1]) < int(bounds[1]):
            raise NegotiatorError("expected indexes such as 0-9, 1-99:2 or 1,5,7")
        run = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1, int(bounds[3] or 1))
        if len(found) + len(run) > MAX_JOBS_PER_SUBMISSION:
            raise NegotiatorError(f"the array passes the limit of {MAX_JOBS_PER_SUBMISSION:,} jobs")
        found += run
    return sorted(set(found))
