"""What a match must pass once a slot would take the job: the caps, fairness, and reservations."""

from collections.abc import Iterable, Sequence

from negotiator.groups.tree import Group
from negotiator.matchmaker.backfill.reservations import Reservations
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import charge_for, least_charge
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.matching.preemption import Fairness
from negotiator.matchmaker.outcome import Grant, Obstacle
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class MatchChecks:
    """The checks on a match, in three parts that a search can make at different times."""

    def __init__(
        self,
        caps: Caps,
        fairness: Fairness,
        reservations: Reservations | None,
        at_quota: set[Group],
    ) -> None:
        """A group is added to `at_quota` when a quota stops a match of one of its submitters."""
        self.caps, self.fairness = caps, fairness
        #: None if no room is ever kept, and false while none is.
        self.reservations = reservations
        self._at_quota = at_quota

    def admit_cost(self, submitter: SubmitterState, cost: MatchCost) -> bool:
        """Return whether a match of this cost is fair, and within the caps on weight."""
        if cost.preemption and not self.fairness.allows(submitter, cost):
            return False
        return self._is_within(self.caps.hard_on_weight(submitter, cost), submitter)

    def would_admit_cost(self, submitter: SubmitterState, cost: MatchCost) -> bool:
        """Return what `admit_cost` would for a free slot, and note no group as at its quota."""
        return not any(map(Cap.is_exceeded, self.caps.hard_on_weight(submitter, cost)))

    @property
    def refuse_larger_jobs(self) -> bool:
        """Whether `admit_grants` refuses a slot to all that are larger and longer than one job."""
        reservations = self.reservations
        return not self.caps.count_resources and not (reservations and reservations.can_move)

    @property
    def tell_submitters_apart(self) -> bool:
        """Whether `admit_grants` may refuse one submitter's job, and admit the like of another."""
        reservations = self.reservations
        return self.caps.count_resources or bool(reservations and reservations.are_under_caps)

    def admit_limits(self, submitter: SubmitterState, limits: str) -> bool:
        """Return whether a job's concurrency limits have room for it."""
        return not limits or self._is_within(self.caps.on_concurrency(limits), submitter)

    def admit_grants(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        grants: Sequence[Grant],
        limits: str,
    ) -> bool:
        """Return whether the grants are within the caps on resources, and spoil no reservation."""
        reservations = self.reservations
        if not self.caps.count_resources and (
            not reservations or reservations.is_clear(submitter, grants, limits)
        ):
            return True
        charge = charge_for(grants, submitter, pending, limits)
        return self._is_within(self.caps.on_resources(charge), submitter) and (
            reservations is None or reservations.make_way_for(charge, grants)
        )

    def bar_free_slots(self, submitter: SubmitterState, pending: PendingRequest) -> bool:
        """Return whether `admit_grants` would refuse the job any free slot."""
        least = least_charge(submitter, pending, pending.concurrency_limits or "")
        return any(map(Cap.is_exceeded, self.caps.on_resources(least))) or bool(
            self.reservations and self.reservations.leave_no_room(pending, least.cores)
        )

    def _is_within(self, caps: Iterable[Cap], submitter: SubmitterState) -> bool:
        for cap in caps:
            if cap.is_exceeded():
                if cap.kind is Obstacle.GROUP_QUOTA:
                    self._at_quota.add(submitter.group)
                return False
        return True
