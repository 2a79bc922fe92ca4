"""The events of a job's log, in HTCondor's format."""

import time
from typing import NamedTuple

from negotiator.model.jobs import JobId
from negotiator.pools.lease import Lease
from negotiator.pools.local.runfiles import Hold, Report

#: Readers of the log expect a daemon's address here.
_ADDRESS = "<127.0.0.1:0>"


class Event(NamedTuple):
    """One entry of a user log: HTCondor's number for its kind, its time and its lines."""

    code: int
    time: float
    lines: tuple[str, ...]

    def text(self, job: JobId) -> str:
        """Return the entry as it is written in this job's log."""
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.time))
        body = "\n\t".join(self.lines)
        return f"{self.code:03} ({job.cluster:03}.{job.proc:03}.000) {moment} {body}\n...\n"


def submitted(now: float) -> Event:
    """Return the event of a job that has entered the queue."""
    return Event(0, now, (f"Job submitted from host: {_ADDRESS}",))


def executing(lease: Lease) -> Event:
    """Return the event of a job that starts, with its slot and resources."""
    amounts = [f"{name} = {lease.total(name)}" for name in sorted(lease.shares[0].portion.amounts)]
    slot = f"SlotName: {lease.shares[0].slot_name}"
    return Event(1, lease.start, (f"Job executing on host: {_ADDRESS}", slot, *amounts))


def evicted(report: Report, now: float) -> Event:
    """Return the event of a run after which the job is idle again.

    With an exit status in the report, the job ended and its policy put it back in the queue.
    """
    kind = "(0) CPU times" if report.status is None else "(0) Job terminated and was requeued"
    ending = () if report.status is None else _ending(report.status)
    usage = _usage("Run", report.user_cpu, report.system_cpu)
    return Event(4, now, ("Job was evicted.", kind, *usage, *_bytes("Run"), *ending))


def terminated(report: Report, total_cpu: tuple[float, float], now: float) -> Event:
    """Return the event of a job that has completed. `total_cpu` is user and system, of all runs."""
    assert report.status is not None
    usage = (*_usage("Run", report.user_cpu, report.system_cpu), *_usage("Total", *total_cpu))
    transfers = (*_bytes("Run"), *_bytes("Total"))
    reason = [_one_line(report.hold.reason)] if report.hold else []
    return Event(5, now, ("Job terminated.", *_ending(report.status), *usage, *transfers, *reason))


def aborted(reason: str, now: float) -> Event:
    """Return the event of a job that is removed."""
    return Event(9, now, ("Job was aborted.", _one_line(reason)))


def held(hold: Hold, now: float) -> Event:
    """Return the event of a job that is put on hold, with the reason and its codes."""
    codes = f"Code {hold.code:d} Subcode {hold.subcode:d}"
    return Event(12, now, ("Job was held.", _one_line(hold.reason), codes))


def released(reason: str, now: float) -> Event:
    """Return the event of a job that is released from a hold."""
    return Event(13, now, ("Job was released.", _one_line(reason)))


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _ending(status: int) -> tuple[str, ...]:
    if status >= 0:
        return (f"(1) Normal termination (return value {status})",)
    return f"(0) Abnormal termination (signal {-status})", "(0) No core file"


def _usage(span: str, user: float, system: float) -> tuple[str, str]:
    return (
        f"\tUsr {_duration(user)}, Sys {_duration(system)}  -  {span} Remote Usage",
        f"\tUsr {_duration(0)}, Sys {_duration(0)}  -  {span} Local Usage",
    )


def _bytes(span: str) -> tuple[str, str]:
    return f"0  -  {span} Bytes Sent By Job", f"0  -  {span} Bytes Received By Job"


def _duration(seconds: float) -> str:
    days, rest = divmod(int(seconds), 86400)
    return f"{days} {rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
