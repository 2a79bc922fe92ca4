"""The soft limits of a job's processes, as `ulimit` sets them."""

import re
import resource
from collections.abc import Iterable, Mapping

from negotiator.expr import ClassAd

#: Such as `NOFILE=1024 STACK=-1`, in the kernel's units, with -1 for no limit.
RESOURCE_LIMITS = "ResourceLimits"
#: Those that Slurm hands on from the submitter to the job.
NAMES = ("AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "RSS", "STACK")

_ENTRY = re.compile(rf"\b({'|'.join(NAMES)})=(-1|[0-9]{{1,18}})\b")


def present(names: Iterable[str] = NAMES) -> tuple[tuple[str, int], ...]:
    """Return the soft limits of this process, by name."""
    return tuple((name, resource.getrlimit(_number(name))[0]) for name in names)


def write_limits(limits: Mapping[str, int]) -> str:
    """Return limits as `ResourceLimits` holds them."""
    return " ".join(f"{name}={limit}" for name, limit in limits.items())


def limits_of(job: ClassAd) -> list[tuple[int, int]]:
    """Return a job's soft limits, each after the kernel's number for it."""
    entries = _ENTRY.findall(job.string(RESOURCE_LIMITS) or "")
    return [(_number(name), int(limit)) for name, limit in entries]


def _number(name: str) -> int:
    return int(getattr(resource, f"RLIMIT_{name}"))
