"""Choosing ads, and some of their attributes."""

import re
from collections.abc import Iterable, Iterator, Sequence

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, quote
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.expr.values import is_true

_JOB_ID = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18})?)?")


def matching(ads: Iterable[ClassAd], constraint: str | None, now: float) -> Iterator[ClassAd]:
    """Return the ads for which the constraint is true; all of them if there is none."""
    if constraint is None:
        return iter(ads)
    node, evaluator = parse(constraint), Evaluator(now)
    return (ad for ad in ads if is_true(evaluator.evaluate(node, ad)))


def all_of(constraints: Sequence[str | None]) -> str | None:
    """Return a constraint that requires all of these, or None if there are none."""
    return " && ".join(f"({constraint})" for constraint in constraints if constraint) or None


def jobs_named(words: Sequence[str]) -> str | None:
    """Return a constraint for the jobs that any word names: `12`, `12.3` or an owner."""
    return " || ".join(map(_named_by, words)) or None


def _named_by(word: str) -> str:
    if job := _JOB_ID.fullmatch(word):
        cluster = f"ClusterId == {int(job[1])}"
        return f"({cluster} && ProcId == {int(job[2])})" if job[2] else cluster
    if re.fullmatch(r"[0-9][0-9.,]*", word):
        raise NegotiatorError(f"{word} is not a job id such as 12 or 12.3")
    return f"{'User' if '@' in word else 'Owner'} =?= {quote(word)}"


def projected(ad: ClassAd, names: Sequence[str]) -> ClassAd:
    """Return the ad with no attributes but these."""
    keys = (name.lower() for name in names)
    return ClassAd.wrap({key: ad.attributes[key] for key in keys if key in ad.attributes})


def number(ad: ClassAd, name: str) -> float:
    """Return an attribute's value, or 0 if it is not a finite number."""
    value = ad.number(name) or 0
    return value if abs(value) < float("inf") else 0


def string(ad: ClassAd, name: str) -> str:
    """Return an attribute's value, or "" if it is not a string."""
    return ad.string(name) or ""
