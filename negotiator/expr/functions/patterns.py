"""Functions that match and replace with regular expressions."""

import re
from typing import TYPE_CHECKING

from negotiator.expr.functions.pcre import BadPattern, Pattern
from negotiator.expr.functions.registry import all_strings, builtin, check_length, error_first
from negotiator.expr.functions.string_lists import DELIMITERS, entries
from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import ERROR, UNDEFINED, Result, from_bytes, to_bytes

if TYPE_CHECKING:
    import regex


@builtin("regexp")
def _matches(context: Context, pattern: Result, text: Result, options: Result = "") -> Result:
    if not all_strings(pattern, text, options):
        return error_first(pattern, text, options)
    try:
        return Pattern(pattern, options, context.run).search(to_bytes(text)) is not None
    except BadPattern:
        return ERROR


@builtin("regexpMember")
def _matches_item(context: Context, pattern: Result, items: Result, options: Result = "") -> Result:
    if not all_strings(pattern, options) or type(items) is not ListValue:
        return error_first(pattern, items, options)
    try:
        compiled = Pattern(pattern, options, context.run)
    except BadPattern:
        compiled = None  # Here HTCondor takes a bad pattern for one that matches nothing.
    result: Result = False
    for item in items.read(context):
        if item is UNDEFINED:
            result = UNDEFINED
        elif type(item) is not str:
            return ERROR
        elif compiled and compiled.search(to_bytes(item)):
            return True
    return result


@builtin("stringList_regexpMember")
def _matches_entry(
    context: Context,
    pattern: Result,
    text: Result,
    delimiters: Result = DELIMITERS,
    options: Result = "",
) -> Result:
    if not all_strings(pattern, text, delimiters, options):
        return ERROR
    try:
        compiled = Pattern(pattern, options.lower(), context.run)
    except BadPattern:
        return ERROR
    words = entries(context, text, delimiters)
    return any(compiled.search(word) for word in words) if words else UNDEFINED


def _declare_substitution(name: str, implied_options: str) -> None:
    @builtin(name)
    def substitution(
        context: Context, pattern: Result, text: Result, template: Result, options: Result = ""
    ) -> Result:
        if not all_strings(pattern, text, template, options):
            return error_first(pattern, text, template, options)
        try:
            compiled = Pattern(pattern, options, context.run)
            return _substitute(context, compiled, text, template, options + implied_options)
        except BadPattern:
            return ERROR


_declare_substitution("regexps", "")
_declare_substitution("replace", "f")
_declare_substitution("replaceAll", "fg")


def _substitute(context: Context, pattern: Pattern, text: str, template: str, options: str) -> str:
    """Return the template, filled in with the groups of the pattern's match in `text`.

    Option `g` takes every match, and `f` keeps the text around the matches.
    """
    subject = to_bytes(text)
    if "g" in options:
        matches = pattern.search_all(subject)
        if matches and matches[-1].start() == len(subject):
            raise BadPattern  # After an empty match at the end, HTCondor steps past it and fails.
    else:
        matches = [first] if (first := pattern.search(subject)) else []
    parts = re.split(rb"\\(\d)", to_bytes(template))
    context.run.spend(len(parts) * len(matches))
    output, position = bytearray(), 0
    for found in matches:
        if "f" in options:
            output += subject[position : found.start()]
        for index, part in enumerate(parts):
            output += _group(found, int(part)) if index % 2 else part
            check_length(len(output))
        position = found.end()
    if "f" in options:
        output += subject[position:]
    return from_bytes(bytes(output))


def _group(found: "regex.Match[bytes]", number: int) -> bytes:
    """Return a group's text. As in PCRE, one past the last that took part is an error."""
    groups = (found[0], *found.groups())
    if all(group is None for group in groups[number:]):
        raise BadPattern
    return groups[number] or b""
