"""One ledger in place of another: what is carried over from ours, and what an export would lose."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from negotiator.accountant.leases import without_expired_leases
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.priorities import factor
from negotiator.groups.tree import GroupTree
from negotiator.htcondor.accountant_log import (
    format_log,
    is_same_factor,
    parse_log,
    unfit_names,
)
from negotiator.policy.policy import Policy

#: Tools show usage and priorities to six digits.
_ROUNDING = 1 + 1e-5
#: A negotiator may answer with priorities that are this much later than the time of the export.
_LATE_SECONDS = 60


def taken_up(ours: Ledger, theirs: Ledger, policy: Policy, *, deletes: bool) -> Ledger:
    """Return the ledger of an accountant log, with what ours has and such a log cannot hold.

    With `deletes`, an account that the log could hold and lacks was deleted. Otherwise ours stays.
    """
    tree = GroupTree(policy)
    # In the log, a submitter with no domain looks like a group.
    bare = {name for name in ours.submitters if "@" not in name}
    kept = {*unfit_names(ours), *bare} if deletes else {*ours.submitters, *ours.groups}
    submitters = {name: each for name, each in ours.submitters.items() if name in kept}
    groups = {name: each for name, each in ours.groups.items() if name in kept}
    for name, account in theirs.submitters.items():
        if (old := ours.submitters.get(name)) is not None:
            logged = account.factor or account.first_factor
            known = (factor(name, ours, policy, tree), old.factor or old.first_factor)
            if logged and any(each and is_same_factor(logged, each) for each in known):
                account = account._replace(factor=old.factor, first_factor=old.first_factor)
        submitters[name] = _with_details(account, old)
    for name in theirs.groups.keys() - (set(map(str.lower, bare)) - ours.groups.keys()):
        groups[name] = _with_details(theirs.groups[name], ours.groups.get(name))
    return replace(ours, updated=theirs.updated, submitters=submitters, groups=groups)


def _with_details(new: Account, old: Account | None) -> Account:
    """Return the log's account, with what only `old` can hold.

    The log has whole ceilings and floors, and nothing by resource.
    """
    if old is None:
        return new
    was_reset = new.accumulated_usage < old.accumulated_usage and (
        new.begin_usage_time != int(old.begin_usage_time or 0)
    )
    same_ceiling = old.ceiling is not None and int(old.ceiling) == new.ceiling
    ends = {setting: lease.ends for setting, lease in new.leases.items()}
    same_leases = {key: each for key, each in old.leases.items() if ends.get(key) == each.ends}
    return new._replace(
        ceiling=old.ceiling if same_ceiling else new.ceiling,
        floor=old.floor if int(old.floor) == new.floor else new.floor,
        resource_usage={} if was_reset else old.resource_usage,
        resource_ceilings=old.resource_ceilings,
        leases={**new.leases, **same_leases},
    )


def losses(old: Ledger, export: Ledger, policy: Policy, now: float) -> Iterator[str]:
    """Yield what a file's ledger has, and would lack if `export` were written over it at `now`."""
    new = parse_log(format_log(export, policy, now, created="0"), Path(), policy).ledger
    seconds = max(0, (new.updated or 0) - (old.updated or 0)) + _LATE_SECONDS
    tree, decay = GroupTree(policy), 0.5 ** (seconds / policy.priority_halflife)
    for kind, olds, news in (
        ("", old.submitters, new.submitters),
        ("group ", old.groups, new.groups),
    ):
        for name, logged in olds.items():
            before = without_expired_leases(logged, now)
            if (after := news.get(name)) is None:
                yield f"the account of {kind}{name}"
                continue
            used = after.weighted_accumulated_usage * _ROUNDING
            lost = {
                "usage": used + 1 < before.weighted_accumulated_usage,
                "priority": after.real_priority * _ROUNDING < before.real_priority * decay,
                "factor": before.factor
                and not after.factor
                and not is_same_factor(before.factor, factor(name, new, policy, tree)),
                "ceiling": before.ceiling is not None and after.ceiling is None,
                "floor": before.floor and not after.floor,
            }
            yield from (f"the {what} of {kind}{name}" for what, is_lost in lost.items() if is_lost)
