"""All that a job asks for, in whatever syntax, joined with its queue's defaults."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.model.layouts import CPUS, Layout
from negotiator.resreq.lsf import read_lsf
from negotiator.resreq.names import RequestNames
from negotiator.resreq.pbs import read_pbs
from negotiator.resreq.terms import Option, ReservedAmount, Span, Term, Usage, layouts
from negotiator.resreq.words import Word, Written


class OwnRequest(NamedTuple):
    """What a job itself asks for, with `-n`, `-R`, `-l` and the attributes of its ad."""

    slots: int | None = None
    lsf: tuple[Written, ...] = ()
    pbs: tuple[Written, ...] = ()
    #: The job's `Request<resource>` attributes, which are for each host.
    amounts: tuple[tuple[str, float], ...] = ()
    #: Whether it has its hosts to itself, whatever the rest says.
    exclusive: bool = False
    #: Whether its parts all go on one host, where the rest allows that.
    on_one_host: bool = False


class QueueDefaults(NamedTuple):
    """What a queue adds to the request of each of its jobs."""

    resreq: Written = Written("")
    features: tuple[str, ...] = ()


class Translation(NamedTuple):
    """The alternative layouts that a request comes to, and the time that it asks for."""

    layouts: list[Layout]
    #: Seconds.
    walltime: int | None


def translate(asked: OwnRequest, defaults: QueueDefaults, known: RequestNames) -> Translation:
    """Return the layouts of a job's request, joined with its queue's defaults."""
    amounts = {name.lower(): amount for name, amount in asked.amounts}
    cores = amounts.pop(CPUS.lower(), None)
    pbs = read_pbs(asked.pbs, known)
    if pbs.option and (asked.lsf or asked.slots or cores):
        raise asked.pbs[0].error("-l says which hosts to use, so -n, -R and RequestCpus cannot")
    if cores and asked.slots:
        raise NegotiatorError("the cores are asked for twice, with -n and as RequestCpus")
    slots = int(cores) if cores else asked.slots
    options = [pbs.option] if pbs.option else read_lsf(asked.lsf, slots, known)
    if cores:
        options = [_over(option, Term(span=Span(None))) for option in options]
    queue = read_lsf([defaults.resreq], None, known) if "{" not in defaults.resreq.text else None
    if not queue and not (asked.lsf or pbs.option or cores):
        # A queue's compound request serves the jobs that have none of their own.
        options = read_lsf([defaults.resreq], slots, known)
    each_host = _own_usage(amounts, known)
    features = tuple(f"(TARGET.{feature} =?= true)" for feature in defaults.features)
    options = [_adding(option, each_host, pbs.shared) for option in options]
    options = [_over(option, queue[0].terms[0]) if queue else option for option in options]
    options = [_over(option, Term(clauses=features)) for option in options]
    if asked.exclusive:
        options = [replace(option, exclusive=True) for option in options]
    return Translation(layouts(options, asked.on_one_host), pbs.walltime)


def check_queue(resreq: Written, known: RequestNames) -> None:
    """Raise if a queue's request string is not one that this pool could use."""
    read_lsf([resreq], None, known)


def _over(option: Option, defaults: Term) -> Option:
    return replace(option, terms=tuple(term.over(defaults) for term in option.terms))


def _own_usage(amounts: Mapping[str, float], known: RequestNames) -> Usage:
    usage = {}
    for entry in known.entries.values():
        if entry.consumes and not entry.shared and (key := entry.consumes.lower()) in amounts:
            name = f"Request{entry.consumes}"
            word = Word(name, Written(f"{name} = {amounts[key]}", "the job"), 0)
            usage[key] = ReservedAmount(word, entry, Fraction(amounts[key]) / entry.scale, "host")
    return usage


def _adding(option: Option, to_each: Usage, to_first: Usage) -> Option:
    """Add amounts to an option's terms, which must not ask for the same resources themselves."""
    terms = []
    for index, term in enumerate(option.terms):
        added = to_each if index else {**to_each, **to_first}
        for usage in term.usages:
            for key in usage.keys() & added.keys():
                name = usage[key].name
                raise name.error(f"`{name.text}` is also asked for as {added[key].name.text}")
        terms.append(replace(term, usages=tuple({**usage, **added} for usage in term.usages)))
    return replace(option, terms=tuple(terms))
