"""Reading a setting's text as a constant. As in HTCondor, any of them may be an expression."""

import re
import time

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse

_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,18}\s*")
_REAL = re.compile(r"\s*[-+]?([0-9]++\.?[0-9]*+|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
#: A number of 0 or more, as `pool.yaml` takes it.
DECIMAL = r"(?:[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})(?:e[-+]?[0-9]{1,2})?"
SIZE = re.compile(rf"({DECIMAL})\s*(?:([KMGTP])(?:i?B)?)?", re.IGNORECASE)
A_SIZE = "a size such as 512MB or 64GB"


def evaluate(text: str) -> object:
    """Return the value of `text` in an empty ad, or None if it is not an expression."""
    try:
        node = parse(text, old=True)
    except NegotiatorError:
        return None
    return Evaluator(time.time(), seed=time.time_ns()).evaluate(node, ClassAd())


def to_number(text: str) -> int | float | None:
    """Return the number that `text` stands for. True is 1 and false is 0."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    if (word := text.strip().lower()) in ("true", "false"):
        return int(word == "true")
    value = evaluate(text)
    return +value if isinstance(value, int | float) else None


def to_mebibytes(text: str) -> int:
    """Return a size such as `64GB`. A bare number is MiB."""
    if not (found := SIZE.fullmatch(text)):
        raise NegotiatorError(f"{excerpt(text)} is not {A_SIZE}")
    return int(float(found[1]) * 1024 ** "KMGTP".index((found[2] or "M").upper()) / 1024)


def split_list(text: str) -> list[str]:
    """Return the items of a list that commas or blanks separate."""
    return text.replace(",", " ").split()


def excerpt(text: str, length: int = 60) -> str:
    """Return the user's text, quoted and short enough for a one-line message."""
    return repr(text if len(text) <= length else text[: length - 3] + "...")
