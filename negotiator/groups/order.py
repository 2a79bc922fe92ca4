"""The order in which groups negotiate: ascending `GROUP_SORT_EXPR`, whatever their depth."""

from math import isnan

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import as_number
from negotiator.groups.tree import Group

_NO_QUOTA = 3.3e38
_ROOT = 3.4e38
_NOT_A_NUMBER = 3.4028234663852886e38


def sort_key(
    group: Group,
    expression: Node | None,
    evaluator: Evaluator,
    *,
    quota: float,
    usage: float,
    allocation: float,
) -> float:
    """Return the group's `GROUP_SORT_EXPR`. The lowest negotiates first.

    By default it is usage / quota, with groups of no quota next and the root last.
    """
    if expression is None:
        if group.parent is None:
            return _ROOT
        return usage / quota if quota > 0 else _NO_QUOTA
    figures = {
        "AccountingGroup": group.name,
        "GroupQuota": float(quota),
        "GroupResourcesInUse": float(usage),
        "GroupResourcesAllocated": float(allocation),
    }
    key = as_number(evaluator.evaluate(expression, ClassAd().overlay(figures)))
    return _NOT_A_NUMBER if key is None or isnan(key) else key
