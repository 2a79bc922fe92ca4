"""A pool's hosts and queues as Slurm's nodes and partitions, and what `sinfo` prints of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.jobs import NO_QUEUE
from negotiator.policy.policy import Policy
from negotiator.policy.site import Queue
from negotiator.reports.slurm.layouts import Column, Field
from negotiator.reports.slurm.text import CLUSTER, NULL, short_clock

DEFAULT_FORMAT = "%#P %.5a %.10l %.6D %.6t %N"
SUMMARY_FORMAT = "%#P %.5a %.10l %.16F %N"
LONG_FORMAT = "%#P %.5a %.10l %.6D %.11T %N"
NODE_FORMAT = "%#N %.6D %#P %6t"
LONG_NODE_FORMAT = "%#N %.6D %#P %.11T %.4c %.6m %.8d %.8f %20E"
REASONS_FORMAT = "%20E %N"

#: The short names of the states that a node can have.
STATES = {"idle": "idle", "mixed": "mix", "allocated": "alloc", "draining": "drng"}
STATES["drained"] = "drain"


class Node(NamedTuple):
    """A host, as the ads of its slots."""

    name: str
    slots: Sequence[ClassAd]
    features: Sequence[str]

    def total(self, resource: str) -> int:
        """Return how much of a resource it offers."""
        return int(number(self.slots[0], f"total{resource}"))

    def gpus_that_satisfy(self, condition: Attribute) -> int:
        """Return how many of its GPUs, free or not, have properties that satisfy a condition."""
        prefix, evaluator = f"{attr.GPUS}_", Evaluator.brief()
        listed = (
            it.value(key) for it in self.slots for key in it.attributes if key.startswith(prefix)
        )
        gpus = {gpu.string("id"): gpu for gpu in listed if isinstance(gpu, ClassAd)}
        return sum(is_true(evaluator.evaluate(condition.node, gpu)) for gpu in gpus.values())

    def allocated(self, resource: str) -> int:
        """Return how much of a resource its jobs hold."""
        claimed = (slot for slot in self.slots if string(slot, "state") == "Claimed")
        return int(sum(number(slot, resource) for slot in claimed))

    @property
    def reason(self) -> str:
        """Why it takes no jobs, if it does not."""
        draining = [slot for slot in self.slots if slot.flag("draining")]
        return (string(draining[0], "drainreason") or "drained") if draining else ""

    @property
    def state(self) -> str:
        """One of `STATES`."""
        busy = self.allocated("cpus")
        if self.reason:
            return "draining" if busy else "drained"
        return "allocated" if busy >= self.total("cpus") else "mixed" if busy else "idle"

    @property
    def gres(self) -> str:
        """Its GPUs, as in `gpu:8`."""
        return f"gpu:{gpus}" if (gpus := self.total("gpus")) else NULL


class Partition(NamedTuple):
    """A queue, with all or some of the nodes that its jobs may use."""

    name: str
    is_default: bool
    #: Seconds, or None for no limit.
    max_time: float | None
    default_time: float | None
    nodes: Sequence[Node]


def nodes_of(slots: Iterable[ClassAd], policy: Policy) -> list[Node]:
    """Return the hosts that these slots are on."""
    by_host = defaultdict(list)
    for slot in slots:
        by_host[string(slot, "machine")].append(slot)
    features = {host.name: host.features for host in policy.hosts}
    return [
        Node(host.partition(".")[0], ads, features.get(host, ()))
        for host, ads in sorted(by_host.items())
    ]


def partitions_of(nodes: Sequence[Node], policy: Policy) -> list[Partition]:
    """Return a partition for each queue, and one for the jobs in none if there can be any."""
    unnamed = [] if policy.default_queue else [Queue(NO_QUEUE, True, job_limits=policy.job_limits)]
    return [
        Partition(
            queue.name,
            queue.default,
            queue.job_limits.time.most,
            queue.job_limits.time.default,
            [node for node in nodes if all(map(node.slots[0].flag, queue.features))],
        )
        for queue in (*unnamed, *policy.queues)
    ]


def _counts(total: int, allocated: int, other: int) -> str:
    return f"{allocated}/{total - allocated - other}/{other}/{total}"


def _cpu_states(row: Partition) -> str:
    closed = [node for node in row.nodes if node.reason]
    return _counts(
        sum(node.total("cpus") for node in row.nodes),
        sum(node.allocated("cpus") for node in row.nodes),
        sum(node.total("cpus") - node.allocated("cpus") for node in closed),
    )


def _node_states(row: Partition) -> str:
    busy = sum(node.allocated("cpus") > 0 for node in row.nodes)
    return _counts(len(row.nodes), busy, sum(node.state == "drained" for node in row.nodes))


def _time(seconds: float | None, otherwise: str) -> str:
    return short_clock(seconds) if seconds else otherwise


def _of_node(
    letter: str, name: str, heading: str, value: Callable[[Node], object]
) -> Field[Partition]:
    return Field(letter, name, heading, lambda row: value(row.nodes[0]))


#: Nodes share a line only if they agree in those of these that it has.
_NODE_FIELDS = (
    _of_node("t", "StateCompact", "STATE", lambda node: STATES[node.state]),
    _of_node("T", "StateLong", "STATE", lambda node: node.state),
    _of_node("E", "Reason", "REASON", lambda node: node.reason or "none"),
    _of_node("n", "NodeHost", "HOSTNAMES", lambda node: node.name),
    _of_node("c", "CPUs", "CPUS", lambda node: node.total("cpus")),
    _of_node("m", "Memory", "MEMORY", lambda node: node.total("memory")),
    _of_node("", "AllocMem", "ALLOCMEM", lambda node: node.allocated("memory")),
    _of_node("d", "Disk", "TMP_DISK", lambda node: node.total("disk") // 1024),
    _of_node("G", "Gres", "GRES", lambda node: node.gres),
    _of_node("", "GresUsed", "GRES_USED", lambda node: f"gpu:{node.allocated('gpus')}"),
    _of_node("f", "Features", "AVAIL_FEATURES", lambda node: ",".join(node.features) or NULL),
    _of_node("b", "features_act", "ACTIVE_FEATURES", lambda node: ",".join(node.features) or NULL),
)
FIELDS: Sequence[Field[Partition]] = (
    Field("P", "Partition", "PARTITION", lambda row: row.name + "*" * row.is_default),
    Field("R", "PartitionName", "PARTITION", lambda row: row.name),
    Field("a", "Available", "AVAIL", lambda row: "up"),
    Field("l", "Time", "TIMELIMIT", lambda row: _time(row.max_time, "infinite")),
    Field("L", "DefaultTime", "DEFAULTTIME", lambda row: _time(row.default_time, "n/a")),
    Field("V", "Cluster", "CLUSTER", lambda row: CLUSTER),
    Field("D", "Nodes", "NODES", lambda row: len(row.nodes)),
    Field("N", "NodeList", "NODELIST", lambda row: ",".join(node.name for node in row.nodes)),
    Field("C", "CPUsState", "CPUS(A/I/O/T)", _cpu_states),
    Field("F", "NodeAIOT", "NODES(A/I/O/T)", _node_states),
    Field("A", "NodeAI", "NODES(A/I)", lambda row: _node_states(row).rsplit("/", 2)[0]),
    *_NODE_FIELDS,
)


def rows(
    partitions: Sequence[Partition], columns: Sequence[Column[Partition]], *, by_node: bool
) -> Iterator[Partition]:
    """Yield a row for each set of a partition's nodes that the columns do not tell apart.

    If no column names the partition, a node is in one row only.
    """
    shown = [column.field for column in columns]
    if not by_node and not any(field.heading == "PARTITION" for field in shown):
        every = {node.name: node for partition in partitions for node in partition.nodes}
        partitions = [each._replace(nodes=list(every.values())) for each in partitions[:1]]
    for partition in partitions:
        alike = defaultdict(list)
        for node in partition.nodes:
            alone = partition._replace(nodes=[node])
            values = (field.value(alone) for field in shown if field in _NODE_FIELDS)
            alike[by_node and node.name, *values].append(node)
        yield from (partition._replace(nodes=nodes) for nodes in alike.values())
