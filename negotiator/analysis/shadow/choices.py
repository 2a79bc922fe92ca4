"""Going through the combinations of several open questions, or some if they are too many."""

import random
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import TypeVar

T = TypeVar("T")


def combinations(choices: Sequence[Sequence[T]], most: int) -> tuple[list[tuple[T, ...]], bool]:
    """Return at most so many ways to take one of each, and whether those are all.

    The first takes the first of each. A sample also has the one that takes the last of each, and
    then those that depart from the first in one place.
    """
    if prod(map(len, choices)) <= most:
        return list(product(*choices)), True
    chance, first = random.Random(0), (0,) * len(choices)
    picks = dict.fromkeys([first, tuple(len(each) - 1 for each in choices)])
    near = [(place, index) for place, each in enumerate(choices) for index in range(1, len(each))]
    for place, index in chance.sample(near, min(len(near), most // 2)):
        picks[(*first[:place], index, *first[place + 1 :])] = None
    while len(picks) < most:
        picks[tuple(chance.randrange(len(each)) for each in choices)] = None
    ways = [tuple(each[index] for each, index in zip(choices, pick, strict=True)) for pick in picks]
    return ways[:most], False
