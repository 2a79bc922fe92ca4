"""The projection: which attributes of lazily read slots must be loaded before a cycle.

They are the declared ones of `model/attributes.py`, and whatever the expressions of the policy, the
slots and the jobs refer to.
"""

from collections.abc import Iterable

from negotiator.accountant.ledger import Ledger
from negotiator.expr.nodes import Node
from negotiator.lazy_ads.ads import LazyAds
from negotiator.matchmaker.caps import limits_of
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.jobs import Submitter
from negotiator.model.references import MyAd, ReferenceFinder, References, hides_scopes
from negotiator.model.slots import STANDARD_RESOURCES
from negotiator.policy.policy import Policy


def load_for_slots(ads: LazyAds) -> None:
    """Load what a cycle reads in a slot under any policy."""
    ads.load(attr.names(Use.SLOT, unless=Use.IF_DISCOUNTING | Use.IF_PREEMPTING | Use.IF_TRIMMING))
    listed = ads.distinct({attr.MACHINE_RESOURCES})[attr.MACHINE_RESOURCES]
    lists = [each.constant for each in listed]
    if not all(isinstance(each, str) for each in lists):
        ads.load_all()
    resources = " ".join([*STANDARD_RESOURCES, *map(str, lists)]).replace(",", " ").split()
    ads.load(attr.names_for(resources, Use.SLOT))
    # Placing a job of several parts looks for its requests in the slot too, as unscoped names.
    ads.load([attr.REQUEST[resource] for resource in resources])


def load_for_policy(ads: LazyAds, policy: Policy, ledger: Ledger) -> None:
    """Load what a cycle reads in a slot under this policy, besides the names of resources."""
    names, expressions = of_every_slot(policy, ledger)
    names += attr.names(Use.SLOT, unless=_switched_off(policy))
    ads.load(names, [*expressions, *policy.matching_expressions])


def load_for_odd_jobs(ads: LazyAds, submitters: Iterable[Submitter]) -> None:
    """Load everything if a job has an attribute `My` or `Target`, which hides what it reads."""
    jobs = (request.ad.attributes for each in submitters for request in each.requests)
    if any(map(hides_scopes, jobs)):
        ads.load_all()


def of_every_slot(policy: Policy, ledger: Ledger) -> tuple[list[str], list[Node]]:
    """Return the names and expressions that are read even in a slot that is not on offer.

    The names that go with each of the slot's own resources are not among them.
    """
    names = list(attr.names(Use.COUNT, unless=_switched_off(policy)))
    names += [attr.AMOUNT[name] for limit in limits_of(policy, ledger) for name in limit.caps]
    if policy.poolsize_constraint and policy.projects_claimed_slots:
        names += attr.ASKED_OF_CLAIMED
    expressions = policy.slot_weight, policy.slot_constraint, policy.poolsize_constraint
    return names, list(filter(None, expressions))


def _switched_off(policy: Policy) -> Use:
    """Return the conditions for reading an attribute that this policy does not meet."""
    unmet = Use(0) if policy.discount_suspended else Use.IF_DISCOUNTING
    unmet |= Use(0) if policy.trim_shutdown_threshold > 0 else Use.IF_TRIMMING
    return unmet if policy.consider_preemption else unmet | Use.IF_PREEMPTING


class LazyReferenceFinder(ReferenceFinder):
    """A `ReferenceFinder` that loads what each expression mentions before it follows the names."""

    def __init__(self, ads: LazyAds) -> None:
        super().__init__(ads)
        self._ads = ads
        self._seen: set[Node] = set()

    def find(self, node: Node, side: MyAd) -> References:
        """Load what `node` mentions in the slots, and return what it can read."""
        if node not in self._seen:
            self._seen.add(node)
            self._ads.load((), [node])
        return super().find(node, side)
