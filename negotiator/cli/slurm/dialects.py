"""The options of `sbatch`, `salloc` and `srun`: those of `#SBATCH` lines, and a few more."""

import os
import re
from collections.abc import Mapping

from negotiator.cli.slurm.usage import Usage
from negotiator.errors import NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import values
from negotiator.submit.options import positive_number, whole_number
from negotiator.submit.scripts.dialect import (
    WARNINGS,
    Dialect,
    Directive,
    Fields,
    ignored,
    reads,
    refused,
    sets,
    switch,
)
from negotiator.submit.scripts.directives import Directives, read_options
from negotiator.submit.scripts.slurm import SLURM

_GPU_BINDING = re.compile(
    r"(?:verbose,)?(none|closest|(?:per_task|single):[1-9][0-9]{0,3}|map_gpu:[0-9]+(?:,[0-9]+)*)"
)
_UNSUPPORTED = refused("this option is not supported")
_OF_BATCH_JOBS = refused("this is an option of sbatch")


def _gpu_binding(text: str) -> str:
    if not (found := _GPU_BINDING.fullmatch(text)):
        raise NegotiatorError("expected none, closest, per_task:N, single:N or map_gpu:LIST")
    return found[1]


def _cpu_binding(value: Written) -> Fields:
    if set(value.text.split(",")) <= {"q", "quiet", "no", "none"}:
        return {}
    return {WARNINGS: ("it has no effect: a job's tasks share its cores",)}


def _mpi(text: str) -> str:
    return "pmix" if text.startswith("pmix") else values.choice(text, "none", "pmi2", "pmix")


_ABOUT = {"-h --help --usage": switch(help=True), "-V --version": switch(version=True)}
#: What takes the place of sbatch's options where the job is attached to the command.
_ATTACHED = {
    "-a --array --wrap --parsable": _OF_BATCH_JOBS,
    "-I --immediate -H --hold --no-shell": _UNSUPPORTED,
    "--x11": ignored(takes_value=None),
}
_OF_STEPS = {
    "-l --label": switch(label=True),
    "-u --unbuffered": switch(unbuffered=True),
    "-K --kill-on-bad-exit": reads(lambda text: {"kill": text != "0"}, takes_value=None),
    "-W --wait": sets("linger", whole_number),
    "-O --overcommit": switch(overcommit=True),
    "--overlap --external-launcher": switch(overlap=True),
    "--exact": switch(exact=True),
    "--multi-prog": switch(multi_prog=True),
    "-E --preserve-env": switch(preserve=True),
    "--jobid": sets("job", positive_number),
    "--mpi": sets("mpi", _mpi),
    "--gpu-bind": sets("gpu_binding", _gpu_binding),
    "--cpu-bind --cpu_bind": Directive(_cpu_binding),
    "--pty -X --disable-status --quit-on-interrupt": switch(),
    "--resv-ports": ignored(takes_value=None),
    "--slurmd-debug --msg-timeout -T --threads": ignored(),
    "--prolog --epilog --task-prolog --task-epilog --bcast --het-group": _UNSUPPORTED,
    "-r --relative -Z --no-allocate --accel-bind": _UNSUPPORTED,
}
#: The fields that say nothing of the job that `srun` asks for.
STEP_FIELDS = (
    *("label", "unbuffered", "kill", "linger", "overcommit", "overlap", "exact", "multi_prog"),
    *("preserve", "job", "mpi", "gpu_binding", "input", "output", "error", "append_output"),
)

SBATCH = SLURM._replace(directives={**SLURM.directives, **_ABOUT})
SALLOC = SBATCH._replace(
    directives={
        **SBATCH.directives,
        **_ATTACHED,
        "-W --wait -i --input -o --output -e --error": _OF_BATCH_JOBS,
    },
)
SRUN = SBATCH._replace(directives={**SBATCH.directives, **_ATTACHED, **_OF_STEPS})


def read_command(
    dialect: Dialect, usage: Usage, words: list[str], settings: Mapping[str, str]
) -> tuple[Directives, list[str]]:
    """Return a command's options and the words after them, or answer `--help` and exit.

    `settings` has, by variable, the option that it stands for unless the words say otherwise.
    """
    name = usage.synopsis.split()[0]
    typed, rest = read_options(dialect, words, name)
    usage.answer(typed.fields)
    defaults = Directives(dialect, name)
    for variable, option in settings.items():
        if value := os.environ.get(variable):
            is_switch = not dialect.by_spelling()[option].takes_value
            said = [option] * (value.lower() not in ("0", "no")) if is_switch else [option, value]
            defaults = defaults.overridden_by(read_options(dialect, said, f"${variable}")[0])
    return defaults.overridden_by(typed), rest
