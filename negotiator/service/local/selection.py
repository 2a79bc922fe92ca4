"""The jobs that a command names."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.pools.local.jobs import Job
from negotiator.submit.job_ids import read_job_id


class Selection(NamedTuple):
    """The clusters, jobs and owners that a command names.

    A job is selected if any field names it. One that names nothing selects every job.
    """

    clusters: frozenset[int] = frozenset()
    jobs: frozenset[JobId] = frozenset()
    owners: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, words: Iterable[str]) -> Self:
        """Read words, each of which is a cluster (`12`), a job (`12.3`, `12_3`) or an owner."""
        clusters, jobs, owners = set(), set(), set()
        for word in words:
            if found := read_job_id(word):
                cluster, proc = found
                if proc is None:
                    clusters.add(cluster)
                else:
                    jobs.add(JobId(cluster, proc))
            elif re.fullmatch(r"[0-9.,_\[\]-]*", word):
                raise NegotiatorError(f"{word!r} is not a job id such as 12 or 12.3")
            else:
                owners.add(word)
        return cls(frozenset(clusters), frozenset(jobs), frozenset(owners))

    def to_json(self) -> list[Any]:
        """Return the selection as a request carries it."""
        return [list(self.clusters), list(self.jobs), list(self.owners)]

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        """Return the selection that `to_json` gave these fields for."""
        clusters, jobs, owners = fields
        return cls(frozenset(clusters), frozenset(map(JobId._make, jobs)), frozenset(owners))

    @property
    def within(self) -> set[int] | None:
        """The only clusters that can have selected jobs, if the selection tells."""
        if self.owners or self == EVERY_JOB:
            return None
        return {*self.clusters, *(job.cluster for job in self.jobs)}

    def among(self, jobs: Iterable[Job]) -> list[Job]:
        """Return those of the jobs that are selected, in their order."""
        if self == EVERY_JOB:
            return list(jobs)
        return [
            job
            for job in jobs
            if job.id.cluster in self.clusters
            or job.id in self.jobs
            or not self.owners.isdisjoint(job.cluster.names)
        ]


EVERY_JOB = Selection()
