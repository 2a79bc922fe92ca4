"""The rules of preemption: which job may displace which, and what that counts for.

A job takes a claimed slot whose `Requirements` and its own hold, for one of two reasons:

    rank      the slot's Rank for it is above CurrentRank
    priority  Rank is no lower, PREEMPTION_REQUIREMENTS holds, and the slot is another submitter's

With ALLOW_PSLOT_PREEMPTION, which `strict` has by default, a job may also take several dynamic
slots for those reasons, together with the free room beside them. `pslot_preemption.py` picks them.

Under `strict` a preemption by priority must also be fair. It is paid for from the submitter's
share. One by rank is exempt from that and from quotas, but not from a ceiling or from limits.
Of the offers that are left, PREEMPTION_RANK is the last of the ranks in `matcher.py`.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple, Protocol

from negotiator.accountant.ledger import BEST_PRIORITY, Ledger
from negotiator.accountant.priorities import effective_priority, factor
from negotiator.accountant.usage import Usage
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node, conjuncts
from negotiator.expr.parser import parse
from negotiator.expr.references import find_references
from negotiator.expr.values import as_number
from negotiator.groups.quotas import Quota
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.outcome import Eviction, Grant, Preemption
from negotiator.model import attributes as attr
from negotiator.model.claims import Claim
from negotiator.model.drained import parent_name
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy

#: A ranking key: other things being equal, a free slot is best, and then one won by rank.
KIND_RANK = {None: 2, Preemption.RANK: 1, Preemption.PRIORITY: 0}
#: Conditions have the slot as MY, and hold only if they are the boolean true.
RANK_CONDITION = parse("MY.Rank > MY.CurrentRank")
_RANK_IS_NO_LOWER = parse("MY.Rank >= MY.CurrentRank")
#: A priority that is so many times better may take more than its share of a victim's usage.
_CLEARLY_BETTER = 1.2
#: The group and the weight of each slot that a match takes by priority.
_Losses = Sequence[tuple[Group, float]]


# Which slots can be preempted at all.


def is_spared(slot: Slot, policy: Policy) -> bool:
    """Return whether a slot is kept off offer for the sake of the job that runs there.

    A job with retirement time left is spared, unless NEGOTIATOR_CONSIDER_EARLY_PREEMPTION.
    """
    if not policy.consider_preemption:
        return slot.claimed
    return not policy.consider_early_preemption and slot.ad.number(attr.RETIREMENT_LEFT, 0) > 0


def occupant_of(slot: Slot, policy: Policy) -> str | None:
    """Return the submitter whom a match with this slot would displace."""
    return slot.occupant if policy.consider_preemption else None


def is_out_of_reach(slot: Slot, policy: Policy) -> bool:
    """Return whether the slot has an occupant whom no job could displace."""
    return bool(occupant_of(slot, policy)) and not (
        _allows_by_priority(policy) or may_be_outranked(slot)
    )


def may_be_outranked(slot: Slot) -> bool:
    """Return whether a slot's `Rank` might be higher for some job than for the one that it runs."""
    rank, current = slot.ad.attributes.get(attr.RANK), slot.ad.attributes.get(attr.CURRENT_RANK)
    if rank is None or current is None:
        return False
    ours, theirs = rank.literal(), current.literal()
    return not (
        isinstance(ours, int | float) and isinstance(theirs, int | float) and ours <= theirs
    )


def dynamic_victims(policy: Policy, preemptable: Iterable[Slot]) -> list[Slot]:
    """Return the dynamic slots that may be preempted to make room on their partitionable slot.

    A startd ends their jobs at once, so none may have retirement time left, or a job on its way in.
    """
    return [
        slot
        for slot in (preemptable if policy.preempts_dynamic_slots else ())
        if parent_name(slot) and slot.occupant == slot.holder
        if slot.ad.number(attr.RETIREMENT_LEFT, 0) <= 0
        if slot.ad.string(attr.STATE, "").lower() == "claimed"
    ]


def is_possible(policy: Policy, slots: Iterable[Slot]) -> bool:
    """Return whether any job could preempt. `slots` have an occupant, or might come to."""
    return policy.consider_preemption and (
        _allows_by_priority(policy) or any(map(ranks_jobs, slots))
    )


def ranks_jobs(slot: Slot) -> bool:
    """Return whether the slot's `Rank` can tell one job from another."""
    rank = slot.ad.attributes.get(attr.RANK)
    if rank is None or not (rank.node.references or rank.node.opaque):
        return False
    return rank.node.opaque or bool(find_references(rank.node, slot.ad.attributes).external)


def might_win_by_rank(slot: Slot, job: ClassAd, evaluator: Evaluator) -> bool:
    """Return whether the slot prefers this job to one that its `Rank` gives 0."""
    return (as_number(evaluator.lookup(attr.RANK, slot.ad, job)) or 0) > 0


@lru_cache(maxsize=8)
def _allows_by_priority(policy: Policy) -> bool:
    requirements = policy.preemption_requirements
    return requirements is None or not any(
        _is_never_true(clause, policy) for clause in conjuncts(requirements)
    )


def _is_never_true(clause: Node, policy: Policy) -> bool:
    if clause.references or clause.opaque or clause.random or clause.timed:
        return False
    return not Evaluator(now=0, user_maps=policy.user_maps).evaluate(clause, ClassAd())


def ranking_slots(policy: Policy, slots: Iterable[Slot]) -> list[Slot]:
    """Return the slots whose `Rank` could make a job preempt."""
    return list(filter(ranks_jobs, slots)) if policy.consider_preemption else []


# Who has a turn, so that it can preempt.


class TurnRules(NamedTuple):
    """What NEGOTIATOR_CONSIDER_PREEMPTION changes in the sharing of a pie, as in HTCondor."""

    #: So that every slot's `Rank` is heard, no share or quota ends a turn in the first spin.
    first_spin_ignores_limits: bool
    #: A submitter with no idle job keeps its share in the first spin, which others cannot take.
    running_submitters_share: bool
    #: A share can be spent on preemption where the group has no room for a free slot.
    share_outlasts_group_room: bool
    #: If a share does not pay for one job, a later one may still start, by preemption or by weight.
    later_jobs_may_fit: bool


def turn_rules(policy: Policy) -> TurnRules:
    """Return the rules of a pie under a policy."""
    is_on = policy.consider_preemption
    return TurnRules(is_on, is_on, is_on, is_on or policy.use_slot_weights)


def full_groups_have_turns(policy: Policy, preemptable: Iterable[Slot]) -> bool:
    """Return whether a group at its allocation is negotiated, because its jobs might preempt.

    HTCondor assumes that they might whenever it considers preemption, and `strict` finds out.
    """
    if policy.rules.skip_futile_groups:
        return is_possible(policy, preemptable)
    return policy.consider_preemption


# Whether one job may displace another.


def priority_conditions(policy: Policy) -> list[Node]:
    """Return what must all hold for a preemption by priority.

    As in HTCondor, priorities themselves are not compared: PREEMPTION_REQUIREMENTS must do that.
    """
    return list(filter(None, (policy.preemption_requirements, _RANK_IS_NO_LOWER)))


def reason_for(
    slot: ClassAd, occupant: str, request: MatchRequest, policy: Policy, evaluator: Evaluator
) -> Preemption | None:
    """Return on what ground the job may displace the slot's occupant, if on any."""

    def holds(condition: Node) -> bool:
        return evaluator.evaluate(condition, slot, request.ad) is True

    if holds(RANK_CONDITION):
        return Preemption.RANK
    if request.rank_only or occupant == request.submitter:
        return None
    return Preemption.PRIORITY if all(map(holds, priority_conditions(policy))) else None


class Preemptor(Protocol):
    """A submitter that would preempt."""

    name: str
    group: Group
    #: The effective priority.
    priority: float


class Fairness:
    """The test by which `strict` keeps preemption by priority from going round in circles."""

    def __init__(
        self,
        policy: Policy,
        tree: GroupTree,
        quotas: Mapping[Group, Quota],
        usage: Usage,
        ledger: Ledger,
    ) -> None:
        self._is_required = policy.rules.fair_preemption
        self._by_priority = policy.consider_preemption and _allows_by_priority(policy)
        self._policy, self._tree, self._quotas = policy, tree, quotas
        self._usage, self._ledger = usage, ledger

    def allows(self, submitter: Preemptor, cost: MatchCost) -> bool:
        """Return whether a match is fair."""
        return self.objection(submitter, cost) is None

    def objection(self, submitter: Preemptor, cost: MatchCost) -> str | None:
        """Return why a match is not fair, if it is not."""
        if cost.preemption is not Preemption.PRIORITY or not self._is_required:
            return None
        own, group_of = submitter.group, self._tree.group_of
        lost = [each for each in cost.all_evictions if each.reason is Preemption.PRIORITY]
        for victim in dict.fromkeys(each.occupant for each in lost):
            if (theirs := group_of(victim)) is own:
                weight = sum([each.weight for each in lost if each.occupant == victim])
                if not self._outranks(submitter, cost.weight, victim, weight):
                    return f"its priority is not enough better than that of {victim}"
            else:
                losses = [(group_of(each.occupant), each.weight) for each in lost]
                if objection := self._between_groups(own, cost.weight, theirs, losses):
                    return objection
        return None

    def safe_weights(self, waiting: Iterable[tuple[Group, float]]) -> Callable[[Group], float]:
        """Return how much more each group can take and not lose it to one of these waiting jobs.

        Each is given by its group and weight. It could preempt if its group's quota has room.
        """

        def room(group: Group) -> float:
            return self._quotas[group].own + TOLERANCE - self._usage.own[group]

        entitled = {g for g, weight in waiting if weight <= room(g)} if self._by_priority else set()
        return lambda group: max(0.0, room(group)) if entitled - {group} else inf

    def _between_groups(
        self, own: Group, weight: float, loser: Group, losses: _Losses
    ) -> str | None:
        """Return why one group may not take slots from another, if it may not.

        The loser must be over its quota, and the winner must stay within its own or its ancestor's.
        """
        usage, quotas = self._usage.own, self._quotas
        given_up, lost = ([w for group, w in losses if group is each] for each in (own, loser))
        is_within = _stays_within(quotas[own].own, usage[own], weight, given_up)
        if not (is_within or self._reclaims_for_ancestor(own, weight, loser, losses)):
            return f"group {own.name} would pass its quota of {shown(quotas[own].own)}"
        if not _is_over(quotas[loser].own, usage[loser], lost):
            return f"group {loser.name} is within its quota of {shown(quotas[loser].own)}"
        owed = self._ledger.owed.get(loser.key)
        if owed and not _is_over(owed.protected, usage[loser], lost):
            return f"group {loser.name} is being paid back with one job more than its quota"
        return None

    def _reclaims_for_ancestor(
        self, own: Group, weight: float, loser: Group, losses: _Losses
    ) -> bool:
        """Return whether the winner's branch stays within its quota, and the loser's is over.

        The two branches begin where the groups' paths from the root part.
        """
        usage, quotas = self._usage.subtree, self._quotas

        def lost_in(branch: Group) -> list[float]:
            return [lost for group, lost in losses if branch in group.path]

        ours = [each for each in own.path if each not in loser.path][-1:]
        theirs = [each for each in loser.path if each not in own.path]
        return any(
            _stays_within(quotas[each].subtree, usage[each], weight, lost_in(each)) for each in ours
        ) and all(_is_over(quotas[each].subtree, usage[each], lost_in(each)) for each in theirs)

    def _outranks(self, submitter: Preemptor, weight: float, victim: str, lost: float) -> bool:
        """Return whether a submitter may take slots from another of its group.

        It must end up with no more than its share beside the victim, or else have a clearly better
        priority than the victim would have without those slots. So the victim cannot strike back.
        """
        accounts, usage = (self._ledger, self._policy, self._tree), self._usage.submitters
        ours, theirs = submitter.priority, effective_priority(victim, *accounts)
        gained, kept = usage.get(submitter.name, 0.0) + weight, usage.get(victim, 0.0) - lost
        if ours >= theirs or gained * ours <= kept * theirs:
            return ours < theirs
        its_factor = factor(victim, *accounts)
        return ours * _CLEARLY_BETTER < max(BEST_PRIORITY * its_factor, theirs - lost * its_factor)


def _stays_within(quota: float, usage: float, weight: float, lost: Sequence[float]) -> bool:
    return weight <= sum(lost) or usage + weight - sum(lost) <= quota + TOLERANCE


def _is_over(quota: float, usage: float, lost: Sequence[float]) -> bool:
    """Return whether a group is over its quota as it loses each slot, the heaviest last."""
    return usage - sum(lost) + max(lost) > quota + TOLERANCE


def is_stable(policy: Policy) -> bool:
    """Return whether the policy says that a match changes nothing that its expressions read."""
    return policy.preemption_requirements_stable and policy.preemption_rank_stable


def has_changed(
    offer: Offer | None, again: Callable[[Offer], Offer | None], policy: Policy
) -> bool:
    """Return whether unstable expressions have spoilt a match list, judging by its next offer."""
    if offer is None:
        return not policy.preemption_requirements_stable
    if offer.cost.preemption is None:
        return False
    if (now := again(offer)) is None:
        by_priority = offer.cost.preemption is Preemption.PRIORITY
        return by_priority and not policy.preemption_requirements_stable
    return now.rank != offer.rank and not policy.preemption_rank_stable


# What a preemption counts for.


def is_exempt(cost: MatchCost) -> bool:
    """Return whether the match may be made whatever the submitter's share and its quotas."""
    return cost.preemption is Preemption.RANK


def is_paid_for(cost: MatchCost, from_share: bool, from_room: bool, is_first: bool) -> bool:
    """Return whether a submitter can afford a preemption.

    Its share pays, though its group may have no room. As in HTCondor, after the first job of a
    request no preemption is exempt, and the room may pay too.
    """
    return from_share or (is_exempt(cost) if is_first else from_room)


def cost_of(weight: float, evictions: Sequence[Eviction]) -> MatchCost:
    """Return the cost of a match with any victims. It is by rank only if they all are."""
    reasons = {each.reason for each in evictions}
    reason = Preemption.PRIORITY if Preemption.PRIORITY in reasons else next(iter(reasons), None)
    return MatchCost(weight, reason, None, tuple(evictions))


def is_milder(cost: MatchCost, than: MatchCost) -> bool:
    """Return whether one preemption evicts less than another, or as much and leaves some free."""

    def key(each: MatchCost) -> tuple[int, float, float]:
        lost = sum([eviction.weight for eviction in each.all_evictions])
        return -KIND_RANK[each.preemption], lost, each.weight

    return key(cost) < key(than)


def freed_among(cost: MatchCost, accounts: Container[str]) -> float:
    """Return the weight that a match takes from these accounts."""
    return sum([each.weight for each in cost.all_evictions if each.occupant in accounts])


def groups_that_gain(cost: MatchCost, group: Group, tree: GroupTree) -> list[tuple[Group, float]]:
    """Return those of a group and its ancestors whose quotas count the match, and what each loses.

    A group that loses as much gains nothing. Autoregroup lifts the quotas for free slots only.
    """
    if cost.preemption is None:
        return [] if group.policy.autoregroup else [(each, 0.0) for each in group.path]
    if is_exempt(cost):
        return []
    paths = [(tree.group_of(each.occupant).path, each.weight) for each in cost.all_evictions]
    losses = [(each, [weight for path, weight in paths if each in path]) for each in group.path]
    return [(each, sum(lost)) for each, lost in losses if not lost or sum(lost) < cost.weight]


def losses_of(grant: Grant) -> list[tuple[str, float]]:
    """Return each submitter that is no longer charged for a slot, with the slot's weight."""
    pairs = zip(grant.victims, grant.evictions, strict=True)
    return [(slot.holder, lost.weight) for slot, lost in pairs if slot.claimed and slot.holder]


def claims_ended_by_slot(claims: Iterable[Claim]) -> dict[str, Claim]:
    """Return the claim that the loss of each slot would end. One slot of several ends none."""
    return {
        each.slots[0].name: each for each in claims if each.end is None and len(each.slots) == 1
    }
