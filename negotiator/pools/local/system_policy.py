"""What the site's `SYSTEM_PERIODIC_*` expressions and `MAX_JOBS_*` caps make of jobs."""

from collections.abc import Mapping, Sequence

from negotiator.config.schedd_knobs import QUEUE_CAPS, SystemPeriodic
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.unparse import unparse
from negotiator.expr.values import is_true
from negotiator.model.jobs import JobStatus
from negotiator.pools.local import lifecycle
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runfiles import Hold, HoldCode

_APPLIES_TO = {
    "HOLD": (JobStatus.IDLE, JobStatus.RUNNING),
    "RELEASE": (JobStatus.HELD,),
    "REMOVE": (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD),
    "VACATE": (JobStatus.RUNNING,),
}


def review(job: Job, ad: ClassAd, policy: Sequence[SystemPeriodic], now: float) -> JobChange | None:
    """Apply the first of the expressions that is true of a job. `ad` has its usage so far.

    As in HTCondor, none releases a job that someone held by hand.
    """
    by_hand = ad.number("holdreasoncode") == HoldCode.USER_REQUEST
    for each in policy:
        if job.status in _APPLIES_TO[each.action] and not (by_hand and each.action == "RELEASE"):
            evaluator = Evaluator(now)
            if is_true(evaluator.evaluate(each.condition, ad)):
                return _acted_on(job, each.action, _why(each, ad, evaluator), now)
    return None


def _why(fired: SystemPeriodic, ad: ClassAd, evaluator: Evaluator) -> Hold:
    reason = fired.reason and evaluator.evaluate(fired.reason, ad)
    subcode = fired.subcode and evaluator.evaluate(fired.subcode, ad)
    if not (isinstance(reason, str) and reason):
        text = unparse(fired.condition, old=True)
        reason = f"The system macro {fired.knob} expression '{text}' evaluated to TRUE"
    return Hold(reason, HoldCode.SYSTEM_POLICY, subcode if type(subcode) is int else 0)


def _acted_on(job: Job, action: str, why: Hold, now: float) -> JobChange:
    match action:
        case "HOLD":
            return lifecycle.hold(job, why, now)
        case "RELEASE":
            return lifecycle.release(job, why.reason, now)
        case "REMOVE":
            return lifecycle.remove(job, why.reason, now)
    return lifecycle.vacate(job, now)


def require_room(queue: JobQueue, new: Sequence[Job], caps: Mapping[str, int]) -> None:
    """Refuse one user's submission, if it would pass a cap on the number of jobs."""
    if caps.keys().isdisjoint(QUEUE_CAPS):
        return
    clusters, uid = list(map(queue.jobs_in, queue.cluster_ids())), new[0].cluster.uid
    own = [jobs for jobs in clusters if next(iter(jobs)).cluster.uid == uid]
    present = {"in one submission": [], "of yours in the queue": own, "in the queue": clusters}
    for knob, (which, counted) in zip(QUEUE_CAPS, present.items(), strict=True):
        if (total := len(new) + sum(map(len, counted))) > caps.get(knob, total):
            cause = f"that would make {total:,} jobs {which}, and {knob} is {caps[knob]:,}"
            raise NegotiatorError(cause)
