"""What the negotiator ad, the reports and the next cycle will be told of a cycle's course."""

from dataclasses import dataclass, field

from negotiator.groups.tree import Group
from negotiator.matchmaker.outcome import Skip
from negotiator.matchmaker.submitters import SubmitterState


@dataclass(slots=True)
class CycleStats:
    rounds: int = 0
    pies: int = 0
    pie_spins: int = 0
    jobs_considered: int = 0
    rejections: int = 0

    #: By name, the first submitter to have a turn, and the schedds of all that had one.
    active: dict[str, SubmitterState] = field(default_factory=dict)
    schedds: set[str] = field(default_factory=set)
    #: Each submitter's fraction of its first pie, and that fraction in weight.
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)
    #: Who was stopped by a share or a quota. A name stays, even if it later gets all it wants.
    at_share: set[str] = field(default_factory=set)
    at_quota: set[Group] = field(default_factory=set)

    #: Each group's allocation and sort key in the first round, and its latest limit.
    allocations: dict[Group, float] = field(default_factory=dict)
    sort_keys: dict[Group, float] = field(default_factory=dict)
    limits: dict[Group, float] = field(default_factory=dict)
    #: None once a group has been negotiated, and until then the first reason to skip it.
    skips: dict[Group, Skip | None] = field(default_factory=dict)
    #: The groups that have had their turn at the remainders, or want none.
    served: set[Group] = field(default_factory=set)

    def note_turn(self, submitter: SubmitterState) -> None:
        self.active.setdefault(submitter.name, submitter)
        self.schedds.add(submitter.origin.schedd)
