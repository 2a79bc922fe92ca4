"""Weight: the one unit of usage, quotas and shares."""

from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import Result, as_number
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.literals import literals
from negotiator.policy.policy import Policy

#: A larger weight counts as 1, as a negative one does. Beside it, other weights would round away.
MAX_WEIGHT = 2.0**53


class SlotWeights:
    """Evaluates what slots weigh under a policy, and estimates it for jobs."""

    def __init__(self, policy: Policy, evaluator: Evaluator) -> None:
        self._policy = policy
        self._evaluator = evaluator

    def weigh(self, slot: ClassAd) -> float:
        """Return what the slot counts for in this pool."""
        return self.slot_weight(slot) if self._policy.use_slot_weights else 1.0

    def slot_weight(self, slot: ClassAd) -> float:
        """Return the slot's `SlotWeight`, else the policy's, else 1, even with weights off."""
        weight = None
        if not self._policy.force_slot_weight:
            weight = as_number(_aliased(slot) or self._evaluator.lookup(attr.SLOT_WEIGHT, slot))
        if weight is None:
            weight = as_number(self._evaluator.evaluate(self._policy.slot_weight, slot))
        return weight if weight is not None and 0 <= weight <= MAX_WEIGHT else 1.0

    def estimate(self, job: ClassAd) -> float:
        """Return the weight of a slot that has just what the job asks for, as a schedd would."""
        cpus = amount_in(job, attr.REQUEST[attr.CPUS], 1)
        asked = {
            name: amount
            for _, name in self._policy.slot_weight.references
            if (amount := job.number(attr.REQUEST[name])) is not None
        }
        return self.slot_weight(_slot_with(tuple(asked), cpus, *asked.values()))


@lru_cache(maxsize=256, typed=True)
def _slot_with(names: tuple[str, ...], cpus: float, *amounts: float) -> ClassAd:
    size = {"Cpus": cpus, "Memory": cpus * 1024, "Disk": cpus * 1024, "GPUs": 0}
    return ClassAd.wrap(literals(size | dict(zip(names, amounts, strict=True))))


def _aliased(slot: ClassAd) -> Result | None:
    """Return the value of the usual `SlotWeight = Cpus` without the evaluator, else None."""
    weight = slot.attributes.get(attr.SLOT_WEIGHT)
    if weight and weight.text == "Cpus" and (cpus := slot.attributes.get(attr.CPUS)):
        return cpus.constant
    return None
