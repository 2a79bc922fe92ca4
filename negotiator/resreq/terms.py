"""What a request means in either syntax, how a queue's defaults join it, and its layouts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.model.layouts import CPUS, MAX_PARTS, MAX_UNITS, Layout, Part
from negotiator.resreq.names import KnownResource, ResourceType
from negotiator.resreq.words import Word, plain

MAX_ALTERNATIVES = 64


class ReservedAmount(NamedTuple):
    """An amount of a consumable resource."""

    name: Word
    entry: KnownResource
    amount: Fraction
    #: `job`, `host`, `slot`, or `unit` for a chunk of PBS.
    per: str


#: By the lower-case name of what is consumed.
Usage = Mapping[str, ReservedAmount]


class Span(NamedTuple):
    """How a term's slots are divided into units, each of which lies on one host."""

    #: The slots of one unit; None for all of the term's.
    unit: int | None = 1
    #: Whether each unit has a host of its own. The last may then be short.
    apart: bool = False
    word: Word | None = None


@dataclass(frozen=True, slots=True)
class Term:
    """Some slots, and all that is asked of their hosts."""

    slots: int = 1
    clauses: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    #: Alternatives.
    usages: tuple[Usage, ...] = field(default_factory=lambda: ({},))
    span: Span | None = None
    same: tuple[str, ...] = ()

    def over(self, defaults: "Term") -> "Term":
        """Merge with a queue's term: both selections hold, and elsewhere this one wins."""
        pairs = list(product(self.usages, defaults.usages))
        for own, default in pairs:
            _check_maxima(own, default)
        return Term(
            slots=self.slots,
            clauses=_union(self.clauses, defaults.clauses),
            order=self.order or defaults.order,
            usages=tuple({**default, **own} for own, default in pairs),
            span=self.span or defaults.span,
            same=_union(self.same, defaults.same),
        )


@dataclass(frozen=True, slots=True)
class Option:
    """One alternative of a request."""

    terms: tuple[Term, ...]
    same: tuple[str, ...] = ()
    #: Whether units of different terms keep apart too.
    scatter: bool = False
    #: Whether all the terms go on one host.
    pack: bool = False
    exclusive: bool = False


def layouts(options: Sequence[Option], on_one_host: bool = False) -> list[Layout]:
    """Return a layout for each option and each choice among its terms' usages.

    With `on_one_host`, one that may lie on one host is packed there.
    """
    check_alternatives(
        sum(math.prod(len(term.usages) for term in option.terms) for option in options)
    )
    return [
        _layout(option, usages, on_one_host)
        for option in options
        for usages in product(*(term.usages for term in option.terms))
    ]


def check_alternatives(count: int) -> None:
    """Raise if a request would have more alternatives than the limit."""
    if count > MAX_ALTERNATIVES:
        raise NegotiatorError(f"a request may have {MAX_ALTERNATIVES} alternatives at most")


def all_of(clauses: Sequence[str]) -> str:
    """Return the clauses joined by `&&`, without repeats and without those that are `true`."""
    return " && ".join(dict.fromkeys(each for each in clauses if each != "true")) or "true"


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))


def _check_maxima(own: Usage, default: Usage) -> None:
    """Raise if a job reserves more memory or disk than its queue does, as LSF would."""
    for key in own.keys() & default.keys():
        asked, most = own[key], default[key]
        if asked.entry.kind is ResourceType.SIZE and asked.amount > most.amount:
            allowed = f"{plain(most.amount)} MB that {most.name.written.source} allows"
            raise asked.name.error(f"{plain(asked.amount)} MB is more than the {allowed}")


def _layout(option: Option, usages: Sequence[Usage], on_one_host: bool) -> Layout:
    parts: list[Part] = []
    shared: dict[str, float] = {}
    for index, (term, usage) in enumerate(zip(option.terms, usages, strict=True)):
        own = _parts(index, term, usage)
        parts += [replace(part, apart=0) for part in own] if option.scatter else own
        times = {"job": 1, "slot": term.slots, "unit": sum(part.count for part in own)}
        for key, reserved in usage.items():
            if reserved.entry.shared and reserved.per in times and reserved.amount:
                shared[key] = plain(shared.get(key, 0) + reserved.amount * times[reserved.per])
    layout = Layout(tuple(parts), shared, option.same, option.exclusive)
    if len(parts) > MAX_PARTS or layout.cores > MAX_UNITS:
        raise NegotiatorError(f"a job may have {MAX_PARTS:,} parts and {MAX_UNITS:,} slots at most")
    packs = option.pack or (on_one_host and _may_share_a_host(layout, option))
    return _packed(layout, option) if packs else layout


def _may_share_a_host(layout: Layout, option: Option) -> bool:
    """Whether no units keep apart, and a host that suits the most demanding term suits them all."""
    conditions = [set(term.clauses) for term in option.terms]
    return layout.fewest_hosts == 1 and set[str]().union(*conditions) in conditions


def _packed(layout: Layout, option: Option) -> Layout:
    shared = dict(layout.shared)
    for part in layout.parts:
        shared |= {name: shared.get(name, 0) + each for name, each in part.shared_per_host.items()}
    requirements = all_of([clause for term in option.terms for clause in term.clauses])
    whole = Part(0, 1, layout.least(), requirements=requirements, order=layout.parts[0].order)
    return replace(layout, parts=(whole,), shared=shared)


def _parts(index: int, term: Term, usage: Usage) -> list[Part]:
    span = term.span or Span()
    size = span.unit or term.slots
    whole, rest = divmod(term.slots, size)
    if rest and not span.apart and span.word:
        raise span.word.error(f"{term.slots} slots do not divide into blocks of {size}")
    own = [each for each in usage.values() if each.amount and not each.entry.shared]
    return [
        Part(
            index=index,
            count=count,
            each={CPUS: slots} | _amounts([r for r in own if r.per != "host"], slots, term.slots),
            per_host=_amounts([r for r in own if r.per == "host"], slots, term.slots),
            shared_per_host={
                key: plain(reserved.amount)
                for key, reserved in usage.items()
                if reserved.entry.shared and reserved.per == "host" and reserved.amount
            },
            apart=index if span.apart else None,
            requirements=all_of(term.clauses),
            order=term.order,
            same=term.same,
        )
        for count, slots in ((whole, size), (1, rest))
        if count and slots
    ]


def _amounts(reservations: Sequence[ReservedAmount], slots: int, total: int) -> dict[str, int]:
    """Return what a unit of `slots` takes. An amount for the job is spread over its slots."""
    amounts, times = {}, {"slot": Fraction(slots), "job": Fraction(slots, total)}
    for name, entry, amount, per in reservations:
        taken = amount * entry.scale * times.get(per, 1)
        if taken != int(taken) and entry.kind is not ResourceType.SIZE:
            cause = f"`{name.text}` comes in whole numbers, and a host would give {float(taken):g}"
            raise name.error(cause)
        amounts[entry.consumes or name.text] = math.ceil(taken)
    return amounts
