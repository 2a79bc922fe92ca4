"""What comes of comparing one cycle of HTCondor's negotiator with ours."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Result(StrEnum):
    """How a comparison came out. The values are JSON keys."""

    AGREED = "agreed"
    DIFFERED = "differed"
    NOT_COMPARABLE = "not_comparable"


class Cause(StrEnum):
    """Why a cycle is not comparable. The values are JSON keys."""

    MISSED = "missed"
    POOL_MOVED = "pool_moved"
    TIES = "ties"
    SCHEDD_UNREAD = "schedd_unread"
    SCHEDD_CURBED = "schedd_curbed"
    NEGOTIATOR_GAVE_UP = "negotiator_gave_up"


class Difference(NamedTuple):
    """One count that is not the same. The field names are JSON keys."""

    #: `group`, `submitter`, `preempted` or `kind`.
    by: str
    name: str
    htcondor: int
    ours: int


#: Counts of matches, and of claims lost to them, by the first two fields of a `Difference`.
Decisions = Counter[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What came of comparing one cycle."""

    #: When HTCondor's cycle began, and how many matches it made.
    time: int
    matches: int
    #: Set if it is not comparable, and then the rest is empty.
    cause: Cause | None = None
    htcondor: Decisions = field(default_factory=Counter)
    strict: Decisions = field(default_factory=Counter)
    differences: Sequence[Difference] = ()

    @property
    def result(self) -> Result:
        """Whether we agreed, differed, or could not tell."""
        if self.cause:
            return Result.NOT_COMPARABLE
        return Result.DIFFERED if self.differences else Result.AGREED
