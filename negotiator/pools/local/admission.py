"""Turning what a client sent into jobs. Nothing in it is taken on trust."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from negotiator.accountant.concurrency import array_limit_for
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ClassAdException, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.limits import MAX_STEPS
from negotiator.groups.tree import GroupTree
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobId, JobStatus
from negotiator.policy.policy import Policy
from negotiator.pools.local import lifecycle
from negotiator.pools.local.charging import ACCOUNTING_ATTRIBUTES, charge
from negotiator.pools.local.jobs import UMASK, Job, QueuedCluster, alike
from negotiator.pools.local.runfiles import Hold, HoldCode
from negotiator.submit import job_limits
from negotiator.submit.checks import refuse_unsupported
from negotiator.submit.resources import queue_named
from negotiator.submit.site import Site
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION, Cluster, Texts, literal

_NAME = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
#: A client may fill these in as a dry run does. The service's values replace them unremarked.
_STAMPED = frozenset(
    {"owner", "user", "clusterid", "procid", "qdate", "globaljobid", "totalsubmitprocs"}
    | {"enteredcurrentstatus", "filesystemdomain", "servertime", UMASK.lower()}
)
_OF_A_HOLD = frozenset({"jobstatus", "holdreason", "holdreasoncode", "holdreasonsubcode"})
#: The lower-case names of the attributes that only the service sets.
RESERVED = _STAMPED | {name.lower() for name in lifecycle.SET_BY_THE_SERVICE}
_COUNTED_BY = ACCOUNTING_ATTRIBUTES | {attr.QUEUE, attr.PROJECT}
_HARMLESS = ("0", "0.0", "false", "undefined")
_NO_DIFFERENCES: Texts = {}


class Caller(NamedTuple):
    """Who is at the other end of a connection, as the kernel tells it."""

    uid: int
    gid: int
    name: str

    @property
    def administrator(self) -> bool:
        """Whether it is root, or the user that the service runs as."""
        return self.uid in (0, os.geteuid())


@dataclass
class Admission:
    """Checks one submission, and makes jobs of it that bear the service's own attributes."""

    caller: Caller
    policy: Policy
    machine: str
    domain: str
    now: float
    umask: int = 0o022
    #: About attributes that were dropped.
    warnings: set[str] = field(default_factory=set)
    _reserved: dict[str, bool] = field(default_factory=dict)

    def jobs(self, clusters: Sequence[Cluster]) -> list[Job]:
        """Return the jobs of these clusters, each charged to its account; or refuse them all."""
        if os.geteuid() not in (0, self.caller.uid):
            raise NegotiatorError(
                "this pool's service is not root, so it runs only its own user's jobs"
            )
        if not 0 < sum(len(cluster.jobs) for cluster in clusters) <= MAX_JOBS_PER_SUBMISSION:
            raise NegotiatorError(f"a submission has from 1 to {MAX_JOBS_PER_SUBMISSION:,} jobs")
        jobs = [job for cluster in clusters for job in self._jobs_of(cluster)]
        for cluster in clusters:
            refuse_unsupported(cluster, self.policy)
        for job, *_ in alike(jobs, {attr.CONCURRENCY_LIMITS}):
            _refuse_anothers_cap(job)
        jobs = self._charged(jobs)
        return self._limited(jobs) if job_limits.has_job_limits(self.policy) else jobs

    def _jobs_of(self, sent: Cluster) -> list[Job]:
        texts, reserved = self._split(sent.ad)
        cluster = QueuedCluster(
            sent.id, self.caller.uid, self.caller.gid, texts | self._stamp(sent)
        )
        usual = self._initial_hold(reserved)
        jobs = []
        for proc, differences in zip(sent.procs, sent.jobs, strict=True):
            own, special = self._split(differences)
            job = Job(JobId(sent.id, proc), JobStatus.IDLE, own or _NO_DIFFERENCES, cluster)
            if hold := self._initial_hold(reserved | special) if special else usual:
                job = lifecycle.with_hold(job, hold)._replace(status=JobStatus.HELD)
            jobs.append(job)
        self._refuse_overruns(jobs[0].ad())
        return jobs

    def _refuse_overruns(self, job: ClassAd) -> None:
        """Refuse a job with an attribute that passes the limits of an evaluation.

        A cluster of such jobs would slow every cycle.
        """
        evaluator = Evaluator.brief(4 * MAX_STEPS, math.inf)
        for key, attribute in job.attributes.items():
            if evaluator.lookup(key, job) is Value.Error and evaluator.failure:
                raise NegotiatorError(f"{attribute.name} cannot be evaluated: {evaluator.failure}")

    def _stamp(self, sent: Cluster) -> Texts:
        values: dict[str, str | int] = {
            "Owner": self.caller.name,
            "User": f"{self.caller.name}@{self.domain}",
            "ClusterId": sent.id,
            "TotalSubmitProcs": len(sent.jobs),
            "QDate": int(self.now),
            "EnteredCurrentStatus": int(self.now),
            "GlobalJobId": f"{self.machine}#{sent.id}.0#{int(self.now)}",
            "FileSystemDomain": self.domain,
            UMASK: self.umask,
        }
        return lifecycle.COUNTERS | {name: literal(value) for name, value in values.items()}

    def _split(self, texts: Texts) -> tuple[Texts, dict[str, Attribute]]:
        """Check each attribute. Return the user's own, and by lower-case name the service's."""
        special = {}
        for name, text in texts.items():
            if name not in self._reserved:
                if not _NAME.fullmatch(name):
                    raise NegotiatorError(f"{name!r} is not the name of an attribute")
                self._reserved[name] = name.lower() in RESERVED
            attribute = Attribute(name, text)
            try:
                attribute.literal()
            except ClassAdException as error:
                raise NegotiatorError(f"{name}: {error}") from error
            if self._reserved[name]:
                self._check_reserved(attribute)
                special[name.lower()] = attribute
        if special:
            texts = {name: text for name, text in texts.items() if not self._reserved[name]}
        return texts, special

    def _check_reserved(self, attribute: Attribute) -> None:
        key, value = attribute.name.lower(), attribute.literal()
        if key in ("owner", "user"):
            named = value.rpartition("@")[0] if key == "user" and isinstance(value, str) else value
            if value is not Value.Undefined and self.caller.name not in (named, value):
                cause = (
                    f"{attribute.name} = {attribute.text} is refused: you are {self.caller.name}"
                )
                raise NegotiatorError(cause)
        elif key not in _STAMPED and key not in _OF_A_HOLD and attribute.text not in _HARMLESS:
            self.warnings.add(f"{attribute.name} is ignored, because the service sets it")

    def _initial_hold(self, reserved: dict[str, Attribute]) -> Hold | None:
        values = {name: reserved[name].literal() for name in _OF_A_HOLD & reserved.keys()}
        status = values.get("jobstatus", JobStatus.IDLE)
        if status not in (JobStatus.IDLE, JobStatus.HELD):
            raise NegotiatorError("JobStatus is refused: a new job is idle (1) or held (5)")
        if status == JobStatus.IDLE:
            return None
        reason = values.get("holdreason")
        reason = reason if isinstance(reason, str) else "submitted on hold at user's request"
        return Hold(reason, HoldCode.SUBMITTED_ON_HOLD)

    def _charged(self, jobs: list[Job]) -> list[Job]:
        """Return the jobs with their final account and queue, by which caps count them.

        An expression in one of those attributes is replaced by its present value.
        """
        tree, site, checked = GroupTree(self.policy), Site.of(self.policy), []
        for group in alike(jobs, _COUNTED_BY):
            attributes = group[0].ad().attributes
            present = [attributes[name] for name in _COUNTED_BY & attributes.keys()]
            computed = [each.name for each in present if each.literal() is None]
            if computed:
                group = [_with_values(job, computed) for job in group]
            for same in alike(group, _COUNTED_BY) if computed else [group]:
                ad = same[0].ad()
                values = charge(ad, tree, self.caller.administrator)
                queue = queue_named(ad.string(attr.QUEUE), site)
                if queue and queue.name != ad.string(attr.QUEUE):
                    values[attr.spelling(attr.QUEUE)] = queue.name
                spelt = {n: ad.attributes[n.lower()].name if n in ad else n for n in values}
                checked += _with_texts(same, {spelt[n]: literal(v) for n, v in values.items()})
        return checked

    def _limited(self, jobs: list[Job]) -> list[Job]:
        """Return the jobs with the site's default time and memory, and bound by its maxima."""
        limited = []
        for group in alike(jobs, job_limits.LIMITED_BY):
            differ = job_limits.has_computed_limits(group[0].ad())
            for same in ([job] for job in group) if differ else [group]:
                texts = job_limits.limiting_attributes(same[0].ad(), self.policy)
                limited += _with_texts(same, texts)
        return limited


def _refuse_anothers_cap(job: Job) -> None:
    """Refuse a job that would take a place under the cap of another array, and hold that up."""
    limits = job.ad().string(attr.CONCURRENCY_LIMITS, "").lower()
    if array_limit_for(limits, job.id.cluster) != limits:
        raise NegotiatorError("a job cannot name the concurrency limit of another array")


def _with_values(job: Job, names: Sequence[str]) -> Job:
    ad = job.ad()
    values = {name: ad.eval(name) for name in names}
    return job._replace(own=job.own | {n: Attribute.of(n, v).text for n, v in values.items()})


def _with_texts(jobs: list[Job], texts: Texts) -> list[Job]:
    if not texts:
        return jobs
    return [job.with_texts(texts) for job in jobs]
