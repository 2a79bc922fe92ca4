"""The part of a pool's policy that a job's ad is made with: its queues, hosts and resources.

A client that is sent just this need not rebuild the whole configuration.
"""

from collections.abc import Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from negotiator.policy.site import JobLimit, JobLimits, Queue, ResourceNames

if TYPE_CHECKING:
    from negotiator.policy.policy import Policy

_SETS_OF_NAMES = ("features", "consumables", "shared", "hosts")


class Site(NamedTuple):
    """What a pool declares that a job may name."""

    queues: tuple[Queue, ...] = ()
    default_queue: Queue | None = None
    hosts: tuple[str, ...] = ()
    resource_names: ResourceNames = ResourceNames()

    @classmethod
    def of(cls, policy: "Policy") -> Self:
        """Return what a policy declares."""
        hosts = tuple(host.name for host in policy.hosts)
        return cls(policy.queues, policy.default_queue, hosts, policy.resource_names)

    def to_json(self) -> dict[str, Any]:
        """Return what `from_json` needs."""
        names = self.resource_names
        # A sample tells only whether an attribute is a flag, a text or a number.
        samples = {n: it if isinstance(it, bool | str) else 0 for n, it in names.attributes.items()}
        return {
            "queues": list(map(astuple, self.queues)),
            "default_queue": self.default_queue and astuple(self.default_queue),
            "hosts": self.hosts,
            "attributes": samples,
            "scopes": dict(names.scopes),
            "names": {kind: list(getattr(names, kind)) for kind in _SETS_OF_NAMES},
        }

    @classmethod
    def from_json(cls, sent: Mapping[str, Any]) -> Self:
        """Rebuild a site from what `to_json` returned."""
        sets = {kind: frozenset(names) for kind, names in sent["names"].items()}
        return cls(
            tuple(_queue(*fields) for fields in sent["queues"]),
            sent["default_queue"] and _queue(*sent["default_queue"]),
            tuple(sent["hosts"]),
            ResourceNames(attributes=sent["attributes"], scopes=sent["scopes"], **sets),
        )


def _queue(name: str, default: bool, features: list[str], resreq: str, limits: list[Any]) -> Queue:
    return Queue(name, default, tuple(features), resreq, JobLimits(*map(JobLimit._make, limits)))
