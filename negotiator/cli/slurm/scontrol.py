"""`scontrol`: show jobs, nodes and partitions; hold, release, requeue and update."""

import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping

from negotiator.cli.slurm import filters
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import NOT_NEEDED, Usage, refuse_more, show, split
from negotiator.errors import NegotiatorError
from negotiator.reports.slurm import scontrol
from negotiator.reports.slurm.jobs import pending_together
from negotiator.reports.slurm.sinfo import partitions_of
from negotiator.reports.slurm.text import CLUSTER, VERSION
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION

USAGE = Usage(
    "scontrol [OPTIONS] COMMAND",
    {
        "-o --oneliner": "Print each record as one line.",
        "-h --help": NOT_NEEDED,
        "-M --clusters=NAMES": NOT_NEEDED,
        "-a -d -Q --all --details --local --quiet": NOT_NEEDED,
    },
    (
        "show job|node|partition [NAME]",
        "show hostnames|hostlist [HOSTS]",
        "show config",
        "hold|release|requeue|requeuehold JOBS",
        "update JobId=JOB [TimeLimit=[+]TIME] [NumCPUs=N] [MinMemoryNode=MB] [Gres=gpu:N] [Nice=N]",
        "update NodeName=HOST State=DRAIN Reason=TEXT",
        "update NodeName=HOST State=RESUME",
        "ping",
    ),
)
_SETTINGS = {
    "ClusterName": CLUSTER,
    "MaxArraySize": MAX_JOBS_PER_SUBMISSION,
    "MinJobAge": f"{filters.MIN_JOB_AGE} sec",
    "MpiDefault": "pmi2",
    "SLURM_VERSION": VERSION,
}


def run(words: list[str], pool: Pool) -> None:
    """Carry out one command."""
    given, rest = USAGE.read(words)
    if not rest:
        raise NegotiatorError("give a command; `scontrol --help` lists them")
    verb, *arguments = rest
    match verb.lower():
        case "show" if arguments:
            show(_shown(pool, arguments, oneliner="oneliner" in given))
        case "ping":
            pool.caller()
            show([f"Slurmctld(primary) at {socket.gethostname()} is UP"])
        case "hold" | "uhold" | "release" | "requeue" | "requeuehold" | "update" as action:
            from negotiator.cli.slurm.changes import change

            change(pool, action, arguments)
        case _:
            raise NegotiatorError(f"{verb}: this command is not supported")


def _shown(pool: Pool, words: list[str], *, oneliner: bool) -> Iterable[str]:
    typed, _, name = words[0].partition("=")
    names = [name] * bool(name) + words[1:]
    refuse_more(names[1:])
    entity, name = typed.lower().removesuffix("id").removesuffix("name"), "".join(names)
    if entity in ("host", "hostnames", "hostlist"):
        hosts = filters.host_names(split(name or _own_nodes()))
        return [",".join(hosts)] if entity == "hostlist" else hosts
    if entity == "config":
        settings = (f"{setting:23} = {value}" for setting, value in _SETTINGS.items())
        return [f"Configuration data as of {time.strftime('%Y-%m-%dT%H:%M:%S')}", *settings]
    for kind, records_of in _RECORDS.items():
        if len(entity) >= len("job") and f"{kind}s".startswith(entity):
            lines = list(scontrol.lines(records_of(pool, name), oneliner=oneliner))
            if name and not lines:
                lack = f"{kind.capitalize()} {name} not found"
                raise NegotiatorError(filters.INVALID_JOB if kind == "job" else lack)
            return lines or [f"No {kind}s in the system"]
    raise NegotiatorError(f"show {typed}: this command is not supported")


def _own_nodes() -> str:
    if "SLURM_JOB_NODELIST" not in os.environ:
        raise NegotiatorError("host list is empty")
    return os.environ["SLURM_JOB_NODELIST"]


def _jobs(pool: Pool, name: str) -> Iterable[scontrol.Record]:
    since = 0 if name else time.time() - filters.MIN_JOB_AGE
    jobs = pool.jobs(filters.read_jobs(split(name)), since, whole=True)
    return map(scontrol.job_record, pending_together(pool.explained(jobs)))


def _nodes(pool: Pool, name: str) -> Iterable[scontrol.Record]:
    nodes, names = pool.nodes(), filters.host_names(split(name))
    partitions = partitions_of(nodes, pool.policy)
    return (scontrol.node_record(it, partitions) for it in nodes if it.name in names or not name)


def _partitions(pool: Pool, name: str) -> Iterable[scontrol.Record]:
    partitions = partitions_of(pool.nodes(), pool.policy)
    return (scontrol.partition_record(each) for each in partitions if name in ("", each.name))


_RECORDS: Mapping[str, Callable[[Pool, str], Iterable[scontrol.Record]]] = {
    "job": _jobs,
    "node": _nodes,
    "partition": _partitions,
}
