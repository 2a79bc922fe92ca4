"""Periods of time as users type them."""

import re

from negotiator.errors import NegotiatorError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PERIOD = re.compile(rf"([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) ?([{''.join(_UNITS)}])")


def parse_period(text: str, may_be_zero: bool = False) -> float:
    """Return the seconds in `90m`, `12h`, `30d`, `4w` or `1y`."""
    period = _PERIOD.fullmatch(text.strip().lower())
    if not period or not (may_be_zero or float(period[1])):
        raise NegotiatorError(f"{text} is not a period such as 90m, 12h, 30d, 4w or 1y")
    return float(period[1]) * _UNITS[period[2]]
