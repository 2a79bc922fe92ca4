"""Each user's budget for costly evaluations, so that its jobs can delay only its own.

Ordinary work is free, and what goes beyond it is drawn from the budget. Once that is spent, the
user's costly jobs are put off and its others are served as ever. Cycles that follow one
another closely share a budget, and the ledger remembers which jobs are costly.

A job that spends the last of a budget rests for as many periods as its user has other costly
jobs. So each of them has its turn in the end.
"""

from typing import NamedTuple

from negotiator.accountant.ledger import Spending
from negotiator.model import attributes as attr
from negotiator.model.jobs import Request, Submitter

#: In steps, and so many more for each slot of the pool.
BUDGET = 400_000
BUDGET_PER_SLOT = 1000
#: Jobs that have begun to draw may go on to so many budgets, or the costliest could never match.
OVERDRAFT = 3
#: The seconds after which a budget is renewed.
PERIOD = 30


class Setback(NamedTuple):
    """Why a request is not served in this cycle."""

    cause: str
    #: Whether it only waits for the budget. If not, it is set aside.
    is_put_off: bool = False


class Budget:
    """One user's budget, as a cycle draws on it."""

    def __init__(self, name: str, size: int, past: Spending | None, now: float) -> None:
        self._size = size
        since, steps, costly = past or Spending(now, 0, {})
        is_renewed = not since <= now < since + PERIOD
        self._since, self._spent = (now, 0.0) if is_renewed else (since, steps)
        self._past = {job: (max(0, n - is_renewed), fault) for job, (n, fault) in costly.items()}
        self._costly: dict[str, tuple[int, str]] = {}
        self._drawing: set[str] = set()
        #: The job that spent the last of the budget, if one did so in this cycle.
        self._last: str | None = None
        self._wait = Setback(
            f"its expressions are costly, and {name} has a budget of {size:,} steps of"
            f" evaluation in {PERIOD} s, for which its costly jobs take turns",
            is_put_off=True,
        )

    def review(self, job: str) -> Setback | None:
        """Note that a job is still queued, and say why it is not to be tried now, if so."""
        if job in self._past:
            self._costly[job] = self._past[job]
        return self.setback(job)

    def setback(self, job: str) -> Setback | None:
        """Say why a job is not to be tried now, if it is known to be costly."""
        if job not in self._costly or self.left_for(job):
            return None
        return self._setback_of(job)

    def left_for(self, job: str) -> float:
        """Return how many steps the job may draw."""
        rests = job in self._costly and self._costly[job][0] > 0
        may_draw = job in self._drawing or not (rests or self._spent >= self._size)
        return max(0, OVERDRAFT * self._size - self._spent) if may_draw else 0

    def draw(self, job: str, steps: float) -> None:
        """Charge a job's work, of which `left_for` has allowed some."""
        self._drawing.add(job)
        self._costly[job] = 0, ""
        if self._spent < self._size <= self._spent + steps:
            self._last = job
        self._spent += steps

    def refuse(self, job: str, fault: str = "") -> Setback:
        """Note that a job needs more than is left for it, or has this fault, and say which."""
        self._costly[job] = 0, fault
        return self._setback_of(job)

    def spending(self) -> Spending | None:
        """Return what the next cycle must know, if anything."""
        costly = dict(self._costly)
        if self._last:
            costly[self._last] = len(costly), costly[self._last][1]
        return Spending(self._since, self._spent, costly) if costly or self._spent else None

    def _setback_of(self, job: str) -> Setback:
        fault = self._costly[job][1]
        return Setback(fault) if fault else self._wait


def budget_for(slots: int) -> int:
    """Return the size of a budget in a pool of so many slots."""
    return BUDGET + BUDGET_PER_SLOT * slots


def payer_of(submitter: Submitter, request: Request) -> str:
    """Return whose budget a request draws on: its owner's, who may type any accounting name."""
    owner, (_, at, domain) = request.ad.string(attr.OWNER), submitter.name.rpartition("@")
    return f"{owner}{at and at + domain}" if owner else submitter.name


def key_of(submitter: Submitter, request: Request) -> str:
    """Return the name by which a request is known from cycle to cycle."""
    return f"{submitter.schedd}#{request.jobs[0]}"
