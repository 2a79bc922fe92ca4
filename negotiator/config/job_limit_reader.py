"""Reading the default and maximum time and memory of a job, for the pool and for each queue."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from negotiator.config.constants import to_mebibytes
from negotiator.config.declarations import Declarations
from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError
from negotiator.model.periods import parse_period
from negotiator.policy.site import JobLimit, JobLimits

#: By a queue's key, the knob that is the same for the whole pool.
JOB_LIMIT_KNOBS = {
    "default_time": "DEFAULT_JOB_TIME",
    "max_time": "MAX_JOB_TIME",
    "default_memory": "DEFAULT_JOB_MEMORY",
    "max_memory": "MAX_JOB_MEMORY",
}
_READERS: Mapping[str, Callable[[str], float]] = {"time": parse_period, "memory": to_mebibytes}


def pool_job_limits(knobs: Knobs) -> JobLimits:
    """Return the limits of the jobs whose queue sets none."""
    texts = {key: knobs.text(knob) for key, knob in JOB_LIMIT_KNOBS.items()}
    return _read(texts, JobLimits(), lambda key, cause: knobs.error(JOB_LIMIT_KNOBS[key], cause))


def queue_job_limits(declarations: Declarations, name: str, pool: JobLimits) -> JobLimits:
    """Return a queue's limits: those that it sets, and otherwise the pool's."""
    entry = declarations.sections["queues"][name]
    return _read(entry, pool, lambda key, cause: declarations.error(("queues", name, key), cause))


def _read(
    texts: Mapping[str, Any], inherited: JobLimits, error: Callable[[str, str], NegotiatorError]
) -> JobLimits:
    def amount(bound: str, resource: str) -> int | None:
        if (text := texts.get(key := f"{bound}_{resource}")) is None:
            return None
        try:
            number = math.ceil(_READERS[resource](text))
        except NegotiatorError as problem:
            raise error(key, problem.cause) from None
        if not number:
            raise error(key, "it must be more than 0; leave it out for no limit")
        return number

    def limit(resource: str, usual: JobLimit) -> JobLimit:
        default, most = amount("default", resource), amount("max", resource) or usual.most
        if default and most and default > most:
            raise error(f"default_{resource}", f"it is more than the maximum {resource}")
        default = default or usual.default
        return JobLimit(default and min(default, most or default), most)

    return JobLimits(limit("time", inherited.time), limit("memory", inherited.memory))
