"""Talking to the service of this machine. Importing this is quick: it brings no numpy."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model.jobs import JobId
from negotiator.pools.local.jobs import Job
from negotiator.pools.source import PendingReason
from negotiator.service.local import messages
from negotiator.service.local.home import (
    POOL_VARIABLE,
    Home,
    homes_to_try,
    named_home,
    why_none_runs,
)
from negotiator.service.local.selection import EVERY_JOB, Selection
from negotiator.service.schedd import Build, Schedd
from negotiator.submit.submission import Cluster, Submission, ad_of

if TYPE_CHECKING:
    from negotiator.accountant.history import UsageHistory
    from negotiator.config.configuration import Configuration
    from negotiator.submit.context import SubmitContext


class Client(Schedd):
    """A connection to the service. Whatever fails, or is refused, raises a `NegotiatorError`."""

    def __init__(self, connection: socket.socket, home: Home) -> None:
        self.home = home
        self._connection = connection
        self._replies = connection.makefile("rb")

    @classmethod
    def connect(cls, folder: Path | None = None) -> Self:
        """Connect to the pool of `$NEGOTIATOR_HOME`, else the user's own, else the machine's."""
        if not folder and os.environ.get(POOL_VARIABLE):
            cause = "names an HTCondor pool, and this works only in a pool of one machine"
            raise NegotiatorError(f"{POOL_VARIABLE} {cause}")
        homes = [Home(folder)] if folder else homes_to_try()
        for home in homes:
            connection = socket.socket(socket.AF_UNIX)
            try:
                with home.socket_address() as address:
                    connection.connect(address)
            except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
                connection.close()
            except OSError as error:
                connection.close()
                cause = f"cannot reach the pool in {home.folder}: {error.strerror}"
                raise NegotiatorError(cause) from error
            else:
                return cls(connection, home)
        raise NegotiatorError(why_none_runs(homes))

    def close(self) -> None:
        """Hang up. The service then removes any job that is attached to this connection."""
        with suppress(OSError):  # This ends a call that another thread is waiting in.
            self._connection.shutdown(socket.SHUT_RDWR)
        self._replies.close()
        self._connection.close()

    def call(self, name: str, /, **arguments: object) -> Any:
        """Send one request, wait for its reply, and return the result."""
        request = messages.encode({"call": name, "arguments": arguments})
        if len(request) > messages.MAX_REQUEST_BYTES:
            limit = messages.MAX_REQUEST_BYTES >> 20
            raise NegotiatorError(f"the request is larger than the limit of {limit} MiB")
        try:
            # A service that turns us away says why before it hangs up.
            with suppress(BrokenPipeError, ConnectionResetError):
                self._connection.sendall(request)
            reply = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            cause = "the service went away without an answer; it did all that was asked, or none"
            raise NegotiatorError(cause) from error
        if "error" in reply:
            raise NegotiatorError(reply["error"])
        return reply["result"]

    def info(self) -> dict[str, Any]:
        """Return the service's process, home, configuration and machine, and who we are to it."""
        return dict(self.call("info"))

    def configuration(self) -> "Configuration":
        """Return what the service runs on, whatever its file now says."""
        from negotiator.config.configuration import Configuration

        return Configuration.from_json(self.call("configuration"))

    def next_configuration(self) -> "Configuration":
        """Return what a reconfig would adopt."""
        from negotiator.config.configuration import Configuration

        answer = self.call("next_configuration")
        configuration = Configuration.from_json(answer["configuration"])
        return replace(configuration, warnings=tuple(answer["warnings"]))

    def new_cluster(self) -> int:
        """Reserve a cluster id. It is given back if this connection does not use it."""
        return int(self.call("new_cluster"))

    def submit_context(self) -> "SubmitContext":
        """Return what jobs for this pool are made with: our name, its site and its numbers."""
        from negotiator.submit.context import SubmitContext
        from negotiator.submit.site import Site

        site = Site.from_json(self.call("site"))
        return SubmitContext(
            self.info()["user"], site=site, new_cluster=self.new_cluster, slots=self.slots
        )

    def submit(self, clusters: Sequence[Cluster]) -> list[str]:
        """Queue all of the jobs or none, and return warnings."""
        os.umask(umask := os.umask(0o077))
        warnings = list(self.call("submit", clusters=list(map(vars, clusters)), umask=umask))
        if not named_home() and self.home.why_no_gpus():
            warnings.append(
                f"this went to your own pool, in {self.home.folder}, which gives out no GPUs; "
                "after `negotiator stop`, commands reach this machine's shared pool"
            )
        return warnings

    def enqueue(self, build: Build) -> Submission:
        """Make jobs for this pool and queue them. Return their clusters, and the warnings."""
        from negotiator.submit.caveats import caveats, missing_command

        clusters, warnings = build(self.submit_context())
        for cluster in clusters:
            if fault := missing_command(cluster):
                raise NegotiatorError(fault)
        warnings += [caveat for cluster in clusters for caveat in caveats(cluster)]
        return Submission(clusters, warnings + (self.submit(clusters) if clusters else []))

    def queued_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Return the jobs that are in the queue, as the service keeps them."""
        return messages.unpack_jobs(self.call("jobs", selection=selection.to_json()))

    def job_batches(
        self, attributes: Sequence[str], selection: Selection = EVERY_JOB
    ) -> list[tuple[ClassAd, list[int]]]:
        """Return the queue in brief: an ad for each run of jobs that are alike in `attributes`."""
        packed = self.call("jobs", selection=selection.to_json(), attributes=attributes)
        return [(job.ad(), procs) for job, procs in messages.unpack_batches(packed)]

    def history(self, selection: Selection = EVERY_JOB, limit: int | None = None) -> list[ClassAd]:
        """Return the jobs that have left the queue, the newest first."""
        return [job.ad() for job in islice(self.past_jobs(selection), limit)]

    def past_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Yield the jobs that have left the queue, the newest first, fetched a page at a time."""
        page: dict[str, Any] = {"next": None}
        while True:
            page = self.call("history", selection=selection.to_json(), before=page["next"])
            yield from messages.unpack_jobs(page)
            if page["next"] is None:
                return

    def pending_reasons(self) -> list[PendingReason]:
        """Return why jobs wait, as of the last cycle."""
        return [
            PendingReason(schedd, JobId(*first), JobId(*last), *rest)
            for schedd, first, last, *rest in self.call("pending_reasons")
        ]

    def slots(self) -> list[ClassAd]:
        """Return the ads of the pool's slots, dynamic ones included."""
        return list(map(ad_of, self.call("slots")))

    def submitters(self) -> list[ClassAd]:
        """Return an ad for each submitter that has jobs in the queue."""
        return list(map(ad_of, self.call("submitters")))

    def accounting(self) -> list[ClassAd]:
        """Return the ads of the groups' and submitters' accounts, charged up to now."""
        return list(map(ad_of, self.call("accounting")))

    def usage_history(self, seconds: float) -> "UsageHistory":
        """Return what each account has used, and was entitled to, in the last so many seconds."""
        from negotiator.accountant.history import UsageHistory

        return UsageHistory.from_json(self.call("usage_history", seconds=seconds))

    def negotiator(self) -> ClassAd:
        """Return the negotiator's ad, with the figures of its last cycles."""
        return ad_of(self.call("negotiator"))

    def act(self, action: str, selection: Selection, reason: str | None = None) -> int:
        """`remove`, `hold` or `release` jobs, all or none. Return how many were changed."""
        return int(self.call("act", action=action, selection=selection.to_json(), reason=reason))

    def prioritize(self, selection: Selection, priority: int, *, relative: bool = False) -> int:
        """Set the `JobPrio` of jobs, or with `relative` add to it. Return how many there were."""
        arguments = {"priority": priority, "relative": relative}
        return int(self.call("prioritize", selection=selection.to_json(), **arguments))

    def set_offline(self, device: str, reason: str | None) -> str:
        """Take a device offline, or with no reason bring it back. Return its whole id."""
        return str(self.call("set_offline", device=device, reason=reason))

    def wait(
        self,
        selection: Selection = EVERY_JOB,
        timeout: float | None = None,
        *,
        count: int | None = None,
        log: str | None = None,
    ) -> bool:
        """Wait until the jobs now selected, or `count` of them, have left. False is a timeout."""
        arguments = {"timeout": timeout, "count": count, "log": log}
        return bool(self.call("wait", selection=selection.to_json(), **arguments))

    def edit_ledger(self, action: str, *arguments: object) -> None:
        """Apply the function of `accountant.admin` that is named."""
        self.call("edit_ledger", action=action, arguments=arguments)

    def reconfig(self) -> dict[str, list[str]]:
        """Have the service read its configuration anew. Return the `changes` and `warnings`."""
        return dict(self.call("reconfig"))

    def reschedule(self) -> int:
        """Run a cycle, wait until its jobs have started, and return how many it matched."""
        return int(self.call("reschedule"))

    def stop(self, *, kill_jobs: bool = False) -> int:
        """Stop the service, wait until it has, and return how many jobs were running."""
        running = int(self.call("stop", kill_jobs=kill_jobs))
        with suppress(OSError):
            self._replies.read()
        return running
