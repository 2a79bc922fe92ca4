"""The table of `userprio`: the group tree with its users, from accounting ads.

A group's row sums its subtree, so that a parent shows what its quota is measured against.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.analysis.account_tree import AccountNode, build_tree, by_priority
from negotiator.expr import ClassAd
from negotiator.model.ads import string
from negotiator.model.figures import shown
from negotiator.model.text import duration, moment
from negotiator.policy.policy import ROOT_GROUP
from negotiator.reports.tables import table

_HOUR = 3600
_LONG_TIME = "%m/%d/%Y %H:%M"
_SURPLUS = {"byquota": "ByQuota", "regroup": "Regroup"}


class _Column(NamedTuple):
    """A column's heading, and how a group's cell and a user's are written; None for blank."""

    heading: str
    of_group: Callable[[AccountNode], str] | None
    of_user: Callable[[AccountNode], str] | None
    #: Whether it is left out when it is empty.
    optional: bool = False


def _configured_quota(group: AccountNode) -> str:
    quota = group.own("configquota")
    if group.name == ROOT_GROUP:
        return ""
    dynamic = group.ad.flag("quotaisdynamic", default=0 < quota < 1)  # HTCondor does not say.
    return f"{shown(quota * 100)}%" if dynamic else shown(quota)


def _surplus(group: AccountNode) -> str:
    policy = string(group.ad, "surpluspolicy")
    return "" if group.name == ROOT_GROUP else _SURPLUS.get(policy, policy)


def _real_priority(user: AccountNode) -> str:
    factor = user.own("priorityfactor")
    return f"{user.own('priority') / factor:,.2f}" if factor else ""


def _factor(node: AccountNode) -> str:
    return f"{factor:,.2f}" if (factor := node.own("priorityfactor")) else ""


def _in_use(node: AccountNode) -> str:
    return shown(sum(node.subtree("weightedresourcesused")))


def _hours(node: AccountNode) -> str:
    return f"{sum(node.subtree('weightedaccumulatedusage')) / _HOUR:,.2f}"


def _gpu_hours(node: AccountNode) -> str:
    seconds = sum(node.subtree("accumulatedusage_gpus"))
    return f"{seconds / _HOUR:,.2f}" if seconds else ""


def _credit(node: AccountNode) -> str:
    hours = sum(node.subtree("sharecredit")) / _HOUR
    return f"{hours:+,.2f}" if round(hours, 2) else ""


def _began(node: AccountNode) -> str:
    return moment(min(filter(None, node.subtree("beginusagetime")), default=0), _LONG_TIME)


def _last_used(node: AccountNode) -> str:
    return moment(max(node.subtree("lastusagetime")), _LONG_TIME)


def _unused_for(node: AccountNode) -> str:
    if any(node.subtree("weightedresourcesused")):
        return "<now>"
    last = max(node.subtree("lastusagetime"))
    return duration(node.now - last).rpartition(":")[0] if last else "never"


def _if_set(attribute: str) -> Callable[[AccountNode], str]:
    return lambda user: shown(user.own(attribute)) if user.own(attribute) > 0 else ""


def _ceiling(user: AccountNode) -> str:
    ceiling = user.ad.number("ceiling", -1)
    both = (shown(ceiling) if ceiling >= 0 else "", user.ad.string("resourceceilings", ""))
    return ",".join(filter(None, both)).replace(" ", "")


_COLUMNS = {
    "configured": _Column(">Config\nQuota", _configured_quota, None, optional=True),
    "quota": _Column(">Subtree\nQuota", lambda g: shown(g.own("subtreequota")), None, True),
    "own_quota": _Column(">Own\nQuota", lambda g: shown(g.own("effectivequota")), None, True),
    "surplus": _Column("Use\nSurplus", _surplus, None, optional=True),
    "priority": _Column(">Effective\nPriority", None, lambda u: f"{u.own('priority'):,.2f}"),
    "real": _Column(">Real\nPriority", None, _real_priority),
    "factor": _Column(">Priority\nFactor", _factor, _factor),
    "in_use": _Column(">Wghted\nIn Use", _in_use, _in_use),
    "hours": _Column(">Total Usage\n(wghted-hrs)", _hours, _hours),
    "gpu_hours": _Column(">GPU Usage\n(hrs)", _gpu_hours, _gpu_hours, optional=True),
    "credit": _Column(">Credit\n(wghted-hrs)", _credit, _credit, optional=True),
    "began": _Column("Usage\nStart Time", _began, _began),
    "last": _Column("Last\nUsage Time", _last_used, _last_used),
    "unused": _Column(">Time Since\nLast Usage", _unused_for, _unused_for),
    "demand": _Column(
        ">Weighted\nRequested", lambda g: shown(sum(g.subtree("requested"))), None, optional=True
    ),
    "floor": _Column(">Submitter\nFloor", None, _if_set("floor"), optional=True),
    "ceiling": _Column(">Submitter\nCeiling", None, _ceiling, optional=True),
}
VIEWS: Mapping[str, frozenset[str]] = {
    "all": frozenset(_COLUMNS),
    "most": frozenset(_COLUMNS) - {"own_quota", "real", "began", "last"},
    "quotas": frozenset(
        {"configured", "quota", "own_quota", "surplus", "in_use", "credit", "demand"}
    ),
    "usage": frozenset({"in_use", "hours", "gpu_hours", "credit", "began", "last"}),
    "priority": frozenset({"priority", "real", "factor"}),
}


def account_lines(
    ads: Iterable[ClassAd],
    views: Sequence[str],
    now: float,
    *,
    flat: bool = False,
    listed: Callable[[ClassAd], bool] = lambda ad: True,
) -> list[str]:
    """Return the table. Accounts that are not `listed` still count in their groups' sums."""
    nodes = [AccountNode(ad, now) for ad in ads]
    ordered = [row for top in build_tree(nodes) for row in _walk(top, 0, "")]
    if set(views) == {"quotas"}:
        ordered = [row for row in ordered if row[0].is_group]
    elif flat or set(views) == {"priority"}:
        groups = [node for node, _ in ordered if node.is_group and set(views) != {"priority"}]
        users = sorted((node for node in nodes if not node.is_group), key=by_priority)
        ordered = [(node, node.name) for node in (*groups, *users)]
    ordered = [(node, label) for node, label in ordered if listed(node.ad)]
    heading = "Group\n  User Name" if any(node.is_group for node, _ in ordered) else "User Name"
    cells = {heading: [label for _, label in ordered]}
    for key, column in _COLUMNS.items():
        if any(key in VIEWS[view] for view in views):
            filled = [_cell(node, column) for node, _ in ordered]
            if any(filled) or not column.optional:
                cells[column.heading] = filled
    return table(list(cells), zip(*cells.values(), strict=True), ruled=True)


def _cell(node: AccountNode, column: _Column) -> str:
    fill = column.of_group if node.is_group else column.of_user
    return fill(node) if fill else ""


def _walk(node: AccountNode, depth: int, group: str) -> Iterator[tuple[AccountNode, str]]:
    name = node.name
    if not node.is_group and name.lower().startswith(f"{group.lower()}."):
        name = name[len(group) + 1 :]
    yield node, "  " * depth + name
    for inner in (*node.users, *node.subgroups):
        yield from _walk(inner, depth + 1, node.name)
