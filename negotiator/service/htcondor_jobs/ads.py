"""Reading HTCondor's ad of a job as that of a job in the pool of one machine."""

import pwd
from functools import cache
from urllib.parse import unquote

from negotiator.expr import ClassAd
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import JobStatus
from negotiator.pools.local.jobs import EXIT_REASON, LIMIT_EXCEEDED, Job, QueuedCluster
from negotiator.pools.local.runfiles import HoldCode
from negotiator.submit import file_names
from negotiator.submit.submission import Texts, literal

#: The program that the launcher runs, for a job that has one.
PROGRAM = "LaunchedCmd"
#: By the attribute that names a file, the one that has its pattern, percent-encoded.
PATTERNS = {"In": "LaunchedIn", "Out": "LaunchedOut", "Err": "LaunchedErr"}
#: True of a job that only fills a gap between an array's indexes, and never runs.
GAP = "ArrayGap"

_NOBODY = 65534
_STARTD_HELD_JOB = 21
_LIMITS: dict[float | None, tuple[str, int]] = {
    HoldCode.JOB_DURATION_EXCEEDED: ("time", 15),
    HoldCode.EXECUTE_DURATION_EXCEEDED: ("time", 15),
    HoldCode.OUT_OF_RESOURCES: ("memory", 9),
}
_CAUSE = f"(HoldReasonCode =?= {_STARTD_HELD_JOB} ? HoldReasonSubCode : HoldReasonCode)"
#: Whether a job is held for passing a limit. Such a command is removed, and counts as failed.
PAST_LIMIT = (
    f"JobStatus == {JobStatus.HELD:d} && member({_CAUSE}, {{{', '.join(map(format, _LIMITS))}}})"
)


def job_of(ad: ClassAd) -> Job:
    """Return the job of an ad, with the program and files that any launcher stands for."""
    number = job_id(ad)
    texts = {each.name: each.text for each in ad.attributes.values()}
    status = JobStatus(ad.number("jobstatus", JobStatus.IDLE))
    own = {}
    if PROGRAM in ad:
        own = {"Cmd": texts[PROGRAM], "Arguments": '""', **files_of(ad)}
        if status == JobStatus.REMOVED and (ending := _ending_at_limit(ad)):
            own, status = own | ending, JobStatus.COMPLETED
    cluster = QueuedCluster(number.cluster, *_ids_of(ad.string("owner", "")), texts)
    return Job(number, status, own, cluster)


@cache
def _ids_of(owner: str) -> tuple[int, int]:
    """Return whom a job's files are read as. For a user who is gone, that is nobody."""
    try:
        account = pwd.getpwnam(owner)
    except KeyError:
        return _NOBODY, _NOBODY
    return account.pw_uid, account.pw_gid


def files_of(ad: ClassAd) -> Texts:
    """Return `In`, `Out` and `Err` of a job that has the launcher, which opens them."""
    patterns = {
        name: unquote(ad.string(kept, ""), errors="surrogateescape")
        for name, kept in PATTERNS.items()
    }
    return file_names.namer(patterns, ad.string("jobbatchname"))(job_id(ad))


def _ending_at_limit(ad: ClassAd) -> Texts:
    if "PeriodicRemove" not in ad.string("removereason", ""):
        return {}
    last = "" if "HoldReasonCode" in ad else "Last"
    code, subcode = (ad.number(f"{last}HoldReason{each}") for each in ("Code", "SubCode"))
    if not (found := _LIMITS.get(subcode if code == _STARTD_HELD_JOB else code)):
        return {}
    limit, signal = found
    return {
        LIMIT_EXCEEDED: literal(limit),
        EXIT_REASON: literal(f"it passed its limit on {limit}"),
        "ExitBySignal": "true",
        "ExitSignal": str(signal),
    }
