"""Talking to schedds: their submitters' requests come in, and matches and rejections go out.

A cycle has two turns for each submitter, on one connection for each schedd. The first only
fetches and the second only delivers, so no schedd waits while we decide.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from typing import TypeVar

from negotiator.config.settings import TimeBudgets
from negotiator.expr import ClassAd
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import BadAdError, HungUpError, WireError
from negotiator.htcondor.wire.values import MessageReader, Value
from negotiator.model.jobs import JobId, Request

MAX_SCHEDDS_AT_ONCE = 256
MAX_JOB_MESSAGE_BYTES = 2**30
"""A job's ad is held only up to a far lower limit. Up to this one, it can be passed over."""
MAX_JOBS_PER_SCHEDD = 10_000_000

Message = tuple[Value, ...]
Item = TypeVar("Item")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Contact:
    """How to reach one submitter at one schedd."""

    name: str
    tag: str
    capability: str | None = field(repr=False)


class Budget(StrEnum):
    """A time budget, by the knob that sets it."""

    SUBMITTER = "NEGOTIATOR_MAX_TIME_PER_SUBMITTER or NEGOTIATOR_MAX_TIME_PER_PIESPIN"
    SCHEDD = "NEGOTIATOR_MAX_TIME_PER_SCHEDD"
    CYCLE = "NEGOTIATOR_MAX_TIME_PER_CYCLE"


@dataclass(slots=True)
class Silence:
    """Since when a schedd has kept us waiting, by `time.monotonic`, and its longest wait so far."""

    since: float = field(default_factory=time.monotonic)
    longest: float = 0.0

    def begin(self) -> None:
        """Start to wait."""
        self.since = time.monotonic()

    def end(self) -> None:
        """Note that a wait is over, and start the next."""
        self.longest = max(self.longest, time.monotonic() - self.since)
        self.begin()


def at_once(talk: Callable[[Item], Result], schedds: Iterable[Item]) -> list[Result]:
    """Call `talk` for each schedd, in parallel threads, and return the results in order."""
    with ThreadPoolExecutor(MAX_SCHEDDS_AT_ONCE) as threads:
        return list(threads.map(talk, schedds))


class Schedd:
    """One schedd during one cycle. Nothing that it does raises: it fills `failures`."""

    def __init__(
        self,
        address: str,
        client: DaemonClient,
        opening: Mapping[str, object],
        budgets: TimeBudgets,
        cycle_began: float,
    ) -> None:
        """`cycle_began` is by `time.monotonic`."""
        self.address = address
        self.failures: dict[Contact, str] = {}
        self.out_of_time: dict[Contact, Budget] = {}
        self.served: set[str] = set()
        """The submitters of whom it has told us something."""
        self.silence = Silence()
        self.requests: dict[bytes, Request] = {}
        """By its message, each request that it has sent."""
        self.earlier_requests: Mapping[bytes, Request] = {}
        """Those of the cycle before. One that comes again is the same object, and is not parsed."""
        self._client = client
        self._opening = ClassAd(opening)
        self._budgets = budgets
        self._cycle_began = cycle_began
        self._channel: Channel | None = None
        self._jobs_offered = 0

    def fetch(self, contacts: Sequence[Contact], batch: int) -> dict[Contact, list[Request]]:
        """Return each submitter's requests, asked for `batch` at a time.

        A failure gives none. If time runs out, those that have come count.
        """
        requests: dict[Contact, list[Request]] = {}

        def fetch_one(contact: Contact, channel: Channel) -> None:
            for request in self._requests(contact, channel, batch):
                requests.setdefault(contact, []).append(request)
                self.served.add(contact.name)
            if contact is contacts[-1]:  # The end of any other turn goes with the next.
                channel.flush()
            requests.setdefault(contact, [])
            self.served.add(contact.name)

        self._take_turns(contacts, fetch_one, self._cycle_began)
        return {contact: each for contact, each in requests.items() if contact not in self.failures}

    def deliver(self, messages: Mapping[Contact, Sequence[Message]]) -> None:
        """Send each submitter's matches and rejections, and then hang up."""

        def deliver_one(contact: Contact, channel: Channel) -> None:
            for message in messages[contact]:
                channel.queue(*message)
                self.silence.end()
            channel.send(Code.END_TURN)

        # Nothing is acknowledged, so a connection that died since the fetch must be found out now.
        if self._channel and self._channel.has_news():
            self.close()
        self._take_turns(messages, deliver_one, time.monotonic())
        self.close()

    def close(self) -> None:
        """Hang up, if connected. The next turn connects again."""
        if self._channel:
            self._channel.close()
        self._channel = None

    def _take_turns(
        self, contacts: Iterable[Contact], turn: Callable[[Contact, Channel], None], began: float
    ) -> None:
        """Give each contact its turn, within the budgets. That of the cycle counts from `began`."""
        deadlines = {
            Budget.SCHEDD: time.monotonic() + self._budgets.schedd,
            Budget.CYCLE: began + self._budgets.cycle,
        }
        waiting = iter(contacts)
        for contact in waiting:
            deadlines[Budget.SUBMITTER] = time.monotonic() + self._budgets.submitter
            budget = min(deadlines, key=deadlines.__getitem__)
            try:
                turn(contact, self._begin_turn(contact, deadlines[budget]))
            except WireError as error:
                # A schedd hangs up on a submitter that it no longer has, and still serves the rest.
                alone = isinstance(error, HungUpError) and self._channel is not None
                self.close()
                if time.monotonic() >= deadlines[budget]:
                    self.out_of_time[contact] = budget
                else:
                    failed = [contact] if alone else [contact, *waiting]
                    self.failures |= dict.fromkeys(failed, error.cause)
            self.silence.end()

    def _begin_turn(self, contact: Contact, deadline: float) -> Channel:
        opening = self._opening.overlay({"Owner": contact.name, "SubmitterTag": contact.tag})
        message: Message = (Code.NEGOTIATE, opening)
        if self._channel is None:
            self._channel = self._connect(contact, deadline - time.monotonic())
            self.silence.end()
            message = (opening,)
        self._channel.deadline = deadline
        self._channel.queue(*message)
        return self._channel

    def _connect(self, contact: Contact, seconds: float) -> Channel:
        """Open a connection within so many seconds, by the submitter's session or our family's."""
        if seconds <= 0:
            raise WireError("no time is left")
        client = replace(self._client, timeout=min(self._client.timeout, seconds))
        capability = client.security.match_sessions and contact.capability
        session = Session.parse(capability) if capability else client.family
        channel = client.open(Address.parse(self.address), Code.NEGOTIATE, session)
        channel.timeout = self._client.timeout
        return channel

    def _requests(self, contact: Contact, channel: Channel, batch: int) -> Iterator[Request]:
        while True:
            channel.send(Code.SEND_REQUESTS, batch)
            sent = 0
            for message in islice(_request_messages(channel), batch):
                sent += 1
                self.silence.end()
                try:
                    yield self._request(message)
                except BadAdError as error:
                    log_bad_job(error, contact.name)
            if sent < batch:
                if sent:  # an empty list has ended the turn already
                    channel.queue(Code.END_TURN)
                return

    def _request(self, message: MessageReader) -> Request:
        sent, room = message.peek(), MAX_JOBS_PER_SCHEDD - self._jobs_offered
        request = self.earlier_requests.get(sent or b"")
        if request is None or len(request.jobs) > room:
            request = _request_in(message.ad(), room)
        if sent:
            self.requests[sent] = request
        self._jobs_offered += len(request.jobs)
        return request


def _request_in(ad: ClassAd, most_jobs: int) -> Request:
    cluster, proc = ad.number("ClusterId"), ad.number("ProcId")
    count = ad.number("_condor_RESOURCE_COUNT", 1)
    if not (isinstance(cluster, int) and isinstance(proc, int) and isinstance(count, int)):
        raise BadAdError("its request lacks its id or its count", ad)
    if max(count, 1) > most_jobs:
        cause = f"with those like it, the schedd passes the limit of {MAX_JOBS_PER_SCHEDD} jobs"
        raise BadAdError(cause, ad)
    # The schedd names only the first job. It finds the others itself when the matches come.
    job = JobId(cluster, proc)
    return Request(ad, [job] * max(count, 1), ad.number("AutoClusterId", job))


def log_bad_job(error: BadAdError, whose: str) -> None:
    """Log that a job whose ad cannot be read is set aside."""
    cluster, proc = (error.readable.number(name, "?") for name in ("ClusterId", "ProcId"))
    log.warning("job %s.%s of %s is set aside: %s", cluster, proc, whose, error)


def _request_messages(channel: Channel) -> Iterator[MessageReader]:
    while (code := (message := channel.receive(MAX_JOB_MESSAGE_BYTES)).integer()) == Code.REQUEST:
        yield message
    if code != Code.NO_MORE_JOBS:
        raise WireError(f"the schedd sent message {code} in place of a request")


def rejection(request: Request, reason: str) -> Message:
    """Return the message whose reason `condor_q -better-analyze` shows for the request's job."""
    autocluster = request.ad.number("AutoClusterId", -1)
    return Code.REJECTION, f"{reason.replace('|', '/')} |{autocluster}|{request.jobs[0]}|"
