"""The caps that a match must respect, whatever its submitter's share.

Each check yields a reason when it refuses, so explanations come from the code that decides.
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.accountant.usage import Usage
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.matcher import MatchCost
from negotiator.matchmaker.outcome import Obstacle, Preemption, Reason
from negotiator.matchmaker.submitters import SubmitterState
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.jobs import without_nice


class _Ceiling(NamedTuple):
    account: str
    allowed: float
    #: The accounts whose usage counts against it.
    counted: list[str]


class Caps:
    def __init__(
        self,
        inputs: CycleInputs,
        usage: Usage,
        tokens: ConcurrencyLimits,
        priority_of: Callable[[str], float],
    ) -> None:
        self._tree = inputs.tree
        self._quotas = inputs.quotas
        self._accounts = inputs.ledger.submitters
        self._known: dict[str, list[_Ceiling]] = {}
        self._usage = usage
        self._tokens = tokens
        self._priority_of = priority_of

    def on_tokens(self, limits: str) -> Iterator[Reason]:
        for name, used, wanted, allowed in self._tokens.shortages(limits):
            subject = f"the concurrency limit {name}"
            yield cap_reason(Obstacle.CONCURRENCY_LIMIT, name, subject, used, wanted, allowed)

    def on_weight(self, submitter: SubmitterState, terms: MatchCost) -> Iterator[Reason]:
        """Yield the ceiling and the hard quotas that a match would pass, net of its victim."""
        for ceiling in self._ceilings(submitter):
            used = self._held(ceiling)
            if terms.occupant not in ceiling.counted and _passes(used, terms.cost, ceiling.allowed):
                name, subject = ceiling.account, f"the ceiling of {ceiling.account}"
                yield cap_reason(Obstacle.CEILING, name, subject, used, terms.cost, ceiling.allowed)

        regroups = terms.preemption is None and submitter.group.policy.autoregroup
        if regroups or terms.preemption is Preemption.RANK:
            return
        relieved = self._tree.group_of(terms.occupant).path if terms.occupant else ()
        for group in submitter.group.path:
            # A quota by resource is held to by `Limits`.
            if not (
                group.policy.accept_surplus or group.policy.resource_quota or group in relieved
            ):
                used, quota = self._usage.subtree[group], self._quotas[group].subtree
                if _passes(used, terms.cost, quota):
                    subject = f"the quota of group {group.name}"
                    yield cap_reason(
                        Obstacle.GROUP_QUOTA, group.name, subject, used, terms.cost, quota
                    )

    def headroom(self, submitter: SubmitterState) -> float:
        """Return the weight that the submitter's ceilings leave it, as HTCondor rounds it."""
        rooms = [each.allowed - int(self._held(each)) for each in self._ceilings(submitter)]
        return min(rooms, default=inf)

    def _held(self, ceiling: _Ceiling) -> float:
        return sum([self._usage.submitters.get(name, 0.0) for name in ceiling.counted])

    def _ceilings(self, submitter: SubmitterState) -> list[_Ceiling]:
        """Return the submitter's own ceiling, or else those of its user's other accounts."""
        if (found := self._known.get(submitter.name)) is None:
            own = submitter.account.ceiling is not None
            names = [submitter.name] if own else self._tree.inherits_from(submitter.name)
            found = self._known[submitter.name] = [
                _Ceiling(name, allowed, self._counted_with(name))
                for name in names
                if (allowed := self._ceiling_of(name)) is not None
            ]
        return found

    def _counted_with(self, name: str) -> list[str]:
        others = self._tree.other_accounts(name) if name == without_nice(name) else ()
        return [name, *(other for other in others if self._ceiling_of(other) is None)]

    def _ceiling_of(self, name: str) -> float | None:
        return account.ceiling if (account := self._accounts.get(name)) else None

    def is_fair(self, submitter: SubmitterState, terms: MatchCost) -> bool:
        """Whether a preemption by priority would make things fairer. Any other match is fair."""
        if terms.preemption is not Preemption.PRIORITY or terms.occupant is None:
            return True
        ours, theirs = submitter.group, self._tree.group_of(terms.occupant)
        if ours is theirs:
            return submitter.priority < self._priority_of(terms.occupant)
        usage, quotas = self._usage.own, self._quotas
        stays_within = not _passes(usage[ours], terms.cost, quotas[ours].own)
        return stays_within and usage[theirs] > quotas[theirs].own + TOLERANCE


def _passes(used: float, wanted: float, allowed: float) -> bool:
    return wanted > 0 and used + wanted > allowed + TOLERANCE


def cap_reason(
    kind: Obstacle, name: str, subject: str, used: float, wanted: float, allowed: float
) -> Reason:
    lasting = wanted > allowed + TOLERANCE
    if lasting:
        message = (
            f"it needs {shown(wanted)}, and {subject} is only {shown(allowed)} in all,"
            " so it can never start"
        )
    else:
        message = (
            f"{subject}: {shown(used)} of {shown(allowed)} in use, and it needs {shown(wanted)}"
        )
    return Reason(kind, message, name, used, wanted, allowed, lasting)
