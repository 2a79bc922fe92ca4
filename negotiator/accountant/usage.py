"""Current usage. It is counted from the claims at the start of a cycle, and never stored."""

from collections import defaultdict
from collections.abc import Mapping

from negotiator.accountant.claim_totals import SubmitterClaims
from negotiator.groups.tree import Group, GroupTree


class Usage:
    """The weight that is held now. A name that holds nothing reads as 0."""

    def __init__(self, tree: GroupTree, claim_totals: Mapping[str, SubmitterClaims]) -> None:
        self._tree = tree
        self.submitters: dict[str, float] = defaultdict(float)
        #: How many slots each submitter holds.
        self.slots: dict[str, int] = defaultdict(int)
        #: A group's own submitters', and its whole subtree's.
        self.own: dict[Group, float] = defaultdict(float)
        self.subtree: dict[Group, float] = defaultdict(float)
        for name, totals in claim_totals.items():
            if totals.slots:
                self.add(name, totals.weight, totals.slots)

    def add(self, submitter: str, weight: float, slots: int = 1) -> None:
        """Charge a submitter and its groups; negative amounts release."""
        group = self._tree.group_of(submitter)
        self.submitters[submitter] += weight
        self.slots[submitter] += slots
        self.own[group] += weight
        for ancestor in group.path:
            self.subtree[ancestor] += weight
