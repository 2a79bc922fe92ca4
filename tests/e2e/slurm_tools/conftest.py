import os
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.slurm_commands import MACHINE, put_on_path


@pytest.fixture(autouse=True)
def cluster(pool, monkeypatch):
    """A pool, with Slurm's commands and the tools' own programs on the PATH."""
    pool.start(MACHINE, own_process=True)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)  # Workers import the tests.
    monkeypatch.setenv("HOME", str(pool.folder))
    put_on_path(pool.folder / "bin", monkeypatch)
