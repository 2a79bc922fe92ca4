"""Charts. Series differ by pattern and label as well as by colour."""

from collections.abc import Callable, Iterable, Sequence

from markupsafe import Markup

from negotiator.accountant.history import UsageSeries
from negotiator.model.text import moment
from negotiator.reports.html.page import render
from negotiator.reports.usage_history import label_of

#: Where the quota's mark stands, in percent, so that the gauges of unlike groups can be compared.
_QUOTA_MARK = 66
_WIDTH, _HEIGHT = 1000, 100


def gauge(usage: float, matched: float, quota: float) -> Markup:
    """Return a bar of what is held and what was just matched, against a mark for the quota."""
    total = usage + matched
    scale = min(_QUOTA_MARK / quota if quota else 100, 100 / total if total else 100)
    return render(
        "gauge.html",
        total=total,
        quota=quota,
        held=round(usage * scale, 1),
        matched=round(matched * scale, 1),
        mark=round(quota * scale, 1),
    )


def bars(values: Iterable[tuple[str, float]], text: Callable[[float], str]) -> Markup:
    """Return a labelled bar for each value, with the value as `text` writes it."""
    listed = list(values)
    most = max((value for _, value in listed), default=0) or 1
    rows = [(label, round(100 * value / most, 1), text(value)) for label, value in listed]
    return render("bars.html", rows=rows)


def timelines(series: Iterable[UsageSeries], label: Callable[[float], str] = moment) -> Markup:
    """Return a small chart for each account: a hundred lines in one chart could not be read."""
    charts = []
    for name, times, used, entitled in series:
        if used:
            top = max(*used, *entitled, 0) or 1
            charts.append(
                {
                    "name": label_of(name),
                    "top": round(top, 2),
                    "first": label(times[0]),
                    "last": label(times[-1]),
                    "used": _steps(times, used, top),
                    "entitled": _steps(times, entitled, top),
                }
            )
    return render("timelines.html", charts=charts, width=_WIDTH, height=_HEIGHT)


def _steps(times: Sequence[float], values: Sequence[float], top: float) -> str:
    """Return the SVG path of a staircase, less its starting point."""
    span = times[-1] - times[0] or 1
    ends = {}  # Where each run of equal heights ends.
    run, last = 0, None
    for end, value in zip(times[1:], values, strict=False):
        height = round(_HEIGHT * (1 - value / top), 1)
        run, last = run + (height != last), height
        ends[run] = f"V{height:g}H{_WIDTH * (end - times[0]) / span:.1f}"
    return "".join(ends.values())
