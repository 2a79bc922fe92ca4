"""The functions of the macro language, such as `$ENV(HOME)`, `$INT(X,%04d)` and `$Fn(PATH)`.

Most arguments may be the name of a macro, and otherwise stand for themselves.
"""

import math
import random
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from negotiator.config.constants import evaluate, excerpt, split_list, to_number
from negotiator.errors import NegotiatorError
from negotiator.expr.attribute import to_node
from negotiator.expr.unparse import unparse

#: One conversion, whose width and precision are small, amid plain text.
_FORMAT = re.compile(
    r"((?>[^%]|%%)*+%[-+ #0]*+\d{0,4}(?:\.\d{0,4})?)[lhL]{0,2}([a-zA-Z])((?>[^%]|%%)*+)"
)


class MacroScope(Protocol):
    """What a macro function can see: other macros, the environment and a folder."""

    environ: Mapping[str, str]
    directory: Path | None

    def value(self, name: str) -> str | None:
        """Return a macro's expanded value, or None if it is not set."""

    def expand(self, text: str) -> str:
        """Return text with its references to macros replaced."""


def call(function: str, body: str, scope: MacroScope) -> str:
    """Return the value of `$function(body)`. `function` matches `FUNCTION_NAME`."""
    if function.startswith("F"):
        return _path_parts(_argument(body, scope), function[1:].lower(), scope.directory)
    return _FUNCTIONS[function](body, scope)


def _argument(text: str, scope: MacroScope) -> str:
    value = scope.value(text)
    return text if value is None else value


def _number(function: str, text: str) -> int | float:
    number = to_number(text)
    if number is None or not math.isfinite(number):
        hint = "; write the macro's name alone, as in $INT(NAME)" if "$(" in text else ""
        raise NegotiatorError(f"${function}() needs a number, but got {excerpt(text)}{hint}")
    return number


def _formatted(function: str, pattern: str, conversions: str, value: object) -> str:
    parts = _FORMAT.fullmatch(pattern)
    if not parts or parts[2] not in conversions:
        raise NegotiatorError(f"${function}() cannot use the format {excerpt(pattern)}")
    if isinstance(value, int) and parts[2] in "ouxX":
        value %= 2**64 if "l" in pattern[parts.end(1) : parts.start(2)] else 2**32
    return "".join(parts.groups()) % (value,)


def _env(body: str, scope: MacroScope) -> str:
    name, colon, default = body.partition(":")
    return scope.environ.get(name, default if colon else "UNDEFINED")


def _int(body: str, scope: MacroScope) -> str:
    name, comma, pattern = body.partition(",")
    number = int(_number("INT", _argument(name, scope)))
    return _formatted("INT", pattern, "diouxX", number) if comma else str(number)


def _real(body: str, scope: MacroScope) -> str:
    name, comma, pattern = body.partition(",")
    number = float(_number("REAL", _argument(name, scope)))
    if not comma:
        return f"{number:.16G}"
    text = _formatted("REAL", pattern, "eEfFgG", number)
    return text if "." in text else f"{text}.0"


def _string(body: str, scope: MacroScope) -> str:
    name, comma, pattern = body.partition(",")
    text = _argument(name, scope)
    if isinstance(value := evaluate(text), str):
        text = value
    return _formatted("STRING", pattern, "s", text) if comma else text


def _eval(body: str, scope: MacroScope) -> str:
    value = evaluate(_argument(body, scope))
    if value is None:
        return ""
    return value if isinstance(value, str) else unparse(to_node(value))


def _substr(body: str, scope: MacroScope) -> str:
    name, *bounds = body.split(",", 2)
    if not bounds:
        raise NegotiatorError("$SUBSTR() needs a name and a start")
    start, *length = (int(_number("SUBSTR", _argument(bound, scope))) for bound in bounds)
    rest = (scope.value(name) or "")[start:]
    return rest[: length[0]] if length else rest


def _choice(body: str, scope: MacroScope) -> str:
    selector, *items = (item.strip() for item in body.split(","))
    index = int(_number("CHOICE", scope.expand(_argument(selector, scope))))
    if len(items) == 1:
        listed = scope.value(items[0])
        if listed is None:
            raise NegotiatorError(f"$CHOICE() finds no list named {excerpt(items[0])}")
        items = [item.strip() for item in listed.split(",")]
    if not 0 <= index < len(items):
        raise NegotiatorError(f"$CHOICE() has no item {index} among its {len(items)}")
    return items[index]


def _random_choice(body: str, scope: MacroScope) -> str:
    items = [item.strip() for item in body.split(",") if item.strip()]
    if len(items) == 1 and (listed := scope.value(items[0])) is not None:
        items = split_list(listed)
    if not items:
        raise NegotiatorError("$RANDOM_CHOICE() has nothing to choose from")
    return random.choice(items)


def _random_integer(body: str, _: MacroScope) -> str:
    numbers = [int(_number("RANDOM_INTEGER", item)) for item in body.split(",")]
    match numbers if len(numbers) > 2 else [*numbers, 1]:
        case [least, most, step] if least <= most and step > 0:
            return str(random.randrange(least, most + 1, step))
    raise NegotiatorError("$RANDOM_INTEGER() needs a minimum, a maximum and perhaps a step above 0")


def _basename(body: str, scope: MacroScope) -> str:
    name, suffix = body.rsplit(",", 1) if "," in body else (body, "")
    base, suffix = _path_parts(_argument(name, scope), "nx", None), suffix.strip()
    return base[: -len(suffix)] if suffix and base.lower().endswith(suffix.lower()) else base


def _dirname(body: str, scope: MacroScope) -> str:
    return _path_parts(_argument(body, scope), "p", None)


def _path_parts(path: str, options: str, directory: Path | None) -> str:
    """Apply the options of `$F`: `f` makes it absolute, `u` and `w` pick a slash, `q` quotes."""
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in options and directory and not path.startswith("/"):
        path = f"{str(directory).rstrip('/')}/{path.removeprefix('./')}"
    if "w" in options:
        path = path.replace("/", "\\")
    elif "u" in options:
        path = path.replace("\\", "/")
    if set(options) & set("pdnx"):
        path = _pick(path, options)
    quote = ("'" if "a" in options else '"') if "q" in options else ""
    return quote + path + quote


def _pick(path: str, options: str) -> str:
    """Return the folders (`p` all, each `d` one), the name (`n`) and the extension (`x`)."""
    *folders, base = re.split(r"(?<=/)", path)
    dot = base.rfind(".")
    stem, extension = (base[:dot], base[dot:]) if dot > 0 else (base, "")
    if "d" in options:
        folders = folders[-options.count("d") :]
    elif "p" not in options:
        folders = []
    folder = "".join(folders)
    if "n" in options:
        return folder + (base if "x" in options else stem)
    if "x" not in options:
        return folder[:-1] if "b" in options else folder
    if folder:
        return folder + base
    return extension[1:] if "b" in options else extension


_FUNCTIONS: dict[str, Callable[[str, MacroScope], str]] = {
    "BASENAME": _basename,
    "CHOICE": _choice,
    "DIRNAME": _dirname,
    "ENV": _env,
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substr,
}
FUNCTION_NAME = re.compile("|".join([*_FUNCTIONS, "F(?i:[pnxdqabfwu]*)"]))
