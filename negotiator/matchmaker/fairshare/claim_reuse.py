"""The claims that should start no further job, in a pool whose schedds reuse claims.

Otherwise no cycle would be asked about their slots until CLAIM_WORKLIFE is over. They are the
claims on nodes where room is kept for another job, and as many of those of an account that is over
its target as others, who wait, are short of theirs.
"""

from collections.abc import Iterator, Sequence

from negotiator.accountant.usage import Usage
from negotiator.accountant.weights import SlotWeights
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.outcome import Match
from negotiator.matchmaker.services import Services
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot


def claims_to_retire(
    inputs: CycleInputs, usage: Usage, matches: Sequence[Match], services: Services
) -> list[Slot]:
    """Return the slots of the claims that should end with their present job."""
    if services.targets is None:
        return []
    reservations = services.checks.reservations
    claims = dict.fromkeys(reservations.awaited_claims() if reservations else ())
    shares = {n: s for g in services.targets.groups.values() for n, s in g.submitters.items()}
    claims |= dict.fromkeys(_over_target(inputs, usage, shares, set(claims)))
    evicted = {slot.name for match in matches for grant in match.grants for slot in grant.victims}
    listed = set(inputs.snapshot.slots)
    return [s for claim in claims for s in claim.slots if s in listed and s.name not in evicted]


def _over_target(
    inputs: CycleInputs, usage: Usage, shares: dict[str, Share], first: set[Claim]
) -> Iterator[Claim]:
    """Yield the claims that are more than half beyond their holder's target, the oldest first."""
    excess = {name: usage.submitters.get(name, 0) - each.target for name, each in shares.items()}
    short = sum([-excess[n] for n, each in shares.items() if -excess[n] >= each.lightest_idle / 2])
    if short <= 0:
        return
    weigh = SlotWeights(inputs.policy, inputs.evaluator).weigh
    claims = [c for c in inputs.claims if c.end is None and excess.get(c.submitter, 0) > 0]
    # Ties go by name. If each cycle chose others, more claims would end than any had named.
    for claim in sorted(claims, key=lambda c: (c not in first, c.start or 0, c.slots[0].name)):
        weight = sum([weigh(slot.ad) for slot in claim.slots])
        if excess[claim.submitter] > weight / 2 and short > 0:
            excess[claim.submitter], short = excess[claim.submitter] - weight, short - weight
            yield claim
