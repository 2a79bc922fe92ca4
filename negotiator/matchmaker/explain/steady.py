"""Which conditions keep their value while nobody changes the job, the pool or the policy.

A condition is *steady* unless it reads the clock, a random number, or a figure that moves as jobs
come and go. Nor is it steady if it wants a partitionable slot to have *less* of a resource, since
other jobs may leave just that much.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import Binary, Literal, Node, Reference, bare, conjuncts
from negotiator.expr.unparse import unparse
from negotiator.expr.values import UNDEFINED
from negotiator.matchmaker.explain.clauses import REQUIREMENTS, definition_of
from negotiator.model import attributes as attr
from negotiator.model.columns import Columns
from negotiator.model.references import (
    MyAd,
    ReferenceFinder,
    closure_in,
    expression_of,
    expressions_in,
)
from negotiator.model.slots import Slot

#: How the names begin that HTCondor, or a cycle, updates by itself in a slot, job or submitter.
_MOVING = (
    *("activity", "enteredcurrent", "remote", "preempting", "currentrank", "jobstart"),
    *("dynamicslot", "numdynamicslots", "child", "totaljobruntime", "totalclaimruntime"),
    *("loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg", "cpubusy", "cpuisbusy"),
    *("keyboardidle", "consoleidle", "clockmin", "clockday", "mycurrenttime", "servertime"),
    *("submitteruser", "submittorprio", "submittergroupresourcesinuse", "submittergroupquota"),
    *("submitternegotiatinggroup", "submitterautoregroup", "idlejobs", "runningjobs"),
)
#: By comparison, its operands that must be small for it to hold.
_SMALL_SIDES = {"<": (0,), "<=": (0,), ">": (1,), ">=": (1,)}
_SMALL_SIDES_OF_ANY = dict.fromkeys(("==", "!=", "=?=", "=!="), (0, 1)) | _SMALL_SIDES


def moves(node: Node, resources: Container[str] = ()) -> bool:
    """Return whether the expression itself is not steady, given the resources that are carved."""
    if node.timed or node.random:
        return True
    names = {name for _, name in node.references}
    if any(name == attr.STATE or name.startswith(_MOVING) for name in names):
        return True
    return any(name in resources for name in names) and any(_wants_less(node, resources))


def is_steady(node: Node, ad: ClassAd, resources: Container[str] = ()) -> bool:
    """Return whether the expression is steady, with all that it leads to in its own ad."""
    led_to = map(expression_of, map(ad.attributes.get, closure_in(ad, (), [node]).names))
    return not any(moves(each, resources) for each in (node, *led_to) if each)


class SteadyClauses:
    """Tells the steady clauses of `Requirements` from the others, for some slots and any job."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots, self._columns = slots, Columns(slot.ad for slot in slots)
        self._finder = ReferenceFinder(self._columns)
        listed = {slot.resources for slot in slots if slot.partitionable}
        self._carved = frozenset(name.lower() for names in listed for name in names)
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
        if self.holds_in_slots(REQUIREMENTS):
            return self._slots
        return [slot.with_ad(_with_clauses(slot.ad, self.holds_in_slots)) for slot in self._slots]

    def relaxed_job(self, job: ClassAd) -> ClassAd | None:
        """Return the job with only its steady clauses.

        Return None if one of its requests is not steady, or something that the slots read of it.
        """
        prefixes = attr.prefixes(attr.Use.SIGNIFICANT)
        names = {name for name in job.attributes if name.startswith(prefixes)}
        names |= self._finder.find(REQUIREMENTS, MyAd.SLOT).job
        nodes = (expression_of(job.attributes.get(name)) for name in names - {attr.REQUIREMENTS})
        if not all(is_steady(node, job, self._carved) for node in nodes if node):
            return None

        def steady(clause: Node) -> bool:
            read = self._finder.find_in_job(job, self._finder.find(clause, MyAd.JOB))
            return is_steady(clause, job, self._carved) and all(
                map(self._is_steady_name, read.slot)
            )

        return _with_clauses(job, steady)

    def _is_steady_name(self, name: str) -> bool:
        if (steady := self._names.get(name)) is None:
            nodes = expressions_in(self._columns.distinct({name})[name])
            steady = self._names[name] = not any(moves(node, self._carved) for node in nodes)
        return steady


def _with_clauses(ad: ClassAd, is_kept: Callable[[Node], bool]) -> ClassAd:
    """Return the ad with only these clauses of its `Requirements`, looking inside named ones."""
    clauses, kept, opened = [REQUIREMENTS], list[Node](), set[Node]()
    for clause in clauses:
        if is_kept(clause):
            kept.append(clause)
        elif clause not in opened and (inner := definition_of(clause, ad)):
            opened.add(clause)
            clauses += conjuncts(inner)
    if REQUIREMENTS in kept:
        return ad
    return ClassAd.wrap(ad.attributes | {attr.REQUIREMENTS: _all_of(*kept)})


@lru_cache(maxsize=256)
def _all_of(*clauses: Node) -> Attribute:
    text = " && ".join(f"({unparse(clause, old=True)})" for clause in clauses)
    return Attribute(attr.spelling(attr.REQUIREMENTS), text or "true")


def _wants_less(node: Node, resources: Container[str]) -> Iterator[bool]:
    """Yield, for each comparison in the expression, whether it bounds a resource from above."""
    pending = [node]
    while pending:
        each = pending.pop()
        pending += each.children
        if isinstance(each, Binary):
            operands = [bare(operand) for operand in each.children]
            if not any(isinstance(o, Literal) and o.value is UNDEFINED for o in operands):
                small = (operands[side] for side in _SMALL_SIDES_OF_ANY.get(each.operator, ()))
                yield any(isinstance(o, Reference) and o.name in resources for o in small)
