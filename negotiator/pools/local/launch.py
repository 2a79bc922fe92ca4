"""From a job and what it was granted, to the command and environment that it starts with."""

import signal
from pathlib import PurePosixPath
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, Value
from negotiator.model import attributes as attr
from negotiator.pools.local.allocation import environment_for
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import HoldCode, Launch, OpenMode, Transfer
from negotiator.pools.local.strays import RUN_VARIABLE
from negotiator.pools.uptime import uptime
from negotiator.submit.arguments import SCRIPT, SCRIPT_DIALECT, SCRIPT_FILE, arguments_of
from negotiator.submit.context import STDIN
from negotiator.submit.file_names import has_own_name
from negotiator.submit.file_transfer import (
    always_transfers,
    copies_executable,
    listed_files,
    remaps,
    transfers_files,
)
from negotiator.submit.job_limits import MAX_MEMORY
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.options import APPEND_ERROR, OWN_UMASK, RERUN_OF, START_FOLDER
from negotiator.submit.rlimits import limits_of
from negotiator.submit.script_commands import under_own_name
from negotiator.submit.time_warnings import TimeWarning

#: The most seconds that a job may ask for between the polite signal and SIGKILL.
MAX_VACATE_SECONDS = 600
_OF_THE_PROCESS = ("Arguments", "Args", "Environment", "Env", "Iwd", "In", "Out", "Err")


class Places(NamedTuple):
    """The paths of a run's list of hosts, its script, its scratch folder and Slurm's commands."""

    node_file: str
    script: str
    scratch: str
    commands: str


def launch_of(job: Job, ad: ClassAd, places: Places, grace: float, now: float) -> Launch:
    """Return how to start a job. `ad` is the job's, with its `$$()` filled in."""
    assert job.run is not None
    for name in _OF_THE_PROCESS:
        if ad.value(name) is Value.Error:
            raise NegotiatorError(f"{name} cannot be evaluated")
    lease, directory, transfer = job.run.lease, ad.string("iwd") or "/", _transfer(ad)
    environment = _as_edited(environment_for(job, ad, lease, places.node_file, places.scratch), job)
    environment[RUN_VARIABLE] = job.run.name
    environment["PATH"] = _search_path(environment["PATH"], ad, places)
    start_folder = places.scratch if transfer else ad.string(START_FOLDER) or directory
    if start_folder != directory and "PWD" in environment:
        environment["PWD"] = start_folder
    command, time_limit = _command(ad, directory, places), lease.time_limit(ad)
    of_the_job = time_limit == ad.number(attr.JOB_DURATION) != ad.number(attr.TIME_LIMIT)
    code = HoldCode.JOB_DURATION_EXCEEDED if of_the_job else HoldCode.EXECUTE_DURATION_EXCEEDED
    return Launch(
        run=job.run.name,
        began=uptime() - (now - lease.start),
        uid=job.cluster.uid,
        gid=job.cluster.gid,
        umask=_umask(job, ad),
        command=command,
        environment=environment,
        directory=directory,
        scratch=places.scratch,
        start_folder=start_folder,
        transfer=transfer,
        input=ad.string("in") or "/dev/null",
        output=ad.string("out") or "/dev/null",
        error=ad.string("err") or "/dev/null",
        open_mode=_open_mode(ad, "Out"),
        error_mode=_error_mode(ad),
        copy_of=_copy_of(ad, command, places.script),
        limits=limits_of(ad),
        signal=_polite_signal(ad),
        grace=min(max(0, ad.number("jobmaxvacatetime", grace)), max(grace, MAX_VACATE_SECONDS)),
        time_limit=time_limit,
        time_limit_code=code,
        warning=TimeWarning.of(ad),
        overtime=grace,
        memory_limit=_memory_limit(ad),
        memory_request=lease.total("Memory"),
        fails_at_limits=ad.flag(LITERAL_COMMAND),
        cores=(),
        attached=job.cluster.attached,
    )


def _as_edited(environment: dict[str, str], job: Job) -> dict[str, str]:
    edited = environment | job.edited_variables()
    return {name: value for name, value in edited.items() if value is not None}


def _search_path(path: str, ad: ClassAd, places: Places) -> str:
    """Give a script `srun`. In one of Slurm's it comes first: a real one would not know the job."""
    others = [folder for folder in path.split(":") if folder != places.commands]
    if ad.string(SCRIPT_DIALECT) == "SBATCH":
        return ":".join([places.commands, *others])
    return ":".join([*others, places.commands]) if SCRIPT in ad else path


def _command(ad: ClassAd, folder: str, places: Places) -> list[str]:
    program, words = PurePosixPath(ad.string("cmd", "")), arguments_of(ad)
    if SCRIPT in ad and (script := ad.string(SCRIPT_FILE, STDIN)) in words:
        words[words.index(script)] = places.script
    if always_transfers(ad):
        folder = places.scratch
        if copies_executable(ad):
            program = PurePosixPath(program.name)
    return [str(folder / program), *words]


def _copy_of(ad: ClassAd, command: list[str], copy: str) -> tuple[str, str, list[str]] | None:
    """Return a plain script's copy, its path, and a command that lets it find files beside that."""
    script = ad.string(SCRIPT_FILE, STDIN)
    if script == STDIN or SCRIPT_DIALECT in ad or copy not in command[1:]:
        return None
    return copy, script, under_own_name(command, copy, script, ad.string(SCRIPT, ""))


def _umask(job: Job, ad: ClassAd) -> int | None:
    own = ad.number(OWN_UMASK)
    return job.cluster.umask if own is None else int(own) & 0o777


def _transfer(ad: ClassAd) -> Transfer | None:
    if not transfers_files(ad):
        return None
    inputs, stdin = listed_files(ad, "transferinput") or [], ad.string("in") or "/dev/null"
    if ad.flag("transferin", True) and not stdin.startswith("/dev/"):
        inputs.append(stdin)
    when = ad.string("whentotransferoutput", "").upper()
    return Transfer(
        executable=ad.string("cmd") if copies_executable(ad) else None,
        inputs=inputs,
        outputs=listed_files(ad, "transferoutput"),
        remaps=remaps(ad.string("transferoutputremaps", "")),
        preserve_paths=ad.flag("preserverelativepaths"),
        success=ad.number("jobsuccessexitcode") if when == "ON_SUCCESS" else None,
        resumes=when == "ON_EXIT_OR_EVICT",
        keeps_all=not always_transfers(ad),
    )


def _open_mode(ad: ClassAd, stream: str) -> OpenMode:
    """Return how to open a job's output. By default, what an earlier run wrote is kept.

    A submit file's output is often its result, so there each run gets a clean file, as in HTCondor.
    """
    if (erase := ad.number("eraseoutputanderroronrestart")) is not None:
        return OpenMode.TRUNCATE if erase else OpenMode.APPEND
    return _usual_mode(ad, stream)


def _usual_mode(ad: ClassAd, stream: str) -> OpenMode:
    if ad.number("numjobstarts", 0) <= 1 and RERUN_OF not in ad:
        # A file that already has this job's number is from another pool, whose numbers were alike.
        return OpenMode.BACK_UP if has_own_name(ad, stream) else OpenMode.TRUNCATE
    return OpenMode.APPEND if ad.flag(LITERAL_COMMAND) else OpenMode.BACK_UP


def _error_mode(ad: ClassAd) -> OpenMode:
    if APPEND_ERROR not in ad:
        return _open_mode(ad, "Err")
    return OpenMode.APPEND if ad.flag(APPEND_ERROR) else _usual_mode(ad, "Err")


def _memory_limit(ad: ClassAd) -> float | None:
    limits = (ad.number(name, 0) for name in ("memorylimit", MAX_MEMORY))
    return min([limit for limit in limits if limit > 0], default=None)


def _polite_signal(ad: ClassAd) -> int:
    name = (ad.string("killsig") or "").upper().removeprefix("SIG")
    number = int(name) if name.isdecimal() and len(name) < 3 else ad.number("killsig")
    if number in signal.valid_signals():
        return int(number)
    return signal.Signals.__members__.get(f"SIG{name}", signal.SIGTERM)
