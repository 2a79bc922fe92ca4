"""Breaking ties in another order in each run, so that what depends on a tie shows."""

from tools.record_scenario.case import Tree, group_names


def tie_order(names: list[str], attempt: int) -> list[str]:
    """Return the names in this attempt's order.

    They go forwards, backwards, then rotated, so that every name comes first in some run.
    """
    if attempt == 1:
        return names[::-1]
    turn = attempt // 2 % max(len(names), 1)
    rotated = names[turn:] + names[:turn]
    return rotated[::-1] if attempt % 2 else rotated


def group_sort_setting(case: Tree, attempt: int) -> str:
    """Return the setting that moves equal group sort keys apart. The first run has none."""
    if not attempt or not group_names(case):
        return ""
    order = enumerate(tie_order(group_names(case), attempt), 1)
    nudge = "+".join(f'{place}e-7*(AccountingGroup=="{name}")' for place, name in order)
    return f"GROUP_SORT_EXPR = ($(GROUP_SORT_EXPR)) * (1 + 2*({nudge})) + {nudge}\n"
