"""What a cycle asks of the room that is kept for blocked jobs, however that room was chosen.

A job for which room is kept also keeps its room under every cap. Otherwise the jobs that jump ahead
could fill one, and it would lose its place in the next cycle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge
from negotiator.matchmaker.outcome import Grant, Obstacle, Reason, Reservation
from negotiator.matchmaker.placement.layouts import LayoutProblem
from negotiator.matchmaker.placement.solver.problem import Amounts, NodeResources
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.claims import Claim
from negotiator.model.figures import shown
from negotiator.model.jobs import JobId
from negotiator.model.text import readable_duration


class Holder(NamedTuple):
    """A job for which room is kept, and what it will count for."""

    job: JobId
    charge: Charge


class Reservations(ABC):
    """The room that one cycle keeps. It is false while no match could be refused for it."""

    #: Whether room that is kept may move to other nodes, to make way for a job.
    can_move = True

    def __init__(self, caps: Caps, now: float) -> None:
        self._caps, self._now = caps, now
        #: By the key of a cap, what is kept under it, and for whom first.
        self._under: dict[Hashable, tuple[float, Holder]] = {}

    # How a cycle tells of the jobs that could not start. Each kind listens to one of the two.

    def note_blocked(self, submitter: SubmitterState, pending: PendingRequest) -> None:  # noqa: B027
        """Take note of any request whose next job found no slots."""

    def hold(  # noqa: B027
        self, submitter: SubmitterState, pending: PendingRequest, problem: LayoutProblem, jobs: int
    ) -> None:
        """Take note that so many jobs of a request are due by their share, and do not fit."""

    def lets_wide_jobs_go_first(self) -> bool:
        """Return whether a job may be found blocked before its ordinary turn."""
        return True

    def release_started(self) -> bool:
        """Let go of the room of jobs that have since started, and return whether any did."""
        return False

    def newly_closed(self) -> list[str]:
        """Return the slots of which, since the last call, all is kept from every other job."""
        return []

    # What a match is tested against.

    @property
    def are_under_caps(self) -> bool:
        """Whether any room is kept under a cap."""
        return bool(self._under)

    @abstractmethod
    def leave_no_room(self, pending: PendingRequest, cores: float) -> bool:
        """Return whether a job of this size would be refused wherever it ran."""

    @abstractmethod
    def safe_room(self, pending: PendingRequest) -> Sequence[NodeResources] | None:
        """Return the room that a job may surely have, if any is kept."""

    @abstractmethod
    def room_for(self, pending: PendingRequest) -> Callable[[int], Amounts]:
        """Return `safe_room` as a function of the node, for a caller that asks of few."""

    @abstractmethod
    def is_clear(self, submitter: SubmitterState, grants: Sequence[Grant], limits: str) -> bool:
        """Return True if it is plain, without its charge, that nothing is against a match."""

    @abstractmethod
    def make_way_for(self, charge: Charge, grants: Sequence[Grant]) -> bool:
        """Return whether a job may start now."""

    # What is told of it.

    @abstractmethod
    def objections(self, charge: Charge, grants: Sequence[Grant]) -> list[Reason]:
        """Return why `make_way_for` would refuse the job, and change nothing."""

    @abstractmethod
    def held_by(self, pending: PendingRequest) -> Reason | None:
        """Return the news that room is kept for the request's next job, if it is."""

    @abstractmethod
    def awaited_claims(self) -> list[Claim]:
        """Return the claims whose room is waited for."""

    def idle_weights(self) -> dict[str, float]:
        """Return by submitter the weight of the cores that stand idle because of its share."""
        return {}

    @abstractmethod
    def close(self) -> list[Reservation]:
        """Return the room that is kept for each job, once all matches are made."""

    def _keep_under(self, caps: Iterable[Cap], holder: Holder) -> None:
        for cap in caps:
            kept, first = self._under.get(cap.key, (0.0, holder))
            self._under[cap.key] = kept + cap.wanted, first

    def _kept_under(self, cap: Cap) -> float:
        return self._under[cap.key][0] if cap.key in self._under else 0.0

    def _is_full(self, cap: Cap) -> bool:
        return cap.is_exceeded(reserved=self._kept_under(cap))

    def _against_caps(self, charge: Charge) -> Iterator[Reason]:
        """Yield each cap under which a match would take room that is kept."""
        for cap in self._caps.on(charge) if self._under else ():
            if cap.key in self._under and self._is_full(cap):
                kept, (job, own) = self._under[cap.key]
                message = f"{shown(kept)} of what {cap.name} has left is reserved for job {job}"
                figures = cap.used + kept, cap.wanted, cap.allowed
                yield Reason(
                    Obstacle.RESERVATION, f"{message} of {own.submitter.name}", str(job), *figures
                )

    def _when(self, start: float | None) -> str:
        if start is None:
            return "which starts when enough jobs with no time limit have ended"
        return f"which is expected to start in {readable_duration(start - self._now)}"
