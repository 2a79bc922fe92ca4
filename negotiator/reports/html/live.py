"""The page of a running pool: its last cycle, and its usage over time."""

from collections.abc import Sequence

from negotiator.accountant.history import UsageHistory, UsageSeries
from negotiator.analysis.summary import Summary
from negotiator.reports.html.charts import timelines
from negotiator.reports.html.cycle import cycle_sections, subtitle
from negotiator.reports.html.page import PageSection, indented, page, render, table
from negotiator.reports.usage_history import history_table, history_title

REFRESH_SECONDS = 30
PERIODS = {"1h": "hour", "1d": "day", "7d": "week", "30d": "month", "1y": "year"}


def live_page(summary: Summary | None, history: UsageHistory, series: Sequence[UsageSeries]) -> str:
    """Return the HTML document, which reloads itself. Before any cycle, `summary` is None."""
    if summary is None:
        return page("Pool", "The first cycle has not ended yet.", [], refresh=1)
    headings, rows = history_table(history)
    usage = [
        render("periods.html", title=history_title(history), periods=PERIODS),
        timelines(series),
        table(headings, ([indented(name, depth), *cells] for depth, (name, *cells) in rows)),
    ]
    sections = cycle_sections(summary)
    sections.insert(2, PageSection("Usage over time", usage if rows else []))
    return page("Pool", f"The last cycle. {subtitle(summary)}", sections, REFRESH_SECONDS)
