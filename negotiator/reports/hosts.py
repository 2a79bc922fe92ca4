"""The table of `hosts`. As in LSF's `bhosts`, its figures are slots, which are cores."""

from collections.abc import Sequence

from negotiator.analysis.hosts import HostRow
from negotiator.model.figures import shown
from negotiator.reports.tables import table


def host_lines(rows: Sequence[HostRow]) -> list[str]:
    """Return the table, with a line for each host."""
    headings = ("HOST_NAME", "STATUS", ">MAX", ">RUN", ">SUSP", ">FREE", ">RSV", ">JOBS")
    cells = [[row.host, row.status, *map(shown, row[2:])] for row in rows]
    return table((*headings, ">FREE_MB"), cells)
