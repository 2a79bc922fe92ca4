"""Running the commands whose output a configuration or a submit file takes in."""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.errors import Location, NegotiatorError
from negotiator.files import MAX_FILE_BYTES, read_text

MAX_COMMAND_SECONDS = 60
_SECONDS_BETWEEN_LOOKS = 0.05


class CommandError(NegotiatorError):
    """A command could not be run, passed a limit, or ended with a status other than 0."""

    #: What the command printed, if it ran to its end.
    output: str | None = None


def run_command(
    command: str, location: Location | None, environ: Mapping[str, str], directory: Path
) -> str:
    """Return what a command prints. It runs without a shell, as HTCondor runs it."""
    text = None
    try:
        # Quotes group words only in HTCondor's newer syntax, where double ones enclose the whole.
        words = shlex.split(command[1:-1]) if command.startswith('"') else command.split()
        # Not a pipe, which a process that the command leaves behind would keep open.
        with tempfile.NamedTemporaryFile() as output:
            process = subprocess.Popen(
                words or [""], stdin=subprocess.DEVNULL, stdout=output, env=environ, cwd=directory
            )
            _finish(process, Path(output.name))
            text = read_text(Path(output.name))
        if process.returncode == 0:
            return text
        cause = f"it ended with status {process.returncode}"
    except TimeoutError:
        cause = f"it passed the limit of {MAX_COMMAND_SECONDS} seconds"
    except NegotiatorError as error:
        cause = f"its output cannot be read: {error.cause}"
    except (OSError, ValueError) as error:
        cause = str(error)
    failure = CommandError(f"the command {excerpt(command)} failed: {cause}", location)
    failure.output = text
    raise failure


def _finish(process: subprocess.Popen[bytes], output: Path) -> None:
    """Wait for the process, or end it once it has printed more than can be read."""
    deadline = time.monotonic() + MAX_COMMAND_SECONDS
    try:
        while process.returncode is None and output.stat().st_size <= MAX_FILE_BYTES:
            if time.monotonic() > deadline:
                raise TimeoutError
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
    finally:
        process.kill()
        process.wait()
