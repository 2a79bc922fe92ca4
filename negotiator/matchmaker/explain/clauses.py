"""Why no slot will have a job, clause by clause.

Slots are taken as empty, so that being busy is not taken for being unsuitable. The clauses
reported are those that fail on the slots where the fewest do: mend them all, and those slots match.
"""

import re
from collections.abc import Sequence

from negotiator.errors import nearest
from negotiator.expr import ClassAd, Value
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Binary, Node, bare
from negotiator.expr.unparse import unparse, unparse_value
from negotiator.expr.values import as_number
from negotiator.matchmaker.explain.faults import Fault, SlotFaults
from negotiator.matchmaker.explain.steady import moves
from negotiator.matchmaker.matching import partitionable
from negotiator.matchmaker.matching.common_files import disk_needed
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import CORES
from negotiator.model import attributes as attr
from negotiator.model.devices import gpus_wanted
from negotiator.model.figures import shown
from negotiator.model.layouts import UNUSED
from negotiator.model.slots import Slot

#: Ends a reason that holds even in an empty pool, but is not lasting.
MAY_CHANGE = ", but that may change by itself"
_COMPARISONS = ("<", "<=", ">", ">=", "==", "=?=")
_LONGEST_CLAUSE = 200
#: How a request's `select[]` reads a shared resource.
_SHARED = re.compile(rf"\bMY\.{UNUSED}(\w+)")
_UNITS = {"memory": " MB", "disk": " KB"}


def failing_clauses(job: ClassAd, drained: SlotFaults, nodes: Nodes) -> list[Reason]:
    """Return a reason for each clause that fails on the slots that come nearest to the job."""
    if not (faults := drained.against(job)):
        return []
    busy = [not node.room.get(CORES) for node in nodes.free]
    fewest = faults[min(range(len(faults)), key=lambda node: (len(faults[node]), busy[node]))]
    closest = [slot for slot, own in zip(drained.slots, faults, strict=True) if own == fewest]
    reasons = []
    for fault in fewest:
        tally = f"{sum(fault in own for own in faults):,} of {len(faults):,} slots"
        reasons.append(_reason(fault, tally, job, closest, drained.matcher.evaluator))
    return reasons


def lasting_only_if(never_starts: bool, clauses: Sequence[Reason]) -> list[Reason]:
    """Return `failing_clauses`, lasting if the job never starts: the steady ones, or else all."""
    none_is_steady = not any(each.lasting for each in clauses)
    return [c._replace(lasting=never_starts and (c.lasting or none_is_steady)) for c in clauses]


def lack_of_room(job: ClassAd, suitable: Sequence[int], nodes: Nodes, backfills: bool) -> Reason:
    """Say what the slots that could run the job are short of now."""
    asked = {CORES: 1.0} | {
        name: amount
        for name in nodes.whole[suitable[0]].room
        if (amount := job.number(attr.REQUEST[name]))
    }

    def needed(node: int, name: str) -> float:
        if name == attr.DISK:
            return disk_needed(asked[name], nodes.slots[node], job, Evaluator.brief())
        return asked[name]

    def lacking(node: int) -> list[str]:
        return [name for name in asked if free(node, name) < needed(node, name)]

    def free(node: int, name: str) -> float:
        return nodes.free[node].room.get(name, 0)

    def distance(node: int) -> tuple[int, float]:
        short = lacking(node)
        return len(short), -sum(free(node, name) / needed(node, name) for name in short)

    best = min(suitable, key=distance)
    taken = f"the {len(suitable):,} slots that could run it are"
    taken = "the one slot that could run it is" if len(suitable) == 1 else taken
    causes = filter(None, (slot.ad.string(attr.UNAVAILABLE) for slot in nodes.dynamic_slots(best)))
    withheld = "".join(f"; {cause}" for cause in causes)
    if not (short := lacking(best)):
        return Reason(Obstacle.POOL_FULL, f"{taken} too busy for its requirements{withheld}")
    wanted = {name: needed(best, name) for name in short}
    needs = " and ".join(
        f"{shown(wanted[name])}{_UNITS.get(name, '')} {name} with {shown(free(best, name))} free"
        for name in short
    )
    message = f"{taken} taken: at best, on {nodes.free[best].host}, it needs {needs}"
    message += withheld if set(short) - {CORES, "memory", "disk"} else ""
    name = short[0]
    smaller = (slot.ad.number(name, 0) for node in suitable for slot in nodes.dynamic_slots(node))
    if not backfills and any(0 < amount < wanted[name] for amount in smaller):
        what = "cores" if name == CORES else name
        message += f"; smaller jobs keep taking the {what}, which a backfill reservation would keep"
    allowed = nodes.whole[best].room[name]
    return Reason(
        Obstacle.POOL_FULL, message, None, allowed - free(best, name), wanted[name], allowed
    )


def _reason(
    fault: Fault, tally: str, job: ClassAd, slots: Sequence[Slot], evaluator: Evaluator
) -> Reason:
    if fault.clause is None:
        name = attr.REQUEST.spelling(fault.resource)
        wanted = partitionable.amount_of(fault.resource, slots[0], job, evaluator)
        most = max(slot.ad.number(fault.resource, 0) for slot in slots)
        asked = name if wanted is None else f"{name} = {shown(wanted)}"
        message = f"{asked} is too much for {tally}; the nearest that would pass is {shown(most)}"
        return Reason(fault.kind, message, name, None, wanted, most, lasting=True)
    written = unparse(fault.clause, old=True)
    text, shared = _SHARED.sub(r"\1", written), dict.fromkeys(_SHARED.findall(written))
    text = text if len(text) <= _LONGEST_CLAUSE else f"{text[:_LONGEST_CLAUSE]}..."
    ours = fault.kind is Obstacle.JOB_REQUIREMENTS
    message = f"its clause `{text}` rejects {tally}" if ours else f"{tally} refuse it, by `{text}`"
    wanted = allowed = None
    if shared:
        totals = (f"{shown(job.number(UNUSED + name, 0))} {name}" for name in shared)
        message += f": the pool has {' and '.join(totals)} in all"
    elif sides := _sides(fault.clause, ours, job, slots, evaluator):
        own, others = sides
        wanted = as_number(own)
        best = _nearest(own, others)
        allowed = as_number(best)
        offered = (
            "no slot has that attribute" if best is None else f"the nearest slot has {_text(best)}"
        )
        # A constant in the clause is a bound, and nothing that the job has.
        is_constant = ours and not _reads_both_sides(fault.clause)
        message += f": {offered}" if is_constant else f": the job has {_text(own)}, and {offered}"
    elif ours and (of_gpus := gpus_wanted(fault.clause, job)):
        message += f": {of_gpus}"
    return Reason(fault.kind, message, text, None, wanted, allowed, not moves(fault.clause))


def _reads_both_sides(clause: Node) -> bool:
    return isinstance(clause, Binary) and bool(clause.left.references and clause.right.references)


def _sides(
    clause: Node, ours: bool, job: ClassAd, slots: Sequence[Slot], evaluator: Evaluator
) -> tuple[object, list[object]] | None:
    """Return the values that a comparison meets: the job's own, and each slot's."""
    if not isinstance(clause, Binary) or clause.operator not in _COMPARISONS:
        return None

    def value(node: Node, slot: ClassAd) -> object:
        return evaluator.evaluate(bare(node), *((job, slot) if ours else (slot, job)))

    for own, other in ((clause.right, clause.left), (clause.left, clause.right)):
        # In a slot's clause, the job's side is the one that reads anything of the job.
        found = value(own, ClassAd())
        if type(found) in (int, float, str) and (ours or own.references):
            if ours and not isinstance(value(other, ClassAd()), Value):
                return None
            return found, [value(other, slot.ad) for slot in slots]
    return None


def _nearest(own: object, others: Sequence[object]) -> object | None:
    if isinstance(own, str):
        words = sorted({each for each in others if isinstance(each, str)})
        return nearest(own, words) or next(iter(words), None)
    numbers = [number for each in others if (number := as_number(each)) is not None]
    return min(numbers, key=lambda number: abs(number - (as_number(own) or 0)), default=None)


def _text(value: object) -> str:
    return (
        unparse_value(value, old=True) if isinstance(value, str) else shown(as_number(value) or 0)
    )
