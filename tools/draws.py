"""The random choices from which pools and cases are drawn."""

import random
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class Draws(random.Random):
    """A seeded generator that also makes weighted choices."""

    def chance(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random() < probability

    def pick(self, weighted: Mapping[T, float]) -> T:
        """Return one of the keys, each as often as its weight says."""
        return self.choices(list(weighted), list(weighted.values()))[0]
