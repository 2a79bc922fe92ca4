"""The flags that describe a job on a command line."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from itertools import chain
from typing import Any

import click

from negotiator.cli.options import with_options
from negotiator.errors import NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import options, values
from negotiator.submit.conditions import Clause, read_after, read_dependency
from negotiator.submit.gpu_requests import read_gres
from negotiator.submit.options import JobOptions


def flag(
    names: str, metavar: str, help: str, reader: Callable[[str], Any] = str, *, many: bool = False
) -> Callable[[Any], Any]:
    """Return an option whose value is read by `reader`.

    A malformed value is a refused job, as it would be in a file, and not a usage error.
    """

    def read(text: str) -> Any:
        try:
            return reader(text)
        except NegotiatorError as error:
            raise NegotiatorError(f"{names.split()[0]} {text}: {error.cause}") from None

    def callback(ctx: click.Context, option: click.Parameter, given: Any) -> Any:
        return tuple(map(read, given)) if many else None if given is None else read(given)

    return click.option(
        *names.split(), metavar=metavar, help=help, multiple=many, callback=callback
    )


def _minutes(text: str) -> int:
    return options.lsf_duration(text) if text[-1:].isdigit() else options.duration(text)


_FLAGS = (
    flag("--cpus -c", "N", "Cores, on one host.", options.positive_number),
    flag("--mem memory", "SIZE", "Memory, such as 32G; also its limit.", options.mebibytes),
    flag("--gpus", "N", "GPUs.", options.whole_number),
    flag("--gpu-mem gpu_memory", "SIZE", "The least memory of each GPU.", options.mebibytes),
    flag("--require-gpus", "EXPR", "What each GPU must satisfy.", values.expression),
    flag("--time time_limit", "TIME", "The time limit: 4h, 1h30m, 2-12:00.", options.duration),
    flag("-W minutes", "MINUTES", "The same, as [HOURS:]MINUTES.", _minutes),
    flag("-n slots", "N", "Slots, on any hosts.", options.positive_number),
    flag("-R lsf", "REQ", "An LSF request.", lambda text: Written(text, "-R"), many=True),
    flag("-l pbs", "LIST", "A PBS request.", lambda text: Written(text, "-l"), many=True),
    flag("-q queue", "QUEUE", "The queue."),
    flag("-P --project", "PROJECT", "The project."),
    flag("-G --group", "GROUP", "The accounting group."),
    flag("--user", "NAME", "The accounting user."),
    flag("--name --batch-name -J name", "NAME", "The name that q shows."),
    flag("--priority", "N", "Among your own jobs, the highest goes first.", values.integer),
    flag("--after", "JOB", "Start once that job has succeeded.", read_after, many=True),
    flag("--dependency", "LIST", "The same and more, as for sbatch.", read_dependency, many=True),
    flag("--gres", "LIST", "GPUs as for sbatch, such as gpu:a100:2.", read_gres),
    flag("-o --output", "FILE", "For the output; %j is the cluster, %a the index."),
    flag("-e --error", "FILE", "For standard error, if not the same."),
)


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which gets them as `options`.

    Any other of the command's parameters that is named like a field of `JobOptions` goes there too.
    """

    @wraps(command)
    def run(
        *,
        minutes: int | None,
        dependency: Sequence[Sequence[Clause]],
        gres: dict[str, Any] | None,
        **arguments: Any,
    ) -> None:
        said = {f.name: arguments.pop(f.name) for f in fields(JobOptions) if f.name in arguments}
        if minutes and said["time_limit"]:
            raise click.UsageError("give either -W or --time")
        said["time_limit"] = minutes or said["time_limit"]
        said["after"] = tuple(chain(*said["after"], *dependency))
        if gres and gres["gpus"] is not None and said["gpus"] is not None:
            raise click.UsageError("give either --gpus or --gres")
        if gres and gres["require_gpus"] and said["require_gpus"]:
            gres["require_gpus"] += f" && ({said['require_gpus']})"
        said |= {name: value for name, value in (gres or {}).items() if value is not None}
        command(options=JobOptions(**said), **arguments)

    return with_options(run, _FLAGS)
