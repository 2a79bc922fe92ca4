"""Jobs that had a reservation in the last cycle go before the smaller jobs that wait with them.

Fair share orders each cycle afresh, by usage. While hosts drain for a wide job, the usage of the
narrow jobs falls, and they would win the hosts back just before the wide job fits.
"""

from negotiator.accountant.ledger import ReservedJob
from negotiator.matchmaker.fairshare.turn import Turn
from negotiator.matchmaker.matching.preemption import preemption_is_possible
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr


def serve_reserved(exchange: CycleState) -> None:
    """Start each such job, or renew its reservation. It is outside the shares, as leftovers are."""
    inputs = exchange.inputs
    if not (inputs.ledger.reserved and _applies(exchange)):
        return
    waiting = {
        ReservedJob(submitter.name, pending.request.jobs[0]): (submitter, pending)
        for submitter in inputs.submitters
        for pending in submitter.backlog()
    }
    smallest = min((pending.weight for _, pending in waiting.values()), default=0)
    for submitter, pending in (waiting[each] for each in inputs.ledger.reserved if each in waiting):
        if pending.weight > smallest and not _yields_to_its_own(submitter, pending):
            turn = Turn(exchange, submitter, SubmitterLimit(), submitter.group, may_preempt=False)
            if turn.match(pending):
                exchange.record.jobs_considered += 1
                exchange.record.note_turn(submitter)


def reserved_now(exchange: CycleState) -> tuple[ReservedJob, ...]:
    bookings = exchange.reservations.close() if exchange.reservations and _applies(exchange) else ()
    return tuple(ReservedJob(booking.submitter.name, booking.job) for booking in bookings)


def _applies(exchange: CycleState) -> bool:
    """A job that may preempt needs its ordinary turn, which a reservation would take from it."""
    policy, slots = exchange.policy, exchange.inputs.pool_slots.occupied_within_reach
    return bool(
        exchange.reservations
        and policy.rules.fill_idle
        and not preemption_is_possible(policy, slots)
    )


def _yields_to_its_own(submitter: SubmitterState, pending: PendingRequest) -> bool:
    first: float = next(submitter.backlog()).request.ad.number(attr.JOB_PRIO, 0)
    own: float = pending.request.ad.number(attr.JOB_PRIO, 0)
    return first > own
