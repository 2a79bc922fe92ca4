"""The private files that hold what a command or script is to run.

Every user can read a job's ad in HTCondor. So its words, environment and script stay in a file
that only its owner can read, and which the job gets as its standard input.
"""

import json
import socket
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

from platformdirs import user_state_path

from negotiator.submit.submission import Cluster

#: A file that is younger may be that of a submission that is under way.
_SPARED_SECONDS = 3600


def write(cluster: Cluster) -> Path:
    """Save a cluster in a new file, and return its path."""
    folder = _folder()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder, delete=False) as file:
        json.dump(vars(cluster), file)
    return Path(file.name)


def read(text: str) -> Cluster:
    """Return the cluster that `write` saved."""
    return Cluster(**json.loads(text))


def old_files() -> list[Path]:
    """Return this machine's files that are of no more use unless a queued job names them."""
    before = time.time() - _SPARED_SECONDS
    return [path for path in _folder().glob("*.json") if _written(path) < before]


def remove(paths: Collection[Path]) -> None:
    """Delete files, which another command may be deleting too."""
    for path in paths:
        path.unlink(missing_ok=True)


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return time.time()


def _folder() -> Path:
    # Schedds on several machines may share a home folder, and each knows only its own jobs.
    return user_state_path("negotiator") / "htcondor" / socket.gethostname()
