"""Functions of dates and times. The present is the evaluator's, never the machine's."""

import time
from collections.abc import Callable

from negotiator.expr.attribute import Attribute
from negotiator.expr.functions.conversions import to_integer
from negotiator.expr.functions.registry import builtin, undefined_first
from negotiator.expr.nodes import Literal, Node
from negotiator.expr.runtime import NO_AD, Context
from negotiator.expr.times import (
    calendar_fields,
    day_number,
    local_time,
    parse_relative_time,
    span_fields,
)
from negotiator.expr.values import (
    ERROR,
    AbsoluteTime,
    RelativeTime,
    Result,
    Value,
    narrow,
    truncate,
)

_CALENDAR = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_THURSDAY = 3  # The day of the epoch, where Monday is 0.
_LONGEST_FORMATTED_TIME = 1022


@builtin("time")
def _time(context: Context) -> Result:
    return context.run.now


@builtin("currentTime")
def _current_time(context: Context) -> AbsoluteTime:
    return local_time(context.run.now)


@builtin("timeZoneOffset")
def _time_zone_offset(context: Context) -> Result:
    return RelativeTime(_current_time(context).offset)


@builtin("dayTime")
def _day_time(context: Context) -> Result:
    return RelativeTime(sum(_current_time(context)) % 86400)


@builtin("absTime")
def _absolute_time(context: Context, value: Result = None, zone: Result = None) -> Result:
    """Return the present, or the moment that a number of seconds stands for.

    A string is read only if it is a literal, by the parser. HTCondor hands any other back.
    """
    if value is None:
        return _current_time(context)
    if zone is not None and type(zone) not in (int, float, RelativeTime):
        return ERROR
    if type(value) in (str, AbsoluteTime):
        return value
    if type(value) not in (int, float, RelativeTime):
        return undefined_first(value)
    seconds = truncate(value) if type(value) is RelativeTime else narrow(value)
    return local_time(seconds) if zone is None else AbsoluteTime(seconds, narrow(zone))


@builtin("relTime", takes_nodes=True)
def _relative_time(context: Context, argument: Node) -> Result:
    """Convert the argument to a span of time.

    HTCondor reads a literal string, and gives a plain real. It takes any other string for 0.
    """
    if type(argument) is Literal and type(argument.value) is str:
        return parse_relative_time(argument.value)
    value = context.evaluate(argument)
    if isinstance(value, float):
        return RelativeTime(value)
    if type(value) is int:
        return RelativeTime(narrow(value))
    if type(value) is AbsoluteTime:
        return RelativeTime(value.seconds)
    return RelativeTime(0) if type(value) is str else undefined_first(value)


def _declare_field(
    name: str, of_moment: Callable[[time.struct_time], int] | None, span_index: int | None = None
) -> None:
    @builtin(name)
    def field(value: Result) -> Result:
        if type(value) is AbsoluteTime and of_moment:
            return of_moment(calendar_fields(local_time(value.seconds)))
        if type(value) is RelativeTime and span_index is not None:
            return int(span_fields(value)[span_index]) * (-1 if value < 0 else 1)
        return ERROR


_declare_field("getYear", lambda fields: fields.tm_year)
_declare_field("getMonth", lambda fields: fields.tm_mon)
_declare_field("getDayOfYear", lambda fields: fields.tm_yday - 1)
_declare_field("getDayOfMonth", lambda fields: fields.tm_mday)
_declare_field("getDayOfWeek", lambda fields: (fields.tm_wday + 1) % 7)
_declare_field("getDays", None, 0)
_declare_field("getHours", lambda fields: fields.tm_hour, 1)
_declare_field("getMinutes", lambda fields: fields.tm_min, 2)
_declare_field("getSeconds", lambda fields: fields.tm_sec, 3)


def _moment(value: Result) -> AbsoluteTime | None:
    if type(value) in (int, float):
        return local_time(value if type(value) is int else narrow(value))
    return value if type(value) is AbsoluteTime else None


@builtin("splitTime")
def _split_time(context: Context, value: Result) -> Result:
    fields: dict[str, object]
    if moment := _moment(value):
        fields = dict(zip(_CALENDAR, calendar_fields(moment), strict=False))
        fields |= {"Type": "AbsoluteTime", "Offset": moment.offset}
    elif type(value) is RelativeTime:
        fields = dict(zip(("Days", *_CALENDAR[3:]), _signed_fields(value), strict=True))
        fields["Type"] = "RelativeTime"
    else:
        return undefined_first(value)
    attributes = {name.lower(): Attribute.of(name, field) for name, field in fields.items()}
    return Context(attributes, NO_AD, context.run)


def _signed_fields(span: float) -> list[float]:
    """Return a span's fields, of which the first that is not zero carries the sign."""
    fields = list(span_fields(span))
    if span < 0:
        first = next((index for index, field in enumerate(fields) if field), -1)
        fields[first] *= -1
    return fields


@builtin("formatTime")
def _format_time(context: Context, value: Result = None, layout: Result = "%c") -> Result:
    if moment := _moment(context.run.now if value is None else value):
        fields = list(calendar_fields(moment)[:6])
    elif type(value) is Context:
        fields = _fields_of_ad(value)
    else:
        return ERROR
    if type(layout) is not str:
        return ERROR
    year, month, day, hours, minutes, seconds = fields
    days = day_number(year, month, day)
    weekday, day_of_year = (days + _THURSDAY) % 7, days - day_number(year, 1, 0)
    try:
        parts = (year, month, day, hours, minutes, seconds, weekday, day_of_year, 0)
        return time.strftime(layout[:_LONGEST_FORMATTED_TIME], parts)[:_LONGEST_FORMATTED_TIME]
    except (ValueError, OverflowError):
        return ERROR


def _fields_of_ad(ad: Context) -> list[int]:
    values = [ad.own(name.lower()) for name in _CALENDAR]
    defaults = (1900, 1, 0, 0, 0, 0)
    return [v if type(v) is int else default for v, default in zip(values, defaults, strict=True)]


@builtin("interval")
def _interval(value: Result) -> Result:
    whole = to_integer(value)
    if isinstance(whole, Value):
        return ERROR
    total = narrow(whole)
    sign = "-" if total < 0 else ""
    days, hours, minutes, seconds = map(int, span_fields(total))
    if days:
        return f"{sign}{days}+{hours:02}:{minutes:02}:{seconds:02}"
    if hours:
        return f"{sign}{hours}:{minutes:02}:{seconds:02}"
    return f"{sign}{minutes}:{seconds:02}" if minutes else str(total)
