"""The ClassAd language. These names can stand in for HTCondor's `classad2` module."""

from negotiator.expr.api import (
    Parser,
    ParserType,
    lastError,
    parseAds,
    parseNext,
    parseOne,
    quote,
    unquote,
)
from negotiator.expr.classad import ClassAd, ExprTree
from negotiator.expr.errors import ClassAdException
from negotiator.expr.values import Value

__all__ = [
    "ClassAd",
    "ClassAdException",
    "ExprTree",
    "Parser",
    "ParserType",
    "Value",
    "lastError",
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "unquote",
]
