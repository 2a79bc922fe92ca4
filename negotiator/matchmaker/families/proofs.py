"""Families of jobs: those that matching tells apart only by how much they ask for.

Of two jobs in a family, the one that asks for no less of anything is offered no free slot that the
other is not, and each at the same rank and cost. That is proved from the expressions of the job,
the slots and the policy. A request that they read in any other way must be equal in a family.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import ge
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.values import as_number
from negotiator.matchmaker.cache import SPARE_ANSWERS, CycleCache
from negotiator.matchmaker.families.slot_uses import SlotUses
from negotiator.matchmaker.index.classes import MOST_NAMES
from negotiator.matchmaker.matching.common_files import uses_common_files
from negotiator.model import attributes as attr
from negotiator.model.jobs import Request, Submitter
from negotiator.model.literals import literals
from negotiator.model.monotone import Role, Use, follow_uses, uses_in
from negotiator.model.references import SCOPES, expression_of, hides_scopes
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy

#: A proof costs about a search, so it waits until so many requests have one `Requirements`.
WORTH_A_PROOF = 3
#: How the names begin that the cycle lays over a job: its submitter's usage, and its own requests
#: where a consumption policy has replaced them.
_LAID_OVER = ("submitter", "submittor", "_cp_orig_")


class Member(NamedTuple):
    """A job's place in its family."""

    family: Hashable
    sizes: tuple[float, ...]

    def asks_at_least(self, other: "Member") -> bool:
        """Return whether it is of the other's family, and no smaller in anything."""
        return self.family == other.family and all(map(ge, self.sizes, other.sizes))


@dataclass(frozen=True, slots=True, eq=False)
class _Proof:
    """What holds of all jobs that are alike but for the values of their integer requests."""

    #: The requests that may grow, and those that may not.
    sizes: Sequence[str]
    equal: Sequence[str]
    #: Each `Consumption<X>` that reads a size, after that size. Its values are sizes too.
    consumptions: Sequence[tuple[str, Node]]
    #: Whether `Requirements` matter only by being true.
    requirements_only_bar: bool


class Families:
    """Sorts jobs into families, for one policy and some free slots."""

    def __init__(self, policy: Policy, slots: SlotUses) -> None:
        self._policy, self.slots = policy, slots
        self._requests = [attr.REQUEST[name] for name in slots.resources]
        #: The other names that any proof rests on.
        self._names = [*SCOPES, attr.REQUESTED_CATALOGS]
        self._requirements: Counter[str | None] = Counter()
        self._proofs: dict[Hashable, _Proof | None] = {}
        self._members: dict[Request, Member | None] = {}
        self._willing: dict[Request, Member | None] = {}
        self._least: dict[Hashable, tuple[ClassAd, Member | None]] = {}

    def __len__(self) -> int:
        """How many answers it has that belong to no one request."""
        return max(len(self._proofs), len(self._least), len(self._requirements)) + len(self.slots)

    def keep_only(self, submitters: Sequence[Submitter]) -> None:
        """Forget the requests that have gone, once it knows more than these submitters have."""
        queues = [each.requests for each in submitters]
        for known in (self._members, self._willing):
            if len(known) > sum(map(len, queues)):
                for gone in known.keys() - chain.from_iterable(queues):
                    del known[gone]

    def go_on_with(self, slots: Sequence[Slot]) -> bool:
        """Begin another cycle, and return whether the families hold for its slots too."""
        counts = self._requirements.items()
        self._requirements = Counter({text: n for text, n in counts if n >= WORTH_A_PROOF})
        return self.slots.also_covers(slots)

    def of(self, request: Request) -> Member | None:
        """Return the place of a request's jobs, or None if they have no family, or none yet."""
        if request not in self._members:
            requirements = request.ad.attributes.get(attr.REQUIREMENTS)
            self._requirements[text := requirements.text if requirements else None] += 1
            is_worth_it = self._requirements[text] >= WORTH_A_PROOF
            self._members[request] = self._of(request.ad) if is_worth_it else None
        return self._members[request]

    def of_willing(self, request: Request) -> Member | None:
        """Return the place of the `willing` job, if that has every offer of the request's own."""
        if request not in self._willing:
            proof = self._proof_for(job := willing(request.ad))
            is_looser = proof and proof.requirements_only_bar
            self._willing[request] = self._of(job) if is_looser else None
        return self._willing[request]

    def may_read_clock(self, job: ClassAd) -> bool:
        """Return whether the slots that take a job of some family may depend on the time."""
        names = {*self._names, *self._requests, *self.slots.consumptions}
        own = (expression_of(job.attributes.get(name)) for name in names)
        return any(node and node.timed for node in (*own, *self.slots.expressions(names)))

    def least_like(self, job: ClassAd, member: Member) -> tuple[ClassAd, Member | None]:
        """Return a job like this one that asks for at most 1 of each size, and its place."""
        if (key := (member.family, *map(bool, member.sizes))) not in self._least:
            self._least[key] = self.resized(job, lambda size: min(size, 1))
        return self._least[key]

    def resized(self, job: ClassAd, resize: Callable[[int], int]) -> tuple[ClassAd, Member | None]:
        """Return a job like this one with other sizes, and its place."""
        proof = self._proof_for(job)
        names = proof.sizes if proof else ()
        sizes = literals({job.attributes[name].name: resize(job.number(name)) for name in names})
        ad = ClassAd.wrap(job.attributes | sizes)
        return ad, self._of(ad)

    def _of(self, job: ClassAd) -> Member | None:
        if (proof := self._proof_for(job)) is None:
            return None
        sizes = [job.number(name, 0) for name in proof.sizes]
        family: list[Hashable] = [proof, *map(job.number, proof.equal)]
        for name, node in proof.consumptions:
            sizes.append(amount := consumed(node, name, job.number(name)))
            if not amount >= 0:
                return None
            family.append(amount > 0)  # A job that consumes nothing is refused.
        return Member(tuple(family), tuple(sizes))

    def _proof_for(self, job: ClassAd) -> _Proof | None:
        get = job.attributes.get
        texts = [each and each.text for each in map(get, self._names)]
        asked = map(get, self._requests)
        key = (*texts, *[a and (type(a.constant) is int or a.text) for a in asked])
        if key not in self._proofs:
            proof = self._prove(job)
            if len(self._names) > len(texts):
                return self._proof_for(job)
            self._proofs[key] = proof
        return self._proofs[key]

    def _prove(self, job: ClassAd) -> _Proof | None:
        """Find the job's sizes, and add to the names by which jobs are told apart."""
        attributes, slots = job.attributes, self.slots
        if slots.hide_scopes or hides_scopes(attributes) or uses_common_files(job):
            return None

        def under(name: str, is_condition: bool) -> Set[Use]:
            own = uses_in(expression_of(attributes.get(name)), is_condition)
            return slots.under(name, is_condition) | own

        weight = {(attr.SLOT_WEIGHT, Role.VALUE), *uses_in(self._policy.slot_weight)}
        weighed = follow_uses(weight, under, MOST_NAMES)
        uses = follow_uses(weight | self._roots(job), under, MOST_NAMES)
        if weighed is None or uses is None or not self._watch({name for name, _ in uses}):
            return None
        fixed = {name for name, role in uses if role is not Role.SIZE}
        fixed.update(attr.REQUEST[name] for name, _ in weighed)
        whole = [n for n in self._requests if (a := attributes.get(n)) and type(a.constant) is int]
        sizes = [name for name in whole if name not in fixed]
        consumptions = [
            (name, node)
            for name, node in self._consumptions()
            if name in sizes and reads_only(node, name)
        ]
        only_bar = uses.isdisjoint(
            [(attr.REQUIREMENTS, Role.SIZE), (attr.REQUIREMENTS, Role.VALUE)]
        )
        return _Proof(sizes, [name for name in whole if name in fixed], consumptions, only_bar)

    def _roots(self, job: ClassAd) -> set[Use]:
        """Return what `Matcher.match` reads of a job and a free slot, besides the weight."""
        values = [attr.RANK, attr.CONCURRENCY_LIMITS]
        for resource in self.slots.resources:
            values.append(attr.REQUIRE[resource])
            values += [attr.AVAILABLE[resource]] * (attr.REQUIRE[resource] in job.attributes)
        nodes = [self._policy.pre_job_rank, self._policy.post_job_rank]
        nodes += [node for name, node in self._consumptions() if not reads_only(node, name)]
        roots = {(attr.REQUIREMENTS, Role.CONDITION), *((n, Role.SIZE) for n in self._requests)}
        return roots.union([(name, Role.VALUE) for name in values], *map(uses_in, nodes))

    def _consumptions(self) -> list[tuple[str, Node]]:
        return [
            (attr.REQUEST[resource], node)
            for resource in self.slots.resources
            for node in self.slots.consumptions[attr.CONSUMPTION[resource]]
        ]

    def _watch(self, names: set[str]) -> bool:
        """Add all of these names or none, and return whether jobs can be told apart by them."""
        new = names.difference(self._names, self._requests)
        if len(self._names) + len(new) > MOST_NAMES or any(n.startswith(_LAID_OVER) for n in new):
            return False
        self._names += sorted(new)
        return True


def kept_families(
    cache: CycleCache, policy: Policy, slots: Sequence[Slot], requests: int
) -> Families:
    """Return the families for a cycle of so many requests: the last cycle's, if they still hold."""
    last: Families | None = cache.parts.pop("families", None)
    if last is None or len(last) > 2 * requests + SPARE_ANSWERS or not last.go_on_with(slots):
        last = Families(policy, SlotUses(slots))
    cache.parts["families"] = last
    return last


def willing(job: ClassAd) -> ClassAd:
    """Return the job with `Requirements` that every slot meets."""
    return ClassAd.wrap(job.attributes | literals({attr.spelling(attr.REQUIREMENTS): True}))


def reads_only(node: Node, request: str) -> bool:
    """Return whether a slot's expression is a function of this one request of the job."""
    is_plain = not (node.opaque or node.random or node.timed)
    return is_plain and node.references <= {(Scope.TARGET, request)}


@lru_cache(maxsize=4096)
def consumed(node: Node, request: str, size: int) -> float:
    """Return such a function's value, or -1 if that is no number."""
    job = ClassAd.wrap(literals({request: size}))
    amount = as_number(Evaluator.brief().evaluate(node, ClassAd(), job))
    return -1 if amount is None else amount
