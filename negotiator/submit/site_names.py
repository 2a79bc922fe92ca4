"""The queues, features, hosts and resources that a job names, held to those of the pool.

A script often comes from another site. If the pool declares no queues at all, the name of one says
nothing here, and draws a warning; so too for features and hosts. If it declares some, a name that
is not among them is refused.
"""

import re
import socket
from collections.abc import Iterator
from dataclasses import replace

from negotiator.config.host_ranges import expand_hosts
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.jobs import NO_QUEUE
from negotiator.resreq import request_names
from negotiator.resreq.names import ResourceType
from negotiator.submit import values
from negotiator.submit.options import JobOptions
from negotiator.submit.resources import queue_named
from negotiator.submit.site import Site
from negotiator.submit.submission import literal

_FEATURE = re.compile(r"([\w.:+=/@-]+)(?:\*1\b)?", re.ASCII)
_OPERATORS = str.maketrans({"&": " && ", ",": " && ", "|": " || ", "[": "(", "]": ")"})


def read_constraint(text: str) -> str:
    """Check Slurm's expression of features, such as `fast&(intel|amd)`, and return it."""
    shape = _FEATURE.sub("x", text.replace(" ", ""))
    try:
        if not re.fullmatch(r"[x&,|()\[\]]+", shape) or re.search(r"x[(\[]|[x)\]]\[", shape):
            raise NegotiatorError(shape)
        values.expression(shape.translate(_OPERATORS))
    except NegotiatorError:
        raise NegotiatorError(
            "expected features joined by & or |, as in fast&(intel|amd)"
        ) from None
    if re.search(r"[&,]x\||\|x[&,]", shape):
        raise NegotiatorError("use parentheses where & and | are mixed")
    return text.replace(" ", "")


def read_hosts(text: str) -> list[str]:
    """Read Slurm's list of hosts, such as `n1,gpu[01-04,07]`."""
    if "/" in text or "$" in text:
        raise NegotiatorError("expected the names of hosts, such as n1,gpu[01-04]")
    patterns = re.findall(r"(?:[^,\s\[]|\[[^\]]*\]?)+", text)
    return [host for pattern in patterns for host in expand_hosts(pattern)]


def for_pool(options: JobOptions, site: Site) -> tuple[JobOptions, list[str]]:
    """Return the options as this pool takes them, and warnings about what has no effect in it."""
    warnings: list[str] = []
    queue = _queue(options.queue, site, warnings)
    clauses = [*_features(options.constraint, site, warnings), *_hosts(options, site, warnings)]
    _check_consumables(options, site)
    return replace(options, queue=queue, requirements=" && ".join(clauses) or None), warnings


def _queue(written: str | None, site: Site, warnings: list[str]) -> str | None:
    """Return the first of a list of queues."""
    if not written or (written == NO_QUEUE and all(it.name != written for it in site.queues)):
        return None
    if not site.queues:
        warnings.append(f"the queue {written} has no effect: this pool declares no queues")
        return None
    first, *others = written.split(",")
    for name in others:
        queue_named(name, site)
    if others:
        warnings.append(f"a job is in one queue, so of {written} it goes to {first}")
    return first


def _features(constraint: str | None, site: Site, warnings: list[str]) -> Iterator[str]:
    if not constraint:
        return
    entries = request_names(site.resource_names).entries
    declared = {name.lower(): it for name, it in entries.items() if it.kind is ResourceType.BOOLEAN}

    def test(feature: re.Match[str]) -> str:
        if feature[1].lower() not in declared:
            hint = did_you_mean(feature[1], declared)
            raise NegotiatorError(f"{feature[1]} is not a feature that this pool declares{hint}")
        return f"({declared[feature[1].lower()].value} =?= true)"

    if declared:
        yield f"({_FEATURE.sub(test, constraint.translate(_OPERATORS))})"
    else:
        warnings.append(
            f"the constraint {constraint} has no effect: this pool declares no features"
        )


def _hosts(options: JobOptions, site: Site, warnings: list[str]) -> Iterator[str]:
    machine = socket.gethostname()
    hosts = site.hosts or [machine]
    known = {host.lower().partition(".")[0]: host for host in hosts}
    known |= {host.lower(): host for host in hosts}
    for name in options.excluded_hosts or ():
        if name.lower() in known:
            yield f"TARGET.Machine != {literal(known[name.lower()])}"
    names = [name.lower() for name in options.hosts or ()]
    if site.hosts and (unknown := [name for name in names if name not in known]):
        hint = did_you_mean(unknown[0], known.values())
        raise NegotiatorError(f"{unknown[0]} is not a host of this pool{hint}")
    if tests := [f"TARGET.Machine == {literal(known[name])}" for name in names if name in known]:
        yield f"({' || '.join(tests)})"
    elif names:
        warnings.append(f"the host {names[0]} has no effect: this pool is the machine {machine}")


def _check_consumables(options: JobOptions, site: Site) -> None:
    declared = [name.lower() for name in site.resource_names.consumables]
    for name in options.consumables or ():
        if name.lower() not in declared:
            hint = did_you_mean(name, ["gpu", *declared])
            raise NegotiatorError(f"{name} is not a resource that this pool declares{hint}")
