"""Turning the declarations of `pool.yaml` into a policy's hosts, resources, queues and limits.

`pool_schema` has checked each entry by itself. The checks here are of how entries fit together.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from negotiator.config.declarations import Declarations, Step
from negotiator.config.host_ranges import MAX_HOSTS, expand_hosts
from negotiator.config.job_limit_reader import queue_job_limits
from negotiator.config.limit_reader import MAX_NAMES, LimitReader
from negotiator.config.settings import MachineSettings
from negotiator.errors import NegotiatorError
from negotiator.expr.nodes import Literal
from negotiator.policy.policy import Policy
from negotiator.policy.site import Backfill, Host, JobLimits, Queue, Resource, ResourceNames
from negotiator.resreq import Written, request_names

#: Resources that hosts provide. They are declared only to say what a request for them counts for.
HOST_RESOURCES = ("mem", "tmp", "gpus")

#: What every slot's ad says of itself, and so no feature, attribute or resource may be called.
_SLOT_ATTRIBUTES = frozenset(
    """
    name machine mytype targettype state activity start requirements rank cpus memory disk gpus
    totalcpus totalmemory totaldisk totalgpus slotid slottype slotweight partitionableslot
    dynamicslot machineresources remoteuser remoteowner accountinggroup concurrencylimits
    true false undefined error my target is isnt
    """.split()  # noqa: SIM905
)


def read_site(
    declarations: Declarations, base: Policy, machine: MachineSettings | None, warnings: list[str]
) -> Policy:
    """Return `base` with what is declared. A pool that declares no hosts has `machine`."""
    hosts = _hosts(declarations)
    resources = _resources(declarations)
    resource_names = _resource_names(declarations, hosts, resources, None if hosts else machine)
    policy = replace(
        base,
        hosts=hosts,
        resources=resources,
        resource_names=resource_names,
        user_groups=_user_groups(declarations),
        queues=_queues(declarations, resource_names, base.job_limits),
        backfill=Backfill(**declarations.sections.get("backfill", {})),
        # A shared resource is counted as a concurrency limit is.
        concurrency_limits={r.name.lower(): r.total for r in resources if r.total is not None},
    )
    host_names = [host.name for host in hosts] or None
    return replace(policy, limits=LimitReader(declarations, policy, host_names, warnings).limits())


def _hosts(declarations: Declarations) -> tuple[Host, ...]:
    hosts: dict[str, Host] = {}
    for index, entry in enumerate(declarations.sections.get("hosts", [])):
        path = ("hosts", index, "name")
        try:
            names = expand_hosts(entry["name"])
        except NegotiatorError as error:
            raise declarations.error(path, error.cause) from None
        if len(hosts) + len(names) > MAX_HOSTS:
            raise declarations.error(path, f"the pool passes the limit of {MAX_HOSTS:,} hosts")
        gpus = {"GPUs": entry["gpus"]} if entry["gpus"] else {}
        shape = (entry["cpus"], entry["memory"], entry["disk"] * 1024, gpus | entry["resources"])
        features = tuple(dict.fromkeys(entry["features"]))
        for name in names:
            if name.lower() in hosts:
                raise declarations.error(path, f"the host {name} is declared twice")
            hosts[name.lower()] = Host(name, *shape, features, entry["attributes"])
    return tuple(hosts.values())


def _resources(declarations: Declarations) -> tuple[Resource, ...]:
    resources = []
    for name, entry in declarations.sections.get("resources", {}).items():
        of_hosts = name in HOST_RESOURCES
        if of_hosts != (entry["total"] is None):
            cause = "hosts provide it, so it has no total" if of_hosts else "it needs a total"
            raise declarations.error(("resources", name), cause)
        resource = Resource(name, entry["total"], "host" if of_hosts else "job")
        resources.append(replace(resource, per=entry["per"]) if entry["per"] else resource)
    return tuple(resources)


def _resource_names(
    declarations: Declarations,
    hosts: Sequence[Host],
    resources: Sequence[Resource],
    machine: MachineSettings | None,
) -> ResourceNames:
    names = _Names(declarations)
    attributes: dict[str, object] = {
        name: node.value
        for name, node in (machine.attributes if machine else {}).items()
        if isinstance(node, Literal)
    }
    for resource in resources:
        if resource.total is not None:
            names.declare(resource.name, "a shared resource", ("resources", resource.name))
    for index, entry in enumerate(declarations.sections.get("hosts", [])):
        for position, name in enumerate(entry["features"]):
            names.declare(name, "a feature", ("hosts", index, "features", position))
        for name in entry["resources"]:
            names.declare(name, "a host's resource", ("hosts", index, "resources", name))
        for name, value in entry["attributes"].items():
            kind = {str: "text", bool: "a feature"}.get(type(value), "a number")
            names.declare(name, kind, ("hosts", index, "attributes", name))
            attributes[name] = value
    return ResourceNames(
        features=names.of_kind("a feature"),
        attributes=attributes,
        consumables=frozenset(machine.resources) if machine else names.of_kind("a host's resource"),
        shared=names.of_kind("a shared resource"),
        scopes={resource.name: resource.per for resource in resources},
        hosts=frozenset(host.name for host in hosts),
    )


class _Names:
    """Keeps each declared name to one spelling and one meaning, since ads ignore letter case."""

    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self._meanings: dict[str, tuple[str, str]] = {}

    def declare(self, name: str, kind: str, path: Sequence[Step]) -> None:
        """Record what a name is, and raise if it is reserved or was declared otherwise."""
        if name.lower() in _SLOT_ATTRIBUTES:
            raise self._declarations.error(path, f"{name} already has a meaning in a slot's ad")
        spelling, first_kind = self._meanings.setdefault(name.lower(), (name, kind))
        if spelling != name:
            raise self._declarations.error(path, f"{name} is spelt {spelling} elsewhere")
        if first_kind != kind:
            raise self._declarations.error(path, f"{name} is {kind} here, but {first_kind} before")

    def of_kind(self, wanted: str) -> frozenset[str]:
        """Return the names that were declared as this kind."""
        return frozenset(name for name, kind in self._meanings.values() if kind == wanted)


def _user_groups(declarations: Declarations) -> dict[str, frozenset[str]]:
    listed: Mapping[str, list[str]] = declarations.sections.get("user_groups", {})
    # A group may be named after one of its users, as Unix groups often are.
    inner = {group: set(names) & listed.keys() - {group} for group, names in listed.items()}
    try:
        order = list(TopologicalSorter(inner).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        cause = f"groups contain each other: {' -> '.join(circle)}"
        raise declarations.error(("user_groups", circle[0]), cause) from None
    users: dict[str, frozenset[str]] = {}
    count = 0
    for group in order:
        members = [users.get(name, (name,)) for name in listed[group]]
        count += sum(map(len, members))
        if count > MAX_NAMES:
            cause = f"the groups together pass the limit of {MAX_NAMES:,} names"
            raise declarations.error(("user_groups", group), cause)
        users[group] = frozenset().union(*members)
    return {group: users[group] for group in listed}


def _queues(
    declarations: Declarations, resource_names: ResourceNames, pool: JobLimits
) -> tuple[Queue, ...]:
    queues: list[Queue] = []
    for name, entry in declarations.sections.get("queues", {}).items():
        limits = queue_job_limits(declarations, name, pool)
        queue = Queue(name, entry["default"], tuple(entry["features"]), entry["resreq"], limits)
        if queue.default and (other := next((q for q in queues if q.default), None)):
            cause = f"{other.name} is the default queue already"
            raise declarations.error(("queues", name, "default"), cause)
        if resource_names.hosts:
            _require_features(declarations, queue, set(resource_names.features))
        if queue.resreq:
            _check_request(declarations, queue, resource_names)
        queues.append(queue)
    return tuple(queues)


def _require_features(declarations: Declarations, queue: Queue, known: Collection[str]) -> None:
    for index, feature in enumerate(queue.features):
        if feature not in known:
            path = ("queues", queue.name, "features", index)
            raise declarations.unknown(path, f"no host has the feature {feature}", feature, known)


def _check_request(declarations: Declarations, queue: Queue, resource_names: ResourceNames) -> None:
    from negotiator.resreq.request import check_queue

    try:
        check_queue(Written(queue.resreq, "resreq"), request_names(resource_names))
    except NegotiatorError as error:
        raise declarations.error(("queues", queue.name, "resreq"), error.cause) from None


def require_hosts(declarations: Declarations, policy: Policy, names: Iterable[str]) -> None:
    """Raise if a declared limit names a host that is not among `names`."""
    LimitReader(declarations, policy, list(names), []).limits()
