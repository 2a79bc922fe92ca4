"""The schedd's settings that charge each job as the pool of one machine does.

A map gives each user's groups, the default one first. A transform puts the job in its account, a
submit requirement refuses any other, and the attributes that name the account are immutable.
"""

import grp
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.groups.tree import Group, GroupTree
from negotiator.model.jobs import NICE_GROUP
from negotiator.policy.policy import ROOT_GROUP, Policy
from negotiator.pools.local.charging import charge, home_group

#: None of these characters means anything to a map, and `$` starts no macro without a `(`.
_PLAIN_NAME = re.compile(r"[\w.@$+-]+")
#: Stands for a user whom no group lists. No member can have this name.
_STRANGER = "="

_RULES = """\
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Account
JOB_TRANSFORM_Account @=end
  EVALSET OwnGroups userMap("Groups", Owner) ?: "{strangers}"
  EVALSET AskedAccount string(AccountingGroup ?: Owner)
  EVALSET AskedNice substr(AskedAccount, 0, {cut}) =?= "{nice}."
  EVALSET AskedAccount substr(AskedAccount, AskedNice ? {cut} : 0)
  EVALSET AskedGroup AskedAccount =?= Owner ? split(OwnGroups, ",")[0] : \\
    substr(AskedAccount, 0, size(AskedAccount) - size(Owner) - 1)
  EVALSET NiceUser AskedNice =?= true || NiceUser =?= true
  EVALSET AcctGroup AskedGroup =?= "{root}" ? undefined : AskedGroup
  EVALSET AcctGroupUser Owner
  EVALSET AccountingGroup join(".", NiceUser ? "{nice}" : undefined, AcctGroup, Owner)
@end
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Account
SUBMIT_REQUIREMENT_Account = identicalMember(AskedGroup, split(OwnGroups, ",")) =?= true && \\
  (AskedAccount =?= Owner || AskedAccount =?= strcat(AskedGroup, ".", Owner))
SUBMIT_REQUIREMENT_Account_REASON = OwnGroups == "" ? \\
  strcat(Owner, " is new here; an administrator must run `negotiator move config` again") : \\
  strcat(Owner, " may not charge a job to ", AskedAccount, "; its groups are ", OwnGroups)
IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) AccountingGroup AcctGroup AcctGroupUser NiceUser
"""


def membership_settings(policy: Policy) -> str:
    """Return the settings that keep each user to its own accounts.

    Where Unix groups are members, a user who is not known today is refused, since it may be in one.
    """
    tree = GroupTree(policy)
    users = sorted(filter(_PLAIN_NAME.fullmatch, _users(policy)))
    strangers = "" if unix_groups(policy) else _groups_of(_STRANGER, tree)
    lines = [
        f"  * {user} {groups}" for user in users if (groups := _groups_of(user, tree)) != strangers
    ]
    names = "SCHEDD_CLASSAD_USER_MAP_NAMES"
    listing = [f"{names} = $({names}) Groups", "CLASSAD_USER_MAPDATA_Groups @=end", *lines, "@end"]
    rules = _RULES.format(
        strangers=strangers, nice=NICE_GROUP, cut=len(NICE_GROUP) + 1, root=ROOT_GROUP
    )
    return "".join(f"{line}\n" for line in listing if lines) + rules


def unix_groups(policy: Policy) -> dict[str, grp.struct_group]:
    """Return the Unix groups that are members of some group, by name."""
    found = {}
    for name in (member.removeprefix("@") for group in policy.groups for member in group.members):
        with suppress(KeyError):
            found[name] = grp.getgrnam(name)
    return found


def unmapped_users(policy: Policy) -> list[str]:
    """Return the users whose names a map cannot hold."""
    return sorted(user for user in _users(policy) if not _PLAIN_NAME.fullmatch(user))


def _users(policy: Policy) -> set[str]:
    named = {each for group in policy.groups for each in group.members if each[0] != "@"}
    if not (groups := unix_groups(policy)):
        return named
    listed = {user for group in groups.values() for user in group.gr_mem}
    return named | listed | {account.pw_name for account in pwd.getpwall()}


def _groups_of(user: str, tree: GroupTree) -> str:
    home = home_group(user, tree)
    names = [home.name if home else ROOT_GROUP, *(each.name for each in _open_to(user, tree))]
    return ",".join(dict.fromkeys(names))


def _open_to(user: str, tree: GroupTree) -> Iterator[Group]:
    for group in tree.groups[1:]:
        job = ClassAd({"User": f"{user}@pool", "AccountingGroup": f"{group.name}.{user}"})
        with suppress(NegotiatorError):
            charge(job, tree, administrator=False)
            yield group
