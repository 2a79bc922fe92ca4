"""Questions about room, which a yes for a somewhat larger job of the family also answers."""

from collections.abc import Callable, Hashable

from negotiator.expr import ClassAd
from negotiator.expr.values import INT_MAX
from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.families.proofs import Member
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: Sizes are rounded up to so many binary digits, which adds at most an eighth.
_DIGITS = 4


class AmpleRoom:
    """Remembers the largest job that has had room. It holds until a slot or held room changes."""

    def __init__(self, membership: Membership) -> None:
        self._membership = membership
        #: By question, family and audience.
        self._largest: dict[Hashable, Member] = {}
        #: Those for which rounding up has lost the room.
        self._tight: set[Hashable] = set()

    def holds(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        question: Hashable,
        has_room: Callable[[ClassAd], bool],
    ) -> bool:
        """Return `has_room` of a job. `question` is all else that the answer depends on."""
        job, membership = pending.request.ad, self._membership
        if (member := membership.of(pending)) is None:
            return has_room(job)
        key = question, member.family, membership.audience(submitter)
        if largest := self._largest.get(key):
            if largest.asks_at_least(member):
                return True
            if key not in self._tight:
                larger, place = membership.families.resized(job, _rounded_up)
                if place and place.asks_at_least(member) and has_room(larger):
                    self._largest[key] = place
                    return True
                self._tight.add(key)
        if answer := has_room(job):
            self._largest[key] = member
        return answer


def _rounded_up(size: int) -> int:
    dropped = max(0, size.bit_length() - _DIGITS)
    return min(-(-size >> dropped) << dropped, INT_MAX)
