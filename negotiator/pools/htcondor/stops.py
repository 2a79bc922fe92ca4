"""The stop that keeps a schedd from taking more of a partitionable slot than it was granted.

Whoever claims part of the slot is handed a fresh ad of the rest, and picks a job for it. Before
each pick the schedd evaluates there the `RestrictToAuthenticatedIdentity` of our match. If that is
true, only jobs of the user named by `AuthenticatedIdentity` may go on. So a stop is such a
restriction, which comes true as soon as any job that the schedd could pick would pass the grant.

Free cores alone cannot tell how much has been taken, as other jobs may have ended since our ad.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, islice

from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import JOBS, SLOTS
from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd, quote
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.lexer import simple_literal
from negotiator.expr.unparse import unparse
from negotiator.expr.values import as_number
from negotiator.matchmaker.caps import limits_of
from negotiator.matchmaker.matching.common_files import disk_discount, uses_common_files
from negotiator.matchmaker.matching.partitionable import amount_of
from negotiator.matchmaker.outcome import Grant, Match
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.figures import TOLERANCE
from negotiator.model.jobs import Request, Submitter
from negotiator.model.literals import literals
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy

# These, and the other names that are spelt out here, are read in a slot's whole ad.
_RESTRICTION, _IDENTITY = "RestrictToAuthenticatedIdentity", "AuthenticatedIdentity"
#: The lower-case names that a stop may set in a slot's ad.
AMENDED = (_RESTRICTION.lower(), _IDENTITY.lower(), attr.REQUIREMENTS)
#: The match itself has a job's id, and a dynamic slot that is used again is not partitionable.
_ON_LEFTOVERS = "PartitionableSlot =?= true && _condor_RESOURCE_CLUSTER =?= undefined"
#: Who a schedd takes its own shadow for. It puts that identity in an ad that is directly attached.
_SHADOW = '"^condor@(family|child)$"'
#: For a startd's own ads: stops all leftovers that follow from a shadow's direct attach.
DIRECT_ATTACH_STOP = ClassAd.wrap(
    {
        _RESTRICTION.lower(): Attribute(
            _RESTRICTION, f"{_ON_LEFTOVERS} && regexp({_SHADOW}, {_IDENTITY}) =?= true"
        )
    }
)
_ENTERED = "childenteredcurrentstate"
#: A stop has a term for each dynamic slot that there could be. One more than this ends the filling.
_MOST_DYNAMIC_SLOTS = 4096

#: By the lower-case name of the resource.
_Amounts = Mapping[str, float]


def cores_of(grant: Grant) -> float:
    """Return the cores of the dynamic slot that a grant becomes, which are at least one."""
    return _amounts(grant, ())["cpus"]


def _amounts(grant: Grant, resources: Iterable[str]) -> dict[str, float]:
    taken = grant.portion.amounts if grant.portion else {}
    lower = {name.lower(): amount for name, amount in taken.items()}
    return _carved({name: lower.get(name, 0) for name in ("cpus", *resources)})


def _carved(amounts: _Amounts) -> dict[str, float]:
    """Return the amounts as a startd gives them: in whole cores, and at least one."""
    return {**amounts, "cpus": max(1, math.ceil(amounts["cpus"]))}


def in_whole_cores(request: Request) -> Request:
    """Return the request as a startd reads it. One for 0 cores would otherwise pass every cap.

    What is no amount must stay so, for the cycle to set it aside. `quantize` would read "2" as 2.
    """
    text = _text(request.ad, "RequestCpus", "undefined")
    cores = simple_literal(text)
    is_no_amount = isinstance(cores, str) or (isinstance(cores, float) and cores < 0)
    if is_no_amount or (type(cores) is int and cores != 0):
        return request
    rounded = Attribute("RequestCpus", f"quantize((({text}) ?: 1) + 0, {{ 1 }})")
    return replace(request, ad=ClassAd.wrap(request.ad.attributes | {"requestcpus": rounded}))


class Stops:
    """Makes the stops of one cycle."""

    def __init__(self, policy: Policy, ledger: Ledger, names: Container[str], now: float) -> None:
        """`policy` has its weights spelt out, and `names` are those of the pool's slots."""
        self._policy, self._names = policy, names
        self._evaluator, self._brief = Evaluator(now, user_maps=policy.user_maps), Evaluator.brief()
        self._weights = SlotWeights(policy, self._evaluator)
        self._capped = {name.lower() for limit in limits_of(policy, ledger) for name in limit.caps}
        self._capped -= {SLOTS}
        self._requests, self._owners = cache(_distinct_requests), cache(_owners)

    def attributes(self, slot: Slot, whole: ClassAd, matches: Sequence[Match]) -> Attributes:
        """Return what bounds the offer of a slot, whose ad is `whole`, to these matches."""
        resources, submitter = self._counted(slot), matches[0].submitter
        granted = [_amounts(match.grants[0], resources) for match in matches]
        stop = _ON_LEFTOVERS
        if len(granted) > 1:
            picks = self._picks(slot, whole, submitter, resources)
            cores = self._cores_allowed(slot, granted, picks)
            sizes = sorted({pick["cpus"] for pick in picks})
            stop += f" && {self._has_room(whole, cores, sizes, matches)} =!= true"
        # If the job that we name is gone or placed, the schedd picks even the first one itself.
        fits = [f"({_text(whole, attr.REQUIREMENTS, 'true')})"]
        fits += (
            f"({_taken_by_job(name, slot)} <= {sum(each[name] for each in granted)!r}) =!= false"
            for name in resources
        )
        texts = {_RESTRICTION: stop, "Requirements": " && ".join(fits)}
        # A startd beside the collector has a shadow's identity too, so ours must not be kept.
        if _RESTRICTION in whole and _SHADOW not in _text(whole, _RESTRICTION, ""):
            texts[_RESTRICTION] = f"({stop}) ? true : ({_text(whole, _RESTRICTION, '')})"
        # Jobs read the slot's identity, so it stays as it is wherever it stops them all.
        if string(whole, _IDENTITY).partition("@")[0] in self._owners(submitter):
            identity = _text(whole, _IDENTITY, "undefined")
            texts[_IDENTITY] = f'({stop}) ? "nobody@nowhere" : ({identity})'
        return {name.lower(): Attribute(name, text) for name, text in texts.items()}

    def _counted(self, slot: Slot) -> tuple[str, ...]:
        """Return the slot's resources that its weight or a cap can depend on."""
        own = slot.ad.attributes.get(attr.SLOT_WEIGHT)
        if own and not self._policy.force_slot_weight:
            is_by_cores = own.text.lower() == "cpus"
        else:
            weight = self._policy.slot_weight
            is_by_cores = not weight.opaque and all(each == "cpus" for _, each in weight.references)
        names = {name.lower() for name in slot.resources if name.isidentifier()} - {"cpus"}
        if is_by_cores and not slot.consumption_policy:
            names &= self._capped
        return "cpus", *sorted(names)

    def _picks(
        self, slot: Slot, whole: ClassAd, submitter: Submitter, resources: tuple[str, ...]
    ) -> list[_Amounts]:
        """Return what each kind of the submitter's jobs would take, if the host has that much.

        If some job's size takes too long to work out, return none, which allows no cores.
        """
        totals = {name: whole.number(f"total{name}", math.inf) for name in resources}
        picks: list[_Amounts] = []
        for ad in self._requests(submitter, resources):
            asked = {}
            for name in resources:
                asked[name] = amount_of(name, slot, ad, self._brief) or 0
                if self._brief.too_costly:
                    self._brief = Evaluator.brief()
                    return []
            if all(-math.inf < asked[name] <= min(totals[name], 2**53) for name in resources):
                picks.append(_carved(asked))
        return picks

    def _cores_allowed(
        self, slot: Slot, granted: Sequence[_Amounts], picks: Sequence[_Amounts]
    ) -> int:
        """Return how many cores stay within the grant, whichever jobs the schedd picks.

        For the weight and each cap, that is: what was granted / the most that a job has per core.
        """

        def measures(amounts: _Amounts) -> list[float]:
            weight = self._weights.weigh(ClassAd.wrap(slot.ad.attributes | literals(amounts)))
            capped = (1 if name == JOBS else amounts.get(name, 0) for name in self._capped)
            return [amounts["cpus"], weight, *capped]

        known = cache(lambda items: measures(dict(items)))
        totals = list(map(sum, zip(*(known(tuple(each.items())) for each in granted), strict=True)))
        bounds = (
            total * pick["cpus"] / measure
            for pick in picks
            for total, measure in zip(totals, known(tuple(pick.items())), strict=True)
            if measure > 0
        )
        return math.floor(min(bounds, default=0) + TOLERANCE)

    def _has_room(
        self, ad: ClassAd, cores: int, sizes: Sequence[float], matches: Sequence[Match]
    ) -> str:
        """Return an expression that is true on leftovers while no size can pass `cores`.

        It has no nested ad, since in a schedd's copy that cannot see the slot's attributes.
        """
        # All the victims go at once, but the ad has only the first match's put back.
        first, *later = (match.grants[0].victims for match in matches)
        freed = sum(number(victim.ad, attr.CPUS) for victims in later for victim in victims)
        taken = f"{number(ad, attr.CPUS) + freed!r} - Cpus"
        if _ENTERED in ad:
            # The slot lists its dynamic slots, and those that are younger than our ad are taken.
            # Times are whole seconds, so those of the ad's own second count if they are more.
            made = int(number(ad, attr.MY_CURRENT_TIME))
            most = min(int(number(ad, attr.NUM_DYNAMIC_SLOTS)) + cores, _MOST_DYNAMIC_SLOTS)
            since = partial(_cores_since, most=most, evicting=bool(first) or any(later))
            same_second = f"{since(made)} - {self._cores_listed(ad, made)!r}"
            taken = f"max({{ {taken}, {since(made + 1)}, {same_second} }})"
            is_counted = f"size(ChildCpus) <= {most}"
        else:
            # Each pick makes a dynamic slot of another name, and only these let it go on.
            further = min(cores // max(sizes, default=1) - 1, _MOST_DYNAMIC_SLOTS)
            names = ", ".join(map(quote, islice(self._unused_names(ad), max(0, int(further)))))
            is_counted = f"member(LastSlotName, {{ {names} }}) =!= false"
        largest_that_fits = f"max({{ 1{''.join(f', (Cpus >= {n} ? {n} : 0)' for n in sizes)} }})"
        return f"({is_counted} && {taken} + {largest_that_fits} <= {cores})"

    def _cores_listed(self, ad: ClassAd, moment: int) -> float:
        """Return the cores of the dynamic slots that the ad lists as begun since then."""
        times, sizes = (self._evaluator.lookup(name, ad) for name in (_ENTERED, "childcpus"))
        if not (isinstance(times, list) and isinstance(sizes, list)):
            return 0
        listed = zip(map(as_number, times), map(as_number, sizes), strict=False)
        return sum(size or 0 for time, size in listed if (time or 0) >= moment)

    def _unused_names(self, ad: ClassAd) -> Iterable[str]:
        """Yield the names that the next dynamic slots will get: each the lowest free number."""
        slot, at, host = string(ad, attr.NAME).partition("@")
        names = (f"{slot}_{index}{at}{host}" for index in count(1))
        return (name for name in names if name not in self._names)


def _taken_by_job(resource: str, slot: Slot) -> str:
    """Return an expression for how much of a resource the TARGET job takes of the slot."""
    request = f"TARGET.Request{resource}"
    if resource == attr.DISK and (discount := disk_discount(slot)):
        return f"{request} - ({unparse(discount, old=True)})"
    return request


def _cores_since(moment: int, most: int, evicting: bool) -> str:
    """Return the sum of the cores of the dynamic slots that have begun since then.

    The language has no loop. A schedd keeps a stop with each claim, so it spells the terms out only
    when it needs them.
    """
    is_new = rf"(ChildEnteredCurrentState[\0] >= {moment}) =?= true"
    if evicting:  # A victim has just entered a state too, and is listed with the cores that it had.
        is_new += r" && ChildState[\0] =!= \"Preempting\""
    term = rf"{is_new} ? ChildCpus[\0] : 0"
    indices = ",".join(map(str, range(most)))
    return f'eval(strcat("sum({{", replaceall("[0-9]+", "{indices}", "{term}"), "}})"))'


def _distinct_requests(submitter: Submitter, resources: tuple[str, ...]) -> list[ClassAd]:
    """Return one of all the requests that ask for the same constant amounts, and every other."""

    def key(ad: ClassAd) -> object:
        texts = tuple(_text(ad, attr.REQUEST[name], "0") for name in resources)
        return id(ad) if uses_common_files(ad) or None in map(simple_literal, texts) else texts

    return list({key(request.ad): request.ad for request in submitter.requests}.values())


def _owners(submitter: Submitter) -> set[str]:
    """Return the users whom an identity would not stop. An empty one stops nobody."""
    return {
        "",
        *(string(request.ad, attr.OWNER).partition("@")[0] for request in submitter.requests),
    }


def _text(ad: ClassAd, name: str, default: str) -> str:
    found = ad.attributes.get(name.lower())
    return found.text if found else default
