"""Common files: input that several jobs share, and that a host keeps once, in a catalog.

Since HTCondor 25.12 a startd takes the catalogs that it already has off a job's `RequestDisk`.
"""

from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Binary, Node, Reference, bare, conjuncts
from negotiator.expr.values import as_number
from negotiator.model import attributes as attr
from negotiator.model.references import expression_of
from negotiator.model.slots import Slot


def uses_common_files(job: ClassAd) -> bool:
    """Return whether the job's schedd has named catalogs for it."""
    return attr.REQUESTED_CATALOGS in job.attributes


def disk_needed(requested: float, slot: Slot, job: ClassAd, evaluator: Evaluator) -> float:
    """Return the disk that a job requests, less that of its common files which the slot has."""
    if not (uses_common_files(job) and (discount := disk_discount(slot))):
        return requested
    return requested - min(requested, as_number(evaluator.evaluate(discount, slot.ad, job)) or 0)


def disk_discount(slot: Slot) -> Node | None:
    """Return the startd's `CATALOG_SPACE`, which is evaluated in the slot with a job as TARGET.

    The slot has it in a clause of `WithinResourceLimits`: `(RequestDisk - CATALOG_SPACE) <= Disk`.
    """
    limits = expression_of(slot.ad.attributes.get(attr.WITHIN_LIMITS))
    return limits and _discount_in(limits)


@lru_cache(maxsize=256)
def _discount_in(limits: Node) -> Node | None:
    for clause in conjuncts(limits):
        match bare(clause):
            case Binary(operator="<=", left=needed, right=Reference(name=attr.DISK)):
                match bare(needed):
                    case Binary(operator="-", left=Reference(name=name), right=discount):
                        if name == attr.REQUEST[attr.DISK]:
                            return discount
    return None
