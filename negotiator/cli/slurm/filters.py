"""The jobs that `squeue`, `sacct`, `scancel` and `scontrol` are told of: by id, and by options."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import Given
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.pools.local.identity import user_name
from negotiator.reports.slurm.jobs import SlurmJob
from negotiator.reports.slurm.text import QOS
from negotiator.service.local.selection import Selection
from negotiator.submit.job_ids import read_job_id

#: For so many seconds after its end, `squeue -t all` and `scontrol show job` list a job.
MIN_JOB_AGE = 300
INVALID_JOB = "Invalid job id specified"

_JOB = re.compile(r"([0-9]{1,18})(?:_(?:[0-9]{1,18}|(\*)|\[(.*)\]))?")
#: By the option's long name.
_FILTERS: Mapping[str, Callable[[SlurmJob], str]] = {
    "user": lambda job: job.user,
    "name": lambda job: job.name,
    "account": lambda job: job.account,
    "partition": lambda job: job.partition,
    "nodelist": lambda job: job.node,
    "qos": lambda job: QOS,
    "wckey": lambda job: job.ad.string("projectname", ""),
}


def read_jobs(words: Iterable[str]) -> Selection:
    """Read ids such as `12`, `12_3` and `12_[3-5,9]`. With none, every job is selected."""
    clusters, jobs = set(), set[JobId]()
    for word in words:
        found = _JOB.fullmatch(word)
        if not found:
            hint = "; in Slurm that is a step, and a task is 12_3" if "." in word else ""
            raise NegotiatorError(f"Invalid job id {word}{hint}")
        if found[3] is not None:
            from negotiator.submit.arrays import read_array

            jobs.update(JobId(int(found[1]), index) for index in read_array(found[3]).indexes)
            continue
        named = read_job_id(found[1] if found[2] else word)
        assert named is not None
        if named[1] is None:
            clusters.add(named[0])
        else:
            jobs.add(JobId(named[0], named[1]))
    return Selection(frozenset(clusters), frozenset(jobs))


def with_me(given: Given, pool: Pool) -> None:
    """Turn `--me`, and users' numbers, into the names of users."""
    users = [user_name(int(user)) if user.isdecimal() else user for user in given.listed("user")]
    if "me" in given:
        users.append(pool.caller()[0])
    if users:
        given["user"] = users


def to_fetch(ids: Iterable[str], given: Given) -> Selection:
    """Return the jobs to ask the pool for: those with the ids, or else those of the users."""
    named = read_jobs(ids)
    return named if named.within else Selection(owners=frozenset(given.listed("user")))


def passing(jobs: Iterable[SlurmJob], given: Given) -> Iterator[SlurmJob]:
    """Return the jobs that every one of the options lets through. An empty list passes none."""
    lists = {name: set(given.listed(name)) for name in _FILTERS if name in given}
    if "nodelist" in lists:
        lists["nodelist"] = set(host_names(lists["nodelist"]))
    return (job for job in jobs if all(_FILTERS[name](job) in lists[name] for name in lists))


def has_filters(given: Given) -> bool:
    """Say whether any option chooses among jobs."""
    return not _FILTERS.keys().isdisjoint(given)


def host_names(patterns: Iterable[str]) -> list[str]:
    """Return the hosts that names and ranges such as `n[1-4]` stand for."""
    from negotiator.config.host_ranges import expand_hosts

    return [host for pattern in patterns for host in expand_hosts(pattern)]
