"""What keeps each of many slots from taking a job: clauses that fail, and requests too large.

A clause is tested on all the slots that have it at once, with the formulas of the slot index.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import inf
from typing import NamedTuple

import numpy as np

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Binary, Literal, Node, Reference, bare, conjuncts
from negotiator.expr.values import is_true
from negotiator.matchmaker.explain.steady import REQUIREMENTS, definition_of
from negotiator.matchmaker.index.clause_cache import ClauseCache
from negotiator.matchmaker.index.formulas import Formula, formula, tabulated
from negotiator.matchmaker.index.table import Table
from negotiator.matchmaker.matching import partitionable
from negotiator.matchmaker.matching.common_files import uses_common_files
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.outcome import Obstacle
from negotiator.model import attributes as attr
from negotiator.model.references import MyAd, References, hides_scopes
from negotiator.model.slots import Slot

#: So few slots are quicker tested one by one.
FEW_SLOTS = 8

#: The resources of which a slot has less than the job asks for, each with what it has.
_Shortages = tuple[tuple[str, float], ...]


class Fault(NamedTuple):
    """One thing that keeps a slot from taking the job."""

    kind: Obstacle
    #: The clause that fails or, with none, the resource that is short.
    clause: Node | None
    resource: str = ""


class SlotFaults:
    """Finds the faults of some slots, which are known by their rows, for one job after another."""

    def __init__(self, slots: Sequence[Slot], matcher: Matcher) -> None:
        self.slots, self.matcher = slots, matcher
        self._cache = ClauseCache(Table([slot.ad for slot in slots]), matcher.evaluator)
        self._clauses = [_clauses_of(slot.ad) for slot in slots]
        self._hide_scopes = any(hides_scopes(slot.ad.attributes) for slot in slots)

    def against(self, job: ClassAd) -> list[tuple[Fault, ...]]:
        """Return the faults of each slot, those of the job's own clauses first."""
        self._cache.trim()
        slots, ours = self.slots, Obstacle.JOB_REQUIREMENTS
        rejected = self._failing(MyAd.JOB, job, dict.fromkeys(range(len(slots)), _clauses_of(job)))
        faults = [[Fault(ours, clause) for clause in own] for own in rejected.values()]

        by_shortages: defaultdict[_Shortages, dict[int, list[Node]]] = defaultdict(dict)
        wanted = cache(partial(self._wanted, job))
        for row, slot in enumerate(slots):
            tested = {name for clause in rejected[row] for _, name in clause.references}
            # A static slot can be short only of a request that some failing clause tests.
            asked = (n for n in slot.resources if slot.partitionable or attr.REQUEST[n] in tested)
            room = ((name, slot.ad.number(name, 0)) for name in asked)
            policy = slot.consumption_policy
            short = tuple([(n, has) for n, has in room if has < wanted(n, policy).value(row)])
            faults[row] += [Fault(ours, None, n) for n, _ in short if attr.REQUEST[n] not in tested]
            by_shortages[short][row] = self._clauses[row]

        required = [attr.REQUIRE[name] for name in attr.REQUIRE.resources_in(job.attributes)]
        for short, clauses in by_shortages.items():
            # A request that is too large is one fault, though the slot's clauses object to it too.
            modest = job.overlay({attr.REQUEST.spelling(name): has for name, has in short})
            for row, own in self._failing(MyAd.SLOT, modest, clauses).items():
                faults[row] += [Fault(Obstacle.SLOT_REQUIREMENTS, clause) for clause in own]
                gives_devices = required and slots[row].partitionable and not rejected[row]
                if gives_devices and self.matcher.portion(slots[row], modest) is None:
                    faults[row] += [Fault(ours, job.attributes[name].node) for name in required]
        return [tuple(dict.fromkeys(own)) for own in faults]

    def _wanted(self, job: ClassAd, resource: str, has_policy: bool) -> Formula:
        """Return what the job would consume of a resource, or infinity where that is no number.

        It is for the slots that have a consumption policy, or for those that have none.
        """

        def amount(row: int) -> float:
            found = partitionable.amount_of(resource, self.slots[row], job, self.matcher.evaluator)
            return inf if found is None else found

        in_slot = frozenset([attr.CONSUMPTION[resource]] if has_policy else [])
        read = self._cache.finder.follow(References(in_slot, frozenset([attr.REQUEST[resource]])))
        read = self._cache.signature(job).with_job_references(read)
        if self._hide_scopes or hides_scopes(job.attributes) or uses_common_files(job):
            read = References(opaque=True)
        return tabulated(self._cache, read, amount)

    def _failing(
        self, side: MyAd, job: ClassAd, clauses: Mapping[int, Sequence[Node]]
    ) -> dict[int, list[Node]]:
        """Return those of each row's clauses that are not true. `side` is MY to them."""
        holders: defaultdict[Node, list[int]] = defaultdict(list)
        for row, own in clauses.items():
            for clause in own:
                holders[clause].append(row)
        fails = {each: self._failing_rows(each, side, job, rows) for each, rows in holders.items()}
        return {
            row: [_plainly(clause) for clause in own if row in fails[clause]]
            for row, own in clauses.items()
        }

    def _failing_rows(self, clause: Node, side: MyAd, job: ClassAd, rows: list[int]) -> set[int]:
        cache = self._cache
        if len(rows) <= FEW_SLOTS or self._hide_scopes or hides_scopes(job.attributes):
            return {row for row in rows if not is_true(cache.evaluate(clause, side, job, row))}
        signature, among = cache.signature(job), np.array(rows)
        references = signature.with_job_references(cache.finder.find(clause, side))
        truths = formula(cache, clause, side, signature, references, is_true).values(among)
        return set(among[truths == 0].tolist())


def _clauses_of(ad: ClassAd) -> list[Node]:
    """Return the clauses of `Requirements`, looking inside those that name an expression."""
    clauses, opened = [], set()
    pending: list[Node] = [REQUIREMENTS]
    for clause in pending:
        inner = definition_of(clause, ad)
        if (
            isinstance(clause, Reference)
            and inner
            and inner.references
            and clause.name not in opened
        ):
            opened.add(clause.name)
            pending += conjuncts(inner)
        else:
            clauses.append(clause)
    return clauses


def _plainly(failing: Node) -> Node:
    """Return the clause to show. `x =!= false` fails only where `x` is false, so that is `x`."""
    match failing:
        case Binary(operator="=!=", right=Literal(value=False)):
            return bare(failing.left)
    return failing
