"""The built-in functions. An unknown name, or a wrong number of arguments, gives `error`.

`ifThenElse` is not here, because the compiler treats it as `? :`.
"""

from functools import cache
from importlib import import_module

from negotiator.expr.functions.registry import FUNCTIONS, Function

# Each declares its functions as it is imported. Most pools need only the first few.
_MODULES = (
    "conversions",
    "lists",
    "numbers",
    "strings",
    "string_lists",
    "patterns",
    "reflection",
    "versions",
    "clock",
    "arguments",
    "user_map",
)


def find(name: str) -> Function | None:
    """Return the function with this lower-case name."""
    for module in _MODULES:
        if name in FUNCTIONS:
            break
        _load(module)
    return FUNCTIONS.get(name)


@cache
def _load(module: str) -> None:
    import_module(f"{__name__}.{module}")
