"""Reading the accounting groups from `GROUP_NAMES` and the knobs of each group."""

import grp
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from negotiator.config.knobs import INT_MAX, Knobs
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.policy.amounts import read_amounts
from negotiator.policy.policy import ROOT_GROUP, GroupPolicy

MAX_GROUP_DEPTH = 50

#: Each is followed by a group's name. One that starts with another comes before it.
GROUP_KNOB_PREFIXES = (
    "GROUP_QUOTA_DYNAMIC_",
    "GROUP_QUOTA_",
    "GROUP_ACCEPT_SURPLUS_",
    "GROUP_AUTOREGROUP_",
    "GROUP_PRIO_FACTOR_",
    "GROUP_MEMBERS_",
    "GROUP_RESOURCE_QUOTA_",
    "GROUP_CEILING_",
)
_POOL_WIDE = ("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS", "GROUP_QUOTA_ROUND_ROBIN_RATE")
#: A search for the nearest name reads every name, so only the first few misspellings get one.
_MOST_HINTS = 20


def read_groups(knobs: Knobs, user_groups: Mapping[str, frozenset[str]]) -> tuple[GroupPolicy, ...]:
    """Return the policy of each group in GROUP_NAMES, and warn of likely mistakes."""
    names = _declared_names(knobs)
    groups = tuple(_group(knobs, name, user_groups) for name in names)
    _warn_of_undeclared_groups(knobs, names)
    _warn_of_starved_groups(knobs, groups)
    _warn_of_scaled_fractions(knobs, groups)
    return groups


def _declared_names(knobs: Knobs) -> list[str]:
    """Return the usable names, in the order given. HTCondor too goes on without the others."""
    names: dict[str, str] = {}
    for name in knobs.words("GROUP_NAMES"):
        if not all(name.split(".")) or set(name) & set('#"@=') or name.lower() == ROOT_GROUP:
            raise knobs.error("GROUP_NAMES", f"{name!r} cannot be a group's name{_hint(name)}")
        if name.count(".") >= MAX_GROUP_DEPTH:
            raise knobs.error("GROUP_NAMES", f"groups nest past the limit of {MAX_GROUP_DEPTH}")
        if name.lower() in names:
            knobs.warn("GROUP_NAMES", f"{name} is listed twice")
        names.setdefault(name.lower(), name)
    for key in sorted(names):
        parent = names[key].rpartition(".")[0]
        if parent and parent.lower() not in names:
            knobs.warn("GROUP_NAMES", f"{names.pop(key)} is ignored: {parent} is not a group")
    return list(names.values())


def _hint(name: str) -> str:
    if "#" in name:
        return "; a comment needs a line of its own"
    if "=" in name:
        return "; a backslash may have joined the next line to this one"
    return "; leave out the quotes" if '"' in name else ""


def _group(knobs: Knobs, name: str, user_groups: Mapping[str, frozenset[str]]) -> GroupPolicy:
    def flag(knob: str) -> bool:
        return knobs.flag(f"{knob}_{name}", knobs.flag(knob, False))

    fixed, dynamic = f"GROUP_QUOTA_{name}", f"GROUP_QUOTA_DYNAMIC_{name}"
    static = knobs.is_set(fixed)
    if static:
        quota = knobs.real(fixed, 0, least=0, most=INT_MAX)
        if 0 < quota < 1:
            remedy = f"write {quota * 100:g}% in YAML, or set {dynamic}"
            knobs.warn(fixed, f"{quota:g} is less than one slot; for a share {remedy}")
        if knobs.is_set(dynamic):
            knobs.warn(dynamic, f"it is ignored, since {fixed} is set too")
    else:
        quota = knobs.real(dynamic, 0.0, least=0, most=1)
    by_resource = _amounts(knobs, f"GROUP_RESOURCE_QUOTA_{name}")
    if by_resource and (static or quota):
        knobs.warn(fixed if static else dynamic, "it is ignored: the group's quota is by resource")
    listed = knobs.words(f"GROUP_MEMBERS_{name}")
    if any(word.startswith("#") for word in listed):
        raise knobs.error(f"GROUP_MEMBERS_{name}", "a comment needs a line of its own")
    members = {user for word in listed for user in user_groups.get(word, [word])}
    return GroupPolicy(
        name,
        quota,
        static,
        accept_surplus=flag("GROUP_ACCEPT_SURPLUS"),
        autoregroup=flag("GROUP_AUTOREGROUP"),
        priority_factor=knobs.real(f"GROUP_PRIO_FACTOR_{name}", 0, least=0) or None,
        members=tuple(sorted(members)),
        resource_quota=by_resource,
        ceiling=_amounts(knobs, f"GROUP_CEILING_{name}"),
    )


def _amounts(knobs: Knobs, knob: str) -> dict[str, float]:
    text = knobs.text(knob)
    try:
        return read_amounts(text) if text else {}
    except NegotiatorError as error:
        raise knobs.error(knob, error.cause) from None


def _warn_of_starved_groups(knobs: Knobs, groups: tuple[GroupPolicy, ...]) -> None:
    """Warn of groups that have neither a quota nor surplus, and so get no slot.

    A quota of 0 that someone wrote is meant. A missing one is more likely an oversight.
    """
    starved = [
        group.name
        for group in groups
        if not (group.static or group.resource_quota or group.accept_surplus or group.autoregroup)
        and not knobs.is_set(f"GROUP_QUOTA_DYNAMIC_{group.name}")
    ]
    if starved:
        knobs.warn("GROUP_NAMES", f"with no quota and no surplus, no slot goes to {_some(starved)}")


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _warn_of_undeclared_groups(knobs: Knobs, names: list[str]) -> None:
    declared = {name.lower() for name in names}
    hints = 0
    for knob in knobs.names("GROUP_"):
        prefix = next((p for p in GROUP_KNOB_PREFIXES if knob.upper().startswith(p)), None)
        if not prefix or knob.upper() in _POOL_WIDE:
            continue
        group = knob[len(prefix) :]
        if group.lower() not in declared and knobs.macros.raw(knob):
            hints += 1
            hint = did_you_mean(group, names) if hints <= _MOST_HINTS else ""
            hint = hint or (f" ({_some(names)})" if names else "")
            knobs.warn(knob, f"it is ignored, since {group} is not in GROUP_NAMES{hint}")


def _warn_of_scaled_fractions(knobs: Knobs, groups: tuple[GroupPolicy, ...]) -> None:
    totals: Counter[str] = Counter()
    for group in groups:
        if not group.static:
            # In millionths, so that 0.1 + 0.2 + 0.7 is exactly the whole.
            totals[group.name.rpartition(".")[0].lower()] += int(group.quota * 1e6)
    for parent, total in totals.items():
        if total > 1e6:
            place = f"under {parent}" if parent else "at the top"
            cause = f"the dynamic quotas {place} add up to {total / 1e4:.5g}%, and are scaled down"
            knobs.warn("GROUP_NAMES", cause)


def unknown_unix_groups(knobs: Knobs, groups: Sequence[GroupPolicy]) -> Iterator[str]:
    """Yield a warning for each `@name` among the members that this machine does not know."""
    for group in groups:
        for name in (member[1:] for member in group.members if member.startswith("@")):
            try:
                grp.getgrnam(name)
            except (KeyError, ValueError):
                cause = f"this machine has no Unix group {name}, so that admits nobody"
                yield str(knobs.error(f"GROUP_MEMBERS_{group.name}", cause))
