"""`negotiator logs`: what a job has written."""

import codecs
import os
import sys
from pathlib import Path
from typing import BinaryIO

import click

from negotiator.cli.options import pool_option
from negotiator.errors import NegotiatorError
from negotiator.files import unreadable
from negotiator.model.jobs import JobStatus
from negotiator.model.text import printable
from negotiator.pools.local import job_output
from negotiator.pools.local.endings import failure
from negotiator.pools.local.identity import acting_as
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import Extent
from negotiator.service.connect import connect
from negotiator.service.local.selection import Selection
from negotiator.service.schedd import Schedd
from negotiator.submit.job_ids import read_job_id

_PAUSE_SECONDS = 0.2
_CHUNK = 2**16


@click.command("logs")
@click.argument("name", metavar="JOB")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@pool_option
def command(name: str, follow: bool, pool: str | None) -> None:
    """Print what all of a job's runs have written, with their standard error on ours.

    JOB is a job (12.3), or a cluster (12) for its first. It may be waiting, running or over.

    \b
    Example:
      negotiator logs -f 12
    """
    if not read_job_id(name):
        raise click.UsageError(f"{name} is not a job id such as 12 or 12.3")
    with connect(pool) as schedd:
        job = _find(schedd, Selection.parse([name]), name)
        selection = Selection(jobs=frozenset([job.id]))
        caller, owner = schedd.info(), job.cluster.names[0]
        if owner != caller["user"] and not caller["administrator"]:
            cause = f"only {owner} or an administrator may read the output of job {name}"
            raise NegotiatorError(cause)
        streams = _streams(job)
        while follow and not job.finished:
            for stream in streams:
                stream.copy(job)
            if job.status == JobStatus.HELD:
                raise NegotiatorError(f"job {job.id} is held; `negotiator why` says why")
            schedd.wait(selection, _PAUSE_SECONDS)
            job = _find(schedd, selection, name)
    found = [stream.copy(job) for stream in streams]
    if not any(found):
        path = streams[0].path
        if job.ad().number("numjobstarts") and job.extents() != []:
            cause = f"what job {job.id} wrote to {path} has since been written over or removed"
            raise NegotiatorError(cause)
        how = failure(job) if job.finished else None
        raise NegotiatorError(f"job {job.id} has not written {path}{f'; it {how}' if how else ''}")


def _find(schedd: Schedd, selection: Selection, name: str) -> Job:
    """Return the first of the selected jobs, whether it is in the queue or has left."""
    queued = list(schedd.queued_jobs(selection))
    past = () if queued and selection.jobs else schedd.past_jobs(selection)
    if jobs := [*queued, *past]:
        return min(jobs, key=lambda job: job.id)
    raise NegotiatorError(f"there is no job {name}")


def _streams(job: Job) -> list["_OutputStream"]:
    ad = job.ad()
    streams: dict[Path, _OutputStream] = {}
    for place, (attribute, sink) in enumerate((("out", sys.stdout), ("err", sys.stderr))):
        if (name := ad.string(attribute) or os.devnull) != os.devnull and not job.cluster.attached:
            path = Path(ad.string("iwd", "/"), name)
            streams.setdefault(path, _OutputStream(path, place, sink.buffer))
    if not streams:
        raise NegotiatorError(f"job {job.id} does not save its output")
    return list(streams.values())


class _OutputStream:
    """A job's output or its errors, and how much of them has been printed."""

    def __init__(self, path: Path, place: int, sink: BinaryIO) -> None:
        self.path, self._place, self._sink = path, place, sink
        #: By the number of a run, the offset up to which it has been printed.
        self._printed: dict[int, int] = {}
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def copy(self, job: Job) -> bool:
        """Print what is new, and return whether the output of any run has been found."""
        for run, extent, end in self._runs(job):
            if end is not None and self._printed.get(run) == end:
                continue
            try:
                with acting_as(job.cluster.uid, job.cluster.gid):
                    file = job_output.find(self.path, extent)
            except OSError as error:
                raise unreadable(self.path, error) from error
            if file:
                with file:
                    start = self._printed.get(run, extent.start)
                    self._printed[run] = self._pass_on(file, start, end, job)
        return bool(self._printed)

    def _runs(self, job: Job) -> list[tuple[int, Extent, int | None]]:
        """Return each run's number, extent and end. One that was lost ends where the next began."""
        if (recorded := job.extents()) is None:
            return [(0, Extent(0), None)] if job.ad().number("numjobstarts") else []
        extents = [(run, streams[self._place]) for run, *streams in recorded]
        following = [*(extent.start for _, extent in extents[1:]), None]
        return [
            (run, extent, later if extent.end is None else extent.end)
            for (run, extent), later in zip(extents, following, strict=False)
        ]

    def _pass_on(self, file: BinaryIO, start: int, end: int | None, job: Job) -> int:
        """Print a range, and return its end. Another user's control characters are spelt out."""
        size = os.fstat(file.fileno()).st_size
        position, end = file.seek(start if start <= size else 0), size if end is None else end
        while chunk := file.read(max(0, min(_CHUNK, end - position))):
            position += len(chunk)
            if job.cluster.uid != os.geteuid():
                chunk = printable(self._decoder.decode(chunk), keep="\n\t").encode()
            self._sink.write(chunk)
        self._sink.flush()
        return position
