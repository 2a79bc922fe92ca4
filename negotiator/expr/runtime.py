"""What compiled expressions work with: scopes, lists, and the state of one evaluation.

Compiled code takes `(my, target, run)`, where `my` and `target` are plain dicts of attributes,
so that matching two ads allocates nothing. Inside a nested ad, `my` is a `NestedAttributes` and
`target` is `NO_AD`: a name that the nested ad lacks then misses in both, and `Context.resolve`
seeks it in the ads around.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.errors import Abort, ClassAdException, TooCostly
from negotiator.expr.limits import (
    MAX_EVALUATION_DEPTH,
    MAX_STEPS,
    SHALLOW,
    STEPS_PER_SECOND,
    reserve_stack,
)
from negotiator.expr.nodes import AD_NAMES, Node, Record
from negotiator.expr.values import ERROR, UNDEFINED, Result, fold_case

if TYPE_CHECKING:
    from random import Random


class UserMap(Protocol):
    """A map from names to names, such as that of a map file."""

    def lookup(self, method: str, principal: str, run: "EvaluationRun") -> str | None:
        """Return the canonical name, or None. The work is charged to `run`."""


UserMaps: TypeAlias = Mapping[str, UserMap]
"""What `userMap()` looks names up in, by lower-case name."""

Code: TypeAlias = Callable[[Attributes, Attributes, "EvaluationRun"], Result]

NO_AD: Attributes = {}
"""The target when there is none. Never changed."""

STEPS_TO_PARSE_A_CHARACTER = 4

SPECIAL_NAMES = AD_NAMES | {"currenttime"}


class NestedAttributes(dict[str, Attribute]):
    """The attributes of an ad inside an expression, and where that expression stands."""

    __slots__ = ("alternate", "outer_my", "outer_target")

    def __init__(self, attributes: Attributes, my: Attributes, target: Attributes) -> None:
        super().__init__(attributes)
        self.outer_my = my
        self.outer_target = target
        self.alternate: Context | None = None


class EvaluationRun:
    """The state of an evaluation: its clock, its random numbers, and the work that it may do."""

    def __init__(self, now: float, seed: int | None, compiler: Callable[[Node], Code]) -> None:
        self._now = int(now)
        #: How often the clock or the random generator has been read.
        self.volatile_reads = 0
        #: The run whose clock and generator this one uses, and which counts those reads too.
        self.parent: EvaluationRun | None = None
        self.user_maps: UserMaps = {}
        self._rng: Random | None = None
        self._seed = seed
        self._compiler = compiler
        self.steps = 0
        self.depth = 0
        self.regex_seconds = 0.0
        #: The work that one evaluation may do, and that all from now on may do together.
        self.allowance = self.credit = inf
        self._max_steps: float = MAX_STEPS
        #: The regular expressions whose compiling has been paid for, by their text and flags.
        self.patterns: dict[tuple[str, str], Any] = {}
        #: The steps of compiling them that are yet to be free.
        self.pattern_credit: float = 0
        #: The regular expressions that have run out of time, in this or an earlier evaluation.
        self.slow_patterns: set[str] = set()
        self.failure: Exception | str | None = None
        #: By the ids of each attribute met and of its ad, whether it is still being evaluated.
        self.visited: dict[tuple[int, int], bool] = {}
        self._nested: dict[tuple[int, int], tuple[Attributes, NestedAttributes]] = {}

    @property
    def now(self) -> int:
        """The time in whole seconds. Reading it counts in `volatile_reads`."""
        self.volatile_reads += 1
        return self.parent.now if self.parent else self._now

    @property
    def rng(self) -> "Random":
        """The random generator, made on first use. Reading it counts in `volatile_reads`."""
        from random import Random

        if self.parent:
            return self.parent.rng
        self.volatile_reads += 1
        self._rng = self._rng or Random(self._seed)
        return self._rng

    def reseed(self) -> None:
        """Make the random numbers begin again."""
        self._rng = None

    @property
    def work(self) -> float:
        """What the last evaluation took, with its time in regular expressions counted as steps."""
        return self.steps + self.regex_seconds * STEPS_PER_SECOND

    def allow(self, allowance: float, credit: float = inf) -> None:
        """Bound the work of each evaluation from now on, and of all of them together."""
        self.allowance, self.credit = allowance, credit
        self._max_steps = allowance if allowance < MAX_STEPS else MAX_STEPS

    def reset(self) -> None:
        """Forget the last evaluation. One that took no steps has left nothing to forget."""
        self.credit -= self.work
        if self.credit < 0:
            self.allow(0, 0)
        self.steps = self.depth = 0
        self.regex_seconds = 0.0
        self.failure = None
        self.visited.clear()
        self._nested.clear()

    def fail(self, cause: Exception | str) -> None:
        """Note why a value is `error`, where the expression itself does not say."""
        self.steps += 1
        self.failure = cause

    def malformed(self, attribute: Attribute, error: ClassAdException) -> Result:
        """Return the value of an attribute whose text cannot be parsed."""
        self.spend(STEPS_TO_PARSE_A_CHARACTER * len(attribute.text))
        self.fail(f"{attribute.name} cannot be parsed: {error}")
        return ERROR

    def spend(self, steps: int) -> None:
        """Count steps, and abort the evaluation if that passes its limit."""
        self.steps += steps
        if self.steps > self._max_steps:
            self._enforce_limits()

    def descend(self) -> None:
        """Count one more level of nesting, for a list. The caller lowers `depth` again."""
        self.depth += 1
        self._enforce_limits()

    def _enforce_limits(self) -> None:
        if self.steps > self._max_steps:
            if self._max_steps < MAX_STEPS:
                raise TooCostly("the evaluation takes more steps than it is allowed")
            raise Abort(f"the evaluation takes more than the limit of {MAX_STEPS:,} steps")
        if self.depth > MAX_EVALUATION_DEPTH:
            raise Abort(f"references nest deeper than the limit of {MAX_EVALUATION_DEPTH}")
        if self.depth > SHALLOW:
            reserve_stack()

    def evaluate(self, node: Node, my: Attributes, target: Attributes) -> Result:
        """Evaluate an expression that was reached indirectly, and charge for it."""
        self.steps += node.size
        self.depth += node.depth
        if self.steps > self._max_steps or self.depth > SHALLOW:
            self._enforce_limits()
        value = (node.code or self._compiler(node))(my, target, self)
        self.depth -= node.depth
        return value

    def attribute(self, attribute: Attribute, my: Attributes, target: Attributes) -> Result:
        """Evaluate an attribute of `my`. While that goes on, a reference to it is `undefined`."""
        if attribute.formula is None:
            try:
                attribute.literal()
            except ClassAdException as error:
                return self.malformed(attribute, error)
            if attribute.formula is None:
                return attribute.constant
        key, visited = (id(attribute), id(my)), self.visited
        if visited.get(key):
            return UNDEFINED
        visited[key] = True
        value = self.evaluate(attribute.formula, my, target)
        visited[key] = False
        return value

    def nest(self, attributes: Attributes, my: Attributes, target: Attributes) -> "Context":
        """Place an ad inside `my`. It keeps its identity, by which circular references are seen."""
        key = (id(attributes), id(my))
        if key not in self._nested:
            self.spend(1 + len(attributes))
            # Holding `attributes` keeps its id from being used again.
            self._nested[key] = (attributes, NestedAttributes(attributes, my, target))
        return Context(self._nested[key][1], NO_AD, self)


class Context(NamedTuple):
    """An ad with all that its expressions can see. This is also the value of an ad."""

    my: Attributes
    target: Attributes
    run: EvaluationRun

    def evaluate(self, node: Node) -> Result:
        """Return the value of an expression that stands in this ad."""
        return self.run.evaluate(node, self.my, self.target)

    @property
    def parent(self) -> "Context | None":
        """The ad that this one is nested in, if any."""
        if isinstance(self.my, NestedAttributes):
            return Context(self.my.outer_my, self.my.outer_target, self.run)
        return None

    @property
    def alternate(self) -> "Context | None":
        """Where an unscoped name is sought last: the other ad of a match."""
        if isinstance(self.my, NestedAttributes):
            return self.my.alternate
        return None if self.target is NO_AD else Context(self.target, self.my, self.run)

    @property
    def root(self) -> "Context":
        """The outermost ad. Two ads that are being matched sit inside an empty one."""
        context = self
        while parent := context.parent:
            context = parent
        return context if context.target is NO_AD else Context(NO_AD, NO_AD, self.run)

    def holder(self, name: str) -> "Context | None":
        """Return the innermost ad, from this one outwards, that has the attribute."""
        context: Context | None = self
        while context and name not in context.my:
            context = context.parent
        return context

    def resolve(self, name: str) -> Result:
        """Return the value of `ad.name`, where `ad` is this one."""
        if name not in self.my and name in SPECIAL_NAMES:
            return self._special(name)
        holder = self.holder(name)
        return holder.own(name) if holder else UNDEFINED

    def resolve_unscoped(self, name: str) -> Result:
        """Return the value of an ordinary name that has no scope."""
        holder = self.holder(name) or self.alternate
        return holder.own(name) if holder else UNDEFINED

    def own(self, name: str) -> Result:
        """Return the value of an attribute of this very ad."""
        attribute = self.my.get(name)
        return self.run.attribute(attribute, self.my, self.target) if attribute else UNDEFINED

    def _special(self, name: str) -> Result:
        match name:
            case "currenttime":
                return self.run.now
            case "my" | "self":
                return self
            case "root" | "toplevel":
                return self.root
            case "parent":
                return self.parent or (UNDEFINED if self.target is NO_AD else self.root)
        if self.target is not NO_AD:
            return Context(self.target, self.my, self.run)
        return parent.resolve(name) if (parent := self.parent) else UNDEFINED


class ListValue:
    """A list. As in HTCondor, an item that is an expression is evaluated only when it is read."""

    def __init__(self, items: Sequence[Result], home: Context | None = None) -> None:
        self.items = items
        """Values, and nodes if there is a `home`."""
        self.home = home
        """Where the list was written."""

    @cached_property
    def folded_strings(self) -> frozenset[str]:
        """The items that are strings, in the case that `==` compares."""
        return frozenset(fold_case(item) for item in self.items if type(item) is str)

    def item(self, index: int) -> Result:
        """Return an item's value, evaluated in the ad where the list was written."""
        item = self.items[index]
        return self.home.evaluate(item) if self.home and isinstance(item, Node) else item

    def read(self, reader: Context) -> Iterator[Result]:
        """Yield the items to a function. HTCondor looks their names up in the caller's ad."""
        reader.run.spend(1 + len(self.items) // 4)
        if self.home is None:
            return iter(self.items)
        home = self.home
        return (
            (home if type(item) is Record else reader).evaluate(item)
            if isinstance(item, Node)
            else item
            for item in self.items
        )
