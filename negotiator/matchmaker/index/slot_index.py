"""The market itself: slots are sorted into sections, and a search merges what those find."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from heapq import merge

from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.index.ranking import RankedCandidates
from negotiator.matchmaker.index.slot_tables import (
    ClaimedSlots,
    FallbackSlots,
    Found,
    FreeSlots,
    PartitionableSlots,
)
from negotiator.matchmaker.matching.matcher import MatchCost, Matcher, MatchRequest, Offer
from negotiator.model.references import hides_scopes
from negotiator.model.slots import Slot

#: Columns remember the text that rows once had, so after this many changes a row they start anew.
_CHANGES_PER_ROW = 16
#: Every name that a job has read stays as a column, so they also start anew past this many.
_MOST_COLUMNS = 256


class ColumnCandidates:
    def __init__(self, found: Found) -> None:
        self._lots, self._judged = found

    def terms(self) -> Collection[MatchCost]:
        judged = {offer.terms for offer in self._judged}
        return judged.union(*[candidates.terms() for candidates in self._lots])

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        """Once some terms are refused, all that are still to come are asked about together."""
        streams = [RankedCandidates(candidates) for candidates in self._lots]
        sources: list[Iterable[Offer]] = [*streams]
        if self._judged:
            sources.append(sorted(self._judged, key=_merit, reverse=True))
        refused: set[MatchCost] = set()

        def admits(terms: MatchCost) -> bool:
            if terms in refused or not admit(terms):
                refused.add(terms)
                return False
            return True

        for offer in sources[0] if len(sources) == 1 else merge(*sources, key=_merit, reverse=True):
            if offer.terms in refused:
                continue
            if admits(offer.terms):
                yield offer
            else:
                for stream in streams:
                    stream.keep_only(admits)


def _merit(offer: Offer) -> tuple[tuple[float, ...], int]:
    return offer.rank, -offer.row


class ColumnMarket:
    """Answers as if every request were put to `Matcher.offer` for every slot."""

    def __init__(self, slots: Sequence[Slot], matcher: Matcher, cache: Cache | None = None) -> None:
        self._slots = slots
        self._matcher = matcher
        self._cache = cache or Cache()
        self._hall: _Hall | None = None

    def search(self, request: MatchRequest) -> ColumnCandidates:
        found = Found([], [])
        for section in (self._hall or self._open()).sections:
            if not request.rank_only or isinstance(section, ClaimedSlots | FallbackSlots):
                section.search(request, found)
        return ColumnCandidates(found)

    def replace(self, row: int, slot: Slot | None) -> None:
        (self._hall or self._open()).replace(row, slot)

    def _open(self) -> "_Hall":
        hall = self._cache.kept
        if not (isinstance(hall, _Hall) and hall.reopen(self._slots, self._matcher)):
            hall = self._cache.kept = _Hall(self._slots, self._matcher)
        self._hall = hall
        return hall


class _Hall:
    """The sections of a market, which the next cycle can take over if little has changed."""

    def __init__(self, slots: Sequence[Slot], matcher: Matcher) -> None:
        self._slots = list(slots)
        self._policy = matcher.policy
        self._kinds = [_kind(slot, matcher) for slot in slots]
        self._changes = 0
        positions: dict[tuple[type[FreeSlots], Hashable], list[int]] = {}
        self._rows = []
        for position, kind in enumerate(self._kinds):
            members = positions.setdefault(kind, [])
            self._rows.append(len(members))
            members.append(position)
        self._sections = {
            kind: kind[0]([slots[position] for position in members], members, matcher)
            for kind, members in positions.items()
        }
        self.sections = list(self._sections.values())

    def replace(self, position: int, slot: Slot | None) -> None:
        self._sections[self._kinds[position]].replace(self._rows[position], slot)
        if slot is not None:
            self._slots[position] = slot
            self._changes += 1

    def reopen(self, slots: Sequence[Slot], matcher: Matcher) -> bool:
        """Take on the slots of another cycle, if they can stand in the same sections."""
        if (
            matcher.policy is not self._policy
            or len(slots) != len(self._slots)
            or self._changes > _CHANGES_PER_ROW * len(slots)
            or any(isinstance(section, ClaimedSlots) for section in self.sections)
            or any(section.column_count > _MOST_COLUMNS for section in self.sections)
        ):
            return False
        changed = [n for n, slot in enumerate(slots) if slot is not self._slots[n]]
        if len(changed) > 8 + len(slots) // 4:
            return False
        if any(_kind(slots[position], matcher) != self._kinds[position] for position in changed):
            return False
        for section in self.sections:
            section.reopen(matcher)
        for position in changed:
            self.replace(position, slots[position])
        return True


def _kind(slot: Slot, matcher: Matcher) -> tuple[type[FreeSlots], Hashable]:
    occupied, carved = matcher.occupant(slot) is not None, matcher.carves(slot)
    if hides_scopes(slot.ad.attributes) or (carved and (occupied or not slot.resources)):
        return FallbackSlots, None
    if carved:
        return PartitionableSlots, (
            slot.resources,
            slot.consumption_policy,
            matcher.assigns_devices(slot),
        )
    return (ClaimedSlots if occupied else FreeSlots), None
