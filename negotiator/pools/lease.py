"""What a job holds of a pool's hosts, and the form in which that is stored."""

from typing import Any, NamedTuple, Self

from negotiator.expr import ClassAd
from negotiator.model.jobs import JobId, time_limit
from negotiator.model.portions import Portion


class Share(NamedTuple):
    """What a job holds of one host."""

    host: str
    portion: Portion
    part: int = 0
    #: Tells the host's dynamic slots apart. With 0, the inventory chooses.
    number: int = 0

    @property
    def slot_name(self) -> str:
        """The name of the dynamic slot that holds the share."""
        return f"slot1_{self.number}@{self.host}"


class Lease(NamedTuple):
    """A job's hold on hosts, in plain values: all that must be kept to claim them again."""

    job: JobId
    submitter: str
    start: float
    shares: tuple[Share, ...]
    concurrency_limits: str = ""
    group: str = ""
    negotiating_group: str = ""
    #: The seconds that the job was matched for, with 0 for no limit. With None, its ad tells.
    seconds: float | None = None
    #: The MiB by which its first share has grown, because the job uses more than it asked for.
    excess_memory: int = 0

    def time_limit(self, job: ClassAd) -> float | None:
        """Return the limit that the scheduler believes in, whatever the job's ad says by now."""
        return time_limit(job) if self.seconds is None else self.seconds or None

    def total(self, resource: str) -> float:
        """Return how much of a resource the job holds on all its hosts."""
        return sum([share.portion.amounts.get(resource, 0) for share in self.shares])

    def to_json(self) -> dict[str, Any]:
        """Return the lease in the form in which it is stored."""
        shares = [
            [host, dict(portion.amounts), dict(portion.devices), part, number]
            for host, portion, part, number in self.shares
        ]
        return self._asdict() | {"shares": shares}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Return the lease that `to_json` wrote."""
        shares = tuple(
            Share(
                host, Portion(amounts, {name: tuple(ids) for name, ids in devices.items()}), *rest
            )
            for host, amounts, devices, *rest in fields["shares"]
        )
        return cls(**fields)._replace(job=JobId(*fields["job"]), shares=shares)
