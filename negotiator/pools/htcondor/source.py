"""An HTCondor pool as the source of a report. It needs only READ rights, and changes nothing."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.config.load import SUBSYSTEM, load_config
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector, Collectors
from negotiator.htcondor.schedd import at_once, job_ads
from negotiator.htcondor.site import client_of, config_path, negotiator_name
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.ads import matching, string
from negotiator.model.autoclusters import Significance, job_id, queued, submitters_of, wants_slot
from negotiator.model.claims import claims_on
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import ROOT_GROUP
from negotiator.policy.rules import HTCONDOR
from negotiator.pools.source import AdKind, PoolState, Source

Warn = Callable[[Sequence[str]], object]

_QUERIES = {
    AdKind.SLOT: Code.QUERY_SLOTS,
    AdKind.SUBMITTER: Code.QUERY_SUBMITTERS,
    AdKind.NEGOTIATOR: Code.QUERY_NEGOTIATORS,
}


def connect(
    address: str,
    config: Path | None,
    *,
    warn: Warn,
    allow_commands: bool = False,
    overrides: Mapping[str, str] | None = None,
) -> "HTCondorSource":
    """Reach the pool whose collectors are `HOST[:PORT]`, or several of those joined by commas.

    Without `config`, the settings are those of this machine's HTCondor, if it has one.
    """
    configuration = load_config(
        config or config_path(os.environ),
        allow_commands=allow_commands,
        overrides=overrides or {},
        default_rules=HTCONDOR,
    )
    return HTCondorSource([Address.parse(word) for word in address.split(",")], configuration, warn)


class HTCondorSource(Source):
    """Each kind of ad is fetched once, so that the parts of a report agree."""

    default_rules = HTCONDOR

    def __init__(
        self, addresses: Sequence[Address], configuration: Configuration, warn: Warn
    ) -> None:
        self._configuration = configuration
        self._warn = warn
        self._client = client_of(configuration)
        self._collectors = Collectors(addresses, self._client)
        self._fetched: dict[AdKind, Sequence[ClassAd]] = {}
        self._now = time.time()
        #: Whose accounts are read. It may lack the host, as for `condor_userprio -name`.
        self.negotiator: str | None = None

    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
        if kind not in self._fetched:
            self._fetched[kind] = self._fetch(kind)
        return matching(self._fetched[kind], constraint, self._now)

    def configuration(self) -> Configuration:
        return self._configuration

    def now(self) -> float:
        return self._now

    def state(self, configuration: Configuration | None = None) -> PoolState:
        policy, slots = (configuration or self._configuration).policy, self._slots
        significance = Significance(slots, policy.matching_expressions, policy.job_constraint)
        idle = (queued(ad, significance) for ad in self.ads(AdKind.JOB) if wants_slot(ad))
        snapshot = Snapshot(slots, claims_on(slots), submitters_of(idle))
        self._warn(list(self._unknown_groups()))
        return PoolState(policy, snapshot, self._ledger(self.ads(AdKind.ACCOUNTING)), self._now)

    def whole_ledger(self) -> Ledger:
        """Return all the accounts of one negotiator, which must give them itself."""
        names = [string(ad, "name") for ad in self.ads(AdKind.NEGOTIATOR)]
        if len(names) > 1 and not self.negotiator:
            raise NegotiatorError(f"the pool has the negotiators {', '.join(names)}; give --name")
        try:
            return self._ledger(self._ask_for_accounts(self._choose(names)))
        except WireError as error:
            raise NegotiatorError(
                f"{error}, and the collector has only some accounts. Nothing was written: a"
                " negotiator keeps its own Accountantnew.log, so switching back needs no export"
            ) from None

    def _ledger(self, ads: Iterable[ClassAd]) -> Ledger:
        return ledger_from_ads(ads, self._configuration.policy, "the pool's accounting ads")

    @cached_property
    def _slots(self) -> list[Slot]:
        return [Slot.of(ad) for ad in self.ads(AdKind.SLOT)]

    def _unknown_groups(self) -> Iterable[str]:
        groups = {string(ad, "name") for ad in self.ads(AdKind.ACCOUNTING, "IsAccountingGroup")}
        if groups - {ROOT_GROUP} and not self._configuration.policy.groups:
            yield (
                "the pool has groups, but the configuration read here has none; run this on the"
                " central manager, or name its configuration with --config"
            )

    def _fetch(self, kind: AdKind) -> Sequence[ClassAd]:
        if kind is AdKind.JOB:
            queues = at_once(self._queue_of, self._collectors.query(Code.QUERY_SCHEDDS))
            return [ad for queue in queues for ad in queue]
        if kind is AdKind.ACCOUNTING:
            return self._accounts()
        return sorted(self._collectors.query(_QUERIES[kind]), key=lambda ad: string(ad, "name"))

    def _queue_of(self, schedd: ClassAd) -> Sequence[ClassAd]:
        try:
            return sorted(job_ads(string(schedd, "myaddress"), self._client), key=job_id)
        except WireError as error:
            self._warn([f"the jobs of schedd {string(schedd, 'name')} are left out: {error}"])
            return []

    def _accounts(self) -> Sequence[ClassAd]:
        """Ask the negotiator itself: HTCondor's tells the collector only of active users."""
        names = [string(ad, "name") for ad in self.ads(AdKind.NEGOTIATOR)]
        try:
            return self._ask_for_accounts(self._choose(names))
        except WireError as error:
            self._warn([f"{error}, so accounts come from the collector, which may lack idle users"])
        ads = self._collectors.query(Code.QUERY_ACCOUNTING)
        name = self._choose(names or sorted({string(ad, "negotiatorname") for ad in ads}))
        return [ad for ad in ads if string(ad, "negotiatorname") in (name, "")]

    def _choose(self, names: Sequence[str]) -> str | None:
        """Return the negotiator that was asked for, or else the configuration's, or the first."""
        if not names:
            return None
        local_name = self._configuration.get("LOCALNAME")
        wanted = self.negotiator or negotiator_name(
            self._configuration, None if local_name == SUBSYSTEM else local_name
        )
        fitting = [name for name in names if f"{name}@".lower().startswith(f"{wanted}@".lower())]
        if self.negotiator and len(fitting) != 1:
            raise NegotiatorError(f"{wanted} must name one of the negotiators {', '.join(names)}")
        name = (fitting or names)[0]
        if len(names) > 1 and not self.negotiator:
            self._warn([f"the pool has {len(names)} negotiators; the accounts are those of {name}"])
        return name

    def _ask_for_accounts(self, name: str | None) -> Sequence[ClassAd]:
        ad = next((ad for ad in self.ads(AdKind.NEGOTIATOR) if string(ad, "name") == name), None)
        if ad is None:
            raise WireError("the pool has no negotiator")
        try:
            address = Address.parse(string(ad, "myaddress"))
            return Collector(address, self._client, None).query(Code.QUERY_ACCOUNTING)
        except WireError as error:
            raise WireError(f"the negotiator does not answer ({error})") from None
