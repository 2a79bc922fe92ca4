"""The ads of running and idle jobs."""

from collections import Counter
from collections.abc import Iterator

from tools.make_pool.common import (
    DOMAIN,
    NOW,
    VERSION,
    Attributes,
    each,
    quote,
)
from tools.make_pool.pool import Pool

JOB_CONSTANTS: Attributes = {
    **each(
        "CommittedSlotTime CommittedSuspensionTime CommittedTime CumulativeSlotTime "
        "CumulativeSuspensionTime CurrentHosts ExitStatus JobNotification JobPrio "
        "JobSubmitMethod LastSuspensionTime NumCkpts NumCkpts_RAW NumJobCompletions "
        "NumJobStarts NumRestarts NumSystemHolds TotalSuspensions TransferInputSizeMB",
        0,
    ),
    **each(
        "CumulativeRemoteSysCpu CumulativeRemoteUserCpu RemoteSysCpu RemoteUserCpu "
        "RemoteWallClockTime",
        0.0,
    ),
    **each("ExitBySignal LeaveJobInQueue StreamErr StreamOut TransferIn", False),
    **each("JobStatus MaxHosts MinHosts", 1),
    "CondorPlatform": '"$CondorPlatform: X86_64-AlmaLinux_9 $"',
    "CondorVersion": VERSION,
    "Environment": '""',
    "In": '"/dev/null"',
    "JobLeaseDuration": 2400,
    "JobUniverse": 5,
    "MyType": '"Job"',
    "ServerTime": NOW,
    "ShouldTransferFiles": '"YES"',
    "TargetType": '"Machine"',
    "WhenToTransferOutput": '"ON_EXIT"',
}


def draw_jobs(pool: Pool) -> Iterator[Attributes]:
    """Yield one cluster for each workload: its running jobs, then its idle ones."""
    indexes = range(len(pool.workloads))
    idle = Counter(indexes)
    idle.update(pool.rng.choices(indexes, pool.weights, k=pool.preset.idle_jobs - len(idle)))
    for index, workload in enumerate(pool.workloads):
        submitter, running = workload.submitter, pool.running[index]
        cluster, queued = index + 1, NOW - 86_400 - index
        common: Attributes = {
            **JOB_CONSTANTS,
            **workload.shape.ad,
            **each("EnteredCurrentStatus QDate", queued),
            "ClusterId": cluster,
            "Cmd": quote(f"/home/{submitter.user}/run{cluster}/job.sh"),
            "Iwd": quote(f"/home/{submitter.user}/run{cluster}"),
            "Owner": quote(submitter.user),
            "TotalSubmitProcs": len(running) + idle[index],
            "User": quote(f"{submitter.user}@{DOMAIN}"),
        }
        if submitter.group:
            common["AccountingGroup"] = quote(submitter.account)
            common["AcctGroup"] = quote(submitter.group)
            common["AcctGroupUser"] = quote(submitter.user)
        for proc in range(len(running) + idle[index]):
            job = {
                **common,
                "Args": f'"--part {proc} --seed {pool.rng.randrange(10**9)}"',
                "Err": f'"err.{cluster}.{proc}"',
                "GlobalJobId": f'"submit.{DOMAIN}#{cluster}.{proc}#{queued}"',
                "Out": f'"out.{cluster}.{proc}"',
                "ProcId": proc,
            }
            if proc < len(running):
                job.update(JobStatus=2, CurrentHosts=1, NumJobStarts=1)
                job["RemoteHost"] = running[proc]
            yield job
