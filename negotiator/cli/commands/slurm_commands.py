"""`negotiator slurm-commands`: write `sbatch`, `srun`, `squeue` and the others into a folder."""

import os
import shutil
from pathlib import Path

import click

from negotiator.cli.output import print_lines, warn
from negotiator.service.local.slurm_commands import NAMES, is_ours, write_commands


@click.command("slurm-commands")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write Slurm's commands into a folder, for scripts and tools that call them.

    They are sbatch, srun, salloc, squeue, sacct, scancel, sinfo, scontrol and sacctmgr, and they
    reach the same pool as `negotiator` does. No other file of those names is ever replaced.

    \b
    Examples:
      negotiator slurm-commands ~/.local/bin
      sudo negotiator slurm-commands /usr/local/bin
    """
    write_commands(folder)
    print_lines([f"Wrote {', '.join(NAMES)} in {folder}."])
    on_path = (Path(entry, "sbatch") for entry in os.get_exec_path())
    others = [path for path in on_path if path.exists() and not is_ours(path)]
    if not any(Path(entry).resolve() == folder.resolve() for entry in os.get_exec_path()):
        warn([f"{folder} is not in your PATH, so tools will not find them yet"])
    elif others:
        first = shutil.which("sbatch")
        warn([f"{others[0]} is another sbatch; of the two, your PATH finds {first}"])
