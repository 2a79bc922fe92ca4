"""How a built-in function is declared."""

import sys
from collections.abc import Callable
from inspect import CO_VARARGS
from typing import NamedTuple, TypeVar

from negotiator.expr.errors import Abort
from negotiator.expr.limits import MAX_LIST_LENGTH, MAX_STRING_LENGTH
from negotiator.expr.runtime import ListValue
from negotiator.expr.values import ERROR, UNDEFINED, Result, Value

_Body = TypeVar("_Body", bound=Callable[..., Result])


class Function(NamedTuple):
    """A built-in function: its code, how many arguments it takes, and in what form."""

    body: Callable[..., Result]
    arity: range
    takes_context: bool
    takes_nodes: bool


FUNCTIONS: dict[str, Function] = {}


def builtin(*names: str, takes_nodes: bool = False) -> Callable[[_Body], _Body]:
    """Declare a function, whose parameters say how many arguments it takes.

    A first parameter named `context` is given the caller's `Context`. The others are given the
    arguments' values or, with `takes_nodes`, their expressions.
    """

    def declare(body: _Body) -> _Body:
        code = body.__code__
        takes_context = code.co_varnames[:1] == ("context",)
        most = code.co_argcount - takes_context
        least = most - len(body.__defaults__ or ())
        arity = range(least, sys.maxsize if code.co_flags & CO_VARARGS else most + 1)
        for name in names:
            FUNCTIONS[name.lower()] = Function(body, arity, takes_context, takes_nodes)
        return body

    return declare


def undefined_first(*arguments: Result) -> Value:
    """Return the value for unfit arguments where `undefined` outranks `error`."""
    return UNDEFINED if any(argument is UNDEFINED for argument in arguments) else ERROR


def error_first(*arguments: Result) -> Value:
    """Return the value for unfit arguments where `error` outranks `undefined`."""
    return ERROR if any(each is ERROR for each in arguments) else undefined_first(*arguments)


def all_strings(*arguments: Result) -> bool:
    """Return whether every argument is a string."""
    return all(type(argument) is str for argument in arguments)


def check_length(length: int) -> None:
    """Refuse to build a string that is too long."""
    if length > MAX_STRING_LENGTH:
        raise Abort(f"a string grows past the limit of {MAX_STRING_LENGTH:,} characters")


def new_list(items: list[Result]) -> ListValue:
    """Return a list that a function has built."""
    if len(items) > MAX_LIST_LENGTH:
        raise Abort(f"a list grows past the limit of {MAX_LIST_LENGTH:,} items")
    return ListValue(items)
