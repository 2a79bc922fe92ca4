"""The kinds of value that submit commands take. Each reader raises if the text is not one."""

import math
import re
import signal

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.expr.values import as_number

KIB = 2**10
MIB = 2**20
MAX_INTEGER = 2**63 - 1

_INTEGER = re.compile(r"[+-]?[0-9]{1,300}")
_PLAIN_LITERAL = re.compile(r'0|[1-9][0-9]{0,17}|"[^"\\\x00-\x1f]*"')
_SIZE = re.compile(
    r"(?=[+.]*[0-9])\+?([0-9]{0,18}+)(?:\.([0-9]{0,3}+)[0-9]*+)?\s*(?:([kmgt])b?)?", re.I | re.A
)
_MISSPELT_SIZE = re.compile(r"[0-9][0-9.,]*+\s*[a-z]*+", re.I)


def expression(text: str) -> str:
    """Return an expression as HTCondor would write it."""
    return text if _PLAIN_LITERAL.fullmatch(text) else unparse(parse(text, old=True), old=True)


def constant_number(text: str) -> float | None:
    """Return the value of an expression that needs no ad, if it is a finite number."""
    if _INTEGER.fullmatch(text):
        return int(text)
    try:
        value = as_number(Evaluator(now=0).evaluate(parse(text, old=True), ClassAd()))
    except NegotiatorError:
        return None
    return value if value is not None and math.isfinite(value) else None


def integer(text: str) -> int:
    """Read a whole number. As in HTCondor, it may be an expression, and a fraction is cut off."""
    value = constant_number(text)
    if value is None or abs(value) > MAX_INTEGER:
        raise NegotiatorError("expected a whole number")
    return int(value)


def flag(text: str) -> bool:
    """Read `true`, `false` or a constant expression, in which any number but 0 is true."""
    value = constant_number(text)
    if value is None:
        raise NegotiatorError("expected true or false")
    return bool(value)


def name(text: str) -> str:
    """Return text without the quotes that people put around it."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def files(text: str) -> str:
    """Return a list of files joined by commas, without quotes, blanks or empty entries."""
    return ",".join(filter(None, [path.strip() for path in name(text).split(",")]))


def choice(text: str, *allowed: str) -> str:
    """Return the allowed word that the text is, in any letter case."""
    for word in allowed:
        if word.lower() == text.lower():
            return word
    raise NegotiatorError(f"expected one of {', '.join(allowed)}{did_you_mean(text, allowed)}")


def signal_name(text: str) -> str:
    """Return the name of a signal, such as `SIGTERM`, from that name or its number."""
    for known in signal.Signals:
        if text.upper() in (known.name, str(known.value)):
            return known.name
    raise NegotiatorError("expected a signal such as SIGTERM or 15")


def size(text: str, unit: int) -> int | None:
    """Return `2G`, `1.5 GB` or a bare number in `unit`s, rounded up. None if it is no size."""
    found = _SIZE.fullmatch(text)
    if not found:
        return None
    whole, decimals, suffix = found.groups("")
    factor = 1024 ** ("kmgt".index(suffix.lower()) + 1) if suffix else unit
    # HTCondor reads three decimals, and drops a fraction of a byte.
    in_bytes = int(whole + decimals.ljust(3, "0")) * factor // 1000
    if in_bytes > MAX_INTEGER:
        raise NegotiatorError("the size is too large")
    return -(-in_bytes // unit)


def amount(text: str) -> str:
    """Return the expression for how much of a resource is wanted."""
    written = expression(text)
    if re.fullmatch(r"-[0-9.E+-]+", written):
        raise NegotiatorError("the amount is negative")
    return written


def size_or_expression(text: str, unit: int) -> str:
    """Return a size as a whole number of `unit`s, or else the text as an expression."""
    if (units := size(text, unit)) is not None:
        return str(units)
    try:
        return amount(text)
    except NegotiatorError:
        if _MISSPELT_SIZE.fullmatch(text):
            raise not_a_size() from None
        raise


def not_a_size() -> NegotiatorError:
    """Return the error for a malformed size, which says how to write one."""
    return NegotiatorError("expected a size such as 512M or 1.5G; the units are K, M, G and T")
