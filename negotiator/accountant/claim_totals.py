"""Claims, weighed and summed by submitter.

From one cycle to the next few claims come or go, so `ClaimTotals` sums anew only for the submitters
of those. `fsum` makes a sum the same in whatever order its terms arrived.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from math import fsum, inf
from typing import NamedTuple

from negotiator.accountant.weights import SlotWeights
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.model.tally import Tally
from negotiator.policy.policy import Policy

_UNTRACKED_RESOURCES = (attr.MEMORY, attr.DISK)


class WeighedClaim(NamedTuple):
    """A claim, with the slots that it is charged for: not those that the policy hides."""

    claim: Claim
    slots: list[Slot]
    weight: float
    #: Of all its slots, as a schedd counts it whatever the negotiator's settings.
    full_weight: float
    #: By lower-case name, all but memory and disk. Empty unless time is being charged for.
    resources: Mapping[str, float]


class SubmitterClaims:
    """One submitter's weighed claims, with the totals of those that are live."""

    def __init__(self, claims: Sequence[WeighedClaim]) -> None:
        self.live = live = [each for each in claims if each.claim.end is None]
        self.ended = [each for each in claims if each.claim.end is not None]
        own, slots, weights, full_weights, held = zip(*live, strict=True) if live else [()] * 5
        self.weight, self.slots = fsum(weights), sum(map(len, slots))
        self.jobs = Tally(len(live), fsum(full_weights))
        self.latest_start = max([claim.start or -inf for claim in own], default=-inf)
        names = sorted(set[str]().union(*held))
        self.resources = {name: fsum([each.get(name, 0) for each in held]) for name in names}


class ClaimTotals:
    """Weighs and sums claims, and keeps from one call to the next what has not changed."""

    def __init__(self, policy: Policy, *, with_resources: bool = True) -> None:
        self._policy = policy
        self._with_resources = with_resources
        self._by_submitter: defaultdict[str, dict[Claim, WeighedClaim]] = defaultdict(dict)
        self._known: dict[Claim, WeighedClaim] = {}
        self._totals: dict[str, SubmitterClaims] = {}
        #: Whether the last weights read the clock or were random, so that none can be kept.
        self._volatile = False

    def weigh(self, claims: Sequence[Claim], evaluator: Evaluator) -> dict[str, SubmitterClaims]:
        """Return each submitter's totals, in the order of their names."""
        known, changed = self._known, set()
        #: A claim that has ended is a new one, with the same slots as the one that is gone.
        gone: dict[tuple[Slot, ...], WeighedClaim] = {}
        for claim in list(known) if self._volatile else known.keys() - claims:
            weighed = known.pop(claim)
            del self._by_submitter[claim.submitter][claim]
            changed.add(claim.submitter)
            if not self._volatile:
                gone[claim.slots] = weighed
        weights, volatile_reads = SlotWeights(self._policy, evaluator), evaluator.volatile_reads
        for claim in filterfalse(known.__contains__, claims):
            if before := gone.get(claim.slots):
                weighed = WeighedClaim(claim, *before[1:])
            else:
                weighed = self._weigh_one(claim, weights, evaluator)
            known[claim] = self._by_submitter[claim.submitter][claim] = weighed
            changed.add(claim.submitter)
        self._volatile = evaluator.volatile_reads != volatile_reads
        for name in changed:
            if own := self._by_submitter[name]:
                self._totals[name] = SubmitterClaims(list(own.values()))
            else:
                del self._totals[name], self._by_submitter[name]
        return dict(sorted(self._totals.items()))

    def charged(self, claims: Sequence[Claim]) -> Sequence[Claim]:
        """Return those of the claims last weighed that the policy neither hides nor discounts."""
        if self._policy.slot_constraint is None and not self._policy.discount_suspended:
            return claims
        return [claim for claim in claims if self._known[claim].slots]

    def _weigh_one(self, claim: Claim, weights: SlotWeights, evaluator: Evaluator) -> WeighedClaim:
        policy, slots, weight, full_weight = self._policy, [], 0.0, 0.0
        resources: dict[str, float] = {}
        for slot in claim.slots:
            own = weights.slot_weight(slot.ad)
            full_weight += own
            if _is_charged(slot, policy, evaluator):
                slots.append(slot)
                weight += own if policy.use_slot_weights else 1.0
                for name in _tracked(slot.resources) if self._with_resources else ():
                    if amount := amount_in(slot.ad, name):
                        resources[name] = resources.get(name, 0) + amount
        return WeighedClaim(claim, slots, weight, full_weight, resources)


@lru_cache(maxsize=256)
def _tracked(resources: tuple[str, ...]) -> list[str]:
    return [name for name in map(str.lower, resources) if name not in _UNTRACKED_RESOURCES]


def claims_by_submitter(
    claims: Sequence[Claim], policy: Policy, now: float
) -> dict[str, SubmitterClaims]:
    """Weigh the claims from scratch, and return each submitter's totals."""
    return ClaimTotals(policy).weigh(claims, Evaluator(now, user_maps=policy.user_maps))


def is_visible(slot: Slot, policy: Policy, evaluator: Evaluator) -> bool:
    """Return whether the slot passes `NEGOTIATOR_SLOT_CONSTRAINT`, if there is one."""
    constraint = policy.slot_constraint
    return constraint is None or is_true(evaluator.evaluate(constraint, slot.ad))


def _is_charged(slot: Slot, policy: Policy, evaluator: Evaluator) -> bool:
    if policy.discount_suspended and (slot.ad.string(attr.ACTIVITY) or "").lower() == "suspended":
        return False
    return is_visible(slot, policy, evaluator)
