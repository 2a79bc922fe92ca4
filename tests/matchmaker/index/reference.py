"""The plain slot index, which puts each job to every slot. The real one must agree with it."""

from contextlib import contextmanager
from unittest.mock import patch

from negotiator.matchmaker.index.slot_index import SlotIndex


class PlainCandidates:
    def __init__(self, offers):
        self.offers = sorted(offers, key=lambda offer: (offer.rank, -offer.position), reverse=True)

    def costs(self):
        return {offer.cost for offer in self.offers}

    def positions(self):
        return [offer.position for offer in self.offers]

    def in_any_order(self):
        return iter(self.offers)

    def best_first(self, admit):
        return (offer for offer in self.offers if admit(offer.cost))


class PlainIndex:
    def __init__(self, slots, matcher):
        self.slots, self.matcher = dict(slots), matcher

    def put(self, name, slot):
        self.slots[name] = slot

    def remove(self, name):
        self.slots[name] = None

    def search(self, request):
        slots = enumerate(self.slots.values())
        offers = (self.matcher.match(position, slot, request) for position, slot in slots if slot)
        return PlainCandidates(filter(None, offers))


@contextmanager
def plain_searches():
    """Have every index search slot by slot."""

    def search(index, request):
        slots = {name: index._slots.get(name) for name in index._names}
        return PlainIndex(slots, index.matcher).search(request)

    with patch.object(SlotIndex, "search", search):
        yield
