"""Jobs that no slot would have, whatever their own `Requirements`, as when the pool is full."""

from collections import Counter
from collections.abc import Hashable

from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.families.proofs import Member, willing
from negotiator.matchmaker.index.slot_index import SlotIndex
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: Asking costs a search, so it waits until so many of a submitter's jobs have drawn no offer.
WORTH_ASKING = 8


class NoTakers:
    """Remembers what the slots say to jobs that would accept any. It holds until one changes."""

    def __init__(self, membership: Membership, slots: SlotIndex) -> None:
        self._membership, self._slots = membership, slots
        self._failures: Counter[SubmitterState] = Counter()
        #: By family and audience, the least such job that drew no offer, and those that drew some.
        self._refused: dict[Hashable, Member] = {}
        self._taken: set[Hashable] = set()

    def covers(self, submitter: SubmitterState, pending: PendingRequest) -> bool:
        """Return whether it is known that a job of one part would draw no offer."""
        membership = self._membership
        if not (self._refused and (member := membership.families.of_willing(pending.request))):
            return False
        refused = self._refused.get((member.family, membership.audience(submitter)))
        return refused is not None and member.asks_at_least(refused)

    def note(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> None:
        """Note that a job drew no offer, and perhaps find out whether the slots refuse its like."""
        membership = self._membership
        self._failures[submitter] += 1
        if self._failures[submitter] < WORTH_ASKING or not membership:
            return
        if (member := membership.families.of_willing(pending.request)) is None:
            return
        if (key := (member.family, membership.audience(submitter))) in self._taken:
            return
        if self._slots.search(request.with_ad(willing(request.ad))).costs():
            self._taken.add(key)
        else:
            self._refused[key] = member
