"""What `squeue` can print of a job."""

from collections.abc import Sequence

from negotiator.model.ads import string
from negotiator.reports.slurm.jobs import ACTIVE, SlurmJob, State
from negotiator.reports.slurm.layouts import Field
from negotiator.reports.slurm.text import CLUSTER, NULL, QOS, short_clock, size, timestamp

DEFAULT_FORMAT = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
LONG_FORMAT = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
START_FORMAT = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
DEFAULT_SORT = "P,t,-p"

_NONE = "N/A"
_UNLIMITED = "UNLIMITED"
#: Slurm lists jobs by the short names of their states, but for pending ones first.
_STATE_ORDER = {state: (state is not State.PENDING, state.value) for state in State}


def _node_or_reason(job: SlurmJob) -> str:
    explained = job.state is State.PENDING or (job.state not in ACTIVE and job.reason != "None")
    return f"({job.reason})" if explained else job.node


def _left(job: SlurmJob) -> str:
    return short_clock(job.limit - job.elapsed) if job.limit else _UNLIMITED


def _moment(letter: str, name: str, heading: str, attribute: str) -> Field[SlurmJob]:
    return Field(
        letter,
        name,
        heading,
        lambda job: timestamp(getattr(job, attribute), _NONE),
        lambda job: getattr(job, attribute) or float("inf"),
    )


def _text(letter: str, name: str, heading: str, attribute: str) -> Field[SlurmJob]:
    return Field(letter, name, heading, lambda job: string(job.ad, attribute) or NULL)


FIELDS: Sequence[Field[SlurmJob]] = (
    Field("i", "JobArrayID", "JOBID", lambda job: job.id, lambda job: job.ids[0]),
    Field("A", "JobID", "JOBID", lambda job: job.raw_id),
    Field("F", "ArrayJobID", "ARRAY_JOB_ID", lambda job: job.cluster),
    Field(
        "K",
        "ArrayTaskID",
        "ARRAY_TASK_ID",
        lambda job: job.indexes if job.in_array else _NONE,
        lambda job: job.procs[0],
    ),
    Field("j", "Name", "NAME", lambda job: job.name),
    Field("u", "UserName", "USER", lambda job: job.user),
    Field("a", "Account", "ACCOUNT", lambda job: job.account or NULL),
    Field("P", "Partition", "PARTITION", lambda job: job.partition),
    Field("q", "QOS", "QOS", lambda job: QOS),
    Field("", "Cluster", "CLUSTER", lambda job: CLUSTER),
    Field("t", "StateCompact", "ST", lambda job: job.state, lambda job: _STATE_ORDER[job.state]),
    Field("T", "State", "STATE", lambda job: job.state.name),
    Field("r", "Reason", "REASON", lambda job: job.reason),
    Field("R", "ReasonList", "NODELIST(REASON)", _node_or_reason),
    Field("E", "Dependency", "DEPENDENCY", lambda job: job.dependency or NULL),
    Field("p", "Priority", "PRIORITY", lambda job: job.whole("jobprio")),
    Field("Q", "PriorityLong", "PRIORITY", lambda job: job.whole("jobprio")),
    Field("y", "Nice", "NICE", lambda job: -job.whole("jobprio")),
    Field("M", "TimeUsed", "TIME", lambda job: short_clock(job.elapsed), lambda job: job.elapsed),
    Field(
        "l",
        "TimeLimit",
        "TIME_LIMIT",
        lambda job: short_clock(job.limit) if job.limit else _UNLIMITED,
        lambda job: job.limit or float("inf"),
    ),
    Field(
        "L", "TimeLeft", "TIME_LEFT", _left, lambda job: (job.limit or float("inf")) - job.elapsed
    ),
    _moment("V", "SubmitTime", "SUBMIT_TIME", "submitted"),
    _moment("S", "StartTime", "START_TIME", "expected_start"),
    _moment("e", "EndTime", "END_TIME", "expected_end"),
    Field("D", "NumNodes", "NODES", lambda job: 1),
    Field("N", "NodeList", "NODELIST", lambda job: job.node),
    Field("Y", "SchedNodes", "SCHEDNODES", lambda job: NULL),
    Field("B", "BatchHost", "EXEC_HOST", lambda job: job.node or "n/a"),
    Field("C", "NumCPUs", "CPUS", lambda job: job.cpus),
    Field("c", "MinCpus", "MIN_CPUS", lambda job: job.whole("requestcpus")),
    Field("m", "MinMemory", "MIN_MEMORY", SlurmJob.memory, lambda job: job.whole("requestmemory")),
    Field("d", "MinTmpDisk", "MIN_TMP_DISK", lambda job: size(job.whole("requestdisk"), "K")),
    Field("b", "tres-per-node", "TRES_PER_NODE", lambda job: job.gres or _NONE),
    Field("", "Gres", "TRES_PER_NODE", lambda job: job.gres or _NONE),
    Field("", "tres-alloc", "TRES_ALLOC", SlurmJob.tres),
    Field("", "exit_code", "EXIT_CODE", lambda job: job.exit_code),
    Field("", "RestartCnt", "RESTART_COUNT", lambda job: job.restarts),
    Field("", "BatchFlag", "BATCH_FLAG", lambda job: int(job.is_batch)),
    Field("o", "Command", "COMMAND", lambda job: job.command or NULL),
    Field("v", "Reservation", "RESERVATION", lambda job: NULL),
    _text("k", "Comment", "COMMENT", "comment"),
    _text("w", "WCKey", "WCKEY", "projectname"),
    _text("Z", "WorkDir", "WORK_DIR", "iwd"),
)
#: These need the whole ad of each task.
FILE_FIELDS: Sequence[Field[SlurmJob]] = (
    Field("", "StdIn", "STDIN", lambda job: job.file("in")),
    Field("", "StdOut", "STDOUT", lambda job: job.file("out")),
    Field("", "StdErr", "STDERR", lambda job: job.file("err")),
)
