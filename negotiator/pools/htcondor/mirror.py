"""The daemon's copy of the collector's slots, for which each cycle fetches only what has changed.

It changes speed, and nothing else. A slot stays the same `Slot`, with the same `Claim`, for as long
as all that is loaded of its ad is the same, so the cycle's caches keep their work on it.

Each ad's lines are kept as they came, since a match carries them all. When a job or a new slot
mentions a name that is not loaded, the lines are read again, and the collector is not asked. That
makes new slots, because what a cache has derived from the old ones would lack the name.
"""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from itertools import chain

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector, Reply, reply_in
from negotiator.htcondor.manifest import Manifest, numbered, read_manifest, unnumbered
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.lines import LineCache, ReceivedAd
from negotiator.htcondor.wire.scan import reply_of
from negotiator.htcondor.wire.values import in_full
from negotiator.lazy_ads import projection
from negotiator.lazy_ads.ads import LazyAds
from negotiator.lazy_ads.kept import KeptNames, SharedAttributes
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import Request, Submitter
from negotiator.model.references import expressions_in, hides_scopes
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.known_slots import KnownSlots
from negotiator.pools.htcondor.offers import READ_FOR_CLAIM_IDS, ClaimIds, claim_ids_in
from negotiator.pools.htcondor.slot_ads import (
    collector_projection,
    load_declared,
    load_for_jobs,
    significance_in,
)

#: After this long a mirror is replaced, and the names that only past jobs mentioned go with it.
LIFETIME_SECONDS = 3600


class Mirror:
    """A collector's slots and claim ids under one policy. It serves one thread."""

    def __init__(self, policy: Policy, amended: Collection[str] = ()) -> None:
        """`amended` are all the lower-case names that `to_send` will be told of."""
        self.known = KnownSlots(policy)
        self.slots: list[Slot] = []
        """In the collector's order. The list is replaced, and never changed."""
        self._policy, self._amended = policy, amended
        self._projection = collector_projection(policy)
        self._expires = time.monotonic() + LIFETIME_SECONDS
        self._manifest = Manifest()
        #: The names to fetch whatever the next manifest says, as the last and the ads disagreed.
        self._in_doubt: Set[str] = frozenset()
        self._order: list[str] = []
        #: By name, the ads of which a slot may have only a part.
        self._received: dict[str, ReceivedAd] = {}
        #: Those of them whose lines are still views of the reply that they came in.
        self._in_reply: dict[str, ReceivedAd] = {}
        #: Those that this cycle has read in full, and their lines.
        self._whole: dict[str, ClassAd] = {}
        self._lines = LineCache(secrets=False)
        self._names, self._attributes = KeptNames(), SharedAttributes()
        #: While all the slots are of one reading and no cycle has seen them, they can gain names.
        self._growing: LazyAds | None = None
        #: Those of the last cycle, all of whose names are loaded.
        self._requests: set[Request] = set()

    def serves(self, policy: Policy) -> bool:
        """Return whether the mirror is still good for a cycle under this policy."""
        return policy is self._policy and time.monotonic() < self._expires

    def refresh(self, collector: Collector) -> None:
        """Catch up with the collector. If it fails to answer, nothing has changed."""
        manifest = read_manifest(collector, self._manifest) or Manifest()
        asked, wanted = manifest.changed | self._in_doubt, None
        if manifest.origin and 2 * len(asked) <= len(manifest.names):
            wanted = set(map(unnumbered, asked))
        else:
            asked = frozenset([*self.known.by_name, *manifest.names])
        # Claim ids come first. A slot that changes meanwhile then has a stale id, and a match to it
        # is dropped. The other way round, a slot that looks free could have the id to preempt it.
        claim_ids = _fetch_claim_ids(collector, wanted)
        data = collector.receive(Code.QUERY_SLOTS, projection=self._projection, names=wanted)
        reply = reply_in(data, shared=self._attributes)
        with self._changing():
            self._stop_growing()
            self._update(manifest, asked, reply, claim_ids)
            self._attributes.prune(slot.ad.attributes for slot in self.slots)
        if not self._growing:  # A first cycle has more urgent work.
            self._release_replies()

    def significance(self) -> tuple[Significance, Collection[Slot]]:
        """Return which job attributes are significant, and slots that have all the resources."""
        if self._growing:
            return significance_in(self.slots, self._growing, self._policy), self.slots
        return self.known.shapes.significance(self.slots)

    def load_for_jobs(self, submitters: Sequence[Submitter], significance: Significance) -> None:
        """Load what the submitters' requests read in slots. That may replace all of `slots`."""
        with self._changing():
            if not self._growing and not self._names.is_whole:
                earlier = self._requests
                self._requests = {request for each in submitters for request in each.requests}
                if self._names.add(*_mentioned_in(self._requests - earlier)):
                    self._read_again()
                    significance, _ = self.significance()
            if self._growing:
                load_for_jobs(self._growing, submitters, significance)
                self._stop_growing()

    def to_send(self, slot: Slot, amended: Collection[str]) -> ClassAd:
        """Return the slot's whole ad for a match, in a form in which `amended` can be replaced."""
        received, read = self._received.get(slot.name), slot.ad.attributes
        if received is not None and received.attributes is read and read.keys().isdisjoint(amended):
            return received  # Its lines go as they came.
        return self.whole(slot)

    def whole(self, slot: Slot) -> ClassAd:
        """Return the slot's ad with every attribute loaded."""
        if slot.name not in self._received:
            return slot.ad
        if slot.name not in self._whole:
            self._whole[slot.name] = in_full(self._received[slot.name], self._lines)
        return ClassAd.wrap(self._whole[slot.name].attributes | slot.ad.attributes)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Have the mirror replaced if a change fails half way."""
        expires, self._expires = self._expires, -math.inf
        yield
        self._expires = expires

    def _update(self, manifest: Manifest, asked: Set[str], reply: Reply, ids: ClaimIds) -> None:
        """Take in the reply to a query for some names, and drop the slots that are gone."""
        lazy_ads, ads, by_name = reply.lazy_ads, [*reply.ads, *reply.bad], self.known.by_name
        self._load_in(lazy_ads)
        names, repeated = numbered([ad.string(attr.NAME, "") for ad in ads])
        if repeated and lazy_ads:
            lazy_ads.load_all()  # A name does not tell which lines a slot came from.
            lazy_ads = None
        listed, missing = set(manifest.names), asked - set(names)
        self._manifest, self._in_doubt = manifest, (missing & listed) | repeated
        self._order = [*manifest.names, *(name for name in names if name not in listed)]
        for name in (by_name.keys() - listed).union(by_name.keys() & missing):
            self._drop(name)
        for name, ad in zip(names, ads, strict=True):
            if (slot := by_name.get(name)) and slot.ad.attributes != ad.attributes:
                self._drop(name)
        self._growing = None if by_name else lazy_ads
        self._put(dict(zip(names, ads, strict=True)), len(reply.ads), lazy_ads is not None, ids)
        if self._growing:
            return
        if self._names.keep(lazy_ads) if lazy_ads else self._names.add(set(), bool(ads)):
            self._read_again()

    def _read_again(self) -> None:
        """Make new slots of the lines that are kept, with all the names that are wanted by now."""
        names, claim_ids = list(self._received), self.known.claim_ids.copy()
        reply = reply_in(reply_of(self._received.values()), shared=self._attributes)
        self._load_in(reply.lazy_ads)
        for name in names:
            self._drop(name)
        self._growing = None if self.known.by_name else reply.lazy_ads
        ads = dict(zip(names, reply.ads, strict=True))
        self._put(ads, len(ads), reply.lazy_ads is not None, claim_ids)

    def _load_in(self, lazy_ads: LazyAds | None) -> None:
        if lazy_ads:
            self._names.load_in(lazy_ads)
            load_declared(lazy_ads)
            projection.load_for_policy(lazy_ads, self._policy, Ledger())
            lazy_ads.load(self._amended)

    def _put(self, ads: Mapping[str, ClassAd], sound: int, is_lazy: bool, ids: ClaimIds) -> None:
        """Keep these ads, of which all but the first `sound` are set aside."""
        for index, (name, ad) in enumerate(ads.items()):
            # Caches keep a slot for many cycles, and must not keep its lines.
            slot = self.known.put(name, ClassAd.wrap(ad.attributes), ids, index >= sound)
            if is_lazy and isinstance(ad, ReceivedAd):
                ad.attributes, self._received[name] = slot.ad.attributes, ad
                self._in_reply[name] = ad
            else:
                self._received.pop(name, None)
        self.slots = list(filter(None, map(self.known.by_name.get, self._order)))
        self._whole, self._lines = {}, LineCache(secrets=False)

    def _release_replies(self) -> None:
        """Copy the lines out of their replies, since one slot would otherwise keep a whole one."""
        while self._in_reply:
            _, ad = self._in_reply.popitem()
            ad.lines = bytes(ad.lines)

    def _drop(self, name: str) -> None:
        self.known.drop(name)
        self._in_reply.pop(name, None)
        self._received.pop(name, None)

    def _stop_growing(self) -> None:
        if self._growing:
            self._names.keep(self._growing)
            self._growing = None


def _mentioned_in(requests: Collection[Request]) -> tuple[set[str], bool]:
    """Return the lower-case names that the requests mention, and whether one may read others."""
    ads = [request.ad.attributes for request in requests]
    nodes = expressions_in(chain.from_iterable(ad.values() for ad in ads))
    is_opaque = any(node.opaque for node in nodes) or any(map(hides_scopes, ads))
    return {name for node in nodes for _, name in node.references}, is_opaque


def _fetch_claim_ids(collector: Collector, names: Collection[str] | None) -> ClaimIds:
    data = collector.receive(Code.QUERY_PRIVATE_SLOTS, secrets=True, names=names)
    ads, lazy_ads, _ = reply_in(data, secrets=True)
    if lazy_ads:
        lazy_ads.load(READ_FOR_CLAIM_IDS)
    return claim_ids_in(ads)
