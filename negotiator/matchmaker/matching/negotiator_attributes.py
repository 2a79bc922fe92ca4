"""The attributes by which expressions can read a submitter's priority, usage and quota.

A job gains `Submitter...` attributes and an occupied slot `Remote...` ones. Ads are never changed:
the attributes are laid over them.
"""

from array import array
from collections.abc import Hashable

from negotiator.accountant.ledger import Account
from negotiator.accountant.priorities import effective_priority
from negotiator.accountant.usage import Usage
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.groups.tree import Group
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.literals import literals
from negotiator.model.portions import whole_if_possible
from negotiator.policy.version import GIVES_REMOTE_USER_FLOOR

#: Those of an occupied slot's attributes that change with every match.
OCCUPANT_USAGE = ("remoteuserresourcesinuse", "remotegroupresourcesinuse")


class NegotiatorAttributes:
    """Gives the attributes at the usage of the moment."""

    def __init__(self, inputs: CycleInputs, usage: Usage) -> None:
        self._policy = policy = inputs.policy
        self._tree = tree = inputs.tree
        self._ledger = inputs.ledger
        self._usage = usage
        self._occupants: dict[tuple[str, float, float], dict[str, Attribute]] = {}
        self._submitters: dict[Hashable, dict[str, Attribute]] = {}
        #: Each group's own quota. With autoregroup, the root's is the whole pool.
        self.own_quotas = {group: quota.own for group, quota in inputs.quotas.items()}
        if tree.autoregroup and policy.groups:
            self.own_quotas[tree.root] = inputs.quotas[tree.root].subtree

    def priority(self, submitter: str) -> float:
        """Return any submitter's effective priority."""
        return effective_priority(submitter, self._ledger, self._policy, self._tree)

    def request(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
        rank_only: bool = False,
    ) -> MatchRequest:
        """Return the job with its submitter's attributes, ready to be put to the slots."""
        usage, name = self._usage, submitter.name
        key = submitter, negotiating, usage.submitters[name], usage.own[submitter.group]
        if key not in self._submitters:
            self._submitters[key] = self._of_submitter(submitter, negotiating)
        ad = ClassAd.wrap(pending.request.ad.attributes | self._submitters[key])
        return MatchRequest(
            ad, submitter.name, submitter.origin.schedd, rank_only, pending.concurrency_limits != ""
        )

    def _of_submitter(self, submitter: SubmitterState, negotiating: Group) -> dict[str, Attribute]:
        figures: dict[str, object] = {
            "SubmitterNegotiatingGroup": negotiating.name,
            "SubmitterAutoregroup": self._tree.autoregroup and negotiating is self._tree.root,
            "SubmittorPrio": submitter.priority,
            "SubmitterUserPrio": submitter.priority,
            "SubmitterUserResourcesInUse": self._usage.submitters[submitter.name],
        }
        if self._policy.groups:
            figures["SubmitterGroup"] = submitter.group.name
            figures["SubmitterGroupQuota"] = self.own_quotas[submitter.group]
            figures["SubmitterGroupResourcesInUse"] = self._usage.own[submitter.group]
        return literals(figures)

    def of_occupant(self, name: str) -> dict[str, Attribute]:
        """Return the attributes of a submitter's slots: the same dict while its usage stays."""
        key = name, self._usage.submitters[name], self._usage.own[self._tree.group_of(name)]
        if (known := self._occupants.get(key)) is None:
            known = self._occupants[key] = self._of_occupant(name)
        return known

    def _of_occupant(self, name: str) -> dict[str, Attribute]:
        """Work them out. As in HTCondor, the priority has 32 bits and the quota is last cycle's."""
        figures: dict[str, object] = {
            "RemoteUserPrio": array("f", (self.priority(name),))[0],
            "RemoteUserResourcesInUse": self._usage.submitters[name],
        }
        if not self._policy.predates(GIVES_REMOTE_USER_FLOOR):
            account = self._ledger.submitters.get(name) or Account()
            figures["RemoteUserFloor"] = whole_if_possible(account.floor)
        if self._policy.groups:
            group = self._tree.group_of(name)
            last_quotas = self._ledger.last_quotas or {}
            figures["RemoteGroup"] = group.name
            figures["RemoteGroupQuota"] = last_quotas.get(group.key, self.own_quotas[group])
            figures["RemoteGroupResourcesInUse"] = self._usage.own[group]
        return literals(figures)
