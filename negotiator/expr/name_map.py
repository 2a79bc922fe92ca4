"""HTCondor's maps from a principal to a canonical name, for authentication and `userMap()`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from negotiator.expr.compiler import compile_node
from negotiator.expr.functions.pcre import CompiledPattern, Pattern
from negotiator.expr.runtime import EvaluationRun
from negotiator.expr.values import fold_case, from_bytes, to_bytes

_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


class Key(Enum):
    """How the principal of a line is compared."""

    LITERAL = auto()
    PREFIX = auto()
    REGEX = auto()


@dataclass(frozen=True, slots=True)
class MapEntry:
    """One line of a map file."""

    method: str
    principal: str
    #: `\1` in it stands for the first group of a regular expression, and `\0` for all it matched.
    canonical: str
    key: Key = Key.LITERAL
    #: Those of a regular expression: `i` ignores case, and `U` makes repeats lazy.
    flags: str = ""


@dataclass(slots=True)
class _Table:
    """Lines in a row whose keys are all literals, or all prefixes."""

    key: Key
    canonicals: dict[str, str]

    def find(self, principal: str, run: EvaluationRun) -> str | None:
        """Return the canonical name of the principal itself, or of its longest prefix."""
        found: str | None = principal
        if self.key is Key.PREFIX:
            run.spend(len(self.canonicals) // 4)
            found = max(filter(principal.startswith, self.canonicals), key=len, default=None)
        if found is None or found not in self.canonicals:
            return None
        return _substituted(self.canonicals[found], [found])


@dataclass(slots=True)
class _Regex:
    """A line whose key is a regular expression."""

    pattern: CompiledPattern
    canonical: str

    def find(self, principal: str, run: EvaluationRun) -> str | None:
        """Return the canonical name with the groups put in, if the principal matches."""
        found = Pattern(self.pattern, "", run).search(to_bytes(principal))
        if found is None:
            return None
        groups = [found[0], *found.groups()]
        while groups[-1] is None:
            groups.pop()
        return _substituted(self.canonical, [from_bytes(group or b"") for group in groups])


class NameMap:
    """The lines of a map file. The first that matches a method and a principal gives the name."""

    def __init__(self, entries: Iterable[MapEntry] = ()) -> None:
        """Raises `BadPattern` for a regular expression that PCRE would refuse."""
        self.entries = tuple(entries)
        self._steps: dict[str, list[_Table | _Regex]] = {}
        for entry in self.entries:
            steps = self._steps.setdefault(fold_case(entry.method), [])
            if entry.key is Key.REGEX:
                steps.append(
                    _Regex(CompiledPattern.of(entry.principal, entry.flags), entry.canonical)
                )
            elif steps and isinstance(last := steps[-1], _Table) and last.key is entry.key:
                last.canonicals.setdefault(entry.principal, entry.canonical)
            else:
                steps.append(_Table(entry.key, {entry.principal: entry.canonical}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NameMap) and self.entries == other.entries

    def __hash__(self) -> int:
        return hash(self.entries)

    def lookup(self, method: str, principal: str, run: EvaluationRun | None = None) -> str | None:
        """Return the canonical name, or None. The method `*` is a name like any other.

        The work is charged to `run`. Raises `Abort` if regular expressions pass their time limit.
        """
        run = run or EvaluationRun(0, 0, compile_node)
        for step in self._steps.get(fold_case(method), ()):
            if (canonical := step.find(principal, run)) is not None:
                return canonical
        return None


def _substituted(canonical: str, groups: Sequence[str]) -> str:
    """Put in the groups. A reference to one beyond the last that matched stays as it is."""
    by_digit = {str(index): group for index, group in enumerate(groups)}
    return _ESCAPED.sub(lambda found: by_digit.get(found[1], found[0]), canonical)
