"""Two promises of `strict`, checked by replaying an outcome with counters of our own."""

from collections import Counter

from negotiator.accountant.claim_totals import is_visible
from negotiator.accountant.concurrency import configured_limit, parse_limits
from negotiator.expr.evaluator import Evaluator
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.slots import measure_slots
from negotiator.model.drained import rejoined
from negotiator.model.portions import remainder

SLACK = 1e-6


def check_promises(policy, snapshot, ledger, outcome):
    books = Books(policy, snapshot, ledger, outcome)
    jobs = [(match.submitter.schedd, match.job) for match in outcome.matches]
    assert len(jobs) == len(set(jobs)), "a job was matched twice"
    for match in outcome.matches:
        books.replay(match)

    idle = {(each.submitter.schedd, job) for each in outcome.refusals for job in each.jobs}
    queued = {(s.schedd, job) for s in snapshot.submitters for r in s.requests for job in r.jobs}
    assert idle == queued - set(jobs)
    for refusal in outcome.refusals:
        assert refusal.reasons, f"{refusal.jobs[0]} is idle for no reason"
        is_held = any(reason.kind == "reservation" for reason in refusal.reasons)
        assert outcome.reservations or not is_held, "room is held for nobody"
        if not (is_held or refusal.reasons[0].message.startswith(("set aside", "put off"))):
            assert not books.usable_slots(refusal), f"{refusal.jobs[0]} fits, but is idle"


class Books:
    def __init__(self, policy, snapshot, ledger, outcome):
        self.policy, self.ledger, self.outcome = policy, ledger, outcome
        self.tree = GroupTree(policy)
        evaluator = Evaluator(outcome.now)
        self.matcher = Matcher(policy, evaluator, lambda occupant: {})
        self.slots = {
            s.name: s for s in measure_slots(snapshot, policy, CycleCache({}, evaluator)).on_offer
        }
        self.usage, self.limits_used = Counter(), Counter()
        for claim in snapshot.claims:
            if seen := [slot for slot in claim.slots if is_visible(slot, policy, evaluator)]:
                self.usage[claim.submitter] += sum(self.matcher.weights.weigh(s.ad) for s in seen)
                self.limits_used.update(parse_limits(claim.concurrency_limits))

    def replay(self, match):
        name, limits = match.submitter.name, match.concurrency_limits
        lost = Counter()
        for grant in match.grants:
            slot = self.slots.pop(grant.slot.name)  # fails if a slot is given twice
            victims = [slot] if grant.preemption else []
            if grant.preemption and slot.partitionable:
                victims = [self.slots.pop(each.name) for each in grant.victims]
                slot = rejoined(slot, victims)
            if grant.portion:
                self.slots[slot.name] = left = remainder(slot, grant.portion)
                assert all(left.ad.number(resource, 0) >= 0 for resource in slot.resources)
            for each in victims:
                lost[each.holder] += self.matcher.weights.weigh(each.ad)
        grounds = {grant.preemption for grant in match.grants}
        assert not self.broken_caps(
            name, match.cost, limits, lost, min(grounds - {None}, default=None)
        )
        self.usage.update({name: match.cost})
        self.usage.subtract(lost)
        self.limits_used.update(parse_limits(limits))

    def usable_slots(self, refusal):
        name, job = refusal.submitter.name, refusal.request.ad
        request = MatchRequest(job, name, refusal.submitter.schedd)
        offers = (self.matcher.match(0, slot, request) for slot in self.slots.values())
        return [
            offer.slot.name
            for offer in offers
            if offer and not offer.cost.preemption
            if not self.broken_caps(name, offer.cost.weight, self.limits_on(job, offer.slot))
        ]

    def limits_on(self, job, slot):
        limits = self.matcher.evaluator.lookup("concurrencylimits", job, slot.ad)
        return limits if isinstance(limits, str) else ""

    def broken_caps(self, name, cost, limits, lost=(), preemption=None):
        caps = {}
        account = self.ledger.submitters.get(name)
        if account and account.ceiling is not None:
            caps["ceiling"] = ({name}, account.ceiling)
        own = self.tree.group_of(name)
        if preemption != "rank" and (preemption or not own.policy.autoregroup):
            for group in own.path:
                if not group.policy.accept_surplus:
                    members = {n for n in self.usage if group in self.tree.group_of(n).path}
                    caps[group.name] = (members, self.outcome.groups[group.name].subtree_quota)
        broken = [
            cap
            for cap, (members, most) in caps.items()
            if (gain := cost - sum(lost[each] for each in lost if each in members)) > SLACK
            if sum(self.usage[member] for member in members) + gain > most + SLACK
        ]
        for limit, wanted in parse_limits(limits).items():
            most = configured_limit(limit, self.policy)
            most = self.policy.default_concurrency_limit if most is None else most
            broken += [limit] * (self.limits_used[limit] + wanted > most + SLACK)
        return broken
