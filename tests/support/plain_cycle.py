"""The cycle that looks at every request by itself, and what a quicker one must agree with it in."""

from contextlib import contextmanager
from math import inf

import pytest

from negotiator.matchmaker.backfill.draining import DrainBounds
from negotiator.matchmaker.fairshare import demand
from negotiator.matchmaker.families.least_jobs import LeastJobs
from negotiator.matchmaker.families.no_takers import NoTakers
from negotiator.matchmaker.families.proofs import Families
from negotiator.matchmaker.families.rejected_sizes import RejectedSizes


def no_bounds(bounds, needs, nodes):
    return ((-inf, 0, node) for node in nodes if bounds.drainable[node])


@contextmanager
def without_shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Families, "of", lambda *_: None)
        patch.setattr(RejectedSizes, "covers", lambda *_: False)
        patch.setattr(NoTakers, "covers", lambda *_: False)
        patch.setattr(LeastJobs, "first_to_try", lambda _, submitter, start, limit: start)
        patch.setattr(demand, "LISTED_ON_TRUST", inf)
        patch.setattr(DrainBounds, "of", no_bounds)
        yield


def decisions(outcome):
    matches = [
        (m.job, [(g.slot.name, g.cost, g.portion) for g in m.grants]) for m in outcome.matches
    ]
    refusals = [(each.jobs, each.reasons) for each in outcome.refusals]
    figures = outcome.groups, outcome.submitters, outcome.statistics, outcome.reservations
    limits = outcome.submitters_share_limit, outcome.groups_quota_limit
    return matches, refusals, figures, limits, outcome.ledger
