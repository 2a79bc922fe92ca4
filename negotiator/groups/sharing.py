"""Two ways to divide an amount among claimants. Each returns the awards and what is left."""

from collections.abc import Sequence
from math import floor
from typing import NamedTuple


class Claimant(NamedTuple):
    """A subtree, or a group's own submitters, competing for surplus."""

    #: The most that it can use; always positive.
    claim: float
    #: Its quota.
    weight: float
    last_served: float


def water_fill(amount: float, claimants: Sequence[Claimant]) -> tuple[list[float], float]:
    """Divide among claimants as `by_weight` does."""
    claims = [claimant.claim for claimant in claimants]
    return by_weight(amount, claims, [claimant.weight for claimant in claimants])


def by_weight(
    amount: float, claims: Sequence[float], weights: Sequence[float]
) -> tuple[list[float], float]:
    """Divide by weight, cap each award at its claim, and divide the excess again.

    Claims of weight zero split equally whatever the others cannot use.
    """
    awards, unmet, indices = [0.0] * len(claims), list(claims), range(len(claims))
    are_equal = False
    while amount > 0:
        total_weight = 0.0  # Sums are from left to right, as in `sum_left_to_right`.
        for index in indices:
            if unmet[index] > 0:
                total_weight += weights[index]
        if total_weight <= 0:
            if are_equal:
                break
            weights, are_equal = [1.0] * len(claims), True
            continue
        given, is_cut = 0.0, False
        for index in indices:
            if (claim := unmet[index]) > 0:
                if claim < (award := amount * (weights[index] / total_weight)):
                    award, is_cut = claim, True
                awards[index] += award
                unmet[index] = claim - award
                given += award
        amount = max(0.0, amount - given) if is_cut else 0.0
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
