"""When cycles run in an HTCondor pool."""

import math

import pytest

from negotiator.config.load import load_config
from negotiator.expr import ClassAd
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.tally import Tally
from negotiator.service.pacing import FollowUps, htcondor_pacing


@pytest.mark.parametrize(
    ("knobs", "seconds", "wait"),
    [
        ({}, 0.5, 1.5),
        ({}, 0.125, 0.875),
        ({}, 60, 20),
        ({"NEGOTIATOR_CYCLE_DELAY": "20"}, 0.5, 20),
        ({"NEGOTIATOR_CYCLE_DELAY": "0"}, 60, 0),
        ({"NEGOTIATOR_MIN_INTERVAL": "5"}, 0.5, 4.5),
        ({"NEGOTIATOR_RULES": "htcondor"}, 0.5, 20),
        ({"NEGOTIATOR_RULES": "htcondor", "NEGOTIATOR_CYCLE_DELAY": "0"}, 0.5, 4.5),
    ],
)
def test_under_strict_a_delay_that_is_not_set_follows_the_last_cycle(knobs, seconds, wait):
    pacing = htcondor_pacing(load_config(None, environ={}, overrides=knobs))
    assert pacing.earliest(100 - seconds, 100) == 100 + wait
    assert pacing.earliest(-math.inf, -math.inf) == -math.inf


def test_jobs_that_are_counted_and_not_offered_bring_a_few_cycles_for_each_submitter_ad():
    def after(idle, offered, heard):
        requests = [Request(ClassAd(), [JobId(1, 0)] * offered, 1)]
        return follow_ups.after([Submitter("ann", requests, "s", Tally(idle), last_heard=heard)])

    follow_ups = FollowUps()
    assert after(2, 2, heard=10) == math.inf
    assert [after(3, 2, heard=20) for _ in range(5)] == [2, 4, 8, math.inf, math.inf]
    assert after(3, 2, heard=30) == 2
    assert after(3, 3, heard=30) == math.inf
