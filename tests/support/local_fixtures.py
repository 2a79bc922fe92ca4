import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.local_pools import Pool


@pytest.fixture
def pool(monkeypatch):
    # Other users' jobs cannot enter pytest's own temporary folders.
    folder = Path(tempfile.mkdtemp(prefix="negotiator-test-"))
    folder.chmod(0o755)
    pool = Pool(folder)
    monkeypatch.setenv("NEGOTIATOR_HOME", str(pool.home.folder))
    monkeypatch.chdir(folder)
    yield pool
    pool.clear_away()
    shutil.rmtree(folder)
