"""What jobs asked for and used, within a period."""

import pytest

from negotiator.analysis.efficiency import efficiency
from negotiator.expr import ClassAd

HOUR = 3600
#: It ran for one of the hours from 0 to 4, and again from 4 to 6, with one of its two cores busy.
TWICE = {
    "Owner": "ann",
    "JobStatus": 4,
    "NumJobStarts": 2,
    "AllowedExecuteDuration": 8 * HOUR,
    "JobStartDate": 0,
    "JobCurrentStartDate": 4 * HOUR,
    "RemoteWallClockTime": 3 * HOUR,
    "LastRemoteWallClockTime": 2 * HOUR,
    "CumulativeRemoteUserCpu": 3 * HOUR,
    "CpusProvisioned": 2,
    "MemoryProvisioned": 4096,
    "MemoryUsage": 1024,
    "RequestGPUs": 2,
    "GPUsAverageUsage": 0.5,
    "RemoteUserCpu": 2 * HOUR,
}


def rows(job, start, end):
    return efficiency([ClassAd(job)], start * HOUR, end * HOUR, now=10 * HOUR)


@pytest.mark.parametrize(
    ("start", "end", "hours", "limit"), [(0, 9, 3, 8), (2, 5, 1.5, 0), (5, 9, 1, 8)]
)
def test_a_job_counts_for_its_hours_in_the_period(start, end, hours, limit):
    [row] = rows(TWICE, start, end)
    assert (row.core_hours_asked, row.core_hours_used) == (2 * hours, hours)
    assert (row.gib_hours_asked, row.gib_hours_used) == (4 * hours, hours)
    assert (row.gpu_hours_asked, row.gpu_hours_used) == (2 * hours, hours / 2)
    assert (row.hours_asked, row.hours_used) == (limit, limit / 4)


def test_a_job_outside_the_period_or_never_started_is_left_out():
    assert rows(TWICE, 6, 9) == rows({"Owner": "ann", "NumJobStarts": 0}, 0, 9) == []


def test_a_running_job_counts_up_to_now():
    running = TWICE | {"JobStatus": 2, "RemoteHost": "slot1_1@box", "RemoteWallClockTime": HOUR}
    [row] = rows(running, 0, 24)
    assert (row.core_hours_asked, row.core_hours_used, row.hours_asked) == (14, 5, 0)
