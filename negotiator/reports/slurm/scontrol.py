"""What `scontrol show` prints: records of `Name=value`, a few to a line."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from negotiator.model.ads import string
from negotiator.model.text import printable
from negotiator.reports.slurm.jobs import SlurmJob
from negotiator.reports.slurm.sinfo import Node, Partition
from negotiator.reports.slurm.text import NULL, QOS, VERSION, clock, size, timestamp, tres

#: Its lines.
Record = Sequence[Mapping[str, object]]

_UNLIMITED = "UNLIMITED"


def lines(records: Iterable[Record], *, oneliner: bool) -> Iterator[str]:
    """Yield each record as a paragraph, or as one line."""
    for record in records:
        texts = [" ".join(f"{name}={value}" for name, value in line.items()) for line in record]
        first, *rest = map(printable, filter(None, texts))
        yield from (
            [" ".join([first, *rest])] if oneliner else [first, *map("   ".__add__, rest), ""]
        )


def job_record(job: SlurmJob) -> Record:
    """Return the record of a job, whose ad must be whole."""
    array = {"ArrayJobId": job.cluster, "ArrayTaskId": job.indexes} if job.in_array else {}
    limit = clock(job.limit) if job.limit else _UNLIMITED
    remarks = {
        "Comment": string(job.ad, "comment"),
        "SystemComment": string(job.ad, "holdreason") or string(job.ad, "exitreason"),
        "TresPerNode": job.gres,
    }
    return [
        {"JobId": job.raw_id, **array, "JobName": job.name},
        {"UserId": job.user, "Account": job.account or NULL, "QOS": QOS},
        {"Priority": job.whole("jobprio"), "Nice": -job.whole("jobprio")},
        {"JobState": job.state.name, "Reason": job.reason, "Dependency": job.dependency or NULL},
        {
            "Requeue": int(job.is_batch and job.ad.flag("rerunnable", True)),
            "Restarts": job.restarts,
            "BatchFlag": int(job.is_batch),
            "ExitCode": job.exit_code,
        },
        {"RunTime": clock(job.elapsed), "TimeLimit": limit},
        {"SubmitTime": timestamp(job.submitted)},
        {"StartTime": timestamp(job.expected_start), "EndTime": timestamp(job.expected_end)},
        {"Partition": job.partition},
        {"NodeList": job.node or NULL},
        {"BatchHost": job.node} if job.node else {},
        {"NumNodes": 1, "NumCPUs": job.cpus},
        {"TRES": job.tres()},
        {"MinCPUsNode": job.whole("requestcpus"), "MinMemoryNode": job.memory()},
        {"Command": job.command or NULL},
        {"WorkDir": string(job.ad, "iwd")},
        *({f"Std{name}": job.file(name.lower())} for name in ("Err", "In", "Out") if job.is_batch),
        *({name: remark} for name, remark in remarks.items() if remark),
    ]


def node_record(node: Node, partitions: Iterable[Partition]) -> Record:
    """Return the record of a node."""
    offered, held = (
        tres({"cpu": of("cpus"), "mem": size(of("memory"), "M"), "gres/gpu": of("gpus")})
        for of in (node.total, node.allocated)
    )
    busy = node.allocated("cpus")
    state = f"{'MIXED' if busy else 'IDLE'}+DRAIN" if node.reason else node.state.upper()
    return [
        {"NodeName": node.name},
        {"CPUAlloc": busy, "CPUEfctv": node.total("cpus"), "CPUTot": node.total("cpus")},
        {"AvailableFeatures": ",".join(node.features) or NULL},
        {"Gres": node.gres},
        {"NodeHostName": node.name, "Version": VERSION},
        {"RealMemory": node.total("memory"), "AllocMem": node.allocated("memory")},
        {"State": state, "TmpDisk": node.total("disk") // 1024},
        {"Partitions": ",".join(each.name for each in partitions if node in each.nodes)},
        {"CfgTRES": offered},
        {"AllocTRES": held},
        {"Reason": node.reason} if node.reason else {},
    ]


def partition_record(partition: Partition) -> Record:
    """Return the record of a partition."""
    name, is_default, most, default, nodes = partition
    cpus, memory, gpus = (
        sum(node.total(it) for node in nodes) for it in ("cpus", "memory", "gpus")
    )
    total = {"cpu": cpus, "mem": size(memory, "M"), "node": len(nodes), "gres/gpu": gpus}
    return [
        {"PartitionName": name},
        {"Default": "YES" if is_default else "NO"},
        {"DefaultTime": clock(default) if default else "NONE"},
        {"MaxNodes": 1, "MaxTime": clock(most) if most else _UNLIMITED},
        {"Nodes": ",".join(node.name for node in nodes) or NULL},
        {"State": "UP", "TotalCPUs": cpus, "TotalNodes": len(nodes)},
        {"TRES": tres(total)},
    ]
