"""Holding a job to the site's default and maximum time and memory."""

import math

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.jobs import time_limit
from negotiator.model.layouts import layouts_of
from negotiator.model.text import duration
from negotiator.policy.policy import Policy
from negotiator.policy.site import JobLimit, JobLimits
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.requirements import RequirementOptions
from negotiator.submit.submission import Texts

#: The site's maximum when the job was queued, in MiB. It binds whatever `MemoryLimit` comes to.
MAX_MEMORY = "SiteMaxMemory"
_REQUEST, _LIMIT = "RequestMemory", "MemoryLimit"
#: In lower case, the attributes from which a job's limits follow.
LIMITED_BY = frozenset(
    {attr.TIME_LIMIT, attr.JOB_DURATION, attr.QUEUE, attr.LAYOUTS}
    | {_REQUEST.lower(), _LIMIT.lower(), LITERAL_COMMAND.lower()}
)


def limits_in(queue: str | None, policy: Policy) -> JobLimits:
    """Return the limits of a queue's jobs, or the pool's if there is no such queue."""
    found = next((each for each in policy.queues if each.name == queue), policy.default_queue)
    return found.job_limits if found else policy.job_limits


def has_job_limits(policy: Policy) -> bool:
    """Return whether the pool or any of its queues sets a default or a maximum."""
    return {policy.job_limits, *(each.job_limits for each in policy.queues)} != {JobLimits()}


def has_computed_limits(job: ClassAd) -> bool:
    """Return whether a job's time or memory is an expression, which may differ in a like job."""
    own = map(job.attributes.get, (attr.TIME_LIMIT, attr.JOB_DURATION, _REQUEST.lower()))
    return any(each and each.literal() is None for each in own)


def limiting_attributes(job: ClassAd, policy: Policy) -> Texts:
    """Return what gives a job its defaults and keeps it within the maxima, or refuse the job."""
    limits = limits_in(job.string(attr.QUEUE), policy)
    return limited_time(job, limits.time) | limited_memory(job, limits.memory)


def limited_time(job: ClassAd, limit: JobLimit) -> Texts:
    """Return the attributes that hold a job to a limit on time. Without a default, the maximum is.

    Under a maximum an expression is replaced by its present value, since it might grow later.
    """
    asked = time_limit(job)
    if asked and limit.most and asked > limit.most:
        raise _too_much(job, f"{duration(min(asked, 1e15))} of time", duration(limit.most))
    seconds = asked or limit.default or limit.most
    own = (job.attributes.get(name) for name in (attr.TIME_LIMIT, attr.JOB_DURATION))
    is_plain = any(each and each.literal() == seconds for each in own)
    if not seconds or is_plain or (asked and not limit.most):
        return {}
    return {attr.spelling(attr.TIME_LIMIT): repr(seconds)}


def limited_memory(job: ClassAd, limit: JobLimit) -> Texts:
    """Return the attributes that hold a job to a limit on memory."""
    most = limit.most or math.inf
    texts = {MAX_MEMORY: str(most)} if limit.most else {}
    if not _asks_for_memory(job):
        if limit.default:
            return texts | {_REQUEST: str(limit.default), _LIMIT: _REQUEST}
        return texts | {_REQUEST: str(most)} if job.number(_REQUEST, 0) > most else texts
    asked = max(job.number(_REQUEST, 0), job.number(_LIMIT, 0), _memory_in_parts(job))
    if asked > most:
        raise _too_much(job, f"{asked:,.0f} MiB of memory", f"{most:,} MiB")
    request = job.attributes.get(_REQUEST.lower())
    if limit.most and request and request.literal() is None:
        texts[_REQUEST] = f"min({{{request.text}, {most}}})"
    return texts


def _asks_for_memory(job: ClassAd) -> bool:
    """Return whether the job has another request than one that says nothing of memory gets."""
    unasked = 0 if job.flag(LITERAL_COMMAND) else RequirementOptions().default_memory
    request = job.attributes.get(_REQUEST.lower())
    is_stated = request is not None and request.literal() not in (0, unasked)
    return is_stated or _LIMIT in job or _memory_in_parts(job) > 0


def _memory_in_parts(job: ClassAd) -> int:
    amounts = (layout.least().items() for layout in layouts_of(job))
    sums = (sum(n for name, n in each if name.lower() == attr.MEMORY) for each in amounts)
    return max(sums, default=0)


def _too_much(job: ClassAd, asked: str, most: str) -> NegotiatorError:
    where = f"the queue {queue}" if (queue := job.string(attr.QUEUE)) else "this pool"
    return NegotiatorError(f"the job asks for {asked}, and {where} allows at most {most}")
