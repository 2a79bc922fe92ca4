"""Finding the malformed jobs, slots and accounts, to set them aside and let the cycle go on."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, isnan

from negotiator.accountant.concurrency import parse_limits
from negotiator.accountant.ledger import Account
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ClassAdException, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.lexer import simple_literal
from negotiator.expr.limits import ORDINARY_STEPS
from negotiator.expr.values import NUMBERS, Result
from negotiator.model import attributes as attr
from negotiator.model.amounts import most_of
from negotiator.model.layouts import layouts_of
from negotiator.model.references import closure_in
from negotiator.model.slots import Slot

MAX_CONCURRENCY_LIMITS = 100
_CHECKED_IN_A_JOB = (attr.REQUIREMENTS, attr.RANK, attr.CONCURRENCY_LIMITS)
_CHECKED_IN_A_SLOT = (attr.REQUIREMENTS, attr.RANK, attr.CURRENT_RANK, attr.SLOT_WEIGHT)
_SLOT_AMOUNTS = (attr.CPUS, attr.MEMORY, attr.DISK, attr.GPUS)
_JOB_AMOUNTS = tuple(attr.REQUEST[name] for name in _SLOT_AMOUNTS)
_LONGEST_QUOTE = 80


def job_fault(job: ClassAd, samples: Sequence[Slot], clock: Evaluator) -> str | None:
    """Say what is wrong with a job. What it leaves to the slot must be wrong in every sample.

    This is done for every job, so it gets little work. Costly `Requirements` show in matching.
    """
    evaluator = Evaluator.brief(credit=ORDINARY_STEPS)
    for key, is_request, most in _checked_among(tuple(job.attributes)):
        attribute = job.attributes[key]
        if attribute.constant is None and (fault := _syntax_fault(attribute)):
            return fault
        if type(amount := attribute.constant) is int and 0 <= amount <= most:
            continue
        value = evaluator.lookup(key, job)
        if evaluator.too_costly:
            if is_request:
                return f"{attribute.name} passes the limit of {ORDINARY_STEPS:,} steps for requests"
        elif value is Value.Error and evaluator.failure:
            return f"{attribute.name} cannot be evaluated: {evaluator.failure}"
        if is_request:
            values = [value]
            if value is Value.Undefined and attribute.formula and samples:
                clock.read_clock()
                values = [_in_view_of(slot, key, job) for slot in samples]
            faults = [_amount_fault(attribute, each, key in _JOB_AMOUNTS) for each in values]
            if all(faults):
                return faults[0]
    return _other_fault(job)


def _other_fault(job: ClassAd) -> str | None:
    if attr.JOB_PRIO in job.attributes and job.attributes[attr.JOB_PRIO].constant is None:
        (evaluator := Evaluator.brief()).lookup(attr.JOB_PRIO, job)
        if evaluator.too_costly:
            return f"JobPrio passes the limit of {ORDINARY_STEPS:,} steps"
    limits = job.string(attr.CONCURRENCY_LIMITS)
    if limits and len(parse_limits(limits)) > MAX_CONCURRENCY_LIMITS:
        return f"it names more than the limit of {MAX_CONCURRENCY_LIMITS} concurrency limits"
    return _layouts_fault(job) if attr.LAYOUTS in job.attributes else None


def _in_view_of(slot: Slot, key: str, job: ClassAd) -> Result:
    """Return a job's attribute with the slot as TARGET. Undefined stands for a failure."""
    value = (evaluator := Evaluator.brief()).lookup(key, job, slot.ad)
    return Value.Undefined if evaluator.failure else value


@lru_cache(maxsize=4096)
def _checked_among(keys: tuple[str, ...]) -> list[tuple[str, bool, int]]:
    """Return a job's names that are checked, whether each is a request, and its bound if so."""
    others = [key for key in keys if key in _CHECKED_IN_A_JOB]
    requests = [key for key in keys if key.startswith(attr.REQUEST.prefix) and key not in others]
    return [(key, key not in others, most_of(key)) for key in requests + others]


def _layouts_fault(job: ClassAd) -> str | None:
    try:
        layouts_of(job)
    except NegotiatorError as error:
        return str(error)
    if attr.CONCURRENCY_LIMITS in job.attributes and job.string(attr.CONCURRENCY_LIMITS) is None:
        return "the ConcurrencyLimits of a job of several parts cannot depend on the slot"
    return None


def _amount_fault(attribute: Attribute, value: Result, is_numeric: bool = True) -> str | None:
    if type(value) not in NUMBERS:
        cause = "is not a number" if is_numeric and value is not Value.Undefined else None
    elif 0 <= value <= (most := most_of(attribute.name)):
        cause = None
    elif isnan(value):
        cause = "is not a number"
    else:
        cause = "is negative" if value < 0 else f"is more than the limit of {most:,}"
    if cause is None:
        return None
    text = attribute.text[:_LONGEST_QUOTE] + "..." * (len(attribute.text) > _LONGEST_QUOTE)
    return f"{attribute.name} = {text} {cause}"


def resource_fault(slot: Slot) -> str | None:
    """Say what is wrong with the amounts that a slot has, whether or not it is on offer."""
    attributes = slot.ad.attributes
    for key, most in _bounds(slot.resources if slot.partitionable else ()):
        attribute = attributes.get(key)
        if attribute is None or (type(value := attribute.constant) is int and 0 <= value <= most):
            continue
        if fault := _syntax_fault(attribute) or _amount_fault(attribute, slot.ad.value(key)):
            return fault
    return None


@lru_cache(maxsize=256)
def _bounds(resources: tuple[str, ...]) -> list[tuple[str, int]]:
    return [*{name.lower(): most_of(name) for name in (*_SLOT_AMOUNTS, *resources)}.items()]


def slot_fault(slot: ClassAd) -> str | None:
    """Say what is wrong with a slot, if an attribute that matching reads is malformed."""
    unparsed = (a for a in slot.attributes.values() if a.constant is None and not a.formula)
    if all(simple_literal(attribute.text) is not None for attribute in unparsed):
        return None
    for attribute in map(slot.attributes.get, closure_in(slot, _CHECKED_IN_A_SLOT).names):
        is_unparsed = attribute and attribute.constant is None and not attribute.formula
        if attribute and is_unparsed and (fault := _syntax_fault(attribute)):
            return fault
    return None


def internal_fault(error: Exception) -> str:
    """Say that the work on one job or slot failed in a way that no check here foresaw."""
    return f"it met a fault in the negotiator: {error!r}"


def account_fault(account: Account) -> str | None:
    """Say what is wrong with an account, if a figure by which it is served is out of range."""
    if not account.real_priority > 0:
        return f"its real priority is {account.real_priority:g}"
    if not account.floor >= 0:
        return f"its floor is {account.floor:g}"
    if account.ceiling and not account.ceiling >= 0:
        return f"its ceiling is {account.ceiling:g}"
    if not -inf < account.weighted_accumulated_usage < inf:
        return f"its accumulated usage is {account.weighted_accumulated_usage:g}"
    if account.last_usage_time and not -inf < account.last_usage_time < inf:
        return f"the time of its last usage is {account.last_usage_time:g}"
    return None


def _syntax_fault(attribute: Attribute) -> str | None:
    try:
        attribute.literal()
    except ClassAdException as error:
        return f"{attribute.name} cannot be parsed: {error}"
    return None
