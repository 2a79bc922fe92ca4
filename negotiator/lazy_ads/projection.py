"""What a cycle and its explanations read in a slot, and so must have been asked of a sheet.

tests/sheet/test_needs.py watches cycles for any name that is missing here.
"""

from collections.abc import Iterable

from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import limits_of
from negotiator.expr.nodes import Node
from negotiator.lazy_ads.ads import LazyAds
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import READ_AGAINST_A_JOB
from negotiator.model.jobs import Submitter
from negotiator.model.references import MyAd, ReferenceFinder, References, hides_scopes
from negotiator.policy.policy import Policy

#: Read in any slot, to count and charge for it.
OF_EVERY_SLOT = (
    *("name", "machine", "state", "partitionableslot", "mycurrenttime", "slotweight"),
    *("machineresources", "cpus", "memory", "disk", "gpus", attr.UNAVAILABLE),
    *("accountinggroup", "remoteuser", "preemptingaccountinggroup", "preemptinguser"),
    *("concurrencylimits", "preemptingconcurrencylimits", "enteredcurrentstate", "jobstart"),
    *("jobid", attr.QUEUE, attr.PROJECT, attr.TIME_LIMIT, attr.JOB_DURATION),
)
_OF_A_SLOT_ON_OFFER = (
    *READ_AGAINST_A_JOB,
    *("remotescheddname", "wantmatching", "workingcm", "daemonshutdown", "daemonshutdownfast"),
    attr.ASSIGNS_DEVICES,
)
_BEFORE_A_RESOURCE = ("", "consumption", "available", "request")


def ask_for_slots(sheet: LazyAds) -> None:
    """Ask for all that is read under any policy."""
    sheet.ask([*OF_EVERY_SLOT, *_OF_A_SLOT_ON_OFFER])
    lists = [each.constant for each in sheet.distinct({"machineresources"})["machineresources"]]
    if not all(isinstance(each, str) for each in lists):
        sheet.ask_all()
    resources = " ".join(["cpus memory disk gpus", *map(str, lists)]).lower().replace(",", " ")
    sheet.ask(prefix + name for name in set(resources.split()) for prefix in _BEFORE_A_RESOURCE)


class LazyReferenceFinder(ReferenceFinder):
    """Asks the sheet for what each expression mentions, as `Significance` comes upon it."""

    def __init__(self, sheet: LazyAds) -> None:
        super().__init__(sheet)
        self._sheet = sheet
        self._seen: set[Node] = set()

    def find(self, node: Node, side: MyAd) -> References:
        if node not in self._seen:
            self._seen.add(node)
            self._sheet.ask((), [node])
        return super().find(node, side)


def of_every_slot(policy: Policy, ledger: Ledger) -> tuple[list[str], list[Node]]:
    """Return the further names and the expressions that this policy reads in any slot."""
    names = [name.lower() for limit in limits_of(policy, ledger) for name in limit.caps]
    names += ["activity"] if policy.discount_suspended else []
    expressions = policy.slot_weight, policy.slot_constraint, policy.poolsize_constraint
    return names, list(filter(None, expressions))


def ask_for_policy(sheet: LazyAds, policy: Policy, ledger: Ledger) -> None:
    names, expressions = of_every_slot(policy, ledger)
    names += ["retirementtimeremaining"] if policy.consider_preemption else []
    sheet.ask(names, [*expressions, *policy.matching_expressions])


def ask_for_odd_jobs(sheet: LazyAds, submitters: Iterable[Submitter]) -> None:
    """What a job reads cannot be told if it has an attribute called `My` or `Target`."""
    jobs = (request.ad.attributes for each in submitters for request in each.requests)
    if any(map(hides_scopes, jobs)):
        sheet.ask_all()
