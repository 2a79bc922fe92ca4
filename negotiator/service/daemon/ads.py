"""What `negotiator-daemon` tells the pool about itself and its accounts."""

import itertools
import os
import platform
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from queue import SimpleQueue

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.analysis.accounts import accounts_in
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ExprTree
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.htcondor.collector import withdrawal
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import CONDOR_VERSION, Code
from negotiator.model.ads import number, string
from negotiator.model.text import printable
from negotiator.pools.htcondor.pool import HTCondorPool
from negotiator.reports.accounting import accounting_ads
from negotiator.reports.negotiator_ad import negotiator_ad
from negotiator.service.daemon.home import is_replicated
from negotiator.service.loop import Loop

CONDOR_PLATFORM = f"$CondorPlatform: {platform.machine().upper()}-{platform.system()} $"

#: In a run of edits, the collectors hear of them at most this often.
_EDIT_SECONDS = 1.0
_LIMIT_NAME = re.compile(r"[\w.]+", re.ASCII)
_SUMMED = ("ResourcesUsed", "WeightedResourcesUsed", "AccumulatedUsage", "WeightedAccumulatedUsage")
_NOT_NUMBERED = ("mytype", "lastupdate", "negotiatorname")


class Advertiser:
    """Makes the daemon's negotiator ad and accounting ads, and sends them to the collectors.

    As in HTCondor, the collectors hear only of the groups and of the submitters that have jobs.
    An account that an administrator has edited, or that has a lease, is sent too.
    """

    def __init__(
        self,
        loop: Loop,
        pool: HTCondorPool,
        address: Address,
        monitor: Callable[[], Mapping[str, object]],
    ) -> None:
        """`monitor` gives the attributes that describe our process."""
        self._loop = loop
        self._pool = pool
        self._address = address
        self._monitor = monitor
        self._sequence = itertools.count(1)
        #: Set when there is something new to publish.
        self.news = threading.Event()
        self._edited: SimpleQueue[str] = SimpleQueue()
        self._next_edits = 0.0
        #: The accounts that were sent as busy or leased. Each is sent once more afterwards.
        self._moving: set[str] = set()
        #: The groups and submitters whose ads a collector may still have.
        self._groups: set[str] = set()
        self._submitters: set[str] = set()

    def negotiator_ad(self) -> ClassAd:
        """Return our own ad: who and where we are, and the figures of the last cycles."""
        loop, knobs = self._loop, self._loop.configuration.knobs
        added = loop.configuration.htcondor.attributes
        identity = {
            **{name: ExprTree(node) for name, node in added.items()},
            **self._monitor(),
            **self.limits_in_use(configured_only=True),
            "DetectedCpus": knobs.integer("DETECTED_CORES", 0),
            "DetectedMemory": knobs.integer("DETECTED_MEMORY", 0),
            "RealUid": os.getuid(),
            "MyType": "Negotiator",
            "Name": self._pool.name,
            "Machine": loop.configuration.get("FULL_HOSTNAME"),
            "MyAddress": str(self._address),
            "NegotiatorIpAddr": str(self._address),
            "CondorVersion": CONDOR_VERSION,
            "CondorPlatform": CONDOR_PLATFORM,
            "MyCurrentTime": int(time.time()),
            "DaemonStartTime": int(loop.started),
            "DaemonLastReconfigTime": int(loop.reconfigured),
            "NegotiatorPid": os.getpid(),
            "NegotiatorRules": loop.policy.rules.name,
            "LeftoverExcessCpus": self._pool.excess_cpus,
            **self._pool.set_aside(),
        }
        if loop.policy.pool_version:
            identity["NegotiatorPoolVersion"] = str(loop.policy.pool_version)
        if loop.reconfig_error:
            identity["LastReconfigError"] = printable(str(loop.reconfig_error))
        return negotiator_ad(list(loop.cycles), identity)

    def accounting_ads(self, dormant: Iterable[str] | None = None) -> list[ClassAd]:
        """Return an ad for each group and submitter, with usage charged up to now.

        If `dormant` is given, it names the only submitters with no job that are wanted.
        """
        loop = self._loop
        shares = outcome.submitters if (outcome := loop.outcome) else None
        accounts = accounts_in(loop.inputs(), loop.charged_ledger(), time.time(), dormant)
        return accounting_ads(accounts, shares, {"NegotiatorName": self._pool.name})

    def limits_in_use(self, *, configured_only: bool = False) -> dict[str, float]:
        """Return an attribute for each concurrency limit, with the last cycle's matches counted.

        A job can name any limit, so only those that are configured are few for certain.
        """
        loop = self._loop
        limits = ConcurrencyLimits(loop.policy, loop.snapshot.claims if loop.snapshot else ())
        for match in outcome.matches if (outcome := loop.outcome) else ():
            limits.take(match.concurrency_limits)
        configured = loop.policy.concurrency_limits
        used = dict.fromkeys(configured, 0.0) | limits.used
        return {
            f"ConcurrencyLimit_{name.replace('.', '_')}": amount
            for name, amount in used.items()
            if _LIMIT_NAME.fullmatch(name) and (name in configured or not configured_only)
        }

    def note_edit(self, names: Iterable[str]) -> None:
        """Have these accounts sent soon, though they may have no job."""
        for name in names:
            self._edited.put(name)
        self.news.set()

    def publish(self) -> None:
        """Send our ads to every collector, and withdraw those of accounts that are gone."""
        if not self._edited.empty():
            time.sleep(max(0, self._next_edits - time.monotonic()))
            self._next_edits = time.monotonic() + _EDIT_SECONDS
        ours = self.negotiator_ad().overlay({"UpdateSequenceNumber": next(self._sequence)})
        self._pool.collectors.publish([(Code.UPDATE_NEGOTIATOR, ours), *self._account_updates()])

    def _account_updates(self) -> list[tuple[Code, ClassAd]]:
        edited = [self._edited.get() for _ in range(self._edited.qsize())]
        if not self._loop.configuration.htcondor.advertise_accounting:
            return self._withdrawals(groups=set(), submitters=set())
        accounts = self._loop.ledger.submitters
        leased = {name for name, account in accounts.items() if account.leases}
        ads = {
            string(ad, "name"): ad for ad in self.accounting_ads([*edited, *leased, *self._moving])
        }
        groups = {name for name, ad in ads.items() if ad.flag("isaccountinggroup")}
        busy = (n for n, ad in ads.items() if number(ad, "idlejobs") or number(ad, "resourcesused"))
        self._moving = leased.union(busy)
        still_known = {name for name in self._submitters if name in accounts}
        gone = self._withdrawals(groups, still_known | (ads.keys() - groups))
        return [*((Code.UPDATE_ACCOUNTING, ad) for ad in ads.values()), *gone]

    def _withdrawals(self, groups: set[str], submitters: set[str]) -> list[tuple[Code, ClassAd]]:
        """Return the updates that leave the collectors with no accounts of ours but these."""
        gone = (self._groups | self._submitters) - groups - submitters
        self._groups, self._submitters = groups, submitters
        return [
            withdrawal(Code.WITHDRAW_ACCOUNTING, {"Name": name, "NegotiatorName": self._pool.name})
            for name in gone
        ]

    def withdraw(self) -> None:
        """Remove our negotiator ad from every collector.

        Where another central manager takes over, so go our accounts, or tools would show both.
        """
        has_standby = is_replicated(self._loop.configuration.knobs)
        accounts = self._withdrawals(groups=set(), submitters=set()) if has_standby else []
        ours = withdrawal(Code.WITHDRAW_NEGOTIATOR, {"Name": self._pool.name})
        self._pool.collectors.publish([ours, *accounts])


def answering(query: ClassAd, ads: Sequence[ClassAd]) -> list[ClassAd]:
    """Return the ads that meet a query's `Requirements`."""
    evaluator, found = Evaluator(time.time()), []
    for ad in ads:
        if is_true(evaluator.lookup("requirements", query, ad)):
            found.append(ad)
        elif evaluator.failure:
            raise NegotiatorError(f"the query's constraint cannot be used: {evaluator.failure}")
    return found


def numbered(accounts: Sequence[ClassAd]) -> ClassAd:
    """Return all accounts as one ad, with `Name1`, `Priority1`, `Name2` and so on.

    The names are in HTCondor's own order, since its tools take quadratic time to read any other.
    """
    whole = ClassAd({"LastUpdate": int(time.time()), "NumSubmittors": len(accounts)})
    for position, account in enumerate(accounts, start=1):
        for key, each in account.attributes.items():
            if key not in _NOT_NUMBERED:
                whole.attributes[f"{key}{position}"] = Attribute(
                    f"{each.name}{position}", each.text
                )
    return ClassAd.wrap(
        {key: whole.attributes[key] for key in sorted(sorted(whole.attributes), key=len)}
    )


def with_subtree_sums(accounts: Sequence[ClassAd]) -> list[ClassAd]:
    """Add each group's usage to its ancestors'. Parents must come before their children."""
    summed = {string(ad, "name"): ad.overlay({}) for ad in accounts}
    for name, ad in reversed(summed.items()):
        if ad.flag("isaccountinggroup") and (above := string(ad, "accountinggroup")) != name:
            parent = summed[above]
            parent.update({key: number(parent, key) + number(ad, key) for key in _SUMMED})
            begins = (number(each, "beginusagetime") for each in (parent, ad))
            parent["BeginUsageTime"] = min(filter(None, begins), default=0)
            parent["LastUsageTime"] = max(number(each, "lastusagetime") for each in (parent, ad))
    return list(summed.values())
