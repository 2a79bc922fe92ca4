"""The `queue` statement, which says how many jobs to make and what differs between them.

    queue [COUNT] [VARIABLES] [in | from | matching [files | dirs]] [SLICE] ITEMS

`in` takes words, `from` the lines of a file or a command, and `matching` the names of files. The
items of each may instead stand in parentheses, on one line or on those that follow.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from negotiator.config.constants import excerpt
from negotiator.config.lines import BLANKS, Line, Lines
from negotiator.errors import NegotiatorError
from negotiator.submit import values
from negotiator.submit.context import read_input
from negotiator.submit.description import Description
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION

QUEUE = re.compile(r"queue(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
MAX_VARIABLES = 1000

_KEYWORD = re.compile(r"(?<![^\s(])(in|from|matching)(?=[\s(])", re.IGNORECASE)
_QUALIFIER = re.compile(r"\s*+(?:(files|dirs|any)(?=[\s(])|(\[[^\]]*+\]?))", re.IGNORECASE)
_SLICE = re.compile(r"\[\s*+(-?\d{1,9})?(?::\s*+(-?\d{1,9})?(?::\s*+(0*[1-9]\d{0,8})?)?)?\s*+\]")
_VARIABLE = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_WORD = re.compile(r"[^,\s]+")
_FIELD_SEPARATOR = re.compile(r"[, \t][ \t]*")
_UNIT_SEPARATOR = re.compile(r"[ \t]*+\x1f[ \t]*+")


@dataclass(frozen=True, slots=True)
class QueueStatement:
    """A parsed `queue` statement: its items, their variables, and how many jobs each gets."""

    #: Jobs for each item.
    count: int = 1
    variables: Sequence[str] = ()
    items: Sequence[str] = ("",)
    #: Which items were chosen, by position. None for all.
    rows: range | None = None

    @property
    def size(self) -> int:
        """The number of jobs."""
        return self.count * len(self.items if self.rows is None else self.rows)

    def jobs(self) -> Iterator[dict[str, str]]:
        """Yield the macros that are particular to each job."""
        variables = [variable.lower() for variable in self.variables]
        for row in range(len(self.items)) if self.rows is None else self.rows:
            fields = dict(zip(variables, self._fields(self.items[row]), strict=False))
            shared = {"row": str(row), "itemindex": str(row), **fields}
            for step in range(self.count):
                yield {"step": str(step), **shared}

    def _fields(self, item: str) -> list[str]:
        """Split an item among the variables. The last takes the rest; any left over are empty."""
        most = len(self.variables) - 1
        if most <= 0:
            return [item]
        separator = _UNIT_SEPARATOR if "\x1f" in item else _FIELD_SEPARATOR
        return separator.split(item, maxsplit=most) + [""] * most


def read_statement(text: str, following: Lines, description: Description) -> QueueStatement:
    """Read what follows the word `queue`, and the lines of its list if it opens one."""
    text = description.expand(text, description.location).strip()
    keyword = _KEYWORD.search(text)
    try:
        if not keyword:
            return QueueStatement(_count(text))
        count, variables = _count_and_variables(text[: keyword.start()])
        mode = keyword[1].lower()
        kind, chosen, rest = _qualifiers(text[keyword.end() :], mode)
        items = _items(rest, mode, following, description)
    except NegotiatorError as error:
        raise NegotiatorError(f"queue: {error}", description.location) from None
    if mode == "matching":
        items = _matching(items, kind, description)
    return QueueStatement(count, variables, items, range(len(items))[chosen])


def _count(text: str) -> int:
    count = values.constant_number(text) if text else 1
    if count is None or count < 0:
        raise NegotiatorError(f"{excerpt(text)} is not a number of jobs")
    return int(count)


def _count_and_variables(text: str) -> tuple[int, list[str]]:
    words = list(_WORD.finditer(text))
    variables: list[str] = []
    while words and _VARIABLE.fullmatch(words[-1][0]):
        variables.append(words.pop()[0])
    if len(variables) > MAX_VARIABLES:
        raise NegotiatorError(f"the variables pass the limit of {MAX_VARIABLES:,}")
    return _count(text[: words[-1].end()] if words else ""), variables[::-1] or ["Item"]


def _qualifiers(text: str, mode: str) -> tuple[str, slice, str]:
    kind, chosen, position = "any", slice(None), 0
    while found := _QUALIFIER.match(text, position):
        if found[1] and mode != "matching":
            raise NegotiatorError(f"'{found[1]}' may follow only 'matching'")
        if found[1]:
            kind = found[1].lower()
        elif bounds := _SLICE.fullmatch(found[2]):
            chosen = slice(*(int(bound) if bound else None for bound in bounds.groups()))
        elif mode == "matching" and ":" not in found[2]:
            break  # A pattern such as [ab]*.dat.
        else:
            raise NegotiatorError(f"{excerpt(found[2])} is not a slice such as [1:9:2]")
        position = found.end()
    return kind, chosen, text[position:].strip()


def _items(text: str, mode: str, following: Lines, description: Description) -> list[str]:
    if text.startswith("(") and text.endswith(")"):
        lines = [text[1:-1]]
    elif text.startswith("("):
        lines = [text[1:], *_until_parenthesis(following)]
    elif mode == "from":
        lines = _source_of_items(text, description).split("\n")
    else:
        lines = [text]
    if mode == "from":
        found = (item for line in lines if (item := line.strip(BLANKS)))
    else:
        found = (word[0] for line in lines for word in _WORD.finditer(line))
    items = list(islice(found, MAX_JOBS_PER_SUBMISSION + 1))
    if len(items) > MAX_JOBS_PER_SUBMISSION:
        raise NegotiatorError(f"the list passes the limit of {MAX_JOBS_PER_SUBMISSION:,} items")
    return items


def _until_parenthesis(following: Iterator[Line]) -> Iterator[str]:
    for line in following:
        if line.text.startswith(")"):
            if (rest := line.text[1:].strip()) and not rest.startswith("#"):
                raise NegotiatorError(f"{excerpt(rest)} follows the ) that ends the list")
            return
        if not line.is_comment:
            yield line.text
    raise NegotiatorError("no line that begins with ) ends the list")


def _source_of_items(source: str, description: Description) -> str:
    context = description.context
    if source.endswith("|"):
        from negotiator.config.commands import run_command

        return run_command(source[:-1].strip(), None, context.environ, context.folder)
    if not source or "\0" in source:
        raise NegotiatorError("'from' needs a file, a command and |, or a list in parentheses")
    return read_input(source, context.folder)


def _matching(patterns: list[str], kind: str, description: Description) -> list[str]:
    """Return each name once, in the order of the patterns. A folder's ends in a slash."""
    folder = description.context.folder
    names: dict[str, None] = {}
    for pattern in patterns:
        found = [] if "\0" in pattern else glob.glob(pattern, root_dir=folder)  # noqa: PTH207
        marked = [os.path.join(name, "") if (folder / name).is_dir() else name for name in found]  # noqa: PTH118
        kept = [name for name in marked if kind in ("any", "dirs" if name[-1] == "/" else "files")]
        if not kept:
            description.warn(f"{pattern} matches {'nothing' if kind == 'any' else f'no {kind}'}")
        names.update(dict.fromkeys(sorted(kept)))
    return list(names)
