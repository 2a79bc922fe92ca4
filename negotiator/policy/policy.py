"""Every setting that a cycle acts on: typed, validated and frozen. Defaults are HTCondor's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from typing import Any

from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.expr.runtime import UserMaps
from negotiator.policy.rules import STRICT, Rules
from negotiator.policy.site import Backfill, Host, JobLimits, Limit, Queue, Resource, ResourceNames
from negotiator.policy.version import CHARGES_PREEMPTED, Version

ROOT_GROUP = "<none>"


class Evaluated(Flag):
    """Where one of the policy's expressions is evaluated."""

    #: In any slot, with no job in view.
    IN_SLOT = auto()
    #: In a slot with a job as TARGET: for every match, or only for one that would preempt.
    IN_MATCH = auto()
    IN_PREEMPTION = auto()
    IN_JOB = auto()
    IN_SUBMITTER = auto()
    IN_GROUP = auto()


def _expression(where: Evaluated, default: str | None = None, *, weighs: bool = False) -> Any:
    """Declare a setting that is an expression. What it reads is then loaded and compared."""
    metadata = {"evaluated": where, "weighs": weighs}
    return field(default_factory=lambda: default and parse(default), metadata=metadata)


def _weighing(default: bool) -> bool:
    """Declare a flag that has a part in what a claimed slot counts for."""
    return field(default=default, metadata={"weighs": True})


@dataclass(frozen=True, slots=True)
class GroupPolicy:
    """The settings of one accounting group."""

    #: The dotted path, spelt as declared.
    name: str
    #: Slot weight if `static`, else a fraction of what the parent has.
    quota: float = 0.0
    static: bool = False
    accept_surplus: bool = False
    autoregroup: bool = False
    priority_factor: float | None = None
    #: The users and Unix groups who may charge jobs to the group; anyone if empty.
    members: tuple[str, ...] = ()
    #: By resource. The first takes the place of `quota`, and the second holds even with surplus.
    resource_quota: Mapping[str, float] = field(default_factory=dict)
    ceiling: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    """All the settings of a cycle. A reconfig makes a new one."""

    rules: Rules = STRICT
    #: The pool's release of HTCondor, if it is known.
    pool_version: Version | None = None

    # Groups. Each parent is declared, no name is repeated, and the root is not among them.
    groups: tuple[GroupPolicy, ...] = ()
    #: The pool-wide defaults, which `groups` already reflect.
    accept_surplus: bool = False
    autoregroup: bool = False
    #: None for HTCondor's default order.
    group_sort: Node | None = _expression(Evaluated.IN_GROUP)
    allocation_rounds: int = 3
    round_robin_rate: float = 1e100
    #: None leaves it to the rules.
    allow_oversubscription: bool | None = None
    strict_enforce_quota: bool = True
    use_weighted_demand: bool = True

    # The accountant.
    priority_halflife: float = 86400.0
    default_factor: float = 1000.0
    nice_user_factor: float = 1e10
    remote_factor: float = 1e7
    local_domain: str | None = None
    discount_suspended: bool = _weighing(False)
    use_slot_weights: bool = True
    slot_weight: Node = _expression(Evaluated.IN_SLOT, "Cpus", weighs=True)
    force_slot_weight: bool = _weighing(False)
    #: `SLOT_WEIGHT = dominant`. A cycle works `slot_weight` out from what the pool has.
    dominant_weights: bool = _weighing(False)
    ignore_user_priorities: bool = False
    #: A user's ceiling and factor follow it into other groups, and its nice jobs stay in theirs.
    caps_by_user: bool = False
    #: `<name>_LIMIT` and `CONCURRENCY_LIMIT_DEFAULT_<set>`, by lower-case name and set.
    concurrency_limits: Mapping[str, float] = field(default_factory=dict)
    concurrency_set_limits: Mapping[str, float] = field(default_factory=dict)
    default_concurrency_limit: float = 2308032.0

    # Ranking and preemption. None is a knob that was set to nothing.
    pre_job_rank: Node | None = _expression(
        Evaluated.IN_MATCH,
        "(10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED)) - (100000 * Cpus) - Memory",
    )
    post_job_rank: Node | None = _expression(
        Evaluated.IN_MATCH,
        "(RemoteOwner =?= UNDEFINED) * (ifThenElse(isUndefined(KFlops), 1000, KFlops)"
        " - SlotID - 1.0e10 * (Offline =?= True))",
    )
    consider_preemption: bool = True
    consider_early_preemption: bool = False
    #: None leaves it to the rules.
    allow_pslot_preemption: bool | None = None
    preemption_requirements: Node | None = _expression(Evaluated.IN_PREEMPTION, "False")
    preemption_rank: Node | None = _expression(
        Evaluated.IN_PREEMPTION,
        "(RemoteUserPrio * 1000000) - ifThenElse(isUndefined(TotalJobRuntime), 0, TotalJobRuntime)",
    )
    preemption_requirements_stable: bool = True
    preemption_rank_stable: bool = True
    matchlist_caching: bool = True
    #: What `userMap()` looks names up in, wherever a cycle evaluates it.
    user_maps: UserMaps = field(default_factory=dict)

    # What a cycle sees.
    slot_constraint: Node | None = _expression(Evaluated.IN_SLOT, weighs=True)
    poolsize_constraint: Node | None = _expression(Evaluated.IN_SLOT)
    submitter_constraint: Node | None = _expression(Evaluated.IN_SUBMITTER)
    job_constraint: Node | None = _expression(Evaluated.IN_JOB)
    trim_shutdown_threshold: int = 0
    match_working_cm_slots: bool = False

    # Reports.
    stats_length: int = 3

    #: For the jobs that are in no queue.
    job_limits: JobLimits = field(default_factory=JobLimits)

    # From pool.yaml, each in the order of the file. No name is repeated within a kind.
    hosts: tuple[Host, ...] = ()
    resources: tuple[Resource, ...] = ()
    #: Every user of each group, through nested groups.
    user_groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    queues: tuple[Queue, ...] = ()
    limits: tuple[Limit, ...] = ()
    backfill: Backfill = field(default_factory=Backfill)
    #: The names that a resource request may use, which follow from the above.
    resource_names: ResourceNames = field(default_factory=ResourceNames)

    @property
    def default_queue(self) -> Queue | None:
        """The queue of the jobs that name none."""
        return next((queue for queue in self.queues if queue.default), None)

    @property
    def oversubscribes(self) -> bool:
        """Whether an inner group keeps the quota that it hands to its children."""
        if self.allow_oversubscription is None:
            return not self.rules.nested_quotas
        return self.allow_oversubscription

    @property
    def preempts_dynamic_slots(self) -> bool:
        """Whether a job may take a partitionable slot's free room and some victims' together."""
        if self.allow_pslot_preemption is None:
            return self.rules.pslot_preemption
        return self.allow_pslot_preemption

    @property
    def projects_claimed_slots(self) -> bool:
        """Whether the pool size constraint sees only some attributes of a claimed slot."""
        return not (self.rules.whole_claimed_ads or self.consider_preemption)

    @property
    def version_followed(self) -> Version | None:
        """The release of HTCondor whose decisions are made, if the rules follow a known one."""
        return None if self.rules.same_in_all_versions else self.pool_version

    def predates(self, change: Version) -> bool:
        """Return whether the rules follow a release from before a change."""
        return self.version_followed is not None and self.version_followed < change

    @property
    def charges_preempted(self) -> bool:
        """Whether a submitter that loses a slot stays charged for it until the next cycle."""
        return self.version_followed is not None and self.version_followed >= CHARGES_PREEMPTED

    @property
    def is_work_conserving(self) -> bool:
        """Whether a cycle leaves no slot free that some job may have."""
        return self.rules.fill_idle

    @property
    def delivers_shares(self) -> bool:
        """Whether credit is kept and paid back."""
        return self.rules.deliver_shares

    @property
    def holds_room(self) -> bool:
        """Whether a cycle may keep free room from a job, for the sake of another."""
        reservations = self.backfill.reservations
        return self.delivers_shares if reservations is None else reservations > 0

    @property
    def matching_expressions(self) -> list[Node]:
        """The expressions that are evaluated against jobs, and so make attributes significant."""
        if self.consider_preemption:
            return self.expressions(Evaluated.IN_MATCH | Evaluated.IN_PREEMPTION)
        return self.expressions(Evaluated.IN_MATCH)

    def expressions(self, where: Evaluated) -> list[Node]:
        """Return the expressions that are set, of those that are evaluated in these places."""
        names = [name for name, place in _EXPRESSIONS.items() if place & where]
        return [node for name in names if (node := getattr(self, name)) is not None]

    def constraints(self) -> dict[str, Node]:
        """Return the expressions that limit what a cycle sees, by field, if they are set."""
        names = [name for name in _EXPRESSIONS if name.endswith("_constraint")]
        return {name: node for name in names if (node := getattr(self, name)) is not None}

    def with_weights_of(self, other: "Policy") -> "Policy":
        """Return this policy with the other's settings for what a claimed slot counts for."""
        names = [each.name for each in fields(self) if each.metadata.get("weighs")]
        return replace(self, **{name: getattr(other, name) for name in names})


_EXPRESSIONS: dict[str, Evaluated] = {
    each.name: each.metadata["evaluated"] for each in fields(Policy) if "evaluated" in each.metadata
}
