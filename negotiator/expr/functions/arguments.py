"""Functions of a job's `Arguments` and `Environment` strings.

In their second version, blanks separate the words, single quotes protect blanks, and two single
quotes inside those stand for one. The first version has no quoting.
"""

import re
from collections.abc import Iterable

from negotiator.expr.functions.registry import (
    all_strings,
    builtin,
    check_length,
    new_list,
    undefined_first,
)
from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import ERROR, UNDEFINED, Result, to_bytes

_BLANKS = " \t\r\n"
_QUOTED = r"'((?>[^']++|'')*+)'"
_V1_DELIMITERS = "!#$%&*+,-/:;<>?@^`|~\x1f"


def _split_words(text: str) -> list[str] | None:
    """Return the words of a string in the second version, or None if a quote is never closed."""
    if text.count("'") % 2:
        return None
    words = re.findall(rf"(?>[^{_BLANKS}']++|'[^']*+')++", text)
    return [re.sub(_QUOTED, lambda found: found[1].replace("''", "'"), word) for word in words]


def _join_words(words: Iterable[str]) -> str:
    """Return words as a string in the second version, quoted just as HTCondor does."""
    return " ".join([re.sub(f"[{_BLANKS}']+", _quote, word) or "''" for word in words])


def _quote(found: re.Match[str]) -> str:
    return "'" + found[0].replace("'", "''") + "'"


def _is_version(value: Result) -> bool:
    return type(value) is int and value in (1, 2)


@builtin("argsToList")
def _arguments_to_list(context: Context, text: Result, version: Result = 2) -> Result:
    if type(text) is not str or not _is_version(version):
        return ERROR
    context.run.spend(len(text) // 2)
    words = _split_words(text) if version == 2 else re.findall(f"[^{_BLANKS}]+", text)
    return ERROR if words is None else new_list(words)


@builtin("listToArgs")
def _list_to_arguments(context: Context, items: Result, version: Result = 2) -> Result:
    if type(items) is not ListValue or not _is_version(version):
        return ERROR
    words = list(items.read(context))
    if not all_strings(*words):
        return ERROR
    length = sum(map(len, words))
    check_length(length)
    context.run.spend(length // 2)
    if version == 2:
        return _join_words(words)
    return ERROR if re.search(f"[{_BLANKS}]", "".join(words)) else " ".join(words).lstrip(" ")


@builtin("envV1ToV2")
def _environment_to_second_version(context: Context, text: Result) -> Result:
    """Rewrite an environment string of the first version in the second.

    The variables are separated by semicolons, or by the mark that the string starts with.
    """
    if type(text) is not str:
        return undefined_first(text)
    context.run.spend(len(text) // 2)
    delimiter = text[0] if text and text[0] in _V1_DELIMITERS else ";"
    settings = [each.lstrip(_BLANKS) for each in text.replace("\n", delimiter).split(delimiter)]
    return _environment(filter(None, settings))


@builtin("mergeEnvironment")
def _merge_environments(context: Context, *texts: Result) -> Result:
    settings: list[str] = []
    for text in texts:
        if text is not UNDEFINED:
            words = _arguments_to_list(context, text)
            if words is ERROR:
                return ERROR
            settings += words.items
    return _environment(settings)


def _environment(settings: Iterable[str]) -> Result:
    """Return settings in the order of their names, with the last one for each name."""
    by_name = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not (equals or "$$" in name):
            return ERROR
        by_name[to_bytes(name)] = setting
    return _join_words(by_name[name] for name in sorted(by_name))
