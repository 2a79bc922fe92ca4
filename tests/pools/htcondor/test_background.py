"""Calls in the background share a few threads."""

import threading
from functools import partial

from negotiator.pools.htcondor.background import Background
from tests.support.htcondor_peers import eventually


def test_calls_wait_for_a_thread_and_outlive_one_that_fails(caplog):
    background, released, made = Background(most_threads=1), threading.Event(), []
    for call in (released.wait, lambda: 1 / 0, *(partial(made.append, each) for each in (1, 2))):
        background.submit(call)
    assert not made
    released.set()
    eventually(lambda: made == [1, 2])
    assert "ZeroDivisionError" in caplog.text
    background.submit(partial(made.append, 3))
    eventually(lambda: made == [1, 2, 3])
