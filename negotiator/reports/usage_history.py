"""Usage over a period, as a table and as CSV."""

from collections.abc import Callable, Iterator, Sequence

from negotiator.accountant.history import AccountUsage, UsageHistory
from negotiator.model.text import duration, moment, spreadsheet_text
from negotiator.policy.policy import ROOT_GROUP
from negotiator.reports.tables import table

_SECOND_IN_HOURS = 1 / 3600


def label_of(name: str) -> str:
    """Return an account's name to show. The root is the whole pool, as its figures sum all."""
    return "(whole pool)" if name == ROOT_GROUP else name


def history_table(
    history: UsageHistory, durations: Callable[[float], str] = duration
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Return the headings, and each row with its depth in the tree."""
    accounts = history.accounts
    columns = {">Core-hours": "core_hours"}
    if any(account.gpu_hours for account in accounts):
        columns[">GPU-hours"] = "gpu_hours"
    if any(abs(each.weight_hours - each.core_hours) > _SECOND_IN_HOURS for each in accounts):
        columns[">Weight-hours"] = "weight_hours"
    columns[">Entitled"] = "entitled_hours"
    depths = {"": -1}
    rows = []
    for account in accounts:
        depth = depths.get(account.group, 0) + 1
        if account.kind == "group":
            depths[account.name] = depth
        due = account.entitled_hours
        hours = [f"{getattr(account, field):,.2f}" for field in columns.values()]
        used = f"{account.weight_hours / due:.0%}" if due else ""
        of_owed, short = account.received_of_owed, account.longest_short_hours
        delivery = ["" if of_owed is None else f"{of_owed:.0%}"]
        delivery += ["" if short is None else durations(short / _SECOND_IN_HOURS)]
        rows.append((depth, [label_of(account.name), *hours, used, *delivery]))
    return ["Group or user", *columns, ">Used", ">Of owed", ">Longest short"], rows


def history_title(history: UsageHistory) -> str:
    """Return the line that says which period a history covers."""
    start, end = (moment(time, "%Y-%m-%d %H:%M") for time in (history.start, history.end))
    return f"Usage from {start} to {end}"


def history_lines(history: UsageHistory) -> list[str]:
    """Return the title, and the table with its names indented as a tree."""
    headings, rows = history_table(history)
    indented = (["  " * depth + name, *cells] for depth, (name, *cells) in rows)
    return [history_title(history), *table(headings, indented, ruled=True)]


def history_csv(history: UsageHistory) -> Iterator[Sequence[str]]:
    """Yield the headings, and then a row for each account that is safe to open in a spreadsheet."""
    yield AccountUsage._fields
    for account in history.accounts:
        yield list(map(_csv_cell, account))


def _csv_cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return "" if value is None else f"{value:.6f}"
