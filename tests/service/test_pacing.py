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
        ({}, 1.5, 1.5),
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


def submitter(idle, offered=0, heard=10, name="ann"):
    requests = [Request(ClassAd(), [JobId(1, 0)] * offered, 1)]
    return Submitter(name, requests, "schedd", Tally(idle), last_heard=heard)


def test_jobs_that_are_counted_and_not_offered_bring_a_few_cycles_for_each_submitter_ad():
    def is_followed(ann):
        follow_ups.note_cycle([ann], [], 100)
        return follow_ups.look(lambda: [ann])

    follow_ups = FollowUps()
    assert not is_followed(submitter(2, offered=2))
    assert [is_followed(submitter(3, 2, heard=20)) for _ in range(5)] == [True] * 3 + [False] * 2
    assert is_followed(submitter(3, 2, heard=30))


@pytest.mark.parametrize(
    ("later", "is_followed"),
    [
        (submitter(3), False),
        (submitter(2, heard=15), False),
        (submitter(3, heard=15), True),
        (submitter(1, name="bob"), True),
        (submitter(9, name="of a schedd that failed"), False),
    ],
)
def test_jobs_that_are_advertised_soon_after_a_cycle_bring_another(later, is_followed):
    follow_ups, ann = FollowUps(), submitter(3, offered=3)
    follow_ups.note_cycle([ann, submitter(0, name="of a schedd that failed")], [ann], 100)
    looks = [(follow_ups.next_look, follow_ups.look(lambda: [later])) for _ in range(4)]
    assert looks == [(moment, is_followed) for moment in (102, 104, 106, 114)]
    assert follow_ups.next_look == math.inf
