"""What `negotiator-daemon` tells the pool about itself and its accounts."""

import itertools
import os
import platform
import time
from collections.abc import Sequence

from negotiator.analysis.accounts import measure_accounts
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.htcondor.collector import withdrawal
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import CONDOR_VERSION, Code
from negotiator.model.ads import number, string
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import printable
from negotiator.pools.htcondor.pool import HTCondorPool
from negotiator.reports.accounting import accounting_ads
from negotiator.reports.negotiator_ad import negotiator_ad
from negotiator.service.loop import Loop

CONDOR_PLATFORM = f"$CondorPlatform: {platform.machine().upper()}-{platform.system()} $"

_SUMMED = ("ResourcesUsed", "WeightedResourcesUsed", "AccumulatedUsage", "WeightedAccumulatedUsage")
_NOT_NUMBERED = ("mytype", "lastupdate", "negotiatorname")


class Advertiser:
    """Makes the daemon's negotiator ad and accounting ads, and sends them to the collectors."""

    def __init__(self, loop: Loop, pool: HTCondorPool, address: Address) -> None:
        self._loop = loop
        self._pool = pool
        self._address = address
        self._sequence = itertools.count(1)
        self._published_accounts: set[str] = set()

    def negotiator_ad(self) -> ClassAd:
        """Return our own ad: who and where we are, and the figures of the last cycles."""
        loop = self._loop
        identity = {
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
        }
        if loop.reconfig_error:
            identity["LastReconfigError"] = printable(str(loop.reconfig_error))
        return negotiator_ad(list(loop.cycles), identity)

    def accounting_ads(self) -> list[ClassAd]:
        """Return an ad for each group and submitter, with usage charged up to now."""
        loop = self._loop
        snapshot, outcome = loop.snapshot or Snapshot((), (), ()), loop.outcome
        shares = outcome.submitters if outcome else None
        ledger = loop.charged_ledger()
        accounts = measure_accounts(loop.claims_policy, snapshot, ledger, time.time())
        ads = accounting_ads(accounts, shares)
        return [ad.overlay({"NegotiatorName": self._pool.name}) for ad in ads]

    def publish(self) -> None:
        """Send our ads to every collector, and withdraw those of accounts that are gone."""
        ours = self.negotiator_ad().overlay({"UpdateSequenceNumber": next(self._sequence)})
        wanted = self._loop.configuration.htcondor.advertise_accounting
        accounts = {string(ad, "name"): ad for ad in self.accounting_ads()} if wanted else {}
        gone = self._published_accounts - accounts.keys()
        self._published_accounts = set(accounts)
        self._pool.collectors.publish(
            [
                (Code.UPDATE_NEGOTIATOR, ours),
                *((Code.UPDATE_ACCOUNTING, ad) for ad in accounts.values()),
                *(
                    withdrawal(
                        Code.WITHDRAW_ACCOUNTING, {"Name": name, "NegotiatorName": self._pool.name}
                    )
                    for name in gone
                ),
            ]
        )

    def withdraw(self) -> None:
        """Remove our negotiator ad from every collector."""
        self._pool.collectors.publish(
            [withdrawal(Code.WITHDRAW_NEGOTIATOR, {"Name": self._pool.name})]
        )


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
    """Return all accounts as one ad, with `Name1`, `Priority1`, `Name2` and so on."""
    whole = ClassAd({"LastUpdate": int(time.time()), "NumSubmittors": len(accounts)})
    for position, account in enumerate(accounts, start=1):
        for key, each in account.attributes.items():
            if key not in _NOT_NUMBERED:
                whole.attributes[f"{key}{position}"] = Attribute(
                    f"{each.name}{position}", each.text
                )
    return whole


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
