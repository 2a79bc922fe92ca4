"""Jobs that are put to the empty pool together get the answers that each would get alone."""

import random

import pytest

from negotiator.analysis.simulation import arrivals
from tests.support.simulations import Job, hosts, simulate


@pytest.mark.parametrize("seed", range(3))
def test_the_same_jobs_are_left_out_however_many_are_judged_at_a_time(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    jobs = [
        Job(n * 10, 5, draw.choice([1, 2, 3, 4, 9]), user=draw.randrange(4), group=n % 2)
        for n in range(20)
    ]
    pool = {
        "hosts": hosts(2, 4),
        "groups": {"g0": {"quota": 3}, "g1": {"quota": 5}},
        "settings": {"START": 'TARGET.RequestCpus != 2 || TARGET.Owner == "u1"'},
    }
    played = []
    for at_a_time in (1, 7):
        monkeypatch.setattr(arrivals, "AT_A_TIME", at_a_time)
        played.append(simulate(tmp_path, jobs, **pool))
    assert played[0] == played[1]
    assert len(played[0][0]["skipped_rows"]) > 1
