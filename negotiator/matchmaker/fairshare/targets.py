"""What each group and submitter is owed now, and its target once credit is paid back.

    owed    a group's allocation for the jobs that run or could run; a submitter's share of that
    target  owed + credit / the payback time, scaled so that the targets add up as before

Credit moves a group's target by at most half of what it is owed, or by one job if that is more. A
submitter's past is already in its priority, so its credit moves its target by at most one job,
which is enough to take turns.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from math import inf

from negotiator.accountant.credit import banked_seconds, payback_seconds, wasted, within
from negotiator.accountant.ledger import Owed
from negotiator.accountant.usage import Usage
from negotiator.groups.allocation import allocate
from negotiator.groups.order import sort_key
from negotiator.groups.sharing import by_weight
from negotiator.groups.tree import Group
from negotiator.matchmaker.fairshare.cap_shares import beyond_caps
from negotiator.matchmaker.fairshare.demand import Demand
from negotiator.matchmaker.fairshare.waiting import Rest, Runnable, Waiting
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.submitters import SubmitterState
from negotiator.model.figures import TOLERANCE

#: A share grows when others turn out to want less, so jobs are looked into a little beyond it.
_MARGIN = 1.25
#: For a job of more than so many times its group's target, the group borrows to give it a turn.
_BORROWS_ABOVE = 1.5


@dataclass(slots=True, eq=False)
class Share:
    """A group's or a submitter's part of the pool, in weight."""

    usage: float = 0.0
    demand: float = 0.0
    #: The part of that which is within its parts of any ceilings and limits.
    claim: float = 0.0
    #: The weight of its heaviest job that could run.
    heaviest: float = 0.0
    owed: float = 0.0
    target: float = 0.0
    #: A submitter's, by schedd and at all together.
    waiting: tuple[Waiting, ...] = ()
    runnable: Sequence[Runnable] = ()
    #: A group's, by name.
    submitters: dict[str, "Share"] = field(default_factory=dict)

    @property
    def is_in_credit(self) -> bool:
        """Whether it is being paid back."""
        return self.target > self.owed + TOLERANCE

    @property
    def lightest_idle(self) -> float:
        """The least weight of a submitter's jobs that could run and have not; infinity if none."""
        return min(self._idle_weights(), default=inf)

    @property
    def is_waiting(self) -> bool:
        """Whether a submitter has a job that could run and has not."""
        for each in self.runnable:
            if each.pending.matched < each.jobs:
                return True
        return any(pending.left for rest in self.rests() for pending in rest.pendings)

    def rests(self) -> list[Rest]:
        """Return the requests that are not listed one by one."""
        return [each.rest for each in self.waiting if each.rest]

    def weights(self) -> list[float]:
        """Return the weight of a job of each listed request, and the least of the others."""
        return [weight for each in self.waiting for weight in each.weights]

    def add(self, waiting: Waiting) -> None:
        """Count the jobs that a submitter has at one schedd."""
        self.waiting += (waiting,)
        self.runnable = [*self.runnable, *waiting.runnable] if self.runnable else waiting.runnable
        self.demand = waiting.added_to(self.demand)
        self.heaviest = max(self.heaviest, waiting.heaviest(self.usage))

    def _idle_weights(self) -> Iterator[float]:
        yield from (each.weight for each in self.runnable if each.pending.matched < each.jobs)
        for rest in self.rests():
            yield from compress(rest.weights, (pending.left for pending in rest.pendings))


class Targets:
    """The shares of one cycle. They are worked out before its first match, or not at all."""

    def __init__(self, inputs: CycleInputs, usage: Usage, demand: Demand) -> None:
        self._inputs, self._usage, self.demand = inputs, usage, demand
        self._policy, self._payback = inputs.policy, payback_seconds(inputs.policy)
        self._states: dict[str, SubmitterState] = {each.name: each for each in inputs.submitters}

    @cached_property
    def groups(self) -> Mapping[Group, Share]:
        """The groups whose own submitters run or want something; none if nobody competes."""
        if not self._is_contested():
            return {}
        # Looking into a job takes a search, so it is done only as far as the shares reach.
        enough: dict[str, float] = defaultdict(float)
        for group in self._inputs.ledger.owed.values():
            for name, last in group.submitters.items():
                enough[name] = max(0.0, last.weight - self._usage.submitters.get(name, 0)) * _MARGIN
        queues = [each for each in self._inputs.submitters if each.requests]
        waiting = {each: self.demand.of(each, enough[each.name]) for each in queues}
        while True:
            groups = self._gather(waiting)
            self._share_out(groups)
            shares = [each for group in groups.values() for each in group.submitters.items()]
            if not (doubts := {name: share for name, share in shares if _is_in_doubt(share)}):
                return groups
            for name, share in doubts.items():
                reach = max(share.owed, share.target) - share.usage
                enough[name] = max(enough[name], reach) * _MARGIN
            waiting |= {s: self.demand.of(s, enough[s.name]) for s in queues if s.name in doubts}

    def room_for(self, submitter: SubmitterState) -> float:
        """Return how much a submitter may take in its turn. One that is in debt stops early."""
        group = self.groups.get(submitter.group)
        share = group.submitters.get(submitter.name) if group else None
        if share is None or share.target >= share.owed - TOLERANCE or not share.runnable:
            return inf
        room = share.target - self._usage.submitters[submitter.name]
        return room if room >= min(share.weights()) / 2 else 0.0

    def payback(self, group: Group, submitter: str) -> float:
        """Return a submitter's target / what it is owed, beside the others in its group."""
        share = self.groups.get(group)
        own = share.submitters.get(submitter) if share else None
        return _ratio([own]) / _ratio([share]) if share and own else 1.0

    def paybacks(self) -> dict[Group, tuple[float, float]]:
        """Return target / owed of each group's own submitters, and of its whole subtree."""
        below: dict[Group, list[Share]] = defaultdict(list)
        for group, share in self.groups.items():
            for each in group.path:
                below[each].append(share)
        return {
            group: (_ratio([self.groups[group]] if group in self.groups else []), _ratio(shares))
            for group, shares in below.items()
        }

    def owed_from_now(self, idle: Mapping[str, float]) -> dict[str, Owed]:
        """Return what the ledger is to count until the next cycle, once all matches are made.

        `idle` is by submitter the weight that stands idle for its jobs.
        """
        owed, banked = {}, banked_seconds(self._policy)
        losses = {n: wasted(w, self._states[n].account.real_priority) for n, w in idle.items()}
        for group, share in self.groups.items():
            own = {}
            for name, each in share.submitters.items():
                most = self._payback * max(1, each.heaviest)
                own[name] = Owed(each.owed, each.is_waiting, most, losses.get(name, 0.0))
            bound = banked * max(self._inputs.quotas[group].own, share.owed, share.heaviest)
            is_waiting = any(each.is_waiting for each in own.values())
            lost = sum([each.wasted for each in own.values()])
            protected = self._protected(group, share)
            owed[group.key] = Owed(share.owed, is_waiting, bound, lost, own, protected)
        return owed if any(each.is_waiting for each in owed.values()) else {}

    def _protected(self, group: Group, share: Share) -> float:
        """Return the usage of a group that has passed its quota by one job, to be paid back.

        Otherwise that job would be preempted, and a quota smaller than a job would have no turn.
        """
        last, used = self._inputs.ledger.owed.get(group.key), self._usage.own[group]
        if last and 0 < last.protected <= share.usage + TOLERANCE:
            return last.protected
        quota = self._inputs.quotas[group].own
        has_passed = share.usage < quota < used < quota + share.heaviest
        return used if has_passed and share.is_in_credit else 0.0

    def _is_contested(self) -> bool:
        """Return whether jobs wait, and they and the running ones are not all of one kind."""
        submitters = self._inputs.submitters
        waiting = (pending for each in submitters if each.requests for pending in each.backlog())
        if (first := next(waiting, None)) is None:
            return False
        others = (pending.request.autocluster != first.request.autocluster for pending in waiting)
        return len({*self._states, *self._usage.submitters}) > 1 or any(others)

    def _share_out(self, groups: Mapping[Group, Share]) -> None:
        """Set what each group and each of its submitters is owed, and what its target is."""
        self._allocate(groups)
        credit = self._inputs.ledger.group_credit
        wishes = [
            each.owed + self._payment(credit.get(group.key, 0), max(each.owed / 2, each.heaviest))
            for group, each in groups.items()
        ]
        _set_targets(groups.values(), wishes, sum(share.owed for share in groups.values()))
        for share in groups.values():
            self._divide(share)

    def _gather(self, waiting: Mapping[SubmitterState, Waiting]) -> dict[Group, Share]:
        shares: dict[str, Share] = defaultdict(Share)
        for name, used in self._usage.submitters.items():
            shares[name] = Share(used, demand=used)
        for submitter, own in waiting.items():
            shares[submitter.name].add(own)
        listed = [each for share in shares.values() for each in share.waiting if each.is_capped]
        capped = [job for each in listed for job in each.runnable]
        beyond = beyond_caps(capped, self.demand.caps, self._inputs)
        groups: dict[Group, Share] = defaultdict(Share)
        for name, share in sorted(shares.items()):
            if share.demand > 0:
                share.claim = max(0.0, share.demand - beyond.submitters.get(name, 0.0))
                group = groups[self._inputs.tree.group_of(name)]
                group.submitters[name] = share
                group.usage, group.demand = group.usage + share.usage, group.demand + share.demand
                group.claim += share.claim
                group.heaviest = max(group.heaviest, share.heaviest)
        for each_group, excess in beyond.groups.items():
            if each_group in groups:
                groups[each_group].demand -= excess
        return dict(groups)

    def _allocate(self, groups: Mapping[Group, Share]) -> None:
        """Set what each group is owed, and cut its demand to its hard quotas."""
        tree, quotas = self._inputs.tree, self._inputs.quotas
        demand = dict.fromkeys(tree.groups, 0.0) | {g: each.claim for g, each in groups.items()}
        granted = allocate(tree, quotas, demand).granted
        owed, size = [granted[group] for group in groups], self._inputs.slots.size_for_quotas
        if (total := sum(owed)) > size + TOLERANCE:  # The quotas are oversubscribed.
            owed = [each * size / total for each in owed]
            if self._policy.group_sort:
                keys = [self._sort_key(group, granted[group]) for group in groups]
                owed = _in_order(size, [granted[group] for group in groups], keys)
        for (group, share), amount in zip(groups.items(), owed, strict=True):
            bounding = () if group.policy.autoregroup else group.path
            hard = [quotas[each].subtree for each in bounding if not each.policy.accept_surplus]
            share.owed, share.demand = amount, max(amount, min([share.demand, *hard]))

    def _sort_key(self, group: Group, allocation: float) -> float:
        quota, usage = self._inputs.quotas[group].own, self._usage.own[group]
        expression, evaluator = self._policy.group_sort, self._inputs.evaluator
        return sort_key(
            group, expression, evaluator, quota=quota, usage=usage, allocation=allocation
        )

    def _divide(self, group: Share) -> None:
        """Set what each of a group's submitters is owed, and what its target is."""
        shares = group.submitters
        if len(shares) == 1:
            (share,) = shares.values()
            share.owed, share.target = group.owed, group.target
            return
        states = [self._states.get(name) for name in shares]
        priorities = [state.priority if state else inf for state in states]
        demands = [share.claim for share in shares.values()]
        if self._policy.ignore_user_priorities:
            owed = _in_order(group.owed, demands, priorities)
        else:
            owed = by_weight(group.owed, demands, [1 / each for each in priorities])[0]
        if any(floors := [state.account.floor if state else 0 for state in states]):
            owed = _lifted(group.owed, owed, list(map(min, floors, demands)), priorities)
        scale, wishes = group.target / group.owed if group.owed > 0 else 0.0, []
        for (name, share), amount in zip(shares.items(), owed, strict=True):
            credit = self._inputs.ledger.submitter_credit.get(name, 0.0)
            share.owed = amount
            wishes.append(amount * scale + self._payment(credit, max(1, share.heaviest)))
        _set_targets(shares.values(), wishes, group.target)
        for share, wish in zip(shares.values(), wishes, strict=True):
            if share.heaviest > _BORROWS_ABOVE * group.target:
                share.target = max(share.target, min(wish, share.demand))

    def _payment(self, credit: float, most: float) -> float:
        return within(most, credit / self._payback)


def _set_targets(shares: Iterable[Share], wishes: Sequence[float], total: float) -> None:
    """Divide `total` in proportion to the wishes, within each share's demand."""
    shares = list(shares)
    targets = by_weight(total, [each.demand for each in shares], [max(0.0, w) for w in wishes])[0]
    for share, target in zip(shares, targets, strict=True):
        share.target = target


def _in_order(total: float, demands: Sequence[float], keys: Sequence[float]) -> list[float]:
    awards = [0.0] * len(demands)
    for index in sorted(range(len(demands)), key=keys.__getitem__):
        awards[index] = min(demands[index], total)
        total -= awards[index]
    return awards


def _lifted(
    total: float, owed: list[float], floors: Sequence[float], priorities: Sequence[float]
) -> list[float]:
    """Return the parts of `total` with each raised to its floor, at the cost of the others."""
    if not any(floor > each for floor, each in zip(floors, owed, strict=True)):
        return owed
    lifted = _in_order(total, floors, priorities)
    above = [max(0.0, each - floor) for each, floor in zip(owed, lifted, strict=True)]
    rest = by_weight(total - sum(lifted), above, above)[0]
    return [floor + each for floor, each in zip(lifted, rest, strict=True)]


def _ratio(shares: Sequence[Share]) -> float:
    """Return the targets / what is owed. It is never 0, and exactly 1 where credit is slight."""
    owed, target = sum([each.owed for each in shares]), sum([each.target for each in shares])
    return max(target / owed, TOLERANCE) if owed > 0 and abs(target - owed) > TOLERANCE else 1.0


def _is_in_doubt(share: Share) -> bool:
    """Return whether what is owed takes in a job on trust, or the target half of one."""
    sure = share.usage
    for each in share.runnable:
        if not each.is_sure:
            return max(share.owed, share.target - each.weight / 2) > sure + TOLERANCE
        sure += each.jobs * each.weight
    return False
