"""Reading YAML into lists, dicts and strings that remember their lines and columns.

No scalar is given a type here. YAML would read the user `no` as false and the host `010` as 8,
so the schema decides what each one is. Repeated keys are refused, and aliases are counted.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from negotiator.config.constants import excerpt
from negotiator.config.declarations import Step
from negotiator.config.knobs import NO_COMMAS
from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text

MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_DEPTH = 120
#: Values, counting those behind an alias once for each use. Long text counts as several.
MAX_YAML_VALUES = 1_000_000
_CHARACTERS_PER_VALUE = 64

_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"
_KEY_AND_COLON = re.compile(r"[^,}:]*+:")


class Unquoted(str):
    """A scalar written without quotes, which may therefore be a number or a boolean."""

    __slots__ = ()


class Tree(NamedTuple):
    """A YAML value, with the locations of itself and of everything in it."""

    value: Any
    location: Location
    #: By key or index. The location of a mapping's child is that of its key.
    children: dict[Step, "Tree"]
    size: int = 1
    height: int = 0

    def locate(self, path: Sequence[Step]) -> Location:
        """Return the place of the deepest step of `path` that is there."""
        tree = self
        for step in path:
            if step not in tree.children:
                break
            tree = tree.children[step]
        return tree.location


def read_yaml(path: Path) -> Tree:
    """Return the one document of a YAML file, with its scalars as text."""
    text = read_text(path, MAX_YAML_BYTES)
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return _Builder(yaml.parse(text, loader), text, str(path)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, str(path)) from None
    except yaml.YAMLError as error:
        raise NegotiatorError(str(error).splitlines()[0], Location(str(path))) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str) -> NegotiatorError:
    mark = error.problem_mark
    assert mark is not None
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        cause = "YAML does not allow a tab for indenting; use spaces"
    else:
        cause = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
        if line[mark.column : mark.column + 1] == "[":
            cause += "; put quotes around a value with brackets in it"
    return NegotiatorError(cause, Location(source, mark.line + 1, mark.column + 1))


class _Builder:
    """Builds a `Tree` from the parser's events, within the limits on size and depth."""

    def __init__(self, events: Iterator[yaml.Event], text: str, source: str) -> None:
        self._lines = text.split("\n")
        self._events = events
        self._source = source
        self._anchors: dict[str, Tree] = {}
        self._values = 0

    def document(self) -> Tree:
        """Return the file's document, and raise if a second one holds anything."""
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                tree = self._tree(event, 0)
                if found and tree.value is not None:
                    raise NegotiatorError("the file holds a second YAML document", tree.location)
                found = found or tree
        return found or Tree(None, Location(self._source), {})

    def _tree(self, event: Any, depth: int) -> Tree:
        location = Location(self._source, event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise NegotiatorError(
                    f"no anchor &{event.anchor} is complete before here", location
                )
            tree = self._anchors[event.anchor]._replace(location=location)
            self._count(tree.size, depth + tree.height, location)
            return tree
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            cause = f"{event.tag} is a YAML tag; put quotes around a value that starts with !"
            raise NegotiatorError(cause, location)
        before = self._values
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise NegotiatorError("text cannot hold a zero byte", location)
            self._count(1 + len(event.value) // _CHARACTERS_PER_VALUE, depth, location)
            tree = Tree(_scalar(event), location, {}, self._values - before)
        else:
            self._count(1, depth, location)
            value, children = self._collection(event, depth + 1)
            height = 1 + max((child.height for child in children.values()), default=0)
            tree = Tree(value, location, children, self._values - before, height)
        if event.anchor:
            self._anchors[event.anchor] = tree
        return tree

    def _collection(self, start: yaml.Event, depth: int) -> tuple[Any, dict[Step, Tree]]:
        items: list[Tree] = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._tree(event, depth))
        if isinstance(start, yaml.SequenceStartEvent):
            return [item.value for item in items], dict(enumerate(items))
        keys, values = items[::2], items[1::2]
        for key, value, next_key, next_value in zip(
            keys, values, keys[1:], values[1:], strict=False
        ):
            # `{quota: 0,25}` is valid YAML: a quota of 0, and a key `25` with no value at all.
            if (
                isinstance(value.value, str)
                and next_value.value is None
                and self._lacks_colon(next_key)
            ):
                raise _cut_at_comma(key, value, next_key)
        children = _entries(keys, values)
        return {key: child.value for key, child in children.items()}, children

    def _lacks_colon(self, key: Tree) -> bool:
        assert key.location.line and key.location.column
        line = "".join(self._lines[key.location.line - 1 : key.location.line])
        return not _KEY_AND_COLON.match(line, key.location.column - 1)

    def _count(self, values: int, depth: int, location: Location) -> None:
        self._values += values
        if self._values > MAX_YAML_VALUES:
            cause = f"with its aliases, the file passes the limit of {MAX_YAML_VALUES:,} values"
            raise NegotiatorError(cause, location)
        if depth > MAX_YAML_DEPTH:
            raise NegotiatorError(f"the nesting passes the limit of {MAX_YAML_DEPTH}", location)


def _cut_at_comma(key: Tree, value: Tree, rest: Tree) -> NegotiatorError:
    whole = excerpt(f"{value.value},{rest.value}")
    remedy = NO_COMMAS if value.value.isdigit() else "put quotes around it"
    return NegotiatorError(
        f"{key.value}: inside {{ }} the comma splits {whole}; {remedy}", value.location
    )


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style or event.tag:
        return str(event.value)
    return None if event.value in _NULLS else Unquoted(event.value)


def _entries(keys: list[Tree], values: list[Tree]) -> dict[Step, Tree]:
    own: dict[Step, Tree] = {}
    for key, value in zip(keys, values, strict=True):
        if not isinstance(key.value, str):
            raise NegotiatorError("a key must be a name", key.location)
        if key.value in own:
            first = own[key.value].location.line
            raise NegotiatorError(f"{key.value} is repeated; it is on line {first}", key.location)
        own[str(key.value)] = value._replace(location=key.location)
    merged: dict[Step, Tree] = {}
    if merge := own.pop(_MERGE, None):
        for source in merge.children.values() if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise NegotiatorError(f"{_MERGE} takes a mapping or a list of them", merge.location)
            merged = source.children | merged
    return merged | own
