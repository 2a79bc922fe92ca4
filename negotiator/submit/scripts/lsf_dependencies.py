"""LSF's dependency expressions, such as `done(12) && (ended("prepare*") || exit(13))`."""

import re
from collections import deque

from negotiator.errors import NegotiatorError
from negotiator.submit.conditions import Clause, Condition, Kind, either, on_job

_KINDS = {"done": Kind.SUCCESS, "ended": Kind.END, "exit": Kind.FAILURE, "started": Kind.START}
_KINDS["post_done"] = Kind.SUCCESS
_JOB = r"""(?:"[^"]+"|'[^']+'|[^\s()&|!,"']+)"""
_TOKEN = re.compile(rf"&&|\|\||[()]|\w+\s*\([^()]*\)|{_JOB}|\S")
_TEST = re.compile(rf"(?:(\w+)\s*\(\s*({_JOB})\s*\)|({_JOB}))")
_MAX_PARENTHESES = 100


def read_expression(text: str) -> tuple[Clause, ...]:
    """Return the clauses that hold just when the expression does."""
    tokens = deque(_TOKEN.findall(text))
    if tokens.count("(") > _MAX_PARENTHESES:
        raise NegotiatorError(f"it passes the limit of {_MAX_PARENTHESES} parentheses")
    clauses = _alternatives(tokens)
    if tokens:
        raise NegotiatorError(f"expected && or || before {tokens[0]}")
    return tuple(clauses)


def _alternatives(tokens: deque[str]) -> list[Clause]:
    found = [_operand(tokens)]
    while tokens and tokens[0] in ("&&", "||"):
        if tokens.popleft() == "||":
            found.append([])
        found[-1] += _operand(tokens)
    return either(found)


def _operand(tokens: deque[str]) -> list[Clause]:
    token = tokens.popleft() if tokens else ""
    if token != "(":
        return [(_condition(token),)]
    clauses = _alternatives(tokens)
    if not tokens or tokens.popleft() != ")":
        raise NegotiatorError("a parenthesis is never closed")
    return clauses


def _condition(text: str) -> Condition:
    test = _TEST.fullmatch(text)
    if not test or (test[1] or "done") not in _KINDS:
        raise NegotiatorError("expected done, ended, exit or started, with only a job in its ()")
    kind, job = _KINDS[test[1] or "done"], test[2] or test[3]
    name = job.strip("\"'")
    if name.endswith("[*]") and kind is Kind.SUCCESS:
        kind, name, job = Kind.SAME_INDEX, name.removesuffix("[*]"), job.removesuffix("[*]")
    if job[0].isdigit():
        return on_job(kind, job)
    if "[" in name or "$" in name:
        raise NegotiatorError("expected a job's name, or an id such as 12 or 12[3]")
    return Condition(kind, name=name)
