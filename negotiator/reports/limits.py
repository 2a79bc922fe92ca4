"""The table of `limits`: every counter of every limit, used or not, so that none is invisible."""

from collections.abc import Sequence

from negotiator.analysis.limits import LimitRow
from negotiator.model.figures import shown
from negotiator.reports.tables import table


def limit_lines(rows: Sequence[LimitRow]) -> list[str]:
    """Return the table, or a sentence if the pool has no limits."""
    if not rows:
        return ["The pool has no limits."]
    headings = ("NAME", "USERS", "QUEUES", "PROJECTS", "HOSTS", "RESOURCE", ">USED/ALLOWED")
    return table(headings, map(_cells, rows))


def _cells(row: LimitRow) -> list[str]:
    covered = [names or "-" for names in (row.users, row.queues, row.projects, row.hosts)]
    unit = " MB" if row.resource == "memory" else ""
    kind = {"group_quota": " (quota)", "ceiling": " (ceiling)"}.get(row.kind, "")
    return [
        row.name + kind,
        *covered,
        row.resource + unit,
        f"{shown(row.used)}/{shown(row.allowed)}",
    ]
