"""The page of a running pool: its last cycle, and its usage over time."""

from collections.abc import Sequence
from math import isclose

from markupsafe import Markup

from negotiator.accountant.credit import is_short
from negotiator.accountant.history import UsageHistory, UsageSeries
from negotiator.analysis.overview import Overview
from negotiator.model.text import readable_duration
from negotiator.policy.policy import ROOT_GROUP
from negotiator.reports.html.amounts import Weights, percent
from negotiator.reports.html.charts import timelines
from negotiator.reports.html.cycle import cycle_sections, subtitle
from negotiator.reports.html.page import Cell, PageSection, page, render
from negotiator.reports.html.shares import weights_of
from negotiator.reports.html.tables import account_tree, table
from negotiator.reports.usage_history import history_table, history_title, label_of

REFRESH_SECONDS = 10
PERIODS = {"1h": "hour", "1d": "day", "7d": "week", "30d": "month", "1y": "year"}
_NOT_TOLD = (
    "A negotiator is not told of held jobs, of jobs that wait for others, or of jobs' names, so "
    "they are not on this page. Of idle jobs that are alike it is told only the first id. "
    "`condor_q` has them all."
)


class LivePage:
    """The page as of one cycle. Only its usage over time is drawn anew for each reader."""

    def __init__(self, view: Overview) -> None:
        self._subtitle = f"As of the last cycle. {subtitle(view.summary)}"
        self._sections, self._weights = cycle_sections(view, _NOT_TOLD), weights_of(view)

    def html(self, period: str, history: UsageHistory, series: Sequence[UsageSeries]) -> str:
        """Return the HTML document, with the usage of a period such as `7d`."""
        usage = PageSection("Usage over time", _usage(period, history, series, self._weights))
        return page("Pool", self._subtitle, [*self._sections, usage], refresh=REFRESH_SECONDS)


def waiting_page(why: str) -> str:
    """Return the document that stands in until a cycle can be shown, and then turns into that."""
    return page("Pool", why, [], refresh=1)


def _usage(
    period: str, history: UsageHistory, series: Sequence[UsageSeries], weights: Weights
) -> list[Cell]:
    if not history.accounts:
        return []
    if not all(isclose(each.weight_hours, each.core_hours) for each in history.accounts):
        weights = weights._replace(in_cores=False)
    # Weights that are not cores can add up to more than the pool has.
    plotted = [each for each in series if weights.in_cores or each.name != ROOT_GROUP]
    return [
        render("periods.html", title=history_title(history), periods=PERIODS, chosen=period),
        *_short(history),
        timelines([[each._replace(name=label_of(each.name))] for each in plotted], weights),
        _accounts(history, weights),
    ]


def _short(history: UsageHistory) -> list[Cell]:
    shares = ((each.received_of_owed, each.name) for each in history.accounts)
    short = sorted((part, name) for part, name in shares if part is not None and is_short(part, 1))
    rows = [[label_of(name), percent(part)] for part, name in short]
    listed = table(["Starved over this period", ">Received of owed"], rows)
    return [render("columns.html", blocks=[listed])] if rows else []


def _accounts(history: UsageHistory, weights: Weights) -> Markup:
    if not weights.in_cores:
        pool, *others = history.accounts
        history = history._replace(accounts=[pool._replace(received_of_owed=None), *others])
    headings, rows = history_table(history, readable_duration)
    in_weight = () if weights.in_cores else (">Weight-hours", ">Entitled", ">Used")
    return account_tree(headings, rows, without=in_weight)
