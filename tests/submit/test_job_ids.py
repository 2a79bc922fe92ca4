import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.model.jobs import JobId
from negotiator.submit.job_ids import read_job_id, task_number


@pytest.mark.parametrize(
    ("words", "job"),
    [
        ("12 12. 12_* 12[] 12.negotiator 12[].negotiator", (12, None)),
        ("12.3 12_3 12[3] 12[3].negotiator 1100000123", (12, 3)),
        ("12.3x 12_ 12[3 12.host ann", None),
    ],
)
def test_each_schedulers_spelling_names_the_same_job(words, job):
    assert {read_job_id(word) for word in words.split()} == {job}


@given(st.integers(1, 10**9 - 1), st.integers(0, 10**9 - 1))
def test_a_tasks_number_names_just_that_task(cluster, index):
    assert read_job_id(str(task_number(JobId(cluster, index)))) == (cluster, index)


def test_a_tasks_number_can_be_a_seed_of_32_bits():
    assert task_number(JobId(99_999, 999)) < 2**31
