"""Credit: what an account was owed and did not receive, in weight-seconds. A debt is negative.

Between two cycles, each group is owed what the first of them worked out, and

    d credit / dt = owed - usage - wasted - its part of what nobody used

The last term keeps the sum at zero, so that idle cores put nobody in credit. It is shared by those
with waiting jobs, in proportion to what they are owed. The same holds among a group's submitters.
*Wasted* is room that stands idle for the account, out of all proportion to what it runs.
Credit fades, and has a bound. It is integrated between the starts and ends of claims, so it does
not depend on how often the ledger is brought up to date.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import expm1, log

from negotiator.accountant.ledger import Ledger, Owed
from negotiator.model.figures import TOLERANCE
from negotiator.policy.policy import Policy

#: In units of PRIORITY_HALFLIFE: the half-life of credit, the time over which it is paid back, and
#: for how long a group's whole quota can be banked.
_MEMORY, _PAYBACK, _BANKED = 14.0, 0.5, 2.0
#: So many times an account's usual usage may stand idle for its jobs, free of charge.
_FREE_IDLE = 4.0
#: Less than this many weight-seconds is forgotten.
_NEGLIGIBLE = 1e-3


def is_short(usage: float, owed: float) -> bool:
    """Return whether reports count an account as short: it has under 3/4 of what it is owed."""
    return usage < 0.75 * owed - TOLERANCE


def wasted(idle: float, real_priority: float) -> float:
    """Return how much of the weight that stands idle for a submitter counts as received.

    Otherwise a small share of short, wide jobs could keep the pool draining for ever.
    """
    return max(0.0, idle - _FREE_IDLE * real_priority)


def within(bound: float, amount: float) -> float:
    """Return an amount of credit or debt, cut to a bound."""
    return amount if -bound < amount < bound else max(-bound, min(bound, amount))


def _halflife(policy: Policy) -> float:
    return min(policy.priority_halflife, 1e12)  # so that no multiple of it overflows


def payback_seconds(policy: Policy) -> float:
    """Return the time over which credit is paid back: so much credit raises a target by 1."""
    return _PAYBACK * _halflife(policy)


def banked_seconds(policy: Policy) -> float:
    """Return the bound on a group's credit or debt, for each unit of its quota."""
    return _BANKED * _halflife(policy)


class CreditDecay:
    """How much of each moment's credit is left at the end of a period."""

    def __init__(self, start: float, end: float, policy: Policy) -> None:
        self._start, self._end = start, end
        self._rate = log(2) / _MEMORY / _halflife(policy)
        #: The seconds of the period, each faded to its end; and what is left of older credit.
        self.seconds = self._since(start)
        self.left = 1 + expm1(-self._rate * (end - start))

    def usage(self, constant: float, spans: Iterable[tuple[float, float, float]]) -> float:
        """Return the faded weight-seconds of a constant weight, and of (start, end, weight)s."""
        since = self._since
        return constant * self.seconds + sum([w * (since(a) - since(b)) for a, b, w in spans])

    def _since(self, moment: float) -> float:
        seconds = self._end - moment
        return -expm1(-self._rate * seconds) / self._rate if self._rate * seconds else seconds


def accrue_credit(ledger: Ledger, used: Mapping[str, float], decay: CreditDecay) -> Ledger:
    """Return the ledger with its credit at the end of a period. `used` is by submitter, faded."""
    groups, submitters = (
        {name: left for name, each in old.items() if abs(left := each * decay.left) > _NEGLIGIBLE}
        for old in (ledger.group_credit, ledger.submitter_credit)
    )
    by_group = {}
    for key, owed in ledger.owed.items():
        by_group[key] = sum([used.get(name, 0.0) for name in owed.submitters])
        if len(owed.submitters) > 1:
            _add(submitters, owed.submitters, used, decay.seconds)
    if len(by_group) > 1:
        _add(groups, ledger.owed, by_group, decay.seconds)
    return replace(ledger, group_credit=groups, submitter_credit=submitters)


def _add(
    credit: dict[str, float], owed: Mapping[str, Owed], used: Mapping[str, float], seconds: float
) -> None:
    """Add to `credit` what each account went short by. Only one with waiting jobs goes short."""
    if (waiting := sum([each.weight for each in owed.values() if each.is_waiting])) <= 0:
        return
    short = {}
    for name, each in owed.items():
        missed = (each.weight - each.wasted) * seconds - used.get(name, 0.0)
        short[name] = missed if each.is_waiting or missed < 0 else 0.0
    unused = sum(short.values()) / waiting
    for name, each in owed.items():
        total = credit.get(name, 0.0) + short[name] - unused * each.weight * each.is_waiting
        credit[name] = within(each.bound, total)
