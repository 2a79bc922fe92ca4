"""Finding the malformed jobs and slots, so that they can be set aside and the cycle go on."""

from functools import lru_cache
from itertools import filterfalse

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ClassAdException, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import as_number
from negotiator.model.parts import layouts_of

_JOB_ROOTS = ("requirements", "rank", "concurrencylimits")
_JOB_AMOUNTS = ("requestcpus", "requestmemory", "requestdisk", "requestgpus")
_SLOT_ROOTS = ("requirements", "rank", "currentrank", "slotweight")
_SLOT_AMOUNTS = ("cpus", "memory", "disk", "gpus")
SCREENED_IN_A_SLOT = (*_SLOT_ROOTS, *_SLOT_AMOUNTS)


def job_fault(job: ClassAd, sample: ClassAd | None, evaluator: Evaluator) -> str | None:
    """Say what is wrong with a job. What it leaves to the slot is tried on one sample slot."""
    for key in filter(_is_screened, job.attributes):
        attribute = job.attributes[key]
        if fault := _syntax_fault(attribute):
            return fault
        value = evaluator.lookup(key, job)
        if value is Value.Error and evaluator.failure:
            return f"{attribute.name} cannot be evaluated: {evaluator.failure}"
        if key.startswith("request"):
            if value is Value.Undefined and attribute.formula:
                evaluator.glance()
                value = evaluator.lookup(key, job, sample)
            if fault := _amount_fault(key, attribute, value):
                return fault
    return _layouts_fault(job) if "layouts" in job.attributes else None


@lru_cache(maxsize=4096)
def _is_screened(key: str) -> bool:
    return key.startswith("request") or key in _JOB_ROOTS


def _layouts_fault(job: ClassAd) -> str | None:
    try:
        layouts_of(job)
    except NegotiatorError as error:
        return str(error)
    if "concurrencylimits" in job.attributes and job.string("concurrencylimits") is None:
        return "the ConcurrencyLimits of a job of several parts cannot depend on the slot"
    return None


def _amount_fault(key: str, attribute: Attribute, value: object) -> str | None:
    amount = as_number(value)
    if amount is not None and not amount >= 0:
        return f"{attribute.name} = {attribute.text} is negative"
    if amount is None and value is not Value.Undefined and key in _JOB_AMOUNTS:
        return f"{attribute.name} = {attribute.text} is not a number"
    return None


def slot_fault(slot: ClassAd) -> str | None:
    """Say what is wrong with a slot, if an attribute that matching reads is malformed."""
    attributes, keys, seen = slot.attributes, [*SCREENED_IN_A_SLOT], set(SCREENED_IN_A_SLOT)
    for key in keys:
        attribute = attributes.get(key)
        if attribute is None or (type(value := attribute.constant) is int and value >= 0):
            continue
        if value is None:
            if not attribute.formula and (fault := _syntax_fault(attribute)):
                return fault
            if attribute.formula:
                keys += filterfalse(seen.__contains__, names := _names_in(attribute.formula))
                seen.update(names)
        if key in _SLOT_AMOUNTS:
            if attribute.text[0] == "-" and slot.number(key, 0) < 0:
                return f"{attribute.name} = {attribute.text} is negative"
            if attribute.text[0] == '"' and slot.string(key) is not None:
                return f"{attribute.name} = {attribute.text} is not a number"
    return None


@lru_cache(maxsize=4096)
def _names_in(node: Node) -> list[str]:
    return sorted({name for _, name in node.references})


def _syntax_fault(attribute: Attribute) -> str | None:
    try:
        attribute.literal()
    except ClassAdException as error:
        return f"{attribute.name} cannot be parsed: {error}"
    return None
