"""Two ways to divide an amount among claimants. Each returns the awards and what is left."""

from collections.abc import Sequence
from math import floor
from typing import NamedTuple

from negotiator.groups.quotas import sum_left_to_right


class Claimant(NamedTuple):
    """A subtree, or a group's own submitters, competing for surplus."""

    #: The most that it can use; always positive.
    claim: float
    #: Its quota.
    weight: float
    last_served: float


def water_fill(amount: float, claimants: Sequence[Claimant]) -> tuple[list[float], float]:
    """Divide by weight, cap each award at its claim, and divide the excess again.

    Claimants of weight zero split equally whatever the others cannot use.
    """
    awards = [0.0] * len(claimants)
    unmet = [claimant.claim for claimant in claimants]
    for weights in ([claimant.weight for claimant in claimants], [1.0] * len(claimants)):
        while amount > 0:
            waiting = [index for index, claim in enumerate(unmet) if claim > 0]
            total_weight = sum_left_to_right([weights[index] for index in waiting])
            if total_weight <= 0:
                break
            fair = [amount * (weights[index] / total_weight) for index in waiting]
            given = [min(share, unmet[index]) for index, share in zip(waiting, fair, strict=True)]
            for index, award in zip(waiting, given, strict=True):
                awards[index] += award
                unmet[index] -= award
            amount = 0.0 if given == fair else max(0.0, amount - sum_left_to_right(given))
    return awards, amount


def round_robin(amount: float, claimants: Sequence[Claimant]) -> tuple[list[float], float]:
    """Deal whole slots in turn, max(1, floor(amount / claimants still waiting)) at a time.

    The longest unserved goes first, then the larger quota, then the larger claim.
    """
    awards = [0.0] * len(claimants)
    waiting = sorted(
        range(len(claimants)),
        key=lambda i: (claimants[i].last_served, -claimants[i].weight, -claimants[i].claim),
    )
    while waiting and amount >= 1:
        at_a_time = max(1, floor(amount / len(waiting)))
        for index in waiting:
            award = min(at_a_time, claimants[index].claim - awards[index])
            awards[index] += award
            amount -= award
            if amount < at_a_time:
                break
        waiting = [index for index in waiting if awards[index] < claimants[index].claim]
    return awards, amount
