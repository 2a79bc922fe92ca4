"""What a cycle decided, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import NamedTuple, Protocol

from negotiator.accountant.ledger import Ledger
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.portions import Portion
from negotiator.model.slots import Slot
from negotiator.model.tally import Tally
from negotiator.policy.version import Version


class Phase(IntEnum):
    """The phases of HTCondor's statistics that fall inside a cycle. Phase 1 is reading the ads."""

    ACCOUNTING = 2
    SORTING = 3
    MATCHING = 4


class Preemption(StrEnum):
    """The ground on which a job displaces another."""

    RANK = "rank"
    PRIORITY = "priority"


class Eviction(NamedTuple):
    """The loss of one slot to a preemption."""

    occupant: str
    weight: float
    reason: Preemption


class Grant(NamedTuple):
    """A slot, or a portion of one, given to a job."""

    #: As it stood just before this grant, with the attributes that the cycle adds to it.
    slot: Slot
    cost: float
    #: What the job takes, if the slot is partitionable and the cycle carves it.
    portion: Portion | None = None
    #: On what ground it displaces its victims, if it has any.
    preemption: Preemption | None = None
    #: For a job of several parts, which of them this serves.
    part: int = 0
    #: The claimed slots that it takes. That is `slot` itself, or else some dynamic slots, whose
    #: resources are back in the partitionable `slot`.
    victims: tuple[Slot, ...] = ()
    #: One for each victim.
    evictions: tuple[Eviction, ...] = ()


class Match(NamedTuple):
    """A job that starts, with what it is given."""

    job: JobId
    request: Request
    submitter: Submitter
    grants: tuple[Grant, ...]
    #: The group that is charged, and the one in whose pie the match was won.
    group: str
    negotiating_group: str
    #: The job's concurrency limits, in lower case.
    concurrency_limits: str = ""
    #: The seconds that the cycle took the job's limit to be, and that a pool must enforce.
    time_limit: float | None = None

    @property
    def cost(self) -> float:
        """The weight that the job is charged."""
        grants = self.grants
        return grants[0].cost if len(grants) == 1 else sum([grant.cost for grant in grants])


class Obstacle(StrEnum):
    """The kinds of thing that keep a job idle."""

    JOB_REQUIREMENTS = "job_requirements"
    SLOT_REQUIREMENTS = "slot_requirements"
    POOL_FULL = "pool_full"
    GROUP_QUOTA = "group_quota"
    FAIR_SHARE = "fair_share"
    CEILING = "ceiling"
    CONCURRENCY_LIMIT = "concurrency_limit"
    LIMIT = "limit"
    PLACEMENT = "placement"
    RESERVATION = "reservation"
    BUDGET = "budget"
    DRAIN = "drain"
    HELD = "held"


class Reason(NamedTuple):
    """One thing that stands in a job's way, in words and in numbers."""

    kind: Obstacle
    message: str
    #: The group, submitter or limit concerned.
    name: str | None = None
    used: float | None = None
    wanted: float | None = None
    allowed: float | None = None
    #: Whether waiting cannot help: the job, the pool or the policy must change.
    lasting: bool = False


class Reservation(NamedTuple):
    """A reservation for a job that lacks only hosts."""

    job: JobId
    submitter: Submitter
    #: None if it waits for jobs that have no time limit.
    start: float | None
    #: By host.
    cores: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Refusal:
    """The jobs of one request that stayed idle, with everything that stands in their way."""

    submitter: Submitter
    request: Request
    jobs: Sequence[JobId]
    reasons: tuple[Reason, ...]


class Skip(StrEnum):
    """Why a group had no turn."""

    ZERO_ALLOCATION = "zero_allocation"
    AT_QUOTA = "at_quota"
    NO_SUBMITTERS = "no_submitters"


@dataclass(frozen=True, slots=True)
class GroupFigures:
    """What a cycle did for a group. All but `subtree_quota` leave out its subgroups."""

    name: str
    parent: str | None
    own_quota: float
    subtree_quota: float
    #: The weight of idle and running jobs.
    demand: float
    #: In the first round.
    allocation: float
    #: Before the cycle's matches.
    usage: float
    matches: Tally
    #: The first reason to pass the group over, unless it was negotiated at some point.
    skipped: Skip | None
    sort_key: float


@dataclass(frozen=True, slots=True)
class SubmitterFigures:
    """What a cycle did for a submitter, over all its schedds."""

    name: str
    group: str
    effective_priority: float
    #: Both before the cycle's matches.
    idle_jobs: int
    usage: float
    #: The submitter's fraction of its first pie, and that fraction in weight; 0 if it had no turn.
    share: float
    limit: float
    matches: Tally


@dataclass(frozen=True, slots=True)
class Statistics:
    """The counts behind the `LastNegotiationCycle` attributes of the negotiator ad."""

    total_slots: int
    trimmed_slots: int
    candidate_slots: int
    rounds: int
    active_submitters: int
    schedds: int
    idle_jobs: int
    jobs_considered: int
    rejections: int
    pies: int
    pie_spins: int


class LazyFigures(Protocol):
    """Works out, from a finished cycle, the fields of `Outcome` that only some callers want."""

    def preemptions(self) -> Mapping[str, Tally]:
        """Return what each holder of a claim loses."""

    def groups(self) -> Mapping[str, GroupFigures]:
        """Return the figures of each group."""

    def submitters(self) -> Mapping[str, SubmitterFigures]:
        """Return the figures of each submitter."""

    def statistics(self) -> Statistics:
        """Return the counts for the negotiator ad."""

    def warnings(self) -> Sequence[str]:
        """Return what was amiss in the cycle's input."""

    def claims_to_retire(self) -> Sequence[Slot]:
        """Return the claimed slots that should start no further job."""


class Explanations(Protocol):
    """Works out why jobs stayed idle. `explain/idle.py` has the one implementation."""

    def refusals(self) -> Sequence[Refusal]:
        """Return why each request that has idle jobs does."""

    def rejections(self) -> Sequence[Refusal]:
        """Return the same in less depth."""

    def in_detail(self, request: Request) -> tuple[Reason, ...]:
        """Return why one request has idle jobs, in full."""

    @property
    def reservations(self) -> Sequence[Reservation]:
        """The reservations that the cycle ends with."""


class Decision(NamedTuple):
    """The part of an `Outcome` that a pool and the next cycle need."""

    now: float
    matches: Sequence[Match]
    ledger: Ledger


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that one cycle decided. Some of it is worked out on first use, and none of it changes."""

    #: The name of the set of rules.
    rules: str
    #: The version of HTCondor that they followed, if they follow one and it is known.
    version: Version | None
    now: float
    #: The total weight of the slots, which the quotas divide.
    pool_size: float
    matches: Sequence[Match]
    #: Sorted names: who was stopped by a share, and which groups with idle jobs by their quota.
    submitters_share_limit: Sequence[str]
    groups_quota_limit: Sequence[str]
    #: The ledger for the next cycle.
    ledger: Ledger
    _figures: LazyFigures = field(repr=False)
    _explanations: Explanations = field(repr=False)

    @cached_property
    def preemptions(self) -> Mapping[str, Tally]:
        """Every holder of a claim, with the slots that it loses."""
        return self._figures.preemptions()

    @cached_property
    def groups(self) -> Mapping[str, GroupFigures]:
        """The groups by name, parents before their children. Empty if none is declared."""
        return self._figures.groups()

    @cached_property
    def submitters(self) -> Mapping[str, SubmitterFigures]:
        """The submitters with idle or running jobs, by name."""
        return self._figures.submitters()

    @cached_property
    def statistics(self) -> Statistics:
        """The counts for the negotiator ad."""
        return self._figures.statistics()

    @cached_property
    def warnings(self) -> Sequence[str]:
        """Slots and jobs that were set aside or put off, and limits that nothing sets."""
        return self._figures.warnings()

    @cached_property
    def claims_to_retire(self) -> Sequence[Slot]:
        """The claimed slots that should start no further job, so that a share can be delivered."""
        return self._figures.claims_to_retire()

    @cached_property
    def refusals(self) -> Sequence[Refusal]:
        """Why each request that still has idle jobs does. Worked out on first use."""
        return self._explanations.refusals()

    def rejections(self) -> Sequence[Refusal]:
        """Return the refusals without asking whether a slot that is taken would have served."""
        return self._explanations.rejections()

    @property
    def reservations(self) -> Sequence[Reservation]:
        """The jobs for which hosts are kept."""
        return self._explanations.reservations

    def why(self, request: Request) -> tuple[Reason, ...]:
        """Return the reasons of one refusal, with its requirements taken clause by clause."""
        return self._explanations.in_detail(request)

    @property
    def total(self) -> Tally:
        """The number and weight of the matches."""
        return Tally(len(self.matches), sum(match.cost for match in self.matches))
