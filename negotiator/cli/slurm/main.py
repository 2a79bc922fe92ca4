"""What the files of `negotiator slurm-commands` call."""

import signal
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from negotiator.cli.process import run_briefly
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import say
from negotiator.errors import NegotiatorError

#: The commands that may run for hours, and so must collect garbage.
_LONG_LIVED = ("srun", "salloc", "squeue")


def main(name: str, home: str | None = None) -> None:
    """Run one of Slurm's commands as this process, on the pool in `home` or else the usual one."""
    command = partial(run, name, sys.argv[1:], home)
    try:
        sys.exit(command() if name in _LONG_LIVED else run_briefly(command))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # The reader has left, as `head` does.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)


def run(name: str, words: list[str], home: str | None = None) -> int:
    """Run a command, and return its exit status. As in Slurm, that of any error is 1."""
    try:
        with Pool(Path(home) if home else None) as pool:
            return int(import_module(f"{__package__}.{name}").run(words, pool) or 0)
    except NegotiatorError as error:
        say(name, f"error: {error.cause if str(error.location) == name else error}")
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        say(name, f"error: {error.filename}: {cause}" if error.filename else f"error: {cause}")
    return 1
