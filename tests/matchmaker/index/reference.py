"""The plain market, which puts every request to every slot. The column market must agree with
it."""


class PlainCandidates:
    def __init__(self, offers):
        self.offers = sorted(offers, key=lambda offer: (offer.rank, -offer.row), reverse=True)

    def terms(self):
        return {offer.terms for offer in self.offers}

    def best_first(self, admit):
        return (offer for offer in self.offers if admit(offer.terms))


class PlainMarket:
    def __init__(self, slots, matcher):
        self.slots = dict(enumerate(slots))
        self.matcher = matcher

    def search(self, request):
        offers = (self.matcher.offer(row, slot, request) for row, slot in self.slots.items())
        return PlainCandidates(filter(None, offers))

    def replace(self, row, slot):
        if slot is None:
            del self.slots[row]
        else:
            self.slots[row] = slot
