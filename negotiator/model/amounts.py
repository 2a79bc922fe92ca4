"""How much of a resource a job may ask for, and a slot may have."""

from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.values import INT_MAX
from negotiator.model import attributes as attr

#: Of cores or GPUs. These are the usual unit of weight, so an absurd number would bend all quotas.
MAX_COUNT = 10_000_000
_COUNTED = frozenset({attr.CPUS, attr.GPUS, attr.REQUEST[attr.CPUS], attr.REQUEST[attr.GPUS]})


def most_of(name: str) -> int:
    """Return the largest sound value of an attribute such as `Cpus` or `RequestMemory`."""
    return MAX_COUNT if name.lower() in _COUNTED else INT_MAX


def amount_in(ad: ClassAd, name: str, default: float = 0) -> float:
    """Return the amount under this name, or the default if there is none that is sound."""
    amount: float = ad.number(name, default)
    return amount if 0 <= amount <= MAX_COUNT or 0 <= amount <= most_of(name) else default


def requested(job: ClassAd) -> dict[str, float]:
    """Return what a job asks for, as far as that does not depend on the slot."""
    asked = _requests_among(tuple(job.attributes))
    return {resource: amount for resource, key in asked if (amount := job.number(key))}


@lru_cache(maxsize=4096)
def _requests_among(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(resource, attr.REQUEST[resource]) for resource in attr.REQUEST.resources_in(keys)]
