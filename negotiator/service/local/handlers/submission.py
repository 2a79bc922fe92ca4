"""Requests that add jobs."""

import logging
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.groups.tree import GroupTree
from negotiator.pools.local.admission import Admission
from negotiator.pools.local.charging import charge
from negotiator.service.local.handlers.call import Call
from negotiator.submit.arrays import MAX_INDEX
from negotiator.submit.checks import warnings_for
from negotiator.submit.site import Site
from negotiator.submit.submission import Cluster, check_room_for_cluster

log = logging.getLogger(__name__)


def site(call: Call) -> dict[str, Any]:
    """Return what the pool declares that a job may name."""
    return Site.of(call.loop.policy).to_json()


def new_cluster(call: Call) -> int:
    """Reserve the next cluster id for this client, until it submits or hangs up."""
    pool, reserved = call.pool, call.session.clusters
    check_room_for_cluster(len(reserved))

    def give_back() -> None:
        with pool.lock:
            if number in reserved:
                pool.queue.give_back_cluster(number)

    with pool.lock:
        number = pool.queue.reserve_cluster()
    reserved.add(number)
    call.session.cleanup.callback(give_back)
    return number


def submit(call: Call, clusters: list[Any], umask: int) -> list[str]:
    """Queue all of the clusters or none, and return warnings about them."""
    pool, policy, now = call.pool, call.loop.policy, call.pool.clock()
    sent = list(map(_cluster, clusters))
    numbers = {cluster.id for cluster in sent}
    if len(numbers) < len(sent) or not numbers <= call.session.clusters:
        raise NegotiatorError("each cluster needs an id of its own from new_cluster")
    admission = Admission(call.caller, policy, pool.machine.name, pool.domain, now, umask & 0o777)
    jobs = admission.jobs(sent)
    with pool.lock:
        hosts, drain = pool.inventory.whole_slots(), pool.drain.pending(now)
    stamped = {job.cluster.id: job.cluster.texts for job in jobs}
    warnings = sorted(admission.warnings)
    if drain and drain.bars(jobs[0].ad(), now):
        warnings.append(drain.sentence(now))
    charging = partial(charge, tree=GroupTree(policy), administrator=call.caller.administrator)
    for cluster in sent:
        as_admitted = replace(cluster, ad=stamped[cluster.id])
        warnings += warnings_for(as_admitted, policy, hosts, call.loop.ledger, now, charging)
    with pool.lock:
        pool.submit(jobs, now)
        call.session.clusters -= numbers
        for number in {job.id.cluster for job in jobs if job.cluster.attached}:
            call.attachments.tie(number, call.session)
    log.info("%s submitted %d job(s) to cluster %d", call.caller.name, len(jobs), min(numbers))
    pool.event_logs.flush()
    return list(dict.fromkeys(warnings))


def check_submission(call: Call, clusters: list[Any]) -> None:
    """Refuse the clusters if they would not be admitted, and queue nothing."""
    pool = call.pool
    admission = Admission(
        call.caller, call.loop.policy, pool.machine.name, pool.domain, pool.clock()
    )
    jobs = admission.jobs(list(map(_cluster, clusters)))
    with pool.lock:
        pool.require_room(jobs)


def _cluster(fields: object) -> Cluster:
    match fields:
        case {"id": int(number), "ad": ad, "jobs": [_, *_] as jobs, **rest} if all(
            map(_is_ad, [ad, *jobs])
        ):
            return Cluster(number, ad, list(jobs), _indexes(rest.get("indexes"), len(jobs)))
    raise NegotiatorError("a cluster is an id, an ad of expressions, and one such ad for each job")


def _indexes(given: object, count: int) -> list[int] | None:
    if given is None:
        return None
    numbers = given if isinstance(given, list) and set(map(type, given)) == {int} else []
    if len(numbers) == count and all(a < b for a, b in pairwise([-1, *numbers, MAX_INDEX + 1])):
        return numbers
    raise NegotiatorError(f"each job needs an index of its own, in order, up to {MAX_INDEX:,}")


def _is_ad(texts: object) -> bool:
    return type(texts) is dict and set(map(type, texts.values())) <= {str}
