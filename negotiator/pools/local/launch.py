"""From a job and what it was granted, to the command and environment that it starts with."""

import math
import pwd
import signal
from collections import Counter
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, Value
from negotiator.model import attributes as attr
from negotiator.pools.inventory import Lease
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import HoldCode, Launch, OpenMode, Transfer
from negotiator.pools.local.strays import RUN_VARIABLE
from negotiator.pools.uptime import uptime
from negotiator.submit.arguments import SCRIPT, arguments_of, environment_of
from negotiator.submit.context import STDIN
from negotiator.submit.file_transfer import (
    always_transfers,
    copies_executable,
    listed_files,
    remaps,
    transfers_files,
)
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.options import RERUN_OF

#: The most seconds that a job may ask for between the polite signal and SIGKILL.
MAX_VACATE_SECONDS = 600
_OF_THE_PROCESS = ("Arguments", "Args", "Environment", "Env", "Iwd", "In", "Out", "Err")
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
#: Numerical libraries would otherwise start a thread for every core of the machine.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Places(NamedTuple):
    """The paths of a run's list of hosts, of its script, and of its scratch folder."""

    node_file: str
    script: str
    scratch: str


def launch_of(job: Job, ad: ClassAd, places: Places, grace: float, now: float) -> Launch:
    """Return how to start a job. `ad` is the job's, with its `$$()` filled in."""
    assert job.run is not None
    for name in _OF_THE_PROCESS:
        if ad.value(name) is Value.Error:
            raise NegotiatorError(f"{name} cannot be evaluated")
    lease, directory, transfer = job.run.lease, ad.string("iwd") or "/", _transfer(ad)
    environment = _defaults(job, lease) | environment_of(ad) | _granted(lease)
    environment |= {"PBS_NODEFILE": places.node_file, "_CONDOR_SCRATCH_DIR": places.scratch}
    environment[RUN_VARIABLE] = job.run.name
    if transfer and "PWD" in environment:
        environment["PWD"] = places.scratch
    time_limit = lease.time_limit(ad)
    of_the_job = time_limit == ad.number(attr.JOB_DURATION) != ad.number(attr.TIME_LIMIT)
    code = HoldCode.JOB_DURATION_EXCEEDED if of_the_job else HoldCode.EXECUTE_DURATION_EXCEEDED
    return Launch(
        run=job.run.name,
        began=uptime() - (now - lease.start),
        uid=job.cluster.uid,
        gid=job.cluster.gid,
        umask=job.cluster.umask,
        command=_command(ad, directory, places),
        environment=environment,
        directory=directory,
        scratch=places.scratch,
        transfer=transfer,
        input=ad.string("in") or "/dev/null",
        output=ad.string("out") or "/dev/null",
        error=ad.string("err") or "/dev/null",
        open_mode=_open_mode(ad),
        signal=_polite_signal(ad),
        grace=min(max(0, ad.number("jobmaxvacatetime", grace)), max(grace, MAX_VACATE_SECONDS)),
        time_limit=time_limit,
        time_limit_code=code,
        overtime=grace,
        memory_limit=_positive(ad, "memorylimit"),
        memory_request=lease.total("Memory"),
        fails_at_limits=ad.flag(LITERAL_COMMAND),
        cores=(),
        attached=job.cluster.attached,
    )


def _command(ad: ClassAd, folder: str, places: Places) -> list[str]:
    program, words = PurePosixPath(ad.string("cmd", "")), arguments_of(ad)
    if SCRIPT in ad and STDIN in words:
        words[words.index(STDIN)] = places.script
    if always_transfers(ad):
        folder = places.scratch
        if copies_executable(ad):
            program = PurePosixPath(program.name)
    return [str(folder / program), *words]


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
        with_folders=not always_transfers(ad),
    )


def _open_mode(ad: ClassAd) -> OpenMode:
    """Return how to open a job's output. By default, what an earlier run wrote is kept.

    A submit file's output is often its result, so there each run gets a clean file, as in HTCondor.
    """
    if (erase := ad.number("eraseoutputanderroronrestart")) is not None:
        return OpenMode.TRUNCATE if erase else OpenMode.APPEND
    if ad.number("numjobstarts", 0) <= 1 and RERUN_OF not in ad:
        return OpenMode.TRUNCATE
    return OpenMode.APPEND if ad.flag(LITERAL_COMMAND) else OpenMode.BACK_UP


def node_list(lease: Lease) -> str:
    """Return what PBS puts in its node file: a line with the host's name for each core."""
    return "".join(f"{host}\n" * cores for host, cores in _cores(lease).items())


def _cores(lease: Lease) -> Counter[str]:
    cores: Counter[str] = Counter()
    for share in lease.shares:
        cores[share.host] += math.ceil(share.portion.amounts.get("Cpus", 0))
    return cores


def _defaults(job: Job, lease: Lease) -> dict[str, str]:
    threads = str(_cores(lease)[lease.shares[0].host] or 1)
    variables = {"PATH": _DEFAULT_PATH, **dict.fromkeys(_THREAD_COUNTS, threads)}
    with suppress(KeyError):
        variables["HOME"] = pwd.getpwuid(job.cluster.uid).pw_dir
    return variables


def _granted(lease: Lease) -> dict[str, str]:
    """Return the variables that tell a job what it holds. Its own never replace these."""
    cores = _cores(lease)
    variables = {
        "LSB_MCPU_HOSTS": " ".join(f"{host} {count}" for host, count in cores.items()),
        "LSB_DJOB_NUMPROC": str(cores.total()),
    }
    devices: dict[str, list[str]] = {}
    for share in lease.shares:
        for resource, ids in share.portion.devices.items():
            devices.setdefault(resource, []).extend(ids)
    variables["CUDA_VISIBLE_DEVICES"] = ",".join(devices.get("GPUs", ()))
    return variables | {f"_CONDOR_Assigned{name}": ",".join(ids) for name, ids in devices.items()}


def _positive(ad: ClassAd, name: str) -> float | None:
    value = ad.number(name, 0)
    return value if 0 < value < math.inf else None


def _polite_signal(ad: ClassAd) -> int:
    name = (ad.string("killsig") or "").upper().removeprefix("SIG")
    number = int(name) if name.isdecimal() and len(name) < 3 else ad.number("killsig")
    if number in signal.valid_signals():
        return int(number)
    return signal.Signals.__members__.get(f"SIG{name}", signal.SIGTERM)
