"""Trying the connections that the daemon will need, with commands that do nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from negotiator.config.constants import to_number
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector
from negotiator.htcondor.remote_config import RemoteConfig
from negotiator.htcondor.schedd import at_once
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.ads import string
from negotiator.model.text import counted
from negotiator.pools.htcondor.offers import claim_ids_in

#: So many startds stand for all of them.
STARTDS_TRIED = 8
_MATCH_SESSIONS = "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION"


class Family(NamedTuple):
    """The daemons of one master, which admit each other by a session that only they have."""

    host: str
    master_pid: str


class Trial(NamedTuple):
    """One peer, and why the daemon could not deal with it, if it could not."""

    kind: str
    name: str
    failure: str | None


class TrialCalls:
    """Calls a pool's daemons as our daemon would. Run it in the account that the daemon has."""

    def __init__(self, site: Site, family: Family | None) -> None:
        """`family` is the one that the daemon will belong to."""
        self._site, self._client = site, site.client
        uses_family = site.configuration.knobs.flag("SEC_USE_FAMILY_SESSION", True)
        self._family = family if uses_family else None

    def run(self) -> list[Trial]:
        """Try every collector and schedd, and under `strict` a few startds."""
        collectors = at_once(self._collector, self._site.collectors)
        schedds = at_once(lambda each: self._schedd(*each), self._schedds())
        return [*collectors, *schedds, *at_once(lambda each: self._startd(*each), self._startds())]

    def _collector(self, address: Address) -> Trial:
        def call() -> None:
            self._admitted(address, Code.NOP_READ)
            self._admitted(address, Code.NOP_NEGOTIATOR)

        return _trial("collector", address.endpoint, call)

    def _schedd(self, name: str, address: str, capability: str) -> Trial:
        def call() -> None:
            place = Address.parse(address)
            try:
                self._admitted(place, Code.NOP_NEGOTIATOR, capability)
            except WireError:
                # A schedd offers its session only once it has jobs.
                if capability or not self._will_offer_session(place):
                    raise

        return _trial("schedd", name, call)

    def _startd(self, name: str, address: str, claim_id: str) -> Trial:
        return _trial(
            "startd", name, lambda: self._admitted(Address.parse(address), Code.NOP_WRITE, claim_id)
        )

    def _admitted(self, address: Address, command: Code, secret: str = "") -> None:
        """Raise unless the peer takes the command from us, or would from one of its family."""
        session = Session.parse(secret) if secret and self._client.security.match_sessions else None
        try:
            self._client.open(address, command, session).close()
        except WireError:
            if not self._is_family(address):
                raise

    def _is_family(self, address: Address) -> bool:
        with suppress(WireError):
            peer = RemoteConfig(address, self._client)
            return bool(self._family) and (
                Family(peer.value("FULL_HOSTNAME"), peer.value("PPID")) == self._family
                and _is_true(peer.value("SEC_USE_FAMILY_SESSION"))
            )
        return False

    def _will_offer_session(self, address: Address) -> bool:
        with suppress(WireError):
            peer = RemoteConfig(address, self._client)
            return self._client.security.match_sessions and _is_true(peer.value(_MATCH_SESSIONS))
        return False

    def _schedds(self) -> Iterator[tuple[str, str, str]]:
        """Yield each schedd's name, address and capability. A flocking one has only submitters."""
        found = {
            string(ad, "myaddress"): (string(ad, "name"), "")
            for ad in self._ads(lambda collector: collector.query(Code.QUERY_SCHEDDS))
        }
        for ad in self._ads(lambda collector: collector.query(Code.QUERY_SUBMITTERS, secrets=True)):
            found[string(ad, "scheddipaddr")] = string(ad, "scheddname"), string(ad, "capability")
        return ((name, address, secret) for address, (name, secret) in sorted(found.items()))

    def _startds(self) -> Iterator[tuple[str, str, str]]:
        """Yield a slot's name, address and claim id for some startds, if claims may be retired."""
        configuration = self._site.configuration
        if not (configuration.htcondor.retire_claims and configuration.policy.delivers_shares):
            return
        private = self._ads(
            partial(Collector.query, command=Code.QUERY_PRIVATE_SLOTS, secrets=True)
        )
        one_each = {
            key.address: (key.name, key.address, ids[0])
            for key, ids in claim_ids_in(private).items()
            if ids
        }
        startds = sorted(one_each.values())
        yield from startds[:: -(-len(startds) // STARTDS_TRIED) or 1]

    def _ads(self, query: Callable[[Collector], Sequence[ClassAd]]) -> Sequence[ClassAd]:
        """Return the first answer of any collector. One that fails has its own trial."""
        for address in self._site.collectors:
            with suppress(WireError):
                return query(Collector(address, self._client, None))
        return ()


def _is_true(text: str) -> bool:
    return bool(to_number(text))


def _trial(kind: str, name: str, call: Callable[[], None]) -> Trial:
    try:
        call()
    except WireError as error:
        return Trial(kind, name, str(error))
    return Trial(kind, name, None)


def failures(trials: Iterable[Trial]) -> Iterator[str]:
    """Yield a sentence for each kind of peer and cause of failure."""
    names = defaultdict(list)
    for kind, name, failure in trials:
        if failure:
            names[kind, failure].append(name)
    for (kind, failure), (first, *others) in names.items():
        more = f", with {counted(len(others), 'other')}," if others else ""
        yield f"the daemon's call to {kind} {first}{more} fails: {failure}"
