"""`sbatch`: queue a script."""

from collections.abc import Sequence
from pathlib import Path

from negotiator.cli.slurm.dialects import SBATCH, read_command
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import Usage, show
from negotiator.cli.submitting import submit
from negotiator.errors import NegotiatorError
from negotiator.submit.command_line import from_script, wrapped
from negotiator.submit.context import STDIN, SubmitContext, read_input
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.script import read_script
from negotiator.submit.scripts.slurm import SLURM
from negotiator.submit.submission import Cluster, Submission

USAGE = Usage(
    "sbatch [OPTIONS] [SCRIPT [ARGUMENT]...]",
    {
        "--wrap=LINE": "Run LINE in a shell, in place of a script.",
        "--parsable": "Print only the job's id.",
        "-Q --quiet": "Print nothing.",
        "-W --wait": "Wait for the job, and exit as it did.",
        "...": "Any option of an #SBATCH line, which it overrides.",
    },
)
#: By variable, the option that it stands for.
_SETTINGS = {
    f"SBATCH_{name.upper().replace('-', '_')}": f"--{name}"
    for name in (
        *("account", "constraint", "cpus-per-gpu", "error", "exclusive", "export", "gpus"),
        *("gpus-per-node", "gpus-per-task", "gres", "input", "job-name", "mem-per-cpu"),
        *("mem-per-gpu", "no-requeue", "open-mode", "output", "partition", "qos", "requeue"),
        *("reservation", "signal", "wait", "wckey", "container", "batch"),
    )
}
_SETTINGS |= {"SBATCH_ARRAY_INX": "--array", "SBATCH_MEM_PER_NODE": "--mem"}
_SETTINGS |= {"SBATCH_TIMELIMIT": "--time"}


def run(words: list[str], pool: Pool) -> int:
    """Queue the job, and return 0 or, after `--wait`, its exit status."""
    given, rest = read_command(SBATCH, USAGE, words, _SETTINGS)
    fields = given.fields
    fields["default_output"] = True
    if "wrap" in fields:
        if rest:
            raise NegotiatorError("Script arguments not permitted with --wrap option")
        fields.setdefault("name", "wrap")
        text, path = wrapped(fields["wrap"]), None
    else:
        text, path = _script(rest[0] if rest else "-")
    written = read_script(text, str(path or STDIN)).directives
    said = (written.fields if written and written.dialect is SLURM else {}) | fields
    if not path:
        fields.setdefault("name", said.get("name", "sbatch"))

    def print_receipt(clusters: Sequence[Cluster]) -> None:
        if said.get("parsable"):
            show([str(clusters[0].id)])
        elif not said.get("quiet"):
            show([f"Submitted batch job {clusters[0].id}"])

    def build(context: SubmitContext) -> Submission:
        submission = from_script(text, path, rest[1:], context, JobOptions(), given)
        pool.require_a_node(submission.clusters[0])
        return submission

    return submit(pool.schedd, build, print_receipt)


def _script(name: str) -> tuple[str, Path | None]:
    """Return a script's text, and its path unless it came from standard input."""
    name = "-" if name == "/dev/stdin" else name
    text = read_input(name, Path())
    if not text.startswith("#!"):
        cause = "This does not look like a batch script. The first line must start with #!"
        raise NegotiatorError(f"{cause} and an interpreter" if text else "Batch script is empty!")
    return text, None if name == "-" else Path(name)
