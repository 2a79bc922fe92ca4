"""What an expression can read, in a job and in any of a list of slots.

Any attribute may itself be an expression over either ad, and an unscoped name may be found in
either, so names are followed both ways. The answer errs on the side of too much.

`closure` is the one walk from name to name. `ReferenceFinder` adds in which ad each name is read.
"""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, Protocol

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import ListNode, Node, Scope
from negotiator.expr.unparse import unparse

#: Attributes with these names change what every scoped name means.
SCOPES = ("my", "target")
_WORD = re.compile(r"\w+")
_REMEMBERED_EXPRESSIONS = 50_000
_MANY_DEVICES = 100


class MyAd(Enum):
    """The ad that is MY to an expression."""

    SLOT = auto()
    JOB = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


class References(NamedTuple):
    """The lower-case names that can be read, and what else a value may depend on."""

    slot: frozenset[str] = frozenset()
    job: frozenset[str] = frozenset()
    #: Whether names are computed, as by `eval()`. Those that are spelt out are still listed.
    opaque: bool = False
    random: bool = False
    timed: bool = False


NOTHING = References()
_DEVICES = References(opaque=True)


def joined(references: Iterable[References]) -> References:
    """Return all that any of these reads."""
    return _joined(tuple(references))


@lru_cache(maxsize=4096)
def _joined(references: tuple[References, ...]) -> References:
    slot, job, opaque, random, timed = zip(NOTHING, *references, strict=True)
    none = NOTHING.slot
    return References(none.union(*slot), none.union(*job), any(opaque), any(random), any(timed))


def hides_scopes(names: Container[str]) -> bool:
    """Whether an ad with these lower-case names has one of `SCOPES`."""
    return "my" in names or "target" in names


def expression_of(attribute: Attribute | None) -> Node | None:
    """Return an attribute's expression, unless it reads nothing: absent, literal or malformed."""
    if attribute is None or attribute.constant is not None:
        return None
    try:
        return attribute.formula if attribute.literal() is None else None
    except ClassAdException:
        return None


def expressions_in(attributes: Iterable[Attribute]) -> set[Node]:
    """Return the distinct expressions of these attributes, without literals."""
    return set(filter(None, [expression_of(each) for each in attributes if each.constant is None]))


class Closure(NamedTuple):
    """The lower-case names that some work can come to read, in whichever ad."""

    #: In the order in which they were met.
    names: list[str]
    #: Whether an expression on the way computes names, or gives random values.
    opaque: bool
    random: bool


def closure(
    names: Iterable[str],
    expressions_under: Callable[[Sequence[str]], Iterable[Node | None]],
    nodes: Iterable[Node | None] = (),
) -> Closure:
    """Return `names`, the names that `nodes` mention, and all that those lead to.

    `expressions_under` gives the expressions that some names stand for. It sees each name once.
    """
    seen, opaque, random = dict.fromkeys(names), False, False
    followed = 0
    while True:
        for node in filter(None, nodes):
            seen |= _mentioned(node)
            opaque, random = opaque or node.opaque, random or node.random
        if len(found := list(seen)) == followed:
            return Closure(found, opaque, random)
        nodes, followed = expressions_under(found[followed:]), len(found)


def closure_in(ad: ClassAd, names: Iterable[str], nodes: Iterable[Node | None] = ()) -> Closure:
    """Return the closure through the attributes of one ad."""
    get = ad.attributes.get
    return closure(names, lambda batch: map(expression_of, map(get, batch)), nodes)


def projected(ad: ClassAd, names: Iterable[str]) -> ClassAd:
    """Return what a collector sends for these lower-case names: they, and what they refer to."""
    kept, pending = {}, list(names)
    while pending:
        name = pending.pop()
        if name not in kept and (attribute := ad.attributes.get(name)):
            kept[name] = attribute
            if node := expression_of(attribute):
                pending += [each for scope, each in node.references if scope is not Scope.TARGET]
    return ClassAd.wrap(kept)


@lru_cache(maxsize=4096)
def _mentioned(node: Node) -> dict[str, None]:
    return dict.fromkeys(sorted({name for _, name in node.references}))


class Slots(Protocol):
    """Some slots, as a `ReferenceFinder` looks at them."""

    def distinct(self, names: set[str]) -> dict[str, list[Attribute]]:
        """Return the attributes that occur under each name."""


class ReferenceFinder:
    """Follows names through the attributes that any of the slots has under them."""

    def __init__(self, slots: Slots, *, brief: bool = False) -> None:
        """With `brief`, a list of a whole pool's devices is not followed, but called `opaque`."""
        self._slots = slots
        self._brief = brief
        #: What the attributes of a name read directly. None if no slot has one.
        self._steps: dict[str, References | None] = {}
        self._known: dict[tuple[Node, MyAd], References] = {}

    def find(self, node: Node, side: MyAd) -> References:
        """Return what `node` reads if the job holds only literals, less what no slot has."""
        references = self._known.get((node, side))
        if references is None:
            if len(self._known) >= _REMEMBERED_EXPRESSIONS:
                self._known.clear()
            references = self._known[node, side] = self.follow(_direct(node, side))
        return references

    def follow(self, start: References) -> References:
        """Add all that the slots' attributes lead to, and drop the names that no slot has."""
        steps, seen, pending = [start], set(start.slot), set(start.slot)
        while pending:
            self._study({name for name in pending if name not in self._steps})
            found = [step for name in pending if (step := self._steps[name])]
            steps += found
            pending = {name for step in found for name in step.slot} - seen
            seen |= pending
        return joined(steps)._replace(slot=frozenset(filter(self._steps.get, seen)))

    def find_in_job(self, job: ClassAd, references: References) -> References:
        """Add all that the job's attributes lead to."""
        steps, seen, pending = [references], set(references.job), list(references.job)
        while pending:
            if node := expression_of(job.attributes.get(pending.pop())):
                steps.append(step := self.find(node, MyAd.JOB))
                pending += step.job - seen
                seen |= step.job
        return joined(steps) if len(steps) > 1 else references

    def has_read(self, names: Iterable[str]) -> bool:
        """Whether any answer so far rests on one of these names."""
        return not self._steps.keys().isdisjoint(names)

    def foresaw(self, name: str, attribute: Attribute | None) -> bool:
        """Whether the answers so far still hold once a slot has this attribute."""
        if attribute is None or name not in self._steps:
            return True
        step, node = self._steps[name], expression_of(attribute)
        if step is _DEVICES and node:
            return _lists_names([node])
        return step is not None and (not node or joined([step, _direct(node, MyAd.SLOT)]) == step)

    def _study(self, names: set[str]) -> None:
        for name, attributes in self._slots.distinct(names).items():
            nodes = expressions_in(attributes)
            step = joined([_direct(node, MyAd.SLOT) for node in nodes])
            if self._brief and len(step.slot) > _MANY_DEVICES and _lists_names(nodes):
                step = _DEVICES
            self._steps[name] = step if attributes else None


def _lists_names(nodes: Iterable[Node]) -> bool:
    return all(type(node) is ListNode for node in nodes)


@lru_cache(maxsize=4096)
def _direct(node: Node, side: MyAd) -> References:
    own = frozenset([name for scope, name in node.references if scope is not Scope.TARGET])
    other = frozenset([name for scope, name in node.references if scope is not Scope.MY])
    if node.opaque:
        spelt = _WORD.findall(unparse(node).lower())
        own, other = own.union(spelt), other.union(spelt)
    slot, job = (own, other) if side is MyAd.SLOT else (other, own)
    return References(slot, job, node.opaque, node.random, node.timed)
