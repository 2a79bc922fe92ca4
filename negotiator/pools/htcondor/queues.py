"""What the schedds would offer a negotiator, worked out from their queues and submitter ads.

With READ rights one cannot negotiate, so `--pool` does the schedds' part itself: it makes requests
of the idle jobs, and applies NEGOTIATOR_JOB_CONSTRAINT.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.model.ads import number, string
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.snapshot import SnapshotBuilder, advertised_claim_ids, schedd_name


class Offered(NamedTuple):
    """The submitters of a cycle, and the idle jobs that never reach it."""

    submitters: list[Submitter]
    #: The `fault` of each says what keeps its requests out.
    left_out: list[Submitter]


def offered_by_schedds(
    queues: Iterable[Submitter],
    submitter_ads: Sequence[ClassAd],
    silent_schedds: Container[str],
    builder: SnapshotBuilder,
    policy: Policy,
    now: float,
) -> Offered:
    """Join each submitter ad with the queue of idle jobs that has its name and schedd.

    A queue can be ahead of its ad, or have none yet. It then counts as the next ad will tell of it.
    The queues of `silent_schedds` could not be read.
    """
    evaluator, offered = Evaluator(now), Offered([], [])
    weights = SlotWeights(policy, evaluator)
    unjoined = {(queue.name, queue.schedd): queue for queue in queues}
    pairs = [
        (ad, unjoined.pop((string(ad, "name"), schedd_name(ad)), None)) for ad in submitter_ads
    ]
    of_schedd = {schedd_name(ad): ad for ad in submitter_ads}
    pairs += [(_first_ad(queue, of_schedd.get(queue.schedd)), queue) for queue in unjoined.values()]

    for ad, queue in pairs:
        if queue is None:
            if builder.takes_part(ad):
                requests = None if schedd_name(ad) in silent_schedds else ()
                offered.submitters.append(builder.submitter(ad, requests))
        elif cause := builder.why_left_out(current := _caught_up(ad, queue, weights)):
            guessed = (queue.name, queue.schedd) in unjoined
            cause += ", as far as can be told before it has a submitter ad" if guessed else ""
            offered.left_out.append(replace(queue, fault=cause))
        else:
            passing = dict.fromkeys(_passing(queue, policy, evaluator))
            offered.submitters.append(builder.submitter(current, list(passing)))
            if others := [request for request in queue.requests if request not in passing]:
                cause = "NEGOTIATOR_JOB_CONSTRAINT leaves it out"
                offered.left_out.append(replace(queue, requests=others, fault=cause))
    return offered


def as_advertised(
    slots: Sequence[Slot],
    submitter_ads: Iterable[ClassAd],
    queues: Iterable[Submitter],
    policy: Policy,
    now: float,
) -> Snapshot:
    """Return the snapshot of a negotiator that has just these ads, however stale they are."""
    builder, evaluator = SnapshotBuilder(policy, slots, now), Evaluator(now)
    by_name = {(queue.name, queue.schedd): queue for queue in queues}
    submitters = []
    for ad in filter(builder.takes_part, submitter_ads):
        queue = by_name.get((string(ad, "name"), schedd_name(ad)))
        requests = _passing(queue, policy, evaluator) if queue else []
        submitters.append(builder.submitter(ad, requests if number(ad, "idlejobs") > 0 else None))
    return builder.snapshot(submitters, advertised_claim_ids)


def _passing(queue: Submitter, policy: Policy, evaluator: Evaluator) -> list[Request]:
    """Return the requests that NEGOTIATOR_JOB_CONSTRAINT lets in."""
    constraint = policy.job_constraint
    return [
        request
        for request in queue.requests
        if constraint is None or is_true(evaluator.evaluate(constraint, request.ad))
    ]


def _first_ad(queue: Submitter, sibling: ClassAd | None) -> ClassAd:
    """Return an ad without jobs for a new submitter. `sibling` is another of the same schedd.

    A constraint may read what a schedd puts in all its submitters' ads.
    """
    counts = ("IdleJobs", "RunningJobs", "HeldJobs", "FlockedJobs", "WeightedRunningJobs")
    own = {"MyType": "Submitter", "Name": queue.name, "ScheddName": queue.schedd}
    return (sibling or ClassAd()).overlay(own | dict.fromkeys(counts, 0))


def _caught_up(ad: ClassAd, queue: Submitter, weights: SlotWeights) -> ClassAd:
    """Return the ad, with the queue's count and weight of idle jobs if it tells of fewer."""
    count = sum(len(request.jobs) for request in queue.requests)
    if count <= number(ad, "idlejobs"):
        return ad
    weight = sum(len(request.jobs) * weights.estimate(request.ad) for request in queue.requests)
    return ad.overlay({"IdleJobs": count, "WeightedIdleJobs": weight})
