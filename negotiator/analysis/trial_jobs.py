"""The jobs of `whatif --submit`, which join a copy of the queue and are never submitted."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd
from negotiator.files import read_text
from negotiator.model.autoclusters import (
    Significance,
    job_order,
    queued,
    submitters_of,
    wants_slot,
)
from negotiator.model.jobs import JobId, Request
from negotiator.model.snapshot import Snapshot
from negotiator.pools.source import PoolState

#: Where a slot gives the domain of its users.
DOMAIN = "uiddomain"


def read_trial_jobs(
    path: Path, configuration: Configuration, state: PoolState
) -> tuple[list[ClassAd], Sequence[str]]:
    """Return the idle jobs that submitting the file now would queue, and the warnings about it."""
    from negotiator.submit.context import SubmitContext, own_name
    from negotiator.submit.site import Site
    from negotiator.submit.submit_file import from_submit_file

    snapshot = state.snapshot
    numbers = itertools.count(max(_clusters(snapshot), default=0) + 1)
    context = SubmitContext(
        own_name(), site=Site.of(state.policy), new_cluster=numbers.__next__, now=state.now
    )
    clusters, warnings = from_submit_file(read_text(path), str(path), context)
    domain = configuration.service.domain or _usual_domain(state)
    jobs = [job for cluster in clusters for job in cluster.as_queued(context, domain)]
    idle = list(filter(wants_slot, jobs))
    if len(idle) < len(jobs):
        warnings = [*warnings, f"{path}: jobs that are held, or need no slot, are left out"]
    return idle, warnings


def _clusters(snapshot: Snapshot) -> set[int]:
    requests = (request for submitter in snapshot.submitters for request in submitter.requests)
    running = ((claim.job or "").partition(".")[0] for claim in snapshot.claims)
    return {request.jobs[-1].cluster for request in requests} | set(
        map(int, filter(str.isdecimal, running))
    )


def _usual_domain(state: PoolState) -> str:
    """Return the domain of most submitters, so that a job joins its owner's account."""
    names = [*state.ledger.submitters, *(each.name for each in state.snapshot.submitters)]
    domains = [name.partition("@")[2] for name in names if "@" in name]
    domains = domains or [slot.ad.string(DOMAIN) or slot.host for slot in state.snapshot.slots]
    return Counter(domains).most_common(1)[0][0] if domains else "localhost"


def with_jobs(state: PoolState, jobs: Sequence[ClassAd]) -> Snapshot:
    """Return the snapshot with each job in its submitter's queue, behind those of its priority."""
    policy, snapshot = state.policy, state.snapshot
    significance = Significance(snapshot.slots, policy.matching_expressions, policy.job_constraint)
    new = {each.name: each for each in submitters_of(queued(job, significance) for job in jobs)}
    submitters = []
    for submitter in snapshot.submitters:
        if joining := new.pop(submitter.name, None):
            requests = sorted([*submitter.requests, *joining.requests], key=_queue_order)
            submitter = replace(submitter, requests=requests, idle=None)  # The cycle counts anew.
        submitters.append(submitter)
    return replace(snapshot, submitters=[*submitters, *new.values()])


def _queue_order(request: Request) -> tuple[tuple[float, ...], JobId]:
    return job_order(request.ad), request.jobs[0]
