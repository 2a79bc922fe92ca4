"""Which version of each slot and submitter ad a cycle may have seen, and what it then decided.

An ad that differs between the readings has several versions. The times at which the collector
heard them rule some out. Of the slots' versions, only those combinations count that fit what the
negotiator says of the cycle: its number of slots, of matches, and whom it charges for which slot.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, pairwise
from math import inf
from operator import itemgetter
from typing import NamedTuple

from negotiator.accountant.claim_totals import claims_by_submitter, is_visible
from negotiator.analysis.shadow.choices import combinations
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.htcondor.negotiator import CycleStatistics
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.claims import claims_on
from negotiator.model.drained import parent_name
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.readings import DATING
from negotiator.pools.htcondor.watch import WatchedCycle

_MOST_COMBINATIONS = 2048

#: By submitter and schedd. None stands for no ad.
_Advertised = dict[tuple[str, str], ClassAd | None]


class RealMatch(NamedTuple):
    """A match that HTCondor's negotiator made."""

    submitter: str
    slot: str
    #: Who lost the slot, if anyone did.
    victim: str | None


class SlotsSeen(NamedTuple):
    """Slots that a cycle may have seen, and the matches that it made if it did."""

    slots: Sequence[Slot]
    matches: Sequence[RealMatch]


def _span(ads: Sequence[ClassAd | None], cycle: CycleStatistics) -> range:
    """Return the readings from the earliest to the latest version that the cycle may have seen."""
    first, last = 0, len(ads) - 1
    for index, (earlier, ad) in enumerate(pairwise(ads), start=1):
        heard = number(ad, "lastheardfrom") if ad else 0
        if 0 < heard < cycle.start:
            first = index
        elif heard > cycle.read and _updates_between(earlier, ad) == 1:
            last = max(first, index - 1)
            break
    return range(first, last + 1)


def _candidates(
    ads: Sequence[ClassAd | None], content: Callable[[ClassAd], Hashable], span: range
) -> list[int]:
    """Return one reading of the span for each content that an ad has there."""
    if len(span) == 1:
        return [span.start]
    distinct: dict[Hashable, int] = {}
    for index in span:
        distinct.setdefault((ad := ads[index]) and content(ad), index)
    return list(distinct.values())


def _updates_between(earlier: ClassAd | None, later: ClassAd | None) -> float:
    """Return how many updates led to `later`. A new ad, or a restarted daemon's, counts from 0."""
    start, end = (number(ad, "updatesequencenumber") if ad else 0 for ad in (earlier, later))
    return end - start if start <= end else end


class SubmitterVersions:
    """The submitter ads that a cycle may have seen."""

    def __init__(self, cycle: WatchedCycle) -> None:
        self._has_groups = bool(cycle.configuration.policy.groups)
        readings = cycle.around_start
        keys = dict.fromkeys(key for reading in reversed(readings) for key in reading.submitters)
        self._places = {key: place for place, key in enumerate(keys)}
        #: Whether it may have seen a version that no reading has.
        self.has_gaps = False
        first: defaultdict[str, _Advertised] = defaultdict(dict)
        updates = []
        for key in keys:
            ads = [reading.submitters.get(key) for reading in readings]
            span = _span(ads, cycle.statistics)
            earliest, *later = _candidates(ads, self._content, span)
            first[key[1]][key] = ads[earliest]
            for index in later:
                heard = number(ad, "lastheardfrom") if (ad := ads[index]) else inf
                updates.append((index, heard, key, ad))
            self.has_gaps |= any(_updates_between(ads[i], ads[j]) > 1 for i, j in pairwise(span))
        # A schedd sends all its submitters' ads in one go, in the order of their names.
        steps = {schedd: [ads] for schedd, ads in first.items()}
        for _, _, key, ad in sorted(updates, key=itemgetter(0, 1, 2)):
            steps[key[1]].append(steps[key[1]][-1] | {key: ad})
        #: For each schedd, how its ads may have stood.
        self.choices = list(steps.values())

    def in_order(self, chosen: Iterable[_Advertised]) -> list[ClassAd]:
        """Return the ads of one choice for each schedd, in the collector's order."""
        placed = {self._places[key]: ad for ads in chosen for key, ad in ads.items() if ad}
        return [placed[place] for place in sorted(placed)]

    def _content(self, ad: ClassAd) -> Hashable:
        """Return what a cycle makes of the counts. A job that starts leaves the demand as it is."""
        idle, jobs = number(ad, "idlejobs"), number(ad, "idlejobs") + number(ad, "runningjobs")
        weight = number(ad, "weightedidlejobs") + number(ad, "weightedrunningjobs")
        demand = (jobs, weight) if self._has_groups else ()
        return (idle > 0, ad.flag("skipmatchmaking"), demand) if jobs else None


class SlotVersions:
    """The sets of slots that a cycle may have seen."""

    def __init__(self, cycle: WatchedCycle) -> None:
        self._cycle, self._asked = cycle, cycle.charged
        self._charged: defaultdict[str, list[str]] = defaultdict(list)
        for submitter, listed in self._asked.items():
            for name in listed:
                self._charged[name].append(submitter)
        names = dict.fromkeys(name for reading in cycle.around_start for name in reading.slots)
        self._history = {
            name: [each.slots.get(name) for each in cycle.around_start] for name in names
        }
        versions = {name: self._versions(slots) for name, slots in self._history.items()}
        self._claimed = self._claimed_among(filter(None, chain(*versions.values())))
        seen = {
            slot.name: parent_name(slot)
            for slot in self._claimed
            if slot.name in self._charged or slot.holder not in self._asked
        }
        #: By partitionable slot, how many of its children the cycle saw claimed.
        self._children = Counter(seen.values())
        self._choices = {name: self._fitting(name, each) for name, each in versions.items()}

    def _versions(self, slots: Sequence[Slot | None]) -> list[Slot | None]:
        ads = [slot.ad if slot else None for slot in slots]
        span = _span(ads, self._cycle.statistics)
        return [slots[index] for index in _candidates(ads, _slot_content, span)]

    def _claimed_among(self, slots: Iterable[Slot]) -> set[Slot]:
        """Return the slots for whose claims a cycle charges."""
        cycle = self._cycle
        claims = claims_on(slots)
        totals = claims_by_submitter(claims, cycle.configuration.policy, cycle.statistics.start)
        return {held.claim.slots[0] for each in totals.values() for held in each.live}

    def _fitting(self, name: str, versions: Sequence[Slot | None]) -> list[Slot | None]:
        """Return the versions of a slot that agree with whom the negotiator charges for it."""
        if name not in self._charged:
            return [
                slot
                for slot in versions
                if not (slot and slot in self._claimed and slot.holder in self._asked)
            ]
        present = list(filter(None, versions))
        # A partitionable slot with a child that the cycle never saw shows what the cycle did.
        seen = self._children[name]
        later = (slot for slot in present[1:] if number(slot.ad, attr.NUM_DYNAMIC_SLOTS) <= seen)
        return [*present[:1], *later]

    def possible(self, most: int) -> tuple[list[SlotsSeen], bool]:
        """Return the sets that fit, or one more than `most`, and whether every set was tried."""
        statistics, choices = self._cycle.statistics, self._choices
        if not (all(choices.values()) and self._charged.keys() <= choices.keys()):
            return [], True
        fixed = {name: each[0] for name, each in choices.items() if len(each) == 1}
        moved = [name for name in choices if name not in fixed]
        policy, evaluator = self._cycle.configuration.policy, Evaluator(statistics.start)

        def visible(slots: Iterable[Slot | None]) -> int:
            return sum(is_visible(slot, policy, evaluator) for slot in slots if slot)

        # If no slot came or went, another total is down to the policy, and no fault of a reading.
        count_moved = any(None in each for each in self._history.values())
        slots_left = statistics.total_slots - visible(fixed.values())
        matches = self._matches(fixed.values())
        ways, complete = combinations([choices[name] for name in moved], _MOST_COMBINATIONS)
        fitting = []
        for way in ways:
            more = self._matches(way)
            if len(matches) + len(more) == statistics.matches and (
                not count_moved or visible(way) == slots_left
            ):
                fitting.append((dict(zip(moved, way, strict=True)), matches + more))
        return [
            SlotsSeen(list(filter(None, (chosen.get(n) or fixed.get(n) for n in choices))), made)
            for chosen, made in fitting[: most + 1]
        ], complete

    def _matches(self, slots: Iterable[Slot | None]) -> list[RealMatch]:
        """Return the charges for these slots that their ads do not explain."""
        return [
            RealMatch(submitter, slot.name, slot.holder if slot.claimed else None)
            for slot in filter(None, slots)
            for submitter in self._charged.get(slot.name, ())
            if not (slot.claimed and slot.holder == submitter)
            and string(slot.ad, attr.STATE) != "Matched"
        ]

    def has_gaps(self, matches: Iterable[RealMatch]) -> bool:
        """Return whether a matched slot may have had room in a version that no reading has.

        That is so if a claim on it, or on a slot carved from it, was ending. A slot that its holder
        has claimed anew may have been matched too, though the charge for it is the same.
        """
        matched, first = {match.slot for match in matches}, self._cycle.around_start[0].slots
        children = Counter(map(parent_name, first.values()))
        for name, slot in first.items():
            if name in matched and slot.partitionable:
                moving = slot.ad.number(attr.NUM_DYNAMIC_SLOTS, children[name]) != children[name]
            elif name in matched:
                moving = slot.claimed and self._changed_hands(name)
            elif matched and parent_name(slot) is None and slot.claimed:
                moving = self._is_claimed_anew(name)
            else:
                is_child = parent_name(slot) in matched
                moving = is_child and (not slot.claimed or self._changed_hands(name))
            if moving:
                return True
        return False

    def _changed_hands(self, name: str) -> bool:
        holders = {slot.holder if slot and slot.claimed else None for slot in self._history[name]}
        return len(holders) > 1 or self._is_claimed_anew(name)

    def _is_claimed_anew(self, name: str) -> bool:
        claimed = (slot for slot in self._history[name] if slot and slot.claimed)
        return len({number(slot.ad, attr.ENTERED_STATE) for slot in claimed}) > 1


def _slot_content(ad: ClassAd) -> Hashable:
    return frozenset((key, each.text) for key, each in ad.attributes.items() if key not in DATING)
