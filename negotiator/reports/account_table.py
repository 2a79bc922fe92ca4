"""The table of `userprio`: the group tree with its users, from accounting ads.

A group's row sums its subtree, so that a parent shows what its quota is measured against.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.model.ads import number, string
from negotiator.model.figures import shown
from negotiator.model.text import duration, moment
from negotiator.reports.tables import table

_ROOT = "<none>"
_HOUR = 3600
_LONG_TIME = "%m/%d/%Y %H:%M"
_SURPLUS = {"byquota": "ByQuota", "regroup": "Regroup"}


@dataclass(eq=False)
class Entry:
    """An account, and where it hangs in the tree."""

    ad: ClassAd
    now: float
    subgroups: list["Entry"] = field(default_factory=list)
    users: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return string(self.ad, "name")

    @property
    def is_group(self) -> bool:
        return self.ad.flag("isaccountinggroup")

    def own(self, attribute: str) -> float:
        return number(self.ad, attribute)

    def subtree(self, attribute: str) -> list[float]:
        below = (value for group in self.subgroups for value in group.subtree(attribute))
        return [self.own(attribute), *below]


class _Column(NamedTuple):
    heading: str
    of_group: Callable[[Entry], str] | None
    of_user: Callable[[Entry], str] | None
    #: Whether it is left out when it is empty.
    optional: bool = False


def _configured_quota(group: Entry) -> str:
    quota = group.own("configquota")
    if group.name == _ROOT:
        return ""
    dynamic = group.ad.flag("quotaisdynamic", default=0 < quota < 1)  # HTCondor does not say.
    return f"{shown(quota * 100)}%" if dynamic else shown(quota)


def _surplus(group: Entry) -> str:
    policy = string(group.ad, "surpluspolicy")
    return "" if group.name == _ROOT else _SURPLUS.get(policy, policy)


def _real_priority(user: Entry) -> str:
    factor = user.own("priorityfactor")
    return f"{user.own('priority') / factor:,.2f}" if factor else ""


def _factor(entry: Entry) -> str:
    return f"{factor:,.2f}" if (factor := entry.own("priorityfactor")) else ""


def _in_use(entry: Entry) -> str:
    return shown(sum(entry.subtree("weightedresourcesused")))


def _hours(entry: Entry) -> str:
    return f"{sum(entry.subtree('weightedaccumulatedusage')) / _HOUR:,.2f}"


def _gpu_hours(entry: Entry) -> str:
    seconds = sum(entry.subtree("accumulatedusage_gpus"))
    return f"{seconds / _HOUR:,.2f}" if seconds else ""


def _began(entry: Entry) -> str:
    return moment(min(filter(None, entry.subtree("beginusagetime")), default=0), _LONG_TIME)


def _last_used(entry: Entry) -> str:
    return moment(max(entry.subtree("lastusagetime")), _LONG_TIME)


def _unused_for(entry: Entry) -> str:
    if any(entry.subtree("weightedresourcesused")):
        return "<now>"
    last = max(entry.subtree("lastusagetime"))
    return duration(entry.now - last).rpartition(":")[0] if last else "never"


def _if_set(attribute: str) -> Callable[[Entry], str]:
    return lambda user: shown(user.own(attribute)) if user.own(attribute) > 0 else ""


def _ceiling(user: Entry) -> str:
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
    "quotas": frozenset({"configured", "quota", "own_quota", "surplus", "in_use", "demand"}),
    "usage": frozenset({"in_use", "hours", "gpu_hours", "began", "last"}),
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
    entries = [Entry(ad, now) for ad in ads]
    ordered = [row for top in _link(entries) for row in _walk(top, 0, "")]
    if set(views) == {"quotas"}:
        ordered = [row for row in ordered if row[0].is_group]
    elif flat or set(views) == {"priority"}:
        groups = [entry for entry, _ in ordered if entry.is_group and set(views) != {"priority"}]
        users = sorted((entry for entry in entries if not entry.is_group), key=_by_priority)
        ordered = [(entry, entry.name) for entry in (*groups, *users)]
    ordered = [(entry, label) for entry, label in ordered if listed(entry.ad)]
    heading = "Group\n  User Name" if any(entry.is_group for entry, _ in ordered) else "User Name"
    cells = {heading: [label for _, label in ordered]}
    for key, column in _COLUMNS.items():
        if any(key in VIEWS[view] for view in views):
            filled = [_cell(entry, column) for entry, _ in ordered]
            if any(filled) or not column.optional:
                cells[column.heading] = filled
    return table(list(cells), zip(*cells.values(), strict=True), ruled=True)


def _cell(entry: Entry, column: _Column) -> str:
    fill = column.of_group if entry.is_group else column.of_user
    return fill(entry) if fill else ""


def _by_priority(entry: Entry) -> tuple[float, str]:
    return entry.own("priority"), entry.name


def _link(entries: Sequence[Entry]) -> list[Entry]:
    """Hang each entry under its group, and return those at the top."""
    groups = {entry.name.lower(): entry for entry in entries if entry.is_group}
    if groups.keys() == {_ROOT}:
        groups = {}
    tops: list[Entry] = []
    for name, group in sorted(groups.items()):
        parent = groups.get(name.rpartition(".")[0] or _ROOT) if name != _ROOT else None
        (parent.subgroups if parent else tops).append(group)
    for user in sorted((entry for entry in entries if not entry.is_group), key=_by_priority):
        parent = groups.get(string(user.ad, "accountinggroup").lower() or _ROOT)
        (parent.users if parent else tops).append(user)
    return tops


def _walk(entry: Entry, depth: int, group: str) -> Iterator[tuple[Entry, str]]:
    name = entry.name
    if not entry.is_group and name.lower().startswith(f"{group.lower()}."):
        name = name[len(group) + 1 :]
    yield entry, "  " * depth + name
    for inner in (*entry.users, *entry.subgroups):
        yield from _walk(inner, depth + 1, entry.name)
