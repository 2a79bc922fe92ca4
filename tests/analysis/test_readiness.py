"""Which groups `config check --pool` says that `strict` would block."""

import pytest

from negotiator.analysis.readiness import _blocked_groups, _strict_inputs
from tests.support.builder import NOW, Pool, quotas


def blocked(pool):
    return list(_blocked_groups(_strict_inputs(pool.policy, pool.snapshot(), NOW)))


@pytest.mark.parametrize("rank", [0, "TARGET.RequestCpus"])
@pytest.mark.parametrize("counted", ["true", 'State =!= "Owner"'])
def test_a_quota_blocks_a_larger_job_whatever_the_ranks_and_the_pools_size(rank, counted):
    pool = Pool(**quotas(a=2), NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT=counted).machine(16, Rank=rank)
    assert blocked(pool.jobs("a.u", 3, RequestCpus=4)) == [
        "group a has a hard quota of 2, which blocks 3 idle jobs of weight 4 or more"
    ]


def test_a_quota_is_not_blamed_for_a_job_that_no_slot_suits():
    assert blocked(Pool(**quotas(a=2)).machine(8).jobs("a.u", 1, RequestCpus=64)) == []
