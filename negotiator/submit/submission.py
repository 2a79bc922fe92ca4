"""What a client hands to the service: clusters, each one ad and its jobs' differences from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.unparse import unparse_value

if TYPE_CHECKING:
    from negotiator.submit.context import SubmitContext

MAX_JOBS_PER_SUBMISSION = 1_000_000
MAX_CLUSTERS_PER_SUBMISSION = 10_000
#: Characters in all the ads and differences of one submission.
MAX_SUBMISSION_SIZE = 96 * 2**20

#: Expressions in the old syntax, by the names of their attributes.
Texts = dict[str, str]


@dataclass(frozen=True)
class Cluster:
    """The jobs of one cluster, as expressions in the old syntax. `vars(cluster)` is its JSON."""

    id: int
    #: The whole ad of the first job, less its `ProcId`.
    ad: Texts
    #: What each job adds to `ad` or replaces in it.
    jobs: list[Texts]
    #: The `ProcId` of each job, in ascending order, if they do not just count from 0.
    indexes: list[int] | None = None

    @property
    def procs(self) -> Sequence[int]:
        """The `ProcId` of each job."""
        return self.indexes or range(len(self.jobs))

    def job_ad(self, position: int) -> ClassAd:
        """Return the whole ad of the job at a position, without what the service adds."""
        return ad_of({**self.ad, **self.jobs[position], "ProcId": str(self.procs[position])})

    def as_queued(self, context: "SubmitContext", domain: str) -> Iterator[ClassAd]:
        """Yield the whole ad of each job, with what the service would add to it."""
        stamp = {
            "MyType": "Job",
            "TargetType": "Machine",
            "ClusterId": self.id,
            "Owner": context.user,
            "User": f"{context.user}@{domain}",
            "FileSystemDomain": domain,
            "QDate": int(context.now),
            "EnteredCurrentStatus": int(context.now),
            "NumJobStarts": 0,
            "NumJobCompletions": 0,
        }
        common = ClassAd(stamp).attributes | ad_of(self.ad).attributes
        for proc, job in zip(self.procs, self.jobs, strict=True):
            yield ClassAd.wrap(common | ad_of({**job, "ProcId": str(proc)}).attributes)


class Settings:
    """Every value that an attribute has in any job of a cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self._ads = [cluster.ad, *filter(None, cluster.jobs)]
        self._spellings = {name.lower(): name for name in set[str]().union(*self._ads)}

    def texts(self, attribute: str) -> list[str]:
        """Return the attribute's text in each ad that has it."""
        name = self._spellings.get(attribute.lower())
        return [ad[name] for ad in self._ads if name in ad] if name else []

    def has(self, attribute: str) -> bool:
        """Return whether some job sets the attribute to more than nothing."""
        return any(text not in ("false", "undefined", '""') for text in self.texts(attribute))


class Submission(NamedTuple):
    """Clusters that are to be accepted together or not at all."""

    clusters: list[Cluster]
    warnings: list[str]


def check_room_for_cluster(so_far: int) -> None:
    """Raise if a submission that has `so_far` clusters may not have another."""
    if so_far >= MAX_CLUSTERS_PER_SUBMISSION:
        raise NegotiatorError(f"a submission has at most {MAX_CLUSTERS_PER_SUBMISSION:,} clusters")


def ad_of(texts: Mapping[str, str]) -> ClassAd:
    """Return the ad with these expressions in the old syntax, which are parsed only when used."""
    return ClassAd.wrap({name.lower(): Attribute(name, text) for name, text in texts.items()})


def literal(value: str | float) -> str:
    """Return the expression for a value, so that a user's text stays text."""
    return unparse_value(value, old=True)
