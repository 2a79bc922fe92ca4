"""Jobs that had a reservation in the last cycle go before the smaller jobs that wait with them.

Fair share orders each cycle afresh, by usage. While hosts drain for a wide job, the usage of the
narrow jobs falls, and they would win the hosts back just before the wide job fits.
"""

from negotiator.accountant.ledger import ReservedJob
from negotiator.matchmaker.backfill.held_room import HeldRoom
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr


def start_reserved_jobs(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    """Start each such job, or renew its reservation, whatever its submitter's share."""
    if not (inputs.ledger.reserved and services.checks.reservations and _go_first(inputs)):
        return
    waiting = {
        ReservedJob(submitter.name, pending.request.jobs[0]): (submitter, pending)
        for submitter in inputs.submitters
        for pending in submitter.backlog()
    }
    smallest = min((pending.weight for _, pending in waiting.values()), default=0)
    for submitter, pending in (waiting[job] for job in inputs.ledger.reserved if job in waiting):
        if pending.weight > smallest and not _has_more_urgent_job(submitter, pending):
            services.turns.outside_shares(submitter).match_one(pending)


def jobs_to_remember(inputs: CycleInputs, services: Services) -> tuple[ReservedJob, ...]:
    """Return the jobs with reservations or held room that the next cycle should know of."""
    held = services.checks.reservations
    made = held.close() if held and (isinstance(held, HeldRoom) or _go_first(inputs)) else ()
    return tuple(ReservedJob(each.submitter.name, each.job) for each in made)


def _go_first(inputs: CycleInputs) -> bool:
    """Return whether reserved jobs go first. One that may preempt needs its ordinary turn."""
    policy = inputs.policy
    if not policy.backfill.reservations:
        return False
    return policy.rules.reserved_first and not preemption.is_possible(
        policy, inputs.slots.preemptable
    )


def _has_more_urgent_job(submitter: SubmitterState, pending: PendingRequest) -> bool:
    first: float = next(submitter.backlog()).request.ad.number(attr.JOB_PRIO, 0)
    own: float = pending.request.ad.number(attr.JOB_PRIO, 0)
    return first > own
