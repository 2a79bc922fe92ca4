"""An HTCondor pool as the source of a report. It needs only READ rights, and changes nothing."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.config.load import (
    POOL_FILE_KNOB,
    SUBSYSTEM,
    knob_of_variable,
    knob_variables,
    load_config,
)
from negotiator.config.version import negotiators_version
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector, Collectors
from negotiator.htcondor.job_queue import JobQueue, ask_all
from negotiator.htcondor.negotiator import Negotiator
from negotiator.htcondor.remote_config import RemoteConfig
from negotiator.htcondor.site import client_of, config_path, negotiator_name
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.ads import all_of, jobs_named, matching, string
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import ROOT_GROUP, Policy
from negotiator.policy.rules import HTCONDOR
from negotiator.pools.htcondor import just_started
from negotiator.pools.htcondor.back_off import as_published
from negotiator.pools.htcondor.job_kinds import IDLE, JobKinds, Kind, submitters_in
from negotiator.pools.htcondor.queues import offered_by_schedds
from negotiator.pools.htcondor.running_settings import RunningSettings, is_of_machine
from negotiator.pools.htcondor.snapshot import SnapshotBuilder
from negotiator.pools.source import RUN_ATTRIBUTES, AdKind, JobRun, PoolState, Source

if TYPE_CHECKING:
    from negotiator.pools.htcondor.slot_ads import SlotAds

Answer = TypeVar("Answer")
Warn = Callable[[Sequence[str]], object]

_QUERIES = {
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
    lean: bool = False,
) -> "HTCondorSource":
    """Reach the pool whose collectors are `HOST[:PORT]`, or several of those joined by commas.

    The files are `config`, or else those of this machine's HTCondor, if it has one. They are read
    for the release that the pool's negotiator advertises. Without `config`, and away from the
    negotiator's machine, they only tell how to reach the pool, and the negotiator tells its policy.
    """
    load = partial(
        load_config,
        config or config_path(os.environ),
        allow_commands=allow_commands,
        overrides=overrides or {},
        default_rules=HTCONDOR,
    )
    addresses = [Address.parse(word) for word in address.split(",")]
    variables = {knob_of_variable(n) or "": text for n, text in knob_variables(os.environ).items()}
    on_top = None if config else variables | dict(overrides or {})
    return HTCondorSource(addresses, load(), warn, lean, reload=load, on_top=on_top)


class HTCondorSource(Source):
    """Reads a pool's collector, schedds and negotiator.

    The slots, submitters and accounts of a state are fetched once, so that the parts of a report
    agree. Jobs are asked for by constraint and projection, since whole ads cost a schedd dearly.
    """

    default_rules = HTCONDOR

    def __init__(
        self,
        addresses: Sequence[Address],
        configuration: Configuration,
        warn: Warn,
        lean: bool = False,
        reload: Callable[..., Configuration] | None = None,
        on_top: Mapping[str, str] | None = None,
    ) -> None:
        """The slots in a `lean` source's state have only the attributes that its cycle reads.

        `reload` reads the configuration again, for another `version` of HTCondor. With `on_top`,
        the negotiator may be asked for its settings, and these win over them.
        """
        self._addresses, self._lean = addresses, lean
        self._configuration, self._reload = configuration, reload
        self._on_top = on_top
        #: What the negotiator has told of its settings, if it was asked.
        self._told: Configuration | None = None
        self._warn = warn
        self.client = client_of(configuration)
        self.collectors = Collectors(addresses, self.client)
        self._fetched: dict[AdKind, Sequence[ClassAd]] = {}
        #: By schedd, why its queue could not be read.
        self.silent_schedds: dict[str, str] = {}
        self._idle_jobs = JobKinds(IDLE)
        self._started: Sequence[ClassAd] | None = None
        self._now = time.time()
        #: Whose accounts are read. It may lack the host, as for `condor_userprio -name`.
        self.negotiator: str | None = None

    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
        """Return the ads of one kind that meet the constraint. Slots and jobs are asked anew."""
        if kind is AdKind.JOB:
            return self._from_queues(lambda queue: queue.ads(constraint, projection))
        if kind is AdKind.SLOT:
            select = partial(Collector.select, command=Code.QUERY_SLOTS, projection=projection)
            return _by_name(self.collectors.ask(partial(select, constraint=constraint)))
        if kind not in self._fetched:
            self._fetched[kind] = self._fetch(kind)
        return matching(self._fetched[kind], constraint, self._now)

    def job_runs(self, named: Sequence[str], constraint: str | None) -> Iterable[JobRun]:
        """Return the named jobs in runs, which the schedds make."""
        wanted = all_of([jobs_named(named), constraint])
        groups = self._from_queues(lambda queue: queue.groups(wanted, RUN_ATTRIBUTES))
        return [JobRun(ad, [job.proc for job in jobs]) for ad, jobs in groups]

    def afresh(self) -> "HTCondorSource":
        """Return a source of the same pool that has fetched nothing yet."""
        source = HTCondorSource(self._addresses, self.read_here(), self._warn, self._lean)
        source.negotiator, source._on_top, source._told = self.negotiator, self._on_top, self._told
        return source

    def configuration(self) -> Configuration:
        """Return the pool's configuration: from its files if they are here, or else as told."""
        if self._on_top is not None:
            self._told, self._on_top = self._ask_negotiator(self._on_top), None
        return self._told or self.read_here()

    def _ask_negotiator(self, on_top: Mapping[str, str]) -> Configuration | None:
        """Return the negotiator's settings, unless its files are here or it does not tell."""
        ad, here = self._negotiator_ad(), self.read_here()
        if not ad or here.get(POOL_FILE_KNOB) or is_of_machine(here, string(ad, "machine")):
            return None
        try:
            running = RunningSettings.ask(
                RemoteConfig(Negotiator(ad, self.client).address, self.client)
            )
            told = running.configuration(on_top)
        except NegotiatorError as error:
            cause = f"the negotiator's settings cannot be had ({error})"
            self._warn([f"{cause}, so those read here are used"])
            return None
        if pool_file := told.get(POOL_FILE_KNOB):
            cause = f"the negotiator tells only the settings and quotas of its {pool_file}"
            self._warn([f"{cause}; to count its limits and the rest, name a copy with --config"])
        return told

    def read_here(self) -> Configuration:
        """Return the configuration that was read here, which need not be the pool's own."""
        if self._reload:
            version = negotiators_version(self._negotiator_ad())
            if version and version != self._configuration.pool_version:
                self._configuration = self._reload(version=version)
            self._reload = None
        return self._configuration

    def now(self) -> float:
        """Return when this source was opened."""
        return self._now

    def state(self, configuration: Configuration | None = None) -> PoolState:
        """Return what the daemon's next cycle would be given, as far as READ rights tell."""
        policy = (configuration or self.configuration()).policy
        snapshot = self._snapshot(policy)
        self._warn([*self._unknown_groups(), *_jobs_left_out(snapshot)])
        return PoolState(policy, snapshot, self._ledger(self.ads(AdKind.ACCOUNTING)), self._now)

    def _snapshot(self, policy: Policy) -> Snapshot:
        slot_ads, now = self._slot_ads, self._now
        significance = slot_ads.significance(policy)
        groups = self._idle_jobs.read(self._from_queues, significance)
        queues, submitter_ads = submitters_in(groups), list(self.ads(AdKind.SUBMITTER))
        slot_ads.load_for_jobs(queues, significance)
        running = self._just_started(significance.requests, groups)
        slots = just_started.with_claims_of(running, slot_ads.slots, now)
        builder = SnapshotBuilder(policy, slots, now)
        offered = offered_by_schedds(
            queues, submitter_ads, self.silent_schedds, builder, policy, now
        )
        submitters = as_published(offered.submitters, self._negotiator_ad())
        snapshot = builder.snapshot(submitters, slot_ads.advertised_claim_ids)
        return replace(snapshot, left_out=offered.left_out)

    def _just_started(self, requests: Iterable[str], idle: Iterable[Kind]) -> Sequence[ClassAd]:
        """Return the jobs that have just started, less those that we have seen as idle."""
        if self._started is None:
            names = sorted({*just_started.NAMES, *filter(str.isidentifier, requests)})
            found = self._from_queues(lambda queue: queue.ads(just_started.JUST_STARTED, names))
            by_id = {(schedd_of(ad), job_id(ad)): ad for ad in found}
            for kind in idle if found else ():
                for job in kind.jobs:
                    by_id.pop((kind.job.schedd, job), None)
            self._started = list(by_id.values())
        return self._started

    def _negotiator_ad(self) -> ClassAd:
        ads = {string(ad, "name"): ad for ad in self.ads(AdKind.NEGOTIATOR)}
        return ads[self._wanted(list(ads))] if ads else ClassAd()

    def whole_ledger(self) -> Ledger:
        """Return all the accounts of one negotiator, which must give them itself."""
        names = [string(ad, "name") for ad in self.ads(AdKind.NEGOTIATOR)]
        if len(names) > 1 and not self.negotiator:
            raise NegotiatorError(f"the pool has the negotiators {', '.join(names)}; give --name")
        try:
            return self._ledger(self._negotiator_named(self._choose(names)).accounts())
        except WireError as error:
            raise NegotiatorError(
                f"{error}, and the collector has only some accounts. Nothing was written: a"
                " negotiator keeps its own Accountantnew.log, so switching back needs no export"
            ) from None

    def _ledger(self, ads: Iterable[ClassAd]) -> Ledger:
        return ledger_from_ads(ads, self.configuration().policy, "the pool's accounting ads")

    @cached_property
    def _slot_ads(self) -> "SlotAds":
        from negotiator.pools.htcondor.slot_ads import SlotAds

        reply = self.collectors.ask(lambda collector: collector.scan(Code.QUERY_SLOTS))
        if reply.lazy_ads and not self._lean:
            reply.lazy_ads.load_all()
        return SlotAds(reply)

    @cached_property
    def _queues(self) -> list[JobQueue]:
        schedds = self.collectors.query(Code.QUERY_SCHEDDS)
        return [
            JobQueue(string(ad, "name"), string(ad, "myaddress"), self.client) for ad in schedds
        ]

    def _unknown_groups(self) -> Iterable[str]:
        groups = {string(ad, "name") for ad in self.ads(AdKind.ACCOUNTING, "IsAccountingGroup")}
        if groups - {ROOT_GROUP} and not self.configuration().policy.groups:
            yield (
                "the pool has groups, but the configuration read here has none; run this on the"
                " central manager, or name its configuration with --config"
            )

    def _fetch(self, kind: AdKind) -> Sequence[ClassAd]:
        if kind is AdKind.ACCOUNTING:
            return self._accounts()
        return _by_name(self.collectors.query(_QUERIES[kind]))

    def _from_queues(self, question: Callable[[JobQueue], Sequence[Answer]]) -> list[Answer]:
        """Put a question to all schedds, and warn of each the first time that it fails."""
        known = len(self.silent_schedds)
        answers = ask_all(self._queues, self.silent_schedds, question)
        failed = list(self.silent_schedds.items())[known:]
        self._warn([f"the jobs of schedd {name} are left out: {cause}" for name, cause in failed])
        return answers

    def _accounts(self) -> Sequence[ClassAd]:
        """Return the negotiator's accounts, or failing that the collector's copies.

        HTCondor's negotiator tells the collector only of active users.
        """
        names = [string(ad, "name") for ad in self.ads(AdKind.NEGOTIATOR)]
        try:
            return self._negotiator_named(self._choose(names)).accounts()
        except WireError as error:
            self._warn([f"{error}, so accounts come from the collector, which may lack idle users"])
        ads = self.collectors.query(Code.QUERY_ACCOUNTING)
        name = self._choose(names or sorted({string(ad, "negotiatorname") for ad in ads}))
        return [ad for ad in ads if string(ad, "negotiatorname") in (name, "")]

    def _choose(self, names: Sequence[str]) -> str | None:
        """Return the negotiator whose accounts are read, and warn if that is our own choice."""
        name = self._wanted(names) if names else None
        if len(names) > 1 and not self.negotiator:
            self._warn([f"the pool has {len(names)} negotiators; the accounts are those of {name}"])
        return name

    def _wanted(self, names: Sequence[str]) -> str:
        """Return the negotiator that was asked for, or else the configuration's, or the first."""
        local_name = self._configuration.get("LOCALNAME")
        wanted = self.negotiator or negotiator_name(
            self._configuration, None if local_name == SUBSYSTEM else local_name
        )
        fitting = [name for name in names if f"{name}@".lower().startswith(f"{wanted}@".lower())]
        if self.negotiator and len(fitting) != 1:
            raise NegotiatorError(f"{wanted} must name one of the negotiators {', '.join(names)}")
        return (fitting or names)[0]

    def running_negotiator(self) -> Negotiator:
        """Return the negotiator whose accounts are read."""
        names = [string(ad, "name") for ad in self.ads(AdKind.NEGOTIATOR)]
        return self._negotiator_named(self._choose(names))

    def _negotiator_named(self, name: str | None) -> Negotiator:
        ad = next((ad for ad in self.ads(AdKind.NEGOTIATOR) if string(ad, "name") == name), None)
        if ad is None:
            raise WireError("the pool has no negotiator")
        return Negotiator(ad, self.client)


def _by_name(ads: Iterable[ClassAd]) -> list[ClassAd]:
    return sorted(ads, key=lambda ad: string(ad, "name"))


def _jobs_left_out(snapshot: Snapshot) -> Iterable[str]:
    """Yield a warning for each cause that keeps idle jobs out of the cycle."""
    for cause in dict.fromkeys(each.fault for each in snapshot.left_out):
        queues = [each for each in snapshot.left_out if each.fault == cause]
        first, *others = (job for each in queues for one in each.requests for job in one.jobs)
        more = f", with {len(others):,} more" if others else ""
        yield f"job {first} of {queues[0].name} is set aside{more}: {cause}"
