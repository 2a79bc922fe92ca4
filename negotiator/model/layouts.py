"""Jobs of several parts, and how their ads say so.

    Layouts = { [ Parts = { [ Part = 0; Count = 5; Each = [ Cpus = 2 ]; Apart = 0;
                              Requirements = TARGET.singlecore =?= true ], ... } ], ... }

A *layout* is one way to run the job, and the first that can be placed wins. It consists of
*parts*, and a part of identical *units*, each of which comes whole from one host.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, quote
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import ListNode, Node, Record, bare
from negotiator.expr.unparse import unparse
from negotiator.model import attributes as attr
from negotiator.model.amounts import most_of

CPUS = "Cpus"
#: Before the name of a shared resource: the job's attribute for how much of it is free.
UNUSED = "Unused_"
_LAYOUTS = attr.spelling(attr.LAYOUTS)
MAX_PARTS = 1000
MAX_UNITS = 10_000_000


@dataclass(frozen=True, slots=True)
class Part:
    """Some identical units of a job, with what each takes and where it may go."""

    #: Which term of the request this is. A term with a short last unit makes two parts.
    index: int
    count: int
    #: What each unit takes, by the name of the slot's resource.
    each: Mapping[str, int]
    #: What is taken once on each host that the part uses.
    per_host: Mapping[str, int] = field(default_factory=dict)
    #: What is taken of the pool's shared resources, once for each host that the part uses.
    shared_per_host: Mapping[str, float] = field(default_factory=dict)
    #: No two units with the same number here share a host.
    apart: int | None = None
    requirements: str = "true"
    #: Expressions of a slot. Hosts are tried in descending order of them.
    order: tuple[str, ...] = ()
    #: Expressions of a slot on which all the hosts of the term agree.
    same: tuple[str, ...] = ()

    @property
    def cores(self) -> int:
        """The cores of all the part's units together."""
        return self.count * self.each[CPUS]


@dataclass(frozen=True, slots=True)
class Layout:
    """One way to run a job: parts that must all be placed, or none."""

    parts: tuple[Part, ...]
    #: What the job takes of shared resources, wherever it runs.
    shared: Mapping[str, float] = field(default_factory=dict)
    #: Expressions of a slot on which all the job's hosts agree.
    same: tuple[str, ...] = ()
    #: Whether the job has its hosts to itself.
    exclusive: bool = False

    @property
    def cores(self) -> int:
        """The cores of all the parts together."""
        return sum(part.cores for part in self.parts)

    @property
    def fewest_hosts(self) -> int:
        """How many hosts it needs however large they are, for the units that must keep apart."""
        units: Counter[int] = Counter()
        for part in self.parts:
            if part.apart is not None:
                units[part.apart] += part.count
        return max(units.values(), default=1)

    def least(self) -> dict[str, int]:
        """Return what the job takes of hosts' resources, on as few hosts as it could have."""
        totals: dict[str, int] = {}
        for part in self.parts:
            hosts = 1 if part.apart is None else part.count
            for amounts, times in ((part.each, part.count), (part.per_host, hosts)):
                for resource, amount in amounts.items():
                    totals[resource] = totals.get(resource, 0) + amount * times
        return totals


def write_layouts(layouts: Sequence[Layout]) -> Attribute:
    """Return the `Layouts` attribute that `layouts_of` reads back as these."""
    return Attribute(_LAYOUTS, _list([_layout_text(layout) for layout in layouts]))


def _layout_text(layout: Layout) -> str:
    return _record(
        Parts=_list([_part_text(part) for part in layout.parts]),
        Shared=_amounts_text(layout.shared),
        Same=_list(layout.same),
        Exclusive="true" if layout.exclusive else "",
    )


def _part_text(part: Part) -> str:
    return _record(
        Part=str(part.index),
        Count=str(part.count),
        Each=_amounts_text(part.each),
        PerHost=_amounts_text(part.per_host),
        SharedPerHost=_amounts_text(part.shared_per_host),
        Apart="" if part.apart is None else str(part.apart),
        Requirements="" if part.requirements == "true" else part.requirements,
        Order=_list(part.order),
        Same=_list(part.same),
    )


def _amounts_text(amounts: Mapping[str, float]) -> str:
    return _record(**{name: repr(amount) for name, amount in amounts.items()})


def _record(**fields: str) -> str:
    body = "; ".join(f"{name} = {text}" for name, text in fields.items() if text)
    return f"[ {body} ]" if body else ""


def _list(items: Sequence[str]) -> str:
    return f"{{ {', '.join(items)} }}" if items else ""


def layouts_of(job: ClassAd) -> tuple[Layout, ...]:
    """Return a job's layouts: none for an ordinary job. Anyone can write an ad, so this checks."""
    attribute = job.attributes.get(attr.LAYOUTS)
    return _read_layouts(attribute.text) if attribute else ()


@lru_cache(maxsize=4096)
def _read_layouts(text: str) -> tuple[Layout, ...]:
    clock = Evaluator(now=0)
    layouts = clock.keep_time(_layouts_in, text)
    if clock.volatile_reads:
        raise _malformed("its counts and amounts cannot depend on the time")
    return layouts


def _layouts_in(text: str) -> tuple[Layout, ...]:
    return tuple(
        Layout(
            parts=tuple(map(_read_part, _records(ad.attributes.get("parts"), "Parts"))),
            shared=_read_amounts(ad, "shared"),
            same=_read_expressions(ad, "same"),
            exclusive=ad.flag("exclusive"),
        )
        for ad in _records(Attribute(_LAYOUTS, text), _LAYOUTS)
    )


def _read_part(ad: ClassAd) -> Part:
    count = _read_whole(ad, "count", 1)
    each = {name: math.ceil(amount) for name, amount in _read_amounts(ad, "each").items()}
    if count < 1 or each.setdefault(CPUS, 1) < 1:
        raise _malformed("a part needs at least one unit of at least one core")
    requirements = ad.attributes.get(attr.REQUIREMENTS)
    return Part(
        index=_read_whole(ad, "part", 0),
        count=count,
        each=each,
        per_host={name: math.ceil(amount) for name, amount in _read_amounts(ad, "perhost").items()},
        shared_per_host=_read_amounts(ad, "sharedperhost"),
        apart=_read_whole(ad, "apart", 0) if "apart" in ad.attributes else None,
        requirements=requirements.text if requirements else "true",
        order=_read_expressions(ad, "order"),
        same=_read_expressions(ad, "same"),
    )


def _read_whole(ad: ClassAd, name: str, default: int) -> int:
    value = ad.number(name) if name in ad.attributes else default
    if value is None or not 0 <= value <= MAX_UNITS or value != int(value):
        raise _malformed(f"{name} must be a whole number up to {MAX_UNITS:,}")
    return int(value)


def _read_amounts(ad: ClassAd, name: str) -> dict[str, float]:
    attribute = ad.attributes.get(name)
    record = _record_of(attribute.node, name) if attribute else ClassAd()
    amounts = {}
    for key, entry in record.attributes.items():
        amount = record.number(key)
        if amount is None or not 0 <= amount <= most_of(key):
            raise _malformed(f"{quote(entry.name)} is not an amount")
        amounts[CPUS if key == "cpus" else entry.name] = amount
    return amounts


def _read_expressions(ad: ClassAd, name: str) -> tuple[str, ...]:
    attribute = ad.attributes.get(name)
    return tuple(unparse(item, old=True) for item in _items(attribute, name)) if attribute else ()


def _records(attribute: Attribute | None, name: str) -> list[ClassAd]:
    items = _items(attribute, name) if attribute else ()
    if not 1 <= len(items) <= MAX_PARTS:
        raise _malformed(f"{name} must have from 1 to {MAX_PARTS:,} entries")
    return [_record_of(item, name) for item in items]


def _items(attribute: Attribute, name: str) -> Sequence[Node]:
    node = attribute.node
    if not isinstance(node, ListNode):
        raise _malformed(f"{name} must be a list")
    return node.items


def _record_of(node: Node, name: str) -> ClassAd:
    value = Evaluator(now=0).evaluate(node, ClassAd()) if type(bare(node)) is Record else None
    if not isinstance(value, ClassAd):
        raise _malformed(f"{name} must be written with records, as in [ Count = 2 ]")
    return value


def _malformed(cause: str) -> NegotiatorError:
    return NegotiatorError(f"{_LAYOUTS} is malformed: {cause}")
