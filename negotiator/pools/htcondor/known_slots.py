"""The slots that the daemon knows of, with what it would otherwise look for in all of them."""

from collections import defaultdict
from collections.abc import Sequence

from negotiator.expr import ClassAd
from negotiator.model.claims import Claim, claim_on
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.offers import ClaimIds, SlotKey
from negotiator.pools.htcondor.shapes import Shapes
from negotiator.pools.htcondor.snapshot import is_bounded
from negotiator.pools.htcondor.worklife import has_stale_worklife


class KnownSlots:
    """Slots by name, with their claims and claim ids. Each name is put and dropped by itself."""

    def __init__(self, policy: Policy) -> None:
        self.by_name: dict[str, Slot] = {}
        self.by_address: defaultdict[str, set[Slot]] = defaultdict(set)
        """By the address of their startd."""
        self.claims: dict[Slot, Claim] = {}
        self.claim_ids: dict[SlotKey, Sequence[str]] = {}
        self.set_aside: set[SlotKey] = set()
        """Those that are not offered, though their claims still count against every cap."""
        self.bounded: set[Slot] = set()
        """Those of which `is_bounded` is true."""
        self.with_stale_worklife: set[Slot] = set()
        self.shapes = Shapes(policy)
        self._keys: dict[str, SlotKey] = {}

    def put(self, name: str, ad: ClassAd, claim_ids: ClaimIds, is_set_aside: bool = False) -> Slot:
        """Return the slot of this name, which is made of the ad if there is none yet.

        It now has the claim ids that `claim_ids` lists for it.
        """
        slot = self.by_name.get(name) or self._add(name, Slot.of(ad))
        key = self._keys[name]
        ids = self.claim_ids[key] = claim_ids.get(key, ())
        if is_set_aside:
            self.set_aside.add(key)
        else:
            self.set_aside.discard(key)
        if is_set_aside or is_bounded(slot, len(ids)):
            self.bounded.add(slot)
        else:
            self.bounded.discard(slot)
        return slot

    def _add(self, name: str, slot: Slot) -> Slot:
        self.by_name[name], self._keys[name] = slot, (key := SlotKey.of(slot))
        self.by_address[key.address].add(slot)
        if claim := claim_on(slot):
            self.claims[slot] = claim
        if has_stale_worklife(slot):
            self.with_stale_worklife.add(slot)
        return slot

    def drop(self, name: str) -> None:
        """Forget the slot of this name, and its claim ids."""
        slot, key = self.by_name.pop(name), self._keys.pop(name)
        self.by_address[key.address].remove(slot)
        if not self.by_address[key.address]:
            del self.by_address[key.address]
        self.claims.pop(slot, None)
        self.claim_ids.pop(key, None)
        self.set_aside.discard(key)
        self.bounded.discard(slot)
        self.with_stale_worklife.discard(slot)
        self.shapes.pop(slot, None)
