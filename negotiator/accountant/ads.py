"""Reading a ledger from accounting ads.

They are the collector's, those of `condor_userprio -long -modular`, or the one ad with numbered
attributes that `condor_userprio -long` prints.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from negotiator.accountant.leases import read_leases
from negotiator.accountant.ledger import BEST_PRIORITY, WORST_PRIORITY, Account, Ledger, Owed
from negotiator.accountant.priorities import configured_factor
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.groups.tree import GroupTree
from negotiator.policy.amounts import read_amounts
from negotiator.policy.policy import Policy

#: Followed by a resource's name: the seconds for which an account has held one unit of it.
RESOURCE_USAGE = "AccumulatedUsage_"
_NUMBERED = re.compile(r"([A-Za-z]+)([0-9]{1,9})")
#: HTCondor's tools show priorities to six digits.
_SAME_FACTOR = 1e-6
#: HTCondor keeps a real priority to six decimals, and an ad has a number to 15 or 16 digits.
_KEPT_DECIMALS, _LOST_IN_AN_AD = 6, 1e-14


def split_accounts(ads: Iterable[ClassAd]) -> list[ClassAd]:
    """Return an ad for each account, whichever form they came in."""
    accounts: list[ClassAd] = []
    for ad in ads:
        accounts += _unnumbered(ad) if "name1" in ad or "numsubmittors" in ad else [ad]
    return accounts


def _unnumbered(ad: ClassAd) -> Iterator[ClassAd]:
    """Split an ad with `Name1`, `Priority1`, `Name2` and so on into an ad for each number."""
    accounts: defaultdict[int, Attributes] = defaultdict(dict)
    for attribute in ad.attributes.values():
        if numbered := _NUMBERED.fullmatch(attribute.name):
            name, position = numbered.groups()
            accounts[int(position)][name.lower()] = Attribute(name, attribute.text)
    shared = {name: ad.attributes[name] for name in ad.attributes.keys() & {"lastupdate"}}
    return (ClassAd.wrap(shared | accounts[position]) for position in sorted(accounts))


def ledger_from_ads(
    ads: Iterable[ClassAd], policy: Policy, source: str, errors: dict[str, str] | None = None
) -> Ledger:
    """Return a ledger in which no time passes. `source` names the ads in errors.

    A damaged account is an error, unless `errors` is given to note it in, by name.

    HTCondor does not say who chose a factor. One that is not what `policy` would give is taken to
    be an administrator's, and so outlasts a change of configuration.
    """
    tree = GroupTree(policy)
    submitters, groups, last_served = {}, {}, {}
    group_credit, submitter_credit, owed = {}, {}, {}
    for ad in split_accounts(ads):
        record = _AccountingAd(ad, source)
        name = record.name
        try:
            if ad.flag("isaccountinggroup", default=tree.get(name) is not None):
                # A group that has no factor of its own is shown with 0, and priced at the default.
                factor = record.number("PriorityFactor") or policy.default_factor
                groups[name.lower()] = record.account(factor)
                if served := record.number("LastServed"):
                    last_served[name.lower()] = served
                if credit := ad.number("sharecredit"):
                    group_credit[name.lower()] = credit
                if protected := ad.number("protectedusage"):
                    owed[name.lower()] = Owed(0.0, False, 0.0, protected=protected)
            else:
                submitters[name] = record.of_submitter(configured_factor(name, policy, tree))
                if credit := ad.number("sharecredit"):
                    submitter_credit[name] = credit
        except NegotiatorError as error:
            if errors is None:
                raise
            errors[name] = error.cause
    return Ledger(
        submitters=submitters,
        groups=groups,
        last_served=last_served,
        group_credit=group_credit,
        submitter_credit=submitter_credit,
        owed=owed,
    )


class _AccountingAd:
    """One account's ad, read strictly: a damaged priority must not pass for a new account's."""

    def __init__(self, ad: ClassAd, source: str) -> None:
        self._ad = ad
        self._location = Location(source)
        self.name: str = ad.string("name")
        kind = ad.string("mytype", "Accounting")
        if not self.name or kind.lower() not in ("accounting", "*", ""):
            problem = f"{self.name} is a {kind} ad" if self.name else "an ad has no Name"
            cause = f"{problem}; is the file whole, and from `condor_userprio -long -allusers`?"
            raise NegotiatorError(cause, self._location)

    def number(self, name: str, default: float = 0.0) -> float:
        """Return a numeric attribute, or the default if it is absent. Else raise an error."""
        if name not in self._ad:
            return default
        value = self._ad.number(name)
        if value is None:
            text = self._ad.attributes[name.lower()].text
            cause = f"the {name} of {self.name} must be a number, not {text[:40]}"
            raise NegotiatorError(cause, self._location)
        return float(value)

    def _real_priority(self, factor: float) -> float:
        """Return HTCondor's own number to the last bit, on which a pie's last match can depend."""
        quotient = self.number("Priority") / factor
        kept = round(quotient, _KEPT_DECIMALS)
        return kept if math.isclose(quotient, kept, rel_tol=_LOST_IN_AN_AD) else quotient

    def of_submitter(self, configured: float) -> Account:
        """Return the account of a submitter to whom the policy gives this factor."""
        factor = max(1.0, self.number("PriorityFactor") or configured)
        differs = not math.isclose(factor, configured, rel_tol=_SAME_FACTOR)
        chosen = factor if self._ad.flag("priorityfactorisset", default=differs) else None
        leases = read_leases(self._ad.number, configured)
        first = configured if "factor" in leases else factor
        return self.account(factor)._replace(factor=chosen, first_factor=first, leases=leases)

    def account(self, factor: float) -> Account:
        """Return the account, given the factor by which the ad's `Priority` was multiplied."""
        ceiling = self.number("Ceiling", -1)
        by_resource = self._ad.string("ResourceCeilings")
        slot_seconds = self.number("AccumulatedUsage")
        prefix = RESOURCE_USAGE.lower()
        return Account(
            real_priority=min(max(BEST_PRIORITY, self._real_priority(factor)), WORST_PRIORITY),
            ceiling=ceiling if ceiling >= 0 else None,
            resource_ceilings=read_amounts(by_resource) if by_resource else {},
            floor=max(0.0, self.number("Floor")),
            accumulated_usage=slot_seconds,
            weighted_accumulated_usage=self.number("WeightedAccumulatedUsage", slot_seconds),
            begin_usage_time=self.number("BeginUsageTime") or None,
            last_usage_time=self.number("LastUsageTime") or None,
            resource_usage={
                name.removeprefix(prefix): self.number(name)
                for name in self._ad.attributes
                if name.startswith(prefix)
            },
        )
