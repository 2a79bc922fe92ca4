"""The administrator's changes to the ledger, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from negotiator.accountant import admin
from negotiator.accountant.ledger import Account, Ledger
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.groups.tree import GroupTree
from negotiator.policy.policy import Policy

_ACTIONS: Mapping[str, Callable[..., Ledger]] = {
    action.__name__: action
    for action in (
        admin.set_factor,
        admin.set_priority,
        admin.set_ceiling,
        admin.set_floor,
        admin.lease,
        admin.cancel_lease,
        admin.set_accumulated,
        admin.set_begin_time,
        admin.set_last_time,
        admin.reset_usage,
        admin.reset_all,
        admin.delete,
        admin.rename,
    )
}
#: Cycles read none of these in a group's account. Each has a setting that does the job.
_OF_SUBMITTERS_ONLY = {
    "set_factor": "GROUP_PRIO_FACTOR",
    "set_ceiling": "GROUP_CEILING",
    "set_floor": "GROUP_QUOTA",
}


class Edit(NamedTuple):
    """An administrator's change as plain data, so that it can be stored and made again."""

    time: float
    #: The name of a function in `accountant.admin`.
    action: str
    arguments: Sequence[Any]

    def apply(self, ledger: Ledger) -> Ledger:
        """Return the ledger with this change made."""
        return _ACTIONS[self.action](ledger, *self.arguments)

    def __str__(self) -> str:
        return " ".join(map(str, [self.action, *self.arguments]))

    def overrides(self, other: "Edit") -> bool:
        """Return whether this edit came later, and leaves nothing of the other."""
        is_alike = self.action == other.action and self._target() == other._target()
        is_deletion = self.action == "delete" and [*self.arguments] == [*other.arguments[:1]]
        return self.time > other.time and (is_alike or is_deletion)

    def _target(self) -> list[str]:
        return [each for each in self.arguments if isinstance(each, str)]


def ledger_edit(
    action: str, arguments: Sequence[Any], policy: Policy, domain: str | None = None
) -> Callable[[Ledger], Ledger]:
    """Return the function that makes the named change to a ledger.

    The first argument is an account. A submitter's name may leave out `domain`.
    """
    if action not in _ACTIONS:
        raise NegotiatorError(f"{action} is not a change to make{did_you_mean(action, _ACTIONS)}")

    def edit(ledger: Ledger) -> Ledger:
        if not arguments:
            return _ACTIONS[action](ledger)
        name, *values = arguments
        if _is_group(name, ledger, policy):
            if knob := _OF_SUBMITTERS_ONLY.get(action):
                raise NegotiatorError(f"{name} is a group; set {knob}_{name} in the configuration")
            ledger = replace(ledger, groups={name.lower(): Account(), **ledger.groups})
        else:
            name = _in_domain(name, domain)
            values = [_in_domain(each, domain) if action == "rename" else each for each in values]
        return _ACTIONS[action](ledger, name, *values)

    return edit


def _is_group(name: str, ledger: Ledger, policy: Policy) -> bool:
    key = name.lower()
    return bool(GroupTree(policy).get(name)) or any(
        f"{known}.".startswith(f"{key}.") for known in ledger.groups
    )


def _in_domain(name: str, domain: str | None) -> str:
    return name if "@" in name or not domain else f"{name}@{domain}"
