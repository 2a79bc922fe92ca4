"""The commands of `scontrol` that change jobs, or the machine."""

import signal
from collections.abc import Callable, Mapping

from negotiator.cli.slurm import filters
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import say, split
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.reports.slurm.jobs import SlurmJob, State
from negotiator.submit import options, values
from negotiator.submit.gpu_requests import read_gres


def change(pool: Pool, action: str, words: list[str]) -> None:
    """Carry out `hold`, `uhold`, `release`, `requeue`, `requeuehold` or `update`."""
    if action == "update":
        _update(pool, words)
        return
    jobs = _named(pool, [word.partition("=")[2] if "=" in word else word for word in words])
    if action.startswith("requeue"):
        # A job that requeues itself is ended at once, and must still hear that this went well.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        running = [job for job in jobs if job.state is State.RUNNING]
        if not running:
            raise NegotiatorError(f"job {jobs[0].id} is not running")
        pool.act("requeue" if action == "requeue" else "hold", running)
    elif action == "release":
        if held := [job for job in jobs if job.is_held]:
            pool.act("release", held)
    elif not (waiting := [job for job in jobs if job.state is State.PENDING]):
        raise NegotiatorError(f"job {jobs[0].id} is running; `requeuehold` stops and holds it")
    elif waiting := [job for job in waiting if not job.is_held]:
        pool.act("hold", waiting)


def _named(pool: Pool, words: list[str]) -> list[SlurmJob]:
    ids = [each for word in words for each in split(word)]
    if not ids:
        raise NegotiatorError(filters.INVALID_JOB)
    selection = filters.read_jobs(ids)
    if jobs := pool.queued(selection):
        return jobs
    finished = "Job has already finished; `negotiator rerun` runs it again"
    raise NegotiatorError(finished if pool.jobs(selection, 0) else filters.INVALID_JOB)


def _time(text: str) -> dict[str, int]:
    if text.lower() in ("unlimited", "infinite"):
        return {"time": 0}
    name = "more_time" if text.startswith("+") else "time"
    return {name: options.slurm_duration(text.removeprefix("+"))}


def _gres(text: str) -> dict[str, int]:
    fields = read_gres(text)
    if fields["require_gpus"] or fields["consumables"]:
        raise NegotiatorError("only the number of GPUs can be changed")
    return {"gpus": fields["gpus"] or 0}


_OF_JOBS: Mapping[str, Callable[[str], dict[str, int]]] = {
    "timelimit": _time,
    "numcpus": lambda text: {"cpus": options.positive_number(text)},
    "minmemorynode": lambda text: {"memory": options.mebibytes(text)},
    "gres": _gres,
    "nice": lambda text: {"priority": -values.integer(text)},
    "priority": lambda text: {"priority": values.integer(text)},
}


def _update(pool: Pool, words: list[str]) -> None:
    settings = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise NegotiatorError(f"{word}: expected NAME=VALUE")
        settings[name.lower().removesuffix("+")] = "+" * name.endswith("+") + value
    if job := settings.pop("jobid", None) or settings.pop("job", None):
        _update_jobs(pool, job, settings)
    elif node := settings.pop("nodename", None) or settings.pop("node", None):
        _update_node(pool, node, settings)
    else:
        raise NegotiatorError("update takes JobId= or NodeName=; the rest is in the configuration")


def _update_jobs(pool: Pool, job: str, settings: dict[str, str]) -> None:
    changes: dict[str, int] = {}
    for name, text in settings.items():
        if name not in _OF_JOBS:
            raise NegotiatorError(f"{name} cannot be updated{did_you_mean(name, _OF_JOBS)}")
        try:
            changes |= _OF_JOBS[name](text)
        except NegotiatorError as error:
            raise NegotiatorError(f"{name}={text}: {error.cause}") from None
    if not changes:
        raise NegotiatorError("No changes specified")
    if "priority" in changes and len(changes) > 1:
        raise NegotiatorError("update a job's priority by itself")
    if "priority" in changes:
        pool.prioritize(_named(pool, [job]), changes["priority"])
        return
    for warning in pool.edit(_named(pool, [job]), changes):
        say("scontrol", f"warning: {warning}")


def _update_node(pool: Pool, names: str, settings: dict[str, str]) -> None:
    state, reason = settings.pop("state", "").lower(), settings.pop("reason", None)
    if settings or state not in ("drain", "resume", "undrain", "idle"):
        raise NegotiatorError("a node can only be given State=DRAIN with a Reason, or State=RESUME")
    if state == "drain" and not reason:
        raise NegotiatorError("You must specify a reason when DRAINING a node")
    every = [node.name for node in pool.nodes()]
    if names.upper() != "ALL" and set(filters.host_names(split(names))) != set(every):
        raise NegotiatorError(f"the whole machine is drained at once: name {','.join(every)}")
    pool.drain(reason if state == "drain" else None)
