"""Reading a schedd's queue, as `condor_q` does. It needs only READ rights."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.collector import MAX_QUERY_SECONDS
from negotiator.htcondor.schedd import (
    MAX_JOB_MESSAGE_BYTES,
    MAX_JOBS_PER_SCHEDD,
    at_once,
    log_bad_job,
)
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import BadAdError, WireError
from negotiator.model.ads import matching, number, string
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobId

Answer = TypeVar("Answer")

_JOB_ID = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})")
#: What a schedd adds to the ad of a group.
_OF_THE_GROUP = ("id", "jobcount", "jobids")


class JobGroup(NamedTuple):
    """Jobs of one schedd that have the same text under some names."""

    #: It has those attributes, what they refer to, and the id of the first job.
    ad: ClassAd
    #: Ascending.
    jobs: list[JobId]


class JobQueue:
    """The queue of one schedd. Each call has its own connection."""

    def __init__(self, name: str, address: str, client: DaemonClient) -> None:
        self.name, self._address, self._client = name, address, client

    def ads(self, constraint: str | None, projection: Collection[str] | None) -> list[ClassAd]:
        """Return the jobs that meet a constraint, by id. Without a projection they are whole."""
        if constraint and "servertime" in constraint.lower():
            # A schedd adds that attribute only to the ads that it sends.
            ads = self.ads(None, None)
            return list(matching(ads, constraint, number(ads[0], "servertime"))) if ads else []
        details = {"Projection": " ".join(projection)} if projection else {}
        return sorted(self._ask(constraint, details), key=job_id)

    def groups(self, constraint: str | None, names: Collection[str]) -> list[JobGroup]:
        """Return the jobs that meet a constraint, grouped by some of their attributes."""
        if constraint and "servertime" in constraint.lower():
            return [JobGroup(ad, [job_id(ad)]) for ad in self.ads(constraint, None)]
        details = {
            "Projection": " ".join(names),
            "ProjectionIsGroupBy": True,
            "MaxReturnedJobIds": MAX_JOBS_PER_SCHEDD,
        }
        # A schedd tests each group's ad too, and that may lack what the constraint reads.
        wanted = constraint and f"ifThenElse(JobIds is undefined, {constraint}, true)"
        groups = map(self._group, self._ask(wanted, details))
        return sorted(groups, key=lambda group: group.jobs[0])

    def _group(self, ad: ClassAd) -> JobGroup:
        listed = _JOB_ID.findall(string(ad, "jobids"))
        jobs = sorted([JobId(int(cluster), int(proc)) for cluster, proc in listed])
        if not jobs or len(jobs) != number(ad, "jobcount"):
            raise WireError("the schedd did not list the jobs of a group")
        shared = {key: each for key, each in ad.attributes.items() if key not in _OF_THE_GROUP}
        ids = as_job(ClassAd(), self.name_in_jobs, jobs[0]).attributes
        return JobGroup(ClassAd.wrap(ids | shared), jobs)

    @cached_property
    def name_in_jobs(self) -> str:
        """The name that begins the jobs' `GlobalJobId`, which outlasts a change of SCHEDD_NAME."""
        first = self._ask(None, {"Projection": "GlobalJobId", "LimitResults": 1})
        return schedd_of(first[0]) if first else self.name

    def _ask(self, constraint: str | None, details: Mapping[str, object]) -> list[ClassAd]:
        query = {"Requirements": ExprTree(constraint or "true"), "SendServerTime": True, **details}
        ads = []
        with self._client.open(Address.parse(self._address), Code.QUERY_JOBS) as channel:
            channel.allow(MAX_QUERY_SECONDS)
            channel.send(ClassAd(query))
            while True:
                try:
                    ad = channel.receive(MAX_JOB_MESSAGE_BYTES).ad()
                except BadAdError as error:
                    log_bad_job(error, self._address)
                    continue
                if ad.number("Owner") is not None:  # The last ad is a summary.
                    break
                ads.append(ad)
        if ad.number("ErrorCode"):
            raise WireError(ad.string("ErrorString") or "the schedd refused the query")
        return ads


def ask_all(
    queues: Iterable[JobQueue],
    failures: dict[str, str],
    question: Callable[[JobQueue], Sequence[Answer]],
) -> list[Answer]:
    """Ask schedds at once, and join their answers. Those in `failures` are passed over or added."""

    def ask(queue: JobQueue) -> Sequence[Answer]:
        try:
            return () if queue.name in failures else question(queue)
        except WireError as error:
            failures[queue.name] = str(error)
            return ()

    return list(chain.from_iterable(at_once(ask, queues)))


def as_job(ad: ClassAd, schedd: str, job: JobId) -> ClassAd:
    """Return a group's ad as that of one of its jobs."""
    ids = {"ClusterId": job.cluster, "ProcId": job.proc, "GlobalJobId": f"{schedd}#{job}#0"}
    return ad.overlay(ids)
