import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.reports.slurm import layouts, sacct, squeue, text
from negotiator.reports.slurm.jobs import SlurmJob, State, pending_together
from negotiator.reports.slurm.tables import Style

NOW = 10_000
RAN = {"JobCurrentStartDate": 2000, "EnteredCurrentStatus": 3000, "LastRemoteHost": "s@n1.lab"}
RUNS = {"JobStatus": 2, "JobCurrentStartDate": NOW - 65, "RemoteHost": "slot1_1@n1.lab"}
KILLED = {"JobStatus": 4, "ExitBySignal": True, **RAN}


def job(procs=(0,), why="", **attributes):
    usual = {"ClusterId": 12, "Owner": "ann", "JobStatus": 1, "QDate": 1000, "Cmd": "/bin/train"}
    return SlurmJob(ClassAd(usual | attributes), procs, NOW, why)


def queue(layout, *jobs, heading=False):
    return layouts.lines(layouts.by_letters(layout, squeue.FIELDS), jobs, heading=heading)


def account(fields, *jobs, style=None):
    style = style or Style(heading=False, delimiter="|")
    return list(sacct.table(fields.split(","), sacct.records(jobs, None), style))


@pytest.mark.parametrize(
    ("attributes", "shown", "recorded"),
    [
        ({}, "PD (None)", "PENDING|0:0"),
        ({"JobStatus": 5, "HoldReasonCode": 15}, "PD (JobHeldUser)", "PENDING|0:0"),
        ({"WaitingFor": "afterany:3"}, "PD (Dependency)", "PENDING|0:0"),
        ({"WaitingFor": "begin:99999"}, "PD (BeginTime)", "PENDING|0:0"),
        (RUNS, "R n1", "RUNNING|0:0"),
        (RUNS | {"JobStatus": 3}, "CG n1", "CANCELLED|0:0"),
        (RUNS | {"JobStatus": 1}, "CG n1", "PENDING|0:0"),
        ({"JobStatus": 4, "ExitCode": 0, **RAN}, "CD n1", "COMPLETED|0:0"),
        ({"JobStatus": 4, "ExitCode": 3, **RAN}, "F (NonZeroExitCode)", "FAILED|3:0"),
        ({"JobStatus": 4, "ExitCode": 3, "JobSuccessExitCode": 3}, "CD ", "COMPLETED|3:0"),
        (KILLED | {"ExitSignal": 11}, "F (RaisedSignal)", "FAILED|0:11"),
        (KILLED | {"LimitExceeded": "time"}, "TO (TimeLimit)", "TIMEOUT|0:0"),
        (KILLED | {"LimitExceeded": "memory"}, "OOM (OutOfMemory)", "OUT_OF_MEMORY|0:125"),
    ],
)
def test_a_job_has_slurms_state_reason_and_exit_code(attributes, shown, recorded):
    assert queue("%t %R", job(**attributes)) == [shown]
    assert account("state,exitcode", job(**attributes))[0] == recorded


def test_the_default_queue_has_slurms_columns():
    assert queue(squeue.DEFAULT_FORMAT, job(JobBatchName="a-long-name", **RUNS), heading=True) == [
        "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)",
        "                12   default a-long-n      ann  R       1:05      1 n1",
    ]


def test_named_fields_are_twenty_wide_unless_they_say():
    columns = layouts.by_names("jobid,UserName:.5|,State:", squeue.FIELDS)
    assert layouts.lines(columns, [job()], heading=False) == [f"{'12':20}  ann|PENDING"]


def test_the_default_accounts_have_slurms_columns():
    ended = job(JobStatus=4, ExitCode=0, JobBatchName="a-very-long-name", **RAN)
    assert account(sacct.DEFAULT_FORMAT, ended, style=Style()) == [
        "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode ",
        "------------ ---------- ---------- ---------- ---------- ---------- -------- ",
        "12           a-very-lo+    default                     1  COMPLETED      0:0 ",
        "12.batch          batch                                1  COMPLETED      0:0 ",
    ]


def test_memory_that_was_used_is_on_the_steps_line():
    used = job(ResidentSetSize=2048, RequestMemory=4096, RemoteUserCpu=61.5, **RUNS)
    assert account("maxrss,reqmem,totalcpu", used) == ["|4G|01:01.500", "2048K||01:01.500"]


def test_a_name_can_add_neither_a_field_nor_a_line():
    assert account("jobname,state", job(JobBatchName="a|FAILED\n9")) == ["a_FAILED\\n9|PENDING"]
    assert queue("%j\t%t", job(JobBatchName="a\tR\n")) == ["a\\tR\\n\tPD"]


def test_an_arrays_waiting_tasks_share_a_line():
    array = {"TotalSubmitProcs": 7, "ConcurrencyLimits": "array_12.at_most_2"}
    jobs = [job([3, 4, 5], **array), job([1, 2], **array, **RUNS), job([7, 9], **array)]
    assert queue("%i %A", *pending_together(jobs)) == [
        "12_1 1100000121",
        "12_2 1100000122",
        "12_[3-5,7,9%2] 12",
    ]


@pytest.mark.parametrize(
    ("seconds", "short", "long"),
    [
        (0, "0:00", "00:00:00"),
        (605, "10:05", "00:10:05"),
        (3600, "1:00:00", "01:00:00"),
        (36000, "10:00:00", "10:00:00"),
        (90061, "1-01:01:01", "1-01:01:01"),
    ],
)
def test_times_are_written_as_in_slurm(seconds, short, long):
    assert (text.short_clock(seconds), text.clock(seconds)) == (short, long)


@pytest.mark.parametrize(
    ("states", "window", "found"),
    [
        (None, (0, 999), False),
        (None, (3000, 4000), True),
        (None, (3001, 4000), False),
        ({State.PENDING}, (1500, 1500), True),
        ({State.PENDING}, (2500, 2500), False),
        ({State.RUNNING}, (2500, 2500), True),
        ({State.COMPLETED}, (0, 2500), False),
        ({State.COMPLETED}, (2500, 3500), True),
        ({State.FAILED}, (0, NOW), False),
    ],
)
def test_a_state_counts_only_between_the_two_times(states, window, found):
    assert sacct.was_in(job(JobStatus=4, **RAN), states, *window) == found


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: queue("%i %H"), "the field %H is not supported"),
        (lambda: queue("%i %"), "Invalid format"),
        (lambda: layouts.by_names("Sockets", squeue.FIELDS), "the field Sockets is not"),
        (lambda: account("JobID,MaxDiskRead"), "the field MaxDiskRead is not"),
    ],
)
def test_a_field_that_is_lacking_is_refused_by_name(attempt, cause):
    with pytest.raises(NegotiatorError, match=cause):
        attempt()
