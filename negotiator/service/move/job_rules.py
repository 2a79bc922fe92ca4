"""The settings that hold jobs to their queues, and to the default and maximum time and memory."""

from collections.abc import Iterator

from negotiator.policy.policy import Policy
from negotiator.policy.site import JobLimit, JobLimits
from negotiator.pools.local.runfiles import HoldCode

_TIME, _MEMORY = "AllowedExecuteDuration", "MemoryLimit"

_EVERY_JOB = """\
# Jobs of other universes would run outside the slots, where no quota counts them.
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Universe
SUBMIT_REQUIREMENT_Universe = JobUniverse =?= 5
SUBMIT_REQUIREMENT_Universe_REASON = "this pool has only the vanilla and container universes"
SCHEDD_ALLOW_LATE_MATERIALIZE = false
IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) JobUniverse Queue ProjectName ConcurrencyLimits
# A job that asks for no memory reserves none.
JOB_DEFAULT_REQUESTMEMORY = 0
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Labels
JOB_TRANSFORM_Labels @=end
  EVALSET JobUniverse JobUniverse
  EVALSET Queue {queue}
  EVALSET ProjectName isString(ProjectName) ? ProjectName : undefined
@end
"""

#: A schedd would start any job of a submitter on what another was matched with. It never does so
#: for one that has other concurrency limits, so this gives it one for its queue and project.
_KEPT_APART = """\
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Limited
JOB_TRANSFORM_Limited @=end
  REQUIREMENTS {limited}
  EVALSET LimitsAreText isString(ConcurrencyLimits) || unparse(ConcurrencyLimits) == ""
  EVALSET ConcurrencyLimits join(",", ConcurrencyLimits, \\
    toLower(replaceAll("[^A-Za-z0-9]", join("_", "in", Queue, ProjectName), "_")))
@end
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Limited
SUBMIT_REQUIREMENT_Limited = !({limited}) || LimitsAreText
SUBMIT_REQUIREMENT_Limited_REASON = "this queue or project takes no concurrency_limits_expr"
"""

#: Enforced by the startd, since a user can edit the figures that the schedd has of a running job.
STARTD_LIMITS = f"""\
CGROUP_MEMORY_LIMIT_POLICY = none
PAST_TIME = (TARGET.{_TIME} > 0 && time() - JobStart > TARGET.{_TIME}) =?= true
PAST_MEMORY = (TARGET.{_MEMORY} > 0 && MY.MemoryUsage > TARGET.{_MEMORY}) =?= true
PREEMPT = $(PAST_TIME) || $(PAST_MEMORY)
WANT_SUSPEND = false
WANT_HOLD = $(PREEMPT)
WANT_HOLD_SUBCODE = $(PAST_TIME) ? {HoldCode.EXECUTE_DURATION_EXCEEDED:d} : \\
  {HoldCode.OUT_OF_RESOURCES:d}
WANT_HOLD_REASON = strcat("the job passed its limit on ", $(PAST_TIME) ? "time" : "memory")
"""


def job_settings(policy: Policy) -> str:
    """Return the schedd's settings that give each job its queue and its limits."""
    default = policy.default_queue
    text = _EVERY_JOB.format(queue=f'Queue ?: "{default.name}"' if default else "Queue")
    if limited := " || ".join(dict.fromkeys(_limited_by_label(policy))):
        text += _KEPT_APART.format(limited=limited)
    lines = []
    if policy.queues:
        names = ", ".join(queue.name for queue in policy.queues)
        known = f'isUndefined(Queue) || stringListMember(Queue, "{names}")'
        lines += _requirement("Queue", known, f"the queues of this pool are {names}")
    scopes = [("isUndefined(Queue)" if policy.queues else "true", "this pool", policy.job_limits)]
    scopes += [
        (f'Queue =?= "{queue.name}"', f"the queue {queue.name}", queue.job_limits)
        for queue in policy.queues
    ]
    for number, (covered, where, limits) in enumerate(scopes):
        lines += _limits(number, covered, where, limits)
    # Not just protected, since a job's own transform on eviction may change what is.
    fixed = [_TIME] if any(limits.time.most for *_, limits in scopes) else []
    if any(limits.memory.most for *_, limits in scopes):
        fixed += [_MEMORY, "RequestMemory"]
    if fixed:
        lines.append(f"IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) {' '.join(fixed)}")
    return text + "".join(f"{line}\n" for line in lines)


def _limited_by_label(policy: Policy) -> Iterator[str]:
    """Yield conditions, of which a job meets one if a limit counts it by queue or project."""
    for limit in policy.limits:
        labels = {"Queue": limit.queues, "ProjectName": limit.projects}
        if any(each.written and each.covers(None) for each in labels.values()):
            yield "true"
        elif limit.projects.written:
            yield "isString(ProjectName)"
        elif limit.queues.written:
            covered = filter(limit.queues.covers, (queue.name for queue in policy.queues))
            yield from (f'Queue =?= "{name}"' for name in covered)


def _limits(number: int, covered: str, where: str, limits: JobLimits) -> Iterator[str]:
    """Yield the transform and the requirements for the jobs that meet the condition `covered`."""
    if limits == JobLimits():
        return
    yield f"JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Limits{number}"
    yield f"JOB_TRANSFORM_Limits{number} @=end"
    yield f"  REQUIREMENTS {covered}"
    if limits.time != JobLimit():
        usual = limits.time.default or limits.time.most
        yield f"  EVALSET {_TIME} {_first_stated(_TIME, 'AllowedJobDuration', usual)}"
    if limits.memory != JobLimit():
        request = _first_stated("RequestMemory", limits.memory.default or 0)
        yield f"  EVALSET RequestMemory {request}"
        yield f"  EVALSET {_MEMORY} {_first_stated(_MEMORY, 'RequestMemory', limits.memory.most)}"
    yield "@end"
    if most := limits.time.most:
        within = f"!({covered}) || {_TIME} <= {most}"
        yield from _requirement(f"Time{number}", within, f"{where} allows at most {most} seconds")
    if most := limits.memory.most:
        within = f"!({covered}) || (RequestMemory <= {most} && {_MEMORY} <= {most})"
        yield from _requirement(f"Memory{number}", within, f"{where} allows at most {most} MiB")


def _first_stated(*choices: str | int | None) -> str:
    """Return the expression for the first attribute that is above 0, or else the last choice."""
    *names, last = choices
    tests = [f"({name} > 0) =?= true ? {name} : " for name in names]
    return "".join(tests) + ("undefined" if last is None else str(last))


def _requirement(name: str, condition: str, reason: str) -> list[str]:
    return [
        f"SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) {name}",
        f"SUBMIT_REQUIREMENT_{name} = {condition}",
        f'SUBMIT_REQUIREMENT_{name}_REASON = "{reason}"',
    ]
