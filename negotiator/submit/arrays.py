"""Arrays of jobs. An array is one cluster, in which each task's `ProcId` is its index."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from negotiator.errors import NegotiatorError
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION

MAX_INDEX = 999_999_999

_NUMBER = r"[0-9]{1,9}"
_POSITIVE = r"[1-9][0-9]{0,8}"
_ARRAY = re.compile(rf"(?:\[([^\]%]*)\]|([^%]*))(?:%({_POSITIVE}))?")
_RANGE = re.compile(rf"({_NUMBER})(?:-({_NUMBER})(?::({_POSITIVE}))?)?")


class Array(NamedTuple):
    """The indexes of an array in ascending order, and how many tasks may run at once."""

    indexes: Sequence[int]
    cap: int | None = None

    @classmethod
    def of_size(cls, size: int) -> Self:
        """Return an array of so many tasks, numbered from 0."""
        _check_size(size)
        return cls(range(size))

    @property
    def step(self) -> int:
        """The distance between the indexes, or 1 if they are not evenly spaced."""
        steps = {b - a for a, b in zip(self.indexes, self.indexes[1:], strict=False)}
        return steps.pop() if len(steps) == 1 else 1


def read_array(text: str) -> Array:
    """Read indexes and any cap, as in `1-9:2,20` or `[1-100]%10`."""
    whole = _ARRAY.fullmatch(re.sub(r"(%[0-9]+)\]$", r"]\1", text))
    if not whole:
        raise NegotiatorError("expected a number above 0 after %, as in 1-100%10")
    found: list[int] = []
    for piece in (whole[1] or whole[2] or "").split(","):
        bounds = _RANGE.fullmatch(piece.strip())
        if not bounds or int(bounds[2] or bounds[1]) < int(bounds[1]):
            raise NegotiatorError("expected indexes such as 0-9, 1-99:2 or 1,5,7")
        run = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1, int(bounds[3] or 1))
        _check_size(len(found) + len(run))
        found += run
    return Array(sorted(set(found)), int(whole[3]) if whole[3] else None)


def _check_size(size: int) -> None:
    if size > MAX_JOBS_PER_SUBMISSION:
        raise NegotiatorError(f"the array passes the limit of {MAX_JOBS_PER_SUBMISSION:,} jobs")
