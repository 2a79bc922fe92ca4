"""The shape of the group tree, and the group that each submitter belongs to."""

from dataclasses import dataclass, field
from functools import cache

from negotiator.model.jobs import NICE_GROUP, without_nice
from negotiator.policy.policy import ROOT_GROUP, GroupPolicy, Policy


@dataclass(slots=True, eq=False)
class Group:
    """One accounting group: its settings and its place in the tree. Compared by identity."""

    policy: GroupPolicy
    parent: "Group | None" = field(repr=False)
    #: In alphabetical order.
    children: list["Group"] = field(default_factory=list, repr=False)
    name: str = field(init=False)
    #: The name in lower case, by which the ledger knows the group.
    key: str = field(init=False, repr=False)
    #: This group, then its ancestors up to the root.
    path: tuple["Group", ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.name = self.policy.name
        self.key = self.name.lower()
        self.path = (self, *self.parent.path) if self.parent else (self,)


class GroupTree:
    """A policy's groups under their root, with lookups by group and by submitter."""

    def __init__(self, policy: Policy) -> None:
        #: Whether any group's submitters get a second turn with the root's.
        self.autoregroup = policy.autoregroup or any(g.autoregroup for g in policy.groups)
        self.accepts_surplus = policy.accept_surplus or any(g.accept_surplus for g in policy.groups)
        self.root = Group(GroupPolicy(ROOT_GROUP, accept_surplus=True), parent=None)
        self._by_key = {self.root.key: self.root}
        for declared in sorted(policy.groups, key=lambda group: group.name.lower()):
            parent = self._by_key[declared.name.lower().rpartition(".")[0] or self.root.key]
            group = Group(declared, parent)
            parent.children.append(group)
            self._by_key[group.key] = group
        #: Breadth first, so parents come before their children.
        self.groups = [self.root]
        for group in self.groups:
            self.groups.extend(group.children)
        self._by_user = policy.caps_by_user
        self.group_of = cache(self._group_of)
        self.other_accounts = cache(self._other_accounts)
        self.inherits_from = cache(self._inherits_from)

    def get(self, name: str) -> Group | None:
        """Return the group of this name in any letter case, if it is declared."""
        return self._by_key.get(name.lower())

    def _group_of(self, submitter: str) -> Group:
        """Return the deepest declared group along `a.b` for the submitter `a.b.user@domain`."""
        group = self._named_in(without_nice(submitter)) if self._by_user else self.root
        return group if group.parent else self._named_in(submitter)

    def _named_in(self, submitter: str) -> Group:
        return self.nearest(submitter.rsplit("@", 1)[0].rpartition(".")[0])

    def user_of(self, submitter: str) -> str:
        """Return `user@domain`: the submitter's name less its declared group and `nice-user`."""
        name = without_nice(submitter)
        group = self._named_in(name)
        return name[len(group.name) + 1 :] if group.parent else name

    def _other_accounts(self, submitter: str) -> tuple[str, ...]:
        """Return the other names that the submitter's user may have, if caps go by the user."""
        if not self._by_user:
            return ()
        user = self.user_of(submitter)
        names = [user, *(f"{group.name}.{user}" for group in self.groups[1:])]
        names += [f"{NICE_GROUP}.{name}" for name in names]
        return tuple(dict.fromkeys(name for name in names if name != submitter))

    def _inherits_from(self, submitter: str) -> tuple[str, ...]:
        """Return the accounts whose ceiling and factor the submitter has, unless it has its own."""
        return tuple(name for name in self.other_accounts(submitter) if name == without_nice(name))

    def nearest(self, name: str) -> Group:
        """Return the group of that name or, if none is declared, its deepest declared ancestor."""
        key = name.lower()
        while key and key not in self._by_key:
            key = key.rpartition(".")[0]
        return self._by_key[key] if key else self.root
