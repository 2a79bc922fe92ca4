"""Writing persistent settings, in a small process of its own that keeps root.

HTCondor refuses these files unless root owns them, and the daemon has given root up. The process
is started only where persistent settings are enabled, and writes nothing but single assignments
beside the one file that it was started for.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from negotiator.config.constants import split_list
from negotiator.config.dynamic import LIST_KNOB, require_one_assignment
from negotiator.errors import NegotiatorError


class Persister:
    """The daemon's end of the process, which lives as long as this stays open."""

    def __init__(self, first_file: Path) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(first_file)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def write(self, name: str, line: str) -> None:
        """Keep the line that sets a name, or with an empty one forget the name."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            print(json.dumps([name, line]), file=requests, flush=True)
            failure = json.loads(replies.readline())
        except (OSError, ValueError):
            failure = "the process that writes them has ended; restart the negotiator"
        if failure:
            raise NegotiatorError(f"cannot write the persistent settings: {failure}")

    def close(self) -> None:
        """End the process."""
        self._process.communicate()


def _write(first: Path, name: str, line: str) -> None:
    """At every moment each listed name has its file, or no daemon could start."""
    require_one_assignment(name, line)
    listed = split_list(first.read_text().partition("=")[2]) if first.exists() else []
    names = {*listed, name} if line else set(listed) - {name}
    own = Path(f"{first}.{name}")
    if line:
        _replace(own, line)
    if names:
        _replace(first, f"{LIST_KNOB} = {', '.join(sorted(names))}\n")
    else:
        first.unlink(missing_ok=True)
    if not line:
        own.unlink(missing_ok=True)


def _replace(path: Path, text: str) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("w", encoding="utf-8") as file:
            print(text, end="", file=file, flush=True)
            os.fsync(file.fileno())
        draft.chmod(0o644)
        draft.replace(path)


def _serve(first: Path) -> None:
    for request in sys.stdin:
        try:
            _write(first, *json.loads(request))
            failure = None
        except (NegotiatorError, OSError) as error:
            failure = str(error)
        print(json.dumps(failure), flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
