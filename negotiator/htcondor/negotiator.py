"""Asking a running negotiator about its cycles and accounts. It needs only READ rights."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from negotiator.accountant.history import UsageHistory
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import MAX_REPLY_BYTES, Collector
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.ads import number, string

#: `NAME@ADDRESS`, and a suffix for each match with a slot that has a consumption policy.
_RESOURCE = re.compile(r"(.*)@(?:<.*>)?(?:_cp_match_[0-9]+)?", re.DOTALL)
_GIVEN_UP_ON = ("SubmittersFailed", "SubmittersOutOfTime", "ScheddsOutOfTime")


class CycleStatistics(NamedTuple):
    """What a negotiator's ad tells of one cycle. Times are whole seconds."""

    start: int
    #: When it had read the collector's ads.
    read: int
    end: int
    total_slots: int
    jobs_considered: int
    matches: int
    #: Whether it could not reach a schedd, or ran out of time.
    gave_up: bool
    #: It tells apart two cycles of one second.
    reading_cpu_time: float

    def is_same_cycle(self, other: "CycleStatistics") -> bool:
        """Return whether both tell of one cycle, which may have gone on meanwhile."""
        return (self.start, self.reading_cpu_time) == (other.start, other.reading_cpu_time)


def recent_cycles(ad: ClassAd) -> Iterator[CycleStatistics]:
    """Yield the cycles in a negotiator's ad, the latest first. That one may be under way."""
    for age in count():
        key = f"LastNegotiationCycle{{}}{age}".format
        if not (start := int(number(ad, key("Time")))):
            return
        yield CycleStatistics(
            start=start,
            read=start + int(number(ad, key("Phase1Duration"))),
            end=int(number(ad, key("End"))),
            total_slots=int(number(ad, key("TotalSlots"))),
            jobs_considered=int(number(ad, key("NumJobsConsidered"))),
            matches=int(number(ad, key("Matches"))),
            gave_up=any(string(ad, key(name)) for name in _GIVEN_UP_ON),
            reading_cpu_time=number(ad, key("Phase1CpuTime")),
        )


class Negotiator:
    """The negotiator that an ad describes. Each call has its own connection."""

    def __init__(self, ad: ClassAd, client: DaemonClient) -> None:
        self.address, self._client = Address.parse(string(ad, "myaddress")), client

    def ad(self) -> ClassAd:
        """Return its ad as it is now. The collector's copy may be minutes old."""
        return next(iter(self._query(Code.QUERY_NEGOTIATORS)), ClassAd())

    def accounts(self) -> Sequence[ClassAd]:
        """Return the ads of all its accounts."""
        return self._query(Code.QUERY_ACCOUNTING)

    def slots_charged_to(self, submitter: str) -> list[str]:
        """Return the slots that `condor_userprio -getreslist` shows, each once for each match."""
        with self._client.open(self.address, Code.GET_SLOTS_HELD) as channel:
            channel.send(submitter)
            ad = channel.receive(MAX_REPLY_BYTES).ad(typed=False)
        listed = (string(ad, key) for key in ad.attributes if key.startswith("name"))
        return [found[1] for found in map(_RESOURCE.fullmatch, listed) if found]

    def usage_history(self, seconds: float) -> UsageHistory:
        """Return what each account has used in the last so many seconds. Only ours keeps that."""
        try:
            with self._client.open(self.address, Code.GET_USAGE_HISTORY) as channel:
                channel.send(float(seconds))
                return UsageHistory.from_json(json.loads(channel.receive(MAX_REPLY_BYTES).string()))
        except WireError as error:
            cause = "the negotiator gives no usage over time, which only negotiator-daemon keeps"
            raise WireError(f"{cause} ({error})") from None

    def _query(self, command: Code) -> Sequence[ClassAd]:
        try:
            return Collector(self.address, self._client, None).query(command)
        except WireError as error:
            raise WireError(f"the negotiator does not answer ({error})") from None
