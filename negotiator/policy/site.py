"""What only `pool.yaml` can declare: hosts, shared resources, queues, limits and backfill."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

AttributeValue = bool | int | float | str

#: For a host that does not say how much it has: enough that no request is refused for it.
UNSTATED_MIB = 2**30


@dataclass(frozen=True, slots=True)
class Host:
    """One partitionable slot. A range such as `node[001-337]` has become one `Host` each."""

    name: str
    cpus: int
    #: MiB.
    memory: int
    #: KiB, as slot ads give it.
    disk: int
    #: The host's own consumable resources, such as `GPUs`, by name as declared.
    resources: Mapping[str, int] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    attributes: Mapping[str, AttributeValue] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Resource:
    """Something consumable that the whole pool shares, such as licences."""

    name: str
    #: None for `mem`, `tmp` and `gpus`, which hosts provide and are declared only for `per`.
    total: float | None
    #: What a requested amount is counted for, unless the request says otherwise.
    per: Literal["job", "host", "slot"] = "job"


class JobLimit(NamedTuple):
    """What a job that does not say gets of time or memory, and the most that one may ask for."""

    default: int | None = None
    most: int | None = None


class JobLimits(NamedTuple):
    """The limits on each job of a pool or a queue, in seconds and in MiB."""

    time: JobLimit = JobLimit()
    memory: JobLimit = JobLimit()


@dataclass(frozen=True, slots=True)
class Queue:
    """A named queue, and what it adds to the request of each of its jobs."""

    name: str
    #: Whether jobs that name no queue come here. At most one queue is the default.
    default: bool = False
    #: What every host of every part of a job must have.
    features: tuple[str, ...] = ()
    #: An LSF request string that is merged with each job's own.
    resreq: str = ""
    #: Its own, and otherwise the pool's.
    job_limits: JobLimits = field(default_factory=JobLimits)


@dataclass(frozen=True, slots=True)
class Consumers:
    """The users, queues, projects or hosts that a limit covers. Groups and ranges are expanded."""

    #: None for everyone.
    names: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()
    #: Whether each has a counter of its own (`per_user`), or all share one (`users`).
    each: bool = False
    #: The list as it was written, for reports. Empty if the limit does not mention this kind.
    written: tuple[str, ...] = ()

    def covers(self, name: str | None) -> bool:
        """Whether `name` is covered. None, a job with no queue or project, is part of everyone."""
        return name not in self.excluded and (self.names is None or name in self.names)


@dataclass(frozen=True, slots=True)
class Limit:
    """Caps on what some users, queues or projects may hold on some hosts."""

    name: str
    #: By `slots`, `jobs`, `memory` (MiB), `gpus` or a declared resource, in lower case.
    caps: Mapping[str, float]
    users: Consumers = Consumers()
    queues: Consumers = Consumers()
    projects: Consumers = Consumers()
    hosts: Consumers = Consumers()
    #: A quota or ceiling by resource is a limit too, on the group or submitter of that `name`.
    kind: Literal["limit", "group_quota", "ceiling"] = "limit"


@dataclass(frozen=True, slots=True)
class Backfill:
    """The settings of backfill."""

    #: How many blocked jobs get a reservation in a cycle. With None, room is held for as many
    #: as the shares call for, if the rules deliver shares. With 0 none is.
    reservations: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ResourceNames:
    """What the pool declares that a resource request may name."""

    features: Iterable[str] = ()
    #: A sample of each attribute that some host has, which gives its kind.
    attributes: Mapping[str, object] = field(default_factory=dict)
    #: Hosts' own resources, such as `GPUs`.
    consumables: Iterable[str] = ()
    #: The resources that the whole pool shares.
    shared: Iterable[str] = ()
    #: `job`, `host` or `slot`, by resource.
    scopes: Mapping[str, str] = field(default_factory=dict)
    #: Empty if the hosts are not known.
    hosts: frozenset[str] = frozenset()
