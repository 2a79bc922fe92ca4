"""The variables that tell a job which job it is, in our words and in its own scheduler's.

These are the ones that are known only when it starts. What it asked for is in its `Environment`.
"""

import socket
from collections.abc import Callable, Sequence
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.model.jobs import NO_QUEUE, JobId
from negotiator.submit.arguments import ARRAY_INDEX, SCRIPT_DIALECT, declared_environment
from negotiator.submit.job_ids import PBS_SERVER, task_number

#: By names between blanks. A variable whose value is None is not set.
_Variables = dict[str, object]


class _Facts(NamedTuple):
    """What is known of a job that starts."""

    ad: ClassAd
    id: JobId
    #: None unless it is a task of an array.
    task: int | None
    name: str | None
    folder: str | None
    queue: str | None
    cpus: int
    gpus: Sequence[str]
    host: str


def environment_of(job: ClassAd, cpus: int = 0, gpus: Sequence[str] = ()) -> dict[str, str]:
    """Return the job's variables, with those that tell it which job it is and what it has."""
    number = JobId(*(int(job.number(name) or 0) for name in ("clusterid", "procid")))
    index = job.number(ARRAY_INDEX)
    variables: _Variables = {
        "NEGOTIATOR_JOB_ID": number,
        "NEGOTIATOR_JOB_INDEX": number.proc if index is None else int(index),
    }
    if of_dialect := _DIALECTS.get(job.string(SCRIPT_DIALECT) or ""):
        facts = _Facts(
            ad=job,
            id=number,
            task=None if index is None else int(index),
            name=job.string("jobbatchname"),
            folder=job.string("submitdir") or job.string("iwd"),
            queue=job.string("queue"),
            cpus=cpus or int(job.number("requestcpus") or 1),
            gpus=gpus,
            host=socket.gethostname().partition(".")[0],
        )
        variables |= of_dialect(facts)
    return declared_environment(job) | {
        name: str(value)
        for names, value in variables.items()
        if value is not None
        for name in names.split()
    }


def _slurm(job: _Facts) -> _Variables:
    in_array = job.task is not None
    start, limit = job.ad.number("jobcurrentstartdate"), job.ad.number("allowedexecuteduration")
    return {
        "SLURM_JOB_ID SLURM_JOBID": task_number(job.id) if in_array else job.id.cluster,
        "SLURM_ARRAY_JOB_ID": job.id.cluster if in_array else None,
        "SLURM_ARRAY_TASK_ID": job.task,
        "SLURM_JOB_NAME": job.name or "sbatch",
        "SLURM_JOB_USER": job.ad.string("owner"),
        "SLURM_JOB_ACCOUNT": job.ad.string("acctgroup"),
        "SLURM_JOB_PARTITION": job.queue or NO_QUEUE,
        "SLURM_CLUSTER_NAME": "negotiator",
        "SLURM_SUBMIT_DIR": job.folder,
        "SLURM_JOB_NODELIST SLURM_NODELIST SLURMD_NODENAME SLURM_SUBMIT_HOST": job.host,
        "SLURM_JOB_NUM_NODES SLURM_NNODES": 1,
        "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_GTIDS": 0,
        "SLURM_CPUS_ON_NODE SLURM_JOB_CPUS_PER_NODE": job.cpus,
        "SLURM_GPUS_ON_NODE": len(job.gpus) or None,
        "SLURM_JOB_GPUS": ",".join(job.gpus) or None,
        "SLURM_JOB_START_TIME": start,
        "SLURM_JOB_END_TIME": start and limit and start + limit,
        "SLURM_RESTART_COUNT": job.ad.number("numjobstarts", 1) - 1 if _restarted(job) else None,
    }


def _lsf(job: _Facts) -> _Variables:
    name = job.name or "bsub"
    return {
        "LSB_JOBID": job.id.cluster,
        "LSB_JOBINDEX": job.task or 0,
        "LSB_BATCH_JID": _indexed(job.id.cluster, job.task),
        "LSB_JOBNAME": _indexed(name, job.task),
        "LSB_QUEUE": job.queue or NO_QUEUE,
        "LSB_PROJECT_NAME": job.ad.string("projectname"),
        "LS_SUBCWD": job.folder,
        "LS_EXECCWD": job.ad.string("iwd"),
        "LSB_SUB_HOST": job.host,
        "LSB_DJOB_NUMPROC LSB_MAX_NUM_PROCESSORS": job.cpus,
        "LSB_OUTPUTFILE": job.ad.string("out"),
        "LSB_ERRORFILE": job.ad.string("err"),
        "LSB_RESTART": "Y" if _restarted(job) else None,
    }


def _pbs(job: _Facts) -> _Variables:
    return {
        "PBS_JOBID": f"{_indexed(job.id.cluster, job.task)}.{PBS_SERVER}",
        "PBS_ARRAY_ID": None if job.task is None else f"{job.id.cluster}[].{PBS_SERVER}",
        "PBS_ARRAY_INDEX PBS_ARRAYID": job.task,
        "PBS_JOBNAME": job.name or "STDIN",
        "PBS_QUEUE PBS_O_QUEUE": job.queue or NO_QUEUE,
        "PBS_ENVIRONMENT": "PBS_BATCH",
        "PBS_O_WORKDIR": job.folder,
        "PBS_O_HOST": job.host,
        "PBS_NODENUM PBS_VNODENUM": 0,
        "PBS_TASKNUM": 1,
        "PBS_NP": job.cpus,
        "PBS_WALLTIME": job.ad.number("allowedexecuteduration"),
    }


def _indexed(whole: int | str, task: int | None) -> str:
    return str(whole) if task is None else f"{whole}[{task}]"


def _restarted(job: _Facts) -> bool:
    return bool(job.ad.number("numjobstarts", 0) > 1)


_DIALECTS: dict[str, Callable[[_Facts], _Variables]] = {
    "SBATCH": _slurm,
    "BSUB": _lsf,
    "PBS": _pbs,
}
