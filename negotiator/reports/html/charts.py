"""Charts. Series differ by pattern and label as well as by colour."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from markupsafe import Markup

from negotiator.accountant.history import UsageSeries
from negotiator.model.text import moment
from negotiator.reports.html.amounts import Weights, rounded
from negotiator.reports.html.page import render

#: Where the quota's mark stands, in percent, so that the gauges of unlike groups can be compared.
_QUOTA_MARK = 66
_WIDTH, _HEIGHT = 1000, 100


def gauge(usage: float, quota: float, most: float | None = None) -> Markup:
    """Return a bar of what is held, against a mark for the quota. `most` would fill it."""
    scale = min(_QUOTA_MARK / quota if quota else 100, 100 / usage if usage else 100)
    scale = 100 / most if most else scale
    words = f"{usage / quota:.0%} of its quota" if quota else "it has no quota"
    held, mark = round(usage * scale, 1), round(quota * scale, 1)
    return render("gauge.html", words=words, held=held, mark=mark)


def bars(
    values: Mapping[str, Sequence[float | None]],
    policies: Sequence[str],
    text: Callable[[float], str],
) -> Markup:
    """Return for each name a bar for each policy, all on one scale, and `text` of its value."""
    most = max((value or 0 for each in values.values() for value in each), default=0) or 1
    rows = {
        name: [
            (policy, round(100 * (value or 0) / most, 1), "none" if value is None else text(value))
            for policy, value in zip(policies, own, strict=True)
        ]
        for name, own in values.items()
    }
    return render("bars.html", rows=rows)


def timelines(
    accounts: Iterable[Sequence[UsageSeries]],
    weights: Weights,
    label: Callable[[float], str] = moment,
) -> Markup:
    """Return a small chart for each series: a hundred lines in one chart could not be read.

    The series of one account, which are of different policies, have the same scales.
    """
    charts, most = [], 1
    for account in accounts:
        if not (plotted := [each for each in account if each.used]):
            continue
        top = max(max(*each.used, *each.entitled) for each in plotted) or 1
        first, last = min(each.times[0] for each in plotted), max(e.times[-1] for e in plotted)
        most = max(most, len(plotted))
        charts += [
            {
                "name": name,
                "top": weights.amount(rounded(top)),
                "first": label(first),
                "last": label(last),
                "used": _steps(times, used, top, last),
                "entitled": _steps(times, entitled, top, last),
            }
            for name, times, used, entitled in plotted
        ]
    return render("timelines.html", charts=charts, abreast=most, width=_WIDTH, height=_HEIGHT)


def _steps(times: Sequence[float], values: Sequence[float], top: float, until: float) -> str:
    """Return the SVG path of a staircase, less its starting point."""
    span = until - times[0] or 1
    ends = {}  # Where each run of equal heights ends.
    run, last = 0, None
    for end, value in zip(times[1:], values, strict=False):
        height = round(_HEIGHT * (1 - value / top), 1)
        run, last = run + (height != last), height
        ends[run] = f"V{height:g}H{_WIDTH * (end - times[0]) / span:.1f}"
    return "".join(ends.values())
