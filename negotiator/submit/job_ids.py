"""The ways in which a job's id is written: ours, Slurm's and PBS's."""

import re

from negotiator.model.jobs import JobId

#: What follows the dot in a PBS job's id.
PBS_SERVER = "negotiator"

_NUMBER = "([0-9]{1,18})"
_TASK_NUMBER = re.compile(r"1([1-9])([0-9]{8,18})")
_JOB_ID = re.compile(
    rf"{_NUMBER}(?:\.{_NUMBER}?|_{_NUMBER}|_\*|(?:\[{_NUMBER}?\])?(?:\.{PBS_SERVER})?)"
)


def task_number(job: JobId) -> int:
    """Return the number that Slurm's variables and tools give to a task of an array.

    It is 1, the count of the index's digits, and then the cluster and the index in eight digits or
    more. So it is no cluster's number, and fits the 32 bits in which programs keep it.
    """
    digits = f"{job.cluster}{job.proc}"
    return int(f"1{len(str(job.proc))}{digits.zfill(8)}")


def read_job_id(word: str) -> tuple[int, int | None] | None:
    """Return the cluster that a word names, with the job if it names one; or None if it is no id.

    It reads `12`, `12.3`, `12_3`, `12[3]`, `$PBS_JOBID` and a `task_number`.
    """
    if task := _TASK_NUMBER.fullmatch(word):
        width = int(task[1])
        return int(task[2][:-width] or 0), int(task[2][-width:])
    if found := _JOB_ID.fullmatch(word):
        proc = found[2] or found[3] or found[4]
        return int(found[1]), int(proc) if proc else None
    return None
