"""What each group and submitter has received of what it is owed, as a cycle leaves them.

Rules that keep credit work out what is owed in each cycle, and `userprio --since` sums that. Under
other rules it is worked out as `simulate` does.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from negotiator.accountant.credit import is_short
from negotiator.accountant.dominant import with_dominant_weights
from negotiator.accountant.priorities import factor, steady_share
from negotiator.accountant.weights import SlotWeights
from negotiator.analysis.simulation.shortfalls import owed_to_users, quotas_in
from negotiator.analysis.summary import GroupRow, Summary
from negotiator.expr.evaluator import Evaluator
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model.figures import TOLERANCE
from negotiator.model.resources import Resources
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy

#: Nobody is owed more on account of a job that one of these stops.
_BARS = (Obstacle.CEILING, Obstacle.CONCURRENCY_LIMIT, Obstacle.LIMIT, Obstacle.DRAIN)


class Standing(NamedTuple):
    """What a group or submitter holds, against what it is owed. Both are in weight."""

    resources: Resources = Resources()
    received: float = 0.0
    owed: float = 0.0
    #: Its idle jobs: all, those that could run, and those that only a larger quota would let.
    idle: int = 0
    waiting: int = 0
    over_quota: int = 0
    #: What the most of those wait for, and how many they are.
    reasons: tuple[Reason, ...] = ()
    most_alike: int = 0

    def plus(self, other: "Standing") -> "Standing":
        """Return the standing of the two together."""
        main = max(self, other, key=lambda each: each.most_alike)
        return main._replace(
            resources=self.resources + other.resources,
            received=self.received + other.received,
            owed=self.owed + other.owed,
            idle=self.idle + other.idle,
            waiting=self.waiting + other.waiting,
            over_quota=self.over_quota + other.over_quota,
        )

    @property
    def of_owed(self) -> float | None:
        """Received / owed; None if it is owed nothing."""
        return self.received / self.owed if self.owed > TOLERANCE else None

    @property
    def is_starved(self) -> bool:
        """Whether its jobs wait while it is short, or while its quota lets none of them start."""
        if self.over_quota and not self.received:
            return True
        return bool(self.waiting or self.over_quota) and is_short(self.received, self.owed)

    @property
    def severity(self) -> tuple[float, float]:
        """A sort key that puts the worst off first."""
        return self.of_owed or 0.0, self.received - self.owed

    def loan(self, quota: float) -> float:
        """Return what it holds beyond a quota or, as a negative, what it has no use for."""
        if self.received > quota + TOLERANCE:
            return self.received - quota
        unused = 0.0 if self.over_quota else quota - max(self.received, self.owed)
        return -unused if unused > TOLERANCE and not self.is_starved else 0.0


class Standings(NamedTuple):
    """The standing of every submitter, and of each row of the quota tree."""

    submitters: Mapping[str, Standing]
    groups: list[tuple[GroupRow, Standing]]


def standings_after(
    summary: Summary,
    policy: Policy,
    snapshot: Snapshot,
    held: Mapping[str, Resources],
    idle: Mapping[str, int],
    *,
    in_cores: bool,
) -> Standings:
    """Return the standings, given what each submitter holds and how many idle jobs it has."""
    outcome, tree = summary.outcome, GroupTree(policy)
    found = defaultdict[str, Standing](Standing)
    for figures, load, _ in summary.submitters:
        resources = held.get(figures.name, Resources())
        found[figures.name] = Standing(resources, resources.cores if in_cores else load.usage_after)
    for name, jobs in idle.items():
        found[name] = found[name]._replace(idle=jobs)
    weights = SlotWeights(with_dominant_weights(policy, snapshot.slots), Evaluator(outcome.now))
    demand = defaultdict(float, {name: each.received for name, each in found.items()})
    too_large = defaultdict[str, float](float)
    for refusal in outcome.refusals:
        name, jobs, reasons = refusal.submitter.name, len(refusal.jobs), refusal.reasons
        lasting = {reason.kind for reason in reasons if reason.lasting}
        weight = jobs * weights.estimate(refusal.request.ad)
        if lasting == {Obstacle.GROUP_QUOTA}:
            more = Standing(over_quota=jobs, reasons=reasons, most_alike=jobs)
            found[name], too_large[name] = found[name].plus(more), too_large[name] + weight
        elif not lasting:
            found[name] = found[name].plus(Standing(waiting=jobs, reasons=reasons, most_alike=jobs))
            demand[name] += 0 if any(reason.kind in _BARS for reason in reasons) else weight
    if policy.delivers_shares:
        shares = (group.submitters for group in outcome.ledger.owed.values())
        owed = {name: each.weight for share in shares for name, each in share.items()}
    else:
        owed = _owed(demand, outcome, policy, tree)
    if too_large:  # No cycle counts these jobs, but their groups have a use for their quotas.
        wanted = {name: demand[name] + too_large.get(name, 0.0) for name in found}
        with_them = _owed(wanted, outcome, policy, tree)
        owed |= {name: with_them.get(name, 0.0) for name in too_large}
    submitters = {n: each._replace(owed=owed.get(n, each.received)) for n, each in found.items()}
    return Standings(submitters, _by_group(summary, submitters, tree))


def _owed(
    demand: Mapping[str, float], outcome: Outcome, policy: Policy, tree: GroupTree
) -> dict[str, float]:
    wanted = {name: weight for name, weight in demand.items() if weight > 0}
    shares = {name: steady_share(factor(name, outcome.ledger, policy, tree)) for name in wanted}
    return dict(owed_to_users(wanted, tree, quotas_in(outcome, tree), shares))


def _by_group(
    summary: Summary, submitters: Mapping[str, Standing], tree: GroupTree
) -> list[tuple[GroupRow, Standing]]:
    sums = defaultdict[tuple[str, bool], Standing](Standing)
    for name, standing in submitters.items() if summary.groups else ():
        group = tree.group_of(name)
        for key in ((group.name, True), *((each.name, False) for each in group.path)):
            sums[key] = sums[key].plus(standing)
    return [(row, sums[row.name, row.own]) for row in summary.groups]
