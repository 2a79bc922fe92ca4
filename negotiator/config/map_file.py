"""Reading HTCondor's map files, whose lines are `METHOD PRINCIPAL CANONICAL_NAME`.

A field is a word, or text in double quotes. As in HTCondor, a line or an `@include` that cannot be
used is left out and the others count; each gives a warning in `knobs.warnings`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.config.folders import file_names
from negotiator.config.knobs import Knobs
from negotiator.errors import Location, NegotiatorError
from negotiator.expr.errors import Abort
from negotiator.expr.functions.pcre import BadPattern, CompiledPattern
from negotiator.expr.name_map import Key, MapEntry, NameMap
from negotiator.files import read_text

_QUOTED = r'"(?P<quoted>(?>\\.|[^"])*+)"?'
_WORD = r"(?P<word>[^ \t]*+)"
_FIELD = re.compile(rf"[ \t]*+(?:{_QUOTED}|{_WORD})")
_REGEX = re.compile(r"[ \t]*+/(?P<pattern>(?>\\.|[^/])*+)(?:/(?P<flags>[iU]*+))?")


def read_map_file(path: Path, knobs: Knobs, key: Key = Key.LITERAL) -> NameMap:
    """Return the map in a file, and raise if that file cannot be read.

    `key` says how principals are compared. Among literals, `/.../` is a regular expression.
    `CERTIFICATE_MAPFILE` has `Key.REGEX`, unless `CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS` is set.
    """
    return parse_map(read_text(path), str(path), knobs, key)


def parse_map(text: str, source: str, knobs: Knobs, key: Key = Key.LITERAL) -> NameMap:
    """Return the map in a text. A relative `@include` starts from the folder of `source`."""
    return NameMap(_entries(text, source, knobs, key, may_include=True))


def map_text(names: NameMap) -> str:
    """Return one text that reads as this map, with what it included."""

    def line(entry: MapEntry) -> str:
        is_regex = entry.key is Key.REGEX
        principal = _escaped(entry.principal, "/" if is_regex else '"') + entry.flags
        method, canonical = (_escaped(each, '"') for each in (entry.method, entry.canonical))
        return f"{method} {principal} {canonical}"

    return "\n".join(map(line, names.entries))


def _entries(
    text: str, source: str, knobs: Knobs, key: Key, *, may_include: bool
) -> Iterator[MapEntry]:
    for number, line in enumerate(text.split("\n"), 1):
        method, rest = _field(line)
        try:
            if method == "@include":
                if not may_include:
                    raise NegotiatorError("an included map cannot include another")
                yield from _included(_field(rest)[0], Path(source).parent, knobs, key)
            elif method and not method.startswith("#"):
                yield _entry(method, rest, key)
        except NegotiatorError as error:
            knobs.warnings.append(f"{Location(source, number)}: {error}; the line is left out")


def _included(name: str, folder: Path, knobs: Knobs, key: Key) -> Iterator[MapEntry]:
    if not name:
        raise NegotiatorError("@include needs a file or a folder")
    path = folder / name
    try:
        paths = [path / each for each in file_names(path, knobs)] if path.is_dir() else [path]
    except OSError as error:
        raise NegotiatorError(f"{path}: {error.strerror}") from None
    # HTCondor takes no key of an included file for a prefix.
    key = Key.LITERAL if key is Key.PREFIX else key
    for each in paths:
        try:
            text = read_text(each)
        except NegotiatorError as error:
            knobs.warnings.append(f"{error}; the file is left out of the map")
        else:
            yield from _entries(text, str(each), knobs, key, may_include=False)


def _entry(method: str, rest: str, key: Key) -> MapEntry:
    flags = ""
    if key is Key.LITERAL and (found := _REGEX.match(rest)):
        principal, rest = _unescaped(found["pattern"], "/"), rest[found.end() :]
        key, flags = Key.REGEX, found["flags"] or ""
    else:
        principal, rest = _field(rest)
    canonical, _ = _field(rest)
    if not principal or not canonical:
        raise NegotiatorError("expected a method, a principal and a canonical name")
    if key is Key.REGEX:
        try:
            CompiledPattern.of(principal, flags)
        except (BadPattern, Abort):
            raise NegotiatorError(f"{excerpt(principal)} is not a regular expression") from None
    return MapEntry(method, principal, canonical, key, flags)


def _field(text: str) -> tuple[str, str]:
    """Return the first field, and what follows it."""
    found = _FIELD.match(text)
    assert found is not None
    field = found["word"] if found["quoted"] is None else _unescaped(found["quoted"], '"')
    return field, text[found.end() :]


def _escaped(text: str, delimiter: str) -> str:
    return delimiter + re.sub(rf"[\\{delimiter}]", r"\\\g<0>", text) + delimiter


def _unescaped(text: str, delimiter: str) -> str:
    """Take the backslash from before the delimiter and another backslash, and leave the others."""
    return re.sub(r"\\(.)", lambda found: found[found[1] in (delimiter, "\\")], text)
