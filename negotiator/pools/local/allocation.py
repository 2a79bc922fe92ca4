"""Telling a job what it was granted: in its environment, and in its node file."""

import math
import pwd
import re
from collections import Counter
from contextlib import suppress

from negotiator.expr import ClassAd
from negotiator.model.layouts import layouts_of
from negotiator.pools.lease import Lease
from negotiator.pools.local.jobs import Job
from negotiator.submit.arguments import SCRIPT_DIALECT
from negotiator.submit.inheritance import THREADS
from negotiator.submit.options import RANKS
from negotiator.submit.scripts.variables import environment_of

#: Lines of a node file for one host, and the characters past which LSF too leaves `LSB_HOSTS` out.
_MOST_RANKS = 100_000
_MOST_OF_LSB_HOSTS = 4096
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
#: Numerical libraries would otherwise start a thread for every core of the machine.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def node_list(lease: Lease, ad: ClassAd) -> str:
    """Return PBS's node file: a line with the host's name for each MPI rank, or else each core."""
    ranks = [int(each) for each in re.findall("[0-9]{1,7}", ad.string(RANKS) or "")]
    cores = _cores_by_share(lease, ad)
    parts: Counter[int] = Counter()
    for share, count in zip(lease.shares, cores, strict=True):
        parts[share.part] += count
    if len(ranks) != len(parts):  # Its chunks were packed into one part.
        ranks = [sum(ranks)] if ranks and len(parts) == 1 else [parts[n] for n in sorted(parts)]
    lines = dict(zip(sorted(parts), ranks, strict=True))
    return "".join(
        f"{share.host}\n" * min(_MOST_RANKS, count * lines[share.part] // (parts[share.part] or 1))
        for share, count in zip(lease.shares, cores, strict=True)
    )


def _cores_by_share(lease: Lease, ad: ClassAd) -> list[int]:
    """Return the cores that a job is told of.

    Only Slurm tells an exclusive job of the cores that it keeps from others and did not ask for.
    """
    cores = [math.ceil(share.portion.amounts.get("Cpus", 0)) for share in lease.shares]
    if len(cores) == 1 and ad.string(SCRIPT_DIALECT) in ("BSUB", "PBS"):
        asked = [layout.cores for layout in layouts_of(ad) if layout.exclusive]
        return [min([*cores, *asked])]
    return cores


def environment_for(
    job: Job, ad: ClassAd, lease: Lease, node_file: str, scratch: str
) -> dict[str, str]:
    """Return the variables of a job that starts: defaults, its own, and what it holds."""
    by_host: Counter[str] = Counter()
    for share, count in zip(lease.shares, _cores_by_share(lease, ad), strict=True):
        by_host[share.host] += count
    granted = _granted(lease, by_host)
    gpus = granted["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    own = environment_of(ad, by_host.total(), gpus)
    cores = by_host[lease.shares[0].host] or 1
    threads = {name: str(cores) for name in _THREAD_COUNTS if name not in own}
    # By this, a job that it submits tells our counts from the user's.
    threads[THREADS] = " ".join(f"{name.partition('_')[0]}={cores}" for name in threads)
    files = dict.fromkeys(("PBS_NODEFILE", "LSB_DJOB_HOSTFILE"), node_file)
    files["_CONDOR_SCRATCH_DIR"] = scratch
    # Scripts count on having one, and PBS always makes one for each job.
    dialect = ad.string(SCRIPT_DIALECT)
    if dialect == "PBS" or (dialect and "TMPDIR" not in own):
        files["TMPDIR"] = scratch
    return _defaults(job) | own | threads | granted | files


def _defaults(job: Job) -> dict[str, str]:
    variables = {"PATH": _DEFAULT_PATH}
    with suppress(KeyError):
        variables["HOME"] = pwd.getpwuid(job.cluster.uid).pw_dir
    return variables


def _granted(lease: Lease, cores: Counter[str]) -> dict[str, str]:
    """Return the variables that tell a job what it holds. Its own never replace these."""
    variables = {
        "LSB_MCPU_HOSTS": " ".join(f"{host} {count}" for host, count in cores.items()),
        "LSB_DJOB_NUMPROC": str(cores.total()),
    }
    if len(hosts := " ".join(cores.elements())) <= _MOST_OF_LSB_HOSTS:
        variables["LSB_HOSTS"] = hosts
    devices: dict[str, list[str]] = {}
    for share in lease.shares:
        for resource, ids in share.portion.devices.items():
            devices.setdefault(resource, []).extend(ids)
    variables["CUDA_VISIBLE_DEVICES"] = ",".join(devices.get("GPUs", ()))
    return variables | {f"_CONDOR_Assigned{name}": ",".join(ids) for name, ids in devices.items()}
