"""Talking to all schedds at once, so that one that hangs does not hold up the others.

Each schedd has a thread. A cycle waits while any of them is still being heard from, and leaves
behind those that have fallen silent. Their threads go on, and how they end decides the next wait:

    still silent             not called again, and not waited for
    timed out                called again, and not waited for
    answered in the end      waited for twice as long as it was silent, so a slow one takes part
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, Generic, TypeVar

from negotiator.htcondor.schedd import Contact, Message, Schedd
from negotiator.model.jobs import Request

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class _Call(Generic[Result]):
    """One talk with a schedd, in a thread that the daemon's exit does not wait for."""

    def __init__(self, schedd: Schedd, talk: Callable[[], Result], patience: float) -> None:
        self.schedd, self.patience = schedd, patience
        self.future: Future[Result] = Future()
        schedd.silence.begin()
        threading.Thread(target=self._run, args=[talk], daemon=True).start()

    def _run(self, talk: Callable[[], Result]) -> None:
        try:
            self.future.set_result(talk())
        except Exception as error:
            self.future.set_exception(error)

    def next_patience(self, least: float) -> float:
        """Return how long a silence to bear from this schedd next time."""
        longest = self.schedd.silence.longest
        is_hung = longest >= least and (self.schedd.failures or not self.schedd.served)
        return 0 if is_hung else max(least, 2 * longest)

    def leave_behind(self) -> None:
        """Have the connection closed when the talk ends, and the cause of a failure logged."""

        def finish(future: Future[Result]) -> None:
            self.schedd.close()
            if cause := future.exception() or next(iter(self.schedd.failures.values()), None):
                log.warning("gave up on the schedd at %s: %s", self.schedd.address, cause)

        self.future.add_done_callback(finish)


class ScheddCalls:
    """Makes the calls of each cycle, and remembers how each schedd's last one went."""

    def __init__(self) -> None:
        self._last: dict[str, _Call[Any]] = {}

    def fetch(
        self, waiting: Mapping[Schedd, Sequence[Contact]], batch: int, patience: float
    ) -> dict[Schedd, dict[Contact, list[Request]]]:
        """Return the requests of each schedd that is not left behind."""
        addresses = {schedd.address for schedd in waiting}
        self._last = {key: call for key, call in self._last.items() if key in addresses}
        for schedd in waiting:
            if last := self._last.get(schedd.address):
                schedd.earlier_requests = last.schedd.requests
        talks = {
            schedd: partial(schedd.fetch, self._unserved_first(schedd, contacts), batch)
            for schedd, contacts in waiting.items()
            if contacts
        }
        fetched = self._make(talks, patience)
        return fetched | {schedd: {} for schedd in waiting.keys() - talks.keys()}

    def deliver(
        self, messages: Mapping[Schedd, Mapping[Contact, Sequence[Message]]], patience: float
    ) -> set[Schedd]:
        """Send each schedd its messages, and return the schedds that are left behind."""
        talks = {schedd: partial(schedd.deliver, mail) for schedd, mail in messages.items() if mail}
        for schedd in messages.keys() - talks.keys():
            schedd.close()
        return talks.keys() - self._make(talks, patience).keys()

    def _unserved_first(self, schedd: Schedd, contacts: Sequence[Contact]) -> list[Contact]:
        """Put those first for whom time ran out, so that it is not always the same ones."""
        last = self._last.get(schedd.address)
        served = last.schedd.served if last else ()
        return sorted(contacts, key=lambda contact: contact.name in served)

    def _make(
        self, talks: Mapping[Schedd, Callable[[], Result]], least: float
    ) -> dict[Schedd, Result]:
        calls: list[_Call[Result]] = []
        for schedd, talk in talks.items():
            last = self._last.get(schedd.address)
            if last is None or last.future.done():
                calls.append(_Call(schedd, talk, last.next_patience(least) if last else least))
                self._last[schedd.address] = calls[-1]
        _wait_for(calls)
        results = {}
        for call in calls:
            if call.future.done():
                results[call.schedd] = call.future.result()
            else:
                call.leave_behind()
        return results


def _wait_for(calls: Sequence[_Call[Result]]) -> None:
    """Return once every call has ended, or has been silent for longer than its patience."""
    while calls := [call for call in calls if call.patience and not call.future.done()]:
        until = max(call.schedd.silence.since + call.patience for call in calls)
        if (seconds := until - time.monotonic()) <= 0:
            return
        wait([call.future for call in calls], seconds, FIRST_COMPLETED)
