"""A value of the wrong type sets its ad aside, where it would otherwise pass for an absent one."""

import pytest

from negotiator import SavedPool
from tests.support.saved_pools import run

SOUND = {"jobs.ads": "ClusterId = 2\n", "slots.ads": 'Name = "sound"\n'}


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize(
    ("file", "line", "name", "wanted"),
    [
        ("jobs.ads", "Owner = ann", "job 1.0", "text in double quotes"),
        ("jobs.ads", 'JobStatus = "Running"', "job 1.0", "a number"),
        ("jobs.ads", 'ProcId = real("nan")', 'job 1.real("nan")', "a number"),
        ("slots.ads", "State = Claimed", "slot s", "text in double quotes"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(tmp_path, file, line, name, wanted, lean):
    for each, first in (("jobs.ads", "ClusterId = 1"), ("slots.ads", 'Name = "s"')):
        (tmp_path / each).write_text(f"{first}\n{line}\n\n" * (each == file) + SOUND[each])
    pool = SavedPool.open(tmp_path, lean=lean)
    snapshot = pool.snapshot()
    assert [slot.name for slot in snapshot.slots] == ["sound"]
    assert [each.jobs for each in snapshot.submitters[0].requests] == [[(2, 0)]]
    assert pool.warnings == [
        f"{tmp_path / file}: {name} is set aside: in `{line}`, the value must be {wanted}"
    ]


def test_undefined_is_not_of_the_wrong_type(tmp_path):
    (tmp_path / "jobs.ads").write_text("ClusterId = 1\nOwner = undefined\n")
    (tmp_path / "slots.ads").write_text('Name = "s"\n')
    assert len(SavedPool.open(tmp_path).snapshot().submitters) == 1


def test_an_id_that_is_not_finite_does_not_stop_a_listing(tmp_path):
    (tmp_path / "jobs.ads").write_text('ClusterId = 1\nProcId = real("inf")\n\nClusterId = 2\n')
    assert run("q", "--from", tmp_path, "-af", "ClusterId").stdout.split() == ["1", "2"]


def test_one_slots_wrong_clock_is_not_the_pools(tmp_path):
    times = [1_700_000_000, 4_000_000_000, 1_700_000_300, 5]
    ads = [f'Name = "s{n}"\nMyCurrentTime = {time}\n' for n, time in enumerate(times)]
    (tmp_path / "slots.ads").write_text("\n".join(ads))
    (tmp_path / "jobs.ads").write_text("")
    assert SavedPool.open(tmp_path).saved_at == 1_700_000_300
