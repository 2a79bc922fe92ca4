"""The sentence that says who gains by a change of policy, and who loses."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from negotiator.reports.summary import MOST_NAMES


class Change(NamedTuple):
    """How one account fares."""

    name: str
    #: Positive for a gain. Larger changes are named first.
    gain: float
    #: Such as `2 cores → 4 cores`.
    figures: str


def verdict(changes: Iterable[Change]) -> str:
    """Return a clause such as `a gains (2 cores → 4 cores), and nobody loses`."""
    ranked = sorted(changes, key=lambda change: -abs(change.gain))
    winners, losers = ([each for each in ranked if each.gain * sign > 0] for sign in (1, -1))
    if not winners and not losers:
        return "nobody gains or loses"
    return f"{_side(winners, 'gain')}, and {_side(losers, 'lose')}"


def _side(changes: Sequence[Change], verb: str) -> str:
    if not changes:
        return f"nobody {verb}s"
    if len(changes) == 1:
        return f"{changes[0].name} {verb}s ({changes[0].figures})"
    names = [f"{each.name} ({each.figures})" for each in changes[:MOST_NAMES]]
    names += [f"{len(changes) - MOST_NAMES:,} more"] if len(changes) > MOST_NAMES else []
    return f"{', '.join(names[:-1])} and {names[-1]} {verb}"
