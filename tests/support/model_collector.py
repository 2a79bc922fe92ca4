"""A collector in this process, which stamps, counts and merges slot ads as HTCondor's does."""

from contextlib import contextmanager

from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.values import AdWithSecrets, MessageReader, MessageWriter
from tests.support.htcondor_queries import projected, selected


class ModelCollector:
    """`client` queries it. `before_query` is called with the command of each query."""

    def __init__(self, rng):
        self.client, self.before_query = Collector("model", self, None), lambda command: None
        self.now, self.counts_updates, self.tells_merges = 1000, True, True
        #: HTCondor 23.9 keeps one ad of a name, whichever host has sent it.
        self.keeps_namesakes = True
        #: The command of each query, and how many ads it was answered with.
        self.answered = []
        self._rng, self._started = rng, 0
        self.restart()

    def restart(self):
        self.ads, self._totals, self._merges = {}, {}, 0
        self._started += 1

    def update(self, ad, claim_ids):
        """Store an ad. One that another collector has forwarded keeps its `LastHeardFrom`."""
        key, ad = (ad["Name"], ad["MyAddress"]), ad.overlay({})
        ad.setdefault("LastHeardFrom", self.now)
        if self.counts_updates:
            ad["UpdatesTotal"] = self._totals[key] = self._totals.get(key, 0) + 1
        private = {"Name": key[0], "MyAddress": key[1], "ClaimIdList": " ".join(claim_ids)}
        place = self.ads[key][0] if key in self.ads else self._rng.random()
        if not self.keeps_namesakes:
            self.ads = {each: kept for each, kept in self.ads.items() if each[0] != key[0]}
        self.ads[key] = place, ad, ClassAd(private)

    def merge(self, key, **changes):
        self._merges += 1
        self.ads[key][1].update(changes)

    @contextmanager
    def open(self, address, command, session):
        self.before_query(command)
        self._command = command
        yield self

    def allow(self, seconds):
        pass

    def send(self, query):
        _, public, private = zip(*sorted(self.ads.values()), strict=True) if self.ads else [()] * 3
        own = {"Name": "cm", "DaemonStartTime": self._started}
        own |= {"DCCommand_MERGE_STARTD_AD": self._merges} if self.tells_merges else {}
        tables = {
            Code.QUERY_SLOTS: public,
            Code.QUERY_PRIVATE_SLOTS: private,
            Code.QUERY_COLLECTORS: [ClassAd(own)],
        }
        ads = [projected(ad, query) for ad in selected(tables[self._command], query)]
        self.answered.append((self._command, len(ads)))
        values = (value for ad in ads for value in (1, AdWithSecrets(ad)))
        self._reply = MessageWriter(encrypted=True).message([*values, 0])

    def receive(self, limit):
        return MessageReader([self._reply], encrypted=True)
