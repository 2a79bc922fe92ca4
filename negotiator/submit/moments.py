"""Moments as Slurm, LSF and PBS write them. Each reader gives seconds since 1970."""

import re
import time
from datetime import date, datetime, timedelta

from negotiator.errors import NegotiatorError

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
_HOURS = {"midnight": "0:00", "elevenses": "11:00", "noon": "12:00"}
_HOURS |= {"fika": "15:00", "teatime": "16:00"}
_FROM_NOW = re.compile(
    rf"now(?:\s*\+\s*([0-9]{{1,5}})\s*(?:({'|'.join(_UNITS)})s?)?|\+([0-9]{{1,9}}))?"
)
_DATES = (
    r"(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)",
    r"(?P<month>\d\d?)[/.](?P<day>\d\d?)(?:[/.](?P<year>\d\d|\d{4}))?",
    r"(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d\d)?",
    "",
)
_CLOCK = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?|(?= ?[ap]m)) ?(?P<half>[ap]m)?"
_LSF = r"(?:(?:(?:(?P<year>\d{4}):)?(?P<month>\d\d?):)?(?P<day>\d\d?):)?"
_LSF += r"(?P<hour>\d\d?):(?P<minute>\d\d?)"
_PBS = r"(?:(?:(?P<year>\d\d|\d{4})?(?P<month>\d\d))?(?P<day>\d\d))?"
_PBS += r"(?P<hour>\d\d)(?P<minute>\d\d)(?:\.(?P<second>\d\d))?"
#: Within so many days, every day of every month comes round.
_DAYS_SEARCHED = 8 * 366


def slurm_moment(text: str, now: float | None = None) -> int:
    """Read `now+1hour`, `16:00`, `4pm`, `noon`, `tomorrow`, `12/24` or `2030-01-20T12:34:00`."""
    text, now = text.strip().lower(), now or time.time()
    if later := _FROM_NOW.fullmatch(text):
        return int(now) + int(later[1] or later[3] or 0) * _UNITS[later[2] or "second"]
    today = date.fromtimestamp(now)
    days = {"today": today, "tomorrow": today + timedelta(1)}
    for word, meaning in (_HOURS | days).items():
        text = text.replace(word, str(meaning))
    forms = [f"{day}(?:(?:^|[t -]){_CLOCK})?" for day in _DATES]
    return _next(text, now, forms, "16:00, tomorrow, now+1hour or 2030-01-20T12:34")


def lsf_moment(text: str, now: float | None = None) -> int:
    """Read `[[[year:]month:]day:]hour:minute`."""
    return _next(text, now or time.time(), [_LSF], "16:00 or 12:24:16:00")


def pbs_moment(text: str, now: float | None = None) -> int:
    """Read `[[[[CC]YY]MM]DD]hhmm[.SS]`."""
    return _next(text, now or time.time(), [_PBS], "1600 or 12241600")


def _next(text: str, now: float, forms: list[str], examples: str) -> int:
    """Return the moment that the text gives. What it leaves out makes it the next such moment."""
    found = next(filter(None, (re.fullmatch(form, text, re.ASCII) for form in forms)), None)
    if not (text and found):
        raise NegotiatorError(f"expected a time such as {examples}")
    said = {name: part for name, part in found.groupdict().items() if part}
    half = said.pop("half", None)
    parts = {"hour": 0, "minute": 0, "second": 0} | {name: int(n) for name, n in said.items()}
    if half and parts["hour"] <= 12:
        parts["hour"] = parts["hour"] % 12 + (12 if half == "pm" else 0)
    try:
        return int(_matching(parts, datetime.fromtimestamp(now)).timestamp())
    except (ValueError, OverflowError, StopIteration):
        raise NegotiatorError("there is no such date or time") from None


def _matching(parts: dict[str, int], now: datetime) -> datetime:
    clock = parts["hour"], parts["minute"], parts["second"]
    if (year := parts.get("year")) is not None:
        year = max(1971, year + 2000 if year < 100 else year)
        return datetime(year, parts["month"], parts["day"], *clock)
    today = datetime(now.year, now.month, now.day, *clock)
    return next(
        each
        for each in (today + timedelta(days) for days in range(_DAYS_SEARCHED))
        if each >= now
        and (each.month, each.day) == (parts.get("month", each.month), parts.get("day", each.day))
    )
