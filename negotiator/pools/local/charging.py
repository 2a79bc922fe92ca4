"""Whose account a job is charged to.

A user has one account in each declared group that it may use, and one more there for nice jobs.
No name that it types makes another, since a new account would begin with the best priority.
"""

import grp
import os
import pwd
from contextlib import suppress

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.expr import ClassAd
from negotiator.groups.tree import Group, GroupTree
from negotiator.model.jobs import NICE_GROUP, submitter_name, without_nice

#: All that is read here of what a user may set, in lower case.
ACCOUNTING_ATTRIBUTES = frozenset({"accountinggroup", "acctgroupuser", "niceuser"})


def charge(job: ClassAd, tree: GroupTree, administrator: bool) -> dict[str, str]:
    """Return the attributes that put a job in its proper account, or refuse the job."""
    owner, _, own_domain = job.string("user").rpartition("@")
    name = submitter_name(job)
    if not name.isprintable() or " " in name or "," in name:
        raise NegotiatorError(f"{name!r} cannot be an account: it has a blank, comma or control")
    account, _, domain = without_nice(name).rpartition("@")
    group = tree.nearest(account.rpartition(".")[0])
    user = account[len(group.name) + 1 :] if group.parent else account
    claimed = job.string("acctgroupuser", owner)
    if not administrator and (domain != own_domain or claimed != owner or not _names(user, owner)):
        hint = f'; for the group, write "{account}.{owner}"' if tree.get(account) else ""
        cause = f"only an administrator may charge a job to {name}, and you are {owner}{hint}"
        raise NegotiatorError(cause)
    charged = owner if _names(user, owner) else user.rpartition(".")[2]
    closed = next((each for each in group.path if each.policy.members), None)
    if closed and not any(_closeness(each, closed) for each in {user, charged, owner}):
        raise NegotiatorError(f"{charged} is not a member of the group {closed.name}")
    home = home_group(claimed, tree)
    if account == claimed:
        group = home or group
    elif administrator:
        return {}
    elif home:
        _require_own_caps(group, home, user.removesuffix(f".{owner}"), tree)
    parts = [NICE_GROUP] if without_nice(name) != name else []
    parts += [group.name] if group.parent else []
    proper = ".".join([*parts, claimed])
    if proper == name.rpartition("@")[0]:
        return {}
    named = group.name if group.parent else "".join(parts)
    return {"AcctGroup": named, "AcctGroupUser": claimed, "AccountingGroup": proper}


def _require_own_caps(group: Group, home: Group, typed: str, tree: GroupTree) -> None:
    """Refuse the member of a group a way round its caps: no group, or one that is open to all."""
    if not group.parent:
        hint = did_you_mean(typed, [each.name for each in tree.groups[1:]])
        raise NegotiatorError(f"there is no group {typed}{hint}; yours is {home.name}")
    left = [each for each in home.path if each not in group.path]
    capped = next((g for g in left if g.policy.ceiling or not g.policy.accept_surplus), None)
    if capped and not any(each.policy.members for each in group.path):
        raise NegotiatorError(
            f"you are held to the quota or ceiling of the group {capped.name}, so you may charge "
            f"only groups that list you as a member, and {group.name} lists nobody"
        )


def home_group(user: str, tree: GroupTree) -> Group | None:
    """Return the group that a user's jobs go to by default, if any has it as a member.

    Of several, that is the closest; then the deepest, then the first by name.
    """
    ranks = {g: (_closeness(user, g), len(g.path)) for g in tree.groups if g.policy.members}
    best = max(ranks, key=ranks.__getitem__, default=None)
    return best if best and ranks[best][0] else None


def _closeness(user: str, group: Group) -> int:
    """Return 3 for a member by name, 2 by primary Unix group, 1 by another, and else 0.

    A member is a user or a Unix group, or with `@` before it only the latter.
    """
    if user in group.policy.members:
        return 3
    named = set()
    for member in group.policy.members:
        with suppress(KeyError):
            named.add(grp.getgrnam(member.removeprefix("@")).gr_gid)
    try:
        primary = pwd.getpwnam(user).pw_gid
    except KeyError:
        return 0
    return 2 if primary in named else int(not named.isdisjoint(os.getgrouplist(user, primary)))


def _names(user: str, owner: str) -> bool:
    """Whether `user` is the owner, perhaps after a group that is not declared."""
    if user == owner or not user.endswith(f".{owner}"):
        return user == owner
    try:
        pwd.getpwnam(user)
    except KeyError:
        return True
    return False
