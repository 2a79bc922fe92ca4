"""The options of `sbatch`, and so of `#SBATCH` lines."""

import re
import socket

from negotiator.errors import NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import options, rlimits, values
from negotiator.submit.arrays import Array, read_array
from negotiator.submit.conditions import read_dependency
from negotiator.submit.context import SubmitContext
from negotiator.submit.file_names import STREAMS, escaped, in_folder
from negotiator.submit.gpu_requests import read_gpus, read_gres
from negotiator.submit.moments import slurm_moment
from negotiator.submit.options import JobOptions, positive_number
from negotiator.submit.process import absolute
from negotiator.submit.scripts.dialect import (
    NO_MAIL,
    NOT_HERE,
    ONE_NODE,
    WARNINGS,
    Dialect,
    Directive,
    Fields,
    add,
    environment_list,
    ignored,
    last_counts,
    optional,
    reads,
    refused,
    sets,
    signal_number,
    switch,
)
from negotiator.submit.scripts.slurm_amounts import AMOUNTS, amounts
from negotiator.submit.site_names import read_constraint, read_hosts
from negotiator.submit.time_warnings import TimeWarning

_SIGNAL = re.compile(r"(?:([BR]{1,2}):)?(\w+)(?:@([0-9]{1,5}))?", re.ASCII | re.IGNORECASE)
_LICENCE = re.compile(r"([a-z_][\w.-]*)(?:@[\w.-]+)?(?:[:*]([1-9][0-9]{0,8}))?", re.I | re.ASCII)
_DEFAULT_WARNING_SECONDS = 60
_DEFAULT_NICE = 100
#: These tell the `sbatch` command what to do, and say nothing of the job.
_OF_THE_COMMAND = ("wrap", "parsable", "quiet")

_BINDING = "the pool chooses a job's cores and GPUs"
_ONE_MACHINE = "the pool is one machine"


def _nodes(text: str) -> int:
    """Read `least[-most]`, and return the least."""
    return min(map(positive_number, text.split("-", 1)))


def _time(text: str) -> int | None:
    unlimited = re.fullmatch(r"(?:0+-)?0+(?::0+){0,2}|-1|infinite|unlimited", text.lower())
    return None if unlimited else options.slurm_duration(text)


def read_export(text: str) -> Fields:
    """Read `ALL`, `NONE`, or the variables that a job is to have, perhaps after `ALL`."""
    names, variables = environment_list(text)
    words = [name.upper() for name in names]
    if "NONE" in words and len(names) + len(variables) > 1:
        raise NegotiatorError("NONE cannot be given beside variables")
    return {"keep_environment": "ALL" in words, "passed": tuple(names), "variables": variables}


def _signal(text: str) -> TimeWarning:
    found = _SIGNAL.fullmatch(text)
    if not found:
        raise NegotiatorError("expected [B:]SIGNAL[@SECONDS], such as B:USR1@90")
    seconds, to_shell = int(found[3] or _DEFAULT_WARNING_SECONDS), "B" in (found[1] or "").upper()
    return TimeWarning(signal_number(found[2]), seconds, "shell" if to_shell else "steps")


def _exclusive(text: str) -> Fields:
    if text:
        values.choice(text, "user", "mcs", "topo")
    return {"exclusive": True}


def _licences(text: str) -> list[str]:
    entries = [_LICENCE.fullmatch(entry) for entry in text.split(",")]
    if not all(entries):
        raise NegotiatorError("expected licences such as matlab or matlab:2,ansys")
    return [f"{re.sub('[.-]', '_', each[1])}:{each[2] or 1}" for each in filter(None, entries)]


def _propagate(text: str) -> Fields:
    names = [
        values.choice(name or "ALL", "ALL", "NONE", *rlimits.NAMES) for name in text.split(",")
    ]
    return {"propagate": [each for each in rlimits.NAMES if {each, "ALL"} & set(names)]}


def _nice(text: str) -> Fields:
    return {"priority": -values.integer(text) if text else -_DEFAULT_NICE}


def _wrap(command: Written) -> Fields:
    if command.line:
        raise NegotiatorError("it stands for a script, so it cannot be in one")
    return {"wrap": command.text}


def _hint(field: str) -> Directive:
    """Return a directive that only shapes a job's tasks, and that the job is told of."""
    return sets(field, positive_number)._replace(caveat=_BINDING)


def _finish(fields: Fields, flags: JobOptions, context: SubmitContext) -> Fields:
    for name in _OF_THE_COMMAND:
        fields.pop(name, None)
    asked = {name: fields.pop(name) for name in AMOUNTS if name in fields}
    add(fields, amounts(asked, flags, context))
    fields["limits"] = rlimits.present(fields.pop("propagate", rlimits.NAMES))
    if fields.get("warning") and not (fields.get("time_limit") or flags.time_limit):
        add(fields, {WARNINGS: ("--signal has no effect on a job with no time limit",)})
    if fields.get("append_output"):  # The files of `srun` are opened in the same way.
        add(fields, {"variables": (("SLURM_OPEN_MODE", "a"),)})
    if array := flags.array or fields.get("array"):
        add(fields, {"variables": _array_variables(array)})
    default = "slurm-%j_%a.out" if array else "slurm-%j.out"
    if fields.pop("default_output", False):
        fields.setdefault("output", "./")
    folder = absolute(flags.folder or fields.get("folder") or ".", context.folder)
    for stream in STREAMS.keys() & fields.keys():
        pattern = _file(fields[stream], bool(array), context.user)
        fields[stream] = in_folder(pattern, default, folder).removeprefix("./")
    return fields


def _array_variables(array: Array) -> tuple[tuple[str, str], ...]:
    indexes = array.indexes
    facts = {"COUNT": len(indexes), "MIN": indexes[0], "MAX": indexes[-1], "STEP": array.step}
    return tuple((f"SLURM_ARRAY_TASK_{name}", str(number)) for name, number in facts.items())


def _file(text: str, in_array: bool, user: str) -> str:
    """Return one of Slurm's patterns as ours. As there, a mark that means nothing is plain text."""
    if "\\" in text:
        return escaped(text.replace("\\", ""))
    numbers = {"A": "j", "a": "a", **dict.fromkeys("jJ", "J" if in_array else "j")}
    texts = {"x": "%x", "u": escaped(user), "N": socket.gethostname().partition(".")[0]}
    texts |= {"s": "batch", "%": "%%"}

    def translated(mark: re.Match[str]) -> str:
        width, letter = mark.groups()
        if letter in numbers:
            return f"%{width}{numbers[letter]}"
        if letter in ("n", "t"):
            return "0".zfill(int(width or 1))
        return texts.get(letter, escaped(mark[0]))

    return re.sub("%([0-9]{0,2})(.?)", translated, text)


SLURM = Dialect(
    "SBATCH",
    {
        # Who it is.
        "-J --job-name": sets("name"),
        "-p --partition": optional(sets("queue")),
        "-A --account": optional(sets("group")),
        "--wckey": sets("project"),
        "--comment": optional(sets("comment")),
        # What it needs.
        "-N --nodes": sets("nodes", _nodes),
        "-n --ntasks": sets("tasks", positive_number),
        "--ntasks-per-node --tasks-per-node": sets("tasks_per_node", positive_number),
        "--ntasks-per-gpu": sets("tasks_per_gpu", positive_number),
        "--ntasks-per-core": _hint("tasks_per_core"),
        "--ntasks-per-socket": _hint("tasks_per_socket"),
        "-c --cpus-per-task": sets("cpus_per_task", positive_number),
        "--cpus-per-gpu": sets("cpus_per_gpu", positive_number),
        "--mincpus": sets("least_cpus", positive_number),
        "--mem": sets("memory", options.mebibytes),
        "--mem-per-cpu": sets("memory_per_cpu", options.mebibytes),
        "--mem-per-gpu": sets("memory_per_gpu", options.mebibytes),
        "--tmp": sets("disk", options.mebibytes),
        "-G --gpus": sets("total_gpus", read_gpus),
        "--gpus-per-node": sets("gpus_per_node", read_gpus),
        "--gpus-per-socket": sets("gpus_per_socket", read_gpus),
        "--gpus-per-task": sets("gpus_per_task", read_gpus),
        "--gres": reads(read_gres),
        "-L --licenses": sets("licences", _licences),
        "--exclusive": reads(_exclusive, takes_value=None),
        "-C --constraint": optional(sets("constraint", read_constraint)),
        "-w --nodelist": optional(sets("hosts", read_hosts)),
        "-x --exclude": optional(sets("excluded_hosts", read_hosts)),
        # When it runs.
        "-t --time": sets("time_limit", _time),
        "--signal": sets("warning", _signal),
        "-a --array": sets("array", read_array),
        "-d --dependency": last_counts(optional(sets("after", read_dependency))),
        "--kill-on-invalid-dep": sets(
            "remove_if_orphaned", lambda text: values.choice(text, "yes", "no") == "yes"
        ),
        "-b --begin": sets("begin", slurm_moment),
        "--deadline": sets("deadline", slurm_moment),
        "--nice": reads(_nice, takes_value=None),
        "--priority": sets("priority", values.integer),
        "-H --hold": switch(hold=True),
        "--requeue": switch(requeue=True),
        "--no-requeue": switch(requeue=False),
        # Its process.
        "-D --chdir --workdir": sets("folder"),
        "-i --input": sets("input"),
        "-o --output": sets("output"),
        "-e --error": sets("error"),
        "--open-mode": sets(
            "append_output", lambda text: values.choice(text, "append", "truncate") == "append"
        ),
        "--export": last_counts(reads(read_export)),
        "--get-user-env": ignored(takes_value=None),
        "--propagate": reads(_propagate, takes_value=None),
        # The command.
        "--wrap": Directive(_wrap),
        "-W --wait": switch(wait=True),
        "--parsable": switch(parsable=True),
        "-Q --quiet": switch(quiet=True),
        "-v --verbose --ignore-pbs -s --oversubscribe --share": switch(),
        # What changes nothing here.
        "--mail-type": ignored(NO_MAIL),
        "--mail-user": ignored(NO_MAIL),
        "-q --qos --reservation": ignored("this pool has groups and queues instead"),
        "--time-min": ignored("the job gets all the time that it asks for"),
        "--prefer -M --clusters --cluster --cluster-constraint --switches": ignored(_ONE_MACHINE),
        "--wait-all-nodes --network --delay-boot": ignored(_ONE_MACHINE),
        "--contiguous --spread-job --use-min-nodes": ignored(_ONE_MACHINE, takes_value=False),
        "-k --no-kill": ignored(_ONE_MACHINE, takes_value=None),
        "--hint -m --distribution --threads-per-core --cores-per-socket": ignored(_BINDING),
        "--sockets-per-node -B --extra-node-info -S --core-spec --thread-spec": ignored(_BINDING),
        "--cpu-bind --cpu_bind --mem-bind --mem_bind --gpu-bind --gres-flags": ignored(_BINDING),
        "-O --overcommit": ignored("each task gets its cores", takes_value=False),
        "--cpu-freq --gpu-freq --power --profile --acctg-freq --mcs-label": ignored(NOT_HERE),
        # What would change the result.
        "--container --container-image --image": refused("start the container from the script"),
        "-F --nodefile": refused(ONE_NODE),
        "--test-only": refused("use `negotiator submit --dry-run`"),
        "--uid --gid": refused("a job runs as the user who submits it"),
        "--bb --bbf --batch --export-file --reboot": refused("this option is not supported"),
    },
    _finish,
)
