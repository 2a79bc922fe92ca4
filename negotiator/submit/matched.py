"""`$$(Name)`, `$$(Name:default)` and `$$([expression])`: text that the matched slot fills in."""

import re

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.limits import STEPS_PER_RUN
from negotiator.expr.parser import parse

#: True for a job from a command line, whose `$$` belongs to the shell.
LITERAL_COMMAND = "LiteralCommand"

_FILLED = (
    *("cmd", "args", "arguments", "env", "environment", "in", "out", "err"),
    *("transferinput", "transferoutput", "transferoutputremaps"),
)
_REFERENCE = re.compile(
    r"\$\$\((?:\[(?P<expression>.*?)\]|(?P<name>\w+)(?::(?P<default>[^)]*))?)\)"
)


def fill_in(job: ClassAd, slot: ClassAd) -> ClassAd:
    """Return the job as it is to run on `slot`. Raises if a reference has no value there."""
    if job.flag(LITERAL_COMMAND):
        return job
    evaluator = Evaluator.brief(STEPS_PER_RUN, STEPS_PER_RUN)
    filled = {
        job.attributes[key].name: _REFERENCE.sub(
            lambda found: _value(found, job, slot, evaluator), text
        )
        for key in _FILLED
        if (text := job.string(key)) and "$$(" in text
    }
    return job.overlay(filled) if filled else job


def _value(reference: re.Match[str], job: ClassAd, slot: ClassAd, evaluator: Evaluator) -> str:
    if reference["name"] is None:
        value = evaluator.evaluate(parse(reference["expression"], old=True), job, slot)
    elif reference["name"].lower() == "dollardollar":
        return "$$"
    else:
        value = evaluator.lookup(reference["name"].lower(), slot, job)
    if not isinstance(value, Value):
        return value if isinstance(value, str) else Attribute.of("", value).text
    if evaluator.too_costly:
        raise NegotiatorError(f"its $$() expressions take over {STEPS_PER_RUN:,} steps")
    if reference["default"] is None:
        raise NegotiatorError(f"{reference[0]} has no value on {slot.string('name')}")
    return reference["default"]
