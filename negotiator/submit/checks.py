"""What this pool cannot do for a well-formed job, and what would keep it waiting. Reads no file."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from negotiator.accountant.concurrency import configured_limit, parse_limits
from negotiator.accountant.ledger import Ledger
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.expr import ClassAd
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Obstacle
from negotiator.model import attributes as attr
from negotiator.model.jobs import NICE_GROUP, JobId, Request, Submitter, submitter_name
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.submit.file_transfer import remaps
from negotiator.submit.plain_commands import PLAIN_COMMANDS, Support
from negotiator.submit.process import UNIVERSES
from negotiator.submit.requirements import affects_requirements
from negotiator.submit.resources import needs_several_hosts
from negotiator.submit.submission import Cluster, Settings, ad_of

#: How many different jobs of a cluster are looked at for warnings.
MAX_KINDS_CHECKED = 20

_OF_SLOTS = (Obstacle.JOB_REQUIREMENTS, Obstacle.SLOT_REQUIREMENTS, Obstacle.PLACEMENT)
_RUNNABLE = (UNIVERSES["vanilla"], UNIVERSES["local"], UNIVERSES["scheduler"])
_URL = re.compile(r"\b[A-Za-z][\w+.-]{0,30}://[^,;\s\"]*")
_MAY_HOLD_URLS = ("TransferInput", "TransferOutputRemaps", "In", "Out", "Err")


def refuse_unsupported(cluster: Cluster, policy: Policy) -> None:
    """Raise an error if this pool cannot run the cluster."""
    if obstacle := next(obstacles(cluster, policy), None):
        raise NegotiatorError(obstacle)


def obstacles(cluster: Cluster, policy: Policy) -> Iterator[str]:
    """Yield the reasons why this pool cannot run the cluster."""
    settings = Settings(cluster)
    for text in set(settings.texts("JobUniverse")):
        if (number := ad_of({"N": text}).number("n")) not in _RUNNABLE:
            name = next((name for name in UNIVERSES if UNIVERSES[name] == number), text)
            yield f"this pool has no {name} universe"
    for kind in ("docker", "container"):
        if settings.has(f"want{kind}"):
            yield f"this pool has no {kind} universe; start the container from a script"
    for command in PLAIN_COMMANDS:
        if command.support is Support.REFUSED and settings.has(command.attribute):
            yield f"this pool does not support {command.name}"
    yield from _transfer_obstacles(settings)
    if not policy.hosts:
        jobs = (ad_of({attr.LAYOUTS: text}) for text in set(settings.texts(attr.LAYOUTS)))
        yield from filter(None, map(needs_several_hosts, jobs))


def _transfer_obstacles(settings: Settings) -> Iterator[str]:
    for text in settings.texts("TransferOutputRemaps"):
        try:
            remaps(ad_of({"R": text}).string("r", ""))
        except NegotiatorError as error:
            yield error.cause
    for attribute in _MAY_HOLD_URLS:
        texts = (text for text in settings.texts(attribute) if "://" in text)
        if url := next(filter(None, map(_URL.search, texts)), None):
            yield f"this pool cannot transfer the URL {url[0]}; fetch it in the job"


def warnings_for(
    cluster: Cluster,
    policy: Policy,
    slots: Sequence[Slot],
    ledger: Ledger,
    now: float,
    charge: Callable[[ClassAd], Mapping[str, str]] = lambda _: {},
) -> list[str]:
    """Return the unknown groups and limits, and the jobs that could never start on these slots.

    `charge` gives the attributes with which the service puts a job in its account.
    """
    warnings = []
    for position in islice(_first_of_each_kind(cluster), MAX_KINDS_CHECKED):
        job, number = cluster.job_ad(position), JobId(cluster.id, cluster.procs[position])
        warnings += [*_unknown_group(job, policy), *_unknown_limits(job, policy)]
        if slots:
            job = job.overlay(charge(job))
            warnings += never_starts(job, number, policy, slots, ledger, now)
    return list(dict.fromkeys(warnings))


def _first_of_each_kind(cluster: Cluster) -> Iterator[int]:
    names = set[str]().union(*cluster.jobs)
    telling = [
        name for name in names if affects_requirements(name) or name.lower() == "accountinggroup"
    ]
    seen = set()
    for position, job in enumerate(cluster.jobs if telling else cluster.jobs[:1]):
        if (kind := tuple(map(job.get, telling))) not in seen:
            seen.add(kind)
            yield position


def _unknown_group(job: ClassAd, policy: Policy) -> Iterator[str]:
    account = (job.string("accountinggroup") or "").partition("@")[0]
    if job.string("acctgroupuser") == account:
        return
    if (
        not account
        and "accountinggroup" in job
        and job.attributes["accountinggroup"].literal() is None
    ):
        yield "AccountingGroup is not a string; a name needs double quotes"
    name, tree = job.string("acctgroup") or "", GroupTree(policy)
    if not account.startswith(f"{name}."):
        name = account.rpartition(".")[0]
    if name not in ("", NICE_GROUP) and not tree.get(name):
        hint = did_you_mean(name, [group.name for group in policy.groups])
        yield f"unknown group {name}{hint}; the job counts towards {tree.nearest(name).name}"


def _unknown_limits(job: ClassAd, policy: Policy) -> Iterator[str]:
    for name in parse_limits(job.string("concurrencylimits") or ""):
        if configured_limit(name, policy) is None:
            hint = did_you_mean(name, policy.concurrency_limits)
            yield f"unknown limit {name}{hint}; only CONCURRENCY_LIMIT_DEFAULT applies to it"


def never_starts(
    job: ClassAd, number: JobId, policy: Policy, slots: Sequence[Slot], ledger: Ledger, now: float
) -> Iterator[str]:
    """Yield the reasons for which `why` would say of the job that waiting will not help."""
    from negotiator.matchmaker.explain.alone import why_never

    # The service gives a job the domain of its slots.
    job = job.overlay({"FileSystemDomain": slots[0].ad.string("filesystemdomain")})
    alone = Submitter(submitter_name(job), [Request(job, [number], autocluster=0)])
    for reason in why_never(alone, policy, slots, ledger, now):
        lead = "no slot could ever match job" if reason.kind in _OF_SLOTS else "job"
        yield f"{lead} {number}: {reason.message}"
