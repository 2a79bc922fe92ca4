"""The processes that a supervisor samples."""

import random
import subprocess
from contextlib import ExitStack

import psutil

from negotiator.pools.local import processes
from negotiator.pools.local.process_tree import ProcessTree
from tests.support.local_pools import eventually


def test_samples_agree_with_a_full_scan_as_processes_come_and_go():
    chance, tree, shells = random.Random(1), ProcessTree(), []
    with ExitStack() as cleanup:
        for _ in range(25):
            if shells and chance.random() < 0.4:
                shells.pop(chance.randrange(len(shells))).communicate()
            else:
                shell = subprocess.Popen(["sh", "-c", "cat; true"], stdin=subprocess.PIPE)
                shells.append(cleanup.enter_context(shell))
                tree.sample()
                eventually(psutil.Process(shell.pid).children)
            assert set(tree.sample()) == set(processes.descendants())
