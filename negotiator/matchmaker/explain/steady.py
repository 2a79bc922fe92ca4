"""Which conditions keep their value while nobody changes the job, the pool or the policy.

A condition is *steady* unless it reads the clock, a random number, or a figure that moves as jobs
come and go, or that a startd's cron job may have set. Nor is it steady if it might want a
partitionable slot to have *less* of a resource, since other jobs may leave just that much.
"""

from collections.abc import Callable, Container, Sequence
from functools import cached_property, lru_cache

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import (
    And,
    Binary,
    Call,
    Conditional,
    Literal,
    Node,
    Or,
    Reference,
    Scope,
    bare,
    conjuncts,
)
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.expr.values import UNDEFINED
from negotiator.model import attributes as attr
from negotiator.model.columns import Columns
from negotiator.model.moving import is_kept_up_to_date, may_come_from_cron
from negotiator.model.references import (
    MyAd,
    ReferenceFinder,
    References,
    closure_in,
    expression_of,
    expressions_in,
)
from negotiator.model.slots import STANDARD_RESOURCES, Slot

REQUIREMENTS: Node = Reference(Scope.MY, attr.REQUIREMENTS, attr.spelling(attr.REQUIREMENTS))
#: The states in which a startd sets its `Requirements` to false until it is available again.
_UNAVAILABLE = ("Matched", "Preempting", "Drained")


def moves(node: Node, resources: Container[str] = ()) -> bool:
    """Return whether the expression itself is not steady, given the resources that are carved."""
    if node.timed or node.random:
        return True
    names = {name for _, name in node.references}
    if any(map(is_kept_up_to_date, names)):
        return True
    return any(name in resources for name in names) and not _only_gains_from_more(node, resources)


def is_steady(node: Node, ad: ClassAd, resources: Container[str] = ()) -> bool:
    """Return whether the expression is steady, with all that it leads to in its own ad."""
    led_to = map(expression_of, map(ad.attributes.get, closure_in(ad, (), [node]).names))
    return not any(moves(each, resources) for each in (node, *led_to) if each)


def definition_of(clause: Node, my: ClassAd) -> Node | None:
    """Return the expression of the ad's own attribute, if the clause is just its name."""
    if not isinstance(clause, Reference) or clause.scope is Scope.TARGET:
        return None
    try:
        return my.attributes[clause.name].node if clause.name in my.attributes else None
    except ClassAdException:
        return None


class _Carved:
    """The names of the resources that are carved, and of the slots' attributes that read them."""

    def __init__(self, slots: Sequence[Slot], finder: ReferenceFinder) -> None:
        listed = {slot.resources for slot in slots if slot.partitionable}
        self._resources = frozenset(name.lower() for names in listed for name in names)
        self._finder, self._known = finder, dict[object, bool]()

    def __contains__(self, name: object) -> bool:
        if name not in self._known:
            read = self._finder.follow(References(slot=frozenset([str(name)]))).slot
            self._known[name] = not self._resources.isdisjoint([name, *read])
        return self._known[name]


class SteadyClauses:
    """Tells the steady clauses of `Requirements` from the others, for some slots and any job."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots, self._columns = slots, Columns(slot.ad for slot in slots)
        self._finder = ReferenceFinder(self._columns, brief=True)
        self._carved = _Carved(slots, self._finder)
        self._names: dict[str, bool] = {}
        self._clauses: dict[Node, bool] = {}

    def holds_in_slots(self, node: Node) -> bool:
        """Return whether an expression is steady in every slot."""
        if (steady := self._clauses.get(node)) is None:
            names = self._finder.find(node, MyAd.SLOT).slot
            steady = not moves(node, self._carved) and all(map(self._is_steady_name, names))
            self._clauses[node] = steady
        return steady

    def relaxed_slots(self) -> Sequence[Slot]:
        """Return the slots with only their steady clauses: the same list, if that is all."""
        holds, slots = self.holds_in_slots, self._slots
        if holds(REQUIREMENTS):
            return slots
        return [slot.with_ad(_with_clauses(slot.ad, holds)) for slot in slots]

    def relaxed_job(self, job: ClassAd) -> ClassAd | None:
        """Return the job with only its steady clauses.

        Return None if one of its requests, or something that the slots read of it, is not steady
        or depends on what a slot has left.
        """
        prefixes = attr.prefixes(attr.Use.SIGNIFICANT)
        names = {name for name in job.attributes if name.startswith(prefixes)}
        names |= self._finder.find(REQUIREMENTS, MyAd.SLOT).job
        nodes = (expression_of(job.attributes.get(name)) for name in names - {attr.REQUIREMENTS})
        for node in filter(None, nodes):
            read = closure_in(job, (), [node]).names
            if not is_steady(node, job) or any(name in self._carved for name in read):
                return None

        def steady(clause: Node) -> bool:
            read = self._finder.find_in_job(job, self._finder.find(clause, MyAd.JOB))
            return is_steady(clause, job, self._carved) and all(
                map(self._is_steady_name, read.slot)
            )

        return _with_clauses(job, steady)

    def _is_steady_name(self, name: str) -> bool:
        if (steady := self._names.get(name)) is None:
            attributes = self._columns.distinct({name})[name]
            has_value = not all((n := expression_of(a)) and n.references for a in attributes)
            steady = self._names[name] = not (
                any(moves(node, self._carved) for node in expressions_in(attributes))
                or (has_value and self._may_come_from_cron(name))
            )
        return steady

    def _may_come_from_cron(self, name: str) -> bool:
        """Return whether a value may change. The hosts that we declare ourselves have no startd."""
        are_ours = any(self._columns[attr.IS_DECLARED])
        return not are_ours and may_come_from_cron(name, self._resources)

    @cached_property
    def _resources(self) -> set[str]:
        listed = {slot.resources for slot in self._slots} | {STANDARD_RESOURCES}
        return {name.lower() for names in listed for name in names}


def _with_clauses(ad: ClassAd, is_kept: Callable[[Node], bool]) -> ClassAd:
    """Return the ad with only these clauses of its `Requirements`, looking inside named ones."""
    clauses, kept, opened = [REQUIREMENTS], list[Node](), set[Node]()
    for clause in clauses:
        if is_kept(clause):
            kept.append(clause)
        elif clause not in opened and (inner := definition_of(clause, ad)):
            opened.add(clause)
            clauses += conjuncts(inner) if inner.references else ()  # Else the name itself moves.
        elif isinstance(both := bare(clause), Binary) and both.operator == "==":
            left, right = (f"({unparse(side)})" for side in both.children)
            clauses += parse(f"{left} >= {right}"), parse(f"{left} <= {right}")
    if REQUIREMENTS in kept:
        return ad
    return ClassAd.wrap(ad.attributes | {attr.REQUIREMENTS: _all_of(*kept)})


@lru_cache(maxsize=256)
def _all_of(*clauses: Node) -> Attribute:
    text = " && ".join(f"({unparse(clause, old=True)})" for clause in clauses)
    return Attribute(attr.spelling(attr.REQUIREMENTS), text or "true")


def refuses_for_now(slot: Slot) -> bool:
    """Return whether the slot refuses every job only because of the state that it is in."""
    own = slot.ad.attributes.get(attr.REQUIREMENTS)
    is_false = own is not None and expression_of(own) is None and own.literal() is False
    return is_false and slot.ad.string(attr.STATE) in _UNAVAILABLE


def _only_gains_from_more(node: Node, resources: Container[str]) -> bool:
    """Return whether the expression is plainly no smaller, or no less true, with more resources."""
    rising: Sequence[Node] = ()
    others: Sequence[Node] = (node,)
    match node := bare(node):
        case Reference() | Call("isundefined", (Reference(),)):
            return True
        case Binary("=?=" | "=!=", Reference(), Literal(value)) if value is UNDEFINED:
            return True
        case And() | Or() | Binary("+" | "*" | "?:"):
            rising, others = node.children, ()
        case Binary(">" | ">=" | "-" | "/", more, other) | Binary("<" | "<=", other, more):
            rising, others = [more], [other]
        case Binary("=!=", more, Literal(False)) | Binary("=?=" | "==", more, Literal(True)):
            rising, others = [more], ()
        case Conditional(test, then, other) | Call("ifthenelse", (test, then, other)):
            rising, others = [then, other], [test]
    if any(name in resources for each in others for _, name in each.references):
        return False
    return all(_only_gains_from_more(each, resources) for each in rising)
