"""The formats of `squeue` and `sinfo`: `%.18i %j` after `-o`, and `JobID:.18,Name` after `-O`."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import printable

_Row = TypeVar("_Row")

_MARK = re.compile(r"%(\.?)([0-9]{0,4}|#)([^0-9#])([^%]*)", re.DOTALL)
_NAMED = re.compile(r"([^:]*)(?::(\.?)([0-9]{0,4})(.*))?", re.DOTALL)
_NAMED_WIDTH = 20
#: In place of a width, that of the widest value.
_WIDEST = -1


class Field(NamedTuple, Generic[_Row]):
    """One thing that can be printed of a row."""

    #: Its letter for `-o`, if it has one, and its name for `-O`.
    letter: str
    name: str
    heading: str
    value: Callable[[_Row], object]
    #: What rows are sorted by, where that is not the value.
    order: Callable[[_Row], Any] | None = None


class Column(NamedTuple, Generic[_Row]):
    """A field in its place. A value is cut or padded to the width, unless that is 0."""

    field: Field[_Row]
    width: int
    to_the_right: bool
    before: str
    after: str

    def cell(self, value: str) -> str:
        """Return a value as it stands in this column."""
        value = value[: self.width or None]
        padded = value.rjust(self.width) if self.to_the_right else value.ljust(self.width)
        return f"{self.before}{padded}{self.after}"


def by_letters(layout: str, fields: Sequence[Field[_Row]]) -> list[Column[_Row]]:
    """Read a format such as `%.18i %j`, or `%all`."""
    if layout == "%all":
        layout = "|".join(f"%{field.letter}" for field in fields if field.letter)
    before, percent, rest = layout.partition("%")
    if not percent or _MARK.sub("", percent + rest):
        raise NegotiatorError(f"Invalid format specification: {layout}")
    columns = []
    for dot, size, letter, after in _MARK.findall(layout):
        width = _WIDEST if size == "#" else int(size or 0)
        columns.append(Column(_lettered(letter, fields), width, bool(dot), before, after))
        before = ""
    return columns


def by_names(layout: str, fields: Sequence[Field[_Row]]) -> list[Column[_Row]]:
    """Read a format such as `JobID:.18,Name`."""
    known, columns = {field.name.lower(): field for field in fields}, []
    for entry in layout.split(","):
        found = _NAMED.fullmatch(entry)
        assert found is not None
        name, dot, size, after = found.groups()
        if name.lower() not in known:
            hint = did_you_mean(name, [field.name for field in fields])
            raise NegotiatorError(f"the field {name} is not supported{hint}")
        width = _NAMED_WIDTH if size is None else int(size or 0)
        columns.append(Column(known[name.lower()], width, bool(dot), "", after or ""))
    return columns


def _lettered(letter: str, fields: Sequence[Field[_Row]]) -> Field[_Row]:
    for field in fields:
        if field.letter == letter:
            return field
    raise NegotiatorError(f"the field %{letter} is not supported")


def in_order(rows: Iterable[_Row], keys: str, fields: Sequence[Field[_Row]]) -> list[_Row]:
    """Return rows sorted by the letters of fields, as in `P,t,-p`. Ties keep their order."""
    ordered = list(rows)
    for key in reversed(keys.split(",")):
        field = _lettered(key.lstrip("+-"), fields)
        by: Callable[[_Row], Any] = field.order or field.value
        ordered.sort(key=by, reverse=key.startswith("-"))
    return ordered


def lines(columns: Sequence[Column[_Row]], rows: Iterable[_Row], *, heading: bool) -> list[str]:
    """Return a line for each row, perhaps after one of headings."""
    table = [[column.field.heading for column in columns]] if heading else []
    table += [[printable(str(column.field.value(row))) for column in columns] for row in rows]
    fitted = [
        column._replace(width=max(len(column.field.heading), *(len(row[n]) for row in table), 0))
        if column.width == _WIDEST
        else column
        for n, column in enumerate(columns)
    ]
    return ["".join(map(Column.cell, fitted, row)) for row in table]
