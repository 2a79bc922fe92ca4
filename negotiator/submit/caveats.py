"""What the client can tell a job's owner, with that owner's view of the files."""

import os
from collections.abc import Iterator
from pathlib import Path

from negotiator.expr import ClassAd
from negotiator.submit.file_transfer import (
    always_transfers,
    copies_executable,
    names_files,
    transfers_files,
)
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.options import AFTER_JOBS
from negotiator.submit.plain_commands import PLAIN_COMMANDS, Support
from negotiator.submit.process import NULL_FILE, absolute, program_error
from negotiator.submit.submission import Cluster, Settings


def missing_command(cluster: Cluster) -> str | None:
    """Return why a bare command cannot run, or None.

    A command that waits for another job is not checked, since that job may yet make it.
    """
    first = cluster.job_ad(0)
    return _cannot_run(first) if first.flag(LITERAL_COMMAND) and AFTER_JOBS not in first else None


def caveats(cluster: Cluster) -> Iterator[str]:
    """Yield the ways in which the cluster will not run as its owner may expect."""
    settings, first = Settings(cluster), cluster.job_ad(0)
    for command in PLAIN_COMMANDS:
        if command.support is Support.IGNORED and settings.has(command.attribute):
            yield f"{command.name} has no effect in this pool"
    if first.number("jobnotification"):
        yield "notification has no effect: this pool sends no mail"
    if not (first.flag("wantdocker") or first.flag("wantcontainer")):
        yield from filter(None, [_cannot_run(first)])
    yield from _file_caveats(first)


def _cannot_run(job: ClassAd) -> str | None:
    written = job.string("cmd") or ""
    if "$$(" in written:
        return None
    if job.flag(LITERAL_COMMAND) and "/" not in written:
        here = os.path.exists(absolute(written, job.string("iwd") or ""))  # noqa: PTH110
        return f"{written}: command not found{f' (did you mean ./{written}?)' if here else ''}"
    copied = copies_executable(job)
    if always_transfers(job) and not copied and not written.startswith("/"):
        return None  # It is looked for among the inputs, in the scratch folder.
    path = absolute(written, job.string("iwd") or "")
    if problem := program_error(path):
        return problem
    return None if copied or os.access(path, os.X_OK) else f"{path} is not executable; try chmod +x"


def _file_caveats(job: ClassAd) -> Iterator[str]:
    folder = job.string("iwd") or ""
    inputs = [job.string("in") or NULL_FILE, *(job.string("transferinput") or "").split(",")]
    for name in inputs:
        if name and not _is_deferred(name) and not os.access(absolute(name, folder), os.R_OK):
            yield f"the input {name} cannot be read"
    if names_files(job) and not transfers_files(job):
        yield f"no file is transferred: this job runs in {folder}"
    for name in dict.fromkeys(job.string(key) or NULL_FILE for key in ("out", "err", "userlog")):
        path = Path(absolute(name, folder))
        writable = os.access(path, os.W_OK) or os.access(path.parent, os.W_OK)
        if not writable and not _is_deferred(name):
            yield f"{path} cannot be written: its folder is missing or closed to you"


def _is_deferred(name: str) -> bool:
    return "$$(" in name or "://" in name
