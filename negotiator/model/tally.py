"""A number of jobs or slots, with their total weight."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tally:
    """A count and a total weight, which add up together."""

    count: int = 0
    weight: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.count + other.count, self.weight + other.weight)
