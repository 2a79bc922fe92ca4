"""Running HTCondor's command-line tools. No shell comes between."""

import shutil
import subprocess
from typing import NamedTuple

from negotiator.errors import NegotiatorError


class Answer(NamedTuple):
    """What a tool has printed, and whether it says that it succeeded."""

    succeeded: bool
    output: str
    #: What it wrote to standard error, on one line.
    remarks: str


def attempt(tool: str, *words: str, stdin: str = "") -> Answer:
    """Run a tool, and return its answer even if it fails."""
    if not (program := shutil.which(tool)):
        raise NegotiatorError(f"{tool} is not in your PATH, and an HTCondor pool needs it")
    done = subprocess.run(
        [program, *words], input=stdin, capture_output=True, errors="surrogateescape", check=False
    )
    return Answer(done.returncode == 0, done.stdout, " ".join(done.stderr.split()))


def run(tool: str, *words: str, stdin: str = "") -> Answer:
    """Run a tool, and raise its own words if it fails."""
    answer = attempt(tool, *words, stdin=stdin)
    if not answer.succeeded:
        raise NegotiatorError(f"{tool}: {answer.remarks or ' '.join(answer.output.split())}")
    return answer
