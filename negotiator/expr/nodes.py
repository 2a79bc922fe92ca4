"""The syntax tree.

Nodes are never changed, and are hash-consed: building an equal tree gives the same object. So
they hash and compare by identity, and what is worked out for one is shared by all its users.
Build them with positional arguments.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import Any, dataclass_transform
from weakref import WeakValueDictionary

from negotiator.expr.limits import CHARACTERS_PER_STEP, SHALLOW, reserve_stack
from negotiator.expr.values import Result


class Scope(Enum):
    """The ad in which a name is looked up. An unscoped name tries MY and then TARGET."""

    MY = "MY"
    TARGET = "TARGET"
    UNSCOPED = ""

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


AD_NAMES = frozenset({"my", "self", "target", "other", "parent", "root", "toplevel"})
"""Names that mean a whole ad, unless an attribute has taken them."""

_CLOCKS = frozenset({"time", "currenttime", "daytime", "timezoneoffset"})
_CLOCKS_BY_DEFAULT = frozenset({"abstime", "formattime"})

_built: "WeakValueDictionary[tuple[object, ...], Any]" = WeakValueDictionary()


class _HashConsed(type):
    """Makes equal nodes one object, and a node class's annotations its fields.

    `dataclass` would do the second, but slows start-up.
    """

    field_names: tuple[str, ...]

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cls.field_names = tuple(cls.__annotations__)
        cls.__match_args__ = cls.field_names  # type: ignore[misc]

    def __call__(cls, *fields: object) -> Any:
        # Python takes 1, 1.0 and True for equal, and 0.0 and -0.0 too.
        key = (type(fields[0]), repr(fields[0])) if cls is Literal else (cls, *fields)
        node = _built.get(key)
        if node is None:
            node = _built[key] = super().__call__(*fields)
        return node


@dataclass_transform(eq_default=False)
class Node(metaclass=_HashConsed):
    """An expression."""

    opaque: bool = False
    """Whether it may also read names that cannot be told from its text."""
    random: bool = False
    timed: bool = False
    """Whether it reads the clock."""
    size: int
    """The most steps that evaluating it takes, apart from what it refers to."""
    depth: int
    code: Any
    """The compiler's cache."""

    def __init__(self, *fields: object) -> None:
        for name, value in zip(type(self).field_names, fields, strict=True):
            setattr(self, name, value)
        size = depth = 1
        for child in self.children:
            if child.opaque or child.random or child.timed:
                self.opaque |= child.opaque
                self.random |= child.random
                self.timed |= child.timed
            size += child.size
            if child.depth >= depth:
                depth = child.depth + 1
        self.size, self.depth, self.code = size, depth, None
        if depth > SHALLOW:
            reserve_stack()
        self._add_own_traits()

    @property
    def children(self) -> tuple["Node", ...]:
        """The expressions directly inside this one, from left to right."""
        return ()

    @cached_property
    def references(self) -> frozenset[tuple[Scope, str]]:
        """Every lower-case name that evaluation may look up directly."""
        found = set()
        pending = [self]
        while pending:
            node = pending.pop()
            pending.extend(node.children)
            if type(node) is Reference:
                found.add((node.scope, node.name))
            elif type(node) is Select:
                # A name that a nested ad lacks is sought in the ad around it, on either side.
                found |= {(Scope.MY, node.name.lower()), (Scope.TARGET, node.name.lower())}
        return frozenset(found)

    def _add_own_traits(self) -> None:
        """Add this node's own part to `opaque`, `random`, `timed` and `size`."""

    def _look_up(self, name: str) -> None:
        self.timed |= name == "currenttime"
        self.opaque |= name in AD_NAMES

    def __reduce__(self) -> tuple[type["Node"], tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in type(self).field_names)

    def __repr__(self) -> str:
        kind, fields = self.__reduce__()
        return f"{kind.__name__}({', '.join(map(repr, fields))})"


class Literal(Node):
    """A boolean, number, string or time, or `undefined` or `error`."""

    value: Result

    def _add_own_traits(self) -> None:
        if type(self.value) is str:
            self.size += len(self.value) // CHARACTERS_PER_STEP


class Reference(Node):
    """`name`, `MY.name` or `TARGET.name`. The name is in lower case; `spelling` is the whole."""

    scope: Scope
    name: str
    spelling: str

    def _add_own_traits(self) -> None:
        self._look_up(self.name)


class Select(Node):
    """`base.name`, or `.name` in the outermost ad if there is no base."""

    base: Node | None
    name: str

    @property
    def children(self) -> tuple[Node, ...]:
        """The base, if there is one."""
        return (self.base,) if self.base else ()

    def _add_own_traits(self) -> None:
        self._look_up(self.name.lower())


class Subscript(Node):
    """`base[index]`."""

    base: Node
    index: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """The base and the index."""
        return (self.base, self.index)


class Parens(Node):
    """`(inner)`, kept so that an expression prints as it was written."""

    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """The expression inside the parentheses."""
        return (self.inner,)


class Unary(Node):
    """One of `+ - ! ~`."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """The one operand."""
        return (self.operand,)


class Binary(Node):
    """Arithmetic, a comparison, a bitwise operator or `?:`. `is` and `isnt` are `=?=` and `=!=`."""

    operator: str
    left: Node
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """The left and the right operand."""
        return (self.left, self.right)


class And(Node):
    """Two or more operands joined by `&&`."""

    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        """The operands, in the order of their evaluation."""
        return self.operands


class Or(Node):
    """Two or more operands joined by `||`."""

    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        """The operands, in the order of their evaluation."""
        return self.operands


class Conditional(Node):
    """`condition ? then : otherwise`."""

    condition: Node
    then: Node
    otherwise: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """The condition and both branches."""
        return (self.condition, self.then, self.otherwise)


class Call(Node):
    """A call of the function with the lower-case `name`."""

    name: str
    arguments: tuple[Node, ...]
    spelling: str

    @property
    def children(self) -> tuple[Node, ...]:
        """The function's arguments."""
        return self.arguments

    def _add_own_traits(self) -> None:
        self.opaque |= self.name == "eval"
        self.random |= self.name == "random"
        self.timed |= self.name in _CLOCKS or (self.name in _CLOCKS_BY_DEFAULT and self.size == 1)


class ListNode(Node):
    """`{item, ...}`."""

    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        """The list's items."""
        return self.items


class Record(Node):
    """`[name = value; ...]`: an ad inside an expression. No name occurs twice."""

    fields: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        """The values of the fields."""
        return tuple(value for _, value in self.fields)


def bare(node: Node) -> Node:
    """Return a node without the parentheses around it."""
    while type(node) is Parens:
        node = node.inner
    return node


def conjuncts(node: Node) -> Iterator[Node]:
    """Yield the bare clauses that must all be true for `node` to be true, from left to right."""
    pending = [node]
    while pending:
        clause = bare(pending.pop())
        if type(clause) is And:
            pending.extend(reversed(clause.operands))
        else:
            yield clause


def in_record_order(names: Iterable[str]) -> list[str]:
    """Return lower-case names in HTCondor's order: by length, and then alphabetically."""
    return sorted(sorted(names), key=len)


def record_of(fields: Iterable[tuple[str, Node]]) -> Record:
    """Build a record with its names in HTCondor's order.

    A repeated name keeps its first spelling and its last value.
    """
    merged: dict[str, tuple[str, Node]] = {}
    for name, value in fields:
        spelling, _ = merged.get(name.lower(), (name, value))
        merged[name.lower()] = (spelling, value)
    return Record(tuple(merged[name] for name in in_record_order(merged)))
