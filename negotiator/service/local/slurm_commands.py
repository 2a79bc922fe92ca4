"""The small files that stand for Slurm's commands, in a user's folder or in a pool's home."""

import shlex
import sys
from pathlib import Path

from negotiator.errors import Location, NegotiatorError

NAMES = ("sbatch", "srun", "salloc", "squeue", "sacct", "scancel", "sinfo", "scontrol", "sacctmgr")

_IMPORT = "from negotiator.cli.slurm.main import main"
#: Python heeds neither `PYTHON*` variables nor the present folder, which are the job's.
_FLAGS = "-EP"
_LONGEST_SHEBANG = 127
_LONGEST_FILE = 2**14


def write_commands(folder: Path, home: Path | None = None) -> None:
    """Write all of the commands or, if a name is another program's, none.

    They reach the pool in `home`, or without one the pool that any command would.
    """
    paths = [folder / name for name in NAMES]
    for path in paths:
        if (path.exists() or path.is_symlink()) and not is_ours(path):
            raise NegotiatorError(
                "this is another program; choose another folder", Location(str(path))
            )
    if not folder.is_dir():
        folder.mkdir(parents=True)
        folder.chmod(0o755)
    for path in paths:
        text = f"{_shebang()}\n{_IMPORT}\n\nmain({path.name!r}, {home and str(home)!r})\n"
        if not path.exists() or path.read_text() != text:
            draft = path.with_name(f".{path.name}.new")  # A job may be about to run the old one.
            draft.write_text(text)
            draft.chmod(0o755)
            draft.replace(path)


def is_ours(path: Path) -> bool:
    """Say whether `write_commands` made a file."""
    small = path.is_file() and path.stat().st_size < _LONGEST_FILE
    return small and _IMPORT.encode() in path.read_bytes()


def _shebang() -> str:
    """Name Python itself where the kernel allows, since dash would drop bash's functions."""
    line = f"#!{sys.executable} {_FLAGS}"
    if len(line.encode()) <= _LONGEST_SHEBANG and len(line.split()) == 2:
        return line
    return f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} {_FLAGS} \"$0\" \"$@\"\n' '''"
