"""The sums over a run of `shadow`. They grow with the number of accounts, and not with time."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from negotiator.analysis.shadow.results import Cause, Decisions, Difference, Result, Verdict


class DifferingCycle(NamedTuple):
    """A cycle that differed, and where it is saved, if it is."""

    time: int
    differences: Sequence[Difference]
    saved: Path | None


@dataclass
class Totals:
    """How the cycles compared, and what `strict` would have done in those that could be."""

    #: The latest ones.
    differing: deque[DifferingCycle]
    results: Counter[Result] = field(default_factory=Counter)
    causes: Counter[Cause] = field(default_factory=Counter)
    #: Of the cycles that agreed, those in which neither negotiator made a match.
    agreed_idle: int = 0
    agreed_matches: int = 0
    strict_differed: int = 0
    htcondor: Decisions = field(default_factory=Counter)
    strict: Decisions = field(default_factory=Counter)

    def add(self, verdict: Verdict, saved: Path | None) -> None:
        """Count one cycle."""
        self.results[verdict.result] += 1
        if verdict.cause:
            self.causes[verdict.cause] += 1
        if verdict.result is Result.AGREED:
            self.agreed_idle += not verdict.matches
            self.agreed_matches += verdict.matches
        if verdict.result is Result.DIFFERED:
            self.differing.append(DifferingCycle(verdict.time, verdict.differences, saved))
        self.strict_differed += verdict.strict != verdict.htcondor
        self.htcondor.update(verdict.htcondor)
        self.strict.update(verdict.strict)
