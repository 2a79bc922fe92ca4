"""Which numbers of a job can only lose it slots as they grow, as in `RequestDisk <= TARGET.Disk`.

The proof goes by name, through the expressions that either ad may have under each, so it errs on
the side of too few. It holds among jobs in which the number is an integer.
"""

from collections.abc import Callable, Iterable, Set
from enum import Enum, auto
from functools import lru_cache

from negotiator.expr import nodes as tree
from negotiator.expr.nodes import Node, bare
from negotiator.expr.values import UNDEFINED


class Role(Enum):
    """What matters of a value."""

    #: Only whether it is true, which a match needs it to be.
    CONDITION = auto()
    #: If it is an integer, a larger one can at most make a condition false.
    SIZE = auto()
    VALUE = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


#: A lower-case name, and the role in which it is read.
Use = tuple[str, Role]
#: Stands for all that an expression reads if it hides that, or is random.
_HIDDEN = frozenset({("", Role.VALUE)})


def follow_uses(
    roots: Iterable[Use], uses_under: Callable[[str, bool], Set[Use]], most: int
) -> Set[Use] | None:
    """Return all that the roots lead to, or None if that is hidden or more than `most`.

    `uses_under` gives `uses_in` for all the expressions of a name.
    """
    pending = list(seen := set(roots))
    while pending and len(seen) <= most:
        name, role = pending.pop()
        found = uses_under(name, role is Role.CONDITION) - seen
        pending += found
        seen |= found
    return None if pending or seen >= _HIDDEN else seen


@lru_cache(maxsize=4096)
def uses_in(root: Node | None, is_condition: bool = False) -> frozenset[Use]:
    """Return the names that one expression mentions, with their roles."""
    if root is None or root.opaque or root.random:
        return _HIDDEN if root else frozenset()
    found, pending = set[Use](), [(root, Role.CONDITION if is_condition else Role.VALUE)]
    while pending:
        node, role = pending.pop()
        if type(node := bare(node)) is tree.Reference:
            found.add((node.name, role))
        elif (parts := _parts(node, role)) is not None:
            pending += parts
        else:
            found.update((name, Role.VALUE) for _, name in node.references)
    return frozenset(found)


def _parts(node: Node, role: Role) -> list[tuple[Node, Role]] | None:
    """Return the parts of an expression with their roles, or None if all count by value."""
    match role, node:
        case _, tree.Binary("=?=" | "=!=", tree.Reference() as name, tree.Literal(value)):
            return [(name, Role.SIZE)] if value is UNDEFINED else None
        case _, tree.Call("isundefined", (tree.Reference() as name,)):
            return [(name, Role.SIZE)]
        case Role.SIZE, tree.Binary("-", size, discount):
            return [(size, Role.SIZE), (discount, Role.VALUE)]
        case Role.CONDITION, tree.Binary("<" | "<=", size, room):
            return [(size, Role.SIZE), (room, Role.VALUE)]
        case Role.CONDITION, tree.Binary(">" | ">=", room, size):
            return [(size, Role.SIZE), (room, Role.VALUE)]
        case Role.CONDITION, tree.And(operands):
            return [(each, role) for each in operands]
        case Role.CONDITION, tree.Or((*earlier, last)):
            # `(size <= 1 && error) || true` turns true as the size grows.
            first = [(e, role if type(bare(e)) is tree.Binary else Role.VALUE) for e in earlier]
            return [*first, (last, role)]
        case Role.CONDITION, tree.Conditional() | tree.Call("ifthenelse", (_, _, _)):
            test, then, otherwise = node.children
            return [(test, Role.VALUE), (then, role), (otherwise, role)]
    return None
